"""What the loop trains."""

from typing import Any, NamedTuple

from torch import Tensor, nn, optim

from csj_ray.config.training import Schedule
from csj_ray.models.backbone import Backbone
from csj_ray.sampling.normaliser import Normaliser

Batch = dict[str, Tensor]


class Ratio(NamedTuple):
    """A measure that is logged as the sum of its totals over the sum of its counts."""

    total: Tensor
    out_of: Tensor


Measures = dict[str, Tensor | Ratio]


class Task(nn.Module):
    """A network with its loss. Nothing in `forward` may wait for the device."""

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        """The mean loss of a micro-batch, and whatever else is worth logging."""
        raise NotImplementedError

    def padded(self, batch: Batch) -> Batch:
        """If micro-batches vary in shape: one with the same loss, in the shape that is compiled."""
        return batch

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. One may set `weight_decay`, and an `lr_factor`."""
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad]}]

    def optimizer(self, schedule: Schedule) -> optim.Optimizer:
        """Any whose state is tensors, which checkpoints keep. The loop sets its rate."""
        groups = self.parameter_groups()
        if not schedule.decay_norms_and_biases:
            groups = [
                group | {"params": weights} | ({} if decays else {"weight_decay": 0.0})
                for group in groups
                for decays in (True, False)
                if (weights := [each for each in group["params"] if (each.dim() > 1) == decays])
            ]
        lr, momentum, decay = schedule.lr, schedule.momentum, schedule.weight_decay
        if schedule.optimizer == "sgd":
            return optim.SGD(groups, lr, momentum, weight_decay=decay, nesterov=True)
        adam = optim.AdamW if schedule.optimizer == "adamw" else optim.Adam
        return adam(groups, lr, (momentum, 0.999), weight_decay=decay, fused=True)


class BackboneTask(Task):
    """A task around a backbone. Its checkpoints serve as weights."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone, self.normalise = backbone, Normaliser(backbone.mean, backbone.std)

    def features_of(self, clips: Tensor, jitter: Tensor | None = None) -> Tensor:
        """(N, T, H, W, 3) uint8 clips to (N, C) features."""
        features: Tensor = self.backbone(self.normalise(clips, jitter))
        return features
