"""Cut points into compact pieces by selection, which takes about two passes for each level."""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.cuts import Cuts
from dfrb_kernels.problem import Tiling
from dfrb_kernels.scalar.primitives import I64, U32, U64, Array, Number, inlined
from dfrb_kernels.scalar.random_bits import tie_breaker

_MOST_SAMPLED, _LEAST_SAMPLED_FROM = 256, 48


class Workbench(NamedTuple):
    heights: Array
    places: Array
    sample: Array
    stack: Array

    @classmethod
    def allocate(cls, n_items: int) -> "Workbench":
        by_item = np.empty(n_items), np.empty(n_items, U32)
        return cls(*by_item, np.empty(_MOST_SAMPLED), np.empty((64, 2), np.int64))


@inlined
def _gather_low(heights: Array, places: Array, pivot: float, with_equals: bool) -> int:
    """Move the points below the pivot to the front, with no branch on them. Returns how many."""
    n_low = U64(0)
    for at in range(len(heights)):
        height, place = heights[U64(at)], places[U64(at)]
        heights[U64(at)], places[U64(at)] = heights[n_low], places[n_low]
        heights[n_low], places[n_low] = height, place
        n_low += U64((height < pivot) | (with_equals & (height == pivot)))
    return I64(n_low)


@inlined
def _pivot(heights: Array, rank: int, sample: Array) -> float:
    """A height a little on the far side of the rank, so that the part which holds it is short."""
    if len(heights) < _LEAST_SAMPLED_FROM:
        return heights[len(heights) // 2]
    n_sampled = min(_MOST_SAMPLED, int(len(heights) ** 0.4))
    for count in range(n_sampled):
        height, at = heights[(2 * count + 1) * len(heights) // (2 * n_sampled)], count
        while at and sample[at - 1] > height:
            sample[at], at = sample[at - 1], at - 1
        sample[at] = height
    share = rank / len(heights)
    margin = 3 * (share * (1 - share) * n_sampled) ** 0.5 * (0.5 - share)
    return sample[max(0, min(int(share * n_sampled + margin), n_sampled - 1))]


@inlined
def _select(bench: Workbench, low: int, cut: int, high: int, seed: Number, shuffle: int) -> None:
    """Of the points from ``low`` to ``high``, put the lowest before ``cut``."""
    are_ties_broken = False
    while low < cut < high:
        heights, places = bench.heights[low:high], bench.places[low:high]
        pivot = _pivot(heights, cut - low, bench.sample)
        n_low = _gather_low(heights, places, pivot, False)
        if n_low == 0:
            n_low = _gather_low(heights, places, pivot, True)
            if low + n_low > cut and n_low > 1:
                if are_ties_broken:
                    return
                are_ties_broken = True
                for at in range(n_low):
                    heights[at] = tie_breaker(seed, shuffle, places[at])
        if low + n_low <= cut:
            low += n_low
        else:
            high = low + n_low


@inlined
def _project(points: Array, direction: Array, places: Array, heights: Array) -> None:
    if len(direction) == 2:
        x, y = direction[0], direction[1]
        for at in range(len(places)):
            heights[at] = points[places[at], 0] * x + points[places[at], 1] * y
        return
    for at in range(len(places)):
        height = 0.0
        for axis in range(len(direction)):
            height += points[places[at], axis] * direction[axis]
        heights[at] = height


@kernel
def cut_points(
    tiling: Tiling, cuts: Cuts, seed: Number, first: int, bench: Workbench, members: Array
) -> None:
    stack = bench.stack
    for number in range(len(members)):
        ends = cuts.ends[number]
        for place in range(len(bench.places)):
            bench.places[place] = place
        for stratum in range(len(tiling.starts) - 1):
            stack[0, 0], stack[0, 1], depth = tiling.starts[stratum], tiling.starts[stratum + 1], 1
            while depth:
                depth -= 1
                start, stop = stack[depth, 0], stack[depth, 1]
                low, high, middle = ends[start], ends[stop], (start + stop) // 2
                places = bench.places[low:high]
                if middle == start:
                    slots = members[number, cuts.slots[number, start] :]
                    for at in range(len(places)):
                        slots[at] = tiling.items[places[at]]
                    continue
                direction = cuts.directions[number, middle]
                _project(tiling.points, direction, places, bench.heights[low:high])
                _select(bench, low, ends[middle], high, seed, first + number)
                stack[depth, 0], stack[depth + 1, 0], stack[depth + 1, 1] = middle, start, middle
                depth += 2
