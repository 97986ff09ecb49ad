"""Slow finders that know only the paper's definitions, and none of the product's code."""

from itertools import combinations, product

import numpy as np


def runs(order):
    """(place, source piece, length) of each maximal run of consecutive pieces."""
    found = []
    for place, piece in enumerate(order):
        if found and piece == order[place - 1] + 1:
            found[-1][2] += 1
        else:
            found.append([place, int(piece), 1])
    return found


def two_longest(order):
    rest, chosen = runs(order), []
    while rest and len(chosen) < 2:
        longest = max(run[2] for run in rest)
        chosen.append(next(run for run in rest if run[2] == longest))
        rest.remove(chosen[-1])
    return chosen if len(chosen) == 2 else chosen * 2


def is_reversed(order):
    (place1, source1, _), (place2, source2, _) = two_longest(order)
    return (place1 < place2) != (source1 < source2)


def eight(puzzle):
    """The (T, H, W) orders of each of the eight clips."""
    return [
        [order[row] for order, row in zip(puzzle.orders, rows, strict=True)]
        for rows in product((0, 1), repeat=3)
    ]


def gaussian_masks(orders):
    masks = np.zeros((2, *map(len, orders)))
    for cuboid in (0, 1):
        spans = [two_longest(order)[cuboid] for order in orders]
        for voxel in product(*(range(place, place + length) for place, _, length in spans)):
            squared = sum(
                ((index + 0.5 - (place + length / 2)) / (length / 2)) ** 2
                for index, (place, _, length) in zip(voxel, spans, strict=True)
            )
            masks[cuboid][voxel] = np.exp(-squared / 2)
    return masks


def largest_continuous_volume(orders):
    """Tries every box: is it a piece of the source, moved whole?"""
    source = np.stack(np.meshgrid(*orders, indexing="ij"), -1)
    moved_by = source - np.stack(np.indices(source.shape[:3]), -1)
    best = 0
    for box in product(*(combinations(range(len(order) + 1), 2) for order in orders)):
        inside = moved_by[tuple(slice(*ends) for ends in box)].reshape(-1, 3)
        if len(inside) > best and (inside == inside[0]).all():
            best = len(inside)
    return best


def inverted_share(order):
    pairs = list(combinations(order, 2))
    return sum(a > b for a, b in pairs) / max(len(pairs), 1)
