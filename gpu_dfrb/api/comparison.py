"""Is one clustering really better than another, or is that the luck of the items?

The best is picked after looking, so the gap to it is the largest of many. Each verdict therefore
allows for every pair in the batch, and not just for the pairs that include the best.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple, Unpack

import numpy as np

from dfrb_kernels.problem import Codes, Floats
from gpu_dfrb.api.groups import runs_by_group
from gpu_dfrb.api.scoring import results_of
from gpu_dfrb.api.subsamples import (
    LEAST_UNITS,
    SHUFFLES_EACH,
    Subsamples,
    Telling,
    variance_of_gaps,
)
from gpu_dfrb.choices import ADJUSTMENTS, DEFAULT_RESAMPLES, DEFAULT_SHUFFLES
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.request import Request, request_for
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError, check_choice, option
from gpu_dfrb.inference.adjustment import adjust_pvalues
from gpu_dfrb.options import Options, Settings, between, takes_any_target, whole
from gpu_dfrb.results.base import as_json
from gpu_dfrb.results.findings import Comparison
from gpu_dfrb.results.layouts import Row
from gpu_dfrb.results.ranks import add_ranks, best_first, ranking_figure
from gpu_dfrb.results.scores import MeasureResult
from gpu_dfrb.wording import FIXED_CLUSTERINGS, unassigned_note

MOST_PAIRED = 100
_FEW_RUNS = 5
_AVERAGED = ("score", "baseline_mean", "divergence", "adjusted", "coverage")


class _Rival(NamedTuple):
    row: Row
    by_shuffle: Floats
    """Its ranking figure by each of its shuffles."""
    by_subsample: Floats
    telling: Telling
    n_runs: int = 1
    run_variance: float = 0.0


@takes_any_target
def compare(
    labels_true: Any,
    clusterings: Mapping[Any, Any],
    *,
    X: Any = None,
    graph: Any = None,
    distances: Any = None,
    qrels: Any = None,
    measure: Any = None,
    groups: Any = None,
    confidence: float = 0.95,
    adjust: str = "bonferroni",
    n_resamples: int = DEFAULT_RESAMPLES,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Comparison:
    """Rank clusterings on the items that they share, and say which of them tie with the best.

    An interval covers the difference in the ranking figure expected on a fresh sample of as many
    items (for nccg, topics). The rows' intervals hold all at once. The verdict is about these
    clusterings, unless ``groups`` maps each one's name to the method that it is a run of. Methods
    are then ranked by their runs' mean, and intervals cover fresh runs too.

    ``measure`` defaults to the first default measure of ``evaluate``, which describes the other
    parameters. ``adjust`` is how p-values, and so verdicts, allow for the number of pairs:
    "bonferroni", which matches the intervals, or the bolder "holm" or "bh".
    """
    data = {"X": X, "graph": graph, "distances": distances}
    settings = Settings.of(
        n_shuffles, seed, backend, labels_true=labels_true, qrels=qrels, **data, **options
    )
    request = request_for(clusterings, measure, settings, n_defaults=1)
    confidence = between("confidence", confidence, 0, 1)
    check_choice("adjustment", adjust, ADJUSTMENTS)
    n_triples = -(-whole("n_resamples", n_resamples, 30, 10**6) // 3)
    if len(request.names) < 2 or len(request.targets) > 1 or len(request.measures) > 1:
        raise InputError("compare takes two or more clusterings, and one measure and weighting.")
    runs = None if groups is None else runs_by_group(groups, request.names)
    if runs is not None and len(runs) < 2:
        raise InputError("compare takes two or more groups. All these clusterings are in one.")
    target = request.targets[0]
    if obstacle := target.obstacle_to_subsets():
        raise InputError(
            f"compare has no sound interval for {request.measures[0].name}: {obstacle}. "
            "Score the clusterings as a batch, which ranks them."
        )
    shared, own_counts = _shared_items(request)
    subsamples = Subsamples.of(target, shared, n_triples)
    effort = 1 + 3 * n_triples * SHUFFLES_EACH / settings.n_shuffles
    with Run(request, "compare", effort) as run:
        rivals = [_rival(run, *observed, subsamples) for observed in run.each(shared)]
        record = run.record() | {
            "confidence": confidence,
            "simultaneous": True,
            "adjust": adjust,
            "n_resamples": 3 * n_triples,
        }
    if shared is not None:
        for rival, counts in zip(rivals, own_counts, strict=True):
            _describe_sharing(rival.row, *counts, settings.unassigned)
    each_run = [
        {
            "clustering": rivals[n].row["clustering"],
            "group": name,
            "figure": ranking_figure(rivals[n].row),
        }
        for name, own in (runs or {}).items()
        for n in own
    ]
    if runs is not None:
        rivals = [_method(name, [rivals[n] for n in own]) for name, own in runs.items()]
    add_ranks([one.row for one in rivals])
    rivals.sort(key=lambda one: best_first(one.row["rank"]))
    gaps = _Gaps(rivals, subsamples, confidence, adjust)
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
    notes = [*_doubts(rows, confidence), *subsamples.notes]
    if runs is None:
        return Comparison(record, rows, pairs=pairs, notes=[*notes, FIXED_CLUSTERINGS])
    if min(map(len, runs.values())) < _FEW_RUNS:
        notes.append(f"with under {_FEW_RUNS} runs, a method's runs can all be lucky; add more")
    return Comparison(record, rows, pairs=pairs, notes=notes, runs=each_run)


def _shared_items(request: Request) -> tuple[Codes | None, list[tuple[int, int]]]:
    """The items that every clustering is scored on, unless all. Then each one's own counts too."""
    (target,), shared, counts = request.targets, None, []
    if not target.may_differ_in_items:
        return None, []
    for name in request.names:
        clustering = request.inputs.clustering(name)
        aligned = target.for_clustering(clustering).align(clustering)
        if (scored := target.scored(aligned)) is not None:
            shared = scored if shared is None else shared & scored
        counts.append((len(aligned.clustering), aligned.clustering.n_missing()))
    if shared is not None and (n_shared := np.count_nonzero(shared)) < LEAST_UNITS:
        raise InputError(
            f"Only {n_shared} items have a cluster in every clustering, and a comparison needs "
            f"{LEAST_UNITS}. Compare fewer at once, or keep the other items with "
            f"{option('unassigned', 'singletons')}."
        )
    return shared, counts


