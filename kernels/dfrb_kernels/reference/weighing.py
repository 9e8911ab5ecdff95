"""Term weights with whole-array operations."""

import numpy as np

from dfrb_kernels.matrices.storage import Csr, Survey
from dfrb_kernels.scalar import term_weights as tw
from dfrb_kernels.scalar.primitives import Array


def _columns(counts: Csr) -> Array:
    return (
        np.tile(np.arange(counts.n_columns), counts.n_rows) if counts.is_dense else counts.indices
    )


def survey(counts: Csr, tally: tw.Tally) -> Survey:
    values, columns, width = (
        counts.values.astype(np.float64, copy=False),
        _columns(counts),
        counts.n_columns,
    )
    if not (tw.is_valid(values, tally).all() and 0 <= columns.min() <= columns.max() < width):
        return Survey(False, False, None, None)
    falls = np.flatnonzero(columns[1:] <= columns[:-1]) + 1
    distinct = bool(np.isin(falls, counts.indptr).all())
    if not (positive := values > 0).all():
        values, columns = values[positive], columns[positive]
    sums = np.zeros(width)
    if tally.kind != tw.NOTHING:
        sums += np.bincount(columns, tw.column_term(values, columns, tally), width)
    return Survey(True, distinct, np.bincount(columns, minlength=width), sums)


def weigh(counts: Csr, weigher: tw.Weigher) -> Array:
    values, lengths = counts.values.astype(np.float64, copy=False), np.diff(counts.indptr)
    starts, used = counts.indptr[:-1][lengths > 0], lengths[lengths > 0]

    def over_row(reduction: np.ufunc, entries: Array) -> Array:
        return reduction.reduceat(entries, starts).repeat(used)

    row = 0.0, 0.0, 0.0
    if tw.needs_row(weigher):
        floors = weigher.floors if len(weigher.floors) == 1 else weigher.floors.repeat(lengths)
        row = over_row(np.maximum, values), over_row(np.add, values), floors
    weights = tw.local_weight(values, row, weigher) * weigher.global_weights[_columns(counts)]
    if weigher.norm != tw.NO_NORM:
        weights /= tw.norm_from(np.maximum.reduceat(weights, starts), tw.L1).repeat(used)
        totals = np.add.reduceat(tw.norm_term(weights, weigher.norm), starts)
        weights /= tw.norm_from(totals, weigher.norm).repeat(used)
    return weights
