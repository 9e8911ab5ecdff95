"""Give a run its back end, and under "auto" a GPU if that can only help."""

from functools import cache
from typing import NamedTuple

from dfrb_kernels.backend import Backend, DeviceError
from gpu_dfrb.engine import choosing, selfcheck
from gpu_dfrb.engine.local import LocalRunner
from gpu_dfrb.engine.sharing import GpuHelper
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.plan import Cost


class Workload(NamedTuple):
    cost: Cost
    shared_seconds: float = 0.0
    """Of one core, in problems whose shuffles a GPU can share with the CPU."""
    whole_seconds: float = 0.0
    """Likewise, in those that it must take whole."""


def start(settings: Settings, work: Workload, data_device: int | None = None) -> LocalRunner:
    n_threads, helper = settings.threads, None
    if settings.backend == "auto" and data_device is None:
        if choosing.outlasts_gpu_start(work.whole_seconds / n_threads):
            if gpu := _fast_and_sound_gpu(settings, only_floats=not work.shared_seconds):
                return LocalRunner("cuda", gpu, settings)
        elif choosing.outlasts_gpu_start(work.shared_seconds / n_threads):
            helper = GpuHelper(settings)
    return LocalRunner(*choosing.start(settings, work.cost, data_device), settings, helper)


def _fast_and_sound_gpu(settings: Settings, only_floats: bool) -> Backend | None:
    """It must have reproduced NumPy's results on small problems in this process."""
    if (gpu := choosing.load_gpu(settings)) is None:
        return None
    try:
        if not choosing.outpaces_cpu(gpu, settings.threads):
            raise choosing.rest_gpu()
        _require_right_answers(only_floats)
    except DeviceError as error:
        choosing.pass_over_gpu(str(error))
        return None
    return gpu


@cache  # A failure is not kept, since the card may only have been full.
def _require_right_answers(only_floats: bool) -> None:
    if fault := selfcheck.find_fault("cuda", only_floats):
        raise DeviceError(fault)
