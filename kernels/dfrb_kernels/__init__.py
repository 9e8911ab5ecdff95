"""Kernels of gpu_dfrb: plain arrays in, plain arrays out, no checks on input.

``scalar`` holds every formula and ``serial`` the loops that one thread runs. ``reference``,
``cpu`` and ``cuda`` arrange them for NumPy, Numba and CUDA.
"""

RANDOM_STREAM = 1
"""Raised by any change that gives a seed other shuffles or tables."""
