"""Massive inputs. Memory is the peak that a call allocates, as tracemalloc counts it."""

import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

import gpu_dfrb as dfrb
from benchmarks import Row, label_peers
from workloads import Array, seconds, zipf_labels, zipf_pair


def measured(work: str, call: Callable[[], object], input_bytes: int = 0) -> Row:
    time_taken = seconds(call, repeats=1)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    beside = f" beside {input_bytes / 1e6:,.0f} MB of input" * bool(input_bytes)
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


def rows() -> Iterator[Row]:
    for power in (7, 8):
        labels = zipf_pair(10**power, 1000, 100)
        row = measured(
            f"{10**power:,} items, 1000 x 100",
            partial(dfrb.evaluate, *labels),
            2 * labels[0].nbytes,
        )
        theirs = seconds(partial(label_peers.patefield, *labels, 1000))
        yield row._replace(
            peer="`bincount` + SciPy `random_table`", theirs=theirs, target="5x" * (power == 8)
        )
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
