"""``gpu-dfrb measures``."""

from argparse import Namespace

from gpu_dfrb.formatting import align
from gpu_dfrb.measures import MEASURES


def run(options: Namespace) -> int:
    rows = [("measure", "better", "several labels", "meaning")]
    for name, measure in MEASURES.items():
        better = "higher" if measure.greater_is_better else "lower"
        rows.append((name, better, "yes" if measure.several_labels else "no", measure.summary))
    print(align(rows, len(rows[0])))
    return 0
