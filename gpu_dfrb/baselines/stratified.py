"""Shuffles that keep each item within its stratum."""

from collections.abc import Callable
from typing import Self

import numpy as np

from dfrb_kernels.cells import indicator
from dfrb_kernels.problem import (
    Codes,
    Dealing,
    Floats,
    Ints,
    ItemClasses,
    Margins,
    Strata,
    starts_of,
)
from dfrb_kernels.scalar.bijection import SMALL_STRATUM, domain_for
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.baselines.ranking import Ranking, members_of, rank
from gpu_dfrb.data.alignment import join
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError
from gpu_dfrb.options import Input
from gpu_dfrb.wording import baseline_of


class WithinStrata(Baseline):
    """Each cluster keeps as many items of each stratum as it has."""

    takes = Input("strata", "strata", "strata", "labels")
    description = baseline_of(stratified=True)
    constraint = "items must stay within their strata"

    def __init__(self, strata: Labels) -> None:
        if strata.starts is not None:
            raise InputError(f"{strata.name} puts an item in several strata. Give each item one.")
        self._strata = strata.on_host()

    def on(self, items: Items, wanted: Codes | None = None) -> Self:
        strata = join(self._strata, items).clustering
        missing = ~strata.known() if wanted is None else ~strata.known() & wanted
        if missing.any():
            raise InputError(
                f"{strata.name} gives no stratum to {np.count_nonzero(missing):,} items "
                f"(first: {items.describe(int(missing.argmax()))}). Give each item one."
            )
        return type(self)(strata).subset(wanted)

    def subset(self, keep: Codes | None) -> Self:
        return self if keep is None else type(self)(self._strata.subset(keep))

    def identity(self) -> Codes:
        return self._strata.codes

    def _grouped(self) -> tuple[Codes, Ints]:
        """The items, stratum by stratum from the largest, and where each stratum starts."""
        strata = self._strata.codes
        sizes, order, ranks = rank(np.bincount(strata), strata)
        starts = starts_of(sizes)
        del sizes, order  # There may be nearly as many strata as items.
        return members_of(ranks[strata]), starts

    def deal(self, clusters: Codes, seed: int) -> tuple[Ranking, Dealing]:
        items, starts = self._grouped()
        ranking, slots = rank(np.bincount(clusters), clusters), np.empty_like(items)
        slots[members_of(ranking.ranks[clusters])] = np.arange(len(slots), dtype=np.int32)
        sizes = np.diff(starts)
        large = sizes[sizes > SMALL_STRATUM].tolist()
        domains = np.array([domain_for(size) for size in large], np.int64).reshape(-1, 4)
        layout = Strata(starts, items, slots[items], domains)
        return ranking, Dealing(ranking.sizes, seed, layout)

    def class_shares(
        self, dealing: Dealing, margins: Margins, classes: Callable[[], ItemClasses]
    ) -> Floats:
        """A cluster expects each stratum's classes in proportion to its items there."""
        strata, items = dealing.rule, classes()
        assert isinstance(strata, Strata)
        item_starts = items.starts if len(items.starts) > 1 else np.arange(margins.n_items + 1)
        members = indicator(strata.items, strata.starts, margins.n_items)
        class_counts = members @ indicator(items.classes, item_starts, margins.n_classes)
        shares = class_counts.multiply(1 / np.diff(strata.starts)[:, None])
        slot_clusters = np.cumsum(margins.cluster_sizes).searchsorted(strata.slots, "right")
        cluster_counts = indicator(slot_clusters, strata.starts, margins.n_clusters)
        return (cluster_counts.T @ shares).toarray() / margins.cluster_sizes[:, None]
