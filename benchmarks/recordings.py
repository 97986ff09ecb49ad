"""What a clip costs late in a long recording, beside one from its first minute."""

import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Row, compare, median_seconds
from csj_ray.config.network import ClipConfig
from csj_ray.sampling.clips import frame_spec, random_clip
from csj_ray.storage import Location
from csj_ray.video import FrameCache, Video, probe, span_of

CLIP, CLIPS = ClipConfig(), 10
CONTAINERS = ("mp4", "mkv", "ts")
MINUTE = "-f lavfi -i testsrc2=s=426x240:r=30:d=60 -c:v libx264 -preset veryfast -g 150"


def measure() -> dict[str, Row]:
    """Milliseconds a clip. Ours is from the 59th minute of an hour, and the baseline the first."""
    results = {}
    with TemporaryDirectory() as scratch:
        # Every minute is the same, so that only the place in the file differs.
        minute = Path(scratch, "minute.mp4")
        _ffmpeg(*MINUTE.split(), minute)
        for container in CONTAINERS:
            hour = Path(scratch, f"hour.{container}")
            _ffmpeg("-stream_loop", "59", "-i", minute, "-c", "copy", hour)
            whole = Video(Location.of(hour), probe(Location.of(hour)))
            spans = [span_of(whole, 60 * start, 60 * start + 60) for start in (58, 0)]
            results[f"late_clip_{container}"] = _compared(*spans)
        cache = FrameCache(Location.of(Path(scratch, "cache")), frame_spec(CLIP))
        cache.build(spans, say=lambda _: None)
        results["late_clip_cached"] = _compared(*(cache.attach(span, True) for span in spans))
    return results


def _compared(late: Video, early: Video) -> Row:
    seconds = median_seconds({"late": partial(_clips, late), "early": partial(_clips, early)}, 3)
    return compare(1000 * seconds["late"] / CLIPS, 1000 * seconds["early"] / CLIPS)


def _clips(video: Video) -> None:
    rng = np.random.default_rng(0)
    for _ in range(CLIPS):
        random_clip(video, CLIP, rng)


def _ffmpeg(*words: str | Path) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *words], check=True)
