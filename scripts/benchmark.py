"""Time gpu_dfrb beside the fastest alternatives, in one run. Needs the extra ``bench``."""

import argparse
import os
import platform
from importlib import import_module, metadata

from benchmarks.report import print_rows
from gpu_dfrb import backends
from gpu_dfrb.engine import selfcheck
from workloads import ROOT, run_python

SUITES = (
    "headline",
    "single_scores",
    "shapes",
    "matrices",
    "pairs",
    "structure",
    "families",
    "analyses",
    "files",
    "commands",
    "rival_scripts",
    "scale",
    "choices",
    "gpu",
    "counts",
    "slow_card",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"from {', '.join(SUITES)} (default: all)")
    suites = parser.parse_args().suites or SUITES
    if unknown := set(suites) - set(SUITES):
        parser.error(f"unknown suites: {', '.join(sorted(unknown))}")
    versions = (
        f"{p} {metadata.version(p)}" for p in ("numpy", "scipy", "numba", "pandas", "scikit-learn")
    )
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {', '.join(versions)}")
    selfcheck.find_fault("cpu")  # Compiles the kernels, since a long first run is not repeated.
    for suite in suites:
        print(f"\n## {suite}\n")
        if suite == "gpu" and (reason := backends.obstacle("cuda")):
            print(f"Not measured: {reason}.")
        elif suite in ("counts", "slow_card"):
            # The emulator must be in place before CuPy is imported.
            paths = os.pathsep.join(str(ROOT / folder) for folder in ("tests", "scripts"))
            print(
                run_python(
                    "-m", "emulator", ROOT / f"scripts/benchmarks/{suite}.py", PYTHONPATH=paths
                )
            )
        else:
            print_rows(import_module(f"benchmarks.{suite}").rows())


if __name__ == "__main__":
    main()
