"""Measures on distances, against plain formulas, enumeration and known values."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, sparse, special, stats
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_score
from sklearn.neighbors import kneighbors_graph

import gpu_dfrb as dfrb
from gpu_dfrb.targets.distance_ranks import doubled_ranks
from pair_cases import POINTS, PRED, every_shuffle, figures
from workloads import embeddings, scores, zipf_labels

MEASURES = ["pseudo_f", "r_squared", "anosim", "silhouette"]
MANHATTAN = pdist(POINTS, "cityblock").round(10)


def by_formulas(condensed, labels):
    n, k = len(labels), len(set(labels))
    first, second = (labels[one] for one in np.triu_indices(n, 1))
    inside, squares, ranks = first == second, condensed**2.0, stats.rankdata(condensed)
    total, within = squares.sum() / n, (squares / np.bincount(labels)[first])[inside].sum()
    return [
        (total - within) / (k - 1) / (within / (n - k)),
        1 - within / total,
        (ranks[~inside].mean() - ranks[inside].mean()) / (n * (n - 1) / 4),
        silhouette_score(squareform(condensed), labels, metric="precomputed"),
    ]


def lisi_of_items(matrix, labels, perplexity):
    found = []
    for row in map(slice, matrix.indptr, matrix.indptr[1:]):
        gaps = matrix.data[row]

        def excess(rate, gaps=gaps):
            return stats.entropy(special.softmax(-rate * gaps)) - np.log(perplexity)

        weights = special.softmax(-optimize.brentq(excess, 0, 1e6, xtol=1e-14) * gaps)
        found.append(1 / (np.bincount(labels[matrix.indices[row]], weights) ** 2).sum())
    return np.array(found)


def test_known_values():
    found = dfrb.evaluate(None, PRED, distances=MANHATTAN, measures=MEASURES)
    expected = [26.839516129, 0.8994621767, 0.9923076923, 0.6196913037]
    assert [one.score for one in found.values()] == approx(expected)
    near = kneighbors_graph(POINTS, 5, mode="distance")
    found = dfrb.evaluate(None, PRED, distances=near, perplexity=3, n_shuffles=4000)["lisi"]
    assert found.score == approx(1.3268, abs=1e-4) and found.baseline_mean == approx(1.884, 0.01)


@pytest.mark.parametrize("form", [np.asarray, squareform, lambda d: squareform(d).T.astype("f4")])
@pytest.mark.parametrize("options", [{}, {"strata": np.arange(40) % 3, "memory_limit": 30_000}])
def test_every_shuffle_scores_as_the_formulas_say(backend, form, options):
    condensed, labels = pdist(embeddings(40, 3) * 4, "cityblock").round(), zipf_labels(40, 5, 1)
    options = options | {"measures": MEASURES, "n_shuffles": 4, "backend": backend}
    found = scores(None, labels, distances=form(condensed), **options)
    shuffled = dfrb.shuffles(labels, n_shuffles=4, strata=options.get("strata"))
    expected = [by_formulas(condensed, one) for one in (labels, *shuffled)]
    assert approx(np.array(expected), abs=1e-12) == found.T


@given(st.lists(st.sampled_from([0, 1e-300, 1, 1 + 2e-16, 1 + 5e-16, 2, 1e9]), min_size=1))
def test_ranks_of_values_that_are_equal_or_nearly(values):
    values = [*values, 0.5]
    assert doubled_ranks(np.array(values)).tolist() == (2 * stats.rankdata(values)).tolist()


def test_ranks_across_blocks():
    values = np.random.default_rng(0).random(400_000).round(6)
    assert np.array_equal(doubled_ranks(values), 2 * stats.rankdata(values))


@pytest.mark.parametrize("kind", ["distances", "dense", "offset", "wide", "sparse"])
def test_exact_spread_by_enumeration(backend, kind):
    labels = (0, 0, 0, 1, 1, 2, 2)
    rows = np.maximum(embeddings(7, 12 if kind == "wide" else 3).astype(float), 0)
    condensed = pdist(rows, "cityblock" if kind == "distances" else "euclidean")
    shares = np.array([by_formulas(condensed, one)[1] for one in every_shuffle(labels)])
    expected = {"r_squared": shares}
    data = {"distances": condensed}
    if kind != "distances":
        expected = {"explained_variance": shares, "sse": (1 - shares) * (condensed**2).sum() / 7}
        data = {
            "X": sparse.csr_array(rows) if kind == "sparse" else rows + 1e4 * (kind == "offset")
        }
    found = dfrb.evaluate(None, labels, measures=expected, method="exact", backend=backend, **data)
    for name, values in expected.items():
        assert figures(found[name])[1:] == approx((values.mean(), values.std()), rel=1e-9)


def test_equal_distances_have_no_spread():
    for method in ("exact", "auto"):
        found = dfrb.evaluate(None, PRED, distances=np.full(36, 0.3), method=method)["r_squared"]
        assert (found.divergence, found.baseline_std) == (0, 0)


def test_lisi_of_every_shuffle(backend):
    near, labels = kneighbors_graph(embeddings(50, 3), 14, mode="distance"), np.arange(50) % 3
    options = {"distances": near, "n_shuffles": 3, "backend": backend}
    each = [lisi_of_items(near, one, 5) for one in (labels, *dfrb.shuffles(labels, n_shuffles=3))]
    assert scores(None, labels, **options)[0] == approx(np.median(each, axis=1))


def test_a_small_batch_that_keeps_apart_is_reported(backend):
    batch = np.arange(600) < 15
    rows = np.random.default_rng(0).normal(size=(600, 5))
    for shift, is_apart in ((0, False), (100, True)):
        near = kneighbors_graph(rows + shift * batch[:, None], 14, mode="distance")
        options = {"distances": near, "n_shuffles": 40, "backend": backend}
        assert ("1 small group, with 15" in repr(dfrb.evaluate(None, batch, **options))) == is_apart
        small = list(dfrb.per_cluster(None, batch, **options))[1]
        assert (small.score == approx(1), small.zscore > 4) == (is_apart, is_apart)


def test_lisi_ignores_an_item_itself_and_takes_twins():
    rows = embeddings(60, 3).astype(float)
    rows[:9] = rows[0]
    labels = np.arange(60) % 2
    near = kneighbors_graph(rows, 12, mode="distance").tocoo()
    entries = np.r_[near.data, np.zeros(60)], (np.r_[near.row, :60], np.r_[near.col, :60])
    with_self = sparse.coo_array(entries)
    found = [scores(None, labels, distances=one, n_shuffles=3) for one in (near, with_self)]
    assert found[0] == approx(found[1]) and ((found[0] >= 1) & (found[0] <= 2)).all()


def test_mixed_batches_meet_their_baseline_and_not_the_ideal():
    rng = np.random.default_rng(0)
    rows, batches = rng.normal(size=(900, 5)), np.arange(900) % 3
    mixed, apart = (
        dfrb.evaluate(None, batches, distances=kneighbors_graph(one, 15, mode="distance"))["lisi"]
        for one in (rows, rows + batches[:, None])
    )
    assert mixed.score < 2.3 and abs(mixed.zscore) < 3 and apart.zscore > 10


def test_noise_is_not_significant_too_often():
    rng = np.random.default_rng(0)
    batch = {n: rng.permutation(np.arange(40) % 3) for n in range(300)}
    found = dfrb.evaluate_many(None, batch, distances=pdist(embeddings(40, 3)), measures=MEASURES)
    for name in MEASURES:
        assert 0.01 < np.mean([one[name].pvalue <= 0.05 for one in found.values()]) < 0.1


@pytest.mark.parametrize("form", [np.asarray, squareform])
def test_dropped_items_executors_and_checkpoints(tmp_path, form):
    rows, labels = embeddings(30, 3), np.arange(30) % 4 - 1
    options = {"measures": MEASURES, "n_shuffles": 70}
    expected = scores(None, labels[labels >= 0], distances=pdist(rows[labels >= 0]), **options)
    options |= {"distances": form(pdist(rows)), "noise": -1, "unassigned": "drop"}
    with ThreadPoolExecutor(2) as pool:
        for more in ({"executor": pool}, *[{"checkpoint": tmp_path / "state"}] * 2):
            assert scores(None, labels, **options, **more) == approx(expected)


def test_each_clusters_mean_distance():
    found = dfrb.per_cluster(None, PRED, distances=MANHATTAN)
    expected = [pdist(POINTS[k == PRED], "cityblock").mean() for k in range(3)]
    assert [one.score for one in found] == approx(expected) and found[0].divergence > 0


def test_a_comparison_is_that_of_the_points():
    rows, batch = embeddings(90, 3).astype(float), {k: np.arange(90) % k for k in (2, 5)}
    found = dfrb.compare(None, batch, distances=pdist(rows), n_shuffles=50).pair(2, 5)
    expected = dfrb.compare(None, batch, X=rows, measure="explained_variance", n_shuffles=50)
    assert (found.low, found.high) == approx((expected.pair(2, 5).low, expected.pair(2, 5).high))


@pytest.mark.parametrize("noise", [0, 1e-15], ids=["equal", "nearly equal"])
@pytest.mark.parametrize("n_distinct", [3, 5000])
def test_long_runs_of_ties_are_ranked(n_distinct, noise):
    rng = np.random.default_rng(0)
    values = rng.integers(n_distinct, size=300_000) * (1 + noise * rng.integers(3, size=300_000))
    assert np.array_equal(doubled_ranks(values), 2 * stats.rankdata(values))


def test_distances_that_are_not_euclidean_can_explain_less_than_nothing(backend):
    labels = np.array([0, 0, 0, 1, 1, 1])
    square = 1.0 + (labels[:, None] == labels) - 2 * np.eye(6)
    found = dfrb.evaluate(None, labels, distances=square, n_shuffles=2000, backend=backend)
    # SST = (6 * 4 + 9) / 6, and SSW = 2 * (3 * 4) / 3.
    assert (found["r_squared"].score, found["pseudo_f"].score) == approx((1 - 8 / 5.5, -1.25))
    assert found["r_squared"].baseline_mean == approx(1 / 5, abs=0.02)  # (K - 1) / (n - 1)
