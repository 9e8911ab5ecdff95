"""Values worked out apart from the product, on every back end."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import gpu_dfrb as dfrb
from dfrb_kernels.problem import Margins, batch_of
from dfrb_kernels.scalar.statistics import SQUARES
from gpu_dfrb import backends

Y, B, C = [0, 0, 0, 1, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2, 2, 2], [0, 0, 0, 1, 1, 1]


@pytest.fixture
def evaluate(backend):
    def run(truth, clusters, *measures, n_shuffles=1, **options):
        return dfrb.evaluate(
            truth, clusters, measures=measures, n_shuffles=n_shuffles, backend=backend, **options
        )

    return run


@pytest.fixture
def converged(backend):
    """Many shuffles. The emulator is too slow for them, so CUDA must match the CPU's first few."""

    def run(truth, clusters, measures, n_shuffles, n_on_gpu=100, **options):
        def on(name, count):
            return dfrb.evaluate(
                truth, clusters, measures=measures, n_shuffles=count, backend=name, **options
            )

        if backend != "cuda":
            return on(backend, n_shuffles)
        result, count = on("cpu", n_shuffles), min(n_on_gpu, n_shuffles)
        for name, few in on("cuda", count).items():
            assert few.score == result[name].score
            assert (few.null_distribution == result[name].null_distribution[:count]).all()
        return result

    return run


def exactly(value):
    return approx(value, rel=1e-9, abs=0)


def scores_of(result):
    return {name: one.score for name, one in result.items()}


INEX = {
    "purity": (0.3162467044, 0.2245249, 0),
    "macro_purity": (0.3318006160, 0.2245204, 8.84e-04),
    "inverse_purity": (0.1656293671, 0.0413128, 2.31e-04),
    "entropy": (0.7274383737, 0.9044527, 5.96e-05),
    "mi": (0.6405472862, 0.0062129, 2.14e-04),
    "nmi": (0.1814014930, 0.0017595, 6.05e-05),
    "vi": (5.7811106556, 7.0497793, 4.27e-04),
    "pair_f1": (0.0844960873, 0.0351882, 7.80e-05),
    "ari": (0.0511063261, 0.0000001, 8.09e-05),
    "fowlkes_mallows": (0.0971380672, 0.0404529, 8.97e-05),
    "bcubed_f1": (0.1035372131, 0.0355131, 1.17e-05),
    "f_measure": (0.1868383082, 0.0401855, 3.18e-04),
    "accuracy": (0.1530953307, 0.0320255, 2.52e-04),
}
INEX_OTHER_TOOLS = {
    "ami": 0.1799583079,
    "inex_entropy": 0.7300124188,
    "inex_macro_entropy": 0.713251348319,
    "inex_f1": 0.223902829043,
    "inex_macro_f1": 0.126417274781,
}


def test_inex(data, converged, evaluate):
    clusters = dfrb.read_labels(data / "inex10/inex10_clusters_50.txt")
    truth = dfrb.read_labels(data / "inex10/inex10_single_label.txt")
    result = converged(truth, clusters, [*INEX, *INEX_OTHER_TOOLS], 3000, n_on_gpu=1)
    assert (result["nmi"].n_items, result["nmi"].n_unlabelled) == (138_822, 7403)
    for name, (score, mean, std) in INEX.items():
        assert result[name].score == exactly(score)
        assert result[name].baseline_mean == approx(mean, abs=0.08 * std + 1e-7)
        assert result[name].baseline_std == approx(std, rel=0.06, abs=0)
    for name, score in INEX_OTHER_TOOLS.items():
        assert result[name].score == exactly(score)
    first = dfrb.read_labels(data / "inex10/inex10_first_10000_single_label.txt")
    assert evaluate(first, clusters, "pair_f1")["pair_f1"].score == exactly(0.0907262055693)


def test_dlpfc(data, converged):
    path = data / "dlpfc/metadata.tsv"
    truth = dfrb.read_labels(path, column="layer_guess")
    for column, score, divergence in [
        ("pseudobulk_PCA_spatial", 0.5280046664, 0.525),
        ("pseudobulk_PCA", 0.5228348013, 0.520),
    ]:
        nmi = converged(truth, dfrb.read_labels(path, column=column), ["nmi"], 500)["nmi"]
        assert (nmi.n_items, nmi.score) == (3611, exactly(score))
        assert nmi.divergence == approx(divergence, abs=6e-4)


