"""One seed gives one result, memory comes back, and arrays on a card are taken as on the host."""

import gc
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.cluster import KMeans

import gpu_dfrb as dfrb
from benchmarks.gpu import Gpu
from gpu_dfrb import backends
from gpu_dfrb.engine.selfcheck import measures_of
from workloads import embeddings, scores, term_counts, zipf_labels, zipf_pair

pytestmark = pytest.mark.usefixtures("gpu")
LABELS = zipf_pair(600, 5, 4)


@pytest.mark.parametrize("kind", ["offset column", "weighted", "dense"])
def test_two_runs_give_the_same_bits(kind):
    counts, options = term_counts(600, 40, 8) * np.pi, {}
    if kind == "offset column":
        counts = sparse.hstack([counts, 1e6 + embeddings(600, 1).astype(float)], format="csr")
    if kind == "weighted":
        options = {"weighting": ["bm25:entropy:l2", "c:normal:l1"]}
    options |= {"X": embeddings(600, 70) if kind == "dense" else counts, "n_shuffles": 3}
    excluded = ["silhouette"] if kind == "weighted" else []
    measures = measures_of("matrix", *excluded)
    runs = {
        scores(*LABELS, measures=measures, backend="cuda", **options).tobytes() for _ in range(3)
    }
    assert len(runs) == 1


def test_sums_by_bin_keep_each_bins_own_precision():
    rng, backend = np.random.default_rng(0), backends.load("cuda")
    bins = rng.integers(6, size=5000)
    terms = rng.normal(size=5000) * np.array([1e-320, 1e-300, 1, 1e300, 0, 1])[bins]
    terms[bins == 5] = np.resize([1e16, 1, -1e16], np.count_nonzero(bins == 5))
    bins[:4], terms[:4] = [7, 7, 8, 8], [np.nan, 1, 1, -np.inf]
    with backend.selected():
        found = backend.download(backend.sum_by(*map(backend.upload, (bins, terms)), 9))
    expected = [math.fsum(terms[bins == one]) for one in range(9)]
    assert found == approx(expected, rel=1e-15, abs=0, nan_ok=True)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_subnormal_float32_is_not_zero(is_sparse):
    rows = np.abs(embeddings(600, 3)) * np.float32(1e-40)
    options = {"X": sparse.csr_array(rows) if is_sparse else rows, "n_shuffles": 2}
    expected = scores(*LABELS, measures=["rmse", "cosine"], backend="cpu", **options)
    found = scores(*LABELS, measures=["rmse", "cosine"], backend="cuda", **options)
    assert found == approx(expected, rel=1e-9, abs=0) and found.all()


def test_a_call_gives_its_memory_back_and_leaves_the_users_pool_alone(gpu, machine):
    on_card = [gpu.xp.asarray(labels) for labels in LABELS]
    counts = Gpu().sparse(term_counts(600, 40, 8))
    calls = [
        lambda: dfrb.evaluate(*LABELS, X=embeddings(600, 9), n_shuffles=9, backend="cuda"),
        lambda: dfrb.evaluate(*on_card, X=counts, weighting="l:idf:l2", n_shuffles=9),
        lambda: dfrb.evaluate(*on_card, qrels={"t": [1, 5]}, method="shuffle", n_shuffles=9),
        lambda: dfrb.evaluate_many(on_card[0], dict(enumerate(on_card)), n_shuffles=9),
        lambda: dfrb.per_cluster(*on_card, n_shuffles=9),
        lambda: dfrb.shuffles(on_card[1], n_shuffles=9, backend="cuda"),
        lambda: dfrb.weight(counts, "l:idf:l2").nnz,
    ]
    for call in calls:  # Numba's compiler leaves cycles that hold a kernel's arguments.
        call()
    gc.collect()
    gpu.xp.get_default_memory_pool().free_all_blocks()
    gc.disable()  # Memory must not wait for a collection.
    try:
        before = machine.used(0), machine.pinned_bytes
        for number, call in enumerate(calls):
            result = call()
            assert (machine.used(0), machine.pinned_bytes) == before, (number, result)
    finally:
        gc.enable()


def test_cupy_labels_in_a_scorer(gpu):
    points = embeddings(600, 2)
    model, score = KMeans(3, random_state=0).fit(points), dfrb.make_scorer("ari", n_shuffles=9)
    assert score(model, points, gpu.xp.asarray(LABELS[0])) == score(model, points, LABELS[0])


@pytest.mark.parametrize(("noise", "is_noted"), [(1, True), (2, False)])
def test_an_unused_noise_label_is_noted_on_the_card(gpu, noise, is_noted):
    labels = gpu.xp.asarray([0, 0, 2, 2, 3, 3])
    found = dfrb.evaluate([0, 1] * 3, labels, noise=noise, unassigned="cluster", n_shuffles=2)
    assert ("no item has the noise label" in str(found)) == is_noted


