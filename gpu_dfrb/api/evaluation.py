"""Score clusterings and their baselines."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Codes
from gpu_dfrb.api.intervals import interval_need, with_intervals
from gpu_dfrb.api.scoring import Fields, results_of
from gpu_dfrb.choices import DEFAULT_SHUFFLES
from gpu_dfrb.engine.derived import by_finest_cut
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.request import Request, request_for
from gpu_dfrb.engine.run import Run, allocate
from gpu_dfrb.engine.starting import Workload, start
from gpu_dfrb.engine.threads import run_chunks
from gpu_dfrb.errors import InputError
from gpu_dfrb.options import Options, Settings, between, takes_any_baseline, takes_any_target
from gpu_dfrb.results.ranks import add_ranks
from gpu_dfrb.results.scores import BatchResult, MeasureResult, Result
from gpu_dfrb.targets import plan
from gpu_dfrb.targets.custom import LabelsFunctionTarget


@takes_any_target
def evaluate(
    labels_true: Any,
    labels_pred: Any,
    *,
    X: Any = None,
    graph: Any = None,
    distances: Any = None,
    qrels: Any = None,
    measures: Any = None,
    intervals: bool = False,
    confidence: float = 0.95,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Result:
    """Score a clustering, and random clusterings with the same cluster sizes.

    Parameters
    ----------
    labels_true, labels_pred
        A label for each item: lists, arrays, Series, dicts, or what ``read_labels`` returns. Two
        that carry ids are joined by id, and others by position. A true label may be missing, or a
        list of several. ``labels_true`` may be None.
    X
        A sparse or dense matrix, or an AnnData, with a row for each item, for the matrix measures.
        A square one that looks like a graph or distances is refused, unless ``as_features``.
    graph, resolution, directed
        A square matrix, a NetworkX or igraph graph, an AnnData, edges as a list of tuples or a
        frame, or what ``read_graph`` returns. ``resolution`` is modularity's. By default a matrix
        is ``directed`` unless it is symmetric, and a list of edges is not.
    distances, perplexity
        A square or condensed array, a labelled frame, or scikit-bio's DistanceMatrix. For lisi, a
        sparse matrix of distances to neighbours; ``perplexity`` defaults to a third of them.
    qrels
        {topic: relevant items}, for nccg: positions, or ids if the clustering has ids.
    measures
        Names from ``MEASURES``, or what ``custom_measure`` returns. By default nmi, ari and purity
        for labels, rmse and cosine for a matrix, modularity and edge_coverage for a graph,
        r_squared and pseudo_f for distances, lisi for sparse ones, and nccg for qrels.
    intervals, confidence
        Whether to give each ranking figure an ``interval`` for a fresh sample of as many items.
    n_shuffles, seed
        How many baselines to draw, and which.
    backend
        "auto", "cuda", "cpu" (Numba) or "numpy". All give the same result, to rounding.
    method
        "shuffle" deals the items and "table" draws the contingency table directly. They sample
        the same distribution, and "auto" takes the cheaper. "exact" uses closed forms.
    weighting
        A scheme such as "l:idf:l2", or a list of them, to apply to the counts in ``X``.
    strata
        A group for each item, such as its batch or site. Items are shuffled within groups only.
    coordinates
        Each item's position on a slide, map or time line: 1 to 4 numbers, or an AnnData. The
        baseline is then a random tiling by compact clusters of the same sizes.
    unassigned, noise
        Items with no cluster are an error, unless ``unassigned`` is "drop", "singletons" or
        "cluster". ``noise`` is a cluster label such as -1, or several, that means no cluster.
    pair
        "id" or "position". Needed only where the inputs allow both, as when a default index meets
        a permuted one.
    rank_by
        "divergence" or "adjusted": what ranks a batch. By default, each measure's own figure.
    tolerance, max_shuffles
        Go on past ``n_shuffles`` until each standard error is at most ``tolerance``.
    n_threads, memory_limit, device
        Cores to use, bytes (or "2GB") of working memory, and the number of a GPU.
    executor
        A ``concurrent.futures`` executor or Dask client to draw the shuffles.
    checkpoint
        A file that lets the same call carry on after it was stopped.
    progress
        Whether long work shows a bar on stderr. By default it does on a terminal.

    Examples
    --------
    >>> evaluate([0, 0, 0, 1, 1, 2], [0, 1, 2, 3, 4, 5])["purity"].divergence
    0.0
    """
    confidence = between("confidence", confidence, 0, 1)
    data = {"X": X, "graph": graph, "distances": distances}
    settings = Settings.of(
        n_shuffles, seed, backend, labels_true=labels_true, qrels=qrels, **data, **options
    )
    request = request_for({"labels_pred": labels_pred}, measures, settings)
    return score_all(request, confidence if intervals else None, ranked=False)["labels_pred"]


@takes_any_target
def evaluate_many(
    labels_true: Any,
    clusterings: Mapping[Any, Any],
    *,
    X: Any = None,
    graph: Any = None,
    distances: Any = None,
    qrels: Any = None,
    measures: Any = None,
    intervals: bool = False,
    confidence: float = 0.95,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> BatchResult:
    """``evaluate`` for each entry of a dict, or column of a DataFrame, of clusterings.

    Each result is what ``evaluate`` gives for that clustering alone, with a ``rank`` unless the
    clusterings were scored on different items. Entries are fetched one at a time, so a mapping
    that loads them on demand keeps memory low.
    """
    confidence = between("confidence", confidence, 0, 1)
    data = {"X": X, "graph": graph, "distances": distances}
    settings = Settings.of(
        n_shuffles, seed, backend, labels_true=labels_true, qrels=qrels, **data, **options
    )
    request = request_for(clusterings, measures, settings)
    if intervals:
        return score_all(request, confidence)
    return score_all(by_finest_cut(request, clusterings))


def score_all(
    request: Request, confidence: float | None = None, ranked: bool = True
) -> BatchResult:
    """With a ``confidence``, each result has an interval."""
    if request.settings.method == "exact":
        request.settings.refuse("The method 'exact'", "tolerance")
    found: dict[Any, list[Fields]] = {name: [] for name in request.names}
    with Run(request, "score", also_needs=None if confidence is None else interval_need) as run:
        if confidence is None:
            scored = run.in_batches(partial(results_of, run))
        else:
            scored = with_intervals(run, confidence)
        for observation, results in scored:
            found[observation.name] += results
        record = run.record()
    if confidence is not None:
        record = record | {"confidence": confidence}
    order = {measure.name: number for number, measure in enumerate(request.measures)}
    for results in found.values():
        results.sort(key=lambda fields: order[fields["measure"]])
    if ranked:
        for rivals in zip(*found.values(), strict=True):
            add_ranks(rivals, run.obstacle_to_ranks(rivals[0]["measure"]))
    by_name = {
        name: Result(
            request.inputs.title_of(name), [MeasureResult(**fields) for fields in results], record
        )
        for name, results in found.items()
    }
    return BatchResult(by_name, record)


@takes_any_baseline
def shuffles(
    labels_pred: Any,
    *,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    pair: str | None = None,
    n_threads: int | None = None,
    **options: Any,
) -> Any:
    """The baselines themselves: the clustering's own labels, dealt afresh in each row.

    Row r is the clustering that ``evaluate(..., method="shuffle")`` scores as shuffle r, when it
    scores all these items in this order. The only ``options`` are ``strata`` and ``coordinates``.
    """
    settings = Settings.of(n_shuffles, seed, backend, pair=pair, n_threads=n_threads, **options)
    inputs = Inputs({"labels_pred": labels_pred}, settings, {"shuffles": LabelsFunctionTarget})
    inputs.need_partitions = []
    clustering = inputs.clustering("labels_pred").on_host()
    if clustering.has_missing:
        first = clustering.describe_item(int(np.argmin(clustering.known())))
        raise InputError(f"labels_pred gives no cluster to {first}. Assign it or leave it out.")
    baseline = inputs.baseline.on(clustering.items)
    ranking, dealing = baseline.deal(clustering.codes, settings.seed)
    dtype = getattr(labels_pred, "dtype", None)
    names = clustering.value_array(dtype if isinstance(dtype, np.dtype) else None)[ranking.order]
    out = allocate((settings.n_shuffles, len(clustering)), names.dtype)

    def store(_: int, first: int, clusters: Codes) -> None:
        np.take(names, clusters, out=out[first : first + len(clusters)], mode="clip")

    def deal(loaded: Backend) -> None:
        run_chunks(loaded, [loaded.assignment_sampler(dealing)], range(len(out)), store)

    cost = plan.dealing_cost(len(clustering), len(out))
    cost = cost.plus(plan.Cost(*baseline.host_seconds).times(out.size))
    start(settings, Workload(cost)).attempt(deal)
    return out
