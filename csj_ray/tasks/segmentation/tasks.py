"""What segmentation trains: an MS-TCN on features, or together with its backbone."""

from typing import Self

import torch.nn.functional as F
from torch import Tensor

from csj_ray.models.backbone import Backbone
from csj_ray.sampling.normaliser import Normaliser
from csj_ray.tasks.segmentation.mstcn import MSTCN
from csj_ray.training.task import Batch, Measures, Task

LARGEST_SQUARE = 16  # of a jump in log-probability: beyond it, the jump is taken to be a real one
PADDING = -100  # as a label: the one that torch's losses pass over


def segmentation_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Summed over the stages of (stages, T, classes) logits, for (T,) labels."""
    log_p = logits.log_softmax(2)
    wrong = F.nll_loss(log_p.flatten(0, 1), labels.repeat(len(logits)))
    jumps = (log_p[:, 1:] - log_p[:, :-1].detach()).square().clamp(max=LARGEST_SQUARE)
    is_real = (labels[1:] != PADDING)[:, None].expand_as(jumps)
    return len(logits) * (wrong + smoothing * (jumps * is_real).sum() / is_real.sum().clamp(min=1))


def _lengthened(values: Tensor, length: int, filling: int = 0) -> Tensor:
    """(1, n, ...) to (1, length, ...), unless it is longer."""
    after = max(length - values.shape[1], 0)
    return F.pad(values, (0, 0) * (values.dim() - 2) + (0, after), value=filling)


class SegmentFeatures(Task):
    """A micro-batch is one video, of at most `longest` steps."""

    def __init__(self, head: MSTCN, smoothing: float, longest: int) -> None:
        super().__init__()
        self.head, self.smoothing, self.lengths = head, smoothing, {"features": longest}
        self.longest = longest

    def padded(self, batch: Batch) -> Batch:
        labels = _lengthened(batch["labels"], self.longest, PADDING)
        inputs = {name: _lengthened(batch[name], length) for name, length in self.lengths.items()}
        return {**inputs, "labels": labels, "is_real": labels != PADDING}

    def features(self, batch: Batch) -> Tensor:
        return batch["features"][0]

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        is_real = batch["is_real"][0] if "is_real" in batch else None
        logits, labels = self.head(self.features(batch), is_real), batch["labels"][0]
        accuracy = 100 * ((logits[-1].argmax(1) == labels).sum() / (labels != PADDING).sum())
        return segmentation_loss(logits, labels, self.smoothing), {"train_accuracy": accuracy}


class SegmentFrames(SegmentFeatures):
    """A micro-batch is one stretch of a video, of at most so many `clips` and distinct `frames`."""

    def __init__(
        self, backbone: Backbone, head: MSTCN, smoothing: float, clips: int, frames: int
    ) -> None:
        super().__init__(head, smoothing, clips)
        self.lengths = {"frames": frames, "jitter": frames, "windows": clips}
        self.backbone, self.normalise = backbone, Normaliser(backbone.mean, backbone.std)

    def train(self, mode: bool = True) -> Self:
        """BatchNorm keeps its statistics: a stretch's own would take away the action in it."""
        super().train(mode)
        self.backbone.eval()
        return self

    def features(self, batch: Batch) -> Tensor:
        frames = self.normalise(batch["frames"][0], batch["jitter"][0])
        return self.backbone.encode_windows(frames, batch["windows"][0])
