"""Branch-free formulas that run unchanged on NumPy arrays, in Numba and in CUDA.

Nothing here imports Numba. Every integer has an explicit width, because Numba widens where
NumPy does not, and every floating-point product goes through ``mul``.
"""
