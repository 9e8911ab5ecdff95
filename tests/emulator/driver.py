"""The functions of CUDA's driver, runtime and cuBLAS that CuPy and numba-cuda call.

Each takes the place of an entry in cuda-bindings' tables. Device memory is the host's. A parameter
is annotated with its C type, and one that is not is a pointer or a size.
"""

import atexit
import ctypes
import inspect
import os
import re
import threading
import traceback
from collections import Counter
from ctypes import POINTER, c_char_p, c_int, c_uint32, c_uint64
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from emulator import ptx, running
from emulator.program import Program

IntOut, WordOut = POINTER(c_int), POINTER(c_uint64)
INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALISED, UNKNOWN = 1, 2, 3, 999
_ERROR_NAMES = {OUT_OF_MEMORY: b"out of memory", NOT_INITIALISED: b"initialization error"}
_FIRST_CONTEXT, _VERSION = 0x100, 13050
_POISONED_BYTES = 2**22


class Launched(NamedTuple):
    kernel: str
    n_blocks: int
    counts: Counter
    ptx: str


@dataclass
class Machine:
    """Two cards, by default the size of an RTX 4090. Tests may change any field."""

    n_cards: int = 2
    capability: tuple[int, int] = (8, 9)
    n_multiprocessors: int = 128
    memory: int = 24 * 2**30
    """Of each card."""
    pinned_bytes: int = 0
    """Ever asked for."""
    allocations: dict = field(default_factory=dict)
    """From an address to its card and its bytes."""
    launches: list[Launched] = field(default_factory=list)
    """Of Numba's kernels."""
    faults: list[str] = field(default_factory=list)
    is_installed: bool = False
    has_started: bool = False
    is_forked: bool = False
    is_closed: bool = False

    def used(self, card):
        return sum(size for own, size in list(self.allocations.values()) if own == card)

    def card_of(self, address):
        for start, (card, size) in list(self.allocations.items()):
            if start <= address < start + size:
                return card
        return None


class _PerThread(threading.local):
    def __init__(self):
        self.contexts = [0]
        self.numba_launch = None
        """The name, PTX, program and arrays' extents of the Numba kernel that is being launched."""


MACHINE, THREAD = Machine(), _PerThread()
_FUNCTIONS, _OBJECTS = {}, []
_libc = ctypes.CDLL(None)
_libc.aligned_alloc.restype = c_uint64


def serves(names):
    def register(function):
        _FUNCTIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def handle_of(thing):
    _OBJECTS.append(thing)
    return 16 * len(_OBJECTS)


