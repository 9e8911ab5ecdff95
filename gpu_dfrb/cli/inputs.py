"""Open the files that a command names, and name the clusterings in them."""

import os
from argparse import Namespace
from collections import Counter
from pathlib import Path

from gpu_dfrb.errors import InputError
from gpu_dfrb.io.grid import read_grid
from gpu_dfrb.io.label_files import LabelFile
from gpu_dfrb.labels import Labels


def read_labellings(options: Namespace) -> tuple[Labels | None, dict[str, Labels]]:
    """The truth, if any, and the clusterings by name."""
    paths = list(dict.fromkeys(options.clusterings))
    own_truth = options.truth is None and options.truth_column is not None
    if own_truth and len(paths) > 1:
        raise InputError("With several clustering files, name the truth's file with --truth.")
    files = [_open(path, True if own_truth else options.header, options) for path in paths]

    truth = truth_column = truth_file = None
    if own_truth or options.truth in paths:
        truth_file = files[0 if own_truth else paths.index(options.truth)]
    elif options.truth is not None:
        header = True if options.truth_column else options.truth_header
        truth_file = _open(options.truth, header, options)
    if truth_file is not None:
        if options.truth_column is None:
            truth = truth_file.labels(truth_file.only_column("--truth-column"))
        else:
            truth_column = truth_file.labels_column(options.truth_column)
            truth = truth_file.labels(truth_column)
    opened = [*files, *([truth_file] if truth_file else [])]
    if options.id_column and not any(options.id_column in file.names for file in opened):
        files[0].find(options.id_column)

    for pattern in options.columns or ():
        if not any(file.matching(pattern) for file in files):
            raise InputError(
                f"No column matches {pattern!r}. {files[0].path} has: {', '.join(files[0].names)}."
            )
    clusterings = {}
    for file, file_name in zip(files, _short_names(paths), strict=True):
        besides = truth_column if file is truth_file else None
        picked = {n for pattern in options.columns or () for n in file.matching(pattern)}
        columns = sorted(picked - {besides}) or [file.only_column("--columns", besides)]
        for column in columns:
            name = file_name
            if picked or besides is not None:
                file.find(file.names[column])  # Refuses a name that two columns share.
                name = (f"{file_name}:" if len(files) > 1 else "") + file.names[column]
            clusterings[name] = file.labels(
                file.labels_column(file.names[column]) if picked else column
            )
    return truth, clusterings


def _open(path: Path, header: bool | None, options: Namespace) -> LabelFile:
    grid = read_grid(path, header, options.encoding)
    return LabelFile(grid, options.id_column if options.id_column in grid.names else None)


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's stem, or as much more of its path as tells it from the others."""
    names = [path.stem for path in paths]
    counts = Counter(names)
    for stem in (stem for stem, count in counts.items() if count > 1):
        clashing = [n for n, path in enumerate(paths) if path.stem == stem]
        shared = os.path.commonpath([os.path.abspath(paths[n].parent) for n in clashing])
        for n in clashing:
            names[n] = os.path.relpath(paths[n], shared)
    return names if len(set(names)) == len(names) else list(map(str, paths))
