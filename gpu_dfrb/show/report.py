"""Put a result's answer, tables, pictures and settings on a page that loads nothing."""

import base64
import hashlib
import io
import os
import warnings
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib

from gpu_dfrb.io.output import replacing
from gpu_dfrb.results import answers, findings, formatting, layouts, remarks
from gpu_dfrb.results.base import Reportable
from gpu_dfrb.results.documents import Document, contests_of
from gpu_dfrb.results.layouts import Table
from gpu_dfrb.results.overview import overview
from gpu_dfrb.results.publishing import methods_sentence
from gpu_dfrb.results.scores import BatchResult, Result
from gpu_dfrb.results.terminal import fewer_rows
from gpu_dfrb.show.figures import Picture, pictures_of
from gpu_dfrb.show.meanings import MEANINGS
from gpu_dfrb.wording import without_arguments

_MOST_OPEN_ROWS = 100
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(
    result: Reportable,
    path: str | os.PathLike[str],
    *,
    clusters: findings.Breakdown | None = None,
    command: str | None = None,
) -> None:
    """Write any result as one HTML page.

    ``clusters``, from ``per_cluster`` on the top-ranked clustering, adds its heat map.
    ``command`` is shown as the way to repeat the run.
    """
    if isinstance(result, Result):
        result = BatchResult({result.name: result}, vars(result.run))
    document = result.to_dict()
    subject = f" of {document['results'][0].get('clustering')}"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        pictures = [*pictures_of(result), *(pictures_of(clusters, subject) if clusters else ())]
        shown = _figures([one for one in pictures if not one.is_diagnostic])
        folded = _figures([one for one in pictures if one.is_diagnostic])
    style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text() for kind in ("css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{_POLICY}; script-src 'sha256-{digest}'"
    title = _safe(answers.title(document))
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>",
        f'<div class="answer">{_each("p", answers.sentences(document))}</div>',
        f'<ul class="notes">{_each("li", formatting.notes(document))}</ul>',
        f"<h2>Results</h2>{_tables(document)}",
        shown and f"<h2>Pictures</h2>{shown}",
        f"<h2>Method</h2>{_method(document, command)}",
        folded and _folded("Diagnostics of the baseline, and further pictures", folded),
        f"<script>{script}</script></body></html>\n",
    ]
    with replacing(Path(path)) as file:
        file.write("\n".join(parts).encode())


def _safe(value: Any) -> str:
    return escape(without_arguments(formatting.printable(str(value))))


def _each(tag: str, lines: list[str]) -> str:
    return "".join(f"<{tag}>{_safe(line)}</{tag}>" for line in lines)


def _folded(summary: str, contents: str) -> str:
    return f"<details><summary>{summary}</summary>{contents}</details>"


def _terms(meanings: dict[str, Any]) -> str:
    entries = (f"<dt>{_safe(term)}</dt><dd>{_safe(text)}</dd>" for term, text in meanings.items())
    return f"<dl>{''.join(entries)}</dl>"


def _table(table: Table) -> str:
    caption = f'<p class="caption">{_safe(table.title)}</p>' if table.title else ""
    html = f'{caption}<div class="scroll">{formatting.as_html(table._replace(title=""))}</div>'
    return (
        html
        if len(table.rows) <= _MOST_OPEN_ROWS
        else _folded(f"All {len(table.rows):,} rows", html)
    )


def _explained(tables: list[Table]) -> str:
    columns = [column for table in tables for column in table.columns]
    meanings = {one.heading: MEANINGS[one.field] for one in columns if one.field in MEANINGS}
    return "".join(map(_table, tables)) + _terms(meanings)


def _tables(document: Document) -> str:
    """Several clusterings under several measures are first shown side by side."""
    tables, rows = layouts.tables(document), document["results"]
    if document.get("kind", "scores") not in ("scores", "comparison"):
        first, digest = tables[0], ""
        if len(first.rows) > _MOST_OPEN_ROWS:  # It will be folded.
            digest = _table(first._replace(rows=fewer_rows(document, first.rows)))
        return digest + _explained(tables)
    contests = contests_of(rows)
    if len(contests) in (1, len(rows)):
        return _explained(tables)
    figures = {row["ranked_by"]: MEANINGS[row["ranked_by"]] for row in rows}
    if "adjusted" in figures:
        figures = {"divergence": MEANINGS["divergence"]} | figures
    details = _folded("Every score, baseline and p-value", _explained(tables))
    return "".join(map(_table, overview(document))) + _terms(figures) + details


def _method(document: Document, command: str | None) -> str:
    run = document["run"]
    settings = {
        name: value for name, value in run.items() if value is not None and name != "readings"
    }
    lines = [methods_sentence(document), *remarks.gathered_readings(formatting.readings(document))]
    typed = f"<pre>{escape(formatting.printable(command))}</pre>" if command else ""
    return _each("p", lines) + typed + _folded("Settings", _terms(settings))


def _figures(pictures: list[Picture]) -> str:
    return f'<div class="figures">{"".join(map(_figure, pictures))}</div>' if pictures else ""


def _figure(picture: Picture) -> str:
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpu-dfrb"}):
        picture.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    text = _safe(picture.caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
