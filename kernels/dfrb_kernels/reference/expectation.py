"""Cells' expected n log n with whole-array operations."""

from functools import cache

import numpy as np

from dfrb_kernels.scalar.expectation import count_nlogn, neighbour_ratios, reach_of
from dfrb_kernels.scalar.hypergeometric import mode_of
from dfrb_kernels.scalar.primitives import Array

_BLOCK = 2**15


@cache
def nlogn_lookup() -> Array:
    return count_nlogn(np.arange(2.0**14))


def mean_nlogn(population: float, marks: Array, samples: Array) -> Array:
    """As [sample, mark]. Cells of about the same spread are summed together."""
    marked, sample = (grid.ravel() for grid in np.meshgrid(marks, samples))
    reach, lookup = reach_of((population, marked, sample)), nlogn_lookup()

    def nlogn(counts: Array) -> Array:
        if counts.max() < len(lookup):
            return lookup.take(counts.astype(np.intp), mode="clip")
        return count_nlogn(counts)

    order, means, start = np.argsort(-reach), np.empty(len(reach)), 0
    while start < len(order):
        width = int(reach[order[start]])
        part = order[start : start + max(1, _BLOCK // width)]
        urn = population, marked[part], sample[part]
        mode, steps = mode_of(urn), np.arange(1.0, width + 1)[:, None]
        ratios = neighbour_ratios(urn, mode + steps, mode - steps)
        above, below = (np.cumprod(side * (steps <= reach[part]), axis=0) for side in ratios)
        mass = np.cumsum(above + below, axis=0)[-1]
        total = np.cumsum(above * nlogn(mode + steps) + below * nlogn(mode - steps), axis=0)[-1]
        means[part], start = (nlogn(mode) + total) / (1.0 + mass), start + len(part)
    return means.reshape(len(samples), len(marks))
