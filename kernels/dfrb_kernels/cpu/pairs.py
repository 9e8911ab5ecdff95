"""Sums over pairs of items, with many shuffles' labels side by side as ``lanes[item, shuffle]``."""

from dfrb_kernels.cpu.compiler import kernel, reordering_kernel
from dfrb_kernels.cpu.match_sums import LABEL_LANES, add_matches
from dfrb_kernels.cpu.vectors import prefetch
from dfrb_kernels.matrices.storage import DENSE, UPPER, Pairs
from dfrb_kernels.scalar.primitives import F64, I64, U32, U64, Array
from dfrb_kernels.serial.pairs import first_counted, whole_weight

_TALLIED, _ROWS_AHEAD = 8, 3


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


@kernel
def add_inside(pairs: Pairs, lanes: Array, squared: bool | None, sums: Array, out: Array) -> None:
    """Add to ``out[cluster, lane]``, or to its one row. ``sums`` is zero between rows."""
    for row in range(len(pairs.starts)):
        item, start, end = pairs.first_row + row, first_counted(pairs, row), pairs.ends[row]
        own, values = lanes[item], pairs.values[start:end]
        if pairs.layout == DENSE:
            add_matches(sums, own, lanes[item + 1 :], None, values, squared)
        else:
            later = min(row + _ROWS_AHEAD, len(pairs.starts) - 1)
            for entry in range(first_counted(pairs, later), pairs.ends[later]):
                prefetch(lanes, U64(pairs.indices[U64(entry)]) * U64(LABEL_LANES))
            add_matches(sums, own, lanes, pairs.indices[start:end], values, squared)
        # A total is moved out now and then, so that its rounding does not grow with the rows.
        if len(out) > 1 or row % 256 == 0 or row == len(pairs.starts) - 1:
            for lane in range(LABEL_LANES):
                out[U32(own[lane]) if len(out) > 1 else U32(0), lane] += sums[lane]
                sums[lane] = 0.0


@reordering_kernel
def sum_matches(pairs: Pairs, labels: Array, squared: bool | None, out: Array) -> None:
    """``out[row]``: its sum under one clustering. Vectors lie along the row."""
    for row in range(len(pairs.starts)):
        item, start, end = pairs.first_row + row, first_counted(pairs, row), pairs.ends[row]
        own, values, total = labels[item], pairs.values[start:end], 0.0
        if pairs.layout == DENSE:
            later = labels[item + 1 :]
            for place in range(len(values)):
                value = F64(values[place]) if later[place] == own else 0.0
                total += value if squared is None else value * value
        else:
            others = pairs.indices[start:end]
            for place in range(len(values)):
                value = F64(values[place]) * (labels[U64(others[place])] == own)
                total += value if squared is None else value * value
        out[row] = total


@kernel
def add_edges(
    pairs: Pairs, lanes: Array, scale: float, k: int, edges: Array, cells: Array, flat: Array
) -> None:
    """Add to ``flat``: [lane, cluster, cluster], with ``k`` clusters.

    Edges wait in ``edges`` as (item, other, weight), and their places in ``cells[edge, lane]``.
    """
    n_edges = 0
    for row in range(len(pairs.starts)):
        item = pairs.first_row + row
        for entry in range(pairs.starts[row], pairs.ends[row]):
            other, edge = pairs.indices[U64(entry)], edges[U64(n_edges)]
            edge[0], edge[1], edge[2] = item, other, whole_weight(pairs.values[U64(entry)], scale)
            n_edges += (other > item) | ((other < item) & (pairs.layout != UPPER))
            if n_edges == len(edges):
                _tally(edges, lanes, U32(k), cells, flat)
                n_edges = 0
    _tally(edges[:n_edges], lanes, U32(k), cells, flat)


@kernel
def _tally(edges: Array, lanes: Array, k: int, cells: Array, flat: Array) -> None:
    """A few lanes at a time, so that their tables stay in the nearest cache."""
    count, first = len(flat) // (I64(k) * k), 0
    if count >= _TALLIED:
        for number in range(len(edges)):
            sources, targets = lanes[U64(edges[number, 0])], lanes[U64(edges[number, 1])]
            own = cells[number]
            for lane in range(LABEL_LANES):
                own[lane] = (U32(lane) * k + sources[lane]) * k + targets[lane]
    while first + _TALLIED <= count:
        for number in range(len(edges)):
            own, weight = cells[number, first:], edges[number, 2]
            for lane in range(_TALLIED):
                flat[own[lane]] += weight
        first += _TALLIED
    for lane in range(first, count):
        table, labels = flat[lane * I64(k) * k :], lanes[:, lane]
        for number in range(len(edges)):
            item, other, weight = U64(edges[number, 0]), U64(edges[number, 1]), edges[number, 2]
            table[U64(labels[item]) * k + labels[other]] += weight


@kernel
def fill_simpsons(pairs: Pairs, lanes: Array, shares: Array, out: Array) -> None:
    """``out`` is [row, lane], and zero. So is ``shares[cluster, lane]`` between rows."""
    for row in range(len(out)):
        entries, totals = range(pairs.starts[row], pairs.ends[row]), out[row]
        for entry in entries:
            labels, value = lanes[U64(pairs.indices[U64(entry)])], pairs.values[U64(entry)]
            for lane in range(len(totals)):
                shares[U32(labels[lane]), lane] += value
        if len(shares) <= 4 * len(entries):
            for cluster in range(len(shares)):
                own = shares[cluster]
                for lane in range(len(totals)):
                    totals[lane] += own[lane] * own[lane]
                    own[lane] = 0.0
        else:  # The row meets few of the clusters.
            for entry in entries:
                labels = lanes[U64(pairs.indices[U64(entry)])]
                for lane in range(len(totals)):
                    totals[lane] += shares[U32(labels[lane]), lane] ** 2
                    shares[U32(labels[lane]), lane] = 0.0
