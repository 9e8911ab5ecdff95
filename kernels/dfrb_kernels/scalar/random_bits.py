"""Counter-based random bits: Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011).

The key is the seed. The counter is (shuffle, cluster, class, attempt) for a table's cell. Every
other use has a last word of its own, such as (shuffle, round, stratum, ROUND_KEYS) for the
bijection, so no two share bits.
"""

from dfrb_kernels.scalar.primitives import (
    I64,
    U32,
    U64,
    Number,
    float_from,
    inlined,
    select,
    wrapping_add,
    wrapping_mul,
)

ROUND_KEYS, CUTS, TIES, SWAPS = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD, 0xFFFFFFFC

FourWords = tuple[Number, Number, Number, Number]


@inlined
def philox(seed: Number, c0: Number, c1: Number, c2: Number, c3: Number) -> FourWords:
    """Four uint32 from a uint64 seed and a counter of four uint32."""
    key0, key1 = U32(U64(seed) & U64(0xFFFFFFFF)), U32(U64(seed) >> U64(32))
    w0, w1, w2, w3 = U32(c0), U32(c1), U32(c2), U32(c3)
    for _ in range(10):
        first = U64(w0) * U64(0xD2511F53)
        second = U64(w2) * U64(0xCD9E8D57)
        w0, w1 = U32(U32(second >> U64(32)) ^ w1 ^ key0), U32(second)
        w2, w3 = U32(U32(first >> U64(32)) ^ w3 ^ key1), U32(first)
        key0, key1 = wrapping_add(key0, U32(0x9E3779B9)), wrapping_add(key1, U32(0xBB67AE85))
    return w0, w1, w2, w3


@inlined
def uniform(high: Number, low: Number) -> Number:
    """A float in (0, 1] from 52 bits of two uint32."""
    mantissa = (U64(high) << U64(20)) | (U64(low) >> U64(12))
    return 2.0 - float_from(mantissa | U64(0x3FF << 52))


@inlined
def cell_uniforms(
    seed: Number, shuffle: Number, cluster: Number, label: Number, attempt: Number
) -> tuple[Number, Number]:
    """The two uniforms behind one attempt at one cell of one shuffle's table."""
    w0, w1, w2, w3 = philox(seed, shuffle, cluster, label, attempt)
    return uniform(w0, w1), uniform(w2, w3)


@inlined
def first_uniforms(
    seed: Number, shuffle: Number, cluster: Number, label: Number
) -> tuple[Number, Number]:
    """For attempt 0, which only a walk makes and which needs one: (an even class's, the next's)."""
    return cell_uniforms(seed, shuffle, cluster, label >> 1, 0)


@inlined
def walk_uniform(
    seed: Number, shuffle: Number, cluster: Number, label: Number, attempt: Number
) -> Number:
    """The one that a walk takes at any attempt."""
    place = select(attempt == 0, label >> 1, label)
    w0, w1, w2, w3 = philox(seed, shuffle, cluster, place, attempt)
    is_second = (attempt == 0) & (label & 1 == 1)
    return uniform(select(is_second, w2, w0), select(is_second, w3, w1))


@inlined
def tie_breaker(seed: Number, shuffle: Number, place: Number) -> Number:
    """What orders points that a cut cannot tell apart."""
    w0, w1, _, _ = philox(seed, shuffle, place, 0, TIES)
    return uniform(w0, w1)


@inlined
def spread_over(number: Number, n_places: Number) -> Number:
    """A small integer's place in a hash table (Fibonacci hashing)."""
    return I64((U64(wrapping_mul(U32(number), U32(0x9E3779B9))) * U64(n_places)) >> U64(32))
