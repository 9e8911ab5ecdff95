"""The baseline of compact clusters."""

import json
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx, raises
from scipy.optimize import linprog
from scipy.stats import chisquare
from sklearn.metrics import adjusted_rand_score

import gpu_dfrb as dfrb
from interval_coverage import Slide

RNG = np.random.default_rng(0)
XY = RNG.random((300, 2))
LAYERS, LABELS = (XY[:, 0] * 4).astype(int), RNG.choice(5, 300, p=[0.4, 0.3, 0.1, 0.1, 0.1])


def are_separable(first, second):
    rows = np.vstack([np.c_[first, np.ones(len(first))], -np.c_[second, np.ones(len(second))]])
    return linprog(np.zeros(rows.shape[1]), rows, -np.ones(len(rows)), bounds=(None, None)).success


@pytest.mark.parametrize("strata", [None, np.arange(300) % 3])
def test_clusters_keep_their_sizes_and_lines_part_them(strata):
    groups = np.zeros(300, int) if strata is None else strata
    for labels in dfrb.shuffles(LABELS, coordinates=XY, strata=strata, n_shuffles=3):
        assert Counter(zip(groups, labels, strict=True)) == Counter(
            zip(groups, LABELS, strict=True)
        )
        for first in range(4):
            sides = (XY[(labels == k) & (groups == 0)] for k in (first, first + 1))
            assert are_separable(*sides)


@pytest.mark.parametrize("seed", range(12))
def test_back_ends_deal_alike(backend, seed):
    rng = np.random.default_rng(seed)
    n, axes = int(rng.integers(2, 400)), 1 + seed % 4
    points = rng.integers(4, size=(n, axes)) if seed % 3 else rng.normal(size=(n, axes))
    strata = rng.integers(1 + seed**2, size=n) if seed % 2 else None
    deal = partial(
        dfrb.shuffles, rng.integers(2 + 3 * seed, size=n), coordinates=points, strata=strata
    )
    assert (deal(n_shuffles=9, backend=backend)[:4] == deal(n_shuffles=4, backend="numpy")).all()


def test_every_kind_of_measure_scores_those_shuffles(backend):
    near = (np.abs(XY[:, None] - XY).sum(axis=2) < 0.1).astype(float)
    data = {"X": XY**2, "graph": near, "qrels": {"t": [1, 2, 50]}}
    measures = ["ari", "rmse", "modularity", "nccg"]
    found = dfrb.evaluate(
        LAYERS, LABELS, **data, measures=measures, coordinates=XY, n_shuffles=3, backend=backend
    )
    for number, labels in enumerate(dfrb.shuffles(LABELS, coordinates=XY, n_shuffles=3)):
        assert found["ari"].null_distribution[number] == approx(adjusted_rand_score(LAYERS, labels))
        for name, one in dfrb.evaluate(LAYERS, labels, **data, measures=measures).items():
            assert found[name].null_distribution[number] == approx(one.score)
    assert "tiling of the coordinates by compact clusters" in str(found)


def test_ties_do_not_favour_the_order(backend):
    dealt = dfrb.shuffles(
        [0, 0, 1, 2, 3],
        coordinates=[5, 5, 5, 5, 6],
        strata=[0, 0, 0, 0, 1],
        n_shuffles=1200,
        backend=backend,
    )
    counts = Counter(map(tuple, dealt.tolist()))
    assert len(counts) == 12 and chisquare(list(counts.values())).pvalue > 0.001


def test_directions_and_orders_are_even():
    angles = np.arange(12) * np.pi / 6
    dealt = dfrb.shuffles([1] + [0] * 11, coordinates=np.c_[np.cos(angles), np.sin(angles)])
    assert chisquare(dealt.sum(axis=0)).pvalue > 0.001
    in_time = dfrb.shuffles([0, 1, 1, 2, 2, 2], coordinates=np.arange(6), n_shuffles=600)
    counts = Counter(map(tuple, in_time.tolist()))
    assert len(counts) == 6 and chisquare(list(counts.values())).pvalue > 0.001


def test_blind_tilings_beat_only_the_plain_shuffle():
    tilings = dict(enumerate(dfrb.shuffles(LABELS, coordinates=XY, n_shuffles=40, seed=9)))
    call = partial(
        dfrb.evaluate_many, LAYERS, tilings | {"true": LAYERS}, measures="ari", n_shuffles=199
    )
    plain, compact = (
        [one["ari"].pvalue for one in call(coordinates=c).values()] for c in (None, XY)
    )
    assert np.median(plain) == 0.005 and compact[-1] < 0.02
    assert np.mean(np.array(compact[:-1]) <= 0.05) <= 0.15


def test_slides_that_share_a_layout_do_not_help_a_blind_tiling():
    quarters = 2 * (XY[:, 0] > 0.5) + (XY[:, 1] > 0.5)
    found = dfrb.evaluate(LAYERS, quarters, coordinates=XY, strata=np.arange(300) % 4)
    assert found["ari"].pvalue > 0.1


