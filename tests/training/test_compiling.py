"""The compiled pass. Inductor takes a minute a task on a CPU, so quick tests only trace."""

import copy
from functools import partial

import pytest
import torch
from torch import distributed, multiprocessing

from csj_ray.config.training import Schedule
from csj_ray.training import choice, compiling
from csj_ray.training.compiling import CompiledPass
from csj_ray.training.journal import Journal
from csj_ray.training.step import EagerPass, Stepper
from csj_ray.training.trial import try_compiling
from csj_ray.training.worker import Worker
from tests.features import needs_kind
from tests.running import PRETRAIN, TINY, assert_same_bits, run, trained_weights
from tests.training.tasks import TASKS, make_task, micro_batches

CPU, COMPILE = torch.device("cpu"), torch.compile
UNDER_INDUCTOR = [
    name if name == "finetune" else pytest.param(name, marks=pytest.mark.slow) for name in TASKS
]


class Notes(Journal):
    def __init__(self):
        super().__init__()
        self.text = ""

    def note(self, text):
        self.text += text


def compile_with(monkeypatch, backend):
    def compile_(function, options, **settings):
        return COMPILE(function, backend=backend, **settings)

    monkeypatch.setattr(torch, "compile", compile_)


def plant(monkeypatch, spoil):
    """Makes the compiled pass the eager one, with its outputs spoilt."""
    both_passes = compiling._both_passes
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr(compiling, "_both_passes", lambda *a: spoil(both_passes(*a)))


def scaled(outputs, index, factor):
    gradients = list(outputs.gradients)
    gradients[index] = gradients[index] * factor
    return outputs._replace(gradients=gradients)


def gradients_of_a_step(task, batches, seeds, device, network_of):
    """What the optimiser is given, and the measures."""
    stepper, seen = Stepper(task, Schedule(), 10, device, "fp32"), []
    stepper.use(network_of(stepper.eager))
    stepper.optimizer.step = lambda: seen.append(
        torch.cat([w.grad.flatten() for w in task.parameters() if w.grad is not None])
    )
    tallies = stepper(0, batches, seeds)
    return seen[0], tallies


@pytest.mark.parametrize("name", TASKS)
def test_every_task_is_one_graph_throughout_training(name, monkeypatch):
    graphs, calls = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return lambda *inputs: calls.append(1) or graph(*inputs)

    compile_with(monkeypatch, backend)
    batches, eager = micro_batches(name, 6), EagerPass(make_task(name), CPU, "fp32")
    compiled = CompiledPass(eager, batches[0])
    for batch in batches:
        compiled(batch)[0].backward()
        eager.eval().train()  # as the monitor does
    assert (len(graphs), len(calls)) == (1, 6)


@needs_kind("segmentation")
@pytest.mark.parametrize("name", ["segment", "tune"])
def test_padding_changes_neither_the_loss_nor_its_gradients(name):
    task = make_task(name).eval()  # dropout's masks follow the shape
    for batch in micro_batches(name, 3):
        plain, padded = (
            (loss, measures, torch.autograd.grad(loss, list(task.parameters())))
            for loss, measures in (task(batch), task(task.padded(batch)))
        )
        torch.testing.assert_close(padded, plain, rtol=1e-3, atol=1e-4)


def one_of_two_workers(rank, name, device, folder):
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    task, batches = make_task(name), micro_batches(name, 4, device)
    padded, mine = [task.padded(batch) for batch in batches], slice(2 * rank, 2 * rank + 2)
    alone, _ = gradients_of_a_step(copy.deepcopy(task), padded, range(4), device, lambda e: e)
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    worker = Worker(journal=Notes(), rank=rank, world=2, compile=True)

    def chosen(eager):
        if rank:  # the second worker finds its kernels in Inductor's cache
            distributed.barrier()
        else:
            try_compiling(eager, batches[0], 0)
            distributed.barrier()
        network = choice.choose_pass(eager, batches[2 * rank], 2, worker)
        assert isinstance(network, CompiledPass), worker.journal.text
        return network

    together, _ = gradients_of_a_step(task, batches[mine], range(4)[mine], device, chosen)
    assert (together - alone).norm() < 0.01 * alone.norm()
    distributed.destroy_process_group()


@pytest.mark.parametrize("name", UNDER_INDUCTOR)
def test_two_compiled_workers_that_accumulate_get_the_eager_gradients(
    name, device, tmp_path, monkeypatch
):
    """They exchange through gloo, since NCCL would want a GPU for each."""
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")  # a pool would import torch again
    multiprocessing.spawn(one_of_two_workers, (name, device, tmp_path), nprocs=2)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("name", TASKS)
