"""Measure how often the intervals cover, and how often ``compare`` calls an equal worse."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import ndtri

import gpu_dfrb as dfrb
from benchmarks.report import print_headings, print_line


class Scenario(NamedTuple):
    """Each clustering is (clusters, the chance that an item's cluster follows its class)."""

    n_items: int
    n_classes: int
    clusterings: tuple[tuple[int, float], ...]
    skew: float = 1.0
    """Classes' shares fall off as rank ** -skew."""

    def draw(self, seed: int) -> tuple[Any, dict[int, Any]]:
        rng, weights = np.random.default_rng(seed), np.arange(1.0, self.n_classes + 1) ** -self.skew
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

        return truth, {number: clustering(*one) for number, one in enumerate(self.clusterings)}

    def __str__(self) -> str:
        kinds = [f"{k} ({signal})" for k, signal in dict.fromkeys(self.clusterings)]
        if len(self.clusterings) == 1:
            return kinds[0]
        return (
            " against ".join(kinds) if len(kinds) > 1 else f"{len(self.clusterings)} of {kinds[0]}"
        )


class Methods(NamedTuple):
    """Each run's signal is its method's, give or take ``spread``, and some runs fail."""

    n_items: int
    signals: tuple[float, ...]
    n_runs: int
    spread: float
    failing: float = 0.0
    """The chance that a run has half the signal."""

    @property
    def groups(self) -> dict[tuple[int, int], int]:
        return {(m, run): m for m in range(len(self.signals)) for run in range(self.n_runs)}

    def draw(self, seed: int) -> tuple[Any, dict[Any, Any]]:
        rng = np.random.default_rng([seed, 1])
        signals = rng.normal(np.repeat(self.signals, self.n_runs), self.spread)
        signals /= 1 + (rng.random(len(signals)) < self.failing)
        truth, batch = Scenario(self.n_items, 4, tuple((4, one) for one in signals)).draw(seed)
        return truth, dict(zip(self.groups, batch.values(), strict=True))


class Slide(NamedTuple):
    """Four layers on a square grid. Each clustering is wrong in patches, on a share of it."""

    patch: float
    """The deviation of the Gaussian that smooths the errors, in grid steps."""
    wrong: tuple[float, ...] = (0.3, 0.35)
    side: int = 40

    @property
    def coordinates(self) -> Any:
        return np.indices((self.side, self.side)).reshape(2, -1).T

    def draw(self, seed: int) -> tuple[Any, dict[int, Any]]:
        rng, truth = np.random.default_rng(seed), self.coordinates[:, 0] * 4 // self.side

        def smooth(noise: Any) -> Any:
            return gaussian_filter(noise.reshape(self.side, -1), self.patch, mode="wrap").ravel()

        def clustering(wrong: float) -> Any:
            first, *others = (smooth(rng.normal(size=len(truth))) for _ in range(5))
            deviation = np.linalg.norm(smooth(np.eye(1, len(truth))))
            return np.where(first < ndtri(wrong) * deviation, np.argmax(others, axis=0), truth)

        return truth, dict(enumerate(map(clustering, self.wrong)))


PAIRS = (
    Scenario(600, 4, ((4, 0.6), (4, 0.55))),
    Scenario(600, 4, ((4, 0.6), (200, 0.7))),
    Scenario(600, 4, ((4, 0.9), (200, 0.15))),
    Scenario(600, 4, ((4, 0.0), (200, 0.0))),
    Scenario(600, 30, ((30, 0.3), (300, 0.3))),
)
EQUALS = (
    Scenario(600, 4, ((4, 0.6),) * 12),
    Scenario(600, 4, ((4, 0.0),) * 12),
    Scenario(600, 4, ((200, 0.7),) * 12),
    Scenario(600, 30, ((300, 0.3),) * 12),
    Scenario(30, 3, ((3, 0.7),) * 12),
    Scenario(150, 3, ((3, 0.9),) * 12),
    Scenario(1000, 2, ((2, 0.99),) * 12, skew=6),
)
METHODS = (
    Methods(600, (0.6,) * 2, 2, 0.1),
    Methods(600, (0.6,) * 2, 10, 0.01),
    Methods(3000, (0.6,) * 5, 5, 0.1),
    Methods(3000, (0.8,) * 2, 3, 0.0, 0.5),
    Methods(3000, (0.8,) * 2, 5, 0.0, 0.5),
    Methods(3000, (0.8,) * 3, 10, 0.0, 0.2),
)
SINGLES = (
    Scenario(600, 4, ((4, 0.0),)),
    Scenario(600, 4, ((4, 0.0),), skew=0),
    Scenario(600, 4, ((4, 0.15),)),
    Scenario(600, 4, ((4, 0.6),)),
    Scenario(600, 4, ((4, 0.97),)),
    Scenario(60, 3, ((3, 0.6),)),
    Scenario(600, 4, ((200, 0.0),)),
    Scenario(600, 4, ((200, 0.7),)),
    Scenario(600, 30, ((300, 0.3),)),
    Scenario(20_000, 10, ((20, 0.0),)),
    Scenario(20_000, 10, ((20, 0.5),)),
)
OWN_MEASURES = ("nmi", "ari", "purity", "bcubed_f1", "accuracy")
MEASURES = ("nmi", "ari", "purity")
_ONE_CORE: dict[str, Any] = {"backend": "cpu", "n_threads": 1, "progress": False}


def _comparisons(measure: str, n_trials: int, scenario: Any, **options: Any) -> list[Any]:
    return [
        dfrb.compare(truth, batch, measure=measure, seed=seed, **_ONE_CORE, **options)
        for seed, (truth, batch) in enumerate(map(scenario.draw, range(n_trials)))
    ]


def coverage(measure: str, n_trials: int, scenario: Any, **options: Any) -> float:
    """The true difference is the mean over ten times as many other samples."""
    differences = []
    for seed in range(n_trials, 11 * n_trials):
        truth, batch = scenario.draw(seed)
        found = dfrb.evaluate_many(
            truth,
            batch,
            measures=measure,
            n_shuffles=32,
            seed=seed,
            coordinates=options.get("coordinates"),
            **_ONE_CORE,
        )
        first, second = (getattr(r[measure], r[measure].ranked_by) for r in found.values())
        differences.append(first - second)
    pairs = [one.pair(0, 1) for one in _comparisons(measure, n_trials, scenario, **options)]
    return sum(pair.low <= float(np.mean(differences)) <= pair.high for pair in pairs) / n_trials


def false_verdicts(measure: str, n_trials: int, scenario: Any, **options: Any) -> float:
    """The share of batches of equally good clusterings in which any is called worse."""
    compared = _comparisons(measure, n_trials, scenario, **options)
    return sum(len(one.tied) < len(one) for one in compared) / n_trials


def _print_shares(labels: Sequence[object], shares: Iterable[float]) -> None:
    print_line(*labels, *(f"{share:.1%}" for share in shares))


def print_table(rate: Callable[..., float], scenarios: Sequence[Scenario], n_trials: int) -> None:
    print_headings("Items", "Classes", "Clusters (signal)", *MEASURES)
    with ProcessPoolExecutor() as pool:
        rows = [
            pool.map(partial(rate, n_trials=n_trials, scenario=one), MEASURES) for one in scenarios
        ]
        for one, shares in zip(scenarios, rows, strict=True):
            _print_shares([f"{one.n_items:,}", one.n_classes, one], shares)


def own_coverage(n_trials: int, scenario: Scenario) -> list[float]:
    """Of ``intervals=True``, by measure. The true figure is the mean over other samples."""

    def figures(seed: int, **options: Any) -> list[Any]:
        truth, batch = scenario.draw(seed)
        found = dfrb.evaluate(
            truth, batch[0], measures=OWN_MEASURES, seed=seed, **_ONE_CORE, **options
        )
        return [one.interval or getattr(one, one.ranked_by) for one in found.values()]

    true = np.mean(
        [figures(seed, n_shuffles=32) for seed in range(n_trials, 11 * n_trials)], axis=0
    )
    ends = np.array([figures(seed, intervals=True) for seed in range(n_trials)])
    return ((ends[..., 0] <= true) & (true <= ends[..., 1])).mean(axis=0).tolist()


def print_own(n_trials: int) -> None:
    print_headings("Items", "Classes", "Clusters (signal)", *OWN_MEASURES)
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(own_coverage, n_trials), SINGLES)
        for one, shares in zip(SINGLES, rows, strict=True):
            classes = f"{one.n_classes}" if one.skew else f"{one.n_classes}, even"
            _print_shares([f"{one.n_items:,}", classes, one], shares)


