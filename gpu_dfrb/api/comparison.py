"""Is one clustering or method really better than another, or is that luck?"""

import math
from collections.abc import Mapping
from functools import partial
from itertools import cycle
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.api.contests import Rival, Rules, judge_rivals, mean_of_runs
from gpu_dfrb.api.groups import runs_by_group
from gpu_dfrb.api.scoring import results_of
from gpu_dfrb.api.subsamples import LEAST_UNITS, SHUFFLES_EACH, Subsamples, Telling, subsample_need
from gpu_dfrb.choices import ADJUSTMENTS, DEFAULT_RESAMPLES, DEFAULT_SHUFFLES
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.request import Request, request_for
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError, check_choice, option
from gpu_dfrb.options import Options, Settings, between, takes_any_target, whole
from gpu_dfrb.results.documents import Row
from gpu_dfrb.results.findings import Comparison
from gpu_dfrb.results.ranks import ranking_figure
from gpu_dfrb.results.scores import MeasureResult
from gpu_dfrb.targets.target import Target
from gpu_dfrb.wording import FIXED_CLUSTERINGS, on_shared_items, unassigned_note

_FEW_RUNS = 5
_UNTESTED = "the method 'exact' does not test whether the best beats the baseline at all"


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
    measures: Any = None,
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

    ``measure`` or ``measures`` is one or several, each judged on its own. It defaults to the first
    default of ``evaluate``, which describes the other parameters.
    ``adjust`` is how p-values, and so verdicts, allow for the number of pairs:
    "bonferroni", which matches the intervals, or the bolder "holm" or "bh".
    """
    data = {"X": X, "graph": graph, "distances": distances}
    settings = Settings.of(
        n_shuffles, seed, backend, labels_true=labels_true, qrels=qrels, **data, **options
    )
    if measure is not None and measures is not None:
        raise InputError("measure and measures are the same option. Give one.")
    request = request_for(clusterings, measures or measure, settings, n_defaults=1)
    confidence = between("confidence", confidence, 0, 1)
    check_choice("adjustment", adjust, ADJUSTMENTS)
    n_triples = math.ceil(whole("n_resamples", n_resamples, 30, 10**6) / 3)
    if len(request.names) < 2:
        raise InputError("compare takes two or more clusterings.")
    runs = None if groups is None else runs_by_group(groups, request.names)
    if runs is not None and len(runs) < 2:
        raise InputError("compare takes two or more groups. All these clusterings are in one.")
    for target in request.targets:
        if obstacle := target.obstacle_to_subsets():
            raise InputError(
                f"compare has no sound interval for {target.measures[0].name}: {obstacle}. "
                "Score the clusterings as a batch, which ranks them."
            )
    contests, record = _contests(request, n_triples, confidence, adjust)
    rows: list[Row] = []
    pairs: list[Row] = []
    run_rows: list[Row] = []
    notes: list[str] = []
    for rivals, rules in contests:
        about = {}
        if len(contests) > 1:
            first = rivals[0].row
            about = {field: first[field] for field in ("measure", "weighting") if field in first}
        if runs is not None:
            run_rows += [_run_of(name, rivals[n].row) | about for name in runs for n in runs[name]]
            rivals = [mean_of_runs(name, [rivals[n] for n in own]) for name, own in runs.items()]
        own_rows, own_pairs = judge_rivals(rivals, rules)
        rows += own_rows
        pairs += [pair | about for pair in own_pairs]
        notes += [*_doubts(own_rows, confidence), *rules.subsamples.notes]
    notes = list(dict.fromkeys(notes))
    if runs is None:
        return Comparison(record, rows, pairs=pairs, notes=[*notes, FIXED_CLUSTERINGS])
    if min(map(len, runs.values())) < _FEW_RUNS:
        notes.append(f"with under {_FEW_RUNS} runs, a method's runs can all be lucky; add more")
    return Comparison(record, rows, pairs=pairs, notes=notes, runs=run_rows)


def _run_of(group: str, row: Row) -> Row:
    return {"clustering": row["clustering"], "group": group, "figure": ranking_figure(row)}


def _contests(
    request: Request, n_triples: int, confidence: float, adjust: str
) -> tuple[list[tuple[list[Rival], Rules]], Row]:
    """One for each measure and weighting, and the run's record."""
    settings, targets = request.settings, request.targets
    shared, own_counts = {}, {}
    for target in targets:
        shared[target], own_counts[target] = _shared_items(request, target)
    subsamples = {target: Subsamples.of(target, shared[target], n_triples) for target in targets}
    found: dict[Target, list[list[Rival]]] = {target: [] for target in targets}
    effort = 1 + 3 * n_triples * SHUFFLES_EACH / settings.n_shuffles
    with Run(request, "compare", effort, also_needs=partial(subsample_need, n_triples)) as run:
        for (observation, aligned), target in zip(run.each(shared), cycle(targets)):
            found[target].append(_rivals(run, observation, aligned, subsamples[target]))
        record = run.record()
    contests = []
    for target in targets:
        for measure, *rivals in zip(target.measures, *found[target], strict=True):
            if shared[target] is not None:
                for rival, (n_own, n_unassigned) in zip(rivals, own_counts[target], strict=True):
                    _describe_sharing(rival.row, n_own, n_unassigned, settings.unassigned)
            contests.append(
                (rivals, Rules(subsamples[target], measure.is_smooth, confidence, adjust))
            )
    order = [measure.name for measure in request.measures]
    contests.sort(key=lambda contest: order.index(contest[0][0].row["measure"]))
    more = {"confidence": confidence, "simultaneous": True, "adjust": adjust}
    return contests, record | more | {"n_resamples": 3 * n_triples}


