"""Tables for a paper, and a sentence for its methods. Users' names stay text."""

import re
import textwrap
from collections.abc import Callable

from gpu_dfrb.results import answers, formatting
from gpu_dfrb.results.documents import Document
from gpu_dfrb.results.layouts import Table
from gpu_dfrb.results.overview import TIE, overview

_ROWS_A_PAGE = 36
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*`"},  # They would join a command or another character.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    TIE: r"\textsuperscript{\dag}",
}


def methods_sentence(document: Document) -> str:
    run, rows, kind = document["run"], document["results"], document.get("kind", "scores")
    how = f"seed {run['seed']}"
    if kind == "structure":
        how = f"{run['n_references']:,} references, {how}"
    elif all(row["method"] == "exact" for row in rows):
        how = "computed exactly" + (f", {how}" if "confidence" in run else "")
    else:
        counts = sorted({row.get("n_shuffles") or run["n_shuffles"] for row in rows})
        span = f"{counts[0]:,}" + (f" to {counts[-1]:,}" if len(counts) > 1 else "")
        how = f"{span} shuffles, {how}"
    text = f"Scores were compared with those of {run['baseline']} ({how})"
    if "confidence" in run:
        joint = "simultaneous " if run.get("simultaneous") else ""
        runs = " and the spread between runs" if "runs" in document else ""
        text += f", with {joint}{100 * run['confidence']:g}% intervals from subsampling{runs}"
    return f"{text}, using gpu_dfrb {run['version']}."


def _lines(
    table: Table, text: Callable[[str], str], number: Callable[[str], str], bold: str
) -> list[list[str]]:
    """The headings and the rows. ``bold`` has a gap for what it marks."""
    lines = [[text(formatting.printable(column.heading)) for column in table.columns]]
    for row in table.rows:
        cells = []
        for column in table.columns:
            cell = (number if column.spec else text)(formatting.cell_of(row, column))
            cells.append(bold % cell if row.get(f"{column.field} is best") else cell)
        lines.append(cells)
    return lines


def _as_markdown(text: str) -> str:
    """An underscore within a word marks nothing, and a link needs its colon or its dot."""
    return re.sub(
        r"[\\`*\[\]<>|$~&@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text
    )


def render_markdown(document: Document) -> str:
    parts = []
    for table in overview(document):
        head, *body = _lines(table, _as_markdown, lambda cell: cell.replace("<", r"\<"), "**%s**")
        rule = ["--:" if column.spec else ":--" for column in table.columns]
        parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body)))
        parts.append(_as_markdown(formatting.printable(table.title)))
    below = methods_sentence(document), *formatting.notes(document)
    return "\n\n".join(filter(None, [*parts, *map(_as_markdown, below)]))


def _as_latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", "".join(_LATEX.get(sign, sign) for sign in text))


def _stacked(heading: str) -> str:
    lines = textwrap.wrap(formatting.printable(heading), 16, break_long_words=False)
    text = r"\\".join(map(_as_latex, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _number_as_latex(cell: str) -> str:
    text = re.sub(
        r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", cell.replace("%", r"\%").removesuffix(TIE)
    )
    text = re.sub(r"(?<=\d),(?=\d)", "{,}", text).replace(" [", r"\;[").replace("<", "{<}")
    return (
        "--"
        if cell == "-"
        else f"${text}$" + (r"\rlap{" + _LATEX[TIE] + "}" if TIE in cell else "")
    )


def render_latex(document: Document) -> str:
    """A table that is wider than the line is shrunk, and a long one goes on in further floats."""
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in overview(document):
        _, *body = _lines(table, _as_latex, _number_as_latex, r"{\boldmath%s}")
        head = [_stacked(column.heading) for column in table.columns]
        title = table.title or answers.title(document)
        caption = _as_latex(formatting.printable(title.removesuffix(".")))
        caption = ". ".join(filter(None, [caption, _as_latex(methods_sentence(document))]))
        sides = "".join("r" if column.spec else "l" for column in table.columns)
        for first in range(0, len(body), _ROWS_A_PAGE):
            lines += [
                r"\begin{table}",
                r"\centering",
                rf"\caption{{{'Continued.' if first else caption}}}",
                r"\smallskip",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{sides}}}",
                r"\toprule",
                " & ".join(head) + r" \\",
                r"\midrule",
            ]
            lines += [" & ".join(cells) + r" \\" for cells in body[first : first + _ROWS_A_PAGE]]
            lines += [r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
    if max("".join(lines)) > "\u017f":  # Past the Latin letters that pdfLaTeX sets.
        lines.insert(1, "% Some names need LuaLaTeX or XeLaTeX, with a font that has their signs.")
    return "\n".join([*lines, *(f"% {_as_latex(note)}" for note in formatting.notes(document))])
