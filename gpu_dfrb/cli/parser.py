"""The commands, and the options that are their own."""

import argparse
from pathlib import Path
from typing import Any

from gpu_dfrb import __version__, choices
from gpu_dfrb.cli.reading_options import add_reading_options
from gpu_dfrb.cli.shared_options import (
    Parser,
    add_analysis,
    add_as_features,
    add_graph,
    add_hardware,
    add_matrix,
    add_matrix_options,
    add_resolution,
    add_running_and_output,
    add_seed,
)

_EVERY_INPUT = ("truth", "matrix", "graph", "distances", "qrels", "measures")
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

    add = add_analysis(command("score", "score and rank clusterings"), *_EVERY_INPUT, n_files="*")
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

    add = add_analysis(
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
    add = add_analysis(agree, "measures")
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
    add = add_analysis(study, *_EVERY_INPUT, n_files="*")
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

    add = add_analysis(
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
    add = add_analysis(enrich, "graph")
    enrich.set_defaults(shuffles=None)
    add("--weighted", action="store_true", help="sum the edges' weights")
    add("--adjust", choices=choices.ADJUSTMENTS, default="bh", help="default: %(default)s")

    add = add_analysis(command("curve", "recall against the share of the items searched"), "qrels")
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
    add_matrix_options(weight.add_argument)
    add_reading_options(weight.add_argument, (), for_labels=False)
    add_hardware(weight.add_argument)

    command("measures", "list the measures")
    command("doctor", "say which back ends work, and check each against NumPy")
    command("demo", "write sample files and score them").add_argument(
        "folder", nargs="?", type=Path, default=Path("gpu-dfrb-demo"), help="default: %(default)s"
    )
    return parser


def _add_structure(parser: Parser) -> None:
    add = parser.add_argument_group("what to cluster").add_argument
    add_matrix(add)
    add_graph(add)
    add = parser.add_argument_group("structure").add_argument
    add("--clusters", type=int, nargs="+", metavar="K", help="the numbers of clusters to try")
    add(
        "--clusterer",
        metavar="FILE.py:NAME",
        help="an estimator, a function of the data (and of K), or a dict of them; "
        "default: scikit-learn's k-means",
    )
    add("-m", "--measure", help="default: log_sse for a matrix, modularity for a graph")
    add_resolution(add)
    add("--reference", choices=choices.REFERENCES, help="default: by the data")
    add(
        "--references",
        type=int,
        default=choices.DEFAULT_REFERENCES,
        metavar="N",
        help="default: %(default)s",
    )
    add("--alpha", type=float, default=0.05, metavar="P", help="false alarms to allow (0.05)")
    add_seed(add)
    add = parser.add_argument_group("the matrix").add_argument
    add_matrix_options(add)
    add_as_features(add)
    add_reading_options(add, ("matrix", "graph"), for_labels=False)
    add_running_and_output(parser, has_device=False)
