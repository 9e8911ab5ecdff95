"""Print Markdown tables, a line at a time as the figures arrive."""

from collections.abc import Iterable

from benchmarks import Row
from workloads import show_time


def print_line(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_headings(*headings: str) -> None:
    print_line(*headings)
    print_line(*["---"] * len(headings))


def print_rows(rows: Iterable[Row]) -> None:
    print_headings("Work", "gpu_dfrb", "Peer", "Peer's time", "Ratio")
    for row in rows:
        theirs = ratio = ""
        if row.theirs is not None:
            theirs, ratio = show_time(row.theirs), f"{row.theirs / row.ours:,.1f}x"
        print_line(row.work, show_time(row.ours), row.peer, theirs, ratio)
