"""What ranks first, on data whose answer is known, and what each output says of it."""

import csv
import io
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.neighbors import kneighbors_graph

import gpu_dfrb as dfrb
import oracle
from gpu_dfrb.results.formatting import render_csv
from workloads import embeddings, zipf_labels

T = np.arange(3000) // 3
CLASSES = {
    "even": lambda n, seed: np.arange(n) % (3 + seed),
    "skewed": lambda n, seed: zipf_labels(n, 8 + 9 * seed, seed),
    "tiny": lambda n, seed: np.arange(n) // (2 + seed),
}
# The defaults for one label an item and for several, and every two-sided measure.
JUDGING = sorted(
    {*dfrb.evaluate([0], [0]), *dfrb.evaluate([[2, 3]], [0])}
    | {name for name, measure in dfrb.MEASURES.items() if measure.two_sided}
)


def rivals_of(truth, rng):
    n, alone = len(truth), np.arange(len(truth))
    pair = np.flatnonzero(truth == np.bincount(truth).argmax())[:2]
    useless = {
        "singletons": alone,
        "one right pair": np.where(alone == pair[1], pair[0], alone),
        "giant": np.zeros(n, int),
        "giant and a few": np.where(rng.random(n) < 0.02, alone + 1, 0),
        "noise": rng.permutation(truth),
    }
    others = {
        "good": np.where(rng.random(n) < 0.85, truth, rng.permutation(truth)),
        "merged in pairs": truth // 2,
        "merged into ten": truth % 10,
        "split": 2 * truth + (rng.random(n) < 0.5),
    }
    return useless, others


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", CLASSES)
def test_nothing_outranks_the_truth_and_nothing_useless_a_good_clustering(classes, seed):
    truth = CLASSES[classes](600, seed)
    useless, others = rivals_of(truth, np.random.default_rng(seed))
    batch = dfrb.evaluate_many(
        truth, useless | others | {"truth": truth}, measures=JUDGING, n_shuffles=300, seed=seed
    )
    for measure in JUDGING:
        ranks = {name: result[measure].rank for name, result in batch.items()}
        assert ranks["truth"] == 1, (measure, ranks)
        assert all(ranks["good"] < ranks[name] for name in useless), (measure, ranks)


@pytest.mark.parametrize("truth", [np.zeros(30, int), np.arange(30)])
def test_a_truth_that_chance_also_finds_ties(truth):
    batch = dfrb.evaluate_many(truth, {"other": np.arange(30) % 3, "truth": truth}, measures="nmi")
    assert [one.rank for _, one in batch.ranked()] == [1, 1]
    assert "already has the best value" in batch["truth"]["nmi"].undefined["adjusted"]


@pytest.mark.parametrize("measure", dfrb.MEASURES)
def test_every_measure_prefers_the_truth_to_noise(measure):
    truth = np.arange(90) % 3
    data = {"X": embeddings(90, 3) + 9 * np.eye(3)[truth], "qrels": {"t": np.arange(0, 30, 3)}}
    data["graph"] = kneighbors_graph(data["X"], 9, mode="distance")
    if dfrb.MEASURES[measure].family == "distances":
        data["distances"] = data["graph"] if measure == "lisi" else pdist(data["X"])
    rivals = {"noise": np.random.default_rng(0).permutation(truth), "truth": truth}
    batch = dfrb.evaluate_many(truth, rivals, measures=measure, n_shuffles=99, **data)
    one, noise = batch["truth"][measure], batch["noise"][measure]
    assert (one.rank, noise.rank, one.pvalue) == (1, 2, 0.01) and one.divergence > 0
    assert (one.score < noise.score) == (measure in oracle.LOWER_IS_BETTER)


