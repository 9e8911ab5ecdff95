"""Buffers and calls for sums over pairs of items."""

import numpy as np

from dfrb_kernels.cpu import pairs as pair_sums
from dfrb_kernels.cpu.match_sums import LABEL_LANES
from dfrb_kernels.cpu.vectors import aligned_zeros
from dfrb_kernels.matrices.storage import Pairs
from dfrb_kernels.problem import (
    Ints,
)
from dfrb_kernels.reference import NumpyBackend
from dfrb_kernels.scalar.primitives import Array


class CpuPairs(NumpyBackend):
    n_lanes = LABEL_LANES

    def fill_lanes(self, members: Array, sizes: Ints, lanes: Array, first_lane: int) -> None:
        pair_sums.fill_lanes(
            members, sizes, np.empty(members.shape, lanes.dtype), lanes, first_lane
        )

    def matching_sums(self, pairs: Pairs, lanes: Array, squared: bool) -> Array:
        out = np.empty((lanes.shape[1], len(pairs.starts)))
        for labels, sums in zip(np.ascontiguousarray(lanes.T), out, strict=True):
            pair_sums.sum_matches(pairs, labels, squared or None, sums)
        return out.T

    def inside_sums(self, pairs: Pairs, lanes: Array, k: int, squared: bool) -> Array:
        if lanes.shape[1] == 1:
            return super().inside_sums(pairs, lanes, k, squared)
        out = np.zeros((k, LABEL_LANES))
        pair_sums.add_inside(pairs, lanes, squared or None, aligned_zeros(LABEL_LANES), out)
        return out.T

    def edge_tables(self, pairs: Pairs, lanes: Array, count: int, k: int, scale: float) -> Array:
        tables = np.zeros((count, k, k), np.int64)
        edges, cells = np.empty((1024, 3), np.int64), np.empty((1024, LABEL_LANES), np.uint32)
        pair_sums.add_edges(pairs, lanes, scale, k, edges, cells, tables.reshape(-1))
        return tables

    def simpsons(self, pairs: Pairs, lanes: Array, count: int, k: int) -> Array:
        out = np.zeros((len(pairs.starts), count))
        pair_sums.fill_simpsons(pairs, lanes, np.zeros((k, count)), out)
        return out
