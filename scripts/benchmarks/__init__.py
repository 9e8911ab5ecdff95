"""Each module yields rows that time gpu_dfrb beside the fastest alternative known."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from workloads import seconds

Peers = Mapping[str, Callable[[], object]]


class Row(NamedTuple):
    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None


def race(
    work: str,
    ours: Callable[[], object],
    peers: Peers,
    each: int = 1,
) -> Row:
    """Beside the fastest of the peers."""
    times = {name: seconds(peer) for name, peer in peers.items()}
    fastest = min(times, key=times.__getitem__)
    return Row(work, seconds(ours) / each, fastest, times[fastest] / each)