def _describe_sharing(row: Row, n_own: int, n_unassigned: int, policy: str | None) -> None:
    row.update(n_unassigned=n_unassigned, coverage=1 - n_unassigned / n_own)
    notes = [
        f"scored on the {row['n_items']:,} items that have a cluster in every clustering. The "
        "verdict holds for those alone, and they favour whatever chose them; to judge all items, "
        f"pass {option('unassigned', 'singletons')}"
    ]
    if n_unassigned:
        notes.append(unassigned_note(n_unassigned, policy))
    row["notes"] = list(dict.fromkeys([*row["notes"], *notes]))


def _rival(run: Run, observation: Observation, aligned: Any, subsamples: Subsamples) -> _Rival:
    ((fields,),), (measure,) = results_of(run, [observation]), observation.target.measures
    result = MeasureResult(**fields)
    by_shuffle = result.null_distribution
    if len(by_shuffle) and np.isfinite(result.divergence):
        observed = observation.roughly_observed(measure)
        by_shuffle = observed.figure_by_shuffle(result.ranked_by, by_shuffle)
    row = {"clustering": str(observation.name), "rank": None, **result.to_dict()}
    by_subsample = subsamples.score(run, observation, aligned, result.ranked_by)
    return _Rival(row, by_shuffle, by_subsample, Telling.of(observation.problem))


def _method(name: str, runs: list[_Rival]) -> _Rival:
    """The mean of its runs. It beats the baseline only as surely as its worst run does."""
    rows, n_shuffles = [one.row for one in runs], min(len(one.by_shuffle) for one in runs)
    figures = np.array([ranking_figure(row) for row in rows])

    def column(field: str) -> Floats:
        return np.array([row[field] for row in rows], float)

    row = {
        field: rows[0][field]
        for field in ("measure", "ranked_by", "method", "n_items", "n_shuffles")
    }
    row |= {"weighting": rows[0]["weighting"]} if "weighting" in rows[0] else {}
    row = {"clustering": name, "rank": None, **row} | {
        field: column(field).mean() for field in _AVERAGED
    }
    row |= {
        row["ranked_by"]: figures.mean(),
        "n_runs": len(runs),
        "run_std": figures.std(ddof=1),
        "n_clusters": round(column("n_clusters").mean()),
        "pvalue": column("pvalue").max(),
        "undefined": {field: why for one in rows for field, why in one["undefined"].items()},
        "notes": list(dict.fromkeys(note for one in rows for note in one["notes"])),
    }
    return _Rival(
        as_json(row),
        np.mean([one.by_shuffle[:n_shuffles] for one in runs], axis=0),
        np.mean(np.broadcast_arrays(*(one.by_subsample for one in runs)), axis=0),
        Telling(*np.mean([one.telling for one in runs], axis=0)),
        len(runs),
        figures.var(ddof=1),
    )


