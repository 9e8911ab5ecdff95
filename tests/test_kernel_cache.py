"""Compiled kernels are reused, never when stale, and suit any processor."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import dfrb_kernels


def test_the_cache_follows_edits_and_may_be_damaged_or_unwritable(tmp_path):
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
    for suffix in ("nbc", "nbi"):
        for path in copy.rglob(f"*.{suffix}"):
            path.write_bytes(path.read_bytes()[:40])
        assert run() == (first, True) and run() == (first, False)
    for path in copy.rglob("*.nbi"):  # Its folder can be written, and the file itself cannot.
        path.unlink()
        path.mkdir()
    assert run() == (first, True)
    helper = copy / "scalar" / "bijection.py"
    helper.write_text(helper.read_text().replace("0x85EBCA6B", "0x85EBCA6D"))
    edited, compiled = run()
    assert compiled and edited != first
    for package in ("cpu", "."):  # A file in the way stops even root from writing there.
        shutil.rmtree(copy / package / "__pycache__", ignore_errors=True)
        (copy / package / "__pycache__").touch()
    assert run(HOME=str(helper), XDG_CACHE_HOME=str(helper))[0] == edited


def test_numba_may_be_switched_off():
    call = "d.evaluate([0, 1] * 1500, [0, 1, 2] * 1000, n_shuffles=5000, method='shuffle')"
    code = f"import gpu_dfrb as d; print({call}.run.backend)"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"numpy\n"


_AS_ON_OTHER_PROCESSORS = """
import numpy as np
from scipy.spatial.distance import pdist
from dfrb_kernels.cpu import match_sums, row_sums, vectors
from workloads import embeddings, scores, zipf_labels

match_sums.has_avx512 = row_sums.has_avx512 = lambda context: not vectors.has_avx512(context)
rows, labels = embeddings(200, 70), zipf_labels(200, 9, 1)
for data in ({"X": rows}, {"distances": pdist(rows), "measures": "pseudo_f"}):
    found, expected = (scores(None, labels, backend=b, **data) for b in ("cpu", "numpy"))
    np.testing.assert_allclose(found, expected, 1e-11)
"""


def test_the_vector_code_for_other_processors_gives_the_same_scores(tmp_path):
    """With a cache of its own, which must not serve the other tests."""
    paths = os.pathsep.join(sys.path)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": paths}
    done = subprocess.run(
        [sys.executable, "-c", _AS_ON_OTHER_PROCESSORS], env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert b"Compiling" in done.stderr
