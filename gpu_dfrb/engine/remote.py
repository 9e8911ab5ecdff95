"""Draw on a ``concurrent.futures`` executor or a Dask client. A task is a range of shuffles."""

import hashlib
import queue
import secrets
import tempfile
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle

from dfrb_kernels.problem import Numbers
from gpu_dfrb.engine.starting import Workload
from gpu_dfrb.engine.worker import Order, deliver, fill, forget
from gpu_dfrb.errors import BackendError, InputError
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.problem import Problem

_LONGEST_TASK_SECONDS = 60.0
_MOST_ROWS_A_TASK = 2**18
_MOST_LOSSES = 4


class _Parcel:
    """Pickled once. Dask's workers are each handed it, and others read it from a file."""

    def __init__(self, contents: Any) -> None:
        try:
            self.contents, self.data = contents, cloudpickle.dumps(contents)
        except (TypeError, cloudpickle.pickle.PicklingError) as error:
            raise InputError(
                f"A measure cannot be sent to workers ({error}). Leave out executor."
            ) from None
        self.token = hashlib.sha256(self.data).hexdigest()
        self.file: Path | None = None
        self.is_delivered = False


class RemoteRunner:
    def __init__(self, settings: Settings, work: Workload) -> None:
        self._executor, self._work, self._run = settings.executor, work, secrets.token_hex(8)
        self._sent: tuple[list[Problem], list[Problem]] = [], []
        self._is_dask = hasattr(self._executor, "scatter")
        self._settings = Settings(
            n_shuffles=settings.n_shuffles,
            backend=settings.backend,
            n_threads=settings.n_threads or 1,
            memory_limit=settings.memory_limit,
            device=settings.device,
        )
        self._folder = tempfile.TemporaryDirectory(prefix="gpu-dfrb-")
        self._parcels: dict[int, _Parcel] = {}
        self.backend_names: set[str] = set()

    def close(self) -> None:
        self._parcels.clear()
        self._folder.cleanup()
        forget(self._run)

    @property
    def n_workers(self) -> int:
        if self._is_dask:
            return max(1, sum(self._executor.nthreads().values()))
        return getattr(self._executor, "_max_workers", 8)

    def _parcel(self, contents: Any) -> _Parcel:
        parcel = self._parcels.pop(id(contents), None) or _Parcel(contents)
        self._parcels[id(contents)] = parcel
        if len(self._parcels) > 16:
            gone = self._parcels.pop(next(iter(self._parcels)))
            if gone.file:
                gone.file.unlink()
        return parcel

    def _handle(self, parcel: _Parcel) -> Path | None:
        """What an order carries in place of the data."""
        if self._is_dask:
            # Not by scatter: Dask's memory manager drops the copies, and sends them again.
            if not parcel.is_delivered:
                self._executor.run(deliver, self._run, parcel.token, parcel.data, on_error="ignore")
                parcel.is_delivered = True
        elif parcel.file is None:
            parcel.file = Path(self._folder.name, secrets.token_hex(8))
            parcel.file.write_bytes(parcel.data)
        return parcel.file

    def run(
        self, batch: list[Problem], shuffles: range, store: Callable[[int, Numbers], None]
    ) -> None:
        if self._sent[0] != batch:
            self._sent = batch, [replace(one, real=None, shared=None) for one in batch]
        executor = self._executor
        shared, own = self._parcel(batch[0].shared), self._parcel(self._sent[1])
        seconds_each = sum(one.cost.cpu for one in batch) / self._settings.n_shuffles
        n_workers = self.n_workers
        step = min(
            -(-len(shuffles) // (4 * n_workers)),
            _MOST_ROWS_A_TASK // len(batch),
            int(_LONGEST_TASK_SECONDS / seconds_each),
        )
        step = batch[0].granule * max(1, step // batch[0].granule)
        waiting = deque((first, False) for first in shuffles[::step])
        running: dict[Any, int] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        losses = Counter[int]()
        try:
            while waiting or running:
                while waiting and len(running) < 2 * n_workers:
                    first, with_data = waiting.popleft()
                    count, tokens = min(step, shuffles.stop - first), (shared.token, own.token)
                    order = Order(self._run, self._settings, self._work, tokens, first, count)
                    parcels = [p.data if with_data else self._handle(p) for p in (shared, own)]
                    future = executor.submit(
                        fill, order, *parcels, **({"pure": False} if self._is_dask else {})
                    )
                    running[future] = first
                    future.add_done_callback(finished.put)
                first = running.pop(future := finished.get())
                try:
                    answer = future.result()
                except Exception as error:
                    losses[first] += 1
                    if not _is_loss(error):
                        raise
                    if losses[first] > _MOST_LOSSES:
                        raise BackendError(
                            f"Workers keep dying or dropping the work: {error!r}."
                        ) from None
                    waiting.append((first, False))
                    continue
                if answer is None:
                    waiting.append((first, True))
                else:
                    self.backend_names.update(answer[0])
                    store(first, answer[1])
        except BrokenExecutor as error:
            raise BackendError(
                f"The executor broke: {error} Use checkpoint to resume such runs."
            ) from None
        finally:
            for future in running:
                future.cancel()


def _is_loss(error: Exception) -> bool:
    """A worker died with the task."""
    return isinstance(error, CancelledError) or type(error).__name__ == "KilledWorker"
