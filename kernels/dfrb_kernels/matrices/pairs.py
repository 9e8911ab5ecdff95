"""Sums of a graph's or a distance matrix's values over the pairs of items that clusters make."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices.storage import DENSE, EVERY, Pairs
from dfrb_kernels.problem import Codes, Dealing, Draw, Floats, Ints, Numbers, Sampler
from dfrb_kernels.scalar.primitives import Array

_BLOCK_ENTRIES, _BLOCK_ROWS = 2**22, 2**17


@dataclass(frozen=True)
class Dealt:
    """Some clusterings with the same sizes."""

    lanes: list[tuple[Array, int]]
    """Groups of them as [item, shuffle], each with the number of its lanes in use."""
    sizes: Ints

    @property
    def count(self) -> int:
        return sum(count for _, count in self.lanes)

    def labels(self, backend: Backend) -> Codes:
        """[shuffle, item], on the host."""
        return np.concatenate([backend.download(one)[:, :count].T for one, count in self.lanes])


Reduce = Callable[[Backend, Dealt], Numbers]
"""To a row for each clustering, on the host."""


class PairValues:
    """Values between items. They stay on the host, or in their file, and are read in blocks."""

    def __init__(self, whole: Pairs) -> None:
        self.whole, self.n_items = whole, len(whole.starts)
        self.n_entries = int((whole.ends - whole.starts).sum())
        self._resident: tuple[Backend, list[Pairs]] | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return PairValues, (self.whole,)

    def _cut(self, most_entries: int) -> Iterator[Pairs]:
        (values, indices, starts, ends, _, layout), first = self.whole, 0
        while first < self.n_items:
            own_ends = ends[first : first + _BLOCK_ROWS].astype(np.int64) - starts[first]
            last = first + max(1, int(own_ends.searchsorted(most_entries, "right")))
            part = slice(starts[first], ends[last - 1])
            if part.stop > part.start:  # Kernels take no empty arrays.
                own = indices if layout == DENSE else indices[part]
                own_starts = starts[first:last].astype(np.int64) - part.start
                yield Pairs(values[part], own, own_starts, own_ends[: last - first], first, layout)
            first = last

    def _blocks(self, backend: Backend) -> Iterator[Pairs]:
        for block in self._kept_on(backend) or self._uploaded(backend):
            interruption.check()
            yield block

    def _uploaded(self, backend: Backend) -> Iterator[Pairs]:
        most_entries = max(1, min(_BLOCK_ENTRIES, backend.spare_bytes() // 64))
        return map(backend.upload_fields, self._cut(most_entries))

    def _kept_on(self, backend: Backend) -> list[Pairs] | None:
        """All the blocks, if it is a device with room for them."""
        with self._lock:
            if self._resident is None or self._resident[0] is not backend:
                self._resident = None  # Frees its memory first.
                # No copies are made of it, so it needs less room than a matrix of features.
                n_bytes = (self.whole.values.nbytes + self.whole.indices.nbytes) // 4
                if backend.xp is np or backend.home_for(n_bytes) is not backend:
                    return None
                self._resident = backend, list(self._uploaded(backend))
            return self._resident[1]

    def inside(
        self, backend: Backend, dealt: Dealt, by_cluster: bool, squared: bool = False
    ) -> Floats:
        """[shuffle, cluster], or one column for all: the sum over pairs within it."""
        k = len(dealt.sizes) if by_cluster else 1
        return _inside(backend, self._blocks(backend), dealt, k, squared)

    def tables(self, backend: Backend, dealt: Dealt, scale: float) -> Ints:
        """[shuffle, cluster, cluster], as ``Backend.edge_tables`` counts."""
        k = len(dealt.sizes)

        def of_block(block: Pairs, lanes: Array, count: int) -> Array:
            return backend.edge_tables(block, lanes, count, k, scale)

        return _summed(backend, self._blocks(backend), dealt, of_block, (k, k), np.int64)

    def simpsons(self, backend: Backend, dealt: Dealt) -> Floats:
        """[shuffle, item]. An item with no values has 0."""
        parts = [np.zeros((count, self.n_items)) for _, count in dealt.lanes]
        for block in self._blocks(backend):
            rows = slice(block.first_row, block.first_row + len(block.starts))
            for part, (lanes, count) in zip(parts, dealt.lanes, strict=True):
                found = backend.simpsons(block, lanes, count, len(dealt.sizes))
                part[:, rows] = backend.download(found).T
        return np.concatenate(parts)


def totals(backend: Backend, dealt: Dealt, weights: Floats) -> Floats:
    """[shuffle, cluster]: the sum of its items' weights. Each is a loop, which is always inside."""

    def loops(first: int) -> Pairs:
        own = weights[first : first + _BLOCK_ROWS]
        starts = np.arange(len(own) + 1)
        items = (first + starts[:-1]).astype(np.int32)
        return backend.upload_fields(Pairs(own, items, starts[:-1], starts[1:], first, EVERY))

    blocks = map(loops, range(0, len(weights), _BLOCK_ROWS))
    return _inside(backend, blocks, dealt, len(dealt.sizes), False)