def _with_runs(errors: Floats, freedom: Floats, rivals: list[_Rival]) -> tuple[Floats, Floats]:
    """Add the luck of the runs, with Welch's degrees of freedom.

    A few runs may agree by chance, so each method is taken to vary at least as much as the mean.
    """
    counts, variances = np.array([(one.n_runs, one.run_variance) for one in rivals]).T
    of_means = np.fmax(variances, np.nan_to_num(variances).mean()) / counts
    total = np.hypot(errors, np.sqrt(np.add.outer(of_means, of_means)))
    shares = of_means[:, None] / total / total
    doubts = shares**2 / (counts[:, None] - 1)
    return total, 1 / (doubts + doubts.T + (errors / total) ** 4 / freedom)


def _doubts(rows: list[Row], confidence: float) -> list[str]:
    """Being the best of a batch is no achievement if the whole batch is noise."""
    best = rows[0]
    if best["pvalue"] is None or best["pvalue"] * (1 + best["n_shuffles"]) < 1.5:
        return []
    if best["pvalue"] * len(rows) <= 1 - confidence:
        return []
    return [
        f"even the best does not clearly beat the baseline (p = {best['pvalue']:.2g}, "
        f"as the best of {len(rows)})"
    ]


class _Gaps:
    """The difference between every two rivals, as [first, second]. The best rival comes first."""

    def __init__(
        self, rivals: list[_Rival], subsamples: Subsamples, confidence: float, adjust: str
    ) -> None:
        from scipy.special import stdtr

        figures = np.array([ranking_figure(one.row) for one in rivals])
        self._alpha = 1 - confidence
        self._differences = figures[:, None] - figures
        self._errors = np.where(np.isnan(self._differences), np.nan, _errors(rivals, subsamples))
        self._freedom = subsamples.freedom([one.telling for one in rivals])
        if rivals[0].n_runs > 1:
            self._errors, self._freedom = _with_runs(self._errors, self._freedom, rivals)
        self._pvalues = 2 * stdtr(self._freedom, -np.abs(self._differences) / self._errors)
        pairs = np.triu_indices(len(rivals), 1)
        self._adjusted = self._pvalues.copy()
        self._adjusted[pairs] = self._adjusted.T[pairs] = adjust_pvalues(
            self._pvalues[pairs], adjust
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


def _errors(rivals: list[_Rival], subsamples: Subsamples) -> Floats:
    """Standard errors from the items and from the baselines' own shuffles. NaN where unknown."""
    figures = np.stack([one.by_subsample for one in rivals])
    scores = np.array([abs(one.row["score"] or 0) for one in rivals])
    sizes = np.abs(np.nan_to_num(figures[:, 0, 0]))
    unit = sizes.max() or 1.0  # So that squares neither overflow nor vanish.
    figures /= unit
    variances = subsamples.variances(figures) + _shuffle_noise(rivals, unit)
    # Two copies of one clustering differ by nothing but rounding.
    rounding = np.maximum(1e-13 * np.maximum(scores, sizes), 1e-300)
    return np.maximum(unit * np.sqrt(variances), np.maximum.outer(rounding, rounding))


def _shuffle_noise(rivals: list[_Rival], unit: float) -> Floats:
    """Shuffle r is alike for all, so runs of one length are paired."""
    lengths = np.array([len(one.by_shuffle) for one in rivals])
    if lengths.min() < 2:
        return np.zeros((len(rivals), len(rivals)))
    if lengths.min() == lengths.max():
        return variance_of_gaps(np.stack([one.by_shuffle for one in rivals]) / unit) / lengths[0]
    own = np.array([(one.by_shuffle / unit).var(ddof=1) for one in rivals]) / lengths
    return np.add.outer(own, own)
