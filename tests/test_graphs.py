"""Graph measures and enrichment, against NetworkX, enumeration and known values."""

from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import gpu_dfrb as dfrb
from pair_cases import EDGES, PRED, WEIGHTED, every_shuffle, figures, random_graph
from workloads import scores, zipf_labels

MEASURES = ["modularity", "edge_coverage", "conductance"]
both_kinds = pytest.mark.parametrize("directed", [False, True])


def by_networkx(matrix, labels, directed, resolution):
    graph = nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph if directed else nx.Graph)
    parts = [set(np.flatnonzero(labels == one).tolist()) for one in np.unique(labels)]
    plain = nx.MultiGraph()
    plain.add_nodes_from(graph)
    plain.add_edges_from(graph.edges(data=True))
    volumes = [nx.volume(plain, part, "weight") for part in parts]
    leaks = [
        nx.conductance(plain, part, weight="weight") if 0 < volume < sum(volumes) else 1.0
        for part, volume in zip(parts, volumes, strict=True)
    ]
    found = [nx.community.modularity(graph, parts, resolution=one) for one in (resolution, 0)]
    return [*found, np.mean(leaks)]


def edge_table(matrix, labels, weighted):
    dense = matrix.toarray() * (1 - np.eye(len(labels)))
    members = np.eye(labels.max() + 1)[labels]
    return members.T @ (dense if weighted else dense > 0) @ members


@both_kinds
@pytest.mark.parametrize("options", [{}, {"strata": np.arange(40) % 3}, {"memory_limit": 20_000}])
def test_every_shuffle_scores_as_in_networkx(backend, directed, options):
    matrix, labels = random_graph(40, directed), zipf_labels(40, 5, 1)
    options = options | {"n_shuffles": 5}
    found = scores(
        None, labels, graph=matrix, measures=MEASURES, resolution=0.7, backend=backend, **options
    )
    shuffled = dfrb.shuffles(labels, n_shuffles=5, strata=options.get("strata"))
    expected = [by_networkx(matrix, one, directed, 0.7) for one in (labels, *shuffled)]
    assert approx(np.array(expected), abs=1e-13) == found.T


@pytest.mark.parametrize("n_clusters", [2, 300, 70_000])
def test_many_shuffles_and_wide_labels(n_clusters):
    n_items = max(600, n_clusters + 5000)
    matrix = sparse.random_array((n_items, n_items), density=3 / n_items, rng=0, dtype=np.float32)
    labels = np.arange(n_items) % n_clusters
    options = {"graph": matrix + matrix.T, "measures": MEASURES, "n_shuffles": 70}
    found = [scores(None, labels, backend=name, **options) for name in ("numpy", "cpu")]
    assert found[0] == approx(found[1], abs=1e-12)


@pytest.mark.parametrize(
    ("edges", "measure", "resolution", "expected"),
    [
        (EDGES, "modularity", 1, (0.34375, -0.0877700617, 0.1074828893)),
        (WEIGHTED, "modularity", 1, (0.49125, -0.0857638889, 0.1364635334)),
        (WEIGHTED, "modularity", 0.5, (0.670625, 0.0960069444, 0.1368593248)),
        (EDGES, "edge_coverage", 1, (0.75, 0.2777777778, 0.1113588508)),
    ],
)
def test_known_values(edges, measure, resolution, expected):
    found = dfrb.evaluate(None, PRED, graph=edges, resolution=resolution, method="exact")
    assert figures(found[measure]) == approx(expected, abs=1e-9)


