"""What an encoder is: its architecture, and the clips that it takes."""

from dataclasses import dataclass, field
from typing import Any, Literal

from csj_ray.config.bounds import added, between, count, positive
from csj_ray.errors import UserError


@dataclass
class ClipConfig:
    frames: int = count(16)
    stride: int = count(4)  # frames of video from one frame of the clip to the next
    size: int = count(112, least=16)  # side of the square crop, in pixels
    short_side: int = count(128, least=16)  # frames are resized to this before cropping
    stretch_to: int | None = count(None, least=16)  # a fixed width, whatever the video's shape
    fps: float | None = positive(30.0)  # null counts frames as stored

    def check(self) -> None:
        if self.size > (side := min(self.short_side, self.stretch_to or self.short_side)):
            raise UserError(
                f"clip.size={self.size} cannot be cropped from frames with a side of {side}; "
                "raise clip.short_side."
            )


@dataclass
class ModelConfig:
    """A backbone is built from these. The first five are R2D3D's, and another may use them."""

    depth: Literal[10, 18, 34] = 18
    width: int = count(64, least=2)  # channels of the first stage; each later one doubles them
    last_width: int | None = count(None, least=2)  # channels of the last stage, if not 8 x width
    final_relu: bool = True
    frame_stages: Literal[0, 1, 2] = 2  # stages that see one frame at a time: 2 is R2D3D, 0 R3D
    name: str = added("r2d3d")  # or your own, as "module:NAME"
    options: dict[str, Any] = added(field(default_factory=dict))  # free-form, for that one


@dataclass
class JitterConfig:
    brightness: float = between(0.5, 0, 1)
    contrast: float = between(0.5, 0, 1)
    saturation: float = between(0.5, 0, 1)
    hue: float = between(0.25, 0, 0.5)  # in turns
    probability: float = between(1.0, 0, 1)
    per_frame: bool = True
