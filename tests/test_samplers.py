"""The random stream: known answers, the bounds that make draws exact, and uniformity."""

import math
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import gpu_dfrb as dfrb
from dfrb_kernels.problem import Margins, batch_of
from dfrb_kernels.reference.draws import draw_cells, draw_tables
from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar.logarithm import log_ratio
from dfrb_kernels.scalar.random_bits import philox
from gpu_dfrb.engine import selfcheck

UNLIKELY = 1e-4


def test_philox_gives_its_published_answers():
    assert philox(0, 0, 0, 0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    ones = 2**32 - 1
    assert philox(2**64 - 1, *[ones] * 4) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)


def test_the_stream_is_the_recorded_one():
    """If this fails on purpose, raise RANDOM_STREAM and record the new checksum."""
    assert selfcheck.find_reference_fault() is None


def test_logarithm():
    a, b = np.exp(np.random.default_rng(0).uniform(-40, 40, (2, 100_000)))
    np.testing.assert_allclose(log_ratio(a, 1.0), np.log(a), rtol=1e-15)
    np.testing.assert_allclose(log_ratio(a, b), np.log(a / b), rtol=1e-15, atol=4e-16)
    assert log_ratio(1e9 + 1, 1e9) == approx(math.log1p(1e-9), rel=1e-15, abs=0)


def urns(wide):
    """Every small urn, and many of all magnitudes."""
    small = [(n, m, s) for n in range(45) for m, s in product(range(n + 1), repeat=2)]
    rng = np.random.default_rng(1)
    population = np.floor(2 ** rng.uniform(5, 31, 8000))
    parts = np.floor(population ** rng.uniform(0, 1, (2, 8000)))
    parts = np.where(rng.random(parts.shape) < 0.3, population - parts, parts)
    every = np.concatenate([np.array(small, float).T, [population, *parts]], axis=1)
    return tuple(every[:, hg.is_wide(tuple(every)) == wide])


def relative_weights(urn, n_steps):
    """P(mode + t) / P(mode) and P(mode - t) / P(mode) for t = 1, 2, ..., from the definition."""
    (n, m, s), mode, t = urn, hg.mode_of(urn), np.arange(1.0, n_steps + 1)[:, None]
    up = (m - mode - t + 1) * (s - mode - t + 1) / ((mode + t) * (n - m - s + mode + t))
    down = (mode - t + 1) * (n - m - s + mode - t + 1) / ((m - mode + t) * (s - mode + t))
    return np.cumprod(up, axis=0), np.cumprod(down, axis=0)


def test_the_walks_bounds_hold():
    urn = urns(wide=False)
    weights = sum(relative_weights(urn, 260))
    above, below = hg.mode_probability_bound(urn, hg.mode_of(urn))
    share = above / below * (1 + weights.sum(axis=0))
    assert share.min() > 0.999 and share.max() < 1 - 5e-5
    tails = np.cumsum(weights[::-1], axis=0)[::-1] - weights
    assert (tails <= 0.6 * hg.TAIL_BOUND * weights)[hg.STEPS_PER_PASS - 1 :].all()


def test_the_hat_covers_wide_urns():
    urn = urns(wide=True)
    (centre, width), mode = hg.hat(urn), hg.mode_of(urn)
    x = np.floor(centre + width * np.linspace(-3, 3, 601)[:, None])
    height = np.exp(hg.log_probability_ratio(urn, mode, x) / 2)
    assert height.max() <= 1 + 1e-12
    assert (height * np.maximum(abs(x - centre), abs(x + 1 - centre)) <= width / 2).all()
    for side, weights in zip((1, -1), relative_weights(urn, 120), strict=True):
        found = hg.log_probability_ratio(urn, mode, mode + side * np.arange(1.0, 121)[:, None])
        np.testing.assert_allclose(found, np.log(weights), atol=2e-12, rtol=0)


