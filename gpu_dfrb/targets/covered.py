"""The problem of a clustering against classes, where either may overlap.

Items that are in the same clusters are of one kind. Kinds are dealt as clusters are elsewhere, so
an item's memberships move together, under any baseline.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import (
    Codes,
    Covers,
    Floats,
    Ints,
    Numbers,
    Sampler,
    ranges,
    slot_clusters,
    starts_of,
)
from dfrb_kernels.scalar.covers import entropy_of
from gpu_dfrb.baselines.ranking import members_of
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures.covers import GAIN_STATISTICS, PAIR_STATISTICS, CoverFacts
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.targets.plan import Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.sharing import MOST_KINDS_COMPARED, Groups, Side, inversion

MOST_CELLS_COMPARED = 20_000
_BLOCK = 2**20


@dataclass(frozen=True, eq=False)
class CoverClasses:
    side: Side
    kinds: Codes
    """Each item's, int32."""


def check_limits(name: str, clusters: Side, classes: Side) -> None:
    """Of the statistics over pairs."""
    if clusters.shared_sets is not None and classes.shared_sets is not None:
        return
    n_kinds = len(clusters.sizes), len(classes.sizes)
    n_cells = min(clusters.n_items, n_kinds[0] * n_kinds[1])
    if max(n_kinds) > MOST_KINDS_COMPARED or n_cells > MOST_CELLS_COMPARED:
        raise InputError(
            f"In {name} or the truth, some items share so many clusters that all pairs must be "
            f"compared. That is limited to {MOST_CELLS_COMPARED:,} items, with "
            f"{MOST_KINDS_COMPARED:,} sets of memberships. Use onmi, or score a sample."
        )


