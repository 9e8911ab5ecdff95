"""A bar on stderr that appears once the work has proved long."""

import sys
import threading
import time
from typing import Any

_QUIET_SECONDS = 1.0


class Progress:
    def __init__(self, total: int | None, enabled: bool | None, unit: str = "shuffles") -> None:
        self._enabled = bool(sys.stderr and sys.stderr.isatty()) if enabled is None else enabled
        self._total, self._done, self._unit = total, 0, unit
        self._began, self._lock = time.monotonic(), threading.Lock()
        self._bar: Any = None

    def advance(self, n_shuffles: int) -> None:
        with self._lock:
            self._done += n_shuffles
            if self._bar is not None:
                self._bar.update(n_shuffles)
            elif self._enabled and time.monotonic() - self._began > _QUIET_SECONDS:
                from tqdm import tqdm

                self._bar = tqdm(
                    total=self._total, initial=self._done, unit=f" {self._unit}", leave=False
                )

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._bar, self._enabled = None, False
