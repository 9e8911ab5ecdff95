"""Draw tables with whole-array operations."""

import numpy as np

from dfrb_kernels.problem import Batch, Codes
from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.random_bits import cell_uniforms, walk_uniform

# Arrays of this length stay in cache through a formula's many temporaries.
BLOCK = 2**14


def _keep(arrays: tuple[Array, ...], where: Array) -> Array:
    return tuple(array[where] for array in arrays)


def _walk(urn: hg.Urn, u: Array) -> Array:
    mode = hg.mode_of(urn)
    shape, walk = hg.walk_shape(urn, mode), hg.start_walk(urn, mode, u)
    passed, active, steps = walk[3], np.arange(len(u)), 0.0
    while len(going := np.flatnonzero(walk[0] > 0.0)):
        active, shape = active[going], _keep(shape, going)
        walk = hg.advance_walk(_keep(walk, going), shape, steps)
        passed[active] = walk[3]
        steps += hg.STEPS_PER_PASS
    return hg.walk_outcome(mode, passed)


def draw_cells(urn: hg.Urn, seed: int, shuffle: Array, cluster: Array, label: Array) -> Array:
    """One outcome for each position of equally long arrays."""
    outcomes, highest = hg.support(urn)
    uncertain, wide = outcomes < highest, hg.is_wide(urn)
    pending, attempt = np.flatnonzero(uncertain & ~wide), 0
    while len(pending):
        u = walk_uniform(seed, shuffle[pending], cluster[pending], label[pending], attempt)
        outcomes[pending] = _walk(_keep(urn, pending), u)
        pending, attempt = pending[outcomes[pending] == hg.REJECTED], attempt + 1
    pending, attempt = np.flatnonzero(wide), 1
    while len(pending):
        uniforms = cell_uniforms(seed, shuffle[pending], cluster[pending], label[pending], attempt)
        outcomes[pending] = hg.ratio_of_uniforms(_keep(urn, pending), *uniforms)
        pending, attempt = pending[outcomes[pending] == hg.REJECTED], attempt + 1
    return outcomes


def draw_tables(batch: Batch, seed: int, first: int, count: int) -> Codes:
    """[shuffle * n_tables + table, cluster, class]. Cells on one anti-diagonal are drawn together.

    Padding changes no draw: its cells can only be 0, and a cell's bits depend on its place alone.
    """
    n_clusters, n_classes, n_lanes = batch.n_clusters, batch.n_classes, count * batch.n_tables
    later_items = np.cumsum(batch.cluster_sizes[:, ::-1], axis=1)[:, ::-1]
    population, sample, marked = (
        np.tile(sizes.T.astype(float), count)
        for sizes in (later_items, batch.cluster_sizes, batch.class_sizes)
    )
    tables = np.empty((n_lanes, n_clusters, n_classes), np.int32)
    shuffles = np.arange(first, first + count).repeat(batch.n_tables)
    for diagonal in range(n_clusters + n_classes - 1):
        rows = np.arange(max(0, diagonal - n_classes + 1), min(n_clusters, diagonal + 1))
        columns = n_classes - 1 - (diagonal - rows)
        urn = population[rows].ravel(), marked[columns].ravel(), sample[rows].ravel()
        place = np.tile(shuffles, len(rows)), rows.repeat(n_lanes), columns.repeat(n_lanes)
        drawn = draw_cells(urn, seed, *place).reshape(len(rows), n_lanes)
        population[rows] -= marked[columns]
        marked[columns] -= drawn
        sample[rows] -= drawn
        tables[:, rows, columns] = drawn.T
    return tables
