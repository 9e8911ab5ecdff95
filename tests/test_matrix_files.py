import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

import gpu_dfrb as dfrb
from gpu_dfrb.io.sparse_text import read_cluto
from scoring_command import score_of

COUNTS = np.array([[1, 0, 2], [0, 0, 0], [0, 3, 0], [4, 0, 5.5], [1, 1, 0]])
CLUTO = "5 3 7\n1 1 3 2\n\n2 3\n3 5.5 1 4\n1 1 2 1\n"


def dense(path, **options):
    return sparse.csr_array(dfrb.read_matrix(path, **options).to_array()).toarray()


WRITERS = {
    "a.mtx": lambda path: io.mmwrite(path, sparse.coo_array(COUNTS)),
    "dense.mtx": lambda path: io.mmwrite(path, COUNTS),
    "a.npz": lambda path: sparse.save_npz(path, sparse.csc_array(COUNTS)),
    "dense.npz": lambda path: np.savez(path, anything=COUNTS),
    "a.npy": lambda path: np.save(path, np.asfortranarray(COUNTS.astype(">f4"))),
    "a.svm": lambda path: dump_svmlight_file(COUNTS, np.zeros(5), str(path), comment="made here"),
    "one_based.txt": lambda path: dump_svmlight_file(
        COUNTS, np.zeros(5), str(path), zero_based=False
    ),
    "cluto.mat": lambda path: path.write_text(CLUTO),
    "cluto.txt": lambda path: path.write_bytes(CLUTO.replace("\n", " \r\n").encode("utf-8-sig")),
    "dense.mat": lambda path: np.savetxt(path, COUNTS, header="5 3", comments=""),
    "matlab.mat": lambda path: io.savemat(
        path, {"fea": sparse.csc_array(COUNTS), "gnd": np.ones((5, 1))}
    ),
    "old.mat": lambda path: io.savemat(path, {"fea": COUNTS}, format="4"),
    "a.csv": lambda path: np.savetxt(path, COUNTS, delimiter=","),
    "savetxt.txt": lambda path: np.savetxt(path, COUNTS),
    "pandas.csv": lambda path: pd.DataFrame(COUNTS).to_csv(path),
    "no_index.csv": lambda path: pd.DataFrame(COUNTS).to_csv(path, index=False),
    "excel.csv": lambda path: pd.DataFrame(COUNTS, [*"vwxyz"], [*"abc"]).to_csv(
        path, sep=";", decimal=","
    ),
    "a.parquet": lambda path: pd.DataFrame(COUNTS, columns=[*"abc"]).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    assert_array_equal(dense(tmp_path / name), COUNTS)
    assert_array_equal(dense(tmp_path / f"{name}.gz", transpose=True), COUNTS.T)


@pytest.mark.parametrize(
    "name", ["a.mtx", "a.npz", "a.npy", "cluto.mat", "matlab.mat", "dense.mat"]
)
def test_a_file_that_is_cut_off_is_refused(tmp_path, name):
    WRITERS[name](tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(dfrb.InputError, match=name):
        dfrb.read_matrix(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mat", CLUTO.replace("2 3\n", "2 x\n"), "line 4: 'x' is not a number"),
        ("a.mat", CLUTO.replace("2 3\n", "9 3\n"), "line 4: 9 is not a column"),
        ("a.mat", CLUTO.replace("2 3\n", "2\n"), "line 4: a column has no value"),
        ("a.mat", CLUTO + "1 1\n", "line 7: line 1 declares only 5 rows"),
        ("a.mat", "2000000000 3 1\n1 1\n", "claims 2,000,000,000 x 3"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n3 1 1\n", "Line 4"),
        (
            "a.mtx",
            "%%MatrixMarket matrix coordinate real general\n2000000000 9 1\n1 1 1\n",
            "claims",
        ),
        ("a.mtx", "%%MatrixMarket matrix array real general\n90000 90000\n1\n", "claims"),
        ("a.svm", "0 1:1\n0 2:1\n0 1:x\n", "line 3"),
        ("a.csv", "a,b\n1,2\n3,\n", "row 2 of the data, under 'b'"),
    ],
)
def test_damage_is_placed(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(dfrb.InputError, match=message):
        dfrb.read_matrix(tmp_path / name)


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    np.save(tmp_path / "a.npy", np.array([[Trap()]]))
    np.savez(tmp_path / "a.npz", x=np.array([[Trap()]]))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(Trap()))
    for name in ("a.npy", "a.npz", "b.npz"):
        for reader in (dfrb.read_matrix, dfrb.read_labels, dfrb.load):
            with pytest.raises(dfrb.InputError):
                reader(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@given(
    arrays(np.int8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-1, 2)),
    st.booleans(),
)
def test_any_cluto_file_reads_back(matrix, stripped):
    lines = [" ".join(f"{c + 1} {row[c]}" for c in np.flatnonzero(row)) for row in matrix]
    text = "\n".join([f"{len(matrix)} {matrix.shape[1]} {np.count_nonzero(matrix)}", *lines, ""])
    assert_array_equal(read_cluto("text", text.rstrip() if stripped else text).toarray(), matrix)


def rmse_of(cli, *arguments):
    return score_of(cli, *arguments, "-m", "rmse")


def test_rows_find_their_items(cli):
    import anndata

    anndata.settings.allow_write_nullable_strings = True
    labels, ids = [0, 0, 1, 1, 0], list("vwxyz")
    expected = approx(dfrb.evaluate(None, labels, X=COUNTS)["rmse"].score)
    table = pd.DataFrame(COUNTS, pd.Index(ids, name="id"), [*"abc"])
    table.to_csv("points.csv")
    table.assign(k=labels).to_csv("both.csv")
    table.assign(k=labels)[["k"]][::-1].to_csv("backward.csv")
    table.assign(k=labels)[["k"]].to_csv("forward.csv")
    np.save("turned.npy", COUNTS.T)
    Path("ids.txt").write_text("\n".join(ids))
    observations = table.assign(k=labels)[["k"]]
    anndata.AnnData(sparse.csr_matrix(COUNTS), observations, obsm={"X_pca": 2 * COUNTS}).write_h5ad(
        "a.h5ad"
    )
    assert rmse_of(cli, "backward.csv", "--matrix", "points.csv") == expected
    assert rmse_of(cli, "both.csv", "--columns", "k", "--matrix", "both.csv") == expected
    assert (
        rmse_of(
            cli, "backward.csv", "--matrix", "turned.npy", "--transpose", "--row-ids", "ids.txt"
        )
        == expected
    )
    assert rmse_of(cli, "backward.csv", "--matrix", "a.h5ad") == expected
    assert rmse_of(cli, "a.h5ad", "--matrix", "a.h5ad", "--matrix-key", "X_pca") / 2 == expected
    assert "--transpose" in cli("score", "forward.csv", "--matrix", "turned.npy")[2]
    assert (
        "--row-ids"
        in cli("score", "forward.csv", "backward.csv", "--matrix", "turned.npy", "--transpose")[2]
    )


@pytest.mark.parametrize("suffix", [".mtx", ".npz", ".npy", ".svm", ".csv"])
def test_the_weight_command(cli, suffix):
    Path("counts.mat").write_text(CLUTO)
    Path("k.txt").write_text("0.1\n0.2\n0.3\n0.4\n0.5\n")
    assert (
        cli(
            "weight", "counts.mat", "--weighting", "c:idf:l2", "--k", "k.txt", "-o", f"out{suffix}"
        )[0]
        == 0
    )
    expected = dfrb.weight(
        COUNTS, local="c", global_weight="idf", norm="l2", k=np.arange(1, 6) / 10
    )
    assert_allclose(dense(f"out{suffix}"), expected)


def test_raw_text(cli):
    texts = ["red apple,\nred pie", "green apple", "green apple", ""]
    table = pd.DataFrame({"text": texts, "topic": [*"aabb"]})
    table.to_csv("a.csv", index=False)
    table.to_json("a.jsonl", orient="records", lines=True)
    counts = np.array([[1, 0, 1, 2], [1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]])
    for name in ("a.csv", "a.jsonl"):
        assert_array_equal(dense(name, text_column="text"), counts)
        assert rmse_of(cli, name, "--text-column", "text") == approx(
            dfrb.evaluate(None, table.topic, X=counts)["rmse"].score
        )
    cli(
        "weight",
        "a.csv",
        "--text-column",
        "text",
        "--weighting",
        "b",
        "-o",
        "w.npz",
        "--terms",
        "terms.txt",
    )
    assert Path("terms.txt").read_text().split() == ["apple", "green", "pie", "red"]


def test_real_commands(cli, data):
    classic4 = data / "classic4/classes.txt", "--matrix", data / "classic4/docbyterm.mat"
    assert rmse_of(cli, *classic4, "--weighting", "l:idf:l2") == approx(0.981349163, abs=1e-9)
    assert (
        0.8
        < rmse_of(
            cli, data / "banking77/test.csv", "--text-column", "text", "--weighting", "l:idf:l2"
        )
        < 0.95
    )


def test_qrels_files(tmp_path):
    path, labels = tmp_path / "qrels", {"a": 0, "b": 0, "c": 1}
    for text in (
        "1 0 a 1\r\n1 0 b 2\r\n\r\n1 0 c 0\r\n",
        "query-id\tcorpus-id\tscore\n1\ta\t1\n1\tb\t1\n",
    ):
        path.write_text(text)
        assert dfrb.evaluate(None, labels, qrels=dfrb.read_qrels(path))["nccg"].score == 1
    path.write_text("1 0 a 1\n1 0 b\n")
    with pytest.raises(dfrb.InputError, match="line 2"):
        dfrb.read_qrels(path)
