"""A search over one node's settings, with Ray Tune's searchers and its ASHA.

Each trial is an ordinary keyed node, and each rung a stop in its schedule. So a trial is reused and
resumed like any node, meets only trials of its own search, and is never killed.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import SEARCH_ALG_IMPORT, Searcher, create_searcher
from ray.tune.search.variant_generator import generate_variants

from csj_ray.config.graph import SearchConfig
from csj_ray.config.validation import Values
from csj_ray.errors import UserError, suggestion

DISTRIBUTIONS = ("choice", "grid", "loguniform", "randint", "uniform")


class Search:
    def __init__(self, config: SearchConfig, seed: int) -> None:
        self.config = config
        self.budgets = [
            config.reduction ** (rung + 1 - config.rungs) for rung in range(config.rungs)
        ]
        self._space = {key: _domain(key, spec) for key, spec in config.space.items()}
        self._suggested = 0
        self._searcher: Searcher | None = None
        if config.searcher == "random":
            state = np.random.default_rng(seed)
            draws = (
                generate_variants(self._space, random_state=state) for _ in range(config.samples)
            )
            self._drawn = (values for draw in draws for _, values in draw)
        else:
            self._searcher = _searcher(config, self._space, seed)
        self._asha = ASHAScheduler(
            "work",
            config.metric,
            config.mode,
            config.reduction ** (config.rungs - 1),
            1,
            config.reduction,
        )
        self.exhausted = False

    def suggest(self, trial: str) -> Values | None:
        """The next settings to try; None if there are none for now, or `exhausted`."""
        values: Any = None
        if self._searcher is None:
            values = next(self._drawn, Searcher.FINISHED)
        elif self._suggested < self.config.samples:
            values = self._searcher.suggest(trial)
        else:
            values = Searcher.FINISHED
        self.exhausted = values == Searcher.FINISHED
        if values is None or self.exhausted:
            return None
        self._suggested += 1
        self._asha.on_trial_add(None, SimpleNamespace(trial_id=trial))  # type: ignore[arg-type]
        return {
            key: value.item() if isinstance(value, np.generic) else value
            for key, value in values.items()
        }

    def next_budget(self, trial: str, budget: float, score: float | None) -> float | None:
        """Records a trial's score, or its failure. Says how far it goes next, if it goes on."""
        rung, result = self.budgets.index(budget), {self.config.metric: score}
        if score is not None and budget < 1:
            progress = {**result, "work": self.config.reduction**rung}
            verdict = self._asha.on_trial_result(None, SimpleNamespace(trial_id=trial), progress)  # type: ignore[arg-type]
            if verdict == ASHAScheduler.CONTINUE:
                return float(self.budgets[rung + 1])
        if self._searcher is not None:
            self._searcher.on_trial_complete(
                trial, result if score is not None else None, score is None
            )
        return None


def _domain(key: str, spec: dict[str, list[Any]]) -> Any:
    name, arguments = next(iter(spec.items()), ("", []))
    if len(spec) != 1 or name not in DISTRIBUTIONS:
        raise UserError(f"'{name}' is no distribution for {key}; {suggestion(name, DISTRIBUTIONS)}")
    try:
        if name in ("choice", "grid"):
            return (tune.grid_search if name == "grid" else tune.choice)(arguments or None)  # type: ignore[arg-type]
        low, high = arguments
        return getattr(tune, name)(low, high)
    except (TypeError, ValueError) as error:
        raise UserError(f"{arguments} does not suit `{name}` for {key}: {error}.") from error


def _searcher(config: SearchConfig, space: Values, seed: int) -> Searcher:
    known = SEARCH_ALG_IMPORT.keys() - {"variant_generator"}
    if config.searcher not in known:
        raise UserError(
            f"Tune has no searcher '{config.searcher}'; {suggestion(config.searcher, known)}"
        )
    seeds = dict.fromkeys(("seed", "random_state", "random_state_seed"), seed)  # each takes its own
    try:
        searcher: Searcher = create_searcher(
            config.searcher, metric=config.metric, mode=config.mode, **seeds
        )
        searcher.set_search_properties(config.metric, config.mode, space)
    except (AssertionError, ImportError, ValueError) as error:
        raise UserError(f"the searcher '{config.searcher}' cannot be used: {error}") from error
    return searcher
