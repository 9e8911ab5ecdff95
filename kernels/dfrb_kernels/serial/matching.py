"""The heaviest one-to-one matching of clusters to classes, on a table's stored cells.

The Hungarian method with Dijkstra's search: clusters join one at a time, and each cluster's profit
plus each class's price stays at least their cell's count. At the end their sum is the answer.
"""

from dfrb_kernels.problem import Reduction
from dfrb_kernels.scalar.primitives import I64, Array, inlined, larger
from dfrb_kernels.scalar.statistics import matching_share

# The work array has a row for each number below max(clusters, classes), and these columns.
N_WORK_COLUMNS = 9
_PROFIT, _MATE, _PRICE, _OWNER, _DISTANCE, _VIA, _PLACE, _HEAP, _SEEN = range(N_WORK_COLUMNS)
_NONE = -1


@inlined
def _put(work: Array, label: int, place: int) -> None:
    work[place, _HEAP] = label
    work[label, _PLACE] = place


@inlined
def _sift_up(work: Array, label: int, place: int) -> None:
    while place > 0:
        parent = I64(work[(place - 1) >> 1, _HEAP])
        if work[parent, _DISTANCE] <= work[label, _DISTANCE]:
            break
        _put(work, parent, place)
        place = (place - 1) >> 1
    _put(work, label, place)


@inlined
def _pop(work: Array, new_size: int) -> None:
    """Sink the hole at the heap's top to a leaf, and fill it with the last entry."""
    place = I64(0)
    while 2 * place + 1 < new_size:
        child = 2 * place + 1
        if work[work[child + 1, _HEAP], _DISTANCE] < work[work[child, _HEAP], _DISTANCE]:
            child += 1
        _put(work, I64(work[child, _HEAP]), place)
        place = child
    if place < new_size:
        _sift_up(work, I64(work[new_size, _HEAP]), place)


@inlined
def _join(newcomer: int, starts: Array, classes: Array, counts: Array, work: Array) -> None:
    # The cheapest way out so far: `last` takes the free class `exit_class`, or goes unmatched.
    cost, last, exit_class = I64(work[newcomer, _PROFIT]), I64(newcomer), I64(_NONE)
    cluster, reached, n_seen, n_queued = I64(newcomer), I64(0), I64(0), I64(0)
    while reached < cost:
        base = reached + work[cluster, _PROFIT]
        if base < cost:
            cost, last, exit_class = base, cluster, I64(_NONE)
        for cell in range(starts[cluster], starts[cluster + 1]):
            if base - counts[cell] >= cost:  # Passes over empty cells too.
                continue
            label = I64(classes[cell])
            distance = base - counts[cell] + work[label, _PRICE]
            if distance >= cost:
                continue
            if work[label, _OWNER] == _NONE:
                cost, last, exit_class = distance, cluster, label
                continue
            if work[label, _VIA] == _NONE:
                work[n_seen, _SEEN] = label
                work[label, _PLACE] = n_queued
                n_seen += 1
                n_queued += 1
            elif distance >= work[label, _DISTANCE]:
                continue
            work[label, _DISTANCE] = distance
            work[label, _VIA] = cluster
            _sift_up(work, label, I64(work[label, _PLACE]))
        if n_queued == 0:
            break
        nearest = work[0, _HEAP]
        cluster, reached = I64(work[nearest, _OWNER]), I64(work[nearest, _DISTANCE])
        n_queued -= 1
        _pop(work, n_queued)

    work[newcomer, _PROFIT] -= cost
    for seen in range(n_seen):
        label = I64(work[seen, _SEEN])
        change = larger(cost - work[label, _DISTANCE], I64(0))
        work[label, _PRICE] += change
        work[work[label, _OWNER], _PROFIT] -= change
    while True:
        released = I64(work[last, _MATE])
        work[last, _MATE] = exit_class
        if exit_class != _NONE:
            work[exit_class, _OWNER] = last
        if last == newcomer:
            break
        last, exit_class = I64(work[released, _VIA]), released
    for seen in range(n_seen):
        work[work[seen, _SEEN], _VIA] = _NONE


@inlined
def matched_total(starts: Array, classes: Array, counts: Array, work: Array) -> int:
    """Items in the matched cells. Cells may be empty, and ``work`` may hold anything."""
    for row in range(len(work)):
        work[row, _PROFIT] = work[row, _PRICE] = 0
        work[row, _MATE] = work[row, _OWNER] = work[row, _VIA] = _NONE
    for cluster in range(len(starts) - 1):
        profit = I64(0)
        for cell in range(starts[cluster], starts[cluster + 1]):
            if counts[cell] > profit:
                profit = larger(profit, I64(counts[cell]) - work[classes[cell], _PRICE])
        if profit > 0:
            work[cluster, _PROFIT] = profit
            _join(cluster, starts, classes, counts, work)
    total: int = I64(0)
    for row in range(len(work)):
        total += I64(work[row, _PROFIT]) + work[row, _PRICE]
    return total


@inlined
def share_cells(
    kind: int,
    cluster: int,
    starts: Array,
    classes: Array,
    counts: Array,
    how: Reduction,
    out: Array,
) -> None:
    """Weigh a cluster's cells for a matching of shares. ``out`` begins as zeros."""
    for cell in range(starts[cluster], starts[cluster + 1]):
        if counts[cell] > 0:
            sizes = how.cluster_sizes[cluster], how.class_sizes[classes[cell]]
            out[cell] = matching_share(kind, counts[cell], sizes[0], sizes[1], how.scales)
