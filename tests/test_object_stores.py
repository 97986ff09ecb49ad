"""Against moto, behind a proxy that delays, fails and counts requests."""

import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

import numpy as np
import pytest

from csj_ray import object_stores, retries
from csj_ray.errors import UserError
from csj_ray.retries import StorageError, StorageRefusal, with_retries
from csj_ray.storage import Location
from csj_ray.video import DamagedCache, FrameCache, FrameSpec, fetched_ahead, load_frames
from csj_ray.video.cache import fetching, shard_copies
from csj_ray.video.cache import frame_cache as cache_module
from tests.flaky_proxy import FlakyProxy
from tests.running import (
    PRETRAIN,
    assert_same_bits,
    recipe_file,
    run,
    trained_weights,
    wait_for,
)
from tests.s3 import s3  # noqa: F401

SPEC, CLIP = FrameSpec(32), [3, 7, 11, 15]


@pytest.fixture
def proxy(s3, monkeypatch, tmp_path):  # noqa: F811
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.002)
    monkeypatch.setenv("CSJ_LOCAL_COPY", str(tmp_path / "copy"))
    with FlakyProxy(s3()) as proxy:
        yield proxy


@pytest.fixture
def videos(proxy, toy, monkeypatch):
    """Sixteen, in four shards or more."""
    monkeypatch.setattr(cache_module, "_SMALLEST_SHARD_BYTES", 200_000)
    cache, plain = FrameCache(proxy.bucket, SPEC), toy.videos("train").videos(range(16))
    cache.build(plain, say=len)
    attached = [cache.attach(video) for video in plain]
    assert 4 <= len(shards_of(attached)) <= 8
    proxy.requests.clear()
    return attached


def shards_of(videos):
    return {part.shard: part.shard_bytes for video in videos for part in video.cached.places}


def epoch(videos, frames=CLIP):
    return np.stack([load_frames(video, SPEC, frames) for video in fetched_ahead(videos)])


def copies(tmp_path):
    return list(tmp_path.glob("copy/*/*.shard"))


def test_every_operation_outlasts_failures_and_no_file_is_half_written(proxy):
    proxy.failing, folder, rng = 0.25, proxy.bucket / "folder", np.random.default_rng(0)
    for size in (0, 10, 250_000_000):  # the last in some 25 parts
        data, file = rng.bytes(size), folder / str(size)
        file.write_bytes(data)
        assert file.exists() and file.read_bytes() == data
    assert sorted(size for _, size, _ in folder.walk()) == [0, 10, 250_000_000]
    (folder / "10").delete()
    assert [each.name for each in folder.children()] == ["0", "250000000"]
    folder.delete()
    assert proxy.bucket.children() == []
    assert any(not served for *_, served in proxy.requests)


@pytest.mark.parametrize("act", [Location.read_bytes, lambda file: file.write_bytes(b"x")])
def test_retries_back_off_and_are_not_stacked(proxy, act, monkeypatch):
    monkeypatch.setattr(retries, "STORE_PATIENCE", 0.8)
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.02)
    proxy.failing, file = 1, proxy.bucket / "a"
    with pytest.raises(StorageError, match=r"failed \d+ times") as error:
        with_retries(file, lambda: act(file))
    assert f"failed {len(proxy.requests)} times" in str(error.value) and len(proxy.requests) <= 8


def test_pauses_double_up_to_a_limit_and_differ_between_readers(proxy, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.05)

    def pauses():
        slept, failures = [], iter(range(12))
        monkeypatch.setattr(retries, "time", type("Clock", (), {}))
        retries.time.sleep, retries.time.monotonic = slept.append, lambda: sum(slept)

        def request():
            if next(failures, None) is not None:
                raise OSError("slow down")

        with_retries(proxy.bucket, request)
        return slept

    first, second = pauses(), pauses()
    assert first != second and all(a <= b for a, b in pairwise(first[:8]))
    assert first[0] <= 0.05 and all(5 <= pause <= 10 for pause in first[8:])


