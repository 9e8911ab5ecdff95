"""Data in memory is paired as surely as files are, or not at all."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import sparse

import gpu_dfrb as dfrb
from workloads import embeddings

LABELS = np.arange(30) % 3
FRAME = pd.DataFrame({"y": LABELS}).sample(frac=1, random_state=0)
POINTS = embeddings(30, 3)


def ari(*arguments, **options):
    return dfrb.evaluate(*arguments, measures="ari", n_shuffles=3, **options)["ari"].score


def rmse(labels, X, **options):
    return dfrb.evaluate(None, labels, X=X, measures="rmse", n_shuffles=3, **options)["rmse"].score


def test_a_default_index_against_a_permuted_one():
    fresh, sorted_again = pd.Series(FRAME.y.to_numpy()), pd.Series(LABELS)
    for pair in ((FRAME.y, fresh), (fresh, FRAME.y)):
        with pytest.raises(dfrb.InputError, match=r"pair='id'.*pair='position'"):
            ari(*pair)
    assert ari(FRAME.y, fresh, pair="position") == ari(FRAME.y, sorted_again, pair="id") == 1
    assert max(ari(FRAME.y, fresh, pair="id"), ari(FRAME.y, sorted_again, pair="position")) < 0.2
    with pytest.raises(dfrb.InputError, match="index of X only counts"):
        rmse(FRAME.y, pd.DataFrame(POINTS))
    assert rmse(FRAME.y, pd.DataFrame(POINTS), pair="id") == approx(rmse(LABELS, POINTS))


def test_indexes_that_leave_no_doubt():
    assert ari(FRAME.y, FRAME.y[::-1]) == ari(pd.Series(LABELS), pd.Series(LABELS)) == 1
    assert ari(FRAME.y[:20], pd.Series(LABELS)) == ari(FRAME.y, FRAME.y.to_numpy()) == 1
    with pytest.raises(dfrb.InputError, match="has no ids to join by"):
        ari(FRAME.y, LABELS, pair="id")
    with pytest.raises(dfrb.InputError, match="Unknown way to pair"):
        ari(LABELS, LABELS, pair="index")


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b, **pair: dfrb.evaluate_many(LABELS, {"a": a, "b": b}, **pair),
        lambda a, b, **pair: dfrb.evaluate(LABELS, a, strata=b, **pair),
        lambda a, b, **pair: dfrb.evaluate(a, b, X=POINTS, **pair),
        lambda a, b, **pair: dfrb.evaluate(a, LABELS, X=pd.DataFrame(POINTS, b.index), **pair),
    ],
)
def test_two_orders_against_an_array(call):
    with pytest.raises(dfrb.InputError, match="different orders"):
        call(FRAME.y, FRAME.y[::-1])
    assert call(FRAME.y, FRAME.y[::-1], pair="position") and call(FRAME.y, FRAME.y)


def test_several_noise_labels(cli):
    truth, found = [0, 0, 1, 1, 0, 1], [5, 5, 6, 6, -1, 99]
    for noise in ([-1, 99], np.array([99, -1]), (-1, 99, "unused")):
        assert ari(truth, found, noise=noise, unassigned="drop") == 1
    np.savetxt("t", truth)
    np.savetxt("c", found)
    arguments = "--noise=-1", "--noise=99", "--unassigned=drop"
    assert "2 items have no cluster" in cli("score", "c", "--truth", "t", *arguments)[1]


def test_tuples_that_could_be_one_label_or_several_are_refused():
    with pytest.raises(dfrb.InputError, match=r"tuples such as \('a', 0\)"):
        dfrb.evaluate([("a", 0), ("a", 1), ("b", 0)], [0, 1, 2])


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_nan_matters_only_in_rows_that_are_scored(kind, backend):
    points, options = POINTS.astype(float), {"unassigned": "drop", "backend": backend}
    points[[2, 7], 1] = np.nan
    labels = np.ma.array(LABELS, mask=np.isnan(points[:, 1]))
    assert rmse(labels, kind(points), **options) == approx(rmse(labels, POINTS, unassigned="drop"))
    labels.mask[7] = False
    with pytest.raises(dfrb.InputError, match="nan in row 7, column 1"):
        rmse(labels, kind(points), **options)


def test_sparse_pandas_and_narrow_sums():
    assert ari(pd.Series(LABELS).astype("Sparse[int]"), LABELS) == 1
    frame = pd.DataFrame(LABELS[:, None] * 1.0).astype(pd.SparseDtype(float, 1.0))
    assert rmse(LABELS, frame) == 0 and rmse(LABELS // 3, frame) == approx((2 / 3) ** 0.5)
    twice = sparse.coo_array((np.uint8([200, 200]), ([1, 1], [0, 0])), shape=(2, 1))
    assert rmse([0, 0], twice) == 200


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_ids_is_not_data(kind):
    frame = kind({"customer_id": np.arange(30) * 7, "k": LABELS})
    for call in (lambda: rmse(LABELS, frame), lambda: dfrb.evaluate_many(LABELS, frame)):
        with pytest.raises(dfrb.InputError, match=r"'customer_id' .* looks like ids"):
            call()
    assert rmse(LABELS, kind({"id": LABELS})) == 0


def test_columns_of_vectors():
    lists = pa.array(POINTS.tolist())
    fixed = pa.FixedSizeListArray.from_arrays(POINTS.ravel(), 3)
    frames = pa.table({"v": lists}), pl.DataFrame({"v": POINTS.tolist()}), pl.DataFrame(POINTS)
    for points in (lists, fixed, pl.Series(POINTS), pd.Series(list(POINTS)), *frames):
        assert rmse(LABELS, points) == approx(rmse(LABELS, POINTS))
    with pytest.raises(dfrb.InputError, match="row 2 has 1 values"):
        rmse([0, 1], pa.array([[1, 2], [3]]))


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_frames_as_a_batch(kind):
    batch = kind({"same": LABELS, "text": [f"c{n % 2}" for n in range(30)]})
    assert dfrb.compare(LABELS, batch, n_resamples=30).tied == ["same"]
    assert len(dfrb.variance_study(LABELS, batch, measures="ari", n_shuffles=20)) == 2


@pytest.mark.filterwarnings("ignore")
def test_anndata_as_the_matrix():
    import anndata

    cells = anndata.AnnData(sparse.csr_matrix(POINTS), pd.DataFrame({"k": LABELS}))
    expected = approx(rmse(LABELS, POINTS))
    assert rmse(cells.obs.k, cells) == rmse(pd.Series(LABELS), cells) == expected
    cells.obs_names = [f"cell{n}" for n in range(30)]
    assert rmse(cells.obs.k[::-1], cells) == rmse(LABELS, cells) == expected
    part = cells[5:]
    assert (
        rmse(part.obs.k, part) == rmse(LABELS[5:], part.X) == approx(rmse(LABELS[5:], POINTS[5:]))
    )
    assert dfrb.evaluate_many(cells.obs.k[5:], part.obs)["k"]["ari"].score == 1
    with pytest.raises(dfrb.InputError, match="has no X"):
        rmse(LABELS, anndata.AnnData(obs=cells.obs))


@pytest.mark.parametrize(
    "call",
    [
        lambda: dfrb.evaluate(None, LABELS),
        lambda: dfrb.evaluate(LABELS, LABELS, measures="rmse"),
        lambda: dfrb.evaluate(None, LABELS, X=POINTS.T),
        lambda: dfrb.evaluate([0, 1], [[0, 5], [1]]),
        lambda: dfrb.evaluate([0, 1], [0, None]),
    ],
)
def test_messages_name_no_flags(call):
    with pytest.raises(dfrb.InputError) as refusal:
        call()
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize("n_items", [50, 12_000])
def test_text_indexes_join_whatever_holds_them(n_items):
    ids = np.array([f"é{n}" for n in range(n_items)], object)
    labels, order = np.arange(n_items) % 7, np.random.default_rng(0).permutation(n_items)
    truth = pd.Series(labels, pd.Index(ids, dtype="str"))
    for dtype in ("str", object):
        found = pd.Series(labels[order], pd.Index(ids[order], dtype=dtype))
        assert dfrb.evaluate(truth, found, measures="ari", method="exact")["ari"].score == 1
