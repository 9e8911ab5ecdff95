"""What a structure test clusters, and the references that it makes from that."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dfrb_kernels.matrices.weighting import tally_for
from gpu_dfrb import backends
from gpu_dfrb.api.weighting import weighted
from gpu_dfrb.baselines.boxes import Box, FittedBox
from gpu_dfrb.baselines.swaps import SwappedEdges, SwappedEntries, count_variables
from gpu_dfrb.choices import REFERENCES
from gpu_dfrb.data.between import Between
from gpu_dfrb.data.matrices import Matrix, as_matrix, move, surveyed
from gpu_dfrb.data.readings import Readings
from gpu_dfrb.data.specimens import GraphForm, MatrixForm, graph_alone, values_of
from gpu_dfrb.data.weighting import Weighting, as_weightings
from gpu_dfrb.errors import InputError, check_choice, option
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.adjacency import adjacency_of
from gpu_dfrb.targets.square_features import refuse_pairs

MOST_BOXED_CELLS = 2**31
_FEWEST_ITEMS = 4
_SUPPLIED = "the references that were supplied"
_NEIGHBOURS = (
    "a graph of nearest neighbours beats these references even if its points are noise; to test "
    "the points, give them as a matrix, with a clusterer that builds the graph"
)
_WEIGHTED_ALREADY = (
    "the entries are not whole numbers; if they are weighted counts, pass the counts and a "
    "weighting, so that each reference is weighted afresh"
)


@dataclass(frozen=True)
class Subject:
    data: Matrix | Between
    values: Any
    """As they are clustered and scored."""
    form: Any
    options: dict[str, Any]
    """For the runs that score it."""
    reference: str
    description: str
    draw: Callable[[np.random.Generator], Any]
    notes: tuple[str, ...] = ()
    weighting: str | None = None


def graph_subject(given: Any, reference: Any, settings: Settings) -> Subject:
    graph = graph_alone(given, "graph")
    adjacency = adjacency_of(graph, settings.given.get("directed"))
    values, is_directed = adjacency.matrix, adjacency.is_directed
    form = GraphForm(given, is_directed)
    options = {"directed": is_directed, "resolution": settings.given.get("resolution")}
    subject = partial(Subject, graph, values, form, options)
    if callable(reference):
        read = partial(_graph_values, is_directed)
        return subject("supplied", _SUPPLIED, partial(_supplied, reference, form, values, read))
    check_choice("reference for a graph", reference or "swap", ["swap"])
    swaps = SwappedEdges(graph.name, values, is_directed)
    return subject("swap", swaps.description, swaps.draw, (_NEIGHBOURS,))


def matrix_subject(given: Any, reference: Any, settings: Settings) -> Subject:
    matrix = given.alone() if isinstance(given, Readings) else as_matrix(given, "X")
    weighting = _one_weighting(settings.given.get("weighting"))
    if weighting is None and not settings.given.get("as_features"):
        refuse_pairs(matrix)
    raw = _checked_values(matrix)
    form = MatrixForm(given, matrix)
    weigh = partial(_weighted, weighting)
    values = _checked_values(as_matrix(weigh(matrix), "X")) if weighting else raw
    name = None if weighting is None else str(weighting)
    subject = partial(Subject, matrix, values, form, {"as_features": True}, weighting=name)
    if callable(reference):
        draw = partial(_supplied, reference, form, raw, _matrix_values)
        return subject("supplied", _SUPPLIED, partial(_then, draw, weigh))
    if reference is None:
        reference = "swap" if weighting or _look_like_counts(raw) else "unimodal"
    check_choice("reference", reference, REFERENCES)
    if reference == "swap":
        counts = csr_array(raw)
        are_unit = weighting is None and _are_unit(counts)
        by_length = weighting is None or weighting.scheme().norm == "none"
        swaps = SwappedEntries(matrix.name, counts, are_unit, by_length)
        notes = (_WEIGHTED_ALREADY,) if weighting is None and (counts.data % 1).any() else ()
        return subject(reference, swaps.description, partial(_then, swaps.draw, weigh), notes)
    if raw.shape[0] * raw.shape[1] > MOST_BOXED_CELLS:
        raise InputError(
            f"The reference {reference!r} is dense, and limited to {MOST_BOXED_CELLS:,} cells. "
            f"Use {option('reference', 'swap')}, or reduce the columns of {matrix.name}."
        )
    rows = (values.toarray() if hasattr(values, "nnz") else values).astype(float)
    if not 1e-100 < np.ptp(rows, axis=0).max() < 1e100:
        raise InputError(
            f"The rows of {matrix.name} are all the same, or need scaling nearer 1 to be clustered."
        )
    box = (Box if reference == "box" else FittedBox)(rows, _are_unit(rows))
    in_type = partial(np.ascontiguousarray, dtype=np.float32 if raw.dtype == np.float32 else float)
    return subject(reference, box.description, partial(_then, box.draw, in_type))


def _look_like_counts(values: Any) -> bool:
    """Whether two thirds are zeros, or the columns are one-hot variables."""
    n_entries = values.nnz if hasattr(values, "nnz") else np.count_nonzero(values)
    share = n_entries / (values.shape[0] * values.shape[1])
    return bool(share <= 1 / 3 or (share <= 1 / 2 and count_variables(csr_array(values))))


def _then(first: Callable[[Any], Any], second: Callable[[Any], Any], argument: Any) -> Any:
    return second(first(argument))


def _one_weighting(given: Any) -> Weighting | None:
    if given is None:
        return None
    weighting, *others = as_weightings(given)
    if others:
        raise InputError("A structure test takes one weighting. Run it once for each.")
    return weighting


def _weighted(weighting: Weighting | None, counts: Any) -> Any:
    if weighting is None:
        return counts
    return weighted(counts, weighting, Settings(n_threads=1))


def _checked_values(matrix: Matrix) -> Any:
    if matrix.csr.n_rows < _FEWEST_ITEMS:
        raise InputError(
            f"{matrix.name} has too few rows to cluster. Give {_FEWEST_ITEMS} or more."
        )
    host = backends.load("numpy")
    csr = move(matrix.csr, host)
    surveyed(matrix, csr, host, tally_for(host, csr, None))
    return values_of(matrix)


def _are_unit(rows: Any) -> bool:
    """Whether all but the empty ones have length 1, to the precision of a file."""
    squares = (rows * rows).sum(axis=1)
    return rows.shape[1] > 1 and bool(
        squares.any() and (abs(squares[squares > 0] - 1) < 1e-2).all()
    )


def _matrix_values(returned: Any) -> Any:
    return _checked_values(as_matrix(returned, "a supplied reference"))


def _graph_values(is_directed: bool, returned: Any) -> Any:
    return adjacency_of(graph_alone(returned, "a supplied reference"), is_directed).matrix


def _supplied(
    function: Callable[[Any, np.random.Generator], Any],
    form: Any,
    values: Any,
    read: Callable[[Any], Any],
    generator: np.random.Generator,
) -> Any:
    try:
        returned = function(form(values), generator)
    except Exception as error:
        raise InputError(
            f"reference(data, generator) raised {error!r}. Mend it, or name a reference."
        ) from error
    found = read(returned)
    if found.shape != values.shape:
        raise InputError(
            f"A supplied reference has the shape {found.shape}, and the data has {values.shape}. "
            "Return data of the same shape."
        )
    return found
