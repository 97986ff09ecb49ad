"""Random reads equal a straight decode."""

import shutil
import subprocess
from functools import partial

import numpy as np
import pytest

from csj_ray import read_frames
from csj_ray.errors import UserError
from csj_ray.video import FrameSpec, iter_frames, load_frames
from csj_ray.video.decoding import decoder
from tests.video.clips import X264, picture, scan, set_display_matrix, straight, with_data, write

VOP = b"\0\0\1\xb6"
MPEG = {"g": "12", "bf": "2"}
QUIET_X265 = "log-level=none:pools=none:frame-threads=1:keyint=12:min-keyint=12:"


def x264(more):
    return {"x264-params": f"{X264['x264-params']}:{more}"}


def pack_b_frames(packets):
    """As DivX does: B-frames move up one packet, and a placeholder follows each run of them."""
    data = [bytes(packet) for packet in packets]
    is_b = [d[d.index(VOP) + 4] >> 6 == 2 for d in data]
    packed = [b"" if b else d for d, b in zip(data, is_b, strict=True)]
    for i in np.flatnonzero(is_b):
        packed[i - 1] += data[i]
    packed[0] = packed[0].replace(VOP, b"\0\0\1\xb2DivX503b1393p" + VOP, 1)
    return [with_data(p, d or VOP + b"\x50\x4f") for p, d in zip(packets, packed, strict=True)]


def stamp_in_decoding_order(packets):
    for number, packet in enumerate(packets):
        packet.pts = packet.dts = number
    return packets


def overstate_count(path):
    data = bytearray(write(path, "mpeg4", MPEG).read_bytes())
    data[data.index(b"avih") + 24] = data[data.index(b"strh") + 40] = 86
    path.write_bytes(data)


def latin1_title(path):
    data = write(path, "mpeg4", MPEG).read_bytes()
    assert b"Lavf" in data
    path.write_bytes(data.replace(b"Lavf", b"\xe9t\xe9!"))


def change_size(path):
    first = write(path.with_stem("first")).read_bytes()
    second = write(path.with_stem("second"), size=(64, 96), times=range(44, 70)).read_bytes()
    path.write_bytes(first + second)


def joined(path):
    path.write_bytes(write(path).read_bytes() * 2)


def spliced(path):
    """A video joined to its own second part, which starts with an open GOP."""

    def cut(packets):
        keys = [number for number, packet in enumerate(packets) if packet.is_keyframe]
        tail = [packet for packet in packets[keys[1] :] if packet.pts >= packets[keys[1]].pts]
        tail = [with_data(packet, bytes(packet)) for packet in tail]
        for packet in tail:
            packet.pts, packet.dts = packet.pts + 40, packet.dts + 40
        return packets + tail

    write(path, "libx265", {"x265-params": QUIET_X265 + "bframes=4"}, edit=cut)


def trailer(path):
    path.write_bytes(write(path).read_bytes() + b"what some phones append")


def rotated(path, matrix):
    set_display_matrix(write(path), *matrix)


SEEKABLE = {
    "b-pyramid.mp4": write,
    "b-pyramid.mkv": write,
    "b-pyramid.avi": write,
    "b-pyramid.flv": write,
    "b-pyramid.ts": write,
    "fragmented.mp4": partial(write, muxer={"movflags": "frag_keyframe+empty_moov"}),
    "no-count.mkv": partial(write, muxer={"live": "1"}),
    "open-gop.mp4": partial(write, options=x264("open-gop=1")),
    "interlaced.mp4": partial(write, options=x264("interlaced=1")),
    "stamped-in-decoding-order.mp4": partial(write, edit=stamp_in_decoding_order),
    "edit-list.mp4": partial(write, times=range(-17, 40)),
    "late-start.mp4": partial(write, times=range(300, 340)),
    "variable-rate.mp4": partial(write, times=[*range(20), *range(20, 120, 5)]),
    "starts-between-keyframes.mkv": partial(write, edit=lambda packets: packets[5:]),
    "ten-bit.mp4": partial(write, pix_fmt="yuv420p10le"),
    "full-range.mp4": partial(write, pix_fmt="yuvj420p"),
    "bt709.mp4": partial(write, colorspace=1),
    "grey.mkv": partial(write, codec="ffv1", options={}, pix_fmt="gray"),
    "odd.mp4": partial(write, size=(45, 67), pix_fmt="yuv444p"),
    "odd.webm": partial(write, codec="libvpx-vp9", options={"g": "12"}, size=(45, 67)),
    "portrait.mp4": partial(write, size=(64, 36)),
    "one-frame.mp4": partial(write, frames=1),
    "hevc.mp4": partial(write, codec="libx265", options={"x265-params": QUIET_X265 + "bframes=4"}),
    "hevc-layers.mkv": partial(
        write, codec="libx265", options={"x265-params": QUIET_X265 + "temporal-layers=3"}
    ),
    "packed.avi": partial(
        write, codec="mpeg4", options=MPEG, edit=pack_b_frames, size=(96, 128), qmax=2
    ),
    "unpacked.mp4": partial(write, codec="mpeg4", options=MPEG),
    "dropped-frames.avi": partial(write, codec="mpeg4", options={}, times=range(0, 80, 2)),
    "motion-jpeg.avi": partial(write, codec="mjpeg", options={}, pix_fmt="yuvj422p"),
    "raw.avi": partial(write, codec="rawvideo", options={}, pix_fmt="bgr24"),
    "windows.wmv": partial(write, codec="wmv2", options={"g": "12"}),
    "wrong-count.avi": overstate_count,
    "latin1.avi": latin1_title,
    "trailer.mp4": trailer,
    "size-change.ts": change_size,
    "clockwise.mov": partial(rotated, matrix=(0, 1, -1, 0)),
    "anticlockwise.mov": partial(rotated, matrix=(0, -1, 1, 0)),
    "upside-down.mov": partial(rotated, matrix=(-1, 0, 0, -1)),
}
OTHERS = {
    # Unpacking takes these B-frames for placeholders, and would lose them.
    "packed-tiny.avi": partial(write, codec="mpeg4", options=MPEG, edit=pack_b_frames),
    "intra-refresh.mp4": partial(write, options={"x264-params": "keyint=12:intra-refresh=1"}),
    "program-stream.mpg": partial(write, codec="mpeg2video", options=MPEG),
    "no-timestamps.h264": write,
    "spliced.mp4": spliced,
    "timestamps-restart.ts": joined,
    "palette.gif": partial(write, codec="gif", options={}, pix_fmt="rgb8", fps=25),
}


