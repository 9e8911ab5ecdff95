"""Run jobs on this machine's back end, and carry on with less memory when it runs out."""

from collections.abc import Callable
from contextlib import nullcontext
from copy import copy
from typing import TypeVar

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Codes, Sampler
from gpu_dfrb.engine.threads import Store, limit_blas, run_chunks
from gpu_dfrb.targets.task import Job, Task

Value = TypeVar("Value")

_MOST_HALVINGS = 20


class LocalRunner:
    def __init__(self, name: str, backend: Backend, n_threads: int) -> None:
        self.name, self.backend, self._n_threads = name, backend, n_threads
        self._built: tuple[Job, Backend, Sampler] | None = None

    def attempt(self, action: Callable[[Backend], Value], blas_threads: int | None = None) -> Value:
        """With half the budget the back end is a new one, so data is laid out afresh for it."""
        with limit_blas(blas_threads) if blas_threads else nullcontext():
            for _ in range(_MOST_HALVINGS):
                try:
                    with self.backend.selected():
                        return action(self.backend)
                except MemoryError:
                    self._built, self.backend = None, copy(self.backend)
                    self.backend.shrink()
            with self.backend.selected():
                return action(self.backend)

    def observe(self, task: Task) -> Codes:
        """The real clustering's statistics."""

        def action(backend: Backend) -> Codes:
            task.facts.bind(backend)
            return task.statistics(backend)

        return self.attempt(action, self._n_threads if task.uses_blas else None)

    def rows(self, job: Job, shuffles: range) -> Codes:
        """All of a job's rows at once."""
        chunks: dict[int, Codes] = {}
        self.run(job, shuffles, chunks.__setitem__)
        example = chunks[shuffles.start]
        rows = np.empty((len(shuffles), *example.shape[1:]), example.dtype)
        for first, chunk in chunks.items():
            rows[first - shuffles.start :][: len(chunk)] = chunk
        return rows

    def run(self, job: Job, shuffles: range, store: Store) -> None:
        threaded = self.name == "cpu"

        def action(backend: Backend) -> None:
            built = self._built
            if built is None or built[0] is not job or built[1] is not backend:
                built = self._built = None
                built = self._built = job, backend, job.build(backend, job.shared, job.own)
            run_chunks(built[2], shuffles, store, backend.n_threads if threaded else None)

        self.attempt(action, (1 if threaded else self._n_threads) if job.uses_blas else None)
