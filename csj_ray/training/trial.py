"""Makes the compiled pass prove itself on the first micro-batch, on the hardware that runs it."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from csj_ray.training.compiling import CompiledPass
from csj_ray.training.step import EagerPass, seed_dropout
from csj_ray.training.task import Batch

TIMED_PASSES, TIMED_SECONDS = 10, 2.0  # whichever comes first
# Rounding turns over ReLUs, so two right gradients can differ by far more than it does. The eager
# pass shows by how much, with its weights shaken by as much as the precision rounds them.
BF16_SHAKE, FP32_SHAKE = 2**-8, {"cpu": 2**-16, "cuda": 2**-11}  # GPUs convolve fp32 with 10 bits
SHAKES, TIMES_THE_NOISE, SLACK = 2, 2.0, 0.03

Pass = EagerPass | CompiledPass
Findings = dict[str, Tensor]  # the loss, each gradient, and the change in each statistic


@dataclass(frozen=True)
class Trial:
    """Seconds are for both passes over a micro-batch."""

    eager_seconds: float
    compiled_seconds: float = float("inf")
    fault: str | None = None


def try_compiling(
    eager: EagerPass, batch: Batch, eager_seconds: float
) -> tuple[CompiledPass | None, Trial]:
    """The compiled pass if it is right. The weights and statistics end as they began."""
    try:
        with _untouched(eager):
            _wake_zeros(eager)
            padded = eager.task.padded(batch)  # dropout's masks follow the shape
            expected = _findings(eager, padded)
            allowed = _allowed_errors(eager, padded, expected)
            with _untouched(eager):
                compiled = CompiledPass(eager, batch)
            fault = _disagreement(_findings(compiled, batch), expected, allowed)
        if fault:
            return None, Trial(eager_seconds, fault=fault)
        return compiled, Trial(eager_seconds, time_pass(compiled, batch))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        return None, Trial(eager_seconds, fault=f"failed ({type(error).__name__}: {cause})")


def time_pass(network: Pass, batch: Batch) -> float:
    """The median, after a pass that warms up."""
    seconds: list[float] = []
    with _untouched(network):
        while len(seconds) <= TIMED_PASSES and sum(seconds[1:]) < TIMED_SECONDS:
            start = time.perf_counter()
            network(batch)[0].backward()
            network.zero_grad()
            torch.get_device_module(network.device).synchronize(network.device)
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


@contextmanager
def _untouched(network: Pass) -> Iterator[None]:
    tensors = [*network.parameters(), *network.buffers()]
    before = [tensor.detach().clone() for tensor in tensors]
    try:
        with torch.random.fork_rng([network.device] if network.device.type == "cuda" else []):
            yield
    finally:
        network.zero_grad()
        with torch.no_grad():
            for tensor, value in zip(tensors, before, strict=True):
                tensor.copy_(value)


@torch.no_grad()
def _wake_zeros(eager: EagerPass) -> None:
    """A layer that starts at zero would hide every gradient behind it."""
    seed_dropout(eager.device, 0)
    for weight in eager.parameters():
        if not weight.any():
            weight.normal_(std=0.02)


def _findings(network: Pass, batch: Batch) -> Findings:
    def own(name: str) -> str:
        return name.partition("task.")[2]

    with _untouched(network):
        before = [buffer.clone() for buffer in network.buffers()]
        seed_dropout(network.device, 1)
        loss, _ = network(batch)
        loss.backward()
        found = {"loss": loss.detach()}
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
                found[f"gradient of {own(name)}"] = gradient
        for (name, buffer), old in zip(network.named_buffers(), before, strict=True):
            found[own(name)] = buffer.float() - old.float()
        return found


def _allowed_errors(eager: EagerPass, batch: Batch, expected: Findings) -> dict[str, float]:
    noise = dict.fromkeys(expected, 0.0)
    shake = BF16_SHAKE if eager.precision == "bf16" else FP32_SHAKE[eager.device.type]
    for seed in range(SHAKES):
        with _untouched(eager):
            seed_dropout(eager.device, seed)
            with torch.no_grad():
                for weight in eager.parameters():
                    weight.mul_(1 + shake * torch.randn_like(weight))
            shaken = _findings(eager, batch)
        noise = {name: max(noise[name], _size(shaken[name] - expected[name])) for name in noise}
    # A gradient that should be zero is rounding alone, so it is held against the others' size.
    floor = 1e-5 * max(_size(value) for name, value in expected.items() if "gradient" in name)
    return {
        name: TIMES_THE_NOISE * noise[name] + SLACK * _size(value) + floor
        for name, value in expected.items()
    }


def _disagreement(found: Findings, expected: Findings, allowed: dict[str, float]) -> str | None:
    for name, value in expected.items():
        if not (error := _size(found[name] - value)) <= allowed[name]:  # NaN fails too
            return f"is wrong (its {name} is off by {error:.2g}, of {_size(value):.2g})"
    return None


def _size(tensor: Tensor) -> float:
    return float(tensor.float().norm())
