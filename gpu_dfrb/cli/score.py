"""``gpu-dfrb score``."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from gpu_dfrb import formatting
from gpu_dfrb.cli.inputs import read_labellings
from gpu_dfrb.errors import InputError
from gpu_dfrb.evaluation import evaluate_many
from gpu_dfrb.io.output import check_destination, replacing
from gpu_dfrb.labels import Labels
from gpu_dfrb.measures import look_up


def run(options: Namespace) -> int:
    if options.truth is None and options.truth_column is None:
        raise InputError("There is nothing to score against. Give --truth or --truth-column.")
    if options.measures:
        look_up(options.measures)
    if options.output:
        check_destination(options.output, [*options.clusterings, *filter(None, [options.truth])])
    truth, clusterings = read_labellings(options)
    document = evaluate_many(
        truth,
        clusterings,
        measures=options.measures,
        n_shuffles=options.shuffles,
        seed=options.seed,
        backend=options.backend,
        method=options.method,
        unassigned=options.unassigned,
        noise=options.noise,
        n_threads=options.threads,
    ).to_dict()
    _write(document, options.format, options.output)
    for note in (*_input_notes(truth, clusterings, options), *formatting.notes(document)):
        print(formatting.printable(note), file=sys.stderr)
    return 0


def _write(document: formatting.Document, form: str | None, output: Path | None) -> None:
    form = form or (output.suffix.lower().removeprefix(".") if output else "table")
    if form == "json":
        text = formatting.render_json(document)
    elif form == "csv":
        text = formatting.render_csv(document)
    else:
        text = formatting.render_table(document, with_notes=False)
    if output is None:
        print(text, flush=True)
    else:
        with replacing(output) as file:
            file.write(f"{text}\n".encode())


def _input_notes(
    truth: Labels | None, clusterings: dict[str, Labels], options: Namespace
) -> Iterator[str]:
    noisy = [name for name, labels in clusterings.items() if labels.codes_of(-1)]
    if noisy and options.noise is None:
        yield (
            f"Note: -1 counts as an ordinary cluster in {', '.join(noisy)}. If it means noise, "
            "pass --noise -1 and choose an --unassigned policy."
        )
    if truth is None:
        return
    if truth.starts is not None:
        yield f"Note: {truth.name} gives {len(truth.codes):,} labels to {len(truth):,} items."
    if any((labels.ids is None) != (truth.ids is None) for labels in clusterings.values()):
        yield "Note: not every file has ids, so some items were paired by their order."
