"""The library's entry points."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dfrb_kernels.problem import Codes
from gpu_dfrb import backends, plan
from gpu_dfrb.choices import DEFAULT_SHUFFLES
from gpu_dfrb.contingency import by_size
from gpu_dfrb.encoding import library_of
from gpu_dfrb.errors import InputError
from gpu_dfrb.execution import Progress, allocate, run_shuffles
from gpu_dfrb.families.labelled import LabelFamily, default_measures
from gpu_dfrb.labels import as_clustering, as_labels
from gpu_dfrb.measures import look_up
from gpu_dfrb.results import BatchResult, Result
from gpu_dfrb.scoring import Scorer
from gpu_dfrb.settings import Settings


def evaluate(
    labels_true: Any,
    labels_pred: Any,
    *,
    measures: str | Iterable[str] | None = None,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    method: str = "auto",
    unassigned: str | None = None,
    noise: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Score a clustering, and random clusterings with the same cluster sizes.

    Parameters
    ----------
    labels_true, labels_pred
        A label for each item: lists, arrays, pandas Series, dicts, or what ``read_labels``
        returns. Two that carry ids are joined by id, and others by position. A true label may
        be missing, or a list of several.
    measures
        Names from ``MEASURES``. By default nmi, ari and purity.
    n_shuffles, seed
        How many baselines to draw, and which.
    backend
        "auto", "cuda", "cpu" (Numba) or "numpy". All give the same result.
    method
        "shuffle" deals the items and "table" draws the contingency table directly. Both sample
        the same distribution; "auto" takes the cheaper.
    unassigned
        What to do with items that have no cluster: "drop", "singletons" or "cluster". By
        default they are an error.
    noise
        A cluster label, such as -1, that means unassigned.
    n_threads
        For the "cpu" back end. By default every core that the process may use.
    progress
        Whether long work shows a bar on stderr. By default it does on a terminal.

    Examples
    --------
    >>> evaluate([0, 0, 0, 1, 1, 2], [0, 1, 2, 3, 4, 5])["purity"].divergence
    0.0
    """
    return evaluate_many(
        labels_true,
        {"labels_pred": labels_pred},
        measures=measures,
        n_shuffles=n_shuffles,
        seed=seed,
        backend=backend,
        method=method,
        unassigned=unassigned,
        noise=noise,
        n_threads=n_threads,
        progress=progress,
    )["labels_pred"]


def evaluate_many(
    labels_true: Any,
    clusterings: Mapping[Any, Any],
    *,
    measures: str | Iterable[str] | None = None,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    method: str = "auto",
    unassigned: str | None = None,
    noise: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> BatchResult:
    """``evaluate`` for each entry of a dict, or column of a DataFrame, of clusterings.

    Each result is what ``evaluate`` gives for that clustering alone.
    """
    settings = Settings(n_shuffles, seed, backend, method, unassigned, noise, n_threads, progress)
    names = _names(clusterings)
    if backend != "auto":
        backends.load(backend)
    if labels_true is None:
        raise InputError("There is nothing to score against. Give the true labels.")
    truth = as_labels(labels_true, "labels_true")
    chosen = look_up(default_measures(truth) if measures is None else measures)
    families = [LabelFamily(truth, chosen, settings)]
    results = {}
    with Progress(len(names) * len(families) * settings.n_shuffles, progress) as bar:
        scorer = Scorer(families, len(names), settings, bar)
        for name in names:
            scored = scorer.score(as_clustering(clusterings[name], str(name), noise))
            results[name] = Result({one.measure: one for one in scored}, scorer.run, str(name))
    return BatchResult(results, scorer.run)


def _names(clusterings: Any) -> list[Any]:
    is_frame = library_of(clusterings) == "pandas" and clusterings.ndim == 2
    if not (is_frame or isinstance(clusterings, Mapping)) or not (names := list(clusterings)):
        raise InputError(
            "clusterings must be a dict from names to labels, with at least one entry."
        )
    if len(set(map(str, names))) < len(names):
        raise InputError("Two clusterings have the same name. Give each its own.")
    return names


def shuffles(
    labels_pred: Any,
    *,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    n_threads: int | None = None,
) -> Codes:
    """The baselines themselves: the clustering's own labels, dealt afresh in each row.

    Row r is the clustering that ``evaluate(..., method="shuffle")`` scores as shuffle r, when it
    scores all these items in this order.
    """
    settings = Settings(n_shuffles, seed, backend, n_threads=n_threads)
    clustering = as_clustering(labels_pred, "labels_pred")
    if clustering.has_missing:
        first = clustering.describe_item(int(np.argmin(clustering.known())))
        raise InputError(f"labels_pred gives no cluster to {first}. Assign it or leave it out.")
    sizes = np.bincount(clustering.codes)
    order, _ = by_size(sizes)
    names = _as_array([clustering.values[code] for code in order], labels_pred)
    out = allocate((settings.n_shuffles, len(clustering)), names.dtype)
    cost = plan.dealing_cost(len(clustering), settings.n_shuffles)
    engine = backends.load(backends.choose(backend, cost, settings.threads))

    def store(rows: slice, clusters: Codes) -> None:
        np.take(names, clusters, out=out[rows], mode="clip")

    sampler = engine.assignment_sampler(sizes[order], settings.seed)
    with Progress(settings.n_shuffles, None) as bar:
        run_shuffles(sampler, len(out), store, settings.threads if engine.THREADED else 1, bar)
    return out


def _as_array(values: list[Any], original: Any) -> Codes:
    """Labels in the type they came in, or else in one that keeps them distinct."""
    if isinstance(dtype := getattr(original, "dtype", None), np.dtype):
        return np.array(values, dtype)
    array = np.array(values)
    return array if array.tolist() == values else np.array(values, object)
