"""Choose the back end that will finish first."""

import logging
from functools import cache

from dfrb_kernels.backend import Backend
from gpu_dfrb import backends
from gpu_dfrb.engine import selfcheck
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.plan import Cost

# Rough seconds to import a back end and load its cached kernels, and to use a loaded GPU.
_CPU_START, _CUDA_START, _CUDA_CALL = 0.4, 3.0, 0.02

_numpy_seconds = 0.0


def start(settings: Settings, cost: Cost, data_device: int | None = None) -> tuple[str, Backend]:
    """The back end for a run, and its name. ``data_device`` is the GPU that holds its input."""
    name = settings.backend
    if name == "auto":
        name = choose(cost, settings.threads) if data_device is None else "cuda"
    device = data_device if settings.device is None and name == "cuda" else settings.device
    return name, backends.load(name, settings.threads, settings.memory_limit, device)


def choose(cost: Cost, n_threads: int, may_use_gpu: bool = True) -> str:
    """Results are the same on every back end, so only time is at stake."""
    global _numpy_seconds
    cuda_cost = _CUDA_CALL if backends.is_loaded("cuda") else _CUDA_START
    if may_use_gpu and cost.cpu / n_threads > cuda_cost and _cuda_is_sound():
        return "cuda"
    # Many small jobs add up: switch once NumPy has cost as much as starting Numba would.
    if not backends.is_loaded("cpu") and _numpy_seconds + cost.numpy < _CPU_START:
        _numpy_seconds += cost.numpy
        return "numpy"
    return "numpy" if backends.obstacle("cpu") else "cpu"


@cache
def _cuda_is_sound() -> bool:
    """A GPU is chosen unasked only after it has reproduced NumPy's results in this process."""
    if backends.obstacle("cuda"):
        return False
    if fault := selfcheck.find_fault("cuda"):
        logging.getLogger("gpu_dfrb").warning("Not using the GPU: %s.", fault)
    return not fault
