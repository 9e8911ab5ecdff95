"""Loops that one thread runs, shared by the Numba and CUDA back ends. None allocates."""
