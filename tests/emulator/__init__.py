"""An emulated NVIDIA card under the real CuPy and numba-cuda, for machines that have none.

``driver`` answers their calls. Each kernel's PTX is parsed by ``ptx``, broken into small steps by
``lowering``, and run by ``warps.c``, 32 lanes at a time. Numba's kernels run as link-time
optimisation left them, and are checked for races and stray accesses, and counted.

It does not run machine code, streams that overlap, or NVIDIA's precompiled libraries. It relies on
private tables of cuda-bindings and on two private methods of numba-cuda, hence their pins.

To run a script on it: ``python -m emulator SCRIPT [ARGUMENT ...]``, with ``tests`` on the path.
"""

import os
import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec

_COUNT_CARDS = "import cupy; assert cupy.cuda.runtime.getDeviceCount()"


def has_real_card():
    """Asked in another process, since the emulator must be in place before CuPy is imported."""
    if not find_spec("cupy") or not (
        shutil.which("nvidia-smi") or os.path.exists("/dev/nvidiactl")
    ):
        return False
    return subprocess.run([sys.executable, "-c", _COUNT_CARDS], capture_output=True).returncode == 0


def obstacle():
    """Why it cannot run here, if it cannot."""
    if not (find_spec("cupy") and find_spec("numba_cuda")):
        return "CuPy and numba-cuda are not installed"
    if platform.system() != "Linux" or not shutil.which("cc"):
        return "the emulator needs Linux and a C compiler"
    return None


def install():
    """Put the cards in place, before anything imports CuPy. Returns their ``Machine``."""
    from emulator import driver, hooks

    if not driver.MACHINE.is_installed:
        assert "cupy" not in sys.modules, "CuPy was imported before the emulator"
        driver.install()
        hooks.install()
    return driver.MACHINE
