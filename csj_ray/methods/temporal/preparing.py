"""Puts temporal stages on the image model, and encodes the training frames once."""

from contextlib import suppress

import numpy as np
import torch

from csj_ray.errors import UserError
from csj_ray.evaluation.caching import CachingEncoder
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.methods.temporal.config import TemporalConfig
from csj_ray.methods.temporal.sample import CachedMaps
from csj_ray.models.backbone import Backbone
from csj_ray.models.published.backbones import ImageModel
from csj_ray.models.published.temporal import TemporalModel
from csj_ray.nodes.job import Job
from csj_ray.nodes.preparing import encode_all
from csj_ray.sampling.clips import even_windows
from csj_ray.sampling.feature_store import Prepared
from csj_ray.sampling.video_set import VideoSet
from csj_ray.training.worker import Worker
from csj_ray.video import BrokenVideo

VIDEOS_FOR_STATISTICS = 256


def with_stages(backbone: Backbone, settings: TemporalConfig) -> TemporalModel:
    if not isinstance(backbone, ImageModel):
        raise UserError(
            f"Temporal stages need a published image model, and the weights are '"
            f"{backbone.config.name}'; choose one such as weights=hf:facebook/dinov2-small."
        )
    if not isinstance(backbone, TemporalModel):
        return TemporalModel.on(backbone, settings.layer, settings.width)
    layer, width = backbone.layer, backbone.config.options["width"]
    if (settings.layer or layer, settings.width) != (layer, width):
        raise UserError(
            f"The weights have temporal stages already; to go on with them, set temporal.layer="
            f"{layer} and temporal.width={width}."
        )
    return backbone


def cache_maps(job: Job, worker: Worker, model: Backbone, videos: VideoSet, clips: int) -> Prepared:
    encoder = CachingEncoder(model, job.config.clip, worker.precision, job.cache_dir)
    return encode_all(encoder, videos, Views(clips), worker, "encoding", encoder.frame_stores()[1])


def prepare(
    job: Job, worker: Worker, encoder: Encoder, videos: VideoSet, settings: TemporalConfig
) -> CachedMaps:
    model, some = encoder.backbone, videos.subset(VIDEOS_FOR_STATISTICS)
    assert isinstance(model, TemporalModel)
    maps, found = cache_maps(job, worker, model, videos, settings.clips), []
    if not model.centre.any():  # stages that are trained keep the statistics that they know
        for video in some.videos(range(len(some))):
            with suppress(BrokenVideo):
                ends = even_windows(video, encoder.clip, settings.clips)[[0, -1], :1]
                found.append(maps.read(video, ends))
        if not found:
            raise UserError("None of the videos could be decoded; check them with `csj scan`.")
        model.fit_statistics(torch.from_numpy(np.concatenate(found)).view(-1, *model.centre.shape))
    return CachedMaps(settings, maps)
