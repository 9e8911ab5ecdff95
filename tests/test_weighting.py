import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpu_dfrb as dfrb
from benchmarks.gpu import Gpu
from workloads import term_counts

LOCALS = ["binary", "tf", "augmented", "log", "alt_log", "bm25"]
GLOBALS = ["none", "idf", "smooth_idf", "probabilistic_idf", "entropy", "gfidf", "normal"]
COUNTS = np.array(
    [[2, 0, 300, 1, 0], [0, 0, 0, 0, 0], [1, 4, 0, 1, 0], [7, 0, 0, 1, 0], [0, 0, 0, 9, 0]]
)


def naive(counts, local, global_weight, norm, k=0.5, k1=1.2, b=0.75, log_base=math.e):
    def log(x):
        return math.log(x, log_base)

    n, out = len(counts), np.zeros(counts.shape)
    for (row, column), f in np.ndenumerate(counts.astype(float)):
        if f:
            term = counts[:, column][counts[:, column] > 0].astype(float)
            floor, df, p = np.broadcast_to(k, n)[row], len(term), term / term.sum()
            out[row, column] = {
                "binary": 1,
                "tf": f,
                "augmented": floor + (1 - floor) * f / counts[row].max(),
                "log": log(1 + f),
                "alt_log": 1 + log(f),
                "bm25": f
                * (k1 + 1)
                / (f + k1 * (1 - b + b * counts[row].sum() * n / counts.sum())),
            }[local] * {
                "none": 1,
                "idf": log(n / df),
                "smooth_idf": log((1 + n) / (1 + df)) + 1,
                "probabilistic_idf": max(0, log((n - df) / df)) if df < n else 0,
                "entropy": round(1 + p @ np.log(p) / math.log(n), 13) if n > 1 else 1,
                "gfidf": term.sum() / df,
                "normal": 1 / math.sqrt(term @ term),
            }[global_weight]
    if norm != "none":
        lengths = np.linalg.norm(out, int(norm[1]), axis=1, keepdims=True)
        out /= np.where(lengths > 0, lengths, 1)
    return out


@pytest.mark.parametrize("local", LOCALS)
def test_every_scheme(backend, local):
    extra = {"k": [0.3, 0.5, 0, 1, 0.4], "k1": 2, "b": 0.4, "log_base": 2}
    for number, global_weight in enumerate(GLOBALS):
        options = {
            "local": local,
            "global_weight": global_weight,
            "norm": ("none", "l1", "l2")[number % 3],
        }
        found = dfrb.weight(sparse.csr_array(COUNTS), backend=backend, **options)
        assert_allclose(found.toarray(), naive(COUNTS, **options), rtol=1e-11)
        found = dfrb.weight(COUNTS * 1.5, backend=backend, **options, **extra)
        assert_allclose(found, naive(COUNTS * 1.5, **options, **extra), rtol=1e-11)


@pytest.mark.parametrize("name", ["numpy", "cpu"])
@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.integers(0, 4)),
    st.tuples(*map(st.sampled_from, (LOCALS, GLOBALS, ["none", "l1", "l2"]))),
)
def test_any_counts(name, counts, scheme):
    options = dict(zip(("local", "global_weight", "norm"), scheme, strict=True))
    found = dfrb.weight(sparse.coo_matrix(counts), backend=name, **options)
    assert isinstance(found, sparse.csr_matrix)
    assert_allclose(found.toarray(), naive(counts, *scheme), rtol=1e-9)


@pytest.mark.parametrize("name", ["numpy", "cpu"])
def test_scikit_learns_schemes(name):
    counts = term_counts(4000, 3000, 120)
    for local, sublinear in (("t", False), ("a", True)):
        found = dfrb.weight(
            counts, local=local, global_weight="smooth_idf", norm="l2", backend=name, n_threads=3
        )
        assert (
            abs(found - TfidfTransformer(sublinear_tf=sublinear).fit_transform(counts)).max()
            < 1e-14
        )


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.uint64, np.float32])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_types(backend, dtype, index_type):
    counts = sparse.csr_array(np.minimum(COUNTS, 200).astype(dtype))
    counts.indices, counts.indptr = (
        counts.indices.astype(index_type),
        counts.indptr.astype(index_type),
    )
    found = dfrb.weight(counts, local="log", backend=backend)
    assert_allclose(found.toarray(), np.log1p(counts.toarray().astype(float)))
    assert not np.shares_memory(found.indices, counts.indices) and not np.shares_memory(
        found.indptr, counts.indptr
    )


def test_untidy_sparse_input(backend):
    arrays = [np.array(a) for a in ([3, 0, 1, 1, 4, 2], [2, 1, 0, 0, 1, 0], [0, 4, 4, 6])]
    untidy, before = sparse.csr_array(tuple(arrays), shape=(3, 3)), [a.copy() for a in arrays]
    clean = np.array([[2, 0, 3], [0, 0, 0], [2, 4, 0]])
    found = dfrb.weight(untidy, local="log", global_weight="idf", norm="l2", backend=backend)
    assert_allclose(found.toarray(), naive(clean, "log", "idf", "l2"))
    rmse = [
        dfrb.evaluate(None, [0, 1, 0], X=x, n_shuffles=2, backend=backend)["rmse"].score
        for x in (untidy, clean)
    ]
    assert rmse[0] == pytest.approx(rmse[1])
    for array, original in zip((untidy.data, untidy.indices, untidy.indptr), before, strict=True):
        assert_array_equal(array, original)


