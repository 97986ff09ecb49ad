"""What the `ssfa`, `transfer` and `pixels` nodes train on and are scored on."""

import math
from dataclasses import dataclass

import numpy as np

from csj_ray.methods.ssfa.checks import require_labels, require_snippets
from csj_ray.methods.ssfa.config import SsfaConfig
from csj_ray.methods.ssfa.images.sequences import ImageSequences
from csj_ray.methods.ssfa.images.stills import Stills, few_stills, spread_stills
from csj_ray.nodes.job import Job
from csj_ray.sampling.plan import Purpose, generator
from csj_ray.training.journal import Journal


@dataclass(frozen=True)
class Inputs:
    """With only one of `sequences` and `stills` above a node, that one serves as both."""

    job: Job
    videos: ImageSequences
    images: ImageSequences

    @staticmethod
    def of(job: Job) -> Inputs:
        found = [ImageSequences.open(folder) for folder in job.inputs.values()]
        return Inputs(job, found[0], found[-1])

    @property
    def left_out(self) -> int:
        return sum(sequences.left_out for sequences in {self.videos, self.images})

    def splits(self, sequences: ImageSequences) -> tuple[ImageSequences, ImageSequences]:
        return sequences.splits(self.job.config.held_out)

    def stills(self) -> tuple[Stills, Stills]:
        """The few to train on, and those to score."""
        config, (training, scored) = self.job.config, self.splits(self.images)
        training, scored = (each.take(each.column("label") >= 0) for each in (training, scored))
        require_labels(bool(len(training) and len(scored)))
        return (
            few_stills(training, SsfaConfig.of(config).labels_per_class, config.seed),
            spread_stills(scored, SsfaConfig.of(config).scored_stills),
        )

    def unlabelled(self, journal: Journal) -> ImageSequences:
        """With one seed, a smaller share of the videos lies within a larger one."""
        config, (videos, _) = self.job.config, self.splits(self.videos)
        shortest = SsfaConfig.of(config).mining.shortest
        fitting = np.flatnonzero(videos.column("frames") >= shortest)
        require_snippets(self.job, videos.column("frames").max(initial=0))
        if short := len(videos) - len(fitting):
            journal.note(f"{short:,} sequences of under {shortest} frames give no snippets.")
        order = generator(config.seed, Purpose.SUBSET, 3).permutation(fitting)
        return videos.take(
            np.sort(order[: math.ceil(SsfaConfig.of(config).video_share * len(order))])
        )
