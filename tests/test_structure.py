"""Structure tests, on data whose answer is known."""

import json
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx, raises
from scipy import sparse
from scipy.stats import chisquare
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import gpu_dfrb as dfrb
import structure_calibration as calibration
from gpu_dfrb.baselines.boxes import FittedBox
from gpu_dfrb.baselines.swaps import SwappedEdges, SwappedEntries
from gpu_dfrb.engine.selfcheck import measures_of
from pair_cases import POINTS

BLOBS, BLOB = make_blobs(150, centers=8 * np.eye(3), random_state=0)
NOISE = np.random.default_rng(0).normal(size=(3, 150, 3))
SEARCH = {k: KMeans(k) for k in (2, 3, 5)}
run = partial(dfrb.structure_test, n_references=19, n_threads=1, backend="cpu")


def kmeans(rows):
    return KMeans(3, random_state=0).fit_predict(rows)


def test_the_gap_is_that_of_r():
    ward = {k: AgglomerativeClustering(k) for k in (1, 2, 3, 4)}
    found = run(ward, X=POINTS, reference="box", n_references=1000)
    halved = [row.score - np.log(2) for row in found]
    assert halved == approx([3.9818185177, 2.886781989, 1.6066005576, 1.1330137154])
    assert [row.gap for row in found] == approx([-0.386, -0.437, 0.137, -0.060], abs=0.04)
    assert [row.gap_error for row in found] == approx([0.308, 0.305, 0.360, 0.427], abs=0.04)
    assert [row.divergence for row in found] == approx([row.gap - found[1].gap for row in found])


@pytest.mark.parametrize("measure", ["log_sse", *measures_of("matrix")])
def test_any_measure_tells_blobs_from_noise(measure):
    found = run(SEARCH, X=BLOBS, measure=measure)
    assert (found.best, found.pvalue) == (3, 0.05) and "There is structure" in str(found)
    assert adjusted_rand_score(BLOB, found.labels[3]) == 1
    verdicts = [str(run(SEARCH, X=rows, measure=measure)) for rows in NOISE]
    assert sum("No evidence of clusters" in one for one in verdicts) >= 2


@pytest.mark.parametrize("name", [*calibration.DENSE, *calibration.OTHER])
def test_few_false_alarms(name):
    method = "Louvain" if "graph" in name or "repeats" in name else "k-means"
    assert sum(bool(calibration.trial(name, method, None, seed)) for seed in range(4)) <= 1


def test_planted_topics_and_communities_are_found():
    assert calibration.trial("Bursty corpus, 3 topics", "k-means", None, 0) >= 3
    assert calibration.trial("Skewed graph, 4 groups", "Louvain", None, 0)


def test_one_pvalue_covers_a_search():
    search = {n: partial(lambda n, rows: rows[:, n] > 0, n) for n in range(12)}

    def fresh(rows, generator):
        return generator.normal(size=rows.shape)

    samples = np.random.default_rng(1).normal(size=(40, 30, 12))
    found = [run(search, X=x, reference=fresh, seed=n) for n, x in enumerate(samples)]
    assert sum(min(row.pvalue for row in one) <= 0.05 for one in found) > 12
    assert sum(one.best is not None for one in found) <= 5


def test_the_edges_of_a_search_are_named():
    assert "edge" not in str(run(SEARCH, X=BLOBS))
    assert "has not turned" in str(run({k: KMeans(k) for k in (2, 3)}, X=BLOBS))
    assert "try fewer" in str(run({k: KMeans(k) for k in (4, 9)}, X=BLOBS))
    assert "Inconclusive: p cannot reach 0.05" in str(run(SEARCH, X=BLOBS, n_references=5))


@pytest.mark.parametrize("shape", [(200, 5), (20, 60), (50, 1)])
def test_a_fitted_box_keeps_the_covariance(shape):
    rows = np.random.default_rng(0).lognormal(size=shape)
    drawn = FittedBox(rows, False).draw(np.random.default_rng(1))
    assert np.cov(drawn.T) == approx(np.cov(rows.T)) and drawn.mean(0) == approx(rows.mean(0))


@pytest.mark.parametrize("reference", ["unimodal", "box", "swap"])
def test_unit_rows_stay_so(reference):
    rows = dfrb.weight(calibration.corpus(np.random.default_rng(0))[:60, :40], "l:idf:l2")
    rows, lengths = rows[rows.sum(axis=1) > 0].toarray().astype(np.float32), []

    def spy(data):
        lengths.append(np.linalg.norm(data, axis=1))
        assert data.dtype == np.float32
        return kmeans(data)

    run(spy, X=rows, reference=reference, n_references=2)
    assert np.array(lengths) == approx(1, abs=1e-5) and len(lengths) == 3


