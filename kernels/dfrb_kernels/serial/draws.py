"""One cell's count and one slot's item, each retried until it is valid."""

from dfrb_kernels.scalar import hypergeometric as hg
from dfrb_kernels.scalar.bijection import Grid, feistel_round, round_keys
from dfrb_kernels.scalar.primitives import U32, Array, Number, inlined
from dfrb_kernels.scalar.random_bits import Words, cell_uniforms


@inlined
def draw_cell(urn: hg.Urn, seed: Number, shuffle: int, cluster: int, label: int) -> Number:
    wide, mode = hg.is_wide(urn), hg.mode_of(urn)
    attempt, outcome = 0, hg.REJECTED
    while outcome == hg.REJECTED:
        u, v = cell_uniforms(seed, shuffle, cluster, label, attempt)
        if wide:
            outcome = hg.ratio_of_uniforms(urn, u, v)
        else:
            shape, walk, steps = hg.walk_shape(urn, mode), hg.start_walk(urn, mode, u), 0.0
            while walk[0] > 0.0:
                walk = hg.advance_walk(walk, shape, steps)
                steps += hg.STEPS_PER_PASS
            outcome = hg.walk_outcome(mode, walk[3])
        attempt += 1
    return outcome


@inlined
def store_round_keys(keys: Array, seed: Number, shuffle: int, round_number: int) -> None:
    at = 4 * round_number
    keys[at], keys[at + 1], keys[at + 2], keys[at + 3] = round_keys(seed, shuffle, round_number)


@inlined
def load_round_keys(keys: Array, round_number: int) -> Words:
    at = U32(4 * round_number)
    return keys[at], keys[U32(at + 1)], keys[U32(at + 2)], keys[U32(at + 3)]


@inlined
def item_at(slot: Number, keys: Array, grid: Grid) -> Number:
    """The item dealt to a slot. From a point past the last item, the walk's end."""
    point = U32(slot)
    while True:
        for round_number in range(grid.n_rounds):
            words = load_round_keys(keys, round_number)
            point = feistel_round(point, words, grid.n_rows, grid.column_bits)
        if point < U32(grid.n_items):
            return point