def test_a_large_upload_that_cannot_start_leaves_the_old_object(proxy, monkeypatch):
    monkeypatch.setattr(retries, "STORE_PATIENCE", 0)
    monkeypatch.setattr(object_stores, "PART_RETRIES", 0)
    (file := proxy.bucket / "a").write_bytes(b"old")
    proxy.failing, proxy.only = 1, "POST"
    with pytest.raises(StorageError):
        file.write_bytes(bytes(12_000_000))
    assert file.read_bytes() == b"old"


def test_a_refusal_is_not_asked_again(proxy):
    proxy.failing, proxy.status = 1, 403
    with pytest.raises(StorageRefusal, match="ACCESS_DENIED"):
        (proxy.bucket / "a").read_bytes()
    assert len(proxy.requests) == 1


def test_the_region_travels_with_a_location(proxy, monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-3")
    file = Location.of(proxy.uri.replace("region=us-east-1&", "")) / "a"
    assert "region" not in str(file)  # or indexes, which go by the name, would be lost
    monkeypatch.setenv("AWS_DEFAULT_REGION", "ap-south-1")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).filesystem.region)"
    found = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(file))
    assert found.split() == [b"eu-west-3"]


def test_a_failure_to_find_the_region_is_retried(proxy, monkeypatch):
    real, failures = object_stores.fs.FileSystem, iter(range(2))

    class Unsteady:
        def from_uri(uri):
            if next(failures, None) is not None:
                raise OSError("When resolving region for bucket: AWS Error NETWORK_CONNECTION")
            return real.from_uri(uri)

    monkeypatch.setattr(object_stores.fs, "FileSystem", Unsteady)
    assert Location.of(f"{proxy.uri}&allow_bucket_creation=false").is_dir()
    with pytest.raises(UserError, match="Cannot open"):
        Location.of(f"{proxy.uri}&no_such_option=1")


def test_each_shard_is_fetched_once_and_later_epochs_ask_nothing(proxy, videos, toy, tmp_path):
    on_disk = FrameCache(Location.of(tmp_path / "disk"), SPEC)
    plain = toy.videos("train").videos(range(16))
    on_disk.build(plain, say=len)
    assert np.array_equal(epoch(videos), epoch(map(on_disk.attach, plain)))
    assert len(proxy.requests) == 2 * len(shards_of(videos))
    proxy.requests.clear()
    epoch(videos, [0, 20])
    assert proxy.requests == []
    assert copies(tmp_path)[0].parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("is_long", [False, True])
def test_without_room_a_clip_is_one_request(proxy, videos, is_long, monkeypatch, tmp_path):
    expected = epoch(videos)
    monkeypatch.setenv("CSJ_LOCAL_COPY", str(tmp_path / "other"))
    monkeypatch.setenv("CSJ_LOCAL_COPY_GB", "0")
    monkeypatch.setattr(fetching, "WHOLE_BYTES", 0 if is_long else fetching.WHOLE_BYTES)
    assert np.array_equal(epoch(videos), expected)  # it opens the shards, and reads the tables
    proxy.requests.clear()
    assert np.array_equal(epoch(videos), expected)
    assert [verb for _, verb in proxy.served()] == ["GET"] * len(videos)
    assert not list(tmp_path.glob("other/*/*.shard"))


def test_requests_overlap(proxy, videos, monkeypatch):
    monkeypatch.setenv("CSJ_LOCAL_COPY_GB", "0")
    epoch(videos)
    proxy.requests.clear()
    proxy.delay = 0.5
    epoch(videos[:4])  # some share a shard
    times = [at for at, _ in proxy.served()]
    assert len(times) == 4 and max(times) - min(times) < proxy.delay  # all before the first answer


