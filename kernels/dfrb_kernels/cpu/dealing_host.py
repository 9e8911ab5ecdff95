"""Buffers and calls for dealing items, and for retrieval."""

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.cpu import (
    cutting,
    swapping,
)
from dfrb_kernels.cpu.dealer import (
    GUIDES,
    Dealer,
    deal_members,
    guide_shift,
    label_members,
    place_items,
)
from dfrb_kernels.cpu.strata import StrataScratch, deal_strata
from dfrb_kernels.cpu.topics import sum_topics
from dfrb_kernels.cuts import plan_cuts
from dfrb_kernels.problem import (
    Codes,
    Dealing,
    Draw,
    Ints,
    Judgements,
    Strata,
    Tiling,
    starts_of,
)
from dfrb_kernels.reference import NumpyBackend
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.retrieval import topic_scale
from dfrb_kernels.serial.topics import WORK_PER_JUDGEMENT


class CpuDealing(NumpyBackend):
    def draw_plainly(self, dealing: Dealing) -> Draw:
        def draw(first: int, count: int) -> Codes:
            members = np.empty((count, dealing.n_items), np.int32)
            deal_members(Dealer.allocate(dealing), first, members)
            return members

        return draw

    def draw_strata(self, strata: Strata, dealing: Dealing) -> Draw:
        def draw(first: int, count: int) -> Codes:
            members = np.empty((count, dealing.n_items), np.int32)
            deal_strata(Dealer.allocate(dealing), strata, StrataScratch.allocate(), first, members)
            return members

        return draw

    def draw_tiles(self, tiling: Tiling, dealing: Dealing) -> Draw:
        def draw(first: int, count: int) -> Codes:
            members = np.empty((count, len(tiling.items)), np.int32)
            cuts = plan_cuts(tiling, dealing.seed, first, count)
            bench = cutting.Workbench.allocate(len(tiling.items))
            cutting.cut_points(tiling, cuts, np.uint64(dealing.seed), first, bench, members)
            return members

        return draw

    def swap_ends(
        self, edges: Codes, bands: Ints, n_undirected: int, seed: int, n_sweeps: int
    ) -> int:
        """Rewire uint32 [edge, 2] in place, keeping every degree. Returns the swaps that were made.

        Edges swap only with others of their band, which begins at ``bands[b]``. Undirected ones
        come first. Only this back end has it, since each swap depends on those before it.
        """
        table = swapping.table_of(edges)
        ahead, n_swaps = np.empty((2, swapping.AHEAD), np.uint32), 0
        for sweep in range(n_sweeps):
            interruption.check()
            n_swaps += swapping.sweep(
                edges, bands, n_undirected, np.uint64(seed), sweep, ahead, table
            )
        return n_swaps

    def label_members(self, members: Array, clusters: Array) -> Array:
        labels = np.empty_like(members)
        label_members(members, clusters, labels)
        return labels

    def draw_places(self, dealing: Dealing, items: Codes) -> Draw:
        slot_starts = starts_of(dealing.cluster_sizes)
        signposts = np.arange(GUIDES + 1) << guide_shift(dealing.n_items)
        guide = slot_starts[:-1].searchsorted(signposts, "right") - 1

        def place(first: int, count: int) -> Codes:
            out = np.empty((count, len(items)), np.uint32)
            place_items(Dealer.allocate(dealing), items, slot_starts, guide, first, out)
            return out.view(np.int32)

        return place

    def topic_totals(self, clusters: Array, sizes: Array, judgements: Judgements) -> Array:
        totals = np.zeros((len(clusters), 1 + len(judgements.depths)), np.int64)
        work = np.empty(WORK_PER_JUDGEMENT * len(judgements.relevant), np.int64)
        scale = topic_scale(len(judgements.starts) - 1)
        sum_topics(judgements, clusters, sizes, scale, work, totals)
        return totals
