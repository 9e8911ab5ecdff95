"""A stand-in for the GPU: it simulates launches, and compiles what was launched."""

import re
import threading
from contextlib import ExitStack, nullcontext
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace
from unittest.mock import patch

import cupy
import numpy as np
from cuda.bindings import nvjitlink
from numba.cuda.dispatcher import CUDADispatcher, _Kernel
from numba.cuda.simulator.kernel import FakeCUDAKernel
from scipy import sparse

from benchmarks.gpu import Gpu
from dfrb_kernels import cuda, serial

_ATOMIC = threading.Lock()


def _hidden(value):
    """Operands as NumPy's. CuPy takes no host array, or list, among device arrays."""
    if isinstance(value, DeviceArray):
        return value.hidden
    assert not isinstance(value, np.ndarray), "a host array among device arrays"
    if isinstance(value, dict):
        return {name: _hidden(one) for name, one in value.items()}
    return type(value)(map(_hidden, value)) if isinstance(value, tuple | list) else value


def _wrapped(value):
    if isinstance(value, tuple):
        return tuple(map(_wrapped, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _on_device(function):
    return lambda *args, **kwargs: _wrapped(function(*_hidden(args), **_hidden(kwargs)))


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    """Has only what CuPy's arrays have, and never turns into a host array unasked."""

    def __init__(self, array):
        self.hidden = array

    def __array__(self, *args, **kwargs):
        raise TypeError("implicit copy to the host")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        assert method == "__call__"
        return _on_device(ufunc)(*args, **kwargs)

    def __getattr__(self, name):
        if name.startswith("_") or name == "tolist" or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        value = getattr(self.hidden, name)
        if callable(value):
            return _on_device(value)
        return DeviceArray(value) if isinstance(value, np.ndarray) else value

    def __getitem__(self, index):
        return _wrapped(self.hidden[_hidden(index)])

    def __setitem__(self, index, value):
        self.hidden[_hidden(index)] = _hidden(value)

    def __len__(self):
        return len(self.hidden)

    def __bool__(self):
        return bool(self.hidden)

    def __int__(self):
        return int(self.hidden)

    def __float__(self):
        return float(self.hidden)

    def __dlpack_device__(self):
        return 2, 0


class ArrayModule:
    """NumPy's functions under the names that CuPy has too."""

    def __getattr__(self, name):
        assert hasattr(cupy, name), f"CuPy has no {name}"
        return _on_device(getattr(np, name))

    def empty(self, shape, dtype=float):
        return DeviceArray(np.full(shape, 12345, dtype))

    def bincount(self, codes, **options):
        assert len(codes), "CuPy's bincount takes the maximum, which an empty array lacks"
        return _on_device(np.bincount)(codes, **options)


class DeviceCsr:
    """The part of cupyx.scipy.sparse.csr_matrix that the product uses."""

    def __init__(self, arrays, shape):
        assert all(isinstance(array, DeviceArray) for array in arrays)
        (self.data, self.indices, self.indptr), self.shape = arrays, shape
        self.nnz = len(self.data)

    def tocsr(self):
        return self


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
        assert argument.size, "empty arrays have no address on a device"
        assert argument.hidden.flags.c_contiguous
        return argument.hidden.view(kind)
    if isinstance(argument, tuple):
        return argument._make(_unwrap(field, kind) for field in argument)
    assert isinstance(argument, (int, float, np.generic)), (
        "a host array would be copied each launch"
    )
    return argument


def _atomically(launch):
    """The simulator runs the shared loops as plain Python on real threads, so lock updates."""

    def locked(plain):
        def update(*args):
            with _ATOMIC:
                plain(*args)

        return update

    with ExitStack() as stack:
        for found in iter_modules(serial.__path__, "dfrb_kernels.serial."):
            module = import_module(found.name)
            for name in {"add_at", "raise_at"} & set(vars(module)):
                stack.enter_context(patch.object(module, name, locked(getattr(module, name))))
        launch()


class SimulatedDevice:
    name = "simulator"
    xp = ArrayModule()
    block_threads = 4
    resident_threads = 16
    simulates = True
    launched = set()
    transfers = []

    def __init__(self, number=None):
        self.number = number or 0

    def selected(self):
        return nullcontext()

    def free_bytes(self):
        return 2**26

    def upload(self, array):
        if isinstance(array, DeviceArray):
            return DeviceArray(np.ascontiguousarray(array.hidden))
        self.transfers.append(("upload", array.shape))
        return DeviceArray(np.array(array, order="C"))

    def adopt(self, foreign):
        return foreign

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
        _atomically(FakeCUDAKernel(run, False)[n_blocks, self.block_threads])


class SimulatedGpu(Gpu):
    """For the scripts. Their CuPy peers run on NumPy and SciPy."""

    def __init__(self):
        self.peer_modules, self.name = (np, sparse), "simulator"
        self.array, self.wait = SimulatedDevice().upload, lambda: None
        self.csr, self.xp = DeviceCsr, SimulatedDevice.xp

    def for_peer(self, matrix):
        return matrix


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