def test_several_labels_an_item(evaluate, tmp_path):
    (tmp_path / "truth").write_text("a x y\nb x\nc y z\nd z\ne z\nf x\nf z\n")
    clusters = dict(zip("abcdef", C, strict=True))
    result = evaluate(
        dfrb.read_labels(tmp_path / "truth"), clusters, "purity", "inex_entropy", "nmi"
    )
    expected = {"purity": 0.833333333333, "inex_entropy": 0.88575392116, "nmi": 0.257307555868}
    assert scores_of(result) == exactly(expected)


@pytest.mark.parametrize("method", ["shuffle", "table"])
def test_rounding_does_not_split_ties(converged, method):
    result = converged(Y, B, ["mi", "purity", "nmi", "ari", "pair_f1"], 40_000, method=method)
    assert (result["mi"].score, result["purity"].score) == (exactly(0.604809903818), 0.75)
    assert result["mi"].baseline_mean == approx(0.380495640095, abs=0.004)
    assert result["purity"].baseline_mean == approx(0.584821428571, abs=0.002)
    assert len({one.pvalue for one in result.values()}) == 1
    assert result["mi"].pvalue == approx(92 / 560, abs=0.007)


def test_p_is_never_zero(evaluate):
    halves = np.arange(200) % 2
    assert evaluate(halves, halves, "nmi", n_shuffles=99)["nmi"].pvalue == 0.01


def test_direction(converged):
    result = converged(C, [0, 0, 1, 2, 2, 3], ["purity", "inverse_purity"], 40_000)
    assert scores_of(result) == {"purity": 1, "inverse_purity": exactly(2 / 3)}
    assert result["purity"].baseline_mean == approx(0.8, abs=0.003)
    assert result["purity"].pvalue == approx(1 / 5, abs=0.008)


def test_singletons_gain_nothing(evaluate):
    result = evaluate([0, 0, 0, 1, 1, 2], range(6), "purity", "ami", n_shuffles=5)
    purity = result["purity"]
    assert (purity.score, purity.divergence, purity.baseline_std, purity.pvalue) == (1, 0, 0, 1)
    assert math.isnan(purity.zscore) and "same score" in purity.undefined["zscore"]
    assert result["ami"].score == 0


@pytest.mark.parametrize("labels", [range(5), [7] * 5, [3]])
def test_trivial_agreement(evaluate, labels):
    for one in evaluate(labels, labels, "nmi", "ari", "ami", n_shuffles=3).values():
        assert (one.score, one.divergence, one.pvalue) == (1, 0, 1)


def test_empty_input(evaluate):
    with pytest.raises(dfrb.InputError, match="is empty"):
        evaluate([], [], "nmi")


def test_one_cluster(evaluate):
    result = evaluate([0, 0, 1, 1, 2, 2], [0] * 6, "nmi", "ari", "ami")
    assert scores_of(result) == {"nmi": 0, "ari": 0, "ami": 0}


@pytest.mark.parametrize("many", [[5, 3], [5, 4, 2, 1, 1]])
def test_the_only_table_possible(backend, many):
    one, many = np.array([sum(many)]), np.array(many)
    for margins in (Margins(one, many), Margins(many, one)):
        totals = backends.load(backend).table_sampler(batch_of([margins]), 0).run(0, 5)
        assert (totals[..., SQUARES] == many @ many).all()


def test_runs_in_a_shuffle(backend):
    labels = [1] * 75 + [0] * 75
    dealt = dfrb.shuffles(labels, n_shuffles=40_000, backend=backend)
    equal = (dealt[:, 1:] == dealt[:, :-1]).sum(axis=1)
    assert equal.mean() == approx(74, abs=0.12)
    assert equal.var() == approx(37.2483221477, rel=0.03)


def test_ten_drawn_from_two_billion(backend):
    margins = Margins(np.array([2 * 10**9 - 10, 10]), np.array([10**9, 10**9]))
    loaded = backends.load(backend)
    with loaded.selected():
        squares = loaded.table_sampler(batch_of([margins]), 1).run(0, 40_000)[..., SQUARES]
    # With x drawn, the squares sum to their least plus 4 (x - 5)**2.
    assert (squares - 2 * (10**9 - 5) ** 2 - 50).mean() / 4 == approx(2.49999998875, rel=0.03)


