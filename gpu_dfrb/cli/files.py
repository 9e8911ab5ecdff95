"""Open the files that a command names, and name the clusterings in them."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gpu_dfrb.errors import InputError
from gpu_dfrb.inputs.labels import Labels
from gpu_dfrb.io.label_files import LabelFile
from gpu_dfrb.io.tables import Hints, read_grid
from gpu_dfrb.request import OnDemand


class Inputs:
    def __init__(self, options: Namespace) -> None:
        self._options, self._paths = options, list(dict.fromkeys(options.clusterings))
        self._kept: dict[Path, LabelFile] = {}
        for path in self._paths:
            if str(path) != "-" and not path.exists():
                raise InputError(f"Cannot read {path}: No such file or directory. Check the path.")
        self.other_columns = list(
            filter(None, (options.truth_column, options.strata_column, options.text_column))
        )
        """Columns of a shared table that hold something other than a clustering."""
        self._truth_path = options.truth or (
            self._own_table("--truth") if options.truth_column else None
        )
        self.truth = self._column(self._truth_path, options.truth_column, "--truth-column")
        strata_path = options.strata
        if strata_path is None and options.strata_column:
            in_truth = (
                self._truth_path and options.strata_column in self.file(self._truth_path).grid.names
            )
            strata_path = self._truth_path if in_truth else self._own_table("--strata")
        self.strata = self._column(strata_path, options.strata_column, "--strata-column")

    def _own_table(self, option: str) -> Path:
        if len(self._paths) != 1:
            raise InputError(f"With several clustering files, name the file for {option} too.")
        return self._paths[0]

    def file(self, path: Path, keep: bool = True) -> LabelFile:
        if path in self._kept:
            return self._kept[path]
        options, is_truth = self._options, path == self._options.truth
        header, layout = (
            (options.truth_header, options.truth_layout)
            if is_truth
            else (options.header, options.layout)
        )
        names_a_column = (
            options.truth_column
            if is_truth
            else options.columns or (self.other_columns and not options.truth)
        )
        grid = read_grid(
            path,
            Hints(
                True if names_a_column and header is None else header,
                layout,
                options.encoding,
                options.sheet,
            ),
        )
        id_column = options.id_column if options.id_column in grid.names else None
        file = LabelFile(grid, id_column, [*self.other_columns, *(options.columns or ())], layout)
        if keep or str(path) == "-":
            self._kept[path] = file
        return file

    def _column(self, path: Path | None, name: str | None, option: str) -> Labels | None:
        if path is None:
            return None
        file = self.file(path)
        return file.labels(
            file.only_column(option, self.other_columns) if name is None else file.grid.find(name)
        )

    def clusterings(self) -> OnDemand:
        options, readers = self._options, dict[str, Callable[[], Any]]()
        patterns, unused = options.columns or [], set(options.columns or ())
        for path, short_name in zip(self._paths, _short_names(self._paths), strict=True):
            if options.contingency:
                readers[short_name] = partial(_read_contingency, path, options)
                continue
            picked: dict[int, str] = {}
            if patterns:
                file = self.file(path, keep=len(self._paths) <= 8)
                matches = {pattern: file.matching(pattern) for pattern in patterns}
                unused -= {pattern for pattern, columns in matches.items() if columns}
                picked = {n: file.grid.names[n] for n in sorted(set().union(*matches.values()))}
                picked = {
                    file.grid.find(name): name
                    for name in picked.values()
                    if name not in self.other_columns or name in patterns
                }
            for column, name in picked.items():
                readers[f"{short_name}:{name}" if len(self._paths) > 1 else name] = partial(
                    self._read, path, column
                )
            if not picked:
                readers[short_name] = partial(self._read, path, None)
        if unused:
            raise InputError(
                f"No column matches {min(unused)!r}. "
                f"{file.grid.name} has: {', '.join(file.grid.names)}."
            )
        if options.id_column and not any(
            options.id_column in file.grid.names for file in self._kept.values()
        ):
            self.file(self._paths[0]).grid.find(options.id_column)
        return OnDemand(readers)

    def _read(self, path: Path, column: int | None) -> Labels:
        file = self.file(path, keep=len(self._paths) == 1)
        return file.labels(
            file.only_column("--columns", self.other_columns) if column is None else column
        )

    def matrix(self) -> Any:
        options = self._options
        if options.matrix is None and options.text_column is None:
            return None
        from gpu_dfrb.io import matrix_files

        path = options.matrix or self._own_table("--matrix")
        if path in (*self._paths, self._truth_path) and path.suffix != ".h5ad":
            file = self.file(path)
            picked = {
                file.grid.names[n]
                for pattern in options.columns or ()
                for n in file.matching(pattern)
            }
            if path in self._paths and not picked and not options.text_column:
                raise InputError(
                    f"{path} holds both the matrix and clusterings. Name those with --columns."
                )
            besides = picked | set(self.other_columns) - {options.text_column}
            id_column = options.id_column if options.id_column in file.grid.names else None
            contents = matrix_files.contents_of(
                file.grid, options.text_column, id_column, besides
            )._replace(row_ids=None)
        else:
            hints = Hints(layout="table", encoding=options.encoding, sheet=options.sheet)
            contents = matrix_files.read_contents(
                path, hints, options.matrix_key, options.text_column, None
            )
        matrix = matrix_files.as_named_matrix(str(path), contents, options.transpose)
        return matrix if options.row_ids is None else _with_row_ids(matrix, options)


def _with_row_ids(matrix: Any, options: Namespace) -> Any:
    from gpu_dfrb.inputs import arrow
    from gpu_dfrb.inputs.text_ids import TextIds
    from gpu_dfrb.io.sources import open_source

    lines = open_source(options.row_ids, options.encoding).text.split("\n")
    ids = TextIds(arrow.strings([line.strip() for line in lines if line.strip()]))
    if len(ids) != matrix.csr.n_rows or not ids.is_distinct():
        turn = " Its columns do match: pass --transpose." * (len(ids) == matrix.csr.n_columns)
        raise InputError(
            f"{options.row_ids} has {len(ids):,} lines. It needs a distinct id for each of the "
            f"{matrix.csr.n_rows:,} rows of {matrix.name}.{turn}"
        )
    return replace(matrix, ids=ids)


def _read_contingency(path: Path, options: Namespace) -> Any:
    from gpu_dfrb.families.tabulated import ContingencyTable
    from gpu_dfrb.io import matrix_files

    hints = Hints(options.header, "table", options.encoding, options.sheet)
    counts = matrix_files.read_counts(path, hints)
    return ContingencyTable(counts.T if options.transpose else counts, str(path))


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's stem, or the folders that tell it from others with that stem."""
    names = [
        Path(path.name.removesuffix(".gz")).stem if str(path) != "-" else "stdin" for path in paths
    ]
    for stem in [stem for stem, count in Counter(names).items() if count > 1]:
        clashing = [n for n, name in enumerate(names) if name == stem]
        shared = os.path.commonpath([os.path.abspath(paths[n].parent) for n in clashing])
        folders = [os.path.relpath(paths[n].parent, shared) for n in clashing]
        by_folder = len(set(folders)) == len(folders) and "." not in folders
        for n, folder in zip(clashing, folders, strict=True):
            names[n] = folder if by_folder else os.path.relpath(paths[n], shared)
    return names if len(set(names)) == len(names) else list(map(str, paths))
