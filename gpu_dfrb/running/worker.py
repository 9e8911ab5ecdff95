"""What runs in an executor's worker. It keeps a run's data until another run's arrives."""

import hashlib
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb import backends
from gpu_dfrb.families.task import Job
from gpu_dfrb.plan import Cost
from gpu_dfrb.running.local import LocalRunner
from gpu_dfrb.settings import Settings

_KEPT_PARCELS = 16


class Order(NamedTuple):
    run: str
    settings: Settings
    cost: Cost
    build: Callable[..., Any]
    uses_blas: bool
    tokens: tuple[str, str]
    """The digests of the job's shared and own data."""
    first: int
    n_shuffles: int


class _Shelf:
    def __init__(self, order: Order) -> None:
        self.run, self.lock = order.run, threading.Lock()
        self.runner = LocalRunner(
            *backends.start(order.settings, order.cost), order.settings.threads
        )
        self.parcels: dict[str, Any] = {}
        self.job: tuple[tuple[str, str], Job] | None = None

    def unpack(self, token: str, parcel: bytes | Path) -> bool:
        """False if the data is in a file that this machine cannot see."""
        if token not in self.parcels:
            if isinstance(parcel, Path):
                if not parcel.is_file():
                    return False
                parcel = parcel.read_bytes()
            if hashlib.sha256(parcel).hexdigest() != token:
                return False
            if len(self.parcels) >= _KEPT_PARCELS:
                del self.parcels[next(iter(self.parcels))]
            self.parcels[token] = pickle.loads(parcel)
        self.parcels[token] = self.parcels.pop(token)  # The latest used is the last to go.
        return True


_shelves: dict[str, _Shelf] = {}


def fill(order: Order, shared: bytes | Path, own: bytes | Path) -> tuple[str, Codes] | None:
    """The back end's name and the order's rows, or None if the data must be sent along."""
    if (shelf := _shelves.get(order.run)) is None:
        _shelves.clear()
        shelf = _shelves.setdefault(order.run, _Shelf(order))
    with shelf.lock:
        if not all(map(shelf.unpack, order.tokens, (shared, own))):
            return None
        if shelf.job is None or shelf.job[0] != order.tokens:
            first, second = (shelf.parcels[token] for token in order.tokens)
            shelf.job = order.tokens, Job(order.build, first, second, order.uses_blas)
        job = shelf.job[1]
    chunks: dict[int, Codes] = {}
    shelf.runner.run(job, range(order.first, order.first + order.n_shuffles), chunks.__setitem__)
    rows = np.empty((order.n_shuffles, *chunks[order.first].shape[1:]), chunks[order.first].dtype)
    for first, chunk in chunks.items():
        rows[first - order.first :][: len(chunk)] = chunk
    return shelf.runner.name, rows
