"""``gpu-dfrb measures``."""

from argparse import Namespace

from gpu_dfrb.engine.catalogue import MEASURES
from gpu_dfrb.results.formatting import align


def run(options: Namespace) -> int:
    rows = [("measure", "needs", "better", "ranked by", "exact", "several labels", "meaning")]
    for name, measure in MEASURES.items():
        better = "higher" if measure.greater_is_better else "lower"
        exact, several = (
            "yes" if flag else "no"
            for flag in (measure.exact, measure.several_labels or measure.overlaps)
        )
        rows.append(
            (name, measure.family, better, measure.ranked_by(), exact, several, measure.summary)
        )
    print(align(rows, len(rows[0])))
    return 0
