"""The CUDA back end. ``shrink`` divides every size, for tests of the scripts themselves."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import gpu_dfrb as dfrb
from benchmarks import Row, label_peers, matrix_peers
from workloads import (
    HEADLINE_MEASURES,
    Array,
    embeddings,
    inex,
    seconds,
    term_counts,
    zipf_labels,
    zipf_pair,
)


class Gpu:
    """CuPy, as the peers and the checks use it."""

    def __init__(self) -> None:
        import cupy
        import cupyx.scipy.sparse

        from dfrb_kernels.cuda.device import Device

        self.name = Device().name
        self.array, self.wait = cupy.asarray, cupy.cuda.runtime.deviceSynchronize
        self.csr, self.xp = cupyx.scipy.sparse.csr_matrix, cupy

    @property
    def peer_modules(self) -> tuple[Any, Any]:
        return self.xp, import_module("cupyx.scipy.sparse")

    def sparse(self, matrix: Any, n_copies: int = 1) -> Any:
        """A float64 matrix on the device, stacked on itself."""
        xp, arrays = self.xp, (matrix.data.astype(float), matrix.indices)
        starts = (np.arange(n_copies)[:, None] * matrix.nnz + matrix.indptr[:-1]).ravel()
        indptr = self.array(np.append(starts, n_copies * matrix.nnz).astype(np.int32))
        values, indices = (xp.tile(self.array(array), n_copies) for array in arrays)
        return self.csr((values, indices, indptr), shape=(len(starts), matrix.shape[1]))

    def for_peer(self, matrix: Any) -> Any:
        return self.sparse(matrix) if hasattr(matrix, "tocsr") else self.array(matrix)


def rows(shrink: int = 1) -> Iterator[Row]:
    gpu = Gpu()

    def less(size: int, least: int = 2) -> int:
        return max(size // shrink, least)

    def timed(work: Callable[[], object], count: int = 1) -> float:
        return seconds(lambda: (work(), gpu.wait()), repeats=3 if shrink == 1 else 1) / count

    def each(labels: tuple[Array, Array], n_shuffles: int, **options: Any) -> float:
        options = {"measures": HEADLINE_MEASURES, "backend": "cuda"} | options
        return timed(partial(dfrb.evaluate, *labels, n_shuffles=n_shuffles, **options), n_shuffles)

    name, truth, clusters = inex()
    labels = truth[: less(len(truth))], clusters[: less(len(truth))]
    yield Row(f"{name}, 10⁶ baselines", each(labels, less(10**6)) * less(10**6))

    labels, n_shuffles, n_theirs = (
        zipf_pair(less(10**7), less(1000), less(100)),
        less(1000),
        less(200),
    )
    theirs = timed(
        partial(label_peers.permute_and_bincount, *labels, n_theirs, gpu.peer_modules[0]), n_theirs
    )
    ours = each(labels, n_shuffles, method="shuffle")
    yield Row("Item shuffles, 10⁷ items, each", ours, "CuPy `permutation` + `bincount`", theirs)
    many = zipf_pair(less(10**6), less(10**5), less(10**5))
    for work, pair in (("10⁷ items, 1000 x 100", labels), ("10⁶ items, 10⁵ x 10⁵", many)):
        on_cpu = each(pair, n_shuffles, backend="cpu")
        yield Row(f"{work}, each", each(pair, n_shuffles), "our CPU back end", on_cpu)

    counts = term_counts(less(50_000, 20), less(50_000, 20), less(120, 3)).astype(float)
    dense = embeddings(less(100_000, 20), less(384))
    for work, matrix, n_clusters in (("sparse", counts, 50), ("dense", dense, 100)):
        clusters = zipf_labels(matrix.shape[0], less(n_clusters), 2)
        resident = gpu.sparse(matrix) if work == "sparse" else gpu.array(matrix)
        peer = partial(
            matrix_peers.rmse, gpu.for_peer(matrix), clusters, n_theirs, *gpu.peer_modules
        )
        ours = each((None, clusters), n_shuffles, X=resident, measures="rmse")
        yield Row(f"`rmse`, {work}, each", ours, "CuPy indicator product", timed(peer, n_theirs))

    large = gpu.sparse(counts, less(2 * 10**8 // counts.nnz + 1, 1) if shrink == 1 else 1)
    # Two passes read 12 bytes an entry and one writes 12; a copy reads and writes each byte.
    same_bytes = gpu.xp.zeros(18 * large.nnz, np.uint8)
    ours = timed(
        partial(dfrb.weight, large, local="alt_log", global_weight="smooth_idf", norm="l2")
    )
    yield Row(
        f"Weighting {large.nnz:,} entries",
        ours,
        "a device copy of as many bytes",
        timed(same_bytes.copy),
    )
