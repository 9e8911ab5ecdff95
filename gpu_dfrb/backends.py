"""Load a back end by name, or say why it cannot start."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from dfrb_kernels.backend import Backend, DeviceError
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
        raise _refusal(name, reason)
    module, kind = _CLASSES[name]
    return getattr(import_module(module), kind)(n_threads, memory_limit, device)


def ready_on_host(name: str, n_threads: int) -> Any:
    """For a short pass before the back end ``name`` starts. It does not wait for Numba to load."""
    is_ready = name != "numpy" and is_loaded("cpu") and not obstacle("cpu")
    return on_host("cpu" if is_ready else "numpy", n_threads)


@cache
def on_host(name: str, n_threads: int) -> Any:
    """One that is shared, for short passes that need no memory limit."""
    host = load(name, n_threads)
    host.n_cores = n_threads
    return host


def _refusal(name: str, reason: object) -> BackendError:
    return BackendError(
        f"The back end {name!r} does not work here: {reason}. "
        "Use the back end 'auto' with data on the host, or run `gpu-dfrb doctor`."
    )


@contextmanager
def using(backend: Backend) -> Iterator[None]:
    """``backend.selected()``, where nothing else will take over if its GPU fails."""
    try:
        with backend.selected():
            yield
    except DeviceError as error:
        raise _refusal("cuda", error) from error


def obstacle(name: str, device: int | None = None) -> str | None:
    """Why a back end cannot start, if it cannot."""
    if name == "cpu" and hasattr(sys.modules.get(_CLASSES[name][0]), _CLASSES[name][1]):
        return None
    if name == "cuda" and (reason := gpu_absence()):
        return reason
    if name != "numpy" and os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return "NUMBA_DISABLE_JIT is set, and its kernels must be compiled"
    try:
        import_module(_CLASSES[name][0])
        if name == "cuda":
            import_module("dfrb_kernels.cuda.device").require_usable(device)
    except (ImportError, OSError, RuntimeError) as error:
        return " ".join(str(error).split()).rstrip(".")
    return None


def missing_gpu_packages() -> list[str]:
    """Imports nothing."""
    packages = {"cupy": "CuPy", "numba_cuda": "numba-cuda"}
    return [title for module, title in packages.items() if find_spec(module) is None]


def gpu_absence() -> str | None:
    """Why there is no GPU to try, if there is none."""
    if absent := missing_gpu_packages():
        return f"{' and '.join(absent)} cannot be found. {_CUDA_EXTRAS}"
    try:
        return import_module("dfrb_kernels.cuda.device").absence()
    except (ImportError, OSError, RuntimeError) as error:
        return " ".join(str(error).split()).rstrip(".")


def is_loaded(name: str) -> bool:
    return _CLASSES[name][0] in sys.modules


def current_gpu() -> int | None:
    """The one that CuPy has selected on this thread. Imports nothing."""
    try:
        return sys.modules["cupy"].cuda.runtime.getDevice()
    except (KeyError, AttributeError, RuntimeError):  # Not imported, half imported, or no GPU.
        return None
