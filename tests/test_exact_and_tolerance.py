import math

import numpy as np
import pytest
from pytest import approx

import gpu_dfrb as dfrb
import oracle
from gpu_dfrb.engine.selfcheck import measures_of
from workloads import embeddings, zipf_pair

EXACT = [name for name in measures_of("labels") if dfrb.MEASURES[name].exact]


@pytest.mark.parametrize(
    ("truth", "clusters"),
    [
        ([0, 0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2, 0]),
        ([0, 0, 1], [0, 1, 1]),
        ([0, 0, 0, 0, 1, 2], [0, 0, 0, 0, 0, 1]),
    ],
)
def test_closed_forms_equal_full_enumeration(backend, truth, clusters):
    every = [oracle.scores(truth, list(dealt)) for dealt in oracle.arrangements(clusters)]
    for name, one in dfrb.evaluate(
        truth, clusters, measures=EXACT, method="exact", backend=backend
    ).items():
        null = np.array([scores[name] for scores in every])
        assert one.baseline_mean == approx(null.mean(), abs=1e-13), name
        assert (one.standard_error, one.n_shuffles, one.method) == (0, 0, "exact")
        assert math.isnan(one.pvalue)
        if dfrb.MEASURES[name].needs == ("together",):
            assert one.baseline_std == approx(null.std(), abs=1e-13), name
        else:
            assert "closed form" in one.undefined["baseline_std"]


@pytest.mark.parametrize("method", ["shuffle", "table"])
@pytest.mark.parametrize("shape", [(400, 60, 30), (30_000, 12, 9)])
def test_the_samplers_agree_with_the_closed_forms(shape, method):
    labels, n_shuffles = zipf_pair(*shape), 20_000
    drawn = dfrb.evaluate(
        *labels, measures=EXACT, n_shuffles=n_shuffles, method=method, backend="cpu"
    )
    for name, exact in dfrb.evaluate(*labels, measures=EXACT, method="exact").items():
        assert drawn[name].baseline_mean == approx(
            exact.baseline_mean, abs=4 * drawn[name].standard_error
        )
        assert math.isnan(exact.baseline_std) or drawn[name].baseline_std == approx(
            exact.baseline_std, rel=0.025
        )


def test_two_billion_items():
    table = dfrb.ContingencyTable(np.array([[4, 1], [1, 4]]) * 2 * 10**8)
    drawn, exact = (
        dfrb.evaluate(None, table, measures=["mi", "ari"], n_shuffles=20_000, method=m)
        for m in ("auto", "exact")
    )
    assert drawn["mi"].score == approx(0.192744757022, rel=1e-11)
    # 2 n MI tends to chi-square, here with one degree of freedom.
    assert exact["mi"].baseline_mean == approx(1 / (2 * 2e9), rel=1e-3, abs=0)
    assert drawn["mi"].baseline_mean == approx(exact["mi"].baseline_mean, rel=0.04)
    assert drawn["ari"].baseline_std == approx(exact["ari"].baseline_std, rel=0.05)
    with pytest.raises(dfrb.InputError, match="limit is 1 to 2,147,483,647"):
        dfrb.evaluate(None, dfrb.ContingencyTable(np.array([[4, 1], [1, 4]]) * 10**9))


def test_sums_of_squares():
    options = {
        "X": embeddings(200, 4) + 9,
        "measures": ["sse", "explained_variance"],
        "n_shuffles": 20_000,
    }
    drawn, exact = (
        dfrb.evaluate(None, np.arange(200) ** 2 % 7, method=m, **options) for m in ("auto", "exact")
    )
    for name, one in drawn.items():
        assert one.baseline_mean == approx(exact[name].baseline_mean, abs=4 * one.standard_error)


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        ([0, 1, 1], {"measures": ["nmi", "purity"]}, "purity has no closed form"),
        ([0, 1, 1], {"measures": "rmse", "X": np.eye(3)}, "rmse has no closed form"),
        ([0, 1, 1], {"strata": [0, 0, 1]}, "strata"),
        ([[2], [2, 3], [3]], {}, "several true labels"),
    ],
)
def test_nothing_approximate_passes_for_exact(truth, options, message):
    with pytest.raises(dfrb.InputError, match=message):
        dfrb.evaluate(truth, [0, 0, 1], method="exact", **options)


def test_a_tolerance_is_reached_in_fixed_steps():
    labels, options = zipf_pair(300, 6, 5), {"measures": ["nmi", "vi"], "tolerance": 3e-4}
    found = dfrb.evaluate(*labels, backend="numpy", **options)
    assert found["nmi"].n_shuffles == 1000 < found["vi"].n_shuffles
    assert 0.8 * 3e-4 < found["vi"].standard_error <= 3e-4
    assert (
        dfrb.evaluate(*labels, backend="cpu", n_threads=3, **options).to_dict()["results"]
        == found.to_dict()["results"]
    )
    assert (
        dfrb.evaluate(*labels, measures="vi", n_shuffles=found["vi"].n_shuffles)["vi"].to_dict()
        == found["vi"].to_dict()
    )


def test_a_rare_outcome_does_not_stop_it_with_a_false_zero():
    labels = np.maximum(np.arange(150), 1)  # One pair, which a shuffle keeps 1 time in 11,175.
    assert dfrb.evaluate(labels, labels, measures="ari", seed=1)["ari"].baseline_std == 0
    found = dfrb.evaluate(labels, labels, measures="ari", tolerance=2e-5, seed=1)["ari"]
    assert found.baseline_std == approx(11_175**-0.5, rel=0.4) and found.standard_error <= 2e-5
    assert (
        dfrb.evaluate(labels, range(150), measures="ari", tolerance=1e-9)["ari"].n_shuffles == 1000
    )


def test_a_tolerance_out_of_reach_is_reported():
    found = dfrb.evaluate(*zipf_pair(300, 6, 5), measures="vi", tolerance=1e-7, max_shuffles=2500)
    assert found["vi"].n_shuffles == 2500 and "stopped at max_shuffles" in str(found)
