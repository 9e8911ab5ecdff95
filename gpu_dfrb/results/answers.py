"""A result's conclusion in plain sentences."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from gpu_dfrb.data.listing import some_of
from gpu_dfrb.errors import counted
from gpu_dfrb.results.documents import Document, Row, contests_of, figure_title, structure_verdict
from gpu_dfrb.results.overview import standings, title_of
from gpu_dfrb.results.ranks import ranking_figure

_ALPHA = 0.05
_DOUBTS = {
    True: "",
    False: " Even that does not clearly beat the baseline.",
    None: " Too few shuffles were drawn to test that against the baseline.",
}


def _subject(document: Document) -> str:
    if "runs" in document:
        return counted(len({row["clustering"] for row in document["results"]}), "method")
    n_names = len({row.get("clustering") for row in document["results"]})
    return document["run"].get("subject") or (
        f"{n_names:,} clusterings" if n_names > 1 else "one clustering"
    )


def title(document: Document) -> str:
    subject, against = _subject(document), document["run"].get("against")
    titles = {
        "scores": f"Scores of {subject}",
        "comparison": f"Comparison of {subject}",
        "study": f"How noisy is the baseline of {subject}?",
        "sweep": "How the baseline varies with the sizes",
        "clusters": f"Each cluster of {subject}",
        "enrichment": f"Neighbouring clusters of {subject}",
        "recall_curve": f"Recall of {subject}",
        "structure": f"Are there clusters in {subject}?",
        "agreement": f"Agreement among {subject}",
    }
    kind = document.get("kind", "scores")
    return (
        f"{titles[kind]} against {against}"
        if against and kind in ("scores", "comparison")
        else titles[kind]
    )


def sentences(document: Document) -> list[str]:
    run, rows, kind = document["run"], document["results"], document.get("kind", "scores")
    opening = f"The baseline is {run['baseline']}."
    if kind not in ("sweep", "structure", "agreement"):
        sizes = sorted({row["n_items"] for row in rows if "n_items" in row})
        span = " to ".join(f"{size:,}" for size in dict.fromkeys(sizes[:1] + sizes[-1:]))
        items = f", on {span} items" if span else ""
        against = f" against {run['against']}" if "against" in run else ""
        opening = f"This scores {_subject(document)}{against}{items}. {opening}"
    return [opening, *_ANSWERS[kind](document)]


def _digits(value: float) -> str:
    return f"{value:z#.3g}".removesuffix(".")


def _number(row: Row) -> str:
    ends = " to ".join(map(_digits, row.get("interval", ())))
    return _digits(ranking_figure(row)) + (f", from {ends}" if ends else "")


def _beats_baseline(row: Row, n_rivals: int) -> bool | None:
    """As the best of several. None if there were too few shuffles to say."""
    if (row["divergence"] or 0) <= 0:
        return False
    if row.get("pvalue") is None or (row.get("n_shuffles") or math.inf) < 1 / _ALPHA - 1:
        return None
    is_unbeaten = row["pvalue"] * (1 + (row.get("n_shuffles") or math.inf)) < 1.5
    return bool(is_unbeaten or row["pvalue"] * n_rivals <= _ALPHA)


def _of_one(contests: list[list[Row]]) -> Iterator[str]:
    words = {
        True: "It beats the baseline in",
        False: "It does not clearly beat the baseline in",
        None: "Too few shuffles were drawn to test",
    }
    found = defaultdict(list)
    for (row,) in contests:
        if not math.isnan(ranking_figure(row)):
            found[words[_beats_baseline(row, 1)]].append(f"{figure_title(row)} ({_number(row)})")
    yield from (f"{start} {', '.join(figures)}." for start, figures in found.items())


def _of_rivals(document: Document) -> Iterator[str]:
    contests = list(contests_of(document["results"]).values())
    if len(contests[0]) == 1:
        yield from _of_one(contests)
        return
    winners = defaultdict(list)
    is_tested = document.get("kind") == "comparison"
    for rows in contests:
        (best, tied), figure = standings(rows), figure_title(rows[0])
        if not best:
            yield f"There are no ranks by {figure}; the notes say why."
            continue
        names = some_of(list(map(title_of, best)))
        if len(best) < len(rows):
            winners[names].append(figure)
        place = "ranks first" if len(best) == 1 else "share first place"
        text = f"By {figure}, {names} {place} ({_number(best[0])})."
        text += _DOUBTS[_beats_baseline(best[0], len(rows))]
        if tied:
            how = "It cannot be told from" if is_tested else "Its interval overlaps that of"
            text += f" {how} {some_of(list(map(title_of, tied)), 6)}."
        elif (
            is_tested
            and len(best) < len(rows)
            and all(row["tied_with_best"] is not None for row in rows)
        ):
            text += " Every other is worse."
        yield text
    if len(winners) > 1:
        yield "The measures disagree on which is first."
    elif len(contests) > 1 and sum(map(len, winners.values())) == len(contests):
        yield "The measures agree on which is first."
    if winners and not is_tested:
        yield "A gap between two ranks may be the luck of the items; compare tests that."


def _of_study(document: Document) -> Iterator[str]:
    for name, rows in contests_of(document["results"]).items():
        if known := [row for row in rows if row.get("single_shuffle_error_95") is not None]:
            error = max(row["single_shuffle_error_95"] for row in known)
            needed = max(row["shuffles_needed"] or 0 for row in known)
            yield (
                f"In {name}, one shuffle is within {error:.2g} of the baseline 95% of the time. A "
                f"standard error of {known[0]['precision']:g} takes up to {needed:,} shuffles."
            )


def _of_clusters(document: Document) -> Iterator[str]:
    rows = document["results"]
    weak = [row["cluster"] for row in rows if (row["pvalue_adjusted"] or 1) > _ALPHA]
    share = f"{len(rows) - len(weak):,} of {len(rows):,} clusters"
    text = f"{share} beat the baseline in {rows[0]['measure']}"
    yield f"{text}, at an adjusted p of {_ALPHA}." + (
        f" These do not: {some_of(weak, 8)}." if weak else ""
    )


def _of_enrichment(document: Document) -> Iterator[str]:
    rows = [
        row for row in document["results"] if row["cluster"] != row["neighbour"] and row["zscore"]
    ]
    if not rows:
        return
    for sign, how in ((1, "more"), (-1, "less")):
        row = max(rows, key=lambda row: sign * row["zscore"])
        # The method "exact" has no p-values, so its z is read as normal.
        tail = len(rows) / 2 * math.erfc(abs(row["zscore"]) / math.sqrt(2))
        if sign * row["zscore"] < 0 or (row["pvalue_adjusted"] or tail) > _ALPHA:
            yield f"No two clusters are clearly neighbours {how} often than by chance."
        else:
            yield (
                f"Of the clusters that are neighbours {how} often than by chance, {row['cluster']} "
                f"and {row['neighbour']} stand out most (z = {row['zscore']:,.1f})."
            )


def _of_curve(document: Document) -> Iterator[str]:
    share = min((row["share"] for row in document["results"]), key=lambda share: abs(share - 0.1))
    rows = [row for row in document["results"] if row["share"] == share]
    best = max(rows, key=lambda row: row["divergence"] or 0)
    lead = f"{title_of(best)} ranks first: it" if len(rows) > 1 else title_of(best)
    doubt = _DOUBTS[
        _beats_baseline({"n_shuffles": document["run"]["n_shuffles"]} | best, len(rows))
    ]
    yield (
        f"When {100 * share:g}% of the items are searched, {lead} finds {best['recall']:.1%} of "
        f"the relevant ones, where its baseline finds {best['baseline_mean']:.1%}."
        + (doubt if len(rows) > 1 else doubt.replace("Even that", "That"))
    )


def _of_agreement(document: Document) -> Iterator[str]:
    if medoid := next((row for row in document["results"] if row["rank"] == 1), None):
        mean = f"its mean {figure_title(medoid)} is {_digits(medoid['mean_agreement'])}"
        lead = f"{medoid['clustering']} agrees most with the others"
        if medoid["mean_agreement"] <= 0:
            lead = f"Not even {medoid['clustering']} agrees with the others more than by chance"
        yield f"{lead}: {mean}, where chance gives 0."
    groups = sorted(
        (one for one in document["groups"] if one["stability"] is not None),
        key=lambda one: -one["stability"],
    )
    if groups:
        first, *others = groups
        near = [
            one["group"]
            for one in others
            if first["stability"] - one["stability"]
            <= 2 * math.hypot(first["error"] or 0, one["error"] or 0)
        ]
        text = f"The most stable group is {first['group']} ({first['stability']:z#.3g})."
        yield f"{text} Within two errors of it: {some_of(near, 6)}." if near else text


_ANSWERS: dict[str, Callable[[Document], Iterator[str]]] = {
    "scores": _of_rivals,
    "comparison": _of_rivals,
    "study": _of_study,
    "sweep": _of_study,
    "clusters": _of_clusters,
    "enrichment": _of_enrichment,
    "recall_curve": _of_curve,
    "structure": lambda document: iter([f"{structure_verdict(document)}."]),
    "agreement": _of_agreement,
}
