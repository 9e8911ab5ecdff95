"""A measure that is written as the manual says works everywhere."""

import numpy as np
import pytest
from pytest import approx

import gpu_dfrb as dfrb
from dfrb_kernels.scalar import statistics as kernel_statistics
from gpu_dfrb.measures.registry import measure
from gpu_dfrb.measures.statistics import STATISTICS

TRUTH, CLUSTERS = [2, 0, 1, 1, 0, 2, 2, 1, 0, 0, 1, 2], [0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3]


@pytest.fixture(autouse=True)
def _own_registry():
    known = dict(dfrb.MEASURES)
    yield
    dfrb.MEASURES.clear()
    dfrb.MEASURES.update(known)


def test_every_statistic_is_described():
    assert set(STATISTICS) == {*kernel_statistics.STATISTICS, "together"}


@pytest.mark.parametrize("name", [name for name, one in STATISTICS.items() if one.mean])
def test_any_closed_form_makes_an_exact_measure(name):
    @measure(needs=(name,), exact=True, best=np.inf)
    def mine(stats, facts):
        return getattr(stats, name) * 1.0

    exact = dfrb.evaluate(TRUTH, CLUSTERS, measures="mine", method="exact")["mine"]
    drawn = dfrb.evaluate(TRUTH, CLUSTERS, measures="mine", n_shuffles=40_000)["mine"]
    assert exact.baseline_mean == approx(drawn.baseline_mean, abs=4 * drawn.standard_error)
    if STATISTICS[name].deviation:
        assert exact.baseline_std == approx(drawn.baseline_std, rel=0.03)


@pytest.mark.parametrize("step", [1, -1])
def test_the_order_of_needs_does_not_matter(step):
    @measure(needs=("majority_total", "inex_f1_total")[::step])
    def mine(stats, facts):
        return dfrb.MEASURES["inex_f1"].formula(stats, facts)

    mine_alone, theirs = (
        dfrb.evaluate(TRUTH, CLUSTERS, measures=m)[m] for m in ("mine", "inex_f1")
    )
    assert mine_alone.score == theirs.score


def test_a_slip_is_refused_where_it_is_made():
    with pytest.raises(dfrb.InputError, match="Did you mean 'together'"):
        measure(needs=("togther",))(lambda stats, facts: 0)
    with pytest.raises(dfrb.InputError, match="majority_total has no closed form"):
        measure(needs=("majority_total",), exact=True)(lambda stats, facts: 0)