def test_the_copy_is_bounded_and_gives_up_only_what_is_unused(proxy, videos, monkeypatch, tmp_path):
    limit = 2.5 * max(shards_of(videos).values())
    monkeypatch.setenv("CSJ_LOCAL_COPY_GB", str(limit / 1e9))
    monkeypatch.setattr(shard_copies, "FULL_SECONDS", 0)
    epoch(videos)
    kept = set(copies(tmp_path))
    epoch(videos[::-1])
    assert kept and set(copies(tmp_path)) == kept
    assert sum(copy.stat().st_size for copy in kept) <= limit

    for copy in kept:
        os.utime(copy, (0, 0))
    epoch([v for v in videos if shard_copies._path(*shards_of([v]).popitem()) not in kept])
    assert set(copies(tmp_path)) - kept
    assert sum(copy.stat().st_size for copy in copies(tmp_path)) <= limit


def test_a_copy_that_arrives_while_room_is_counted_still_counts(tmp_path, monkeypatch):
    def lock_of(shard):
        return shard_copies._path(shard, 1000).name[:3]

    monkeypatch.setenv("CSJ_LOCAL_COPY", str(tmp_path / "copy"))
    monkeypatch.setenv("CSJ_LOCAL_COPY_GB", "1.5e-6")  # room for one of the two
    first, *others = (Location.of(tmp_path / name) for name in "abc")
    # Copies whose names begin alike share a lock, and so never come side by side.
    second = max(others, key=lambda shard: lock_of(shard) != lock_of(first))
    for shard in (first, second):
        shard.write_bytes(bytes(1000))
    coming, listed = threading.Event(), threading.Event()
    copyfileobj, scandir = shutil.copyfileobj, os.scandir

    def held_copy(*arguments):
        coming.set()
        assert listed.wait(30)
        copyfileobj(*arguments)

    def stale_listing(folder):
        entries = list(scandir(folder))
        listed.set()
        wait([arriving], timeout=0.5)
        return entries

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr(shutil, "copyfileobj", held_copy)
        arriving = pool.submit(shard_copies.local_copy, first, 1000)
        assert coming.wait(30)
        patch.setattr(os, "scandir", stale_listing)
        refused = shard_copies.local_copy(second, 1000)
        assert arriving.result() is not None
    assert refused is None and len(copies(tmp_path)) == 1


def test_a_damaged_copy_is_fetched_again_and_a_lost_shard_is_named(proxy, videos, tmp_path):
    expected = epoch(videos)
    for copy in copies(tmp_path):
        copy.write_bytes(bytes(copy.stat().st_size))
    assert np.array_equal(epoch(videos), expected)
    for copy in copies(tmp_path):
        copy.unlink()
    videos[0].cached.places[0].shard.delete()
    with pytest.raises(DamagedCache, match="s3://"):
        epoch(videos)


def test_a_disk_that_takes_no_copy_costs_nothing_but_requests(videos, tmp_path, monkeypatch):
    (tmp_path / "copy").write_text("a file, and not a folder")
    assert len(epoch(videos)) == 16
    monkeypatch.setenv("CSJ_LOCAL_COPY", str(tmp_path / "other"))
    monkeypatch.setenv("CSJ_LOCAL_COPY_GB", "lots")
    with pytest.raises(UserError, match="CSJ_LOCAL_COPY_GB is 'lots'"):
        epoch(videos)


def test_a_run_on_a_failing_store_ends_with_the_weights_of_an_undisturbed_one(proxy, tmp_path):
    nodes = {"cache": {"kind": "cache"}, "pretrain": {"kind": "pretrain", "parents": ["cache"]}}
    words = [recipe_file(tmp_path, nodes), *PRETRAIN[1:], "train.max_steps=30", "retries=0"]
    words += ["checkpoint.every_steps=10"]
    run(tmp_path / "calm", *words)

    def outage():
        wait_for(lambda: proxy.served("step-00000010.safetensors"))
        proxy.go_down(2)

    proxy.failing, output = 0.2, proxy.bucket / "output"
    with ThreadPoolExecutor() as pool:
        down = pool.submit(outage)
        run(output, *words, f"cache_dir={proxy.bucket / 'cache'}")
        down.result()
    assert time.time() > proxy.down_until
    assert_same_bits(trained_weights(output), trained_weights(tmp_path / "calm"))
