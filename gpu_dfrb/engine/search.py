"""Cluster some data with each candidate, and score the results on that data."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Floats
from gpu_dfrb.data.clusterers import NOISE, Clusterer, Found
from gpu_dfrb.engine.request import request_for
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure
from gpu_dfrb.options import Settings


class Outcome(IntEnum):
    """Of one candidate on one reference."""

    CLUSTERED = 0
    NO_CLUSTERS = 1
    STOOD_IN_FOR = 2
    AS_ON_THE_DATA = 3
    FAILED = 4


@dataclass(frozen=True)
class Search:
    """The data is number -1, and references count from 0.

    A row holds the score of one cluster, each candidate's score, and each candidate's outcome.
    """

    clusterers: list[Clusterer]
    form: Any
    """From values to what a clusterer is given."""
    measure: Measure
    keyword: str
    """Under which a run takes the values."""
    options: dict[str, Any]
    """The rest of that run's."""
    seed: int

    def generator(self, number: int, use: int = 0) -> np.random.Generator:
        words = np.random.SeedSequence(self.seed, spawn_key=(number + 1, use))
        return np.random.Generator(np.random.PCG64(words))

    def fit(self, clusterer: Clusterer, values: Any, number: int) -> Found | Exception:
        """Whatever the clusterer itself raises is returned."""
        data, seed = self.form(values), self.generator(number, 1).bit_generator.random_raw() >> 33
        try:
            returned = clusterer(data, seed)
        except Exception as error:
            return error
        return clusterer.read(returned, values.shape[0], self.form.ids)

    def completed(self, values: Any, found: Found) -> Codes:
        """The labels to score. A row of noise joins the nearest cluster, and nodes form their own.

        Leaving noise out would reward a clusterer for giving up.
        """
        is_noise, labels = found.labels == NOISE, found.labels.copy()
        if found.n_clusters < 2:
            return np.zeros_like(labels)
        if self.keyword == "X" and is_noise.any():
            labels[is_noise] = _nearest(values[is_noise], centres_of(values, found))
        return labels

    def scores(self, values: Any, clusterings: list[Codes], number: int) -> Floats:
        """Of one cluster, and then of each.

        Where the measure is undefined, a clustering scores what a split at random does.
        """
        n_items = values.shape[0]
        scores = self._score(values, [np.zeros(n_items, np.int8), *clusterings])
        if np.isnan(scores[1:]).any():
            halves = self.generator(number, 2).permutation(n_items) % 2
            scores[1:][np.isnan(scores[1:])] = self._score(values, [halves])
        return scores

    def _score(self, values: Any, clusterings: list[Codes]) -> Floats:
        given = {self.keyword: values, "n_threads": 1, "progress": False, **self.options}
        batch = {f"clustering {number}": one for number, one in enumerate(clusterings)}
        with Run(request_for(batch, [self.measure], Settings.of(1, **given)), "score") as run:
            return np.array([one.scores.get(self.measure.name, np.nan) for one, _ in run.each()])


def centres_of(rows: Any, found: Found) -> Floats:
    from scipy.sparse import csr_array

    items = np.flatnonzero(found.labels != NOISE)
    clusters = found.labels[items]
    shares = 1 / np.bincount(clusters)[clusters], (clusters, items)
    centres = csr_array(shares, (found.n_clusters, rows.shape[0])) @ rows
    return centres.toarray() if hasattr(centres, "toarray") else centres


def _nearest(rows: Any, centres: Floats) -> Codes:
    from sklearn.metrics import pairwise_distances_argmin

    return pairwise_distances_argmin(rows.astype(float), centres)


def _k_means(rows: Floats, centres: Floats) -> Codes:
    from sklearn.cluster import KMeans

    return KMeans(len(centres), init=centres, max_iter=20).fit_predict(rows)


@dataclass(frozen=True)
class Refits:
    """A search, repeated on references."""

    search: Search
    draw: Callable[[np.random.Generator], Any]
    real: list[Found]
    centres: list[Floats]
    """Of the real clusters, if references are boxes.

    A clusterer that looks for dense spots finds none in a box, but does in any bell curve. So that
    this alone proves nothing, a box in which it finds less is also cut by k-means, from these.
    """

    def reference(self, number: int) -> Any:
        return self.draw(self.search.generator(number))

    def __call__(self, number: int) -> Floats:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            return self._row(self.reference(number), number)

    def _row(self, values: Any, number: int) -> Floats:
        search, n_candidates = self.search, len(self.real)
        outcomes = np.full(n_candidates, Outcome.FAILED)
        owners, clusterings, stand_ins = [], [], []
        for place, (clusterer, real) in enumerate(zip(search.clusterers, self.real, strict=True)):
            found = search.fit(clusterer, values, number)
            if isinstance(found, Exception):
                continue
            outcomes[place] = _outcome(found, real)
            owners.append(place)
            clusterings.append(search.completed(values, found))
            is_less = found.n_clusters < real.n_clusters or (found.labels == NOISE).any()
            if self.centres and real.n_clusters > 1 and is_less:
                stand_ins.append(place)
        clusterings += [_k_means(values, self.centres[place]) for place in stand_ins]
        whole, *found_scores = search.scores(values, clusterings, number)
        scores = np.full(n_candidates, np.nan)
        scores[owners] = found_scores[: len(owners)]
        for place, score in zip(stand_ins, found_scores[len(owners) :], strict=True):
            if search.measure.sign * (score - scores[place]) > 0:
                scores[place], outcomes[place] = score, Outcome.STOOD_IN_FOR
        return np.r_[whole, scores, outcomes]

    def failure(self, place: int, number: int) -> str:
        """Why a candidate failed on a reference, found by trying again."""
        found = self.search.fit(self.search.clusterers[place], self.reference(number), number)
        return described(found) if isinstance(found, Exception) else "an error that did not recur"


@lru_cache(1)
def _thread_pools(n_modules: int) -> Any:
    """Finding them is slow, and only an import brings more."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _outcome(found: Found, real: Found) -> Outcome:
    if found.n_clusters < 2:
        return Outcome.NO_CLUSTERS
    is_same = np.array_equal(found.labels, real.labels)
    return Outcome.AS_ON_THE_DATA if is_same else Outcome.CLUSTERED


def described(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200].rstrip('.')}"


def fit_real(search: Search, values: Any) -> list[Found]:
    fits = []
    for clusterer in search.clusterers:
        found = search.fit(clusterer, values, -1)
        if isinstance(found, Exception):
            raise InputError(
                f"{clusterer.name} failed on the data itself ({described(found)}). "
                f"It was given a {type(search.form(values)).__name__}. Mend it, or leave it out."
            ) from found
        fits.append(found)
    return fits
