"""Lays out a figure: a heading, and labelled rows of square tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from csj_ray.storage import Location

TILE, GAP, LINE, MARGIN = 112, 4, 16, 10  # pixels
ORANGE, BLUE = (255, 150, 0), (0, 170, 255)  # told apart with any colour vision


@dataclass(frozen=True)
class Row:
    label: str  # may have several lines, as may a caption
    tiles: Sequence[Image.Image]
    captions: Sequence[str] = ()  # under the tiles
    starts_group: bool = False


def tile(pixels: NDArray[np.generic], sharp: bool = False) -> Image.Image:
    """From (H, W, 3) RGB, 0 to 255. A `sharp` one keeps the edges of its cells."""
    resample = Image.Resampling.NEAREST if sharp else Image.Resampling.BILINEAR
    return Image.fromarray(pixels.astype(np.uint8)).resize((TILE, TILE), resample)


def spread(length: int, most: int) -> list[int]:
    """At most so many indices, evenly spaced."""
    count = min(length, most)
    return [index * length // count for index in range(count)]


def draw_sheet(heading: str, rows: Sequence[Row]) -> Image.Image:
    labels = [_fitted(row.label, 2 * TILE) for row in rows]
    left = 2 * MARGIN + max(map(_width, labels))
    right = left + max(len(row.tiles) for row in rows) * (TILE + GAP)
    heights = [
        TILE + GAP + max((_height(c) + GAP for c in row.captions), default=0) for row in rows
    ]
    top = 2 * MARGIN + _height(heading)
    bottom = top + sum(heights) + LINE * sum(row.starts_group for row in rows[1:])
    sheet = Image.new("RGB", (max(right, MARGIN + _width(heading)) + MARGIN, bottom + GAP), "white")
    _write(sheet, heading, MARGIN, MARGIN)
    for index, (row, label, height) in enumerate(zip(rows, labels, heights, strict=True)):
        top += LINE if index and row.starts_group else 0
        _write(sheet, label, MARGIN, top + (TILE - _height(label)) // 2)
        for column, picture in enumerate(row.tiles):
            sheet.paste(picture, (left + column * (TILE + GAP), top))
        for column, caption in enumerate(row.captions):
            _write(sheet, _fitted(caption, TILE), left + column * (TILE + GAP), top + TILE)
        top += height
    return sheet


def write_png(figure: Image.Image, file: Location) -> None:
    with file.create(durable=False) as out:
        about = PngImagePlugin.PngInfo()
        about.add_text("Software", "csj-ray")  # so that a command knows its own file again
        figure.save(out, "PNG", pnginfo=about)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(12)


def _write(sheet: Image.Image, text: str, left: int, top: int) -> None:
    for index, line in enumerate(text.splitlines()):
        ImageDraw.Draw(sheet).text((left, top + index * LINE), line, "black", _font())


def _width(text: str) -> int:
    return round(max(map(_font().getlength, text.splitlines()), default=0))


def _height(text: str) -> int:
    return LINE * len(text.splitlines())


def _fitted(text: str, width: int) -> str:
    """Cuts the middle out of each line that is too wide: names often differ only at the end."""
    lines = []
    for line in text.splitlines():
        short, kept = line, min(len(line) // 2, width // 6)
        while _width(short) > width:
            short, kept = f"{line[:kept]}..{line[-kept:]}", kept - 1
        lines.append(short)
    return "\n".join(lines)
