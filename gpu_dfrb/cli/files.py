"""Open the files that a command names, and name the clusterings in them."""

import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from gpu_dfrb.cli.reading_options import PER_FILE, given_for
from gpu_dfrb.data.readings import Readings
from gpu_dfrb.engine.inputs import OnDemand
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.formats import format_of
from gpu_dfrb.io.grid import offer
from gpu_dfrb.io.hints import NO_IDS, Hints
from gpu_dfrb.io.label_files import LabelFile
from gpu_dfrb.io.sources import Source, name_of, open_source
from gpu_dfrb.io.tables import read_grids

_MOST_KEPT = 8


def coordinates_in(options: Namespace) -> tuple[Path | None, list[str]]:
    """The file of the coordinates if one is named, and the columns that hold them."""
    path, columns = options.coordinates, options.coordinates_columns
    if path is None and columns:
        raise InputError("--coordinates-columns is for a file. Pass --coordinates too.")
    if path is not None and not (columns or str(path) == "-" or os.path.exists(path)):
        path, columns = None, str(path)
    return path, [name.strip() for name in (columns or "").split(",") if name.strip()]


def matrix_file(
    options: Namespace,
    source: Source,
    hints: Hints,
    labels: Sequence[str] = (),
    row_ids: Source | None = None,
) -> Any:
    """``labels`` names the columns of its table that are no features."""
    from gpu_dfrb.io.feature_tables import Wanted
    from gpu_dfrb.io.matrix_files import MatrixFile

    wanted = Wanted(options.features or (), options.ignore or (), labels)
    hints = replace(hints, layout="table")
    return MatrixFile(
        source, hints, options.transpose, options.matrix_key, options.text_column, wanted, row_ids
    )


def _unprefixed(options: Namespace, applicable: Collection[str]) -> dict[str, Any]:
    """The reading options that name no role. A name for --id-column suits any table that has it."""
    plain = given_for(options, "")
    given = {name: value for name, value in plain.items() if name in applicable}
    name = plain.get("id_column")
    if name and name != NO_IDS and not name.startswith("column "):
        given.pop("id_column", None)
        given["usual_id_column"] = name
    return given


