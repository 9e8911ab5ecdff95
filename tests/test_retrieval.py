from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import gpu_dfrb as dfrb
from benchmarks import matrix_peers
from workloads import zipf_labels


def naive_nccg(labels, qrels):
    scores = []
    for items in qrels.values():
        if (r := len(items)) > 1:
            counts = sorted(Counter(labels[i] for i in items).values(), reverse=True)
            area, floor = (
                np.cumsum(counts + [0] * (r - len(counts))).sum() / r**2,
                (r + 1) / (2 * r),
            )
            scores.append((area - floor) / (1 - floor))
    return np.mean(scores)


def naive_recall(labels, qrels, shares):
    sizes, curves = Counter(labels), []
    for items in qrels.values():
        if len(items) > 1:
            counts = Counter(labels[i] for i in items)
            order = sorted(counts, key=lambda k: (-counts[k], sizes[k]))
            searched, found = (np.cumsum([0, *(by[k] for k in order)]) for by in (sizes, counts))
            curves.append(np.interp(shares, searched / len(labels), found / len(items)))
    return np.mean(curves, axis=0)


def check(labels, qrels, backend, **options):
    options |= {"n_shuffles": 2, "backend": backend}
    dealt, nccg = (
        dfrb.shuffles(labels, **options),
        dfrb.evaluate(None, labels, qrels=qrels, **options)["nccg"],
    )
    assert [nccg.score, *nccg.null_distribution] == approx(
        [naive_nccg(c, qrels) for c in (labels, *dealt)]
    )
    shares = [0, 0.1, 0.25, 0.5, 0.9, 1]
    curve = dfrb.recall_curve(labels, qrels=qrels, shares=shares, **options)
    assert [row.recall for row in curve] == approx(naive_recall(labels, qrels, shares))
    assert [row.divergence for row in curve] == approx([r.recall - r.baseline_mean for r in curve])
    assert [row.baseline_mean for row in curve] == approx(
        np.mean([naive_recall(c, qrels, shares) for c in dealt], 0)
    )


@pytest.mark.parametrize("strata", [None, np.arange(333) % 2])
def test_against_the_oracle(backend, strata):
    rng = np.random.default_rng(0)
    qrels = {
        topic: rng.choice(333, n, replace=False) for topic, n in enumerate([2, 1, 9, 150, 0, 30])
    }
    check(zipf_labels(333, 20, 0), qrels, backend, strata=strata)


@pytest.mark.parametrize("name", ["numpy", "cpu"])
@given(
    st.lists(st.integers(0, 5), min_size=9, max_size=20),
    st.lists(st.sets(st.integers(0, 8), min_size=2), min_size=1),
)
def test_any_small_input(name, labels, topics):
    check(labels, dict(enumerate(topics)), name)


def test_cranfield(data, backend):
    qrels, path = (
        dfrb.read_qrels(data / "cranfield/cranqrel.trec.txt"),
        data / "cranfield/clusterings.csv",
    )
    batch = {name: dfrb.read_labels(path, column=name) for name in ("giant", "kmeans_50")}
    found = dfrb.evaluate_many(None, batch, qrels=qrels, n_shuffles=2000, backend=backend)
    for name, score, mean, std in (
        ("kmeans_50", 0.6714243179, 0.130, 0.013),
        ("giant", 0.9701935730, 0.977, 0.007),
    ):
        one = found[name]["nccg"]
        assert (one.score, one.n_topics, one.n_topics_left_out) == (
            approx(score, abs=1e-10),
            219,
            6,
        )
        assert one.baseline_mean == approx(mean, abs=0.001 + 4 * std / one.n_shuffles**0.5)
        assert one.baseline_std == approx(std, abs=0.001)
    assert found.ranked()[0][0] == "kmeans_50"


def test_what_is_left_out_is_counted():
    qrels = {"kept": {"a": 1, "b": 2, "c": 0, "x": 1}, "thin": {"a": 1, "x": 1, "y": 0, "d": 1}}
    result = dfrb.evaluate(
        None, {"a": 0, "b": 0, "c": 1, "d": None}, qrels=qrels, unassigned="drop"
    )
    one = result["nccg"]
    assert (one.score, one.n_topics, one.n_topics_left_out, one.n_judged_left_out) == (1, 1, 1, 3)
    assert "3 judged items" in str(result) and "1 of 2 topics" in str(result)


def test_only_relevant_items_are_placed(gpu):
    labels = np.arange(3_000_000) % 7
    found, expected = (
        dfrb.evaluate(None, labels, qrels={"t": [5, 12, 2_999_999]}, n_shuffles=9, backend=b)
        for b in ("cuda", "cpu")
    )
    assert list(found["nccg"].null_distribution) == list(expected["nccg"].null_distribution)
    assert not any("deal" in kernel.__name__ for kernel in gpu.launches)


@pytest.mark.parametrize(
    ("labels", "qrels", "message"),
    [
        ([0, 1], {"t": [1, 2]}, "positions from 1 to 2"),
        ([0, 1], {"t": ["a", "b"]}, "has no ids"),
        ({"a": 0, "b": 1}, {"t": [0, 1]}, "share no ids"),
        ([0, 1], {"t": [0]}, "No topic"),
        ([0, 1], "qrels.txt", "read_qrels"),
    ],
)
def test_bad_input(labels, qrels, message):
    with pytest.raises(dfrb.InputError, match=message):
        dfrb.evaluate(None, labels, qrels=qrels)


def test_the_benchmarks_peer_does_the_same_job():
    labels, qrels = zipf_labels(200, 9, 0), {t: np.arange(t, 4 * t + 2) for t in range(12)}
    ours = dfrb.evaluate(None, labels, qrels=qrels)["nccg"]
    assert matrix_peers.nccg(qrels, labels, 1000).mean() == approx(
        ours.baseline_mean, abs=6 * ours.standard_error
    )
