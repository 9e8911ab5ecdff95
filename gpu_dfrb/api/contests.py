"""Judge rivals in one measure against the best.

The best is picked after looking, so the gap to it is the largest of many. Each verdict therefore
allows for every pair in the batch, and not just for the pairs that include the best.
"""

import re
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dfrb_kernels.problem import Floats
from gpu_dfrb.api.subsamples import Subsamples, Telling
from gpu_dfrb.inference.adjustment import adjust_pvalues
from gpu_dfrb.inference.subsampling import variance_of_gaps
from gpu_dfrb.results.base import as_json
from gpu_dfrb.results.documents import Row
from gpu_dfrb.results.ranks import add_ranks, best_first, ranking_figure

MOST_PAIRED = 100
_NUMBERED = re.compile(r"^[\d,]+ items")
_COMMON = ("measure", "ranked_by", "method", "n_items", "n_shuffles", "weighting")
_AVERAGED = ("score", "baseline_mean", "divergence", "adjusted", "coverage")


class Rival(NamedTuple):
    row: Row
    by_shuffle: Floats
    """Its ranking figure by each of its shuffles."""
    by_subsample: Floats
    telling: Telling
    n_runs: int = 1
    run_variance: float = 0.0


class Rules(NamedTuple):
    subsamples: Subsamples
    is_smooth: bool
    confidence: float
    adjust: str


def judge_rivals(rivals: list[Rival], rules: Rules) -> tuple[list[Row], list[Row]]:
    """Their rows from the best down, and the rows of their pairs."""
    add_ranks([one.row for one in rivals])
    rivals = sorted(rivals, key=lambda one: best_first(one.row["rank"]))
    gaps = _Gaps(rivals, rules)
    rows = [one.row | gaps.against_best(number) for number, one in enumerate(rivals)]
    for row in rows:
        if row["tied_with_best"] is None and row["rank"]:
            row["undefined"]["interval"] = "the measure is undefined on some subsamples"
    names = [row["clustering"] for row in rows]
    pairs = [
        {"first": names[a], "second": names[b], **gaps.of_pair(a, b)}
        for a, b in combinations(range(len(rows)), 2)
        if len(rows) <= MOST_PAIRED or a == 0
    ]
    return rows, pairs


def mean_of_runs(name: str, runs: list[Rival]) -> Rival:
    """The mean of its runs. It beats the baseline only as surely as its worst run does."""
    rows = [one.row for one in runs]
    n_shuffles = min(len(one.by_shuffle) for one in runs)
    figures = np.array([ranking_figure(row) for row in rows])

    def column(field: str) -> Floats:
        return np.array([row[field] for row in rows], float)

    row: Row = {"clustering": name, "rank": None}
    row |= {field: rows[0][field] for field in _COMMON if field in rows[0]}
    row |= {field: column(field).mean() for field in _AVERAGED}
    row |= {
        row["ranked_by"]: figures.mean(),
        "n_runs": len(runs),
        "run_std": figures.std(ddof=1),
        "n_clusters": round(column("n_clusters").mean()),
        "pvalue": column("pvalue").max(),
        "undefined": {field: why for one in rows for field, why in one["undefined"].items()},
        "notes": list(
            dict.fromkeys(
                _NUMBERED.sub("some items", note) for one in rows for note in one["notes"]
            )
        ),
    }
    return Rival(
        as_json(row),
        np.mean([one.by_shuffle[:n_shuffles] for one in runs], axis=0),
        np.mean(np.broadcast_arrays(*(one.by_subsample for one in runs)), axis=0),
        Telling(*np.mean([one.telling for one in runs], axis=0)),
        len(runs),
        figures.var(ddof=1),
    )


