"""How much of a run is done, and how long the rest will take."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from tqdm import tqdm

Origin = tuple[float, float]  # the time and the share at which some work was first seen


@dataclass
class Estimate:
    """Time counts from the first progress seen, so that neither start-up nor a resumed node's
    earlier steps bend it."""

    is_weighed: bool  # whether the nodes' costs tell their shares of the run's time
    _origin: Origin | None = None
    _origins: dict[Hashable, Origin] = field(default_factory=dict)

    def at(
        self, now: float, share: float, is_training: bool, phases: Mapping[Hashable, float]
    ) -> tuple[float, str]:
        """The share to show, and the time that is left, from the shares of the run and of each
        running phase. Until training gives the whole run a pace, it is that of those phases."""
        if self.is_weighed and is_training:
            self._origin = self._origin or (now, share)
        if self._origin:
            return share, f"{_clock(_left(self._origin, now, share))} left"
        going_on = {k: at for k, at in self._origins.items() if phases.get(k, -1) >= at[1]}
        self._origins = {key: going_on.get(key, (now, done)) for key, done in phases.items()}
        each = [_left(self._origins[key], now, done) for key, done in phases.items()]
        left = _clock(max((seconds for seconds in each if seconds is not None), default=None))
        shown = share if self.is_weighed else min(phases.values(), default=0)
        return shown, f"{left} left of this phase"


def _left(origin: Origin, now: float, share: float) -> float | None:
    start, first = origin
    return (now - start) * (1 - share) / (share - first) if share > first else None


def _clock(seconds: float | None) -> str:
    return "?" if seconds is None else str(tqdm.format_interval(seconds))
