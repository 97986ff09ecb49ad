"""The paper's Figure 3: where in a clip a backbone's features are strongest."""

from argparse import Namespace
from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image

from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder, load_encoder
from csj_ray.evaluation.inputs import centre_clips, open_video
from csj_ray.evaluation.sources import find_file
from csj_ray.reporting.sheet import Row, draw_sheet, spread, tile
from csj_ray.sampling.colour import LUMA
from csj_ray.storage import Location
from csj_ray.video import Video
from csj_ray.video.records import Frames

FRAMES_SHOWN = 8
FEWEST_CELLS = 4  # on a side; a coarser map says too little of where
_HEAT = np.array([(0, 0, 90), (120, 20, 140), (230, 70, 50), (255, 240, 60)])  # weak to strong


@torch.no_grad()
def attention(encoder: Encoder, clip: Frames) -> tuple[NDArray[np.float32], int]:
    """(T, H, W) from 0 to 1: the squared activations of a stage, summed over its channels.

    Also the stage, from 1: the last that has enough cells, which at 112 pixels is the fourth.
    """
    pixels = encoder.normalise(torch.from_numpy(clip).to(encoder.device))
    if not (stages := encoder.eval().backbone.feature_maps(pixels[None])):
        raise UserError(f"the backbone '{encoder.backbone.config.name}' gives no feature maps.")
    stage = max(sum(volume.shape[-1] >= FEWEST_CELLS for volume in stages), 1)
    energy = stages[stage - 1].square().sum(1, keepdim=True)
    heat = F.interpolate(energy, clip.shape[:3], mode="trilinear")[0, 0]
    heat -= heat.min()
    return (heat / heat.max().clamp(min=1e-20)).cpu().numpy(), stage


def draw_attention(encoders: Mapping[str, Encoder], videos: Sequence[Video]) -> Image.Image:
    """For the middle clip of each video, its frames and then a row for each named encoder."""
    rows = []
    for video in videos:
        settings = None
        for name, encoder in encoders.items():
            if encoder.clip != settings:
                settings = encoder.clip
                (clip,) = centre_clips(video, settings, 1)
                shown = spread(len(clip), FRAMES_SHOWN)
                raw = [tile(clip[frame]) for frame in shown]
                rows.append(Row(video.file.name, raw, starts_group=True))
            heat, stage = attention(encoder, clip)
            tiles = [tile(_overlaid(clip[frame], heat[frame])) for frame in shown]
            rows.append(Row(f"{name}\nstage {stage}", tiles))
    heading = (
        "Attention: the energy of a stage's features, over the middle clip of each video.\n"
        "It goes from the clip's weakest (dark blue) to its strongest (yellow)."
    )
    return draw_sheet(heading, rows)


def show(args: Namespace) -> Image.Image:
    source, *videos = args.inputs
    files = {args.node or source: find_file(source, args.node, "finetune", run=args.run)}
    for other in args.beside or []:
        is_node = Location.of(source).is_dir() and not Location.of(other).exists()
        files[other] = (
            find_file(source, other, run=args.run)
            if is_node
            else find_file(other, usual="finetune")
        )
    encoders = {title: load_encoder(file) for title, file in files.items()}
    return draw_attention(encoders, [open_video(video) for video in videos])


def _overlaid(frame: Frames, heat: NDArray[np.float32]) -> NDArray[np.float64]:
    """On a grey frame, so that all colour is the map's."""
    stops = np.linspace(0, 1, len(_HEAT))
    colours = np.stack([np.interp(heat, stops, channel) for channel in _HEAT.T], -1)
    return np.asarray(0.55 * colours + 0.45 * (frame @ np.array(LUMA))[..., None])
