"""Agreement within a batch, the cuts of a tree, and comparisons of methods."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx, raises
from scipy.cluster.hierarchy import cut_tree, linkage
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import gpu_dfrb as dfrb
from gpu_dfrb.engine.local import LocalRunner
from gpu_dfrb.engine.selfcheck import measures_of
from interval_coverage import Methods
from workloads import cover, runs

BATCH = {f"run{n}": one for n, one in runs(6, 90, 4).items()}
BATCH["fine"] = np.random.default_rng(0).integers(9, size=90)
POINTS, BLOB = make_blobs(60, centers=10 * np.eye(3), random_state=0)
TREE = linkage(POINTS, "average")


@pytest.mark.parametrize("measure", [*measures_of("labels"), *measures_of("covers")])
def test_pairs_score_as_evaluate_does(measure):
    batch = dict(list(BATCH.items())[-3:]) | {"one": np.zeros(90, int), "alone": np.arange(90)}
    found = dfrb.agreement(batch, measure=measure, n_shuffles=200)
    for row, truth in enumerate(batch.values()):
        for column, result in enumerate(
            dfrb.evaluate_many(truth, batch, measures=measure).values()
        ):
            one = result[measure]
            assert found.scores[row, column] == approx(one.score, nan_ok=True, abs=1e-9)
            margin = 1e-9 + one.baseline_std / 2
            assert np.isnan(one.score) or found.baselines[row, column] == approx(
                one.baseline_mean, abs=margin
            )


@pytest.mark.parametrize("measure", ["ari", "pair_recall", "nmi", "accuracy"])
@pytest.mark.parametrize("n_clusters", [5, 70])
def test_back_ends_agree(backend, measure, n_clusters):
    batch = runs(6, 5000 if measure == "ari" else 200, n_clusters)
    call = partial(dfrb.agreement, batch, measure=measure, n_shuffles=4)
    found, expected = call(backend=backend), call(backend="numpy")
    assert found.adjusted == approx(expected.adjusted, rel=1e-9)
    assert (found.item_stability == expected.item_stability).all()


@pytest.mark.parametrize("batch", [BATCH, runs(3, 300, 100)])
def test_item_stability(batch):
    def similarity(a, b):
        same_a, same_b = a[:, None] == a, b[:, None] == b
        return (same_a & same_b).sum(1) / np.maximum(same_a.sum(1), same_b.sum(1))

    expected = np.mean([similarity(*pair) for pair in combinations(batch.values(), 2)], axis=0)
    assert dfrb.agreement(batch).item_stability == approx(expected)


def test_conclusions():
    rng = np.random.default_rng(1)
    noise = {f"noise{n}": rng.integers(4, size=90) for n in range(3)}
    trivial = {f"one{n}": np.zeros(90, int) for n in range(3)}
    steady = {f"same{n}": (BATCH["run0"] + n) % 4 for n in range(3)}
    batch = noise | trivial | steady
    found = dfrb.agreement(batch, groups={name: name[:-1] for name in batch})
    assert [one.stability for one in found.groups.values()] == approx([0, 0, 1], abs=0.03)
    assert found.medoid == "same0" and found.groups["same"].error == 0
    assert found["same1"].mean_agreement == approx(np.delete(found.adjusted[7], 7).mean())


def test_equal_sizes_are_drawn_once(monkeypatch):
    n_drawn, run = [], LocalRunner.run

    def counted(self, batches, shuffles, store):
        n_drawn.append(len(shuffles) * sum(map(len, batches)))
        run(self, batches, shuffles, store)

    monkeypatch.setattr(LocalRunner, "run", counted)
    rng = np.random.default_rng(1)
    batch = {n: rng.permutation(np.arange(90) % 3) for n in range(5)}
    baselines = dfrb.agreement(batch, measure="accuracy", n_shuffles=200).baselines
    assert np.ptp(baselines) == 0 and sum(n_drawn) == 200


def test_agreement_by_a_function_of_tables():
    def largest(tables):
        return tables.max(axis=(1, 2))

    mine = dfrb.custom_measure(largest, greater_is_better=True, takes="tables")
    batch = {"dealt": np.arange(90) % 3, "blocks": np.arange(90) // 30}
    assert dfrb.agreement(batch, measure=mine).scores.tolist() == [[30, 10], [10, 30]]


def test_strata_workers_and_checkpoints(tmp_path):
    site = np.arange(90) % 3
    assert dfrb.agreement({"a": site, "b": site}, strata=site).adjusted[0, 1] == 0
    xy = pd.DataFrame(np.random.default_rng(1).random((90, 2)))
    call = partial(
        dfrb.agreement, pd.DataFrame(BATCH), measure="purity", coordinates=xy, strata=site
    )
    with ThreadPoolExecutor(2) as pool:
        for way in ({"executor": pool}, *[{"checkpoint": tmp_path / "c"}] * 2):
            assert (call(**way).baselines == call().baselines).all()


def test_different_items():
    first, second = (
        pd.Series(BATCH[name], [f"i{n}" for n in range(90)]) for name in ("run0", "run1")
    )
    expected = adjusted_rand_score(first, second)
    assert dfrb.agreement({"a": first, "b": second[::-1]}).scores[0, 1] == approx(expected)
    with raises(dfrb.InputError, match="gives no cluster to 5 of 90"):
        dfrb.agreement({"a": first, "b": second[5:]})
    with raises(dfrb.InputError, match="b has 5 items that a lacks"):
        dfrb.agreement({"a": first[5:], "b": second})
    with raises(dfrb.InputError, match="80 items but"):
        dfrb.agreement({"a": BATCH["run0"], "b": BATCH["run1"][:80]})
    shared = dfrb.agreement({"a": first[5:], "b": second[:-5]}, unassigned="drop")
    assert shared.scores[0, 1] == approx(adjusted_rand_score(first[5:-5], second[5:-5]))
    assert shared.ids.tolist() == list(first.index[5:-5])


def test_overlapping_clusterings_agree():
    found = dfrb.agreement({n: cover(80, 4, n // 2) for n in range(3)})
    assert found.scores[0] == approx([1, 1, 0], abs=0.05) and found[0].measure == "omega"
    with raises(dfrb.InputError, match="ari has no definition"):
        dfrb.agreement({n: cover(80, 4, n) for n in range(2)}, measure="ari")


def test_the_agree_command(cli):
    pd.DataFrame(BATCH).to_csv("runs.csv", index=False)
    start = (
        "agree",
        "runs.csv",
        "--columns",
        "run*",
        "--group",
        "a=run[012]",
        "--group",
        "b=run[345]",
    )
    status, out, _ = cli(*start, "--save", "s", "--report", "r.html", "--items", "i.csv")
    assert status == 0 and "stability" in out and Path("r.html").read_text().count("<img") == 2
    saved = dfrb.load("s")
    assert pd.read_csv("i.csv")["stability"].to_numpy() == approx(saved.item_stability)
    assert cli(*start, "-o", "a.json")[0] == 0
    assert dfrb.load("a.json").adjusted == approx(saved.adjusted) and saved.scores.shape == (6, 6)
    assert "matches no clustering" in cli(*start, "--group", "c=x*")[2]


def test_cuts_are_those_of_scipy():
    for tree in (TREE, AgglomerativeClustering(linkage="average").fit(POINTS)):
        found = dfrb.cuts(tree, range(1, 61))
        assert list(found) == list(range(1, 61))
        for k, labels in found.items():
            assert len(set(labels)) == k
            assert adjusted_rand_score(cut_tree(TREE, k)[:, 0], labels) == 1
    assert adjusted_rand_score(dfrb.cuts(HDBSCAN(copy=True).fit(POINTS), 3)[3], BLOB) == 1


@pytest.mark.parametrize(
    "options", [{}, {"method": "shuffle"}, {"strata": np.arange(60) % 2}, {"X": POINTS}]
)
def test_cuts_score_as_their_labels_do(backend, options):
    ids = [f"i{n}" for n in range(60)]
    truth = pd.Series(np.where(np.arange(60) % 7, BLOB, np.nan), ids)
    found = dfrb.cuts(TREE, [9, 2, 3, 30], ids=ids)
    call = partial(
        dfrb.evaluate_many,
        truth if options else truth[::-1],
        n_shuffles=5,
        backend=backend,
        **options,
    )
    batch, plain = call(found), call(dict(found))
    assert batch.to_dict()["results"] == plain.to_dict()["results"] and batch[3]["ari"].rank == 1


def test_bad_trees():
    for change, message in (((5, 0, 200), "neither an item"), ((5, 0, TREE[0, 0]), "another row")):
        broken = TREE.copy()
        broken[change[:2]] = change[2]
        with raises(dfrb.InputError, match=f"not a tree.*{message}"):
            dfrb.cuts(broken)
    with raises(dfrb.InputError, match="from 1 to 60, not 61"):
        dfrb.cuts(TREE, range(2, 99))
    with raises(dfrb.InputError, match="holds no tree"):
        dfrb.cuts(AgglomerativeClustering())


def test_the_command_cuts_a_tree(cli):
    np.savetxt("tree.txt", TREE)
    np.savetxt("truth.txt", BLOB, "%d")
    start = "score", "--linkage", "tree.txt", "--truth", "truth.txt", "--report", "r.html"
    out = cli(*start, "--cuts", "2-4", 9, "-m", "ari", "--format", "json")[1]
    rows = json.loads(out)["results"]
    assert (len(rows), rows[0]["clustering"], rows[0]["score"]) == (4, "3", 1)


def test_equal_methods_are_not_told_apart_by_their_runs():
    compare = partial(dfrb.compare, measure="ari", n_resamples=30)
    equal = Methods(3000, (0.6, 0.6), 5, 0.1)
    samples = [equal.draw(seed) for seed in range(12)]
    singles = [
        compare(truth, {name: batch[name] for name in ((0, 0), (1, 0))}) for truth, batch in samples
    ]
    assert sum(len(one.tied) == 1 for one in singles) >= 6
    assert sum(len(compare(*one, groups=equal.groups).tied) == 1 for one in samples) <= 1
    unequal = Methods(1000, (0.5, 0.8, 0.8), 6, 0.03)
    found = compare(*unequal.draw(0), groups=unequal.groups)
    assert set(found.tied) == {"1", "2"} and found["0"].n_runs == 6 and "fixed" not in str(found)
    assert found["0"].adjusted == approx(np.mean([run.figure for run in found.runs[:6]]))


def test_groups_are_checked():
    call = partial(dfrb.compare, BATCH["run0"], BATCH)
    with raises(dfrb.InputError, match="'fin' has one run"):
        call(groups={name: name[:3] for name in BATCH})
    with raises(dfrb.InputError, match="'fine' is in no group"):
        call(groups={"all": list(BATCH)[:6]})
    with raises(dfrb.InputError, match="two or more groups"):
        call(groups=dict.fromkeys(BATCH, "all"))


def test_the_command_compares_groups(cli):
    pd.DataFrame(BATCH).to_csv("runs.csv", index=False)
    start = (
        "compare",
        "runs.csv",
        "--columns",
        "run*",
        "--truth-column",
        "fine",
        "--report",
        "r.html",
    )
    status, out, _ = cli(*start, "--group", "a=run[012]", "--group", "b=run[345]")
    assert status == 0 and "std of runs" in out and "tied" in out
