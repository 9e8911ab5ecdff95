"""Graphs and distances as people hold and save them, and what is wrong with some."""

import anndata
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import io, sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.neighbors import kneighbors_graph

import gpu_dfrb as dfrb
from pair_cases import EDGES, POINTS, PRED, WEIGHTED
from scoring_command import score_of
from workloads import embeddings, term_counts

NAMES = [f"n{n}" for n in range(9)]
BY_NAME = pd.Series(PRED, NAMES)[::-1]
GRAPH = nx.empty_graph(9)
GRAPH.add_weighted_edges_from(WEIGHTED)
NAMED = nx.relabel_nodes(GRAPH, dict(enumerate(NAMES)))
MATRIX, FRAME = nx.to_scipy_sparse_array(GRAPH), nx.to_pandas_edgelist(NAMED)
SQUARE = squareform(pdist(POINTS, "cityblock"))
TABLE = pd.DataFrame(SQUARE, NAMES, NAMES)
MODULARITY, R_SQUARED = 0.49125, 0.8994621767
MISSPELT = TABLE.rename(columns={"n3": "m3"}).iloc[:, ::-1]


def first_score(labels=PRED, **data):
    return next(iter(dfrb.evaluate(None, labels, n_shuffles=2, **data).values())).score


def cells():
    obsp = {"connectivities": sparse.csr_matrix(MATRIX, dtype="f4"), "distances": SQUARE}
    return anndata.AnnData(POINTS, pd.DataFrame({"found": PRED}, NAMES), obsp=obsp)


def changed(matrix, row, column, value):
    matrix = matrix.astype(float)
    matrix[row, column] = value
    return matrix


@pytest.mark.parametrize(
    ("labels", "graph"),
    [
        (PRED, MATRIX.tocoo()),
        (PRED, sparse.csc_matrix(MATRIX, dtype=np.uint8)),
        (PRED, MATRIX.toarray()),
        (PRED, GRAPH),
        (PRED, igraph.Graph(EDGES, edge_attrs={"weight": [edge[2] for edge in WEIGHTED]})),
        (PRED, WEIGHTED + [(b, a, weight) for a, b, weight in WEIGHTED[:5]] + WEIGHTED[:2]),
        (dict(enumerate(PRED)), nx.MultiGraph([*GRAPH.edges(data=True)] * 2)),
        (PRED, GRAPH.edges(data=True)),
        (BY_NAME, NAMED),
        (BY_NAME, FRAME[["weight", "target", "source"]]),
        (BY_NAME, nx.to_pandas_adjacency(NAMED)[NAMES[::-1]]),
        (BY_NAME, cells()),
    ],
)
def test_graphs_in_memory(labels, graph):
    assert first_score(labels, graph=graph) == approx(MODULARITY)


def test_distances_in_memory():
    for data in (TABLE, TABLE.reset_index(drop=True), TABLE[NAMES[::-1]], cells()):
        assert first_score(BY_NAME, distances=data) == approx(R_SQUARED)
    assert first_score(distances=squareform(SQUARE).tolist()) == approx(R_SQUARED)


def test_scikit_bios_matrix():
    matrix = pytest.importorskip("skbio").DistanceMatrix(SQUARE, NAMES)
    assert first_score(BY_NAME, distances=matrix) == approx(R_SQUARED)


def test_arrays_on_a_card(gpu):
    from benchmarks.gpu import Gpu

    assert first_score(graph=Gpu().sparse(MATRIX.astype(float))) == approx(MODULARITY)
    assert first_score(distances=gpu.xp.asarray(SQUARE)) == approx(R_SQUARED)


def test_nodes_with_no_edges_count():
    found = dfrb.evaluate(None, [*PRED, 0, 1], graph=EDGES, method="exact")["edge_coverage"]
    assert (found.n_items, found.baseline_mean) == (11, approx((20 + 12 + 2) / 110))


