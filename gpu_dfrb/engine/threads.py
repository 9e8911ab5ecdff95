"""Run samplers over a range of shuffles, in chunks, on threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from contextvars import copy_context
from typing import Any

import numpy as np

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Numbers, Sampler
from gpu_dfrb.engine.chunks import Chunks

Store = Callable[[int, int, Numbers], None]
"""Takes a sampler's number, and a chunk's first shuffle and rows, in any order and any thread."""

# Work under this share of a full batch is over before a thread would have started.
_SHARE_WORTH_A_THREAD = 1 / 64


def run_chunks(
    backend: Backend,
    samplers: Sequence[Sampler],
    shuffles: range,
    store: Store,
    share_with: Callable[[Chunks], None] | None = None,
) -> None:
    """``share_with`` is told of the work, and may do some of it."""
    on_host = backend.xp is np or samplers[0].on_host
    n_threads = backend.n_cores if on_host else backend.n_threads
    n_batches = sum(len(shuffles) / max(sampler.batch, 1) for sampler in samplers)
    worthwhile = int(n_batches / _SHARE_WORTH_A_THREAD)
    n_workers = max(1, min(n_threads, worthwhile))
    is_split = on_host and len(samplers) < 2 * n_workers  # A card does one call at a time.
    chunks = Chunks(samplers, shuffles, n_workers if is_split else 1)
    given_up, largest = threading.Event(), [len(shuffles)] * len(samplers)

    def draw(number: int, part: range) -> None:
        while part:
            count = min(largest[number], len(part))
            try:
                with nullcontext() if on_host else backend.selected():
                    rows = samplers[number].run(part.start, count)
            except MemoryError:
                if count == 1:
                    raise
                largest[number] = count // 2
                continue
            store(number, part.start, rows)
            part = part[count:]

    def work() -> None:
        while not given_up.is_set() and (chunk := chunks.take()):
            if chunk.rows is None:
                draw(chunk.sampler, chunk.shuffles)
                chunks.is_under_way.set()
            else:
                store(chunk.sampler, chunk.shuffles.start, chunk.rows)

    with closing(chunks):
        if share_with:
            share_with(chunks)
        if worthwhile and backend.is_compiled:
            _on_helpers(work, min(n_workers, chunks.n_chunks), given_up)
        else:
            work()


class Helper[Value]:
    """Works on a thread of its own, which ends early once ``given_up``. A failure sets that."""

    def __init__(self, work: Callable[[], Value], given_up: threading.Event) -> None:
        self._given_up = given_up
        self._value: Any = None
        self._error: BaseException | None = None
        self._thread = threading.Thread(
            target=copy_context().run, args=(self._run, work), daemon=True
        )
        self._thread.start()

    def _run(self, work: Callable[[], Value]) -> None:
        interruption.watch(self._given_up)
        try:
            self._value = work()
        except interruption.Abandoned:
            pass
        except BaseException as error:
            self._error = error
            self._given_up.set()

    def wait(self) -> None:
        """The caller only waits, so Ctrl-C reaches it at once however long a kernel takes."""
        while self._thread.is_alive():
            interruption.check()
            self._thread.join(0.2)  # Windows does not interrupt a wait that has no timeout.

    def result(self) -> Value:
        self.wait()
        if self._error is not None:
            raise self._error
        return self._value


def _on_helpers(work: Callable[[], None], n_helpers: int, given_up: threading.Event) -> None:
    try:
        helpers = [Helper(work, given_up) for _ in range(n_helpers)]
        for helper in helpers:
            helper.wait()
    finally:
        given_up.set()
    for helper in helpers:
        helper.result()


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
