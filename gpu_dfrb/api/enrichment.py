"""Which clusters are neighbours more often than chance makes them, and which less."""

import re
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.problem import Floats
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
    if (method := options.pop("method", "auto")) == "shuffle" and n_shuffles is None:
        n_shuffles = DEFAULT_SHUFFLES
    if method != "exact" or n_shuffles is not None:
        options["method"] = method
    planned = DEFAULT_SHUFFLES if any(options.get(one) is not None for one in BASELINE_DATA) else 2
    planned = whole("n_shuffles", planned if n_shuffles is None else n_shuffles, 2, 2**31 - 1)
    settings = Settings.of(planned, seed, backend, graph=graph, **options)
    settings.refuse("enrichment", "tolerance", "rank_by", "resolution")
    settings.need_shuffles("A p-value")
    inputs = Inputs({"labels": labels}, settings, {"enrichment": GraphTarget})
    target = EdgeTableTarget(inputs.given(GraphTarget), bool(weighted))
    with Run(Request(inputs, [target]), "enrichment") as run:
        ((observation, aligned),) = run.each()
        problem = observation.problem
        assert isinstance(problem, EdgeTableProblem)
        if (exact := problem.exact()) is None and method == "exact":
            raise InputError(
                "The method 'exact' needs no coordinates, and no edge between strata. Use 'auto'."
            )
        is_drawn = n_shuffles is not None or exact is None
        figures = _drawn(run, observation) if is_drawn else {}
        record = run.record() | {"adjust": adjust, "n_shuffles": planned * is_drawn}
    if exact is not None:
        figures["baseline_mean"], figures["baseline_std"] = exact
    std, names = figures["baseline_std"], target.cluster_names(aligned, problem)
    figures["count"] = observation.row
    figures["zscore"] = (observation.row - figures["baseline_mean"]) / np.where(std, std, np.nan)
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


def _natural(name: str) -> list[Any]:
    """So that "2" comes before "10"."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if number % 2 else part for number, part in enumerate(parts)]


def _drawn(run: Run, observation: Observation) -> dict[str, Floats]:
    n_shuffles, counts = run.settings.n_shuffles, observation.row
    above, below = (Summary(Observed(counts, sign, sign * np.inf, 0.0)) for sign in (1.0, -1.0))
    step = max(64, _BLOCK // len(counts))
    for first in range(0, n_shuffles, step):
        (null,) = run.draw([observation], range(first, min(first + step, n_shuffles)))
        above.add(null)
        below.add(null)
    pvalue = np.minimum(1.0, 2 * np.minimum(above.pvalue, below.pvalue))
    return {"baseline_mean": above.mean, "baseline_std": above.std, "pvalue": pvalue}


def _adjusted(pvalues: Floats, adjust: str, is_directed: bool) -> Floats:
    """An undirected pair of clusters is one test."""
    is_test = np.ones_like(pvalues, bool)
    is_test = is_test if is_directed else np.triu(is_test)
    adjusted = np.zeros_like(pvalues)
    adjusted[is_test] = adjust_pvalues(pvalues[is_test], adjust)
    return np.where(is_test, adjusted, adjusted.T)