def print_methods(n_trials: int) -> None:
    print_headings("Items", "Methods x runs", "Spread", "Runs that fail", "Told apart")
    with ProcessPoolExecutor() as pool:
        rates = [
            pool.submit(false_verdicts, "ari", n_trials, one, groups=one.groups) for one in METHODS
        ]
        for one, rate in zip(METHODS, rates, strict=True):
            shape = f"{one.n_items:,}", f"{len(one.signals)} x {one.n_runs}", one.spread
            _print_shares([*shape, f"{one.failing:.0%}"], [rate.result()])


def print_spatial(n_trials: int) -> None:
    print_headings("Patches", "With coordinates", "Without")
    with ProcessPoolExecutor() as pool:
        rows = {
            slide: [
                pool.submit(coverage, "ari", n_trials, slide, coordinates=coordinates)
                for coordinates in (slide.coordinates, None)
            ]
            for slide in map(Slide, (0, 1, 2, 4))
        }
        for slide, shares in rows.items():
            _print_shares([slide.patch], (share.result() for share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    tables: dict[str, Callable[[int], None]] = {
        "equals": partial(print_table, false_verdicts, EQUALS),
        "pairs": partial(print_table, coverage, PAIRS),
        "own": print_own,
        "methods": print_methods,
        "spatial": print_spatial,
    }
    parser.add_argument("--only", choices=tables)
    options = parser.parse_args()
    for name in [options.only] if options.only else tables:
        print(f"\n## {name}\n")
        tables[name](options.trials)


if __name__ == "__main__":
    main()
