"""Check where a command's result is to go, and then send it there."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gpu_dfrb as dfrb
from gpu_dfrb.cli.measure_options import files_named_in
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.output import check_destinations, replacing
from gpu_dfrb.results import formatting, publishing, remarks, terminal
from gpu_dfrb.results.base import Reportable

_FORMATS = {
    "": "table",
    ".txt": "table",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".tex": "latex",
}
_RENDERERS = {
    "table": formatting.render_text,
    "json": formatting.render_json,
    "csv": formatting.render_csv,
    "markdown": publishing.render_markdown,
    "latex": publishing.render_latex,
}


def check_outputs(options: Namespace, read: Sequence[Path | None]) -> None:
    outputs = [options.output, options.report, options.save, options.checkpoint]
    outputs.append(getattr(options, "item_output", None))
    check_destinations(outputs, [*read, *files_named_in(options)])
    _format_of(options)


def deliver(
    options: Namespace, result: Reportable, detail: Callable[[], Any] = lambda: None
) -> None:
    """``detail`` gives the report's ``clusters``."""
    form = _format_of(options)
    document = result.to_dict()
    if options.format is None and options.output is None and sys.stdout.isatty():
        text = terminal.render_fitted(document, shutil.get_terminal_size().columns)
    else:
        text = _RENDERERS[form](document)

    def write_output() -> None:
        with replacing(options.output) as file:
            file.write(f"{text}\n".encode())

    def write_report() -> None:
        dfrb.write_report(result, options.report, clusters=detail(), command=options.command_line)

    # Files come first, since whoever reads a pipe may be gone, or never read on.
    steps = [
        (options.save, lambda: result.save(options.save)),
        (options.output, write_output),
        (getattr(options, "item_output", None), lambda: _write_items(result, options.item_output)),
        (options.report, write_report),
        (options.output is None, lambda: print(text, flush=True)),
        (
            form != "table" or options.output or not _errors_go_with_output(),
            lambda: _remark(document),
        ),
    ]
    _attempt_all([step for is_wanted, step in steps if is_wanted])


def _write_items(found: Any, path: Path) -> None:
    lines = zip(found.ids.tolist(), found.item_stability.tolist(), strict=True)
    with replacing(path) as file:
        file.write(f"{formatting.csv_of([('id', 'stability'), *lines])}\n".encode())


def _format_of(options: Namespace) -> str:
    """Refuse a suffix that promises another format than the one written."""
    if options.report and options.report.suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"--report writes HTML, so name a .html file, not {options.report}.")
    suffix = options.output.suffix.lower() if options.output else ""
    if options.format is None and suffix not in _FORMATS:
        raise InputError(
            f"No format goes with the suffix of {options.output}. Use .json, .csv, .md, .tex or "
            ".txt, or name a --format. For HTML, use --report."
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
    for line in (
        *remarks.gathered_readings(formatting.readings(document)),
        *formatting.notes(document),
    ):
        print(line, file=sys.stderr)


def _errors_go_with_output() -> bool:
    """As on a terminal, where the notes under a table need no repeating."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:
        return False
