"""Which files and streams are read, and in what colours."""

import shutil
import subprocess
from functools import partial

import av
import numpy as np
import pytest
from av.stream import Disposition

from csj_ray.storage import Location
from csj_ray.video import BrokenVideo, read_frames
from csj_ray.video.formats import FORMATS
from tests.sites import Site
from tests.video.clips import picture, scan, straight, write
from tests.video.test_exact import MPEG, QUIET_X265

MPEG2 = partial(write, codec="mpeg2video", options=MPEG)
WRITERS = {
    "gif": partial(write, codec="gif", options={}, pix_fmt="rgb8", frames=12),
    "vob": MPEG2,
    "m2v": MPEG2,
    "dv": partial(write, codec="dvvideo", options={}, size=(576, 720), fps=25, frames=2),
    "asf": partial(write, codec="wmv2", options={}),
    "f4v": write,
    "3g2": write,
    "avi": write,
    "mkv": write,
    "ts": write,
    "flv": write,
}
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


def by_ffmpeg(path, *options):
    """The first frame, flat."""
    output = ["-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    done = subprocess.run(
        ["ffmpeg", "-i", path, *options, *output], capture_output=True, check=True
    )
    return np.frombuffer(done.stdout, np.uint8)


def test_ffmpeg_knows_every_format_that_is_named():
    known = {part for name in av.formats_available for part in name.split(",")}
    assert set(FORMATS.split(",")) <= known


def test_a_scan_takes_each_format_reports_unfinished_downloads_and_counts_the_rest(tmp_path):
    site = Site(Location.of(tmp_path))
    for suffix, writer in WRITERS.items():
        data = writer(tmp_path / f"a.{suffix}").read_bytes()
        site.write(f"whole-{suffix}.{suffix.upper()}", data)
        site.write(f"part-{suffix}.{suffix}", data[: len(data) * 2 // 3].ljust(len(data), b"\0"))
    for name in ("a.srt", "b.srt", "c.mp4.part", "cover.jpg"):
        site.write(name, "other")
    dataset = site.open(max_missing=1, test_share=0)
    usable = dataset.splits["train"]
    assert len(usable) == len(WRITERS)
    for video in usable.videos(range(len(usable))):
        last = video.info.frames - 1
        assert np.array_equal(read_frames(video.file, [last]), straight(video.file.path)[-1:])
    assert {problem.path: problem.reason for problem in dataset.problems} == {
        f"part-{suffix}.{suffix}": "zero-filled tail" for suffix in WRITERS
    }
    assert dataset.other_files == {
        "not a video (.srt)": 2,
        "not a video (.part)": 1,
        "not a video (pictures)": 1,
    }


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv"])
def test_zeros_after_a_whole_file_are_only_padding(tmp_path, name):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes() + bytes(8192))
    assert scan(path).info.frames == 40


def test_a_download_of_nothing_but_zeros(tmp_path):
    (tmp_path / "a.mp4").write_bytes(bytes(10_000))
    with pytest.raises(BrokenVideo, match="zero-filled"):
        scan(tmp_path / "a.mp4")


def write_streams(path, heights, default):
    with av.open(str(path), "w") as file:
        streams = [file.add_stream("mpeg4", 30, width=64, height=height) for height in heights]
        if default is not None:
            streams[default].disposition = Disposition.default
        for number in range(4):
            for stream, height in zip(streams, heights, strict=True):
                frame = av.VideoFrame.from_ndarray(picture(number, height, 64))
                file.mux(stream.encode(frame))
        for stream in streams:
            file.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("heights", "default", "chosen"),
    [((16, 48, 32), None, 1), ((48, 16), 1, 1), ((16, 48), 0, 0), ((32, 32), None, 0)],
)
def test_the_stream_is_the_one_that_ffmpeg_chooses(tmp_path, heights, default, chosen):
    path = write_streams(tmp_path / "a.mkv", heights, default)
    info = scan(path).info
    assert info.stream == chosen and (info.frames_key == info.digest) == (chosen == 0)
    assert read_frames(path, [3]).shape == (1, heights[chosen], 64, 3)
    if shutil.which("ffmpeg"):
        assert len(by_ffmpeg(path)) == heights[chosen] * 64 * 3


@pytest.mark.parametrize("matrix", [3, 8, 10, 11, 12, 13, 14])
def test_a_rare_colour_matrix_is_read_as_a_usual_one(tmp_path, matrix):
    usual = 9 if matrix == 10 else 2
    rare, expected = (write(tmp_path / f"{n}.mp4", frames=4, colorspace=n) for n in (matrix, usual))
    assert np.array_equal(read_frames(rare, range(4)), straight(expected))


@needs_ffmpeg
@pytest.mark.parametrize(
    ("transfer", "tags", "peak"),
    [
        (18, "", 1000),
        (16, "", 1000),
        (16, "max-cll=600,200", 600),
        (16, "master-display=G(1,1)B(1,1)R(1,1)WP(1,1)L(40000000,1)", 4000),
    ],
)
def test_hdr_is_tone_mapped_as_by_ffmpeg(tmp_path, transfer, tags, peak):
    path = write(
        tmp_path / "a.mov", "libx265", {"x265-params": QUIET_X265 + tags}, frames=3,
        pix_fmt="yuv444p10le", color_trc=transfer, color_primaries=9, colorspace=9,
    )  # fmt: skip
    info = scan(path).info
    assert info.peak_nits == peak and info.frames_key != info.digest
    chain = "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0"
    expected = by_ffmpeg(path, "-vf", chain + ",zscale=t=bt709,format=gbrp").astype(int)
    assert np.abs(read_frames(path, [0]).ravel() - expected).mean() < 1
    assert np.abs(straight(path)[0].ravel() - expected).mean() > 10
