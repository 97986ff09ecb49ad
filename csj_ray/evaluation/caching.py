"""An encoder that computes a frozen network's features once, for all nodes and runs.

An image model's are kept for each frame, so that any clips and any temporal stages share them.
Another network's are kept for each clip.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from csj_ray.config.network import ClipConfig
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.passes import in_passes
from csj_ray.models.backbone import Backbone
from csj_ray.models.published.backbones import ImageModel
from csj_ray.models.tensor_file import raw_bytes
from csj_ray.parallel import Mapper
from csj_ray.plugins import source_hash
from csj_ray.sampling.clips import Windows, frame_spec
from csj_ray.sampling.feature_store import FeatureStore
from csj_ray.sampling.views import WINDOWS_IN_A_PART, Unreadable
from csj_ray.storage import Location
from csj_ray.training.prefetch import on_host, to_device
from csj_ray.video import Video

Numbered = Iterable[tuple[int, Video]]
Encoded = Iterator[tuple[int, Tensor | Unreadable]]


class CachingEncoder(Encoder):
    """It gives what `Encoder` gives. Only the centre crop is cached."""

    def __init__(
        self, backbone: Backbone, clip: ClipConfig, precision: str, cache: Location
    ) -> None:
        super().__init__(backbone, clip, precision)
        self.cache = cache

    def clip_store(self) -> FeatureStore:
        """For the weights as they are now."""
        about, tensors = asdict(self.backbone.config), self.backbone.state_dict().values()
        return self._store(about, tensors, self.backbone.features)

    def frame_stores(self) -> list[FeatureStore]:
        """One for each part of what an image model's `per_frame` gives."""
        assert isinstance(self.backbone, ImageModel)
        return [self._store(*part) for part in self.backbone.frame_parts()]

    def encode_videos(self, videos: Numbered, views: Views, mapper: Mapper = map) -> Encoded:
        if views.crops > 1:
            return super().encode_videos(videos, views, mapper)
        windows_of = partial(views.windows, self.clip)
        if isinstance(self.backbone, ImageModel):
            return self._from_frames(videos, windows_of, mapper)
        store, plain = self.clip_store(), Encoder(self.backbone, self.clip, self.precision)
        return (
            (row, found if isinstance(found, Unreadable) else _read([store], found, windows_of))
            for row, found in _filled([store], plain, videos, windows_of, mapper)
        )

    def _from_frames(
        self, videos: Numbered, windows_of: Callable[[Video], Windows], mapper: Mapper
    ) -> Encoded:
        def frames_of(video: Video) -> Windows:
            return np.unique(windows_of(video))[:, None]

        def volumes() -> Iterator[tuple[int, Tensor]]:
            for row, video in _filled(stores, by_frame, videos, frames_of, mapper):
                if isinstance(video, Unreadable):
                    unreadable.append((row, video))
                    continue
                frames = _read(stores, video, frames_of).to(self.device)
                places = np.searchsorted(frames_of(video)[:, 0], windows_of(video))
                for some in to_device(places, self.device).split(WINDOWS_IN_A_PART):
                    yield row, frames[some]

        self.eval()
        stores, unreadable = self.frame_stores(), list[tuple[int, Unreadable]]()
        by_frame = _FrameEncoder(self.backbone, self.clip, self.precision)
        found = on_host(in_passes(self._clip_pass, volumes(), self._pass_sizes()[0]))
        for row, pieces in groupby(found, itemgetter(0)):
            yield row, torch.cat([features for _, features in pieces])
        yield from unreadable

    def _store(
        self, about: Any, tensors: Iterable[Tensor], width: int, dtype: str = "float32"
    ) -> FeatureStore:
        pixels = [asdict(frame_spec(self.clip)), self.clip.size]
        digest = hashlib.sha256(
            json.dumps([about, pixels, self.precision, self.device.type], sort_keys=True).encode()
        )
        digest.update((source_hash(self.backbone.config.plugins) or "").encode())
        for tensor in tensors:
            digest.update(raw_bytes(tensor.detach().cpu().contiguous()))
        return FeatureStore.of(self.cache, digest.hexdigest()[:32], width, dtype)


class _FrameEncoder(Encoder):
    """Gives `per_frame` of windows of one frame."""

    def _clip_pass(self, volumes: Tensor) -> Tensor:
        return volumes[:, 0].float()


@dataclass(frozen=True)
class _Lacking(Views):
    of: dict[int, Windows] = field(default_factory=dict)  # by the id of the video

    def windows(self, clip: ClipConfig, video: Video) -> Windows:
        return self.of.pop(id(video))


def _filled(
    stores: Sequence[FeatureStore],
    encoder: Encoder,
    videos: Numbered,
    windows_of: Callable[[Video], Windows],
    mapper: Mapper,
) -> Iterator[tuple[int, Video | Unreadable]]:
    """Each video, once the stores hold its windows. Those that needed no work come last."""
    asked: dict[int, tuple[Video, Windows]] = {}
    lacking, complete = _Lacking(), list[tuple[int, Video]]()

    def incomplete() -> Numbered:
        for row, video in videos:
            windows = np.unique(windows_of(video), axis=0)
            is_there = np.all([store.has(video, windows) for store in stores], axis=0)
            if is_there.all():
                complete.append((row, video))
            else:
                asked[row] = video, windows[~is_there]
                lacking.of[id(video)] = windows[~is_there]
                yield row, video

    for row, features in encoder.encode_videos(incomplete(), lacking, mapper):
        video, windows = asked.pop(row)
        if isinstance(features, Unreadable):
            yield row, features
            continue
        parts = features.split([store.width for store in stores], 1)
        for store, part in zip(stores, parts, strict=True):
            store.write(video, windows, part.numpy())
        yield row, video
    yield from complete


def _read(
    stores: Sequence[FeatureStore], video: Video, windows_of: Callable[[Video], Windows]
) -> Tensor:
    windows = windows_of(video)
    return torch.cat([torch.from_numpy(s.read(video, windows)).float() for s in stores], 1)
