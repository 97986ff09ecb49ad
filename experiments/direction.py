"""Probes encoders on a dataset's clips played forwards and backwards.

    python experiments/direction.py ROOT ENCODER... --clips 2

Each video gives two samples with the very same frames, so only their order tells the label. A
least-squares linear classifier is fitted on the training split, and scored on the test split.
"""

import argparse

import numpy as np

from csj_ray import load_encoder
from csj_ray.config.data import DataConfig
from csj_ray.datasets import open_dataset
from csj_ray.evaluation.caching import CachingEncoder
from csj_ray.evaluation.extraction import extract
from csj_ray.evaluation.intervals import shares
from csj_ray.methods.temporal.adapting.choice import BothWays
from csj_ray.methods.temporal.adapting.judging import directions_told
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import user_cache
from csj_ray.training.worker import Worker


def both_ways(encoder, table, clips):
    """Each video's mean feature forwards, and backwards."""

    def means(features):
        return features.unflatten(0, (2, clips)).mean(1)

    found = extract(encoder, VideoSet(table), BothWays(clips), means, Worker(), None)
    assert len(found.rows) == len(table)
    return np.moveaxis(found.values, 1, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root")
    parser.add_argument("encoders", nargs="+", help="files, or nodes' folders")
    parser.add_argument("--clips", type=int, default=2, help="of each video")
    args = parser.parse_args()
    dataset = open_dataset(DataConfig(root=args.root), user_cache())
    training, test = dataset.videos("train"), dataset.scored_videos()
    for source in args.encoders:
        plain = load_encoder(source)
        encoder = CachingEncoder(plain.backbone, plain.clip, "fp32", user_cache())
        right = directions_told(*(both_ways(encoder, t, args.clips) for t in (training, test)))
        scores = shares({"top1": right.ravel()}, np.tile(test.sources, 2))
        print("{top1:.1f} ({top1_low:.1f} to {top1_high:.1f})".format(**scores), source)


if __name__ == "__main__":
    main()