def object_of(handle):
    return _OBJECTS[handle // 16 - 1]


def current_card():
    return max(THREAD.contexts[-1] - _FIRST_CONTEXT, 0)


def _start():
    """The runtime makes a context when one is first needed."""
    MACHINE.has_started = True
    THREAD.contexts[-1] = THREAD.contexts[-1] or _FIRST_CONTEXT


@serves(
    "cuInit cuDeviceGetUuid cuDevicePrimaryCtxRelease cuModuleUnload cuLibraryUnload "
    "cuCtxSynchronize cuStreamSynchronize cudaDeviceSynchronize cudaStreamSynchronize "
    "cudaStreamDestroy cudaStreamWaitEvent cudaEventRecord cudaEventQuery cudaEventSynchronize "
    "cudaEventDestroy cudaGetLastError cudaFreeHost cublasSetStream cublasSetMathMode "
    "cublasDestroy cusparseDestroyMatDescr"
)
def do_nothing():
    """Work is finished when its call returns."""


@serves(
    "cuEventCreate cudaEventCreate cudaEventCreateWithFlags cudaStreamCreate "
    "cudaStreamCreateWithFlags cudaStreamCreateWithPriority cublasCreate cusparseCreateMatDescr"
)
def create(out: WordOut):
    out[0] = handle_of(None)


@serves("cudaStreamIsCapturing cudaStreamGetFlags")
def give_no_flags(stream, out: IntOut):
    out[0] = 0


@serves("cudaDeviceCanAccessPeer cuKernelGetAttribute")
def give_zero(out: IntOut):
    out[0] = 0


@serves("cuFuncGetAttribute")
def give_most_threads(out: IntOut):
    out[0] = 1024


@serves("cuDriverGetVersion cudaDriverGetVersion cudaRuntimeGetVersion getLocalRuntimeVersion")
def give_version(out: IntOut):
    out[0] = _VERSION


@serves("cudaGetErrorName cudaGetErrorString")
@cache
def error_name(code: c_int):
    text = ctypes.create_string_buffer(_ERROR_NAMES.get(code, b"unknown error"))
    _OBJECTS.append(text)
    return ctypes.addressof(text)


@serves("cuGetErrorName cuGetErrorString")
def give_error_name(code: c_int, out: WordOut):
    out[0] = error_name(code)


# Cards and contexts


@serves("cuDeviceGetCount cudaGetDeviceCount")
def count_cards(out: IntOut):
    MACHINE.has_started, out[0] = True, MACHINE.n_cards


@serves("cuDeviceGet")
def give_card(out: IntOut, number: c_int):
    out[0] = number


@serves("cuDeviceGetName")
def give_name(out):
    ctypes.memmove(out, b"Emulated card\0", 14)


@serves("cuDeviceGetAttribute cudaDeviceGetAttribute")
def give_attribute(out: IntOut, attribute: c_int):
    from cuda.bindings.driver import CUdevice_attribute

    out[0] = {
        "MAX_THREADS_PER_BLOCK": 1024,
        "MAX_BLOCK_DIM_X": 1024,
        "MAX_GRID_DIM_X": 2**31 - 1,
        "MAX_SHARED_MEMORY_PER_BLOCK": 48 * 1024,
        "WARP_SIZE": 32,
        "UNIFIED_ADDRESSING": 1,
        "MEMORY_POOLS_SUPPORTED": 1,
        "MULTIPROCESSOR_COUNT": MACHINE.n_multiprocessors,
        "MAX_THREADS_PER_MULTIPROCESSOR": 1536,
        "COMPUTE_CAPABILITY_MAJOR": MACHINE.capability[0],
        "COMPUTE_CAPABILITY_MINOR": MACHINE.capability[1],
    }.get(CUdevice_attribute(attribute).name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 0)


@serves("cudaGetDeviceProperties")
def give_properties(out):
    from cuda.bindings.runtime import cudaDeviceProp

    ctypes.memset(out, 0, 1000)
    give_name(out)
    card = cudaDeviceProp(out)
    card.warpSize, card.maxThreadsPerBlock, card.maxThreadsPerMultiProcessor = 32, 1024, 1536
    card.multiProcessorCount = MACHINE.n_multiprocessors
    card.major, card.minor = MACHINE.capability


@serves("cuCtxGetDevice cudaGetDevice")
def give_current_card(out: IntOut):
    out[0] = current_card()


@serves("cudaSetDevice")
def choose_card(number: c_int):
    THREAD.contexts[-1] = _FIRST_CONTEXT + number


@serves("cuDevicePrimaryCtxRetain")
def give_context(out: WordOut, card: c_int):
    out[0] = _FIRST_CONTEXT + card


@serves("cuStreamGetCtx")
def give_context_of(stream, out: WordOut):
    out[0] = _FIRST_CONTEXT + current_card()


@serves("cuCtxGetCurrent")
def give_current_context(out: WordOut):
    out[0] = THREAD.contexts[-1]


@serves("cuCtxSetCurrent")
def set_context(context):
    THREAD.contexts[-1] = context


@serves("cuCtxPushCurrent")
def push_context(context):
    THREAD.contexts.append(context)


@serves("cuCtxPopCurrent")
def pop_context(out: WordOut):
    context = THREAD.contexts.pop()
    THREAD.contexts = THREAD.contexts or [0]
    if out:
        out[0] = context


# Memory


def _host_bytes(size):
    return _libc.aligned_alloc(c_uint64(512), c_uint64(size // 512 * 512 + 1024))


@serves("cudaMalloc")
def allocate(out: WordOut, size):
    _start()
    if MACHINE.used(current_card()) + size > MACHINE.memory:
        return OUT_OF_MEMORY
    out[0] = _host_bytes(size)
    ctypes.memset(out[0], 0xAB, min(size, _POISONED_BYTES))
    MACHINE.allocations[out[0]] = current_card(), size
    return None


@serves("cudaFree")
def free(address):
    _start()
    if MACHINE.allocations.pop(address, None):
        _libc.free(c_uint64(address))


@serves("cudaHostAlloc")
def pin(out: WordOut, size):
    MACHINE.pinned_bytes += size
    out[0] = _host_bytes(size)


@serves("cuMemGetInfo cudaMemGetInfo")
def give_free_bytes(free: WordOut, total: WordOut):
    _start()
    if not MACHINE.memory:  # There is no room even for a context.
        return OUT_OF_MEMORY
    free[0], total[0] = max(MACHINE.memory - MACHINE.used(current_card()), 0), MACHINE.memory
    return None


@serves("cudaMemcpy cudaMemcpyAsync")
def copy(to, source, size):
    ctypes.memmove(to, source, size)


@serves("cudaMemcpyPeer cudaMemcpyPeerAsync")
def copy_between_cards(to, to_card, source, source_card, size):
    ctypes.memmove(to, source, size)


@serves("cudaMemset cudaMemsetAsync")
def fill(address, value: c_int, size):
    ctypes.memset(address, value, size)


@serves("cudaPointerGetAttributes")
def describe_pointer(out, address):
    card = MACHINE.card_of(address)
    (c_int * 2).from_address(out)[:] = (0, 0) if card is None else (2, card)
    (c_uint64 * 2).from_address(out + 8)[:] = address, 0


# Kernels


@serves("cuModuleLoadData cuLibraryLoadData")
def load_module(out: WordOut, image: c_char_p):
    """CuPy is set to give PTX. Numba gives machine code, whose PTX comes with each launch."""
    out[0] = handle_of(None if image.startswith(b"\x7fELF") else ptx.parse(image.decode()))


@serves("cuModuleGetFunction cuLibraryGetKernel")
def find_kernel(out: WordOut, module, name: c_char_p):
    parsed = object_of(module)
    out[0] = handle_of(parsed and Program(parsed, name.decode()))


@serves("cuKernelGetFunction")
def give_function(out: WordOut, kernel):
    out[0] = kernel


@serves("cuLaunchKernel")
def launch(kernel, x, y, z, width, height, depth, shared_bytes, stream, arguments: WordOut):
    grid, block = (tuple(n % 2**32 for n in sides) for sides in ((x, y, z), (width, height, depth)))
    if 0 in grid or not 0 < np.prod(block) <= 1024:
        return INVALID_VALUE
    of_cupy = "a kernel of CuPy's", "", object_of(kernel), None
    name, text, program, extents = THREAD.numba_launch or of_cupy
    fault, counts = running.run(program, grid, block, arguments, extents)
    if extents is not None:
        MACHINE.launches.append(Launched(name, grid[0], counts, text))
    if fault:
        MACHINE.faults.append(f"{name}: {fault}")
    return UNKNOWN if fault else None


@serves("cuLaunchKernelEx")
def launch_as_configured(configuration: POINTER(c_uint32), kernel, arguments: WordOut):
    return launch(kernel, *configuration[:7], 0, arguments)


# Taking their places


def _callback(name):
    function = _FUNCTIONS.get(name)
    parameters = inspect.signature(function).parameters.values() if function else ()
    types = [c_uint64 if one.annotation is one.empty else one.annotation for one in parameters]
    machine, is_about_errors = MACHINE, "Error" in name

    def call(*arguments):
        if machine.is_closed:  # Python is shutting down, and frees what is left.
            return 0
        if machine.is_forked and not is_about_errors:
            return NOT_INITIALISED
        try:
            return function(*arguments) or 0
        except Exception:
            machine.faults.append(traceback.format_exc() if function else f"{name} is not emulated")
            return UNKNOWN

    callback = ctypes.CFUNCTYPE(c_uint64, *types)(call)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))  # It is called to the very end.
    return ctypes.cast(callback, ctypes.c_void_p)


def _after_fork():
    MACHINE.is_forked = MACHINE.has_started


def install():
    os.environ["CUPY_COMPILE_WITH_PTX"] = "1"
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB comes precompiled.
    os.environ["CUPY_CACHE_DIR"] = str(running.CACHE / "cupy")
    from cuda.bindings import cydriver, cyruntime
    from cuda.bindings._internal import driver as loader
    from nvmath.bindings import cycublas, cycusparse

    from emulator import libraries  # noqa: F401  It serves cuBLAS.

    for table in (cydriver, cyruntime, cycublas, cycusparse):
        for name, capsule in table.__pyx_capi__.items():
            ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(capsule), _callback(name))
    # cuda.core looks functions up here instead, under their versioned names.
    addresses = {name: _callback(name).value for name in cydriver.__pyx_capi__}
    versioned = (f"__{name}{version}" for name in addresses for version in ("", "_v2", "_v3"))
    table = {name: addresses[re.sub(r"^__|_v\d$", "", name)] for name in versioned}
    loader._inspect_function_pointers = lambda: table
    os.register_at_fork(after_in_child=_after_fork)
    atexit.register(setattr, MACHINE, "is_closed", True)
    MACHINE.is_installed = True
