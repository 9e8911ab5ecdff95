"""The options that several commands take. Each ``add`` is some group's ``add_argument``."""

import argparse
from pathlib import Path
from typing import Any

from gpu_dfrb import choices
from gpu_dfrb.cli.reading_options import YES_OR_NO, add_reading_options

Parser = argparse.ArgumentParser
_WHICH_MATRIX = "which matrix of a .mat, .npz or .h5ad file"
_WITH_READING_OPTIONS = ("truth", "matrix", "graph", "distances")
_NONE_UNLESS_TAKEN = (
    "truth truth_column matrix text_column qrels graph distances directed resolution perplexity "
    "as_features weighting measures custom rank_by contingency totals linkage cuts item_output"
)


def add_matrix(add: Any) -> None:
    add("--matrix", type=Path, metavar="FILE", help="a row for each item")


def add_graph(add: Any) -> None:
    add("--graph", type=Path, metavar="FILE", help="a list of edges, or a square matrix")
    add("--directed", **YES_OR_NO, help="default: only a matrix that is not symmetric")


def add_resolution(add: Any) -> None:
    add("--resolution", type=float, metavar="X", help="of modularity (default: 1)")


def add_as_features(add: Any) -> None:
    add("--as-features", action="store_true", default=None, help="even if it looks like a graph")


def add_seed(add: Any) -> None:
    add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")


def add_matrix_options(add: Any) -> None:
    add(
        "--weighting", action="append", metavar="SCHEME", help="local:global:norm, such as l:idf:l2"
    )
    add("--text-column", metavar="NAME", help="count the words in this column of a table")
    add("--features", action="append", metavar="GLOB", help="a table's columns to use")
    add("--ignore", action="append", metavar="GLOB", help="a table's columns to leave out")
    add("--transpose", action="store_true", help="the file has a column for each item")
    add("--matrix-key", metavar="NAME", help=_WHICH_MATRIX)
    add("--k", metavar="K|FILE", help="the augmented weight's floor, or a file of one for each row")
    for name, meaning in (
        ("k1", "BM25's saturation"),
        ("b", "BM25's length normalisation"),
        ("log-base", "default: e"),
    ):
        add(f"--{name}", type=float, metavar="X", help=meaning)


def add_hardware(add: Any) -> None:
    add(
        "--backend",
        choices=choices.BACKENDS,
        default="auto",
        help="all give the same result, to rounding",
    )
    add("--threads", type=int, metavar="N", help="default: every core available")


def add_analysis(parser: Parser, *inputs: str, n_files: str = "+") -> Any:
    """Add what the commands that read clusterings share. Returns a way to add their own options."""
    help_text = "'id label' lines, a table, one label a line, and more; - is standard input"
    parser.add_argument(
        "clusterings", nargs=n_files, type=Path, metavar="CLUSTERING", help=help_text
    )
    parser.set_defaults(**dict.fromkeys(_NONE_UNLESS_TAKEN.split()))
    add = parser.add_argument_group("what to score against").add_argument
    if "truth" in inputs:
        add("--truth", type=Path, metavar="FILE", help="the true labels, in the same formats")
        add(
            "--truth-column",
            metavar="NAME",
            help="of --truth, or else of the clusterings' own table",
        )
    if "qrels" in inputs:
        add("--qrels", type=Path, metavar="FILE", help="relevance judgements in TREC's format")
    if "graph" in inputs:
        add_graph(add)
    if "distances" in inputs:
        add_resolution(add)
        add("--distances", type=Path, metavar="FILE", help="between all items, or sparse for lisi")
        add("--perplexity", type=float, metavar="X", help="default: a third of the neighbours")
    if "measures" in inputs:
        add(
            "-m",
            "--measure",
            action="append",
            dest="measures",
            metavar="MEASURE",
            help="repeat for several; see `gpu-dfrb measures`",
        )
        add(
            "--custom",
            action="append",
            metavar="FILE.py:NAME:higher|lower[:tables]",
            help="run your own function as a measure",
        )
        add(
            "--rank-by",
            choices=choices.RANKING_FIGURES,
            help="default: each measure's own; see `gpu-dfrb measures`",
        )
    if "matrix" in inputs:
        add_matrix(add)
        add = parser.add_argument_group("the matrix").add_argument
        add_matrix_options(add)
        add_as_features(add)
    elif "graph" in inputs:
        add("--matrix-key", metavar="NAME", help=_WHICH_MATRIX)
    if "graph" in inputs:
        add("--row-ids", type=Path, metavar="FILE", help="a matrix's rows' ids, one a line")
    own = parser.add_argument_group(parser.prog.split()[-1]).add_argument

    roles = [*(role for role in _WITH_READING_OPTIONS if role in inputs), "strata", "coordinates"]
    prefixes = ", ".join(f"--{role}-" for role in roles)
    add = parser.add_argument_group(
        "reading files",
        "Needed only where a file can be read in two ways. From --header to --blank-lines, they\n"
        f"are for the clusterings; for another file, begin with\n{prefixes}.",
    ).add_argument
    add("--columns", action="append", metavar="GLOB", help="the columns that hold clusterings")
    add_reading_options(add, roles)
    add("--pair", choices=choices.PAIRINGS, help="how to pair the items of two files")
    add(
        "--unassigned",
        choices=choices.UNASSIGNED_POLICIES,
        help="what to do with items in no cluster",
    )
    add(
        "--noise",
        action="append",
        metavar="LABEL",
        help="a label such as -1 that means unassigned; repeat for several",
    )

    add = parser.add_argument_group("baselines").add_argument
    add(
        "--shuffles",
        type=int,
        default=choices.DEFAULT_SHUFFLES,
        metavar="N",
        help="for p-values (default: none)" if inputs == ("graph",) else "default: %(default)s",
    )
    add_seed(add)
    add(
        "--method",
        choices=choices.METHODS,
        default="auto",
        help="deal items, draw tables, or use closed forms",
    )
    add("--strata", type=Path, metavar="FILE", help="shuffle only within these groups")
    add(
        "--strata-column",
        metavar="NAME",
        help="of --strata, or else of the truth's or clusterings' table",
    )
    add(
        "--coordinates",
        type=Path,
        metavar="FILE|COLUMNS",
        help="draw compact clusters on these positions: a file, or X,Y of the truth's or "
        "clusterings' table",
    )
    add("--coordinates-columns", metavar="X,Y", help="of that file, if it has others too")

    add_running_and_output(parser)
    return own


def add_running_and_output(parser: Parser, has_device: bool = True) -> None:
    add = parser.add_argument_group("running").add_argument
    add_hardware(add)
    if has_device:
        add("--device", type=int, metavar="N", help="which GPU")
    add("--memory-limit", metavar="SIZE", help="working memory, such as 2GB")
    add("--scheduler", metavar="ADDRESS", help="draw the baselines on this Dask cluster")
    add("--checkpoint", type=Path, metavar="FILE", help="keep progress here, and resume from it")

    add = parser.add_argument_group("output").add_argument
    add(
        "--format",
        choices=("table", "json", "csv", "markdown", "latex"),
        help="default: by --output's suffix, or a table that is fitted to a terminal",
    )
    add("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    add("--report", type=Path, metavar="FILE.html", help="also write a page with pictures")
    add("--save", type=Path, metavar="FILE", help="also write everything, for gpu_dfrb.load")
