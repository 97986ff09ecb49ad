"""What the loop trains."""

from typing import Any, NamedTuple

from torch import Tensor, nn, optim

from csj_ray.config.training import Schedule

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
        return optim.Adam(groups, schedule.lr, weight_decay=schedule.weight_decay, fused=True)