@pytest.mark.parametrize("is_directed", [False, True])
def test_swaps_reach_every_graph_evenly(is_directed):
    graph = np.zeros((6, 6))
    graph[[0, 0, 0, 1, 2, 4], [1, 2, 3, 2, 5, 5]] = 1
    if is_directed:
        pairs = [(a, b) for a in (0, 1, 2, 4) for b in (1, 2, 3, 5) if a != b]
    else:
        graph, pairs = graph + graph.T, list(combinations(range(6), 2))
    possible = set()
    for edges in combinations(pairs, 6):
        one = np.zeros((6, 6))
        one[tuple(np.transpose(edges))] = 1
        one = one if is_directed else one + one.T
        if is_directed and (one * one.T).any():
            continue
        if (one.sum(0) == graph.sum(0)).all() and (one.sum(1) == graph.sum(1)).all():
            possible.add(one.tobytes())
    swaps, rng = SwappedEdges("g", sparse.csr_array(graph), is_directed), np.random.default_rng(0)
    counts = Counter(swaps.draw(rng).toarray().tobytes() for _ in range(40 * len(possible)))
    assert set(counts) == possible and chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("by_length", [False, True])
def test_swapped_entries_keep_what_they_should(by_length):
    counts = calibration.corpus(np.random.default_rng(0))
    drawn = SwappedEntries("c", counts, False, by_length).draw(np.random.default_rng(0)).toarray()
    counts = counts.toarray()
    assert (np.sort(drawn, axis=0) == np.sort(counts, axis=0)).all()
    assert ((drawn > 0).sum(axis=1) == (counts > 0).sum(axis=1)).all()
    assert (drawn[counts > 0] > 0).mean() < 0.5


def test_a_graph_comes_in_its_own_form():
    caves = nx.relabel_nodes(nx.connected_caveman_graph(4, 6), lambda n: f"n{n}")
    louvain = nx.community.louvain_communities
    ways = [
        (louvain, caves),
        (lambda graph: graph.community_multilevel(), igraph.Graph.from_networkx(caves)),
        (lambda matrix: louvain(nx.Graph(matrix)), list(caves.edges)),
    ]
    for clusterer, graph in ways:
        found = run({"l": clusterer}, graph=graph)
        assert (found.best, found["l"].n_clusters) == ("l", 4)
        assert len(found.ids) == 24
        assert found["l"].score == approx(nx.community.modularity(caves, louvain(caves, seed=0)))
        assert found.to_dict() == run({"l": clusterer}, graph=graph).to_dict()


@pytest.mark.parametrize("measure", ["log_sse", "silhouette"])
def test_finding_nothing_in_references_proves_nothing(measure):
    dense = DBSCAN(0.16, min_samples=7)
    for seed in range(4):
        bell = np.random.default_rng(seed).normal(size=(500, 2))
        found = run(dense, X=bell, measure=measure, reference="box")
        assert found["DBSCAN"].n_clusters > 1 and found.best is None
    found = run(DBSCAN(1.2, min_samples=12), X=BLOBS, measure=measure)
    assert found.best == "DBSCAN" and "references, which score as" in str(found)


def test_failures_are_counted_and_explained():
    def fussy(limit, rows):
        if not np.array_equal(rows, BLOBS) and rows[0, 0] * 1000 % 1 < limit:
            raise RuntimeError("no good")
        return kmeans(rows)

    found = run({"some": partial(fussy, 0.2), "all": partial(fussy, 1)}, X=BLOBS, n_references=39)
    assert found.best == "some" and 20 < found["some"].n_references < 39
    assert np.isnan(found["all"].divergence)
    assert "failed on 39 of 39 references (RuntimeError: no good)" in str(found)
    with raises(dfrb.InputError, match=r"too little to test against.*no good"):
        run(partial(fussy, 1), X=BLOBS)
    with raises(dfrb.InputError, match="'999' failed on the data itself"):
        run({999: KMeans(999)}, X=BLOBS)


@pytest.mark.parametrize(
    ("clusterer", "options", "message"),
    [
        (lambda rows: [0, 1], {"X": BLOBS}, "returned 2 labels for 150 items"),
        (lambda rows: BLOB, {"X": BLOBS}, "must cluster what it is given"),
        (BLOB, {"X": BLOBS}, "Labels alone"),
        (KMeans(3).fit(BLOBS).predict, {"X": BLOBS}, "not be fitted again"),
        (kmeans, {"X": BLOBS * [1, np.nan, 1]}, "nan in row 0, column 1"),
        (kmeans, {"X": np.ones((9, 2))}, "all the same"),
        (kmeans, {"X": BLOBS, "measure": "nmi"}, "takes one of: log_sse, rmse"),
        (kmeans, {"X": BLOBS, "reference": lambda x, rng: x[1:]}, "same shape"),
        (kmeans, {"X": BLOBS, "reference": "swap"}, "No two entries"),
        (kmeans, {"graph": nx.star_graph(9)}, "No two edges"),
        (kmeans, {"graph": nx.complete_graph(9)}, "No two edges"),
        (kmeans, {}, "either a matrix or a graph"),
    ],
)
def test_refusals(clusterer, options, message):
    with raises(dfrb.InputError, match=message):
        run(clusterer, **options)


