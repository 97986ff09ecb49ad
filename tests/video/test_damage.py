"""Damage costs the frames that depend on it, and every frame that is given is the right one."""

from dataclasses import replace

import av
import numpy as np
import pytest

from csj_ray.storage import Location
from csj_ray.video import (
    DamagedFrames,
    FrameCache,
    FrameSpec,
    iter_frames,
    load_sound_frames,
    load_windows,
    read_frames,
    span_of,
)
from csj_ray.video.decoding import decoder
from tests.sites import Site
from tests.video.clips import X264, scan, straight, write
from tests.video.test_exact import MPEG, QUIET_X265, x264

SPEC = FrameSpec(48, fps=None)
HEVC = {"x265-params": QUIET_X265 + "bframes=3:b-adapt=0:open-gop=0"}
CODECS = {
    "h264.mp4": ("libx264", X264),
    "h264.mkv": ("libx264", X264),
    "h264.avi": ("libx264", X264),
    "h264.flv": ("libx264", X264),
    "open-gop.mp4": ("libx264", x264("open-gop=1")),
    "hevc.mp4": ("libx265", HEVC),
    "mpeg4.avi": ("mpeg4", MPEG),
    "vp8.webm": ("libvpx", {"g": "12", "keyint_min": "12"}),
}
PIECE = 188  # bytes of a transport stream


def overwrite(path, number, fill=bytes):
    """`fill` gives so many bytes for the packet with this number."""
    with av.open(str(path)) as file:
        packet = [bytes(packet) for packet in file.demux(video=0)][number]
    data = path.read_bytes()
    assert data.count(packet) == 1
    path.write_bytes(data.replace(packet, fill(len(packet))))
    return path


def hide_damage(path, number):
    """In a way that only decoding finds."""
    with av.open(str(path)) as file:
        position = [packet.pos for packet in file.demux(video=0)][number]
    data = bytearray(path.read_bytes())
    data[position + 5 : position + 8] = b"\x80\x01\xff"  # no such type of slice
    path.write_bytes(data)
    return path


def lost_frames(path, clean):
    """Also checks that the others are right, in whatever order they are read."""
    video = scan(path)
    assert video.info.frames == len(clean)
    frames, is_sound = load_sound_frames(video, SPEC, range(len(clean)))
    assert np.array_equal(frames[is_sound], clean[is_sound]) and not frames[~is_sound].any()
    for wanted in np.random.default_rng(0).integers(len(clean), size=(4, 3)):
        some, sound = load_sound_frames(video, SPEC, wanted)
        assert np.array_equal(some, frames[wanted]) and np.array_equal(sound, is_sound[wanted])
    return np.flatnonzero(~is_sound).tolist()


@pytest.mark.parametrize("name", CODECS)
def test_a_damaged_packet_costs_no_more_than_its_keyframe_interval(tmp_path, name):
    path = write(tmp_path / name, *CODECS[name])
    clean, data = straight(path), path.read_bytes()
    for fill in (bytes, np.random.default_rng(0).bytes):
        for number in (12, 13, 15):
            path.write_bytes(data)
            lost = lost_frames(overwrite(path, number, fill), clean)
            assert lost and set(lost) <= set(range(9, 24)), (fill, number)


def test_damage_is_noticed_in_a_picture_that_is_not_itself_wanted(plain):
    video = scan(hide_damage(plain, 13))
    lost = [n for n in range(40) if not load_sound_frames(video, SPEC, [n])[1][0]]
    assert lost == list(range(13, 24))


def test_later_frames_keep_their_numbers_when_a_decoder_drops_one(plain, monkeypatch):
    video, clean, decoded = scan(plain), straight(plain), decoder.straight
    monkeypatch.setattr(
        decoder, "straight", lambda track: (s for n, s in enumerate(decoded(track)) if n != 16)
    )
    unseekable = replace(video, info=replace(video.info, starts=b""))
    frames, is_sound = load_sound_frames(unseekable, SPEC, range(40))
    assert np.flatnonzero(~is_sound).tolist() == list(range(16, 24))
    assert np.array_equal(frames[is_sound], clean[is_sound])


