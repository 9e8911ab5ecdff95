"""The drop-in replacements for scikit-learn's scores."""

import inspect
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics
from sklearn.metrics import cluster as sklearn_scores

import gpu_dfrb as dfrb
import oracle
from gpu_dfrb import backends
from workloads import zipf_pair

DROP_INS = [
    name
    for name in vars(dfrb.metrics)
    if hasattr(sklearn_scores, name) and not name.startswith("_")
]


@pytest.mark.parametrize("name", DROP_INS)
def test_drop_ins_have_the_same_signatures(name):
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters
        for module in (dfrb.metrics, sklearn_scores)
    )
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values() if p.default != "deprecated"
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(-1, 3), st.sampled_from("dabc")), min_size=1, max_size=30))
def test_drop_ins_give_the_same_values(items):
    labels = list(zip(*items, strict=True))
    calls = [(name, {}) for name in DROP_INS] + [
        ("v_measure_score", {"beta": 2.5}),
        ("contingency_matrix", {"eps": 0.5}),
    ]
    if max(len(set(side)) for side in labels) < len(items):  # Otherwise AMI under "min" is 0 / 0.
        informations = ("normalized_mutual_info_score", "adjusted_mutual_info_score")
        calls += [
            (n, {"average_method": m})
            for n, m in itertools.product(informations, ("min", "geometric", "max"))
        ]
    for name, options in calls:
        expected = getattr(sklearn_scores, name)(*map(list, labels), **options)
        assert getattr(dfrb.metrics, name)(*map(list, labels), **options) == approx(
            expected, abs=1e-11
        ), name


def test_drop_ins_on_other_inputs():
    truth, clusters = zipf_pair(500, 9, 7)
    table = sklearn_scores.contingency_matrix(truth, clusters, sparse=True)
    assert (dfrb.metrics.contingency_matrix(truth, clusters, sparse=True) != table).nnz == 0
    assert dfrb.metrics.mutual_info_score(None, None, contingency=table) == approx(
        metrics.mutual_info_score(truth, clusters)
    )
    reversed_index = pd.Series(truth), pd.Series(clusters, np.arange(500)[::-1])
    for name in ("normalized_mutual_info_score", "adjusted_mutual_info_score"):
        expected = getattr(metrics, name)(truth, clusters, average_method="min")
        assert getattr(dfrb.metrics, name)(*reversed_index, average_method="min") == approx(
            expected
        )


def test_standardised_mutual_information():
    truth, clusters = [0, 0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2, 2]
    null = [metrics.mutual_info_score(truth, dealt) for dealt in oracle.arrangements(clusters)]
    expected = (metrics.mutual_info_score(truth, clusters) - np.mean(null)) / np.std(null)
    assert dfrb.metrics.standardized_mutual_info_score(truth, clusters) == approx(
        expected, rel=0.03
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", [np.int64, np.uint8])
@given(st.lists(st.tuples(st.integers(-2, 3), st.sampled_from([0, 2, 90])), min_size=1))
def test_integer_arrays_take_a_short_way_to_the_same_values(dtype, items):
    backends.load("cpu")
    arrays = np.array(items).astype(dtype).T
    assert dfrb.metrics._summed_at_once(*arrays) or dtype is np.uint8
    for name in DROP_INS:
        found, by_lists = (getattr(dfrb.metrics, name)(*one) for one in (arrays, arrays.tolist()))
        assert np.array_equal(found, by_lists), name
        assert found == approx(getattr(sklearn_scores, name)(*arrays), abs=1e-11), name


def test_long_arrays_are_counted_in_parts():
    backends.load("cpu")
    pair = zipf_pair(700_001, 30, 4)  # Its cells outgrow the table of n log n.
    for name in ("adjusted_rand_score", "normalized_mutual_info_score"):
        assert getattr(dfrb.metrics, name)(*pair) == approx(getattr(metrics, name)(*pair), 1e-7)


def test_labels_at_the_end_of_int64_stay_distinct():
    table = dfrb.metrics.contingency_matrix(np.array([2**63 - 2, 2**63 - 1]), np.array([0, 1]))
    assert table.tolist() == [[1, 0], [0, 1]]