def test_cupy_arrays_in_qrels(gpu):
    found, expected = (
        scores(None, LABELS[1], qrels={"t": make([1, 5, 90])}, n_shuffles=9)
        for make in (gpu.xp.asarray, list)
    )
    assert (found == expected).all()


class Foreign:
    """Another library's array, which offers DLPack alone."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_floors_by_dlpack(gpu):
    counts, floors = term_counts(600, 40, 8), np.linspace(0, 1, 600)
    given = Foreign(gpu.xp.asarray(floors))
    assert (dfrb.weight(counts, "c", k=given) != dfrb.weight(counts, "c", k=floors)).nnz == 0
    scheme = dfrb.Weighting("c", k=given)
    assert "per document" in str(dfrb.evaluate(None, LABELS[1], X=counts, weighting=scheme))


def test_complex_labels_are_refused_as_on_the_host(gpu):
    for make in (np.asarray, gpu.xp.asarray):
        with pytest.raises(dfrb.InputError, match="a measurement and not a label"):
            dfrb.evaluate([0, 1, 1], make([1j, 2, 2]))


@pytest.fixture
def second_card(gpu):
    if gpu.xp.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("there is one card")
    return gpu.xp.cuda.Device(1)


@pytest.mark.parametrize("name", ["auto", "cpu"])
def test_weights_return_on_the_inputs_card(gpu, second_card, name):
    counts = term_counts(30, 20, 5)
    with second_card:
        given = gpu.xp.asarray(counts.toarray()), Gpu().sparse(counts)
    dense, compressed = (dfrb.weight(one, "l:idf:l2", backend=name) for one in given)
    assert {one.device.id for one in (dense, compressed.data, compressed.indptr)} == {1}
    assert dense.get() == approx(dfrb.weight(counts, "l:idf:l2").toarray())
    assert gpu.xp.cuda.runtime.getDevice() == 0


@pytest.mark.parametrize("device", [None, 0, 1])
def test_data_on_two_cards(gpu, second_card, device):
    points, strata = embeddings(600, 3), zipf_labels(600, 3, 7)
    with second_card:
        truth, rows = gpu.xp.asarray(LABELS[0]), gpu.xp.asarray(points)
    options = {"n_shuffles": 3, "strata": strata}
    found = scores(truth, gpu.xp.asarray(LABELS[1]), X=rows, device=device, **options)
    assert found == approx(scores(*LABELS, X=points, backend="numpy", **options), rel=1e-9)


def test_work_joins_the_callers_stream(gpu):
    with gpu.xp.cuda.Stream(non_blocking=True):
        found = scores(*(gpu.xp.asarray(one) + 1 for one in LABELS), n_shuffles=9)
    assert (found == scores(*LABELS, n_shuffles=9, backend="numpy")).all()


def test_a_strided_array_on_another_card(gpu, second_card):
    with gpu.xp.cuda.Device(1):
        both = gpu.xp.asarray(np.column_stack(LABELS))
    found = scores(both[:, 0], gpu.xp.asarray(LABELS[1]), n_shuffles=3)
    assert np.array_equal(found, scores(*LABELS, n_shuffles=3))


def test_threads_do_not_each_get_a_stream_of_their_own(gpu):
    with gpu.xp.cuda.Stream.ptds:
        backend = backends.load("cuda")
        found = scores(*LABELS, backend="cuda", method="shuffle", n_shuffles=3)
    with backend.selected():
        assert gpu.xp.cuda.get_current_stream().ptr == gpu.xp.cuda.runtime.streamLegacy
    assert np.array_equal(found, scores(*LABELS, method="shuffle", n_shuffles=3))


def test_threads_of_an_executor_keep_no_memory(machine):
    gc.collect()
    before = machine.used(0)
    with ThreadPoolExecutor(1) as pool:
        scores(*LABELS, X=embeddings(600, 3), n_shuffles=2, backend="cuda", executor=pool)
    gc.collect()
    assert machine.used(0) == before


def test_options_may_be_on_the_card(gpu):
    on_card, options = [gpu.xp.asarray(x) for x in LABELS], {"unassigned": "drop", "n_shuffles": 2}
    found = scores(*on_card, noise=on_card[1][0], **options)
    assert np.array_equal(found, scores(*LABELS, noise=int(LABELS[1][0]), **options))
    curves = [
        dfrb.recall_curve(LABELS[1], qrels={"t": [1, 5]}, shares=xp.asarray([0.1, 0.5])).to_dict()
        for xp in (np, gpu.xp)
    ]
    assert curves[0] | {"run": None} == curves[1] | {"run": None}
