"""Each cluster against its own baseline: which clusters carry the signal, and which are noise."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.cells import Cells
from dfrb_kernels.problem import MAX_SHUFFLES, Batch, Floats
from gpu_dfrb.api.scoring import block_need, in_blocks
from gpu_dfrb.choices import ADJUSTMENTS, CLUSTER_MEASURES, DEFAULT_SHUFFLES
from gpu_dfrb.data.alignment import Aligned
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.request import Request
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import check_choice
from gpu_dfrb.inference.adjustment import adjust_pvalues
from gpu_dfrb.inference.summary import Observed, Summary
from gpu_dfrb.options import Options, Settings, takes_options, whole
from gpu_dfrb.results.findings import Breakdown
from gpu_dfrb.targets.counted import LabelProblem, Reducer
from gpu_dfrb.targets.distances import DistanceTarget, are_neighbours
from gpu_dfrb.targets.graph import GraphTarget
from gpu_dfrb.targets.labelled import LabelTarget, counting_target
from gpu_dfrb.targets.plan import Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.rows import RowTarget
from gpu_dfrb.targets.target import Given, Target

MOST_SHARES = 10**6
_BLOCK = 2**22
_MARGIN = 1e-12
_KINDS: dict[str, type[Target]] = {
    "labels_true": LabelTarget,
    "graph": GraphTarget,
    "distances": DistanceTarget,
}
_LOWER_IS_BETTER = ("entropy", "conductance", "mean_distance")


@takes_options
def per_cluster(
    labels_true: Any,
    labels_pred: Any,
    *,
    graph: Any = None,
    distances: Any = None,
    measure: str | None = None,
    adjust: str = "bh",
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Breakdown:
    """Each cluster's divergence, and each class's share of it beside the baseline's share.

    ``measure`` is a cluster's own "purity", its class "entropy" in nats, or by default its term of
    "mi": the Kullback-Leibler divergence of its classes from those of all items. Only "mi" notices
    a cluster that gathers a rare class without being dominated by it. On a graph it is
    "conductance", "edge_coverage" or its term of "modularity". On distances it is "mean_distance"
    within the cluster, or on sparse ones "own_share", the weight that lisi gives neighbours in it.
    ``adjust`` is how p-values allow for the number of clusters. The other parameters are those
    of ``evaluate``.
    """
    check_choice("adjustment", adjust, ADJUSTMENTS)
    data = {"labels_true": labels_true, "graph": graph, "distances": distances}
    settings = Settings.of(n_shuffles, seed, backend, **data, **options)
    settings.refuse("per_cluster", "tolerance", "rank_by")
    settings.need_shuffles("per_cluster")
    whole("n_shuffles of per_cluster", settings.n_shuffles, 2, MAX_SHUFFLES)
    if measure is None:
        family = next((name for name in data if name in settings.given), "labels_true")
    else:
        check_choice("measure for a cluster", measure, CLUSTER_MEASURES)
        family = CLUSTER_MEASURES[measure]
    kind = _KINDS[family]
    inputs = Inputs({"labels_pred": labels_pred}, settings, {"Scoring each cluster": kind})
    target, measure = _target(kind, inputs.given(kind), measure)
    with Run(Request(inputs, [target]), f"per_cluster {measure}", also_needs=_result_need) as run:
        ((observation, aligned),) = run.each()
        figures = _figures(run, observation, measure)
        record = run.record() | {"adjust": adjust}
    figures["pvalue_adjusted"] = adjust_pvalues(figures["pvalue"], adjust)
    notes = list(observation.context["notes"])
    if isinstance(target, RowTarget):
        names = target.cluster_names(aligned, observation.problem)
        columns = {"cluster": names, "size": observation.problem.dealing.cluster_sizes.tolist()}
        parts: dict[str, Any] = {"classes": [], "shares": None}
    else:
        columns, parts = _by_class(target, observation, aligned)
        if parts["shares"] is None:
            notes.append(f"the shares are left out: there are more than {MOST_SHARES:,}")
    columns |= {name: values.tolist() for name, values in figures.items()}
    fixed = {"measure": measure, "method": observation.context["method"]}
    rows = [
        dict(zip(columns, row, strict=True)) | fixed for row in zip(*columns.values(), strict=True)
    ]
    if np.isnan(figures["zscore"]).any():
        notes.append("zscore is undefined where every shuffle has the same score")
    return Breakdown(record, rows, **parts, notes=notes)


def _result_need(target: Target, problem: Problem) -> Need:
    """Its rows, any shares, and the blocks of shuffles that are summed up."""
    n_shares = problem.margins.n_cells if isinstance(problem, LabelProblem) else 0
    n_clusters = len(problem.dealing.cluster_sizes)
    rows = Need(2000 * n_clusters + (100 * n_shares if n_shares <= MOST_SHARES else 0))
    return rows.plus(block_need(n_clusters, _block_size(n_clusters), target.settings))


def _block_size(n_clusters: int) -> int:
    return max(32, _BLOCK // n_clusters)


def _target(kind: type[Target], given: Given, measure: str | None) -> tuple[Any, str]:
    if kind is GraphTarget:
        measure = measure or "conductance"
        return GraphTarget(given, [], measure), measure
    if kind is DistanceTarget:
        measure = measure or ("own_share" if are_neighbours(given) else "mean_distance")
        return DistanceTarget(given, [], measure), measure
    measure = measure or "mi"
    reducer = Reducer(partial(_cluster_scores, measure), is_dense=False)
    return counting_target(given, [], reducer), measure


def _by_class(
    target: LabelTarget, observation: Observation, aligned: Aligned
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Columns that describe each cluster, and the shares of the classes."""
    problem = observation.problem
    assert isinstance(problem, LabelProblem)
    counted, margins = problem.real, problem.margins
    cluster_names, class_names = target.names(aligned)
    clusters = [str(cluster_names[code]) for code in counted.clusters.order]
    classes = [str(class_names[code]) for code in counted.classes.ranking.order]
    cells, sizes = counted.in_order(), margins.cluster_sizes
    largest_first = np.lexsort((cells.classes, -cells.counts, cells.rows))
    commonest = cells.classes[largest_first[cells.starts]]
    columns = {
        "cluster": clusters,
        "size": sizes.tolist(),
        "commonest": [classes[c] for c in commonest],
    }
    shares = None
    if margins.n_cells <= MOST_SHARES:
        observed = np.zeros((len(clusters), len(classes)))
        observed[cells.rows, cells.classes] = cells.counts / sizes[cells.rows]
        usual = target.baseline.class_shares(
            problem.dealing, margins, lambda: counted.classes.items
        )
        shares = {"observed": observed.tolist(), "baseline": usual.tolist()}
    return columns, {"classes": classes, "shares": shares}


