"""Study the baseline's Monte Carlo variance."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.problem import MAX_ITEMS, MAX_SHUFFLES, Floats, Ints
from gpu_dfrb.api.scoring import block_need, in_blocks
from gpu_dfrb.choices import DEFAULT_STUDY_SHUFFLES
from gpu_dfrb.engine.inputs import OnDemand, as_batch
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.request import Request, request_for
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError
from gpu_dfrb.inference.distribution import Distribution
from gpu_dfrb.inference.summary import undefined
from gpu_dfrb.options import (
    BASELINE_DATA,
    Options,
    Settings,
    between,
    takes_any_target,
    takes_options,
    whole,
)
from gpu_dfrb.results.documents import Row
from gpu_dfrb.results.findings import Study, Sweep
from gpu_dfrb.results.ranks import add_ranks
from gpu_dfrb.targets.tabulated import ContingencyTable, with_margins

_BLOCK = 2**20
_OF_A_CLUSTERING = {
    "clustering",
    "rank",
    "ranked_by",
    "score",
    "divergence",
    "adjusted",
    "zscore",
    "pvalue",
    "single_shuffle_wrong_sign",
}
"""Fields of a study that mean nothing in a sweep, which has only sizes."""

Repeats = dict[int, Floats]
"""For each number of shuffles, the ranking figures that independent runs found."""


@takes_any_target
def variance_study(
    labels_true: Any,
    labels_pred: Any,
    *,
    X: Any = None,
    graph: Any = None,
    distances: Any = None,
    qrels: Any = None,
    measures: Any = None,
    n_shuffles: int = DEFAULT_STUDY_SHUFFLES,
    precision: float = 1e-4,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Study:
    """The baseline's distribution, how its estimate settles, and how far one shuffle can be off.

    ``labels_pred`` is one clustering, or a dict or DataFrame of several; then the study also says
    how often their ranking changes between repeats. ``precision`` is the standard error for which
    it reports the shuffles needed. The other parameters are those of ``evaluate``.
    """
    data = {"X": X, "graph": graph, "distances": distances}
    settings = Settings.of(
        n_shuffles, seed, backend, labels_true=labels_true, qrels=qrels, **data, **options
    )
    return study(request_for(as_batch(labels_pred), measures, settings), precision)


def study(request: Request, precision: float) -> Study:
    settings = request.settings
    precision = between("precision", precision, 0, math.inf)
    settings.refuse("A variance study", "tolerance")
    settings.need_shuffles("A variance study")
    n_shuffles = whole("n_shuffles of a study", settings.n_shuffles, 2, MAX_SHUFFLES)
    rows = []
    contests: dict[tuple[str, str | None], list[tuple[Row, Repeats]]] = defaultdict(list)
    need = block_need(1 + len(request.measures), _BLOCK, request.settings)
    with Run(request, "study", also_needs=lambda target, problem: need) as run:
        for one, _ in run.each():
            summaries = _summarise(run, one, n_shuffles)
            for measure in one.target.measures:
                name, figure = measure.name, request.ranked_by[measure.name]
                row: Row = {
                    "clustering": request.inputs.title_of(one.name),
                    "measure": name,
                    "ranked_by": figure,
                }
                row |= one.context
                if name in summaries:
                    row |= summaries[name].describe(precision)
                else:
                    row |= undefined(one.undefined[name])
                repeats = (
                    summaries[name].repeats(figure) if math.isfinite(row["divergence"]) else {}
                )
                rows.append(row)
                contests[name, row.get("weighting")].append((row, repeats))
        record = run.record()
    rankings = []
    for (name, weighting), rivals in contests.items():
        add_ranks([row for row, _ in rivals], run.obstacle_to_ranks(name))
        ranked = [(row["rank"], repeats) for row, repeats in rivals if row["rank"]]
        if len(ranked) > 1:
            contest = {"measure": name, "weighting": weighting}
            rankings += [contest | changes for changes in _ranking_changes(ranked)]
    return Study(record, rows, rankings=rankings)


def _summarise(run: Run, one: Observation, n_shuffles: int) -> dict[str, Distribution]:
    summaries: dict[str, Distribution] = {}
    for block in in_blocks(run, one, _BLOCK):
        for measure, null in zip(one.measures, block, strict=True):
            if measure.name not in summaries:
                summaries[measure.name] = Distribution(one.observed(measure, null[0]), n_shuffles)
            summaries[measure.name].add(null)
    return summaries


def _ranking_changes(rivals: list[tuple[int, Repeats]]) -> Iterator[dict[str, Any]]:
    """How often a short run reverses a pair that the whole study puts in order."""
    rivals = sorted(rivals, key=lambda rival: rival[0])
    n_better = np.array([rank - 1 for rank, _ in rivals])
    for length in rivals[0][1]:
        found = np.array([repeats[length] for _, repeats in rivals])
        lowest_above = np.minimum.accumulate(found)[np.maximum(n_better - 1, 0)]
        overtakes = (found > lowest_above) & (n_better > 0)[:, None]
        yield {
            "n_shuffles": length,
            "n_repeats": found.shape[1],
            "ranking_changes": float(overtakes.any(axis=0).mean()),
            "winner_changes": float((n_better[found.argmax(axis=0)] > 0).mean()),
        }


def skewed_sizes(n_items: int, n_groups: int, skew: float) -> Ints:
    """Sizes that fall off as rank ** -skew, none empty."""
    weights = np.arange(1.0, n_groups + 1) ** -skew
    sizes = 1 + (weights / weights.sum() * (n_items - n_groups)).astype(np.int64)
    sizes[: n_items - sizes.sum()] += 1
    return sizes


def _table_of(n_items: int, n_clusters: int, n_classes: int, skew: float) -> ContingencyTable:
    return with_margins(
        skewed_sizes(n_items, n_clusters, skew), skewed_sizes(n_items, n_classes, skew)
    )


@takes_options
def variance_sweep(
    *,
    n_items: int | Iterable[int] = 10_000,
    n_clusters: int | Iterable[int] = (2, 5, 10, 20, 50, 100),
    n_classes: int | Iterable[int] = 10,
    skew: float | Iterable[float] = 0.0,
    measures: Any = None,
    n_shuffles: int = DEFAULT_STUDY_SHUFFLES,
    precision: float = 1e-4,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Sweep:
    """Study label measures' baselines for every combination of sizes, with no clustering at all.

    The sizes of clusters and classes fall off as rank ** -skew: 0 is even, and 1 is Zipf's law.
    """

    def listed(values: Any) -> list[Any]:
        return list(dict.fromkeys(values)) if isinstance(values, Iterable) else [values]

    counts = {"n_items": n_items, "n_clusters": n_clusters, "n_classes": n_classes}
    items, clusters, classes = (
        [whole(name, v, 1, MAX_ITEMS) for v in listed(given)] for name, given in counts.items()
    )
    skews = [between("skew", value, 0, 10, ends=True) for value in listed(skew)]
    shapes = [
        shape for shape in product(items, clusters, classes, skews) if max(shape[1:3]) <= shape[0]
    ]
    if not shapes:
        raise InputError("No combination has at least as many items as clusters and as classes.")
    settings = Settings.of(n_shuffles, seed, backend, **options)
    settings.refuse("variance_sweep", "rank_by", "noise", *BASELINE_DATA)
    tables = OnDemand({shape: partial(_table_of, *shape) for shape in shapes})
    document = study(request_for(tables, measures, settings), precision).to_dict()
    by_name = {str(shape): dict(zip((*counts, "skew"), shape, strict=True)) for shape in shapes}
    rows = []
    for row in document["results"]:
        row["undefined"] = {
            name: why for name, why in row["undefined"].items() if name not in _OF_A_CLUSTERING
        }
        rows.append(
            by_name[row["clustering"]] | {k: v for k, v in row.items() if k not in _OF_A_CLUSTERING}
        )
    return Sweep(document["run"], rows)
