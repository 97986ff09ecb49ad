"""A task's forward and backward passes, compiled for one shape and replayed as one CUDA graph.

The graph ends at a micro-batch's gradients. Autograd is handed those as it would be handed the
eager pass's, so accumulation, DDP and the optimiser work alike with both. torch's own
`reduce-overhead` mode overwrites accumulated gradients.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from csj_ray.training.step import EagerPass, Tallies
from csj_ray.training.task import Batch

WARM_UPS = 3  # passes before a capture, in which libraries choose kernels and take their memory


class Outputs(NamedTuple):
    """A replay writes over them."""

    loss: Tensor
    names: list[str]
    tallies: Tensor  # (names, 2)
    gradients: Sequence[Tensor | None]  # None for a weight that the loss does not use


class CompiledPass(nn.Module):
    """Making one runs the task, and so moves its BatchNorm statistics."""

    def __init__(self, eager: EagerPass, batch: Batch) -> None:
        super().__init__()
        self.eager, self.device = eager, eager.device
        self.weights = [weight for weight in eager.parameters() if weight.requires_grad]
        self.inputs = {name: value.clone() for name, value in eager.task.padded(batch).items()}
        torch.compiler.reset()  # a process runs many nodes, and torch compiles a function 8 times
        # Inductor's own random numbers would give other dropout masks than the eager pass's.
        options: dict[str, Any] = {"fallback_random": True}
        forward = torch.compile(eager.forward, fullgraph=True, dynamic=False, options=options)
        self.run: Callable[[], Outputs] = partial(_both_passes, forward, self.inputs, self.weights)
        if eager.device.type == "cuda":
            self.run = _captured(self.run)

    def forward(self, batch: Batch) -> tuple[Tensor, Tallies]:
        padded = self.eager.task.padded(batch)
        if _shapes(padded) != _shapes(self.inputs):
            return self.eager.forward(batch)
        for name, value in padded.items():
            self.inputs[name].copy_(value)
        loss, names, tallies, gradients = self.run()
        used = {w: g for w, g in zip(self.weights, gradients, strict=True) if g is not None}
        loss = _WithGradients.apply(loss, [*used.values()], *used)
        return loss, dict(zip(names, tallies.clone(), strict=True))


class _WithGradients(torch.autograd.Function):
    """A loss whose gradients are known already."""

    @staticmethod
    def forward(context: Any, loss: Tensor, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        context.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        # New tensors, since autograd may keep them as the weights' own gradients.
        return None, None, *torch._foreach_mul(context.gradients, scale)


def _both_passes(
    forward: Callable[[Batch], tuple[Tensor, Tallies]], batch: Batch, weights: list[nn.Parameter]
) -> Outputs:
    loss, tallies = forward(batch)
    gradients = torch.autograd.grad(loss, weights, allow_unused=True)
    return Outputs(loss.detach(), list(tallies), torch.stack(list(tallies.values())), gradients)


def _captured(run: Callable[[], Outputs]) -> Callable[[], Outputs]:
    """A replay reads the generator's seed anew, so seeding still reaches dropout."""
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    untouched = generator.clone_state()
    side.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(side):
            for _ in range(WARM_UPS):
                run()
            # Other threads go on meanwhile: the one that copies batches, and NCCL's watchdog.
            with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                outputs = run()
    except Exception:
        generator.graphsafe_set_state(untouched)  # a failed capture leaves it unusable
        raise
    finally:
        torch.cuda.current_stream().wait_stream(side)
    return _Replay(graph, outputs, run)


@dataclass(frozen=True)
class _Replay:
    graph: torch.cuda.CUDAGraph
    outputs: Outputs
    captured: object  # kept, since the graph reads its memory

    def __call__(self) -> Outputs:
        self.graph.replay()
        return self.outputs


def _shapes(batch: Batch) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in batch.items()}
