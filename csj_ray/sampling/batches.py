"""Samples and micro-batches, as CPU workers make them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Sample = Mapping[str, NDArray[Any]]
Arrays = Mapping[str, NDArray[Any]]  # a micro-batch: its samples, stacked


def collate(samples: Sequence[Sample]) -> Arrays:
    return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
