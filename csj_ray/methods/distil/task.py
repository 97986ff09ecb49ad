"""Distillation's objective."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig
from csj_ray.methods.distil.sample import Lessons
from csj_ray.models.backbone import Backbone
from csj_ray.training.task import BackboneTask, Batch, Measures


class DistilTask(BackboneTask):
    def __init__(self, backbone: Backbone, lessons: Lessons, clip: ClipConfig) -> None:
        super().__init__(backbone)
        self.settings = lessons.settings
        self.predictor = nn.Linear(backbone.features, lessons.targets.store.width)

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        features, targets = self.features_of(batch["clip"], batch["jitter"]), batch["target"]
        with torch.autocast(features.device.type, enabled=False):
            features = features.to(targets.dtype)
            loss = 1 - F.cosine_similarity(self.predictor(features), targets).mean()
            measures: Measures = {"loss/feature": loss}
            if self.settings.relation_weight:
                relation = relation_loss(features, targets, self.settings.temperature)
                measures["loss/relation"] = relation
                loss = loss + self.settings.relation_weight * relation
        return self.settings.weight * loss, measures


def relation_loss(features: Tensor, targets: Tensor, temperature: float) -> Tensor:
    """The divergence of each clip's likeness to the others from the teacher's.

    It shapes the features themselves, which retrieval compares, and not a layer after them.
    """
    ours, theirs = (_likeness(each, temperature) for each in (features, targets))
    return F.kl_div(ours, theirs, reduction="batchmean", log_target=True)


def _likeness(features: Tensor, temperature: float) -> Tensor:
    """(B, B - 1) log-probabilities."""
    unit, rows = F.normalize(features, dim=1), torch.arange(len(features), device=features.device)
    others = (rows[:, None] + rows[1:]) % len(rows)
    return ((unit @ unit.T).gather(1, others) / temperature).log_softmax(1)
