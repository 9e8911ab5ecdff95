"""``gpu-dfrb measures``."""

import shutil
import sys
import textwrap
from argparse import Namespace

from gpu_dfrb.engine.catalogue import MEASURES
from gpu_dfrb.results.formatting import align


def run(options: Namespace) -> int:
    rows = [("measure", "needs", "better", "ranked by", "exact", "several labels", "meaning")]
    for name, measure in MEASURES.items():
        better = "higher" if measure.greater_is_better else "lower"
        exact = "yes" if measure.exact else "no"
        several = "yes" if measure.several_labels or measure.overlaps else "no"
        rows.append(
            (name, measure.family, better, measure.ranked_by(), exact, several, measure.summary)
        )
    lines, width = align(rows, len(rows[0])).split("\n"), shutil.get_terminal_size().columns
    if sys.stdout.isatty() and max(map(len, lines)) > width:
        lines = align([row[:-1] for row in rows], len(rows[0])).split("\n")
        for number, row in enumerate(rows[1:], 1):
            lines[number] += "\n" + textwrap.indent(textwrap.fill(row[-1], width - 4), "    ")
    print("\n".join(lines))
    return 0
