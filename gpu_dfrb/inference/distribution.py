"""A summary of any number of shuffles' scores, in memory that does not grow with them."""

import math
from typing import Any

import numpy as np

from dfrb_kernels.problem import Floats
from gpu_dfrb.inference.summary import Observed, Summary

QUANTILES = (0.001, 0.01, 0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975, 0.99, 0.999)
MOST_REPEATS = 1000
_GRID, _TAIL, _BINS = 2**14, 2**11, 60


class Distribution:
    """Exact while one block holds every shuffle.

    Later blocks are counted on a grid of the first one's values, which places a quantile to about
    1 part in 16,000 of the probability, and exactly where few values occur.
    """

    def __init__(self, observed: Observed, n_shuffles: int) -> None:
        self._observed, self._n_shuffles = observed, n_shuffles
        self._summary = Summary(observed)
        self._run_lengths = [10**p for p in range(10) if 10**p * 10 <= n_shuffles]
        """Numbers of shuffles for which the study holds at least ten independent repeats."""
        self._steps = np.unique(
            np.geomspace(min(2, n_shuffles), n_shuffles, 80).round().astype(np.int64)
        )
        marks = [self._repeat_ends(length) for length in self._run_lengths]
        self._marks = np.unique(np.concatenate([[0], self._steps, *marks]))
        self._sums = np.zeros((2, len(self._marks)))
        self._carried = np.zeros((2, 1))

    def _repeat_ends(self, length: int) -> Any:
        return np.arange(min(MOST_REPEATS, self._n_shuffles // length) + 1) * length

    def add(self, null: Floats) -> None:
        before = self._summary.count
        if math.isnan(mean := self._summary.add(null[None]).mean[0]):
            return
        ordered = np.sort(null)
        if not before:
            self._origin = mean
            self._unit = (ordered[-1] - ordered[0]) or 1.0
            values = ordered
            if len(null) < self._n_shuffles:
                values = np.concatenate(
                    [ordered[:_TAIL], ordered[:: len(null) // _GRID + 1], ordered[-_TAIL:]]
                )
            self._values = np.unique(values)
            self._counts = np.zeros(len(self._values), np.int64)
        self._counts += np.diff(ordered.searchsorted(self._values[1:]), prepend=0, append=len(null))
        deviations = (null - self._origin) / self._unit
        running = np.cumsum([deviations, deviations * deviations], axis=1) + self._carried
        inside = (self._marks > before) & (self._marks <= before + len(null))
        self._sums[:, inside] = running[:, self._marks[inside] - before - 1]
        self._carried = running[:, -1:].copy()

    @property
    def _varies(self) -> bool:
        return not self._summary.constant[0]

    def repeats(self, figure: str) -> dict[int, Floats]:
        """For runs of 1, 10, 100, ... shuffles, the figure that each independent repeat finds."""
        return {n: self._observed.figure(figure, self._repeat_means(n)) for n in self._run_lengths}

    def _repeat_means(self, length: int) -> Floats:
        """The baseline means of independent runs of this many shuffles."""
        sums = self._sums[0, self._marks.searchsorted(self._repeat_ends(length))]
        return self._origin + np.diff(sums) / length * self._unit * self._varies

    def _quantile(self, values: Floats, shares: Any) -> Any:
        order = np.argsort(values, kind="stable")
        return values[order][
            np.cumsum(self._counts[order]).searchsorted(np.multiply(shares, self._n_shuffles))
        ]

    def describe(self, precision: float) -> dict[str, Any]:
        summary, varies = self._summary, self._varies
        (figures,) = summary.figures()
        if math.isnan(mean := figures["baseline_mean"]):
            return figures
        lowest, highest = float(summary.lowest[0]), float(summary.highest[0])
        errors = np.abs(self._values - mean) * varies
        shares = self._counts / self._n_shuffles
        gaps = self._observed.figure("divergence", self._values)
        verdicts = np.sign(gaps) * (np.abs(gaps) > summary.observed.margin)
        n_bins = _BINS if len(self._values) > _BINS or not varies else 3 * _BINS
        half_width = max((highest - lowest) * varies, 1e-9 * abs(mean), 1e-300) * 0.505
        edges = (highest + lowest) / 2 + half_width * np.linspace(-1, 1, n_bins + 1)
        counts = np.histogram(self._values, edges, weights=self._counts)[0]
        quantiles = self._quantile(self._values, QUANTILES).tolist()
        return figures | {
            "n_shuffles": summary.count,
            "minimum": lowest,
            "maximum": highest,
            "quantiles": dict(zip(map(str, QUANTILES), quantiles, strict=True)),
            "single_shuffle_error_mean": float((errors * shares).sum()),
            "single_shuffle_error_95": float(self._quantile(errors, 0.95)),
            "single_shuffle_error_max": max(highest - mean, mean - lowest) * varies,
            "single_shuffle_wrong_sign": float(
                shares[verdicts != np.sign(figures["divergence"])].sum()
            ),
            "precision": precision,
            "shuffles_needed": shuffles_for(figures["baseline_std"], precision),
            "histogram": {"edges": edges.tolist(), "counts": counts.tolist()},
            "convergence": self._convergence(),
        }

    def _convergence(self) -> dict[str, list[float]]:
        counts, varies = self._steps, self._varies
        sums, squares = self._sums[:, self._marks.searchsorted(counts)] * varies
        variances = np.maximum(squares - sums * sums / counts, 0) / np.maximum(counts - 1, 1)
        return {
            "n_shuffles": counts.tolist(),
            "baseline_mean": (self._origin + self._unit * sums / counts).tolist(),
            "standard_error": (self._unit * np.sqrt(variances / counts)).tolist(),
        }


def shuffles_for(std: float, precision: float) -> int:
    """For a standard error of at most ``precision``."""
    return max(1, math.ceil(min(std / precision, 1e150) ** 2))
