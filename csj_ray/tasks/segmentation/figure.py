"""Segmentations as coloured bars, one above another (the paper's Fig. 5)."""

import colorsys
from collections.abc import Mapping, Sequence
from itertools import groupby

from PIL import Image, ImageDraw, ImageFont

BAR_WIDTH, BAR_HEIGHT, GAP, MARGIN, SWATCH = 900, 26, 8, 16, 14  # pixels
LONGEST_TEXT = 60  # characters
IDLE = {"background", "SIL"}  # drawn in grey

_Colour = tuple[int, ...]


def draw_timelines(rows: Mapping[str, Sequence[str]]) -> Image.Image:
    """A bar for each title, from the labels of its frames. Every bar takes the full width."""
    font = ImageFont.load_default(14)
    colours = _colours(sorted({label for labels in rows.values() for label in labels}))
    left = 2 * MARGIN + round(max((font.getlength(_short(title)) for title in rows), default=0))
    places, x, y = {}, left, MARGIN + len(rows) * (BAR_HEIGHT + GAP) + GAP
    for label in colours:
        width = SWATCH + round(font.getlength(_short(label))) + 3 * GAP
        if x + width > left + BAR_WIDTH and x > left:
            x, y = left, y + SWATCH + GAP
        places[label], x = (x, y), x + width

    image = Image.new("RGB", (left + BAR_WIDTH + MARGIN, y + SWATCH + MARGIN), "white")
    draw = ImageDraw.Draw(image)
    for row, (title, labels) in enumerate(rows.items()):
        top, done = MARGIN + row * (BAR_HEIGHT + GAP), 0
        draw.text((left - MARGIN, top + BAR_HEIGHT / 2), _short(title), "black", font, "rm")
        for label, run in groupby(labels):
            start, done = done, done + sum(1 for _ in run)
            x0, x1 = (left + BAR_WIDTH * frame // len(labels) for frame in (start, done))
            draw.rectangle((x0, top, max(x1 - 1, x0), top + BAR_HEIGHT - 1), colours[label])
    for label, (x, y) in places.items():
        draw.rectangle((x, y, x + SWATCH - 1, y + SWATCH - 1), colours[label])
        draw.text((x + SWATCH + GAP / 2, y + SWATCH / 2), _short(label), "black", font, "lm")
    return image


def _colours(labels: Sequence[str]) -> dict[str, _Colour]:
    """Hues a golden angle apart, in three lightnesses, so that dozens can be told apart."""
    colours = {}
    for number, label in enumerate(labels):
        rgb = colorsys.hls_to_rgb((0.58 + 0.382 * number) % 1, (0.5, 0.68, 0.34)[number % 3], 0.65)
        colours[label] = (215, 215, 215) if label in IDLE else tuple(round(255 * c) for c in rgb)
    return colours


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= LONGEST_TEXT else f"...{line[3 - LONGEST_TEXT :]}"
