"""Are there clusters at all, and how many? The same clusterer is run on data that has none."""

import math
import os
import time
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from dfrb_kernels import host_memory
from dfrb_kernels.problem import MAX_SHUFFLES, Floats
from gpu_dfrb.api.references import Subject, graph_subject, matrix_subject
from gpu_dfrb.api.verdicts import judge
from gpu_dfrb.choices import DEFAULT_REFERENCES
from gpu_dfrb.data.clusterers import as_clusterers
from gpu_dfrb.engine.cores import Cores
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.request import Request
from gpu_dfrb.engine.run import Run
from gpu_dfrb.engine.search import Refits, Search, centres_of, fit_real
from gpu_dfrb.errors import InputError, explaining_memory
from gpu_dfrb.measures import MEASURES, Measure, look_up
from gpu_dfrb.measures.geometry import LOG_SSE
from gpu_dfrb.options import Settings, between, whole
from gpu_dfrb.results.families import Structure
from gpu_dfrb.targets.refitted import RefitTarget
from gpu_dfrb.targets.target import Given

# What a process takes: its libraries, and copies of the data in references and in a clusterer.
_BYTES_A_PROCESS, _BYTES_AN_ENTRY = 2**28, 100


@explaining_memory()
def structure_test(
    clusterer: Any,
    *,
    X: Any = None,
    graph: Any = None,
    measure: Any = None,
    reference: Any = None,
    n_references: int = DEFAULT_REFERENCES,
    alpha: float = 0.05,
    seed: int = 0,
    backend: str = "auto",
    weighting: Any = None,
    as_features: bool | None = None,
    resolution: float | None = None,
    directed: bool | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    memory_limit: int | str | None = None,
    executor: Any = None,
    checkpoint: Any = None,
) -> Structure:
    """Cluster a matrix or a graph, and references of the same shape that have no clusters.

    Parameters
    ----------
    clusterer
        A scikit-learn estimator, a function from data to labels, or a dict of them to search over.
        The label -1 is noise. A function gets the data in the form that it was given in.
    measure
        Any matrix or graph measure. By default "log_sse", as in the gap statistic, or
        "modularity".
    reference
        "unimodal" or "box" for dense rows, "swap" for counts and graphs, or a function of the data
        and a NumPy generator. By default it follows the data.
    n_references, alpha
        How many to draw, and the chance of a false alarm to allow.
    backend
        Of the scoring. References are made on the host.

    The other parameters are those of ``evaluate``.
    """
    from threadpoolctl import threadpool_limits

    if (X is None) == (graph is None):
        raise InputError("A structure test takes either a matrix or a graph. Give one.")
    settings = Settings.of(
        whole("n_references", n_references, 2, MAX_SHUFFLES),
        seed,
        backend,
        weighting=weighting,
        as_features=as_features,
        resolution=resolution,
        directed=directed,
        n_threads=n_threads,
        progress=progress,
        memory_limit=memory_limit,
        executor=executor,
        checkpoint=checkpoint,
    )
    alpha = between("alpha", alpha, 0, 1)
    clusterers = as_clusterers(clusterer)
    chosen = _measure(measure, "matrix" if graph is None else "graph")
    with threadpool_limits(1):  # So that no result depends on the number of cores.
        if graph is None:
            settings.refuse("A structure test of a matrix", "resolution", "directed")
            keyword, subject = "X", matrix_subject(X, reference, settings)
        else:
            settings.refuse("A structure test of a graph", "weighting", "as_features")
            keyword, subject = "graph", graph_subject(graph, reference, settings)
        options = subject.options | {"backend": backend, "memory_limit": settings.memory_limit}
        search = Search(
            [*clusterers.values()], subject.form, chosen, keyword, options, settings.seed
        )
        began = time.perf_counter()
        fits = fit_real(search, subject.values)
        scores = search.scores(
            subject.values, [search.completed(subject.values, one) for one in fits], -1
        )
        is_boxed = subject.reference in ("unimodal", "box")
        centres = [centres_of(subject.values, one) for one in fits] if is_boxed else []
        refits = Refits(search, subject.draw, fits, centres)
        rows, record = _refit(refits, subject, scores, time.perf_counter() - began, settings)
        record |= {"alpha": alpha, "reference": subject.reference, "weighting": subject.weighting}
        return judge(list(clusterers), refits, scores, rows, record, subject)


def _measure(given: Any, family: str) -> Measure:
    if given is None:
        given = LOG_SSE if family == "matrix" else "modularity"
    elif given == LOG_SSE.name:
        given = LOG_SSE
    measure, *others = look_up(given)
    if others or measure.family != family:
        own = (name for name, one in MEASURES.items() if one.family == family)
        names = [LOG_SSE.name, *own] if family == "matrix" else own
        raise InputError(f"A structure test of a {family} takes one of: {', '.join(names)}.")
    return measure


def _refit(
    refits: Refits, subject: Subject, scores: Floats, seconds: float, settings: Settings
) -> tuple[Floats, dict[str, Any]]:
    """[reference, column], and the run's record."""
    values, search = subject.values, refits.search
    room = min(settings.memory_limit or math.inf, host_memory.available_bytes())
    n_fitting = int(room // (_BYTES_A_PROCESS + _BYTES_AN_ENTRY * values.size))
    n_cores = (
        1 if settings.executor else max(1, min(settings.threads, settings.n_shuffles, n_fitting))
    )
    # This run only hands out references, which takes the threads of the back end "cpu".
    outer = replace(settings, backend="cpu", n_threads=n_cores, given={})
    inputs = Inputs({"the data": np.zeros(values.shape[0], np.int8)}, outer, {})
    inputs.account.add([subject.data.items])
    arrays = (values.data, values.indices, values.indptr) if hasattr(values, "nnz") else values
    # A clusterer is known by what it makes of the data, and references by the first of them.
    chosen = {name: search.options.get(name) for name in ("resolution", "directed")}
    identity = [arrays, *(one.labels for one in refits.real), subject.reference, str(chosen)]
    if settings.checkpoint is not None and subject.reference == "supplied":
        identity.append(f"{search.scores(refits.reference(0), [refits.real[0].labels], 0)[1]:.9e}")
    row = np.r_[scores, np.zeros(len(refits.real))]
    with closing(Cores(refits, n_cores)) as cores:
        given = Given(cores if n_cores > 1 else refits, None, inputs.baseline, outer)
        request = Request(inputs, [RefitTarget(given, row, max(seconds, 1e-3), tuple(identity))])
        with Run(request, f"structure {search.measure.name}", unit="references") as run:
            ((observation, _),) = run.each()
            (columns,) = run.draw([observation], range(settings.n_shuffles))
            record = run.record()
    kept = {
        name: record[name]
        for name in ("version", "seed", "random_stream", "readings")
        if name in record
    }
    source = subject.data.name
    return columns.T, kept | {
        "backend": settings.backend,
        "subject": "the data" if source in ("X", "graph") else os.path.basename(source),
        "n_references": settings.n_shuffles,
        "baseline": f"the same clusterer on {subject.description}",
        **chosen,
    }
