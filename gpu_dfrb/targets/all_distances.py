"""Checked distances between every two items. They may lie in a file, so they are read in blocks."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.matrices.pairs import PairValues
from dfrb_kernels.matrices.storage import DENSE, Pairs
from dfrb_kernels.problem import Codes, Floats, Ints, Numbers, starts_of
from gpu_dfrb.data.between import Between
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures.pair_moments import PairSums
from gpu_dfrb.targets.distance_ranks import doubled_ranks

MAX_RANKED_ITEMS = 30_000
_BLOCK = 2**17
# As a share of the largest distance. Single precision leaves this much, where terms cancel.
_ROUNDING = 1e-5


class AllDistances:
    def __init__(self, array: Numbers, n_items: int) -> None:
        """Square, or each row's later columns in one vector."""
        self.array, self.n_items = array, n_items
        self.total: float | None = None
        """The sum of squares, once it has been found."""

    def __reduce__(self) -> tuple[Any, ...]:
        return AllDistances, (self.array, self.n_items)

    def __getitem__(self, keep: Codes) -> "AllDistances":
        items = np.arange(self.n_items)[keep]
        if self.array.ndim == 2:
            return AllDistances(self.array[np.ix_(items, items)], len(items))
        rows = [self._later(item)[items[n + 1 :] - item - 1] for n, item in enumerate(items)]
        return AllDistances(np.concatenate(rows), len(items))

    def identity(self) -> Numbers:
        return self.array

    @cached_property
    def _spans(self) -> tuple[Ints, Ints]:
        """Where each row's later columns start and end, in the flat array."""
        items = np.arange(self.n_items)
        lengths = self.n_items - 1 - items
        starts = items * (self.n_items + 1) + 1 if self.array.ndim == 2 else starts_of(lengths)[:-1]
        return starts, starts + lengths

    def _later(self, item: int) -> Numbers:
        return self.array.reshape(-1)[self._spans[0][item] : self._spans[1][item]]

    @cached_property
    def values(self) -> PairValues:
        flat, no_indices = self.array.reshape(-1), np.zeros(1, np.int32)
        return PairValues(Pairs(flat, no_indices, *self._spans, 0, DENSE))

    def rows(self, start: int, end: int) -> Numbers:
        if self.array.ndim == 2:
            return self.array[start:end]
        found = np.zeros((end - start, self.n_items))
        for row, item in zip(found, range(start, end), strict=True):
            row[item + 1 :] = self._later(item)
        found[:, start:end] += found[:, start:end].T.copy()
        if start:  # Each earlier item has these in one stretch.
            stretches = np.lib.stride_tricks.sliding_window_view(self.array, end - start)
            found[:, :start] = stretches[self._spans[0][:start] + np.arange(start)[::-1]].T
        return found

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        step = max(1, _BLOCK // self.n_items)
        for start in range(0, self.n_items, step):
            interruption.check()
            end = min(start + step, self.n_items)
            yield slice(start, end), self.rows(start, end).astype(float, copy=False)

    @cached_property
    def square_sums(self) -> PairSums:
        rows, fourth_powers = np.zeros(self.n_items), 0.0
        for item in range(self.n_items):
            squares = np.square(self._later(item), dtype=float)
            rows[item] += squares.sum()
            rows[item + 1 :] += squares
            fourth_powers += 2 * float(squares @ squares)
        return PairSums.of(rows, rows, fourth_powers, fourth_powers)

    @property
    def ranking_bytes(self) -> int:
        """What ``doubled_ranks`` takes at its peak."""
        copied = self.array.itemsize if self.array.ndim == 2 else 0
        return (12 + copied) * math.comb(self.n_items, 2)

    @cached_property
    def doubled_ranks(self) -> PairValues:
        """Equal distances share their mean rank, which is whole once it is doubled."""
        flat = self.array
        if flat.ndim == 2:
            flat = np.concatenate([self._later(item) for item in range(self.n_items)])
        return AllDistances(doubled_ranks(flat), self.n_items).values


def all_distances_of(data: Between) -> AllDistances:
    found = AllDistances(np.ascontiguousarray(data.values), data.n_items)
    least, largest = float(found.array.min()), float(found.array.max())
    if not -_ROUNDING * largest / 100 <= least <= largest < math.inf:
        for rows, block in found.blocks():
            is_bad = ~np.isfinite(block) if not math.isfinite(least + largest) else block == least
            for row, column in np.argwhere(is_bad)[:1].tolist():
                raise data.invalid(block[row, column], rows.start + row, column, "distance")
    if largest and not 1e-50 < largest < 1e50:
        raise InputError(f"The largest value of {data.name} is {largest:g}. Scale them nearer 1.")
    if found.array.ndim == 2 and (fault := fault_in_square(found, largest, data)):
        raise InputError(f"{data.name} {fault}")
    return found


def fault_in_square(found: AllDistances, largest: float, data: Between) -> str | None:
    """Why it is no matrix of distances, if it is not."""
    array = found.array
    if (diagonal := array.diagonal())[item := int(diagonal.argmax())] > _ROUNDING * largest:
        return (
            f"has {diagonal[item]} at {data.place(item, item)}, and an item is at 0 from itself. "
            "Turn similarities into distances."
        )
    # Its two products with a random vector differ most in a row that is not its column.
    probe, gaps = np.random.default_rng(0).uniform(1, 2, found.n_items), np.zeros(found.n_items)
    for rows, block in found.blocks():
        gaps[rows] += block @ probe
        gaps -= probe[rows] @ block
    row = int(np.abs(gaps).argmax())
    gaps = np.abs(array[row].astype(float) - array[:, row])
    if gaps[column := int(gaps.argmax())] > _ROUNDING * largest:
        return (
            f"is not symmetric: it has {array[row, column]} at {data.place(row, column)}, and "
            f"{array[column, row]} the other way. Give both the same distance."
        )
    return None
