"""Check the CUDA back end on a real GPU, then time it. Runs from a bare checkout.

Each case runs at full size, must equal the CPU back end, and is repeated to expose races.
For compute-sanitizer, pass ``--shrink 30 --repeats 1 --no-benchmarks``.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("", "kernels")]

import numpy as np

import gpu_dfrb as dfrb
from benchmarks import gpu
from benchmarks.report import print_rows
from gpu_dfrb import backends, selfcheck
from workloads import Array, zipf_labels, zipf_pair

_TIME_LIMIT = 300.0


class Case(NamedTuple):
    name: str
    run: Callable[..., Array]
    """Takes ``backend=``."""
    tolerance: float = 0.0


def _scores(*data: Any, **options: Any) -> Array:
    result = dfrb.evaluate(*data, progress=False, **options)
    return np.array([[one.score, *one.null_distribution] for one in result.values()])


def cases(shrink: int) -> Iterator[Case]:
    def less(size: int, least: int = 2) -> int:
        return max(size // shrink, least)

    def pair(n_items: int, n_clusters: int, n_classes: int) -> tuple[Array, Array]:
        return zipf_pair(less(n_items, 60), less(n_clusters, 9), less(n_classes, 7))

    def case(name: str, data: Sequence[Any], n_shuffles: int, method: str, names: Any) -> Case:
        options = {"n_shuffles": less(n_shuffles), "method": method, "measures": names}
        return Case(name, partial(_scores, *data, **options))

    every = list(dfrb.MEASURES)
    unmatched = [name for name in every if name != "accuracy"]
    several = [name for name in every if dfrb.MEASURES[name].several_labels]
    large, many = pair(10**7, 1000, 100), pair(10**6, 10**5, 10**5)
    yield case("tables, one thread each", pair(138_822, 50, 36), 300_000, "table", unmatched)
    yield case("tables, by teams", large, 1000, "table", unmatched)
    yield case("tables, wide urns", pair(10**7, 5, 3), 20_000, "table", every)
    yield case("tables, matched", pair(138_822, 50, 36), 5000, "table", every)
    yield case("shuffles, full rows", large, 100, "shuffle", unmatched)
    yield case("shuffles, hashed rows", many, 200, "shuffle", unmatched)
    yield case("shuffles, matched", pair(20_000, 2000, 3000), 200, "shuffle", every)
    yield case("shuffles, few items", pair(60, 9, 7), 50_000, "shuffle", every)
    truth, clusters = pair(200_000, 3000, 300)
    tags = [[label, (label * 7 + i) % 300][: 1 + i % 2] for i, label in enumerate(truth.tolist())]
    yield case("shuffles, several labels", (tags, clusters), 200, "shuffle", several)
    clusters = zipf_labels(less(10**6, 60), less(1000), 3)
    yield Case("assignments", partial(dfrb.shuffles, clusters, n_shuffles=less(50)))


def verdict(case: Case, repeats: int) -> str | None:
    expected = case.run(backend="cpu")
    for repeat in range(repeats):
        found = case.run(backend="cuda")
        if not np.allclose(found, expected, rtol=case.tolerance, atol=0, equal_nan=True):
            return "differs from the CPU" + (" only sometimes: a race" if repeat else "")
    return None


def main(argv: Sequence[str] | None = None, xp: Any = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    parser.add_argument("--repeats", type=int, default=5, help="GPU runs of each case")
    parser.add_argument("--no-benchmarks", action="store_true")
    options = parser.parse_args(argv)
    if reason := backends.obstacle("cuda"):
        print(f"No check was made: {reason}.")
        return 2
    from dfrb_kernels import cuda

    began = time.monotonic()
    print(f"Checking {cuda.Device().name}", flush=True)
    faults = [selfcheck.find_fault(backends.load("cuda"))]
    print(f"small problems against NumPy: {faults[0] or 'ok'}", flush=True)
    for case in cases(options.shrink):
        start = time.monotonic()
        out_of_time = start - began > _TIME_LIMIT
        faults.append("not run: out of time" if out_of_time else verdict(case, options.repeats))
        print(f"{case.name}: {faults[-1] or 'ok'} ({time.monotonic() - start:.1f} s)", flush=True)
    if any(faults):
        print("FAILED")
        return 1
    if not options.no_benchmarks:
        print_rows(gpu.rows(options.shrink, xp))
    print(f"PASSED in {time.monotonic() - began:.0f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
