import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn import metrics

import gpu_dfrb as dfrb
import oracle
from benchmarks import matrix_peers
from gpu_dfrb.engine.selfcheck import measures_of
from workloads import embeddings, scores, term_counts, zipf_labels

ALL = measures_of("matrix")
X, C = np.array([[0], [1], [2], [10], [11], [13]]), [0, 0, 0, 1, 1, 1]
KINDS = pytest.mark.parametrize("kind", [np.array, sparse.csr_array])


def naive(points, labels):
    labels, lengths = np.array(labels), np.linalg.norm(points, axis=1, keepdims=True)
    units = points / np.where(lengths > 0, lengths, 1)
    sse = sum(
        ((row - points[labels == k].mean(axis=0)) ** 2).sum()
        for row, k in zip(points, labels, strict=True)
    )
    centroids = np.array([units[labels == k].mean(axis=0) for k in labels])
    sizes = np.linalg.norm(centroids, axis=1)
    cosines = (units * centroids).sum(axis=1) / np.where(sizes > 1e-12, sizes, np.inf)
    total = ((points - points.mean(axis=0)) ** 2).sum()
    found = {
        "sse": sse,
        "rmse": math.sqrt(sse / len(points)),
        "explained_variance": 1 - sse / total if total else math.nan,
        "cosine": cosines.mean(),
        "rms_cosine": math.sqrt((cosines**2).mean()),
    }
    rivals = {
        "calinski_harabasz": metrics.calinski_harabasz_score,
        "davies_bouldin": metrics.davies_bouldin_score,
        "silhouette": metrics.silhouette_score,
        "cosine_silhouette": lambda x, y: metrics.silhouette_score(x, y, metric="cosine"),
    }
    defined = 1 < len(set(labels)) < len(labels)
    return found | {name: f(points, labels) if defined else math.nan for name, f in rivals.items()}


def check_against_oracle(points, labels, kind, backend, tolerance):
    found = scores(None, labels, X=kind(points), measures=ALL, n_shuffles=2, backend=backend)
    for column, clustering in ((0, labels), (2, dfrb.shuffles(labels, n_shuffles=2)[1])):
        assert dict(zip(ALL, found[:, column], strict=True)) == approx(
            naive(points, clustering), abs=tolerance, nan_ok=True
        )


@KINDS
def test_scores_and_shuffles_equal_the_oracle(backend, kind):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 70)) * (rng.random((30, 70)) < 0.3)
    points[3], points[5], points[:, 2] = 0, points[4], rng.normal(50, 1, 30)
    check_against_oracle(points, [*zipf_labels(29, 4, 0), 9], kind, backend, 1e-7)


@KINDS
@pytest.mark.parametrize("name", ["numpy", "cpu"])
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2**16)), min_size=1, max_size=12))
def test_any_small_input(name, kind, rows):
    points = np.array([np.random.default_rng(seed).normal(size=3).clip(0) for _, seed in rows])
    points += np.arange(len(rows))[:, None] * [0.01, 0.03, 0.02] + [1, 0, 0]
    check_against_oracle(points, [label for label, _ in rows], kind, name, 2e-6)


@pytest.mark.parametrize("n_clusters", [7, 300])
@pytest.mark.parametrize(
    "matrix", [term_counts(2500, 900, 30), embeddings(2500, 45)], ids=["sparse", "dense"]
)
def test_numba_equals_numpy(matrix, n_clusters):
    data, options = (
        (None, zipf_labels(2500, n_clusters, 0)),
        {"X": matrix, "measures": ALL, "n_shuffles": 19},
    )
    expected = scores(*data, backend="numpy", **options)
    for more in ({}, {"n_threads": 3, "memory_limit": "3MB"}):
        np.testing.assert_allclose(
            scores(*data, backend="cpu", **more, **options), expected, rtol=1e-9
        )


def test_many_clusters_outgrow_shared_memory(gpu):
    labels, options = np.arange(300) % 260, {"X": term_counts(300, 9, 3), "n_shuffles": 2}
    assert scores(None, labels, backend="cuda", **options) == approx(
        scores(None, labels, backend="numpy", **options)
    )


@KINDS
def test_far_from_the_origin(backend, kind):
    options = {"X": kind(X + 1e9), "measures": ["rmse", "silhouette"], "n_shuffles": 3}
    result = dfrb.evaluate(None, C, backend=backend, **options)
    assert (result["rmse"].score, result["silhouette"].score) == approx(
        (1.05409255339, 0.838267170668), rel=1e-9
    )
    many = dfrb.evaluate(None, C, backend=backend, **options | {"n_shuffles": 20_000})
    assert result["rmse"].null_distribution == approx(many["rmse"].null_distribution[:3], rel=1e-9)
    assert many["rmse"].baseline_mean == approx(4.56597066127, abs=0.03)
    assert many["rmse"].pvalue == many["silhouette"].pvalue == approx(1 / 10, abs=0.007)


@KINDS
@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_huge_and_tiny_values(backend, kind, scale):
    plain, scaled = (
        scores(None, C, X=kind(X * s), n_shuffles=3, backend=backend) for s in (1.0, scale)
    )
    assert scaled / [[scale], [1]] == approx(plain)


