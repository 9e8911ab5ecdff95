"""Requests whose problems are made from a few clusterings: a tree's cuts, or all pairs."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Self

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.hierarchies import Hierarchy
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.request import Request
from gpu_dfrb.measures import Measure
from gpu_dfrb.targets.labelled import LabelTarget
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Given, Target


class _Named(NamedTuple):
    name: Any

    def identity(self) -> str:
        return str(self.name)


class _DerivedTarget(Target):
    """It poses each problem by its name. All have the same items."""

    n_units, takes_tables = 1, True

    def __init__(
        self, given: Given, measures: list[Measure], identity: Callable[[], tuple[Any, ...]]
    ) -> None:
        super().__init__(given, measures)
        self._pose, self._identity = given.data, identity

    def identity(self) -> tuple[Any, ...]:
        return self._identity()

    def subset(self, keep: Codes) -> Self:
        return self

    def item_key(self, aligned: Any) -> Hashable:
        return None

    def align(self, clustering: _Named) -> _Named:
        return clustering

    def problem(self, aligned: _Named) -> Problem:
        return self._pose(aligned.name)


class DerivedRequest(Request):
    def __init__(
        self,
        inputs: Inputs,
        measures: Sequence[Measure],
        names: list[Any],
        pose: Callable[[Any], Problem],
        identity: Callable[[], tuple[Any, ...]],
        notes: tuple[str, ...] = (),
    ) -> None:
        target = _DerivedTarget(
            Given(pose, None, inputs.baseline, inputs.settings), list(measures), identity
        )
        super().__init__(inputs, [target], measures)
        self.names, self._notes = names, notes

    def fetch(self, name: Any) -> tuple[Any, tuple[str, ...]]:
        return _Named(name), self._notes


def by_finest_cut(request: Request, clusterings: Any) -> Request:
    """If they are a tree's cuts against true labels, only the finest need be counted."""
    target, *others = request.targets
    if not isinstance(clusterings, Hierarchy) or others or type(target) is not LabelTarget:
        return request
    finest, notes = request.fetch(max(clusterings))
    aligned = target.align(finest)
    if request.settings.noise is not None or (coarsen := target.coarsener(aligned)) is None:
        return request

    def identity() -> tuple[Any, ...]:
        return *target.identity(), aligned.identity(), *map(clusterings.merges, clusterings)

    def pose(size: int) -> Problem:
        return coarsen(str(size), clusterings.merges(size))

    return DerivedRequest(request.inputs, target.measures, request.names, pose, identity, notes)
