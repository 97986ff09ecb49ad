"""The `sequences` and `stills` nodes: each decodes a dataset once, into small images."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from csj_ray.config.schema import Config
from csj_ray.datasets import Problem
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.config import ImagesConfig
from csj_ray.methods.ssfa.images.layouts import open_images
from csj_ray.methods.ssfa.images.pictures import ImageSet
from csj_ray.methods.ssfa.images.sequences import shards_of, write_sequences, write_shard
from csj_ray.nodes.job import Job, Metrics

if TYPE_CHECKING:
    from csj_ray.training.worker import Worker


def whole(images: ImageSet, config: Config) -> list[ImageSet]:
    return [images]


def run(job: Job, worker: Worker) -> Metrics:
    images, config, rows = job.data, job.config, []
    shards = shards_of(images.entries)
    written = worker.mapper(
        partial(write_shard, job.folder, ImagesConfig.of(config)), enumerate(shards)
    )
    for done, found in enumerate(written, 1):
        for row in found:
            worker.skip(row) if isinstance(row, Problem) else rows.append(row)
        worker.journal.advance("decoding", done, len(shards))

    # A video is checked as it is decoded. Images are known only by their sizes and times.
    if (
        not images.account
        and open_images(config.data, job.cache_dir).fingerprint != images.fingerprint
    ):
        raise UserError(f"{config.data.root} has changed since the run was planned; run it again.")
    kept = Counter(row["split"] for row in rows)
    for split, listed in Counter(entry.split for entry in images.entries).items():
        if not kept[split] or 1 - kept[split] / listed > config.data.max_missing:
            name, reason = next(iter(worker.undecodable.items()))
            raise UserError(
                f"{listed - kept[split]:,} of the {listed:,} {split} entries of {config.data.root} "
                f"are missing or broken, such as '{name}' ({reason}); restore them, or raise "
                f"data.max_missing from {config.data.max_missing}."
            )
    left_out = len(images) - len(rows) + len(images.left_out)
    about = {
        "classes": list(images.classes),
        "left_out": left_out,
        **asdict(ImagesConfig.of(config)),
    }
    write_sequences(job.folder, rows, **about)
    return {"entries": len(rows), "images": sum(row["frames"] for row in rows)}
