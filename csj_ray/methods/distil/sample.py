"""From a video to a clip with its teacher's feature: what a CPU worker runs."""

from dataclasses import dataclass

import numpy as np

from csj_ray.config.network import ClipConfig
from csj_ray.methods.distil.config import DistilConfig
from csj_ray.sampling.batches import Sample
from csj_ray.sampling.clips import clip_at, even_windows, frame_spec
from csj_ray.sampling.colour import draw_jitter
from csj_ray.sampling.feature_store import Prepared
from csj_ray.sampling.stream import Draw
from csj_ray.video import frame_count


@dataclass(frozen=True)
class Lessons:
    settings: DistilConfig
    teacher_clip: ClipConfig
    targets: Prepared


def taught_sample(clip: ClipConfig, lessons: Lessons, draw: Draw) -> Sample:
    """The student's clip lies within its own length of one that the teacher saw."""
    rng, video, settings = draw.rng(), draw.video, lessons.settings
    seen = rng.choice(even_windows(video, lessons.teacher_clip, settings.clips), 1)
    (target,) = lessons.targets.read(video, seen)
    ours, theirs = (frame_count(video.info, frame_spec(c)) for c in (clip, lessons.teacher_clip))
    span = (clip.frames - 1) * clip.stride + 1
    start = round(seen.mean() * ours / theirs - span / 2) + rng.integers(-span, span + 1)
    return {
        "clip": clip_at(video, int(np.clip(start, 0, max(ours - span, 0))), clip, rng),
        "jitter": draw_jitter(settings.jitter, clip.frames, rng),
        "target": target,
    }