def test_forms_of_coordinates():
    def mean(coordinates, labels=LABELS):
        found = dfrb.evaluate(pd.Series(LAYERS, ids), labels, coordinates=coordinates, n_shuffles=9)
        return found["nmi"].baseline_mean

    ids = [f"s{n}" for n in range(300)]
    frame, expected = pd.DataFrame(XY, ids), mean(XY)
    assert mean(frame[::-1], pd.Series(LABELS, ids)) == expected == mean(XY.tolist())
    assert mean(dict(zip(ids, XY, strict=True)), pd.Series(LABELS, ids)) == expected
    days = pd.Series(pd.to_datetime(XY[:, 0] * 1e4, unit="D"), ids)
    assert mean(days) == mean(XY[:, 0]) == mean(days.to_numpy()) == mean(days.astype(str))


def test_bad_coordinates():
    call, gappy = partial(dfrb.evaluate, LAYERS, LABELS, n_shuffles=9), XY.copy()
    gappy[7, 1] = np.nan
    with raises(dfrb.InputError, match=r"no finite position to 1 of 300 items \(first: .*7"):
        call(coordinates=gappy)
    unlabelled = np.where(np.arange(300) == 7, np.nan, LAYERS)
    assert dfrb.evaluate(unlabelled, LABELS, coordinates=gappy)["nmi"].n_items == 299
    with raises(dfrb.InputError, match="no finite position to 2 of"):
        dfrb.evaluate(pd.Series(LAYERS), LABELS, coordinates=pd.DataFrame(XY)[2:])
    with raises(dfrb.InputError, match="299 items but"):
        call(coordinates=XY[1:])
    with raises(dfrb.InputError, match="every item in one place"):
        call(coordinates=XY * 0)
    with raises(dfrb.InputError, match="1 to 4 axes"):
        call(coordinates=np.ones((300, 9)))
    with raises(dfrb.InputError, match="must be compact"):
        call(coordinates=XY, method="exact", measures="ari")


def test_analyses_take_it(tmp_path):
    clusters = dfrb.per_cluster(LAYERS, LABELS, coordinates=XY, n_shuffles=20)
    dealt = dfrb.shuffles(LABELS, coordinates=XY, n_shuffles=256)
    share = np.mean([(LAYERS[row == 0] == int(clusters.classes[0])).mean() for row in dealt])
    assert clusters.baseline_share[0, 0] == approx(share)
    call = partial(dfrb.evaluate, LAYERS, LABELS, checkpoint=tmp_path / "c", n_shuffles=9)
    assert call(coordinates=XY).to_dict()["results"] == call(coordinates=XY).to_dict()["results"]
    with raises(dfrb.InputError, match="other inputs"):
        call(coordinates=XY[::-1])


def test_compare_does_not_mistake_patches_for_evidence():
    slide = Slide(2, (0.3, 0.3), side=30)

    def n_told_apart(**options):
        found = [
            dfrb.compare(*slide.draw(s), measure="ari", n_resamples=45, **options)
            for s in range(12)
        ]
        return sum(len(one.tied) == 1 for one in found)

    assert n_told_apart() >= 8 and n_told_apart(coordinates=slide.coordinates) <= 3
    clear = Slide(1, (0.1, 0.5), side=30).draw(0)
    assert dfrb.compare(*clear, coordinates=slide.coordinates, n_resamples=45).tied == ["0"]


def test_the_command(cli):
    table = pd.DataFrame({"spot": [f"s{n}" for n in range(300)], "x": XY[:, 0], "y": XY[:, 1]})
    table.sample(frac=1, random_state=0).to_csv("xy.csv", index=False)
    table.assign(layer=LAYERS, found=LABELS).to_csv("all.csv", index=False)
    expected = dfrb.evaluate(LAYERS, LABELS, coordinates=XY)["nmi"].baseline_mean
    start = "score", "all.csv", "--truth-column", "layer", "--columns", "found", "--coordinates"
    for way in (["x,y"], ["xy.csv"], ["all.csv", "--coordinates-columns", "x,y"]):
        status, out, err = cli(*start, *way, "--format", "json")
        assert status == 0, err
        assert json.loads(out)["results"][0]["baseline_mean"] == approx(expected)
    table.assign(slide=np.arange(300) % 2).to_csv("more.csv", index=False)
    assert "Name the axes" in cli(*start, "more.csv")[2]
    table.assign(day=pd.to_datetime(XY[:, 0] * 1e4, unit="D")).to_csv("t.csv", index=False)
    out = cli(*start, "t.csv", "--coordinates-columns", "day", "--format", "json")[1]
    by_x = dfrb.evaluate(LAYERS, LABELS, coordinates=XY[:, 0])["nmi"].baseline_mean
    assert json.loads(out)["results"][0]["baseline_mean"] == approx(by_x)
    assert "'z' is no file" in cli(*start, "z,y")[2]
    assert "one of the inputs" in cli(*start, "xy.csv", "-o", "xy.csv")[2]