@KINDS
def test_tight_clusters_far_apart(backend, kind):
    points = np.array([[0, 1], [1, 1], [2, 1], [1e9, 0], [1e9 + 1, 0], [1e9 + 3, 0]])
    measures, n_shuffles = ["rmse", "calinski_harabasz", "davies_bouldin"], 1000
    result = dfrb.evaluate(
        None, C, X=kind(points), measures=measures, n_shuffles=n_shuffles, backend=backend
    )
    expected = naive(points, C) | {"davies_bouldin": (2 / 3 + 10 / 9) / (1e9 + 1 / 3)}
    for name, one in result.items():
        assert one.score == approx(expected[name], rel=1e-6, abs=0)
        assert one.baseline_std > 0 and one.pvalue == approx(0.1, abs=n_shuffles**-0.5)


def test_degenerate_clusterings(backend):
    batch = {"some": [4, 4, 9, 30], "one": [0] * 4, "all": range(4)}
    found = dfrb.evaluate_many(
        None,
        batch,
        X=[[0], [2], [5], [20]],
        measures=["silhouette", "rmse"],
        n_shuffles=3,
        backend=backend,
    )
    assert found["some"]["silhouette"].score == approx(0.233333333333)
    for name in ("one", "all"):
        assert "two clusters" in found[name]["silhouette"].undefined["score"]
        assert (
            found[name]["rmse"].divergence,
            found[name]["rmse"].baseline_std,
            found[name]["rmse"].pvalue,
        ) == (0, 0, 1)


def test_baselines_converge_to_full_enumeration():
    points, labels = np.random.default_rng(1).random((6, 3)), [0, 0, 0, 1, 1, 2]
    every = [naive(points, dealt) for dealt in oracle.arrangements(labels)]
    for name, one in dfrb.evaluate(None, labels, X=points, measures=ALL, n_shuffles=40_000).items():
        null, sign = np.array([found[name] for found in every]), dfrb.MEASURES[name].sign
        assert one.baseline_mean == approx(null.mean(), abs=4 * one.standard_error)
        assert one.pvalue == approx(np.mean(sign * null >= sign * one.score - 1e-7), abs=0.01)


CLASSIC4 = {
    "b:none:none": (247158.000000, 5.675938715, 5.773488418, 0.267271366, 0.290158134),
    "t:none:none": (375467.000000, 10.986766402, 11.220196264, 0.266908694, 0.295438136),
    "c:none:none": (161453.121706, 3.762999573, 3.832323443, 0.272212194, 0.295602863),
    "l:none:none": (212392.899040, 5.188160729, 5.299644037, 0.274009173, 0.298751148),
    "a:none:none": (311980.193055, 7.649666740, 7.814251458, 0.273912259, 0.298761871),
    "l:idf:l2": (34899.873783, 0.981349163, 0.990584525, 0.187554506, 0.203405407),
    "l:entropy:l2": (34987.022087, 0.980348875, 0.990111346, 0.192708029, 0.209026190),
}


@pytest.mark.parametrize("name", ["numpy", "cpu"])
def test_classic4(data, name):
    counts, classes = (
        dfrb.read_matrix(data / "classic4/docbyterm.mat"),
        dfrb.read_labels(data / "classic4/classes.txt"),
    )
    options = {"X": counts, "weighting": list(CLASSIC4), "backend": name}
    found = dfrb.evaluate(
        None, classes, measures=["rmse", "cosine", "rms_cosine"], n_shuffles=16, **options
    )
    exact = dfrb.evaluate(None, classes, measures="sse", method="exact", **options)
    for scheme, (total, rmse, expected_rmse, *cosines) in CLASSIC4.items():
        parts = dict(zip(("local", "global_weight", "norm"), scheme.split(":"), strict=True))
        assert dfrb.weight(counts, backend=name, **parts).sum() == approx(total, abs=1e-6)
        assert [found[m, scheme].score for m in ("rmse", "cosine", "rms_cosine")] == approx(
            [rmse, *cosines], abs=1e-9
        )
        assert math.sqrt(exact["sse", scheme].baseline_mean / 7095) == approx(
            expected_rmse, abs=1e-9
        )
        assert found["rmse", scheme].baseline_mean == approx(expected_rmse, rel=1e-4)


