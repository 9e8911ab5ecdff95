"""Clusters and classes that overlap."""

import json
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from pytest import approx, raises
from scipy import sparse

import gpu_dfrb as dfrb
from oracle import cover_scores
from workloads import cover

FOUND = [{0, 1, 2, 3}, {2, 3, 4, 5, 6}, {6, 7, 8}]
TRUE = [{0, 1, 2}, {1, 2, 3, 4, 5}, {5, 6, 7, 8}]
RIGHT = {
    "omega": (0.4721407625, 0),
    "onmi": (0.4636843755, 0.1474470221),
    "onmi_lfk": (0.4672011188, 0.1477329202),
    "bcubed_precision": (0.823015873, 0.5874779541),
    "bcubed_recall": (0.8087962963, 0.5821502058),
}
MEASURES, EXACT = list(RIGHT), ["omega", "bcubed_precision", "bcubed_recall"]
PAIR = dfrb.from_members(TRUE), dfrb.from_members(FOUND)


def sets_of(matrix):
    return [set(np.flatnonzero(row).tolist()) for row in matrix]


def test_published_values(backend):
    for name, one in dfrb.evaluate(
        *PAIR, measures=MEASURES, backend=backend, n_shuffles=2000
    ).items():
        assert one.score == approx(RIGHT[name][0])
        assert one.baseline_mean == approx(RIGHT[name][1], abs=4 * one.standard_error)
    for name, one in dfrb.evaluate(*PAIR, measures=EXACT, method="exact", backend=backend).items():
        assert one.baseline_mean == approx(RIGHT[name][1])


@pytest.mark.parametrize("seed", range(16))
def test_every_shuffle_scores_as_the_oracle_says(backend, seed):
    rng = np.random.default_rng(seed)
    n, widths = int(rng.integers(4, 30)), rng.integers(2, 30 if seed % 4 == 3 else 6, size=2)
    truth, found = (rng.random((n, width)) < rng.uniform(0.05, 0.95, width) for width in widths)
    truth[0, :2] = found[0, :2] = True
    options = {"n_shuffles": 3, "strata": np.arange(n) % 2 if seed % 2 else None}
    pair = sparse.csr_array(truth), sparse.csr_array(found)
    result = dfrb.evaluate(*pair, measures=MEASURES, backend=backend, **options)
    reference = dfrb.evaluate(*pair, measures=MEASURES, backend="numpy", **options)
    dealt = [list(map(set, row)) for row in dfrb.shuffles(pair[1], **options)]
    expected = [cover_scores(sets_of(truth), one) for one in (sets_of(found), *dealt)]
    for name, one in result.items():
        assert [one.score, *one.null_distribution] == approx([each[name] for each in expected])
        assert (one.null_distribution == reference[name].null_distribution).all()


@pytest.mark.parametrize("width", [3, 40])
def test_exact_means_are_those_of_all_shuffles(width):
    truth, found = np.random.default_rng(width).random((2, 5, width)) < 0.7
    every = [cover_scores(sets_of(truth), one) for one in permutations(sets_of(found))]
    pair = sparse.csr_array(truth), sparse.csr_array(found)
    for name, one in dfrb.evaluate(*pair, measures=EXACT, method="exact").items():
        assert one.baseline_mean == approx(np.mean([each[name] for each in every]), abs=1e-12)


def test_on_partitions_omega_is_ari():
    truth, found = np.random.default_rng(0).integers(4, size=(2, 50))
    result = dfrb.evaluate(truth, found, measures=["omega", "ari"], method="shuffle")
    assert result["omega"].null_distribution == approx(result["ari"].null_distribution)


@pytest.mark.parametrize("measure", ["omega", "onmi", "onmi_lfk", "bcubed_f1"])
def test_the_truth_beats_noise_and_equals_tie(measure):
    truth = cover(300, 5, 0)
    batch = {"noise": cover(300, 5, 1), "flat": truth.argmax(axis=1), "true": truth, "twin": truth}
    found = dfrb.evaluate_many(truth, batch, measures=measure, n_shuffles=99)
    assert [found[name][measure].rank for name in batch] == [4, 3, 1, 1]
    assert found["true"][measure].adjusted == approx(1) and found["noise"][measure].pvalue > 0.05
    assert dfrb.compare(truth, batch, measure=measure, n_resamples=30).tied == ["true", "twin"]


