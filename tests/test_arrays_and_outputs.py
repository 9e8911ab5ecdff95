"""Other libraries' arrays in, and notebooks, saved results, pictures and reports out."""

import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV

import gpu_dfrb as dfrb
from workloads import embeddings, scores, zipf_pair

TRUTH, CLUSTERS = zipf_pair(60, 5, 4)
NAMES = [f"c{c}" for c in CLUSTERS]
HOSTILE = "<script>x</script>$\\frac{$\x1b[31m_"


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        iter,
        pd.Series,
        pd.Index,
        pd.Categorical,
        pd.array,
        pa.array,
        pl.Series,
        pd.DataFrame,
        pl.DataFrame,
        lambda v: pd.Series(v, dtype="category"),
        lambda v: pd.Series(v).convert_dtypes(dtype_backend="pyarrow"),
        lambda v: pd.Series(v).convert_dtypes(),
        lambda v: pa.chunked_array([v[:7], v[7:]]),
        lambda v: pa.array([v[0], *v]).dictionary_encode()[1:],
        lambda v: pl.Series(v).cast(str).cast(pl.Categorical),
        lambda v: np.array(v, object)[:, None],
    ],
)
@pytest.mark.parametrize(
    "values", [CLUSTERS.tolist(), NAMES, [None, *CLUSTERS[1:].tolist()], [None, *NAMES[1:]]]
)
def test_every_kind_of_array(make, values):
    options = {"n_shuffles": 5, "unassigned": "drop"}
    expected = scores(
        TRUTH, [None if v is None else c for v, c in zip(values, CLUSTERS, strict=True)], **options
    )
    assert (scores(TRUTH, make(values), **options) == expected).all()


@pytest.mark.parametrize("method", ["shuffle", "table"])
@pytest.mark.parametrize("recode", [lambda labels: labels, lambda labels: labels * 1e6 - 2])
def test_labels_on_a_device_make_no_trip_to_the_host(gpu, method, recode):
    options = {"n_shuffles": 3, "method": method}
    found = dfrb.evaluate(
        gpu.xp.asarray(recode(TRUTH)), gpu.xp.asarray(recode(CLUSTERS)), **options
    )
    assert found.run.backend == "cuda" and all(shape[0] != 60 for _, shape in gpu.transfers)
    assert (
        found.to_dict()["results"]
        == dfrb.evaluate(TRUTH, CLUSTERS, backend="numpy", **options).to_dict()["results"]
    )


def test_device_arrays_mix_with_the_rest(gpu):
    points, partial = embeddings(60, 3), [None, *TRUTH[1:]]
    options = {
        "n_shuffles": 2,
        "strata": TRUTH % 2,
        "noise": 0,
        "unassigned": "singletons",
        "measures": ["rmse", "inex_f1"],
    }
    for truth, backend in ((partial, "auto"), (gpu.xp.asarray(TRUTH), "cpu")):
        found = scores(
            truth, gpu.xp.asarray(CLUSTERS), X=gpu.xp.asarray(points), backend=backend, **options
        )
        assert found == pytest.approx(
            scores(
                partial if truth is partial else TRUTH, CLUSTERS, X=points, backend="cpu", **options
            )
        )


def test_a_frames_index_joins_its_rows():
    points = pd.DataFrame(embeddings(60, 3))
    assert scores(None, pd.Series(CLUSTERS)[::-1], X=points, pair="id") == pytest.approx(
        scores(None, CLUSTERS, X=points.to_numpy())
    )


@pytest.mark.parametrize("estimator", [KMeans(n_init=3, random_state=0), AgglomerativeClustering()])
@pytest.mark.parametrize("measure", ["nmi", "calinski_harabasz"])
def test_grid_search(estimator, measure):
    points, truth = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    search = GridSearchCV(
        estimator,
        {"n_clusters": [2, 3, 20]},
        scoring=dfrb.make_scorer(measure, n_shuffles=50),
        cv=2,
    )
    assert search.fit(
        pd.DataFrame(points), pd.Series(truth) if measure == "nmi" else None
    ).best_params_ == {"n_clusters": 3}


