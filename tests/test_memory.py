"""Runs stay within memory, and carry on with less."""

import re
import tracemalloc
import weakref
from collections.abc import Mapping
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.spatial.distance import pdist

import gpu_dfrb as dfrb
from dfrb_kernels.problem import Sampler
from gpu_dfrb import backends
from gpu_dfrb.engine import threads
from gpu_dfrb.engine.selfcheck import measures_of
from running_support import LABELS
from workloads import cover, embeddings, scores, term_counts, zipf_labels, zipf_pair


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_tables_take_little_memory_beside_the_input():
    truth, clusters = zipf_pair(4 * 10**6, 100, 30)
    assert (
        peak_bytes(lambda: dfrb.evaluate(truth, clusters, n_shuffles=64, backend="cpu"))
        < truth.nbytes / 8
    )


def test_a_batch_holds_one_clustering_at_a_time_and_prepares_the_truth_once(monkeypatch):
    from gpu_dfrb.targets import labelled

    alive, prepare = [], Mock(wraps=labelled.item_classes)
    monkeypatch.setattr(labelled, "item_classes", prepare)

    class OnDemand(Mapping):
        def __getitem__(self, k):
            assert sum(earlier() is not None for earlier in alive) <= 1
            alive.append(weakref.ref(labels := zipf_labels(400, k, k)))
            return labels

        def __iter__(self):
            return iter(range(2, 12))

        def __len__(self):
            return 10

    batch = dfrb.evaluate_many(LABELS[0], OnDemand(), method="shuffle", n_shuffles=3)
    assert len(batch) == len(alive) == 10
    assert prepare.call_count == 1


@pytest.mark.parametrize(
    "matrix", [embeddings(40, 9), term_counts(40, 30, 9)], ids=["dense", "sparse"]
)
def test_a_matrix_larger_than_the_device_streams_through_it(gpu, monkeypatch, matrix):
    monkeypatch.setattr("dfrb_kernels.cuda.CudaBackend.strip_columns", 4)
    options = {
        "X": abs(matrix),
        "weighting": "l:smooth_idf:l2",
        "measures": measures_of("matrix"),
        "n_shuffles": 2,
    }
    found = scores(None, np.arange(40) % 3, backend="cuda", memory_limit=6000, **options)
    assert max(np.prod(shape) for _, shape in gpu.transfers) < matrix.size / 2
    assert found == approx(scores(None, np.arange(40) % 3, backend="numpy", **options), rel=1e-9)


@pytest.mark.parametrize(
    "options",
    [{"method": "table"}, {"method": "shuffle"}, {"X": embeddings(40, 30), "measures": "rmse"}],
)
def test_running_out_of_device_memory_shrinks_the_work(gpu, monkeypatch, options):
    failures, pool = [], gpu.xp.cuda.MemoryPool()

    def scarce(size):
        if size > 3200:
            failures.append(size)
            raise gpu.xp.cuda.memory.OutOfMemoryError(size, 0)
        return pool.malloc(size)

    monkeypatch.setattr(gpu.xp.cuda, "MemoryPool", lambda: Mock(malloc=scarce, free_bytes=int))
    found = scores(*zipf_pair(40, 4, 3), n_shuffles=200, backend="cuda", **options)
    assert failures and found == approx(
        scores(*zipf_pair(40, 4, 3), n_shuffles=200, backend="numpy", **options), rel=1e-12
    )


def test_memory_that_never_suffices_is_an_error():
    def run(first, count):
        raise MemoryError

    with pytest.raises(MemoryError):
        threads.run_chunks(backends.load("cpu", 2), [Sampler(run, 64)], range(640), lambda *_: None)


def least_megabytes(work):
    with pytest.raises(dfrb.InputError, match="needs about") as refusal:
        work(memory_limit="1MB")
    return int(re.search(r"memory_limit='(\d+)MB'", str(refusal.value))[1])


