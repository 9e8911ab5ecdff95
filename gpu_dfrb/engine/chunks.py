"""The shuffles that are still to be drawn, for each of some samplers."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from dfrb_kernels.problem import Numbers, Sampler


class Chunk(NamedTuple):
    sampler: int
    shuffles: range
    rows: Numbers | None = None
    """If they have been drawn already."""


class Chunks:
    """Threads take chunks from the front, while a GPU may draw some from the far end.

    What the GPU is drawing stays on offer until it is delivered. So no thread ever waits for it,
    and nothing is lost if it fails.
    """

    def __init__(self, samplers: Sequence[Sampler], shuffles: range, n_parts: int) -> None:
        """Each sampler's shuffles are cut evenly into a multiple of ``n_parts`` chunks."""
        self._steps = []
        for sampler in samplers:
            n_calls = -(-len(shuffles) // (max(sampler.batch, 1) * n_parts)) * n_parts
            self._steps.append(-(-len(shuffles) // (n_calls * sampler.granule)) * sampler.granule)
        self.n_chunks = sum(-(-len(shuffles) // step) for step in self._steps)
        self._left = deque(Chunk(number, shuffles) for number in range(len(samplers)))
        self._delivered: deque[Chunk] = deque()
        self._lock = threading.Lock()
        self.is_under_way = threading.Event()
        """Set once a chunk is done, and so its kernels compiled, or the work is closed."""

    def take(self) -> Chunk | None:
        with self._lock:
            if self._delivered:
                return self._delivered.popleft()
            if not self._left:
                return None
            number, shuffles, _ = self._left.popleft()
            if rest := shuffles[self._steps[number] :]:
                self._left.appendleft(Chunk(number, rest))
            return Chunk(number, shuffles[: self._steps[number]])

    def far_end(self) -> Chunk | None:
        """All that is left of the last sampler."""
        with self._lock:
            return self._left[-1] if self._left else None

    def deliver(self, sampler: int, rows: Numbers) -> bool:
        """The rows of the far end's last shuffles. False if none is still needed."""
        with self._lock:
            if not self._left or self._left[-1].sampler != sampler:
                return False
            shuffles = self._left.pop().shuffles
            rows = rows[-len(shuffles) :]
            if rest := shuffles[: -len(rows)]:
                self._left.append(Chunk(sampler, rest))
            self._delivered.append(Chunk(sampler, shuffles[-len(rows) :], rows))
            return True

    @property
    def n_waiting(self) -> int:
        """Deliveries that no thread has taken yet."""
        return len(self._delivered)

    def close(self) -> None:
        with self._lock:
            self._left.clear()
            self._delivered.clear()
        self.is_under_way.set()
