"""Run by test_extending.py, beside a copy of the package that has the manual's two files."""

import inspect
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from pytest import approx, raises

import gpu_dfrb as dfrb

RNG, TIME = np.random.default_rng(0), np.arange(120)
GROUPS = RNG.integers(3, size=120)
OUTCOME = RNG.normal(2.0 * GROUPS)[:, None]


def gap(labels, outcome=OUTCOME):
    return np.ptp(pd.Series(outcome[:, 0]).groupby(labels).mean())


def use_the_target():
    assert {"outcome", "time"} < set(inspect.signature(dfrb.evaluate).parameters)
    call = partial(dfrb.evaluate, None, outcome=OUTCOME, n_shuffles=99)
    for strata in (None, TIME // 40):
        found = call(GROUPS, strata=strata)["outcome_gap"]
        shuffled = dfrb.shuffles(GROUPS, n_shuffles=99, strata=strata)
        assert (found.score, found.pvalue) == (approx(gap(GROUPS)), 0.01)
        assert found.null_distribution == approx([gap(labels) for labels in shuffled])
    dropped = call(GROUPS, noise=2, unassigned="drop")["outcome_gap"]
    assert dropped.score == approx(gap(GROUPS[GROUPS < 2], OUTCOME[GROUPS < 2]))
    by_id = pd.DataFrame(OUTCOME, TIME.astype(str))
    joined = call(pd.Series(GROUPS, by_id.index)[::-1], outcome=by_id)
    assert joined["outcome_gap"].score == approx(gap(GROUPS))
    compared = dfrb.compare(None, {"noise": TIME % 3, "true": GROUPS}, outcome=OUTCOME)
    assert compared.tied == ["true"]
    assert dfrb.variance_study(None, GROUPS, outcome=OUTCOME)["outcome_gap"].divergence > 0
    with raises(dfrb.InputError, match=r"outcome_gap needs an outcome \(outcome\)"):
        dfrb.evaluate(GROUPS, GROUPS, measures="outcome_gap")
    with raises(TypeError, match="takes no 'outcome'"):
        dfrb.per_cluster(GROUPS, GROUPS, outcome=OUTCOME)


def use_the_baseline():
    periods, seasons = TIME // 20, (TIME + 10) // 20 % 6
    assert dfrb.evaluate(seasons, periods)["nmi"].pvalue < 0.01
    assert dfrb.evaluate(seasons, periods, time=TIME)["nmi"].pvalue > 0.5
    assert dfrb.per_cluster(seasons, periods, time=TIME)[0].pvalue > 0.5
    np.savetxt("time.txt", TIME, "%d")
    from_file = dfrb.shuffles(periods, time=dfrb.read_labels("time.txt"), n_shuffles=9)
    assert all(np.count_nonzero(np.diff(labels)) <= 6 for labels in from_file)
    turned = np.array([gap(np.roll(GROUPS, turn)) for turn in TIME])
    found = dfrb.evaluate(None, GROUPS, outcome=OUTCOME, time=TIME)["outcome_gap"]
    assert np.unique(found.null_distribution.round(9)) == approx(np.unique(turned.round(9)))
    with raises(dfrb.InputError, match="one baseline"):
        dfrb.evaluate(seasons, periods, time=TIME, strata=periods)


def use_both_with_everything():
    data = {"X": OUTCOME, "qrels": {"t": [1, 5, 9]}, "outcome": OUTCOME, "time": TIME}
    call = partial(dfrb.evaluate, TIME % 4, GROUPS, n_shuffles=70, backend="numpy", **data)
    expected = call()
    assert len(expected) == 7 and "turned round in time" in str(expected)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        ways = {"backend": "cpu"}, {"executor": pool}, {"checkpoint": "a"}, {"checkpoint": "a"}
        for way in ways:
            for found, one in zip(call(**way).values(), expected.values(), strict=True):
                assert found.null_distribution == approx(one.null_distribution)
    for change in ({"time": -TIME}, {"outcome": -OUTCOME}):
        with raises(dfrb.InputError, match="other inputs"):
            call(checkpoint="a", **change)
    expected.save("saved")
    assert dfrb.load("saved").to_dict() == expected.to_dict()
    dfrb.write_report(expected, "page.html")


if __name__ == "__main__":
    use_the_target()
    use_the_baseline()
    use_both_with_everything()
