"""Checks each machine of a cluster: at the start, and any other as it joins."""

import socket
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from csj_ray.errors import UserError
from csj_ray.nodes.failures import one_line
from csj_ray.nodes.resources import Hardware, Wish
from csj_ray.nodes.versions import package_versions
from csj_ray.runtime.inspection import Findings, inspect
from csj_ray.storage import Location

TIMEOUT = 600  # seconds; a machine may first have to install the runtime environment

Machine = dict[str, Any]  # as `ray.nodes` gives it


def check_lasting(setting: str, folder: Location) -> None:
    if folder.is_local and "working_dir_files" in Path(folder.path).resolve().parts:
        raise UserError(
            f"{setting}={folder} lies in the job's temporary copy of the working directory, which "
            "Ray deletes; give an absolute path on shared storage, or a URI."
        )


def machines() -> dict[str, Machine]:
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}


def name_of(machine: Machine) -> str:
    return f"{machine['NodeManagerHostname']} ({machine['NodeManagerAddress']})"


def this_machine_name() -> str:
    return f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"


@dataclass
class Preflight:
    readable: Sequence[Location]
    writable: dict[str, Location]  # by setting
    wishes: Sequence[Wish]
    _found: dict[str, Findings] = field(default_factory=dict)  # by machine
    _gpu_bf16: bool | None = None  # as the first survey decided it for the run

    def check(self) -> None:
        """Of the machines that are new."""
        if new := [each for identity, each in machines().items() if identity not in self._found]:
            self._check(new)

    def survey(self) -> Hardware:
        """Checks, and says what the machines offer now."""
        self.check()
        alive = machines()
        known = [(m["Resources"], self._found[i]) for i, m in alive.items() if i in self._found]
        with_gpus = [found.gpu_bf16 for resources, found in known if self._gpus(resources)]
        if self._gpu_bf16 is None:
            self._gpu_bf16 = bool(with_gpus) and all(with_gpus)
            self.wishes = self.wishes if with_gpus else []  # GPUs that come later go unused
        return Hardware(
            "cluster",
            int(sum(resources.get("CPU", 0) for resources, _ in known)),
            sum(self._gpus(resources) for resources, _ in known),
            all(found.cpu_bf16 for resources, found in known if resources.get("CPU")),
            bool(self._gpu_bf16),
        )

    def _gpus(self, resources: dict[str, float]) -> int:
        is_wanted = any(wish.device != "cpu" for wish in self.wishes)
        return int(resources.get("GPU", 0)) if is_wanted else 0

    def _check(self, new: list[Machine]) -> None:
        token = uuid.uuid4().hex
        markers = {name: folder / f".preflight-{token}" for name, folder in self.writable.items()}
        # Its process ends with it, or it would keep some of the GPU's memory.
        task = ray.remote(num_cpus=0, max_calls=1)(inspect)
        try:
            for marker in markers.values():
                (marker / "driver").write_bytes(b"")
            asked = [
                task.options(
                    scheduling_strategy=NodeAffinitySchedulingStrategy(each["NodeID"], soft=False)
                ).remote(self.readable, markers, self._gpus(each["Resources"]))
                for each in new
            ]
            for machine, reply in zip(new, asked, strict=True):
                if fault := self._judge(machine, reply):
                    raise UserError(f"The machine {name_of(machine)} {fault}")
        finally:
            for marker in markers.values():
                marker.delete()

    def _judge(self, machine: Machine, reply: Any) -> str | None:
        try:
            found: Findings = ray.get(reply, timeout=TIMEOUT)
        except ray.exceptions.RayError as error:
            has_left = machine["NodeID"] not in machines()
            return None if has_left else f"cannot run csj-ray: {one_line(error)}"
        if found.fault:
            return found.fault
        for package, ours in package_versions().items():
            # A CPU machine may have another build of the same torch.
            if (theirs := found.versions[package]).partition("+")[0] != ours.partition("+")[0]:
                return f"has {package} {theirs}, but the driver has {ours}; use one image for all."
        wanted = {wish.precision for wish in self.wishes if wish.device != "cpu"}
        needs_bf16 = "bf16" in wanted or ("auto" in wanted and self._gpu_bf16)
        if needs_bf16 and self._gpus(machine["Resources"]) and not found.gpu_bf16:
            return "has GPUs without bf16, in which this run trains; set compute.precision=fp32."
        self._found[machine["NodeID"]] = found
        return None
