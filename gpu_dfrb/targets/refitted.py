"""A search as a run's one problem, whose shuffle r is the search on reference r."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Codes, Dealing, Floats, Numbers, Sampler
from gpu_dfrb.data.alignment import Aligned
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.targets.plan import Cost
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Given, Target


class RefitTarget(Target):
    """Its data is a function from a reference's number to a row like ``row``."""

    n_units = 1

    def __init__(self, given: Given, row: Floats, seconds: float, identity: Any) -> None:
        """``seconds`` is about how long one reference takes."""
        super().__init__(given, [])
        self._refit, self._row, self._seconds, self._identity = given.data, row, seconds, identity

    def identity(self) -> tuple[Any, ...]:
        return self._identity

    def subset(self, keep: Codes) -> Self:
        return self

    def align(self, clustering: Any) -> Aligned:
        return Aligned(clustering)

    def problem(self, aligned: Aligned) -> Problem:
        return RefitProblem(
            dealing=Dealing(np.array([len(aligned.clustering)]), self.settings.seed),
            real=self._row,
            shared=self._refit,
            context={},
            cost=Cost(self._seconds, self._seconds).times(self.settings.n_shuffles),
            granule=1,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class RefitProblem(Problem):
    shared: Callable[[int], Floats]

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        return self.real, Facts()

    def sampler(self, backend: Backend) -> Sampler:
        def run(first: int, count: int) -> Floats:
            return np.array([self.shared(number) for number in range(first, first + count)])

        return Sampler(run, 1)
