"""Draw one cell of LANES tables side by side, so that each step is a vector instruction."""

from dfrb_kernels.cpu.vectors import LANES, least
from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar import screening as sc
from dfrb_kernels.scalar.primitives import F32, F64, I32, Array, Number, inlined, larger, select
from dfrb_kernels.scalar.random_bits import cell_uniforms, first_uniforms
from dfrb_kernels.serial.draws import draw_cell

# One flat int32 array holds every lane's state, floats by their bits. With constant offsets LLVM
# can see that the fields do not overlap, which it must before it vectorises a loop. It also unrolls
# a very short loop into scalars, so each loop here does several things.
POPULATION, MARKED, SAMPLE, OUTCOME, _MODE, _METHOD = (field * LANES for field in range(6))
_UNIFORMS, _PEAK, _TILT, _WALK, _ROUNDINGS, STATE_SIZE = (
    field * LANES for field in (6, 8, 15, 16, 22, 23)
)
_NEITHER, _NARROW, _WIDE = range(3)
_RETRIED_TOGETHER = 16


@inlined
def _get(state: Array, at: int, field: int) -> Number:
    return I32(state[at + field * LANES]).view(F32)


@inlined
def _set(state: Array, at: int, values: tuple[Number, ...]) -> None:
    for field in range(len(values)):
        state[at + field * LANES] = F32(values[field]).view(I32)


@inlined
def _urn(state: Array, lane: int) -> hg.Urn:
    return F64(state[POPULATION + lane]), F64(state[MARKED + lane]), F64(state[SAMPLE + lane])


@inlined
def _mode_cells(state: Array, lane: int) -> hg.Quad:
    urn = state[POPULATION + lane], state[MARKED + lane], state[SAMPLE + lane]
    a, b, c, d = hg.fourfold(urn, state[_MODE + lane])
    return F64(I32(a)), F64(I32(b)), F64(I32(c)), F64(I32(d))


@inlined
def _peak(state: Array, at: int) -> sc.Peak:
    cells = _get(state, at, 0), _get(state, at, 1), _get(state, at, 2), _get(state, at, 3)
    return sc.Peak(cells, _get(state, at, 4), _get(state, at, 5), _get(state, at, 6))


@inlined
def _walk(state: Array, at: int) -> sc.Walk:
    before, halfway, left = _get(state, at, 0), _get(state, at, 1), _get(state, at, 2)
    return sc.Walk(
        before, halfway, left, _get(state, at, 3), _get(state, at, 4), _get(state, at, 5)
    )


@inlined
def _find_modes(state: Array) -> Number:
    """And the outcomes that are certain. Returns whether any is not."""
    is_open = False
    for lane in range(LANES):
        urn = _urn(state, lane)
        mode, (lowest, highest) = I32(hg.mode_of(urn)), hg.support(urn)
        state[_MODE + lane] = mode
        state[OUTCOME + lane] = select(lowest < highest, I32(sc.UNSURE), mode)
        is_open |= lowest < highest
    return is_open


@inlined
def _find_peaks(state: Array) -> Number:
    """Returns the methods that some lane needs."""
    methods = I32(_NEITHER)
    for lane in range(LANES):
        peak = sc.peak_at(_mode_cells(state, lane))
        _set(state, _PEAK + lane, peak.cells + peak[1:])
        is_open = (state[OUTCOME + lane] < 0) & ~sc.is_borderline(peak)
        method = select(is_open, select(sc.is_wide(peak), I32(_WIDE), I32(_NARROW)), I32(_NEITHER))
        state[_METHOD + lane] = method
        methods = I32(methods | method)
    return methods


@inlined
def _settle(state: Array, lane: int, is_open: Number, found: Number) -> None:
    """An open outcome is negative. A maximum spares the masked store, which is slow on AVX2."""
    state[OUTCOME + lane] = larger(state[OUTCOME + lane], select(is_open, found, I32(sc.UNSURE)))


@inlined
def _walk_narrow_lanes(state: Array, label: int) -> None:
    """The first attempt."""
    walking = False
    for lane in range(LANES):
        u = select(label & 1, _get(state, _UNIFORMS + lane, 1), _get(state, _UNIFORMS + lane, 0))
        u = select(state[_METHOD + lane] == _NARROW, u, F32(-1))
        walk, n_roundings = sc.start_walk(_peak(state, _PEAK + lane), u)
        _set(state, _WALK + lane, walk)
        _set(state, _ROUNDINGS + lane, (n_roundings,))
        walking |= sc.is_walking(walk)
    while walking:
        walking = False
        for lane in range(LANES):
            walk, cells = _walk(state, _WALK + lane), _peak(state, _PEAK + lane).cells
            walk = sc.step_walk(sc.step_walk(walk, cells), cells)
            _set(state, _WALK + lane, walk)
            walking |= sc.is_walking(walk)
    for lane in range(LANES):
        peak, walk = _peak(state, _PEAK + lane), _walk(state, _WALK + lane)
        n_roundings = _get(state, _ROUNDINGS + lane, 0)
        found = sc.walk_outcome(state[_MODE + lane], peak, walk, n_roundings)
        _settle(state, lane, state[_METHOD + lane] == _NARROW, found)


@inlined
def _try_wide(mode: Number, state: Array, at: int, uniforms: tuple[Number, Number]) -> Number:
    """With the peak and then the tilt from ``at`` on."""
    u, v = uniforms
    return sc.ratio_outcome(mode, _peak(state, at), _get(state, at, 7), u, sc.rough_log(u), v)


@inlined
def _try_wide_lanes(state: Array, seed: Number, first: int, cluster: int, label: int) -> None:
    for lane in range(LANES):
        _set(state, _TILT + lane, (sc.tilt_at(_mode_cells(state, lane)),))
    for start in range(0, LANES, _RETRIED_TOGETHER):
        part, attempt, is_pending = state[start:], 1, True
        while is_pending:
            is_pending = False
            for lane in range(_RETRIED_TOGETHER):
                uniforms = cell_uniforms(seed, first + start + lane, cluster, label, attempt)
                found = _try_wide(part[_MODE + lane], part, _PEAK + lane, uniforms)
                is_open = part[_METHOD + lane] == _WIDE
                _settle(part, lane, is_open, found)
                is_open &= found == sc.REJECTED
                part[_METHOD + lane] = select(is_open, I32(_WIDE), I32(_NEITHER))
                is_pending |= is_open
            attempt += 1


@inlined
def draw_uniforms(state: Array, seed: Number, first: int, cluster: int, label: int) -> None:
    """For the walks of an even class and the next."""
    for lane in range(LANES):
        _set(state, _UNIFORMS + lane, first_uniforms(seed, first + lane, cluster, label))


@inlined
def draw_lanes(state: Array, seed: Number, first: int, cluster: int, label: int) -> None:
    """From each lane's POPULATION, MARKED and SAMPLE to its OUTCOME."""
    if not _find_modes(state):
        return
    methods = _find_peaks(state)
    if methods & _NARROW:
        _walk_narrow_lanes(state, label)
    if methods & _WIDE:
        _try_wide_lanes(state, seed, first, cluster, label)
    if least(state[OUTCOME:]) < 0:
        for lane in range(LANES):
            if state[OUTCOME + lane] < 0:
                found = draw_cell(_urn(state, lane), seed, first + lane, cluster, label)
                state[OUTCOME + lane] = I32(found)
