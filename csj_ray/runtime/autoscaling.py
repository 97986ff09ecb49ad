"""Asks a cluster's autoscaler for machines, and waits for them.

A demand is a placement group, which ends with the job. `request_resources` would keep the machines
after a driver that was killed, and would replace what other jobs have asked for.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import ray
from ray.util.placement_group import PlacementGroup

from csj_ray.errors import UserError
from csj_ray.nodes.resources import CPU_WORKERS_UNASKED, Wish
from csj_ray.runtime import ray_private

REMIND_EVERY, SILENT_SECONDS = 60, 20  # the second is for an autoscaler that has not yet answered


@dataclass(frozen=True)
class Demand:
    cpus: int = 0
    gpus: int = 0

    @staticmethod
    def present() -> Demand:
        there = ray.cluster_resources()
        return Demand(int(there.get("CPU", 0)), int(there.get("GPU", 0)))

    def __str__(self) -> str:
        return f"{_count(self.gpus, 'GPU')} and {_count(self.cpus, 'CPU')}"

    @property
    def is_met(self) -> bool:
        there = Demand.present()
        return there.cpus >= self.cpus and there.gpus >= self.gpus

    def place(self) -> PlacementGroup:
        bundles = [{"GPU": 1.0}] * self.gpus + [{"CPU": 1.0}] * self.cpus
        return cast(PlacementGroup, ray.util.placement_group(bundles))


@dataclass
class Autoscaler:
    seconds: float  # to wait for machines
    say: Callable[[str], None]
    _ahead: PlacementGroup | None = None

    @cached_property
    def exists(self) -> bool:
        return ray_private.may_have_autoscaler()

    def gather(self, wishes: Sequence[Wish]) -> None:
        """Brings what the largest nodes need: GPUs, wherever they may have them and any exist."""
        on_gpus = max((wish for wish in wishes if wish.device != "cpu"), default=None)
        on_cpus = [wish for wish in wishes if wish.device == "cpu"]
        if on_gpus and not self.bring(Demand(1, on_gpus.workers)):
            must = on_gpus.workers > CPU_WORKERS_UNASKED or any(w.device == "cuda" for w in wishes)
            if must or (on_gpus.workers > 1 and self._offers_a_gpu()):
                raise UserError(
                    f"{on_gpus.setting}={on_gpus.workers} needs {_count(on_gpus.workers, 'GPU')}, "
                    f"but the cluster has {Demand.present().gpus} and cannot grow to that; lower "
                    "it, add machines, or set compute.device=cpu."
                )
            on_cpus = list(wishes)
        # One more decodes. With fewer, workers share the CPUs, if there are not far too many.
        wanted = 1 + max((wish.workers for wish in on_cpus), default=0)
        if not self.bring(Demand(wanted)) and not (wanted > 1 and self.bring(Demand(1))):
            raise UserError("The cluster has no CPUs, and cannot grow; add a worker machine.")

    def bring(self, demand: Demand) -> bool:
        """Waits until the cluster has so much. False as soon as it is known that it cannot."""
        if not demand.is_met and self.exists:
            for can_bring in self._waiting(demand):
                if can_bring is False:
                    break
        return demand.is_met

    def regain(self, demand: Demand, is_unwanted: Callable[[], bool]) -> None:
        """After machines were lost or let go. They may come back without an autoscaler, too."""
        for _ in self._waiting(demand):
            if is_unwanted():
                break

    def ask_ahead(self, gpus: int) -> None:
        """For a node that is ready, but has no room beside the running ones. 0 withdraws it."""
        if self._ahead is None:
            self._ahead = Demand(gpus=gpus).place() if gpus and self.exists else None
        elif not gpus or ray.util.placement_group_table(self._ahead)["state"] != "PENDING":
            ray.util.remove_placement_group(self._ahead)  # it must never keep a GPU from a node
            self._ahead = None

    def _offers_a_gpu(self) -> bool:
        one = Demand(gpus=1)
        if not self.exists:
            return one.is_met
        return next((answer for answer in self._waiting(one) if answer is not None), True)

    def _waiting(self, demand: Demand) -> Iterator[bool | None]:
        """Asks for the demand until it is met. Meanwhile, gives the autoscaler's answers."""
        if demand.is_met:
            return
        group, start, next_line = demand.place(), time.monotonic(), 0.0
        try:
            for answer in ray_private.autoscaler_answers(group):
                if demand.is_met:
                    return
                yield answer
                waited = time.monotonic() - start
                if waited > self.seconds:
                    raise UserError(
                        f"The cluster still has {Demand.present()} after {self.seconds:.0f} s, and "
                        f"the run needs {demand}; see `ray status`, or raise wait_for_machines."
                    )
                if waited >= next_line and (
                    answer or waited > min(SILENT_SECONDS, self.seconds / 2)
                ):
                    next_line = waited + REMIND_EVERY
                    self.say(
                        f"Waiting for {demand}, for up to {self.seconds - waited:.0f} s; the "
                        f"cluster has {Demand.present()}."
                    )
                time.sleep(0.5)
        finally:
            ray.util.remove_placement_group(group)


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"
