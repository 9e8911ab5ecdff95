import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import normalized_mutual_info_score

import gpu_dfrb as dfrb
from workloads import embeddings, scores, zipf_labels, zipf_pair


def test_items_stay_in_their_strata(backend):
    strata, items = zipf_labels(900, 40, 1), np.arange(900)
    dealt = dfrb.shuffles(items, strata=strata, n_shuffles=3, backend=backend)
    assert (strata[dealt] == strata).all() and (np.sort(dealt) == items).all()
    assert (dealt != items).mean() > 0.9
    assert (dealt == dfrb.shuffles(items, strata=strata, n_shuffles=3, backend="numpy")).all()


def test_long_runs_of_equal_strata_are_dealt_as_numpy_deals_them():
    sizes = np.repeat([129, 128, 9, 6, 5, 2, 1], [2, 257, 1, 3, 600, 256, 300])
    strata = np.random.default_rng(0).permutation(np.arange(len(sizes)).repeat(sizes))
    found, expected = (
        dfrb.shuffles(np.arange(len(strata)), strata=strata, n_shuffles=3, seed=7, backend=name)
        for name in ("cpu", "numpy")
    )
    assert (found == expected).all()


def test_strata_are_shuffled_uniformly_and_independently():
    dealt = dfrb.shuffles(range(9), strata=[*"abaacaaba"], n_shuffles=200_000, backend="cpu")
    found = Counter(map(bytes, dealt.astype(np.uint8)))
    assert len(found) == math.factorial(6) * 2
    assert stats.chisquare(list(found.values())).pvalue > 1e-4
    twins = dfrb.shuffles(np.arange(400) % 200, strata=np.arange(400) // 200, n_shuffles=500)
    assert np.mean(twins[:, :200] == twins[:, 200:]) == approx(1 / 200, rel=0.2)


def test_recovering_only_the_batch_earns_nothing(backend):
    batch = np.arange(60) % 3
    truth, points = batch * 2 + np.arange(60) % 2, embeddings(60, 2) + 9 * batch[:, None]
    options = {
        "X": points,
        "measures": ["nmi", "purity", "rmse"],
        "n_shuffles": 3,
        "backend": backend,
    }
    assert all(one.divergence > 0.1 for one in dfrb.evaluate(truth, batch, **options).values())
    assert all(
        one.divergence == 0 for one in dfrb.evaluate(truth, batch, strata=batch, **options).values()
    )


def test_stratified_scores_are_those_of_the_shuffles():
    (truth, clusters), strata = zipf_pair(500, 9, 5), zipf_labels(500, 7, 3)
    found = scores(truth, clusters, measures="nmi", strata=strata, n_shuffles=4)[0, 1:]
    dealt = dfrb.shuffles(clusters, strata=strata, n_shuffles=4)
    assert found == approx([normalized_mutual_info_score(truth, row) for row in dealt])


def test_names_do_not_matter_under_strata():
    i = np.arange(60)
    plain = scores(i % 4, i // 10, strata=i // 15)
    assert (scores(i % 4, 9 - i // 10, strata=pd.Series(7 - i // 15)) == plain).all()
    with pytest.raises(dfrb.InputError, match="no stratum to 1 items"):
        dfrb.evaluate([0, 1], [0, 1], strata=["a", None])


@pytest.mark.parametrize("measure", ["nmi", "rmse"])
def test_equal_sizes_share_no_baseline_under_strata(measure):
    item = np.arange(60)
    site, batch = item // 20, {"by site": item // 20, "across sites": item % 3}
    options = {"X": embeddings(60, 2) + site[:, None], "strata": site, "measures": measure}
    for name, result in dfrb.evaluate_many(item // 10, batch, **options).items():
        alone = dfrb.evaluate(item // 10, batch[name], **options)
        assert result[measure].to_dict() == alone[measure].to_dict()
