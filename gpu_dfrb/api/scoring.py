"""Score a task's real clustering, and draw or derive its baseline."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.engine.session import Entry, Session
from gpu_dfrb.inference.summary import (
    Floats,
    Observed,
    Summary,
    cautious_error,
    exact_figures,
    next_stop,
    undefined,
)
from gpu_dfrb.measures import Measure, Undefined
from gpu_dfrb.results.scores import MeasureResult
from gpu_dfrb.targets.task import Family, Job, Task

_MOST_TOGETHER = 2**14


class Scoring:
    """The real scores of one task, and a source of its shuffles' scores."""

    def __init__(self, session: Session, task: Task, row: Codes, record: int | None = None) -> None:
        self._session, self.task, self._record = session, task, record
        self.stats = task.facts.read(row[None])
        self.scores: dict[str, float] = {}
        self.undefined: dict[str, str] = {}
        for measure in task.measures:
            try:
                if not math.isfinite(score := task.score(measure, self.stats)):
                    raise Undefined("the measure is not finite on this clustering")
                self.scores[measure.name] = score
            except Undefined as reason:
                self.undefined[measure.name] = str(reason)
        self.measures = [measure for measure in task.measures if measure.name in self.scores]

    def observed(self, measure: Measure, shuffled_score: float) -> Observed:
        """``shuffled_score`` is typical of the baseline, whose rounding may be of another size."""
        score = self.scores[measure.name]
        margin = self.task.margin(measure, self.stats, score)
        best = measure.best_value(self.task.facts)
        unbounded = math.isinf(best) and math.isfinite(shuffled_score)
        near_baseline = 1e-12 * abs(shuffled_score) if unbounded else margin
        return Observed(score, measure.sign, best, margin, near_baseline)

    def roughly_observed(self, measure: Measure) -> Observed:
        """With margins that suit any bounded measure, and cost nothing to find."""
        best = measure.best_value(self.task.facts)
        return Observed(self.scores[measure.name], measure.sign, best, 0.0, 1e-12 * abs(best))

    @cached_property
    def _job(self) -> Job:
        return self.task.job()

    def draw(self, shuffles: range) -> Floats:
        """Scores as [measure, shuffle], for the measures that are defined."""
        facts, measures = self.task.facts, self.measures

        def convert(rows: Codes) -> list[Any]:
            stats = facts.read(rows)
            return [measure.formula(stats, facts) for measure in measures]

        if not measures:
            return np.empty((0, len(shuffles)))
        return self._session.draw(
            self.task, self._job, shuffles, convert, len(measures), self._record
        )

    def exact(self, measure: Measure) -> tuple[float, float | None]:
        """The baseline's mean, and its standard deviation if that is known."""
        task = self.task
        if task.constant:
            return self.scores[measure.name], 0.0
        means, deviations = task.facts.expected(self.stats, measure.needs)
        stds = [task.response(measure, means, *item) / 2 for item in deviations.items()]
        return task.score(measure, means), stds[0] if stds else None


def _in_groups(counts: list[int]) -> list[tuple[int, list[int]]]:
    """Measures to summarise together. Long runs go singly, to keep their temporaries small."""
    if len(set(counts)) == 1 and counts[0] <= _MOST_TOGETHER:
        return [(counts[0], list(range(len(counts))))]
    return [(count, [number]) for number, count in enumerate(counts)]


class Scorer:
    """Makes results, and draws once for clusterings that have the same baseline."""

    def __init__(self, session: Session) -> None:
        self._session, self._settings = session, session.settings
        self._drawn: dict[tuple[Family, Hashable], Floats] = {}

    def results(self, entry: Entry) -> list[MeasureResult]:
        scoring = Scoring(self._session, entry.task, entry.row, entry.record)
        found = {name: undefined(why) for name, why in scoring.undefined.items()}
        if self._settings.method == "exact":
            for measure in scoring.measures:
                mean, std = scoring.exact(measure)
                found[measure.name] = exact_figures(scoring.observed(measure, mean), mean, std)
            self._session.progress.advance(self._settings.n_shuffles)
        else:
            nothing = np.broadcast_to(np.nan, self._settings.n_shuffles)
            found = {name: one | {"null_distribution": nothing} for name, one in found.items()}
            found |= self._sampled(entry, scoring)
        results = []
        for measure in entry.task.measures:
            fields = entry.context | found[measure.name]
            fields["ranked_by"] = self._session.request.ranked_by[measure.name]
            if "shortfall" in fields:
                fields["notes"] = (*fields.get("notes", ()), fields.pop("shortfall"))
            results.append(MeasureResult(measure=measure.name, **fields))
        return results

    def _sampled(self, entry: Entry, scoring: Scoring) -> dict[str, dict[str, Any]]:
        settings, key = self._settings, (entry.family, entry.task.baseline_key)
        drawn = self._drawn.get(key, np.empty((len(scoring.measures), 0)))
        self._session.progress.advance(drawn.shape[1])
        stops: dict[str, tuple[int, bool]] = {}
        count = (
            min(settings.n_shuffles, settings.max_shuffles)
            if settings.tolerance
            else settings.n_shuffles
        )
        while len(stops) < len(scoring.measures):
            if count > drawn.shape[1]:
                more = scoring.draw(range(drawn.shape[1], count))
                drawn = np.concatenate([drawn, more], axis=1) if drawn.size else more
            for measure, null in zip(scoring.measures, drawn, strict=True):
                if measure.name not in stops:
                    precise = self._is_precise(scoring, measure, null[:count])
                    if precise or count >= settings.max_shuffles:
                        stops[measure.name] = count, precise
            count = min(next_stop(count), settings.max_shuffles)
        drawn.flags.writeable = False  # Results share it.
        if entry.task.baseline_key is not None:
            self._drawn[key] = drawn
        found = {}
        for count, rows in _in_groups([stops[one.name][0] for one in scoring.measures]):
            summary = Summary.of([scoring.observed(scoring.measures[n], drawn[n, 0]) for n in rows])
            for number, figures in zip(
                rows, summary.add(drawn[rows, :count]).figures(), strict=True
            ):
                name = scoring.measures[number].name
                found[name] = figures | {"null_distribution": drawn[number, :count]}
                if not stops[name][1]:
                    shortfall = f"{name} stopped at max_shuffles before its tolerance was assured"
                    found[name]["shortfall"] = shortfall
        return found

    def _is_precise(self, scoring: Scoring, measure: Measure, null: Floats) -> bool:
        tolerance = self._settings.tolerance
        if tolerance is None or scoring.task.constant:
            return True
        return cautious_error(null, scoring.observed(measure, null[0])) <= tolerance
