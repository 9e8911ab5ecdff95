"""Score every clustering of a batch against every other."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Floats, Ints
from gpu_dfrb.api.scoring import results_of
from gpu_dfrb.baselines.baseline import Baseline
from gpu_dfrb.data.alignment import Aligned, join, place, require_policy
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.engine.catalogue import TARGETS
from gpu_dfrb.engine.derived import DerivedRequest
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.run import Run
from gpu_dfrb.engine.starting import Workload, start
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.measures import Measure, Undefined
from gpu_dfrb.measures.facts import Stats
from gpu_dfrb.targets.counted import LabelProblem
from gpu_dfrb.targets.crossed import Crossing
from gpu_dfrb.targets.overlapping import CoverTarget
from gpu_dfrb.targets.plan import Cost
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Given, Target
from gpu_dfrb.wording import on_shared_items


class PairScores(NamedTuple):
    """[the clustering taken as the truth, the other]."""

    scores: Floats
    baselines: Floats
    divergences: Floats
    adjusted: Floats
    """Where there is nothing to adjust by, the divergence."""


class Family:
    """A batch's clusterings on the first one's items, each held in as few bytes as will do."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.settings = inputs.settings
        self.notes: dict[str, None] = {}  # An ordered set.
        members: list[Labels] = []
        shared = None
        for name in inputs.names:
            clustering = inputs.clustering(name).on_host()
            self.notes |= dict.fromkeys(inputs.notes_on(clustering))
            if not members:
                self.items = clustering.items
            else:
                inputs.account.add([clustering.items, self.items], [(0, 1)])
            members.append(self._aligned(clustering))
            if members[-1].has_missing:
                known = members[-1].known()
                shared = known if shared is None else shared & known
        self.shared = None if shared is None or shared.all() else shared
        if self.shared is not None:
            if np.count_nonzero(self.shared) < 2:
                raise InputError("The clusterings share no items that have a cluster in each.")
            members = [one.subset(self.shared) for one in members]
            self.notes[on_shared_items(len(members[0]), self.items.size)] = None
        self.baseline: Baseline = inputs.baseline.on(self.items, self.shared)
        self.overlaps = any(one.cover is not None for one in members)
        width = max(len(one.values) for one in members)
        labels = np.empty((len(members), len(members[0])), np.min_scalar_type(width - 1))
        for number, one in enumerate(members):
            labels[number] = one.codes
            members[number] = replace(one, codes=labels[number], keys=(), origin=None, pair=None)
        self.members = members
        self.crossing = Crossing(labels, width)

    def _aligned(self, clustering: Labels) -> Labels:
        policy = self.settings.unassigned
        if clustering.is_cover and not self.inputs.need_partitions:
            clustering = clustering.by_kind(keeps_empty=True)
        aligned = join(clustering, self.items)
        if aligned.n_left_out and policy != "drop":
            raise InputError(
                f"{clustering.name} has {aligned.n_left_out:,} items that {self.items.name} lacks. "
                f"Give all the same items, or pass {option('unassigned', 'drop')} to score those "
                "that they share."
            )
        require_policy(aligned, self.items, None, policy)
        clustering = aligned.clustering
        if clustering.has_missing and policy != "drop":
            placed = place(clustering, policy)
            self.notes[f"some items have no cluster (policy: {policy})"] = None
            clustering = replace(
                clustering, codes=placed.clusters, values=range(placed.n_codes), has_missing=False
            )
        if (
            len(clustering.values) > 2**8
            and clustering.cover is None
            and not clustering.has_missing
        ):
            is_used = np.bincount(clustering.codes) > 0
            codes = (np.cumsum(is_used) - 1)[clustering.codes]
            narrow = codes.astype(np.min_scalar_type(codes.max()))
            clustering = replace(clustering, codes=narrow, values=range(np.count_nonzero(is_used)))
        return clustering

    def n_clusters(self) -> list[int]:
        """Most of the items need not be read if the first few show every cluster."""
        counts = []
        for one in self.members:
            sizes = np.bincount(one.codes[: 64 * len(one.values)], minlength=len(one.values))
            used = np.flatnonzero(sizes if sizes.all() else np.bincount(one.codes))
            counts.append(len(used) if one.cover is None else len(np.unique(one.cover.clusters)))
        return counts

    def runner(self) -> Any:
        n_visits = self.crossing.labels.size * len(self.members) / 2
        cost = Cost(2e-9, 4e-10).times(n_visits)
        return start(self.settings, Workload(cost, 0.0, cost.cpu))


