"""Steady clips a second of `csj run`, beside plain PyTorch and beside debug mode."""

import json
from functools import partial
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

from benchmarks import peers
from benchmarks.command import csj
from benchmarks.originals import counted, originals
from benchmarks.timing import Row, compare_rates, medians
from csj_ray.nodes.resources import this_machine

ROUNDS = 3
MIDDLE = 0.15, 0.6  # of a run: its start warms up, and its end lives on what was read ahead
MACHINE = this_machine("local")
# The section of settings, clips in a step, and the steps of ours and of the baseline.
SCHEDULES = (
    {"pretrain": ("train", 8, 300, 60), "finetune": ("finetune", 64, 300, 60)}
    if MACHINE.gpus
    else {"pretrain": ("train", 2, 20, 4), "finetune": ("finetune", 8, 84, 7)}
)


def _steady_rate(recipe: str, node: str, *words: str, part: tuple[float, float] = MIDDLE) -> float:
    with TemporaryDirectory() as output:
        csj("run", recipe, f"only={node}", f"output={output}", "monitor.videos=0", *words)
        folder = json.loads(Path(output, "results.json").read_text())[node]["folder"]
        rows = json.loads(Path(output, folder, "history.json").read_text())["rows"]
    middle = rows[int(part[0] * len(rows)) : int(part[1] * len(rows))]
    return harmonic_mean([row["clips_per_second"] for row in middle])


def end_to_end(data: Path) -> dict[str, Row]:
    """R2D3D-18 with our defaults. The baseline is in fp32, and in bf16 if ours is."""
    has_bf16 = MACHINE.gpu_bf16 if MACHINE.gpus else MACHINE.cpu_bf16
    videos, rows = counted(originals(data, "ucf101")), {}
    for task, (section, batch, our_steps, steps) in SCHEDULES.items():
        words = [f"{section}.{name}={batch}" for name in ("batch", "micro_batch")]
        words += [f"{section}.max_steps={our_steps}", "log_every=1", "finetune.crops=1"]
        words += [f"data.root={data}/originals/ucf101", "clip.stretch_to=171", "clip.fps=null"]
        rivals = {"ours": partial(_steady_rate, task, task, *words, "weights=random")}
        with peers.started() as peer:
            plain = partial(peer, "plain_training:clips_per_second", task=task, videos=videos)
            for precision in ("fp32", "bf16") if has_bf16 else ("fp32",):
                rivals[precision] = partial(plain, precision=precision, batch=batch, steps=steps)
            rates = medians(rivals, ROUNDS)
        rows[f"{task}_end_to_end"] = compare_rates(rates["ours"], rates["fp32"])
        if has_bf16:
            rows[f"{task}_end_to_end_bf16"] = compare_rates(rates["ours"], rates["bf16"])
    return rows


def ray_overhead(data: Path) -> dict[str, Row]:
    """With the `small` network, whose short steps hide the least.

    Its clips are so small that most are read ahead, so all steps count but the first.
    """
    words = f"data.root={data}/ucf101-9", "train.max_steps=400", "log_every=1"
    rivals = {
        runtime: partial(
            _steady_rate, "small", "pretrain", *words, f"runtime={runtime}", part=(1 / 400, 1)
        )
        for runtime in ("local", "debug")
    }
    return {"ray_overhead": compare_rates(*medians(rivals, ROUNDS).values())}
