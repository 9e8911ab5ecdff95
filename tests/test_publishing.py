"""Intervals, tables for papers, the terminal, and what a report says."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse, stats

import gpu_dfrb as dfrb
from gpu_dfrb.results.answers import sentences
from gpu_dfrb.results.terminal import render_fitted
from interval_coverage import Scenario, Slide, own_coverage
from workloads import cover, embeddings

TRUTH, _RUNS = Scenario(600, 4, ((4, 0.7), (4, 0.69), (4, 0.3), (200, 0.9))).draw(0)
BATCH = dict(zip(["good", "near", "weak", "fine"], _RUNS.values(), strict=True))


@pytest.mark.parametrize("clustering", [(4, 0.0), (4, 0.6), (100, 0.7)])
def test_intervals_cover(clustering):
    shares = own_coverage(60, Scenario(300, 4, (clustering,), skew=0))
    assert min(shares) >= 0.85 and np.mean(shares) < 0.995


def test_a_share_has_about_wilsons_interval():
    truth = np.arange(2000) % 2
    found = np.where(np.arange(2000) % 10 < 2, 1 - truth, truth)
    ends = [
        dfrb.evaluate(truth, found, measures="accuracy", intervals=True, seed=s) for s in range(9)
    ]
    low, high = stats.binomtest(1600, 2000).proportion_ci(method="wilson")
    widths = [
        np.ptp(one["accuracy"].interval) * (1 - one["accuracy"].baseline_mean) for one in ends
    ]
    assert np.mean(widths) == approx(high - low, rel=0.2)


def test_back_ends_give_the_same_intervals(backend):
    call = partial(dfrb.evaluate, TRUTH, BATCH["good"], intervals=True, n_shuffles=5)
    assert call(backend=backend)["nmi"].interval == call(backend="numpy")["nmi"].interval


def test_every_kind_of_data_gets_an_interval_or_a_reason():
    call, good = partial(dfrb.evaluate, intervals=True, n_shuffles=50), BATCH["good"]
    slide, points = Slide(1), embeddings(600, 3) + TRUTH[:, None]
    results = [
        call(TRUTH, good, X=points, strata=np.arange(600) % 2),
        call(TRUTH, good, method="exact"),
        call(TRUTH, TRUTH),
        call(None, dfrb.ContingencyTable(pd.crosstab(TRUTH, good))),
        call(None, good, qrels={t: np.flatnonzero(t % 4 == TRUTH)[t : t + 5] for t in range(30)}),
        call(cover(200, 4, 0), cover(200, 4, 0)),
        call(slide.draw(0)[0], slide.draw(0)[1][0], coordinates=slide.coordinates),
        call(TRUTH, np.where(good == 3, -1, good), noise=-1, unassigned="drop"),
    ]
    for one in (one for result in results for one in result.values()):
        low, high = one.interval
        assert low <= getattr(one, one.ranked_by) <= high + 1e-12 and 0 < high - low < 0.9
    assert call(TRUTH, good)["ari"].score == dfrb.evaluate(TRUTH, good)["ari"].score
    assert "at least 20" in str(call(TRUTH[:9], good[:9]))
    assert "no interval of modularity" in str(
        call(None, good, graph=np.equal.outer(TRUTH, TRUTH) * 1)
    )


def test_compare_judges_each_measure_as_it_would_alone():
    call = partial(dfrb.compare, TRUTH, BATCH, X=embeddings(600, 3), n_resamples=30)
    found = call(measures=["purity", "rmse", "ari"])
    assert list(found.best) == ["purity", "rmse", "ari"] and found.best["purity"] == "fine"
    for name in found.best:
        alone = call(measure=name)
        assert found.tied[name] == alone.tied
        assert found.pair("good", "weak", name).low == approx(alone.pair("good", "weak").low)
        assert found["weak", name].high == approx(alone["weak"].high)


def test_tables_mark_the_best_and_its_ties(cli):
    found = dfrb.compare(TRUTH, BATCH, measures=["ari", "purity"], seed=7)
    lines = {line.split()[1]: line for line in found.to_markdown().splitlines()[2:6]}
    best, tied = found.tied["ari"]
    assert lines[best].count("**") == 2 == lines["fine"].count("**") and "†" in lines[tied]
    assert not re.search(r"[*†]", lines["weak"])
    for words in ("same sizes", "1,000 shuffles", "seed 7", dfrb.__version__):
        assert words in found.methods() and words in found.to_latex()
    pd.DataFrame(BATCH | {"y": TRUTH}).to_csv("t.csv", index=False)
    start = "score", "t.csv", "--truth-column", "y", "--columns", "*", "--intervals", "-o"
    for name, sign in (("a.md", "| good | 4 |"), ("a.tex", r"\toprule"), ("a.csv", "interval_low")):
        assert cli(*start, name)[0] == 0 and sign in Path(name).read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no LaTeX")
def test_latex_compiles(tmp_path):
    names = ["[a] $x_1^2$ & 5% #b", "*\\input{z} <i>|~", "a--b", "}{"]
    batch = dfrb.evaluate_many(TRUTH, dict(zip(names, BATCH.values(), strict=True)), intervals=True)
    body = batch.to_latex() + "\n" + dfrb.per_cluster(TRUTH, BATCH["fine"]).to_latex()
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{start}\n{body}\n\\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0 and b"Overfull" not in done.stdout


def test_a_terminal_gets_whole_numbers_within_its_width():
    batch = {
        f"a rather long name, 長い名前 number {n}": np.roll(BATCH["good"], n) for n in range(30)
    }
    found = dfrb.evaluate_many(TRUTH, batch, n_shuffles=20)
    numbers = set(str(found).split())
    for width in (50, 80, 200):
        table, below = render_fitted(found.to_dict(), width).split("\n\n")
        lines = table.splitlines()
        # GBK takes two bytes for a character that is two columns wide.
        assert len(lines) <= 41 and max(len(line.encode("gbk")) for line in lines) <= width + 1
        assert all(line.split()[-1] in numbers for line in lines) and "51 rows" in below


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_only_a_terminal_is_fitted(cli):
    assert "clusters  items" in cli("demo")[1]
    reader, writer = os.openpty()
    command = [sys.executable, "-m", "gpu_dfrb", "demo"]
    subprocess.run(command, stdout=writer, env=os.environ | {"COLUMNS": "80"}, check=True)
    os.close(writer)
    lines = os.read(reader, 2**16).decode().splitlines()
    os.close(reader)
    assert max(map(len, lines)) <= 80 and any(line.startswith("Not shown") for line in lines)


def test_repeated_notes_are_gathered():
    batch = {n: np.where(np.arange(600) < 5 + n, -1, TRUTH) for n in range(9)}
    text = str(dfrb.evaluate_many(TRUTH, batch, noise=-1, unassigned="cluster", method="exact"))
    assert "5 to 13 items have no cluster" in text and "no pvalue of nmi, ari" in text


def said(result, tmp_path):
    dfrb.write_report(result, tmp_path / "page.html")
    return (tmp_path / "page.html").read_text()


def test_a_report_opens_with_the_answer(tmp_path):
    page = said(dfrb.compare(TRUTH, BATCH, measures=["ari", "purity"]), tmp_path)
    answer = page[: page.index("<table")]
    assert (
        "<title>Comparison of 4 clusterings against true labels" in answer and "<img" not in answer
    )
    for words in ("fine ranks first", "It cannot be told from", "The measures disagree"):
        assert words in answer
    noise = {n: np.random.default_rng(n).permutation(TRUTH) for n in range(5)}
    assert "Even that does not clearly beat" in said(dfrb.evaluate_many(TRUTH, noise), tmp_path)
    page = said(dfrb.evaluate(TRUTH, pd.Series(BATCH["good"], name="mine")), tmp_path)
    assert "<title>Scores of mine" in page and "It beats the baseline" in page
    assert page.index("<table") < page.index("<summary>Diagnostics") < page.index("<img")


def test_pictures_do_not_mislead():
    batch = {f"{m}_{k}": (TRUTH + np.arange(600) % k * 4) for m in "ab" for k in (1, 2, 3)}
    (ax,) = dfrb.plots.by_cluster_count(dfrb.evaluate_many(TRUTH, batch | {"c": TRUTH})).axes
    assert [one.get_text().strip() for one in ax.get_legend().get_texts()] == [
        "a_#",
        "b_#",
        "others",
    ]
    figure = dfrb.plots.heat_map(dfrb.per_cluster(TRUTH, BATCH["fine"], n_shuffles=2))
    assert "Only the 60 largest clusters" in figure.get_supxlabel()
    rows = np.random.default_rng(0).poisson(1, (600, 300))
    weighted = dfrb.evaluate(
        None, TRUTH, X=rows, weighting=["b:none:l2", "l:idf:l2"], measures="rmse"
    )
    figure = dfrb.plots.histogram(weighted["rmse", "b:none:l2"])
    figure.draw_without_rendering()
    assert figure.axes[0].xaxis.get_offset_text().get_text() == ""


def told(result):
    return " ".join(sentences(result.to_dict()))


def test_no_report_names_a_winner_on_noise_without_saying_so():
    rng = np.random.default_rng(2)
    truth, noise = (
        rng.integers(4, size=300),
        {f"n{i}": rng.integers(4, size=300) for i in range(20)},
    )
    drawn = dfrb.compare(truth, noise, n_resamples=30)
    assert float(re.search(r"p = ([\d.]+), as the best of 20", str(drawn))[1]) > 0.05
    exact = dfrb.compare(truth, noise, n_resamples=30, method="exact")
    assert "does not test" in str(exact) and "Too few shuffles" in told(exact)
    qrels = {topic: rng.choice(300, 20, replace=False).tolist() for topic in range(9)}
    assert "does not clearly beat" in told(dfrb.recall_curve(noise, qrels=qrels))
    edges = sparse.random_array((300, 300), density=0.03, rng=rng).astype(bool)
    for method in ("exact", "shuffle"):
        found = dfrb.enrichment(truth, graph=edges + edges.T, method=method)
        assert told(found).count("No two clusters") == 2
    apart = edges.multiply(truth[:, None] == truth)
    assert "less often than by chance, " in told(dfrb.enrichment(truth, graph=apart + apart.T))


def test_a_papers_table_shows_a_study_and_dropped_items():
    study = dfrb.variance_study(TRUTH, BATCH["good"], n_shuffles=200)
    assert "shuffles needed" in study.to_markdown()
    rivals = {"all": BATCH["good"], "some": np.where(np.arange(600) % 3, TRUTH, -1)}
    found = dfrb.compare(TRUTH, rivals, noise=-1, unassigned="drop", n_resamples=30)
    typeset = re.sub(r"(?m)^%.*", "", found.to_latex())
    assert "Only items that have a cluster" in typeset and "$400$" in typeset


def test_a_report_keeps_a_name_that_contains_an_arguments_name(tmp_path):
    names = ["labels_pred.csv", "my_labels_pred", "labels_pred_2"]
    batch = {name: np.arange(60) % (2 + n) for n, name in enumerate(names)}
    result = dfrb.evaluate_many(np.arange(60) % 2, batch, n_shuffles=20)
    page = said(result, tmp_path)
    assert all(name in page for name in names)
