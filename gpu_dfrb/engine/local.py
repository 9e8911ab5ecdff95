"""Run problems on this machine's back end, and carry on with less memory when it runs out."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import copy
from typing import TypeVar

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Numbers, Sampler
from gpu_dfrb.engine.threads import Store, limit_blas, run_chunks
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.targets.problem import Problem

Value = TypeVar("Value")

_MOST_HALVINGS = 20


class LocalRunner:
    def __init__(self, name: str, backend: Backend, n_threads: int) -> None:
        self.name, self.backend, self._n_threads = name, backend, n_threads
        self._built: tuple[list[list[Problem]], Backend, list[Sampler]] | None = None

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

    def observe(self, batch: Sequence[Problem]) -> list[tuple[Numbers, Facts]]:
        """The real clusterings' statistics."""
        blas_threads = self._n_threads if batch[0].uses_blas else None
        return self.attempt(lambda backend: batch[0].observe_all(batch, backend), blas_threads)

    def rows(self, batch: list[Problem], shuffles: range) -> Numbers:
        """All of [shuffle, clustering, statistic] at once."""
        chunks: dict[int, Numbers] = {}
        self.run([batch], shuffles, lambda _, first, rows: chunks.__setitem__(first, rows))
        example = chunks[shuffles.start]
        rows = np.empty((len(shuffles), *example.shape[1:]), example.dtype)
        for first, chunk in chunks.items():
            rows[first - shuffles.start :][: len(chunk)] = chunk
        return rows

    def run(self, batches: list[list[Problem]], shuffles: range, store: Store) -> None:
        """The samplers are kept, since the next range is often of the same problems."""

        def samplers(backend: Backend) -> list[Sampler]:
            built = self._built
            if built is None or built[0] != batches or built[1] is not backend:
                built = self._built = None  # Frees their memory first.
                made = [batch[0].sample_all(batch, backend) for batch in batches]
                built = self._built = batches, backend, made
            return built[2]

        self.sample(samplers, shuffles, store, batches[0][0].uses_blas)

    def sample(
        self,
        samplers: Callable[[Backend], list[Sampler]],
        shuffles: range,
        store: Store,
        uses_blas: bool = False,
    ) -> None:
        threaded = self.name == "cpu"

        def action(backend: Backend) -> None:
            run_chunks(samplers(backend), shuffles, store, backend.n_threads if threaded else None)

        self.attempt(action, (1 if threaded else self._n_threads) if uses_blas else None)
