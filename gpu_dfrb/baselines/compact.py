"""Clusters that are cut from the items' coordinates at random, and so are compact."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.cells import dealt_cells
from dfrb_kernels.problem import (
    Codes,
    Dealing,
    Floats,
    ItemClasses,
    Margins,
    Tiling,
    batch_of,
    starts_of,
)
from gpu_dfrb import backends
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.baselines.ranking import Ranking, members_of, rank
from gpu_dfrb.baselines.stratified import WithinStrata
from gpu_dfrb.data.alignment import join
from gpu_dfrb.data.coordinates import points_of
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.data.matrices import Matrix
from gpu_dfrb.errors import InputError
from gpu_dfrb.options import Input

_SHUFFLES_FOR_SHARES = 256


class Compact(Baseline):
    """With strata, each is tiled alike, and a cluster keeps as many of its items."""

    takes = Input("coordinates", "coordinates", "coordinates", "coordinates")
    keeps = ("strata",)
    constraint = "clusters must be compact"
    host_seconds = 1e-6, 1.5e-8

    def __init__(self, coordinates: Matrix, strata: Labels | None = None) -> None:
        self._given, self._points = coordinates.items, points_of(coordinates)
        self._within = None if strata is None else WithinStrata(strata)
        where = "the coordinates" if strata is None else "each stratum's coordinates"
        self.description = f"a random tiling of {where} by compact clusters of the same sizes"

    def _with(self, points: Floats, within: WithinStrata | None) -> Self:
        other = copy(self)
        vars(other).pop("_layout", None)
        other._given = Items(self._given.name, len(points))
        other._points, other._within = points, within
        return other

    def on(self, items: Items, wanted: Codes | None = None) -> Self:
        name, size, keys, origin, pair = self._given
        numbers = np.arange(size)
        rows = join(
            Labels(name, numbers, range(size), False, keys, origin=origin, pair=pair), items
        )
        points = self._points
        if rows.clustering.codes is not numbers:
            points = points[rows.clustering.codes]
            points[~rows.clustering.known()] = np.nan
        is_lost = ~(np.abs(points) < 1e300)
        if wanted is not None:
            is_lost &= wanted[:, None]
        if is_lost.any():
            lost = np.flatnonzero(is_lost.any(axis=1))
            raise InputError(
                f"{name} gives no finite position to {len(lost):,} of {items.size:,} items "
                f"(first: {items.describe(int(lost[0]))}). Give each one, or leave them out."
            )
        points = points if wanted is None else points[wanted]
        if len(points) > 1 and (points[-1] == points[0]).all() and (points == points[0]).all():
            raise InputError(f"{name} puts every item in one place. Leave the coordinates out.")
        return self._with(points, self._within and self._within.on(items, wanted))

    def subset(self, keep: Codes | None) -> Self:
        if keep is None:
            return self
        return self._with(self._points[keep], self._within and self._within.subset(keep))

    def identity(self) -> tuple[Any, ...]:
        return "compact", self._points, self._within and self._within.identity()

    @cached_property
    def _layout(self) -> tuple[Floats, Codes, Codes]:
        """The points stratum by stratum, with each one's item and the rank of its stratum."""
        if self._within is None:
            items = np.arange(len(self._points), dtype=np.int32)
            return self._points, items, np.zeros(len(items), np.int8)
        codes = self._within.identity()
        strata = rank(np.bincount(codes), codes).ranks[codes]
        items = members_of(strata)
        return self._points[items], items, strata[items]

    def deal(self, clusters: Codes, seed: int) -> tuple[Ranking, Dealing]:
        ranking, (points, items, strata) = rank(np.bincount(clusters), clusters), self._layout
        n_clusters = len(ranking.sizes)
        pieces, sizes = np.arange(n_clusters), ranking.sizes
        if self._within is not None:
            keys = strata.astype(np.int64) * n_clusters + ranking.ranks[clusters[items]]
            pieces, sizes = np.unique(keys, return_counts=True)
        groups, owners = np.divmod(pieces, n_clusters)
        by_cluster, slots = np.argsort(owners, kind="stable"), np.empty_like(sizes)
        slots[by_cluster] = starts_of(sizes[by_cluster])[:-1]
        tiling = Tiling(points, items, starts_of(np.bincount(groups)), owners, sizes, slots)
        return ranking, Dealing(ranking.sizes, seed, tiling)

    def class_shares(
        self, dealing: Dealing, margins: Margins, classes: Callable[[], ItemClasses]
    ) -> Floats:
        """There is no closed form, so these are the mean over the first shuffles."""
        draw, table = _host().draw_members(dealing), batch_of([margins])
        items = ItemClasses._make(map(to_host, classes()))
        counts = np.zeros((margins.n_clusters, margins.n_classes))
        for shuffle in range(_SHUFFLES_FOR_SHARES):
            cells = dealt_cells(table, items, draw(shuffle, 1))
            counts[cells.rows, cells.classes] += cells.counts
        return counts / (_SHUFFLES_FOR_SHARES * margins.cluster_sizes[:, None])

    def blocks(self, n_blocks: int, seed: int) -> Callable[[int], Codes]:
        """Of equal sizes. Strata are laid end to end, so a block may span several."""
        items = self._layout[1]
        blocks = np.empty(len(items), np.int64)
        blocks[items] = np.arange(len(items)) * n_blocks // len(items)
        # Another seed, or the blocks would be cut as the baseline's own clusters are.
        deal = _host().dealer(self.deal(blocks, seed ^ 0x5EED)[1])
        return lambda number: deal(number, 1).labels[0]


def _host() -> Backend:
    return backends.load("numpy" if backends.obstacle("cpu") else "cpu")
