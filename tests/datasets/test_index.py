import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest

from csj_ray.datasets import index
from csj_ray.errors import UserError
from csj_ray.video import probe, read_frames
from tests.s3 import s3  # noqa: F401

NAMES = [f"{number}.mp4" for number in range(6)]


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(index, "GROUP_FILES", 2)


def probed(site, stop_after=None, **settings):
    """The files that opening the dataset probes, or None if it does not call the mapper."""
    calls = []

    def mapper(function, groups):
        calls.append([])
        for number, group in enumerate(groups):
            if number == stop_after:
                raise KeyboardInterrupt
            calls[0] += [file["path"] for file in group]
            yield function(group)

    with suppress(KeyboardInterrupt):
        site.open(mapper=mapper, find_copies=False, **settings)
    return calls[0] if calls else None


def parts(site):
    return index.index_folder(site.folder, site.cache).children()


def test_only_new_and_changed_files_are_probed(site):
    site.videos(*NAMES)
    site.write("broken.mp4", "")
    assert probed(site) == [*NAMES, "broken.mp4"]
    assert probed(site) is None
    site.videos("new.mp4", "broken.mp4")
    os.utime(f"{site.folder}/3.mp4", (1, 1))
    (site.folder / "0.mp4").delete()
    assert probed(site) == ["3.mp4", "broken.mp4", "new.mp4"]
    assert probed(site) is None
    assert len(parts(site)) == 1
    videos = site.open().videos("train").videos(range(7))
    assert [video.file for video in videos] == site.folder.children()
    assert all(video.info == probe(video.file) for video in videos)


def test_an_interrupted_scan_keeps_its_progress(site):
    site.videos(*NAMES)
    assert probed(site, stop_after=2) == NAMES[:4]
    assert probed(site) == NAMES[4:]


def test_progress_is_stored_while_the_scan_runs(site, monkeypatch):
    monkeypatch.setattr(index, "SAVE_EVERY_S", -1)
    site.videos(*NAMES)
    stored = []

    def mapper(function, groups):
        for group in groups:
            stored.append(len(parts(site)))
            yield function(group)

    site.open(mapper=mapper)
    assert stored == [0, 1, 2]


def test_a_storage_error_fails_the_scan_and_is_not_held_against_the_file(site, monkeypatch):
    site.videos(*NAMES)

    def unreachable(file, thorough):
        raise OSError("the disk has gone")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="has gone"):
        patch.setattr(index, "probe", unreachable)
        site.open()
    assert site.open().problems == []


def test_two_scanners_at_once_agree(site, monkeypatch):
    monkeypatch.setattr(index, "SAVE_EVERY_S", -1)
    site.videos(*NAMES)
    probed(site, stop_after=2)
    site.videos("x.mp4", "y.mp4", "z.mp4")
    together = Barrier(2, timeout=60)

    def mapper(function, groups):
        for group in groups:
            together.wait()
            yield function(group)

    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: site.open(mapper=mapper).videos("train"), range(2))
    assert (len(one), one.fingerprint) == (9, other.fingerprint)
    assert probed(site) is None
    assert len(parts(site)) == 1


def test_a_damaged_index_is_rebuilt_and_a_newer_one_refused(site, monkeypatch):
    site.videos(*NAMES)
    site.open()
    parts(site)[0].write_bytes(parts(site)[0].read_bytes()[:-40])
    assert probed(site) == NAMES
    monkeypatch.setattr(index, "FORMAT", 0)
    with pytest.raises(UserError, match="format version 1"):
        site.open()


def test_data_lists_and_index_on_s3(s3_site, site):
    for place in (s3_site, site):
        place.videos("videos/a/one [1]+%.mp4", "videos/b/2.mp4", "videos/b/.3.mp4")
        place.write("videos/b/4.mp4", "not a video")
        place.write("train.csv", "a/one [1]+%.avi,0\nb/2.mp4,1\nb/4.mp4,1\nb/5.mp4,1")
    assert len(probed(s3_site)) == 3
    assert probed(s3_site) is None
    remote, local = (
        place.open("videos", dataset="list", max_missing=0.5).videos("train")
        for place in (s3_site, site)
    )
    assert (remote.fingerprint, remote.left_out) == (local.fingerprint, local.left_out)
    assert [problem.path for problem in remote.left_out] == ["b/4.mp4", "b/5.mp4"]
    assert read_frames(str(remote.videos([0])[0].file), [2]).shape == (1, 16, 16, 3)
    s3_site.videos("videos/b/4.mp4")
    assert probed(s3_site) == ["videos/b/4.mp4"]
    assert len(parts(s3_site)) == 1
    with pytest.raises(UserError, match="does not exist"):
        s3_site.open("absent")
