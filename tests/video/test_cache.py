import dataclasses
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from csj_ray.errors import UserError
from csj_ray.storage import Location
from csj_ray.video import (
    DamagedCache,
    FrameCache,
    FrameSpec,
    StorageError,
    frame_count,
    iter_frames,
    load_frames,
)
from csj_ray.video.cache import fetching, jpeg, parts, shards
from tests.s3 import s3  # noqa: F401
from tests.video.clips import scan, worst_psnr, write

SPEC = FrameSpec(32)


@pytest.fixture
def videos(tmp_path, monkeypatch):
    """They fill several shards, and the last is long enough to be split."""
    monkeypatch.setattr(parts, "SHARD_PIXELS", 32 * 43 * 100)
    shapes = [(10, 30), (12, 30), (9, 15), (40, 60), (11, 30), (230, 30)]
    return [scan(write(tmp_path / f"{n}.mp4", frames=n, fps=fps)) for n, fps in shapes]


@pytest.fixture
def cache(tmp_path):
    return FrameCache(Location.of(tmp_path / "cache"), SPEC)


def reopened(cache, spec=SPEC):
    return FrameCache(cache.folder.parent, spec)


def shard_of(video):
    return Path(video.cached.places[0][0].path)


def never(function, items):
    raise AssertionError("there should be nothing to build")


def assert_holds(cache, videos):
    random = np.random.default_rng(0)
    for video in videos:
        cached = cache.attach(video)
        assert cached.cached
        indices = random.integers(frame_count(video.info, cache.spec) + 3, size=24)
        frames = load_frames(cached, cache.spec, indices)
        assert worst_psnr(frames, load_frames(video, cache.spec, indices)) >= 38, video.file


def test_cached_frames_need_no_source(cache, videos):
    assert cache.attach(videos[0]) == videos[0]
    said = []
    summary = cache.build(iter(videos), say=said.append)
    assert (summary.built, summary.reused, summary.broken) == (6, 0, {})
    assert "will take about 1 MB" in said[0]
    assert_holds(pickle.loads(pickle.dumps(cache)), videos)

    expected = np.stack(list(iter_frames(videos[-1], SPEC)))
    Path(videos[-1].file.path).unlink()
    long = pickle.loads(pickle.dumps(cache.attach(videos[-1])))
    assert len(long.cached.places) == 3
    assert worst_psnr(np.stack(list(iter_frames(long, SPEC))), expected) >= 38
    assert load_frames(long, SPEC, []).shape == (0, 32, 43, 3)


def test_videos_and_cache_on_s3(s3, videos):  # noqa: F811
    bucket, local = s3(), videos[3]
    (bucket / "a b.mp4").write_bytes(local.file.read_bytes())
    remote = scan(str(bucket / "a b.mp4"))
    assert remote.info == local.info
    assert np.array_equal(load_frames(remote, SPEC, [9, 2]), load_frames(local, SPEC, [9, 2]))
    cache = FrameCache(bucket / "cache", SPEC)
    assert cache.build([remote]).built == 1
    assert_holds(reopened(cache), [local])


def test_keyed_by_content_and_spec(cache, videos, tmp_path):
    cache.build(videos)
    copy = scan(shutil.copy(videos[0].file.path, tmp_path / "copy.mp4"))
    assert cache.build([copy], never).reused == 1
    assert cache.attach(scan(write(tmp_path / "copy.mp4", frames=10, fps=25))).cached is None
    for other in (FrameSpec(24), FrameSpec(32, 43), FrameSpec(32, fps=15)):
        assert reopened(cache, other).attach(videos[0]).cached is None
        frames = load_frames(cache.attach(videos[0]), other, [2])
        assert np.array_equal(frames, load_frames(videos[0], other, [2]))


def test_an_interrupted_build_resumes(cache, videos):
    def interrupted(function, items):
        yield function(next(iter(items)))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.build(videos, interrupted)
    summary = reopened(cache).build(videos)
    assert (summary.reused, summary.built) == (3, 3)
    assert_holds(reopened(cache), videos)


@pytest.mark.parametrize("theirs", [slice(None), slice(None, None, -1), slice(2, 4)])
def test_two_builders(cache, videos, theirs):
    def overtaken(function, items):
        reopened(cache).build(videos[theirs])
        return map(function, items)

    assert cache.build(videos, overtaken).built == 6
    assert_holds(reopened(cache), videos)


def test_a_stale_or_damaged_index_loses_nothing(cache, videos):
    cache.build(videos[:2])
    index = Path(cache.folder.path) / shards.INDEX
    stale = index.read_bytes()
    cache.build(videos)
    whole = index.read_bytes()
    for data in (stale, b"", whole[:200], whole[:300] + bytes(200) + whole[500:]):
        index.write_bytes(data)
        assert_holds(reopened(cache), videos)


