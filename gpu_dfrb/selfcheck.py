"""Check a back end against NumPy on small problems that reach every kernel."""

import zlib
from collections.abc import Callable, Iterator

import numpy as np

from dfrb_kernels import reference
from dfrb_kernels.problem import Backend, Codes
from dfrb_kernels.scalar.statistics import BY_CLASS, BY_CLUSTER, BY_MATCHING
from gpu_dfrb.contingency import Contingency, tabulate
from gpu_dfrb.labels import as_labels

_ALL = BY_CLUSTER | BY_CLASS | BY_MATCHING
_SEED, _FIRST, _COUNT = 2**63 + 11, 5, 3
_RECORDED_CHECKSUM = 0xC84FCD4F

Check = tuple[str, Callable[[Backend], Codes]]


def find_fault(backend: Backend) -> str | None:
    """The first thing that fails or differs, if any does."""
    for name, run in _checks():
        try:
            if not np.array_equal(run(backend), run(reference)):
                return f"its {name} differ from NumPy's"
        except Exception as error:  # Compilers and drivers raise types of their own.
            return f"its {name} failed with {type(error).__name__}: {' '.join(str(error).split())}"
    return None


def find_reference_fault() -> str | None:
    """NumPy is the others' yardstick, so it is held to results recorded for this stream."""
    results = np.concatenate([run(reference).ravel() for _, run in _checks()]).astype("<i8")
    if zlib.crc32(results.tobytes()) != _RECORDED_CHECKSUM:
        return "its results differ from those recorded for this version"
    return None


def _checks() -> Iterator[Check]:
    def counted(truth: object, clusters: Codes) -> Contingency:
        return tabulate(clusters, int(clusters.max()) + 1, as_labels(truth, "truth"), True)

    items = np.arange(150)
    uneven = np.sqrt(items).astype(int)
    large = counted(np.arange(12_000) % 3, np.minimum(np.arange(12_000) // 2990, 4))
    sparse = counted(items % 23, uneven)
    several = counted([np.arange(i % 3 + 1) + i % 5 for i in items], uneven)

    def shuffled(counts: Contingency, groups: int) -> Callable[[Backend], Codes]:
        arguments = counts.margins, groups, _SEED, counts.item_classes()
        return lambda backend: backend.shuffle_sampler(*arguments).run(_FIRST, _COUNT)

    sizes = sparse.margins.cluster_sizes
    yield "drawn tables", lambda b: b.table_sampler(large.margins, _ALL, _SEED).run(_FIRST, _COUNT)
    yield "table statistics", lambda b: b.table_statistics(sparse.margins, _ALL, sparse.table)
    yield "item shuffles", shuffled(sparse, 0)
    yield "item shuffles for every measure", shuffled(sparse, _ALL)
    yield "shuffles of several labels", shuffled(several, BY_CLUSTER)
    yield "assignments", lambda b: b.assignment_sampler(sizes, _SEED).run(_FIRST, _COUNT)
