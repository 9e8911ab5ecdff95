"""The CUDA back end. ``shrink`` divides every size, for tests of the scripts themselves."""

from collections.abc import Iterator
from typing import Any

import gpu_dfrb as dfrb
from benchmarks import Row, label_peers
from workloads import HEADLINE_MEASURES, Array, inex, seconds, zipf_pair


def rows(shrink: int = 1, xp: Any = None) -> Iterator[Row]:
    if xp is None:
        import cupy

        xp = cupy
    repeats = 3 if shrink == 1 else 1

    def less(size: int) -> int:
        return max(size // shrink, 2)

    def timed(labels: tuple[Array, Array], n_shuffles: int, backend: str, method: str) -> float:
        options: dict[str, Any] = {"n_shuffles": n_shuffles, "backend": backend, "method": method}
        return seconds(
            lambda: dfrb.evaluate(*labels, measures=HEADLINE_MEASURES, **options), repeats
        )

    name, truth, clusters = inex()
    labels = truth[: less(len(truth))], clusters[: less(len(truth))]
    yield Row(
        f"GPU: {name}, 10⁶ baselines", timed(labels, less(10**6), "cuda", "auto"), target="1 s"
    )

    labels, n_shuffles = zipf_pair(less(10**7), less(1000), less(100)), less(1000)
    theirs = seconds(lambda: label_peers.permute_and_bincount(*labels, n_shuffles, xp), repeats=1)
    yield Row(
        "GPU: item shuffles, 10⁷ items, 1000 x 100, each",
        timed(labels, n_shuffles, "cuda", "shuffle") / n_shuffles,
        "CuPy `permutation` + `bincount`",
        theirs / n_shuffles,
        "10x",
    )
    many = zipf_pair(less(10**6), less(10**5), less(10**5))
    for work, pair in (("10⁷ items, 1000 x 100", labels), ("10⁶ items, 10⁵ x 10⁵", many)):
        ours, on_cpu = (timed(pair, n_shuffles, b, "auto") / n_shuffles for b in ("cuda", "cpu"))
        yield Row(f"GPU: {work}, each", ours, "our CPU back end", on_cpu)
