"""Kernels for float sums that come out the same in whatever order threads run."""

from numba import cuda
from numba.cuda import libdevice

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.scalar.primitives import F64, I32, I64, U64, Array, bits_of

_NOT_FINITE = 2047
UNIT_EXPONENT, LOW_BITS = 1023 + 29, 31
"""Terms are scaled so that their bin's largest is under 2**30, and keep this many bits more."""


@kernel
def add_runs(parts: Array, starts: Array, sums: Array) -> None:
    """``sums[i, run, j]`` is that of ``parts[i, starts[run]:starts[run + 1], j]``, in order."""
    task, j = divmod(cuda.grid(1), sums.shape[2])
    i, run = divmod(task, sums.shape[1])
    if i < len(sums):
        own, total = parts[i, :, j], 0.0
        for part in range(starts[run], starts[run + 1]):
            total += own[U64(part)]
        sums[i, run, j] = total


@kernel
def bound_bins(bins: Array, terms: Array, exponents: Array) -> None:
    place = U64(cuda.grid(1))
    if place < len(terms):
        cuda.atomic.max(exponents, U64(bins[place]), I32(bits_of(abs(terms[place])) >> 52))


@kernel
def add_to_bins(bins: Array, terms: Array, exponents: Array, limbs: Array, odd: Array) -> None:
    """In fixed point. Two ``limbs`` hold 2**32 terms, each to 60 bits of the bin's largest.

    A bin with NaN or an infinity goes to ``odd``, as no order can change that sum.
    """
    place = U64(cuda.grid(1))
    if place >= len(terms):
        return
    own, term = U64(bins[place]), terms[place]
    if exponents[own] == _NOT_FINITE:
        cuda.atomic.add(odd, own, term)
        return
    scaled = libdevice.ldexp(term, I32(UNIT_EXPONENT - exponents[own]))
    whole = libdevice.rint(scaled)
    cuda.atomic.add(limbs[0], own, I64(whole))
    if scaled != whole:
        cuda.atomic.add(limbs[1], own, libdevice.double2ll_rn((scaled - whole) * 2.0**LOW_BITS))


@kernel
def widen(values: Array, out: Array) -> None:
    """CuPy's own conversion reads a subnormal float32 as 0."""
    place = U64(cuda.grid(1))
    if place < len(values):
        out[place] = F64(values[place])
