"""From a video to the cached maps of its clips: what a CPU worker runs."""

from dataclasses import dataclass

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.methods.temporal.config import TemporalConfig
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.clips import NEARBY_SECONDS, even_windows, whereabouts
from csj_ray.sampling.feature_store import Prepared
from csj_ray.sampling.stream import Draw


@dataclass(frozen=True)
class CachedMaps:
    settings: TemporalConfig
    maps: Prepared


def maps_sample(clip: ClipConfig, cached: CachedMaps, draw: Draw) -> Sample:
    """One clip, and for `contrast` the one before or after it. In a long recording that may show
    something else, and another crop of the same clip then stands in."""
    rng, settings = draw.rng(), cached.settings
    windows = np.unique(even_windows(draw.video, clip, settings.clips), axis=0)
    first = int(rng.integers(max(len(windows) - 1, 1)))
    pair = rng.permutation(windows[[first, min(first + 1, len(windows) - 1)]])
    where: Sample = {}
    if draw.of_recordings:
        if np.ptp(whereabouts(draw.video, clip, pair[:, 0], NEARBY_SECONDS)["moments"]) > 1:
            pair[1] = pair[0]
        where = whereabouts(draw.video, clip, pair[:, 0], NEARBY_SECONDS)
    chosen = pair[: 1 + ("contrast" in settings.tasks)]
    maps = cached.maps.read(draw.video, chosen.reshape(-1, 1))
    return {
        **where,
        "maps": maps.reshape(*chosen.shape, -1),
        "corners": rng.random((len(chosen), 2), np.float32),
        "is_mirrored": (rng.random(len(chosen)) < 0.5) & clip.flips,
    }
