"""What the tests of long runs and of devices share."""

import os
from importlib import import_module
from pkgutil import iter_modules

import pytest

from workloads import term_counts, zipf_pair

LABELS = zipf_pair(400, 9, 7)
EVERYTHING = {
    "X": term_counts(400, 50, 6),
    "weighting": "l:idf:l2",
    "qrels": {"t": [1, 5, 9]},
    "n_shuffles": 500,
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def all_kernels():
    """Of the CUDA back end."""
    from numba.cuda.dispatcher import CUDADispatcher

    from dfrb_kernels import cuda

    modules = (import_module(m.name) for m in iter_modules(cuda.__path__, "dfrb_kernels.cuda."))
    return {v for module in modules for v in vars(module).values() if isinstance(v, CUDADispatcher)}