def _with_runs(errors: Floats, freedom: Floats, rivals: list[Rival]) -> tuple[Floats, Floats]:
    """Add the luck of the runs, with Welch's degrees of freedom.

    A few runs may agree by chance, so each method is taken to vary at least as much as the mean.
    """
    counts, variances = np.array([(one.n_runs, one.run_variance) for one in rivals]).T
    of_means = np.fmax(variances, np.nan_to_num(variances).mean()) / counts
    total = np.hypot(errors, np.sqrt(np.add.outer(of_means, of_means)))
    shares = of_means[:, None] / total / total
    doubts = shares**2 / (counts[:, None] - 1)
    welch = 1 / (doubts + doubts.T + (errors / total) ** 4 / freedom)
    return total, np.minimum(welch, np.add.outer(counts, counts) - 2)


class _Gaps:
    """The difference between every two rivals, as [first, second]. The best rival comes first."""

    def __init__(self, rivals: list[Rival], rules: Rules) -> None:
        from scipy.special import stdtr

        figures = np.array([ranking_figure(one.row) for one in rivals])
        self._alpha = 1 - rules.confidence
        self._differences = figures[:, None] - figures
        self._errors = np.where(np.isnan(self._differences), np.nan, _errors(rivals, rules))
        self._freedom = rules.subsamples.freedom([one.telling for one in rivals])
        if rivals[0].n_runs > 1:
            self._errors, self._freedom = _with_runs(self._errors, self._freedom, rivals)
        self._pvalues = 2 * stdtr(self._freedom, -np.abs(self._differences) / self._errors)
        pairs = np.triu_indices(len(rivals), 1)
        self._adjusted = self._pvalues.copy()
        self._adjusted[pairs] = self._adjusted.T[pairs] = adjust_pvalues(
            self._pvalues[pairs], rules.adjust
        )
        self._n_pairs = max(1, int(np.count_nonzero(~np.isnan(self._pvalues[pairs]))))

    def _fields(self, first: int, second: int, alpha: float) -> Row:
        from scipy.special import stdtrit

        reach = -float(stdtrit(self._freedom[first, second], alpha / 2))
        difference = float(self._differences[first, second])
        error = 0.0 if first == second else float(self._errors[first, second])
        return {
            "difference": difference,
            "low": difference - reach * error,
            "high": difference + reach * error,
            "difference_error": error,
            "difference_pvalue": float(self._pvalues[first, second]),
            "difference_pvalue_adjusted": float(self._adjusted[first, second]),
        }

    def of_pair(self, first: int, second: int) -> Row:
        return self._fields(first, second, self._alpha)

    def against_best(self, number: int) -> Row:
        pvalue = self._adjusted[number, 0]
        tied = None if np.isnan(pvalue) else bool(pvalue >= self._alpha)
        return self._fields(number, 0, self._alpha / self._n_pairs) | {"tied_with_best": tied}


def _errors(rivals: list[Rival], rules: Rules) -> Floats:
    """Standard errors from the items and from the baselines' own shuffles. NaN where unknown."""
    figures = np.stack(np.broadcast_arrays(*(one.by_subsample for one in rivals)))
    scores = np.array([abs(one.row["score"] or 0) for one in rivals])
    sizes = np.abs(np.nan_to_num(figures[:, 0, 0]))
    unit = sizes.max() or 1.0  # So that squares neither overflow nor vanish.
    figures /= unit
    variances = rules.subsamples.variances(figures, rules.is_smooth) + _shuffle_noise(rivals, unit)
    # Two copies of one clustering differ by nothing but rounding.
    rounding = np.maximum(1e-13 * np.maximum(scores, sizes), 1e-300)
    return np.maximum(unit * np.sqrt(variances), np.maximum.outer(rounding, rounding))


def _shuffle_noise(rivals: list[Rival], unit: float) -> Floats:
    """Shuffle r is alike for all, so runs of one length are paired."""
    lengths = np.array([len(one.by_shuffle) for one in rivals])
    if lengths.min() < 2:
        return np.zeros((len(rivals), len(rivals)))
    if lengths.min() == lengths.max():
        return variance_of_gaps(np.stack([one.by_shuffle for one in rivals]) / unit) / lengths[0]
    own = np.array([(one.by_shuffle / unit).var(ddof=1) for one in rivals]) / lengths
    return np.add.outer(own, own)
