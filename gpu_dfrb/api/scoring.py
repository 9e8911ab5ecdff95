"""From real scores and their baselines, drawn or exact, to the fields of results."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dfrb_kernels.problem import Floats
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.run import Run
from gpu_dfrb.inference.summary import (
    Observed,
    Summary,
    cautious_error,
    exact_figures,
    next_stop,
    undefined,
)
from gpu_dfrb.measures import Measure
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.plan import Need

Fields = dict[str, Any]

# Scores that are summarised at once. Their temporaries stay in cache.
_MOST_TOGETHER = 2**16


def results_of(run: Run, observations: Sequence[Observation]) -> list[list[Fields]]:
    """For each observation, the fields of a result for each of its target's measures."""
    settings = run.settings
    if settings.method == "exact":
        figures = [_exact(one, measure) for one in observations for measure in one.measures]
        run.progress.advance(settings.n_shuffles * len(observations))
    else:
        figures = _sampled(run, observations)
    defined = iter(figures)
    found = []
    for one in observations:
        results = []
        for measure in one.target.measures:
            name = measure.name
            if name in one.scores:
                own = next(defined)
            else:
                n_shuffles = 0 if settings.method == "exact" else settings.n_shuffles
                own = undefined(one.undefined[name])
                own |= _null_fields(np.broadcast_to(np.nan, n_shuffles))
            own["measure"] = name
            own["ranked_by"] = run.request.ranked_by[name]
            results.append(one.context | own)
        found.append(results)
    return found


def in_blocks(run: Run, observation: Observation, size: int) -> Iterator[Floats]:
    """The scores of all the run's shuffles as [column, shuffle], ``size`` shuffles at a time."""
    n_shuffles = run.settings.n_shuffles
    for first in range(0, n_shuffles, size):
        (block,) = run.draw([observation], range(first, min(first + size, n_shuffles)))
        yield block


def block_need(width: int, size: int, settings: Settings) -> Need:
    """Of such a block, and of summing it up. Checkpoints depend on its size, so that is fixed."""
    return Need(32 * width * min(size, settings.n_shuffles))


def _null_fields(null: Floats) -> Fields:
    return {"null_distribution": null, "n_shuffles": len(null)}


def _exact(observation: Observation, measure: Measure) -> Fields:
    mean, std = observation.exact_mean(measure), observation.exact_deviation(measure)
    return exact_figures(observation.observed(measure, mean), mean, std) | _null_fields(np.empty(0))


def _sampled(run: Run, observations: Sequence[Observation]) -> list[Fields]:
    settings = run.settings
    if settings.tolerance:
        count = min(settings.n_shuffles, settings.max_shuffles)
        pairs = zip(observations, run.first_scores(observations, count), strict=True)
        return [fields for pair in pairs for fields in _to_tolerance(run, *pair, count)]
    observed: list[Observed] = []
    nulls: list[Floats] = []
    drawn = run.first_scores(observations, settings.n_shuffles)
    for one, scores in zip(observations, drawn, strict=True):
        observed += map(one.observed, one.measures, scores[:, 0].tolist())
        nulls += list(scores)
    return _summarised(observed, nulls)


def _summarised(observed: list[Observed], nulls: list[Floats]) -> list[Fields]:
    """Of equally long runs."""
    found: list[Fields] = []
    while len(found) < len(nulls):
        part = slice(len(found), len(found) + max(1, _MOST_TOGETHER // len(nulls[0])))
        rows = nulls[part]
        stacked = np.array(rows) if len(rows) > 1 else rows[0][None]  # A long one is not copied.
        found += Summary.of(observed[part]).add(stacked).figures()
    for fields, null in zip(found, nulls, strict=True):
        fields.update(_null_fields(null))
    return found


def _to_tolerance(run: Run, one: Observation, scores: Floats, first_count: int) -> list[Fields]:
    """Each measure stops at the first look that finds it precise enough."""
    settings = run.settings
    assert settings.tolerance is not None
    found = []
    for number, measure in enumerate(one.measures):
        observed = one.observed(measure, scores[number, 0])
        count = first_count
        while True:
            scores = run.more_scores(one, scores, count)
            null = scores[number, :count]
            is_precise = (
                one.problem.constant or cautious_error(null, observed) <= settings.tolerance
            )
            if is_precise or count >= settings.max_shuffles:
                break
            count = min(next_stop(count), settings.max_shuffles)
        found += _summarised([observed], [null])
        if not is_precise:
            shortfall = f"{measure.name} stopped at max_shuffles before its tolerance was assured"
            found[-1]["notes"] = (*one.context["notes"], shortfall)
    return found
