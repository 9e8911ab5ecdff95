"""The CUDA back end: Numba CUDA kernels over CuPy arrays."""

from dfrb_kernels.cuda.dealing_host import DealingHost
from dfrb_kernels.cuda.family_host import FamilyHost
from dfrb_kernels.cuda.label_host import LabelHost
from dfrb_kernels.cuda.matrix_host import MatrixHost
from dfrb_kernels.cuda.pair_host import PairHost


class CudaBackend(LabelHost, DealingHost, MatrixHost, PairHost, FamilyHost):
    """Use it inside ``selected()``."""
