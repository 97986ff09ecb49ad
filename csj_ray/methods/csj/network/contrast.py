"""The `contrast` task, which is not the paper's: tell two clips of a video from other videos'.

Every task of the paper compares a clip with itself, so none asks what sets videos apart.
"""

from torch import Tensor, nn


def projector(features: int) -> nn.Module:
    hidden = 2 * features
    return nn.Sequential(
        nn.Linear(features, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(),
        nn.Linear(hidden, features // 2),
    )


def keep_motion(clips: Tensor, chosen: Tensor) -> Tensor:
    """Takes the still scene, which is the easy answer, out of `chosen` (B, T, H, W, 3) clips."""
    gone = chosen.to(clips.dtype).view(-1, 1, 1, 1, 1)
    return (clips - gone * clips.mean(1, keepdim=True)) * (1 + gone)  # what is left is faint
