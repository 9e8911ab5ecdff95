"""Which clusters are neighbours more often than chance makes them, and which less."""

import re
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.problem import MAX_SHUFFLES, Floats
from gpu_dfrb.api.scoring import block_need, in_blocks
from gpu_dfrb.choices import ADJUSTMENTS, DEFAULT_SHUFFLES
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.observation import Observation
from gpu_dfrb.engine.request import Request
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.inference.adjustment import adjust_pvalues
from gpu_dfrb.inference.summary import Observed, Summary
from gpu_dfrb.options import BASELINE_DATA, Options, Settings, takes_options, whole
from gpu_dfrb.results.findings import Enrichment
from gpu_dfrb.targets.edge_tables import EdgeTableProblem, EdgeTableTarget
from gpu_dfrb.targets.graph import GraphTarget
from gpu_dfrb.targets.plan import Need
from gpu_dfrb.targets.problem import Problem
from gpu_dfrb.targets.target import Target

_BLOCK = 2**22


@takes_options
def enrichment(
    labels: Any,
    *,
    graph: Any,
    weighted: bool = False,
    adjust: str = "bh",
    n_shuffles: int | None = None,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Enrichment:
    """The edges from each cluster to each, with z-scores against a random assignment.

    Edges are counted, or with ``weighted`` their weights are summed. Loops are left out, and an
    undirected edge inside a cluster counts twice. Means and deviations are exact, unless edges join
    strata or there are coordinates. ``n_shuffles`` adds two-sided p-values, and ``adjust`` is how
    they allow for the number of cells. The other parameters are those of ``evaluate``.
    """
    check_choice("adjustment", adjust, ADJUSTMENTS)
    method = options.pop("method", "auto")
    if method == "shuffle" and n_shuffles is None:
        n_shuffles = DEFAULT_SHUFFLES
    if method != "exact" or n_shuffles is not None:
        options["method"] = method
    if n_shuffles is not None:
        planned = whole("n_shuffles", n_shuffles, 2, MAX_SHUFFLES)
    elif any(options.get(name) is not None for name in BASELINE_DATA):
        planned = DEFAULT_SHUFFLES  # Drawn only if the baseline proves to have no closed form.
    else:
        planned = 2  # None is drawn.
    settings = Settings.of(planned, seed, backend, graph=graph, **options)
    settings.refuse("enrichment", "tolerance", "rank_by", "resolution")
    settings.need_shuffles("A p-value")
    inputs = Inputs({"labels": labels}, settings, {"enrichment": GraphTarget})
    target = EdgeTableTarget(inputs.given(GraphTarget), bool(weighted))
    with Run(Request(inputs, [target]), "enrichment", also_needs=_result_need) as run:
        ((observation, aligned),) = run.each()
        problem = observation.problem
        assert isinstance(problem, EdgeTableProblem)
        if (exact := problem.exact()) is None and method == "exact":
            raise InputError(
                "The method 'exact' needs no coordinates, and no edge between strata. Use 'auto'."
            )
        is_drawn = n_shuffles is not None or exact is None
        figures = _drawn(run, observation) if is_drawn else {}
        record = run.record() | {"adjust": adjust, "n_shuffles": planned if is_drawn else 0}
    if exact is not None:
        figures["baseline_mean"], figures["baseline_std"] = exact
    std = figures["baseline_std"]
    figures["count"] = observation.row
    figures["zscore"] = (observation.row - figures["baseline_mean"]) / np.where(std, std, np.nan)
    names = target.cluster_names(aligned, problem)
    order = sorted(range(len(names)), key=lambda number: _natural(names[number]))
    tables = {n: one.reshape(len(names), -1)[np.ix_(order, order)] for n, one in figures.items()}
    if is_drawn:
        tables["pvalue_adjusted"] = _adjusted(tables["pvalue"], adjust, target.rows.is_directed)
    notes = list(observation.context["notes"])
    if not std.all():
        notes.append("zscore is undefined where every shuffle has the same count")
    if is_drawn and exact is not None:
        notes.append("the baselines and z-scores are exact, and the p-values are from the shuffles")
    method = "shuffle" if is_drawn else "exact"
    return Enrichment.of(record, [names[number] for number in order], tables, method, notes)


def _result_need(target: Target, problem: Problem) -> Need:
    """Its rows, or the blocks of shuffles that are summed up before them."""
    n_cells = len(problem.dealing.cluster_sizes) ** 2
    return max(Need(1300 * n_cells), block_need(n_cells, _block_size(n_cells), target.settings))


def _block_size(n_cells: int) -> int:
    return max(64, _BLOCK // n_cells)


def _natural(name: str) -> list[Any]:
    """So that "2" comes before "10"."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if number % 2 else part for number, part in enumerate(parts)]


def _drawn(run: Run, observation: Observation) -> dict[str, Floats]:
    counts = observation.row
    above, below = (Summary(Observed(counts, sign, sign * np.inf, 0.0)) for sign in (1.0, -1.0))
    for null in in_blocks(run, observation, _block_size(len(counts))):
        above.add(null)
        below.add(null)
    pvalue = np.minimum(1.0, 2 * np.minimum(above.pvalue, below.pvalue))
    return {"baseline_mean": above.mean, "baseline_std": above.std, "pvalue": pvalue}


def _adjusted(pvalues: Floats, adjust: str, is_directed: bool) -> Floats:
    """An undirected pair of clusters is one test."""
    is_test = np.ones_like(pvalues, bool)
    if not is_directed:
        is_test = np.triu(is_test)
    adjusted = np.zeros_like(pvalues)
    adjusted[is_test] = adjust_pvalues(pvalues[is_test], adjust)
    return np.where(is_test, adjusted, adjusted.T)
