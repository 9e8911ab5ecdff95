"""Cut points into compact pieces by sorting them, once for each level of cuts."""

import numpy as np

from dfrb_kernels.cuts import Cuts
from dfrb_kernels.problem import Codes, Tiling
from dfrb_kernels.scalar.random_bits import tie_breaker


def cut_points(tiling: Tiling, cuts: Cuts, seed: int, first: int) -> Codes:
    """Items as [shuffle, slot]."""
    positions = np.arange(len(tiling.items))
    members = np.empty((len(cuts.ends), len(positions)), np.int32)
    for number, (ends, slots, directions) in enumerate(zip(*cuts, strict=True)):
        places, bounds = positions, tiling.starts
        ties = tie_breaker(seed, first + number, positions)
        while len(bounds) < len(ends):
            middles = ((bounds[:-1] + bounds[1:]) // 2).repeat(np.diff(ends[bounds]))
            heights = np.zeros(len(places))
            for values, along in zip(tiling.points.T, directions.T, strict=True):
                heights += values[places] * along[middles]
            places = places[np.lexsort((ties[places], heights, middles))]
            bounds = np.union1d(bounds, middles)
        shifts = (slots - ends[:-1]).repeat(np.diff(ends))
        members[number, positions + shifts] = tiling.items[places]
    return members
