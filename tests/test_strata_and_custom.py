import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import normalized_mutual_info_score, silhouette_score

import gpu_dfrb as dfrb
from gpu_dfrb.selfcheck import scores
from workloads import embeddings, zipf_labels, zipf_pair


def test_items_stay_in_their_strata(backend):
    strata, items = zipf_labels(900, 40, 1), np.arange(900)
    dealt = dfrb.shuffles(items, strata=strata, n_shuffles=3, backend=backend)
    assert (strata[dealt] == strata).all() and (np.sort(dealt) == items).all()
    assert (dealt != items).mean() > 0.9
    assert (dealt == dfrb.shuffles(items, strata=strata, n_shuffles=3, backend="numpy")).all()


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


def table_purity(tables):
    return tables.max(axis=2).sum(axis=1) / tables.sum(axis=(1, 2))


@pytest.mark.parametrize(
    "options", [{"method": "table"}, {"method": "shuffle"}, {"strata": np.arange(90) % 2}]
)
def test_a_function_of_tables(backend, options):
    mine = dfrb.custom_measure(table_purity, greater_is_better=True, takes="tables", best=1)
    found = dfrb.evaluate(
        *zipf_pair(90, 6, 4), measures=[mine, "purity"], n_shuffles=9, backend=backend, **options
    )
    assert found["table_purity"].to_dict() | {"measure": "purity"} == found["purity"].to_dict()


def test_a_function_of_labels(backend):
    truth, clusters = zipf_pair(90, 6, 4)
    seen = []

    def disagreement(labels_true, labels_pred):
        seen.append((set(labels_true), set(labels_pred)))
        return 1 - normalized_mutual_info_score(labels_true, labels_pred)

    measures = [dfrb.custom_measure(disagreement, greater_is_better=False), "nmi"]
    named = [None, *(f"t{t}" for t in truth)], [7, *clusters - 3]
    found = dfrb.evaluate(
        *named, measures=measures, n_shuffles=9, method="shuffle", backend=backend
    )
    assert seen[-1] == ({"t0", "t1", "t2", "t3"}, set(range(-3, 3)))
    assert found["disagreement"].divergence == approx(found["nmi"].divergence)
    assert found["disagreement"].pvalue == found["nmi"].pvalue and math.isnan(
        found["disagreement"].adjusted
    )


def test_a_function_needs_no_truth():
    points, labels = embeddings(40, 3).astype(float), np.arange(40) % 3
    mine = dfrb.custom_measure(
        lambda _, dealt: silhouette_score(points, dealt), greater_is_better=True
    )
    found = scores(None, labels, X=points, measures=[mine, "silhouette"], n_shuffles=5)
    assert found[0] == approx(found[1])


def test_bad_functions():
    with pytest.raises(dfrb.InputError, match="custom_measure"):
        dfrb.evaluate([0, 1], [0, 1], measures=[len])
    with pytest.raises(dfrb.InputError, match="one number for each"):
        dfrb.evaluate(
            [0, 1],
            [0, 1],
            measures=dfrb.custom_measure(lambda t: t, greater_is_better=True, takes="tables"),
        )
    sometimes = dfrb.custom_measure(
        lambda t, p: 1.0 if p[0] == 0 else math.nan, greater_is_better=True, name="odd"
    )
    found = dfrb.evaluate([0, 1], [0, 1], measures=sometimes)["odd"]
    assert found.score == 1 and "not finite" in found.undefined["divergence"]
