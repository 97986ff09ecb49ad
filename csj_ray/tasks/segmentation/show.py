"""`csj show timeline`."""

from argparse import Namespace

import numpy as np
from PIL.Image import Image

from csj_ray.errors import UserError
from csj_ray.evaluation.inputs import open_video
from csj_ray.nodes.figures import titled
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import read_frame_labels
from csj_ray.tasks.segmentation.figure import draw_timelines

STEPS = 2000  # at which a prediction is sampled: more than a bar has pixels


def timeline(args: Namespace) -> Image:
    if bool(args.beside) != bool(args.video):
        raise UserError("A predicted row needs both --beside SOURCE and --video VIDEO.")
    if (args.node or args.run) and not args.beside:
        raise UserError("--node and --run choose within the output that --beside names.")
    files = titled([Location.of(name) for name in args.inputs])
    labels = {title: read_frame_labels(file) for title, file in files.items()}
    # Every bar is stretched to one width, so its title says how long it really is.
    rows = {f"{title} ({len(frames):,} frames)": frames for title, frames in labels.items()}
    for source in args.beside or []:
        from csj_ray.evaluation.sources import read_weights  # torch is slow to import
        from csj_ray.tasks.segmentation.segmenter import segment_video

        weights = read_weights(source, args.node, "segmentation", args.run)
        segments = segment_video(weights, open_video(args.video).file)
        ends = [segment.end for segment in segments]
        moments = np.linspace(0, ends[-1], STEPS, endpoint=False)
        rows[source] = [segments[index].label for index in np.searchsorted(ends, moments, "right")]
    return draw_timelines(rows)
