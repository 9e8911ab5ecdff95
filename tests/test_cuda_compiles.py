"""Compile every signature that the tests launched, for an old card and a new one."""

import re

import pytest

from gpu_dfrb.engine import selfcheck
from running_support import all_kernels


@pytest.mark.parametrize("capability", [(7, 5), (9, 0)])
def test_launched_signatures_compile(gpu, capability):
    from numba.cuda.serialize import dumps

    from emulator.assembling import build, resources

    assert selfcheck.find_fault("cuda") is None
    assert {kernel for kernel, _ in gpu.signatures} == all_kernels()
    for kernel, signature in gpu.signatures:
        name = kernel.py_func.__name__
        built, ptx = build(kernel, signature, capability)
        assert dumps(built._reduce_states()), f"{name} cannot be cached"
        used = resources(ptx)
        assert used.spilled_bytes == 0 and used.shared_bytes <= 48 * 1024, (name, used)
        assert used.registers * 256 <= 65_536, (name, used)
        # A product that is not rounded on its own could change a draw's last bit.
        if not kernel.py_func.__module__.endswith(("_sums", "weighing")):
            assert not re.search(r"fma\.\w+\.f64|mul\.f64", ptx), name
