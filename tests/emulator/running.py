"""Build ``warps.c``, and hand it a launch."""

import ctypes
import hashlib
import itertools
import os
import platform
import subprocess
import threading
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from emulator.program import SOURCE

CACHE = Path(os.environ.get("DFRB_EMULATOR_CACHE") or Path.home() / ".cache" / "gpu-dfrb-emulator")
COUNTS = "instructions lanes float64 loads load_sectors stores store_sectors longest_block"
_SIZES = "entry n_registers n_constants n_extents parameter_bytes local_bytes shared_bytes"
_FLAGS = "-O3 -march=native -ffp-contract=off -fno-math-errno -fno-strict-aliasing -shared -fPIC"

_seeds = itertools.count(1)
_ONE_AT_A_TIME = threading.Lock()


class Launch(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_void_p) for name in ("steps", "constants", "extents", "parameters")),
        *((name, ctypes.c_uint64) for name in _SIZES.split()),
        ("grid", ctypes.c_uint64 * 3),
        ("block", ctypes.c_uint64 * 3),
        *((name, ctypes.c_uint64) for name in ("is_checked", "seed", *COUNTS.split())),
        ("fault", ctypes.c_char * 160),
    ]


def cached(name, make):
    """A file in the cache. ``make`` writes a draft, so other processes never see it in part."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        make(draft := CACHE / f"{name}.{os.getpid()}.{threading.get_ident()}")
        draft.replace(path)
    return path


@cache
def _library():
    sources = b"".join(path.read_bytes() for path in sorted(SOURCE.parent.glob("*.[ch]")))
    name = hashlib.sha256(sources + platform.node().encode()).hexdigest()
    command = ["cc", *_FLAGS.split(), SOURCE, "-lm", "-o"]
    return ctypes.CDLL(
        cached(f"{name}.so", lambda out: subprocess.run([*command, out], check=True))
    )


def run(program, grid, block, arguments, extents=None):
    """Returns the fault if there is one, and the counts.

    ``arguments`` has the address of each parameter's value. Given ``extents``, the ranges of
    addresses that the kernel may reach, each access is checked.
    """
    parameters = np.zeros(program.sizes["parameter"] + 16, np.uint8)
    for number, (offset, size) in enumerate(program.parameters):
        ctypes.memmove(parameters.ctypes.data + offset, arguments[number], size)
    constants = np.array([pair[::-1] for pair in program.constants.items()], np.uint64)
    own = [np.lib.array_utils.byte_bounds(array) for array in program.data]
    reachable = np.array(_merged([*(extents or ()), *own]), np.uint64)
    launch = Launch(
        *(array.ctypes.data for array in (program.steps, constants, reachable, parameters)),
        entry=program.entry,
        n_registers=program.n_registers,
        n_constants=len(constants),
        n_extents=len(reachable),
        parameter_bytes=len(parameters),
        local_bytes=program.sizes["local"],
        shared_bytes=program.sizes["shared"],
        grid=grid,
        block=block,
        is_checked=extents is not None,
        seed=next(_seeds),
    )
    with _ONE_AT_A_TIME:
        _library().run(ctypes.byref(launch))
    return launch.fault.decode(), Counter({name: getattr(launch, name) for name in COUNTS.split()})


def _merged(extents):
    """Views that overlap must share the record of their accesses."""
    merged = []
    for start, end in sorted(extents):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged
