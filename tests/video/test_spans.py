import numpy as np
import pytest

from csj_ray.storage import Location
from csj_ray.video import FrameCache, FrameSpec, frame_count, iter_frames, load_frames, span_of
from csj_ray.video.records import unpack
from tests.video.clips import scan, straight, worst_psnr, write

STORED = FrameSpec(48, fps=None)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4"), ("a.h264", "libx264")]
)
def test_a_span_reads_as_a_shorter_video(tmp_path, name, codec):
    path = write(tmp_path / name, codec, {"g": "12", "bf": "2"}, frames=60)
    video, frames = scan(path), straight(path)
    span = span_of(video, 17 / video.info.fps, 43 / video.info.fps)
    assert np.array_equal(np.stack(list(iter_frames(span, STORED))), frames[17:43])
    assert np.array_equal(load_frames(span, STORED, [25, 0, 99]), frames[[42, 17, 42]])
    assert span.whole == video == span_of(span, 0, 100)


def test_times_follow_a_rate_that_changes(tmp_path):
    path = write(tmp_path / "a.mp4", times=[*range(30), *range(30, 120, 3)])
    span, spec = span_of(scan(path), 2, 3), FrameSpec(48, fps=30)
    assert (span.info.frames, span.info.fps, frame_count(span.info, spec)) == (10, 10, 30)
    assert np.array_equal(load_frames(span, spec, range(30)), straight(path)[40:50].repeat(3, 0))
    assert span.info.steady and not span_of(span, 0, 3.5).info.steady


def test_a_span_knows_the_keyframes_inside_it(tmp_path):
    video = scan(write(tmp_path / "a.avi", "mpeg4", {"g": "12", "sc_threshold": "1e9"}, frames=60))
    for first, stop, keys in ((12, 36, [0, 12]), (11, 37, [0, 1, 13, 25]), (13, 24, [0])):
        span = span_of(video, first / video.info.fps, stop / video.info.fps)
        assert unpack(span.info.starts).tolist() == keys


def test_the_cache_holds_only_the_spans_that_it_is_given(tmp_path):
    path = write(tmp_path / "a.mp4", frames=60)
    video, cache = scan(path), FrameCache(Location.of(tmp_path / "cache"), STORED)
    spans = [span_of(video, 0.5, 0.7), span_of(video, 1.5, 1.7)]
    some = cache.build(spans, say=lambda _: None)
    assert some.built == 2 and cache.attach(video).cached is None
    frames = straight(path)
    assert some.bytes < cache.build([video], say=lambda _: None).bytes / 4
    path.unlink()
    for span, first in zip(spans, (15, 45), strict=True):
        found = load_frames(cache.attach(span), STORED, range(6))
        assert worst_psnr(found, frames[first : first + 6]) > 38