def test_a_one_sided_matrix_asks_and_a_lopsided_one_says():
    with pytest.raises(dfrb.InputError, match="one side of its diagonal"):
        first_score(graph=sparse.triu(MATRIX))
    assert first_score(graph=sparse.triu(MATRIX), directed=False) == approx(MODULARITY)
    assert "taken as directed" in repr(dfrb.evaluate(None, PRED, graph=kneighbors_graph(POINTS, 3)))


def test_what_a_list_of_edges_says_is_heeded_or_noted():
    gephi = FRAME.assign(Type="Directed")
    assert first_score(BY_NAME, graph=gephi) == first_score(BY_NAME, graph=FRAME, directed=True)
    assert "2 repeated edges" in repr(dfrb.evaluate(None, PRED, graph=EDGES + EDGES[:2]))
    assert "weighted=True" in repr(dfrb.enrichment(PRED, graph=WEIGHTED))


ONE_BASED = np.array(WEIGHTED) + np.array([1, 1, 0])
GRAPH_FILES = {
    "pandas.csv": (True, FRAME.to_csv),
    "plain.tsv": (True, lambda p: FRAME.to_csv(p, sep="\t", index=False, header=False)),
    "german.csv": (True, lambda p: FRAME.astype({"weight": float}).to_csv(p, sep=";", decimal=",")),
    "renamed.csv": (True, lambda p: FRAME.set_axis(["a", "b", "weight"], axis=1).to_csv(p)),
    "edges.parquet": (True, FRAME.to_parquet),
    "networkx.txt": (True, lambda p: nx.write_edgelist(NAMED, p)),
    "networkx.gz": (False, lambda p: nx.write_weighted_edgelist(GRAPH, p)),
    "adjacency.csv": (True, nx.to_pandas_adjacency(NAMED).to_csv),
    "no-index.csv": (True, lambda p: nx.to_pandas_adjacency(NAMED).to_csv(p, index=False)),
    "cells.h5ad": (True, lambda p: cells().write_h5ad(p)),
    "savetxt.txt": (False, lambda p: np.savetxt(p, WEIGHTED)),
    "snap.txt": (False, lambda p: np.savetxt(p, ONE_BASED, "%d", "\t", header="A graph\nNodes: 9")),
    "unnamed.csv": (False, lambda p: pd.DataFrame(WEIGHTED).to_csv(p)),
    "graph.mtx": (False, lambda p: io.mmwrite(p, MATRIX, symmetry="symmetric")),
    "graph.npz": (False, lambda p: sparse.save_npz(p, MATRIX)),
}
DISTANCE_FILES = {
    "qiime.tsv": (True, lambda p: TABLE.to_csv(p, sep="\t")),
    "turned.csv": (True, TABLE[NAMES[::-1]].to_csv),
    "headed.csv": (True, lambda p: TABLE.to_csv(p, index=False)),
    "r.txt": (True, lambda p: TABLE.to_csv(p, sep=" ", index_label=False, quoting=2)),
    "counted.csv": (False, pd.DataFrame(SQUARE).to_csv),
    "bare.txt": (False, lambda p: np.savetxt(p, SQUARE)),
    "square.npy": (False, lambda p: np.save(p, SQUARE)),
    "condensed.npy": (False, lambda p: np.save(p, squareform(SQUARE))),
}


