"""What is said under a result's tables."""

import re
from collections import defaultdict

from gpu_dfrb.data.listing import some_of
from gpu_dfrb.results.documents import Document, Row, figure_title, is_ranked

_MOST_ALIKE = 3


def footer(document: Document) -> list[str]:
    """How the baselines were made, what was beaten, and what ranks."""
    run, rows, kind = document["run"], document["results"], document.get("kind", "scores")
    if kind == "structure":
        return [
            f"{run['n_references']:,} references, seed {run['seed']}.",
            f"Positive divergence beats {run['baseline']}.",
        ]
    methods = sorted({row["method"] for row in rows})
    drawn = f"{run['n_shuffles']:,} shuffles"
    if run["tolerance"]:
        drawn = f"At least {drawn}, to a standard error of {run['tolerance']:g}"
    how = f"{drawn}, seed {run['seed']}, method {' and '.join(methods)}"
    lines = [f"{'Exact baselines' if methods == ['exact'] else how}, back end {run['backend']}."]
    if kind == "sweep":
        lines.append(f"The baseline is {run['baseline']}.")
    elif kind == "enrichment":
        lines.append(f"Positive z means more edges than under {run['baseline']}.")
    elif kind == "agreement":
        lines.append(f"Agreement is 0 for {run['baseline']}.")
    else:
        lines.append(f"Positive divergence beats {run['baseline']}.")
    if kind in ("scores", "study"):
        figures = ", ".join(dict.fromkeys(figure_title(row | {"weighting": None}) for row in rows))
        if is_ranked(rows):
            lines.append(f"Ranked by {figures}.")
        if "confidence" in run:
            lines.append(f"Low and high are a {100 * run['confidence']:g}% interval for {figures}.")
    return lines


def notes(document: Document) -> list[str]:
    """What a reader must know beside the numbers: items left out, and undefined fields."""
    rows = document["results"]
    about: dict[str, dict[str, None]] = defaultdict(dict)
    gaps: dict[tuple[tuple[str, ...], str], dict[str, dict[str, None]]] = defaultdict(dict)
    for row in rows:
        for remark in row.get("notes", ()):
            about[remark][name_of(row)] = None
        reasons = row.get("undefined", {})
        for reason in dict.fromkeys(reasons.values()):
            fields = tuple(name for name, why in reasons.items() if why == reason)
            gaps[fields, reason].setdefault(row["measure"], {})[name_of(row)] = None
    for (fields, reason), by_measure in gaps.items():
        alike = defaultdict(list)
        for measure, names in by_measure.items():
            alike[tuple(sorted(names))].append(measure)
        for measures in alike.values():
            about[f"no {_what_is_missing(fields, measures)}: {reason}"] |= by_measure[measures[0]]
    n_names = len(set(map(name_of, rows)))
    lines = [
        text if len(names) == n_names else f"{some_of(list(names))}: {text}"
        for text, names in _without_counts(about).items()
    ]
    return [f"Note: {line}." for line in (*lines, *document.get("notes", ()))]


def _without_counts(about: dict[str, dict[str, None]]) -> dict[str, dict[str, None]]:
    """Many notes that differ only in their first count become one, with its range."""
    forms = defaultdict(list)
    for text in about:
        parts = re.fullmatch(r"(left out |)([\d,]+)( items .*)", text)
        forms[(parts[1], parts[3]) if parts else text].append((text, parts and parts[2]))
    gathered: dict[str, dict[str, None]] = {}
    for form, texts in forms.items():
        if len(texts) <= _MOST_ALIKE:
            gathered |= {text: about[text] for text, _ in texts}
            continue
        counts = sorted(int(str(count).replace(",", "")) for _, count in texts)
        names = {name: None for text, _ in texts for name in about[text]}
        gathered[f"{form[0]}{counts[0]:,} to {counts[-1]:,}{form[1]}"] = names
    return gathered


def gathered_readings(lines: list[str]) -> list[str]:
    """Files that were read alike share a line."""
    alike = defaultdict(list)
    for line in lines:
        name, _, how = line.removeprefix("Read ").partition(": ")
        alike[how].append(name)
    return [f"Read {some_of(names)}: {how}" for how, names in alike.items()]


def name_of(row: Row) -> str:
    return str(row.get("clustering", row.get("candidate")))


def _what_is_missing(fields: tuple[str, ...], measures: list[str]) -> str:
    if "divergence" in fields:
        return ", ".join(measures)
    return "ranks" if fields == ("rank",) else f"{' and '.join(fields)} of {', '.join(measures)}"
