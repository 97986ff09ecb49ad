"""The `puzzles` node: how well a pretrained network does its tasks on unseen videos."""

import math
from dataclasses import replace
from functools import partial

import torch

from csj_ray.config.training import Schedule
from csj_ray.evaluation.intervals import with_interval
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.network.trained import last_checkpoint, trained_task
from csj_ray.methods.csj.sample import jigsaw_sample
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import unseen_videos, video_sets
from csj_ray.nodes.training import sample_stream
from csj_ray.training.meter import Meter
from csj_ray.training.prefetch import on_device
from csj_ray.training.step import autocast, tallied
from csj_ray.training.worker import Worker

CLIPS_PER_VIDEO, MOST_CLIPS, CLIPS_AT_ONCE = 2, 4096, 8


@torch.no_grad()
def run(job: Job, worker: Worker) -> Metrics:
    (videos,) = video_sets(job, *unseen_videos(job.data, job.config))
    csj = CsjConfig.of(job.config)
    csj = replace(csj, curriculum=False, contrast=replace(csj.contrast, puzzle_share=1))
    task = trained_task(last_checkpoint(job.inputs["pretrain"]), csj).to(worker.device)
    steps = math.ceil(min(CLIPS_PER_VIDEO * len(videos), MOST_CLIPS) / CLIPS_AT_ONCE)
    schedule = Schedule(max_steps=steps, batch=CLIPS_AT_ONCE, micro_batch=CLIPS_AT_ONCE)
    make = partial(jigsaw_sample, job.config.clip, csj)
    stream = sample_stream(job, worker, videos, schedule, make)
    samples = stream.samples(range(steps), range(CLIPS_AT_ONCE), worker.mapper)

    meter = Meter(worker, CLIPS_AT_ONCE)
    for step, batch in enumerate(on_device(samples, worker.device)):
        worker.journal.advance("solving", step, steps)
        with autocast(worker.device, worker.precision):
            meter.add(tallied(*task(batch)))
    row = meter.row()
    row.pop("loss/contrast", None)  # it depends on the size of a batch, which is not training's
    leads = ("cspc/accuracy_", "cspc/", "loss/")  # in this order, since the first sum a node up
    scores = {name: row[name] for lead in leads for name in row if name.startswith(lead)}
    # The tasks tally whole batches, so each group counts as one trial: the widest that it can be.
    seen = [stream.plan.row(step, slot) for step in range(steps) for slot in range(CLIPS_AT_ONCE)]
    rows = [each for each in set(seen) if videos.name(each) not in worker.undecodable]
    groups = len(set(videos.table.sources[rows]))
    for name in [name for name in scores if name.startswith("cspc/accuracy")]:
        scores |= with_interval(name, scores[name] / 100, groups)
    return scores | {"clips": steps * CLIPS_AT_ONCE, "videos": len(rows), "groups": groups}
