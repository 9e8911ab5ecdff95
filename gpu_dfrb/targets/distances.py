"""Scoring on distances: between all items, or to each one's neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.matrices import geometry, pairs, silhouettes
from dfrb_kernels.problem import Codes, Dealing, Floats, Numbers, Sampler
from dfrb_kernels.scalar.primitives import Array
from gpu_dfrb.baselines.ranking import members_of
from gpu_dfrb.errors import InputError, counted
from gpu_dfrb.measures import Measure
from gpu_dfrb.measures.distances import DistanceFacts
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.options import Input
from gpu_dfrb.targets.all_distances import MAX_RANKED_ITEMS, AllDistances, all_distances_of
from gpu_dfrb.targets.neighbours import Neighbours, neighbours_of
from gpu_dfrb.targets.plan import Cost, Need, pair_need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.rows import RowTarget
from gpu_dfrb.targets.target import Given
from gpu_dfrb.wording import FITTED_TO_DISTANCES, MIXING

_ON_NEIGHBOURS = ("lisi", "own_share")
_MOST_ITEMS = {"anosim": MAX_RANKED_ITEMS, "silhouette": geometry.MAX_SILHOUETTE_ITEMS}


def are_neighbours(given: Given) -> bool:
    return hasattr(given.data.values, "tocsr")


class DistanceTarget(RowTarget):
    family, borrows = "distances", ("silhouette",)
    takes = Input("distances", "distances", "distances", "distances")
    options = ("perplexity",)

    def __init__(self, given: Given, measures: list[Measure], each: str | None = None) -> None:
        """``each`` is a measure to give for each cluster, in place of any others."""
        data, self._each, self._is_sparse = given.data, each, are_neighbours(given)
        for name in [each] if each else [measure.name for measure in measures]:
            if self._is_sparse and name not in _ON_NEIGHBOURS:
                raise InputError(
                    f"{name} needs the distance between every two items, and {data.name} is "
                    "sparse. Give them all, or use lisi, or score the neighbours as a graph."
                )
            if name in _ON_NEIGHBOURS and not self._is_sparse:
                raise InputError(
                    f"{name} needs each item's nearest neighbours, and {data.name} is dense. Give "
                    "a sparse matrix, such as scikit-learn's kneighbors_graph(mode='distance')."
                )
            if data.n_items > _MOST_ITEMS.get(name, data.n_items):
                raise InputError(
                    f"{name} is limited to {_MOST_ITEMS[name]:,} items; {data.name} has "
                    f"{data.n_items:,}. Use pseudo_f, or score a sample."
                )
        if self._is_sparse:
            rows: Any = neighbours_of(data, given.settings.given.get("perplexity"))
        else:
            given.settings.refuse("Scoring with no lisi", "perplexity")
            rows = all_distances_of(data)
        self._values = data.values
        super().__init__(given, measures, rows)

    @classmethod
    def default_measures(cls, given: Given) -> list[str]:
        if are_neighbours(given):
            return ["lisi"]
        return ["r_squared"] if given.settings.method == "exact" else ["r_squared", "pseudo_f"]

    def chosen_options(self) -> dict[str, Any]:
        return {"perplexity": self.rows.perplexity} if self._is_sparse else {}

    def identity(self) -> tuple[Any, ...]:
        return self.rows.identity(), self.baseline.identity()

    @property
    def subset_bytes(self) -> int:
        return 0 if self._is_sparse else 3 * self.rows.array.nbytes // 2

    def obstacle_to_subsets(self) -> str | None:
        return "a subsample would have other nearest neighbours" if self._is_sparse else None

    def pose(self, name: str, **fields: Any) -> Problem:
        context, n_items = fields["context"], fields["dealing"].n_items
        n_passes = 4 if context["method"] == "exact" else 4 + self.settings.n_shuffles
        needs = {need for measure in self.measures for need in measure.needs}
        if self._is_sparse:
            cost, note = Cost(1e-7, 2e-9).times(self.rows.matrix.nnz), MIXING
        else:
            cost, note = Cost(5e-9, 2e-11).times(n_items**2), FITTED_TO_DISTANCES
        kind = LisiProblem if self._is_sparse else DistanceProblem
        if fields["constant"]:
            needs -= {"silhouette_total", "rank_within"}
        fields["cost"] = cost.times(n_passes).plus(fields["cost"])
        fields["memory"] = self._memory(fields["shared"], needs, fields["dealing"]).plus(
            fields["memory"]
        )
        notes = [note]
        if self._is_sparse:
            notes = (
                [] if self._each else [*_small_and_apart(fields["shared"], fields["real"]), note]
            )
        context["notes"] = (*context["notes"], *notes)
        return kind(needs=tuple(sorted(needs)), each=self._each, gpu_takes="all", **fields)

    def _memory(self, scored: Any, needs: set[str], dealing: Dealing) -> Need:
        n_items, each_thread = dealing.n_items, 0
        if self._is_sparse:
            matrix = scored.matrix
            resident, each_thread = 8 * matrix.nnz + 4 * 10**6, 32 * n_items
            if not np.may_share_memory(matrix.indices, self._values.indices):
                resident += 2 * (matrix.data.nbytes + matrix.indices.nbytes)
        else:
            resident = 0 if scored is self.rows else 2 * scored.array.nbytes
            if "rank_within" in needs:
                resident += scored.ranking_bytes
            if "silhouette_total" in needs:
                each_thread = 600 * n_items
        return Need(resident, each_thread).plus(pair_need(dealing))


def _small_and_apart(neighbours: Neighbours, clusters: Codes) -> list[str]:
    """A median over all the items cannot show those."""
    sizes = np.bincount(clusters)
    shares = neighbours.weights_inside(clusters) / sizes
    is_apart = (shares > 0.75) & (sizes >= 5) & (4 * sizes < len(clusters))
    if not 0 < sizes[is_apart].sum() < len(clusters) / 2:
        return []
    return [
        f"lisi does not show that {counted(int(is_apart.sum()), 'small group')}, with "
        f"{sizes[is_apart].sum():,} items, mixed with almost no others; score each cluster"
    ]


@dataclass(frozen=True, eq=False, kw_only=True)
class DistanceProblem(Problem):
    shared: Any
    needs: tuple[str, ...]
    each: str | None

    def _reduce(self, backend: Backend, dealt: pairs.Dealt) -> Floats:
        distances: AllDistances = self.shared
        sizes, rows = dealt.sizes, np.zeros((dealt.count, len(DistanceFacts.columns)))
        if self.each:
            n_pairs = np.maximum(sizes * (sizes - 1) // 2, 1)
            return distances.values.inside(backend, dealt, True) / n_pairs
        if "within" in self.needs:
            rows[:, 0] = (distances.values.inside(backend, dealt, True, True) / sizes).sum(axis=1)
        if "rank_within" in self.needs:
            rows[:, 1] = distances.doubled_ranks.inside(backend, dealt, False)[:, 0] / 2
        if "silhouette_total" in self.needs:
            rows[:, 2] = self._silhouettes(backend, dealt)
        return rows

    def _silhouettes(self, backend: Backend, dealt: pairs.Dealt) -> Floats:
        def distances_to(start: int, end: int) -> Array:
            return backend.upload(np.array(self.shared.rows(start, end).T, float, order="C"))

        labels = dealt.labels(backend)
        members = np.argsort(labels, axis=1, kind="stable")
        both = (backend.upload(one.astype(np.int32, order="C")) for one in (members, labels))
        deal = Deal(next(both), next(both), dealt.sizes)
        blocks = (distances_to(*span) for span in silhouettes.spans(backend, labels.shape[1]))
        return backend.download(silhouettes.totals(backend, deal, blocks))

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        distances, sizes, n_items = self.shared, self.dealing.cluster_sizes, len(self.real)
        members = members_of(self.real)
        if "within" in self.needs and distances.total is None:
            whole = pairs.given(backend, members, np.array([n_items]))
            distances.total = distances.values.inside(backend, whole, True, True).item() / n_items
        facts = DistanceFacts(sizes, 1.0, lambda: distances.square_sums, distances.total or 0.0)
        return self._reduce(backend, pairs.given(backend, members, sizes))[0], facts

    def sampler(self, backend: Backend) -> Sampler:
        each, n_clusters = 0, len(self.dealing.cluster_sizes)
        if "rank_within" in self.needs:
            _ = self.shared.doubled_ranks  # Here, and not by each thread.
        if "silhouette_total" in self.needs:
            each = 24 * (self.dealing.n_items + n_clusters * backend.strip_columns)
        return pairs.sampler(backend, self.shared.values, self.dealing, self._reduce, each)


@dataclass(frozen=True, eq=False, kw_only=True)
class LisiProblem(DistanceProblem):
    shared: Neighbours

    def _reduce(self, backend: Backend, dealt: pairs.Dealt) -> Floats:
        """An item whose neighbours were all dropped has no score."""
        if self.each:
            return self.shared.values.inside(backend, dealt, True) / dealt.sizes
        simpsons = self.shared.values.simpsons(backend, dealt)
        is_scored = np.diff(self.shared.matrix.indptr) > 0
        scores = 1 / (simpsons if is_scored.all() else simpsons[:, is_scored])
        rows = np.zeros((dealt.count, len(DistanceFacts.columns)))
        rows[:, -1] = np.median(scores, axis=1, overwrite_input=True) if is_scored.any() else np.nan
        return rows

    def observe(self, backend: Backend) -> tuple[Numbers, Facts]:
        sizes = self.dealing.cluster_sizes
        dealt = pairs.given(backend, members_of(self.real), sizes)
        return self._reduce(backend, dealt)[0], DistanceFacts(sizes, 1.0, lambda: None)

    def sampler(self, backend: Backend) -> Sampler:
        each = 32 * self.dealing.n_items
        return pairs.sampler(backend, self.shared.values, self.dealing, self._reduce, each)
