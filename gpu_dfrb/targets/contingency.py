"""Count a clustering against true labels, with clusters and classes ranked by size."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from dfrb_kernels.cells import count_keys
from dfrb_kernels.parallel import chunks, in_parallel, split
from dfrb_kernels.problem import Codes, Ints, ItemClasses, Table, starts_of
from gpu_dfrb.baselines.ranking import Ranking
from gpu_dfrb.data.devices import device_of, on_device, to_host
from gpu_dfrb.data.labels import Labels


class Counts(NamedTuple):
    """Non-empty cells by the codes of their cluster and class, in the order of the clusters."""

    clusters: Ints
    classes: Ints
    counts: Ints

    def totals(self, codes: Ints) -> Ints:
        return np.bincount(codes, weights=self.counts).astype(np.int64)


def count_cells(clusters: Codes, n_codes: int, truth: Labels, n_threads: int = 1) -> Counts:
    if truth.starts is not None:
        clusters = to_host(clusters).repeat(np.diff(truth.starts))
    n_labels = len(truth.values)
    if on_device(clusters) or on_device(truth.codes):
        device = device_of(clusters if on_device(clusters) else truth.codes)
        with device.selected():
            rows, columns = (device.upload(c).astype(np.int64) for c in (clusters, truth.codes))
            found = count_keys(rows * n_labels + columns, n_codes * n_labels, device.xp)
            keys, counts = map(device.download, found)
    elif n_codes * n_labels <= len(clusters) // 4:

        def count(part: slice) -> Ints:
            dense = np.zeros(n_codes * n_labels, np.int64)
            for chunk in chunks(part):  # So that no temporary is as long as the input.
                np.add.at(dense, _keys(clusters[chunk], truth.codes[chunk], n_labels), 1)
            return dense

        parts = split(len(clusters), min(n_threads, len(clusters) // (4 * n_codes * n_labels)))
        dense = reduce(np.add, in_parallel(count, parts))
        keys = np.flatnonzero(dense)
        counts = dense[keys]
    else:
        keys, counts = count_keys(_keys(clusters, truth.codes, n_labels), n_codes * n_labels)
    rows = keys // n_labels
    return Counts(rows, keys - rows * n_labels, counts)


def cell_places(clusters: Codes, truth: Labels) -> Codes:
    """Each item's position among the cells that ``count_cells`` finds."""
    keys = _keys(clusters, truth.codes, len(truth.values))
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def _keys(rows: Codes, columns: Codes, n_columns: int) -> Ints:
    keys = np.multiply(rows, n_columns, dtype=np.int64)
    keys += columns
    return keys


def ranked_table(cells: Counts, clusters: Ranking, classes: Ranking) -> Table:
    lengths = np.bincount(cells.clusters)
    starts = starts_of(lengths[clusters.order])
    moves = starts_of(lengths)[clusters.order] - starts[:-1]
    order = moves.repeat(lengths[clusters.order]) + np.arange(len(cells.counts))
    return Table(starts, classes.ranks[cells.classes[order]], cells.counts[order].astype(np.int32))


def item_classes(truth: Labels, classes: Ranking) -> ItemClasses:
    if on_device(truth.codes):
        device = device_of(truth.codes)
        with device.selected():
            return ItemClasses(device.upload(classes.ranks)[truth.codes])
    ranked = classes.ranks[truth.codes]
    return (
        ItemClasses(ranked)
        if truth.starts is None
        else ItemClasses(ranked, truth.starts.astype(np.int32))
    )
