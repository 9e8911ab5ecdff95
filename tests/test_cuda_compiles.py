"""Compile every signature that the tests launched, for an old card and a new one."""

import re

import pytest

from gpu_dfrb.engine import selfcheck


@pytest.mark.parametrize("capability", [(7, 5), (9, 0)])
def test_launched_signatures_compile(gpu, capability):
    from numba.cuda.serialize import dumps

    from simulated_gpu import all_kernels, assembler_report, build

    if {kernel for kernel, _ in gpu.launched} != all_kernels():
        assert selfcheck.find_fault("cuda") is None
    assert {kernel for kernel, _ in gpu.launched} == all_kernels()
    for kernel, signature in gpu.launched:
        name = kernel.py_func.__name__
        built, ptx, cubin = build(kernel, signature, capability)
        assert cubin.startswith(b"\x7fELF"), name
        assert dumps(built._reduce_states()), f"{name} cannot be cached"
        report = assembler_report(ptx)
        assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}, f"{name}: {report}"
        assert int(re.search(r"(\d+) bytes smem", report)[1]) <= 48 * 1024, name
        assert int(re.search(r"used (\d+) registers", report)[1]) * 256 <= 65_536, name
        # A product that is not rounded on its own could change a draw's last bit.
        if not kernel.py_func.__module__.endswith(("centroid_sums", "weighing")):
            assert not re.search(r"fma\.\w+\.f64|mul\.f64", ptx), name
