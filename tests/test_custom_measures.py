import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import normalized_mutual_info_score, silhouette_score

import gpu_dfrb as dfrb
from workloads import embeddings, scores, zipf_pair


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


GROUPS = np.arange(60) // 20
EDGES = np.array(
    [(i, j) for i in range(60) for j in range(i) if i // 20 == j // 20 and (i + j) % 3]
)


def inside(labels_true, labels_pred):
    return np.mean(labels_pred[EDGES[:, 0]] == labels_pred[EDGES[:, 1]])


def inside_among(labels_true, labels_pred, items):
    labels = np.full(60, -1)
    labels[items] = labels_pred
    ends = labels[EDGES[np.isin(EDGES, items).all(axis=1)]]
    return np.mean(ends[:, 0] == ends[:, 1])


def higher(function):
    return dfrb.custom_measure(function, greater_is_better=True, name="mine")


def test_a_function_gets_the_clusterings_own_order():
    truth = pd.Series(np.arange(60) % 7).sample(frac=1, random_state=0).rename(str)
    clusters, seen = pd.Series(GROUPS).rename(str), []

    def watched(labels_true, labels_pred):
        seen.append(labels_true.tolist())
        return inside(labels_true, labels_pred)

    one = dfrb.evaluate(truth, clusters, measures=higher(watched), n_shuffles=200)["mine"]
    assert one.score == 1 and one.baseline_mean == approx(19 / 59, abs=0.01)
    assert all(labels == list(np.arange(60) % 7) for labels in seen)


@pytest.mark.parametrize("truth", [None, [None, *GROUPS[1:]]])
def test_a_function_may_ask_which_items_it_has(truth):
    clusters = np.where(np.arange(60) % 4 == 3, -1, GROUPS)
    options = {"noise": -1, "unassigned": "drop", "n_shuffles": 9}
    found = dfrb.evaluate(truth, clusters, measures=higher(inside_among), **options)
    assert found["mine"].score == 1
    for unaware in (inside, lambda _, labels: np.mean(labels[:9] == labels[1:10])):
        with pytest.raises(dfrb.InputError, match=r"not the 60 of.*parameter named items"):
            dfrb.evaluate(truth, clusters, measures=higher(unaware), **options)


def test_a_function_is_told_each_subsamples_items():
    batch = {"noise": np.arange(60) % 3, "right": GROUPS}
    found = dfrb.compare(None, batch, measure=higher(inside_among), n_resamples=30, n_shuffles=9)
    assert found.tied == ["right"]
    with pytest.raises(dfrb.InputError, match="parameter named items"):
        dfrb.compare(GROUPS, batch, measure=higher(inside), n_resamples=30, n_shuffles=9)


def test_clusterings_in_two_orders_need_a_function_that_asks_for_ids():
    forward = pd.Series(GROUPS, np.arange(100, 160))
    batch = {"forward": forward, "mixed": forward.sample(frac=1, random_state=0)}
    by_id = higher(lambda truth, labels, ids: inside_among(truth, labels, ids - 100))
    found = dfrb.evaluate_many(None, batch, measures=by_id, n_shuffles=9)
    assert [result["mine"].score for result in found.values()] == [1, 1]
    for by_position in (inside, inside_among):
        with pytest.raises(dfrb.InputError, match="parameter named ids"):
            dfrb.evaluate_many(None, batch, measures=higher(by_position), n_shuffles=9)


def test_a_parameter_with_its_own_value_is_left_alone():
    mine = higher(lambda truth, labels, items=7: items)
    assert dfrb.evaluate([0, 1], [0, 1], measures=mine)["mine"].score == 7


RUNNING, OVERLAPS = [], []


def slow(*arguments):
    RUNNING.append(1)
    time.sleep(0.001)
    OVERLAPS.append(len(RUNNING) > 1)
    RUNNING.pop()
    return arguments[0][..., 0, 0] if len(arguments) == 1 else 0


@pytest.mark.parametrize(("takes", "n_shuffles"), [("labels", 300), ("tables", 300_000)])
@pytest.mark.parametrize("on_executor", [False, True])
def test_a_function_is_called_from_one_thread_at_a_time(takes, n_shuffles, on_executor):
    OVERLAPS.clear()
    with ThreadPoolExecutor(4) as pool:
        dfrb.evaluate(
            *zipf_pair(400, 9, 7),
            measures=dfrb.custom_measure(slow, greater_is_better=True, takes=takes),
            n_shuffles=n_shuffles,
            backend="cpu",
            **({"executor": pool} if on_executor else {"n_threads": 4}),
        )
    assert len(OVERLAPS) > 8 and not any(OVERLAPS)


def test_rounding_splits_no_tie_at_a_score_of_zero():
    values = np.array([0.1, 0.2, -0.3, 0.3, -0.1, -0.2])
    mine = higher(lambda truth, labels: sum(values[labels == 1].tolist()))
    one = dfrb.evaluate(None, [1, 1, 1, 0, 0, 0], measures=mine)["mine"]
    assert 0 < one.score < 1e-15
    assert one.pvalue == (1 + np.sum(one.null_distribution > -1e-15)) / 1001


def test_with_no_truth_no_clustering_is_cut_to_the_first():
    batch = {"short": pd.Series(GROUPS[:40]), "full": pd.Series(GROUPS)}
    with pytest.raises(dfrb.InputError, match="full has 20 items that short lacks"):
        dfrb.evaluate_many(None, batch, measures=higher(lambda truth, labels: labels.mean()))
