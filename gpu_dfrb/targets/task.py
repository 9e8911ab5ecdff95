"""What a run needs from a family of measures, and from its work on one clustering."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Self

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Codes, Dealing, Sampler
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.data.alignment import Aligned, Placed, join, require_policy
from gpu_dfrb.data.keys import Items
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.plan import Cost
from gpu_dfrb.wording import unassigned_note


class Job(NamedTuple):
    """How to make a task's sampler, in a form that can be sent to another process."""

    build: Callable[[Backend, Any, Any], Sampler]
    shared: Any
    """Large data that a batch's tasks have in common."""
    own: Any
    uses_blas: bool = False


def assignment_job(dealing: Dealing) -> Job:
    """Its rows are the shuffles themselves: each item's cluster, by rank."""
    return Job(_assign, None, dealing)


def _assign(backend: Backend, nothing: None, dealing: Dealing) -> Sampler:
    return backend.assignment_sampler(dealing)


class Task(ABC):
    measures: list[Measure]
    facts: Facts
    context: dict[str, Any]
    """The result's method and counts."""
    cost: Cost
    constant: bool
    """Whether the sizes alone show that every shuffle scores the same."""
    has_closed_forms: bool = False
    """Whether ``facts.expected`` holds for its shuffles."""
    uses_blas: bool = False
    baseline_key: Hashable | None = None
    """A family's tasks with equal keys have the same baseline."""

    @abstractmethod
    def statistics(self, backend: Backend) -> Codes:
        """The real clustering's row."""

    @abstractmethod
    def job(self) -> Job:
        """The shuffles' rows."""

    def score(self, measure: Measure, stats: Stats) -> float:
        return float(np.asarray(measure.formula(stats, self.facts)).item(0))

    def response(self, measure: Measure, stats: Stats, statistic: str, change: Any) -> float:
        """How far the score moves when a statistic goes from ``change`` under to as much over."""
        up, down = Stats(**vars(stats)), Stats(**vars(stats))
        setattr(up, statistic, getattr(stats, statistic) + change)
        setattr(down, statistic, getattr(stats, statistic) - change)
        return abs(self.score(measure, up) - self.score(measure, down))

    def margin(self, measure: Measure, stats: Stats, score: float) -> float:
        """Scores closer than this to the ``score`` of ``stats`` differ by rounding alone."""
        slacks = {name: self.facts.slack(name, stats) for name in measure.needs}
        moves = (self.response(measure, stats, name, by) for name, by in slacks.items() if by)
        return 2 * math.ulp(score) + sum(moves)


class Family(ABC):
    """One kind of data, prepared once for a whole batch."""

    measures: list[Measure]
    settings: Settings
    baseline: Baseline
    device: int | None = None
    """The GPU that holds its data."""

    @abstractmethod
    def align(self, clustering: Any) -> Any:
        """Pair a clustering with the data."""

    @abstractmethod
    def task(self, aligned: Any) -> Task: ...

    @property
    @abstractmethod
    def n_units(self) -> int:
        """How many independent observations the data holds: items, or topics."""

    @abstractmethod
    def subset(self, keep: Codes) -> Self:
        """The family with only some of those."""

    @abstractmethod
    def identity(self) -> tuple[Any, ...]:
        """The values and arrays that its results depend on, for a checkpoint to recognise."""

    def n_units_among(self, shared: Codes | None) -> int:
        """How many are left once it is restricted to some items."""
        return self.n_units if shared is None else int(np.count_nonzero(shared))

    @property
    def may_differ_in_items(self) -> bool:
        """Whether two clusterings can be scored on different items."""
        return self.settings.unassigned == "drop"

    def scored(self, aligned: Any) -> Codes | None:
        """Which of the family's items a clustering is scored on. None for exactly all of them."""
        if not self.may_differ_in_items or not aligned.clustering.has_missing:
            return None
        assigned = aligned.clustering.on_host().known()
        return None if assigned.all() else assigned

    def item_key(self, aligned: Any) -> Hashable:
        """Equal for clusterings that are scored on the same items."""
        scored = self.scored(aligned)
        return None if scored is None else hashlib.sha256(np.packbits(scored).data).digest()

    def restrict(self, aligned: Any, shared: Codes) -> tuple[Self, Any]:
        """The family and a clustering, on only some of the items that ``scored`` marks."""
        return self.subset(shared), aligned.subset(shared)

    def resampler(self, aligned: Any) -> Callable[[Codes], Task]:
        """From the units to keep, to a clustering's task on those."""
        return lambda keep: self.subset(keep).task(aligned.subset(keep))


def align_clustering(
    clustering: Labels, items: Items, settings: Settings, wanted: Codes | None = None
) -> Aligned:
    aligned = join(clustering if wanted is None else clustering.on_host(), items)
    require_policy(aligned, items, wanted, settings.unassigned)
    if wanted is None:
        return aligned
    n_left_out = aligned.n_left_out + items.size - int(np.count_nonzero(wanted))
    return Aligned(aligned.clustering.subset(wanted), n_left_out, aligned.remarks)


def kept_of(array: Codes | None, kept: Codes | None) -> Codes | None:
    return array if array is None or kept is None else array[kept]


def context_of(
    aligned: Aligned, placed: Placed, n_clusters: int, method: str, lacking: str
) -> dict[str, Any]:
    """``lacking`` names what the items that were left out do not have."""
    notes = list(aligned.remarks)
    if aligned.n_left_out:
        notes.append(f"left out {aligned.n_left_out:,} items with no {lacking}")
    if placed.n_unassigned:
        notes.append(unassigned_note(placed.n_unassigned, placed.policy))
    return {
        "method": method,
        "n_items": len(placed.clusters),
        "n_clusters": n_clusters,
        "n_unlabelled": aligned.n_left_out,
        "n_unassigned": placed.n_unassigned,
        "coverage": 1 - placed.n_unassigned / len(aligned.clustering),
        "notes": tuple(notes),
    }
