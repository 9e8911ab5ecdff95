"""From a score and its shuffles' scores to the figures of a result."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Floats

FIGURES = (
    "score",
    "baseline_mean",
    "baseline_std",
    "divergence",
    "adjusted",
    "standard_error",
    "zscore",
    "pvalue",
)
_SPREAD = ("baseline_std", "standard_error", "zscore")
_MOST_AT_ONCE = 2**18
"""Shuffles, which bounds the temporaries."""


class Observed(NamedTuple):
    score: Any
    sign: Any
    """1 if higher is better, and else -1."""
    best: Any
    """The measure's best value, which may be infinite."""
    margin: Any
    """Scores closer than this to ``score`` differ from it by rounding alone."""
    baseline_margin: Any = 0.0
    """The same, near the shuffles' scores."""

    def unit(self, figure: str, baseline: Any) -> Any:
        """What a divergence is divided by to give ``figure``, at each of some baseline means.

        A baseline that already has the best value leaves nothing to adjust by.
        """
        if figure == "divergence":
            return 1.0
        headroom = self.sign * (self.best - baseline)
        return np.where(headroom > self.baseline_margin, headroom, 1.0)

    def figure(self, figure: str, baseline: Any) -> Any:
        """The divergence or the adjusted score, at each of some baseline means."""
        return self.sign * (self.score - baseline) / self.unit(figure, baseline)

    def figure_by_shuffle(self, figure: str, null: Floats) -> Floats:
        """Values whose mean is the figure, and whose spread gives its Monte Carlo error."""
        mean = null.mean(axis=-1, keepdims=True)
        value = self.figure(figure, mean)
        pull = (1 - value if figure == "adjusted" else 1.0) / self.unit(figure, mean)
        return value - self.sign * pull * (null - mean)


class Summary:
    """Running moments and ties of shuffles' scores, for several columns at once.

    A column is a measure, a cluster or a point of a curve. Each field of ``observed`` is one number
    for all of them, or an array with one for each.
    """

    def __init__(self, observed: Observed) -> None:
        self.observed = observed
        self.count = 0
        self._mean: Any = 0.0
        self._spread: Any = 0.0
        """The root of the sum of squared deviations."""
        self.lowest: Any = math.inf
        self.highest: Any = -math.inf
        self._n_as_good: Any = 0

    @classmethod
    def of(cls, columns: Sequence[Observed]) -> "Summary":
        return cls(Observed(*np.array(list(zip(*columns, strict=True)), float)))

    def add(self, null: Floats) -> "Summary":
        """Scores as [column, shuffle]."""
        for first in range(0, null.shape[1], _MOST_AT_ONCE):
            self._add(null[:, first : first + _MOST_AT_ONCE])
        return self

    @np.errstate(invalid="ignore", over="ignore")  # A column that is not finite becomes NaN.
    def _add(self, null: Floats) -> None:
        n_new, total = null.shape[1], self.count + null.shape[1]
        lowest, highest, mean = null.min(axis=1), null.max(axis=1), null.mean(axis=1)
        unit = highest - lowest
        mean[~np.isfinite(unit)] = np.nan
        unit[unit == 0] = 1.0
        deviations = (null - mean[:, None]) / unit[:, None]  # So that squares cannot overflow.
        spread = unit * np.sqrt(np.square(deviations, out=deviations).sum(axis=1))
        if not self.count:  # A score near zero can carry the rounding of larger terms.
            margin = np.fmax(self.observed.margin, 1e-12 * spread / math.sqrt(n_new))
            self.observed = self.observed._replace(margin=margin)
        shift = mean - self._mean
        between = shift * math.sqrt(self.count * n_new / total)
        self._spread = np.hypot(np.hypot(self._spread, spread), between)
        self._mean = self._mean + shift * (n_new / total)
        self.count = total
        self.lowest = np.minimum(self.lowest, lowest)
        self.highest = np.maximum(self.highest, highest)
        score, sign, _, margin, _ = self.observed
        signed = np.multiply(null, np.reshape(sign, (-1, 1)), out=deviations)
        self._n_as_good += (signed >= (sign * score - margin)[:, None]).sum(axis=1)

    @property
    @np.errstate(invalid="ignore", over="ignore")
    def constant(self) -> Any:
        return self.highest - self.lowest <= self.observed.baseline_margin

    @property
    def mean(self) -> Floats:
        """NaN for a column that is not finite on some shuffle."""
        return np.where(self.constant, self.lowest, self._mean)

    @property
    def std(self) -> Floats:
        return np.where(self.constant, 0.0, self._spread / math.sqrt(max(self.count - 1, 1)))

    @property
    def pvalue(self) -> Floats:
        """The real clustering counts as one of the shuffles, so it is never 0."""
        return (1 + self._n_as_good) / (1 + self.count)

    def figures(self) -> list[dict[str, Any]]:
        """For each column the FIGURES, and under "undefined" the reason for each that is NaN."""
        known = self.mean, self.std, self.pvalue, *self.observed
        fields = np.empty((len(known), len(self._mean)))
        for row, values in zip(fields, known, strict=True):
            row[:] = values
        root = math.sqrt(self.count)
        found = []
        for mean, std, pvalue, *observed in fields.T.tolist():
            if math.isnan(mean):
                found.append(undefined("the measure is not finite on some shuffles", observed[0]))
            elif self.count == 1:
                reasons = dict.fromkeys(_SPREAD, "one shuffle has no spread")
                found.append(_figures(observed, mean, math.nan, math.nan, pvalue, reasons))
            else:
                found.append(_figures(observed, mean, std, std / root, pvalue, {}))
        return found


