"""``gpu-dfrb doctor``."""

import platform
from argparse import Namespace
from importlib import metadata

from gpu_dfrb import __version__, backends
from gpu_dfrb.engine.selfcheck import find_fault, find_reference_fault
from gpu_dfrb.results.formatting import printable

_PACKAGES = ("numpy", "numba", "numba-cuda", "cupy", "cupy-cuda12x", "cupy-cuda13x")


def run(options: Namespace) -> int:
    """Exits with 1 if a back end starts but is wrong. Having no GPU is not a fault."""
    print(f"gpu-dfrb {__version__}, Python {platform.python_version()}, {platform.platform()}")
    found = (package for name in _PACKAGES for package in metadata.distributions(name=name))
    print(", ".join(dict.fromkeys(f"{package.name} {package.version}" for package in found)))
    status = 0
    for name in ("numpy", "cpu", "cuda"):
        if reason := backends.obstacle(name):
            verdict = f"not available: {reason}"
        elif fault := _fault_in(name):
            verdict, status = f"FAULTY: {fault}", 1
        elif name == "numpy":
            verdict = "works, and gives the known answers"
        else:
            verdict = f"works{_hardware(name)}, and agrees with NumPy"
        print(f"{name:<6} {printable(verdict)}.", flush=True)
    return status


def _fault_in(name: str) -> str | None:
    return find_reference_fault() if name == "numpy" else find_fault(name)


def _hardware(name: str) -> str:
    if name != "cuda":
        return ""
    from dfrb_kernels.cuda import device

    return f" on {device.Device().name}"
