"""Compiled kernels are reused, and never when stale."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import dfrb_kernels


def test_the_cache_follows_edits_and_may_be_unwritable(tmp_path):
    copy = shutil.copytree(
        Path(dfrb_kernels.__file__).parent,
        tmp_path / "dfrb_kernels",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    code = "import gpu_dfrb as d; print(d.shuffles(range(30), n_shuffles=1, backend='cpu'))"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run(**more):
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=tmp_path,
            env=environment | more,
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout, "Compiling" in done.stderr

    first, compiled = run()
    assert compiled and run() == (first, False)
    helper = copy / "scalar" / "bijection.py"
    helper.write_text(helper.read_text().replace("0x85EBCA6B", "0x85EBCA6D"))
    edited, compiled = run()
    assert compiled and edited != first
    for package in ("cpu", "."):  # A file in the way stops even root from writing there.
        shutil.rmtree(copy / package / "__pycache__", ignore_errors=True)
        (copy / package / "__pycache__").touch()
    assert run(HOME=str(helper), XDG_CACHE_HOME=str(helper))[0] == edited
