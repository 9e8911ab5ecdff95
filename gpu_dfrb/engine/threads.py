"""Run samplers over a range of shuffles, in chunks, on threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

from dfrb_kernels import interruption
from dfrb_kernels.problem import Numbers, Sampler

Store = Callable[[int, int, Numbers], None]
"""Takes a sampler's number, and a chunk's first shuffle and rows, in any order and any thread."""

# Work under this share of a full batch is over before a thread would have started.
_SHARE_WORTH_A_THREAD = 1 / 64


def run_chunks(
    samplers: Sequence[Sampler], shuffles: range, store: Store, n_threads: int | None
) -> None:
    """With ``n_threads`` None, the calling thread does the work."""
    total, batches = len(shuffles), [max(sampler.batch, 1) for sampler in samplers]
    worthwhile = int(sum(total / batch for batch in batches) / _SHARE_WORTH_A_THREAD)
    n_workers = max(1, min(n_threads or 1, worthwhile))
    n_parts = 1 if len(samplers) >= 2 * n_workers else n_workers
    steps = []
    for sampler, batch in zip(samplers, batches, strict=True):
        n_calls = -(-total // (batch * n_parts)) * n_parts
        steps.append(-(-total // (n_calls * sampler.granule)) * sampler.granule)
    # Iterators written in C hand each chunk to one thread only.
    chunks = chain(*(zip(repeat(n), shuffles[::step]) for n, step in enumerate(steps)))
    given_up, largest = threading.Event(), list(steps)

    def work() -> None:
        while not given_up.is_set() and (chunk := next(chunks, None)) is not None:
            number, first = chunk
            end = min(first + steps[number], shuffles.stop)
            while first < end:
                count = min(largest[number], end - first)
                try:
                    rows = samplers[number].run(first, count)
                except MemoryError:
                    if count == 1:
                        raise
                    largest[number] = count // 2
                    continue
                store(number, first, rows)
                first += count

    if n_threads is None or not worthwhile:
        work()
    else:
        _on_helpers(work, min(n_workers, sum(-(-total // step) for step in steps)), given_up)


def _on_helpers(work: Callable[[], None], n_helpers: int, given_up: threading.Event) -> None:
    """The caller only waits, so Ctrl-C reaches it at once however long a kernel takes."""
    errors: list[BaseException] = []

    def helper() -> None:
        interruption.watch(given_up)
        try:
            work()
        except BaseException as error:
            errors.append(error)
            given_up.set()

    helpers = [threading.Thread(target=helper, daemon=True) for _ in range(n_helpers)]
    try:
        for thread in helpers:
            thread.start()
        for thread in helpers:
            while thread.is_alive():
                thread.join(0.2)  # Windows does not interrupt a wait that has no timeout.
    finally:
        given_up.set()
    if errors:
        raise errors[0]


class _BlasLimit:
    """BLAS has one thread count for the whole process, so overlapping runs share one limit."""

    def __init__(self) -> None:
        self._reset()
        self._controller: Any = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._n_users = threading.Lock(), 0

    @contextmanager
    def __call__(self, n_threads: int) -> Iterator[None]:
        with self._lock:
            if not self._n_users:
                from threadpoolctl import ThreadpoolController

                self._controller = self._controller or ThreadpoolController()
                self._limit = self._controller.limit(limits=n_threads, user_api="blas")
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._limit.restore_original_limits()


limit_blas = _BlasLimit()
