"""Pictures of results. Each function draws on ``ax`` or a new figure, and returns the figure."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from gpu_dfrb.api.weighting import weight
from gpu_dfrb.data.weighting import LETTERS
from gpu_dfrb.errors import InputError
from gpu_dfrb.inference.distribution import Distribution
from gpu_dfrb.inference.summary import Observed
from gpu_dfrb.results.documents import contests_of, figure_title, measure_title
from gpu_dfrb.results.families import Agreement, Structure
from gpu_dfrb.results.findings import (
    Breakdown,
    Comparison,
    Enrichment,
    RecallCurve,
    Sweep,
)
from gpu_dfrb.results.formatting import printable
from gpu_dfrb.results.ranks import ranking_figure
from gpu_dfrb.results.scores import BatchResult
from gpu_dfrb.wording import without_arguments

PLATEAU = 0.95
"""The plateau is where the ranking figure is at least this share of its peak."""

_SCORE, _BASELINE, _DIVERGENCE = "#D55E00", "#8A94A0", "#0072B2"
_MOST_BARS, _MOST_SIDE = 60, 60
_RANDOM = "random, same sizes"


def _text(name: Any, longest: int = 36) -> str:
    """Matplotlib would typeset whatever stands between dollar signs."""
    text = without_arguments(printable(str(name)))
    return (text if len(text) <= longest else f"…{text[1 - longest :]}").replace("$", r"\$")


def _axes(ax: Any, height: float = 3.2, width: float = 6.0) -> Any:
    ax = ax or Figure((width, height), layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
            formatter.set_useOffset(False)
            formatter.set_powerlimits((-9, 9))
    return ax


def _count_axis(ax: Any, counts: Any) -> None:
    if counts.max() > 10 * counts.min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    else:
        ax.locator_params(axis="x", integer=True)


def _legend_above(ax: Any, **style: Any) -> None:
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), **style)


def _summary(one: Any) -> dict[str, Any]:
    """The histogram and convergence of a study's row, or of a measure's result."""
    if hasattr(one, "histogram"):
        return vars(one)
    null: Any = getattr(one, "null_distribution", ())
    if len(null) < 2 or not np.isfinite(null).all():
        raise InputError(f"This result of {one.measure} has no shuffles to draw.")
    summary = Distribution(
        Observed(one.score, 1, np.inf, 0, np.inf if not one.baseline_std else 0), len(null)
    )
    summary.add(null)
    return summary.describe(1.0)


def histogram(one: Any, ax: Any = None) -> Any:
    """A baseline's distribution and the score, for ``result["nmi"]`` or ``study["nmi"]``."""
    ax, bins = _axes(ax), _summary(one)["histogram"]
    edges, label = np.array(bins["edges"]), f"score {one.score:.4g}"
    if one.baseline_std:
        ax.stairs(bins["counts"], edges, fill=True, color=_BASELINE)
    else:
        ax.vlines(one.baseline_mean, 0, sum(bins["counts"]), color=_BASELINE, linewidth=6)
    if one.baseline_std and abs(one.zscore) > 40:  # To scale, the baseline would be a hairline.
        right = one.score > one.baseline_mean
        edge, towards = (1.0, 0.86) if right else (0.0, 0.14)
        ax.set_xlim(
            edges[0] - np.ptp(edges) * (0.05 if right else 0.6),
            edges[-1] + np.ptp(edges) * (0.6 if right else 0.05),
        )
        arrow = {"arrowstyle": "->", "color": _SCORE, "linewidth": 2}
        ax.annotate("", (edge, 0.5), (towards, 0.5), "axes fraction", arrowprops=arrow)
        label += f"\n{abs(one.zscore):,.0f} deviations away"
        ax.text(
            edge, 0.55, label, color=_SCORE, ha="right" if right else "left", transform=ax.transAxes
        )
    else:
        ax.axvline(one.score, color=_SCORE, linewidth=2, label=label)
        ax.legend(frameon=False, loc="upper center")
    ax.set(
        xlabel=f"{_text(one.measure)} of the baseline's random clusterings",
        ylabel="shuffles",
        ylim=(0, 1.2 * max(bins["counts"])),
    )
    ax.locator_params(axis="x", nbins=4)
    return ax.figure


