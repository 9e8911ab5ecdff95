"""From a search's scores on the data and on references, to what a user is told."""

import math
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes, Floats
from gpu_dfrb.api.references import Subject
from gpu_dfrb.data.clusterers import NOISE
from gpu_dfrb.data.keys import id_array
from gpu_dfrb.engine.search import Outcome, Refits
from gpu_dfrb.errors import InputError
from gpu_dfrb.inference.searches import search_pvalues, simplest_of_best
from gpu_dfrb.inference.summary import Observed, Summary, undefined
from gpu_dfrb.results.base import storable
from gpu_dfrb.results.documents import Row
from gpu_dfrb.results.families import Structure

_FIELDS = ("score", "baseline_mean", "baseline_std", "divergence", "zscore", "pvalue")
_MISFIT = 0.015
"""A reference that is fitted to the data is never quite its equal. So the data must gain more than
the references do by this share, however many the items."""
_SHORTFALLS = {
    Outcome.NO_CLUSTERS: "it found no clusters in {} references, which score as one cluster does",
    Outcome.STOOD_IN_FOR: "it found fewer clusters, or noise, in {} references, which score as "
    "they do under k-means with as many clusters as the data has",
}


def judge(
    keys: list[Any], refits: Refits, real: Floats, rows: Floats, run: Row, subject: Subject
) -> Structure:
    """``real`` has the scores of one cluster and of each candidate, as each of ``rows`` begins."""
    measure, n_candidates = refits.search.measure, len(keys)
    wholes, raw, outcomes = np.split(rows, [1, 1 + n_candidates], axis=1)
    _refuse_fixed_labels(refits, subject, outcomes)
    usable, kept, remarks = _without_failures(refits, outcomes)
    raw, outcomes = raw[kept], outcomes[kept]
    # A reference that is merely wider than the data would lose at every number of clusters.
    null = raw + np.nan_to_num(real[0] - wholes[kept])
    scores = real[1:]
    sizes = np.array([one.n_clusters for one in refits.real])
    margin = 1e-12 * float(np.abs(np.nan_to_num(np.r_[real, null.ravel()])).max())
    observed = Observed(scores, measure.sign, measure.sign * np.inf, margin, margin)
    figures = Summary(observed).add(np.ascontiguousarray(null.T)).figures()
    divergences = np.array([one["divergence"] for one in figures])
    widening = math.sqrt(1 + 1 / len(null))
    errors = np.array([one["baseline_std"] for one in figures]) * widening
    usable &= np.isfinite(divergences)
    if not usable.any():
        raise InputError(f"{measure.name} is undefined on this data. Choose another measure.")
    adjusted = np.full(n_candidates, np.nan)
    merits = measure.sign * np.vstack([scores, null])
    if run["reference"] == "unimodal":
        merits[0] -= _MISFIT * np.abs(null.mean(axis=0) - np.nan_to_num(real[0]))
    adjusted[usable] = search_pvalues(merits[:, usable], margin)
    passes = usable & (adjusted <= run["alpha"]) & (sizes > 1) & (divergences > 0)
    best = simplest_of_best(divergences, errors, sizes, passes)
    results = []
    for place, (key, found) in enumerate(zip(keys, refits.real, strict=True)):
        own = figures[place] if usable[place] else undefined("it failed too often", scores[place])
        row = {"candidate": str(key), "measure": measure.name, "n_clusters": found.n_clusters}
        row |= {name: own[name] for name in _FIELDS}
        row |= {
            "error": errors[place],
            "pvalue_adjusted": adjusted[place],
            "gap": measure.sign * (scores[place] - raw[:, place].mean()),
            "gap_error": raw[:, place].std(ddof=1) * widening,
            "n_items": len(found.labels),
            "smallest": int(np.bincount(found.labels[found.labels != NOISE], minlength=1).min()),
            "n_noise": int(np.count_nonzero(found.labels == NOISE)),
            "n_references": len(null),
            "notes": [*remarks[place], *_shortfalls(found.n_clusters, outcomes[:, place])],
        }
        results.append(row)
    notes = _doubts(best, divergences[passes], sizes, passes)
    notes += [*subject.data.remarks, *subject.notes]
    arrays = {"labels": np.array([one.labels for one in refits.real]), "null": null.T.copy()}
    arrays["ids"] = id_array(subject.data.items)
    if not kept.all():
        notes.append(f"left out {np.count_nonzero(~kept):,} references on which a clusterer failed")
    return Structure(
        run,
        results,
        arrays,
        pvalue=float(np.nanmin(adjusted)),
        best=None if best is None else str(keys[best]),
        keys=list(map(storable, keys)),
        notes=notes,
    )


def _refuse_fixed_labels(refits: Refits, subject: Subject, outcomes: Floats) -> None:
    """Labels that never change may only follow what references keep, such as documents' lengths."""
    search, values = refits.search, subject.values
    for clusterer, real, own in zip(search.clusterers, refits.real, outcomes.T, strict=True):
        if not (own == Outcome.AS_ON_THE_DATA).all():
            continue
        order = search.generator(-1).permutation(values.shape[0])
        found = search.fit(
            clusterer, values[order] if search.keyword == "X" else values[order][:, order], -1
        )
        if not isinstance(found, Exception) and np.array_equal(found.labels, real.labels):
            raise InputError(
                f"{clusterer.name} gave every reference the very labels that it gave the data. "
                "It must cluster what it is given, and not data or labels that it holds."
            )


def _without_failures(refits: Refits, outcomes: Floats) -> tuple[Codes, Codes, list[list[str]]]:
    """Which candidates and references to use, and what to say of each candidate.

    Every candidate succeeded on the data. So the references on which they all succeed are its
    equals, and leaving out the others biases nothing.
    """
    failed = outcomes == Outcome.FAILED
    usable = 2 * failed.sum(axis=0) <= len(failed)
    remarks: list[list[str]] = []
    for place, own in enumerate(failed.T):
        remarks.append([])
        if own.any():
            why = refits.failure(place, int(own.argmax()))
            remarks[-1].append(f"it failed on {own.sum():,} of {len(own):,} references ({why})")
    kept = ~failed[:, usable].any(axis=1)
    if not usable.any() or np.count_nonzero(kept) < 2:
        worst = int(failed.sum(axis=0).argmax())
        raise InputError(
            f"{refits.search.clusterers[worst].name} leaves too little to test against: "
            f"{remarks[worst][0]}. Make it return one cluster, or -1, where it finds nothing."
        )
    return usable, kept, remarks


def _shortfalls(n_clusters: int, outcomes: Floats) -> list[str]:
    if n_clusters < 2:
        return ["it found no clusters in the data"]
    counts = {words: np.count_nonzero(outcomes == one) for one, words in _SHORTFALLS.items()}
    return [words.format(f"{count:,}") for words, count in counts.items() if count]


def _doubts(best: int | None, passing: Floats, sizes: Codes, passes: Codes) -> list[str]:
    if best is None or np.ptp(sizes[sizes > 1]) == 0:
        return []
    if sizes[best] == sizes.max():
        return [
            "the best lies at the edge of the search, and the curve has not turned; try more "
            "clusters. If it never turns, there is structure but no one number of clusters"
        ]
    if sizes[passes][passing.argmax()] == sizes.max():
        return ["the curve levels off but never turns, so more clusters may fit as well"]
    if sizes[best] == sizes.min() > 2:
        return ["the best lies at the edge of the search; try fewer clusters"]
    return []