def test_every_way_to_run_gives_the_same(backend, tmp_path):
    call = partial(run, SEARCH, X=BLOBS, n_references=6)
    expected = np.array(list(call(backend="numpy").null_distribution.values()))
    with ThreadPoolExecutor(2) as pool:
        ways = {"n_threads": 2}, {"executor": pool}, *[{"checkpoint": tmp_path / "c"}] * 2
        for way in ({"backend": backend}, {"n_references": 9}, *ways):
            found = np.array(list(call(**way).null_distribution.values()))
            assert found[:, :6] == approx(expected, rel=1e-9)
    with raises(dfrb.InputError, match="other inputs"):
        run({k: KMeans(k) for k in (2, 3, 6)}, X=BLOBS, n_references=6, checkpoint=tmp_path / "c")


def test_a_stopped_run_resumes(tmp_path):
    calls = []

    def counted(rows):
        calls.append(0)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return KMeans(3).fit_predict(rows)

    with raises(KeyboardInterrupt):
        run(counted, X=BLOBS, checkpoint=tmp_path / "c")
    resumed = run(counted, X=BLOBS, checkpoint=tmp_path / "c")
    assert len(calls) < 12 + 20 and resumed.to_dict() == run(counted, X=BLOBS).to_dict()


def test_long_work_reaches_other_processes(tmp_path):
    def waiting(rows):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(0.5 * (len(list(tmp_path.iterdir())) < 2))
        return KMeans(3).fit_predict(rows)

    found = run({"k": waiting}, X=BLOBS, n_threads=2, n_references=99)
    assert len(list(tmp_path.iterdir())) == 2
    assert found.to_dict() == run({"k": waiting}, X=BLOBS, n_references=99).to_dict()


def test_the_command_and_its_files(cli):
    pd.DataFrame(BLOBS, columns=list("abc")).to_csv("x.csv", index=False)
    start = "structure", "--matrix", "x.csv", "--references", 19, "--threads", 1
    status, out, _ = cli(*start, "--clusters", 2, 3, 5, "--save", "s", "--report", "r.html")
    assert status == 0 and "The best candidate is 3" in out and "Read x.csv" in out
    saved = dfrb.load("s")
    assert saved.best == 3 and saved[5].divergence == approx(
        run(KMeans(5, n_init=3), X=BLOBS)["KMeans"].divergence
    )
    assert len(saved.labels[3]) == 150 and "<img" in Path("r.html").read_text()
    Path("mine.py").write_text(
        "from sklearn.cluster import AgglomerativeClustering as Ward\n"
        "def cut(rows, k): return Ward(k).fit_predict(rows)\n"
        "def one(rows): return cut(rows, 3)\n"
    )
    for way in (["mine.py:Ward", "--clusters", 2, 3], ["mine.py:cut", "--clusters", 2, 3]):
        assert json.loads(cli(*start, "--clusterer", *way, "--format", "json")[1])["best"] == "3"
    assert "one,log_sse,3" in cli(*start, "--clusterer", "mine.py:one", "--format", "csv")[1]
    assert "takes no number" in cli(*start, "--clusterer", "mine.py:one", "--clusters", 2)[2]
    assert "Name a --clusterer" in cli(*start)[2]


def test_scores_of_a_matrix_point_to_the_structure_command():
    assert "gpu-dfrb structure" in str(dfrb.evaluate(None, BLOB, X=BLOBS, n_shuffles=9))


def test_mutual_edges_are_no_communities():
    louvain = nx.community.louvain_communities
    graphs = [nx.gnp_random_graph(60, 0.1, seed=seed).to_directed() for seed in range(3)]
    assert sum(run(louvain, graph=graph).best is not None for graph in graphs) <= 1
    rng = np.random.default_rng(0)
    graph = rng.random((40, 40)) * (rng.random((40, 40)) < 0.2)
    drawn = SwappedEdges("g", sparse.csr_array(graph), True).draw(rng).toarray()
    for count in (lambda g: (g > 0).sum(0), lambda g: (g * g.T > 0).sum(0), np.diag):
        assert (count(drawn) == count(graph)).all()
    assert np.sort(drawn.ravel()) == approx(np.sort(graph.ravel()))


def test_labels_that_follow_length_are_not_refused():
    counts = calibration.corpus(np.random.default_rng(0))
    found = run({"long": lambda rows: (rows > 0).sum(axis=1) > 30}, X=counts)
    assert (found["long"].n_clusters, found["long"].n_references) == (2, 19)
    assert np.isfinite(found.pvalue)
