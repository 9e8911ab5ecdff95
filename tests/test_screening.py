"""The float32 screen never decides a draw otherwise than float64 does, even right at an edge."""

import math

import numpy as np
import pytest

from dfrb_kernels.reference.draws import _walk
from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar import screening as sc
from gpu_dfrb import backends


def on_a_card(urns, u, v):
    from numba import cuda

    from dfrb_kernels.cuda.compiler import kernel
    from dfrb_kernels.cuda.screening import mode_cells, screen_walk

    @kernel
    def screen_each(urns, u, v, out):
        n = cuda.grid(1)
        if n < len(u):
            cells, is_unsure = mode_cells((urns[0, n], urns[1, n], urns[2, n]))
            mode, peak = cells[0], sc.peak_at(cells)
            out[1, n], out[2, n] = mode, sc.is_wide(peak)
            if is_unsure or sc.is_borderline(peak):
                out[0, n] = out[1, n] = sc.UNSURE
            elif out[2, n]:
                log_u = math.log(np.float32(u[n]))
                out[0, n] = sc.ratio_outcome(mode, peak, sc.tilt_at(cells), u[n], log_u, v[n])
            else:
                out[0, n] = screen_walk(mode, peak, u[n])

    backend = backends.load("cuda")
    with backend.selected():
        out = backend.xp.empty((3, len(u)), np.int64)
        given = map(backend.upload, (np.array(urns, np.int32), u, v))
        backend.launch_threads(screen_each, len(u), *given, out)
        return backend.download(out)


def in_lanes(urns, u, v):
    """The CPU's formulas, as NumPy runs them."""
    mode = hg.mode_of(urns)
    cells = hg.fourfold(urns, mode)
    peak = sc.peak_at(cells)
    with np.errstate(all="ignore"):  # Each method is tried on the other's urns too.
        wide = sc.ratio_outcome(mode, peak, sc.tilt_at(cells), u, sc.rough_log(u), v)
        walk, n_roundings = sc.start_walk(peak, np.where(sc.is_wide(peak), -1, u))
        while sc.is_walking(walk).any():
            walk = sc.step_walk(walk, peak.cells)
    narrow = sc.walk_outcome(mode, peak, walk, n_roundings)
    found = np.where(
        sc.is_borderline(peak), sc.UNSURE, [np.where(sc.is_wide(peak), wide, narrow), mode]
    )
    return *found, sc.is_wide(peak)


@pytest.fixture(params=["cpu", "cuda"])
def screen(request):
    """From urns and uniforms to the screen's outcomes, modes, and whether it finds them wide."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")

    def run(urns, u, v):
        outcomes, modes, is_wide = {"cpu": in_lanes, "cuda": on_a_card}[request.param](urns, u, v)
        return np.where(outcomes == sc.UNSURE, np.nan, outcomes), modes, is_wide

    return run


def some_urns(rng, count):
    """Of every size up to 2**31, with either side of each margin the small one."""
    population = np.floor(2 ** rng.uniform(1.1, 31, count))
    marked, sample = np.floor(population ** rng.random((2, count)) ** 0.5).clip(1, population - 1)
    marked = np.where(rng.random(count) < 0.3, population - marked, marked)
    return population, marked, np.where(rng.random(count) < 0.3, population - sample, sample)


def exactly(urn, u, v, is_wide):
    return hg.ratio_of_uniforms(urn, u, v) if is_wide else _walk(urn, u)


@pytest.mark.parametrize("is_wide", [False, True])
def test_outcomes_beside_an_edge(screen, is_wide):
    rng = np.random.default_rng(int(is_wide))
    urn = some_urns(rng, 40_000)
    urn = tuple(side[hg.is_wide(urn) == is_wide] for side in urn)
    v, (low, high) = rng.random(len(urn[0])), np.sort(1 - rng.random((2, len(urn[0]))), axis=0)
    if not is_wide:  # The last edge lies before the rejections.
        low[::10], high[::10] = 1 - 1e-3 * low[::10], 1.0
    ordinary = screen(urn, low, v)[0]
    assert ((ordinary == exactly(urn, low, v, is_wide)) | np.isnan(ordinary)).all()
    assert np.isnan(ordinary).mean() < 0.02

    at_high = exactly(urn, high, v, is_wide)
    for _ in range(36):
        middle = (low + high) / 2
        is_past = exactly(urn, middle, v, is_wide) == at_high
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    for _ in range(6):
        u = high * (1 + rng.choice([-1, 1], len(v)) * 10 ** rng.uniform(-8, -3, len(v)))
        u = u.clip(max=1)
        found, expected = screen(urn, u, v)[0], exactly(urn, u, v, is_wide)
        assert ((found == expected) | np.isnan(found)).all()
        assert 0.1 < np.isnan(found).mean() < 0.9


def test_the_mode_and_the_method_beside_their_edges(screen):
    rng = np.random.default_rng(2)
    population = rng.integers(2**30, 2**31 - 3, 3000)
    # (sample + 1) (marked + 1) is 1 short of a multiple of population + 2, so float64 may round up.
    sample = rng.integers(2**28, 2**30, 3000)
    usable = np.gcd(sample + 1, population + 2) == 1
    population, sample = population[usable], sample[usable]
    pairs = zip(population.tolist(), sample.tolist(), strict=True)
    marked = np.array([-pow(s + 1, -1, p + 2) % (p + 2) - 1 for p, s in pairs])
    near_256 = np.full(9000, 2**30), np.full(9000, 2**19), np.arange(9000) + 520_000
    for urn in ((population, marked, sample), near_256, some_urns(rng, 9000)):
        urn = tuple(side.astype(float) for side in urn)
        _, modes, is_wide = screen(urn, *np.full((2, len(urn[0])), 0.5))
        sure = modes >= 0
        assert (modes == hg.mode_of(urn))[sure].all() and (is_wide == hg.is_wide(urn))[sure].all()
    assert sure.mean() > 0.999
