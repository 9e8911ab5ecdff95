"""Print rows as a Markdown table, as they arrive."""

from collections.abc import Iterable

from benchmarks import Row
from workloads import show_time


def print_rows(rows: Iterable[Row]) -> None:
    print("| Work | gpu_dfrb | Peer | Peer's time | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    for row in rows:
        theirs = ratio = ""
        if row.theirs is not None:
            theirs, ratio = show_time(row.theirs), f"{row.theirs / row.ours:,.1f}x"
        cells = row.work, show_time(row.ours), row.peer, theirs, ratio
        print(f"| {' | '.join(cells)} |", flush=True)