def test_many_small_classes_beat_the_same_merged():
    rivals = {"merged": T % 10, "perfect": T}
    found = dfrb.compare(T, rivals, n_resamples=30)
    assert found.tied == ["perfect"] and [row.rank for row in found] == [1, 2]
    assert dfrb.compare(T, rivals, n_resamples=30, rank_by="divergence").tied == ["merged"]
    for rank_by, figure, order in (
        (None, "adjusted", ["perfect", "merged"]),
        ("divergence", "divergence", ["merged", "perfect"]),
    ):
        batch = dfrb.evaluate_many(T, rivals, measures="nmi", n_shuffles=50, rank_by=rank_by)
        rows = batch.to_frame()[["clustering", "rank", "ranked_by"]].to_numpy().tolist()
        assert rows == [[order[0], 1, figure], [order[1], 2, figure]]
        assert f"Ranked by {figure}" in str(batch) and f"Ranked by {figure}" in batch._repr_html_()
        (axes,) = dfrb.plots.ranking(batch).axes
        lengths = [end[0] - start[0] for start, end in axes.collections[0].get_segments()]
        assert [label.get_text() for label in axes.get_yticklabels()] == order
        assert lengths == pytest.approx([getattr(batch[name]["nmi"], figure) for name in order])
        numbered = dict(enumerate(rivals.values()))
        swept = dfrb.evaluate_many(T, numbered, measures="nmi", n_shuffles=50, rank_by=rank_by)
        (axes,) = dfrb.plots.by_cluster_count(swept).axes
        peak = batch[order[0]]["nmi"].n_clusters
        assert axes.get_legend().get_texts()[-1].get_text() == f"plateau: {peak:,}"


