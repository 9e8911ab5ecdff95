"""The real scores of one problem."""

import math
from collections.abc import Hashable
from typing import Any

from dfrb_kernels.problem import Floats, Numbers
from gpu_dfrb.inference.summary import Observed
from gpu_dfrb.measures import Measure, Undefined
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Target


class Observation:
    """What one clustering scores against one target, and how to score its shuffles likewise."""

    def __init__(
        self,
        target: Target,
        problem: Problem,
        row: Numbers,
        facts: Facts,
        name: Any = None,
        notes: tuple[str, ...] = (),
        record: int | None = None,
    ) -> None:
        """``notes`` are on how the clustering was read, and ``record`` is in the checkpoint."""
        self.target, self.problem, self.name, self.record = target, problem, name, record
        self.context = problem.context | {"notes": (*notes, *problem.context.get("notes", ()))}
        self.row, self.facts, self._stats = row, facts, facts.read(row)
        self.scores: dict[str, float] = {}
        self.undefined: dict[str, str] = {}
        for measure in target.measures:
            try:
                if not math.isfinite(score := self._score(measure, self._stats)):
                    raise Undefined("the measure is not finite on this clustering")
                self.scores[measure.name] = score
            except Undefined as reason:
                self.undefined[measure.name] = str(reason)
        self.measures = [one for one in target.measures if one.name in self.scores]
        """Those that are defined."""
        self.width = len(self.measures) if target.measures else len(row)
        """Its columns are those measures, or if the target has none, the statistics."""

    @property
    def baseline_key(self) -> Hashable | None:
        """Equal for observations whose shuffles score the same."""
        key = self.problem.baseline_key
        return None if key is None else (self.target, key, *self.scores)

    def fill(self, columns: Floats, rows: Numbers) -> None:
        """From [shuffle, statistic] to [column, shuffle]."""
        if not self.target.measures:
            columns[:] = rows.T
            return
        stats = self.facts.read(rows)
        for number, measure in enumerate(self.measures):
            columns[number] = measure.formula(stats, self.facts)

    def observed(self, measure: Measure, shuffled_score: float) -> Observed:
        """``shuffled_score`` is typical of the baseline, whose rounding may be of another size."""
        score, stats = self.scores[measure.name], self._stats
        margin = 0.0
        for name in measure.needs:
            if slack := self.facts.slack(name, stats):
                margin += self._response(measure, stats, {name: slack})
        margin += 2 * math.ulp(score)
        best = measure.best_value(self.facts)
        unbounded = math.isinf(best) and math.isfinite(shuffled_score)
        near_baseline = 1e-12 * abs(shuffled_score) if unbounded else margin
        return Observed(score, measure.sign, best, margin, near_baseline)

    def roughly_observed(self, measure: Measure) -> Observed:
        """With margins that suit any bounded measure, and cost nothing to find."""
        best = measure.best_value(self.facts)
        return Observed(self.scores[measure.name], measure.sign, best, 0.0, 1e-12 * abs(best))

    def exact_mean(self, measure: Measure) -> float:
        if self.problem.constant:
            return self.scores[measure.name]
        return self._score(measure, self.facts.expected(self._stats, measure.needs))

    def exact_deviation(self, measure: Measure) -> float | None:
        """None if it is not known."""
        if self.problem.constant:
            return 0.0
        if not (changes := self.facts.deviations(measure.needs)):
            return None
        return self._response(measure, self.facts.expected(self._stats, measure.needs), changes) / 2

    def _score(self, measure: Measure, stats: Stats) -> float:
        return float(measure.formula(stats, self.facts))

    def _response(self, measure: Measure, stats: Stats, changes: dict[str, Any]) -> float:
        """How far the score moves when statistics go from their changes under to as much over."""
        values = vars(stats)
        above = values | {name: values[name] + change for name, change in changes.items()}
        below = values | {name: values[name] - change for name, change in changes.items()}
        return abs(self._score(measure, Stats(**above)) - self._score(measure, Stats(**below)))
