"""The whole CSJ step, beside a plain nine-pass Conv3d one. It needs only torch and NumPy.

Each rival has a process of its own, so that the baseline is free of our allocator settings, and
they take turns. The baseline is handed its nine clips ready made, on the device; our step
includes making them. On a GPU our step is compiled, and so is a further baseline.
"""

import json
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.plain_csj import PlainCsj, with_nine_clips
from benchmarks.timing import Row, compare, compare_rates, median_seconds, medians, seconds_of
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.training import Schedule
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.models.r2d3d import R2D3D
from csj_ray.sampling.batches import collate
from csj_ray.training.device import cpu_has_bf16, gpu_has_bf16, prepare
from csj_ray.training.step import Stepper
from csj_ray.training.task import Batch
from csj_ray.training.trial import try_compiling

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
STEPS = 20 if DEVICE.type == "cuda" else 1  # in a turn, with one wait for the device
LAYOUTS = ("contiguous_format", "channels_last_3d")
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Rival:
    depth: int
    clips: int
    precision: str
    layout: str | None = None  # the baseline's; None is ours
    our_allocator: bool = False
    compiled: bool = False


@cache
def _set_up(rival: Rival) -> tuple[Stepper, Batch]:
    size = 112 if rival.depth == 18 else 224
    model, clip, config = (
        ModelConfig(rival.depth),
        ClipConfig(size=size),
        CsjConfig(grid=(16, 28, 28)),
    )
    rng = np.random.default_rng(0)
    clips = rng.integers(0, 256, (rival.clips, 16, size, size, 3), np.uint8)
    arrays = collate(
        [make_jigsaw(frames, config, config.grid_of(clip), 0.5, rng) for frames in clips]
    )
    task = CsjTask(R2D3D(model), config, clip)
    torch.backends.cudnn.benchmark = True
    if rival.layout is None or rival.our_allocator:
        prepare(DEVICE, torch.get_num_threads())
    batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
    if rival.layout:
        batch = with_nine_clips(task, batch)
        task = PlainCsj(model, config, clip).use_layout(getattr(torch, rival.layout))
    stepper = Stepper(task, Schedule(), 1000, DEVICE, rival.precision)
    batch = {name: tensor.to(DEVICE) for name, tensor in batch.items()}
    if rival.compiled and rival.layout:
        stepper.use(torch.compile(stepper.eager))
    elif rival.compiled:
        compiled, trial = try_compiling(stepper.eager, batch, 0)
        assert compiled is not None, trial.fault
        stepper.use(compiled)
    return stepper, batch


def _step(rival: Rival) -> float:
    """Takes a turn's steps, and gives the peak memory so far, in GB."""
    stepper, batch = _set_up(rival)
    [stepper(0, [batch], [0]) for _ in range(STEPS)][-1]["loss"].cpu()
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _race(rivals: dict[str, Rival], rounds: int) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds a step, and peak memory."""
    with ExitStack() as stack:
        steps = {}
        for name, rival in rivals.items():
            pool = stack.enter_context(_process())
            steps[name] = partial(
                lambda pool, rival: pool.submit(_step, rival).result(), pool, rival
            )
        # The first steps grow the heap, and memory peaks only once Adam has its moments.
        memory = medians(steps, 1, warm_ups=1)
        turns = medians({name: partial(seconds_of, step) for name, step in steps.items()}, rounds)
        return {name: seconds / STEPS for name, seconds in turns.items()}, memory


def _matmul_rate(precision: str) -> float:
    """TFLOPS of a large matrix product, by the quickest way that torch has."""
    prepare(DEVICE, torch.get_num_threads())
    side = 8192 if DEVICE.type == "cuda" else 3072
    square = torch.randn(side, side, device=DEVICE, dtype=DTYPES[precision])
    pixels, kernels = square.view(1, 64, -1, side).movedim(-1, 1), square[..., None, None]
    ways = {
        "plain": lambda: (square @ square)[0, 0].item(),
        "transposed": lambda: (square @ square.T)[0, 0].item(),
        # On a CPU this takes another library, which may suit the processor far better.
        "convolution": lambda: torch.conv2d(pixels, kernels)[0, 0, 0, 0].item(),
    }
    return 2e-12 * side**3 / min(median_seconds(ways, 3).values())


def _arithmetic(rival: Rival) -> float:
    """TFLOP in the convolutions and matrix products of a step."""
    stepper, batch = _set_up(rival)
    with FlopCounterMode(display=False) as counter:
        stepper(0, [batch], [0])
    return 1e-12 * counter.get_total_flops()


def _measure(depth: int, clips: int, rounds: int) -> dict[str, Row]:
    has_bf16 = gpu_has_bf16() if DEVICE.type == "cuda" else cpu_has_bf16()
    precisions = ("fp32", "bf16") if has_bf16 else ("fp32",)
    rows = {}
    with _process() as process:
        arithmetic = process.submit(_arithmetic, Rival(depth, clips, precisions[-1])).result()
    for precision in precisions:
        rivals = {layout: Rival(depth, clips, precision, layout) for layout in LAYOUTS}
        if DEVICE.type == "cpu" and depth == 18:
            rivals["tuned"] = Rival(depth, clips, precision, LAYOUTS[1], our_allocator=True)
        compiles = DEVICE.type == "cuda" and precision == precisions[-1]
        if compiles:
            rivals["compiled"] = Rival(depth, clips, precision, LAYOUTS[1], compiled=True)
        ours = Rival(depth, clips, precision, compiled=compiles)
        seconds, memory = _race({"ours": ours, **rivals}, rounds)
        best = min(LAYOUTS, key=seconds.__getitem__)
        rows[precision] = compare(seconds["ours"], seconds[best])
        if "tuned" in seconds:
            rows[f"{precision}_same_allocator"] = compare(seconds["ours"], seconds["tuned"])
        if compiles:
            rows[f"{precision}_compiled"] = compare(seconds["ours"], seconds["compiled"])
        rows[f"{precision}_memory"] = compare(memory["ours"], memory[best])
        with _process() as process:
            peak = process.submit(_matmul_rate, precision).result()
        rows[f"{precision}_share_of_matmul"] = compare_rates(arithmetic / seconds["ours"], peak)
    return {
        "same_precision": min((rows[name] for name in precisions), key=lambda row: row["ratio"]),
        "default": compare(rows[precisions[-1]]["ours"], rows["fp32"]["baseline"]),
        **rows,
    }


def measure() -> dict[str, Row]:
    """Seconds a step, GB, and TFLOPS: of R2D3D-18 at 112 pixels."""
    rows = _measure(18, 8 if DEVICE.type == "cuda" else 2, 5)
    return {f"step_{name}": row for name, row in rows.items()}


def measure_r34() -> dict[str, Row]:
    """The same of R2D3D-34 at 224 pixels."""
    rows = _measure(34, 2 if DEVICE.type == "cuda" else 1, 3)
    return {f"step_{name}_r34": row for name, row in rows.items()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=1))