@pytest.mark.parametrize(
    "urn",
    [
        (2, 1, 1),
        (20, 7, 12),
        (1000, 990, 995),
        (138_822, 31_169, 500),
        (4090, 2045, 2045),
        (4110, 2055, 2055),
        (10**6, 300_000, 400_000),
        (2 * 10**9, 10**9, 10),
        (2**31 - 1, 10**9, 10**6),
    ],
)
def test_cells_are_hypergeometric(urn):
    n = 200_000
    zero = np.zeros(n, int)
    drawn = draw_cells(tuple(np.full(n, float(v)) for v in urn), 7, np.arange(n), zero, zero)
    values = np.arange(drawn.min(), drawn.max() + 1)
    expected = stats.hypergeom.pmf(values, *urn) * n
    found, common = np.bincount((drawn - values[0]).astype(int)), expected >= 8
    assert found[~common].sum() == approx(n - expected[common].sum(), abs=12, rel=0.25)
    chi_square = ((found - expected) ** 2 / expected)[common].sum()
    assert stats.chi2.sf(chi_square, common.sum() - 1) > UNLIKELY


def test_tables_have_their_exact_probabilities():
    rows, columns, n = [4, 3, 2], [5, 2, 1, 1], 200_000
    tables = draw_tables(batch_of([Margins(np.array(rows), np.array(columns))]), 3, 0, n)
    assert (tables.sum(axis=2) == rows).all() and (tables.sum(axis=1) == columns).all()
    cells, found = np.unique(tables.reshape(n, -1), axis=0, return_counts=True)
    margins = Fraction(math.prod(map(math.factorial, rows + columns)), math.factorial(9))
    exact = [margins / math.prod(map(math.factorial, table)) for table in cells.tolist()]
    assert sum(exact) == 1
    assert stats.chisquare(found, [float(p * n) for p in exact]).pvalue > UNLIKELY


@pytest.mark.parametrize("n_items", [2, 3, 4, 5, 6, 7])
def test_every_permutation_is_as_likely(n_items):
    dealt = dfrb.shuffles(range(n_items), n_shuffles=200_000, backend="cpu")
    found = Counter(map(bytes, dealt.astype(np.uint8)))
    assert len(found) == math.factorial(n_items)
    assert stats.chisquare(list(found.values())).pvalue > UNLIKELY


@pytest.mark.parametrize("n_items", [1, 9, 17, 255, 256, 257, 4097, 70_001])
def test_shuffles_are_permutations(n_items):
    dealt = dfrb.shuffles(np.arange(n_items), n_shuffles=20, backend="cpu")
    assert (np.sort(dealt) == np.arange(n_items)).all()


@pytest.mark.parametrize("pattern", ["sorted", "striped", "striped by 16"])
@pytest.mark.parametrize(
    ("n_items", "n_shuffles"), [(30, 40_000), (100, 40_000), (1024, 20_000), (20_000, 3000)]
)
def test_baselines_match_numpys_own_shuffle(pattern, n_items, n_shuffles):
    i, rng = np.arange(n_items), np.random.default_rng(n_items)
    truth = {"sorted": i * 4 // n_items, "striped": i % 4, "striped by 16": i // 16 % 4}[pattern]
    clusters = np.searchsorted([n_items * 0.4, n_items * 0.7], i)
    theirs = []
    for _ in range(n_shuffles):
        cells = np.bincount(clusters * 4 + rng.permutation(truth))
        theirs.append(cells @ cells)
    class_pairs = (np.bincount(truth) ** 2).sum() - n_items
    theirs = (np.array(theirs) - n_items) / class_pairs
    for method in ("shuffle", "table"):
        options = {"measures": "pair_recall", "n_shuffles": n_shuffles, "method": method}
        ours = dfrb.evaluate(truth, clusters, backend="cpu", **options)[
            "pair_recall"
        ].null_distribution
        assert stats.ttest_ind(ours, theirs).pvalue > UNLIKELY
        assert stats.levene(ours, theirs).pvalue > UNLIKELY
        assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > UNLIKELY
        tails = [np.sum(null >= np.quantile(theirs, 0.99)) for null in (ours, theirs)]
        assert stats.binomtest(tails[0], sum(tails)).pvalue > UNLIKELY


def test_neighbouring_seeds_and_shuffles_are_unrelated():
    i = np.arange(500)
    for method in ("shuffle", "table"):
        options = {"measures": "mi", "n_shuffles": 20_000, "method": method, "backend": "cpu"}
        a, b = (
            dfrb.evaluate(i % 3, i // 100, seed=s, **options)["mi"].null_distribution
            for s in (0, 1)
        )
        for x, y in ((a, b), (a[1:], b[:-1]), (a[1:], a[:-1])):
            assert stats.spearmanr(x, y).pvalue > UNLIKELY
