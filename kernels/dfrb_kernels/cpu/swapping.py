"""Rewire a graph by swapping the ends of two edges, unless that makes a loop or a repeat.

A sweep offers each edge in turn to a random partner. Every offer is as likely as its reverse, so
in the long run every graph that swaps can reach is as likely. The edges are kept in a hash table,
and the offers are drawn ahead so that their cache misses overlap.
"""

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.cpu.vectors import prefetch
from dfrb_kernels.scalar.primitives import U32, U64, Array, Number, inlined
from dfrb_kernels.scalar.random_bits import SWAPS, philox

AHEAD = 32
_EMPTY = U64(2**64 - 1)


@inlined
def _key(source: Number, target: Number) -> Number:
    """The same both ways, so no swap makes two edges mutual."""
    return U64(min(source, target)) << U64(32) | U64(max(source, target))


@inlined
def _home(key: Number, table: Array) -> Number:
    mixed = (key ^ key >> U64(29)) * U64(0x9E3779B97F4A7C15)
    return (mixed >> U64(31)) & U64(len(table) - 1)


@inlined
def _find(key: Number, table: Array) -> Number:
    """Its place, or the empty one where it would go."""
    at = _home(key, table)
    while table[at] != key and table[at] != _EMPTY:
        at = (at + U64(1)) & U64(len(table) - 1)
    return at


@inlined
def _remove(key: Number, table: Array) -> None:
    """Later keys move back, so that no search ends early at the gap."""
    mask, gap = U64(len(table) - 1), _find(key, table)
    at = (gap + U64(1)) & mask
    while table[at] != _EMPTY:
        if (at - _home(table[at], table)) & mask >= (at - gap) & mask:
            table[gap], gap = table[at], at
        at = (at + U64(1)) & mask
    table[gap] = _EMPTY


@kernel
def _fill(edges: Array, table: Array) -> None:
    for edge in range(len(edges)):
        key = _key(edges[edge, 0], edges[edge, 1])
        table[_find(key, table)] = key


def table_of(edges: Array) -> Array:
    table = np.full(2 ** (3 * len(edges)).bit_length(), _EMPTY)
    _fill(edges, table)
    return table


@inlined
def _offer(
    edges: Array, edge: int, partner: Number, end: Number
) -> tuple[Number, Number, Number, Number]:
    """The keys of the two edges, and of the two that a swap would make of them."""
    a, b, c, d = edges[edge, 0], edges[edge, 1], edges[partner, U32(1 - end)], edges[partner, end]
    return (
        _key(a, b),
        _key(c, d),
        _key(a, d),
        _key(c, b),
    )


@inlined
def _try(edges: Array, edge: int, partner: Number, end: Number, table: Array) -> int:
    if edges[edge, 0] == edges[partner, end] or edges[partner, U32(1 - end)] == edges[edge, 1]:
        return 0
    old, other_old, new, other_new = _offer(edges, edge, partner, end)
    at = _find(new, table)
    if table[at] == new or table[_find(other_new, table)] == other_new:
        return 0
    table[at] = new
    table[_find(other_new, table)] = other_new
    _remove(old, table)
    _remove(other_old, table)
    edges[edge, 1], edges[partner, end] = edges[partner, end], edges[edge, 1]
    return 1


@kernel
def sweep(
    edges: Array,
    bands: Array,
    n_undirected: int,
    seed: Number,
    number: int,
    ahead: Array,
    table: Array,
) -> int:
    """Returns the swaps that were made."""
    partners, ends, n_swaps = ahead[0], ahead[1], 0
    for band in range(len(bands) - 1):
        start, stop = bands[band], bands[band + 1]
        for first in range(start, stop, AHEAD):
            count = min(AHEAD, stop - first)
            for at in range(0, count, 4):
                words = philox(seed, number, first + at, 0, SWAPS)
                for part in range(4):
                    partner = U64(start) + (U64(words[part]) * U64(stop - start) >> U64(32))
                    partners[at + part], ends[at + part] = (
                        partner,
                        first >= n_undirected or words[part] & 1,
                    )
                    prefetch(edges, U64(2) * partner)
            for at in range(count):
                for key in _offer(edges, first + at, partners[at], ends[at]):
                    prefetch(table, _home(key, table))
            for at in range(count):
                n_swaps += _try(edges, first + at, partners[at], ends[at], table)
    return n_swaps
