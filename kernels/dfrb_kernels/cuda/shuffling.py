"""Deal items and count them. A block takes one tile of slots in one shuffle."""

from numba import cuda, int32, uint32

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.cuda.dealer import share_keys
from dfrb_kernels.cuda.layout import SHARED_CELLS, UNCLAIMED, Layout
from dfrb_kernels.problem import ItemClasses, has_several
from dfrb_kernels.scalar.bijection import KEY_WORDS, Domain
from dfrb_kernels.scalar.primitives import I32, I64, U64, Array, Number, inlined
from dfrb_kernels.scalar.random_bits import spread_over
from dfrb_kernels.serial.dealing import cluster_of, item_at


@inlined
def _count(label: Number, start: int, width: int, classes: Array, counts: Array) -> None:
    """Count into a hashed row. It is at most half full, so the probing ends."""
    cell = spread_over(label, width)
    while True:
        owner = cuda.atomic.cas(classes, start + cell, I32(UNCLAIMED), I32(label))
        if owner == UNCLAIMED or owner == label:
            break
        cell = cell + 1 if cell + 1 < width else 0
    cuda.atomic.add(counts, start + cell, I32(1))


@inlined
def _count_tile(
    tile: Array,
    layout: Layout,
    items: ItemClasses,
    dealer: tuple[Array, Domain, Array],
    classes: Array,
    counts: Array,
) -> None:
    """``classes`` and ``counts`` begin at the tile's first cell, in either kind of memory."""
    keys, domain, ready = dealer
    first_cluster, end_cluster, is_hashed = tile[2], tile[3], tile[4]
    slot_starts, cell_starts = layout.slot_starts[tile[5]], layout.cell_starts[tile[5]]
    origin = cell_starts[first_cluster]
    for slot in range(tile[0] + cuda.threadIdx.x, tile[1], cuda.blockDim.x):
        item = I64(ready[slot]) if len(ready) > 1 else I64(item_at(slot, keys, domain))
        cluster = cluster_of(slot, slot_starts, first_cluster, end_cluster)
        start = cell_starts[U64(cluster)] - origin
        first_pair, end_pair = item, item + 1
        if has_several(items):
            first_pair, end_pair = I64(items.starts[item]), I64(items.starts[item + 1])
        for pair in range(first_pair, end_pair):
            label = I64(items.classes[U64(pair)])
            if not is_hashed:
                cuda.atomic.add(counts, start + label, I32(1))
            else:
                width = cell_starts[U64(cluster + 1)] - origin - start
                _count(label, start, width, classes, counts)


@kernel
def count_tiles(
    layout: Layout,
    items: ItemClasses,
    domain: Domain,
    seed: Number,
    first: int,
    members: Array,
    classes: Array,
    counts: Array,
) -> None:
    """Add to ``counts[shuffle * n_tables + table]``, and claim ``classes`` in hashed rows.

    The items are ``members[shuffle, slot]``, or come from the bijection if that has one column.
    """
    keys = cuda.shared.array(KEY_WORDS, uint32)
    near_classes = cuda.shared.array(SHARED_CELLS, int32)
    near_counts = cuda.shared.array(SHARED_CELLS, int32)
    shuffle = cuda.blockIdx.x // len(layout.tiles)
    tile = layout.tiles[cuda.blockIdx.x % len(layout.tiles)]
    table = tile[5]
    task = shuffle * len(layout.cell_starts) + table
    origin, end = layout.cell_starts[table, tile[2]], layout.cell_starts[table, tile[3]]
    far_classes, far_counts = classes[task % len(classes), origin:end], counts[task, origin:end]
    n_near = end - origin if end - origin <= SHARED_CELLS else 0

    for cell in range(cuda.threadIdx.x, n_near, cuda.blockDim.x):
        near_classes[cell], near_counts[cell] = UNCLAIMED, 0
    share_keys(keys, seed, first + shuffle, 0, domain)
    dealer = keys, domain, members[shuffle % len(members)]
    if n_near:
        _count_tile(tile, layout, items, dealer, near_classes, near_counts)
    else:
        _count_tile(tile, layout, items, dealer, far_classes, far_counts)
    cuda.syncthreads()
    for cell in range(cuda.threadIdx.x, n_near, cuda.blockDim.x):
        if near_counts[cell] > 0:
            if not tile[4]:
                cuda.atomic.add(far_counts, cell, near_counts[cell])  # Other tiles add too.
            else:
                far_classes[cell], far_counts[cell] = near_classes[cell], near_counts[cell]
