"""Reading files, and encoding arrays."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer

import gpu_dfrb as dfrb
from benchmarks import Row, race
from gpu_dfrb.data.alignment import join
from gpu_dfrb.data.label_inputs import as_labels
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.labelled import LabelTarget
from workloads import embeddings, neighbour_graph, term_counts, zipf_labels


def _write_pair(folder: Path, n_items: int, suffix: str) -> list[Path]:
    rng, paths = (
        np.random.default_rng(0),
        [folder / f"{name}{suffix}" for name in ("truth", "found")],
    )
    ids = pc.binary_join_element_wise(
        "doc-", pa.array(rng.choice(10**9, n_items, replace=False)).cast(pa.string()), ""
    )
    for seed, path in enumerate(paths):
        table = pa.table(
            {"id": ids.take(rng.permutation(n_items)), "label": zipf_labels(n_items, 100, seed)}
        )
        if suffix in (".csv", ".txt"):
            options = {"delimiter": " ", "include_header": False} if suffix == ".txt" else {}
            csv.write_csv(table, path, csv.WriteOptions(quoting_style="none", **options))
        elif suffix == ".jsonl":
            table.to_pandas().to_json(path, orient="records", lines=True)
        else:
            getattr(table.to_pandas(), {".parquet": "to_parquet", ".xlsx": "to_excel"}[suffix])(
                path, index=False
            )
    return paths


def _read_and_join(paths: list[Path]) -> object:
    truth, found = map(dfrb.read_labels, paths)
    inputs = Inputs({"found": found}, Settings.of(labels_true=truth), None)
    return join(inputs.clustering("found"), inputs.given(LabelTarget).data.items)


def _label_rows(folder: Path) -> Iterator[Row]:
    readers = {
        ".csv": [pd.read_csv, partial(pd.read_csv, engine="pyarrow")],
        ".txt": [
            partial(pd.read_csv, sep=" ", names=["id", "label"], engine=e) for e in ("c", "pyarrow")
        ],
        ".parquet": [pd.read_parquet],
        ".jsonl": [partial(pd.read_json, lines=True, engine="pyarrow")],
        ".xlsx": [partial(pd.read_excel, engine="calamine")],
    }
    for suffix, n_items in (
        (".csv", 10**7),
        (".csv", 150_000),
        (".txt", 10**6),
        (".parquet", 10**6),
        (".jsonl", 10**6),
        (".xlsx", 50_000),
    ):
        paths = _write_pair(folder, n_items, suffix)
        peers = {
            f"pandas{' (pyarrow engine)' if n else ''} + `merge`": partial(
                lambda r, p: r(p[0]).merge(r(p[1]), on="id"), read, paths
            )
            for n, read in enumerate(readers[suffix])
        }
        yield race(
            f"Read and join two `{suffix}` files of {n_items:,} string ids",
            partial(_read_and_join, paths),
            peers,
        )


def _read_cluto_by_hand(path: Path) -> object:
    rows = [np.array(line.split(), float) for line in path.read_text().splitlines()[1:]]
    flat, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows)]) // 2
    return sparse.csr_array((flat[1::2], flat[::2].astype(np.int32) - 1, starts))


def _matrix_rows(folder: Path) -> Iterator[Row]:
    counts = term_counts(20_000, 10_000, 100)
    io.mmwrite(folder / "a.mtx", counts)
    dump_svmlight_file(counts, np.zeros(20_000), str(folder / "a.svm"))
    sparse.save_npz(folder / "a.npz", counts)
    np.savetxt(folder / "a.csv", embeddings(20_000, 128), "%.6f", ",")
    pd.DataFrame(counts[:1000].toarray()).add_prefix("term-").to_csv(folder / "wide.csv")
    by_row = list(
        zip(
            np.split(counts.indices, counts.indptr[1:-1]),
            np.split(counts.data, counts.indptr[1:-1]),
            strict=True,
        )
    )
    lines = (
        " ".join(f"{column + 1} {count}" for column, count in zip(*row, strict=True))
        for row in by_row
    )
    (folder / "a.mat").write_text("\n".join([f"20000 10000 {counts.nnz}", *lines, ""]))
    pd.DataFrame({"text": [" ".join(f"w{c}" for c in row[0]) for row in by_row]}).to_csv(
        folder / "text.csv"
    )
    for name, peer_name, peer in (
        ("a.mtx", "SciPy", lambda path: io.mmread(path, spmatrix=False).tocsr()),
        ("a.npz", "SciPy", sparse.load_npz),
        ("a.svm", "scikit-learn", load_svmlight_file),
        ("a.mat", "NumPy, line by line", _read_cluto_by_hand),
        (
            "a.csv",
            "pandas (pyarrow engine)",
            lambda path: pd.read_csv(path, header=None, engine="pyarrow").to_numpy(),
        ),
        ("wide.csv", "pandas", lambda path: pd.read_csv(path, index_col=0).to_numpy()),
        (
            "text.csv",
            "`CountVectorizer`",
            lambda path: CountVectorizer().fit_transform(pd.read_csv(path).text),
        ),
    ):
        ours = partial(
            dfrb.read_matrix, folder / name, text_column="text" if "text" in name else None
        )
        work = {"a.mat": "CLUTO", "text.csv": "raw text"}.get(name, f"`{Path(name).suffix}`")
        size = "1,000 rows and 10,000 columns" if name == "wide.csv" else "20,000 rows"
        yield race(
            f"Read a matrix of {size}: {work}", ours, {peer_name: partial(peer, folder / name)}
        )


def _modularity_by_hand(path: Path, labels: pd.Series) -> float:
    edges = pd.read_csv(path, engine="pyarrow")
    codes, nodes = pd.factorize(pd.concat([edges.source, edges.target]))
    ends = labels[nodes].to_numpy()[codes].reshape(2, -1)
    return np.mean(ends[0] == ends[1]) - ((np.bincount(ends.ravel()) / ends.size) ** 2).sum()


def _other_rows(folder: Path) -> Iterator[Row]:
    labels = pd.Series(zipf_labels(200_000, 25, 0), [f"node-{n}" for n in range(200_000)])
    sources, targets = sparse.triu(neighbour_graph(len(labels), 12)).nonzero()
    edges = pd.DataFrame({"source": labels.index[sources], "target": labels.index[targets]})
    edges.to_csv(path := folder / "edges.csv", index=False)
    yield race(
        f"Read {len(edges) / 1e6:.1f}M edges between string ids, and find the exact `modularity`",
        lambda: dfrb.evaluate(None, labels, graph=dfrb.read_graph(path), method="exact"),
        {"pandas + NumPy, no baseline": partial(_modularity_by_hand, path, labels)},
    )
    labels.to_json(folder / "a.json")
    yield race(
        "Read a `.json` object of 200,000 string ids",
        partial(dfrb.read_labels, folder / "a.json"),
        {"pandas": partial(pd.read_json, folder / "a.json", typ="series", convert_axes=False)},
    )


def rows() -> Iterator[Row]:
    labels = zipf_labels(10**7, 100, 0)
    for kind, data in (("integer", labels), ("categorical", pd.Series(labels).astype("category"))):
        yield race(
            f"Encode 10⁷ {kind} labels",
            partial(as_labels, data, ""),
            {"one pass: `sum`": labels.sum},
        )
    with tempfile.TemporaryDirectory() as folder:
        yield from _label_rows(Path(folder))
        yield from _matrix_rows(Path(folder))
        yield from _other_rows(Path(folder))
