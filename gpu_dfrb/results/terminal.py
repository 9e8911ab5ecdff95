"""Fit a result to a terminal, by leaving out its least useful columns and rows."""

import math
import textwrap
from collections import Counter

from gpu_dfrb.results import formatting, layouts, remarks
from gpu_dfrb.results.documents import Document, Row
from gpu_dfrb.results.layouts import Table

_MOST_ROWS, _SHORTEST_NAME = 40, 12
_SHARES_SHOWN = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_DISPENSABLE = (
    "n_items",
    "n_shuffles",
    "baseline_std",
    "zscore",
    "single_shuffle_error_max",
    "0.5",
    "standard_error",
    "single_shuffle_error_mean",
    "run_std",
    "mean_score",
    "smallest",
    "error",
    "difference_pvalue_adjusted",
    "n_repeats",
    "n_runs",
    "other figure",
    "n_clusters",
    "coverage",
    "baseline_mean",
    "0.025",
    "0.975",
    "pvalue",
    "score",
    "commonest",
    "medoid",
    "single_shuffle_wrong_sign",
    "rank",
    "size",
    "pvalue_adjusted",
    "interval_of",
)
"""In the order in which they go."""


def render_fitted(document: Document, width: int) -> str:
    parts, n_hidden = [], 0
    hidden: dict[str, None] = {}
    for whole in layouts.tables(document):
        rows = fewer_rows(document, whole.rows)
        table = _narrowed(whole._replace(rows=rows), width)
        n_hidden += len(whole.rows) - len(rows)
        hidden |= dict.fromkeys(one.heading for one in whole.columns if one not in table.columns)
        parts.append("\n".join([*_wrapped([table.title], width), formatting.as_text(table)]))
    lines = [*remarks.footer(document), *remarks.gathered_readings(formatting.readings(document))]
    lines += formatting.notes(document)
    left_out = [f"{n_hidden:,} rows", *hidden] if n_hidden else list(hidden)
    if left_out:
        lines.append(f"Not shown: {', '.join(left_out)}. For everything, pass --format table.")
    return "\n\n".join([*parts, "\n".join(_wrapped(lines, width))])


def _wrapped(lines: list[str], width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [part for line in lines for part in wrapper.wrap(formatting.printable(line))]


def fewer_rows(document: Document, rows: list[Row]) -> list[Row]:
    if len(rows) <= _MOST_ROWS:
        return rows
    kind = document.get("kind")
    if kind == "recall_curve":
        shares = sorted({row["share"] for row in rows})
        near = [min(shares, key=lambda share: abs(share - wanted)) for wanted in _SHARES_SHOWN]
        n_curves = math.ceil(len(rows) / len(shares))
        shown = list(dict.fromkeys(near))[:: math.ceil(n_curves / 8)]
        return [row for row in rows if row["share"] in shown]
    if kind == "enrichment":
        return sorted(rows, key=lambda row: -abs(row["zscore"] or 0))[:_MOST_ROWS]
    contests = [(row.get("measure"), row.get("weighting")) for row in rows]
    most = max(3, _MOST_ROWS // len(set(contests)))
    seen: Counter[object] = Counter()
    kept = []
    for contest, row in zip(contests, rows, strict=True):
        seen[contest] += 1
        if seen[contest] <= most:
            kept.append(row)
    return kept


def _excess(table: Table, width: int) -> int:
    return max(map(formatting.width_of, formatting.as_text(table).split("\n"))) - width


def _narrowed(table: Table, width: int) -> Table:
    """Numbers are never cut. The figure that ranks, and its interval, always stay."""
    figures = {row.get("ranked_by") for row in table.rows}
    unused = "divergence" if figures == {"adjusted"} else None
    unused = unused if "adjusted" in figures else "adjusted"
    table = _with_shorter_names(table, _excess(table, width), width // 3)
    for field in _DISPENSABLE:
        if _excess(table, width) <= 0:
            return table
        gone = unused if field == "other figure" else field
        table = table._replace(columns=[one for one in table.columns if one.field != gone])
    return _with_shorter_names(table, _excess(table, width), _SHORTEST_NAME)


def _with_shorter_names(table: Table, excess: int, shortest: int) -> Table:
    """Names lose their middles, as long as they still differ."""
    for column in (one for one in table.columns if not one.spec and excess > 0):
        names = {formatting.cell_of(row, column) for row in table.rows}
        longest = max(map(formatting.width_of, names))
        for room in range(max(shortest, longest - excess), longest):
            short = {name: _shortened(name, room) for name in names}
            if len(set(short.values())) == len(names):
                key = f"{column.field} as text"
                rows = [row | {key: short[formatting.cell_of(row, column)]} for row in table.rows]
                table, excess = table._replace(rows=rows), excess - (longest - room)
                break
    return table


def _shortened(name: str, room: int) -> str:
    text, n_kept = name, min(len(name), room)
    while formatting.width_of(text) > room:
        n_kept -= 1
        text = f"{name[: n_kept // 2]}…{name[len(name) - (n_kept + 1) // 2 :]}"
    return text
