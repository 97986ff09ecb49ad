"""Features along a long video, and the actions that a trained segmenter finds in it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from csj_ray.config.network import ClipConfig
from csj_ray.datasets.names import Integers
from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.inputs import open_video
from csj_ray.models.weights import Weights
from csj_ray.parallel import Mapper
from csj_ray.sampling.clips import Windows
from csj_ray.sampling.views import Unreadable
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.config import TcnConfig
from csj_ray.tasks.segmentation.data.frame_labels import Runs
from csj_ray.tasks.segmentation.mstcn import MSTCN
from csj_ray.tasks.segmentation.sliding_clips import SlidingClips, nearest
from csj_ray.video import BrokenVideo, Video
from csj_ray.video.resampling import frame_times

KIND = "segmenter"


@dataclass(frozen=True)
class Segment:
    label: str
    start: float  # seconds from the first frame
    end: float


@dataclass(frozen=True)
class _Along(Views):
    fps: float = 15.0

    def windows(self, clip: ClipConfig, video: Video) -> Windows:
        return SlidingClips(video, clip, self.fps).windows


def segmenter_weights(encoder: Encoder, head: MSTCN, classes: Sequence[str], fps: float) -> Weights:
    about = {"kind": KIND, "classes": list(classes), "fps": fps, "tcn": asdict(head.config)}
    return Weights.of(encoder.backbone, encoder.clip, head, **about)


def segment_video(
    weights: Weights,
    file: Location | Video,
    device: str | torch.device = "cpu",
    precision: str = "fp32",
) -> list[Segment]:
    """The actions of a video, from its start to its end."""
    if weights.head.get("kind") != KIND:
        raise UserError(f"{weights.source} cannot segment; use a `segmentation` node's encoder.")
    encoder = Encoder(weights.backbone().to(device), weights.clip, precision)
    classes = weights.head["classes"]
    head = MSTCN(encoder.backbone.features, len(classes), TcnConfig(**weights.head["tcn"]))
    weights.load_into(head, "head.")
    video = open_video(file)
    info, timeline = video.info, SlidingClips(video, weights.clip, weights.head["fps"])
    features = _in_one_pass(encoder, timeline)
    runs = label_frames(head.to(device), features, timeline.frames, info.frames, classes)
    times = np.append(frame_times(info.stamps, info.frames), info.frames) / info.fps
    edges = times[[0, *runs.ends]].tolist()
    return [Segment(*each) for each in zip(runs.labels, edges, edges[1:], strict=False)]


def label_frames(
    head: MSTCN, features: Tensor, sampled: Integers, frames: int, classes: Sequence[str]
) -> Runs:
    """Labels so many frames, from the (T, C) features of the `sampled` ones."""
    return Runs.of_numbers(head.label(features).numpy()[nearest(sampled, frames)], classes)


def features_along(
    encoder: Encoder, videos: Sequence[Video], fps: float, mapper: Mapper
) -> Iterator[tuple[int, Tensor | Unreadable]]:
    """Each video's place in `videos` and its (T, C) features, in no set order."""
    # CPU workers take a part each, which a video that cannot seek would decode from its start.
    seekable = {row: video for row, video in enumerate(videos) if video.info.starts or video.cached}
    yield from encoder.encode_videos(seekable.items(), _Along(fps=fps), mapper)
    for row, video in enumerate(videos):
        if row not in seekable:
            try:
                yield row, _in_one_pass(encoder, SlidingClips(video, encoder.clip, fps))
            except BrokenVideo as error:
                yield row, Unreadable(row, error.reason)


def _in_one_pass(encoder: Encoder, timeline: SlidingClips) -> Tensor:
    features, done = torch.empty(len(timeline.frames), encoder.backbone.features), 0
    for _, some in encoder.encode_parts(timeline.parts(), crops=1):
        features[done : done + len(some)] = some
        done += len(some)
    return features


def predictor(
    weights: Weights, device: torch.device, precision: str, top: int
) -> tuple[str, Callable[[Video], list[dict[str, Any]]]]:
    """For `csj predict`."""
    return "segments", lambda file: [*map(asdict, segment_video(weights, file, device, precision))]