def _inside(
    backend: Backend, blocks: Iterator[Pairs], dealt: Dealt, k: int, squared: bool
) -> Floats:
    def of_block(block: Pairs, lanes: Array, count: int) -> Array:
        return backend.inside_sums(block, lanes, k, squared)[:count]

    return _summed(backend, blocks, dealt, of_block, (k,), np.float64)


def _summed(
    backend: Backend,
    blocks: Iterator[Pairs],
    dealt: Dealt,
    of_block: Callable[[Pairs, Array, int], Array],
    shape: tuple[int, ...],
    dtype: Any,
) -> Array:
    """[shuffle, *shape], on the host. Each block is read once for all the shuffles."""
    sums = [backend.xp.zeros((count, *shape), dtype) for _, count in dealt.lanes]
    for block in blocks:
        for total, (lanes, count) in zip(sums, dealt.lanes, strict=True):
            total += of_block(block, lanes, count)
    return np.concatenate([backend.download(total) for total in sums])


def label_type(n_clusters: int) -> np.dtype[Any]:
    return np.min_scalar_type(n_clusters - 1)


def _deal(backend: Backend, draw: Draw, shuffles: range, sizes: Ints, width: int) -> Dealt:
    """A few at a time, so that only their narrow labels are all held."""
    n_items, groups = int(sizes.sum()), []
    dtype = label_type(len(sizes))
    step = max(1, backend.block_size * 4 // n_items)
    for first in shuffles[::width]:
        count, lanes = min(width, shuffles.stop - first), backend.xp.zeros((n_items, width), dtype)
        for lane in range(0, count, step):
            interruption.check()
            members = draw(first + lane, min(step, count - lane))
            backend.fill_lanes(members, sizes, lanes, lane)
        groups.append((lanes, count))
    return Dealt(groups, sizes)


def given(backend: Backend, members: Codes, sizes: Ints) -> Dealt:
    """One clustering, from its items in slot order."""
    resident = backend.upload(members.astype(np.int32, copy=False)[None])
    return _deal(backend, lambda first, count: resident, range(1), sizes, 1)


def sampler(
    backend: Backend,
    values: PairValues,
    dealing: Dealing,
    reduce: Reduce,
    bytes_each: int = 0,
) -> Sampler:
    """``bytes_each`` is what ``reduce`` needs for a shuffle, besides a few numbers a cluster."""
    draw, sizes = backend.draw_members(dealing), dealing.cluster_sizes
    n_items = values.n_items

    def run(first: int, count: int) -> Numbers:
        shuffles, width = range(first, first + count), backend.n_lanes or count
        return reduce(backend, _deal(backend, draw, shuffles, sizes, width))

    each = bytes_each + 4 * n_items + 64 * len(sizes) + 24 * min(n_items, _BLOCK_ROWS)
    # Enough shuffles to pay for reading the values, which may be on a disk.
    worthwhile = 512 if values.whole.layout == DENSE else 64
    wanted = max(worthwhile, 64 * backend.block_size // (values.n_entries + each))
    if backend.n_lanes:  # Its lanes are there whether or not they are used.
        each = bytes_each + label_type(len(sizes)).itemsize * n_items + 64 * len(sizes)
    batch = max(1, min(wanted, backend.spare_bytes() // each))
    return Sampler(run, batch, granule=min(batch, backend.n_lanes or 1))
