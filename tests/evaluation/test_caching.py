"""The cache of frozen features."""

from dataclasses import replace

import pytest
import torch

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.evaluation.caching import CachingEncoder
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.sources import read_weights
from csj_ray.models.published.temporal import TemporalModel
from csj_ray.models.r2d3d import R2D3D
from csj_ray.nodes.preparing import encode_all
from csj_ray.sampling import views
from csj_ray.sampling.video_set import VideoSet
from csj_ray.sampling.views import Unreadable
from csj_ray.storage import Location
from csj_ray.training.worker import Worker
from tests.published import image_model  # noqa: F401

CLIP = ClipConfig(frames=4, stride=4, size=32, short_side=36)


@pytest.fixture(params=["r2d3d", "image", "temporal"])
def backbone(request, image_model):  # noqa: F811
    torch.manual_seed(0)
    if request.param == "r2d3d":
        return R2D3D(ModelConfig(10, 4))
    image = read_weights(image_model).backbone()
    if request.param == "image":
        return image
    temporal = TemporalModel.on(image, None, 4)
    temporal.motion_share.fill_(0.5)
    return temporal


@pytest.fixture
def videos(toy):
    return toy.videos("train").videos([0, 20, 40])


def encoded(encoder, videos, clips=3):
    found = dict(encoder.encode_videos(enumerate(videos), Views(clips)))
    return [found[row] for row in range(len(videos))]


def cached(backbone, folder, clip=CLIP):
    return CachingEncoder(backbone, clip, "fp32", Location.of(folder))


def gone(videos):
    return [replace(video, file=Location.of("/no/such/video.mp4")) for video in videos]


def assert_like_plain(encoder, videos, files=None, clips=3):
    plain = encoded(Encoder(encoder.backbone, encoder.clip), files or videos, clips)
    torch.testing.assert_close(encoded(encoder, videos, clips), plain, rtol=0, atol=1e-3)


def test_features_are_the_plain_ones_and_then_need_no_video(backbone, videos, tmp_path, device):
    encoder = cached(backbone.to(device), tmp_path)
    assert_like_plain(encoder, [videos[0], videos[0]], clips=2)
    assert_like_plain(encoder, videos)  # one of which is partly there
    assert_like_plain(encoder, gone(videos), videos)


def test_a_damaged_file_is_computed_again(backbone, videos, tmp_path):
    encoded(encoder := cached(backbone, tmp_path), videos)
    for file in tmp_path.rglob("*.safetensors"):
        file.write_bytes(file.read_bytes()[:-4] + b"oops")
    assert_like_plain(encoder, videos)


@pytest.mark.parametrize("change", ["weights", "size", "short_side", "fps"])
def test_nothing_stale_is_served(change, backbone, videos, tmp_path):
    encoded(cached(backbone, tmp_path), videos)
    if change == "weights":
        next(backbone.parameters()).data.add_(0.5)
    clip = (
        CLIP if change == "weights" else replace(CLIP, **{change: 40 if "side" in change else 16})
    )
    found = encoded(cached(backbone, tmp_path, clip), gone(videos))
    assert all(isinstance(each, Unreadable) for each in found)


def test_an_image_model_and_any_stages_on_it_share_frames(image_model, videos, tmp_path):  # noqa: F811
    image = read_weights(image_model).backbone()
    encoded(cached(TemporalModel.on(image, None, 4), tmp_path), videos, clips=9)
    for other in (image, TemporalModel.on(image, None, 8)):
        assert_like_plain(
            cached(other, tmp_path, replace(CLIP, frames=2, stride=8)), gone(videos), videos
        )


def test_editing_a_backbone_of_ones_own_leaves_nothing_stale(videos, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    backbone = R2D3D(ModelConfig(10, 4, name="edited_backbone:Network"))
    (tmp_path / "edited_backbone.py").write_text("POOLING = 'mean'")
    encoded(encoder := cached(backbone, tmp_path), videos)
    assert_like_plain(encoder, gone(videos), videos)
    (tmp_path / "edited_backbone.py").write_text("POOLING = 'max'")
    assert all(isinstance(each, Unreadable) for each in encoded(encoder, gone(videos)))


def test_a_recording_that_an_epoch_draws_often_is_encoded_once(toy, tmp_path, monkeypatch):
    encoder, loaded = cached(R2D3D(ModelConfig(10, 4)), tmp_path), []
    load = views.load_windows
    monkeypatch.setattr(views, "load_windows", lambda *given: loaded.append(1) or load(*given))
    drawn = VideoSet(toy.videos("train").take([0, 20]).evenly(0.25))
    found = encode_all(encoder, drawn, Views(2), Worker(), "", encoder.clip_store())
    assert len(drawn) > len(loaded) == 2
    for video in drawn.videos(range(len(drawn))):
        assert found.read(video, Views(2).windows(CLIP, video)).any()
