"""One cell's count, retried until it is accepted."""

from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar.primitives import Number, inlined
from dfrb_kernels.scalar.random_bits import cell_uniforms, walk_uniform


@inlined
def draw_cell(urn: hg.Urn, seed: Number, shuffle: int, cluster: int, label: int) -> Number:
    wide, mode = hg.is_wide(urn), hg.mode_of(urn)
    attempt, outcome = 1 if wide else 0, hg.REJECTED
    while outcome == hg.REJECTED:
        if wide:
            u, v = cell_uniforms(seed, shuffle, cluster, label, attempt)
            outcome = hg.ratio_of_uniforms(urn, u, v)
        else:
            u = walk_uniform(seed, shuffle, cluster, label, attempt)
            shape, walk, steps = hg.walk_shape(urn, mode), hg.start_walk(urn, mode, u), 0.0
            while walk[0] > 0.0:
                walk = hg.advance_walk(walk, shape, steps)
                steps += hg.STEPS_PER_PASS
            outcome = hg.walk_outcome(mode, walk[3])
        attempt += 1
    return outcome