def test_a_picture_that_nothing_refers_to_is_lost_alone(plain):
    clean = straight(plain)
    assert lost_frames(hide_damage(plain, 15), clean) == [13]


@pytest.mark.parametrize("codec", [("libx264", X264), ("libx265", HEVC)])
def test_a_transport_stream_that_lacks_a_piece_of_a_keyframe(tmp_path, codec):
    path = write(tmp_path / "a.ts", *codec)
    clean, data = straight(path), path.read_bytes()
    with av.open(str(path)) as file:
        at = [packet.pos for packet in file.demux(video=0)][12] + PIECE
    path.write_bytes(data[:at] + data[at + PIECE :])
    assert lost_frames(path, clean) == list(range(12, 24))


def test_readers_refuse_a_lost_frame_or_bridge_it_when_told_to(plain):
    clean = straight(plain)
    video = scan(overwrite(plain, 13))
    assert np.array_equal(read_frames(plain, [0, 12, 24]), clean[[0, 12, 24]])
    with pytest.raises(DamagedFrames, match="frame 13 is damaged"):
        read_frames(plain, [0, 13])
    with pytest.raises(DamagedFrames):
        list(iter_frames(video, SPEC))
    bridged = clean[[*range(13), *[24] * 11, *range(24, 40)]]
    assert np.array_equal(list(iter_frames(video, SPEC, bridge=True)), bridged)
    span = span_of(video, 20 / 30, 26 / 30)
    assert load_sound_frames(span, SPEC, range(6))[1].tolist() == [False] * 4 + [True] * 2


@pytest.mark.parametrize("damage", [overwrite, hide_damage])
@pytest.mark.parametrize("cached", [False, True])
def test_windows_move_to_the_nearest_sound_place(tmp_path, damage, cached):
    path = write(tmp_path / "a.mp4", options=x264("keyint=100:bframes=0"), frames=120)
    clean = straight(path)
    video = scan(damage(path, 10))
    if cached:
        cache = FrameCache(Location.of(tmp_path / "cache"), SPEC)
        assert cache.build([video], say=len).built == 1
        video = cache.attach(video)
    steps = np.arange(0, 6, 2)
    frames, places = load_windows(video, SPEC, np.add.outer([1, 8, 45, 70, 110], steps))
    errors = np.abs(clean[:, None, ::4].astype(int) - frames[:, ::4]).mean((2, 3, 4))
    assert np.array_equal(errors.argmin(0)[places], np.add.outer([1, 5, 5, 100, 110], steps))
    with pytest.raises(DamagedFrames):
        load_windows(video, SPEC, np.arange(30)[None])


def test_a_scan_keeps_a_damaged_video_and_names_it(tmp_path):
    site = Site(Location.of(tmp_path))
    site.write("a.mp4", overwrite(write(tmp_path / "a.mp4"), 13).read_bytes())
    dataset = site.open()
    assert len(dataset.splits["train"]) == 1
    assert [p.reason for p in dataset.problems] == [
        "damaged frames: 11 are left out, from frame 13 on"
    ]


def test_frames_that_an_older_cache_painted_over_are_not_served(tmp_path):
    site = Site(Location.of(tmp_path))
    site.write("sound.mp4", write(tmp_path / "a.mp4").read_bytes())
    site.write("damaged.mp4", hide_damage(tmp_path / "a.mp4", 13).read_bytes())
    cache = FrameCache(site.cache, SPEC)
    videos = site.open().splits["train"].videos([0, 1])
    assert [video.info.variant for video in videos] == ["", ""]
    cache.build(videos, say=len)
    for folder in list((tmp_path / "cache" / "index").iterdir()):
        folder.rename(folder.with_name(folder.name.partition("-probe")[0]))
    found = {v.file.name: cache.attach(v) for v in site.open().splits["train"].videos([0, 1])}
    assert found["sound.mp4"].cached and not found["damaged.mp4"].cached
