"""The CUDA back end: Numba CUDA kernels over CuPy arrays."""

from dfrb_kernels.cuda.dealing_host import DealingHost
from dfrb_kernels.cuda.label_host import LabelHost
from dfrb_kernels.cuda.matrix_host import MatrixHost


class CudaBackend(LabelHost, DealingHost, MatrixHost):
    """Use it inside ``selected()``."""
