"""Draw the tables of LANES shuffles side by side, row by row, and reduce them."""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.cpu.lanes import (
    MARKED,
    OUTCOME,
    POPULATION,
    SAMPLE,
    STATE_SIZE,
    draw_lanes,
    draw_uniforms,
)
from dfrb_kernels.cpu.vectors import LANES, aligned_zeros, copy_lanes, greatest, subtract_lanes
from dfrb_kernels.problem import Batch, Reduction, reduction_of
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.primitives import I32, I64, U32, Array, Number, inlined
from dfrb_kernels.serial.folding import fold_by_class, fold_class, fold_row


@inlined
def _load_row(rows: Array, lane: int) -> st.RowSums:
    pairs, present = rows[lane], rows[lane + LANES]
    largest = I64(I32(rows[lane + 2 * LANES]))  # AVX2 has no maximum of int64.
    return pairs, present, largest, rows[lane + 3 * LANES], rows[lane + 4 * LANES]


@inlined
def _store_row(rows: Array, lane: int, row: st.RowSums) -> None:
    for field in range(len(row)):
        rows[lane + field * LANES] = row[field]


class Scratch(NamedTuple):
    state: Array
    rows: Array
    """Each lane's RowSums, field by field."""
    unplaced: Array
    """[class from the last, lane]: items not yet dealt. Backward loops would not vectorise."""
    cells: Array
    """Likewise: the latest row."""
    all_classes: Array
    tallies: Array

    @classmethod
    def allocate(cls, n_classes: int) -> "Scratch":
        return cls(
            aligned_zeros(STATE_SIZE, np.int32),
            aligned_zeros(5 * LANES, np.int64),
            np.empty((n_classes, LANES), np.int32),
            np.empty((n_classes, LANES), np.int32),
            np.arange(n_classes, dtype=np.int32),
            np.zeros((LANES, n_classes, st.N_CLASS_TALLIES), np.int64),
        )


@inlined
def _draw_row(scratch: Scratch, seed: Number, first: int, cluster: int, how: Reduction) -> None:
    state, rows, scale = scratch.state, scratch.rows, how.scales.item
    for step in range(len(how.class_sizes)):
        label = len(how.class_sizes) - 1 - step
        if label & 1 or step == 0:
            draw_uniforms(state, seed, first, cluster, label)
        unplaced, cells = scratch.unplaced[step], scratch.cells[step]
        copy_lanes(state[MARKED:], unplaced)
        draw_lanes(state, seed, first, cluster, label)
        copy_lanes(cells, state[OUTCOME:])
        subtract_lanes(state[POPULATION:], unplaced)
        subtract_lanes(state[SAMPLE:], cells)
        subtract_lanes(unplaced, cells)
        if greatest(cells) < len(how.nlogn_lookup):
            for lane in range(LANES):
                row = st.add_cell(_load_row(rows, lane), I64(cells[lane]), 0)
                _store_row(rows, lane, row)
            for lane in range(LANES):
                rows[4 * LANES + lane] += how.nlogn_lookup[U32(cells[lane])]
        else:
            for lane in range(LANES):
                count = cells[lane]
                row = st.add_cell(_load_row(rows, lane), I64(count), st.nlogn(count, scale))
                _store_row(rows, lane, row)


@kernel
def draw_tables(
    batch: Batch, seed: Number, first: int, scratch: Scratch, totals: Array, kept: Array
) -> None:
    """Add to ``totals[shuffle, table]``, and fill ``kept[shuffle, table]`` if it has clusters."""
    for table in range(len(batch.shapes)):
        how = reduction_of(batch, table)
        n_classes = len(how.class_sizes)
        for start in range(0, len(totals), LANES):
            n_lanes = min(LANES, len(totals) - start)
            population = 0
            for label in range(n_classes):
                population += how.class_sizes[label]
                for lane in range(LANES):
                    # A spare lane gets no items, so that the others never wait for its walks.
                    size = how.class_sizes[label] if lane < n_lanes else 0
                    scratch.unplaced[n_classes - 1 - label, lane] = size
            for cluster in range(len(how.cluster_sizes)):
                for lane in range(LANES):
                    scratch.state[POPULATION + lane] = population
                    scratch.state[SAMPLE + lane] = how.cluster_sizes[cluster]
                    _store_row(scratch.rows, lane, st.EMPTY_ROW)
                population -= how.cluster_sizes[cluster]
                _draw_row(scratch, seed, first + start, cluster, how)
                for lane in range(n_lanes):
                    row = _load_row(scratch.rows, lane)
                    cells = scratch.cells[:n_classes][::-1, lane]
                    sums = totals[start + lane, table]
                    fold_row(cluster, row, how, sums)
                    if how.groups & (st.BY_CLASS | st.BY_CELL):
                        classes, tallies = scratch.all_classes, scratch.tallies[lane]
                        fold_by_class(cluster, classes, cells, row[2], how, sums, tallies)
                    if kept.shape[2]:
                        for label in range(n_classes):
                            kept[start + lane, table, cluster, label] = cells[label]
            if how.groups & st.BY_CLASS:
                for lane in range(n_lanes):
                    for label in range(n_classes):
                        fold_class(label, how, totals[start + lane, table], scratch.tallies[lane])
