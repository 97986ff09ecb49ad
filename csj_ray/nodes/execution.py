"""Runs a job on its workers, in any runtime."""

import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, field
from pkgutil import resolve_name
from typing import Any

from csj_ray.errors import UserError
from csj_ray.models import ENCODER_FILE
from csj_ray.models.provenance import ENTRY, Provenance
from csj_ray.nodes.failures import explain, without_escapes
from csj_ray.nodes.job import STOP_FILE, Job, Metrics
from csj_ray.nodes.kind import find_kind
from csj_ray.parallel import Mapper
from csj_ray.plugins import source_hash
from csj_ray.training.journal import Interrupted, Journal, append_to_log


@dataclass
class Outcome:
    metrics: Metrics = field(default_factory=dict)
    undecodable: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0  # spent in the node's own code
    error: str | None = None
    may_retry: bool = True
    interrupted: bool = False
    encoder: str | None = None  # the hash of the weights that it wrote


def execute(
    job: Job, mapper: Mapper, rank: int = 0, device: Any = None, peers: Any = None
) -> Outcome:
    """One worker's part of a job. Only the first worker's outcome counts."""
    import torch

    from csj_ray.training.device import deterministic_kernels, prepare
    from csj_ray.training.tensorboard import log_scores
    from csj_ray.training.worker import Worker

    needs, stop_file = job.needs, job.scratch and job.scratch / STOP_FILE
    device = device or torch.device(needs.device)
    prepare(device, needs.threads)
    journal = Journal(job.folder, stop_file) if rank == 0 else Journal()
    journal.advance("starting", 0, 1)
    worker = Worker(device, needs.precision, mapper, journal, rank, needs.workers, peers)
    compute = job.config.compute
    worker.compile = compute.compiles_on(device.type)
    if source_hash(job.plugins) != job.source:
        raise UserError("Its own code has changed since the run was planned; run it again.")
    run, start = resolve_name(find_kind(job.kind).run), time.perf_counter()
    with deterministic_kernels() if compute.deterministic else nullcontext():
        metrics = run(job, worker)
    seconds = time.perf_counter() - start
    if rank == 0 and find_kind(job.kind).device:
        log_scores(job.tensorboard, asdict(job.config), metrics)
    return Outcome(metrics, worker.undecodable, seconds, encoder=None if rank else _sign(job))


def _sign(job: Job) -> str | None:
    """Writes the job's provenance into the encoder of any kind of node. Returns the file's hash."""
    from csj_ray.models.tensor_file import DamagedFile, read_tensors, write_tensors

    file = job.folder / ENCODER_FILE
    if not job.provenance or not file.exists():
        return None
    with suppress(DamagedFile):  # a user's own kind may have a format of its own
        tensors, about = read_tensors(file)
        record = job.provenance
        if job.candidates and ENTRY in about:  # it started from the one that it chose
            record = record | {"started_from": Provenance.read(about[ENTRY], file).about}
        write_tensors(file, tensors, about | {ENTRY: record})
    return file.hashed()


def guarded(job: Job, attempt: Callable[[], Outcome], place: str = "") -> Outcome:
    """Turns whatever goes wrong into an outcome, and puts the traceback in the node's log."""
    try:
        return attempt()
    except Interrupted:
        return Outcome(interrupted=True)
    except Exception as error:
        append_to_log(job.folder, without_escapes(traceback.format_exc()))
        failure = explain(error, memory_setting(job), place)
        return Outcome(error=failure.message, may_retry=failure.may_retry)


def memory_setting(job: Job) -> str:
    """The setting to lower when a GPU's memory runs out."""
    kind = find_kind(job.kind)
    return f"{kind.section}.micro_batch" if kind.schedule(job.config) else "clip.size"
