import numpy as np


def pixels(rng, *shape):
    return rng.integers(0, 256, (*shape, 3), np.uint8)
