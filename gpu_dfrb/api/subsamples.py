"""How much a difference between two clusterings' figures varies with the luck of the items.

Every clustering is scored again, baseline included, on the same subsamples of the items. A
bootstrap would repeat items, and repeats agree with themselves, which flatters small clusters.

Neighbours are not independent, so where items have coordinates, whole blocks of them are left out.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.permutations import follow
from dfrb_kernels.problem import Codes, Floats
from dfrb_kernels.scalar.bijection import domain_for
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError
from gpu_dfrb.inference.subsampling import LEFT_OUT, gap_variances
from gpu_dfrb.targets.counted import LabelProblem
from gpu_dfrb.targets.plan import Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Target

LEAST_UNITS = 20
SHUFFLES_EACH = 64
N_BLOCKS = 7
_FOR_NEIGHBOURING_BLOCKS = 1.35
"""They vary together too. This is the variance that is missed if patches are half a block wide."""
_BY_BLOCKS = (
    f"the intervals take {N_BLOCKS} compact blocks of the items as independent, and are too narrow "
    "if errors come in patches as large as a block"
)
_SUBSAMPLE_STREAM = 0xFFFFFFFF  # A stratum number that no data can reach.


class Telling(NamedTuple):
    """Counts of items, which are infinite where there is no table to count them in."""

    misplaced: float
    """Outside their cluster's commonest class, or if more, their class's commonest cluster."""
    minority: float
    """Outside the largest class."""

    @classmethod
    def of(cls, problem: Problem) -> "Telling":
        if not isinstance(problem, LabelProblem) or problem.reducer:
            return cls(math.inf, math.inf)
        cells, margins = problem.real.cells, problem.margins
        by_class = np.zeros(cells.classes.max() + 1, np.int64)
        np.maximum.at(by_class, cells.classes, cells.counts)
        n_placed = min(np.maximum.reduceat(cells.counts, cells.starts).sum(), by_class.sum())
        return cls(margins.n_pairs - int(n_placed), margins.n_pairs - int(margins.class_sizes[0]))


def subsample_need(n_triples: int, target: Target, problem: Problem) -> Need:
    """Their masks, and two subsamples: one is made while the one before is still held."""
    masks = (40 + 3 * n_triples // 8) * problem.dealing.n_items
    return Need(masks + 2 * (problem.memory.resident + target.subset_bytes))


class Subsamples:
    """Of some units: items, or topics. With ``blocks``, whole blocks of them are left out."""

    def __init__(
        self,
        n_units: int,
        n_triples: int,
        seed: int,
        blocks: Callable[[int], Codes] | None = None,
    ) -> None:
        if n_units < LEAST_UNITS:
            raise InputError(
                f"An interval needs at least {LEAST_UNITS} items or topics, not {n_units}."
            )
        self._n_units = n_units
        self._blocks = blocks
        self.is_by_blocks = blocks is not None
        self.n_drawn = N_BLOCKS if self.is_by_blocks else n_units
        self._n_removed = round(LEFT_OUT * self.n_drawn)
        self._masks = list(self._draw(n_triples, seed))
        self._most_freedom = min(n_triples, self.n_drawn - 1)
        self.notes = [_BY_BLOCKS] if self.is_by_blocks else []

    @classmethod
    def of(cls, target: Target, shared: Codes | None, n_triples: int) -> "Subsamples":
        """Of a target's units, or of only its ``shared`` items."""
        n_units, blocks = target.n_units_among(shared), target.blocks_among(shared, N_BLOCKS)
        return cls(n_units, n_triples, target.settings.seed, blocks)

    def _draw(self, n_triples: int, seed: int) -> Iterator[Codes]:
        """Which units each keeps, as packed bits."""
        slots = np.arange(2 * self._n_removed, dtype=np.uint32)
        domain = domain_for(self.n_drawn)
        step = max(1, 2**16 // len(slots))
        for first in range(0, n_triples, step):
            triples = np.arange(first, min(first + step, n_triples))
            drawn = follow(slots, domain, seed, triples, _SUBSAMPLE_STREAM)
            for triple, removed in zip(triples.tolist(), drawn, strict=True):
                units = slice(None) if self._blocks is None else self._blocks(triple)
                for part in (removed[: self._n_removed], removed[self._n_removed :], removed):
                    keep = np.ones(self.n_drawn, bool)
                    keep[part] = False
                    yield np.packbits(keep[units])

    def score(
        self, run: Run, whole: Observation, aligned: Any, n_each: int = SHUFFLES_EACH
    ) -> dict[str, Floats]:
        """Each measure's ranking figure as [subsample, shuffle], or by its exact baseline alone."""
        measures = whole.target.measures
        exact = {one.name for one in measures if one.exact and whole.problem.has_closed_forms}
        if n_each < SHUFFLES_EACH and len(exact) < len(measures):  # They share the shuffles.
            exact = set()
        shapes = {
            one.name: (len(self._masks), 1 if one.name in exact else n_each) for one in measures
        }
        figures = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
        problems = self._problems(whole.target.resampler(aligned))
        for part in run.observe(whole.target, problems):
            number = part.name
            if exact.issuperset(part.scores):
                run.progress.advance(n_each)
            else:  # Each subsample has its own shuffles, so that their noise is independent.
                (nulls,) = run.draw([part], range(number * n_each, (number + 1) * n_each))
            for column, one in enumerate(part.measures):
                null = np.array([part.exact_mean(one)]) if one.name in exact else nulls[column]
                if np.isfinite(null).all():
                    observed, figure = part.roughly_observed(one), run.request.ranked_by[one.name]
                    figures[one.name][number] = observed.figure_by_shuffle(figure, null)
        return figures

    def _problems(self, problem_of: Callable[[Codes], Problem]) -> Iterator[Problem]:
        with suppress(InputError):  # Nothing is left to score.
            for mask in self._masks:
                yield problem_of(np.unpackbits(mask, count=self._n_units).view(bool))

    def freedom(self, telling: list[Telling]) -> Floats:
        """Degrees of freedom for each pair's difference.

        Only items that one of the two misplaces can tell them apart. Where those are few, the
        luckier clustering also shows the smaller spread, and a normal tail would be too thin.
        """
        misplaced, minority = np.array(telling).T
        n_telling = np.minimum(np.add.outer(misplaced, misplaced), minority.min())
        return np.clip(n_telling, 2, self._most_freedom)

    def variances(self, figures: Floats, is_smooth: bool = True) -> Floats:
        """From [clustering, subsample, shuffle] to the variance of each pair's difference."""
        allowance = _FOR_NEIGHBOURING_BLOCKS if self.is_by_blocks else 1.0
        return allowance * gap_variances(figures, self._n_removed / self.n_drawn, is_smooth)
