"""Measure how often the 95% interval of ``compare`` covers the true difference."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gpu_dfrb as dfrb


class Scenario(NamedTuple):
    """Each clustering is (clusters, the chance that an item's cluster follows its class)."""

    n_items: int
    n_classes: int
    first: tuple[int, float]
    second: tuple[int, float]

    def draw(self, seed: int) -> tuple[Any, dict[str, Any]]:
        rng, weights = np.random.default_rng(seed), 1 / np.arange(1, self.n_classes + 1)
        truth = rng.choice(self.n_classes, self.n_items, p=weights / weights.sum())

        def clustering(n_clusters: int, signal: float) -> Any:
            following = truth + self.n_classes * rng.integers(
                n_clusters // self.n_classes, size=len(truth)
            )
            return np.where(
                rng.random(len(truth)) < signal,
                following,
                rng.integers(n_clusters, size=len(truth)),
            )

        return truth, {"first": clustering(*self.first), "second": clustering(*self.second)}


SCENARIOS = (
    Scenario(600, 4, (4, 0.6), (4, 0.55)),
    Scenario(600, 4, (4, 0.6), (200, 0.7)),
    Scenario(600, 4, (4, 0.9), (200, 0.15)),
    Scenario(600, 4, (4, 0.0), (200, 0.0)),
    Scenario(600, 30, (30, 0.3), (300, 0.3)),
)
_ONE_CORE: dict[str, Any] = {"backend": "cpu", "n_threads": 1, "progress": False}


def coverage(measure: str, n_trials: int, scenario: Scenario, **options: Any) -> float:
    """The true difference is the mean over ten times as many other samples."""
    differences = []
    for seed in range(n_trials, 11 * n_trials):
        found = dfrb.evaluate_many(
            *scenario.draw(seed), measures=measure, n_shuffles=32, seed=seed, **_ONE_CORE
        )
        differences.append(found["first"][measure].divergence - found["second"][measure].divergence)
    n_covered = 0
    for seed in range(n_trials):
        truth, clusterings = scenario.draw(seed)
        compared = dfrb.compare(
            truth, clusterings, measure=measure, seed=seed, **_ONE_CORE, **options
        )
        pair = compared.pair("first", "second")
        n_covered += pair.low <= float(np.mean(differences)) <= pair.high
    return n_covered / n_trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    n_trials, measures = parser.parse_args().trials, ("nmi", "ari", "purity")
    with ProcessPoolExecutor() as pool:
        columns = [
            pool.map(partial(coverage, measure, n_trials), SCENARIOS) for measure in measures
        ]
        print(f"| Classes | Clusters (signal) | {' | '.join(measures)} |\n{'| --- ' * 5}|")
        for scenario, *shares in zip(SCENARIOS, *columns, strict=True):
            clusters = " against ".join(f"{k} ({signal})" for k, signal in scenario[2:])
            print(
                f"| {scenario.n_classes} | {clusters} | {' | '.join(f'{s:.1%}' for s in shares)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