def _shared_items(request: Request, target: Target) -> tuple[Codes | None, list[tuple[int, int]]]:
    """The items that every clustering is scored on, or None for all of them.

    With each clustering's own numbers of items and of unassigned items.
    """
    if not target.may_differ_in_items:
        return None, []
    shared, counts = None, []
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
    notes = [on_shared_items(row["n_items"], n_own)]
    if n_unassigned:
        notes.append(unassigned_note(n_unassigned, policy))
    row["notes"] = list(dict.fromkeys([*row["notes"], *notes]))


def _rivals(
    run: Run, observation: Observation, aligned: Any, subsamples: Subsamples
) -> list[Rival]:
    """One for each of its target's measures."""
    (results,) = results_of(run, [observation])
    by_subsample = subsamples.score(run, observation, aligned)
    telling = Telling.of(observation.problem)
    found = []
    for measure, fields in zip(observation.target.measures, results, strict=True):
        result = MeasureResult(**fields)
        by_shuffle = result.null_distribution
        if len(by_shuffle) and np.isfinite(result.divergence):
            observed = observation.roughly_observed(measure)
            by_shuffle = observed.figure_by_shuffle(result.ranked_by, by_shuffle)
        row = {"clustering": str(observation.name), "rank": None, **result.to_dict()}
        found.append(Rival(row, by_shuffle, by_subsample[measure.name], telling))
    return found


def _doubts(rows: list[Row], confidence: float) -> list[str]:
    """Being the best of a batch is no achievement if the whole batch is noise."""
    best = rows[0]
    if best["pvalue"] is None:
        return [_UNTESTED] if best["method"] == "exact" else []
    pvalue = min(1.0, best["pvalue"] * len(rows))
    is_at_floor = best["pvalue"] * (1 + best["n_shuffles"]) < 1.5
    if is_at_floor or pvalue <= 1 - confidence:
        return []
    return [
        f"even the best does not clearly beat the baseline in {best['measure']} "
        f"(p = {pvalue:.2g}, as the best of {len(rows)})"
    ]
