"""Fit global term weights, and apply a whole scheme."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.matrices.storage import Csr, Survey
from dfrb_kernels.scalar import term_weights as tw
from dfrb_kernels.scalar.primitives import Array

_LOOKUP_SIZE = 256


class Corpus(NamedTuple):
    """What a global weight can ask about the terms. Absent terms read as occurring once."""

    xp: Any
    n_documents: int
    frequencies: Array
    totals: Array
    log_scale: float
    sum_over_documents: Callable[[int], Array]


def _entropy(c: Corpus) -> Array:
    if c.n_documents == 1:
        return c.xp.ones(len(c.totals))
    weights = c.sum_over_documents(tw.INFORMATION) / math.log(c.n_documents)
    return c.xp.where(weights > 1e-12, weights, 0.0)  # A norm would blow rounding up to 1.


def _probabilistic_idf(c: Corpus) -> Array:
    odds = (c.n_documents - c.frequencies) / c.frequencies
    return c.xp.log(c.xp.maximum(odds, 1.0)) * c.log_scale


def _normal(c: Corpus) -> Array:
    shares = c.sum_over_documents(tw.SQUARED_SHARE)
    return 1 / (c.totals * c.xp.sqrt(c.xp.where(shares > 0, shares, 1.0)))


GLOBAL_WEIGHTS: dict[str, Callable[[Corpus], Array]] = {
    "none": lambda c: c.xp.ones(len(c.totals)),
    "idf": lambda c: c.xp.log(c.n_documents / c.frequencies) * c.log_scale,
    "smooth_idf": lambda c: c.xp.log((1 + c.n_documents) / (1 + c.frequencies)) * c.log_scale + 1,
    "probabilistic_idf": _probabilistic_idf,
    "entropy": _entropy,
    "gfidf": lambda c: c.totals / c.frequencies,
    "normal": _normal,
}


class Scheme(NamedTuple):
    local: str
    global_weight: str
    norm: str
    k: Array
    """One dimension: one value, or one for each document."""
    k1: float
    b: float
    log_base: float


class Fitted(NamedTuple):
    global_weights: Array
    mean_length: float


def tally_for(backend: Backend, counts: Csr, scheme: Scheme | None) -> tw.Tally:
    """The first survey that a scheme needs. With no scheme, any finite value is valid."""
    placeholder, n_rows = backend.xp.zeros(1), float(counts.n_rows)
    if scheme is None:
        return tw.Tally(tw.NOTHING, placeholder, n_rows, -np.finfo(float).max.item(), 0.0)
    needs_totals = scheme.local == "bm25" or scheme.global_weight in ("entropy", "gfidf", "normal")
    least_positive = 1.0 if scheme.local == "alt_log" else 0.0
    return tw.Tally(
        tw.TOTAL if needs_totals else tw.NOTHING, placeholder, n_rows, 0.0, least_positive
    )


def fit(backend: Backend, counts: Csr, scheme: Scheme, survey: Survey) -> Fitted:
    xp, seen = backend.xp, survey.frequencies > 0

    def sum_over_documents(kind: int) -> Array:
        tally = tally_for(backend, counts, scheme)._replace(kind=kind, totals=survey.sums)
        return backend.survey(counts, tally).sums

    frequencies = xp.where(seen, survey.frequencies, 1).astype(np.float64)
    totals, log_scale = xp.where(survey.sums > 0, survey.sums, 1.0), 1 / math.log(scheme.log_base)
    corpus = Corpus(xp, counts.n_rows, frequencies, totals, log_scale, sum_over_documents)
    weights = GLOBAL_WEIGHTS[scheme.global_weight](corpus)
    # A term never seen says nothing about the corpus. Smoothing defines its weight all the same.
    unseen = {"none": 1.0, "smooth_idf": math.log(1 + counts.n_rows) * log_scale + 1}
    weights = xp.where(seen, weights, unseen.get(scheme.global_weight, 0.0))
    return Fitted(weights, float(survey.sums.sum()) / counts.n_rows or 1.0)


def apply(backend: Backend, counts: Csr, scheme: Scheme, fitted: Fitted, copy_indices: bool) -> Csr:
    weigher = tw.Weigher(
        tw.LOCAL_WEIGHTS.index(scheme.local),
        tw.NORMS.index(scheme.norm),
        1 / math.log(scheme.log_base),
        scheme.k1,
        scheme.b,
        fitted.mean_length,
        scheme.k,
        fitted.global_weights,
        lookup=None,
    )
    small_counts = np.arange(_LOOKUP_SIZE if tw.takes_logs(weigher) else 1, dtype=float)
    weigher = weigher._replace(lookup=tw.local_weight(small_counts, (1.0, 1.0, 0.0), weigher))
    return backend.weigh(counts, backend.upload_fields(weigher), copy_indices)
