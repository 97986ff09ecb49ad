"""CPU time to load a training clip, beside torchcodec and decord. `ffmpeg` makes 256p copies."""

import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import peers
from benchmarks.originals import originals
from benchmarks.timing import Row, compare
from csj_ray.datasets import VideoTable
from csj_ray.storage import Location
from csj_ray.video import FrameCache, FrameSpec, Video, load_frames, probe

SPEC = FrameSpec(128, 171, None)
FRAMES, STRIDE = 16, 4
SPAN = (FRAMES - 1) * STRIDE + 1
DATASETS = {"ucf101": 4, "kinetics400": 5}  # clips from each video


def measure(data: Path) -> dict[str, Row]:
    """Milliseconds a clip. The baseline is the peer and setting that is quickest on that set."""
    with peers.started() as peer:
        results = {}
        for name, clips in DATASETS.items():
            with TemporaryDirectory() as scratch:
                times = _time_dataset(originals(data, name), clips, peer, Path(scratch))
            for copy in ("originals", "256p"):
                print(f"{name}, peers on {copy}: {times[copy]}", file=sys.stderr)
            for label, ours, copy in (
                ("direct", "direct", "originals"),
                ("cached", "cached", "originals"),
                ("cached_vs_256p", "cached", "256p"),
                ("direct_256p", "direct_256p", "256p"),
            ):
                row = compare(times["ours"][ours], min(times[copy].values()))
                results[f"decode_{name}_{label}"] = row
    return results


def _time_dataset(
    table: VideoTable, count: int, peer: peers.Peers, scratch: Path
) -> dict[str, Row]:
    def time_peers(path: Path, clips: list[list[int]]) -> Row:
        size = SPEC.short_side, SPEC.stretch_to
        return peer("decoding_peers:seconds", path=str(path), clips=clips, size=size)

    videos = [video for video in table.videos(range(len(table))) if video.info.frames >= SPAN]
    cache = FrameCache(Location.of(scratch / "cache"), SPEC)
    cache.build(videos, say=lambda _: None)
    seconds = {"ours": Counter(), "originals": Counter(), "256p": Counter()}
    for video in videos:
        original, small = Path(video.file.path), scratch / f"{video.info.digest}.mp4"
        _shrink(original, small)
        # A clip's cost depends on its distance from a keyframe, so spread the starts evenly.
        starts = [int((k + 0.5) / count * (video.info.frames - SPAN + 1)) for k in range(count)]
        clips = [list(range(start, start + SPAN, STRIDE)) for start in starts]
        ours = {"direct": video, "cached": cache.attach(video), "direct_256p": _video(small)}
        if video is videos[0]:  # what libraries set up on first use is not timed
            time_peers(original, clips[:1])
            _time_ours(ours, clips[:1])
        seconds["originals"].update(time_peers(original, clips))
        seconds["ours"].update(_time_ours(ours, clips))
        seconds["256p"].update(time_peers(small, clips))
    clips_read = len(videos) * count
    return {
        who: {how: round(1000 * total / clips_read, 2) for how, total in totals.items()}
        for who, totals in seconds.items()
    }


def _time_ours(ways: dict[str, Video], clips: list[list[int]]) -> dict[str, float]:
    seconds = {}
    for name, video in ways.items():
        start = time.process_time()
        for indices in clips:
            load_frames(video, SPEC, indices)
        seconds[name] = time.process_time() - start
    return seconds


def _video(path: Path) -> Video:
    return Video(Location.of(path), probe(Location.of(path)))


def _shrink(source: Path, target: Path) -> None:
    """H.264 with every frame kept, and 256 rows unless the source has fewer."""
    options = "-an -vf scale=-2:'min(256,ih)',setpts=N/30/TB -r 30 -c:v libx264 -preset veryfast"
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options.split(), target], check=True)
