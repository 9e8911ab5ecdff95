"""The commands and their options."""

import argparse
from pathlib import Path
from typing import Any

from gpu_dfrb import __version__, choices
from gpu_dfrb.cli.reading_options import YES_OR_NO, add_reading_options

Parser = argparse.ArgumentParser

_EVERY_INPUT = ("truth", "matrix", "graph", "distances", "qrels", "measures")
_WHICH_MATRIX = "which matrix of a .mat, .npz or .h5ad file"
_GROUP: dict[str, Any] = {"action": "append", "metavar": "NAME=GLOB"}
_EXAMPLES = {
    "score": [
        "kmeans.txt ward.txt --truth labels.txt",
        "table.tsv --truth-column layer --columns 'louvain_*' -m ami --report report.html",
        "kmeans.txt --matrix counts.mtx --weighting l:idf:l2 --weighting b:none:l2 -m rmse",
        "leiden.csv louvain.csv --graph edges.csv -m modularity -m conductance",
        "groups.tsv --distances bray-curtis.tsv -m pseudo_f --shuffles 999",
        "--linkage tree.npy --cuts 2-50 100 --truth labels.txt -m nmi",
        "tickets.csv --text-column text --columns category --weighting l:idf:l2",
    ],
    "compare": [
        "kmeans.txt ward.txt --truth labels.txt -m ari",
        "runs/*.txt --truth labels.txt --group kmeans='km_*' --group spectral='sp_*'",
    ],
    "agree": [
        "runs.csv --columns '*' --group 0.5='res0.5_*' --group 1='res1_*' --report agree.html"
    ],
    "study": [
        "kmeans.txt ward.txt --truth labels.txt --shuffles 1000000",
        "--items 1000 100000 --clusters 2 10 100 --skew 0 1 -m nmi",
    ],
    "clusters": ["kmeans.txt --truth labels.txt --report clusters.html"],
    "enrich": ["layers.csv --graph edges.csv --shuffles 10000 --report neighbours.html"],
    "curve": ["kmeans.txt --qrels qrels.txt --output curve.csv"],
    "structure": [
        "--matrix embeddings.npy --clusters 2 3 5 8 13 --report structure.html",
        "--matrix counts.mtx --weighting l:idf:l2 --clusters 2 4 8 16",
        "--graph edges.csv --clusterer mine.py:louvain",
    ],
    "weight": ["counts.mtx --weighting l:idf:l2 --output weights.npz"],
}


def build_parser() -> Parser:
    parser = Parser(
        prog="gpu-dfrb",
        description="Does a clustering beat a random assignment to clusters of the same sizes?",
        epilog="example: gpu-dfrb score kmeans.txt --truth labels.txt. To try it: gpu-dfrb demo",
    )
    parser.add_argument("--version", action="version", version=f"gpu-dfrb {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> Parser:
        examples = "".join(f"\n  gpu-dfrb {name} {example}" for example in _EXAMPLES.get(name, ()))
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"examples:{examples}" if examples else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    add = _add_analysis(command("score", "score and rank clusterings"), *_EVERY_INPUT, n_files="*")
    add("--linkage", type=Path, metavar="FILE", help="score the cuts of SciPy's linkage instead")
    add("--cuts", nargs="+", metavar="K", help="numbers of clusters, or ranges (default: 2-100)")
    add(
        "--tolerance", type=float, metavar="E", help="go on until each standard error is this small"
    )
    add(
        "--max-shuffles",
        type=int,
        metavar="N",
        help=f"for --tolerance (default: {choices.DEFAULT_MAX_SHUFFLES:,})",
    )
    add("--intervals", action="store_true", help="give each ranking figure an interval")
    add("--confidence", type=float, default=0.95, metavar="P", help="default: %(default)s")
    add("--adjust", choices=choices.ADJUSTMENTS, help="add p-values that allow for the batch")
    add(
        "--contingency",
        action="store_true",
        help="the files are counts of classes (rows) by clusters",
    )
    add("--totals", choices=choices.TOTALS, help="whether their last row or column is totals")

    add = _add_analysis(
        command("compare", "say which clusterings tie with the best"),
        *_EVERY_INPUT,
    )
    add("--group", **_GROUP, help="rank methods, whose runs are the clusterings that match")
    add("--confidence", type=float, default=0.95, metavar="P", help="default: %(default)s")
    add(
        "--resamples",
        type=int,
        default=choices.DEFAULT_RESAMPLES,
        metavar="N",
        help="default: %(default)s",
    )
    add("--adjust", choices=choices.ADJUSTMENTS, default="bonferroni", help="default: %(default)s")

    agree = command("agree", "say how far clusterings agree with each other, with no truth")
    add = _add_analysis(agree, "measures")
    agree.set_defaults(shuffles=choices.DEFAULT_PAIR_SHUFFLES)
    add("--group", **_GROUP, help="give the stability of the clusterings that match")
    add(
        "--items",
        type=Path,
        dest="item_output",
        metavar="FILE.csv",
        help="write each item's stability",
    )

    study = command("study", "study the baseline's variance, for clusterings or for sizes alone")
    add = _add_analysis(study, *_EVERY_INPUT, n_files="*")
    study.set_defaults(shuffles=choices.DEFAULT_STUDY_SHUFFLES)
    add("--precision", type=float, default=1e-4, metavar="E", help="a standard error to plan for")
    for name in ("items", "clusters", "classes"):
        add(
            f"--{name}",
            type=int,
            nargs="+",
            metavar="N",
            help=f"with no files: numbers of {name} to sweep",
        )
    add(
        "--skew",
        type=float,
        nargs="+",
        metavar="S",
        help="likewise: 0 is even sizes, 1 is Zipf's law",
    )

    add = _add_analysis(
        command("clusters", "score each cluster of one clustering"), "truth", "graph", "distances"
    )
    add(
        "-m",
        "--measure",
        choices=choices.CLUSTER_MEASURES,
        help="default: mi, conductance, mean_distance or own_share, by the data",
    )
    add("--adjust", choices=choices.ADJUSTMENTS, default="bh", help="default: %(default)s")

    enrich = command("enrich", "count a graph's edges between each two clusters, with z-scores")
    add = _add_analysis(enrich, "graph")
    enrich.set_defaults(shuffles=None)
    add("--weighted", action="store_true", help="sum the edges' weights")
    add("--adjust", choices=choices.ADJUSTMENTS, default="bh", help="default: %(default)s")

    add = _add_analysis(command("curve", "recall against the share of the items searched"), "qrels")
    add("--shares", type=float, nargs="+", metavar="S", help="default: 0, 0.01, ..., 1")

    _add_structure(command("structure", "test whether there are clusters at all, and how many"))

    weight = command("weight", "weight a matrix of term counts")
    weight.add_argument(
        "matrix", type=Path, metavar="COUNTS", help="a matrix, or a table with --text-column"
    )
    weight.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help=".mtx, .npz, .npy, .svm or .csv",
    )
    weight.add_argument(
        "--terms", type=Path, metavar="FILE", help="also write the columns' names, one a line"
    )
    _add_matrix_options(weight.add_argument)
    add_reading_options(weight.add_argument, (), for_labels=False)
    _add_hardware(weight.add_argument)

    command("measures", "list the measures")
    command("doctor", "say which back ends work, and check each against NumPy")
    command("demo", "write sample files and score them").add_argument(
        "folder", nargs="?", type=Path, default=Path("gpu-dfrb-demo"), help="default: %(default)s"
    )
    return parser


