"""The surrogate tasks' losses. Each gives (B,): one value for a raw clip and its eight."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from csj_ray.methods.csj.config import CcmrConfig, LccdConfig
from csj_ray.methods.csj.network.shuffle import cuboid_masks, per_clip, reversed_axes
from csj_ray.methods.csj.targets import AXES, DIRECT_ORDERS
from csj_ray.training.task import Batch, Measures, Ratio

CCMR_COLUMNS = {"ld": (0, 1), "hd": (1, 4), "both": (0, 4)}  # of ld, hd T, hd H, hd W
_VOXEL_LOSSES: dict[str, Callable[..., Tensor]] = {
    "mse": F.mse_loss,
    "l1": F.l1_loss,
    "cross_entropy": F.binary_cross_entropy_with_logits,
}


def lccd(predicted: Tensor, batch: Batch, config: LccdConfig) -> Tensor:
    """`predicted` is (B, 8, 2, T, H, W), on the piece grid."""
    masks = cuboid_masks(batch)
    target = (masks > 0 if config.mask == "binary" else masks).to(predicted.dtype)
    return _VOXEL_LOSSES[config.loss](predicted, target, reduction="none").flatten(1).mean(1)


def cspc(logits: Tensor, batch: Batch) -> Tensor:
    """`logits` is (B, 8, classes)."""
    return _cross_entropy(logits, _patterns(batch, logits.shape[-1]))


def cspc_accuracy(logits: Tensor, batch: Batch) -> Measures:
    """In per cent: of the whole pattern, and of each axis that the classes tell apart."""
    classes = logits.shape[-1]
    wrong_bits = logits.argmax(-1) ^ _patterns(batch, classes)
    t, h, w = batch["shuffled"].unbind(1)
    parts = {"accuracy": (classes - 1, t | h | w)}
    if classes == 8:
        parts |= {"accuracy_t": (4, t), "accuracy_h": (2, h), "accuracy_w": (1, w)}
    elif classes == 4:
        parts |= {"accuracy_t": (2, t), "accuracy_space": (1, h | w)}
    return {
        f"cspc/{name}": Ratio(
            100 * ((wrong_bits & bits == 0) & asked[:, None]).sum(), 8 * asked.sum()
        )
        for name, (bits, asked) in parts.items()
    }


def clsc(raw: Tensor, shuffled: Tensor, batch: Batch, temperature: float) -> Tensor:
    """`raw` is (B, D) and `shuffled` (B, 8, D), of which clip 0 is the positive."""
    similarity = F.cosine_similarity(raw[:, None], shuffled, dim=-1) / temperature
    is_negative = reversed_axes(batch)[:, 1:].any(-1)  # the others are copies of the positive
    negatives = similarity[:, 1:].masked_fill(~is_negative, -torch.inf)
    return torch.cat([similarity[:, :1], negatives], 1).logsumexp(1) - similarity[:, 0]


def ccmr(predicted: Tensor, batch: Batch, config: CcmrConfig) -> Tensor:
    """`predicted` is (B, 8, measures)."""
    # (B, 3 axes, 2 cuboids); both orders of an axis have the same cuts.
    extents = [(batch[f"profile_{axis}"][:, 0] > 0).to(predicted.dtype).mean(-1) for axis in AXES]
    volume = torch.stack(extents, 1).prod(1).sum(1)
    inversions = per_clip(batch["inversions"]).to(predicted.dtype)
    measures = torch.cat([volume[:, None, None].expand(-1, 8, 1), inversions], -1)
    first, last = CCMR_COLUMNS[config.measures]
    return (predicted - measures[..., first:last]).square().mean((1, 2))


def direct(logits: Tensor, batch: Batch) -> Tensor:
    """`logits` is (B, 8, 24 ** 3)."""
    t, h, w = per_clip(batch["ranks"]).unbind(-1)
    return _cross_entropy(logits, (t * DIRECT_ORDERS + h) * DIRECT_ORDERS + w)


def _patterns(batch: Batch, classes: int) -> Tensor:
    t, h, w = reversed_axes(batch).unbind(-1)
    if classes == 8:
        return 4 * t + 2 * h + w
    return 2 * t + (h | w) if classes == 4 else t | h | w


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits.transpose(1, 2), labels, reduction="none").mean(1)