BATCH = {HOSTILE: CLUSTERS, 2: CLUSTERS // 2, ("k", 3): TRUTH, "alone": range(60)}
CLASSES = [HOSTILE + str(t) for t in TRUTH]
FEW, QRELS = {"n_shuffles": 30}, {"t": [1, 2, 3]}
RESULTS = {
    "one clustering": lambda: dfrb.evaluate(
        CLASSES, CLUSTERS, X=embeddings(60, 2) ** 2, weighting=["l", "b"], qrels=QRELS, **FEW
    ),
    "adjusted p-values": lambda: dfrb.evaluate_many(
        CLASSES, BATCH, measures=["pair_precision", "purity"], **FEW
    ).adjust_pvalues(),
    "exact": lambda: dfrb.evaluate_many(CLASSES, BATCH, method="exact"),
    "study": lambda: dfrb.variance_study(CLASSES, BATCH, measures="pair_precision", **FEW),
    "sweep": lambda: dfrb.variance_sweep(n_items=50, measures="nmi", **FEW),
    "comparison": lambda: dfrb.compare(CLASSES, BATCH, n_resamples=30, **FEW),
    "per cluster": lambda: dfrb.per_cluster(CLASSES, CLASSES, **FEW),
    "recall curve": lambda: dfrb.recall_curve(BATCH, qrels=QRELS, **FEW),
    "intervals": lambda: dfrb.evaluate_many(CLASSES, BATCH, intervals=True, **FEW),
    "comparison by two measures": lambda: dfrb.compare(
        CLASSES, BATCH, measures=["ari", "purity"], n_resamples=30, **FEW
    ),
    "agreement": lambda: dfrb.agreement(
        BATCH, groups=dict(zip(BATCH, [HOSTILE, HOSTILE, 1, 1], strict=True))
    ),
    "structure": lambda: dfrb.structure_test(
        {HOSTILE: KMeans(2)}, X=embeddings(60, 2), n_references=3
    ),
}


@pytest.fixture(scope="module", params=RESULTS)
def result(request):
    return RESULTS[request.param]()


def test_results_are_saved_whole(result, tmp_path):
    result.save(tmp_path / "saved")
    loaded = dfrb.load(tmp_path / "saved")
    assert type(loaded) is type(result) and loaded.to_dict() == result.to_dict()
    np.testing.assert_equal(loaded.arrays(), result.arrays())
    assert not hasattr(result, "keys") or list(loaded) == list(result)
    (tmp_path / "plain.json").write_text(json.dumps(result.to_dict(), allow_nan=False))
    assert str(dfrb.load(tmp_path / "plain.json")) == str(result)
    assert len(result.to_frame()) == len(result.to_dict()["results"])


def test_other_files_do_not_load(tmp_path):
    for text, message in (
        ('{"format": 2}', "Upgrade"),
        ("[1]", "not a result"),
        ("PK", "not a result"),
    ):
        (tmp_path / "file").write_text(text)
        with pytest.raises(dfrb.InputError, match=message):
            dfrb.load(tmp_path / "file")


def test_names_stay_text_everywhere(result, tmp_path):
    from gpu_dfrb.results.formatting import render_csv
    from gpu_dfrb.results.terminal import render_fitted

    dfrb.write_report(result, tmp_path / "page.html", command=HOSTILE)
    page = (tmp_path / "page.html").read_text()
    assert page.count("<script") == 1 and "labels_pred" not in page
    assert not re.search("\x1b|https?:", page) and "<script" not in result._repr_html_()
    assert "\x1b" not in result.to_markdown() + result.to_latex()
    assert not re.search(r"(?<!\\)<script|(?<!\\)\$", result.to_markdown())
    assert "\\frac" not in result.to_latex()
    for width in (66, 80):
        lines = render_fitted(result.to_dict(), width).split("\n\n")[0].splitlines()
        assert max(map(len, lines)) <= width
    assert "\x1b" not in str(result) + render_csv(result.to_dict())
    pictures = [
        ElementTree.fromstring(base64.b64decode(data))
        for data in re.findall('base64,([^"]+)"', page)
    ]
    assert pictures and not any(
        node.tag.endswith("script") for picture in pictures for node in picture.iter()
    )
    if "script" in str(result) and result.kind not in ("study", "structure"):
        assert any("$\\frac{$" in text for picture in pictures for text in picture.itertext())


def test_the_plateau_is_marked():
    truth = np.arange(600) % 6
    batch = dfrb.evaluate_many(
        truth, {k: np.arange(600) % k for k in (2, 3, 6, 12, 300)}, measures="purity"
    )
    (axes,) = dfrb.plots.by_cluster_count(batch).axes
    assert axes.get_legend().get_texts()[-1].get_text() == "plateau: 6 to 12"


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (
            "score t.csv --truth-column y --columns a --columns b --strata-column site --adjust bh",
            "within strata",
        ),
        ("score t.csv --truth-column y --columns a --tolerance 0.001", "standard error of 0.001"),
        ("score t.csv --truth-column y --columns a --method exact", "Exact baselines"),
        ("score t.csv --truth-column y --columns a --custom mine.py:agreement:higher", "agreement"),
        ("compare t.csv --truth-column y --columns a --columns b -m ari --resamples 30", "best"),
        ("study t.csv --truth-column y --columns a --columns b --shuffles 200", "ranking changes"),
        ("study --items 50 99 --clusters 3 --shuffles 200", "shuffles needed"),
        ("clusters t.csv --truth-column y --columns a", "commonest class"),
        ("curve t.csv --qrels qrels --columns a --shares 0.5", "share searched"),
    ],
)
def test_every_analysis_from_the_command_line(cli, arguments, shown):
    pd.DataFrame({"y": TRUTH, "a": CLUSTERS, "b": TRUTH // 2, "site": np.arange(60) % 2}).to_csv(
        "t.csv"
    )
    Path("qrels").write_text("1 0 3 1\n1 0 4 1\n")
    Path("mine.py").write_text("def agreement(truth, found):\n    return (truth == found).mean()\n")
    status, out, err = cli(*arguments.split(), "--report", "page.html", "--save", "saved")
    assert status == 0 and shown in out, err
    assert arguments in Path("page.html").read_text()
    saved = dfrb.load("saved")
    assert str(saved).startswith(out.rstrip())
    assert cli(*arguments.split(), "-o", "out.csv")[0] == 0
    assert len(pd.read_csv("out.csv")) == len(saved.to_frame())
