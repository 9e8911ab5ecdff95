"""The commands that read clusterings: score, compare, study, clusters, enrich and curve."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow

import gpu_dfrb as dfrb
from gpu_dfrb.cli.files import Files
from gpu_dfrb.cli.measure_options import files_named_in, measures_of, weightings_of
from gpu_dfrb.errors import BackendError, InputError, option
from gpu_dfrb.io.output import check_destinations, replacing
from gpu_dfrb.results import formatting
from gpu_dfrb.results.base import Reportable

_READ = ("truth", "matrix", "graph", "distances", "qrels", "strata", "row_ids")
_FORMATS = {"": "table", ".txt": "table", ".json": "json", ".csv": "csv"}
_RENDERERS = {
    "table": formatting.render_text,
    "json": formatting.render_json,
    "csv": formatting.render_csv,
}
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
    read = [*options.clusterings, *(getattr(options, name, None) for name in _READ)]
    read += files_named_in(options)
    check_destinations([options.output, options.report, options.save, options.checkpoint], read)
    form = _format_of(options)
    if (options.threads or 0) > 0:
        pyarrow.set_cpu_count(options.threads)
    measures, inputs = measures_of(options), Files(options)
    settings = {name: getattr(options, name) for name in _PASSED_ON}
    settings |= {
        "n_shuffles": options.shuffles,
        "n_threads": options.threads,
        "strata": inputs.strata,
    }
    with _cluster(options.scheduler) as client:
        result = _analyse(options, inputs, measures, settings | {"executor": client})
    document = result.to_dict()
    text = _RENDERERS[form](document)

    def write_output() -> None:
        with replacing(options.output) as file:
            file.write(f"{text}\n".encode())

    def write_report() -> None:
        clusters = _best_in_detail(result, inputs, settings) if options.command == "score" else None
        dfrb.write_report(result, options.report, clusters=clusters, command=options.command_line)

    # Files come first, since whoever reads a pipe may be gone, or never read on.
    steps = [
        (options.save, lambda: result.save(options.save)),
        (options.output, write_output),
        (options.report, write_report),
        (options.output is None, lambda: print(text, flush=True)),
        (
            form != "table" or options.output or not _errors_go_with_output(),
            lambda: _remark(document),
        ),
    ]
    _attempt_all([step for is_wanted, step in steps if is_wanted])
    return 0


def _format_of(options: Namespace) -> str:
    """Refuse a suffix that promises another format than the one written."""
    if options.report and options.report.suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"--report writes HTML, so name a .html file, not {options.report}.")
    suffix = options.output.suffix.lower() if options.output else ""
    if options.format is None and suffix not in _FORMATS:
        raise InputError(
            f"No format goes with the suffix of {options.output}. Use .json, .csv or .txt, or name "
            "a --format. For HTML, use --report."
        )
    return options.format or _FORMATS[suffix]


def _attempt_all(steps: list[Callable[[], None]]) -> None:
    """One output that fails costs none of the others. A closed pipe is the least of failures."""
    errors: list[Exception] = []
    for step in steps:
        try:
            step()
        except (InputError, OSError) as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: isinstance(error, BrokenPipeError))


def _remark(document: dict[str, Any]) -> None:
    for line in (*formatting.readings(document), *formatting.notes(document)):
        print(line, file=sys.stderr)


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
        }
        return dfrb.compare(inputs.truth, clusterings, measure=measures, **settings)
    settings |= {"tolerance": options.tolerance} | (
        {"max_shuffles": options.max_shuffles} if options.max_shuffles else {}
    )
    batch = dfrb.evaluate_many(inputs.truth, clusterings, measures=measures, **settings)
    return batch.adjust_pvalues(options.adjust) if options.adjust else batch


def _best_in_detail(batch: Any, inputs: Files, settings: dict[str, Any]) -> Any:
    """For the heat map, whose shares are exact and need no shuffles."""
    name, best = batch.ranked()[0]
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
        return dfrb.per_cluster(inputs.truth, inputs.clusterings()[name], **settings)
    except InputError:  # Other measures ranked it, and it cannot be held against the truth alone.
        return None


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise BackendError(
            "--scheduler needs Dask. Install this package with the extra dask."
        ) from None
    except (OSError, ValueError) as error:
        raise BackendError(f"Cannot reach a Dask scheduler at {address}: {error}.") from None
    with client:
        yield client


def _errors_go_with_output() -> bool:
    """As on a terminal, where the notes under a table need no repeating."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:
        return False