def test_every_form_scores_alike(cli):
    by_item = {i: [k for k, one in enumerate(FOUND) if i in one] for i in range(8, -1, -1)}
    matrix = sparse.csr_array([[i in one for one in FOUND] for i in range(9)])
    for form in (by_item, matrix, dfrb.from_members(dict(zip("abc", FOUND, strict=True)))):
        found = dfrb.evaluate(PAIR[0], form)
        assert list(found) == ["omega", "onmi", "bcubed_f1"]
        assert found["omega"].score == approx(RIGHT["omega"][0])
    for name, sets in (("true.txt", TRUE), ("found.txt", FOUND)):
        Path(name).write_text("".join(" ".join(f"n{i}" for i in one) + "\n" for one in sets))
    Path("long.csv").write_text(
        "id,cluster\n" + "".join(f"n{i},{k}\n" for i in by_item for k in by_item[i])
    )
    score = partial(
        cli, "score", "--truth", "true.txt", "--truth-layout", "members", "--format", "json"
    )
    for file, layout in (("found.txt", "members"), ("long.csv", "id-labels")):
        status, _, message = score(file)
        assert status == 2 and "--layout" in message
        rows = json.loads(score(file, "--layout", layout)[1])["results"]
        assert rows[0]["score"] == approx(RIGHT["omega"][0])


def test_items_in_no_cluster():
    short = [FOUND[0], FOUND[1]]
    with raises(dfrb.InputError, match="gives no cluster to 2 of 9"):
        dfrb.evaluate(PAIR[0], dfrb.from_members(short))
    whole = [dfrb.from_members(sets, items=range(11)) for sets in (TRUE, short)]
    by_item = [
        [{k for k, one in enumerate(sets) if i in one} for i in range(11)] for sets in (TRUE, short)
    ]
    assert dfrb.evaluate(*whole)["omega"].score == approx(cover_scores(*by_item)["omega"])
    alone = dfrb.evaluate(PAIR[0], dfrb.from_members(short), unassigned="singletons")
    listed = dfrb.evaluate(PAIR[0], dfrb.from_members([*short, {7}, {8}]))
    assert [one.score for one in alone.values()] == approx([one.score for one in listed.values()])


def test_refusals(tmp_path):
    with raises(dfrb.InputError, match=r"from_members\(entries\).*dict\(enumerate"):
        dfrb.evaluate(TRUE, FOUND, measures="omega")
    with raises(dfrb.InputError, match="from_members"):
        dfrb.evaluate(TRUE, PAIR[1], measures="omega")
    with raises(dfrb.InputError, match="several clusters, and nmi, rmse has no definition"):
        dfrb.evaluate(*PAIR, X=np.eye(9, 2), measures=["omega", "nmi", "rmse"])
    with raises(dfrb.InputError, match="several clusters"):
        dfrb.per_cluster(*PAIR)
    shares = np.full((9, 2), 0.5)
    for form in (shares, sparse.csr_array(shares), dict(enumerate(shares.tolist()))):
        with raises(dfrb.InputError, match="threshold"):
            dfrb.evaluate(PAIR[0], form)
    dense = sparse.csr_array(np.random.default_rng(0).random((30_000, 40)) < 0.5)
    with raises(dfrb.InputError, match="all pairs must be compared"):
        dfrb.evaluate(dense, dense, measures="omega")
    dfrb.evaluate(*PAIR, checkpoint=tmp_path / "c")
    with raises(dfrb.InputError, match="other inputs"):
        dfrb.evaluate(PAIR[0], dfrb.from_members([*FOUND, {0, 1}]), checkpoint=tmp_path / "c")


def test_items_in_none_count_by_default():
    true = dfrb.from_members([{0, 1, 2}, {3, 4, 5}], items=range(12))
    found = dfrb.from_members([{0, 1, 2, 6, 7, 8}, {3, 4, 5, 9, 10, 11}], items=range(12))
    assert [one.n_items for one in dfrb.evaluate(true, found).values()] == [12] * 3
    assert dfrb.evaluate(true, true)["bcubed_f1"].adjusted == approx(1)
    assert dfrb.agreement({"a": true, "b": true}).adjusted[0, 1] == approx(1)
