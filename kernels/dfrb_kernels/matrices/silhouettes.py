"""Silhouette widths, from distances however they are found."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.matrices.storage import Strip
from dfrb_kernels.parallel import in_parallel
from dfrb_kernels.scalar.primitives import Array


def spans(backend: Backend, n_items: int, n_columns: int = 0) -> list[tuple[int, int]]:
    """Ranges of items whose distances to all fit at once, beside ``n_columns`` numbers each."""
    width, room = backend.strip_columns, min(16 * backend.block_size, backend.spare_bytes() // 32)
    step = width * max(1, room // (width * max(n_items, n_columns)))
    return [(start, min(start + step, n_items)) for start in range(0, n_items, step)]


def totals(backend: Backend, deal: Deal, blocks: Iterable[Array]) -> Array:
    """Each shuffle's sum. Blocks are [item, one of a span of items], in the order of the spans."""
    xp, n_items, width = backend.xp, deal.labels.shape[1], backend.strip_columns
    total, sizes = xp.zeros(len(deal.labels)), backend.upload(deal.cluster_sizes.astype(float))
    no_centre, no_scales, end = xp.zeros(width), xp.ones(n_items), 0
    for distances in blocks:
        start, end = end, end + distances.shape[1]
        distances[xp.arange(start, end), xp.arange(end - start)] = 0.0
        for first in range(start, end, width):
            interruption.check()
            last = min(first + width, end)
            strip = Strip(distances, first - start, no_centre[: last - first], no_scales)
            means = backend.strip_sums(strip, deal) / sizes[:, None]
            own, rival, size = own_and_rival(xp, means, deal.labels[:, first:last], sizes)
            total += widths(xp, own * size, rival, size, 0.0)
    return total


def total_by_halves(
    backend: Backend, deal: Deal, distances_to: Callable[[int, int, int], Array], n_columns: int
) -> Array | None:
    """``totals`` of one clustering, finding each distance once, if the back end can.

    The third argument of ``distances_to`` is the first item that is wanted.
    """
    if (add_both_ways := backend.add_both_ways) is None:
        return None
    (labels,), sizes = deal.labels, deal.cluster_sizes.astype(float)
    n_items, n_threads = len(labels), backend.n_threads
    room = min(16 * backend.block_size, backend.spare_bytes() // (32 * n_threads))
    if len(sizes) * n_items > room or (step := room // max(n_items, n_columns)) < 32:
        return None
    starts = range(0, n_items, step)
    sums = np.zeros((min(n_threads, len(starts)), len(sizes), n_items))

    def work(start: int) -> None:
        distances = distances_to(start, min(start + step, n_items), start)
        np.fill_diagonal(distances, 0.0)
        add_both_ways(distances, labels[start:], start, sums[start // step % n_threads])

    for first in range(0, len(starts), n_threads):
        interruption.check()
        in_parallel(work, starts[first : first + n_threads])
    means = sums.sum(axis=0) / sizes[:, None]
    own, rival, size = own_and_rival(np, means[None], deal.labels, sizes)
    return widths(np, own * size, rival, size, 0.0)


def own_and_rival(xp: Any, means: Array, labels: Array, sizes: Array) -> tuple[Array, ...]:
    """From [shuffle, cluster, item]: an item's own entry, its least other, and its size."""
    count, n_clusters, n_items = means.shape
    means = xp.ascontiguousarray(means)
    places = (xp.arange(count)[:, None] * n_clusters + labels) * n_items + xp.arange(n_items)
    own = means.reshape(-1)[places]
    means.reshape(-1)[places] = np.inf
    return own, means.min(axis=1), sizes[labels]


def widths(xp: Any, own_total: Array, rival: Array, size: Array, noise: float) -> Array:
    """Each shuffle's sum of silhouettes."""
    own = own_total / xp.maximum(size - 1, 1.0)
    farther = xp.maximum(own, rival)
    return ((rival - own) / xp.where((size > 1) & (farther > noise), farther, np.inf)).sum(axis=1)
