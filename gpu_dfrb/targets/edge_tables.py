"""The table of a graph's edges, cluster by cluster."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices import pairs
from dfrb_kernels.problem import Codes, Floats, Numbers, Sampler, Strata
from gpu_dfrb.baselines.ranking import members_of
from gpu_dfrb.errors import InputError, on_command_line, option
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.pair_moments import PairSums, moments
from gpu_dfrb.targets.adjacency import Adjacency, row_blocks
from gpu_dfrb.targets.graph import GraphTarget
from gpu_dfrb.targets.plan import Cost, Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Given

MAX_CLUSTERS = 500


class EdgeTableTarget(GraphTarget):
    def __init__(self, given: Given, weighted: bool) -> None:
        super().__init__(given, [])
        self._weighted = weighted

    def chosen_options(self) -> dict[str, Any]:
        return {"directed": self.rows.is_directed, "weighted": self._weighted}

    def pose(self, name: str, **fields: Any) -> Problem:
        context = fields["context"]
        if context["n_clusters"] > MAX_CLUSTERS:
            raise InputError(
                f"enrichment has a row for each pair of clusters, and is limited to {MAX_CLUSTERS} "
                f"clusters; {name} has {context['n_clusters']:,}. Merge or drop the smallest."
            )
        n_visits = self.rows.matrix.nnz * (1 + self.settings.n_shuffles)
        fields["cost"] = Cost(2e-8, 5e-10).times(n_visits).plus(fields["cost"])
        tables = Need(each_thread=40 * context["n_clusters"] ** 2)
        fields["memory"] = self.memory(fields, has_moments=True).plus(tables)
        context["notes"] = (*context["notes"], *self.notes())
        if not self._weighted and np.ptp(self.rows.matrix.data):
            way = option("weighted") if on_command_line.get() else "weighted=True"
            context["notes"] += (f"edges are counted; to sum their weights, pass {way}",)
        return EdgeTableProblem(weighted=self._weighted, gpu_takes="shares", **fields)


@dataclass(frozen=True, eq=False, kw_only=True)
class EdgeTableProblem(Problem):
    shared: Adjacency
    weighted: bool

    def _reduce(self, backend: Backend, dealt: pairs.Dealt) -> Floats:
        """Weights are summed in fixed point, so every back end has the same bits."""
        graph = self.shared
        scale = 2.0 ** min(61 - math.frexp(graph.total)[1], 1023) if self.weighted else 0.0
        tables = graph.values.tables(backend, dealt, scale)
        if not graph.is_directed:
            tables = tables + tables.transpose(0, 2, 1)
        return tables.reshape(len(tables), -1) / (scale or 1.0)

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        sizes = self.dealing.cluster_sizes
        dealt = pairs.given(backend, members_of(self.real), sizes)
        return self._reduce(backend, dealt)[0], Facts()

    def sampler(self, backend: Backend) -> Sampler:
        each = 40 * len(self.dealing.cluster_sizes) ** 2
        return pairs.sampler(backend, self.shared.values, self.dealing, self._reduce, each)

    def exact(self) -> tuple[Floats, Floats] | None:
        """Each cell's mean and deviation. They add up over groups that no edge joins."""
        if (groups := self._separate_groups()) is None:
            return None
        sums, n_clusters = self.shared.node_sums(self.weighted), len(self.dealing.cluster_sizes)
        mean, variance = np.zeros((2, n_clusters, n_clusters))
        for items in groups:
            out, into, squares, mutual = (one[items] for one in sums)
            sizes = np.bincount(self.real[items], minlength=n_clusters)
            present = np.flatnonzero(sizes)
            data = PairSums.of(out, into, squares.sum(), mutual.sum())
            found = moments(len(out), data, PairSums.of_cells(sizes[present]))
            mean[np.ix_(present, present)] += found[0]
            variance[np.ix_(present, present)] += found[1]
        return mean.ravel(), np.sqrt(variance).ravel()

    def _separate_groups(self) -> list[Codes | slice] | None:
        strata, matrix = self.dealing.rule, self.shared.matrix
        if self.has_closed_forms:
            return [slice(None)]
        if not isinstance(strata, Strata):
            return None
        groups = np.empty(len(self.real), np.int32)
        groups[strata.items] = np.arange(len(strata.starts) - 1).repeat(np.diff(strata.starts))
        for rows, block in row_blocks(matrix):
            if (groups[rows].repeat(np.diff(block.indptr)) != groups[block.indices]).any():
                return None
        return list(np.split(strata.items, strata.starts[1:-1]))
