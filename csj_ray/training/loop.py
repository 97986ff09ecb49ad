"""The one training loop. It knows nothing of Ray, nor of what it trains."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from csj_ray.config.training import CheckpointConfig
from csj_ray.errors import UserError
from csj_ray.parallel import Mapper
from csj_ray.sampling.batches import Arrays
from csj_ray.sampling.plan import Plan
from csj_ray.storage import Location
from csj_ray.training.checkpoints import Checkpoints, State
from csj_ray.training.choice import choose_pass
from csj_ray.training.journal import HISTORY_FILE, Interrupted
from csj_ray.training.meter import Meter
from csj_ray.training.prefetch import on_device
from csj_ray.training.step import Stepper
from csj_ray.training.task import Batch, Task
from csj_ray.training.tensorboard import TensorBoardLog
from csj_ray.training.worker import Worker

HISTORY_VERSION = 1
MOST_ROWS = 20_000  # of history, which each checkpoint carries; TensorBoard gets every row
STARVED = 0.25  # the share of time spent waiting for data, past which the user is told
STARVED_ROWS = 7  # of the log, over which that is judged


@dataclass
class Training:
    task: Task
    plan: Plan
    samples: Callable[[range, range, Mapper], Iterator[Arrays]]  # micro-batches, by steps and slots
    worker: Worker
    folder: Location
    tensorboard: Location  # TensorBoard's folder
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    log_every: int = 10
    budget: float = 1.0  # the share of the schedule to stop at
    about: Mapping[str, Any] = field(default_factory=dict)  # goes into each checkpoint
    monitor: Callable[[], dict[str, float]] | None = None  # all workers call it together
    monitor_every: int = 1
    untrained: Mapping[str, float] = field(default_factory=dict)  # the history's row of step 0
    settings: Mapping[str, Any] = field(default_factory=dict)  # the node's, for TensorBoard
    _has_complained: bool = False

    def run(self) -> dict[str, float]:
        """Trains on from the newest checkpoint. The chief gets the metrics."""
        worker, plan, schedule = self.worker, self.plan, self.plan.schedule
        stepper = Stepper(self.task, schedule, plan.steps, worker.device, worker.precision)
        checkpoints = Checkpoints(self.folder / "checkpoints", self.checkpoint.keep, self.about)
        state = self._resume(checkpoints, stepper)
        first, last = state.step, math.ceil(plan.steps * self.budget)
        micro_batches = self._start(stepper, range(first, last))
        meter, tensorboard = (
            Meter(worker, schedule.batch),
            TensorBoardLog(self.tensorboard, first + 1, self.settings),
        )
        micro_batches = meter.timed(micro_batches)

        saved_at = time.monotonic()
        while state.step < last:
            seeds = plan.dropout_seeds(state.step, worker.rank, worker.world)
            meter.add(stepper(state.step, micro_batches, seeds))
            state.step += 1
            worker.journal.update("training", state.step, last, _detail(state))
            overdue = time.monotonic() - saved_at > self.checkpoint.every_seconds
            overdue, stop = worker.from_chief((overdue, worker.journal.stop_requested))
            save = (
                overdue
                or stop
                or state.step == last
                or state.step % self.checkpoint.every_steps == 0
            )
            watch = self.monitor is not None and (
                state.step == last or state.step % self.monitor_every == 0
            )
            if save or watch or state.step == first + 1 or state.step % self.log_every == 0:
                self._log(state, meter.row(), watch, checkpoints, tensorboard)
                if save and worker.is_chief:
                    checkpoints.save(stepper, state)
                    worker.journal.checkpointed(state.step)
                    tensorboard.flush()
                    saved_at = time.monotonic()
                meter.restart()
            if stop:
                worker.from_chief(None)  # no worker leaves before the checkpoint is written
                raise Interrupted
        self._share_statistics()
        return self._summary(state, first) if worker.is_chief else {}

    def _start(self, stepper: Stepper, steps: range) -> Iterator[Batch]:
        """Sets the stream going, and chooses between the eager and the compiled pass."""
        worker, slots = self.worker, self.plan.slots(self.worker.rank, self.worker.world)
        micro_batches = on_device(self.samples(steps, slots, worker.mapper), worker.device)
        if not (worker.compile and steps):
            stepper.use(stepper.eager)
            return micro_batches
        batch = next(micro_batches)
        passes = len(steps) * len(slots) // self.plan.schedule.micro_batch
        stepper.use(choose_pass(stepper.eager, batch, passes, worker))
        return chain([batch], micro_batches)

    def _resume(self, checkpoints: Checkpoints, stepper: Stepper) -> State:
        worker = self.worker
        state = (
            checkpoints.load_newest(stepper, worker.journal.note) if worker.is_chief else State()
        )
        step = worker.from_chief(state.step)
        if step:
            state = state if worker.is_chief else checkpoints.load(step, stepper)
            worker.journal.note(f"Going on from the checkpoint of step {step}.")
            worker.journal.checkpointed(step)
        worker.undecodable |= state.undecodable
        state.undecodable = worker.undecodable
        return state

    def _log(
        self,
        state: State,
        row: dict[str, float],
        watch: bool,
        checkpoints: Checkpoints,
        tensorboard: TensorBoardLog,
    ) -> None:
        worker = self.worker
        if worker.is_chief and not math.isfinite(row["loss"]):
            raise UserError(
                f"The loss became {row['loss']} by step {state.step}, so lower the learning rate; "
                f"{checkpoints.what_is_kept()}."
            )
        if watch and self.monitor is not None:
            self._share_statistics()
            row |= self.monitor()
            self.task.train()
        worker.pool_undecodable()
        if worker.is_chief:
            if len(state.history) == MOST_ROWS:
                del state.history[1::2]
            state.history.append({"step": state.step, **row})
            rate = self.plan.schedule.lr_at(state.step - 1, self.plan.steps)
            tensorboard.add({"step": state.step, "learning_rate": rate, **row})
            self._mention_starvation(state)

    def _share_statistics(self) -> None:
        """Each worker keeps its own BatchNorm statistics, but all must evaluate with the same."""
        buffers = list(self.task.buffers())
        for ours, chiefs in zip(
            buffers, self.worker.from_chief([b.cpu() for b in buffers]), strict=True
        ):
            ours.copy_(chiefs)

    def _mention_starvation(self, state: State) -> None:
        """Once, as soon as it has lasted for some rows."""
        waiting = [row["data_wait"] for row in state.history[1:][-STARVED_ROWS:]]
        if (
            not self._has_complained
            and len(waiting) == STARVED_ROWS
            and statistics.mean(waiting) > STARVED
        ):
            self._has_complained = True
            remedy = "use runtime=local" if self.worker.mapper is map else "add CPUs for decoding"
            self.worker.journal.note(
                f"Training waits for data {statistics.mean(waiting):.0%} of the time. Give this "
                f"node a `cache` ancestor if it has none, or else {remedy}."
            )

    def _summary(self, state: State, resumed_from: int) -> dict[str, float]:
        start = [{"step": 0, **self.untrained}] if self.untrained else []
        history = {"format_version": HISTORY_VERSION, "rows": start + state.history}
        (self.folder / HISTORY_FILE).write_json(history)
        metrics = dict(state.history[-1])
        for name in ("clips_per_second", "data_wait"):  # the first row holds the start-up
            metrics[name] = statistics.median(
                row[name] for row in state.history[1:] or state.history
            )
        metrics["loss"] = metrics.pop("last_loss")
        return {"steps": metrics.pop("step"), "resumed_from_step": resumed_from, **metrics}


def _detail(state: State) -> str:
    return f"loss {state.history[-1]['loss']:.3f}" if state.history else ""
