"""The baseline's exact mean of the sum of n log n over cells (Vinh, Epps and Bailey 2010)."""

import numpy as np

from dfrb_kernels.problem import Ints
from dfrb_kernels.scalar.hypergeometric import mode_of
from dfrb_kernels.scalar.primitives import Array

_BLOCK = 2**15


def expected_cell_nlogn(cluster_sizes: Ints, class_sizes: Ints) -> float:
    """Equal sizes are summed once, and each cell only over the counts that are at all likely."""
    n_items = float(cluster_sizes.sum())
    # A cell of a singleton holds 0 or 1, and adds nothing.
    samples, sample_repeats = np.unique(cluster_sizes[cluster_sizes > 1], return_counts=True)
    marks, mark_repeats = np.unique(class_sizes[class_sizes > 1], return_counts=True)
    sample, marked = (grid.ravel() for grid in np.meshgrid(samples * 1.0, marks * 1.0))
    repeats = np.outer(mark_repeats, sample_repeats).ravel()
    variance = sample * marked / n_items * (1 - sample / n_items) * (1 - marked / n_items)
    # Beyond this many steps from the mode lies less than 1e-16 of the probability.
    reach = np.minimum(8.5 * np.sqrt(variance) + 12, np.minimum(sample, marked))
    order, total, start = np.argsort(-reach), 0.0, 0
    while start < len(order):
        width = int(reach[order[start]])
        part = order[start : start + max(1, _BLOCK // width)]
        total += float(
            (repeats[part] * _mean_nlogn(n_items, marked[part], sample[part], width)).sum()
        )
        start += len(part)
    return total


def _mean_nlogn(population: float, marked: Array, sample: Array, width: int) -> Array:
    """Probabilities come from the ratios of neighbours and their own sum: no large logarithms."""
    mode = mode_of((population, marked, sample))
    steps, rest = np.arange(1.0, width + 1)[:, None], population - marked - sample
    above, below = mode + steps, mode - steps
    up = (sample + 1 - above) * (marked + 1 - above) / (above * (rest + above))
    down = (below + 1) * (rest + 1 + below) / ((sample - below) * (marked - below))
    mass, total = 1.0, _nlogn(mode)
    for counts, ratios in ((above, up), (below, down)):
        weights = np.cumprod(ratios, axis=0)  # Zero from the support's end on.
        mass, total = mass + weights.sum(axis=0), total + (weights * _nlogn(counts)).sum(axis=0)
    return total / mass


def _nlogn(counts: Array) -> Array:
    return counts * np.log(np.maximum(counts, 1.0))