def exact_figures(observed: Observed, mean: float, std: float | None) -> dict[str, Any]:
    reasons = {"pvalue": "the method 'exact' draws no shuffles"}
    if std is None:
        std = math.nan
        reasons["baseline_std"] = reasons["zscore"] = "only the mean has a cheap closed form"
    return _figures(observed, mean, std, 0.0, math.nan, reasons)


def _figures(
    observed: Sequence[float],
    mean: float,
    std: float,
    standard_error: float,
    pvalue: float,
    reasons: dict[str, str],
) -> dict[str, Any]:
    score, sign, best, margin, baseline_margin = observed
    varies = std > 0
    if not varies and abs(score - mean) <= margin:
        mean = score
    divergence = sign * (score - mean) + 0.0  # Adding 0 turns -0.0 into 0.0.
    headroom = sign * (best - mean)
    if math.isinf(best):
        reasons["adjusted"] = "the measure has no best value"
    elif headroom <= baseline_margin:
        reasons["adjusted"] = "the baseline already has the best value"
    if std == 0:
        reasons["zscore"] = "every shuffle has the same score"
    return {
        "score": score,
        "baseline_mean": mean,
        "baseline_std": std,
        "divergence": divergence,
        "adjusted": math.nan if "adjusted" in reasons else divergence / headroom,
        "standard_error": standard_error,
        "zscore": divergence / std if varies else math.nan,
        "pvalue": pvalue,
        "undefined": reasons,
    }


def undefined(reason: str, score: float = math.nan) -> dict[str, Any]:
    names = [name for name in FIGURES if name != "score" or math.isnan(score)]
    return {
        "score": score,
        **dict.fromkeys(names, math.nan),
        "undefined": dict.fromkeys(names, reason),
    }


def next_stop(n_shuffles: int) -> int:
    """When a run with a tolerance next looks: a quarter further on, in whole thousands."""
    return n_shuffles + 1000 * max(1, n_shuffles // 4000)


def cautious_error(null: Floats, observed: Observed) -> float:
    """The standard error, allowing for an outcome too rare to have shown up yet.

    One whose chance is over 3 / n would have been seen 95% of the time. Where most shuffles score
    the same, it is taken to be the best score; otherwise one as far out as any seen.
    """
    if len(null) < 2:
        return math.inf
    summary = Summary(observed).add(null[None])
    mean = float(summary.mean[0])
    if math.isnan(mean):
        return 0.0
    reach = max(summary.highest[0] - mean, mean - summary.lowest[0])
    if np.mean(np.abs(null - np.median(null)) <= observed.baseline_margin) > 0.5:
        ends = (
            [observed.score, observed.best]
            if math.isfinite(observed.best)
            else [observed.score, 0, 1]
        )
        reach = max(reach, *(abs(end - mean) for end in ends), abs(mean))
    return math.hypot(summary.std[0], reach * math.sqrt(3 / len(null))) / math.sqrt(len(null))
