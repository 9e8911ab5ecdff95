"""What the emulator changes in CuPy and numba-cuda themselves."""

import hashlib
from functools import cache

import numpy as np

from emulator import driver, libraries, ptx, running
from emulator.program import Program


class KernelFault(AssertionError):
    """A race, a stray access or the like. It is no error that a real card would raise."""


def optimised_ptx(library):
    """What link-time optimisation hands to the assembler, and so what a launch runs."""
    name = hashlib.sha256(bytes(library.get_cubin().code)).hexdigest()
    write = lambda out: out.write_text(library.get_lto_ptx().strip("\0"))  # noqa: E731
    return running.cached(f"{name}.ptx", write).read_text()


@cache
def _loaded(library):
    text = optimised_ptx(library)
    return text, Program(ptx.parse(text), library._entry_name)


def _extents(argument):
    if isinstance(argument, tuple | list):
        return [extent for part in argument for extent in _extents(part)]
    if not (described := getattr(argument, "__cuda_array_interface__", None)):
        return []
    address, shape = described["data"][0], described["shape"]
    width = np.dtype(described["typestr"]).itemsize
    if not all(shape):
        return []
    if not described["strides"]:
        return [(address, address + width * int(np.prod(shape)))]
    spans = [(side - 1) * stride for side, stride in zip(shape, described["strides"], strict=True)]
    return [
        (address + sum(min(n, 0) for n in spans), address + sum(max(n, 0) for n in spans) + width)
    ]


def install():
    import cupy
    import cupy_backends.cuda.libs.cublas  # By name, so that CuPy does not look for the libraries.
    import cupy_backends.cuda.libs.cusparse  # noqa: F401
    from numba.cuda.cudadrv.driver import driver as numba_driver
    from numba.cuda.dispatcher import _Kernel

    cupy.cuda.thrust.sort, cupy.cuda.thrust.argsort = libraries.sort, libraries.argsort
    # It would look for the driver's library, which it then never calls.
    numba_driver.lib, numba_driver.is_initialized = object(), False
    numba_driver.initialization_error = None
    launch = _Kernel.launch

    def checked_launch(kernel, arguments, *shape):
        name, faults = kernel._codelibrary.name.rpartition("_")[0], driver.MACHINE.faults
        extents, n_faults = _extents(arguments), len(faults)
        if {driver.MACHINE.card_of(start) for start, _ in extents} - {driver.current_card()}:
            faults.append(f"{name}: an array that is not on the current card")
            raise KernelFault(faults[-1])
        driver.THREAD.numba_launch = name, *_loaded(kernel._codelibrary), extents
        try:
            launch(kernel, arguments, *shape)
        except Exception as error:
            if len(faults) > n_faults:
                raise KernelFault(faults[-1]) from error
            raise
        finally:
            driver.THREAD.numba_launch = None

    _Kernel.launch = checked_launch
