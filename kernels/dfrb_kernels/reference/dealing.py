"""Deal items with whole-array operations."""

import numpy as np

from dfrb_kernels.problem import Codes, Dealing, Strata
from dfrb_kernels.scalar.bijection import (
    Grid,
    feistel_round,
    grid_for,
    round_keys,
    swap_partner,
    undo_round,
)
from dfrb_kernels.scalar.primitives import Array

_BLOCK = 2**15


def follow(
    points: Codes, grid: Grid, seed: int, shuffles: Codes, stratum: int = 0, inverse: bool = False
) -> Codes:
    """Slots to items, or items to slots, as [shuffle, point]."""
    rounds = np.arange(grid.n_rounds)[:: -1 if inverse else 1, None]
    keys = np.array(round_keys(seed, shuffles, stratum, rounds)).swapaxes(0, 1)
    move = undo_round if inverse else feistel_round

    def permute(part: Array, keys_by_round: Array) -> Array:
        for words in keys_by_round:
            part = move(part, words, grid.n_rows, grid.column_bits)
        return part

    out = np.empty((len(shuffles), len(points)), np.uint32)
    n_together = max(1, _BLOCK // len(points))
    for rows in (slice(first, first + n_together) for first in range(0, len(out), n_together)):
        for part in (slice(start, start + _BLOCK) for start in range(0, len(points), _BLOCK)):
            out[rows, part] = permute(points[part], keys[:, :, rows, None])
    flat = out.reshape(-1)
    outside = np.flatnonzero(flat >= grid.n_items)
    while len(outside):
        flat[outside] = permute(flat[outside], keys[..., outside // len(points)])
        outside = outside[flat[outside] >= grid.n_items]
    return out.view(np.int32)


def _deal_whole(grid: Grid, seed: int, shuffles: Codes, stratum: int = 0) -> Codes:
    return follow(np.arange(grid.n_items, dtype=np.uint32), grid, seed, shuffles, stratum)


def deal_items(dealing: Dealing, first: int, count: int) -> Codes:
    """Items as [shuffle, slot]."""
    shuffles, strata = np.arange(first, first + count), dealing.strata
    if strata is None:
        return _deal_whole(grid_for(dealing.n_items), dealing.seed, shuffles)
    dealt = np.tile(strata.items, (count, 1))
    for stratum, fields in enumerate(strata.grids.tolist()):
        part = slice(*strata.starts[stratum : stratum + 2])
        dealt[:, part] = strata.items[part][
            _deal_whole(Grid(*fields), dealing.seed, shuffles, stratum)
        ]
    _swap_in_small_strata(dealt, strata, dealing.seed, shuffles)
    members = np.empty_like(dealt)
    members[:, strata.slots] = dealt
    return members


def _swap_in_small_strata(dealt: Codes, strata: Strata, seed: int, shuffles: Codes) -> None:
    n_large, rows = len(strata.grids), np.arange(len(dealt))[:, None]
    sizes = np.diff(strata.starts)[n_large:]
    for place in range(1, sizes.max(initial=0)):
        going = n_large + np.arange(np.count_nonzero(sizes > place))
        if place % 4 == 1:
            words = round_keys(seed, shuffles[:, None], going, place // 4)
        here = strata.starts[going] + place
        other = strata.starts[going] + swap_partner(words[(place - 1) % 4][:, : len(going)], place)
        dealt[:, here], dealt[rows, other] = dealt[rows, other], dealt[:, here]
