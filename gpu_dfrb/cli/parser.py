"""The commands and their options."""

import argparse
from pathlib import Path
from typing import Any

from gpu_dfrb import __version__
from gpu_dfrb.choices import BACKENDS, DEFAULT_SHUFFLES, METHODS, UNASSIGNED_POLICIES

_SCORE_EXAMPLES = """examples:
  gpu-dfrb score kmeans.txt ward.txt --truth labels.txt
  gpu-dfrb score kmeans.csv --truth labels.csv -m ami -m accuracy --shuffles 10000
  gpu-dfrb score table.tsv --truth-column layer --columns 'louvain_*' --output scores.csv
"""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpu-dfrb",
        description="Tell whether a clustering is better than random ones with the same sizes.",
        epilog="Start with: gpu-dfrb demo",
    )
    parser.add_argument("--version", action="version", version=f"gpu-dfrb {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, examples: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    _add_score_options(command("score", "score and rank clusterings", _SCORE_EXAMPLES))
    command("measures", "list the measures")
    command("doctor", "say which back ends work, and check each against NumPy")
    command("demo", "write sample files and score them").add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("gpu-dfrb-demo"),
        help="where to write them (default: %(default)s)",
    )
    return parser


def _yes_or_no(text: str) -> bool:
    if text not in ("yes", "no"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither yes nor no")
    return text == "yes"


def _add_score_options(parser: argparse.ArgumentParser) -> None:
    yes_or_no: dict[str, Any] = {"type": _yes_or_no, "metavar": "yes|no"}
    parser.add_argument(
        "clusterings",
        nargs="+",
        type=Path,
        metavar="CLUSTERING",
        help="a file of 'id label' lines, a CSV or TSV table, or one label a line",
    )

    add = parser.add_argument_group("what to score against").add_argument
    add("--truth", type=Path, metavar="FILE", help="the true labels, in the same formats")
    add(
        "-m",
        "--measure",
        action="append",
        dest="measures",
        metavar="MEASURE",
        help="repeat for several; `gpu-dfrb measures` lists them (default: nmi, ari, purity)",
    )

    add = parser.add_argument_group("reading files").add_argument
    add("--truth-column", metavar="NAME", help="of --truth, or else of the clusterings' own table")
    add("--columns", action="append", metavar="GLOB", help="the columns that hold clusterings")
    add("--id-column", metavar="NAME", help="the column of ids, in each table that has it")
    add("--header", **yes_or_no, help="whether clusterings' first lines name the columns")
    add("--truth-header", **yes_or_no, help="the same for --truth")
    add("--encoding", metavar="NAME", help="of text files (default: utf-8)")
    add("--unassigned", choices=UNASSIGNED_POLICIES, help="what to do with items in no cluster")
    add("--noise", metavar="LABEL", help="a cluster label, such as -1, that means unassigned")

    add = parser.add_argument_group("baselines").add_argument
    add("--shuffles", type=int, default=DEFAULT_SHUFFLES, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
    add("--method", choices=METHODS, default="auto", help="deal items, or draw tables directly")
    add("--backend", choices=BACKENDS, default="auto", help="all give the same result")
    add("--threads", type=int, metavar="N", help="default: every core available")

    add = parser.add_argument_group("output").add_argument
    add(
        "--format", choices=("table", "json", "csv"), help="default: by --output's suffix, or table"
    )
    add("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
