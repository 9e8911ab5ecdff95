"""An interval for each clustering's own ranking figure, on a fresh sample of as many items."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from dfrb_kernels.parallel import in_parallel, split
from dfrb_kernels.problem import Floats
from gpu_dfrb.api.scoring import Fields, results_of
from gpu_dfrb.api.subsamples import LEAST_UNITS, Subsamples, subsample_need
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.run import Run
from gpu_dfrb.inference.intervals import Spread, interval_of
from gpu_dfrb.inference.subsampling import LEFT_OUT, gap_variances
from gpu_dfrb.inference.summary import Observed
from gpu_dfrb.measures import Measure, Undefined
from gpu_dfrb.results.ranks import ranking_figure
from gpu_dfrb.targets.counted import LabelProblem
from gpu_dfrb.targets.plan import Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.subtables import subtables
from gpu_dfrb.targets.tabulated import TableTarget
from gpu_dfrb.targets.target import Target

N_TRIPLES = 20
SHUFFLES_EACH = 8
_FREEDOM = 30
"""Twenty triples give 40 subsamples of one size, and a correction that is itself estimated."""
_MOST_SUBTABLE_CELLS = 2**16
_MOST_WAITING = 128

Scored = tuple[Observation, list[Fields]]


def with_intervals(run: Run, confidence: float) -> Iterator[Scored]:
    """Small tables wait for others, to share calls and threads."""
    made: dict[Target, Subsamples] = {}
    waiting: list[Observation] = []
    for one, aligned in run.each():
        target, obstacle = one.target, _obstacle(one)
        if not obstacle and _is_small_table(target, one.problem):
            waiting.append(one)
            if len(waiting) == _MOST_WAITING:
                yield from _of_tables(run, waiting, confidence)
                waiting = []
            continue
        (results,) = results_of(run, [one])
        figures = {}
        if not obstacle:
            if target not in made:
                made[target] = Subsamples.of(target, None, N_TRIPLES)
            figures = made[target].score(run, one, aligned, SHUFFLES_EACH)
        yield _completed(one, results, figures, made.get(target), confidence)
    yield from _of_tables(run, waiting, confidence)


def interval_need(target: Target, problem: Problem) -> Need:
    if isinstance(problem, LabelProblem) and _is_small_table(target, problem):
        return Need(each_thread=150 * N_TRIPLES * problem.margins.n_cells)
    return Need() if target.obstacle_to_subsets() else subsample_need(N_TRIPLES, target, problem)


def _obstacle(one: Observation) -> str | None:
    if _n_units(one) < LEAST_UNITS:
        return f"it takes at least {LEAST_UNITS} items or topics"
    return one.target.obstacle_to_subsets()


def _of_tables(run: Run, waiting: list[Observation], confidence: float) -> Iterator[Scored]:
    scored = list(zip(waiting, results_of(run, waiting), strict=True))
    parts = split(len(scored), run.n_threads, least=2)

    def work(part: slice) -> list[Scored]:
        n_threads = run.n_threads // len(parts)
        return [
            _completed(one, results, _by_subtables(run, one, n_threads), None, confidence)
            for one, results in scored[part]
        ]

    return chain.from_iterable(in_parallel(work, parts))


def _completed(
    one: Observation,
    results: list[Fields],
    figures: dict[str, Floats],
    subsamples: Subsamples | None,
    confidence: float,
) -> Scored:
    for measure, fields in zip(one.target.measures, results, strict=True):
        if not math.isfinite(fields["divergence"]):
            continue
        if measure.name in figures and np.isfinite(own := figures[measure.name]).all():
            fields["interval"] = _interval(one, measure, fields, own, subsamples, confidence)
            fields["notes"] = (*fields.get("notes", ()), *(subsamples.notes if subsamples else ()))
        else:
            fields["undefined"]["interval"] = _obstacle(one) or "it is undefined on some subsamples"
    return one, results


def _n_units(one: Observation) -> int:
    context: dict[str, Any] = one.context
    return context.get("n_topics") or context["n_items"]


def _is_small_table(target: Target, problem: Problem) -> bool:
    if not isinstance(problem, LabelProblem) or problem.reducer or not problem.has_closed_forms:
        return False
    is_drawn = problem.context["method"] == "table" or isinstance(target, TableTarget)
    most = _MOST_SUBTABLE_CELLS if is_drawn else min(problem.margins.n_items, _MOST_SUBTABLE_CELLS)
    return problem.margins.n_cells <= most


def _by_subtables(run: Run, whole: Observation, n_threads: int) -> dict[str, Floats]:
    """The items themselves need not be visited."""
    problem = whole.problem
    assert isinstance(problem, LabelProblem)
    rows, facts = run.local.attempt(
        lambda backend: subtables(problem, backend, N_TRIPLES, LEFT_OUT, n_threads)
    )
    stats = [own.read(part) for own, part in zip(facts, rows, strict=True)]
    found = {}
    for measure in whole.measures:
        scores = np.empty(rows.shape[:2])
        try:
            for number, pair in enumerate(zip(stats, facts, strict=True)):
                scores[number] = measure.formula(*pair)
        except Undefined:
            continue
        best = np.array([[measure.best_value(own)] for own in facts])
        observed = Observed(scores[:, :1], measure.sign, best, 0.0, 1e-12 * np.abs(best))
        found[measure.name] = observed.figure_by_shuffle(
            run.request.ranked_by[measure.name], scores[:, 1:]
        )
    return found


def _interval(
    one: Observation,
    measure: Measure,
    fields: Fields,
    figures: Floats,
    subsamples: Subsamples | None,
    confidence: float,
) -> tuple[float, float]:
    from scipy.special import stdtrit

    observed = one.roughly_observed(measure)
    figure = ranking_figure(fields)
    unit = float(observed.unit(fields["ranked_by"], fields["baseline_mean"]))
    scale = max(abs(figure), float(np.abs(figures).max())) or 1.0  # So that squares stay in range.
    against_nothing: Any = np.stack([figures / scale, np.zeros_like(figures)])
    if subsamples is None:
        variance = gap_variances(against_nothing, LEFT_OUT, measure.is_smooth)[0, 1]
        freedom = _FREEDOM
    else:
        variance = subsamples.variances(against_nothing, measure.is_smooth)[0, 1]
        freedom = min(_FREEDOM, subsamples.n_drawn - 1)
    deviation = fields["baseline_std"] / unit / scale
    if math.isnan(deviation) and figures.shape[1] > 1:
        deviation = (1 - LEFT_OUT) * math.sqrt(against_nothing[0].var(axis=1, ddof=1).mean())
    is_null_known = math.isfinite(deviation) and not (subsamples and subsamples.is_by_blocks)
    of_shuffles = np.nan_to_num(fields["standard_error"] / unit / scale) ** 2
    spread = Spread(
        variance + of_shuffles,
        deviation**2 + of_shuffles if is_null_known else None,
        1 / scale if fields["ranked_by"] == "adjusted" else math.inf,
        _n_units(one),
    )
    low, high = interval_of(figure / scale, spread, float(stdtrit(freedom, (1 + confidence) / 2)))
    low, high = low * scale, high * scale
    usual_error = 0.5 / math.sqrt(_n_units(one))
    # Where one class is every cluster's commonest, nothing varies here, but might in a new sample.
    if measure.picks_largest and deviation * scale < usual_error / 5 and not one.problem.constant:
        low, high = min(low, figure - 1 / _n_units(one)), max(high, usual_error)
    return float(low), float(high)