def memory_need(clusters: Side, classes: Side, needs: frozenset[str]) -> Need:
    """It follows the memberships: of the shared sets for sums over pairs, and else of clusters."""
    sides, n_items = (clusters, classes), clusters.n_items
    groups = [side.clusters for side in sides]
    kept, searching, n_compared = 70 * n_items, 0, 0
    if needs.intersection(PAIR_STATISTICS):
        kept += _kept_for_pairs(clusters, classes)
        groups = [side.shared_sets or side.clusters for side in sides]
        searching = 75 * max(side.n_sets_tried for side in sides)
        if any(side.shared_sets is None for side in sides):
            n_compared = sum(len(side.sizes) ** 2 for side in sides)
    n_listed = sum(one.members.nnz for one in groups)
    n_slots, n_columns = (
        int(side.sizes @ one.members.sum(axis=1)) for side, one in zip(sides, groups, strict=True)
    )
    scoring = 28 * n_slots + 50 * n_listed + 5 * n_compared
    resident = kept + max(scoring, searching + 16 * n_listed)
    each_thread = 60 * n_items + 30 * _BLOCK * bool(n_compared)
    return Need(resident, each_thread, 100 * n_slots * n_columns // n_items)


def _kept_for_pairs(clusters: Side, classes: Side) -> int:
    """Bytes of memberships, and of tables as wide as the most clusters that hold an item."""
    n_bytes = 48 * int(clusters.lengths.max()) * int(classes.lengths.max())
    for side in (clusters, classes):
        n_bytes += 25 * side.clusters.members.nnz
        if side.shared_sets is None:
            n_bytes += 16 * len(side.sizes) * int(side.lengths.max())
    return n_bytes


def _covers(rows: Groups, columns: Groups, sizes: Ints) -> Covers:
    """No array may be empty, so each has a last entry that nothing reads."""
    by_row, by_kind = rows.members.T.tocsr(), columns.members.tocsr()
    lengths = sizes[by_row.indices]
    slots = np.r_[ranges(starts_of(sizes)[by_row.indices], lengths), 0].astype(np.int32)
    listed = np.r_[by_kind.indices, 0].astype(np.int32)
    row_starts, kind_starts = starts_of(lengths)[by_row.indptr], by_kind.indptr.astype(np.int64)
    return Covers(row_starts, slots, rows.ranks, kind_starts, listed, columns.ranks)


@dataclass(frozen=True, eq=False, kw_only=True)
class CoverProblem(Problem):
    shared: CoverClasses
    clusters: Side
    needs: frozenset[str]

    @property
    def _scale(self) -> int:
        """Sums over the items of shares, and each side's entropies, stay within 62 bits."""
        return 2 ** (61 - self.clusters.n_items.bit_length())

    @cached_property
    def _terms(self) -> Ints:
        """[statistic, c, l]: what a pair adds that shares c clusters and l classes.

        Pairs that share no cluster or no class add nothing, and are allowed for elsewhere.
        """
        c, l = np.ogrid[: self.clusters.lengths.max() + 2, : self.shared.side.lengths.max() + 2]  # noqa: E741
        alike = (c == l).astype(np.int64) - (c == 0) - (l == 0) + 1
        shares = (np.minimum(c, l) * (self._scale // np.maximum(n, 1)) for n in (c, l))
        return np.array([alike, *shares])

    def _pair_sums(self, backend: Backend, wanted: list[int]) -> Callable[[Any], Any]:
        """From kinds, to each slot's terms with the other slots as [shuffle, term, slot]."""
        rows, columns = self.clusters.shared_sets, self.shared.side.shared_sets
        if rows is None or columns is None:
            return lambda kinds: backend.upload(
                np.array([self._by_all_pairs(one, wanted) for one in backend.download(kinds)])
            )
        p, q = int(rows.ranks.max()) + 1, int(columns.ranks.max()) + 1
        weights = backend.upload(inversion(p) @ self._terms[wanted, :p, :q] @ inversion(q).T)
        covers = backend.upload_fields(_covers(rows, columns, self.clusters.sizes))
        return lambda kinds: backend.cover_pair_sums(covers, kinds, weights)

    def _by_all_pairs(self, kinds: Codes, wanted: list[int]) -> Ints:
        clusters, classes, terms = self.clusters, self.shared.side, self._terms[wanted]
        keys = slot_clusters(clusters.sizes).astype(np.int64) * len(classes.sizes) + kinds
        keys, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
        rows, columns = np.divmod(keys, len(classes.sizes))
        sums, step = (
            -terms[:, clusters.lengths[rows], classes.lengths[columns]],
            _BLOCK // len(keys),
        )
        for part in (slice(first, first + step) for first in range(0, len(keys), step)):
            shared = (
                clusters.shared_counts[rows[part]][:, rows],
                classes.shared_counts[columns[part]][:, columns],
            )
            sums[:, part] += terms[:, *shared] @ counts
        return sums[:, cells]

    def _over_pairs(self, backend: Backend) -> Callable[[Any, Floats], None]:
        clusters, classes, xp = self.clusters, self.shared.side, backend.xp
        wanted = [number for number, name in enumerate(PAIR_STATISTICS) if name in self.needs]
        pair_sums, slots = self._pair_sums(backend, wanted), slot_clusters(clusters.sizes)
        n_apart = [int(side.sizes @ side.partners[:, 0]) for side in (clusters, classes)]
        reaches = [side.n_items - side.partners[:, 0] for side in (clusters, classes)]
        arrays = (
            self._terms,
            clusters.lengths[slots],
            classes.lengths,
            reaches[0][slots],
            reaches[1],
        )
        terms, own_clusters, own_classes, by_slot, by_kind = map(backend.upload, arrays)

        def fill(kinds: Any, rows: Floats) -> None:
            sums = pair_sums(kinds)
            for place, number in enumerate(wanted):
                if number == 0:
                    alike = backend.download(sums[:, place].sum(axis=1))
                    rows[:, 0] = alike + (sum(n_apart) - len(slots) * (len(slots) - 1))
                    continue
                with_self = sums[:, place] + terms[number][own_clusters, own_classes[kinds]]
                shares = xp.floor_divide(with_self, by_slot if number == 1 else by_kind[kinds])
                n_counted = (clusters, classes)[number - 1].sizes @ (
                    (clusters, classes)[number - 1].lengths > 0
                )
                rows[:, number] = backend.download(shares.sum(axis=1)) / n_counted

        return fill

    def _entropies(self) -> list[Floats]:
        n_items, sides = self.clusters.n_items, (self.clusters, self.shared.side)
        return [entropy_of(one.clusters.ranks, n_items, self._scale / 2) * 1.0 for one in sides]

    def _over_groups(self, backend: Backend) -> Callable[[Any, Floats], None]:
        sides, entropies = (self.clusters.clusters, self.shared.side.clusters), self._entropies()
        covers = backend.upload_fields(_covers(*sides, self.clusters.sizes))
        weights = np.concatenate([0.5 / len(one) / np.where(one, one, np.inf) for one in entropies])

        def fill(kinds: Any, rows: Floats) -> None:
            gains = backend.download(backend.cover_gains(covers, kinds, self._scale / 2))
            gains = np.ascontiguousarray(gains, float)
            rows[:, -2], rows[:, -1] = gains.sum(axis=1), (gains * weights).sum(axis=1)

        return fill

    def _reducer(self, backend: Backend) -> Callable[[Any], Floats]:
        """From items as [shuffle, slot] to rows."""
        ways = (PAIR_STATISTICS, self._over_pairs), (GAIN_STATISTICS, self._over_groups)
        fills = [make(backend) for names, make in ways if self.needs.intersection(names)]
        item_kinds = backend.upload(self.shared.kinds)

        def reduce(members: Any) -> Floats:
            rows, kinds = (
                np.zeros((len(members), len(CoverFacts.columns))),
                item_kinds.take(members),
            )
            for fill in fills:
                fill(kinds, rows)
            return rows

        return reduce

    def _means(self) -> dict[str, Any]:
        """Any two items are as likely to meet in any two slots."""
        sides, n_items = (self.clusters, self.shared.side), self.clusters.n_items
        n_pairs = max(n_items * (n_items - 1), 1)
        pairs = [side.sizes @ side.partners for side in sides]
        alike = sum(a * b for a, b in zip(*(one.tolist() for one in pairs), strict=False))
        means: dict[str, Any] = {"alike_pairs": Fraction(alike, n_pairs)}
        for number, name in enumerate(PAIR_STATISTICS[1:]):
            own, other = sides[number], sides[1 - number]
            terms = self._terms[1] if number == 0 else self._terms[2].T
            by_count = terms[: own.partners.shape[1], : len(pairs[1 - number])] @ (
                pairs[1 - number] / n_pairs
            )
            by_self = (
                terms[:, : other.lengths.max() + 1]
                @ np.bincount(other.lengths, other.sizes)
                / n_items
            )
            shares = (own.partners @ by_count + by_self[own.lengths]) / (
                n_items - own.partners[:, 0]
            )
            means[name] = own.sizes @ shares / (own.sizes @ (own.lengths > 0))
        return means

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        (row,) = self._reducer(backend)(backend.upload(members_of(self.real)[None]))
        entropy = max(one.sum() for one in self._entropies())
        return row, CoverFacts(self.clusters.n_items, self._scale, entropy, cache(self._means))

    def sampler(self, backend: Backend) -> Sampler:
        draw, reduce = backend.draw_members(self.dealing), self._reducer(backend)
        each = self.dealing.n_items + len(self.clusters.clusters.ranks) + 100
        batch = min(backend.block_size, backend.spare_bytes() // 80) // each
        return Sampler(lambda first, count: reduce(draw(first, count)), batch)
