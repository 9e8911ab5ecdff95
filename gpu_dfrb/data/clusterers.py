"""Call a user's clusterer so that it can be repeated, and check what it returns."""

import os
import random
import sys
import threading
from collections.abc import Iterator, Mapping, ValuesView
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb.data.encoding import MISSING, library_of
from gpu_dfrb.data.ids import positions
from gpu_dfrb.data.label_inputs import as_clustering
from gpu_dfrb.errors import InputError

NOISE = -1
_locks: dict[int, Any] = {}


class Found(NamedTuple):
    """One fit."""

    labels: Codes
    """Numbered from 0 by first appearance, or NOISE."""
    n_clusters: int


def as_clusterers(given: Any) -> dict[Any, "Clusterer"]:
    if not isinstance(given, Mapping):
        name = getattr(given, "__name__", type(given).__name__)
        given = {name.strip("<>"): given}
    if not given or len(set(map(str, given))) < len(given):
        raise InputError("Give at least one clusterer, and each a name of its own.")
    return {key: Clusterer(str(key), one) for key, one in given.items()}


class Clusterer:
    """A scikit-learn estimator, or a function of the data."""

    def __init__(self, name: str, given: Any) -> None:
        self.name = f"The clusterer {name!r}"
        self._returned = f"What the clusterer {name!r} returned"
        self._given = given
        self._is_estimator = hasattr(given, "fit") and hasattr(given, "get_params")
        if isinstance(given, type) or not (self._is_estimator or callable(given)):
            raise InputError(
                f"{self.name} must be an estimator such as KMeans(5), or a function from data to "
                f"labels, not {given if isinstance(given, type) else type(given).__name__}. "
                "Labels alone will not do, since every reference is clustered afresh."
            )
        if getattr(given, "__name__", "") == "predict":
            raise InputError(f"{self.name} would not be fitted again. Pass its estimator.")

    def __call__(self, data: Any, seed: int) -> Any:
        """``seed`` stands in for whichever the user has not set."""
        if not self._is_estimator:
            with _seeded(seed):
                return self._given(data)
        from sklearn.base import clone

        estimator = clone(self._given)
        parameters = estimator.get_params().items()
        unset = [n for n, value in parameters if n.endswith("random_state") and value is None]
        estimator.set_params(**dict.fromkeys(unset, seed))
        if hasattr(estimator, "fit_predict"):
            return estimator.fit_predict(data)
        return estimator.fit(data)

    def read(self, returned: Any, n_items: int, ids: Any) -> Found:
        """From labels, a fitted estimator, igraph's clustering, a dict by id, or sets of ids."""
        import pandas as pd

        returned = returned.as_clustering() if hasattr(returned, "as_clustering") else returned
        for attribute in ("labels_", "membership"):
            returned = getattr(returned, attribute, returned)
        returned = list(returned) if isinstance(returned, Iterator | ValuesView) else returned
        if (
            isinstance(returned, list | tuple)
            and returned
            and isinstance(returned[0], set | frozenset)
        ):
            by_item = {item: number for number, one in enumerate(returned) for item in one}
            if len(by_item) < sum(map(len, returned)):
                raise InputError(f"{self.name} put an item in several sets. Give each one cluster.")
            returned = by_item
        labels = as_clustering(returned, self._returned, NOISE).on_host()
        if labels.cover is not None:
            raise InputError(f"{self.name} put an item in several clusters. Give each one.")
        if len(labels) != n_items:
            raise InputError(
                f"{self.name} returned {len(labels):,} labels for {n_items:,} items. Return one "
                f"for each, in their order, with {NOISE} for an item in no cluster."
            )
        codes = labels.codes
        if isinstance(returned, Mapping) or library_of(returned) == "pandas":
            places = positions(pd.RangeIndex(n_items) if ids is None else ids, labels.ids)
            if (places != MISSING).all():
                codes = codes[places]
            elif isinstance(returned, Mapping):
                raise InputError(f"{self.name} returned other items than it was given.")
        numbers = np.full(n_items, NOISE, np.int32)
        numbers[codes != MISSING] = pd.factorize(codes[codes != MISSING])[0]
        return Found(numbers, int(numbers.max()) + 1)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """NetworkX and igraph draw from the global generators, so functions take turns at them."""
    with _locks.setdefault(os.getpid(), threading.RLock()):
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        if "igraph" in sys.modules and threading.current_thread() is not threading.main_thread():
            sys.modules["igraph"].set_random_number_generator(random)  # Each thread has its own.
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
