"""A backbone with its pre-processing: what evaluation runs, and what users take away."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig
from csj_ray.evaluation.inputs import open_video
from csj_ray.evaluation.sources import Source, read_weights
from csj_ray.models.r2d3d import R2D3D
from csj_ray.parallel import Mapper
from csj_ray.sampling.augment import Pixels
from csj_ray.sampling.clips import Windows, covering_windows, crop_corners, even_windows
from csj_ray.sampling.views import Part, Unreadable, load_views
from csj_ray.training.step import autocast, to_device
from csj_ray.video import BrokenVideo, Video

# Crops share a pass up to this size. On a CPU, a larger one is slower and takes gigabytes.
PIXELS_IN_A_PASS = {"cpu": 1_700_000, "gpu": 13_000_000}


@dataclass(frozen=True)
class Views:
    """Which clips stand for a video."""

    clips: int | None = 10  # evenly spaced; None covers the video with half-overlapping ones
    crops: int = 1  # or 10: the centre and the corners, each also flipped

    def windows(self, clip: ClipConfig, video: Video) -> Windows:
        return (
            even_windows(video, clip, self.clips) if self.clips else covering_windows(video, clip)
        )


class Encoder(nn.Module):
    def __init__(self, backbone: R2D3D, clip: ClipConfig, precision: str = "fp32") -> None:
        super().__init__()
        self.backbone, self.clip, self.precision = backbone, clip, precision
        self.pixels = Pixels().to(backbone.conv1.weight.device)

    @property
    def device(self) -> torch.device:
        return self.pixels.scale.device

    def forward(self, clips: Tensor) -> Tensor:
        """(N, T, H, W, 3) RGB from 0 to 255, usually uint8, to (N, C) features."""
        features: Tensor = self.backbone(self.pixels(clips))
        return features

    def embed(self, path: Source, clips: int = 10) -> Tensor:
        """(C,): the mean feature of evenly spaced clips of a video file."""
        return self.encode_file(path, Views(clips)).mean(0)

    def encode_file(self, path: Source, views: Views, mapper: Mapper = map) -> Tensor:
        """(views, C)."""
        video = open_video(path)
        ((_, features),) = self.encode_videos([(0, video)], views, mapper)
        if isinstance(features, Unreadable):
            raise BrokenVideo(video.file, features.reason)
        return features

    def encode_videos(
        self, videos: Iterable[tuple[int, Video]], views: Views, mapper: Mapper = map
    ) -> Iterator[tuple[int, Tensor | Unreadable]]:
        """The (views, C) features of each numbered video. No pass mixes two videos, so a video's
        features do not depend on how videos are shared out."""
        windows_of = partial(views.windows, self.clip)
        parts = load_views(videos, windows_of, self.clip, views.crops == 1, mapper)
        for row, its_parts in groupby(parts, lambda part: part.row):
            features = []
            for part in its_parts:
                if isinstance(part, Unreadable):
                    yield row, part
                    break
                features += self.encode_part(part, views.crops)
            else:
                yield row, torch.cat(features)

    @torch.no_grad()
    def encode_part(self, part: Part, crops: int) -> list[Tensor]:
        """The (windows, C) features of each crop."""
        self.eval()
        frames = self.pixels(to_device(part.frames, self.device))
        size = self.clip.size
        corners = crop_corners(frames.shape[1], frames.shape[2], size)[: (crops + 1) // 2]
        cut = [frames[:, top : top + size, left : left + size] for top, left in corners]
        cut += [crop.flip(2) for crop in cut] if crops > 1 else []
        # The evenly spaced clips of a short video are partly the same.
        distinct = np.unique(part.windows, axis=0, return_inverse=True)
        windows, places = (to_device(array, self.device) for array in distinct)
        pixels = PIXELS_IN_A_PASS["cpu" if self.device.type == "cpu" else "gpu"]
        at_once = max(pixels // (windows.numel() * size**2), 1)
        features = []
        # Shapes change from video to video, so cuDNN's search for kernels would never end.
        with (
            autocast(self.device, self.precision),
            torch.backends.cudnn.flags(enabled=True, benchmark=False),
        ):
            for first in range(0, len(cut), at_once):
                group = cut[first : first + at_once]
                shifted = [windows + index * len(frames) for index in range(len(group))]
                found = self.backbone.encode_windows(torch.cat(group), torch.cat(shifted))
                features += [crop[places] for crop in found.split(len(windows))]
        return features


def load_encoder(
    path: Source, device: str | torch.device = "cpu", node: str | None = None
) -> Encoder:
    """Loads an encoder, in evaluation mode, from a file, a node's folder or a run's output."""
    weights = read_weights(path, node)
    return Encoder(weights.backbone(), weights.clip).to(device).eval()
