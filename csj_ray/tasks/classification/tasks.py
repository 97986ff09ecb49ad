"""Action classification: fine-tuning, and linear probes on a frozen backbone."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.models.backbone import Backbone
from csj_ray.training.task import BackboneTask, Batch, Measures, Task


class Finetune(BackboneTask):
    def __init__(
        self, backbone: Backbone, classes: int, dropout: float, lr_factor: float | None = None
    ) -> None:
        super().__init__(backbone)
        self.lr_factor = lr_factor or backbone.lr_factor
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(backbone.features, classes)

    def parameter_groups(self) -> list[dict[str, Any]]:
        if self.lr_factor == 1:  # checkpoints number the weights in the order of their groups
            return super().parameter_groups()
        learning = [weight for weight in self.backbone.parameters() if weight.requires_grad]
        groups = [{"params": learning, "lr_factor": self.lr_factor}]
        return [*groups, {"params": list(self.head.parameters())}]

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        features = self.features_of(batch["clip"], batch["jitter"])
        logits = self.head(self.dropout(features)).float()
        if batch["label"].ndim == 2:
            return class_losses(logits, batch["label"]).mean(), {}
        accuracy = 100 * (logits.argmax(1) == batch["label"]).float().mean()
        return F.cross_entropy(logits, batch["label"]), {"train_accuracy": accuracy}


class LinearHeads(Task):
    """A linear head for each learning rate.

    Features are standardised by fixed statistics, so that one range of rates suits any backbone.
    """

    mean: Tensor
    scale: Tensor

    def __init__(
        self, classes: int, lr_factors: Sequence[float], sample: Tensor, **more: Any
    ) -> None:
        """`sample` is the (N, C) features of some training clips."""
        super().__init__(**more)
        self.lr_factors = lr_factors
        variance = sample.var(0, correction=0)
        self.register_buffer("mean", sample.mean(0))
        # The floor keeps a channel that is all but dead from being blown up.
        self.register_buffer("scale", (variance + 0.01 * variance.mean() + 1e-20).rsqrt())
        self.heads = nn.ModuleList(nn.Linear(sample.shape[1], classes) for _ in lr_factors)
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": list(head.parameters()), "lr_factor": factor}
            for head, factor in zip(self.heads, self.lr_factors, strict=True)
        ]

    def losses(self, features: Tensor, labels: Tensor) -> Tensor:
        """(heads, N)."""
        with torch.autocast(features.device.type, enabled=False):
            standard = (features - self.mean) * self.scale
            return torch.stack([class_losses(head(standard), labels) for head in self.heads])

    def summed(self, losses: Tensor) -> tuple[Tensor, Measures]:
        by_factor = zip(self.lr_factors, losses := losses.mean(1), strict=True)
        return losses.sum(), {f"loss/lr_x{factor:g}": loss for factor, loss in by_factor}

    @torch.no_grad()
    def plain_heads(self) -> list[nn.Linear]:
        """The heads, with the standardisation folded in."""
        heads = [deepcopy(head) for head in self.heads if isinstance(head, nn.Linear)]
        for head in heads:
            head.weight.mul_(self.scale)
            head.bias.sub_(head.weight @ self.mean)
        return heads


class Probe(LinearHeads, BackboneTask):
    """All heads share one pass of the backbone."""

    def __init__(
        self, backbone: Backbone, classes: int, lr_factors: Sequence[float], sample: Tensor
    ) -> None:
        super().__init__(classes, lr_factors, sample, backbone=backbone.requires_grad_(False))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()
        return self

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        features = self.features_of(batch["clip"], batch["jitter"])
        return self.summed(self.losses(features, batch["label"]))


class CachedProbe(LinearHeads):
    """Each rate has two heads. The first never sees the validation videos, which can so judge the
    rate, and the second learns from all."""

    def __init__(self, classes: int, lr_factors: Sequence[float], sample: Tensor) -> None:
        super().__init__(classes, [*lr_factors, *lr_factors], sample)

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        judged, whole = self.losses(batch["features"], batch["label"]).chunk(2)
        return self.summed(torch.cat([judged * ~batch["is_validation"], whole]))


def class_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """(N,): cross-entropy for (N,) classes, and for (N, classes) truths, the sum of binary ones."""
    if labels.ndim == 1:
        return F.cross_entropy(logits, labels, reduction="none")
    return F.binary_cross_entropy_with_logits(logits, labels.float(), reduction="none").sum(1)


def mean_probabilities(head: nn.Module, features: Tensor, is_multilabel: bool) -> Tensor:
    """A video's (classes,) probabilities, from the (views, C) features of its clips."""
    logits: Tensor = head(features)
    return (logits.sigmoid() if is_multilabel else logits.softmax(-1)).mean(0)
