"""Count a clustering against true labels."""

from functools import reduce

import numpy as np

from dfrb_kernels.cells import Cells, cell_keys, cells_of, count_keys
from dfrb_kernels.parallel import in_parallel, split
from dfrb_kernels.problem import Codes, ItemClasses
from dfrb_kernels.reference import NumpyBackend
from gpu_dfrb.baselines.ranking import Ranking
from gpu_dfrb.data.devices import beside, on_device, to_host
from gpu_dfrb.data.labels import Labels

_CACHED, _SHARED_FROM = 2**14, 2**19
_NUMPY = NumpyBackend()


def count_table(clusters: Codes, classes: Codes, shape: tuple[int, int], on: NumpyBackend) -> Codes:
    """As a dense array, on as many threads as have several items for each cell."""
    if len(clusters) < _SHARED_FROM:
        return on.count_table(clusters, classes, shape)
    n_threads = min(on.n_cores, len(clusters) // (2 * shape[0] * shape[1]))
    parts = split(len(clusters), n_threads, _SHARED_FROM // 2)
    tables = in_parallel(lambda part: on.count_table(clusters[part], classes[part], shape), parts)
    return reduce(np.add, tables)


def count_cells(clusters: Codes, n_codes: int, truth: Labels, on: NumpyBackend = _NUMPY) -> Cells:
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
        dense = count_table(clusters, truth.codes, (n_codes, n_labels), on).reshape(-1)
        keys = np.flatnonzero(dense)
        counts = dense[keys]
    else:
        keys, counts = count_keys(cell_keys(clusters, truth.codes, n_labels), n_codes * n_labels)
    return cells_of(keys, counts, n_labels)


def cell_places(clusters: Codes, truth: Labels) -> Codes:
    """Each item's position among the cells that ``count_cells`` finds."""
    keys = cell_keys(clusters, truth.codes, len(truth.values))
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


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
