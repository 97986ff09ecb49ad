"""The size and the normalisation that a published model's own files ask for."""

from typing import Any

from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError

Colour = tuple[float, ...]


def sized(processor: dict[str, Any], name: str, frames: int, stride: int) -> ClipConfig:
    """A processor of transformers resizes to a square or by the short side, and may then crop."""
    size = processor.get("size")
    # Older files, such as VideoMAE's, ask for a crop and give one size for both.
    crop = processor.get("crop_size") or (processor.get("do_center_crop") and size)
    is_cropped = crop and processor.get("do_center_crop", True)
    is_by_short_side = isinstance(size, dict) and "shortest_edge" in size
    side = _side(size, name)
    if share := processor.get("crop_pct"):  # ConvNeXt's, which stretches from 384 pixels on
        if side < 384:
            return ClipConfig(frames, stride, side, int(side / share))
        return ClipConfig(frames, stride, side, side, side)
    # A bare number is the short side where a crop follows.
    is_stretched = not (is_by_short_side or (is_cropped and isinstance(size, int)))
    cropped = _side(crop, name) if is_cropped else side
    return ClipConfig(frames, stride, cropped, side, side if is_stretched else None)


def normalisation(processor: dict[str, Any], name: str) -> tuple[Colour, Colour]:
    """The mean and the deviation of R, G and B from 0 to 1."""
    if not processor.get("do_normalize", True):
        processor = processor | {"image_mean": 0.0, "image_std": 1.0}
    if not processor.keys() >= {"image_mean", "image_std"}:
        raise UserError(f"The files of {name} give no image_mean and image_std; add them.")
    is_rescaled = processor.get("do_rescale", True)
    white = 255 * processor.get("rescale_factor", 1 / 255) if is_rescaled else 255
    mean, std = (
        tuple(each / white for each in (values if isinstance(values, list) else [values] * 3))
        for values in (processor["image_mean"], processor["image_std"])
    )
    return mean, std


def _side(size: Any, name: str) -> int:
    sides = {each for each in size.values() if each} if isinstance(size, dict) else {size}
    if len(sides) != 1 or not isinstance(side := sides.pop(), int):
        raise UserError(f"The files of {name} ask for the size {size}; only squares are supported.")
    return side
