"""A keyed bijection from slots to items: the item shuffle.

Clusters own consecutive slots, largest first. A slot is a point on a grid of about
sqrt(n) x sqrt(n). A Feistel round shifts each row by a keyed hash of its number, then each
column likewise. A point that ends past the last item goes through again (cycle walking,
Black and Rogaway 2002).
"""

import math
from functools import lru_cache
from typing import NamedTuple

from dfrb_kernels.scalar.primitives import (
    I64,
    U32,
    U64,
    Number,
    inlined,
    shift_right,
    smaller,
    wrapping_add,
    wrapping_mul,
)
from dfrb_kernels.scalar.random_bits import ROUND_KEYS, FourWords, philox

# After r rounds the baseline's variance on sorted labels is off by about side**(1 - r).
_BIAS_BITS = 18
KEY_WORDS = 4 * (1 + _BIAS_BITS)

SMALL_STRATUM = 128
"""Strata up to this size are shuffled by Fisher-Yates, which costs less than their keys would."""


class Domain(NamedTuple):
    n_items: int
    n_rows: int
    column_bits: int
    n_rounds: int


@lru_cache
def domain_for(n_items: int) -> Domain:
    """The domain has a power of two of columns: no division, and odd permutations occur."""
    column_bits = max(1, n_items.bit_length() // 2)
    n_rows = max(2, -(-n_items >> column_bits))
    side_bits = min(column_bits, math.floor(math.log2(n_rows)))
    return Domain(n_items, n_rows, column_bits, 1 + max(2, -(-_BIAS_BITS // side_bits)))


@inlined
def round_keys(seed: Number, shuffle: Number, stratum: Number, round_number: Number) -> FourWords:
    return philox(seed, shuffle, round_number, stratum, ROUND_KEYS)


@inlined
def _hash16(x: Number, factor: Number, offset: Number) -> Number:
    # Multiply-add makes any two inputs independent; the rest hides that it is linear.
    h = wrapping_add(wrapping_mul(x, factor), offset)
    return U32(wrapping_mul(U32(h ^ (h >> U32(16))), U32(0x85EBCA6B)) >> U32(16))


@inlined
def _shift_column(point: Number, shift: Number, n_columns: Number) -> Number:
    return U32(wrapping_add(point, shift) & U32(n_columns - U32(1)))


@inlined
def _row_shift(column: Number, keys: FourWords, n_rows: Number) -> Number:
    return U32(wrapping_mul(_hash16(column, keys[2], keys[3]), n_rows) >> U32(16))


@inlined
def _shift_row(row: Number, shift: Number, n_rows: Number) -> Number:
    """(row + shift) modulo n_rows, for a shift of at most n_rows."""
    row = wrapping_add(row, shift)
    return smaller(row, wrapping_add(row, U32(~U32(n_rows - U32(1)))))


@inlined
def feistel_round(point: Number, keys: FourWords, n_rows: Number, column_bits: Number) -> Number:
    """Move a uint32 point of the domain by one keyed round."""
    rows, n_columns = U32(n_rows), U32(U32(1) << U32(column_bits))
    row = shift_right(point, U32(column_bits))
    column = _shift_column(point, _hash16(row, keys[0], keys[1]), n_columns)
    row = _shift_row(row, _row_shift(column, keys, rows), rows)
    return U32(wrapping_mul(row, n_columns) | column)


@inlined
def undo_round(point: Number, keys: FourWords, n_rows: Number, column_bits: Number) -> Number:
    rows, n_columns = U32(n_rows), U32(U32(1) << U32(column_bits))
    shift = _row_shift(_shift_column(point, U32(0), n_columns), keys, rows)
    row = _shift_row(shift_right(point, U32(column_bits)), U32(rows - shift), rows)
    backward = wrapping_add(U32(~_hash16(row, keys[0], keys[1])), U32(1))
    return U32(wrapping_mul(row, n_columns) | _shift_column(point, backward, n_columns))


@inlined
def swap_partner(word: Number, place: Number) -> Number:
    """Fisher-Yates: a place from 0 to ``place``, from a uint32. Uniform to 1 part in 2**25."""
    return I64((U64(word) * U64(place + 1)) >> U64(32))
