"""A batch at a glance: a row for each clustering, and a column for each measure."""

import math
from typing import Any

from gpu_dfrb.results import layouts
from gpu_dfrb.results.documents import Document, Row, contests_of, figure_title
from gpu_dfrb.results.layouts import Column, Table
from gpu_dfrb.results.ranks import ranking_figure
from gpu_dfrb.wording import ON_SHARED

TIE = "†"
_OF_CLUSTERINGS = ("scores", "comparison")


def standings(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Of one measure's rows: the best, and those that cannot be told from it."""
    best = [row for row in rows if row.get("rank") == 1] if len(rows) > 1 else []
    if not best:
        return [], []

    def ties(row: Row) -> bool:
        if "tied_with_best" in row:
            return bool(row["tied_with_best"])
        ends = row.get("interval"), best[0].get("interval")
        return bool(ends[0] and ends[1] and ends[0][1] >= ends[1][0])

    return best, [row for row in rows if row.get("rank") != 1 and ties(row)]


def title_of(row: Row) -> str:
    return "the clustering" if row["clustering"] == "labels_pred" else row["clustering"]


def _spec_for(figures: list[float]) -> str:
    """The same decimals down a column: three, or more if its figures are small."""
    largest = max((abs(one) for one in figures if math.isfinite(one)), default=1.0)
    if largest and not 1e-4 <= largest < 1e6:
        return ".2e"
    if not largest or 0.1 <= largest < 10:
        return ".3f"
    return f".{max(0, 2 - math.floor(math.log10(largest)))}f"


def _shown(value: float, spec: str) -> str:
    return format(value, "z" + spec)


def overview(document: Document) -> list[Table]:
    """Other kinds of result have only their usual tables."""
    if document.get("kind", "scores") not in _OF_CLUSTERINGS:
        return layouts.tables(document)
    by_name: dict[str, dict[str, Any]] = {}
    columns = [
        Column("name", "method" if "runs" in document else "clustering"),
        Column("n_clusters", "clusters", ","),
    ]
    if any(row.get("coverage", 1) < 1 for row in document["results"]):
        columns += [Column("n_items", "items scored", ","), Column("coverage", "coverage", ".1%")]
    has_best = has_ties = False
    for number, rows in enumerate(contests_of(document["results"]).values()):
        field, spec = f"figure {number}", _spec_for(list(map(ranking_figure, rows)))
        best, tied = ({row["clustering"] for row in some} for some in standings(rows))
        has_best, has_ties = has_best or bool(best), has_ties or bool(tied)
        columns.append(Column(field, figure_title(rows[0]), spec))
        for row in rows:
            name, figure = row["clustering"], ranking_figure(row)
            sizes = {field: row.get(field) for field in ("n_clusters", "n_items", "coverage")}
            line = by_name.setdefault(name, {"name": title_of(row), **sizes})
            if math.isnan(figure):
                continue
            text = _shown(figure, spec)
            if "interval" in row:
                text += f" [{', '.join(_shown(end, spec) for end in row['interval'])}]"
            text += TIE if name in tied else ""
            line |= {field: figure, f"{field} as text": text, f"{field} is best": name in best}
    return [Table(_caption(document, has_best, has_ties), columns, list(by_name.values()))]


def _caption(document: Document, has_best: bool, has_ties: bool) -> str:
    run = document["run"]
    parts = ["Higher is better, and the baseline has 0."]
    if any(note.startswith(ON_SHARED) for note in document["results"][0].get("notes", ())):
        parts.append("Only items that have a cluster in every clustering are scored.")
    level = f"{100 * run.get('confidence', 0):g}%"
    if any("interval" in row for row in document["results"]):
        parts.append(f"Brackets hold {level} intervals.")
    if has_best:
        parts.append("The best in each column is bold.")
    if has_ties:
        is_tested = document.get("kind") == "comparison"
        why = (
            f"cannot be told from it with {level} confidence"
            if is_tested
            else "overlaps its interval"
        )
        parts.append(f"{TIE} marks each that {why}.")
    return " ".join(parts)
