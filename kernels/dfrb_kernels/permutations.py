"""Where keyed shuffles send some points, with whole-array operations."""

import numpy as np

from dfrb_kernels.problem import Codes
from dfrb_kernels.scalar.bijection import (
    Domain,
    feistel_round,
    round_keys,
    undo_round,
)
from dfrb_kernels.scalar.primitives import Array

_BLOCK = 2**15


def follow(
    points: Codes,
    domain: Domain,
    seed: int,
    shuffles: Codes,
    stratum: int = 0,
    inverse: bool = False,
) -> Codes:
    """Slots to items, or items to slots, as [shuffle, point]."""
    rounds = np.arange(domain.n_rounds)[:: -1 if inverse else 1, None]
    keys = np.array(round_keys(seed, shuffles, stratum, rounds)).swapaxes(0, 1)
    move = undo_round if inverse else feistel_round

    def permute(part: Array, keys_by_round: Array) -> Array:
        for words in keys_by_round:
            part = move(part, words, domain.n_rows, domain.column_bits)
        return part

    out = np.empty((len(shuffles), len(points)), np.uint32)
    n_together = max(1, _BLOCK // len(points))
    for rows in (slice(first, first + n_together) for first in range(0, len(out), n_together)):
        for part in (slice(start, start + _BLOCK) for start in range(0, len(points), _BLOCK)):
            out[rows, part] = permute(points[part], keys[:, :, rows, None])
    flat = out.reshape(-1)
    outside = np.flatnonzero(flat >= domain.n_items)
    while len(outside):
        flat[outside] = permute(flat[outside], keys[..., outside // len(points)])
        outside = outside[flat[outside] >= domain.n_items]
    return out.view(np.int32)