def check_random_reads(path, reads, monkeypatch=None):
    """With `monkeypatch`, also that no read had to fall back on a straight decode."""
    expected = straight(path)
    count = len(expected)
    info = scan(path).info
    assert (info.frames, info.height, info.width) == expected.shape[:3], path
    assert np.array_equal(read_frames(path, range(count)), expected), path
    if monkeypatch:
        monkeypatch.delattr(decoder, "straight")
    random = np.random.default_rng(0)
    for _ in range(reads):
        clip = np.arange(random.integers(count), count, random.integers(1, 6))[:16]
        for indices in (clip, random.integers(count, size=random.integers(1, 6))):
            assert np.array_equal(read_frames(path, indices), expected[indices]), (path, indices)
    if monkeypatch:
        monkeypatch.undo()


@pytest.mark.parametrize("name", SEEKABLE | OTHERS)
def test_generated_files(name, tmp_path, monkeypatch):
    (SEEKABLE | OTHERS)[name](tmp_path / name)
    check_random_reads(tmp_path / name, 12, monkeypatch if name in SEEKABLE else None)


def test_originals(real_data, monkeypatch):
    paths = sorted(path for path in (real_data / "originals").rglob("*") if path.is_file())
    assert paths
    for path in paths:
        check_random_reads(path, 2, monkeypatch)


@pytest.mark.parametrize(
    "name", ["packed.avi", "stamped-in-decoding-order.mp4", "ten-bit.mp4", "full-range.mp4"]
)
def test_frames_are_the_pictures_that_were_encoded(name, tmp_path):
    SEEKABLE[name](tmp_path / name)
    wanted = [37, 2, 13, 26, 1]
    frames = read_frames(tmp_path / name, wanted)
    sources = np.stack([picture(number, *frames.shape[1:3]) for number in range(40)]).astype(int)
    for number, frame in zip(wanted, frames, strict=True):
        assert np.abs(sources - frame).mean(axis=(1, 2, 3)).argmin() == number
        assert frame.std() == pytest.approx(sources[number].std(), rel=0.1)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_orientation_is_that_of_ffmpeg(plain, turned, signs):
    set_display_matrix(plain, *((0, *signs, 0) if turned else (signs[0], 0, 0, signs[1])))
    command = ["ffmpeg", "-i", plain, "-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    shown = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.uint8)
    assert np.abs(read_frames(plain, [0]).ravel().astype(int) - shown).mean() < 2


@pytest.mark.parametrize("size", [(32, 43), (32, 42), (47, 63), (128, 171)])
@pytest.mark.parametrize("name", ["b-pyramid.mp4", "bt709.mp4", "clockwise.mov", "size-change.ts"])
def test_scaled_frames_are_those_of_ffmpegs_scaler(name, size, tmp_path):
    SEEKABLE[name](tmp_path / name)
    video, spec = scan(tmp_path / name), FrameSpec(*size, fps=None)
    expected = straight(tmp_path / name, size)
    frames = load_frames(video, spec, range(len(expected)))
    assert np.abs(frames.astype(int) - expected).max() <= 1
    assert np.array_equal(list(iter_frames(video, spec)), frames)


def test_damage_that_leaves_a_valid_stream_reads_as_in_a_straight_decode(tmp_path):
    def damage(packets):
        data = bytes(packets[13])
        packets[13] = with_data(packets[13], data[:-20] + b"\x55" * 20)
        return packets

    check_random_reads(write(tmp_path / "damaged.mp4", edit=damage), 30)


@pytest.mark.parametrize("name", ["b-pyramid.mp4", "odd.webm"])
def test_large_files_are_probed_only_as_far_as_needed(name, tmp_path, monkeypatch):
    monkeypatch.setattr("csj_ray.video.frames.LARGE_FILE_BYTES", 0)
    SEEKABLE[name](tmp_path / name)
    check_random_reads(tmp_path / name, 4)
    with pytest.raises(UserError, match="0 to 39"):
        read_frames(tmp_path / name, [40])


def test_paths_uris_and_no_indices(plain):
    for path in (plain, str(plain), plain.as_uri()):
        assert np.array_equal(read_frames(path, [3]), straight(plain)[[3]])
    assert read_frames(plain, []).shape == (0, 48, 64, 3)


def test_a_replaced_file_is_read_afresh(plain):
    read_frames(plain, [0])
    write(plain, size=(32, 32))
    assert read_frames(plain, [0]).shape == (1, 32, 32, 3)


@pytest.mark.parametrize(
    ("indices", "message"),
    [([0, 40], "no frame 40"), ([-1], "-1 is negative"), ([1.5], "integers"), (3, "integers")],
)
def test_bad_indices(plain, indices, message):
    with pytest.raises(UserError, match=message):
        read_frames(plain, indices)