def test_replays_take_new_batches_and_seeds_and_accumulate(name, device):
    task, batches = make_task(name), micro_batches(name, 4, device)
    padded, compiled = [task.padded(b) for b in batches], partial(CompiledPass, batch=batches[0])
    eager = gradients_of_a_step(copy.deepcopy(task), padded, range(4), device, lambda e: e)
    replayed = gradients_of_a_step(task, batches, range(4), device, compiled)
    assert (replayed[0] - eager[0]).norm() < 0.02 * eager[0].norm()
    torch.testing.assert_close(replayed[1]["loss"], eager[1]["loss"], rtol=1e-3, atol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda outputs: outputs, None),
        (lambda outputs: outputs._replace(loss=1.2 * outputs.loss), "its loss"),
        (partial(scaled, index=0, factor=-1), "gradient of backbone.conv1.weight"),
        (partial(scaled, index=-1, factor=1.3), "gradient of head.bias"),
        (partial(scaled, index=5, factor=torch.nan), "off by nan"),
        (lambda outputs: 1 / 0, "failed (ZeroDivisionError"),
    ],
)
def test_the_trial_finds_a_planted_fault_and_leaves_no_trace(
    spoil, fault, precision, device, monkeypatch
):
    plant(monkeypatch, spoil)
    eager = EagerPass(make_task("finetune"), device, precision)
    before, (batch,) = copy.deepcopy(eager.state_dict()), micro_batches("finetune", 1, device)
    compiled, trial = try_compiling(eager, batch, 1.0)
    assert (compiled is None and fault in trial.fault) if fault else trial.fault is None
    assert_same_bits(eager.state_dict(), before)
    assert all(weight.grad is None for weight in eager.parameters())


def test_the_trial_finds_statistics_that_are_not_kept(monkeypatch):
    def forgetful(function, **_):
        def forward(batch):
            function.__self__.task.backbone.bn1.momentum = 0.0
            return function(batch)

        return forward

    monkeypatch.setattr(torch, "compile", forgetful)
    eager = EagerPass(make_task("finetune"), CPU, "fp32")
    assert "bn1.running_mean" in try_compiling(eager, *micro_batches("finetune", 1), 1.0)[1].fault


@pytest.mark.parametrize(
    ("passes", "seconds", "others", "said"),
    [
        (10**6, 0.5, (0.5, None), "runs compiled"),
        (100, 0.5, (0.5, None), "too short"),
        (10**6, 2.0, (0.5, None), "eagerly, which is quicker"),
        (10**6, 0.5, (2.0, None), "eagerly, which is quicker"),
        (10**6, 0.5, (0.5, "is wrong"), "on worker 1 the compiled one is wrong"),
    ],
)
def test_auto_keeps_what_is_right_and_quicker_on_all_workers(
    passes, seconds, others, said, monkeypatch
):
    eager, compiled, trial = object(), object(), partial(choice.Trial, 1.0)
    monkeypatch.setattr(choice, "time_pass", lambda *_: 1.0)
    monkeypatch.setattr(choice, "try_compiling", lambda *_: (compiled, trial(seconds)))
    worker = Worker(journal=Notes(), world=2, compile="auto")
    worker.from_all = lambda ours: [ours, 1.0 if ours == 1.0 else trial(*others)]
    chosen = choice.choose_pass(eager, {}, passes, worker)
    assert said in worker.journal.text and chosen is (compiled if "runs c" in said else eager)


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_run_with_a_monitor_ends_as_the_eager_one(is_sound, tmp_path, monkeypatch, capsys):
    words = [*PRETRAIN, "train.max_steps=4", "monitor.videos=16", "monitor.every_steps=2"]
    run(tmp_path / "eager", *words)
    plant(monkeypatch, partial(scaled, index=0, factor=1 if is_sound else 3))
    run(tmp_path / "tried", *words, "compute.compile=true")
    assert ("runs compiled" if is_sound else "compiled one is wrong") in capsys.readouterr().err
    assert_same_bits(trained_weights(tmp_path / "tried"), trained_weights(tmp_path / "eager"))


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_compiled_run_learns_on_a_gpu(device, tmp_path, capsys):
    words = ["finetune", *TINY, "finetune.max_steps=400", "compute.compile=true"]
    assert run(tmp_path, *words)["finetune"]["metrics"]["loss"] < 1.5
    assert "runs compiled" in capsys.readouterr().err
