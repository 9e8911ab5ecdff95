"""Compile a kernel for any card, and ask NVIDIA's assembler what it would use. Needs no driver."""

import re
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from cuda.bindings import nvjitlink


class Resources(NamedTuple):
    registers: int
    spilled_bytes: int
    """By the kernel itself, and not by a function that it calls."""
    shared_bytes: int


def build(kernel, signature, capability):
    """As a launch on such a card would. Returns the kernel and its PTX after optimisation."""
    from numba.cuda.dispatcher import _Kernel

    card = SimpleNamespace(compute_capability=capability)
    with (
        patch("numba.cuda.dispatcher.get_current_device", lambda: card),
        patch("numba.cuda.codegen.devices.get_context", lambda: SimpleNamespace(device=card)),
    ):
        built = _Kernel(kernel.py_func, signature, **kernel.targetoptions)
        return built, built.library.get_lto_ptx().strip("\0")


def resources(ptx):
    target = re.search(r"\.target (\w+)", ptx)[1]
    options = [f"-arch={target}", "-Xptxas=-v", "-verbose", "-no-cache"]
    linker, data = nvjitlink.create(len(options), options), ptx.encode()
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, data, len(data), "kernel.ptx")
    nvjitlink.complete(linker)
    log = bytearray(nvjitlink.get_info_log_size(linker))
    nvjitlink.get_info_log(linker, log)
    nvjitlink.destroy(linker)
    report = log.decode().partition("Compiling entry function")[2]
    figures = (r"used (\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes smem")
    return Resources(*(int(re.search(one, report)[1]) for one in figures))
