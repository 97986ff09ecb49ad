import pytest
import torch
from torch import nn

from csj_ray.config.training import Schedule
from csj_ray.training.step import Stepper
from csj_ray.training.task import Task
from tests.running import PRETRAIN, assert_same_bits, checkpoint_steps, run, trained_weights


class Slope(Task):
    """Each of its two weights starts at 1, and has a constant gradient."""

    def __init__(self, gradient):
        super().__init__()
        self.matrix, self.bias = nn.Parameter(torch.ones(1, 1)), nn.Parameter(torch.ones(1))
        self.gradient = gradient

    def forward(self, batch):
        return self.gradient * (self.matrix.sum() + self.bias.sum()), {}


def stepped(gradient, steps=1, **settings):
    """The rate of each step, and the two weights after the last."""
    task, rates = Slope(gradient), []
    stepper = Stepper(task, Schedule(lr=0.1, **settings), steps, torch.device("cpu"), "fp32")
    for step in range(steps):
        stepper(step, [{}], [0])
        rates.append(stepper.optimizer.param_groups[0]["lr"])
    return rates, [task.matrix.item(), task.bias.item()]


def test_the_rate_follows_a_cosine_after_any_warm_up():
    assert stepped(1, 4)[0] == pytest.approx([0.1, 0.0853553, 0.05, 0.0146447], abs=1e-7)
    warmed = stepped(1, 4, warmup_steps=2)[0]
    assert warmed == pytest.approx([0.1 / 3, 0.0853553 * 2 / 3, 0.05, 0.0146447], abs=1e-7)


@pytest.mark.parametrize(
    ("gradient", "settings", "weights"),
    [
        (0, {"weight_decay": 0.5}, [0.9, 0.9]),  # Adam takes the decay for a gradient
        (0, {"weight_decay": 0.5, "optimizer": "adamw"}, [0.95, 0.95]),
        (
            0,
            {"weight_decay": 0.5, "optimizer": "adamw", "decay_norms_and_biases": False},
            [0.95, 1],
        ),
        (2, {"weight_decay": 0, "optimizer": "sgd", "momentum": 0.5}, [0.7, 0.7]),
        (
            200,
            {"weight_decay": 0, "optimizer": "sgd", "momentum": 0.5, "clip_grad_norm": 2**0.5},
            [0.85, 0.85],
        ),
    ],
)
def test_one_step(gradient, settings, weights):
    assert stepped(gradient, **settings)[1] == pytest.approx(weights, abs=1e-5)


@pytest.mark.parametrize("name", ["adamw", "sgd"])
def test_each_optimiser_resumes_exactly(name, tmp_path):
    words = [*PRETRAIN, f"train.optimizer={name}", "train.decay_norms_and_biases=false"]
    words += ["train.warmup_steps=3", "train.max_steps=4", "checkpoint.every_steps=2"]
    folder = tmp_path / run(tmp_path, *words)["pretrain"]["folder"]
    unbroken = trained_weights(tmp_path)
    for file in (folder / "result.json", max(folder.glob("checkpoints/step-*"))):
        file.unlink()
    assert checkpoint_steps(tmp_path) == [2]
    assert run(tmp_path, *words)["pretrain"]["metrics"]["resumed_from_step"] == 2
    assert_same_bits(trained_weights(tmp_path), unbroken)
