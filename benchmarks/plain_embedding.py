"""Features with torchcodec and a plain network, among the peers. It takes the clips that we do.

A frame that clips share is decoded once. `interpolate` resizes quicker than torchcodec does.
"""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from torch.utils.data import DataLoader
from torchcodec.decoders import VideoDecoder

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
MEAN, STD = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=DEVICE)
WINDOWS_AT_ONCE, CLIPS_IN_A_PASS = 30, 10

Clips = tuple[Tensor, Tensor]  # (F, H, W, 3) distinct frames, and (N, T) indices into them


def _clips(decoder: VideoDecoder, windows: Tensor, short_side: int, size: int) -> Clips:
    wanted, places = windows.unique(return_inverse=True)
    shape = decoder.metadata.height, decoder.metadata.width
    height, width = (round(side * short_side / min(shape)) for side in shape)
    top, left, crops = (height - size) // 2, (width - size) // 2, []
    for some in wanted.split(16):
        frames = decoder.get_frames_at(some).data
        frames = F.interpolate(frames, (height, width), mode="bilinear", antialias=True)
        crops.append(frames[..., top : top + size, left : left + size].movedim(1, -1))
    return torch.cat(crops), places


def _ten_clips(video: tuple[str, int], frames: int, stride: int, *sizes: int) -> Clips:
    path, count = video
    last = max((count - 1) // stride + 1 - frames, 0)
    windows = stride * (torch.linspace(0, last, 10).round().long()[:, None] + torch.arange(frames))
    decoder = VideoDecoder(path, seek_mode="approximate")
    return _clips(decoder, windows.clamp(max=min(count, len(decoder)) - 1), *sizes)


def _loaded(items: list, load: Callable[..., Clips]) -> Iterator[Clips]:
    """Normalised, on the device."""
    workers = max(torch.get_num_threads() - 1, 1)
    loader = DataLoader(
        items, None, num_workers=workers, collate_fn=load, multiprocessing_context="fork"
    )
    for frames, places in loader:
        yield frames.to(DEVICE).float().sub_(MEAN).div_(STD), places


def _r2d3d(encoder: str) -> Callable[[Tensor], Tensor]:
    from benchmarks.plain_csj import PlainBackbone
    from csj_ray.config.network import ModelConfig

    network, tensors = PlainBackbone(ModelConfig()), load_file(encoder)
    network.load_state_dict(
        {n: tensors[f"backbone.{n}"].reshape(t.shape) for n, t in network.state_dict().items()}
    )
    network.to(DEVICE, memory_format=torch.channels_last_3d).eval()
    return lambda clips: network(clips.movedim(-1, 1))[-1].mean((2, 3, 4))


@torch.inference_mode()
def embed(encoder: str, videos: list[tuple[str, int]]) -> list[list[float]]:
    network, loaded = _r2d3d(encoder), _loaded(videos, lambda v: _ten_clips(v, 16, 4, 128, 112))
    return [network(frames[places]).mean(0).tolist() for frames, places in loaded]


@torch.inference_mode()
def embed_windows(encoder: str, path: str, starts: list[int]) -> list[list[float]]:
    """A clip from each of these frames."""

    def load(windows: Tensor) -> Clips:
        return _clips(VideoDecoder(path, seek_mode="approximate"), windows, 128, 112)

    network, windows = _r2d3d(encoder), torch.tensor(starts)[:, None] + 4 * torch.arange(16)
    return [
        feature
        for frames, places in _loaded(list(windows.split(WINDOWS_AT_ONCE)), load)
        for some in places.split(CLIPS_IN_A_PASS)
        for feature in network(frames[some]).tolist()
    ]


@torch.inference_mode()
def embed_frames(model: str, videos: list[tuple[str, int]], shares: bool) -> list[list[float]]:
    """With an image model. If it `shares`, a frame of several clips also passes through it once."""
    from transformers import AutoModel

    network, found = AutoModel.from_pretrained(model).to(DEVICE).eval(), []

    def features(frames: Tensor) -> Tensor:
        passes = frames.movedim(-1, 1).split(8)
        return torch.cat([network(some).pooler_output for some in passes])

    for frames, places in _loaded(videos, lambda video: _ten_clips(video, 4, 8, 256, 224)):
        each = features(frames)[places.flatten()] if shares else features(frames[places.flatten()])
        found.append(each.mean(0).tolist())
    return found
