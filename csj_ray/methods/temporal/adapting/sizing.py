"""Chooses the size of frames, the clips of each video and the steps that fit a budget."""

import math
import statistics
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.sampling.clips import even_windows, frame_spec
from csj_ray.video import Video, frame_count

ENCODING_SHARE, TRAINING_SHARE = 0.6, 0.15  # of the budget; the rest starts nodes, and scores
FRAMES, STRIDE = 8, 4  # about a second
SCALES = (1, 0.75, 0.625, 0.5)  # of the model's own size
FEWEST_CLIPS, MOST_CLIPS = 2, 256
ENOUGH_CLIPS = 4  # at the model's own size, which gains less over the next than more clips do
MOST_FRAMES = 1_000_000  # whose maps take 20 GB of the cache
FEWEST_STEPS, MOST_STEPS = 20, 2000


@dataclass(frozen=True)
class Sizing:
    clip: ClipConfig  # with the model's own size
    clips: int
    open: Collection[str]  # the settings that the user has left to it
    sample: Sequence[Video]  # of the training videos
    videos: int  # that will be encoded
    patch: int  # sizes are multiples of it
    budget: float  # seconds
    seconds_a_frame: Callable[[ClipConfig], float]

    def choose(self) -> tuple[ClipConfig, int]:
        """The largest frames at which enough clips fit, and then as many clips as do."""
        for place, clip in enumerate(self._clips_by_size()):
            cost, counts = self.seconds_a_frame(clip), self._counts(clip)
            frames = [self._frames(clip, count) for count in counts]
            allowed = min(ENCODING_SHARE * self.budget / cost, max(MOST_FRAMES, frames[0]))
            fitting = [count for count, n in zip(counts, frames, strict=True) if n <= allowed]
            if fitting and (place or fitting[-1] >= min(ENOUGH_CLIPS, counts[-1])):
                break
        if not fitting:
            minutes = math.ceil(1.2 * frames[0] * cost / ENCODING_SHARE / 60)
            raise UserError(
                f"Encoding {self.videos:,} videos does not fit the budget on this hardware, even "
                f"at {clip.size} pixels and {counts[0]} clips each; set budget={minutes}m or more."
            )
        return clip, fitting[-1]

    def _clips_by_size(self) -> list[ClipConfig]:
        clip = self._with(self.clip, frames=FRAMES)
        stride = (self._usual_length(clip) - 1) // max(clip.frames - 1, 1)
        clip = self._with(clip, stride=min(max(stride, 1), STRIDE))  # most videos hold a clip
        if "clip.short_side" not in self.open:
            return [clip]
        scaled = [max(round(scale * clip.size / self.patch) * self.patch, 16) for scale in SCALES]
        sides = scaled if "clip.size" in self.open else [clip.size]
        # All of the picture, squeezed into the square: a crop would cut motion off.
        return [self._with(clip, size=s, short_side=s, stretch_to=s) for s in dict.fromkeys(sides)]

    def _counts(self, clip: ClipConfig) -> list[int]:
        if "temporal.clips" not in self.open:
            return [self.clips]
        overlapping_by_half = 2 * self._usual_length(clip) // (clip.frames * clip.stride)
        most = min(max(overlapping_by_half, FEWEST_CLIPS), MOST_CLIPS)
        return sorted({round(count) for count in np.geomspace(FEWEST_CLIPS, most, 24)})

    def _frames(self, clip: ClipConfig, clips: int) -> float:
        distinct = (len(np.unique(even_windows(video, clip, clips))) for video in self.sample)
        return self.videos * statistics.fmean(distinct)

    def _usual_length(self, clip: ClipConfig) -> int:
        return statistics.median_low(frame_count(v.info, frame_spec(clip)) for v in self.sample)

    def _with(self, clip: ClipConfig, **changes: Any) -> ClipConfig:
        return replace(clip, **{k: v for k, v in changes.items() if f"clip.{k}" in self.open})


def steps_within(budget: float, seconds_a_step: float) -> int:
    return min(max(int(TRAINING_SHARE * budget / seconds_a_step), FEWEST_STEPS), MOST_STEPS)