@pytest.mark.parametrize("name", [*GRAPH_FILES, *DISTANCE_FILES])
def test_files(tmp_path, cli, name):
    has_ids, save = (GRAPH_FILES | DISTANCE_FILES)[name]
    role, expected = ("graph", MODULARITY) if name in GRAPH_FILES else ("distances", R_SQUARED)
    path, found = tmp_path / name, tmp_path / "found.csv"
    save(path)
    if has_ids:
        BY_NAME.rename("cluster").to_csv(found)
    else:
        np.savetxt(found, PRED, "%d")
    more = [] if has_ids else ["--header", "no"]
    assert score_of(cli, found, f"--{role}", path, *more) == approx(expected)
    data = {role: getattr(dfrb, f"read_{role}")(path)}
    assert first_score(BY_NAME if has_ids else PRED, **data) == approx(expected)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda table, order: table.iloc[:, order],
        lambda table, order: table.iloc[order],
        lambda table, order: table.iloc[order, order].reset_index(drop=True),
        lambda table, order: table.iloc[order, order].set_axis(range(9), axis=1),
        lambda table, order: table.iloc[order, order].set_axis(table.index),
    ],
    ids=["columns moved", "rows moved", "rows count", "columns count", "rows count as ids do"],
)
def test_numbered_tables_in_another_order(cli, arrange, first):
    ids, order = np.arange(9) + first, [4, 0, 7, 2, 8, 1, 3, 6, 5]
    labels = pd.Series(PRED, pd.Index(ids, name="id"), name="cluster")
    labels.to_csv("found.csv")
    for role, values, expected in (
        ("graph", MATRIX.toarray(), MODULARITY),
        ("distances", SQUARE, R_SQUARED),
    ):
        table = arrange(pd.DataFrame(values, ids, ids), order)
        assert first_score(labels, **{role: table}) == approx(expected)
        table.to_csv("table.csv")
        assert score_of(cli, "found.csv", f"--{role}", "table.csv") == approx(expected)


@pytest.mark.parametrize("order", [slice(None), [4, 0, 7, 2, 8, 1, 3, 6, 5]])
@pytest.mark.parametrize(
    ("of_rows", "of_columns"), [("s-{}", "s.{}"), ("1{}", "X1{}"), ("s{}", "S{}"), ("1{}", "001{}")]
)
def test_mangled_column_names(order, of_rows, of_columns):
    rows, columns = ([form.format(n) for n in range(9)] for form in (of_rows, of_columns))
    table = pd.DataFrame(MATRIX.toarray(), rows, columns).iloc[order]
    assert first_score(pd.Series(PRED, rows), graph=table) == approx(MODULARITY)


def test_other_column_names_stand_only_if_that_is_symmetric():
    table = pd.DataFrame(MATRIX.toarray(), NAMES, list("klmnopqrs"))
    assert first_score(BY_NAME, graph=table) == approx(MODULARITY)
    with pytest.raises(dfrb.InputError, match="row 'n8' but no column of that name"):
        first_score(BY_NAME, graph=table[::-1])


def test_rs_short_header_in_another_order(tmp_path):
    TABLE[::-1].to_csv(path := tmp_path / "table.txt", sep=" ", index_label=False)
    assert first_score(BY_NAME, distances=dfrb.read_distances(path)) == approx(R_SQUARED)


@pytest.mark.parametrize("kind", [float, object])
def test_whole_numbers_of_any_type_match_text_ids(kind):
    edges = pd.DataFrame(np.array(WEIGHTED, kind), columns=["source", "target", "weight"])
    labels = pd.Series(PRED, list(map(str, range(9))))[::-1]
    assert first_score(labels, graph=edges) == approx(MODULARITY)


