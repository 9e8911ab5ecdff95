"""Rank clusters, classes or strata by size."""

import hashlib
from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes, Ints
from gpu_dfrb.data.devices import to_host

_CHUNK = 2**16


class Ranking(NamedTuple):
    sizes: Ints
    """Of the codes in use, the largest first."""
    order: Ints
    """Those codes."""
    ranks: Codes
    """Each code's place in that order."""

    def fingerprint(self) -> bytes:
        """Equal for equal sizes, and short however many there are."""
        return hashlib.sha256(self.sizes.data).digest()


def rank(sizes: Ints, codes: Codes | None = None) -> Ranking:
    """Given the items' ``codes``, equal sizes go by first appearance, which no renaming changes."""
    if codes is None:
        order = (-sizes).argsort(kind="stable")
    else:
        order = np.lexsort((_first_appearances(codes, sizes), -sizes))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    used = order[: np.count_nonzero(sizes)]
    return Ranking(sizes[used], used, ranks)


def _first_appearances(codes: Codes, sizes: Ints) -> Ints:
    firsts = np.full(len(sizes), len(codes))
    start, n_used = 0, np.count_nonzero(sizes)
    while np.count_nonzero(firsts < len(codes)) < n_used:
        chunk = to_host(codes[start : start + max(_CHUNK, len(sizes))])
        np.minimum.at(firsts, chunk, np.arange(start, start + len(chunk)))
        start += len(chunk)
    return firsts


def members_of(ranks: Codes) -> Codes:
    """The items, group by group, given the rank of each one's group."""
    if (highest := ranks.max()) < 2**16:  # NumPy sorts those by radix.
        ranks = ranks.astype(np.min_scalar_type(highest))
    return np.argsort(ranks, kind="stable").astype(np.int32)
