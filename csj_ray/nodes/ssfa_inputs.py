"""What the `ssfa`, `transfer` and `pixels` nodes train on and are scored on."""

import math
from dataclasses import dataclass

import numpy as np

from csj_ray.datasets.reels import Reels
from csj_ray.nodes.job import Job
from csj_ray.nodes.ssfa_checks import require_labels, require_snippets
from csj_ray.sampling.plan import Purpose, generator
from csj_ray.sampling.stills import Stills, few_stills, spread_stills
from csj_ray.training.journal import Journal


@dataclass(frozen=True)
class Inputs:
    """With only one of `sequences` and `stills` above a node, that one serves as both."""

    job: Job
    videos: Reels
    images: Reels

    @staticmethod
    def of(job: Job) -> "Inputs":
        found = [Reels.open(folder) for folder in job.inputs.values()]
        return Inputs(job, found[0], found[-1])

    @property
    def left_out(self) -> int:
        return sum(reels.left_out for reels in {self.videos, self.images})

    def splits(self, reels: Reels) -> tuple[Reels, Reels]:
        config = self.job.config
        return reels.splits(config.validation_share if config.evaluate_on == "validation" else None)

    def stills(self) -> tuple[Stills, Stills]:
        """The few to train on, and those to score."""
        config, (training, scored) = self.job.config, self.splits(self.images)
        training, scored = (each.take(each.column("label") >= 0) for each in (training, scored))
        require_labels(bool(len(training) and len(scored)))
        return (
            few_stills(training, config.ssfa.labels_per_class, config.seed),
            spread_stills(scored, config.ssfa.scored_stills),
        )

    def unlabelled(self, journal: Journal) -> Reels:
        """With one seed, a smaller share of the videos lies within a larger one."""
        config, (videos, _) = self.job.config, self.splits(self.videos)
        shortest = config.ssfa.mining.shortest
        fitting = np.flatnonzero(videos.column("frames") >= shortest)
        require_snippets(self.job, videos.column("frames").max(initial=0))
        if short := len(videos) - len(fitting):
            journal.note(f"{short:,} sequences of under {shortest} frames give no snippets.")
        order = generator(config.seed, Purpose.SUBSET, 3).permutation(fitting)
        return videos.take(np.sort(order[: math.ceil(config.ssfa.video_share * len(order))]))