def test_worked_cases(backend):
    def weight(counts, **options):
        return dfrb.weight(counts, backend=backend, **options)

    assert_allclose(weight([[3e200, 4e200], [3e-200, 4e-200]], norm="l2"), [[0.6, 0.8]] * 2)
    assert_array_equal(
        weight([[2, 1], [0, 0], [0, 4]], local="augmented"), [[1, 0.75], [0, 0], [0, 1]]
    )
    assert_array_equal(weight([[2, 1], [0, 0]], local="augmented", norm="l2")[1], [0, 0])
    counts = [[2, 3, 1], [2, 0, 3], [2, 0, 0]]
    assert_allclose(
        weight(counts, local="b", global_weight="entropy")[0], [0, 1, 0.488140492857], rtol=1e-11
    )
    assert_array_equal(
        weight(np.multiply(counts, 0.1), global_weight="entropy", norm="l2")[2], [0, 0, 0]
    )
    assert_array_equal(weight([[2, 3]], local="b", global_weight="entropy"), [[1, 1]])
    assert not weight(sparse.csr_array((2, 3)), global_weight="idf", norm="l2").toarray().any()


@pytest.mark.parametrize("global_weight", GLOBALS)
def test_a_term_never_seen_in_fit(backend, global_weight):
    weighter = dfrb.TermWeighter(global_weight=global_weight, backend=backend).fit(COUNTS)
    found = weighter.transform(np.ones((1, 5)))
    assert np.isfinite(found).all() and (found[0, 4] == 0) == (
        global_weight not in ("none", "smooth_idf")
    )


@pytest.mark.parametrize("kind", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    ("value", "local"), [(-1, "tf"), (np.nan, "tf"), (np.inf, "b"), (0.5, "alt_log")]
)
def test_bad_counts_are_placed(backend, kind, value, local):
    with pytest.raises(dfrb.InputError, match=f"has {float(value)} in row 2, column 1"):
        dfrb.weight(kind([[1.0, 0], [0, 0], [2, value]]), local=local, backend=backend)


def test_a_column_past_the_edge(backend):
    counts = sparse.csr_array(COUNTS)
    counts.indices[4] = 99
    with pytest.raises(dfrb.InputError, match=r"row 2, column 99.*has 5 columns"):
        dfrb.weight(counts, backend=backend)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"local": "ltc"}, "SMART.*'a:idf:l2'"),
        ({"local": "atn"}, "SMART.*'c:idf:none'"),
        ({"global_weight": "tfidf"}, "Unknown global weight"),
        ({"k": 2}, "from 0 to 1"),
        ({"k": [0.5, 0.5]}, "2 values but there are 5 documents"),
        ({"log_base": 1}, "above 1"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dfrb.InputError, match=message):
        dfrb.weight(COUNTS, **options)


@pytest.mark.parametrize("name", ["auto", "numpy"])
def test_device_input_stays_there(gpu, name):
    options = {"local": "log", "global_weight": "idf", "norm": "l2", "backend": name}
    expected, counts = (
        naive(COUNTS, "log", "idf", "l2"),
        Gpu().sparse(sparse.csr_array(COUNTS)),
    )
    gpu.transfers.clear()
    found = dfrb.weight(counts, **options)
    assert type(found) is type(counts)
    assert_allclose(found.data.get(), expected[COUNTS > 0])
    assert_allclose(
        dfrb.TermWeighter(**options).fit_transform(gpu.xp.asarray(COUNTS)).get(), expected
    )
    if name == "auto":
        downloads = [math.prod(shape) for kind, shape in gpu.transfers if kind == "download"]
        assert all(size < counts.nnz for size in downloads)


@parametrize_with_checks(
    [dfrb.TermWeighter(), dfrb.TermWeighter(local="log", global_weight="idf", norm="l2")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline():
    texts = ["red apple pie", "green apple pie", "fast red car", "fast green car"]
    weighter = dfrb.TermWeighter(local="bm25", global_weight="idf", norm="l2")
    pipeline = make_pipeline(CountVectorizer(), weighter, KMeans(2, n_init=9, random_state=0)).fit(
        texts
    )
    apple, car = pipeline.predict(["apple tart", "slow car"])
    assert list(pipeline[-1].labels_) == [apple, apple, car, car]
    assert pipeline[:2].get_feature_names_out()[0] == "apple"


def test_weights_go_straight_into_scikit_learn():
    counts = term_counts(40, 30, 6)
    counts = sparse.csr_array(
        (counts.data, counts.indices.astype(np.int64), counts.indptr.astype(np.int64))
    )
    weights = dfrb.weight(counts, "l:idf:l2")
    assert counts.indices.dtype == np.int64 and KMeans(2).fit(weights).n_iter_
    assert (weights != dfrb.weight(counts, local="l", global_weight="idf", norm="l2")).nnz == 0
    with pytest.raises(dfrb.InputError, match="either a scheme"):
        dfrb.weight(counts, "l", norm="l1")


def test_idf_is_scikit_learns():
    counts = term_counts(40, 30, 6)
    ours = dfrb.TermWeighter(global_weight="smooth_idf").fit(counts)
    assert_allclose(ours.idf_, TfidfTransformer().fit(counts).idf_)
    assert not hasattr(dfrb.TermWeighter(global_weight="entropy").fit(counts), "idf_")


def test_a_scorer_follows_text_through_a_pipeline():
    texts = ["red apple", "green apple", "apple pie", "fast car", "red car", "car park"] * 3
    steps = make_pipeline(TfidfVectorizer(), KMeans(2, random_state=0)).fit(texts)
    expected = dfrb.evaluate(None, steps.predict(texts), X=steps[0].transform(texts))["rmse"]
    assert dfrb.make_scorer("rmse")(steps, texts) == expected.divergence > 0


def test_a_weighting_takes_no_parameters_from_the_call():
    with pytest.raises(dfrb.InputError, match="its own k"):
        dfrb.weight(COUNTS, dfrb.Weighting("c"), k=0.1)
