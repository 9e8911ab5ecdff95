"""Render ``to_dict()`` as a table, CSV or JSON. Users' names stay inert text in each."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

Document = dict[str, Any]
Row = dict[str, Any]

_NUMBER_COLUMNS = {
    "divergence": ("divergence", "+.4f"),
    "score": ("score", ".4f"),
    "baseline_mean": ("baseline", ".4f"),
    "baseline_std": ("std", ".2g"),
    "adjusted": ("adjusted", ".4f"),
    "zscore": ("z", ".1f"),
    "pvalue": ("p", ".3g"),
    "n_clusters": ("clusters", ","),
    "n_items": ("items", ","),
}


def printable(text: str) -> str:
    """Spell out control characters, so that no name can move a cursor or set a colour."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def align(rows: Sequence[Sequence[str]], n_text_columns: int) -> str:
    """Columns of text to the left, then columns of numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [str.ljust] * n_text_columns + [str.rjust] * (len(widths) - n_text_columns)
    return "\n".join(
        "  ".join(pad(cell, n) for pad, cell, n in zip(sides, row, widths, strict=True)).rstrip()
        for row in rows
    )


def render_table(document: Document, with_notes: bool = True) -> str:
    rows, run = document["results"], document["run"]
    several = len({row["clustering"] for row in rows}) > 1
    headings = ["measure", *(["rank", "clustering"] if several else [])]
    lines = [[*headings, *(heading for heading, _ in _NUMBER_COLUMNS.values())]]
    for group in _by_measure(rows):
        divergences = [row["divergence"] for row in group]
        for row in group:
            rank = (
                "-" if row["divergence"] is None else str(divergences.index(row["divergence"]) + 1)
            )
            names = [row["measure"], rank, printable(row["clustering"])][: len(headings)]
            numbers = (_number(row[key], spec) for key, (_, spec) in _NUMBER_COLUMNS.items())
            lines.append([*names, *numbers])
    methods = " and ".join(sorted({row["method"] for row in rows}))
    footer = (
        f"{run['n_shuffles']:,} shuffles, seed {run['seed']}, method {methods}, back end "
        f"{run['backend']}. Positive divergence is better than chance."
    )
    remarks = notes(document) if with_notes else []
    return "\n".join([align(lines, len(headings)), "", footer, *remarks])


def _number(value: float | None, spec: str) -> str:
    if value is None:
        return "-"
    if spec.endswith(".4f") and 0 < abs(value) < 5e-4:
        return format(value, spec.replace(".4f", ".1e"))
    return format(value, spec)


def _by_measure(rows: Iterable[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["measure"]].append(row)
    return list(groups.values())


def notes(document: Document) -> list[str]:
    """What a reader must know beside the numbers: items left out, and undefined fields."""
    rows, policy = document["results"], document["run"]["unassigned"]
    about: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        remarks = []
        if row["n_unlabelled"]:
            remarks.append(f"left out {row['n_unlabelled']:,} items with no true label")
        if row["n_unassigned"]:
            remarks.append(f"{row['n_unassigned']:,} items have no cluster (policy: {policy})")
        for reason in dict.fromkeys(row["undefined"].values()):
            fields = [name for name, why in row["undefined"].items() if why == reason]
            what = "" if "score" in fields else f"{', '.join(fields)} of "
            remarks.append(f"{what}{row['measure']} is undefined: {reason}")
        for remark in remarks:
            about[remark][row["clustering"]] = None
    n_clusterings = len({row["clustering"] for row in rows})
    lines = [
        f"Note: {_subject(list(names), n_clusterings)}{text}." for text, names in about.items()
    ]
    if n_clusterings > 1 and policy == "drop" and any(row["n_unassigned"] for row in rows):
        lines.append("Note: dropping scores clusterings on different items, so ranks may mislead.")
    return [printable(line) for line in lines]


def _subject(names: list[str], n_clusterings: int) -> str:
    if len(names) == n_clusterings:
        return ""
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"{', '.join(names[:3])}{more}: "


def render_json(document: Document) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def render_csv(document: Document) -> str:
    """One row for each result, with the run's settings repeated so that the file stands alone."""
    rows = [{**row, **document["run"]} for row in document["results"]]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    for row in rows:
        reasons = "; ".join(f"{name}: {why}" for name, why in row["undefined"].items())
        writer.writerow(row | {"clustering": _inert(row["clustering"]), "undefined": reasons})
    return text.getvalue().removesuffix("\n")


def _inert(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
