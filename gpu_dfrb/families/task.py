"""What the evaluation needs from a family, for one clustering."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from copy import copy
from typing import Any

import numpy as np

from dfrb_kernels.problem import Backend, Codes, Sampler
from gpu_dfrb.inference import Observed
from gpu_dfrb.measures import Measure
from gpu_dfrb.plan import Cost


class Task(ABC):
    measures: list[Measure]
    facts: Any
    """Has ``read`` and ``slack``, and is the second argument of the measures' formulas."""
    context: dict[str, Any]
    """The result's method and counts."""
    cost: Cost
    baseline_key: Hashable | None
    """Clusterings with equal keys have the same baseline."""

    @abstractmethod
    def statistics(self, backend: Backend) -> Codes:
        """The real clustering's row."""

    @abstractmethod
    def sampler(self, backend: Backend) -> Sampler:
        """The shuffles' rows."""

    def observe(self, measure: Measure, row: Codes) -> Observed:
        """The real score, and how far the rounding of its statistics could move it."""
        stats = self.facts.read(row[None])

        def score_of(values: Any) -> float:
            return float(np.ravel(measure.formula(values, self.facts))[0])

        score = score_of(stats)
        margin = 2 * float(np.spacing(abs(score)))
        for name in measure.needs:
            slack = self.facts.slack(name)
            up, down = copy(stats), copy(stats)
            setattr(up, name, getattr(stats, name) + slack)
            setattr(down, name, getattr(stats, name) - slack)
            if np.any(slack):
                margin += abs(score_of(up) - score_of(down))
        return Observed(score, measure.best_value(self.facts), margin)
