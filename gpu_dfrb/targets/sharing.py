"""Which items share which clusters, when clusters overlap.

A pair that shares c clusters is together in C(c, p) of the sets of p clusters. So any function of c
is a weighted sum over such sets, and no pair need be visited.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes, Ints, ranges, starts_of
from gpu_dfrb.data.labels import Cover

_MOST_SETS_AN_ITEM, _ALWAYS_ALLOWED, _DEEPEST = 64, 2**14, 12
MOST_KINDS_COMPARED = 2**13


class Groups(NamedTuple):
    """Kinds of item, and the groups that each is in, as a sparse [kind, group] of ones."""

    members: Any
    ranks: Ints


def _indicator(kinds: Codes, groups: Codes, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(kinds), np.int64), (kinds, groups)), shape)


class Side:
    """The clusters, or the classes. Kinds are by rank, and only those in use."""

    def __init__(self, cover: Cover, codes: Ints, sizes: Ints) -> None:
        """A code past the cover's is an unassigned item's, and has a cluster to itself."""
        n_new = max(0, int(codes.max()) + 2 - len(cover.starts))
        starts = np.r_[cover.starts, cover.starts[-1] + 1 + np.arange(n_new)]
        clusters = np.r_[cover.clusters, len(cover.names) + np.arange(n_new)]
        self.sizes, self.n_items = sizes, int(sizes.sum())
        self.lengths: Ints = np.diff(starts)[codes]
        self._clusters = clusters[ranges(starts[codes], self.lengths)].astype(np.int64)
        self._kinds = np.arange(len(codes)).repeat(self.lengths)

    @cached_property
    def clusters(self) -> Groups:
        """Ranked by their sizes, from the largest."""
        sizes = np.bincount(self._clusters, self.sizes[self._kinds]).astype(np.int64)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        members = _indicator(self._kinds, self._clusters, (len(self.sizes), len(sizes)))
        return Groups(members[:, order], sizes[order])

    @property
    def shared_sets(self) -> Groups | None:
        """Each set of clusters that two items share, ranked by its length. None if too many."""
        return self._search[0]

    @property
    def n_sets_tried(self) -> int:
        """The most that were held at once to find those."""
        return self._search[1]

    @cached_property
    def _search(self) -> tuple[Groups | None, int]:
        ends = starts_of(self.lengths)[1:][self._kinds]
        entries, keys = np.arange(len(self._kinds)), self._clusters
        room = _MOST_SETS_AN_ITEM * self.n_items + _ALWAYS_ALLOWED
        kinds, sets, ranks = [entries[:0]], [entries[:0]], np.ones(1, np.int64)  # Never empty.
        n_tried = 0
        for rank in range(1, _DEEPEST + 2):
            n_tried = max(n_tried, len(keys))
            numbers = np.unique(keys, return_inverse=True)[1]
            is_shared = np.bincount(numbers, self.sizes[self._kinds[entries]]) > 1
            entries = entries[is_shared[numbers]]
            numbers = (np.cumsum(is_shared) - 1)[numbers[is_shared[numbers]]]
            if not len(entries):
                shape = len(self.sizes), len(ranks)
                members = _indicator(np.concatenate(kinds), np.concatenate(sets), shape)
                return Groups(members, ranks), n_tried
            kinds.append(self._kinds[entries])
            sets.append(len(ranks) + numbers)
            ranks = np.r_[ranks, np.full(np.count_nonzero(is_shared), rank)]
            n_later = ends[entries] - entries - 1
            room -= int(self.sizes[kinds[-1]].sum())
            if room < 0 or n_later.sum() > 8 * (room + self.n_items):
                break
            entries = ranges(entries + 1, n_later)
            keys = numbers.repeat(n_later) * (self._clusters.max() + 1) + self._clusters[entries]
        return None, n_tried

    @cached_property
    def shared_counts(self) -> Codes:
        """[kind, kind]: how many clusters they share."""
        members = self.clusters.members.astype(np.min_scalar_type(self.lengths.max()))
        return (members @ members.T).toarray()

    @cached_property
    def partners(self) -> Ints:
        """[kind, c]: how many other items share exactly c clusters with an item of that kind."""
        if (sets := self.shared_sets) is None:
            width = int(self.lengths.max()) + 1
            found = np.array([np.bincount(row, self.sizes, width) for row in self.shared_counts])
            found[np.arange(len(found)), self.lengths] -= 1
            return found.astype(np.int64)
        others, width = sets.members.T @ self.sizes - 1, int(sets.ranks.max()) + 1
        by_rank = _indicator(np.arange(len(others)), sets.ranks, (len(others), width))
        together = (sets.members @ by_rank.multiply(others[:, None])).toarray()
        together[:, 0] = self.n_items - 1
        return together @ inversion(width)


def inversion(size: int) -> Ints:
    """[p, c]: f(c) = sum over p of w(p) C(c, p) if w = inversion @ f."""
    return np.array([[(-1) ** (p + c) * math.comb(p, c) for c in range(size)] for p in range(size)])
