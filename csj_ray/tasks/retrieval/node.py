"""The `retrieval` node: test videos query the training videos."""

from functools import partial

import numpy as np
import pyarrow as pa
from torch import Tensor

from csj_ray.evaluation.encoder import Views
from csj_ray.evaluation.extraction import extract
from csj_ray.evaluation.retrieval import RECALL_AT, nearest, recall_of_videos
from csj_ray.nodes.figures import keep_figure
from csj_ray.nodes.job import Job, Metrics
from csj_ray.nodes.splits import labelled_videos, video_sets
from csj_ray.nodes.training import frozen_encoder
from csj_ray.tables import rows_of, write_table
from csj_ray.tasks.retrieval.feature import RetrievalConfig
from csj_ray.tasks.retrieval.figure import FORMAT_VERSION, draw_neighbours
from csj_ray.training.worker import Worker

QUERIES_DRAWN = 6
NEIGHBOURS_KEPT = 5  # of each query, in neighbours.parquet


def run(job: Job, worker: Worker) -> Metrics:
    settings = RetrievalConfig.of(job.config)
    training, scored = video_sets(job, *labelled_videos(job.data, job.config))
    encoder = frozen_encoder(job, worker, training)

    def items(features: Tensor) -> Tensor:
        return features if settings.level == "clip" else features.mean(0, keepdim=True)

    gallery = extract(encoder, training, Views(settings.clips), items, worker, "gallery")
    queries = extract(encoder, scored, Views(settings.clips), items, worker, "queries")
    if gallery is None or queries is None:
        return {}
    _, per_video, width = gallery.values.shape
    cosines, found = nearest(
        queries.values.reshape(-1, width),
        gallery.values.reshape(-1, width),
        max(RECALL_AT),
        worker.device,
    )
    asking = queries.rows[np.arange(len(found)) // per_video]
    found = gallery.rows[found // per_video]

    classes, kept = job.data.classes, found[:, :NEIGHBOURS_KEPT]
    places = training.table.located(np.arange(len(training)))
    neighbours = {
        **scored.table.located(asking),
        "label": scored.table.label_names(classes)[asking],
        "neighbours": rows_of(np.asarray(places["video"])[kept]),
        "neighbour_starts": rows_of(places["start"][kept]),
        "neighbour_ends": rows_of(places["end"][kept]),
        "neighbour_labels": rows_of(training.table.label_names(classes)[kept]),
        "cosines": rows_of(cosines[:, :NEIGHBOURS_KEPT]),
    }
    write_table(
        job.folder / "neighbours.parquet", neighbours, FORMAT_VERSION, root=str(job.data.root)
    )
    draw = partial(draw_neighbours, pa.table(neighbours), job.data.root, QUERIES_DRAWN)
    keep_figure(job, worker, "neighbours", draw)
    scores = recall_of_videos(scored.table, asking, training.table, found)
    return {**scores, "level": settings.level, "videos": len(queries.rows)}
