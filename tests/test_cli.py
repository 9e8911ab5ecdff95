import csv
import io
import json
import os
from pathlib import Path

import pytest
from pytest import approx

import gpu_dfrb as dfrb
from gpu_dfrb import backends

TRUTH = "a x\nb x\nc x\nd y\ne y\nf y\ng z\nh z\n"
CLUSTERS = "h 2\nb 0\nc 1\nd 1\ne 1\nf 2\ng 2\na 0\n"


@pytest.fixture
def score(cli):
    Path("truth.txt").write_text(TRUTH)
    Path("found.txt").write_text(CLUSTERS)
    return lambda *arguments: cli("score", "--truth", "truth.txt", *arguments)


def test_json_equals_the_library(score):
    status, out, _ = score(
        "found.txt", "-m", "ari", "--format", "json", "--seed", 5, "--shuffles", 99
    )
    document = json.loads(out)
    files = dfrb.read_labels("truth.txt"), {"found": dfrb.read_labels("found.txt")}
    expected = dfrb.evaluate_many(*files, measures="ari", seed=5, n_shuffles=99).to_dict()
    assert (status, document["format"], document["results"]) == (0, 1, expected["results"])
    assert document["results"][0]["score"] == approx(5 / 21)
    assert {"version", "seed", "n_shuffles", "random_stream", "backend"} <= set(document["run"])


def test_the_table_is_ranked(score):
    _, out, _ = score("found.txt", "truth.txt", "-m", "vi")
    assert [line.split()[:3] for line in out.splitlines()[1:3]] == [
        ["vi", "1", "truth"],
        ["vi", "2", "found"],
    ]


def test_names_stay_text(score):
    names = ["=1+1.txt", "\x1b[31mred.txt"]
    for name in names:
        Path(name).write_text(CLUSTERS.replace("2", "-1"))
    _, out, err = score(*names)
    assert "\x1b" not in out + err and r"\x1b[31mred" in out and "--noise -1" in err
    assert score(*names, "-o", "out.csv")[:2] == (0, "")
    rows = list(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    assert rows[0]["clustering"] == "'=1+1" and rows[0]["seed"] == "0"


def test_noise_in_a_file(score):
    Path("found.txt").write_text(CLUSTERS.replace("2", "-1"))
    _, out, err = score("found.txt", "--noise", "-1", "--unassigned", "drop", "--format", "json")
    assert json.loads(out)["results"][0]["n_items"] == 5 and "3 items have no cluster" in err


def test_a_noise_label_that_no_item_has_gets_a_note(score):
    assert "Note: no item has the noise label '7'." in score("found.txt", "--noise", "7")[1]
    out = score("found.txt", "--noise", "2", "--noise", "7", "--unassigned", "drop")[1]
    assert "Note: no item has the noise label '7'." in out
    assert "noise label" not in score("found.txt", "--noise", "2", "--unassigned", "drop")[1]


def test_files_with_one_name_are_told_apart(score):
    for folder in ("one", "two"):
        Path(folder).mkdir()
        Path(folder, "c.txt").write_text(CLUSTERS)
    out = score("one/c.txt", "two/c.txt", "-m", "ari", "--format", "json")[1]
    assert [row["clustering"] for row in json.loads(out)["results"]] == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("1\n2\n", [], "bad.txt has 2 items but truth.txt has 8"),
        ("q 1\nr 2\n", [], "share no ids"),
        ("a 1\nb 2\n", [], "no cluster to 6 of 8 items (first: 'c')"),
        (CLUSTERS + "a 1\n", [], "puts 'a' in several clusters"),
        ("", [], "holds no data"),
        ("# nothing\n\n", [], "holds no data"),
        (b"\x00\x81\x80", [], "is not text in a known encoding"),
        (None, [], "Cannot read bad.txt: No such file"),
        (CLUSTERS, ["-m", "purty"], "Did you mean 'purity'?"),
        (CLUSTERS, ["--backend", "cuda"], "'cuda' does not work here: no GPU"),
        (CLUSTERS, ["--shuffles", "-3"], "n_shuffles must be"),
        (CLUSTERS, ["--output", "no/where.json"], "its folder does not exist"),
        (CLUSTERS, ["--output", "truth.txt"], "is one of the inputs"),
        (CLUSTERS, ["--columns", "k*"], "No column matches"),
    ],
)
def test_bad_input_gets_one_message(score, monkeypatch, content, arguments, message):
    monkeypatch.setattr(backends, "gpu_absence", lambda: "no GPU")
    if content is not None:
        Path("bad.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    Path("old.json").write_text("kept")
    status, out, err = score("bad.txt", "--output", "old.json", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert Path("old.json").read_text() == "kept"


def test_a_failed_write_leaves_the_old_output(score, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    Path("old.json").write_text("kept")
    monkeypatch.setattr(os, "fsync", disk_full)
    status, _, err = score("found.txt", "-o", "old.json")
    assert status == 2 and "No space left" in err and Path("old.json").read_text() == "kept"
    assert sorted(os.listdir()) == ["found.txt", "old.json", "truth.txt"]


def test_demo(cli):
    status, out, _ = cli("demo")
    purity = [line.split() for line in out.splitlines() if line.startswith("purity")]
    assert status == 0 and purity[-1][2] == "useless"
    assert max(purity, key=lambda row: float(row[4]))[2] == "useless"
    shown = out.split("\n\n")[1].replace("\\\n", "")
    assert cli(*shown.split()[2:])[1].splitlines()[1] in out
    assert cli("demo")[0] == 0
    Path("gpu-dfrb-demo/good.txt").write_text("mine")
    assert cli("demo")[0] == 2 and Path("gpu-dfrb-demo/good.txt").read_text() == "mine"


def test_measures(cli):
    assert [line.split()[0] for line in cli("measures")[1].splitlines()[1:]] == list(dfrb.MEASURES)


def test_doctor(cli, monkeypatch):
    monkeypatch.setattr(backends, "gpu_absence", lambda: "no GPU")
    status, out, _ = cli("doctor")
    assert status == 0 and "cpu    works" in out and "cuda   not available: no GPU" in out


def test_one_wide_table(cli, data):
    path = data / "dlpfc/metadata.tsv"
    columns = ["SNN_*", "*_PCA*", "*_UMAP*", "GraphBased"]
    status, out, _ = cli(
        "score", path, "--truth-column", "layer_guess", *(f"--columns={c}" for c in columns),
        "-m", "nmi", "--format", "json",
    )  # fmt: skip
    names = [row["clustering"] for row in json.loads(out)["results"]]
    assert (status, len(names)) == (0, 46)
    assert names[:2] == ["pseudobulk_PCA_spatial", "pseudobulk_PCA"]
    status, _, err = cli("score", path, "--truth-column", "layer_guess")
    assert status == 2 and "--columns" in err and "SNN_k50_k4" in err