@pytest.mark.parametrize(
    "given",
    [
        lambda: {"labels_true": zipf_labels(10**6, 10**5, 1), "labels_pred": np.arange(10**6) // 9},
        lambda: {
            "labels_true": zipf_labels(400_000, 200_000, 1),
            "labels_pred": zipf_labels(400_000, 200_000, 2),
            "measures": ["bcubed_f1", "f_measure"],
        },
        lambda: {"X": term_counts(30_000, 9000, 80), "weighting": "l:idf:l2"},
        lambda: {"X": term_counts(30_000, 30_000, 20), "measures": "davies_bouldin"},
        lambda: {"X": embeddings(90_000, 8), "labels_pred": np.arange(90_000) % 50},
        lambda: {"X": np.asfortranarray(embeddings(30_000, 300))},
        lambda: {"X": embeddings(30_000, 300).astype(np.float16), "backend": "numpy"},
        lambda: {
            "labels_true": zipf_labels(10**6, 700, 1),
            "labels_pred": np.arange(10**6) % 700,
            "n_shuffles": 3,
            "backend": "numpy",
        },
    ],
    ids=["labels", "by class", "weighted", "centroids", "dense", "copied", "widened", "numpy"],
)
def test_a_refusal_names_a_limit_that_holds(given):
    call = {"labels_true": None, "labels_pred": np.arange(30_000) % 50, "n_shuffles": 40} | given()
    work = partial(dfrb.evaluate, **{"backend": "cpu"} | call, n_threads=4)
    limit = least_megabytes(work) * 10**6
    assert limit / 3 < peak_bytes(partial(work, memory_limit=limit)) < 1.25 * limit
    for free, limited in zip(work().values(), work(memory_limit=limit).values(), strict=True):
        assert limited.null_distribution == approx(free.null_distribution, rel=1e-9)


def deep_cover(n_items, seed):
    """Six clusters an item, of so many that few sets of them are shared."""
    clusters = np.random.default_rng(seed).integers(5000, size=6 * n_items)
    return sparse.csr_array(
        (np.ones(len(clusters), bool), (np.arange(n_items).repeat(6), clusters))
    )


def random_edges(n_items, n_each):
    return sparse.random_array((n_items, n_items), density=n_each / n_items, format="csr", rng=0)


@pytest.mark.parametrize(
    ("n_items", "given"),
    [
        (300_000, lambda n: {"graph": random_edges(n, 4), "n_shuffles": 70}),
        (60_000, lambda n: {"graph": random_edges(n, 30), "method": "exact"}),
        (60_000, lambda n: {"distances": random_edges(n, 30)}),
        (2500, lambda n: {"distances": pdist(embeddings(n, 3)).round(1), "measures": "anosim"}),
        (90_000, lambda n: {"qrels": {t: (t + np.arange(30) ** 3) % n for t in range(9000)}}),
        (150_000, lambda n: {"labels_true": cover(n, 900, 0), "labels_pred": cover(n, 900, 1)}),
        (40_000, lambda n: {"labels_true": deep_cover(n, 0), "labels_pred": deep_cover(n, 1)}),
        (900_000, lambda n: {"labels_true": np.arange(n) % 7, "strata": np.arange(n) // 2}),
    ],
    ids=[
        "graph",
        "directed moments",
        "neighbours",
        "tied ranks",
        "judgements",
        "overlaps",
        "deep overlaps",
        "paired items",
    ],
)
def test_the_limit_holds_for_other_data(n_items, given):
    call = {"labels_true": None, "labels_pred": np.arange(n_items) % 20, "n_shuffles": 3}
    work = partial(dfrb.evaluate, **call | given(n_items), backend="cpu", n_threads=4)
    limit = least_megabytes(work) * 10**6
    assert limit / 3 < peak_bytes(partial(work, memory_limit=limit)) < 1.25 * limit


def test_the_limit_holds_for_items_in_very_many_clusters():
    truth = dfrb.from_members([[0, 1, item] for item in range(2, 1200)])
    found = dfrb.from_members([[0, item] for item in range(1, 1200)])
    work = partial(dfrb.evaluate, truth, found, measures="omega", n_shuffles=2, backend="cpu")
    limit = least_megabytes(work) * 10**6
    assert limit / 3 < peak_bytes(partial(work, memory_limit=limit)) < 1.25 * limit


def test_wide_indices_of_a_graph_are_not_copied():
    graph = random_edges(6000, 900)
    graph.indices, graph.indptr = graph.indices.astype(np.int64), graph.indptr.astype(np.int64)
    work = partial(scores, None, np.arange(6000) % 9, graph=graph, n_shuffles=3, backend="cpu")
    assert peak_bytes(partial(work, memory_limit="17MB")) < 17e6


def test_many_shuffles_take_little_beside_their_scores():
    options = {"measures": "nmi", "n_shuffles": 2 * 10**6, "backend": "cpu"}
    work = partial(dfrb.evaluate, *zipf_pair(50, 3, 3), **options, memory_limit="17MB")
    assert peak_bytes(work) < 17e6 + 8 * 2 * 10**6
    found = work()["nmi"]
    null = found.null_distribution
    assert (found.baseline_mean, found.baseline_std) == approx((null.mean(), null.std(ddof=1)))
    assert found.pvalue == (1 + np.count_nonzero(null > found.score - 1e-12)) / (1 + len(null))


def test_empty_columns_take_no_memory():
    places = np.array([5, 66_999_999, 5, 70])
    narrow = np.array([[1.0, 0, 2], [3, 0, 0], [0, 4, 0]])
    wide = sparse.csr_array(([1.0, 2, 3, 4], places, [0, 2, 3, 4]), (3, 67_000_000))
    work = partial(scores, None, [0, 0, 1], weighting="l:idf:l2", n_shuffles=9)
    assert peak_bytes(lambda: (work(X=wide), dfrb.weight(wide, "l:idf:l2"))) < 10**7
    assert work(X=wide) == approx(work(X=narrow))
    weights = dfrb.weight(wide, "l:idf:l2")
    assert weights.shape == wide.shape and (weights.indices == places).all()
    assert weights.data == approx(dfrb.weight(narrow, "l:idf:l2")[[0, 0, 1, 2], [0, 2, 0, 1]])
    wide.data[1] = np.nan
    with pytest.raises(dfrb.InputError, match="row 0, column 66999999"):
        work(X=wide)


def test_a_failed_allocation_says_what_to_do(monkeypatch):
    monkeypatch.setattr("gpu_dfrb.api.evaluation.Run", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError, match=r"Out of memory: an allocation failed.*memory_limit="):
        dfrb.evaluate(*LABELS)


def test_the_centre_of_a_wide_matrix_takes_little():
    points = embeddings(1000, 6000)
    work = partial(dfrb.evaluate, None, np.arange(1000) % 5, X=points, n_shuffles=2, backend="cpu")
    assert peak_bytes(partial(work, memory_limit="17MB")) < 17e6


def test_centroids_are_held_for_few_shuffles_at_a_time():
    counts, labels = term_counts(400, 50_000, 10), np.arange(400) % 100
    options = {"measures": ["rmse", "rms_cosine"], "backend": "cpu", "n_threads": 1}
    work = partial(dfrb.evaluate, None, labels, X=counts, n_shuffles=32, **options)
    bytes_per_shuffle = 100 * 50_000 * 8
    assert peak_bytes(work) < 4 * bytes_per_shuffle


def _labels(n_groups, n_items=100_000):
    return np.random.default_rng(n_groups).integers(n_groups, size=n_items)


@pytest.mark.parametrize(
    "make",
    [
        lambda: partial(dfrb.evaluate, _labels(60), _labels(200), intervals=True),
        lambda: partial(dfrb.evaluate, None, _labels(5), X=embeddings(100_000, 30), intervals=True),
        lambda: partial(dfrb.enrichment, _labels(150, 2000), graph=random_edges(2000, 4)),
        lambda: partial(dfrb.per_cluster, _labels(100), _labels(3000)),
        lambda: partial(dfrb.variance_study, _labels(3, 90), _labels(4, 90), measures="ari"),
    ],
    ids=["subtables", "subsamples", "enrichment", "per_cluster", "study"],
)
def test_the_limit_holds_for_analyses(make):
    call = make()
    n_shuffles = 10**6 if call.func is dfrb.variance_study else 4
    work = partial(call, n_shuffles=n_shuffles, backend="cpu", n_threads=4)
    limit = least_megabytes(work) * 10**6
    assert limit / 4 < peak_bytes(partial(work, memory_limit=limit)) < 1.25 * limit


def test_a_later_clustering_that_needs_more_gets_fewer_threads():
    graph, batch = random_edges(100_000, 3), {k: _labels(k) for k in (2, 30_000)}
    options = {"graph": graph, "n_shuffles": 512, "backend": "cpu", "n_threads": 8}
    limit = least_megabytes(partial(dfrb.evaluate, None, batch[30_000], **options)) * 10**6
    work = partial(dfrb.evaluate_many, None, batch, memory_limit=limit, **options)
    assert peak_bytes(work) < 1.25 * limit
