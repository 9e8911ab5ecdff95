"""From a score and its shuffles' scores to the figures of a result."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_dfrb.choices import ADJUSTMENTS
from gpu_dfrb.errors import check_choice

Floats = NDArray[np.float64]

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


class Observed(NamedTuple):
    score: float
    sign: float
    """1 if higher is better, and else -1."""
    best: float
    """The measure's best value, which may be infinite."""
    margin: float
    """Scores closer than this to ``score`` differ from it by rounding alone."""
    baseline_margin: float = 0.0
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
        mean = null.mean()
        value = self.figure(figure, mean)
        pull = (1 - value if figure == "adjusted" else 1.0) / self.unit(figure, mean)
        return value - self.sign * pull * (null - mean)


@dataclass
class Moments:
    """A running summary of shuffles' scores."""

    observed: Observed
    count: int = 0
    mean: float = 0.0
    spread: float = 0.0
    """The root of the sum of squared deviations."""
    lowest: float = math.inf
    highest: float = -math.inf
    n_as_good: int = 0

    def add(self, null: Floats) -> "Moments":
        lowest, highest, total = float(null.min()), float(null.max()), self.count + len(null)
        if not math.isfinite(highest - lowest):
            self.mean, self.count = math.nan, total
            return self
        mean, unit = float(null.mean()), highest - lowest or 1.0
        deviations = (null - mean) / unit  # So that their squares cannot overflow.
        spread, shift = unit * math.sqrt((deviations * deviations).sum()), mean - self.mean
        if not self.count:  # A score near zero can carry the rounding of larger terms.
            least = 1e-12 * spread / math.sqrt(len(null))
            self.observed = self.observed._replace(margin=max(self.observed.margin, least))
        self.spread = math.hypot(
            self.spread, spread, shift * math.sqrt(self.count * len(null) / total)
        )
        self.mean, self.count = self.mean + shift * (len(null) / total), total
        self.lowest, self.highest = min(self.lowest, lowest), max(self.highest, highest)
        score, sign, _, margin, _ = self.observed
        self.n_as_good += int(
            np.count_nonzero(null >= score - margin if sign > 0 else null <= score + margin)
        )
        return self

    @property
    def constant(self) -> bool:
        return self.highest - self.lowest <= self.observed.baseline_margin

    @property
    def std(self) -> float:
        return 0.0 if self.constant else self.spread / math.sqrt(self.count - 1)

    def figures(self) -> dict[str, Any]:
        """The FIGURES, and under "undefined" the reason for each that is NaN."""
        if math.isnan(self.mean):
            return undefined("the measure is not finite on some shuffles", self.observed.score)
        mean = self.lowest if self.constant else self.mean
        known = {"pvalue": (1 + self.n_as_good) / (1 + self.count)}
        if self.count == 1:
            return _complete(
                self.observed, mean, known, dict.fromkeys(_SPREAD, "one shuffle has no spread")
            )
        known |= {"baseline_std": self.std, "standard_error": self.std / math.sqrt(self.count)}
        return _complete(self.observed, mean, known, {})


def exact_figures(observed: Observed, mean: float, std: float | None) -> dict[str, Any]:
    known, reasons = {"standard_error": 0.0}, {"pvalue": "the method 'exact' draws no shuffles"}
    if std is None:
        reasons |= dict.fromkeys(
            ("baseline_std", "zscore"), "only the mean has a cheap closed form"
        )
    else:
        known["baseline_std"] = std
    return _complete(observed, mean, known, reasons)


def _complete(
    observed: Observed, mean: float, known: dict[str, float], reasons: dict[str, str]
) -> dict[str, Any]:
    score, sign, best, margin, baseline_margin = observed
    std = known.get("baseline_std")
    if not std and abs(score - mean) <= margin:
        mean = score
    divergence, headroom = sign * (score - mean) + 0.0, sign * (best - mean)
    known = known | {"score": score, "baseline_mean": mean, "divergence": divergence}
    if math.isinf(best):
        reasons["adjusted"] = "the measure has no best value"
    elif headroom <= baseline_margin:
        reasons["adjusted"] = "the baseline already has the best value"
    else:
        known["adjusted"] = divergence / headroom
    if std:
        known["zscore"] = divergence / std
    elif std is not None:
        reasons["zscore"] = "every shuffle has the same score"
    return {name: known.get(name, math.nan) for name in FIGURES} | {"undefined": reasons}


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
    moments = Moments(observed).add(null)
    if moments.count < 2 or math.isnan(moments.mean):
        return math.inf if moments.count < 2 else 0.0
    reach = max(moments.highest - moments.mean, moments.mean - moments.lowest)
    if np.mean(np.abs(null - np.median(null)) <= observed.baseline_margin) > 0.5:
        ends = (
            [observed.score, observed.best]
            if math.isfinite(observed.best)
            else [observed.score, 0, 1]
        )
        reach = max(reach, *(abs(end - moments.mean) for end in ends), abs(moments.mean))
    return math.hypot(moments.std, reach * math.sqrt(3 / len(null))) / math.sqrt(len(null))


def adjust_pvalues(pvalues: Any, method: str = "holm") -> Floats:
    """Bonferroni's or Holm's bound on any false positive, or with "bh" on their expected share."""
    check_choice("adjustment", method, ADJUSTMENTS)
    adjusted = np.array(pvalues, float)
    order = np.argsort(adjusted, kind="stable")[: np.count_nonzero(~np.isnan(adjusted))]
    ranks = np.arange(1, len(order) + 1)
    if method == "bonferroni":
        adjusted *= len(order)
    elif method == "holm":
        adjusted[order] = np.maximum.accumulate(adjusted[order] * ranks[::-1])
    else:
        adjusted[order] = np.minimum.accumulate((adjusted[order] * len(order) / ranks)[::-1])[::-1]
    return np.minimum(adjusted, 1.0)
