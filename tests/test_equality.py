"""One seed and input give one result, however the work is split and whatever else is asked."""

import numpy as np
import pytest

import gpu_dfrb as dfrb
from gpu_dfrb.engine import selfcheck
from workloads import zipf_pair

ALL = selfcheck.measures_of("labels")


def numbers(result):
    return {name: (one.to_dict(), one.null_distribution.tobytes()) for name, one in result.items()}


def test_the_cpu_passes_its_self_check():
    assert selfcheck.find_fault("cpu") is None


@pytest.mark.parametrize("measures", [ALL, ["purity", "nmi", "ari", "macro_entropy"]])
@pytest.mark.parametrize(
    ("shape", "method"),
    [
        ((40, 7, 5), "table"),
        ((60_000, 6, 9), "table"),
        ((10**6, 40, 30), "table"),
        ((300, 40, 30), "table"),
        ((40, 7, 5), "shuffle"),
        ((30_000, 3, 4), "shuffle"),
        ((30_000, 3000, 5000), "shuffle"),
    ],
)
def test_numba_equals_numpy(shape, method, measures):
    n_shuffles = 70 if shape[1] < 100 else 3
    options = {"measures": measures, "n_shuffles": n_shuffles, "method": method, "seed": 2**64 - 1}
    expected = numbers(dfrb.evaluate(*zipf_pair(*shape), backend="numpy", **options))
    for n_threads in (1, 3):
        found = dfrb.evaluate(*zipf_pair(*shape), backend="cpu", n_threads=n_threads, **options)
        assert numbers(found) == expected


@pytest.mark.parametrize("shape", [(9000, 4000, 3000), (300_000, 900, 40_000), (5000, 3, 1100)])
def test_thin_tallies_of_many_classes_equal_full_ones(shape):
    measures = ["bcubed_f1", "f_measure", "inverse_purity", "macro_entropy"]
    options = {"n_shuffles": 3, "method": "shuffle"}
    truth, clusters = zipf_pair(*shape)
    batch = {"one": clusters, "other": clusters // 2}
    full = dfrb.evaluate_many(
        truth, batch, measures=[*measures, "inex_f1"], backend="numpy", **options
    )
    thin = dfrb.evaluate_many(truth, batch, measures=measures, backend="cpu", **options)
    for name in batch:
        for measure, one in thin[name].items():
            assert (one.null_distribution == full[name][measure].null_distribution).all()


@pytest.mark.parametrize("method", ["shuffle", "table"])
def test_more_shuffles_extend_fewer(method):
    options = {"measures": "nmi", "method": method, "backend": "cpu"}
    few, many = (
        dfrb.evaluate(*zipf_pair(5000, 20, 20), n_shuffles=n, **options)["nmi"].null_distribution
        for n in (45, 9000)
    )
    assert (many[:45] == few).all()
    assert len(set(many)) > 8990


@pytest.mark.parametrize("method", ["shuffle", "table"])
def test_other_measures_clusterings_and_names_do_not_matter(method):
    truth, clusters = zipf_pair(400, 60, 9)
    options = {"n_shuffles": 50, "method": method, "backend": "cpu"}
    together = numbers(dfrb.evaluate(truth, clusters, measures=ALL, **options))
    for name in ALL:
        assert (
            numbers(dfrb.evaluate(truth, clusters, measures=name, **options))[name]
            == together[name]
        )
    batch = {
        "other": clusters // 2,
        "same sizes": clusters[::-1],
        "renamed": [f"c{c}" for c in clusters],
    }
    found = dfrb.evaluate_many([f"t{t}" for t in truth], batch, measures=ALL, **options)
    assert numbers(found["renamed"]) == together


def test_clusterings_that_drop_other_items_share_no_baseline():
    truth = [0, 0, 0, 0, 1, 1, 2, 2]
    batch = {"a": [None, None, 0, 0, 0, 1, 1, 1], "b": [0, 0, 0, 1, 1, 1, None, None]}
    found = dfrb.evaluate_many(truth, batch, unassigned="drop")
    assert numbers(found["b"]) == numbers(dfrb.evaluate(truth, batch["b"], unassigned="drop"))


def test_shuffles_keep_labels_and_sizes(backend):
    labels = np.array(["x", "y", "x", "zz", "x", "y"])
    dealt = dfrb.shuffles(labels, n_shuffles=9, seed=4, backend=backend)
    assert dealt.dtype == labels.dtype and (np.sort(dealt) == np.sort(labels)).all()
    assert (dealt == dfrb.shuffles(labels, n_shuffles=9, seed=4, backend="numpy")).all()
    assert set(dfrb.shuffles([1, "1"], n_shuffles=1, backend=backend)[0]) == {1, "1"}
