"""From a score and its shuffles' scores to the fields of a result."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_dfrb.results import FIGURES

Floats = NDArray[np.float64]


class Observed(NamedTuple):
    score: float
    best: float
    """The measure's best value, which may be infinite."""
    margin: float
    """Scores closer than this differ by rounding alone."""


def summarise(observed: Observed, null: Floats, greater_is_better: bool) -> dict[str, Any]:
    """The FIGURES of a result, and under "undefined" the reason for each that is NaN."""
    score, best, margin = observed
    sign, n_shuffles = (1.0 if greater_is_better else -1.0), len(null)
    if not np.isfinite(null).all():
        return undefined("the measure is not finite on some shuffles", score)
    constant = np.ptp(null) <= margin
    mean = float(null[0] if constant else null.mean())
    if constant and abs(score - mean) <= margin:
        mean = score
    divergence, headroom = sign * (score - mean) + 0.0, sign * (best - mean)
    at_least_as_good = null >= score - margin if greater_is_better else null <= score + margin
    figures = {
        "score": score,
        "baseline_mean": mean,
        "divergence": divergence,
        "pvalue": (1 + int(np.count_nonzero(at_least_as_good))) / (1 + n_shuffles),
    }
    reasons = {}
    if math.isinf(best):
        reasons["adjusted"] = "the measure has no best value"
    elif headroom <= margin:
        reasons["adjusted"] = "the baseline already has the best value"
    else:
        figures["adjusted"] = divergence / headroom
    if n_shuffles == 1:
        spread = ("baseline_std", "standard_error", "zscore")
        reasons |= dict.fromkeys(spread, "one shuffle has no spread")
    else:
        std = 0.0 if constant else float(null.std(ddof=1))
        figures |= {"baseline_std": std, "standard_error": std / math.sqrt(n_shuffles)}
        if constant:
            reasons["zscore"] = "every shuffle has the same score"
        else:
            figures["zscore"] = divergence / std
    return dict.fromkeys(reasons, math.nan) | figures | {"undefined": reasons}


def undefined(reason: str, score: float = math.nan) -> dict[str, Any]:
    names = [name for name in FIGURES if name != "score" or math.isnan(score)]
    return {
        "score": score,
        **dict.fromkeys(names, math.nan),
        "undefined": dict.fromkeys(names, reason),
    }
