"""Run a sampler over all the shuffles, in ranges, on threads."""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from dfrb_kernels.problem import Codes, Sampler
from gpu_dfrb.errors import InputError

_QUIET_SECONDS = 1.0
# Work under this share of a full batch is over before a thread would have started.
_SHARE_WORTH_A_THREAD = 1 / 64


class Progress:
    """A bar on stderr that appears once the work has proved long."""

    def __init__(self, total: int, enabled: bool | None) -> None:
        self._enabled = bool(sys.stderr and sys.stderr.isatty()) if enabled is None else enabled
        self._total, self._done = total, 0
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
                    total=self._total, initial=self._done, unit=" shuffles", leave=False
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()


def allocate(shape: tuple[int, ...], dtype: Any) -> Codes:
    """Room for a result that grows with the shuffles."""
    try:
        return np.empty(shape, dtype)
    except MemoryError as error:
        raise InputError(
            f"The result does not fit in memory: {error}. Ask for fewer shuffles."
        ) from None


def run_shuffles(
    sampler: Sampler,
    n_shuffles: int,
    store: Callable[[slice, Codes], None],
    n_threads: int,
    progress: Progress,
) -> None:
    """Hand each range of shuffles and its rows to ``store``, in any order and from any thread."""
    batch = max(sampler.batch, 1)
    n_threads = min(n_threads, max(1, int(n_shuffles / (batch * _SHARE_WORTH_A_THREAD))))
    n_calls = -(-n_shuffles // (batch * n_threads)) * n_threads
    step = -(-n_shuffles // (n_calls * sampler.granule)) * sampler.granule
    firsts, stop = iter(range(0, n_shuffles, step)), threading.Event()

    def work() -> None:
        try:
            while not stop.is_set() and (first := next(firsts, None)) is not None:
                count = min(step, n_shuffles - first)
                store(slice(first, first + count), sampler.run(first, count))
                progress.advance(count)
        finally:
            stop.set()  # After an error or Ctrl-C, the others take no more.

    n_helpers = min(n_threads, -(-n_shuffles // step)) - 1
    if not n_helpers:
        return work()
    with ThreadPoolExecutor(n_helpers) as pool:
        helpers = [pool.submit(work) for _ in range(n_helpers)]
        work()
        for helper in helpers:
            helper.result()
