"""Deal items with whole-array operations."""

import numpy as np

from dfrb_kernels.permutations import follow
from dfrb_kernels.problem import Codes, Strata
from dfrb_kernels.scalar.bijection import (
    Domain,
    round_keys,
    swap_partner,
)


def deal_whole(domain: Domain, seed: int, shuffles: Codes, stratum: int = 0) -> Codes:
    """Items as [shuffle, slot]."""
    return follow(np.arange(domain.n_items, dtype=np.uint32), domain, seed, shuffles, stratum)


def deal_strata(strata: Strata, seed: int, shuffles: Codes) -> Codes:
    dealt = np.tile(strata.items, (len(shuffles), 1))
    for stratum, fields in enumerate(strata.domains.tolist()):
        part = slice(*strata.starts[stratum : stratum + 2])
        dealt[:, part] = strata.items[part][deal_whole(Domain(*fields), seed, shuffles, stratum)]
    _swap_in_small_strata(dealt, strata, seed, shuffles)
    members = np.empty_like(dealt)
    members[:, strata.slots] = dealt
    return members


def _swap_in_small_strata(dealt: Codes, strata: Strata, seed: int, shuffles: Codes) -> None:
    n_large, rows = len(strata.domains), np.arange(len(dealt))[:, None]
    sizes = np.diff(strata.starts)[n_large:]
    for place in range(1, sizes.max(initial=0)):
        going = n_large + np.arange(np.count_nonzero(sizes > place))
        if place % 4 == 1:
            words = round_keys(seed, shuffles[:, None], going, place // 4)
        here = strata.starts[going] + place
        other = strata.starts[going] + swap_partner(words[(place - 1) % 4][:, : len(going)], place)
        dealt[:, here], dealt[rows, other] = dealt[rows, other], dealt[:, here]
