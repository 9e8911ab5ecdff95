"""Follow the bijection a block of slots at a time, one round a loop, so that it vectorises."""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.problem import Dealing
from dfrb_kernels.scalar.bijection import KEY_WORDS, Domain, domain_for, feistel_round, undo_round
from dfrb_kernels.scalar.primitives import U32, U64, Array, Number, inlined
from dfrb_kernels.serial.dealing import (
    cluster_of,
    item_at,
    load_round_keys,
    slot_of,
    store_round_keys,
)

BLOCK = 4096
OVERHANG = 64
"""So many places past a block hold some item, for a reader that looks ahead."""
_SCAN = 64
GUIDES = 2**14


@inlined
def guide_shift(n_items: int) -> int:
    shift = 0
    while n_items >> shift >= GUIDES:
        shift += 1
    return shift


class Dealer(NamedTuple):
    domain: Domain
    seed: Number
    keys: Array
    block: Array
    ready: Array
    """The current shuffle's items by slot if they were dealt beforehand, and else empty."""

    @classmethod
    def allocate(cls, dealing: Dealing) -> "Dealer":
        keys, block = np.empty(KEY_WORDS, U32), np.zeros(BLOCK + OVERHANG, U32)
        return cls(
            domain_for(dealing.n_items), U64(dealing.seed), keys, block, np.empty(0, np.int32)
        )


@inlined
def begin_shuffle(dealer: Dealer, domain: Domain, shuffle: int, stratum: int) -> None:
    for round_number in range(domain.n_rounds):
        store_round_keys(dealer.keys, dealer.seed, shuffle, stratum, round_number)


@inlined
def deal_block(dealer: Dealer, domain: Domain, first_slot: int) -> int:
    """Fill the block with the items of the slots from ``first_slot`` on. Returns how many."""
    points = dealer.block[: min(BLOCK, domain.n_items - first_slot)]
    for place in range(len(points)):
        points[place] = first_slot + place
    for round_number in range(domain.n_rounds):
        keys = load_round_keys(dealer.keys, round_number)
        for place in range(len(points)):
            points[place] = feistel_round(points[place], keys, domain.n_rows, domain.column_bits)
    for start in range(0, len(points), _SCAN):
        part = points[start : start + _SCAN]
        outside = False
        for place in range(len(part)):
            outside |= part[place] >= U32(domain.n_items)
        if outside:
            for place in range(len(part)):
                if part[place] >= U32(domain.n_items):
                    part[place] = item_at(part[place], dealer.keys, domain)
    return len(points)


@kernel
def deal_members(dealer: Dealer, first: int, members: Array) -> None:
    for shuffle in range(len(members)):
        begin_shuffle(dealer, dealer.domain, first + shuffle, 0)
        for start in range(0, dealer.domain.n_items, BLOCK):
            part = members[shuffle, start:]
            for place in range(deal_block(dealer, dealer.domain, start)):
                part[place] = dealer.block[place]


@kernel
def label_members(members: Array, clusters: Array, labels: Array) -> None:
    for shuffle in range(len(members)):
        for slot in range(len(clusters)):
            labels[shuffle, U32(members[shuffle, slot])] = clusters[slot]


@kernel
def place_items(
    dealer: Dealer, items: Array, slot_starts: Array, guide: Array, first: int, out: Array
) -> None:
    """Fill ``out[shuffle]``, uint32, with the clusters of ``items``.

    ``guide`` has the clusters of evenly spaced slots, which leaves little to search.
    """
    domain, shift = dealer.domain, guide_shift(dealer.domain.n_items)
    for shuffle in range(len(out)):
        begin_shuffle(dealer, domain, first + shuffle, 0)
        points = out[shuffle]
        for place in range(len(points)):
            points[place] = items[place]
        for round_number in range(domain.n_rounds - 1, -1, -1):
            keys = load_round_keys(dealer.keys, round_number)
            for place in range(len(points)):
                points[place] = undo_round(points[place], keys, domain.n_rows, domain.column_bits)
        for place in range(len(points)):
            slot = points[place]
            if slot >= U32(domain.n_items):
                slot = slot_of(slot, dealer.keys, domain)
            points[place] = cluster_of(
                slot, slot_starts, guide[U64(slot >> shift)], guide[U64((slot >> shift) + 1)] + 1
            )
