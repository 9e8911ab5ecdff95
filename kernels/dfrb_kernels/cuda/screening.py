"""One thread's draw through the float32 screen, with no float64 but its uniforms."""

from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar import screening as sc
from dfrb_kernels.scalar.primitives import F32, I32, I64, U64, Number, inlined, log, smaller
from dfrb_kernels.scalar.random_bits import cell_uniforms, walk_uniform


@inlined
def mode_cells(urn: hg.Urn) -> tuple[hg.Quad, Number]:
    """From integers: the mode's table, and whether rounding may give float64 another mode."""
    population, marked, sample = urn
    product, divisor = U64(sample + 1) * U64(marked + 1), U64(population + 2)
    mode = I64(product // divisor)
    remainder = I64(product) - mode * I64(divisor)
    is_unsure = smaller(remainder, I64(divisor) - remainder) < I64(product >> U64(50))
    return hg.fourfold(urn, mode), is_unsure


@inlined
def screen_walk(mode: Number, peak: sc.Peak, u: Number) -> Number:
    walk, n_roundings = sc.start_walk(peak, u)
    while sc.is_walking(walk):
        walk = sc.step_walk(walk, peak.cells)
    return sc.walk_outcome(mode, peak, walk, n_roundings)


@inlined
def screen_cell(urn: hg.Urn, seed: Number, shuffle: int, cluster: int, label: int) -> Number:
    """What ``draw_cell`` gives, or UNSURE."""
    cells, is_unsure = mode_cells(urn)
    mode, peak = I32(cells[0]), sc.peak_at(cells)
    is_wide = sc.is_wide(peak)
    tilt, attempt = sc.tilt_at(cells) if is_wide else F32(0), I32(is_wide)
    outcome = I32(sc.UNSURE if is_unsure | sc.is_borderline(peak) else sc.REJECTED)
    while outcome == sc.REJECTED:
        if is_wide:
            u, v = cell_uniforms(seed, shuffle, cluster, label, attempt)
            outcome = sc.ratio_outcome(mode, peak, tilt, u, log(F32(u)), v)
        else:
            outcome = screen_walk(mode, peak, walk_uniform(seed, shuffle, cluster, label, attempt))
        attempt = I32(attempt + 1)
    return outcome
