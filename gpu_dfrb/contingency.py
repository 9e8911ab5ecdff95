"""Count a clustering against true labels, with clusters and classes ranked by size."""

from dataclasses import dataclass

import numpy as np

from dfrb_kernels.problem import Codes, Ints, ItemClasses, Margins, Table, starts_of
from dfrb_kernels.reference.folding import count_keys
from gpu_dfrb.labels import Labels

_CHUNK = 2**16


@dataclass(frozen=True)
class Contingency:
    margins: Margins
    table: Table
    truth: Labels
    class_ranks: Codes

    def item_classes(self) -> ItemClasses:
        classes = self.class_ranks.astype(np.int32)[self.truth.codes]
        if self.truth.starts is None:
            return ItemClasses(classes)
        return ItemClasses(classes, self.truth.starts.astype(np.int32))


def by_size(sizes: Ints, tie_breaks: Ints | None = None) -> tuple[Ints, Ints]:
    """The codes in use from the largest down, and each code's place in that order."""
    order = (
        np.argsort(-sizes, kind="stable")
        if tie_breaks is None
        else np.lexsort((tie_breaks, -sizes))
    )
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return order[: np.count_nonzero(sizes)], ranks


def tabulate(clusters: Codes, n_codes: int, truth: Labels, break_ties: bool) -> Contingency:
    """With ``break_ties``, classes of one size are ranked by first appearance, not by name."""
    pair_clusters = clusters if truth.starts is None else clusters.repeat(np.diff(truth.starts))
    n_labels = len(truth.values)
    dense = None
    if n_codes * n_labels <= max(len(pair_clusters) // 4, 1024):
        dense = _dense_counts(pair_clusters, n_codes, truth.codes, n_labels)
    class_sizes = np.bincount(truth.codes) if dense is None else dense.sum(axis=0)
    single = dense is not None and truth.starts is None
    cluster_sizes = dense.sum(axis=1) if dense is not None and single else np.bincount(clusters)

    cluster_order, cluster_ranks = by_size(cluster_sizes)
    firsts = _first_appearances(truth.codes, class_sizes) if break_ties else None
    class_order, class_ranks = by_size(class_sizes, firsts)
    margins = Margins(cluster_sizes[cluster_order], class_sizes[class_order])
    if dense is None:
        keys = (cluster_ranks * margins.n_classes)[pair_clusters] + class_ranks[truth.codes]
        keys, counts = count_keys(keys, margins.n_cells)
    else:
        ranked = dense[cluster_order][:, class_order].reshape(-1)
        keys = np.flatnonzero(ranked)
        counts = ranked[keys]
    rows = keys // margins.n_classes
    classes = (keys - rows * margins.n_classes).astype(np.int32)
    table = Table(starts_of(np.bincount(rows)), classes, counts.astype(np.int32))
    return Contingency(margins, table, truth, class_ranks)


def _dense_counts(rows: Codes, n_rows: int, columns: Codes, n_columns: int) -> Ints:
    """In chunks that stay in cache, so that no temporary is as long as the input."""
    counts = np.zeros(n_rows * n_columns, np.int64)
    for start in range(0, len(rows), _CHUNK):
        keys = np.multiply(rows[start : start + _CHUNK], n_columns, dtype=np.int64)
        keys += columns[start : start + _CHUNK]
        np.add.at(counts, keys, 1)
    return counts.reshape(n_rows, n_columns)


def _first_appearances(codes: Codes, sizes: Ints) -> Ints:
    firsts = np.full(len(sizes), len(codes))
    start, n_used = 0, np.count_nonzero(sizes)
    while np.count_nonzero(firsts < len(codes)) < n_used:
        chunk = codes[start : start + max(_CHUNK, len(sizes))]
        np.minimum.at(firsts, chunk, np.arange(start, start + len(chunk)))
        start += len(chunk)
    return firsts