def convergence(one: Any, ax: Any = None) -> Any:
    """The baseline's estimate, within two standard errors, as the shuffles grow."""
    ax = _axes(ax)
    counts, means, errors = map(np.array, _summary(one)["convergence"].values())
    ax.fill_between(
        counts, means - 2 * errors, means + 2 * errors, color=_BASELINE, alpha=0.35, linewidth=0
    )
    ax.plot(counts, means, color=_DIVERGENCE)
    ax.set(xscale="log", xlabel="shuffles", ylabel=f"baseline {_text(one.measure)} ± 2 errors")
    return ax.figure


def _contest(batch: BatchResult, measure: Any) -> list[tuple[str, Any]]:
    """The defined results of one measure, from the best down."""
    first = next(iter(batch.values()))
    chosen = first[next(iter(first)) if measure is None else measure]
    rows = [
        (name, one)
        for name, one in batch.ranked()
        if (one.measure, one.weighting) == (chosen.measure, chosen.weighting)
    ]
    if not (rows := [row for row in rows if np.isfinite(row[1].divergence)]):
        raise InputError(
            f"{chosen.measure} is undefined for every clustering, so there is nothing to draw."
        )
    return rows


def _say_if_cut(ax: Any, *sides: tuple[int, int, str]) -> None:
    """Each side is how many are shown, of how many, and which those are."""
    if cuts := [
        f"the {shown} {which} of {total:,}" for shown, total, which in sides if shown < total
    ]:
        ax.figure.supxlabel(f"Only {' and '.join(cuts)} are shown.", fontsize=9)


def _ladder(ax: Any, names: list[str]) -> Any:
    ax = _axes(ax, 1.3 + 0.2 * len(names), 6.5)
    ax.set_yticks(range(len(names)), list(map(_text, names)), fontsize=9)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    return ax


def _standing(results: Sequence[Any]) -> str:
    """For an axis: the measure, and what ranks it."""
    first = results[0]
    how = f"ranked by {first.ranked_by}" if first.rank else "different items, so no ranks"
    return f"{_text(measure_title(vars(first)), 50)} ({how})"


def ranking(batch: BatchResult, measure: Any = None, ax: Any = None) -> Any:
    """The best clusterings. Each bar's length is the figure that ranks."""
    rows = _contest(batch, measure)
    names, results = zip(*rows[:_MOST_BARS], strict=True)
    ax = _ladder(ax, list(names))
    places, figure = np.arange(len(names)), results[0].ranked_by
    baselines, scores = np.array([[one.baseline_mean, one.score] for one in results]).T
    ends = baselines, scores
    if figure == "adjusted":
        ends = np.zeros(len(results)), np.array([ranking_figure(vars(one)) for one in results])
    ax.hlines(places, *ends, color=_DIVERGENCE, linewidth=3, label=figure)
    _say_if_cut(ax, (len(names), len(rows), "best"))
    for place, one in enumerate(results):
        if one.interval:  # On the axis of the scores, a divergence starts from the baseline.
            start, end = ends[0][place], ends[1][place]
            sign = np.sign((end - start) * one.divergence) or 1
            ax.plot(start + sign * np.array(one.interval), [place] * 2, "|-", color="black", lw=0.8)
    # Raw scores cannot share the axis of an adjusted interval, or of a bar that grows as they fall.
    is_alike = not results[0].interval and np.all((scores - baselines) * ends[1] >= 0)
    if figure == "divergence" or is_alike:
        ax.plot(baselines, places, "o", color=_BASELINE, markersize=7, label=_RANDOM)
        ax.plot(scores, places, "o", color=_SCORE, markersize=4.5, label="score")
    _legend_above(ax, ncols=3)
    ax.set_xlabel(_standing(results))
    return ax.figure


def by_cluster_count(batch: BatchResult, measure: Any = None, ax: Any = None) -> Any:
    """The ranking figure against the number of clusters, with a line for each method.

    Clusterings are of one method if their names differ only in their numbers. If all are, the score
    and baseline are drawn too, and the plateau is shaded. It is often broad, and not the true K.
    """
    rows = _contest(batch, measure)
    ax = _axes(ax, 3.8, 6.5)
    methods = defaultdict(list)
    for name, one in rows:
        methods[re.sub(r"\d+(\.\d+)?", "#", name)].append(one)
    results = [one for _, one in rows]
    counts = np.unique([one.n_clusters for one in results])
    if len(methods) == 1:
        _one_method(ax, results)
    else:
        _several_methods(ax, methods)
    _count_axis(ax, counts)
    ax.set(xlabel="clusters", ylabel=_standing(results))
    _legend_above(ax, ncols=4, columnspacing=1, fontsize=9)
    return ax.figure


