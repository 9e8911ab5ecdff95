"""Kernels that deal or place items, and sum over topics."""

from numba import cuda, uint32

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.cuda.layout import TILE_SLOTS
from dfrb_kernels.problem import Judgements, Strata
from dfrb_kernels.scalar.bijection import KEY_WORDS, Domain, round_keys, swap_partner
from dfrb_kernels.scalar.primitives import U32, U64, Array, Number, inlined
from dfrb_kernels.serial import dealing
from dfrb_kernels.serial.topics import add_topic


@inlined
def share_keys(keys: Array, seed: Number, shuffle: int, stratum: int, domain: Domain) -> None:
    """Every thread of the block must call this: it ends in a barrier."""
    for round_number in range(cuda.threadIdx.x, domain.n_rounds, cuda.blockDim.x):
        dealing.store_round_keys(keys, seed, shuffle, stratum, round_number)
    cuda.syncthreads()


@inlined
def _own_tile(out: Array) -> tuple[int, int, int]:
    """(shuffle, this thread's first column, the tile's end), for blocks of TILE_SLOTS columns."""
    shuffle, tile = divmod(cuda.blockIdx.x, cuda.gridDim.x // len(out))
    return shuffle, tile * TILE_SLOTS + cuda.threadIdx.x, min((tile + 1) * TILE_SLOTS, out.shape[1])


@kernel
def deal_members(domain: Domain, seed: Number, first: int, members: Array) -> None:
    keys = cuda.shared.array(KEY_WORDS, uint32)
    shuffle, start, end = _own_tile(members)
    share_keys(keys, seed, first + shuffle, 0, domain)
    for slot in range(start, end, cuda.blockDim.x):
        members[shuffle, slot] = dealing.item_at(slot, keys, domain)


@kernel
def place_items(
    domain: Domain, seed: Number, first: int, items: Array, slot_starts: Array, out: Array
) -> None:
    keys = cuda.shared.array(KEY_WORDS, uint32)
    shuffle, start, end = _own_tile(out)
    share_keys(keys, seed, first + shuffle, 0, domain)
    for place in range(start, end, cuda.blockDim.x):
        slot = dealing.slot_of(items[place], keys, domain)
        out[shuffle, place] = dealing.cluster_of(slot, slot_starts, 0, len(slot_starts) - 1)


@kernel
def deal_large_strata(
    strata: Strata, tiles: Array, seed: Number, first: int, members: Array
) -> None:
    """A block takes one row of ``tiles``: (stratum, first place within it)."""
    keys = cuda.shared.array(KEY_WORDS, uint32)
    shuffle, tile = divmod(cuda.blockIdx.x, len(tiles))
    stratum, start = tiles[tile, 0], tiles[tile, 1]
    domain, origin = dealing.domain_of(strata, stratum), strata.starts[stratum]
    share_keys(keys, seed, first + shuffle, stratum, domain)
    end = min(start + TILE_SLOTS, domain.n_items)
    for place in range(start + cuda.threadIdx.x, end, cuda.blockDim.x):
        item = strata.items[origin + dealing.item_at(place, keys, domain)]
        members[shuffle, strata.slots[origin + place]] = item


@inlined
def _deal_small_stratum(
    strata: Strata, seed: Number, shuffle: int, stratum: int, members: Array
) -> None:
    start, end = strata.starts[stratum], strata.starts[stratum + 1]
    items, slots = strata.items[start:end], strata.slots[start:end]
    members[slots[0]] = items[0]
    for block in range((len(items) + 2) // 4):
        words = round_keys(seed, shuffle, stratum, block)
        for place in range(4 * block + 1, min(4 * block + 5, len(items))):
            other = U32(slots[U64(swap_partner(words[(place - 1) & 3], place))])
            members[U32(slots[place])] = members[other]
            members[other] = items[place]


@kernel
def deal_small_strata(
    strata: Strata, n_large: int, seed: Number, first: int, members: Array
) -> None:
    shuffle, small = divmod(cuda.grid(1), len(strata.starts) - 1 - n_large)
    if shuffle < len(members):
        _deal_small_stratum(strata, seed, first + shuffle, n_large + small, members[shuffle])


@kernel
def label_members(members: Array, clusters: Array, labels: Array) -> None:
    shuffle, slot = divmod(cuda.grid(1), len(clusters))
    if shuffle < len(members):
        labels[shuffle, members[shuffle, slot]] = clusters[slot]


@kernel
def sum_topics(
    judgements: Judgements, clusters: Array, sizes: Array, scale: float, work: Array, totals: Array
) -> None:
    """Neighbouring threads take one topic in different shuffles, which takes them about as long.

    So the shuffle is the last index of each array.
    """
    topic, shuffle = divmod(cuda.grid(1), clusters.shape[1])
    if topic < len(judgements.starts) - 1:
        own, sums = work[:, shuffle], totals[:, shuffle]
        add_topic(topic, judgements, clusters[:, shuffle], sizes, scale, own, sums)