def test_a_broken_video_is_reported_and_remembered(cache, videos):
    info = dataclasses.replace(videos[0].info, frames=20, stamps=b"", starts=b"")
    videos[0] = dataclasses.replace(videos[0], info=info)
    broken = {str(videos[0].file): "undecodable at frame 10"}
    assert cache.build(videos).broken == broken
    assert reopened(cache).build(videos, never).broken == broken
    assert cache.attach(videos[0]).cached is None
    assert_holds(cache, videos[1:])


def test_a_changed_file_is_not_cached_under_its_old_digest(cache, videos):
    path = Path(videos[0].file.path)
    data = path.read_bytes()
    path.write_bytes(data.replace(b"x264", b"y264"))
    assert "changed" in cache.build(videos).broken[str(path)]
    path.write_bytes(data)
    assert cache.build(videos).built == 1


def test_a_storage_error_is_not_recorded(cache, videos, monkeypatch):
    real_open = Location.open

    def failing(location):
        if location == videos[1].file:
            raise OSError("unreachable")
        return real_open(location)

    monkeypatch.setattr(Location, "open", failing)
    with pytest.raises(StorageError):
        cache.build(videos)
    monkeypatch.setattr(Location, "open", real_open)
    assert cache.build(videos).broken == {}


def test_a_damaged_shard_never_gives_wrong_frames(cache, videos):
    cache.build(videos[:1])
    video = cache.attach(videos[0])
    expected, data = load_frames(video, SPEC, range(10)), shard_of(video).read_bytes()
    random = np.random.default_rng(0)
    damaged = [b"", data[:50], data[:2000], bytes(len(data)), data[12:24] + data[:12] + data[24:]]
    for at in [*range(120), *random.integers(data.rindex(b"\xff\xd9"), size=50)]:
        damaged.append(data[:at] + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :])
    for contents in damaged:
        shard_of(video).write_bytes(contents)
        with pytest.raises(DamagedCache, match=shard_of(video).name):
            load_frames(video, SPEC, range(10))
    shard_of(video).write_bytes(data)
    assert np.array_equal(load_frames(video, SPEC, range(10)), expected)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"short")])
def test_a_lost_shard_is_built_again(cache, videos, harm):
    cache.build(videos)
    video = cache.attach(videos[0])
    harm(shard_of(video))
    with pytest.raises(DamagedCache):
        load_frames(video, SPEC, [0])
    assert cache.build(videos).built == 3
    assert_holds(cache, videos)


def test_a_clip_takes_two_reads_and_the_index_is_read_once(cache, videos, monkeypatch):
    cache.build(videos)
    cache.attach(videos[0])
    reads, real_read = [], fetching._read
    monkeypatch.setattr(fetching, "_read", lambda *args: reads.append(args) or real_read(*args))
    monkeypatch.delattr(shards, "_stored_index")
    video = pickle.loads(pickle.dumps(cache)).attach(videos[-1])
    expected = load_frames(video, SPEC, range(10, 74, 4))
    assert len(reads) == 2
    monkeypatch.setattr(parts, "MAX_GAP_BYTES", 0)
    assert np.array_equal(load_frames(video, SPEC, range(10, 74, 4)), expected)
    assert len(reads) == 2 + 17


def test_refuses_without_room(cache, videos, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(UserError, match="needs about"):
        cache.build(videos, never)


def test_refuses_a_newer_format(cache, videos, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shards, "FORMAT", 2)
        cache.build(videos[:1])
    with pytest.raises(UserError, match="version 2"):
        reopened(cache).attach(videos[0])


def test_quality_holds_on_noise():
    random = np.random.default_rng(0)
    noise = random.integers(256, size=(3, 33, 47, 3), dtype=np.uint8)
    pictures = np.concatenate([noise // 64, noise, (noise > 127) * np.uint8(255)])
    decoded = np.empty_like(pictures)
    for data, out in zip(jpeg.compress(pictures), decoded, strict=True):
        jpeg.decompress(data, out)
    assert worst_psnr(decoded, pictures) >= 38


@pytest.mark.parametrize(
    ("pattern", "spec"),
    [("originals/**/*.*", FrameSpec(128, 171)), ("ucf101-9/**/*_g01_c01.avi", FrameSpec(64))],
)
def test_quality_holds_on_real_video(real_data, tmp_path, pattern, spec):
    videos = [scan(path) for path in sorted(real_data.glob(pattern))]
    cache = FrameCache(Location.of(tmp_path), spec)
    assert cache.build(videos).built == len(videos) > 0
    assert_holds(cache, videos)
