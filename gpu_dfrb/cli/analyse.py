"""The commands that read clusterings: score, compare, agree, study, clusters, enrich and curve."""

from argparse import Namespace
from typing import Any

import pyarrow

import gpu_dfrb as dfrb
from gpu_dfrb.cli.delivery import check_outputs, deliver
from gpu_dfrb.cli.files import Files
from gpu_dfrb.cli.measure_options import groups_of, measures_of, weightings_of
from gpu_dfrb.cli.scheduler import connected
from gpu_dfrb.errors import InputError, option
from gpu_dfrb.results.base import Reportable

_READ = (
    "truth",
    "matrix",
    "graph",
    "distances",
    "qrels",
    "strata",
    "coordinates",
    "row_ids",
    "linkage",
)
_SWEPT = {"items": "n_items", "clusters": "n_clusters", "classes": "n_classes", "skew": "skew"}
_FOR_TARGETS = ("directed", "resolution", "perplexity", "as_features")
_PASSED_ON = (
    "seed",
    "backend",
    "method",
    "unassigned",
    "noise",
    "pair",
    "rank_by",
    "memory_limit",
    "device",
    "checkpoint",
)


def run(options: Namespace) -> int:
    check_outputs(
        options, [*options.clusterings, *(getattr(options, name, None) for name in _READ)]
    )
    if (options.threads or 0) > 0:
        pyarrow.set_cpu_count(options.threads)
    measures, inputs = measures_of(options), Files(options)
    settings = {name: getattr(options, name) for name in _PASSED_ON}
    settings |= {
        "n_shuffles": options.shuffles,
        "n_threads": options.threads,
        "strata": inputs.strata,
        "coordinates": inputs.coordinates(),
    }
    with connected(options.scheduler) as client:
        result = _analyse(options, inputs, measures, settings | {"executor": client})
    is_batch = options.command == "score"
    deliver(
        options, result, lambda: _best_in_detail(result, inputs, settings) if is_batch else None
    )
    return 0


def _analyse(
    options: Namespace, inputs: Files, measures: Any, settings: dict[str, Any]
) -> Reportable:
    if options.command == "study":
        swept = {
            name: getattr(options, flag) for flag, name in _SWEPT.items() if getattr(options, flag)
        }
        if bool(swept) == bool(options.clusterings):
            raise InputError(
                "Give study either clusterings, or sizes to sweep such as --items 1000."
            )
        settings["precision"] = options.precision
        if swept:
            if unused := [name for name in _READ if getattr(options, name, None)]:
                raise InputError(f"A sweep of sizes reads no files. Leave out {option(unused[0])}.")
            return dfrb.variance_sweep(measures=measures, **swept, **settings)
    clusterings = inputs.clusterings()
    if options.command in ("clusters", "enrich") and len(clusterings) > 1:
        raise InputError(f"{options.command} takes one clustering, not {len(clusterings)}.")
    if options.command == "agree":
        groups = groups_of(options, clusterings)
        return dfrb.agreement(clusterings, measure=measures, groups=groups, **settings)
    settings |= {name: getattr(options, name) for name in _FOR_TARGETS}
    if options.command == "enrich":
        (only,) = clusterings.values()
        return dfrb.enrichment(
            only, graph=inputs.graph(), weighted=options.weighted, adjust=options.adjust, **settings
        )
    if options.command != "curve":
        settings |= {"graph": inputs.graph(), "distances": inputs.distances()}
    if options.command == "clusters":
        (only,) = clusterings.values()
        return dfrb.per_cluster(
            inputs.truth, only, measure=options.measure, adjust=options.adjust, **settings
        )
    qrels = inputs.qrels()
    if options.command == "curve":
        return dfrb.recall_curve(clusterings, qrels=qrels, shares=options.shares, **settings)
    settings |= {"qrels": qrels, "weighting": weightings_of(options), "X": inputs.matrix()}
    if options.command == "study":
        return dfrb.variance_study(inputs.truth, clusterings, measures=measures, **settings)
    if options.command == "compare":
        settings |= {
            "confidence": options.confidence,
            "adjust": options.adjust,
            "n_resamples": options.resamples,
            "groups": groups_of(options, clusterings),
        }
        return dfrb.compare(inputs.truth, clusterings, measure=measures, **settings)
    settings |= {name: getattr(options, name) for name in ("tolerance", "intervals", "confidence")}
    if options.max_shuffles:
        settings["max_shuffles"] = options.max_shuffles
    batch = dfrb.evaluate_many(inputs.truth, clusterings, measures=measures, **settings)
    return batch.adjust_pvalues(options.adjust) if options.adjust else batch


def _best_in_detail(batch: Any, inputs: Files, settings: dict[str, Any]) -> Any:
    """For the heat map, whose shares are exact and need no shuffles."""
    name, best = batch.ranked()[0]
    key = next(key for key in batch if str(key) == name)
    if inputs.truth is None or best.rank is None:
        return None
    settings = settings | {
        "checkpoint": None,
        "rank_by": None,
        "method": "auto",
        "n_shuffles": 2,
        "backend": "auto",
        "device": None,
    }
    try:
        return dfrb.per_cluster(inputs.truth, inputs.clusterings()[key], **settings)
    except InputError:  # Other measures ranked it, and it cannot be held against the truth alone.
        return None
