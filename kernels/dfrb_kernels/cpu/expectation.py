"""Cells' expected n log n, one at a time."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.scalar.expectation import count_nlogn, neighbour_ratios, reach_of
from dfrb_kernels.scalar.hypergeometric import mode_of
from dfrb_kernels.scalar.primitives import I64, U64, Array, inlined, larger


@inlined
def _nlogn(count: float, lookup: Array) -> float:
    at = I64(larger(count, 0.0))
    return lookup[U64(at)] if at < len(lookup) else count_nlogn(count)


@kernel
def mean_nlogn(population: float, marks: Array, samples: Array, lookup: Array, out: Array) -> None:
    """Fill ``out[sample, mark]``."""
    for row in range(len(samples)):
        for column in range(len(marks)):
            urn = (population, marks[column], samples[row])
            mode = mode_of(urn)
            mass, total, above, below = 0.0, 0.0, 1.0, 1.0
            for step in range(1, I64(reach_of(urn)) + 1):
                up, down = neighbour_ratios(urn, mode + step, mode - step)
                above, below = above * up, below * down
                mass += above + below
                total += above * _nlogn(mode + step, lookup) + below * _nlogn(mode - step, lookup)
            out[row, column] = (_nlogn(mode, lookup) + total) / (1.0 + mass)
