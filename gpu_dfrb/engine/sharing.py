"""Let a GPU take shuffles from the far end of the CPU's work.

The CPU starts at once and never waits. So a card's time to start and compile is hidden, a slow one
costs little, and one that fails loses nothing. No model of the card is needed.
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

from dfrb_kernels import interruption
from dfrb_kernels.backend import Backend, DeviceError
from dfrb_kernels.problem import Sampler
from gpu_dfrb import backends
from gpu_dfrb.engine import choosing
from gpu_dfrb.engine.chunks import Chunks
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.problem import Problem

THREAD_NAME = "gpu_dfrb GPU"
CALL_SECONDS = 0.25
"""Small problems share a call until it would take one core this long. It must suit both sides."""

# A GPU's calls start at so many seconds of one core's work, and grow while they are this quick.
_FIRST_REACH, _FURTHEST_REACH, _QUICK_SECONDS = 1e-3, 1e6, 0.1
_MOST_SLOW_CALLS = 3
_MOST_WAITING = 4

_GPU_IN_USE = threading.RLock()
"""A compiler may be at work while this is held, so the process neither forks nor ends."""
atexit.register(_GPU_IN_USE.acquire, timeout=60)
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
        self._settings, self._reach, self._n_slow_calls = settings, _FIRST_REACH, 0
        self._lock = threading.Lock()
        self._work: _Work | None = None
        self._is_running = self._has_given_up = self.has_helped = False
        self._gpu: Backend | None = None
        self._gpu_number = backends.current_gpu()
        self._built: tuple[list[Problem], Sampler] | None = None
        self._checked: set[int] = set()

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
        interruption.watch(threading.Event())
        try:
            while work := self._next_work():
                if not backends.is_loaded("cuda"):  # Importing it changes what Numba compiles with.
                    work.chunks.is_under_way.wait()
                while self._draw_some(work):
                    while work.chunks.n_waiting > _MOST_WAITING:
                        time.sleep(0.001)
        except Exception as error:  # Whatever it is, the CPU can do without.
            self._has_given_up, self._gpu, self._built = True, None, None
            choosing.pass_over_gpu(str(error) or type(error).__name__)

    def _draw_some(self, work: _Work) -> bool:
        """False if the GPU has nothing to add to this work."""
        with _GPU_IN_USE, _brief_turns():
            if self._gpu is None and work.chunks.far_end():
                self._gpu = choosing.load_gpu(self._settings, self._gpu_number)
                self._has_given_up = self._gpu is None
            if self._gpu is None or (left := work.chunks.far_end()) is None:
                return False
            batch = work.batches[left.sampler]
            seconds_each = sum(one.cost.cpu for one in batch) / self._settings.n_shuffles
            with self._gpu.selected():
                if (sampler := self._sampler_for(batch, self._gpu)).on_host:
                    return False
                count = max(
                    1, min(int(self._reach / seconds_each), sampler.batch, len(left.shuffles))
                )
                first, began = left.shuffles[-count], time.perf_counter()
                rows = sampler.run(first, count)
        self._learn(time.perf_counter() - began, count * seconds_each)
        if (scale := count.bit_length() // 2) not in self._checked:  # Launches differ with it.
            if not np.array_equal(rows[-1:], work.samplers[left.sampler].run(first + count - 1, 1)):
                raise DeviceError("the GPU's results differ from the CPU's")
            self._checked.add(scale)
        self.has_helped |= work.chunks.deliver(left.sampler, rows)
        return True

    def _sampler_for(self, batch: list[Problem], gpu: Backend) -> Sampler:
        if self._built is None or self._built[0] != batch:
            self._checked.clear()
            self._built = None  # Frees its memory first.
            self._built = batch, batch[0].sample_all(batch, gpu)
        return self._built[1]

    def _learn(self, seconds: float, seconds_of_a_core: float) -> None:
        """One slow call may have been a compile. A card that stays under one core only disturbs."""
        if seconds < _QUICK_SECONDS:
            self._reach = min(4 * self._reach, _FURTHEST_REACH)
        is_slow = seconds > max(seconds_of_a_core, _QUICK_SECONDS)
        self._n_slow_calls = self._n_slow_calls + 1 if is_slow else 0
        if self._n_slow_calls == _MOST_SLOW_CALLS:
            raise choosing.rest_gpu()


@contextmanager
def _brief_turns() -> Iterator[None]:
    """Importing and compiling hold the GIL, which the CPU's threads need after every kernel."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, 1e-4))
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
