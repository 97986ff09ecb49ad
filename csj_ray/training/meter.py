"""Sums what the steps measure on the device, until a row of the log is wanted."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from csj_ray.training.worker import Worker


class Meter:
    def __init__(self, worker: Worker, batch: int) -> None:
        self.worker, self.batch = worker, batch
        self.restart()

    def restart(self) -> None:
        self._sums: dict[str, Tensor] = {}
        self._steps, self._waited, self._since = 0, 0.0, time.perf_counter()

    def timed[Item](self, items: Iterator[Item]) -> Iterator[Item]:
        """The same items, counting the time spent waiting for each."""
        start = time.perf_counter()
        for item in items:
            self._waited += time.perf_counter() - start
            yield item
            start = time.perf_counter()

    def add(self, measures: dict[str, Tensor]) -> None:
        self._steps += 1
        for name, pair in measures.items():
            self._sums[name] = pair + self._sums.get(name, 0)
        self._sums["last_loss"] = measures["loss"]

    def row(self) -> dict[str, float]:
        """Means over all workers since the last row, for the chief. It waits for the device."""
        sums = torch.stack(list(self._sums.values())).double().cpu().numpy()
        seconds = time.perf_counter() - self._since
        gathered = self.worker.gather((sums, self._waited / seconds))
        row = {}
        if gathered:
            totals = np.sum([theirs for theirs, _ in gathered], axis=0).tolist()
            row = {
                name: total / count
                for name, (total, count) in zip(self._sums, totals, strict=True)
                if count
            }
            row["clips_per_second"] = self._steps * self.batch / seconds
            row["data_wait"] = max(waited for _, waited in gathered)  # the slowest holds up all
        self.restart()
        return row
