"""Rank a great many distances in little more memory than the ranks take."""

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.parallel import chunks
from dfrb_kernels.problem import Codes, Ints, Numbers


def doubled_ranks(values: Numbers) -> Codes:
    """Sorting a value's leading bits with its position is several times faster than ``argsort``."""
    n_bits = len(values).bit_length()
    scale = 2.0 ** (62 - n_bits) / (float(values.max()) or 1.0)
    keys, ranks = np.empty(len(values), np.int64), np.empty(len(values), np.int32)
    for part in chunks(slice(0, len(values))):
        keys[part] = np.multiply(values[part], scale, dtype=float)
        keys[part] <<= n_bits
        keys[part] += np.arange(part.start, part.stop)
    keys.sort()
    mask, start = 2**n_bits - 1, 0
    while start < len(keys):
        interruption.check()
        # Keys that share their leading bits stay together. Only the last such run can be long.
        last = keys[min(start + 2**16, len(keys) - 1)]
        middle, end = keys.searchsorted([last & ~mask, (last | mask) + 1]).tolist()
        if _are_equal(values, keys[middle:end], mask):
            for part in chunks(slice(middle, end)):
                ranks[keys[part] & mask] = middle + end + 1
        else:
            middle = end
        _rank(values, keys[start:middle], n_bits, start, ranks)
        start = end
    return ranks


def _are_equal(values: Numbers, keys: Ints, mask: int) -> bool:
    first = values[keys[0] & mask]
    return all((values[keys[part] & mask] == first).all() for part in chunks(slice(0, len(keys))))


def _rank(values: Numbers, keys: Ints, n_bits: int, n_before: int, ranks: Codes) -> None:
    """Where leading bits are the same, the values themselves decide."""
    entries, leading = keys & (2**n_bits - 1), keys >> n_bits
    ranks[entries] = 2 * (n_before + 1 + np.arange(len(keys)))
    is_close = np.r_[False, leading[1:] == leading[:-1], False]
    if len(places := np.flatnonzero(is_close[1:] | is_close[:-1])):
        entries = entries[places]
        entries = entries[values[entries].argsort(kind="stable")]
        ordered = values[entries]
        firsts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
        counts = np.diff(firsts, append=len(places))
        ranks[entries] = (2 * (n_before + places[firsts]) + counts + 1).repeat(counts)
