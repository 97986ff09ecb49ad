"""The non-local block through which a shuffled clip consults its raw clip."""

import torch.nn.functional as F
from torch import Tensor, nn


class NonLocal(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = channels // 2
        self.query = nn.Linear(channels, inner)
        self.key = nn.Linear(channels, inner, bias=False)  # a bias would cancel in the softmax
        self.value = nn.Linear(channels, inner, bias=False)  # and these two in the BatchNorm
        self.output = nn.Linear(inner, channels, bias=False)
        self.norm = nn.BatchNorm1d(channels)
        nn.init.zeros_(self.norm.weight)  # so the block starts as the identity

    def forward(self, shuffled: Tensor, raw: Tensor) -> Tensor:
        """(B * K, C, t, h, w) maps, K in a row for each of (B, C, t, h, w) raw ones."""
        places = shuffled.movedim(1, -1)
        # The K clips ask as one, so that the raw clip's keys and values are made once.
        asking = places.reshape(len(raw), -1, raw.shape[1])
        guide = raw.flatten(2).transpose(1, 2)
        answers = F.scaled_dot_product_attention(
            self.query(asking), self.key(guide), self.value(guide)
        )
        change: Tensor = self.norm(self.output(answers).flatten(0, 1))
        return (places + change.view(places.shape)).movedim(-1, 1)
