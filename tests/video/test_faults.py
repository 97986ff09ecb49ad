"""A file's own faults, and those of the storage under it."""

import pickle
import socket
import subprocess
import sys
import threading

import av
import numpy as np
import pytest

from csj_ray import retries
from csj_ray.storage import Location
from csj_ray.video import (
    BrokenVideo,
    FrameSpec,
    StorageError,
    iter_frames,
    load_frames,
    read_frames,
)
from csj_ray.video.decoding import probing, reading, timeline
from tests.video.clips import scan, straight, write, write_sound

SPEC = FrameSpec(48)


def reason(path):
    with pytest.raises(BrokenVideo, match=path.name) as caught:
        scan(path)
    return caught.value.reason


def test_files_that_are_not_videos(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("<html>Video unavailable</html>\n" * 50)
    assert reason(tmp_path / "empty.mp4") == "empty"
    assert reason(tmp_path / "text.mp4") == "not a video"
    assert reason(write_sound(tmp_path / "sound.mp4")) == "audio only"


@pytest.mark.parametrize("share", [0.1, 0.5, 0.99])
@pytest.mark.parametrize(
    ("name", "muxer"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.avi", {}),
        ("a.mkv", {}),
        ("a.flv", {}),
        ("a.wmv", {}),
    ],
)
def test_truncated(tmp_path, name, muxer, share):
    path = write(tmp_path / name, muxer=muxer)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    assert reason(path) == "truncated"


def test_a_download_whose_end_was_never_filled_in(tmp_path):
    path = write(tmp_path / "a.mp4", muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[:-2000] + bytes(2000))
    assert reason(path) == "zero-filled tail"


def test_scripts_and_playlists_open_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = write(tmp_path / "other.ts")
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for text in (
            "ffconcat version 1.0\nfile other.ts\n",
            playlist.format(other),
            playlist.format(url),
        ):
            (tmp_path / "a.mp4").write_text(text)
            assert reason(tmp_path / "a.mp4") == "not a video"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_limits(tmp_path, plain, monkeypatch):
    assert "8192" in reason(write(tmp_path / "wide.mp4", frames=1, size=(16, 8208)))
    assert "32 to 1" in reason(write(tmp_path / "thin.mp4", frames=1, size=(16, 1024)))
    monkeypatch.setattr(probing, "MAX_HOURS", 1)
    assert "hours" in reason(write(tmp_path / "long.mkv", fps=1, times=[0, 4000]))
    monkeypatch.setattr(timeline, "MAX_FRAMES", 39)
    assert "39 frames" in reason(plain)
    assert "39 frames" in reason(write(tmp_path / "unindexed.ts"))


def test_damage_that_only_decoding_finds(tmp_path):
    path = write(tmp_path / "a.mp4")
    with av.open(str(path)) as file:
        position = [packet.pos for packet in file.demux(video=0)][25]
    data = bytearray(path.read_bytes())
    data[position + 5 : position + 8] = b"\x80\x01\xff"  # no such type of slice
    path.write_bytes(data)
    video = scan(path)
    assert load_frames(video, SPEC, [3]).shape == (1, 48, 64, 3)
    with pytest.raises(BrokenVideo, match="frame 25 is damaged"):
        load_frames(video, SPEC, range(20, 36))


def test_a_file_changed_or_removed_after_its_scan(plain):
    video = scan(plain)
    write(plain, frames=30)
    with pytest.raises(BrokenVideo, match="changed"):
        load_frames(video, SPEC, [0])
    plain.unlink()
    with pytest.raises(FileNotFoundError, match=plain.name):
        load_frames(video, SPEC, [0])


def test_errors_survive_pickling():
    error = pickle.loads(pickle.dumps(BrokenVideo(Location("/a.mp4"), "empty")))
    assert error.reason == "empty" and "/a.mp4 (empty)" in str(error)


@pytest.fixture
def before_reads(monkeypatch):
    """Has a function called with the offset of each read, of many in a file."""
    monkeypatch.setattr(reading, "BLOCK_BYTES", 256)
    real_open = Location.open

    def install(hook):
        class Hooked:
            def __init__(self, location):
                self.file = real_open(location)
                self.size = self.file.size

            def read_at(self, count, offset):
                hook(offset)
                return self.file.read_at(count, offset)

        monkeypatch.setattr(Location, "open", lambda location: Hooked(location))

    return install


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_storage_errors_are_never_the_files_fault(tmp_path, before_reads, name):
    path = write(tmp_path / name)
    video = scan(path)
    for bad in (0, 256, 1024, path.stat().st_size // 512 * 256):

        def fail(offset, bad=bad):
            if offset == bad:
                raise OSError("connection reset")

        before_reads(fail)
        with pytest.raises(StorageError, match=f"{name}: connection reset"):
            scan(path)
    with pytest.raises(StorageError):
        load_frames(video, SPEC, range(40))
    with pytest.raises(StorageError):
        list(iter_frames(video, SPEC))
    with pytest.raises(StorageError):
        read_frames(path, [0])


def test_passing_errors_change_nothing(plain, before_reads):
    video, calls = scan(plain), []

    def fail_twice_in_three(offset):
        calls.append(offset)
        if len(calls) % 3:
            raise OSError("slow down")

    before_reads(fail_twice_in_three)
    assert scan(plain) == video
    assert np.array_equal(load_frames(video, SPEC, range(40)), straight(plain))


def test_a_hang_is_cut_off_and_tried_again(plain, before_reads, monkeypatch):
    monkeypatch.setattr(retries, "TIMEOUT_SECONDS", 0.1)
    release, hung = threading.Event(), []

    def hang(offset):
        hung.append(offset)
        release.wait()

    before_reads(hang)
    try:
        with pytest.raises(StorageError, match=r"plain\.mp4: no answer"):
            scan(plain)
    finally:
        release.set()
    assert len(hung) > 1


def test_torch_is_not_imported():
    code = "import sys, csj_ray.video; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
