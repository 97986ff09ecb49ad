"""The paper's Figure 4: where the cuboids are, beside where the network says they are."""

from collections.abc import Mapping

import numpy as np
import torch
from PIL import Image

from csj_ray.methods.csj.figures.puzzle import CUBOID_COLOURS, Jigsaw
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.reporting.sheet import Row, draw_sheet, spread, tile

FRAMES_SHOWN = 8
CLIP_SHOWN = 7  # of the eight: reversed on every axis


def draw_lccd(task: CsjTask, jigsaws: Mapping[str, Jigsaw]) -> Image.Image:
    """Four rows for each named puzzle. It leaves the task in evaluation mode."""
    rows, settings = [], task.config.lccd
    for name, jigsaw in jigsaws.items():
        batch = {key: value.to(task.log_sigma.device) for key, value in jigsaw.batch.items()}
        with torch.no_grad():
            output = task.eval().predict(task.encode(batch))["lccd"][0, CLIP_SHOWN]
        predicted = (output.sigmoid() if settings.loss == "cross_entropy" else output).cpu().numpy()
        truth = jigsaw.masks[CLIP_SHOWN]
        shown = spread(len(jigsaw.raw), FRAMES_SHOWN)
        rows += [
            jigsaw.raw_row(f"Raw clip\n{name}", shown),
            jigsaw.shuffled_row("Shuffled", CLIP_SHOWN, shown),
        ]
        masks = {
            "Truth": truth > 0 if settings.mask == "binary" else truth,
            # Early in training it is all but flat, and would look like a fault of the figure.
            f"Predicted\nfrom {predicted.min():.2f} to {predicted.max():.2f}": predicted,
        }
        for label, mask in masks.items():
            colours = (np.moveaxis(mask.clip(0, 1), 0, -1) @ np.array(CUBOID_COLOURS)).clip(0, 255)
            rows.append(Row(label, [tile(colours[jigsaw.piece(t)], sharp=True) for t in shown]))
    heading = (
        "LCCD: finding the two largest continuous cuboids of a shuffled clip.\n"
        "Orange: the largest. Blue: the second. Both rows of masks go from 0 (black) to 1."
    )
    return draw_sheet(heading, rows)
