"""Sums over pairs of items, with many shuffles' labels side by side as ``lanes[item, shuffle]``."""

from dfrb_kernels.cpu.compiler import kernel, reordering_kernel
from dfrb_kernels.cpu.vectors import LABEL_LANES, add_matches
from dfrb_kernels.matrices.storage import DENSE, Pairs
from dfrb_kernels.scalar.primitives import U32, U64, Array
from dfrb_kernels.serial.pairs import first_counted, simpson, whole_weight


@kernel
def fill_lanes(members: Array, sizes: Array, labels: Array, lanes: Array, first_lane: int) -> None:
    """By way of ``labels[shuffle, item]``, whose rows stay in cache while they are scattered to."""
    for shuffle in range(len(members)):
        own, slot = labels[shuffle], 0
        for cluster in range(len(sizes)):
            for item in members[shuffle, slot : slot + sizes[cluster]]:
                own[U32(item)] = cluster
            slot += sizes[cluster]
    for item in range(len(lanes)):
        row = lanes[item, first_lane:]
        for shuffle in range(len(members)):
            row[U64(shuffle)] = labels[U64(shuffle), U64(item)]


@reordering_kernel
def sum_members(members: Array, sizes: Array, weights: Array, out: Array) -> None:
    for shuffle in range(len(members)):
        slot = 0
        for cluster in range(len(sizes)):
            items, total = members[shuffle, slot : slot + sizes[cluster]], 0.0
            for place in range(len(items)):
                total += weights[U32(items[place])]
            out[shuffle, cluster] = total
            slot += sizes[cluster]


@kernel
def add_inside(pairs: Pairs, lanes: Array, squared: bool | None, sums: Array, out: Array) -> None:
    """Add to ``out[cluster, lane]``, or to its one row. ``sums`` is zero between rows."""
    for row in range(len(pairs.starts)):
        item, start, end = pairs.first_row + row, first_counted(pairs, row), pairs.ends[row]
        own, values = lanes[item], pairs.values[start:end]
        if pairs.layout == DENSE:
            add_matches(sums, own, lanes[item + 1 :], None, values, squared)
        else:
            add_matches(sums, own, lanes, pairs.indices[start:end], values, squared)
        # A total is moved out now and then, so that its rounding does not grow with the rows.
        if len(out) > 1 or row % 256 == 0 or row == len(pairs.starts) - 1:
            for lane in range(LABEL_LANES):
                out[U32(own[lane]) if len(out) > 1 else U32(0), lane] += sums[lane]
                sums[lane] = 0.0


@kernel
def add_edges(
    pairs: Pairs, lanes: Array, scale: float, n_clusters: int, places: Array, cells: Array
) -> None:
    """Add to ``cells``: [lane, cluster, cluster], flat. ``places`` has room for the lanes used."""
    for row in range(len(pairs.starts)):
        item = pairs.first_row + row
        for lane in range(len(places)):
            places[lane] = (lane * n_clusters + lanes[item, lane]) * n_clusters
        for entry in range(first_counted(pairs, row), pairs.ends[row]):
            other = pairs.indices[U64(entry)]
            weight = whole_weight(pairs.values[U64(entry)], scale) * (other != item)
            theirs = lanes[U64(other)]
            for lane in range(len(places)):
                cells[U64(places[U64(lane)]) + U64(theirs[U64(lane)])] += weight


@kernel
def fill_simpsons(pairs: Pairs, lanes: Array, shares: Array, out: Array) -> None:
    """``out`` is [row, lane]."""
    for row in range(len(out)):
        for lane in range(out.shape[1]):
            out[row, lane] = simpson(pairs, row, lanes[:, lane], shares)
