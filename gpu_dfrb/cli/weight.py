"""``gpu-dfrb weight``."""

from argparse import Namespace

from gpu_dfrb.cli.measure_options import weightings_of
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.io import matrix_files
from gpu_dfrb.io.matrix_output import WRITABLE, write_matrix
from gpu_dfrb.io.output import check_destinations, replacing
from gpu_dfrb.io.tables import Hints
from gpu_dfrb.settings import Settings
from gpu_dfrb.weighting import run_weighting


def run(options: Namespace) -> int:
    weightings = weightings_of(options) or []
    if len(weightings) != 1:
        raise InputError("Give weight one --weighting, such as l:idf:l2.")
    check_choice("suffix for a matrix", options.output.suffix.lower(), WRITABLE)
    check_destinations([options.output, options.terms], [options.matrix])
    hints = Hints(layout="table", encoding=options.encoding)
    contents = matrix_files.read_contents(
        options.matrix, hints, options.matrix_key, options.text_column, options.id_column
    )
    if options.terms and (contents.column_names is None or options.transpose):
        raise InputError(
            f"{options.matrix} does not name its terms, so there are none for --terms."
        )
    counts = matrix_files.as_named_matrix(str(options.matrix), contents, options.transpose)
    settings = Settings(backend=options.backend, n_threads=options.threads)
    write_matrix(options.output, run_weighting(counts, weightings[0], settings)[0])
    if options.terms:
        with replacing(options.terms) as file:
            file.write("".join(f"{term}\n" for term in contents.column_names or ()).encode())
    return 0
