"""AnnData files, and Cell Ranger's folders and .h5 files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa

from gpu_dfrb.data import arrow
from gpu_dfrb.errors import InputError
from gpu_dfrb.io import sparse_text
from gpu_dfrb.io.formats import not_read
from gpu_dfrb.io.grid import Grid, GridColumn
from gpu_dfrb.io.sources import Source, name_of, open_source, reading


class SingleCellData(NamedTuple):
    """A matrix with a row for each cell."""

    values: Any
    barcodes: Grid
    genes: list[str] | None
    detail: str


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    try:
        import anndata  # noqa: F401
        import h5py
    except ImportError:
        raise InputError(
            f"Reading {source.name} needs AnnData. Install this package with the extra h5ad."
        ) from None
    with (
        reading(source.name, "an AnnData or Cell Ranger file"),
        warnings.catch_warnings(action="ignore"),  # About old layouts and repeated names.
        h5py.File(source.path, "r") as file,
    ):
        yield file


def _other_hdf5(source: Source) -> InputError:
    return not_read(
        source.name,
        "an HDF5 file from neither AnnData nor Cell Ranger",
        "Save the data as .h5ad, .npy or Parquet",
    )


def _element(source: Source, file: Any, place: str) -> Any:
    """Only anndata's reader of whole files knows the layouts from before 0.8."""
    import anndata

    if "encoding-type" in file.attrs:
        return anndata.io.read_elem(file[place])
    part, _, key = place.partition("/")
    found = getattr(
        anndata.read_h5ad(source.path, backed=None if part in ("X", "layers") else "r"), part
    )
    return found[key] if key else found


def _grid_of_frame(name: str, frame: Any) -> Grid:
    ids = arrow.strings(list(map(str, frame.index)))
    names, arrays = list(map(str, frame.columns)), [pa.array(cells) for _, cells in frame.items()]
    if arrays and ids.to_pylist() == list(map(str, range(len(frame)))):
        return Grid.of(name, names, arrays, implied_index=GridColumn(name, "", ids))
    return Grid.of(name, ["", *names], [ids, *arrays])


def read_observations(source: Source) -> Grid:
    with _opened(source) as file:
        if "obs" in file:
            return _grid_of_frame(source.name, _element(source, file, "obs"))
        if _ranger_groups(file):
            raise _no_labels(source)
        raise _other_hdf5(source)


def _no_labels(source: Source) -> InputError:
    return InputError(f"{source.name} holds a matrix and no labels. Name a file of labels.")


def _ranger_groups(file: Any) -> list[str]:
    """Version 3 has one, named matrix. Earlier versions have one for each genome."""
    parts = {"data", "indices", "indptr", "shape", "barcodes"}
    return [name for name, group in file.items() if hasattr(group, "keys") and parts <= set(group)]


def read_hdf5_matrix(source: Source, choose: Any) -> SingleCellData:
    """``choose`` takes the names of the file's matrices and the usual one, and picks."""
    with _opened(source) as file:
        if "obs" in file:
            places = {"X": "X"} if "X" in file else {}
            for part in (file[name] for name in ("layers", "obsp", "obsm") if name in file):
                names = part if hasattr(part, "keys") else part.dtype.names
                places = {name: f"{part.name[1:]}/{name}" for name in names} | places
            key = choose(list(places), "X")
            barcodes = _grid_of_frame(source.name, _element(source, file, "obs"))
            genes = None
            if "var" in file and not places[key].startswith("obs"):
                genes = list(map(str, _element(source, file, "var").index))
            return SingleCellData(_element(source, file, places[key]), barcodes, genes, repr(key))
        if not (groups := _ranger_groups(file)):
            raise _other_hdf5(source)
        from scipy.sparse import csr_array

        group = file[choose(groups, None)]
        arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        genes = list(group["features/id" if "features" in group else "genes"].asstr()[:])
        values = csr_array(arrays, shape=tuple(group["shape"][:][::-1]))
        return _ranger_cells(source.name, values, list(group["barcodes"].asstr()[:]), genes)


def read_ranger_folder(source: Source) -> SingleCellData:
    assert source.path is not None
    paths = sorted(source.path.iterdir())

    def part(*endings: str) -> Source:
        found = [one for one in paths if name_of(one).endswith(endings) and one.name[0] != "."]
        if len({name_of(one) for one in found}) != 1:
            raise InputError(
                f"{source.name} is a folder with {len(found) or 'no'} files named {endings[0]}. "
                "Name a file, or a Cell Ranger folder such as filtered_feature_bc_matrix."
            )
        return open_source(found[0], source.encoding)

    def first_cells(file: Source) -> list[str]:
        return [line.split("\t")[0].strip() for line in file.text.split("\n") if line.strip()]

    counts = part("matrix.mtx")
    barcodes, genes = (
        first_cells(part("barcodes.tsv")),
        first_cells(part("features.tsv", "genes.tsv")),
    )
    return _ranger_cells(source.name, sparse_text.read_matrix_market(counts).T, barcodes, genes)


def _ranger_cells(name: str, values: Any, barcodes: list[str], genes: list[str]) -> SingleCellData:
    if values.shape != (len(barcodes), len(genes)):
        raise InputError(
            f"{name} lists {len(barcodes):,} barcodes and {len(genes):,} features, but its matrix "
            f"has {values.shape[0]:,} and {values.shape[1]:,}. Take all three files from one run."
        )
    grid = Grid.of(name, ["barcodes"], [arrow.strings(barcodes)])
    return SingleCellData(values, grid, genes, "Cell Ranger's counts")