class Files:
    """The files that one command names. A table may serve in several roles."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._paths = list(dict.fromkeys(options.clusterings))
        self._pipes: dict[object, Source] = {}
        self._kept: dict[Path, LabelFile] = {}
        for path in self._paths:
            if str(path) != "-" and not path.exists():
                raise InputError(f"Cannot read {path}: No such file or directory. Check the path.")
        self._columns = {
            "truth": options.truth_column,
            "matrix": options.text_column,
            "strata": options.strata_column,
        }
        places, self._axes = coordinates_in(options)
        self._other_columns = [name for name in (*self._columns.values(), *self._axes) if name]
        """Columns of a shared table that hold something other than a clustering."""
        self._roles: dict[str, Path | None] = {
            "truth": options.truth or self._own_table("--truth", options.truth_column),
            "matrix": options.matrix or self._own_table("--matrix", options.text_column),
            "strata": options.strata,
            "coordinates": places,
        }
        if options.strata is None and options.strata_column:
            self._roles["strata"] = self._table_with(options.strata_column, "--strata")
        if self._axes and places is None:
            self._roles["coordinates"] = table = self._table_with(self._axes[0], "--coordinates")
            if self._axes[0] not in (names := self._file(table).names):
                raise InputError(
                    f"--coordinates takes a file, or columns as X,Y. {self._axes[0]!r} is no file, "
                    f"and {table} has the columns: {offer(names)}."
                )
        self.truth, self.strata = self._labels("truth"), self._labels("strata")

    def _table_with(self, column: str, option: str) -> Path:
        """The truth's table if it has the column, and else the clusterings'."""
        truth = self._roles["truth"]
        if truth is not None and column in self._file(truth).names:
            return truth
        if len(self._paths) != 1:
            raise InputError(
                f"No truth has the column {column!r}, and there are several clustering files. "
                f"Name a file that exists for {option}."
            )
        return self._paths[0]

    def _own_table(self, option: str, is_needed: object) -> Path | None:
        if is_needed and len(self._paths) != 1:
            raise InputError(f"With several clustering files, name the file for {option} too.")
        return self._paths[0] if is_needed else None

    def source(self, path: Path) -> Source:
        """A pipe can be read only once, so it is kept."""
        if path.is_dir() or (path.is_file() and str(path) != "-"):
            return open_source(path, self._options.encoding)
        pipe = "-" if str(path) in ("-", "/dev/stdin") else path
        if pipe not in self._pipes:
            self._pipes[pipe] = open_source(path, self._options.encoding)
        return self._pipes[pipe]

    def _hints(self, path: Path) -> Hints:
        """What was said of a file in any of its roles."""
        options, is_clustering = self._options, path in self._paths
        roles = [role for role, other in self._roles.items() if other == path]
        has_own_options = not is_clustering and bool({"truth", "matrix"} & set(roles))
        given = _unprefixed(options, ("sheet",) if has_own_options else PER_FILE)
        for role in reversed(roles):  # So that an earlier role has the last word.
            given |= given_for(options, f"{role}_")
        columns = [name for role in roles if (name := self._columns.get(role))]
        if "coordinates" in roles:
            columns += self._axes
        if is_clustering:
            columns += options.columns or ()
        prefix = "" if is_clustering else f"{roles[0]}_"
        return Hints(**given, columns=tuple(columns), prefix=prefix)

    def _file(self, path: Path, keep: bool = True) -> LabelFile:
        if path in self._kept:
            return self._kept[path]
        hints = self._hints(path)
        file = LabelFile(read_grids(self.source(path), hints), hints, self._other_columns)
        if keep:
            self._kept[path] = file
        return file

    def _labels(self, role: str) -> Readings | None:
        path, column = self._roles[role], self._columns[role]
        return None if path is None else self._file(path).readings(column, f"--{role}-column")

    def _cuts(self) -> Any:
        from gpu_dfrb.data.hierarchies import cuts
        from gpu_dfrb.io.matrix_files import MatrixFile

        options, sizes = self._options, []
        if self._paths or options.linkage is None:
            raise InputError("Give either clustering files, or a --linkage with any --cuts.")
        for text in options.cuts or ():
            if not (ends := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text)):
                raise InputError(
                    f"--cuts takes numbers of clusters, such as 5 or 2-50, not {text!r}."
                )
            sizes.append(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
        hints = replace(Hints(**given_for(options, "")), layout="table", id_column=NO_IDS)
        rows = MatrixFile(self.source(options.linkage), hints).readings().alone()
        return cuts(rows.to_array(), chain(*sizes) if sizes else None)

    def clusterings(self) -> Any:
        if self._options.linkage or self._options.cuts or not self._paths:
            return self._cuts()
        options = self._options
        readers: dict[str, Callable[[], Any]] = {}
        patterns, unused = options.columns or [], set(options.columns or ())
        if options.totals and not options.contingency:
            raise InputError("--totals is for files of counts. Pass --contingency too.")
        for path, short_name in zip(self._paths, _short_names(self._paths), strict=True):
            if options.contingency:
                readers[short_name] = partial(self._contingency, path)
                continue
            picked: list[str] = []
            if patterns:
                file = self._file(path, keep=len(self._paths) <= _MOST_KEPT)
                unused -= {pattern for pattern in patterns if file.matching(pattern)}
                picked = self._picked(file)
            for name in picked:
                title = f"{short_name}:{name}" if len(self._paths) > 1 else name
                readers[title] = partial(self._read, path, name)
            if not picked:
                readers[short_name] = partial(self._read, path, None)
        if unused and not options.contingency:
            raise InputError(f"No column matches {min(unused)!r}. {path} has: {offer(file.names)}.")
        return OnDemand(readers)

    def _picked(self, file: LabelFile) -> list[str]:
        """The columns that --columns picks, in the file's order."""
        patterns = self._options.columns or ()
        found = dict.fromkeys(name for pattern in patterns for name in file.matching(pattern))
        wanted = [name for name in found if name not in self._other_columns or name in patterns]
        return sorted(wanted, key=lambda name: [*file.names, name].index(name))

    def _read(self, path: Path, column: str | None) -> Readings:
        file = self._file(path, keep=len(self._paths) == 1)
        if path == self._paths[0]:
            self._require_id_column(file)
        return file.readings(column, "--columns")

    def _require_id_column(self, first: LabelFile) -> None:
        """--id-column is for each table that has it, and some table must."""
        name, matrix = self._hints(self._paths[0]).usual_id_column, self._roles["matrix"]
        if name is None or any(file.has(name) for file in (first, *self._kept.values())):
            return
        others = [*self._paths[1:], *([matrix] if matrix else [])]
        for path in others:
            with suppress(InputError):
                if self._file(path, keep=False).has(name):
                    return
        first.grids[0].find(name)

    def _contingency(self, path: Path) -> Any:
        from gpu_dfrb.io.count_files import read_counts
        from gpu_dfrb.targets.tabulated import ContingencyTable

        options, source = self._options, self.source(path)
        hints = replace(Hints(**given_for(options, "")), layout="table")
        values, how_read = read_counts(source, hints, options.totals, options.matrix_key)
        return ContingencyTable(values.T if options.transpose else values, source.name, how_read)

    def matrix(self) -> Readings | None:
        options, path = self._options, self._roles["matrix"]
        if path is None:
            return None
        source, row_ids = self.source(path), options.row_ids and self.source(options.row_ids)
        if not self._holds_labels(path) or format_of(source) in ("hdf5", "npz", "matlab"):
            return matrix_file(options, source, self._hints(path), row_ids=row_ids).readings()
        file = self._file(path)
        labels = self._picked(file) if path in self._paths else []
        if path in self._paths and not labels and not options.text_column:
            raise InputError(
                f"{path} holds both the matrix and clusterings. Name those with --columns."
            )
        for role, readings in (("truth", self.truth), ("strata", self.strata)):
            if readings and self._roles[role] == path:
                labels += [
                    one.items.origin.label_column or "" for one in readings if one.items.origin
                ]
        table = matrix_file(options, source, self._hints(path), labels=labels, row_ids=row_ids)
        return table.readings(lambda: file.grids)

    def _holds_labels(self, path: Path) -> bool:
        return path in (*self._paths, self._roles["truth"], self._roles["strata"])

    def coordinates(self) -> Readings | None:
        """From a file, or from columns of the truth's table or else the clusterings'."""
        from gpu_dfrb.io.feature_tables import Wanted
        from gpu_dfrb.io.matrix_files import MatrixFile

        path, names = self._roles["coordinates"], self._axes
        if path is None:
            return None
        source, hints = self.source(path), replace(self._hints(path), layout="table")
        if format_of(source) == "hdf5" and not names:
            return MatrixFile(source, hints, key="spatial", noun="coordinate").readings()
        file = MatrixFile(
            source, hints, wanted=Wanted(names, takes_times=len(names) == 1), noun="coordinate"
        )
        if self._holds_labels(path):
            if not names:
                raise InputError(f"{path} holds labels too. Name the axes: --coordinates X,Y.")
            return file.of_grids(self._file(path).grids)
        readings = file.readings()
        if names:
            return readings
        found = min((one.value.column_names or () for one in readings.likely), key=len)
        if len(found) > 2 and not all(name.lower().endswith(("x", "y", "z")) for name in found):
            raise InputError(
                f"{path} has the columns of numbers {offer(list(found))}. "
                "Name the axes with --coordinates-columns X,Y."
            )
        return readings

    def graph(self) -> Any:
        if self._options.graph is None:
            return None
        from gpu_dfrb.io.pair_files import graph_in

        return graph_in(self._square_file("graph"))

    def distances(self) -> Any:
        if (path := self._options.distances) is None:
            return None
        from gpu_dfrb.io.pair_files import mapped_distances, square_in

        mapped = None if self._options.row_ids else mapped_distances(path)
        return mapped or square_in(self._square_file("distances"), "distances")

    def _square_file(self, role: str) -> Any:
        """--matrix-key and --row-ids are for it, unless there is a --matrix."""
        from gpu_dfrb.io.matrix_files import MatrixFile

        options = self._options
        hints = Hints(**given_for(options, f"{role}_"), prefix=f"{role}_")
        file = MatrixFile(self.source(getattr(options, role)), hints)
        if self._roles["matrix"]:
            return file
        row_ids = options.row_ids and self.source(options.row_ids)
        return replace(file, key=options.matrix_key, row_ids=row_ids)

    def qrels(self) -> Any:
        from gpu_dfrb.io.qrel_files import qrels_in

        return self._options.qrels and qrels_in(self.source(self._options.qrels))


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's stem, or the folders that tell it from others with that stem."""
    names = [Path(name_of(path)).stem if str(path) != "-" else "stdin" for path in paths]
    for stem in [stem for stem, count in Counter(names).items() if count > 1]:
        clashing = [n for n, name in enumerate(names) if name == stem]
        shared = os.path.commonpath([os.path.abspath(paths[n].parent) for n in clashing])
        folders = [os.path.relpath(paths[n].parent, shared) for n in clashing]
        by_folder = len(set(folders)) == len(folders) and "." not in folders
        for n, folder in zip(clashing, folders, strict=True):
            names[n] = folder if by_folder else os.path.relpath(paths[n], shared)
    return names if len(set(names)) == len(names) else list(map(str, paths))
