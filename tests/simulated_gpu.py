"""A stand-in for the GPU: it simulates launches, and compiles what was launched."""

import re
import threading
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from cuda.bindings import nvjitlink
from numba.cuda.dispatcher import CUDADispatcher, _Kernel
from numba.cuda.simulator.kernel import FakeCUDAKernel

from dfrb_kernels import cuda
from dfrb_kernels.serial import folding

_ATOMIC = threading.Lock()


class DeviceArray:
    """Has a shape and nothing else, so host code cannot read or compute on it by mistake."""

    __array_ufunc__ = None

    def __init__(self, array):
        assert array.size, "empty arrays have no address on a device"
        self.hidden, self.shape = array, array.shape

    def __array__(self, *args, **kwargs):
        raise TypeError("implicit copy to the host")


class Checked(np.ndarray):
    """Refuses negative indices, which the simulator would wrap."""

    def _check(self, index):
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, slice):
                assert (part.start or 0) >= 0 and (part.stop or 0) >= 0
            else:
                assert part >= 0, f"index {index}"

    def __getitem__(self, index):
        self._check(index)
        return super().__getitem__(index)

    def __setitem__(self, index, value):
        self._check(index)
        super().__setitem__(index, value)


def _unwrap(argument, kind):
    if isinstance(argument, DeviceArray):
        return argument.hidden.view(kind)
    if isinstance(argument, tuple):
        return argument._make(_unwrap(field, kind) for field in argument)
    assert isinstance(argument, (int, float, np.generic)), (
        "a host array would be copied each launch"
    )
    return argument


def _atomically(function):
    def locked(*args):
        with _ATOMIC:
            function(*args)

    return locked


class SimulatedDevice:
    name = "simulator"
    block_threads = 4
    resident_threads = 16
    simulates = True
    launched = set()
    transfers = []

    def spare_bytes(self):
        return 2**20

    def upload(self, array):
        self.transfers.append(("upload", array.shape))
        return DeviceArray(np.array(array, order="C"))

    def zeros(self, shape, dtype):
        return DeviceArray(np.zeros(shape, dtype))

    def repeat_rows(self, row, n_rows):
        assert row.shape[0] == 1
        return DeviceArray(row.hidden.repeat(n_rows, axis=0))

    def download(self, array):
        self.transfers.append(("download", array.shape))
        return array.hidden.copy()

    def launch(self, kernel, n_blocks, *arguments):
        assert 0 < n_blocks < 2**31
        signature = tuple(kernel.typeof_pyval(_unwrap(a, np.ndarray)) for a in arguments)
        self.launched.add((kernel, signature))
        if not self.simulates:
            return
        checked = [_unwrap(argument, Checked) for argument in arguments]
        # Bound in a closure, because the simulator would copy arrays passed as arguments.
        body = kernel.py_func
        run = type(body)(_call.__code__, body.__globals__, argdefs=(body, checked))
        with (
            patch.object(folding, "add_at", _atomically(folding.add_at)),
            patch.object(folding, "raise_at", _atomically(folding.raise_at)),
        ):
            FakeCUDAKernel(run, False)[n_blocks, self.block_threads]()


def _call(body, arguments):
    body(*arguments)


def all_kernels():
    modules = (import_module(m.name) for m in iter_modules(cuda.__path__, "dfrb_kernels.cuda."))
    return {v for module in modules for v in vars(module).values() if isinstance(v, CUDADispatcher)}


def build(kernel, signature, capability):
    """Compile as a launch on such a card would, and return the kernel."""
    device = SimpleNamespace(compute_capability=capability)
    with (
        patch("numba.cuda.dispatcher.get_current_device", lambda: device),
        patch("numba.cuda.codegen.devices.get_context", lambda: SimpleNamespace(device=device)),
    ):
        built = _Kernel(kernel.py_func, signature, **kernel.targetoptions)
        return built, built.library.get_asm_str(), built.library.get_cubin().code


def assembler_report(ptx):
    """Registers, spills and shared memory, as ptxas reports them."""
    target = re.search(r"\.target (\w+)", ptx)[1]
    options = [f"-arch={target}", "-Xptxas=-v", "-verbose", "-no-cache"]
    linker, data = nvjitlink.create(len(options), options), ptx.encode()
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, data, len(data), "kernel.ptx")
    nvjitlink.complete(linker)
    log = bytearray(nvjitlink.get_info_log_size(linker))
    nvjitlink.get_info_log(linker, log)
    nvjitlink.destroy(linker)
    return log.decode()
