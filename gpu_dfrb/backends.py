"""Load a back end by name, or choose the one that will finish first."""

import logging
import os
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from dfrb_kernels.backend import Backend
from gpu_dfrb.errors import BackendError
from gpu_dfrb.plan import Cost
from gpu_dfrb.settings import Settings

_CLASSES = {
    "numpy": ("dfrb_kernels.reference", "NumpyBackend"),
    "cpu": ("dfrb_kernels.cpu", "CpuBackend"),
    "cuda": ("dfrb_kernels.cuda", "CudaBackend"),
}
_CUDA_EXTRAS = "Install this package with the extra cu13, or cu12 for a CUDA 12 driver"

# Rough seconds to import a back end and load its cached kernels, and to use a loaded GPU.
_CPU_START, _CUDA_START, _CUDA_CALL = 0.4, 3.0, 0.02

_numpy_seconds = 0.0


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


def start(settings: Settings, cost: Cost, data_device: int | None = None) -> tuple[str, Backend]:
    """The back end for a run, and its name. ``data_device`` is the GPU that holds its input."""
    name = settings.backend
    if name == "auto":
        name = choose(cost, settings.threads) if data_device is None else "cuda"
    device = data_device if settings.device is None and name == "cuda" else settings.device
    return name, load(name, settings.threads, settings.memory_limit, device)


def choose(cost: Cost, n_threads: int, may_use_gpu: bool = True) -> str:
    """Results are the same on every back end, so only time is at stake."""
    global _numpy_seconds
    cuda_cost = _CUDA_CALL if _CLASSES["cuda"][0] in sys.modules else _CUDA_START
    if may_use_gpu and cost.cpu / n_threads > cuda_cost and _cuda_is_sound():
        return "cuda"
    # Many small jobs add up: switch once NumPy has cost as much as starting Numba would.
    if _CLASSES["cpu"][0] not in sys.modules and _numpy_seconds + cost.numpy < _CPU_START:
        _numpy_seconds += cost.numpy
        return "numpy"
    return "numpy" if obstacle("cpu") else "cpu"


@cache
def _cuda_is_sound() -> bool:
    """A GPU is chosen unasked only after it has reproduced NumPy's results in this process."""
    if obstacle("cuda"):
        return False
    from gpu_dfrb.selfcheck import find_fault

    if fault := find_fault("cuda"):
        logging.getLogger("gpu_dfrb").warning("Not using the GPU: %s.", fault)
    return not fault
