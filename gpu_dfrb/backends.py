"""Load a back end by name, or choose the one that will finish first."""

import logging
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from dfrb_kernels.problem import Backend
from gpu_dfrb.errors import BackendError
from gpu_dfrb.plan import Cost

_MODULES = {"numpy": "reference", "cpu": "cpu", "cuda": "cuda"}
_CUDA_EXTRAS = "Install this package with the extra cu13, or cu12 for a CUDA 12 driver"

# Rough seconds to import a back end and load its cached kernels, and to use a loaded GPU.
_CPU_START, _CUDA_START, _CUDA_CALL = 0.4, 3.0, 0.02

_numpy_seconds = 0.0


def load(name: str) -> Backend:
    if reason := obstacle(name):
        raise BackendError(
            f"The back end {name!r} does not work here: {reason}. "
            "Use the back end 'auto', or run `gpu-dfrb doctor`."
        )
    return import_module(f"dfrb_kernels.{_MODULES[name]}")


def obstacle(name: str) -> str | None:
    """Why a back end cannot start, if it cannot."""
    try:
        if name == "cuda" and (reason := _gpu_obstacle()):
            return reason
        import_module(f"dfrb_kernels.{_MODULES[name]}")
    except (ImportError, OSError, RuntimeError) as error:
        return " ".join(str(error).split()).rstrip(".")
    return None


def _gpu_obstacle() -> str | None:
    packages = {"cupy": "CuPy", "numba_cuda": "numba-cuda"}
    if absent := [title for module, title in packages.items() if find_spec(module) is None]:
        return f"{' and '.join(absent)} cannot be found. {_CUDA_EXTRAS}"
    import cupy

    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return f"no NVIDIA GPU with a recent enough driver was found ({error})"
    return None


def choose(name: str, cost: Cost, n_threads: int) -> str:
    """Resolve 'auto'. Results are the same on every back end, so only time is at stake."""
    global _numpy_seconds
    if name != "auto":
        return name
    cuda_cost = _CUDA_CALL if "dfrb_kernels.cuda" in sys.modules else _CUDA_START
    if cost.cpu / n_threads > cuda_cost and _cuda_is_sound():
        return "cuda"
    # Many small jobs add up: switch once NumPy has cost as much as starting Numba would.
    if "dfrb_kernels.cpu" not in sys.modules and _numpy_seconds + cost.numpy < _CPU_START:
        _numpy_seconds += cost.numpy
        return "numpy"
    return "numpy" if obstacle("cpu") else "cpu"


@cache
def _cuda_is_sound() -> bool:
    """A GPU is chosen unasked only after it has reproduced NumPy's results in this process."""
    from gpu_dfrb.selfcheck import find_fault

    if obstacle("cuda"):
        return False
    if fault := find_fault(load("cuda")):
        logging.getLogger("gpu_dfrb").warning("Not using the GPU: %s.", fault)
    return not fault
