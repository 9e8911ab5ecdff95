"""How much of the host's memory is free."""

import time

_latest = (-1.0, 0)


def available_bytes() -> int:
    """Read at most once a second, as small jobs ask often."""
    global _latest
    if time.monotonic() - _latest[0] > 1:
        import psutil

        _latest = time.monotonic(), psutil.virtual_memory().available
    return _latest[1]
