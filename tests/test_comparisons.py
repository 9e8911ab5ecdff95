"""What ``compare`` concludes, and the figures that it concludes it from."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import gpu_dfrb as dfrb
import interval_coverage
from gpu_dfrb.api.subsamples import Subsamples
from gpu_dfrb.engine.run import Run
from gpu_dfrb.inference.summary import Observed
from workloads import embeddings, zipf_labels

QUICK = {"n_resamples": 30, "n_shuffles": 50}


def test_the_dlpfc_pair_is_a_tie(data):
    table = pd.read_csv(data / "dlpfc/metadata.tsv", sep="\t")
    found = dfrb.compare(
        table.layer_guess,
        table[["GraphBased", "pseudobulk_PCA", "pseudobulk_PCA_spatial"]],
        measure="nmi",
    )
    assert (
        found.tied == ["pseudobulk_PCA_spatial", "pseudobulk_PCA"] and found.best == found.tied[0]
    )
    pair, flipped = found.pair(*found.tied), found.pair(*found.tied[::-1])
    assert (pair.low, pair.high) == approx((-0.004, 0.014), abs=0.0015)
    assert (flipped.low, flipped.high) == (-pair.high, -pair.low)
    assert found["pseudobulk_PCA"].low < flipped.low < flipped.high < found["pseudobulk_PCA"].high


@pytest.mark.parametrize(
    ("scenario", "measure"), [(0, "ari"), (1, "nmi"), (3, "nmi"), (2, "purity")]
)
def test_intervals_cover(scenario, measure):
    found = interval_coverage.coverage(
        measure, 150, interval_coverage.PAIRS[scenario], n_resamples=60, n_shuffles=100
    )
    assert 0.9 <= found <= 0.99


@pytest.mark.parametrize("measure", ["purity", "ari", "rmse", "nccg", "tables"])
def test_comparisons_of_every_family(measure):
    truth, noise = np.arange(120) % 4, zipf_labels(120, 4, 0)
    if measure == "tables":
        measure = dfrb.custom_measure(
            lambda t: t.max(axis=2).sum(axis=1) / t.sum(axis=(1, 2)),
            greater_is_better=True,
            takes="tables",
        )
    good = np.where(np.arange(120) % 7, truth, noise)
    data = {
        "X": embeddings(120, 2) + 5 * truth[:, None],
        "qrels": {t: np.arange(t, t + 16, 4) for t in range(90)},
    }
    found = dfrb.compare(
        truth,
        {"noise": noise, "good": good, "copy": good + 9},
        measure=measure,
        n_resamples=30,
        **data,
    )
    assert (
        sorted(found.tied) == ["copy", "good"] and found["noise"].difference_pvalue_adjusted < 0.01
    )


def test_a_comparison_goes_on_past_an_undefined_clustering():
    batch = {"alone": range(40), "a": np.arange(40) % 2, "b": np.arange(40) % 3}
    found = dfrb.compare(np.arange(40) % 2, batch, measure="pair_precision", n_resamples=30)
    assert found.tied == ["a"] and found["alone"].tied_with_best is None and "alone" in str(found)
    with pytest.raises(dfrb.InputError, match="at least 20"):
        dfrb.compare([0, 1], {"a": [0, 1], "b": [0, 0]})


@pytest.mark.parametrize(("scenario", "measure"), [(0, "nmi"), (1, "ari"), (4, "nmi"), (6, "nmi")])
def test_equals_are_seldom_called_worse(scenario, measure):
    equals = interval_coverage.EQUALS[scenario]
    assert interval_coverage.false_verdicts(measure, 60, equals, **QUICK) <= 0.05


def graded(n_items=400):
    signals = (0.7, 0.68, 0.62, 0.6, 0.57, 0.55, 0.5, 0.3)
    return interval_coverage.Scenario(n_items, 4, tuple((4, s) for s in signals)).draw(1)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
def test_verdicts_intervals_and_pvalues_agree(confidence):
    found, n_pairs = dfrb.compare(*graded(), confidence=confidence, n_resamples=90), 28
    assert 1 < len(found.tied) < len(found)
    for row in list(found)[1:]:
        t, pair = stats.t(30, scale=row.difference_error), found.pair(row.clustering, found.best)
        assert row.difference == approx(row.adjusted - found[found.best].adjusted)
        assert row.difference_pvalue == approx(2 * t.cdf(row.difference))
        assert row.difference_pvalue_adjusted == approx(min(1, n_pairs * row.difference_pvalue))
        assert row.difference_pvalue_adjusted == pair.difference_pvalue_adjusted
        for one, level in ((row, 1 - (1 - confidence) / n_pairs), (pair, confidence)):
            assert np.subtract((one.low, one.high), row.difference) == approx(t.interval(level))
        assert row.tied_with_best == (row.high >= 0)
        assert row.tied_with_best == (row.difference_pvalue_adjusted >= 1 - confidence)


def test_a_bolder_adjustment_decides_the_verdict():
    found = dfrb.compare(*graded(), adjust="bh", **QUICK)
    pairs = pd.DataFrame(found.to_dict()["pairs"])
    expected = stats.false_discovery_control(pairs.difference_pvalue)
    assert list(pairs.difference_pvalue_adjusted) == approx(expected)
    assert [row.tied_with_best for row in found] == [True, *(expected[:7] >= 0.05)]
    assert len(found.tied) < len(dfrb.compare(*graded(), **QUICK).tied)


def test_the_error_of_a_difference_of_means_is_the_textbook_one():
    values, subsamples = embeddings(400, 2).T.astype(float), Subsamples(400, 1500, 0)
    kept = np.unpackbits(subsamples._masks, axis=1).view(bool)
    means = values @ kept.T / kept.sum(axis=1)
    noisy = means[:, :, None] + np.random.default_rng(0).normal(0, 0.1, (*means.shape, 16))
    for figures in (means[:, :, None], noisy):
        assert subsamples.variances(figures)[0, 1] == approx(
            stats.sem(values[0] - values[1]) ** 2, rel=0.1
        )


def test_few_shuffles_widen_the_interval():
    truth, batch = interval_coverage.PAIRS[3].draw(0)
    few, many, scored = (
        dfrb.compare(truth, batch, n_shuffles=4, rank_by="divergence").pair(0, 1),
        dfrb.compare(truth, batch, method="exact", rank_by="divergence").pair(0, 1),
        dfrb.evaluate_many(truth, batch, measures="nmi", n_shuffles=4),
    )
    noise = stats.sem(np.subtract(*(one["nmi"].null_distribution for one in scored.values())))
    assert few.difference_error**2 - many.difference_error**2 == approx(noise**2)


def test_runs_of_unequal_length_add_their_own_noise():
    truth, batch = interval_coverage.PAIRS[3].draw(0)
    options = {"rank_by": "divergence", "n_resamples": 30}
    exact = dfrb.compare(truth, batch, method="exact", **options).pair(0, 1)
    found = dfrb.compare(truth, batch, n_shuffles=900, tolerance=1e-4, **options)
    assert found[0].n_shuffles != found[1].n_shuffles
    assert found.pair(0, 1).difference_error ** 2 - exact.difference_error**2 == approx(
        found[0].standard_error ** 2 + found[1].standard_error ** 2
    )


@pytest.mark.parametrize(("sign", "best"), [(1, 1.0), (-1, 0.0)])
def test_an_adjusted_figure_by_shuffle_has_its_mean_and_slope(sign, best):
    observed, null = Observed(0.4, sign, best, 0.0), 0.5 - 0.2 * sign + np.array([-1e-6, 1e-6])
    exact = (0.4 - null) / (best - null)
    found = observed.figure_by_shuffle("adjusted", null)
    assert (found.mean(), *np.diff(found)) == approx((exact.mean(), *np.diff(exact)), rel=1e-6)


def test_each_subsample_has_shuffles_of_its_own(monkeypatch):
    drawn, draw = [], Run.draw
    monkeypatch.setattr(Run, "draw", lambda self, of, r: drawn.extend(r) or draw(self, of, r))
    dfrb.compare(*interval_coverage.PAIRS[0].draw(0), measure="purity", **QUICK)
    assert len(set(drawn)) == 30 * 64


@pytest.mark.parametrize(
    ("n_items", "n_rare", "n_wrong", "measure", "freedom"),
    [(400, 200, 7, "ari", 7), (400, 9, 90, "ari", 9), (24, 12, 5, "sse", 23)],
)
def test_few_telling_items_give_few_degrees_of_freedom(n_items, n_rare, n_wrong, measure, freedom):
    truth, wrong = np.arange(n_items) < n_rare, np.arange(n_items) >= n_items - n_wrong
    points = embeddings(n_items, 1) + 4 * truth[:, None]
    found = dfrb.compare(truth, {0: truth, 1: truth ^ wrong}, X=points, measure=measure)[1]
    assert found.high - found.difference == approx(
        stats.t.isf(0.025, freedom) * found.difference_error
    )


def test_copies_that_differ_by_rounding_tie():
    def total(truth, labels):
        return (1 + 1e-14 * int(labels.max())) * np.mean(labels % 2 == truth)

    truth = np.arange(60) % 2
    mine = dfrb.custom_measure(total, greater_is_better=True)
    found = dfrb.compare(truth, {0: truth, 1: truth + 2}, measure=mine, **QUICK)
    assert found[0].score != found[1].score and len(found.tied) == 2


def test_nothing_is_best_if_nothing_is_defined():
    batch = {"one": [0] * 30, "alone": range(30)}
    found = dfrb.compare(None, batch, X=embeddings(30, 2), measure="silhouette", **QUICK)
    assert (found.best, found.tied) == (None, [])


def test_the_reader_is_told_what_the_verdict_covers():
    text = str(dfrb.compare(*graded(), **QUICK))
    assert "Ranked by adjusted nmi" in text and "simultaneous 95% intervals" in text
    assert "not about the methods that made them" in text and "even the best" not in text
    noise = dfrb.compare(*interval_coverage.EQUALS[1].draw(0), n_resamples=30)
    assert "even the best does not clearly beat" in str(noise) and len(noise.tied) == 12


def easy_half():
    """``picky`` keeps the items that are easy to place, and ``whole`` does better on those."""
    rng, truth, easy = np.random.default_rng(0), np.arange(600) % 5, np.arange(600) < 300

    def noisy(share_right):
        return np.where(rng.random(600) < share_right, truth, rng.integers(5, size=600))

    batch = {"picky": np.where(easy, noisy(0.8), -1), "whole": noisy(np.where(easy, 0.97, 0.1))}
    return truth, batch, easy


def same_labels(labels_true, labels_pred):
    return np.mean(labels_true == labels_pred)


@pytest.mark.parametrize("measure", ["ari", "purity", "rmse", "nccg", "function"])
def test_dropping_hard_items_wins_nothing(measure):
    truth, batch, easy = easy_half()
    points = embeddings(600, 5) + 6 * np.eye(5)[truth]
    qrels = {t: np.arange(t, t + 20, 5) for t in range(0, 570, 7)}
    if measure == "function":
        measure = dfrb.custom_measure(same_labels, greater_is_better=True)
    options = {"measure": measure, "qrels": qrels, **QUICK}
    found = dfrb.compare(truth, batch, X=points, noise=-1, unassigned="drop", **options)
    by_hand = dfrb.compare(
        truth[easy],
        {name: dict(enumerate(labels[easy])) for name, labels in batch.items()},
        X=points[easy],
        **options,
    )
    assert found.tied == ["whole"] and "the 300 items that have a cluster in every" in str(found)
    for field in ("score", "baseline_mean", "low", "n_items"):
        assert getattr(found["picky"], field) == approx(getattr(by_hand["picky"], field))
    assert [(row.coverage, row.n_unassigned) for row in found] == [(1, 0), (0.5, 300)]


def test_collections_of_different_items_are_compared_on_those_they_share():
    labels = dict(enumerate(zipf_labels(200, 6, 0)))
    batch = {"part": dict(list(labels.items())[149::-1]), "all": labels}
    qrels = {t: [t, t + 1, t + 60] for t in range(130)}
    for order in (batch, dict(reversed(batch.items()))):
        found = dfrb.compare(None, order, qrels=qrels, **QUICK)
        assert [row.n_items for row in found] == [150, 150] and len(found.tied) == 2
        assert found["part"].score == found["all"].score
        assert dfrb.evaluate_many(None, order, qrels=qrels)["all"]["nccg"].rank is None


def test_too_few_shared_items_are_refused():
    halves = {"a": [0, 1] * 20 + [None] * 30, "b": [None] * 30 + [0, 1] * 20}
    with pytest.raises(dfrb.InputError, match=r"Only 10 items.*unassigned='singletons'"):
        dfrb.compare([0, 1] * 35, halves, unassigned="drop")


def test_a_checkpoint_knows_which_items_were_shared(tmp_path):
    truth, batch, _ = easy_half()
    options = {"noise": -1, "unassigned": "drop", "checkpoint": tmp_path / "state", **QUICK}
    first = dfrb.compare(truth, batch, **options).to_dict()
    assert dfrb.compare(truth, batch, **options).to_dict() == first
    batch["whole"][:9] = -1
    with pytest.raises(dfrb.InputError, match="other inputs for picky"):
        dfrb.compare(truth, batch, **options)
