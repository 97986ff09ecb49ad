"""One progress bar for a whole run, fed by the running nodes' progress files."""

import sys
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, Self

from tqdm import tqdm

from csj_ray.graph.engine import Engine
from csj_ray.graph.work import Work
from csj_ray.runtime.estimate import Estimate
from csj_ray.training.journal import read_progress, seconds_between

LINE_EVERY = 30  # seconds, when the bar goes to a log and not to a terminal
RECORD_EVERY = 10  # looks at the nodes


def say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


class Progress:
    """Watches from a thread, since the main one is inside Ray Tune or inside the node itself."""

    def __init__(self, engine: Engine, record: Callable[[], object]) -> None:
        self.engine, self.record = engine, record
        engine.on_finish = self._relay_notes
        self._told: dict[Work, list[str]] = {}
        self._shares: dict[Work, float] = {}
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def _watch(self) -> None:
        is_terminal = sys.stderr.isatty()
        layout = "{percentage:3.0f}%|{bar:16}| {elapsed}, {desc}"
        with tqdm(
            total=1, bar_format=layout, leave=False, dynamic_ncols=True, disable=not is_terminal
        ) as bar:
            start = recorded = printed = time.monotonic()
            # A run that sizes itself to a budget mostly encodes, which its costs do not weigh.
            is_sized = any(node.kind.settles for node in self.engine.planner.nodes)
            shown, estimate = None, Estimate(is_weighed=not is_sized)
            pause = seconds_between(self.engine.planner.store.output) / 2
            while not self._ended.wait(pause):
                now, (share, doing, is_training, phases) = time.monotonic(), self._survey()
                share, left = estimate.at(now, share, is_training, phases)
                text = f"{left}; {doing}"
                if (share, doing) != shown:  # a still bar leaves a debugger's prompt alone
                    shown, bar.n = (share, doing), share
                    bar.set_description_str(text)
                if not is_terminal and now - printed > LINE_EVERY:
                    say(tqdm.format_meter(share, 1, now - start, prefix=text, bar_format=layout))
                    printed = now
                if now - recorded > RECORD_EVERY * pause:
                    with suppress(OSError):  # the last record, after the run, reports it
                        self.record()
                    recorded = now

    def _survey(self) -> tuple[float, str, bool, dict[Hashable, float]]:
        doing, is_training, phases = [], False, dict[Hashable, float]()
        for work in self.engine.running:
            progress = self._relay_notes(work)
            if progress.get("phase") == "training":
                is_training, self._shares[work] = True, progress["done"] / progress["total"]
            steps = "starting"
            if (total := progress.get("total", 0)) > 1:
                phases[work, progress["phase"], total] = progress["done"] / total
                steps = f"{progress['phase']} {progress['done']}/{total}"
            doing.append(f"{work.node.name} {steps} {progress.get('detail', '')}".strip())
        costs = {work: _cost(work) for work in list(self.engine.works.values()) if not work.reused}
        done = sum(
            cost * (1 if work.is_finished else self._shares.get(work, 0))
            for work, cost in costs.items()
        )
        return done / max(sum(costs.values()), 1), ", ".join(doing), is_training, phases

    def _relay_notes(self, work: Work) -> dict[str, Any]:
        assert work.planned is not None
        with self._lock:
            progress = read_progress(work.planned.job.folder)
            for note in progress.get("notes", []):
                if note not in self._told.setdefault(work, []):
                    self._told[work].append(note)
                    say(f"{work.node.name}: {note}")
        return progress


def _cost(work: Work) -> float:
    """Roughly, in clips of fine-tuning."""
    planned, kind = work.planned, work.node.kind
    if planned is None:
        return 1.0
    schedule = kind.schedule(planned.job.config)
    batch = schedule.batch if schedule else 0
    scored = sum(map(len, planned.videos)) if kind.takes_weights and not kind.pretrains else 0
    return float(kind.cost * (planned.steps or 0) * batch + 3 * scored + 1)
