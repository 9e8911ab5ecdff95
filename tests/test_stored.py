"""What a released version stored opens whole, with the conclusions that it was saved with."""

import json
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpu_dfrb as dfrb

STORED = Path(__file__).parent / "stored"
T = np.arange(60) // 3


@pytest.mark.parametrize("path", sorted(STORED.glob("*.dfrb")), ids=lambda path: path.stem)
def test_every_stored_field_is_kept(path, tmp_path):
    stored, loaded = json.loads(zipfile.ZipFile(path).read("result.json")), dfrb.load(path)
    found = loaded.to_dict()
    assert stored["run"].items() <= found["run"].items()
    assert stored.get("pairs") == found.get("pairs")
    for old, new in zip(stored["results"], found["results"], strict=True):
        assert set(old.pop("notes", ())) <= set(new.get("notes", ()))
        assert {name: new[name] for name in old} == old
    dfrb.write_report(loaded, tmp_path / "page.html")
    loaded.save(tmp_path / "again")
    assert dfrb.load(tmp_path / "again").to_dict() == found


def test_a_result_has_its_shuffles():
    loaded = dfrb.load(STORED / "format1.dfrb")
    one = loaded["b"]["ari"]
    assert (one.score, one.n_items, loaded.run.seed) == (pytest.approx(5 / 21), 8, 0)
    assert one.null_distribution.mean() == pytest.approx(one.baseline_mean)
    assert len(one.null_distribution) == 20


@pytest.mark.parametrize("kind", ["batch", "comparison", "study"])
def test_ranks_are_those_that_were_saved(kind):
    loaded = dfrb.load(STORED / f"format1_{kind}.dfrb")
    rows = loaded.to_frame().sort_values("rank")
    assert list(rows.clustering) == ["merged", "perfect", "partial"]
    assert list(rows["rank"]) == [1, 2, 3] and set(rows.ranked_by) == {"divergence"}
    assert "ranks may mislead" in str(loaded) and "12 items have no cluster" in str(loaded)


def test_verdicts_are_those_that_were_saved():
    loaded = dfrb.load(STORED / "format1_comparison.dfrb")
    assert loaded.tied == ["merged", "perfect"] and "pairwise 95% intervals" in str(loaded)


def test_a_comparisons_checkpoint_opens(tmp_path):
    batch = {"perfect": T, "merged": T % 4, "partial": np.where(np.arange(60) % 5, T // 2, -1)}
    options = {"noise": -1, "unassigned": "drop", "n_shuffles": 20, "n_resamples": 30}
    path = shutil.copy(STORED / "format1_compare.checkpoint", tmp_path)
    resumed = dfrb.compare(T, batch, checkpoint=path, **options)
    assert resumed.to_dict()["results"] == dfrb.compare(T, batch, **options).to_dict()["results"]


def test_a_functions_checkpoint_resumes(tmp_path):
    calls = []

    def same(labels_true, labels_pred):
        calls.append(1)
        return np.mean(labels_true == labels_pred)

    labels = dict(enumerate(T)), dict(reversed(list(enumerate(T % 4))))
    options = {"measures": dfrb.custom_measure(same, greater_is_better=True), "n_shuffles": 100}
    path = shutil.copy(STORED / "format1_custom.checkpoint", tmp_path)
    resumed = dfrb.evaluate(*labels, checkpoint=path, **options)["same"]
    assert len(calls) == 1 + 64  # The real clustering, and the shuffles that identify the function.
    assert resumed.to_dict() == dfrb.evaluate(*labels, **options)["same"].to_dict()


EVERYTHING = {
    "X": np.arange(120.0).reshape(60, 2) % 7,
    "qrels": {"t": [1, 2, 30]},
    "weighting": ["l:none:l2", "b:none:none"],
}
CALLS = {
    "clusters": partial(dfrb.per_cluster, T % 5, T % 4),
    "curve": partial(
        dfrb.recall_curve, T % 4, qrels={"t": [1, 2, 30]}, shares=[0.2, 0.5], strata=T // 10
    ),
    "everything": partial(
        dfrb.evaluate_many, T, {"a": T % 4, "b": (T + 1) % 4, "c": T % 3}, **EVERYTHING
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_whole_checkpoint_leaves_nothing_to_draw(name, tmp_path, monkeypatch):
    expected = CALLS[name](n_shuffles=20, backend="numpy").to_frame()
    monkeypatch.setattr("gpu_dfrb.engine.local.LocalRunner.run", None)
    path = shutil.copy(STORED / f"format1_{name}.checkpoint", tmp_path)
    resumed = CALLS[name](n_shuffles=20, backend="numpy", checkpoint=path).to_frame()
    pd.testing.assert_frame_equal(resumed, expected)
