"""Follow the bijection for one slot or item."""

from dfrb_kernels.problem import Strata
from dfrb_kernels.scalar.bijection import (
    Domain,
    feistel_round,
    round_keys,
    undo_round,
)
from dfrb_kernels.scalar.primitives import I64, U32, U64, Array, Number, inlined
from dfrb_kernels.scalar.random_bits import FourWords


@inlined
def store_round_keys(
    keys: Array, seed: Number, shuffle: int, stratum: int, round_number: int
) -> None:
    at, words = 4 * round_number, round_keys(seed, shuffle, stratum, round_number)
    keys[at], keys[at + 1], keys[at + 2], keys[at + 3] = words


@inlined
def load_round_keys(keys: Array, round_number: int) -> FourWords:
    at = U32(4 * round_number)
    return keys[at], keys[U32(at + 1)], keys[U32(at + 2)], keys[U32(at + 3)]


@inlined
def item_at(slot: Number, keys: Array, domain: Domain) -> Number:
    """The item dealt to a slot. From a point past the last item, the walk's end."""
    point = U32(slot)
    while True:
        round_number = U32(0)  # A range would count in 64 bits, twice.
        while round_number < U32(domain.n_rounds):
            words = load_round_keys(keys, round_number)
            point = feistel_round(point, words, domain.n_rows, domain.column_bits)
            round_number = U32(round_number + 1)
        if point < U32(domain.n_items):
            return point


@inlined
def slot_of(item: Number, keys: Array, domain: Domain) -> Number:
    """The inverse of ``item_at``."""
    point = U32(item)
    while True:
        round_number = U32(domain.n_rounds)
        while round_number:
            round_number = U32(round_number - 1)
            words = load_round_keys(keys, round_number)
            point = undo_round(point, words, domain.n_rows, domain.column_bits)
        if point < U32(domain.n_items):
            return point


@inlined
def cluster_of(slot: Number, slot_starts: Array, low: int, high: int) -> int:
    """The cluster that owns a slot, among ``low`` up to ``high``."""
    n_left = high - low
    while n_left > 1:
        half = n_left >> 1
        low += half * I64(slot_starts[U64(low + half)] <= slot)
        n_left -= half
    return low


@inlined
def domain_of(strata: Strata, stratum: int) -> Domain:
    fields = strata.domains[stratum]
    return Domain(fields[0], fields[1], fields[2], fields[3])
