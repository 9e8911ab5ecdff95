"""Every label measure against the oracle, scikit-learn and full enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import linear_sum_assignment

import gpu_dfrb as dfrb
import oracle
from dfrb_kernels.reference import folding
from gpu_dfrb.engine.selfcheck import measures_of
from workloads import zipf_pair

ALL = measures_of("labels")
SEVERAL = [name for name in ALL if dfrb.MEASURES[name].several_labels]
pairs = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=25)


def close_to(expected):
    return approx(expected, abs=1e-12, nan_ok=True)


def test_the_oracle_covers_every_measure():
    assert set(oracle.scores([0, 1], [0, 1])) == set(ALL)
    assert set(oracle.several_label_scores([[0, 1]], [0])) == set(SEVERAL)
    assert {
        n for n, m in dfrb.MEASURES.items() if not m.greater_is_better
    } == oracle.LOWER_IS_BETTER
    assert {n for n, m in dfrb.MEASURES.items() if m.ranked_by() == "adjusted"} == oracle.TWO_SIDED


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["numpy", "cpu"])
@given(pairs)
def test_scores_and_shuffles_equal_the_oracle(name, items):
    truth, clusters = map(list, zip(*items, strict=True))
    result = dfrb.evaluate(
        truth, clusters, measures=ALL, n_shuffles=2, method="shuffle", backend=name
    )
    assert {m: result[m].score for m in ALL} == close_to(oracle.scores(truth, clusters))
    dealt = dfrb.shuffles(clusters, n_shuffles=2, backend=name)[1].tolist()
    assert {m: result[m].null_distribution[1] for m in ALL} == close_to(oracle.scores(truth, dealt))


@pytest.mark.parametrize("name", ["numpy", "cpu"])
@given(st.lists(st.tuples(st.sets(st.integers(2, 6), min_size=1), st.integers(0, 3)), min_size=1))
def test_several_labels_travel_together(name, items):
    truth, clusters = map(list, zip(*items, strict=True))
    result = dfrb.evaluate(
        truth, clusters, measures=SEVERAL, n_shuffles=1, method="shuffle", backend=name
    )
    dealt = dfrb.shuffles(clusters, n_shuffles=1)[0].tolist()
    for labels, field in ((clusters, lambda r: r.score), (dealt, lambda r: r.null_distribution[0])):
        expected = oracle.several_label_scores(truth, labels)
        assert {m: field(result[m]) for m in SEVERAL} == close_to(expected)


@pytest.mark.parametrize("name", sorted(n for n in set(ALL) - set(SEVERAL) if "bcubed" not in n))
def test_other_measures_refuse_several_labels_by_name(name):
    with pytest.raises(dfrb.InputError, match=f"item 1.*{name} has no definition"):
        dfrb.evaluate([["a"], ["a", "b"]], [0, 1], measures=["purity", name])


@pytest.mark.parametrize("shape", [(30_000, 40, 25), (3000, 400, 700), (200_000, 3, 2)])
def test_larger_inputs_equal_scikit_learn(shape):
    truth, noise = zipf_pair(*shape)
    clusters = np.where(np.arange(len(truth)) % 3, noise, truth % shape[1])
    expected = oracle.sklearn_scores(truth, clusters)
    result = dfrb.evaluate(truth, clusters, measures=expected, n_shuffles=1)
    assert {name: result[name].score for name in expected} == approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", ["numpy", "cpu"])
@pytest.mark.parametrize("shape", [(5000, 60, 40), (5000, 30, 90), (900, 300, 300), (400, 200, 20)])
def test_matching_is_the_best_one(name, shape, monkeypatch):
    monkeypatch.setattr(folding, "_DENSE_MATCHING_CELLS", 3000)
    truth, clusters = zipf_pair(*shape)
    result = dfrb.evaluate(
        truth, clusters, measures="accuracy", n_shuffles=25, method="shuffle", backend=name
    )
    for found, dealt in zip(
        result["accuracy"].null_distribution, dfrb.shuffles(clusters, n_shuffles=25), strict=True
    ):
        table = np.zeros(shape[1:])
        np.add.at(table, (dealt, truth), 1)
        assert found == table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)


@pytest.mark.parametrize("method", ["shuffle", "table"])
@pytest.mark.parametrize(
    ("truth", "clusters"),
    [
        ([0, 0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2, 0]),
        ([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 2, 2]),
    ],
)
def test_baselines_converge_to_full_enumeration(truth, clusters, method):
    every = [oracle.own_scores(truth, list(dealt)) for dealt in oracle.arrangements(clusters)]
    n_shuffles = 100_000
    result = dfrb.evaluate(truth, clusters, measures=every[0], n_shuffles=n_shuffles, method=method)
    for name, one in result.items():
        sign = -1 if name in oracle.LOWER_IS_BETTER else 1
        null = np.array([scores[name] for scores in every])
        pvalue = np.mean(sign * null >= sign * one.score - 1e-10)
        assert one.divergence == approx(
            sign * (one.score - null.mean()), abs=4 * one.standard_error + 1e-12
        )
        assert one.baseline_std == approx(null.std(), rel=0.02, abs=1e-12)
        assert one.pvalue == approx(pvalue, abs=2 / n_shuffles**0.5), name


def test_ties_between_different_tables_count():
    """A cell of 4 has the n log n of four cells of 2, and rounding must not tell them apart."""
    truth = np.concatenate([np.arange(24) // 4, np.arange(6, 13)])
    clusters = truth.copy()
    clusters[4:] = np.roll(np.arange(27) % 9 + 1, 1)
    one = dfrb.evaluate(truth, clusters, measures="mi", n_shuffles=50_000)["mi"]
    near = np.abs(one.null_distribution - one.score) < 1e-12
    assert near.sum() > 50
    assert one.pvalue == (1 + np.sum(near | (one.null_distribution > one.score))) / 50_001


def test_ties_count_where_the_fixed_point_is_coarse():
    """Beside 2 * 10**8 other items, tables with equal information round to different sums."""
    small = np.array([[0, 2, 3, 4, 2, 1], [1, 2, 2, 3, 4, 0]])
    table = dfrb.ContingencyTable(np.column_stack([10**8 - small.sum(axis=1), small]))
    one = dfrb.evaluate(None, table, measures="mi", n_shuffles=20_000)["mi"]
    gaps = (one.null_distribution - one.score) * 2e8
    assert np.sum((gaps < 0) & (gaps > -1e-5)) > 50
    assert one.pvalue == (1 + np.sum(gaps > -1e-5)) / 20_001
