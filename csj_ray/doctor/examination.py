"""Runs the checks in turn, within three minutes. One that fails does not stop the others."""

import math
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from csj_ray.config.recipe import Recipe
from csj_ray.config.validation import WholeConfig
from csj_ray.doctor import devices, feed
from csj_ray.doctor.workloads import Workload, is_timed, projected_seconds, to_time, workloads_of
from csj_ray.errors import UserError
from csj_ray.graph.node import Node
from csj_ray.nodes.kind import find_kind
from csj_ray.nodes.resources import (
    MOST_DECODERS,
    Hardware,
    device_and_precision,
    usable_cores,
    wish_of,
)
from csj_ray.nodes.versions import package_versions
from csj_ray.runtime.runner import check_machines, folders, inputs_of
from csj_ray.runtime.session import Session
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import Location

FORMAT_VERSION = 1
SECONDS, SECONDS_TO_START = 165, 60  # for all checks; for a device's first answer


@dataclass
class Examination:
    recipe: Recipe
    nodes: list[Node]
    session: Session
    videos: int
    say: Callable[[str], None]
    found: dict[str, Any] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS)

    def run(self) -> dict[str, Any]:
        """The findings, ready for JSON."""
        workloads = workloads_of(self.nodes, self.videos)
        usual = WholeConfig(compute=self.nodes[0].config.compute)
        timed = to_time(workloads) or [Workload("pretrain", "pretrain", usual)]
        self.found |= {"format_version": FORMAT_VERSION, "versions": package_versions()}
        with closing(self.session), TemporaryDirectory() as scratch:
            hardware = video_set = None
            with self._checking("the machines"):
                hardware = self._machines(timed[0])
            with self._checking("decoding"):
                video_set = feed.generated_videos(Location.of(scratch), timed[0])
                self.found["decoding"] = feed.decoding_costs(video_set, timed[0])
            if hardware and video_set:
                with self._checking("the feed"):
                    self._feed(hardware, video_set, timed[0])
                with self._checking("the devices"):
                    self._devices(video_set, timed)
        if not self.faults:
            self._project(workloads, timed)
        return self.found | {"faults": self.faults, "ready": not self.faults}

    @contextmanager
    def _checking(self, what: str) -> Iterator[None]:
        self.say(f"Checking {what}.")
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            self.faults.append(f"Checking {what}: {_one_line(cause)}")

    def _machines(self, workload: Workload) -> Hardware:
        session = self.session
        output, cache_dir = folders(self.recipe, session.runtime)
        one = replace(wish_of(find_kind(workload.kind), workload.config), workers=1)
        hardware = check_machines(
            session, inputs_of(self.nodes), {one}, output=output, cache_dir=cache_dir
        )
        if session.runtime == "cluster":  # a machine may have taken minutes to come
            self.deadline = max(self.deadline, time.monotonic() + SECONDS - 15)
        device, precision = device_and_precision(workload.config, hardware)
        self.found["hardware"] = asdict(hardware) | {"device": device, "precision": precision}
        if device == "cuda" and not hardware.gpus:
            raise UserError("compute.device=cuda, but torch finds no GPU; check its CUDA build.")
        if session.runtime != "debug":
            session.start()
        return hardware

    def _feed(self, hardware: Hardware, video_set: VideoSet, workload: Workload) -> None:
        spare = hardware.cores // max(hardware.gpus, 1) - 1
        decoders = workload.config.compute.decoders or min(max(spare, 1), MOST_DECODERS)
        with ExitStack() as stack:
            if hardware.runtime == "cluster":  # every machine must see the video
                shared = folders(self.recipe, "cluster")[1] / f".doctor-{uuid.uuid4().hex}"
                stack.callback(shared.delete)
                video_set = feed.generated_videos(shared, workload)
            if hardware.runtime == "debug":
                decoders, rate = 1, feed.feed_rate(video_set, workload, map)
            else:
                from csj_ray.runtime.feed.mapper import RayMapper

                mapper = stack.enter_context(closing(RayMapper(decoders)))
                rate = feed.feed_rate(video_set, workload, mapper)
        self.found["feed"] = {"decoders": decoders, "clips_per_second": rate}

    def _devices(self, video_set: VideoSet, timed: list[Workload]) -> None:
        hardware = self.found["hardware"]
        device, precision, compute = (
            hardware["device"],
            hardware["precision"],
            timed[0].config.compute,
        )
        gpus = hardware["gpus"] if device == "cuda" else 0
        threads = compute.threads or max(usable_cores() // max(gpus, 1), 1)
        is_here = self.session.runtime == "debug"  # under Ray, each process sees one GPU
        places = [f"cuda:{n if is_here else 0}" for n in range(gpus)] or ["cpu"]
        rows = self.found["devices"] = [{"clips_per_second": {}} for _ in places]
        working = list(range(len(places)))

        with _in_this_process() if is_here else _through_ray(gpus) as on_devices:

            def ask(numbers: list[int], check: Any, *more: Any, wait: float = SECONDS) -> Any:
                calls = {n: partial(check, places[n], precision, *more) for n in numbers}
                return on_devices(calls, min(wait, self.deadline - time.monotonic())).items()

            def failed(number: int, cause: object) -> None:
                machine = f" on {rows[number]['machine']}" if "machine" in rows[number] else ""
                self.faults.append(f"Device {number}{machine}: {_one_line(cause)}")
                working.remove(number)

            small = feed.one_micro_batch(video_set, devices.SMALL, 4)
            for n, answer in ask(
                working, devices.compare_with_cpu, threads, small, wait=SECONDS_TO_START
            ):
                if isinstance(answer, Exception):
                    failed(n, answer)
                else:
                    rows[n].update(answer)
                    if not answer["agrees"]:
                        failed(n, "its losses are not the CPU's; try compute.precision=fp32.")
            batches = [feed.one_micro_batch(video_set, w, w.clips_timed(device)) for w in timed]
            for workload, arrays in zip(timed, batches, strict=True):
                for n, answer in ask(working, devices.eager_rate, workload, arrays):
                    if isinstance(answer, Exception):
                        failed(n, answer)
                    else:
                        rows[n]["clips_per_second"][workload.kind] = {"eager": answer}
            if compute.compiles_on(device):
                self.say("Compiling the step, on one device of each kind and machine.")
                unlike = {(rows[n]["machine"], rows[n]["name"]): n for n in reversed(working)}
                for n, answer in ask(
                    [*unlike.values()], devices.compiled_rate, timed[0], batches[0]
                ):
                    # Training goes on eagerly without it, so this is no fault.
                    name = "compiled" if isinstance(answer, float) else "not_compiled"
                    rates = rows[n]["clips_per_second"][timed[0].kind]
                    rates[name] = answer if name == "compiled" else _one_line(answer)

    def _project(self, workloads: list[Workload], timed: list[Workload]) -> None:
        rows, rates = self.found["devices"], {}
        for kind in (each.kind for each in timed):
            each = [row["clips_per_second"][kind] for row in rows]  # the slowest holds up all
            compiled = [rate["compiled"] for rate in each if "compiled" in rate]
            rates[kind] = max(min(rate["eager"] for rate in each), min(compiled, default=0))
        if self.found["hardware"]["device"] == "cuda":  # the worker itself takes one
            self.found["cores_for_a_gpu"] = {
                name.removesuffix("_ms"): 1 + math.ceil(rates[timed[0].kind] * ms / 1000)
                for name, ms in self.found["decoding"].items()
            }
        feed_rate = self.found["feed"]["clips_per_second"]
        projected = projected_seconds(workloads, rates, feed_rate, self.videos, len(rows))
        self.found["projection"] = {
            "recipe": self.recipe.name,
            "videos": self.videos,
            "seconds": sum(seconds for seconds, _ in projected.values()),
            "nodes": {name: {"seconds": s, "workers": w} for name, (s, w) in projected.items()},
            "not_counted": sorted({node.kind_name for node in self.nodes if not is_timed(node)}),
        }


def _through_ray(gpus: int) -> AbstractContextManager[Any]:
    from csj_ray.runtime.devices import on_devices

    return on_devices(gpus)


def _in_this_process() -> AbstractContextManager[Any]:
    def run(functions: Mapping[int, Callable[[], Any]], _: float) -> dict[int, Any]:
        return {number: function() for number, function in functions.items()}

    return nullcontext(run)


def _one_line(cause: object) -> str:
    return str(cause).strip().partition("\n")[0]
