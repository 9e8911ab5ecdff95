"""What a cluster tells of a class, when each is a yes or no for every item."""

from dfrb_kernels.scalar.logarithm import log_ratio
from dfrb_kernels.scalar.primitives import F64, I64, Number, inlined, larger, mul, select
from dfrb_kernels.scalar.statistics import fixed


@inlined
def _surprise(count: Number, n_items: Number, scale: Number) -> Number:
    return fixed(mul(F64(count), log_ratio(F64(n_items), larger(F64(count), 1.0))), scale)


@inlined
def entropy_of(size: Number, n_items: Number, scale: Number) -> Number:
    """Times the items, in fixed point."""
    return _surprise(size, n_items, scale) + _surprise(n_items - size, n_items, scale)


@inlined
def gain_of(
    shared: Number, first: Number, second: Number, n_items: Number, scale: Number
) -> Number:
    """Their mutual information, or 0 if one is more like the other's complement."""
    neither = n_items - first - second + shared
    agree = _surprise(shared, n_items, scale) + _surprise(neither, n_items, scale)
    differ = _surprise(first - shared, n_items, scale) + _surprise(second - shared, n_items, scale)
    apart = entropy_of(first, n_items, scale) + entropy_of(second, n_items, scale)
    return select(agree > differ, larger(apart - agree - differ, I64(0)), I64(0))


@inlined
def may_gain_apart(first: Number, second: Number, n_items: Number) -> Number:
    """Whether two that share no item could still have a gain."""
    return 2 * (first + second) > n_items
