"""Archives, and the files of other libraries and instruments."""

import gzip
import pickle
import sqlite3
import tarfile
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from scipy import io, sparse

import gpu_dfrb as dfrb
from scoring_command import score_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABELS, IDS = np.array([4, 4, 7, 7, 7, 9]), [f"AC{n}-1" for n in range(6)]
COUNTS = np.array([[1, 0, 2], [2, 0, 2], [0, 3, 0], [0, 4, 1], [0, 3, 3], [5, 5, 5]])
FRAME = pd.DataFrame({"barcode": IDS, "k": LABELS})
RMSE = approx(dfrb.evaluate(None, LABELS, X=COUNTS, n_shuffles=1)["rmse"].score)


@pytest.fixture
def score(cli):
    FRAME[::-1].to_csv("back.csv", index=False)
    np.savetxt("plain.txt", LABELS, "%d")
    return partial(score_of, cli)


def _zstd(path):
    with pa.output_stream(path, compression="zstd") as file:
        file.write(FRAME.to_csv(index=False).encode())


def _zip_from_a_mac(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("run/c.csv", FRAME.to_csv())
        archive.writestr("__MACOSX/run/._c.csv", b"\0")


WRITERS = {
    **{f"c.csv.{end}": FRAME.to_csv for end in ("zip", "bz2", "xz")},
    "c.csv.zst": _zstd,
    "c.zip": _zip_from_a_mac,
    "c.feather": FRAME.to_feather,
    "c.npz": lambda path: np.savez(path, ids=IDS, k=LABELS, X=COUNTS),
    "c.mat": lambda path: io.savemat(
        path, {"ids": np.array(IDS, object), "k": LABELS, "X": COUNTS}
    ),
    **{
        f"{orient}.json": lambda path, how=orient: FRAME.set_index("barcode").to_json(
            path, orient=how
        )
        for orient in ("columns", "index", "split", "table")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_labels(score, cli, name):
    WRITERS[name](name)
    assert score(name, "--truth", "back.csv", "-m", "ari") == 1
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) * 2 // 3])
    status, _, err = cli("score", name, "--truth", "back.csv")
    assert status == 2 and name in err


def test_one_file_holds_labels_and_matrix(score):
    np.savez("a.npz", k=LABELS, other=np.arange(3), X=COUNTS)
    io.savemat("a.mat", {"k": LABELS, "X": sparse.csc_array(COUNTS * 1.0)})
    for name in ("a.npz", "a.mat"):
        assert score(name, "--columns", "k", "--matrix", name) == RMSE


def test_a_vector_names_a_matrixs_rows(score, cli):
    np.savez("a.npz", X=COUNTS, names=IDS)
    np.save("a.npy", COUNTS)
    assert score("back.csv", "--matrix", "a.npz") == RMSE
    assert (
        "no column of ids" in cli("score", "back.csv", "--matrix=a.npy", "--matrix-id-column=n")[2]
    )


def test_merged_cells_stand_in_each_row(score):
    FRAME.set_index(["k", "barcode"]).assign(x=0.5).to_excel("a.xlsx", startrow=1, startcol=2)
    assert score("a.xlsx", "--columns", "k", "--truth", "back.csv", "-m", "ari") == 1


def test_matlabs_hidden_variables(score, monkeypatch):
    io.savemat("a.mat", {"X": COUNTS})
    hidden = {"__function_workspace__": np.ones((9, 9), np.uint8)}
    monkeypatch.setattr(io, "loadmat", lambda *_, **__: {"X": COUNTS} | hidden)
    assert score("plain.txt", "--matrix", "a.mat") == RMSE


def test_a_stored_range_is_an_index(score, cli):
    frame = pd.DataFrame({"k": LABELS})
    frame.to_parquet("fresh.parquet")
    frame[::-1].to_parquet("back.parquet")
    frame[::2].to_parquet("half.parquet")
    assert "--pair id" in cli("score", "back.parquet", "--truth", "fresh.parquet")[2]
    assert score("back.parquet", "--truth", "fresh.parquet", "--pair", "id") == 1
    assert score("fresh.parquet", "--truth", "half.parquet") == 1
    assert score("fresh.parquet", "--truth", "plain.txt") == 1


def test_a_column_of_vectors(score):
    table = FRAME.assign(embedding=list(COUNTS))
    table.to_parquet("a.parquet")
    table.to_json("a.jsonl", orient="records", lines=True)
    for name in ("a.parquet", "a.jsonl"):
        assert score("back.csv", "--matrix", name, "--ignore", "k") == RMSE
        assert score(name, "--columns", "k", "--matrix", name) == RMSE


@pytest.mark.parametrize(("genes", "end"), [("features", ".gz"), ("genes", "")])
def test_a_cell_ranger_folder(score, cli, genes, end):
    Path("run").mkdir()
    opener = gzip.open if end else open
    with opener(f"run/matrix.mtx{end}", "wb") as file:
        io.mmwrite(file, sparse.coo_array(COUNTS.T))
    for name, lines in (("barcodes", IDS), (genes, [f"G{n}\tg{n}" for n in range(3)])):
        with opener(f"run/{name}.tsv{end}", "wt") as file:
            file.write("\n".join(lines))
    assert score("back.csv", "--matrix", "run") == RMSE
    assert dfrb.read_matrix("run").column_names == ["G0", "G1", "G2"]
    assert (
        "one of the inputs"
        in cli("score", "back.csv", "--matrix", "run", "--save", f"run/matrix.mtx{end}")[2]
    )
    Path(f"run/barcodes.tsv{end}").unlink()
    assert "no files named barcodes.tsv" in cli("score", "back.csv", "--matrix", "run")[2]


@pytest.mark.parametrize(("group", "genes"), [("matrix", "features/id"), ("GRCh38", "genes")])
def test_a_cell_ranger_file(score, group, genes):
    columns = sparse.csc_array(COUNTS.T)
    with h5py.File("a.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"{group}/{name}"] = getattr(columns, name)
        file[f"{group}/barcodes"], file[f"{group}/{genes}"] = np.bytes_(IDS), np.bytes_([*"xyz"])
    assert score("back.csv", "--matrix", "a.h5") == RMSE


@pytest.mark.parametrize("names", [None, ["a", "a", "b", "b", "c", "c"]])
def test_anndata_with_no_useful_names(score, names):
    import anndata

    anndata.settings.allow_write_nullable_strings = True
    anndata.AnnData(COUNTS, pd.DataFrame({"k": LABELS}, names)).write_h5ad("a.h5ad")
    assert score("a.h5ad", "--matrix", "a.h5ad") == score("plain.txt", "--matrix", "a.h5ad") == RMSE
    assert score("a.h5ad", "--truth", "plain.txt") == 1


@pytest.mark.parametrize("version", ["0.6", "0.7"])
def test_old_anndata(score, version):
    codes, kinds = np.unique(LABELS, return_inverse=True)[1].astype("i1"), np.bytes_([*"xyz"])
    with h5py.File("a.h5ad", "w") as file:
        file["X"] = COUNTS.astype("f4")
        if version == "0.6":
            file["obs"] = np.rec.fromarrays([np.bytes_(IDS), codes], names="index,k")
            file["var"], file["uns/k_categories"] = np.rec.fromarrays([kinds], names="index"), kinds
        else:
            for part, index, order in (("obs", IDS, ["k"]), ("var", [*"xyz"], [])):
                file[f"{part}/_index"] = np.array(index, h5py.string_dtype())
                file[part].attrs.update(
                    {"_index": "_index", "column-order": np.array(order, h5py.string_dtype())}
                )
                file[part].attrs.update({"encoding-type": "dataframe", "encoding-version": "0.1.0"})
            file["obs/k"], file["obs/__categories/k"] = (
                codes,
                np.array([*"xyz"], h5py.string_dtype()),
            )
            file["obs/__categories/k"].attrs["ordered"] = False
            file["obs/k"].attrs["categories"] = file["obs/__categories/k"].ref
    assert score("a.h5ad", "--truth", "back.csv") == 1
    assert score("back.csv", "--matrix", "a.h5ad") == RMSE


def _tar(path):
    with tarfile.open(path, "w:gz") as archive:
        archive.add("plain.txt")


def _hdf5(path):
    with h5py.File(path, "w") as file:
        file["matrix"] = COUNTS


def _sqlite(path):
    database = sqlite3.connect(path)
    FRAME.to_sql("t", database)
    database.close()


@pytest.mark.parametrize(
    ("write", "what"),
    [
        (lambda path: path.write_bytes(pickle.dumps(FRAME)), "a Python pickle"),
        (lambda path: path.write_bytes(gzip.compress(b"X\n\0\0\0\3\0\4")), "an R data file"),
        (FRAME.to_stata, "a Stata file"),
        (FRAME.to_html, "XML or HTML"),
        (FRAME.to_orc, "an ORC file"),
        (_sqlite, "an SQLite database"),
        (_tar, "a tar archive"),
        (_hdf5, "an HDF5 file from neither"),
    ],
)
def test_a_format_that_is_not_read_is_named(score, write, what):
    write(Path("data"))
    for read in (dfrb.read_labels, dfrb.read_matrix):
        with pytest.raises(dfrb.InputError, match=f"data is {what}.* not read"):
            read("data")


@pytest.mark.parametrize("kind", ["int64", ">i4", "uint8", "uint64"])
@pytest.mark.parametrize("values", [[3, 0, 7], [100, -1, 5], [2**40, 1, 2**31]])
def test_integers_in_an_array_are_read_as_their_text_is(tmp_path, kind, values):
    labels = np.array([*values * 30_000, 9, *values, 8]).astype(kind)  # Some come late.
    np.save(tmp_path / "a.npy", labels)
    np.savetxt(tmp_path / "a.txt", labels, "%d")
    found, expected = (dfrb.read_labels(tmp_path / name) for name in ("a.npy", "a.txt"))
    assert found.values == expected.values and (found.codes == expected.codes).all()


def test_an_empty_array_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([], int))
    with pytest.raises(dfrb.InputError, match="holds no data"):
        dfrb.read_labels(tmp_path / "a.npy")
