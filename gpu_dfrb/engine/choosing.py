"""Choose the back end that will finish first."""

import logging
import math
import time
from functools import cache

import numpy as np

from dfrb_kernels.backend import Backend, DeviceError
from dfrb_kernels.problem import Dealing
from gpu_dfrb import backends
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.plan import Cost, dealing_cost

# Rough seconds to import a back end and load its cached kernels, and to use a loaded GPU.
_CPU_START, _CUDA_START, _CUDA_CALL = 0.4, 2.0, 0.02
_PROBED_ITEMS = 2**14
_REST_SECONDS = 60.0

_numpy_seconds = 0.0
_resting_until = 0.0


def start(settings: Settings, cost: Cost, data_device: int | None = None) -> tuple[str, Backend]:
    """The back end that was named, or that holds the data, or else the host's best, by name."""
    name = settings.backend
    if name == "auto":
        if settings.memory_limit is not None:  # NumPy would need more.
            cost = cost._replace(numpy=math.inf)
        name = choose(cost) if data_device is None else "cuda"
    device = data_device if settings.device is None and name == "cuda" else settings.device
    return name, backends.load(name, settings.threads, settings.memory_limit, device)


def choose(cost: Cost) -> str:
    """On the host. Results are the same on every back end, so only time is at stake."""
    global _numpy_seconds
    # Many small jobs add up: switch once NumPy has cost as much as starting Numba would.
    if not backends.is_loaded("cpu") and _numpy_seconds + cost.numpy < _CPU_START:
        _numpy_seconds += cost.numpy
        return "numpy"
    return "numpy" if backends.obstacle("cpu") else "cpu"


def outlasts_gpu_start(cpu_seconds: float) -> bool:
    """Whether work would take the CPU long enough for a GPU, if there is one, to be of use."""
    least = _CUDA_CALL if backends.is_loaded("cuda") else _CUDA_START
    is_resting = time.monotonic() < _resting_until
    return cpu_seconds > least and not is_resting and not backends.missing_gpu_packages()


def rest_gpu() -> DeviceError:
    """It proved slow. It may only be busy, so it is tried again after a while."""
    global _resting_until
    _resting_until = time.monotonic() + _REST_SECONDS
    return DeviceError("the GPU is slower, or busy")


def load_gpu(settings: Settings, number: int | None = None) -> Backend | None:
    """None if there is none, or, with a warning, if it cannot be used."""
    if backends.gpu_absence():
        return None
    if reason := backends.obstacle("cuda", number):
        pass_over_gpu(reason)
        return None
    return backends.load("cuda", settings.threads, settings.memory_limit, number)


@cache  # Once for each reason.
def pass_over_gpu(reason: str) -> None:
    logging.getLogger("gpu_dfrb").warning("Going on with the CPU: %s.", reason)


def outpaces_cpu(gpu: Backend, n_threads: int) -> bool:
    """Time it at dealing items, in larger calls until one is long. Raises DeviceError."""
    dealing = Dealing(np.array([_PROBED_ITEMS]), 0)
    with gpu.selected():
        draw = gpu.draw_plainly(dealing)
        expected = backends.load("numpy").draw_plainly(dealing)(0, 1)
        if not np.array_equal(gpu.download(draw(0, 1)), expected):
            raise DeviceError("its shuffles differ from NumPy's")

        def seconds_for(count: int) -> float:
            began = time.perf_counter()
            gpu.download(draw(0, count)[0, :1])
            return time.perf_counter() - began

        for count in (4, 16, 64, 256, 1024):
            seconds = min(seconds_for(count), seconds_for(count))  # The first allocates.
            if seconds < dealing_cost(_PROBED_ITEMS, count).cpu / n_threads:
                return True
            if seconds > _CUDA_CALL / 2:
                break
    return False