def test_the_true_classes_of_banking77_beat_the_same_merged_in_pairs(data):
    truth = pd.factorize(pd.read_csv(data / "banking77/test.csv").category)[0]
    assert dfrb.compare(truth, {"pairs": truth // 2, "true": truth}).tied == ["true"]


class Reader(BaseEstimator):
    def predict(self, X):
        return X[:, 0]


def test_a_scorer_gives_the_figure_that_ranks():
    def prefers_the_truth(**options):
        scorer = dfrb.make_scorer("nmi", n_shuffles=50, **options)
        return scorer(Reader(), T[:, None], T) > scorer(Reader(), T[:, None] % 10, T)

    assert prefers_the_truth()
    assert not prefers_the_truth(rank_by="divergence") and not prefers_the_truth(field="divergence")
    assert dfrb.make_scorer("purity")(Reader(), np.arange(3000)[:, None], T) == 0
    with pytest.warns(UserWarning, match="leaves out the most"):
        dfrb.make_scorer(noise=-1, unassigned="drop")
    with warnings.catch_warnings(action="error"):
        dfrb.make_scorer(noise=-1, unassigned="singletons")


def test_equals_share_a_rank():
    truth = zipf_labels(60, 4, 0)
    batch = dfrb.evaluate_many(
        truth, {"a": truth // 2, "b": truth, "c": 9 - truth, "d": truth * 0}, measures="nmi"
    )
    assert [result["nmi"].rank for result in batch.values()] == [3, 1, 1, 4]


def test_a_figure_that_cannot_rank_is_refused():
    with pytest.raises(dfrb.InputError, match="calinski_harabasz has no best value"):
        dfrb.evaluate(None, [0, 1], X=np.eye(2), measures="calinski_harabasz", rank_by="adjusted")
    with pytest.raises(dfrb.InputError, match="divergence, adjusted"):
        dfrb.evaluate([0], [0], rank_by="score")


def test_a_batch_on_different_items_has_no_ranks(tmp_path):
    truth, item = np.arange(90) % 3, np.arange(90)
    early, late = np.where(item < 9, -1, truth // 2), np.where(item > 80, -1, truth)
    options = {"noise": -1, "unassigned": "drop", "n_shuffles": 20}
    batch = dfrb.evaluate_many(truth, {"early": early, "late": late}, **options)
    assert [(name, one.rank) for name, one in batch.ranked()[:2]] == [
        ("early", None),
        ("late", None),
    ]
    assert str(batch).count("no ranks: these clusterings were scored on different items") == 1
    assert "Ranked" not in str(batch) and "rank " not in str(batch)
    dfrb.write_report(batch, tmp_path / "page.html")
    assert "In the order given" in (tmp_path / "page.html").read_text()
    study = dfrb.variance_study(truth, {"early": early, "late": late}, **options)
    assert not study.rankings and {row.rank for row in study} == {None}
    alike = dfrb.evaluate_many(truth, {"a": early, "b": np.where(early < 0, -1, truth)}, **options)
    assert [result["nmi"].rank for result in alike.values()] == [2, 1]


def test_tables_of_different_items_have_no_ranks():
    def ranks(*tables):
        batch = dict(enumerate(map(dfrb.ContingencyTable, tables)))
        return [result["nmi"].rank for result in dfrb.evaluate_many(None, batch).values()]

    assert ranks([[4, 1], [1, 4]], [[5, 0], [0, 5]]) == [2, 1]
    assert ranks([[4, 1], [1, 4]], [[4, 0], [0, 4]]) == [None, None]


def every_output(result, folder):
    dfrb.write_report(result, folder / "page.html")
    result.save(folder / "saved")
    frame = result.to_frame()
    return {
        "text": str(result),
        "notebook": result._repr_html_(),
        "JSON": json.dumps(result.to_dict()),
        "CSV": render_csv(result.to_dict()),
        "frame": f"{frame.notes.tolist()} {frame.attrs}",
        "page": (folder / "page.html").read_text(),
        "saved": str(dfrb.load(folder / "saved")),
    }


def test_clusters_fitted_to_noise_are_not_called_structure(tmp_path):
    points = embeddings(200, 4)
    result = dfrb.evaluate(None, KMeans(4, n_init=1, random_state=0).fit_predict(points), X=points)
    assert result["rmse"].zscore > 10
    for name, text in every_output(result, tmp_path).items():
        assert "a random assignment to clusters of the same sizes" in text, name
        assert "no evidence that the matrix has clusters" in text and "chance" not in text, name


ANALYSES = {
    "evaluate": dfrb.evaluate,
    "compare": lambda truth, found, **o: dfrb.compare(
        truth, {"a": found, "b": truth}, n_resamples=30, **o
    ),
    "study": lambda truth, found, **o: dfrb.variance_study(truth, found, measures="nmi", **o),
    "clusters": dfrb.per_cluster,
    "curve": lambda truth, found, **o: dfrb.recall_curve(
        found, qrels={"t": [1, 4]}, shares=[0.5], **o
    ),
}


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({}, "-1 counts as an ordinary cluster. If it means noise, pass noise=-1"),
        ({"noise": -1, "unassigned": "cluster"}, "10 items have no cluster (policy: cluster)"),
    ],
)
def test_every_output_carries_the_notes(tmp_path, analysis, options, note):
    truth = np.arange(30) % 3
    result = ANALYSES[analysis](truth, truth - 1, n_shuffles=20, **options)
    assert [name for name, text in every_output(result, tmp_path).items() if note not in text] == []


def test_only_a_label_in_use_gets_the_note():
    assert not dfrb.evaluate([0, 0, 1], [-2, 0, 0])["nmi"].notes


def test_the_commands_files_carry_what_was_assumed_in_reading(cli):
    Path("truth.txt").write_text("d1 a\nd2 A\nd3 b\nd4 b\n")
    Path("found.txt").write_text("1\n1\n-1\n-1\n")
    for name in ("out.txt", "out.json", "out.csv"):
        _, _, err = cli(
            "score", "found.txt", "--truth", "truth.txt", "-o", name, "--report", "p.html"
        )
        for text in (err, Path(name).read_text(), Path("p.html").read_text()):
            for words in ("--noise -1", "are different labels", "paired by their order"):
                assert words in text
    (row, *_) = csv.DictReader(io.StringIO(Path("out.csv").read_text()))
    assert (row["rank"], row["ranked_by"]) == ("1", "adjusted")


@pytest.mark.parametrize(
    ("n_shuffles", "shown"),
    [(1000, "<0.001"), (999, "<0.001"), (10_000, "<0.0001"), (20, "<0.048")],
)
def test_a_pvalue_at_its_floor_is_shown_as_a_bound(n_shuffles, shown):
    truth = np.arange(60) % 3
    rivals = {"truth": truth, "noise": np.random.default_rng(0).permutation(truth)}
    batch = dfrb.evaluate_many(truth, rivals, measures="nmi", n_shuffles=n_shuffles)
    _, first, second, *_ = str(batch.adjust_pvalues()).splitlines()
    assert shown in first.split() and first.count("<") == 2 and "<" not in second
