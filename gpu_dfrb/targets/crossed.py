"""Count the clusterings of a batch against each other."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend
from dfrb_kernels.parallel import in_parallel
from dfrb_kernels.problem import Codes, Floats, Ints
from dfrb_kernels.scalar.statistics import fixed, overlap

_MOST_CELLS_A_CALL, _ALWAYS_DENSE = 2**20, 2**12
_SCALE = 2.0**30

Step = Callable[[int, slice, Any, Any], None]
"""Takes a clustering's number, some others', its items' offsets, and their tables."""


class Crossing:
    """``labels`` is [clustering, item], numbered from 0."""

    def __init__(self, labels: Codes, width: int) -> None:
        self.labels, self.width = labels, width
        self.is_dense = self.width**2 <= max(labels.shape[1], _ALWAYS_DENSE)
        """Whether whole tables cost less than the items do."""

    def _each_block(self, backend: Backend, new_step: Callable[[Any], Step], gap: int) -> None:
        """Every clustering against those from ``gap`` after it. Each thread makes its own step."""
        labels, n_cells = backend.upload(self.labels), self.width**2
        blocks = iter(list(self._blocks(gap, max(4, _MOST_CELLS_A_CALL // n_cells))))
        given_up = threading.Event()

        def work(_: int) -> None:
            try:
                with backend.selected():
                    step = new_step(labels)
                    for row, others in blocks:
                        if given_up.is_set():
                            return
                        interruption.check()
                        offsets = (
                            labels[row].astype(np.min_scalar_type(max(n_cells, 2**8))) * self.width
                        )
                        tables = backend.cross_tables(offsets, labels[others], n_cells)
                        step(row, others, offsets, tables)
            except BaseException:
                given_up.set()
                raise

        in_parallel(work, range(backend.n_threads if backend.xp is np else 1))

    def _blocks(self, gap: int, size: int) -> Iterator[tuple[int, slice]]:
        for row in range(len(self.labels)):
            for first in range(row + gap, len(self.labels), size):
                yield row, slice(first, first + size)

    def square_totals(self, backend: Backend) -> Ints:
        """[clustering, clustering]: the sum of the squares of their table's cells."""
        totals = np.zeros((len(self.labels),) * 2, np.int64)

        def step(row: int, others: slice, offsets: Any, tables: Any) -> None:
            squares = backend.xp.square(tables, dtype=np.int64).sum(axis=1)
            totals[row, others] = totals[others, row] = backend.download(squares)

        self._each_block(backend, lambda labels: step, 0)
        return totals

    def item_similarities(self, backend: Backend) -> Floats:
        """Each item's element-centric similarity, as a mean over the pairs."""
        n_clusterings, n_items = self.labels.shape
        sizes = np.array(
            [np.bincount(one, minlength=self.width) for one in self.labels if self.is_dense]
        )
        parts: list[Any] = []

        def new_step(labels: Any) -> Step:
            sums, own_sizes = (
                backend.xp.zeros(n_items, np.int64),
                backend.upload(np.maximum(sizes, 1)),
            )
            parts.append(sums)

            def step(row: int, others: slice, offsets: Any, tables: Any) -> None:
                counts = tables.reshape(-1, self.width, self.width)
                larger = backend.xp.maximum(own_sizes[row, :, None], own_sizes[others, None])
                values = (counts / larger * _SCALE + 0.5).astype(np.int32).reshape(len(tables), -1)
                backend.add_cell_values(offsets, labels[others], values, sums)

            return step

        if self.is_dense:
            self._each_block(backend, new_step, 1)
        total = backend.download(sum(parts)) if self.is_dense else self._sparse_similarities()
        return total / _SCALE / (n_clusterings * (n_clusterings - 1) / 2)

    def _sparse_similarities(self) -> Ints:
        total = np.zeros(self.labels.shape[1], np.int64)
        for row, first in enumerate(self.labels):
            own_sizes, offsets = np.bincount(first)[first], first.astype(np.int64) * self.width
            for second in self.labels[row + 1 :]:
                _, cells, counts = np.unique(
                    offsets + second, return_inverse=True, return_counts=True
                )
                total += fixed(
                    overlap(counts[cells], own_sizes, np.bincount(second)[second]), _SCALE
                )
        return total