def _cluster_scores(measure: str, table: Batch, cells: Cells) -> Floats:
    """[shuffle, cluster]."""
    starts = cells.starts
    if measure == "purity":
        largest = np.maximum.reduceat(cells.counts, starts)
        return largest.reshape(-1, table.n_clusters) / table.cluster_sizes
    shares = cells.counts / np.add.reduceat(cells.counts, starts)[cells.rows]
    usual = table.class_sizes[0][cells.classes] / table.n_pairs
    terms = shares * np.log(shares / usual if measure == "mi" else 1 / shares)
    return np.add.reduceat(terms, starts).reshape(-1, table.n_clusters)


def _figures(run: Run, observation: Observation, measure: str) -> dict[str, Floats]:
    score = observation.row
    sign = -1.0 if measure in _LOWER_IS_BETTER else 1.0
    margin = _MARGIN * (score.max() if measure == "mean_distance" else 1.0)
    summary = Summary(Observed(score, sign, sign * np.inf, margin, margin))
    for null in in_blocks(run, observation, _block_size(len(score))):
        summary.add(null)
    mean, std = summary.mean, summary.std
    divergence = np.where(np.abs(score - mean) <= margin, 0.0, sign * (score - mean))
    return {
        "score": score,
        "baseline_mean": mean,
        "baseline_std": std,
        "divergence": divergence,
        "zscore": divergence / np.where(std > 0, std, np.nan),
        "pvalue": np.where(np.isnan(divergence), np.nan, summary.pvalue),
    }
