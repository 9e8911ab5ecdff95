"""Count a clustering against true labels."""

from functools import reduce

import numpy as np

from dfrb_kernels.cells import Cells, cells_of, count_keys
from dfrb_kernels.parallel import chunks, in_parallel, split
from dfrb_kernels.problem import Codes, Ints, ItemClasses
from gpu_dfrb.baselines.ranking import Ranking
from gpu_dfrb.data.devices import beside, on_device, to_host
from gpu_dfrb.data.labels import Labels

_CACHED = 2**14


def count_cells(clusters: Codes, n_codes: int, truth: Labels, n_threads: int = 1) -> Cells:
    """By the codes of their cluster and class."""
    if truth.starts is not None:
        clusters = to_host(clusters).repeat(np.diff(truth.starts))
    n_labels = len(truth.values)
    if on_device(clusters) or on_device(truth.codes):
        with beside(clusters if on_device(clusters) else truth.codes) as device:
            rows, columns = (device.upload(c).astype(np.int64) for c in (clusters, truth.codes))
            found = count_keys(rows * n_labels + columns, n_codes * n_labels, device.xp)
            keys, counts = map(device.download, found)
    elif max(n_codes * n_labels, _CACHED) <= len(clusters) // 4:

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
    return cells_of(keys, counts, n_labels)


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


def item_classes(truth: Labels, classes: Ranking) -> ItemClasses:
    if on_device(truth.codes):
        with beside(truth.codes) as device:
            return ItemClasses(device.upload(classes.ranks)[truth.codes])
    ranked = classes.ranks[truth.codes]
    return (
        ItemClasses(ranked)
        if truth.starts is None
        else ItemClasses(ranked, truth.starts.astype(np.int32))
    )