def _joined(ax: Any, results: list[Any], values: Any, **style: Any) -> Any:
    """A line through the best of each size, given from the best down. Returns its points."""
    sizes = np.array([one.n_clusters for one in results])
    counts, best = np.unique(sizes, return_index=True)
    ax.plot(counts, np.array(values)[best], "o-", markersize=4, **style)
    ax.plot(sizes, values, ".", color=style["color"], alpha=0.35)
    return counts, np.array(values)[best]


def _one_method(ax: Any, results: list[Any]) -> None:
    _joined(ax, results, [one.score for one in results], color=_SCORE, label="score")
    _joined(ax, results, [one.baseline_mean for one in results], color=_BASELINE, label=_RANDOM)
    figures = [ranking_figure(vars(one)) for one in results]
    counts, heights = _joined(ax, results, figures, color=_DIVERGENCE, label=results[0].ranked_by)
    if results[0].rank and figures[0] > 0:
        near = counts[heights >= PLATEAU * figures[0]]
        label = f"plateau: {near[0]:,}" + (f" to {near[-1]:,}" if len(near) > 1 else "")
        ax.axvspan(
            near[0] / 1.04, near[-1] * 1.04, color=_DIVERGENCE, alpha=0.1, linewidth=0, label=label
        )


def _several_methods(ax: Any, methods: dict[str, list[Any]]) -> None:
    swept = [name for name, own in methods.items() if len({one.n_clusters for one in own}) > 1][:8]
    for number, name in enumerate(swept):
        figures = [ranking_figure(vars(one)) for one in methods[name]]
        _joined(ax, methods[name], figures, color=f"C{number}", label=f" {_text(name, 20)}")
    if others := [one for name, own in methods.items() if name not in swept for one in own]:
        points = [(one.n_clusters, ranking_figure(vars(one))) for one in others]
        ax.plot(
            *zip(*points, strict=True),
            "x",
            color="black",
            label="others" if swept else "clusterings",
        )


def weightings(batch: BatchResult, measure: str | None = None, ax: Any = None) -> Any:
    """The best clusterings under each weighting, by a figure that has no units."""
    rows = [(name, one) for name, one in batch.ranked() if one.weighting]
    rows = [(name, one) for name, one in rows if one.measure == (measure or rows[0][1].measure)]
    if not any(np.isfinite(one.adjusted) for _, one in rows):
        raise InputError("There is no adjusted figure under a weighting to draw.")
    names = list(dict.fromkeys(name for name, _ in rows))
    schemes = list(dict.fromkeys(one.weighting for _, one in rows))
    ax, series = _ladder(ax, list(map(str, schemes))), defaultdict(list)
    ax.figure.set_figheight(max(2.6, ax.figure.get_figheight()))
    for name, one in rows:
        series[name].append((one.adjusted, schemes.index(one.weighting)))
    lines = [ax.plot(*zip(*series[name], strict=True), "o", alpha=0.8)[0] for name in names[:10]]
    ax.legend(
        lines,
        [_text(name, 20) for name in names[:10]],
        frameon=False,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        fontsize=9,
    )
    ax.set_xlabel(f"adjusted {_text(rows[0][1].measure)}")
    _say_if_cut(ax, (len(lines), len(names), "best"))
    return ax.figure


