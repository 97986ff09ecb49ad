"""A feature for each video, with torchcodec, torchvision and the plain network, among the peers."""

import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torchcodec.decoders import VideoDecoder
from torchvision.transforms import v2

from benchmarks.plain_csj import PlainBackbone
from benchmarks.plain_loader import FRAMES, STRIDE
from benchmarks.plain_training import DEVICE, LAYOUT, normalised
from csj_ray.config.network import ModelConfig

CROP = v2.Compose([v2.Resize(128), v2.CenterCrop(112)])


def _ten_clips(path: str) -> Tensor:
    """(10, 3, T, H, W). A frame that clips share is decoded once."""
    decoder = VideoDecoder(path, seek_mode="approximate")
    last = max(len(decoder) // STRIDE - FRAMES - 1, 0)  # headers may overstate the length
    windows = STRIDE * (torch.linspace(0, last, 10).long()[:, None] + torch.arange(FRAMES))
    wanted, places = windows.clamp(max=len(decoder) - STRIDE).unique(return_inverse=True)
    return CROP(decoder.get_frames_at(wanted).data)[places].transpose(1, 2)


@torch.inference_mode()
def embed(paths: list[str]) -> list[list[float]]:
    network = PlainBackbone(ModelConfig()).to(DEVICE, memory_format=LAYOUT).eval()
    workers, features = max(torch.get_num_threads() - 1, 1), []
    for clips in DataLoader(paths, None, num_workers=workers, collate_fn=_ten_clips):
        maps = network(normalised(clips.to(DEVICE)).contiguous(memory_format=LAYOUT))
        features.append(maps[-1].mean((0, 2, 3, 4)).tolist())
    return features