def test_pair_counts_do_not_overflow(evaluate):
    i = np.arange(200_000)
    result = evaluate(i % 2, (i % 2) ^ (i % 10 == 0), "ari", "pair_f1")
    assert scores_of(result) == exactly({"ari": 0.639998271983, "pair_f1": 0.823527681644})


def test_ten_billion_items_are_refused_at_once(evaluate):
    labels = np.broadcast_to(np.int8(0), 10**10)
    with pytest.raises(dfrb.InputError, match="the limit is 2,147,483,647"):
        evaluate(labels, labels, "mi")


def test_near_singletons_keep_their_precision(evaluate):
    truth, clusters = np.arange(5000), np.arange(5000)
    truth[1], clusters[3] = 0, 2
    expected = {"ami": -8.00160096032e-8, "ari": -8.00160096032e-8}
    assert scores_of(evaluate(truth, clusters, *expected)) == exactly(expected)


@pytest.mark.parametrize(
    "names",
    [[-1, -2, -3], [0, 2**32, 2**33], [2**53, 2**53 + 1, 2**53 + 2], ["1", "01", "1.0"],
     [1, "1", 2], [0.0, 1.0, 1e300], [2**63, 2**63 + 1, -1], [2**70, 2**70 + 1, 0]],
)  # fmt: skip
def test_cluster_names_do_not_matter(evaluate, names):
    expected = {"ari": 0.238095238095, "nmi": 0.558873038217, "ami": 0.319672650570}
    renamed = [names[label] for label in B]
    for labels in (
        renamed,
        pd.Series(renamed, dtype=object if len({*map(type, names)}) > 1 else None),
    ):
        assert scores_of(evaluate(Y, labels, *expected)) == exactly(expected)


@pytest.mark.parametrize("kind", [list, np.array, np.float32, pd.Series])
def test_fractions_are_not_labels(evaluate, kind):
    with pytest.raises(dfrb.InputError, match=r"holds 0\.25 \(item 0\)"):
        evaluate([0, 1, 2], kind([0.25, 0.5, 0.75]), "ari")


@pytest.mark.parametrize(
    "clusters",
    [
        [*B[:5], None, None, None],
        np.array([*B[:5], np.nan, np.nan, np.nan]),
        np.ma.array(B, mask=np.arange(8) > 4),
        pd.Series([*B[:5], None, None, None], dtype="Int64"),
        pd.Categorical([*"aabbb", None, None, None]),
    ],
)
def test_missing_clusters(evaluate, clusters):
    with pytest.raises(
        dfrb.InputError, match=r"no cluster to 3 of 8 .*'drop'.*'singletons'.*'cluster'"
    ):
        evaluate(Y, clusters, "ari")
    ari = evaluate(Y, clusters, "ari", unassigned="drop")["ari"]
    assert (ari.score, ari.n_items, ari.n_unassigned) == (exactly(0.166666666667), 5, 3)


def test_series_join_by_index(evaluate):
    truth, clusters = (pd.Series(labels, index=list("abcdefgh")) for labels in (Y, B))
    assert evaluate(truth, clusters.iloc[[3, 0, 7, 5, 1, 2, 6, 4]], "ari")["ari"].score == exactly(
        5 / 21
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0.461538461538),
        ({"noise": -1, "unassigned": "cluster"}, 0.461538461538),
        ({"noise": -1, "unassigned": "singletons"}, 0.533333333333),
        ({"noise": -1, "unassigned": "drop"}, 1),
    ],
)
def test_noise(evaluate, options, expected):
    result = evaluate([*C, 0, 1], [*C, -1, -1], "ari", **options)
    assert result["ari"].score == exactly(expected)


def test_many_equal_sizes(evaluate):
    i = np.arange(200_000)
    assert evaluate(i % 4000, i % 3000, "ami")["ami"].score == exactly(0.692920459048)


def test_many_clusters_against_many_classes(evaluate):
    i = np.arange(60_000)
    expected = {"ari": -1.66669444444e-5, "ami": -1.66669444444e-5, "purity": 0.500016666667}
    assert scores_of(evaluate(i // 2, (i + 1) // 2, *expected)) == exactly(expected)