def structure(found: Structure, ax: Any = None) -> Any:
    """Each candidate's divergence from the references, within one error. The best is ringed."""
    rows = sorted((row for row in found if np.isfinite(row.divergence)), key=lambda r: r.n_clusters)
    sizes, values, errors = np.array([[r.n_clusters, r.divergence, r.error] for r in rows]).T
    ax, places = _axes(ax, 3.6), sizes
    if len(rows) > 1 and all(row.candidate == str(row.n_clusters) for row in rows):
        ax.fill_between(sizes, values - errors, values + errors, color=_DIVERGENCE, alpha=0.2, lw=0)
        ax.plot(sizes, values, "o-", color=_DIVERGENCE, markersize=4)
        _count_axis(ax, sizes)
        ax.set_xlabel("clusters")
    else:
        places = np.arange(len(rows))
        ax.errorbar(places, values, errors, fmt="o", color=_DIVERGENCE, markersize=4)
        names = [f"{_text(row.candidate, 16)} ({row.n_clusters:,})" for row in rows]
        ax.set_xticks(places, names, rotation=45 * (len(rows) > 4), fontsize=9)
        ax.set(xlabel="candidate (clusters found)", xlim=(-0.5, len(rows) - 0.5))
    ax.axhline(0, color=_BASELINE, linewidth=1, label="references with no clusters")
    if found.best is not None:
        best = rows.index(found[found.best])
        ring = {"markersize": 12, "fillstyle": "none", "color": _SCORE}
        ax.plot(places[best], values[best], "o", **ring, label=f"best (p = {found.pvalue:.2g})")
    ax.set_ylabel(f"divergence in {rows[0].measure} ± 1 error")
    _legend_above(ax, ncols=2)
    return ax.figure


def intervals(comparison: Comparison, ax: Any = None, measure: str | None = None) -> Any:
    """Each clustering's difference from the best. Those that tie with it are coloured."""
    title = measure or next(iter(contests_of(list(map(vars, comparison)))))
    every = [row for row in comparison if measure_title(vars(row)) == title]
    rows = every[:_MOST_BARS]
    ax = _ladder(ax, [row.clustering for row in rows])
    _say_if_cut(ax, (len(rows), len(every), "best"))
    for place, row in enumerate(rows):
        colour = _DIVERGENCE if row.tied_with_best else _BASELINE
        ax.plot([row.low, row.high], [place, place], color=colour, linewidth=2)
        ax.plot(row.difference, place, "o", color=colour, markersize=4.5)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_xlabel(
        f"{_text(figure_title(vars(rows[0])), 70)}, less the best's, on {rows[0].n_items:,} items"
    )
    return ax.figure


def stability(found: Agreement, ax: Any = None) -> Any:
    """Each group's stability within two errors, or with no groups, the spread of the items'."""
    if groups := list(found.groups.values()):
        ax = _ladder(ax, [f"{one.group} ({one.n_clusters:,.3g} clusters)" for one in groups])
        values, errors = np.array([(one.stability, one.error) for one in groups]).T
        ax.errorbar(
            values, range(len(groups)), xerr=2 * np.nan_to_num(errors), fmt="o", color=_DIVERGENCE
        )
        ax.set_xlabel(f"mean {figure_title(vars(next(iter(found))))} between runs ± 2 errors")
        return ax.figure
    ax = _axes(ax)
    ax.hist(found.item_stability, np.linspace(0, 1, 41), color=_DIVERGENCE)
    ax.set(
        xlabel="stability: 1 if every clustering gives the item the same company", ylabel="items"
    )
    return ax.figure


