"""What there is to run on, and what each node asks for.

Workers hold their CPUs for as long as they run, while a decoding task holds one for a moment. Some
CPUs are never promised to workers, so decoding can always go on and nothing can deadlock.
"""

import os
from dataclasses import dataclass

from csj_ray.config.schema import Config
from csj_ray.errors import UserError
from csj_ray.nodes.job import Needs
from csj_ray.nodes.kind import Kind

MOST_DECODERS = 32  # of one worker, unless the user asks for more
CPU_WORKERS_UNASKED = 8  # a run with more was meant for GPUs, unless it says otherwise
WORKERS_ON_A_CORE = 2  # at most: beyond that, a mistake is likelier than a wish


@dataclass(frozen=True)
class Hardware:
    runtime: str
    cores: int
    gpus: int
    cpu_bf16: bool
    gpu_bf16: bool

    @property
    def worker_cpus(self) -> int:
        """What workers may hold. A local Ray declares as many CPUs again, for decoding."""
        return self.cores - max(self.cores // 4, 1) if self.runtime == "cluster" else self.cores


@dataclass(frozen=True, order=True)
class Wish:
    """What a node's settings ask for, before the hardware is known."""

    workers: int
    setting: str  # that names the workers
    device: str
    precision: str


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def this_machine(runtime: str) -> Hardware:
    import torch

    from csj_ray.training.device import cpu_has_bf16, gpu_has_bf16

    return Hardware(
        runtime, usable_cores(), torch.cuda.device_count(), cpu_has_bf16(), gpu_has_bf16()
    )


def workers_of(kind: Kind, config: Config) -> int:
    """A section that names no number takes as many of pretraining's as divide its batch."""
    most, schedule = config.train.workers or 1, kind.schedule(config)
    named = getattr(config, kind.section).workers if kind.section else 1
    if named or schedule is None:
        return int(named or most)
    return max(n for n in range(1, most + 1) if schedule.batch // schedule.micro_batch % n == 0)


def wish_of(kind: Kind, config: Config) -> Wish:
    compute, setting = config.compute, f"{kind.section}.workers" if kind.section else "workers"
    return Wish(workers_of(kind, config), setting, compute.device, compute.precision)


def device_and_precision(config: Config, hardware: Hardware) -> tuple[str, str]:
    device, precision = config.compute.device, config.compute.precision
    if device == "auto":
        device = "cuda" if hardware.gpus else "cpu"
    if precision == "auto":
        has_bf16 = hardware.gpu_bf16 if device == "cuda" else hardware.cpu_bf16
        precision = "bf16" if has_bf16 else "fp32"
    return device, precision


def needs_of(kind: Kind, config: Config, hardware: Hardware, rivals: int) -> Needs:
    """`rivals` counts the nodes of this kind, which may well run side by side."""
    compute, cores = config.compute, hardware.cores
    if not kind.device:
        return Needs(decoders=compute.decoders or min(cores, 1024))
    device, precision = device_and_precision(config, hardware)
    is_debug = hardware.runtime == "debug"
    workers = 1 if is_debug else workers_of(kind, config)
    places = hardware.gpus if device == "cuda" else cores
    if compute.device == "auto" and device == "cpu" and workers > CPU_WORKERS_UNASKED:
        raise UserError(
            f"{kind.section}.workers={workers} needs {workers} GPUs, and none was found; lower "
            "it, or set compute.device=cpu to train on that many CPUs."
        )
    if workers > places * (1 if device == "cuda" else WORKERS_ON_A_CORE):
        wanted = "GPUs" if device == "cuda" else "GPUs or CPU cores"
        where = "the cluster" if hardware.runtime == "cluster" else "this machine"
        raise UserError(
            f"{kind.section}.workers={workers} needs {workers} {wanted}, but {where} has "
            f"{hardware.gpus} GPUs and {cores} cores; "
            + ("lower it." if places else "set compute.device=cpu.")
        )
    side_by_side = 1 if is_debug else max(min(rivals, places // workers), 1)
    cores_each = cores // (workers * side_by_side)
    shares_machine = device == "cpu" and hardware.runtime != "cluster"
    threads = compute.threads or (max(cores_each, 1) if shares_machine else 1)
    decoders = compute.decoders or min(max(cores_each - threads, 1), MOST_DECODERS)
    fits = workers * threads <= hardware.worker_cpus
    cpus = workers * threads if fits else hardware.worker_cpus
    return Needs(workers, device, precision, threads, decoders, cpus, fits)


def worker_resources(needs: Needs) -> dict[str, float]:
    """What one worker asks of Ray, which takes no empty request: hence the byte of memory."""
    cpus = needs.cpus // needs.workers if needs.reserves else 0
    return {"CPU": cpus, "GPU": needs.gpus // needs.workers, "memory": 1}
