"""How much a difference between two clusterings' figures varies with the luck of the items.

Every clustering is scored again, baseline included, on the same subsamples of the items. A
bootstrap would repeat items, and repeats agree with themselves, which flatters small clusters.

A figure varies through single items, and where clusters are small through pairs of items too.
Subsamples count the second part more than twice (Efron and Stein 1981). So they come in threes,
without S, without T and without both, whose interaction measures that part so it can be corrected.

Neighbours are not independent, so where items have coordinates, whole blocks of them are left out.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.permutations import follow
from dfrb_kernels.problem import Codes, Floats
from dfrb_kernels.scalar.bijection import domain_for
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError
from gpu_dfrb.targets.counted import LabelProblem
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
_LEFT_OUT = 0.15
# A largest cell that changes hands looks like interaction, even if single items cause the spread.
_MOST_ROUGH_DISCOUNT = 1 / 3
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


class Subsamples:
    """Of some units: items, or topics. With ``blocks``, whole blocks of them are left out."""

    def __init__(
        self,
        n_units: int,
        n_triples: int,
        seed: int,
        is_smooth: bool = True,
        blocks: Callable[[int], Codes] | None = None,
    ) -> None:
        if n_units < LEAST_UNITS:
            raise InputError(
                f"An interval needs at least {LEAST_UNITS} items or topics, not {n_units}."
            )
        self._n_units, self._blocks = n_units, blocks
        self._n_drawn = n_units if self._blocks is None else N_BLOCKS
        self._n_removed = round(_LEFT_OUT * self._n_drawn)
        self._masks = list(self._draw(n_triples, seed))
        self._most_discount = 1.0 if is_smooth else _MOST_ROUGH_DISCOUNT
        self._allowance = 1.0 if blocks is None else _FOR_NEIGHBOURING_BLOCKS
        self._most_freedom = min(n_triples, self._n_drawn - 1)
        self.notes = [] if self._blocks is None else [_BY_BLOCKS]

    @classmethod
    def of(cls, target: Target, shared: Codes | None, n_triples: int) -> "Subsamples":
        """Of a target's units, or of only its ``shared`` items."""
        is_smooth = not any(one.picks_largest or one.function for one in target.measures)
        n_units, blocks = target.n_units_among(shared), target.blocks_among(shared, N_BLOCKS)
        return cls(n_units, n_triples, target.settings.seed, is_smooth, blocks)

    def _draw(self, n_triples: int, seed: int) -> Iterator[Codes]:
        """Which units each keeps, as packed bits."""
        slots, domain = np.arange(2 * self._n_removed, dtype=np.uint32), domain_for(self._n_drawn)
        step = max(1, 2**16 // len(slots))
        for first in range(0, n_triples, step):
            triples = np.arange(first, min(first + step, n_triples))
            drawn = follow(slots, domain, seed, triples, _SUBSAMPLE_STREAM)
            for triple, removed in zip(triples.tolist(), drawn, strict=True):
                units = slice(None) if self._blocks is None else self._blocks(triple)
                for part in (removed[: self._n_removed], removed[self._n_removed :], removed):
                    keep = np.ones(self._n_drawn, bool)
                    keep[part] = False
                    yield np.packbits(keep[units])

    def score(self, run: Run, whole: Observation, aligned: Any, figure: str) -> Floats:
        """[subsample, shuffle]: the figure by each of its shuffles, or by its exact baseline."""
        (measure,), problem_of = whole.target.measures, whole.target.resampler(aligned)
        is_exact = measure.exact and whole.problem.has_closed_forms
        figures = np.full((len(self._masks), 1 if is_exact else SHUFFLES_EACH), np.nan)
        for number, mask in enumerate(self._masks):
            try:
                problem = problem_of(np.unpackbits(mask, count=self._n_units).view(bool))
            except InputError:  # Nothing is left to score.
                break
            part = run.observe(whole.target, problem)
            if not part.measures:
                break
            if is_exact:
                null = np.array([part.exact_mean(measure)], float)
                run.progress.advance(SHUFFLES_EACH)
            else:  # Each subsample has its own shuffles, so that their noise is independent.
                shuffles = range(number * SHUFFLES_EACH, (number + 1) * SHUFFLES_EACH)
                ((null,),) = run.draw([part], shuffles)
            if not np.isfinite(null).all():
                break
            figures[number] = part.roughly_observed(measure).figure_by_shuffle(figure, null)
        return figures

    def freedom(self, telling: list[Telling]) -> Floats:
        """Degrees of freedom for each pair's difference.

        Only items that one of the two misplaces can tell them apart. Where those are few, the
        luckier clustering also shows the smaller spread, and a normal tail would be too thin.
        """
        misplaced, minority = np.array(telling).T
        n_telling = np.minimum(np.add.outer(misplaced, misplaced), minority.min())
        return np.clip(n_telling, 2, self._most_freedom)

    def variances(self, figures: Floats) -> Floats:
        """From [clustering, subsample, shuffle] to the variance of each pair's difference."""
        n_clusterings, n_subsamples, n_shuffles = figures.shape
        left_out = self._n_removed / self._n_drawn
        kept, both_kept = 1 - left_out, 1 - 2 * left_out
        means, noise = figures.mean(axis=2), np.zeros((n_clusterings, n_clusterings))
        if n_shuffles > 1:
            residuals = (figures - means[:, :, None]).reshape(n_clusterings, -1)
            noise = _squared_gaps(residuals) / (n_subsamples * (n_shuffles - 1) * n_shuffles)
        first, second, both = (means[:, start::3] for start in range(3))
        inflated = variance_of_gaps(np.hstack([first, second])) - noise
        inflated = np.maximum(inflated, 0.0) * kept / left_out
        interaction = variance_of_gaps(both_kept * both - kept * (first + second))
        interaction -= noise * (both_kept**2 + 2 * kept**2)
        of_pairs = np.maximum(interaction, 0.0) / (2 * (left_out / kept) ** 2)
        # ``inflated`` counts the part due to single items once, and that of pairs ``weight`` times.
        weight = 1 + 1 / kept
        share = np.minimum(weight * of_pairs, inflated) / np.where(inflated > 0, inflated, 1.0)
        # Threes and fours of items also show as interaction, so a middling share is overstated.
        # Cubing it leaves both ends exact; scripts/interval_coverage.py measures the result.
        discount = np.minimum(share**3, self._most_discount) * (1 - 1 / weight)
        return self._allowance * inflated * (1 - discount)


def variance_of_gaps(values: Floats) -> Floats:
    """[i, j]: the sample variance of row i less row j."""
    return _squared_gaps(values - values.mean(axis=1, keepdims=True)) / (values.shape[1] - 1)


def _squared_gaps(rows: Floats) -> Floats:
    products = rows @ rows.T
    lengths = products.diagonal()
    return np.maximum(lengths[:, None] + lengths - 2 * products, 0.0)
