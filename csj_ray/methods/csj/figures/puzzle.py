"""A raw clip, its eight shuffled clips, and their cuboids."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from csj_ray.config.network import ClipConfig
from csj_ray.evaluation.inputs import centre_clips
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.jigsaw import make_jigsaw
from csj_ray.methods.csj.network.shuffle import (
    arrange_space,
    arrange_time,
    cuboid_masks,
    reversed_axes,
)
from csj_ray.reporting.sheet import BLUE, ORANGE, TILE, Row, draw_sheet, spread, tile
from csj_ray.training.task import Batch
from csj_ray.video import Video
from csj_ray.video.records import Frames

CUBOID_COLOURS = (ORANGE, BLUE)


@dataclass(frozen=True)
class Jigsaw:
    """The middle clip of a video, shuffled by the code that training runs, without jitter."""

    batch: Batch  # of one
    raw: Frames  # (T, H, W, 3)
    clips: Frames  # (8, T, H, W, 3)
    sources: NDArray[np.int64]  # (8, T): the raw frame behind each shuffled one
    masks: NDArray[np.float32]  # (8, 2 cuboids, t, h, w), on the piece grid

    @staticmethod
    def of(video: Video, clip: ClipConfig, config: CsjConfig, seed: int) -> Jigsaw:
        (raw,) = centre_clips(video, clip, 1)
        config = replace(config, curriculum=False, jitter=replace(config.jitter, probability=0))
        sample = make_jigsaw(raw, config, config.grid_of(clip), 0, np.random.default_rng(seed))
        batch = {name: torch.from_numpy(array[None]) for name, array in sample.items()}
        windows = arrange_time(batch, clip.frames)
        clips = arrange_space(batch["clip"], batch).flatten(0, 2)[windows]
        sources = windows.numpy() % clip.frames
        return Jigsaw(batch, raw, clips.numpy(), sources, cuboid_masks(batch)[0].numpy())

    def piece(self, frame: int) -> int:
        """Where a frame lies on the piece grid."""
        return int(frame * self.masks.shape[2] // len(self.raw))

    def raw_row(self, label: str, shown: list[int]) -> Row:
        tiles = [tile(self.raw[frame]) for frame in shown]
        return Row(label, tiles, [f"frame {frame}" for frame in shown], starts_group=True)

    def shuffled_row(self, label: str, index: int, shown: list[int]) -> Row:
        """One of the eight clips, with its cuboids outlined."""
        tiles = [tile(self.clips[index, frame]) for frame in shown]
        for frame, picture in zip(shown, tiles, strict=True):
            for mask, colour in zip(self.masks[index], CUBOID_COLOURS, strict=True):
                rows, columns = np.nonzero(mask[self.piece(frame)])
                if len(rows):
                    down, across = TILE / mask.shape[1], TILE / mask.shape[2]
                    corner = (columns.min() * across, rows.min() * down)
                    far = ((columns.max() + 1) * across - 1, (rows.max() + 1) * down - 1)
                    ImageDraw.Draw(picture).rectangle((corner, far), outline=colour, width=3)
        orders = [
            f"{axis} {'reversed' if is_reversed else 'correct' if is_shuffled else 'flat'}"
            for axis, is_reversed, is_shuffled in zip(
                "THW", reversed_axes(self.batch)[0, index], self.batch["shuffled"][0], strict=True
            )
        ]
        captions = [f"frame {self.sources[index, frame]}" for frame in shown]
        return Row("\n".join([label, *orders]), tiles, captions, starts_group=index == 0)


def draw_puzzle(jigsaw: Jigsaw, name: str, most_frames: int) -> Image.Image:
    shown = spread(len(jigsaw.raw), most_frames)
    rows = [jigsaw.shuffled_row(f"Clip {index}", index, shown) for index in range(8)]
    heading = (
        f"A puzzle of {name}. Under each picture is its place among the raw clip's frames.\n"
        "Orange: the largest continuous cuboid. Blue: the second. An axis is correct when the two "
        "come along it in the raw clip's order."
    )
    return draw_sheet(heading, [jigsaw.raw_row("Raw clip", shown), *rows])
