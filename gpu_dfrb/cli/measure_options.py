"""Measures, weightings and groups as the command line spells them."""

import re
import runpy
from argparse import Namespace
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from gpu_dfrb.data.listing import listed
from gpu_dfrb.data.weighting import Weighting
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure, custom_measure, look_up

_CUSTOM = re.compile(r"(.+):(\w+):(higher|lower)(:tables)?")


def measures_of(options: Namespace) -> list[Measure] | None:
    given = [*(options.measures or ()), *map(_custom, options.custom or ())]
    return look_up(given) if given else None


def files_named_in(options: Namespace) -> list[Path]:
    """By --custom, --clusterer and --k, which no output may replace."""
    specs = map(_CUSTOM.fullmatch, getattr(options, "custom", None) or ())
    named = [spec[1] for spec in specs if spec] + [getattr(options, "k", None)]
    named.append((getattr(options, "clusterer", None) or "").rpartition(":")[0])
    return [Path(name) for name in named if name and Path(name).exists()]


def defined_in(path: str, name: str) -> Any:
    if (found := runpy.run_path(path).get(name)) is None:
        raise InputError(f"{path} defines no {name!r}. Name one of its functions.")
    return found


def _custom(text: str) -> Measure:
    spec = _CUSTOM.fullmatch(text)
    if spec is None or not Path(spec[1]).is_file():
        raise InputError(f"--custom takes an existing FILE.py:NAME:higher or :lower, not {text!r}.")
    function = defined_in(spec[1], spec[2])
    takes = "tables" if spec[4] else "labels"
    return custom_measure(
        function, greater_is_better=spec[3] == "higher", takes=takes, name=spec[2]
    )


def weightings_of(options: Namespace) -> list[Weighting] | None:
    given = {
        "k": _floors(options.k),
        "k1": options.k1,
        "b": options.b,
        "log_base": options.log_base,
    }
    parameters = {name: value for name, value in given.items() if value is not None}
    if not options.weighting:
        if parameters:
            raise InputError(
                f"--{min(parameters).replace('_', '-')} needs a --weighting to apply to."
            )
        return None
    return [Weighting.parse(text, **parameters) for text in dict.fromkeys(options.weighting)]


def _floors(text: str | None) -> Any:
    if text is None:
        return None
    from gpu_dfrb.io.sources import open_source

    try:
        return (
            np.array(open_source(text).text.split(), float) if Path(text).exists() else float(text)
        )
    except ValueError as error:
        raise InputError(f"--k takes a number, or a file with one for each row: {error}.") from None


def groups_of(options: Namespace, names: Iterable[str]) -> dict[str, list[str]] | None:
    groups: dict[str, list[str]] = {}
    for text in options.group or ():
        found: list[str] = []
        for sign in re.finditer("=", text):  # Either part may hold others.
            group, pattern = text[: sign.start()], text[sign.end() :]
            if found := [name for name in names if name == pattern or fnmatchcase(name, pattern)]:
                break
        if not found:
            raise InputError(
                f"--group takes NAME=GLOB, and {text!r} matches no clustering. "
                f"Their names are {listed(list(names))}."
            )
        groups.setdefault(group, []).extend(found)
    return groups or None
