"""How often `csj search` finds where a re-encoded excerpt of a recording comes from.

    python experiments/find_moments.py ENCODER /data/joined

The recordings are embedded with a window every second. A query is four seconds from anywhere in
them, enlarged by a quarter and compressed again. It is found if the first moment overlaps it.
"""

import argparse
import io
import json
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from csj_ray.cli.main import main as csj
from csj_ray.evaluation.inputs import open_video
from csj_ray.video import FrameSpec, Video, load_frames

SECONDS, X264 = 4, {"crf": "28"}


def cut(video: Video, first: int, query: Path) -> None:
    fps, side = round(video.info.fps), min(video.info.height, video.info.width)
    frames = load_frames(video, FrameSpec(side, fps=None), range(first, first + SECONDS * fps))
    with av.open(str(query), "w") as output:
        stream = output.add_stream("libx264", rate=fps, options=X264)
        codec = stream.codec_context
        codec.height, codec.width = (2 * round(each * 5 / 8) for each in frames.shape[1:3])
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        output.mux(stream.encode(None))


def printed(*words: object) -> str:
    with redirect_stdout(text := io.StringIO()):
        if csj([str(word) for word in words]):
            raise SystemExit(2)
    return text.getvalue()


def main(encoder: str, recordings: Path, queries: int, scratch: Path) -> None:
    features, query = scratch / "features.parquet", scratch / "query.mp4"
    print(printed("embed", encoder, recordings, "--every", 1, "-o", features), end="")
    videos = [open_video(file) for file in sorted(recordings.glob("*.mp4"))]
    rng, ways = np.random.default_rng(0), {"--at its middle": ["--at", 2], "as a whole": []}
    lengths: dict[str, list[float]] = {way: [] for way in ways}
    for number in rng.integers(len(videos), size=queries):
        info = (video := videos[number]).info
        cut(video, first := int(rng.integers(info.frames - SECONDS * info.fps)), query)
        start = first / info.fps
        for way, options in ways.items():
            hit = json.loads(printed("search", encoder, features, query, "--json", *options))[0]
            overlaps = hit["start"] < start + SECONDS and hit["end"] > start
            if hit["video"] == video.file.name and overlaps:
                lengths[way].append(hit["end"] - hit["start"])
    for way, found in lengths.items():
        print(f"{way}: {len(found)} of {queries}, in moments of {np.median(found):.1f} s (median)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("encoder")
    parser.add_argument("recordings", type=Path, help="a folder of MP4 files")
    parser.add_argument("--queries", type=int, default=50)
    with TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), scratch=Path(folder))
