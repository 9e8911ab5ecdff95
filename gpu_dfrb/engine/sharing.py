"""Let a GPU take shuffles from the far end of the CPU's work.

The CPU starts at once and never waits. So a card's time to start and compile is hidden, a slow one
costs nothing, and one that fails loses nothing. No model of the card is needed.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dfrb_kernels.backend import Backend, DeviceError
from dfrb_kernels.problem import Sampler
from gpu_dfrb.engine import choosing
from gpu_dfrb.engine.chunks import Chunks
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.problem import Problem

THREAD_NAME = "gpu_dfrb GPU"
CALL_SECONDS = 0.25
"""Small problems share a call until it would take one core this long. It must suit both sides."""

# A GPU's calls start at so many seconds of one core's work, and grow while they are this quick.
_FIRST_REACH, _QUICK_SECONDS = 1e-3, 0.25
_MOST_WAITING = 4
_N_CHECKED = 2

_GPU_IN_USE = threading.Lock()
"""A compiler may be at work while this is held, so the process neither forks nor ends."""
atexit.register(_GPU_IN_USE.acquire)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_GPU_IN_USE.acquire,
        after_in_parent=_GPU_IN_USE.release,
        after_in_child=_GPU_IN_USE.release,
    )


class _Work(NamedTuple):
    chunks: Chunks
    batches: list[list[Problem]]
    samplers: list[Sampler]
    """The CPU's."""


class GpuHelper:
    """Its thread lasts while there is work on offer."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._reach = settings, _FIRST_REACH
        self._lock = threading.Lock()
        self._work: _Work | None = None
        self._is_running = self._has_given_up = self.has_helped = False
        self._gpu: Backend | None = None
        self._built: tuple[list[Problem], Sampler] | None = None
        self._checked: set[object] = set()

    def offer(self, batches: list[list[Problem]], samplers: list[Sampler], chunks: Chunks) -> None:
        with self._lock:
            if self._has_given_up:
                return
            self._work = _Work(chunks, batches, samplers)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._help, name=THREAD_NAME, daemon=True).start()

    def _next_work(self) -> _Work | None:
        with self._lock:
            work, self._work = self._work, None
            self._is_running = work is not None
            return work

    def _help(self) -> None:
        try:
            while work := self._next_work():
                while work.chunks.far_end() and self._draw_some(work):
                    while work.chunks.n_waiting > _MOST_WAITING:
                        time.sleep(0.001)
        except Exception as error:  # Whatever it is, the CPU can do without.
            self._has_given_up, self._gpu, self._built = True, None, None
            choosing.pass_over_gpu(str(error) or type(error).__name__)

    def _draw_some(self, work: _Work) -> bool:
        """False if the GPU has nothing to add to this work."""
        with _GPU_IN_USE, _brief_turns():
            if not work.chunks.far_end():
                return False
            if (gpu := self._gpu or choosing.load_gpu(self._settings)) is None:
                self._has_given_up = True
                return False
            self._gpu = gpu
            if not (left := work.chunks.far_end()):
                return False
            batch = work.batches[left.sampler]
            with gpu.selected():
                if self._built is None or self._built[0] != batch:
                    self._built = None
                    self._built = batch, batch[0].sample_all(batch, gpu)
                if (sampler := self._built[1]).on_host:
                    return False
                seconds_each = sum(one.cost.cpu for one in batch) / self._settings.n_shuffles
                shuffles = left.shuffles[
                    -max(1, min(int(self._reach / seconds_each), sampler.batch)) :
                ]
                began = time.perf_counter()
                rows = sampler.run(shuffles.start, len(shuffles))
        if time.perf_counter() - began < _QUICK_SECONDS:
            self._reach = min(4 * self._reach, 1e6)
        if (kind := (type(batch[0]), batch[0].context.get("method"))) not in self._checked:
            some = rows[:_N_CHECKED]
            if not np.array_equal(some, work.samplers[left.sampler].run(shuffles.start, len(some))):
                raise DeviceError("the GPU's results differ from the CPU's")
            self._checked.add(kind)
        self.has_helped |= work.chunks.deliver(left.sampler, rows)
        return True


@contextmanager
def _brief_turns() -> Iterator[None]:
    """Importing and compiling hold the GIL, which the CPU's threads need after every kernel."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, 1e-4))
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