def test_weightings_share_one_upload_and_the_same_shuffles(gpu):
    counts, labels = term_counts(23, 11, 4), zipf_labels(23, 3, 0)
    batch = {"a": labels, "b": labels // 2}
    found = dfrb.evaluate_many(
        None, batch, X=counts, weighting=["l:idf:l2", "b"], n_shuffles=2, backend="cuda"
    )
    assert gpu.transfers.count(("upload", (counts.nnz,))) == 2  # The values, and their columns.
    assert ("download", (counts.nnz,)) not in gpu.transfers
    alone = dfrb.evaluate(None, labels, X=dfrb.weight(counts, local="b"), n_shuffles=2)
    assert found["a"]["rmse", "b:none:none"].null_distribution == approx(
        alone["rmse"].null_distribution
    )


@KINDS
def test_dropped_items_leave_their_rows_out(backend, kind):
    options = {"n_shuffles": 3, "backend": backend}
    found = scores(None, [0, None, 0, 1, 1, None], X=kind(X), unassigned="drop", **options)
    assert found == approx(scores(None, [0, 0, 1, 1], X=X[[0, 2, 3, 4]], **options))


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (X.T, {}, "1 rows but labels_pred has 6 items.*terms x documents"),
        (np.ones((4, 2)), {}, "4 rows but labels_pred has 6 items. Give one row"),
        (np.where(X == 2, np.nan, X), {}, "nan in row 2, column 0"),
        (sparse.csr_array(np.where(X == 2, -np.inf, X)), {}, "-inf in row 2, column 0"),
        (-X, {"weighting": "l:idf:l2"}, "row 1, column 0.*negative"),
        (X.ravel(), {}, r"shape \(6,\)"),
        (X.astype(str), {}, "not real numbers"),
        (X, {"weighting": "ltc"}, "'a:idf:l2'"),
        (X, {"measures": "nmi"}, "nmi needs true labels"),
        (X, {"method": "table"}, "for label measures"),
        (sparse.coo_array((2 * 10**9, 5)), {}, "claims 2,000,000,000 x 5"),
    ],
)
def test_bad_input(matrix, options, message):
    with pytest.raises(dfrb.InputError, match=message):
        dfrb.evaluate(None, C, X=matrix, **options)


def test_limits_are_stated():
    with pytest.raises(dfrb.InputError, match="limited to 100,000"):
        dfrb.evaluate(None, np.arange(100_001) % 2, X=np.ones((100_001, 1)), measures="silhouette")
    with pytest.raises(dfrb.InputError, match="limited to 268,435,456"):
        dfrb.evaluate(
            None, np.arange(900) // 2, X=sparse.eye_array(900, 10**6), measures="rms_cosine"
        )


@pytest.mark.parametrize(
    "name", ["rmse", "cosine", "rms_cosine", "davies_bouldin", "cosine_silhouette", "silhouette"]
)
def test_the_benchmarks_peers_do_the_same_job(name, monkeypatch):
    labels = zipf_labels(80, 4, 0)
    monkeypatch.setattr(matrix_peers, "_shuffled", lambda labels, *more: [labels.astype(np.int32)])
    for matrix in (embeddings(80, 5).astype(float), term_counts(80, 30, 9).astype(float)):
        ours = dfrb.evaluate(None, labels, X=matrix, measures=name, n_shuffles=1)[name].score
        assert getattr(matrix_peers, name)(matrix, labels, 1)[0] == approx(ours, abs=1e-7)


@pytest.mark.parametrize("name", ["numpy", "cpu"])
def test_scored_rows_may_all_be_empty(name):
    points = sparse.csr_array(([1.0], ([6], [0])), (7, 3))
    options = {"measures": ALL, "unassigned": "drop", "n_shuffles": 3, "backend": name}
    found = dfrb.evaluate(None, [0, 0, 0, 1, 1, 1, None], X=points, **options)
    assert found["silhouette"].score == found["rmse"].score == 0


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_silhouette_is_the_same_for_one_shuffle_and_for_many(n_threads):
    points, labels = embeddings(3000, 5).astype(float), zipf_labels(3000, 7, 1)
    options = {"measures": "silhouette", "backend": "cpu", "n_threads": n_threads}
    alone, among = (scores(None, labels, X=points, n_shuffles=n, **options)[0] for n in (1, 30))
    assert alone[0] == approx(metrics.silhouette_score(points, labels), 1e-9)
    assert alone == approx(among[:2], 1e-12)


@pytest.mark.parametrize("offset", [0, 10, 1e4])
def test_rmse_and_cosine_in_one_pass_equal_each_alone(offset):
    points, labels = embeddings(5000, 70) + np.float32(offset), zipf_labels(5000, 9, 1)
    options = {"X": points, "n_shuffles": 20}
    alone = [
        scores(None, labels, measures=m, backend="numpy", **options)[0] for m in ("rmse", "cosine")
    ]
    assert scores(None, labels, backend="cpu", **options) == approx(np.array(alone), 1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_kept_distances_give_each_clustering_its_own_silhouette(form, monkeypatch):
    monkeypatch.setattr("dfrb_kernels.cpu.CpuBackend.block_size", 2**10)
    points = np.random.default_rng(0).random((300, 6))
    batch = {k: np.arange(300) % k for k in (2, 5, 9)}
    options = {"X": form(points), "measures": "silhouette", "n_shuffles": 20, "backend": "cpu"}
    kept = dfrb.evaluate_many(None, batch, n_threads=3, **options)
    monkeypatch.setattr("dfrb_kernels.matrices.geometry._MOST_KEPT", 0)
    for k, afresh in dfrb.evaluate_many(None, batch, **options).items():
        found = kept[k]["silhouette"]
        assert found.score == approx(metrics.silhouette_score(points, batch[k]))
        assert found.null_distribution == approx(afresh["silhouette"].null_distribution)
