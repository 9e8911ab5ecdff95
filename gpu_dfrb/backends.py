"""Load a back end by name, or say why it cannot start."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

from dfrb_kernels.backend import Backend
from gpu_dfrb.errors import BackendError

_CLASSES = {
    "numpy": ("dfrb_kernels.reference", "NumpyBackend"),
    "cpu": ("dfrb_kernels.cpu", "CpuBackend"),
    "cuda": ("dfrb_kernels.cuda", "CudaBackend"),
}
_CUDA_EXTRAS = "Install this package with the extra cu13, or cu12 for a CUDA 12 driver"


def load(
    name: str, n_threads: int = 1, memory_limit: int | None = None, device: int | None = None
) -> Backend:
    if reason := obstacle(name, device):
        raise BackendError(
            f"The back end {name!r} does not work here: {reason}. "
            "Use the back end 'auto', or run `gpu-dfrb doctor`."
        )
    module, kind = _CLASSES[name]
    return getattr(import_module(module), kind)(n_threads, memory_limit, device)


def obstacle(name: str, device: int | None = None) -> str | None:
    """Why a back end cannot start, if it cannot."""
    try:
        if name == "cuda" and (reason := _gpu_obstacle(device or 0)):
            return reason
        if name != "numpy" and os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
            return "NUMBA_DISABLE_JIT is set, and its kernels must be compiled"
        import_module(_CLASSES[name][0])
    except (ImportError, OSError, RuntimeError) as error:
        return " ".join(str(error).split()).rstrip(".")
    return None


def _gpu_obstacle(device: int) -> str | None:
    packages = {"cupy": "CuPy", "numba_cuda": "numba-cuda"}
    if absent := [title for module, title in packages.items() if find_spec(module) is None]:
        return f"{' and '.join(absent)} cannot be found. {_CUDA_EXTRAS}"
    import cupy

    try:
        n_devices = cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return f"no NVIDIA GPU with a recent enough driver was found ({error})"
    if device >= n_devices:
        return f"there is no GPU {device}; they are numbered from 0 to {n_devices - 1}"
    return None


def is_loaded(name: str) -> bool:
    return _CLASSES[name][0] in sys.modules
