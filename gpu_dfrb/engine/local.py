"""Run problems on this machine, and carry on when memory runs out or a GPU fails."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import copy
from functools import partial

import numpy as np

from dfrb_kernels.backend import Backend, DeviceError, DeviceFull
from dfrb_kernels.problem import Numbers, Sampler
from gpu_dfrb import backends
from gpu_dfrb.engine import choosing, sharing
from gpu_dfrb.engine.threads import Store, limit_blas, run_chunks
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.problem import Problem

_MOST_HALVINGS = 20
# In less memory than this, a GPU's calls are too small for it to be chosen unasked.
_LEAST_GPU_BYTES, _MOST_GPU_HALVINGS = 2**27, 3


class LocalRunner:
    def __init__(
        self,
        name: str,
        backend: Backend,
        settings: Settings,
        helper: sharing.GpuHelper | None = None,
    ) -> None:
        self.backend, self._settings, self._helper = backend, settings, helper
        self._names = [name]
        self._built: tuple[list[list[Problem]], Backend, list[Sampler]] | None = None

    @property
    def names(self) -> set[str]:
        """Of the back ends that have done some of the work."""
        return (
            {*self._names, "cuda"} if self._helper and self._helper.has_helped else {*self._names}
        )

    @property
    def has_gpu(self) -> bool:
        return self._helper is not None or self._names[-1] == "cuda"

    @property
    def call_seconds(self) -> float:
        return sharing.CALL_SECONDS if self._helper else self.backend.call_seconds

    def use_at_most(self, n_threads: int) -> None:
        """On the host."""
        if self.backend.xp is np and n_threads < self.backend.n_threads:
            self.backend.n_threads = self.backend.n_cores = n_threads

    def attempt[Value](
        self, action: Callable[[Backend], Value], blas_threads: int | None = None
    ) -> Value:
        with limit_blas(blas_threads) if blas_threads else nullcontext():
            if self._settings.backend == "auto" and self._names[-1] == "cuda":
                try:
                    with self.backend.selected():
                        if self.backend.free_bytes() < _LEAST_GPU_BYTES:
                            raise DeviceFull("the GPU's memory is nearly full")
                    return self._shrinking(action, _MOST_GPU_HALVINGS)
                except DeviceError as error:
                    choosing.pass_over_gpu(str(error))
                    settings = self._settings
                    self.backend = backends.load("cpu", settings.threads, settings.memory_limit)
                    self._built, self._names = None, [*self._names, "cpu"]
            with backends.using(self.backend):
                return self._shrinking(action, _MOST_HALVINGS)

    def _shrinking[Value](self, action: Callable[[Backend], Value], n_halvings: int) -> Value:
        """With half the budget the back end is a new one, so data is laid out afresh for it."""
        for _ in range(n_halvings):
            try:
                with self.backend.selected():
                    return action(self.backend)
            except MemoryError:
                with self.backend.selected():
                    if not self.backend.spare_bytes():
                        raise
                self._built, self.backend = None, copy(self.backend)
                self.backend.shrink()
        with self.backend.selected():
            return action(self.backend)

    def observe(self, batch: Sequence[Problem]) -> list[tuple[Numbers, Facts]]:
        """The real clusterings' statistics."""
        blas_threads = self._settings.threads if batch[0].uses_blas else None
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

        def action(backend: Backend) -> None:
            built = self._built
            if built is None or built[0] != batches or built[1] is not backend:
                built = self._built = None  # Frees their memory first.
                made = [batch[0].sample_all(batch, backend) for batch in batches]
                built = self._built = batches, backend, made
            for on_host in {sampler.on_host for sampler in built[2]}:
                numbers = [n for n, sampler in enumerate(built[2]) if sampler.on_host == on_host]
                samplers, offer = [built[2][n] for n in numbers], None
                if self._helper and batches[0][0].gpu_takes == "shares":
                    offer = partial(self._helper.offer, batches, samplers)
                run_chunks(backend, samplers, shuffles, partial(_renumbered, store, numbers), offer)

        # Where each of our threads calls BLAS, it needs none of its own.
        blas_threads = 1 if self._names[-1] == "cpu" else self._settings.threads
        self.attempt(action, blas_threads if batches[0][0].uses_blas else None)


def _renumbered(store: Store, numbers: list[int], number: int, first: int, rows: Numbers) -> None:
    store(numbers[number], first, rows)
