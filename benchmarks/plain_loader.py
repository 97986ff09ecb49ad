"""Training samples as one would load them with DataLoader, torchcodec and torchvision.

It runs among the peers. It is spared what it can be: frames are counted beforehand, seeking is
approximate, and clips stay uint8 until they reach the device.
"""

from collections import deque

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchcodec.decoders import VideoDecoder
from torchvision.transforms import v2

from benchmarks.plain_csj import nine_clips
from csj_ray.methods.csj.puzzle import sample_puzzle
from csj_ray.methods.csj.targets import describe

FRAMES, STRIDE, SIZE, GRID = 16, 4, (128, 171), (16, 28, 28)
CROP = v2.Compose([v2.Resize(SIZE), v2.RandomCrop(112), v2.RandomHorizontalFlip()])
JITTER = v2.ColorJitter(0.5, 0.5, 0.5, 0.25)

Videos = list[tuple[str, int]]  # each one's path, and its number of frames


class Clips(Dataset):
    """Goes round the videos, with starts that spread evenly over each."""

    def __init__(self, videos: Videos, count: int, task: str) -> None:
        self.videos, self.count, self.task = videos, count, task

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> dict[str, Tensor | np.ndarray | int]:
        path, frames = self.videos[index % len(self.videos)]
        place = (index // len(self.videos) + 0.5) / -(-self.count // len(self.videos))
        start = int(place * max(frames - (FRAMES - 1) * STRIDE, 1))
        wanted = [min(start + STRIDE * frame, frames - 1) for frame in range(FRAMES)]
        clip = CROP(VideoDecoder(path, seek_mode="approximate").get_frames_at(wanted).data)
        if self.task == "finetune":
            clip = JITTER(clip) if torch.rand(()) < 0.3 else clip
            return {"clips": clip.transpose(0, 1), "label": index % 3}
        raw, jittered = (torch.stack([JITTER(frame) for frame in clip], 1) for _ in range(2))
        puzzle = sample_puzzle(GRID, 4, np.random.default_rng(index))
        orders = [torch.from_numpy(order) for order in puzzle.orders]
        return {"clips": nine_clips(raw, jittered, orders), **describe(puzzle)}


def load(videos: Videos, count: int) -> None:
    deque(DataLoader(Clips(videos, count, "pretrain"), batch_size=8, num_workers=1), 0)