@both_kinds
@pytest.mark.parametrize("labels", [(0, 0, 0, 1, 1, 2, 2), (0, 0, 0, 0, 0, 1), (0, 0, 1)])
def test_exact_spread_by_enumeration(directed, labels):
    matrix = random_graph(len(labels), directed, 3, 0.8)
    options = {"graph": matrix, "directed": directed}
    found = dfrb.evaluate(None, labels, resolution=1.3, method="exact", **options)
    every = np.array([by_networkx(matrix, one, directed, 1.3) for one in every_shuffle(labels)])
    for name, values in zip(MEASURES[:2], every.T, strict=False):
        assert figures(found[name])[1:] == approx((values.mean(), values.std()), abs=1e-12)
    for weighted in (False, True):
        cells = dfrb.enrichment(labels, weighted=weighted, **options)
        tables = np.array([edge_table(matrix, one, weighted) for one in every_shuffle(labels)])
        assert cells.counts == approx(edge_table(matrix, np.array(labels), weighted))
        assert cells.table("baseline_mean") == approx(tables.mean(axis=0), abs=1e-12)
        assert cells.table("baseline_std") == approx(tables.std(axis=0), abs=1e-12)


def test_a_complete_graph_has_no_spread():
    graph = nx.complete_graph(9)
    found = dfrb.evaluate(None, PRED, graph=graph, method="exact")
    assert [(one.divergence, one.baseline_std) for one in found.values()] == [(0, 0)] * 2
    assert np.isnan(dfrb.enrichment(PRED, graph=graph).zscores).all()


def test_known_enrichment():
    found = dfrb.enrichment(PRED, graph=EDGES)
    assert found.counts.tolist() == [[10, 2, 0], [2, 6, 1], [0, 1, 2]]
    assert found.zscores[0] == approx([3.2107773061, -1.5491933385, -2.4279079147])
    assert found[0, 2].count == 0 and "Exact baselines" in repr(found)
    found = dfrb.enrichment(PRED, graph=EDGES, directed=True)
    assert found.zscores[1] == approx([-2, 2.7026556988, 0], abs=1e-9)
    assert (found[0, 1].count, found[1, 0].count) == (2, 0)


@both_kinds
@pytest.mark.parametrize("weighted", [False, True])
def test_enrichments_pvalues_count_the_shuffles(backend, directed, weighted):
    matrix, labels = random_graph(30, directed), np.arange(30) ** 2 % 7 // 2
    found = dfrb.enrichment(labels, graph=matrix, weighted=weighted, n_shuffles=70, backend=backend)
    tables = [edge_table(matrix, one, weighted) for one in dfrb.shuffles(labels, n_shuffles=70)]
    gaps = np.array(tables) - edge_table(matrix, labels, weighted)
    tail = np.minimum((gaps >= -1e-9).sum(axis=0), (gaps <= 1e-9).sum(axis=0))
    assert found.table("pvalue") == approx(np.minimum(1, 2 * (1 + tail) / 71))
    assert (found.table("pvalue_adjusted") >= found.table("pvalue")).all()


def test_strata_keep_slides_apart():
    """Each slide has its own clusters, which are scattered over it."""
    slides, rng = np.arange(400) // 200, np.random.default_rng(0)
    labels = 2 * slides + rng.integers(2, size=400)
    matrix = sparse.block_diag([random_graph(200, False, n, 0.05) for n in (0, 1)], "csr")
    assert dfrb.enrichment(labels, graph=matrix).zscores[0, 1] > 5
    exact = dfrb.enrichment(labels, graph=matrix, strata=slides)
    assert np.nanmax(np.abs(exact.zscores)) < 3 and exact[0, 1].method == "exact"
    shuffled = dfrb.shuffles(labels, n_shuffles=1500, strata=slides)
    tables = np.array([edge_table(matrix, one, False) for one in shuffled])
    assert exact.table("baseline_mean") == approx(tables.mean(axis=0), rel=0.01)
    assert exact.table("baseline_std") == approx(tables.std(axis=0), rel=0.06)
    crossed = {"graph": matrix, "strata": np.arange(400) % 2}
    assert dfrb.enrichment(labels, **crossed)[0, 1].method == "shuffle"
    with pytest.raises(dfrb.InputError, match="no edge between strata"):
        dfrb.enrichment(labels, method="exact", **crossed)


