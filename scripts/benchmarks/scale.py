"""Massive inputs. Memory is the peak that a call allocates, as tracemalloc counts it."""

import re
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

import gpu_dfrb as dfrb
from benchmarks import Row, label_peers
from workloads import Array, neighbour_graph, seconds, term_counts, zipf_labels, zipf_pair


def measured(work: str, call: Callable[[], object], input_bytes: int = 0) -> Row:
    time_taken = seconds(call, repeats=1)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    beside = f" beside {input_bytes / 1e6:,.0f} MB of input" if input_bytes else ""
    return Row(f"{work}: {peak / 1e6:,.0f} MB{beside}", time_taken)


class _OnDemand(Mapping[int, Array]):
    def __init__(self, count: int) -> None:
        self._count, self._labels = count, zipf_labels(10**6, 50, 2)

    def __getitem__(self, number: int) -> Array:
        labels = np.roll(self._labels, number)
        labels[:number] = 0  # Other sizes, so that no baseline is shared.
        return labels

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._count))

    def __len__(self) -> int:
        return self._count


def _limited_rows() -> Iterator[Row]:
    for n_documents in (60_000, 240_000):
        counts, clusters = term_counts(n_documents, 50_000, 120), zipf_labels(n_documents, 50, 2)
        call = partial(dfrb.evaluate, None, clusters, X=counts, n_shuffles=64)
        size = f"{counts.nnz / 1e6:.0f}M sparse entries"
        weighted = partial(call, weighting="l:idf:l2")
        free = seconds(partial(weighted, n_threads=1), repeats=1)
        row = _under(f"`l:idf:l2` on {size}", weighted)
        yield row._replace(peer="our one thread, with no limit", theirs=free)
    yield _under(f"`davies_bouldin` on {size}", partial(call, measures="davies_bouldin"))
    call = partial(dfrb.evaluate, *zipf_pair(10**7, 10**6, 10**6), n_shuffles=16)
    yield _under("10⁷ items in 10⁶ clusters", call)
    graph, clusters = neighbour_graph(10**6), zipf_labels(10**6, 50, 2)
    call = partial(dfrb.evaluate, None, clusters, graph=graph, n_shuffles=64)
    yield _under("`modularity` on 10⁶ nodes", call)


def _under(work: str, call: Callable[..., object]) -> Row:
    """The least limit that the job accepts, which it names when it refuses a smaller one."""
    try:
        call(memory_limit=20 * 10**6)
        megabytes = 20
    except dfrb.InputError as error:
        megabytes = int(re.findall(r"needs about ([\d,]+) MB", str(error))[0].replace(",", ""))
    return measured(
        f"{work}, under {megabytes:,} MB", partial(call, memory_limit=megabytes * 10**6)
    )


def rows() -> Iterator[Row]:
    yield from _limited_rows()
    labels = zipf_pair(10**6, 500_000, 500_000)
    call = partial(dfrb.evaluate, *labels)
    cheapest = seconds(partial(call, measures="pair_f1"))
    for name in ("bcubed_f1", "f_measure"):
        work = f"`{name}`, 10⁶ items in 500,000 clusters and classes"
        yield Row(work, seconds(partial(call, measures=name)), "our `pair_f1`", cheapest)
    for power in (7, 8):
        labels = zipf_pair(10**power, 1000, 100)
        row = measured(
            f"{10**power:,} items, 1000 x 100",
            partial(dfrb.evaluate, *labels),
            2 * labels[0].nbytes,
        )
        theirs = seconds(partial(label_peers.patefield, *labels, 1000))
        yield row._replace(peer="`bincount` + SciPy `random_table`", theirs=theirs)
    for n_items in (10**6, 10**7):
        labels, n_groups = zipf_pair(n_items, n_items // 10, n_items // 10), n_items // 10
        call = partial(dfrb.evaluate, *labels, n_shuffles=100)
        yield measured(
            f"{n_items:,} items, {n_groups:,} x {n_groups:,}, 100 shuffles",
            call,
            2 * labels[0].nbytes,
        )
    truth = zipf_labels(10**6, 20, 1)
    for count in (100, 1000):
        yield measured(
            f"{count:,} clusterings of 10⁶ items, 50 x 20",
            partial(dfrb.evaluate_many, truth, _OnDemand(count)),
        )
    for n_shuffles in (10**6, 10**7):
        study = partial(dfrb.variance_study, *zipf_pair(5000, 8, 6), n_shuffles=n_shuffles)
        yield measured(f"A study of {n_shuffles:,} shuffles, 8 x 6", study)
