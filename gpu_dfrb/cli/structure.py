"""The command that tests a matrix or a graph for clusters."""

import inspect
from argparse import Namespace
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.cluster import KMeans

import gpu_dfrb as dfrb
from gpu_dfrb.cli.delivery import check_outputs, deliver
from gpu_dfrb.cli.files import matrix_file
from gpu_dfrb.cli.measure_options import defined_in, weightings_of
from gpu_dfrb.cli.reading_options import given_for
from gpu_dfrb.cli.scheduler import connected
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.hints import Hints
from gpu_dfrb.io.matrix_files import MatrixFile
from gpu_dfrb.io.pair_files import graph_in
from gpu_dfrb.io.sources import open_source
from gpu_dfrb.options import whole

_PASSED_ON = "measure reference alpha seed backend as_features resolution directed memory_limit"


def run(options: Namespace) -> int:
    if (options.matrix is None) == (options.graph is None):
        raise InputError("structure takes either --matrix or --graph. Give one.")
    check_outputs(options, [options.matrix, options.graph])
    clusterers = _clusterers(options)
    with connected(options.scheduler) as client:
        found = dfrb.structure_test(
            clusterers,
            **_data(options),
            weighting=weightings_of(options),
            n_references=options.references,
            n_threads=options.threads,
            executor=client,
            checkpoint=options.checkpoint,
            **{name: getattr(options, name) for name in _PASSED_ON.split()},
        )
    deliver(options, found)
    return 0


def _data(options: Namespace) -> dict[str, Any]:
    source = open_source(options.matrix or options.graph, options.encoding)
    role = "matrix_" if options.matrix else "graph_"
    hints = Hints(**given_for(options, "") | given_for(options, role))
    if options.matrix:
        return {"X": matrix_file(options, source, hints).readings()}
    return {"graph": graph_in(MatrixFile(source, hints, key=options.matrix_key))}


def _clusterers(options: Namespace) -> Any:
    sizes = sorted({whole("--clusters", k, 1, 2**31 - 1) for k in options.clusters or ()})
    if options.clusterer is None:
        if options.graph:
            raise InputError("A graph has no default clusterer. Name a --clusterer FILE.py:NAME.")
        if not sizes:
            raise InputError(
                "Name a --clusterer FILE.py:NAME, or the --clusters for k-means to try."
            )
        return {k: KMeans(k, n_init=3) for k in sizes}
    path, _, name = options.clusterer.rpartition(":")
    if not Path(path).is_file():
        raise InputError(f"--clusterer takes an existing FILE.py:NAME, not {options.clusterer!r}.")
    given = defined_in(path, name)
    given = given() if isinstance(given, type) and hasattr(given, "fit") else given
    if sizes:
        return {k: _with_size(given, name, k) for k in sizes}
    return given if isinstance(given, Mapping) else {name: given}


def _with_size(given: Any, name: str, size: int) -> Any:
    if hasattr(given, "get_params"):
        for ending in ("n_clusters", "n_components"):
            if names := [one for one in given.get_params() if one.endswith(ending)]:
                return clone(given).set_params(**{names[-1]: size})
    elif callable(given) and len(inspect.signature(given).parameters) > 1:
        return partial(_call, given, size)
    raise InputError(
        f"{name} takes no number of clusters. Leave out --clusters, or name an estimator with "
        "n_clusters, or a function of the data and that number."
    )


def _call(function: Any, size: int, data: Any) -> Any:
    return function(data, size)
