"""Each cluster against its own baseline: which clusters carry the signal, and which are noise."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.cells import Cells, given_cells
from dfrb_kernels.problem import ItemClasses, Margins, Sampler
from gpu_dfrb.choices import ADJUSTMENTS, CLUSTER_MEASURES, DEFAULT_SHUFFLES
from gpu_dfrb.data.alignment import place
from gpu_dfrb.engine.request import Request
from gpu_dfrb.engine.session import Entry, Session
from gpu_dfrb.errors import check_choice
from gpu_dfrb.inference.adjustment import adjust_pvalues
from gpu_dfrb.inference.summary import (
    Floats,
    Observed,
    Summary,
)
from gpu_dfrb.options import Options, Settings, takes_options, whole
from gpu_dfrb.results.findings import Breakdown
from gpu_dfrb.targets.labelled import Draws, LabelFamily, LabelTask, sample_cells
from gpu_dfrb.targets.task import Job

MOST_SHARES = 10**6
_BLOCK = 2**22
_MARGIN = 1e-12


@takes_options
def per_cluster(
    labels_true: Any,
    labels_pred: Any,
    *,
    measure: str = "mi",
    adjust: str = "bh",
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Breakdown:
    """Each cluster's divergence, and each class's share of it beside the baseline's share.

    ``measure`` is a cluster's own "purity", its class "entropy" in nats, or its term of "mi": the
    Kullback-Leibler divergence of its classes from those of all items. Only "mi" notices a cluster
    that gathers a rare class without being dominated by it. ``adjust`` is how p-values allow for
    the number of clusters. The other parameters are those of ``evaluate``.
    """
    check_choice("measure for a cluster", measure, CLUSTER_MEASURES)
    check_choice("adjustment", adjust, ADJUSTMENTS)
    settings = Settings(n_shuffles, seed, backend, **options)
    settings.refuse("per_cluster", "tolerance", "rank_by")
    settings.need_shuffles("per_cluster")
    whole("n_shuffles of per_cluster", settings.n_shuffles, 2, 2**31 - 1)
    request = Request(labels_true, {"labels_pred": labels_pred}, None, None, "purity", settings)
    with Session(request, f"per_cluster {measure}") as session:
        entry = next(session.entries())
        task = entry.task
        assert isinstance(task, LabelTask)
        figures = _figures(session, entry, task, measure)
        run = session.run_record() | {"adjust": adjust}
    figures["pvalue_adjusted"] = adjust_pvalues(figures["pvalue"], adjust)
    clusters, classes = _names(entry, task)
    cells, sizes = given_cells(task.table), task.facts.cluster_sizes
    commonest = cells.classes[
        np.lexsort((cells.classes, -cells.counts, cells.rows))[task.table.starts[:-1]]
    ]
    columns = {
        "cluster": clusters,
        "size": sizes.tolist(),
        "commonest": [classes[c] for c in commonest],
    }
    columns |= {name: values.tolist() for name, values in figures.items()}
    fixed = {"measure": measure, "method": task.method}
    rows = [
        dict(zip(columns, row, strict=True)) | fixed for row in zip(*columns.values(), strict=True)
    ]
    notes, shares = list(entry.context["notes"]), None
    if task.facts.n_cells <= MOST_SHARES:
        observed = np.zeros((len(clusters), len(classes)))
        observed[cells.rows, cells.classes] = cells.counts / sizes[cells.rows]
        usual = request.baseline.class_shares(task.draws.dealing, task.facts, task.classes.items)
        shares = {"observed": observed.tolist(), "baseline": usual.tolist()}
    else:
        notes.append(f"the shares are left out: there are more than {MOST_SHARES:,}")
    if np.isnan(figures["zscore"]).any():
        notes.append("zscore is undefined where every shuffle has the same score")
    return Breakdown.of(run, rows, classes=classes, shares=shares, notes=notes)


def _names(entry: Entry, task: LabelTask) -> tuple[list[str], list[str]]:
    if not isinstance(entry.family, LabelFamily):
        clusters, classes = entry.aligned.names()
    else:
        clusters, classes = list(entry.aligned.clustering.values), entry.family.truth.values
        n_new = place(entry.aligned.clustering, entry.family.settings.unassigned).n_codes - len(
            clusters
        )
        clusters += ["unassigned"] if n_new == 1 else [f"unassigned {n + 1}" for n in range(n_new)]
    return [str(clusters[c]) for c in task.clusters.order], [
        str(classes[c]) for c in task.classes.ranking.order
    ]


def _cluster_scores(measure: str, margins: Margins, cells: Cells) -> Floats:
    """[shuffle, cluster]."""
    starts = cells.starts
    if measure == "purity":
        return (
            np.maximum.reduceat(cells.counts, starts).reshape(-1, margins.n_clusters)
            / margins.cluster_sizes
        )
    shares = cells.counts / np.add.reduceat(cells.counts, starts)[cells.rows]
    usual = margins.class_sizes[cells.classes] / margins.n_pairs
    terms = shares * np.log(shares / usual if measure == "mi" else 1 / shares)
    return np.add.reduceat(terms, starts).reshape(-1, margins.n_clusters)


def _sample(backend: Backend, items: ItemClasses | None, draws: Draws) -> Sampler:
    return sample_cells(
        backend, items, draws, partial(_cluster_scores, draws.extra, draws.margins), 0
    )


def _figures(session: Session, entry: Entry, task: LabelTask, measure: str) -> dict[str, Floats]:
    n_shuffles, n_clusters = session.settings.n_shuffles, task.facts.n_clusters
    (score,) = _cluster_scores(measure, task.facts, given_cells(task.table))
    sign = -1.0 if measure == "entropy" else 1.0
    summary = Summary(Observed(score, sign, sign * np.inf, _MARGIN, _MARGIN))
    job = Job(_sample, task.dealt_items(), task.draws._replace(extra=measure))
    step = max(32, _BLOCK // n_clusters)
    for first in range(0, n_shuffles, step):
        shuffles = range(first, min(first + step, n_shuffles))
        summary.add(session.draw(task, job, shuffles, np.transpose, n_clusters, entry.record))
    mean, std = summary.mean, summary.std
    divergence = np.where(np.abs(score - mean) > _MARGIN, sign * (score - mean), 0.0)
    return {
        "score": score,
        "baseline_mean": mean,
        "baseline_std": std,
        "divergence": divergence,
        "zscore": divergence / np.where(std > 0, std, np.nan),
        "pvalue": summary.pvalue,
    }
