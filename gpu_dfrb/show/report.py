"""Put a result's table, pictures and settings on a page that loads and runs nothing."""

import base64
import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import matplotlib

from gpu_dfrb import plots
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.output import replacing
from gpu_dfrb.results import families, findings
from gpu_dfrb.results.base import Reportable
from gpu_dfrb.results.formatting import printable, render_html
from gpu_dfrb.results.ranks import best_first
from gpu_dfrb.results.scores import BatchResult, Result

_MOST_BASELINES = 12
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dae0; }
.figures:has(figure + figure) { columns: 2 28rem; }
figure { margin: 0 0 1.2rem; break-inside: avoid; }
figure img { max-width: 100%; }
figcaption { color: #4d5966; font-size: 0.9rem; overflow-wrap: anywhere; }
.gpu-dfrb { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 1rem; }
caption { text-align: left; font-weight: 600; }
th, td { padding: 0.15rem 0.6rem; text-align: left; white-space: nowrap; }
tr:nth-child(even) { background: #f2f4f7; }
pre { background: #f2f4f7; padding: 0.8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
"""

Section = tuple[str, list[tuple[Any, str]]]
"""A heading, and figures with their captions."""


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
    subject = f": {document['results'][0].get('clustering')}"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        sections = [*_sections(result), *(_sections(clusters, subject) if clusters else ())]
        pictures = [
            f'<h2>{_safe(heading)}</h2><div class="figures">'
            f"{''.join(_figure(*figure) for figure in figures)}</div>"
            for heading, figures in sections
            if figures
        ]
    table = f"<h2>Results</h2>{render_html(document)}"
    settings = "".join(
        f"<tr><th>{name}</th><td>{_safe(v)}</td></tr>"
        for name, v in document["run"].items()
        if v is not None and name != "readings"
    )
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>Divergence from a random baseline</title><style>{_STYLE}</style></head><body>",
        "<h1>Divergence from a random baseline</h1>",
        f"<p>The baseline is {_safe(document['run']['baseline'])}. Divergence is how much better a "
        "clustering scores than that does on average, and adjusted is the same as a share of the "
        "way to a perfect score.</p>",
        *([table, *pictures] if len(document["results"]) <= 20 else [*pictures, table]),
        "<h2>To repeat this run</h2>",
        f"<pre>{_safe(command)}</pre>" if command else "",
        f"<table>{settings}</table></body></html>\n",
    ]
    with replacing(Path(path)) as file:
        file.write("\n".join(parts).encode())


def _safe(value: Any) -> str:
    return escape(printable(str(value)))


def _figure(figure: Any, caption: str) -> str:
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpu-dfrb"}):
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    text = _safe(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'


def _title(one: Any) -> str:
    return " under ".join(filter(None, (one.measure, getattr(one, "weighting", None))))


def _baseline_figures(name: str, one: Any) -> list[tuple[Any, str]]:
    with suppress(InputError):  # Exact baselines and undefined measures have no shuffles.
        return [
            (plots.histogram(one), f"The baseline of {name}, and its score."),
            (plots.convergence(one), "How the estimate of that baseline settles."),
        ]
    return []


def _sections(result: Any, subject: str = "") -> Iterator[Section]:
    if isinstance(result, BatchResult):
        yield from _score_sections(result)
    elif isinstance(result, findings.Study):
        for row in sorted(result, key=lambda row: best_first(row.rank))[:_MOST_BASELINES]:
            yield f"{_title(row)}: {row.clustering}", _baseline_figures(row.clustering, row)
    elif isinstance(result, findings.Sweep):
        for measure in dict.fromkeys(row.measure for row in result):
            fields = {
                "baseline_mean": "The baseline's mean.",
                "baseline_std": "Its standard deviation.",
            }
            yield (
                measure,
                [(plots.sweep(result, measure, field), text) for field, text in fields.items()],
            )
    elif isinstance(result, findings.Comparison):
        yield "Against the best", [(plots.intervals(result), "Blue rows tie with the best.")]
    elif isinstance(result, findings.Enrichment):
        caption = "Red clusters are neighbours more often than in the baseline."
        yield "Neighbours", [(plots.heat_map(result), caption)]
    elif isinstance(result, families.Structure):
        caption = "Above the line, the data clusters better than references with no clusters do."
        yield "Against the references", [(plots.structure(result), caption)]
    elif isinstance(result, families.Agreement):
        figures = [
            (plots.heat_map(result), "Each pair's agreement. Like clusterings lie together.")
        ]
        with suppress(InputError):
            figures.append((plots.stability(result), "How far the clusterings agree."))
        yield "Agreement", figures
    elif isinstance(result, findings.RecallCurve):
        yield "Recall", [(plots.recall(result), "Each topic searches its best clusters first.")]
    else:
        with suppress(InputError):  # Too many shares to hold.
            caption = "Red classes are commoner in a cluster than in the baseline."
            yield f"Cluster by cluster{subject}", [(plots.heat_map(result), caption)]


def _score_sections(batch: BatchResult) -> Iterator[Section]:
    for key, first in next(iter(batch.values())).items():
        rows = [
            (result.name, result[key])
            for result in batch.values()
            if math.isfinite(result[key].divergence)
        ]
        figures = []
        best = min(rows, key=lambda row: best_first(row[1].rank), default=None)
        is_ranked = best is not None and best[1].rank is not None
        if len(rows) > 1:
            order = "From the best down" if is_ranked else "In the order given"
            caption = f"{order}. The length of a bar is the {first.ranked_by} figure."
            figures.append((plots.ranking(batch, key), caption))
        if is_ranked and len({one.n_clusters for _, one in rows}) > 2:
            caption = (
                f"The plateau is within {1 - plots.PLATEAU:.0%} of the peak {first.ranked_by} "
                "figure. It is a range worth a look, not the true number of clusters."
            )
            figures.append((plots.by_cluster_count(batch, key), caption))
        if best is not None:
            figures += _baseline_figures(*best)
        yield _title(first), figures
