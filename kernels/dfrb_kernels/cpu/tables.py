"""Draw the tables of LANES shuffles side by side, so that each step is a vector instruction."""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.cpu.vectors import aligned_zeros
from dfrb_kernels.problem import Batch, Reduction, reduction_of
from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.primitives import I32, I64, U64, Array, Number, inlined
from dfrb_kernels.scalar.random_bits import cell_uniforms, first_uniforms
from dfrb_kernels.serial.draws import draw_cell
from dfrb_kernels.serial.folding import fold_by_class, fold_class, fold_row

LANES = 32

# One flat array holds every lane's state. With constant offsets LLVM can see that the fields do
# not overlap, which it must before it vectorises a loop.
_URN, _SHAPE, _WALK, _MODE, _OUTCOME, _UNIFORM, _PENDING, _PENDING_URN, _TRIED, _STATE_SIZE = (
    field * LANES for field in (0, 3, 7, 11, 12, 13, 15, 16, 19, 20)
)
_POPULATION, _MARKED, _SAMPLE = _URN, _URN + LANES, _URN + 2 * LANES


@inlined
def _load_urn(state: Array, at: int) -> hg.Urn:
    return state[at], state[at + LANES], state[at + 2 * LANES]


@inlined
def _load(state: Array, at: int) -> hg.Quad:
    return state[at], state[at + LANES], state[at + 2 * LANES], state[at + 3 * LANES]


@inlined
def _store(state: Array, at: int, values: hg.Quad) -> None:
    state[at], state[at + LANES], state[at + 2 * LANES], state[at + 3 * LANES] = values


@inlined
def _walk_lanes(state: Array, label: int) -> None:
    """The first attempt in every lane, all of whose urns are narrow."""
    for lane in range(LANES):
        urn = _load_urn(state, _URN + lane)
        mode = hg.mode_of(urn)
        state[_MODE + lane] = mode
        state[_OUTCOME + lane] = (
            state[_UNIFORM + LANES + lane] if label & 1 else state[_UNIFORM + lane]
        )
        _store(state, _SHAPE + lane, hg.walk_shape(urn, mode))
    walking = False
    for lane in range(LANES):
        urn = _load_urn(state, _URN + lane)
        walk = hg.start_walk(urn, state[_MODE + lane], state[_OUTCOME + lane])
        _store(state, _WALK + lane, walk)
        walking |= walk[0] > 0.0
    steps = 0.0
    while walking:
        walking = False
        for lane in range(LANES):
            walk = hg.advance_walk(_load(state, _WALK + lane), _load(state, _SHAPE + lane), steps)
            _store(state, _WALK + lane, walk)
            walking |= walk[0] > 0.0
        steps += hg.STEPS_PER_PASS
    for lane in range(LANES):
        passed = state[_WALK + 3 * LANES + lane]
        state[_OUTCOME + lane] = hg.walk_outcome(state[_MODE + lane], passed)


@inlined
def _retry_wide_lanes(state: Array, seed: Number, first: int, cluster: int, label: int) -> None:
    """Finish the lanes whose urns are wide, packing those still rejected for each attempt."""
    n_pending = 0
    for lane in range(LANES):
        state[_PENDING + n_pending] = lane
        n_pending += hg.is_wide(_load_urn(state, _URN + lane))
    attempt = 1
    while n_pending:
        for place in range(n_pending):
            lane = I32(state[_PENDING + place])
            for field in range(0, 3 * LANES, LANES):
                state[_PENDING_URN + field + place] = state[U64(_URN + field + lane)]
        for start in range(0, n_pending, 8):
            part = state[start:]
            for place in range(8):
                shuffle = first + I32(part[_PENDING + place])
                u, v = cell_uniforms(seed, shuffle, cluster, label, attempt)
                part[_TRIED + place] = hg.ratio_of_uniforms(
                    _load_urn(part, _PENDING_URN + place), u, v
                )
        n_left = 0
        for place in range(n_pending):
            lane = I32(state[_PENDING + place])
            state[U64(_OUTCOME + lane)] = state[_TRIED + place]
            state[_PENDING + n_left] = lane
            n_left += state[_TRIED + place] == hg.REJECTED
        n_pending = n_left
        attempt += 1


@inlined
def _draw_lanes(state: Array, seed: Number, first: int, cluster: int, label: int) -> None:
    n_wide = 0
    for lane in range(LANES):
        n_wide += hg.is_wide(_load_urn(state, _URN + lane))
    if n_wide < LANES:
        _walk_lanes(state, label)
    if n_wide > 0:
        _retry_wide_lanes(state, seed, first, cluster, label)
    rejected = False
    for lane in range(LANES):
        rejected |= state[_OUTCOME + lane] == hg.REJECTED
    if rejected:
        for lane in range(LANES):
            if state[_OUTCOME + lane] == hg.REJECTED:
                urn = _load_urn(state, _URN + lane)
                state[_OUTCOME + lane] = draw_cell(urn, seed, first + lane, cluster, label)


@inlined
def _load_row(rows: Array, lane: int) -> st.RowSums:
    pairs, present, largest, squares = _load(rows, lane)
    return pairs, present, largest, squares, rows[lane + 4 * LANES]


@inlined
def _store_row(rows: Array, lane: int, row: st.RowSums) -> None:
    _store(rows, lane, row[:4])
    rows[lane + 4 * LANES] = row[4]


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
            aligned_zeros(_STATE_SIZE),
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
            for lane in range(LANES):
                pair = first_uniforms(seed, first + lane, cluster, label)
                state[_UNIFORM + lane], state[_UNIFORM + LANES + lane] = pair
        unplaced, cells = scratch.unplaced[step], scratch.cells[step]
        uncertain = False
        for lane in range(LANES):
            state[_MARKED + lane] = unplaced[lane]
            lowest, highest = hg.support(_load_urn(state, _URN + lane))
            state[_OUTCOME + lane] = lowest
            uncertain |= lowest < highest
        if uncertain:
            _draw_lanes(state, seed, first, cluster, label)
        for lane in range(LANES):
            count = I32(state[_OUTCOME + lane])
            state[_POPULATION + lane] -= state[_MARKED + lane]
            state[_SAMPLE + lane] -= state[_OUTCOME + lane]
            unplaced[lane] -= count
            cells[lane] = count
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
                    scratch.unplaced[n_classes - 1 - label, lane] = how.class_sizes[label]
            for cluster in range(len(how.cluster_sizes)):
                for lane in range(LANES):
                    scratch.state[_POPULATION + lane] = population
                    scratch.state[_SAMPLE + lane] = how.cluster_sizes[cluster]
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
