"""Label measures on the CPU: the whole ``evaluate`` call, and the whole command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import gpu_dfrb as dfrb
from benchmarks import Row, label_peers
from workloads import HEADLINE_MEASURES, INEX_CLUSTERS, INEX_TRUTH, Array, inex, seconds, zipf_pair

_PATEFIELD = "SciPy `random_table`", label_peers.patefield
_UNIQUE = "NumPy shuffle + `unique`", label_peers.shuffle_and_unique


def baselines(
    work: str,
    labels: tuple[Array, Array],
    n_shuffles: int,
    peer: tuple[str, Callable[[Array, Array, int], Array]],
    target: str,
) -> Row:
    def ours() -> object:
        return dfrb.evaluate(
            *labels, measures=HEADLINE_MEASURES, n_shuffles=n_shuffles, backend="cpu"
        )

    theirs = seconds(lambda: peer[1](*labels, n_shuffles), repeats=1)
    title = f"{work}, {n_shuffles:,} shuffles, each"
    return Row(title, seconds(ours) / n_shuffles, peer[0], theirs / n_shuffles, target)


def run_process(*arguments: object, **environment: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def rows() -> Iterator[Row]:
    name, *labels = inex()
    yield baselines(name, (labels[0], labels[1]), 10_000, _PATEFIELD, "10x")
    yield baselines("10⁷ items, 1000 x 100", zipf_pair(10**7, 1000, 100), 1000, _PATEFIELD, "6x")
    yield baselines("10⁶ items, 10⁵ x 10⁵", zipf_pair(10**6, 10**5, 10**5), 1000, _UNIQUE, "15x")
    if not INEX_TRUTH.exists():
        return
    command = "-m", "gpu_dfrb", "score", INEX_CLUSTERS, "--truth", INEX_TRUTH, "--shuffles", 10_000
    yield Row(
        "INEX command, 10,000 shuffles, whole process",
        seconds(lambda: run_process(*command), repeats=7),
        "pandas + scikit-learn, no baseline",
        seconds(lambda: run_process("-c", label_peers.PLAIN_SCRIPT, INEX_CLUSTERS, INEX_TRUTH), 7),
        "1x",
    )
    with tempfile.TemporaryDirectory() as empty_cache:
        start = time.perf_counter()
        run_process(*command, NUMBA_CACHE_DIR=empty_cache)
        yield Row("The same, first run ever", time.perf_counter() - start, target="20 s")
