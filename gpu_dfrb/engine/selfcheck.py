"""Check a back end against NumPy on small problems that reach every kernel."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfrb_kernels.problem import Codes, Floats, Numbers
from gpu_dfrb import backends
from gpu_dfrb.baselines.baseline import Shuffled
from gpu_dfrb.engine.catalogue import MEASURES
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.local import LocalRunner
from gpu_dfrb.engine.request import request_for
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.crossed import Crossing
from gpu_dfrb.targets.edge_tables import EdgeTableTarget
from gpu_dfrb.targets.graph import GraphTarget
from gpu_dfrb.targets.target import Target

_RECORDED_CHECKSUM = 0xC74A5FD3
_BY_SHARES = ("nca", "psi", "element_centric")
_EXACT = 1e-15
"""The tolerance of a check that should give equal bits, but is no part of the checksum."""


class Check(NamedTuple):
    name: str
    run: Callable[..., Numbers]
    """Takes ``backend=``."""
    tolerance: float = 0.0


def _scores(
    truth: Any, clustering: Any, /, *, backend: str, measures: Any = None, **options: Any
) -> Floats:
    """[measure, the real score and then each shuffle's]."""
    settings = Settings.of(labels_true=truth, backend=backend, **options)
    request = request_for({"check": clustering}, measures, settings)
    (target,) = request.targets
    facts, rows = _rows(request.inputs, target, backend)
    stats = facts.read(rows)
    return np.array([measure.formula(stats, facts) for measure in target.measures], float)


def _edge_tables(clustering: Codes, graph: Any, /, *, backend: str, **options: Any) -> Numbers:
    settings = Settings.of(graph=graph, backend=backend, **options)
    inputs = Inputs({"check": clustering}, settings, {"check": GraphTarget})
    return _rows(inputs, EdgeTableTarget(inputs.given(GraphTarget), True), backend)[1]


def _rows(inputs: Inputs, target: Target, backend: str) -> tuple[Facts, Numbers]:
    settings = inputs.settings
    runner = LocalRunner(backend, backends.load(backend, settings.threads), settings)
    problem = target.problem(target.align(inputs.clustering("check")))
    ((row, facts),) = runner.observe([problem])
    return facts, np.vstack([row, runner.rows([problem], range(settings.n_shuffles))[:, 0]])


def _assignments(clusters: Codes, *, backend: str, n_shuffles: int, seed: int) -> Codes:
    (ranking, dealing), loaded = Shuffled().deal(clusters, seed), backends.load(backend)
    with loaded.selected():
        return ranking.order[loaded.assignment_sampler(dealing).run(0, n_shuffles)]


def _crossed(labels: Codes, *, backend: str) -> Floats:
    crossing, loaded = Crossing(labels, int(labels.max()) + 1), backends.load(backend)
    with loaded.selected():
        return np.append(crossing.square_totals(loaded), crossing.item_similarities(loaded))


def measures_of(family: str, *excluded: str) -> list[str]:
    return [name for name, one in MEASURES.items() if one.family == family and name not in excluded]


def differs(check: Check, found: Numbers, expected: Numbers) -> bool:
    margin = check.tolerance * 1e-3
    return not np.allclose(found, expected, rtol=check.tolerance, atol=margin, equal_nan=True)


def find_fault(backend: str, only_floats: bool = False) -> str | None:
    """The first thing that fails or differs, if any does."""
    for check in _checks():
        if only_floats and not check.tolerance:
            continue
        try:
            if differs(check, check.run(backend=backend), check.run(backend="numpy")):
                return f"its {check.name} differ from NumPy's"
        except Exception as error:  # Compilers and drivers raise types of their own.
            message = " ".join(str(error).split())
            return f"its {check.name} failed with {type(error).__name__}: {message}"
    return None


def find_reference_fault() -> str | None:
    """NumPy is the others' yardstick, so it is held to results recorded for this random stream."""
    if reference_checksum() != _RECORDED_CHECKSUM:
        return "its results differ from those recorded for this version"
    return None


def reference_checksum() -> int:
    results = [check.run(backend="numpy").ravel() for check in _checks() if not check.tolerance]
    return zlib.crc32(np.concatenate(results).astype("<f4").tobytes())


def _checks() -> Iterator[Check]:
    from scipy.sparse import csr_array

    fixed: dict[str, Any] = {"n_shuffles": 2, "seed": 2**63 + 11}

    def check(name: str, *data: Any, tolerance: float = 0.0, **options: Any) -> Check:
        return Check(name, partial(_scores, *data, **fixed, **options), tolerance)

    i, many = np.arange(150), np.arange(12_000)
    uneven, every = np.sqrt(i).astype(int), measures_of("labels", *_BY_SHARES)
    several = [np.arange(n % 3 + 1) + n % 5 for n in i]
    strata = np.maximum(i // 5, 25)
    counts = (i[:24, None] * (i[:7] + 3) % 11 % 4) * (i[:24, None] % 5 != i[:7] % 3)
    on_rows: dict[str, Any] = {"measures": measures_of("matrix"), "tolerance": 1e-9}
    yield check("drawn tables", many % 3, np.minimum(many // 2990, 4), measures=every)
    yield check("item shuffles", i % 23, uneven, method="shuffle")
    yield check("item shuffles for every measure", i % 23, uneven, method="shuffle", measures=every)
    yield check("shuffles of several labels", several, uneven)
    yield check("shuffles within strata", i % 23, uneven, strata=strata)
    yield check("retrieval scores", None, uneven, qrels={"a": i[::7], "b": i[3:6]})
    yield check(
        "dense matrix scores", None, uneven[:24], X=counts.astype(np.float32) + 0.5, **on_rows
    )
    yield check(
        "weighted sparse scores",
        None,
        uneven[:24],
        X=csr_array(counts),
        weighting="c:entropy:l2",
        **on_rows,
    )
    wide = csr_array(np.tile(counts[:, :3], (9, 1)))
    yield check(
        "sparse scores of many clusters", None, np.arange(216) % 190, X=wide, tolerance=1e-9
    )
    yield from _pair_checks(uneven[:24], fixed)
    yield check("matchings of shares", i % 23, uneven, measures=_BY_SHARES, tolerance=_EXACT)
    covers = csr_array(counts > 1), csr_array(counts[::-1] == 1)
    yield check("overlapping clusters", *covers, measures=measures_of("covers"), tolerance=_EXACT)
    yield Check("crossed tables", partial(_crossed, counts.T.astype(np.uint8).copy()), _EXACT)
    yield Check("assignments", partial(_assignments, uneven, **fixed))


def _pair_checks(clusters: Codes, fixed: dict[str, Any]) -> Iterator[Check]:
    from scipy.sparse import csr_array

    i = np.arange(len(clusters))
    gaps = np.abs(i[:, None] ** 2 % 17 - i**2 % 17) + np.abs(i[:, None] - i) / 4
    near = csr_array(gaps * ((i[:, None] + 2 * i) % 3 == 1))
    cases: dict[str, dict[str, Any]] = {
        "graph scores": {"graph": near, "measures": measures_of("graph")},
        "distance scores": {"distances": gaps, "measures": ["r_squared", "anosim", "silhouette"]},
        "neighbour scores": {"distances": near},
    }
    for name, data in cases.items():
        yield Check(name, partial(_scores, None, clusters, **fixed, **data), 1e-9)
    yield Check("edge tables", partial(_edge_tables, clusters, near + near.T, **fixed), _EXACT)
