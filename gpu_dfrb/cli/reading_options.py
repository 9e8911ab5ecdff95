"""The options that say how to read a file. Each input has its own."""

import argparse
from collections.abc import Sequence
from typing import Any

from gpu_dfrb import choices


def _yes_or_no(text: str) -> bool:
    if text not in ("yes", "no"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither yes nor no")
    return text == "yes"


YES_OR_NO: dict[str, Any] = {"type": _yes_or_no, "metavar": "yes|no"}

PER_FILE: dict[str, dict[str, Any]] = {
    "header": {**YES_OR_NO, "help": "whether the first row names the columns"},
    "id_column": {"metavar": "NAME", "help": "the ids: a name, 'column 2', or none"},
    "layout": {"choices": choices.LAYOUTS, "metavar": "LAYOUT", "help": "%(choices)s"},
    "sheet": {"metavar": "NAME", "help": "of a spreadsheet that has several"},
    "skip": {"type": int, "metavar": "N", "help": "how many lines lie above the header or data"},
    "comments": {**YES_OR_NO, "help": "whether # starts a comment"},
    "quotes": {**YES_OR_NO, "help": "whether quotation marks enclose fields"},
    "blank_lines": {"choices": choices.BLANK_LINES, "help": "in a file of one label a line"},
}
_FOR_LABELS = ("layout", "blank_lines")
_OF_NUMBERS = ("matrix", "graph", "distances", "coordinates")


def add_reading_options(add: Any, roles: Sequence[str], for_labels: bool = True) -> None:
    """Each option, and unlisted, the same with each role as a prefix."""
    for role in ("", *roles):
        for name, details in PER_FILE.items():
            if name in _FOR_LABELS and (role in _OF_NUMBERS or not for_labels):
                continue
            flag = "--" + f"{role}_{name}".strip("_").replace("_", "-")
            hidden = {"help": argparse.SUPPRESS} if role else {}
            add(flag, **(details | hidden))
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")


def given_for(options: argparse.Namespace, prefix: str) -> dict[str, Any]:
    """The reading options that were typed with a prefix."""
    found = {name: getattr(options, prefix + name, None) for name in PER_FILE}
    return {name: value for name, value in found.items() if value is not None}
