"""Render a document as text, HTML, CSV or JSON. Users' names stay inert text in each."""

import csv
import io
import json
from collections.abc import Sequence
from html import escape
from itertools import starmap
from typing import Any

from gpu_dfrb.results import layouts, remarks
from gpu_dfrb.results.documents import Document, Row, with_ends
from gpu_dfrb.results.layouts import Column, Table


def printable(text: str) -> str:
    """Spell out control characters, so that no name can move a cursor or set a colour."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def width_of(text: str) -> int:
    """In a terminal's columns."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(wcswidth(text), 0)


def align(rows: Sequence[Sequence[str]], n_text_columns: int) -> str:
    """Columns of text to the left, then columns of numbers to the right."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, text: str) -> str:
        gap = " " * (widths[place] - width_of(text))
        return text + gap if place < n_text_columns else gap + text

    return "\n".join("  ".join(starmap(padded, enumerate(row))).rstrip() for row in rows)


def cell_of(row: Row, column: Column) -> str:
    value, spec = row.get(column.field), column.spec
    if value is None:
        return "-"
    if (text := row.get(f"{column.field} as text")) is not None:
        return text
    if column.bound and (bound := column.bound(row)):
        return f"<{bound:g}"
    if column.field in ("low", "high") and abs(value) < 1e-12 * abs(row["score"] or 0):
        value = 0.0
    if spec.endswith(".4f") and value and not 5e-4 <= abs(value) < 1e7:
        spec = spec.replace(".4f", ".1e" if abs(value) < 1 else ".4e")
    return format(value, spec) if spec else printable(str(value))


def cells_of(table: Table) -> list[list[str]]:
    body = ([cell_of(row, column) for column in table.columns] for row in table.rows)
    return [[column.heading for column in table.columns], *body]


def notes(document: Document) -> list[str]:
    return list(map(printable, remarks.notes(document)))


def readings(document: Document) -> list[str]:
    """How each file was read."""
    return list(map(printable, document["run"].get("readings", ())))


def lines_below(document: Document) -> list[str]:
    return [*remarks.footer(document), *readings(document), *notes(document)]


def rows_with_notes(document: Document) -> list[Row]:
    """For outputs that are nothing but rows: each also has the notes on the whole result."""
    general = document.get("notes")
    rows = map(with_ends, document["results"])
    return [row | {"notes": [*row.get("notes", ()), *general]} if general else row for row in rows]


def as_text(table: Table) -> str:
    return align(cells_of(table), sum(not column.spec for column in table.columns))


def render_text(document: Document) -> str:
    parts = [
        f"{printable(table.title)}\n{as_text(table)}" if table.title else as_text(table)
        for table in layouts.tables(document)
    ]
    return "\n\n".join([*parts, "\n".join(lines_below(document))])


def as_html(table: Table) -> str:
    """Each number carries its full value, to sort by."""
    sides = [f' style="text-align:{"right" if one.spec else "left"}"' for one in table.columns]
    headings = (
        f"<th{side}>{escape(printable(one.heading))}</th>"
        for side, one in zip(sides, table.columns, strict=True)
    )
    lines = [f"<table><caption>{escape(printable(table.title))}</caption>"]
    lines.append(f"<thead><tr>{''.join(headings)}</tr></thead><tbody>")
    for row in table.rows:
        cells = []
        for side, column in zip(sides, table.columns, strict=True):
            value, text = row.get(column.field), escape(cell_of(row, column))
            number = f' data-value="{value:.12g}"' if isinstance(value, int | float) else ""
            text = f"<b>{text}</b>" if row.get(f"{column.field} is best") else text
            cells.append(f"<td{side}{number}>{text}</td>")
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return "\n".join([*lines, "</tbody></table>"])


def render_html(document: Document) -> str:
    # Those classes keep a notebook from typesetting whatever a name has between dollar signs.
    parts = ['<div class="gpu-dfrb tex2jax_ignore mathjax_ignore">']
    parts += map(as_html, layouts.tables(document))
    parts += [f"<p>{escape(line)}</p>" for line in lines_below(document)]
    return "\n".join([*parts, "</div>"])


def render_json(document: Document) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def render_csv(document: Document) -> str:
    """One row for each result, with the run's settings repeated so that the file stands alone."""
    rows = [_flat(row) for row in rows_with_notes(document)]
    if document.get("shares"):
        for row, *shares in zip(rows, *document["shares"].values(), strict=True):
            for label, observed, baseline in zip(document["classes"], *shares, strict=True):
                row |= {f"observed_share {label}": observed, f"baseline_share {label}": baseline}
    run = {name: value for name, value in document["run"].items() if name != "readings"}
    rows = [row | {name: v for name, v in run.items() if name not in row} for row in rows]
    if lines_read := readings(document):
        rows[0]["readings"] = " ".join(lines_read)
    names = list(dict.fromkeys(name for row in rows for name in row))
    return csv_of([names, *([row.get(name) for name in names] for row in rows)])


def csv_of(lines: Sequence[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_inert(value) for value in line] for line in lines
    )
    return text.getvalue().removesuffix("\n")


def _flat(row: Row) -> Row:
    flat = {name: value for name, value in row.items() if not isinstance(value, dict | list)}
    flat |= {f"quantile_{share}": value for share, value in row.get("quantiles", {}).items()}
    reasons = [f"{name}: {why}" for name, why in row.get("undefined", {}).items()]
    return flat | {"notes": "; ".join([*row.get("notes", ()), *reasons])}


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not text[1:].isdigit()
    return f"'{text}" if is_formula else text