def _add_matrix_options(add: Any) -> None:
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


def _add_hardware(add: Any) -> None:
    add("--backend", choices=choices.BACKENDS, default="auto", help="all give the same result")
    add("--threads", type=int, metavar="N", help="default: every core available")


def _add_analysis(parser: Parser, *inputs: str, n_files: str = "+") -> Any:
    """Add what the commands that read clusterings share. Returns a way to add their own options."""
    help_text = "'id label' lines, a table, one label a line, and more; - is standard input"
    parser.add_argument(
        "clusterings", nargs=n_files, type=Path, metavar="CLUSTERING", help=help_text
    )
    parser.set_defaults(
        **dict.fromkeys(
            (
                "truth",
                "truth_column",
                "matrix",
                "text_column",
                "qrels",
                "graph",
                "distances",
                "directed",
                "resolution",
                "perplexity",
                "as_features",
                "weighting",
                "measures",
                "custom",
                "rank_by",
                "contingency",
                "totals",
                "linkage",
                "cuts",
                "item_output",
            )
        )
    )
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
        add("--graph", type=Path, metavar="FILE", help="a list of edges, or a square matrix")
        add("--directed", **YES_OR_NO, help="default: only a matrix that is not symmetric")
    if "distances" in inputs:
        add("--resolution", type=float, metavar="X", help="of modularity (default: 1)")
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
        add("--matrix", type=Path, metavar="FILE", help="a row for each item")
        add = parser.add_argument_group("the matrix").add_argument
        _add_matrix_options(add)
        add(
            "--as-features", action="store_true", default=None, help="even if it looks like a graph"
        )
    elif "graph" in inputs:
        add("--matrix-key", metavar="NAME", help=_WHICH_MATRIX)
    if "graph" in inputs:
        add("--row-ids", type=Path, metavar="FILE", help="a matrix's rows' ids, one a line")
    own = parser.add_argument_group(parser.prog.split()[-1]).add_argument

    roles = [*(role for role in _EVERY_INPUT[:4] if role in inputs), "strata", "coordinates"]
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
    add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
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

    _add_running_and_output(parser)
    return own


def _add_structure(parser: Parser) -> None:
    add = parser.add_argument_group("what to cluster").add_argument
    add("--matrix", type=Path, metavar="FILE", help="a row for each item")
    add("--graph", type=Path, metavar="FILE", help="a list of edges, or a square matrix")
    add("--directed", **YES_OR_NO, help="default: only a matrix that is not symmetric")
    add = parser.add_argument_group("structure").add_argument
    add("--clusters", type=int, nargs="+", metavar="K", help="the numbers of clusters to try")
    add(
        "--clusterer",
        metavar="FILE.py:NAME",
        help="an estimator, a function of the data (and of K), or a dict of them; "
        "default: scikit-learn's k-means",
    )
    add("-m", "--measure", help="default: log_sse for a matrix, modularity for a graph")
    add("--resolution", type=float, metavar="X", help="of modularity (default: 1)")
    add("--reference", choices=choices.REFERENCES, help="default: by the data")
    add(
        "--references",
        type=int,
        default=choices.DEFAULT_REFERENCES,
        metavar="N",
        help="default: %(default)s",
    )
    add("--alpha", type=float, default=0.05, metavar="P", help="false alarms to allow (0.05)")
    add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
    add = parser.add_argument_group("the matrix").add_argument
    _add_matrix_options(add)
    add("--as-features", action="store_true", default=None, help="even if it looks like a graph")
    add_reading_options(add, ("matrix", "graph"), for_labels=False)
    _add_running_and_output(parser, has_device=False)


def _add_running_and_output(parser: Parser, has_device: bool = True) -> None:
    add = parser.add_argument_group("running").add_argument
    _add_hardware(add)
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
