"""What an encoder is: its architecture, and the clips that it takes."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from csj_ray.config.bounds import added, between, count, positive
from csj_ray.errors import UserError


@dataclass
class ClipConfig:
    """The clips that the network takes."""

    frames: int = count(16)
    """The number of frames in a clip."""
    stride: int = count(4)
    """The step between a clip's frames, in frames of the resampled video."""
    size: int = count(112, least=16)
    """The side of the square crop, in pixels."""
    short_side: int = count(128, least=16)
    """Frames are resized to this short side before they are cropped."""
    stretch_to: int | None = count(None, least=16)
    """A fixed width for the resized frames, whatever the video's shape."""
    fps: float | None = positive(30.0)
    """The rate that videos are resampled to; null takes frames as they are stored."""
    flip: bool | None = added(None)
    """Whether training and the ten-crop test mirror clips; null does, unless the dataset tells
    left from right."""

    @property
    def flips(self) -> bool:
        return self.flip is not False

    def of_encoder(self) -> dict[str, Any]:
        """The settings that go with an encoder. Flipping goes with the dataset."""
        return {name: value for name, value in asdict(self).items() if name != "flip"}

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
    """The number of layers of the ResNet."""
    width: int = count(64, least=2)
    """The channels of the first stage. Each later stage doubles them."""
    last_width: int | None = count(None, least=2)
    """The channels of the last stage; null is 8 x `width`."""
    final_relu: bool = True
    """Whether the last stage ends in a ReLU. DPC's and MemDPC's do not."""
    frame_stages: Literal[0, 1, 2] = 2
    """The number of stages that see one frame at a time: 2 is R2D3D, and 0 is R3D."""
    name: str = added("r2d3d")
    """The backbone, or your own as `module:NAME`. Published weights bring their own."""
    options: dict[str, Any] = added(field(default_factory=dict))
    """Any further settings of that backbone."""

    @property
    def plugins(self) -> list[str]:
        """The "module:NAME"s of the user's code that it runs."""
        values = (self.name, *self.options.values())
        return [value for value in values if isinstance(value, str) and ":" in value]


@dataclass
class JitterConfig:
    """Random changes of colour in training."""

    brightness: float = between(0.5, 0, 1)
    """The largest relative change of brightness."""
    contrast: float = between(0.5, 0, 1)
    """The largest relative change of contrast."""
    saturation: float = between(0.5, 0, 1)
    """The largest relative change of saturation."""
    hue: float = between(0.25, 0, 0.5)
    """The largest change of hue, in turns."""
    probability: float = between(1.0, 0, 1)
    """The chance that a clip is jittered."""
    per_frame: bool = True
    """Whether each frame gets its own jitter, or a clip's frames share one."""
