"""Pretraining and fine-tuning from the plain loader and the plain network, among the peers."""

import time
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader

from benchmarks.plain_csj import PlainBackbone, PlainCsj
from benchmarks.plain_loader import Clips, Videos
from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.training import Schedule
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.models.backbone import Backbone
from csj_ray.training.step import Stepper
from csj_ray.training.task import Batch, Measures, Task

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
LAYOUT = torch.channels_last_3d


def normalised(clips: Tensor) -> Tensor:
    mean, std = (
        255 * torch.tensor(values, device=clips.device).view(3, 1, 1, 1)
        for values in (Backbone.mean, Backbone.std)
    )
    return clips.float().sub_(mean).div_(std)


class Pretrain(PlainCsj):
    def __init__(self) -> None:
        super().__init__(ModelConfig(), CsjConfig(), ClipConfig())
        self.use_layout(LAYOUT)

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        return super().forward({**batch, "nine": normalised(batch["clips"])})


class Finetune(Task):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = PlainBackbone(ModelConfig()).to(memory_format=LAYOUT)
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(512, 3))

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        maps = self.backbone(normalised(batch["clips"]).contiguous(memory_format=LAYOUT))
        return F.cross_entropy(self.head(maps[-1].mean((2, 3, 4))), batch["label"]), {}


@cache
def _stepper(task: str, precision: str) -> Stepper:
    torch.backends.cudnn.benchmark = True
    network = Pretrain() if task == "pretrain" else Finetune()
    return Stepper(network, Schedule(), 1000, DEVICE, precision)


def clips_per_second(task: str, videos: Videos, precision: str, batch: int, steps: int) -> float:
    """Over all steps but the first."""
    stepper, ends = _stepper(task, precision), []
    workers = max(torch.get_num_threads() - 1, 1)
    options = {"num_workers": workers, "pin_memory": DEVICE.type == "cuda"}
    for tensors in DataLoader(Clips(videos, batch * steps, task), batch, **options):
        moved = {name: tensor.to(DEVICE, non_blocking=True) for name, tensor in tensors.items()}
        stepper(0, [moved], [0])["loss"].cpu()
        ends.append(time.perf_counter())
    return batch * (steps - 1) / (ends[-1] - ends[0])
