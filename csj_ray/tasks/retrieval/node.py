"""The `retrieval` node: test videos query the training videos."""

from functools import partial

import numpy as np
import pyarrow as pa
from torch import Tensor

from csj_ray.evaluation.encoder import Views
from csj_ray.evaluation.extraction import extract
from csj_ray.evaluation.retrieval import RECALL_AT, nearest, recall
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
    asking, found = np.arange(len(found)) // per_video, found // per_video

    classes, kept = np.array(job.data.classes), found[:, :NEIGHBOURS_KEPT]
    neighbours = {
        "video": scored.table.names.take(queries.rows[asking]),
        "label": classes[queries.labels[asking]],
        "neighbours": rows_of(np.asarray(training.table.names)[gallery.rows[kept]]),
        "neighbour_labels": rows_of(classes[gallery.labels[kept]]),
        "cosines": rows_of(cosines[:, :NEIGHBOURS_KEPT]),
    }
    write_table(
        job.folder / "neighbours.parquet", neighbours, FORMAT_VERSION, root=str(job.data.root)
    )
    draw = partial(draw_neighbours, pa.table(neighbours), job.data.root, QUERIES_DRAWN)
    keep_figure(job, worker, "neighbours", draw)
    groups = scored.table.sources[queries.rows[asking]]
    scores = recall(queries.labels[asking], gallery.labels[found], groups)
    return {**scores, "level": settings.level, "videos": len(queries.rows)}
