"""The library's interface: inputs, options, results and errors."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import gpu_dfrb as dfrb
from benchmarks import label_peers
from dfrb_kernels.problem import Sampler
from gpu_dfrb import backends
from gpu_dfrb.engine import progress, threads
from workloads import HEADLINE_MEASURES, zipf_pair

Y, B = [0, 0, 0, 1, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2, 2, 2]


def test_fields_follow_their_definitions():
    result = dfrb.evaluate(Y, B, measures=["nmi", "vi"], n_shuffles=200)
    for one, sign, best in ((result["nmi"], 1, 1), (result["vi"], -1, 0)):
        null = one.null_distribution
        assert null.shape == (200,)
        assert (one.baseline_mean, one.baseline_std) == approx((null.mean(), null.std(ddof=1)))
        assert one.divergence == approx(sign * (one.score - null.mean())) and one.divergence > 0
        assert one.adjusted == approx((one.score - null.mean()) / (best - null.mean()))
        assert one.standard_error == approx(one.baseline_std / math.sqrt(200))
        assert one.zscore == approx(one.divergence / one.baseline_std)


def test_undefined_fields_have_reasons_and_stop_nothing():
    batch = {"alone": range(8), "b": B}
    result = dfrb.evaluate_many(Y, batch, measures=["pair_precision", "nmi"], n_shuffles=1)
    rows = json.loads(json.dumps(result.to_dict(), allow_nan=False))["results"]
    for row in rows:
        assert {name for name, value in row.items() if value is None} == set(row["undefined"])
    assert [row["clustering"] for row in rows[:2]] == ["b", "alone"]
    assert "alone: no pair_precision: no two items share a cluster" in str(result)
    assert "one shuffle has no spread" in str(result)


def test_frames_in_and_out():
    result = dfrb.evaluate_many(pd.Series(Y), pd.DataFrame({"b": B, "y": Y}), seed=np.int32(3))
    frame = result.to_frame()
    assert list(frame.measure) == ["nmi", "nmi", "ari", "ari", "purity", "purity"]
    assert list(frame.clustering[:2]) == ["y", "b"]
    assert frame.divergence[1] == result["b"]["nmi"].divergence
    assert result.to_dict()["run"]["seed"] == 3


@pytest.mark.parametrize(
    "dtype", [np.int8, np.uint8, np.uint64, ">i4", np.float16, "U3", "S3", object]
)
def test_array_types_agree_and_stay_unchanged(dtype):
    clusters = np.array(B).astype(dtype).repeat(2)[::2]
    clusters.flags.writeable = False
    expected = dfrb.evaluate(Y, B).to_dict()["results"]
    assert dfrb.evaluate(np.array(Y).astype(dtype), clusters).to_dict()["results"] == expected


def test_unlabelled_items_are_left_out_before_sizes_are_taken():
    expected = dfrb.evaluate(Y, B)["nmi"]
    by_id = dict(enumerate([*B, 0, 9]))
    for truth, clusters in (([*Y, None, None], [*B, 0, None]), (dict(enumerate(Y)), by_id)):
        found = dfrb.evaluate(truth, clusters)["nmi"]
        assert found.to_dict() == expected.to_dict() | {
            "n_unlabelled": 2,
            "notes": ["left out 2 items with no true label"],
        }


@pytest.mark.parametrize(
    ("truth", "clusters", "options", "message"),
    [
        (Y, B[:7], {}, "labels_pred has 7 items but labels_true has 8"),
        ({"a": 1}, {"b": 1}, {}, "share no ids.*'b'.*'a'"),
        (Y, B, {"measures": "NMI"}, "Unknown measure 'NMI'. Did you mean 'nmi'.*accuracy"),
        (Y, B, {"measures": []}, "No measure"),
        (Y, B, {"backend": "gpu"}, "Unknown backend"),
        (Y, B, {"n_shuffles": 0}, "n_shuffles must be a whole number from 1"),
        (Y, B, {"n_shuffles": 10**12}, "2,147,483,647"),
        (Y, B, {"seed": -1}, "seed must be"),
        (Y, B, {"unassigned": "skip"}, "drop, singletons, cluster"),
        (None, B, {}, "nothing to score against"),
        ("truth.txt", B, {}, "read_labels"),
        (np.eye(3), B, {}, r"shape \(3, 3\)"),
        ([[0, 1], [1, 0]], [0, 1], {}, "indicators"),
        ([None, None], [0, 1], {}, "gives no item a label"),
        ([{}, {}], [0, 1], {}, "cannot be a label"),
        ([0, 1], [[0], [0, 1]], {}, "puts item 1 in several clusters"),
        ([0, 1], [0, 1], {"confidence": 95}, "confidence must be a number above 0 and below 1"),
        ([0, 1], [None, None], {"unassigned": "drop"}, "no item to score"),
        ([[2], [2, 3]], [0, 1], {"method": "table"}, "must travel together"),
        (range(5000), range(5000), {"method": "table"}, "5,000 x 5,000 cells"),
        (pd.Series([0, 1], ["a", "a"]), pd.Series([0, 1], ["a", "b"]), {}, "repeats the id 'a'"),
    ],
)
def test_bad_input(truth, clusters, options, message):
    with pytest.raises(dfrb.InputError, match=message):
        dfrb.evaluate(truth, clusters, **options)


def test_auto_method_reads_the_sizes():
    assert dfrb.evaluate(*zipf_pair(10_000, 10, 10), n_shuffles=1)["nmi"].method == "table"
    assert dfrb.evaluate(*zipf_pair(10_000, 500, 500), n_shuffles=1)["nmi"].method == "shuffle"


def test_a_named_back_end_never_falls_back(monkeypatch):
    monkeypatch.setattr(backends, "find_spec", lambda name: None)
    with pytest.raises(dfrb.BackendError, match=r"CuPy and numba-cuda cannot be found.*cu13"):
        dfrb.evaluate(Y, B, backend="cuda")


def test_a_small_job_loads_no_compiler():
    code = (
        "import sys, gpu_dfrb; from gpu_dfrb.cli import main; assert 'numpy' not in sys.modules;"
        "assert gpu_dfrb.evaluate([0, 1, 1], [0, 0, 1]).run.backend == 'numpy';"
        "assert not {'numba', 'cupy', 'pandas', 'scipy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_error_on_one_thread_stops_the_run():
    calls = []

    def run(first, count):
        calls.append(first)
        if first == 5:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        threads.run_chunks(
            backends.load("cpu", 2), [Sampler(run, 1)], range(10**7), lambda *_: None
        )
    assert len(calls) < 10**7


def test_progress_shows_on_long_work_only(capsys, monkeypatch):
    dfrb.evaluate(Y, B, backend="numpy", n_shuffles=5, progress=True)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    dfrb.evaluate(Y, B, backend="numpy", progress=True)
    assert "/1000 " in capsys.readouterr().err


@pytest.mark.parametrize("peer", ["patefield", "shuffle_and_unique", "permute_and_bincount"])
def test_the_benchmarks_peers_do_the_same_job(peer):
    labels = zipf_pair(600, 30, 20)
    ours = dfrb.evaluate(*labels, measures=HEADLINE_MEASURES, n_shuffles=2000)
    for one, theirs in zip(ours.values(), getattr(label_peers, peer)(*labels, 2000), strict=True):
        assert theirs.mean() == approx(one.baseline_mean, abs=7 * one.standard_error)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dfrb.shuffles(dfrb.ContingencyTable([[3, 1]])), "needs the items themselves"),
        (lambda: dfrb.variance_sweep(measures="rmse"), "rmse needs the items themselves"),
        (lambda: dfrb.variance_sweep(strata=[0, 1]), "variance_sweep does not take strata"),
        (lambda: dfrb.make_scorer("nccg"), "which a scorer is not given"),
    ],
)
def test_data_that_a_function_cannot_take_is_not_asked_for(call, message):
    with pytest.raises(dfrb.InputError, match=message):
        call()
