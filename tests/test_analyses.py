import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import gpu_dfrb as dfrb
from gpu_dfrb.api import variance
from gpu_dfrb.inference.adjustment import adjust_pvalues
from workloads import embeddings, zipf_labels, zipf_pair


@pytest.mark.parametrize("measure", ["mi", "purity", "entropy"])
@pytest.mark.parametrize("block", [2**20, 7000])
def test_a_study_describes_the_null_distribution(monkeypatch, measure, block):
    monkeypatch.setattr(variance, "_BLOCK", block)
    labels, options = zipf_pair(200, 6, 5), {"measures": measure, "n_shuffles": 20_000}
    plain, row = (
        dfrb.evaluate(*labels, **options)[measure],
        dfrb.variance_study(*labels, precision=1e-3, **options)[measure],
    )
    null, near = plain.null_distribution, 1e-12 if block > 20_000 else 0.02 * plain.baseline_std
    assert (row.divergence, row.baseline_std, row.pvalue) == approx(
        (plain.divergence, plain.baseline_std, plain.pvalue)
    )
    for share in ("0.025", "0.5", "0.975"):
        assert row.quantiles[share] == approx(
            np.quantile(null, float(share), method="inverted_cdf"), abs=near
        )
    errors = np.abs(null - null.mean())
    assert row.single_shuffle_error_mean == approx(errors.mean(), abs=near)
    assert row.single_shuffle_error_95 == approx(
        np.quantile(errors, 0.95, method="inverted_cdf"), abs=near
    )
    assert row.single_shuffle_error_max == approx(errors.max())
    wrong = np.sign(np.round(plain.score - null, 12)) != np.sign(plain.score - null.mean())
    assert row.single_shuffle_wrong_sign == approx(wrong.mean(), abs=1e-3)
    assert row.shuffles_needed == np.ceil(null.var(ddof=1) / 1e-6)
    assert sum(row.histogram["counts"]) == 20_000
    for count, mean, error in zip(*row.convergence.values(), strict=True):
        assert (mean, error) == approx((null[:count].mean(), stats.sem(null[:count])), abs=1e-9)


@pytest.mark.parametrize("figure", ["divergence", "adjusted"])
def test_a_study_counts_changes_of_ranking(figure):
    truth = zipf_labels(150, 4, 0)
    options = {"measures": "nmi", "n_shuffles": 2000, "rank_by": figure}
    batch = {k: zipf_labels(150, k, k) for k in (3, 5, 9)}
    plain = [result["nmi"] for result in dfrb.evaluate_many(truth, batch, **options).values()]
    final = np.argsort([getattr(one, figure) for one in plain])
    study = dfrb.variance_study(truth, batch, **options)
    assert [(row.rank, row.ranked_by) for row in study] == [(one.rank, figure) for one in plain]
    assert [row.n_shuffles for row in study.rankings] == [1, 10, 100]
    assert study.rankings[0].ranking_changes > 0.3
    for row in study.rankings:
        figures = []
        for one in plain:
            means = one.null_distribution.reshape(-1, row.n_shuffles).mean(axis=1)
            figures.append((one.score - means) / (1 - means if figure == "adjusted" else 1))
        orders = np.argsort(figures, axis=0).T[: row.n_repeats]
        assert row.ranking_changes == approx(np.mean((orders != final).any(axis=1)))
        assert row.winner_changes == approx(np.mean(orders[:, -1] != final[-1]))


