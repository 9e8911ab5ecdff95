"""What runs in an executor's worker. It keeps a run's data until another run's arrives."""

import hashlib
import pickle
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dfrb_kernels.problem import Numbers
from gpu_dfrb.engine.starting import Workload, start
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.problem import Problem

_KEPT_PARCELS = 16

Parcel = bytes | Path | None
"""Pickled data, a file of it, or None if it was delivered beforehand."""


class Order(NamedTuple):
    run: str
    settings: Settings
    work: Workload
    tokens: tuple[str, str]
    """The digests of the problems' shared data, and of the rest of them."""
    first: int
    n_shuffles: int


class _Shelf:
    def __init__(self, order: Order) -> None:
        self.run, self.lock = order.run, threading.Lock()
        self.runner = start(order.settings, order.work)
        self.parcels: dict[str, Any] = {}
        self.batch: tuple[tuple[str, str], list[Problem]] | None = None

    def unpack(self, token: str, parcel: Parcel) -> bool:
        """False if the data was not delivered here, or is in another machine's file."""
        delivered = _delivered.pop((self.run, token), None)
        if token not in self.parcels:
            if (parcel := parcel or delivered) is None:
                return False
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


_delivered: dict[tuple[str, str], bytes] = {}


def forget(run: str) -> None:
    """For workers that are threads of the caller's process."""
    _shelves.pop(run, None)


def deliver(run: str, token: str, data: bytes) -> None:
    """Keep data until an order unpacks it. This runs in a Dask worker's event loop."""
    stale = [key for key in list(_delivered) if key[0] != run] + list(_delivered)[:-_KEPT_PARCELS]
    for key in stale:
        _delivered.pop(key, None)
    _delivered[run, token] = data


def fill(order: Order, shared: Parcel, own: Parcel) -> tuple[set[str], Numbers] | None:
    """The back ends' names and the order's rows, or None if the data must be sent along."""
    if (shelf := _shelves.get(order.run)) is None:
        _shelves.clear()
        shelf = _shelves.setdefault(order.run, _Shelf(order))
    with shelf.lock:
        if not all(map(shelf.unpack, order.tokens, (shared, own))):
            return None
        if shelf.batch is None or shelf.batch[0] != order.tokens:
            data, problems = (shelf.parcels[token] for token in order.tokens)
            shelf.batch = order.tokens, [replace(one, shared=data) for one in problems]
        batch = shelf.batch[1]
    rows = shelf.runner.rows(batch, range(order.first, order.first + order.n_shuffles))
    return shelf.runner.names, rows
