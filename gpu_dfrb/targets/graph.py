"""Scoring on a graph's edges."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices import pairs
from dfrb_kernels.problem import Floats, Numbers, Sampler
from gpu_dfrb.baselines.ranking import members_of
from gpu_dfrb.data.alignment import Aligned
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.graphs import GraphFacts
from gpu_dfrb.options import Input, between
from gpu_dfrb.targets.adjacency import Adjacency, adjacency_of
from gpu_dfrb.targets.plan import Cost, Need, pair_need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.rows import RowTarget
from gpu_dfrb.targets.target import Given
from gpu_dfrb.wording import FITTED_TO_GRAPH


class GraphTarget(RowTarget):
    family = "graph"
    takes = Input("graph", "graph", "a graph", "graph")
    options = ("resolution", "directed")

    def __init__(self, given: Given, measures: list[Measure], each: str | None = None) -> None:
        """``each`` is a measure to give for each cluster, in place of any others."""
        asked, self._data, self._each = given.settings.given, given.data, each
        self._resolution = between("resolution", asked.get("resolution", 1), 0, math.inf, ends=True)
        super().__init__(given, measures, adjacency_of(given.data, asked.get("directed")))

    @classmethod
    def default_measures(cls, given: Given) -> list[str]:
        return ["modularity", "edge_coverage"]

    def chosen_options(self) -> dict[str, Any]:
        return {"resolution": self._resolution, "directed": self.rows.is_directed}

    def identity(self) -> tuple[Any, ...]:
        return self.rows.identity(), self.baseline.identity()

    def obstacle_to_subsets(self) -> str:
        return "a graph's nodes are no independent sample, since every edge ties two together"

    def align(self, clustering: Labels) -> Aligned:
        if self._data.is_out_of_order and not clustering.keys and self.settings.pair is None:
            raise InputError(
                f"The nodes of {self.items.name} are numbers that are not in order, and "
                f"{clustering.name} has no ids. Give it as a dict from nodes to labels, or pass "
                f"{option('pair', 'position')} if it follows the graph's own order of nodes."
            )
        return super().align(clustering)

    def notes(self) -> list[str]:
        is_stated = self._data.is_directed or "directed" in self.settings.given
        if is_stated or not self.rows.is_directed:
            return []
        return [f"{self.items.name} is not symmetric, so its edges were taken as directed"]

    def memory(self, fields: dict[str, Any], has_moments: bool) -> Need:
        """``has_moments`` if the exact mean and spread will be found."""
        graph: Adjacency = fields["shared"]
        resident = 16 * graph.n_items
        if graph is not self.rows:  # The scored nodes' edges are copied, in two steps.
            resident += self.rows.n_bytes + graph.n_bytes
        if has_moments:
            resident += 60 * graph.n_items + 10**7
        if has_moments and graph.is_directed:  # So is the transpose.
            resident += graph.n_bytes
        return Need(resident).plus(pair_need(fields["dealing"])).plus(fields["memory"])

    def pose(self, name: str, **fields: Any) -> Problem:
        context = fields["context"]
        n_passes = 4 if context["method"] == "exact" else 4 + self.settings.n_shuffles
        fields["cost"] = (
            Cost(1e-8, 1e-10).times(self.rows.matrix.nnz * n_passes).plus(fields["cost"])
        )
        context["notes"] = (*context["notes"], *self.notes(), FITTED_TO_GRAPH)
        fields["memory"] = self.memory(fields, has_moments=context["method"] == "exact")
        needs = tuple(measure.name for measure in self.measures)
        return GraphProblem(
            needs=needs, each=self._each, resolution=self._resolution, gpu_takes="all", **fields
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphProblem(Problem):
    shared: Adjacency
    needs: tuple[str, ...]
    each: str | None
    resolution: float

    def _reduce(self, backend: Backend, dealt: pairs.Dealt) -> Floats:
        graph, unit = self.shared, self.shared.total or 1.0
        inside = graph.values.inside(backend, dealt, bool(self.each) or "conductance" in self.needs)
        inside *= (1 if graph.is_directed else 2) / unit
        if self.needs == ("edge_coverage",):
            return np.repeat(inside, len(GraphFacts.columns), axis=1)
        out = pairs.totals(backend, dealt, graph.degrees[0]) / unit
        into = pairs.totals(backend, dealt, graph.degrees[1]) / unit if graph.is_directed else out
        predicted, volume = self.resolution * out * into, (out + into) / 2
        if self.each == "modularity":
            return inside - predicted
        if self.each == "edge_coverage":
            return inside / np.where(volume > 0, volume, 1.0)
        coverage = inside.sum(axis=1)
        columns = [coverage - predicted.sum(axis=1), coverage]
        if not self.each and "conductance" not in self.needs:
            return np.column_stack(columns)
        lesser = np.minimum(volume, volume.sum(axis=1, keepdims=True) - volume)
        # With no edges on one side of it, a cluster is as bad as can be.
        leaks = np.divide(volume - inside, lesser, out=np.ones_like(volume), where=lesser > 0)
        np.clip(leaks, 0.0, 1.0, out=leaks)
        return leaks if self.each else np.column_stack([*columns, leaks.mean(axis=1)])

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        graph, sizes = self.shared, self.dealing.cluster_sizes
        dealt = pairs.given(backend, members_of(self.real), sizes)
        shares = partial(_fixed_shares, graph)
        facts = GraphFacts(sizes, self.resolution, graph.total > 0, shares, graph.pair_sums)
        return self._reduce(backend, dealt)[0], facts

    def sampler(self, backend: Backend) -> Sampler:
        return pairs.sampler(backend, self.shared.values, self.dealing, self._reduce)


def _fixed_shares(graph: Adjacency) -> tuple[float, float]:
    out, into = (one / graph.total for one in graph.degrees)
    return graph.loop_share, float(out @ into)