@dataclass(slots=True)
class _PairFacts:
    """All that the measures over pairs of items read."""

    n_items: int
    item_pairs: int
    class_pairs: int = 0
    cluster_pairs: int = 0


def is_by_counting(family: Family, measure: Measure) -> bool:
    """Whether one sum over each table is enough, and its baseline has a closed form."""
    is_plain = family.baseline.follows_from_sizes and family.settings.method == "exact"
    return is_plain and measure.needs == ("together",) and family.crossing.is_dense


def by_counting(family: Family, measure: Measure, squares: Ints) -> PairScores:
    n_items = family.crossing.labels.shape[1]
    n_pairs = n_items * (n_items - 1) // 2
    together = (squares - n_items) // 2
    own_pairs = together.diagonal().tolist()
    facts, stats = _PairFacts(n_items, n_pairs), Stats()  # Reused for up to millions of pairs.
    found = np.full((2, *squares.shape), np.nan)
    for row, class_pairs in enumerate(own_pairs):
        facts.class_pairs = class_pairs
        first = row if measure.symmetric else 0
        values = []
        for cluster_pairs, n_together in zip(
            own_pairs[first:], together[row, first:].tolist(), strict=True
        ):
            facts.cluster_pairs = cluster_pairs
            stats.together = n_together
            try:
                score = measure.formula(stats, facts)
                stats.together = class_pairs * cluster_pairs / max(n_pairs, 1)
                values.append((score, measure.formula(stats, facts)))
            except Undefined:
                values.append((np.nan, np.nan))
        found[:, row, first:] = np.array(values).T
    scores, baselines = _mirrored(found) if measure.symmetric else found
    baselines[np.abs(baselines) < 1e-12] = 0.0
    divergences = np.where(np.abs(scores - baselines) < 1e-12, 0.0, scores - baselines)
    headroom = np.where(baselines < 1 - 1e-12, 1 - baselines, 1.0)
    return PairScores(scores, baselines, divergences, divergences / headroom)


def _mirrored(upper: Floats) -> Floats:
    return np.where(np.tri(upper.shape[-1], dtype=bool), upper.swapaxes(-1, -2), upper)


def by_engine(family: Family, measure: Measure) -> tuple[PairScores, dict[str, Any]]:
    """With the run's record."""
    members, size = family.members, len(family.members)
    kind = CoverTarget if family.overlaps else TARGETS[measure.family]
    settings = replace(family.settings, pair=None)

    @lru_cache(1)
    def target_for(row: int) -> Target:
        given = Given(members[row], members[row], family.baseline, settings)
        return kind.prepare(given, [measure])[0]

    def pose(pair: tuple[int, int]) -> Problem:
        target = target_for(pair[0])
        problem = target.problem(target.align(members[pair[1]]))
        if not isinstance(problem, LabelProblem) or problem.baseline_key is None:
            return problem
        sizes = problem.baseline_key, problem.real.classes.ranking.fingerprint()
        # Only shuffles of the items need the same truth to share a call.
        truth: Hashable = (
            problem.margins.n_classes.bit_length() if problem.shared is None else pair[0]
        )
        batch_key = problem.batch_key and (problem.batch_key, truth, problem.shared is None)
        return replace(problem, baseline_key=sizes, batch_key=batch_key)

    def identity() -> tuple[Any, ...]:
        return family.baseline.identity(), *(Aligned(one).identity() for one in members)

    pairs = [(a, b) for a in range(size) for b in range(a if measure.symmetric else 0, size)]
    found = np.full((4, size, size), np.nan)
    with Run(DerivedRequest(family.inputs, [measure], pairs, pose, identity), "agreement") as run:
        for observation, (fields,) in run.in_batches(partial(results_of, run)):
            names = "score", "baseline_mean", "divergence", "adjusted"
            found[:, *observation.name] = [fields[name] for name in names]
        record = run.record()
    scores, baselines, divergences, adjusted = _mirrored(found) if measure.symmetric else found
    adjusted = np.where(np.isnan(adjusted), divergences, adjusted)
    return PairScores(scores, baselines, divergences, adjusted), record
