"""Each module yields rows that time gpu_dfrb beside the fastest alternative known."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: str = ""
