"""Whole processes, with compiled code in the cache unless the row says otherwise."""

import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import Row, label_peers, race
from workloads import DATA, INEX_CLUSTERS, INEX_TRUTH, run_python, seconds, zipf_pair

_command = partial(run_python, "-m", "gpu_dfrb")
_BY_LIBRARY = "import sys, numpy, gpu_dfrb; gpu_dfrb.evaluate(*map(numpy.load, sys.argv[1:]))"
_PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _seconds_to_stop(*arguments: object) -> float:
    process = subprocess.Popen(
        [sys.executable, "-m", "gpu_dfrb", *map(str, arguments)],
        stderr=subprocess.DEVNULL,
        # A background job inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    time.sleep(3)
    start = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.perf_counter() - start


def _peak_megabytes(*arguments: object) -> float:
    """Of a whole process, on Linux. A child begins at the peak of its parent, so that is small."""
    return int(run_python("-c", _PEAK_OF_CHILD, sys.executable, *arguments)) * 1024 / 1e6


def _massive_row(folder: str) -> Row:
    truth, found = Path(folder, "truth.npy"), Path(folder, "found.npy")
    for path, labels in zip((truth, found), zipf_pair(10**8, 1000, 100), strict=True):
        np.save(path, labels.astype(np.int32))
    ours, theirs = (
        ("-m", "gpu_dfrb", "score", found, "--truth", truth),
        ("-c", _BY_LIBRARY, truth, found),
    )
    return race(
        f"`score`, two `.npy` files of 10⁸ labels: {_peak_megabytes(*ours):,.0f} MB",
        partial(run_python, *ours),
        {f"our library: {_peak_megabytes(*theirs):,.0f} MB": partial(run_python, *theirs)},
    )


def rows() -> Iterator[Row]:
    yield Row("`--help`", seconds(partial(_command, "--help")))
    with tempfile.TemporaryDirectory() as folder:
        truth, found = Path(folder, "truth.txt"), Path(folder, "found.txt")
        for path, labels in zip((truth, found), zipf_pair(200, 5, 4), strict=True):
            np.savetxt(path, labels, "%d")
        importing = {
            "`import sklearn.metrics`": partial(run_python, "-c", "import sklearn.metrics")
        }
        yield race(
            "`score`, 200 items",
            partial(_command, "score", found, "--truth", truth),
            importing,
        )
        study = "study", "--items", 10**7, "--clusters", 10**6, "--classes", 10**6
        yield Row("Ctrl-C to exit", statistics.median(_seconds_to_stop(*study) for _ in range(5)))
        yield _massive_row(folder)
    if not DATA.exists():
        return
    inex = partial(_command, "score", INEX_CLUSTERS, "--truth", INEX_TRUTH, "--shuffles", 10_000)
    plain = partial(run_python, "-c", label_peers.PLAIN_SCRIPT, INEX_CLUSTERS, INEX_TRUTH)
    yield race(
        "`score`, INEX, 10,000 shuffles", inex, {"pandas + scikit-learn, no baseline": plain}
    )
    with tempfile.TemporaryDirectory() as empty_cache:
        start = time.perf_counter()
        inex(NUMBA_CACHE_DIR=empty_cache)
        yield Row("The same, the first time ever", time.perf_counter() - start)
    dlpfc = DATA / "dlpfc/metadata.tsv", "--truth-column", "layer_guess"
    every = [f"--columns={pattern}" for pattern in ("SNN_*", "*_PCA*", "*_UMAP*", "GraphBased")]
    classic4 = DATA / "classic4/classes.txt", "--matrix", DATA / "classic4/docbyterm.mat"
    cranfield = (
        DATA / "cranfield/clusterings.csv",
        "--columns=*",
        "--qrels",
        DATA / "cranfield/cranqrel.trec.txt",
    )
    for work, arguments in {
        "`score`, DLPFC, 46 clusterings": ("score", *dlpfc, *every),
        "`compare`, the same": ("compare", *dlpfc, *every),
        "`study`, the same": ("study", *dlpfc, *every),
        "`clusters`, one of them": ("clusters", *dlpfc, every[-1]),
        "`score`, Classic4, two weightings": (
            "score",
            *classic4,
            "--weighting=l:idf:l2",
            "--weighting=c",
        ),
        "`score`, banking77 from raw text": (
            "score",
            DATA / "banking77/train.csv",
            "--text-column=text",
            "--weighting=l:idf:l2",
        ),
        "`curve`, Cranfield": ("curve", *cranfield),
    }.items():
        yield Row(work, seconds(partial(_command, *arguments)))