def test_the_other_commands(cli):
    cells().write_h5ad("cells.h5ad")
    for words, expected in (
        ("enrich --graph cells.h5ad --report page.html", "Exact baselines"),
        ("enrich --graph cells.h5ad --shuffles 99 --weighted", "adjusted p"),
        ("clusters --graph cells.h5ad", "conductance"),
        ("clusters --distances cells.h5ad", "mean_distance"),
        ("study --graph cells.h5ad --resolution 2 --shuffles 100", "modularity"),
    ):
        status, out, _ = cli(*words.split(), "cells.h5ad", "--columns", "found")
        assert status == 0 and expected in out


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"graph": POINTS}, "9 x 2, and must be square"),
        ({"graph": changed(MATRIX, 1, 2, -1)}, "-1.0 at row 1, column 2"),
        ({"graph": changed(MATRIX, 1, 2, np.nan)}, "nan at row 1, column 2"),
        ({"graph": MATRIX * 0}, "no edges"),
        ({"graph": [*WEIGHTED, (0, 8, np.inf)]}, "inf on edge 13, from 0 to 8"),
        ({"graph": [*WEIGHTED, (0, 1, 5)]}, "repeats edge 13"),
        ({"graph": [*WEIGHTED, (1, 0, 5)]}, "1.0 at row 0, column 1, and 5.0 the other way"),
        ({"graph": [*EDGES, (3, 9)]}, "node 9 in edge 13.* run from 0 to 8"),
        ({"graph": FRAME}, "has no ids"),
        ({"graph": FRAME, "labels": BY_NAME[1:]}, "node 'n8' in edge 12"),
        ({"graph": nx.Graph(EDGES[::-1])}, "numbers that are not in order"),
        ({"graph": nx.relabel_nodes(nx.Graph(EDGES[::-1]), str)}, "numbers that are not in order"),
        ({"graph": pd.DataFrame(EDGES[:6], columns=["a", "b"]).reset_index()}, "Name one source"),
        ({"graph": pd.DataFrame(np.c_[:6, EDGES[:6]])}, "could number its rows"),
        ({"graph": nx.MultiGraph(EDGES).edges}, "multigraph's keys"),
        ({"graph": [*EDGES, (3, None)]}, "Edge 13 of graph has no target"),
        (
            {"graph": pd.DataFrame(np.triu(SQUARE)).iloc[:, ::-1]},
            "rows could be ids or mere positions",
        ),
        ({"graph": MISSPELT, "labels": BY_NAME}, "row 'n3' but no column of that name"),
        ({"graph": "edges.csv"}, "read_graph"),
        ({"graph": EDGES, "resolution": -1}, "resolution must be"),
        ({"distances": SQUARE[:, :8]}, "must be square"),
        ({"distances": np.ones(35)}, "not one for each pair"),
        ({"distances": changed(SQUARE, 2, 5, 9)}, "not symmetric.* row [25], column [25]"),
        ({"distances": changed(SQUARE, 2, 5, -1)}, "-1.0 at row 2, column 5"),
        ({"distances": np.r_[1, np.nan, np.ones(34)]}, "nan at row 0, column 2"),
        ({"distances": TABLE + 1}, "row 'n0', column 'n0'.* similarities"),
        ({"distances": MATRIX, "measures": "anosim"}, "every two items"),
        ({"distances": SQUARE, "measures": "lisi"}, "nearest neighbours"),
        ({"distances": MATRIX, "perplexity": 30}, "needs more neighbours"),
        ({"distances": SQUARE, "X": POINTS, "measures": "silhouette"}, "only one of them"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(dfrb.InputError, match=message):
        first_score(**data)


def test_a_file_that_could_count_from_0_or_1(tmp_path):
    (tmp_path / "edges.txt").write_text("1 2\n2 3\n4 5\n")
    with pytest.raises(dfrb.InputError, match="counts from 0 or from 1"):
        first_score(graph=dfrb.read_graph(tmp_path / "edges.txt"))


def test_pairs_are_not_scored_as_features():
    rows, labels = embeddings(200, 4), np.arange(200) % 3
    near = kneighbors_graph(rows, 8, include_self=True)
    cases = [(near, "graph="), (near + near.T, "graph="), (squareform(pdist(rows)), "distances=")]
    for matrix, way in cases:
        with pytest.raises(dfrb.InputError, match=f"Pass it as {way}.*as_features=True"):
            first_score(labels, X=matrix)
        assert first_score(labels, X=matrix, as_features=True) > 0
    for features in (np.eye(200), sparse.eye(200), term_counts(200, 200, 8), embeddings(200, 200)):
        assert first_score(labels, X=features) > 0


@pytest.mark.parametrize("name", ["a.adjlist", "a.gml"])
def test_other_formats_of_graph_are_named(tmp_path, name):
    (tmp_path / name).write_text("0 1 2\n1 0 2\n2 0 1\n")  # It could pass for weighted edges.
    with pytest.raises(dfrb.InputError, match="Save its edges"):
        dfrb.read_graph(tmp_path / name)
