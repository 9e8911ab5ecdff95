"""Is one clustering's divergence really higher than another's, or is that the luck of the items?

Every clustering is scored again, baseline included, on the same subsamples of the items. A
bootstrap would repeat items, and repeats agree with themselves, which flatters small clusters.

A divergence varies through single items, and where clusters are small through pairs of items too.
Subsamples count the second part more than twice (Efron and Stein 1981). So they come in threes,
without S, without T and without both, whose interaction measures that part so it can be corrected.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple, Unpack

import numpy as np

from dfrb_kernels.problem import Codes
from dfrb_kernels.reference.dealing import follow
from dfrb_kernels.scalar.bijection import grid_for
from gpu_dfrb.baselines import Scorer, Scoring
from gpu_dfrb.choices import ADJUSTMENTS, DEFAULT_RESAMPLES, DEFAULT_SHUFFLES
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.inference import Floats, adjust_pvalues
from gpu_dfrb.request import Request
from gpu_dfrb.results.findings import Comparison
from gpu_dfrb.running.session import Entry, Session
from gpu_dfrb.settings import Options, Settings, between, whole

LEAST_UNITS = 20
MOST_PAIRED = 100
_LEFT_OUT = 0.15
_RESAMPLE_SHUFFLES = 64
_SUBSAMPLE_STREAM = 0xFFFFFFFF  # A stratum number that no data can reach.


class _Resampled(NamedTuple):
    row: dict[str, Any]
    null: Floats
    divergences: Floats
    """[subsample, shuffle]: against each of its shuffles, or against its exact baseline."""


def compare(
    labels_true: Any,
    clusterings: Mapping[Any, Any],
    *,
    X: Any = None,
    qrels: Any = None,
    measure: Any = None,
    confidence: float = 0.95,
    adjust: str = "holm",
    n_resamples: int = DEFAULT_RESAMPLES,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Comparison:
    """Paired intervals for differences in divergence, and which clusterings tie with the best.

    An interval covers the difference expected on a fresh sample of as many items (for nccg,
    topics). ``measure`` defaults to the first default measure of ``evaluate``, which describes the
    other parameters. ``adjust`` is how p-values allow for the batch: "holm" or "bh".
    """
    settings = Settings(n_shuffles, seed, backend, **options)
    request = Request(labels_true, clusterings, X, qrels, measure, settings, n_defaults=1)
    confidence = between("confidence", confidence, 0, 1)
    check_choice("adjustment", adjust, ADJUSTMENTS)
    n_triples = -(-whole("n_resamples", n_resamples, 30, 10**6) // 3)
    if len(request.names) < 2 or len(request.families) > 1 or len(request.measures) > 1:
        raise InputError("compare takes two or more clusterings, and one measure and weighting.")
    n_units = request.families[0].n_units
    if n_units < LEAST_UNITS:
        raise InputError(
            f"An interval needs at least {LEAST_UNITS} items or topics, not {n_units}."
        )
    n_removed = round(_LEFT_OUT * n_units)
    masks = list(_subsamples(n_units, n_removed, n_triples, settings.seed))
    with Session(
        request, "compare", 1 + len(masks) * _RESAMPLE_SHUFFLES / settings.n_shuffles
    ) as session:
        scorer, found = Scorer(session), []
        for entry in session.entries():
            (result,) = scorer.results(entry)
            row = {"clustering": str(entry.name), **result.to_dict()}
            found.append(
                _Resampled(row, result.null_distribution, _resample(session, entry, masks, n_units))
            )
        run = session.run_record() | {
            "confidence": confidence,
            "adjust": adjust,
            "n_resamples": len(masks),
        }
    found.sort(
        key=lambda one: math.inf if one.row["divergence"] is None else -one.row["divergence"]
    )
    judge = _Judge(
        n_removed / n_units, min(n_triples, n_units - 1), confidence, request.measures[0].sign
    )
    rows = [one.row | judge(one, found[0]) for one in found]
    _add_adjusted(rows[1:], adjust)
    for row in rows:
        row["tied_with_best"] = None if math.isnan(row["high"]) else row["high"] >= 0
        if row["tied_with_best"] is None and row["divergence"] is not None:
            row["undefined"]["interval"] = "the measure is undefined on some subsamples"
    rows[0]["difference_pvalue_adjusted"] = rows[0]["difference_pvalue"]
    pairs = [
        {"first": a.row["clustering"], "second": b.row["clustering"], **judge(a, b)}
        for a, b in combinations(found, 2)
        if len(found) <= MOST_PAIRED or a is found[0]
    ]
    _add_adjusted(pairs, adjust)
    return Comparison.of(run, rows, pairs=pairs)


def _add_adjusted(rows: list[dict[str, Any]], method: str) -> None:
    adjusted = adjust_pvalues([row["difference_pvalue"] for row in rows], method)
    for row, value in zip(rows, adjusted.tolist(), strict=True):
        row["difference_pvalue_adjusted"] = value


def _subsamples(n_units: int, n_removed: int, n_triples: int, seed: int) -> Iterator[Codes]:
    """Which units each keeps, as packed bits."""
    slots, grid = np.arange(2 * n_removed, dtype=np.uint32), grid_for(n_units)
    step = max(1, 2**16 // len(slots))
    for first in range(0, n_triples, step):
        triples = np.arange(first, min(first + step, n_triples))
        for removed in follow(slots, grid, seed, triples, _SUBSAMPLE_STREAM):
            for part in (removed[:n_removed], removed[n_removed:], removed):
                keep = np.ones(n_units, bool)
                keep[part] = False
                yield np.packbits(keep)


def _resample(session: Session, entry: Entry, masks: list[Codes], n_units: int) -> Floats:
    (measure,), task_of = entry.task.measures, entry.family.resampler(entry.aligned)
    is_exact = measure.exact and entry.task.has_closed_forms
    divergences = np.full((len(masks), 1 if is_exact else _RESAMPLE_SHUFFLES), np.nan)
    for number, mask in enumerate(masks):
        try:
            task = task_of(np.unpackbits(mask, count=n_units).view(bool))
        except InputError:  # Nothing is left to score.
            break
        scoring = Scoring(session, task, session.observe(task))
        if not scoring.measures:
            break
        if is_exact:
            baseline: Any = scoring.exact(measure)[0]
            session.progress.advance(_RESAMPLE_SHUFFLES)
        else:  # Each subsample has its own shuffles, so that their noise is independent.
            baseline = scoring.draw(
                range(number * _RESAMPLE_SHUFFLES, (number + 1) * _RESAMPLE_SHUFFLES)
            )[0]
        divergences[number] = measure.sign * (scoring.scores[measure.name] - baseline)
    return divergences


def sampling_variance(differences: Floats, left_out: float) -> float:
    """From [subsample, shuffle], with the subsamples in their threes."""
    kept, both_kept, n_shuffles = 1 - left_out, 1 - 2 * left_out, differences.shape[1]
    noise = differences.var(axis=1, ddof=1).mean() / n_shuffles if n_shuffles > 1 else 0.0
    first, second, both = differences.mean(axis=1).reshape(-1, 3).T
    inflated = max(np.concatenate([first, second]).var(ddof=1) - noise, 0.0) * kept / left_out
    interaction = (both_kept * both - kept * (first + second)).var(ddof=1)
    interaction -= noise * (both_kept**2 + 2 * kept**2)
    of_pairs = max(interaction, 0.0) / (2 * (left_out / kept) ** 2)
    # ``inflated`` counts the part due to single items once, and that due to pairs ``weight`` times.
    weight = 1 + 1 / kept
    share = min(weight * of_pairs / inflated, 1.0) if inflated else 0.0
    # Threes and fours of items also show as interaction, so a middling share is overstated.
    # Squaring it leaves both ends exact; scripts/interval_coverage.py measures the result.
    return inflated * (1 - share**2 * (1 - 1 / weight))


class _Judge(NamedTuple):
    left_out: float
    freedom: int
    confidence: float
    sign: float

    def __call__(self, one: _Resampled, other: _Resampled) -> dict[str, float]:
        from scipy.special import stdtr, stdtrit

        difference = error = math.nan
        if None not in (one.row["divergence"], other.row["divergence"]):
            difference = one.row["divergence"] - other.row["divergence"]
            changes = one.divergences - other.divergences
            if np.isfinite(changes).all():
                error = math.sqrt(
                    sampling_variance(changes, self.left_out) + _shuffle_noise(one.null, other.null)
                )
        # Two copies of one clustering differ by nothing but rounding.
        error = (
            max(error, 1e-13 * abs(one.row["score"] or 0), 1e-300) if one is not other else error
        )
        reach = error * float(stdtrit(self.freedom, (1 + self.confidence) / 2))
        return {
            "difference": difference,
            "low": difference - reach,
            "high": difference + reach,
            "difference_error": error,
            "difference_pvalue": 2 * float(stdtr(self.freedom, -abs(difference) / error))
            if error
            else 1.0,
        }


def _shuffle_noise(one: Floats, other: Floats) -> float:
    """The variance that the two baselines' own shuffles add to the difference."""
    if len(one) == len(other) > 1:
        return float((one - other).var(ddof=1)) / len(one)
    return sum(float(null.var(ddof=1)) / len(null) for null in (one, other) if len(null) > 1)
