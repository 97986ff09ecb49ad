from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.datasets.toy import encode
from csj_ray.evaluation.encoder import Encoder
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.clips import centre_crop, frame_spec
from csj_ray.sampling.stream import Draw
from csj_ray.storage import Location
from csj_ray.tasks.segmentation import mstcn
from csj_ray.tasks.segmentation.config import SegmentationConfig, TcnConfig, TuningConfig
from csj_ray.tasks.segmentation.data.frame_labels import Runs
from csj_ray.tasks.segmentation.figure import BAR_HEIGHT, BAR_WIDTH, GAP, MARGIN, draw_timelines
from csj_ray.tasks.segmentation.segmenter import features_along
from csj_ray.tasks.segmentation.sliding_clips import SlidingClips, nearest, stretch_sample
from csj_ray.tasks.segmentation.tasks import segmentation_loss
from csj_ray.video import Video, load_frames, probe

CLIP = ClipConfig(frames=4, stride=2, size=16, short_side=16)


@pytest.fixture
def video(tmp_path):
    """150 frames at 30 fps, dark and then, from frame 70, bright."""
    file, noise = Location.of(tmp_path / "a.mp4"), np.random.default_rng(0).integers(0, 60, 150)
    greys = (noise + 180 * (np.arange(150) >= 70)).astype(np.uint8)
    file.write_bytes(encode(np.tile(greys[:, None, None, None], (1, 16, 32, 3))))
    return Video(file, probe(file))


@pytest.mark.parametrize("dilation", [1, 4, 9, 64])
def test_a_layer_is_a_dilated_convolution(dilation):
    layer, x = mstcn.DilatedLayer(5, dilation, 0), torch.randn(9, 5)
    kernel = layer.dilated.weight.view(5, 3, 5).transpose(1, 2)
    hidden = F.conv1d(x.T, kernel, layer.dilated.bias, padding=dilation, dilation=dilation)
    torch.testing.assert_close(layer(x), x + layer.mix(hidden.T.relu()))


def test_labelling_in_passes_equals_one_pass(monkeypatch):
    torch.manual_seed(0)
    head, features = mstcn.MSTCN(3, 6, TcnConfig(2, 3, 8)).eval(), torch.randn(333, 3)
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=0.4 if weight.dim() > 1 else 0)
    head.stages[-1][-1].bias.data -= head(features)[-1].mean(0)  # so that no class always wins
    whole = head(features)[-1].argmax(1)
    monkeypatch.setattr(mstcn, "STEPS_IN_A_PASS", 10)
    assert len(whole.unique()) > 1 and torch.equal(head.label(features), whole)


def test_the_loss_and_its_gradient_equal_a_calculation_frame_by_frame():
    torch.manual_seed(0)
    logits, labels = (4 * torch.randn(2, 7, 3)).requires_grad_(), torch.randint(3, (7,))
    slow = 0
    for log_p in logits.log_softmax(2):
        slow -= sum(log_p[t, labels[t]] for t in range(7)) / 7
        squares = [
            (log_p[t, c] - log_p[t - 1, c].item()) ** 2 for t in range(1, 7) for c in range(3)
        ]
        slow += 0.15 * sum(min(square, 16) for square in squares) / len(squares)
    loss = segmentation_loss(logits, labels, 0.15)
    torch.testing.assert_close(loss, slow)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (loss, slow)))
    assert segmentation_loss(logits[:, :1], labels[:1], 0.15).isfinite()


def test_features_are_the_encoders_whether_or_not_the_video_can_seek(video):
    encoder = Encoder(R2D3D(ModelConfig(depth=10, width=4)), CLIP).eval()
    windows = SlidingClips(video, CLIP, 15).windows
    assert windows[[0, 10, -1]].tolist() == [[0, 0, 0, 2], [16, 18, 20, 22], [144, 146, 148, 149]]
    clips = centre_crop(load_frames(video, frame_spec(CLIP), windows.flatten()), 16)
    expected = encoder(torch.from_numpy(clips).unflatten(0, windows.shape))
    assert video.info.starts
    stiff = replace(video, info=replace(video.info, starts=b""))
    found = dict(features_along(encoder, [stiff, video], 15, map))
    torch.testing.assert_close(found[0], expected)
    assert torch.equal(found[0], found[1])


@pytest.mark.parametrize("clip_fps", [None, 15, 60])
def test_a_stretchs_labels_are_those_of_its_clips_middles(video, clip_fps):
    clip, settings = replace(CLIP, fps=clip_fps), SegmentationConfig(tuning=TuningConfig(clips=50))
    truths = {video.file: Runs(("dark", "bright"), (70, 146))}
    for step in range(4):
        draw = Draw(video, 0, 0, step, 0, 0)
        sample = stretch_sample(clip, settings, ["dark", "bright"], truths, draw)
        is_bright = sample["frames"][sample["windows"][:, 2]].mean((1, 2, 3)) > 120
        assert len(is_bright) == 50 and is_bright.tolist() == sample["labels"].tolist()


def test_each_frame_takes_the_nearest_prediction():
    assert nearest(np.array([0, 3, 6]), 9).tolist() == [0, 0, 1, 1, 1, 2, 2, 2, 2]


def test_timelines_give_a_label_one_colour_and_its_share_of_the_bar():
    image = np.array(draw_timelines({"truth": "aaab", "ours": "ab"}))
    top, below = (
        image[MARGIN + row * (BAR_HEIGHT + GAP), -MARGIN - BAR_WIDTH : -MARGIN] for row in (0, 1)
    )
    assert (top == below[0]).all(1).mean() == 0.75 and (below == top[-1]).all(1).mean() == 0.5
