"""Call one function on several cores, even if it holds the GIL or is not safe on threads."""

import logging
import pickle
import queue
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

import cloudpickle

from gpu_dfrb.errors import BackendError

_PATIENCE_SECONDS = 0.3
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
_installed: list[Callable[[int], Any]] = []


def _install(parcel: bytes) -> None:
    _installed.append(pickle.loads(parcel))


def _call_installed(number: int) -> Any:
    return _installed[0](number)


class Cores:
    """Threads call it, and take turns at this process and at others.

    The others start once the work has proved long, and join in when they are ready. So short work
    pays nothing for them, and if they cannot start, this process does it all.
    """

    def __init__(self, function: Callable[[int], Any], n_cores: int) -> None:
        self._function, self._n_others = function, n_cores - 1
        self._free: queue.SimpleQueue[Callable[[int], Any]] = queue.SimpleQueue()
        self._free.put(function)
        self._pools: list[Any] = []
        self._lock, self._is_closed = threading.Lock(), False
        self._timer = threading.Timer(_PATIENCE_SECONDS, self._start_others)
        self._timer.daemon = True
        if self._n_others:
            self._timer.start()

    def __call__(self, number: int) -> Any:
        call = self._free.get()
        try:
            return None if self._is_closed else call(number)
        finally:
            self._free.put(call)

    def close(self) -> None:
        self._timer.cancel()
        with self._lock:
            self._is_closed = True
            for pool in self._pools:
                pool.shutdown(kill_workers=True)

    def _start_others(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        try:
            parcel = cloudpickle.dumps(self._function)
            for _ in range(self._n_others):
                with self._lock:
                    if not self._is_closed:
                        self._pools.append(pool := ProcessPoolExecutor(1, env=_ONE_THREAD))
                        pool.submit(_install, parcel).add_done_callback(partial(self._join, pool))
        except Exception as error:  # Pickling a user's object can raise anything.
            self._go_without(error)

    def _join(self, pool: Any, installing: Any) -> None:
        if (error := installing.exception()) is None:
            self._free.put(partial(_call_in, pool))
        else:
            self._go_without(error)

    def _go_without(self, error: BaseException) -> None:
        if not self._is_closed and self._n_others:
            self._n_others = 0
            logging.getLogger("gpu_dfrb").warning(
                "Going on with one core, since the work cannot be sent to others: %r.", error
            )


def _call_in(pool: Any, number: int) -> Any:
    try:
        return pool.submit(_call_installed, number).result()
    except BrokenExecutor:
        raise BackendError(
            f"A process died while clustering reference {number}: the clusterer crashed, or memory "
            "ran out. Use fewer threads, and a checkpoint to keep what is done."
        ) from None