def _pairs_map(found: Agreement, ax: Any) -> Any:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import pdist

    rows = list(found)
    values = found.adjusted if rows[0].ranked_by == "adjusted" else found.divergences
    order = leaves_list(
        linkage(pdist(np.nan_to_num(values)[:, :: 1 + len(values) // 200]), "average")
    )
    if found.groups:
        order = sorted(order, key=lambda number: list(found.groups).index(rows[number].group))
    side = 2.5 + 0.14 * min(len(rows), _MOST_SIDE)
    ax = _axes(ax, side, side + 1)
    image = ax.imshow(values[np.ix_(order, order)], cmap="viridis", interpolation="nearest")
    ticks = range(0, len(rows), math.ceil(len(rows) / _MOST_SIDE))
    names = [_text(rows[order[tick]].clustering, 20) for tick in ticks]
    ax.set_yticks(ticks, names, fontsize=8)
    ax.set_xticks(ticks, names, rotation=90, fontsize=8)
    ax.figure.colorbar(image, ax=ax, label=figure_title(vars(rows[0])), shrink=0.8)
    return ax.figure


def heat_map(found: Breakdown | Enrichment | Agreement, ax: Any = None) -> Any:
    """Observed less baseline share of the largest clusters and classes, edges' z, or agreement."""
    if isinstance(found, Agreement):
        return _pairs_map(found, ax)
    if isinstance(found, Enrichment):
        busiest = np.sort(np.argsort(-found.counts.sum(axis=1), kind="stable")[:_MOST_SIDE])
        values = found.zscores[np.ix_(busiest, busiest)]
        rows = columns = [found.clusters[number] for number in busiest]
        across, meaning = "neighbour", "z-score of the edges"
        sides = [(len(rows), len(found.clusters), "clusters with most edges")]
    else:
        values = found.share_difference[:_MOST_SIDE, :_MOST_SIDE]
        order = np.lexsort((-values.max(axis=1), values.argmax(axis=1)))
        values, clusters = values[order], found.clusters
        rows, columns = [clusters[row] for row in order], found.classes[:_MOST_SIDE]
        across, meaning = "class", "share less the baseline's"
        sides = [(len(rows), len(clusters), "largest clusters")]
        sides.append((len(columns), len(found.classes), "largest classes"))
    ax = _axes(ax, 2.0 + 0.16 * len(rows), max(5.0, 2.5 + 0.16 * len(columns)))
    _say_if_cut(ax, *sides)
    reach = np.abs(np.nan_to_num(values)).max() or 1.0
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest"
    )
    ax.set_yticks(range(len(rows)), [_text(name, 20) for name in rows], fontsize=8)
    ax.set_xticks(range(len(columns)), [_text(c, 20) for c in columns], rotation=90, fontsize=8)
    ax.set(xlabel=across, ylabel="cluster")
    ax.figure.colorbar(image, ax=ax, label=meaning)
    return ax.figure


def _lines(ax: Any, series: dict[str, list[tuple[float, float]]], style: str = "-") -> list[Any]:
    return [
        ax.plot(*zip(*sorted(points), strict=True), style, color=f"C{n}")[0]
        for n, points in enumerate(series.values())
    ]


def recall(curve: RecallCurve, ax: Any = None) -> Any:
    """Recall against the share searched. Dashed lines are the baselines."""
    ax = _axes(ax, 3.8)
    found, chance = defaultdict(list), defaultdict(list)
    for row in curve:
        found[row.clustering].append((row.share, row.recall))
        chance[row.clustering].append((row.share, row.baseline_mean))
    _lines(ax, chance, "--")
    ax.legend(_lines(ax, found), list(map(_text, found)), frameon=False)
    ax.set(xlabel="share of the items searched", ylabel=f"recall (dashed: {_RANDOM})")
    return ax.figure


def sweep(
    found: Sweep, measure: str | None = None, field: str = "baseline_std", ax: Any = None
) -> Any:
    """One field of a sweep against the size that takes the most values."""
    rows = [row for row in found if row.measure == (measure or next(iter(found)).measure)]
    values = {
        name: {getattr(row, name) for row in rows}
        for name in ("n_clusters", "n_items", "skew", "n_classes")
    }
    across, *others = sorted(values, key=lambda name: -len(values[name]))
    ax, series = _axes(ax, 3.6), defaultdict(list)
    for row in rows:
        label = ", ".join(
            f"{name} {getattr(row, name):,}" for name in others if len(values[name]) > 1
        )
        series[label].append((getattr(row, across), getattr(row, field)))
    lines = _lines(ax, series, "o-")
    if len(series) > 1:
        ax.legend(lines, list(series), frameon=False, fontsize=8)
    positive = all(getattr(row, field) > 0 for row in rows)
    ax.set(xscale="linear" if across == "skew" else "log", yscale="log" if positive else "linear")
    ax.set(xlabel=across, ylabel=f"{field} of {_text(rows[0].measure)}")
    return ax.figure


def local_weights(ax: Any = None) -> Any:
    """The five local weights in a document whose largest count is 100."""
    ax, counts = _axes(ax, 3.8), np.arange(101)
    for letter, name in LETTERS.items():
        ax.plot(
            counts, weight(counts[None], local=name, backend="numpy")[0], label=f"{letter}: {name}"
        )
    ax.set(xlabel="count", ylabel="weight", ylim=(0, 6.2), xlim=(-1, 100))
    ax.legend(frameon=False, loc="center right", bbox_to_anchor=(1, 0.42))
    return ax.figure
