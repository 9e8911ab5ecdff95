"""Deal items within strata. Small ones of one size go side by side, so their bits vectorise."""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.cpu.dealer import BLOCK, Dealer, begin_shuffle, deal_block
from dfrb_kernels.problem import Strata
from dfrb_kernels.scalar.bijection import SMALL_STRATUM, round_keys, swap_partner
from dfrb_kernels.scalar.primitives import U32, U64, Array, Number, inlined
from dfrb_kernels.serial.dealing import domain_of

_ABREAST = 256


class StrataScratch(NamedTuple):
    words: Array
    """[one of four, stratum], flat: the bits of each stratum's next four swaps."""
    dealt: Array

    @classmethod
    def allocate(cls) -> "StrataScratch":
        return cls(np.empty(4 * _ABREAST, U32), np.empty(SMALL_STRATUM * _ABREAST, np.int32))


@inlined
def _n_as_large(strata: Strata, stratum: int) -> int:
    """How many from this one on to deal together. Sizes only fall, so their sum tells."""
    starts = strata.starts[stratum:]
    count = min(len(starts) - 1, _ABREAST)
    while starts[count] - starts[0] != count * (starts[1] - starts[0]):
        count = (count + 1) // 2
    return count


@inlined
def _deal_small(
    strata: Strata, stratum: int, seed: Number, shuffle: int, scratch: StrataScratch, members: Array
) -> int:
    """By Fisher-Yates. Returns how many strata it dealt."""
    start, count = strata.starts[stratum], _n_as_large(strata, stratum)
    size = strata.starts[stratum + 1] - start
    items, slots = strata.items[start:], strata.slots[start:]
    words, dealt = scratch
    for lane in range(count):
        dealt[U64(lane * size)] = items[U64(lane * size)]
    for block in range((size + 2) // 4):
        for lane in range(count):
            keys = round_keys(seed, shuffle, stratum + lane, block)
            words[lane], words[lane + _ABREAST] = keys[0], keys[1]
            words[lane + 2 * _ABREAST], words[lane + 3 * _ABREAST] = keys[2], keys[3]
        for place in range(4 * block + 1, min(4 * block + 5, size)):
            bits = words[_ABREAST * ((place - 1) & 3) :]
            for lane in range(count):
                here = U64(lane * size + place)
                other = U64(lane * size + swap_partner(bits[lane], place))
                dealt[here] = dealt[other]
                dealt[other] = items[here]
    for place in range(count * size):
        members[U32(slots[place])] = dealt[place]
    return count


@kernel
def deal_strata(
    dealer: Dealer, strata: Strata, scratch: StrataScratch, first: int, members: Array
) -> None:
    for shuffle in range(len(members)):
        for stratum in range(len(strata.domains)):
            domain, items = domain_of(strata, stratum), strata.items[strata.starts[stratum] :]
            begin_shuffle(dealer, domain, first + shuffle, stratum)
            for start in range(0, domain.n_items, BLOCK):
                slots = strata.slots[strata.starts[stratum] + start :]
                for place in range(deal_block(dealer, domain, start)):
                    members[shuffle, U32(slots[place])] = items[dealer.block[place]]
        small = len(strata.domains)
        while small < len(strata.starts) - 1:
            small += _deal_small(
                strata, small, dealer.seed, first + shuffle, scratch, members[shuffle]
            )