def test_a_studys_memory_does_not_grow_with_its_shuffles():
    peaks = []
    for n_shuffles in (2, 2**21, 10**7):
        tracemalloc.start()
        dfrb.variance_study(
            *zipf_pair(100, 2, 2), measures="mi", n_shuffles=n_shuffles, backend="cpu"
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_studies_take_any_measure():
    study = dfrb.variance_study(
        None,
        {"a": [0, 0, 1, 1, 2], "one": [0] * 5},
        X=embeddings(5, 2),
        qrels={"t": [0, 1]},
        measures=["silhouette", "nccg"],
        n_shuffles=100,
    )
    assert study["a", "nccg"].maximum == 1 and study["one", "nccg"].shuffles_needed == 1
    assert "one: no silhouette" in str(study)


def test_skewed_sizes_follow_zipfs_law():
    assert list(variance.skewed_sizes(1103, 3, 1.0)) == [601, 301, 201]


def test_a_sweep_tells_clusters_from_classes():
    sweep = dfrb.variance_sweep(n_items=100, n_clusters=[2, 5], n_classes=[2, 5], n_shuffles=9)
    for n_clusters, n_classes in ((2, 5), (5, 2), (2, 2)):
        row = sweep["nmi", 100, n_clusters, n_classes, 0.0]
        assert (row.n_clusters, row.n_classes) == (n_clusters, n_classes)


def test_a_sweep_needs_no_clustering():
    sweep = dfrb.variance_sweep(
        n_items=[5, 10**4, 10**9],
        n_clusters=[2, 8],
        n_classes=4,
        skew=[0, 1],
        measures="mi",
        n_shuffles=4000,
    )
    assert len(sweep) == 10 and "score" not in sweep.to_frame()
    for row in list(sweep)[2:]:
        freedom = (row.n_clusters - 1) * 3  # 2 n MI tends to chi-square.
        assert 2 * row.n_items * np.array([row.baseline_mean, row.baseline_std]) == approx(
            [freedom, (2 * freedom) ** 0.5], rel=0.08
        )


def test_adjusted_pvalues():
    pvalues = [0.04, 0.001, np.nan, 0.03, 0.5]
    assert adjust_pvalues(pvalues, "holm") == approx([0.09, 0.004, np.nan, 0.09, 0.5], nan_ok=True)
    assert adjust_pvalues(pvalues, "bonferroni") == approx(
        [0.16, 0.004, np.nan, 0.12, 1], nan_ok=True
    )
    assert adjust_pvalues([0.02, 0.021, 0.9]) == approx([0.06, 0.06, 0.9])
    assert np.delete(adjust_pvalues(pvalues, "bh"), 2) == approx(
        stats.false_discovery_control(np.delete(pvalues, 2))
    )
    truth = np.arange(60) % 3
    batch = dfrb.evaluate_many(
        truth, {"noise": np.arange(60) // 20, "same": truth}, n_shuffles=99
    ).adjust_pvalues()
    assert batch["same"]["nmi"].pvalue_adjusted == 0.02 and "adjusted p" in str(batch)


def test_baseline_shares_are_the_classes_shares(backend):
    truth = np.repeat(["small", "middle", "large"], [10, 20, 30])
    found = dfrb.per_cluster(
        truth, np.repeat(["a", "b", "c"], [12, 23, 25]), n_shuffles=4, backend=backend
    )
    assert (found.clusters, found.classes) == (["c", "b", "a"], ["large", "middle", "small"])
    assert [row.commonest for row in found] == ["large", "middle", "small"]
    assert found.baseline_share == approx(np.tile([30 / 60, 20 / 60, 10 / 60], (3, 1)))
    assert found.shares_frame().loc["a", "small"].tolist() == approx(
        [10 / 12, 1 / 6, 10 / 12 - 1 / 6]
    )


@pytest.mark.parametrize("strata", [None, zipf_labels(90, 3, 5)])
@pytest.mark.parametrize("measure", ["mi", "purity", "entropy"])
def test_each_cluster_has_its_own_baseline(measure, strata):
    (truth, clusters), options = zipf_pair(90, 5, 3), {"n_shuffles": 3000, "strata": strata}
    found, dealt = (
        dfrb.per_cluster(truth, clusters, measure=measure, method="shuffle", **options),
        dfrb.shuffles(clusters, **options),
    )
    for row, expected in zip(found, found.baseline_share, strict=True):
        shares = (np.vstack([clusters, dealt]) == int(row.cluster)) @ np.eye(3)[truth] / row.size
        null = {
            "mi": stats.entropy(shares, np.bincount(truth), axis=1),
            "purity": shares.max(axis=1),
            "entropy": stats.entropy(shares, axis=1),
        }[measure]
        sign = -1 if measure == "entropy" else 1
        assert (row.divergence, row.baseline_std) == approx(
            (sign * (null[0] - null[1:].mean()), null[1:].std(ddof=1))
        )
        assert row.pvalue == approx(np.mean(sign * null >= sign * null[0] - 1e-9))
        assert expected == approx(shares[1:].mean(axis=0)[list(map(int, found.classes))], abs=0.015)


def test_a_noise_cluster_stands_out():
    truth = np.arange(300) % 3
    found = dfrb.per_cluster(
        truth, np.where(np.arange(300) < 90, -1, truth), noise=-1, unassigned="cluster"
    )
    assert found["unassigned"].pvalue > 0.5 and found[1].pvalue_adjusted < 0.01


@pytest.mark.parametrize("adjust", ["bh", "holm"])
def test_clusters_pvalues_allow_for_their_number(adjust):
    found = dfrb.per_cluster(*zipf_pair(600, 40, 4), adjust=adjust).to_frame()
    assert list(found.pvalue_adjusted) == approx(adjust_pvalues(found.pvalue, adjust))
    assert found.pvalue.min() < 0.05 < found.pvalue_adjusted.min()  # They are all noise.
    assert list(found.zscore) == approx(list(found.divergence / found.baseline_std))