def test_enrichment_is_saved_and_drawn(tmp_path):
    found = dfrb.enrichment(["c10", "c2", "<b>"] * 3, graph=EDGES, n_shuffles=20)
    found.save(tmp_path / "saved")
    loaded = dfrb.load(tmp_path / "saved")
    assert loaded.to_dict() == found.to_dict() and loaded.clusters == ["<b>", "c2", "c10"]
    dfrb.write_report(loaded, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<img" in page and "<b>" not in page


def test_each_cluster(backend):
    options = {"graph": EDGES, "n_shuffles": 20, "backend": backend}
    found = dfrb.per_cluster(None, PRED, **options)
    assert [one.score for one in found] == approx([1 / 6, 1 / 3, 1 / 3])
    assert found[0].divergence > 0.3 and "conductance" in repr(found)
    terms = dfrb.per_cluster(None, PRED, measure="modularity", **options)
    assert sum(one.score for one in terms) == approx(0.34375)
    kept = dfrb.per_cluster(None, PRED, measure="edge_coverage", **options)
    assert [one.score for one in kept] == approx([5 / 6, 2 / 3, 2 / 3])


def test_planted_communities_win_and_noise_does_not():
    graph = list(nx.planted_partition_graph(4, 40, 0.3, 0.03, seed=1).edges)
    truth, rng = np.arange(160) // 40, np.random.default_rng(0)
    batch = {"noise": rng.permutation(truth), "halves": truth // 2, "truth": truth}
    found = dfrb.evaluate_many(None, batch, graph=graph, n_shuffles=200)
    assert found.ranked()[0][0] == "truth" and found["noise"]["modularity"].pvalue > 0.01
    assert "no evidence that the graph has communities" in repr(found)
    with pytest.raises(dfrb.InputError, match="no sound interval for modularity"):
        dfrb.compare(None, batch, graph=graph)


def test_dropped_nodes_take_their_edges_along(backend):
    matrix, labels = random_graph(30, False), np.arange(30) % 4 - 1
    kept, options = labels >= 0, {"measures": MEASURES, "n_shuffles": 3, "backend": backend}
    found = scores(None, labels, graph=matrix, noise=-1, unassigned="drop", **options)
    assert found == approx(scores(None, labels[kept], graph=matrix[kept][:, kept], **options))
    labels = [0, None, None, None, 1, None, None, 1, None]
    alone = dfrb.evaluate(None, labels, graph=EDGES, unassigned="drop", backend=backend)
    assert "no edge joins" in alone["modularity"].undefined["score"]


def test_executors_and_checkpoints(tmp_path):
    options = {"graph": WEIGHTED, "measures": MEASURES, "n_shuffles": 100}
    expected = scores(None, PRED, **options)
    with ThreadPoolExecutor(2) as pool:
        assert scores(None, PRED, executor=pool, **options) == approx(expected)
        cells = [
            dfrb.enrichment(PRED, graph=EDGES, n_shuffles=99, executor=e) for e in (pool, None)
        ]
    assert cells[0].to_dict()["results"] == cells[1].to_dict()["results"]
    options["checkpoint"] = tmp_path / "state"
    for _ in range(2):
        assert scores(None, PRED, **options) == approx(expected)
    for change, message in (
        ({"resolution": 2}, "another resolution"),
        ({"graph": EDGES}, "other inputs"),
        ({"directed": True}, "another directed"),
    ):
        with pytest.raises(dfrb.InputError, match=message):
            scores(None, PRED, **options | change)


def test_a_faint_edge_that_goes_one_way_is_seen():
    matrix = nx.to_numpy_array(nx.cycle_graph(6), dtype=np.float32)
    matrix[[3, 4, 5], [0, 1, 2]] = 1e-8
    labels = [0, 0, 0, 1, 1, 1]
    assert dfrb.enrichment(labels, graph=matrix).counts.tolist() == [[4, 2], [5, 4]]
    assert dfrb.enrichment(labels, graph=matrix, directed=False)[0, 1].count == 5


def test_repeated_entries_may_outgrow_their_type():
    weights = np.array([12, 12, 20, 4, 1, 1], np.int32) * 10**8
    matrix = sparse.csr_array((weights, [1, 1, 0, 0, 2, 1], [0, 2, 5, 6]))
    found = dfrb.evaluate(None, [0, 0, 1], graph=matrix, n_shuffles=2)
    assert found["edge_coverage"].score == approx(0.96)
