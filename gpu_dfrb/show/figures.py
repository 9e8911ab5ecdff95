"""Which pictures each kind of result gets."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from gpu_dfrb import plots
from gpu_dfrb.errors import InputError
from gpu_dfrb.results import families, findings
from gpu_dfrb.results.documents import contests_of, measure_title
from gpu_dfrb.results.ranks import best_first
from gpu_dfrb.results.scores import BatchResult

_MOST_BASELINES, _MOST_CONTESTS = 12, 6


class Picture(NamedTuple):
    figure: Any
    caption: str
    is_diagnostic: bool = False


def _of_baseline(name: str, one: Any, is_diagnostic: bool) -> Iterator[Picture]:
    with suppress(InputError):  # Exact baselines and undefined measures have no shuffles.
        caption = f"The baseline of {name} in {measure_title(vars(one))}, and its score."
        yield Picture(plots.histogram(one), caption, is_diagnostic)
        yield Picture(
            plots.convergence(one), "How the estimate of that baseline settles.", is_diagnostic
        )


def pictures_of(result: Any, subject: str = "") -> Iterator[Picture]:
    if isinstance(result, BatchResult):
        yield from _of_batch(result)
    elif isinstance(result, findings.Study):
        rows = sorted(result, key=lambda row: best_first(row.rank))[:_MOST_BASELINES]
        for number, row in enumerate(rows):
            yield from _of_baseline(row.clustering, row, is_diagnostic=number > 0)
    elif isinstance(result, findings.Sweep):
        for measure in dict.fromkeys(row.measure for row in result):
            for field, what in (("baseline_mean", "mean"), ("baseline_std", "standard deviation")):
                yield Picture(
                    plots.sweep(result, measure, field), f"The baseline's {what} in {measure}."
                )
    elif isinstance(result, findings.Comparison):
        for title in contests_of(list(map(vars, result))):
            yield Picture(plots.intervals(result, measure=title), "Blue rows tie with the best.")
    elif isinstance(result, findings.Enrichment):
        yield Picture(
            plots.heat_map(result), "Red clusters are neighbours more often than in the baseline."
        )
    elif isinstance(result, families.Structure):
        caption = "Above the line, the data clusters better than references with no clusters do."
        yield Picture(plots.structure(result), caption)
    elif isinstance(result, families.Agreement):
        with suppress(InputError):  # JSON does not hold them all.
            yield Picture(
                plots.heat_map(result), "Each pair's agreement. Like clusterings lie together."
            )
            yield Picture(plots.stability(result), "How far the clusterings agree.")
    elif isinstance(result, findings.RecallCurve):
        yield Picture(plots.recall(result), "Each topic searches its best clusters first.")
    else:
        with suppress(InputError):  # Too many shares to hold.
            caption = f"Red classes are commoner in a cluster{subject} than in the baseline."
            yield Picture(plots.heat_map(result), caption)


def _of_batch(batch: BatchResult) -> Iterator[Picture]:
    firsts = next(iter(batch.values()))
    weighted = [one.measure for one in firsts.values() if one.weighting]
    for measure in dict.fromkeys(name for name in weighted if weighted.count(name) > 1):
        with suppress(InputError):
            caption = (
                "Weightings have different scales, so they are compared by the adjusted figure."
            )
            yield Picture(plots.weightings(batch, measure), caption)
    for number, (key, first) in enumerate(firsts.items()):
        rows = [
            (one.name, one[key]) for one in batch.values() if math.isfinite(one[key].divergence)
        ]
        if not rows:
            continue
        best = min(rows, key=lambda row: best_first(row[1].rank))
        is_ranked, is_extra = best[1].rank is not None, number >= _MOST_CONTESTS
        if len(rows) > 1:
            order = "From the best down" if is_ranked else "In the order given"
            caption = f"{order}. The length of a bar is the {first.ranked_by} figure."
            yield Picture(plots.ranking(batch, key), caption, is_extra)
        if is_ranked and len({one.n_clusters for _, one in rows}) > 2:
            caption = (
                "A line joins clusterings whose names differ only in their numbers. Its peak is "
                "not the true number of clusters."
            )
            yield Picture(plots.by_cluster_count(batch, key), caption, is_extra)
        yield from _of_baseline(*best, is_diagnostic=True)
