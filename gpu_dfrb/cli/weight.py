"""``gpu-dfrb weight``."""

import sys
from argparse import Namespace

from gpu_dfrb.api.weighting import weighted
from gpu_dfrb.cli.files import matrix_file
from gpu_dfrb.cli.measure_options import files_named_in, weightings_of
from gpu_dfrb.cli.reading_options import given_for
from gpu_dfrb.data.account import Account
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.io.hints import Hints
from gpu_dfrb.io.matrix_output import WRITABLE, write_matrix
from gpu_dfrb.io.output import check_destinations, replacing
from gpu_dfrb.io.sources import open_source
from gpu_dfrb.options import Settings
from gpu_dfrb.results.formatting import printable


def run(options: Namespace) -> int:
    weightings = weightings_of(options) or []
    if len(weightings) != 1:
        raise InputError("Give weight one --weighting, such as l:idf:l2.")
    check_choice("suffix for a matrix", options.output.suffix.lower(), WRITABLE)
    check_destinations([options.output, options.terms], [options.matrix, *files_named_in(options)])
    source, hints = open_source(options.matrix, options.encoding), Hints(**given_for(options, ""))
    counts = matrix_file(options, source, hints).readings().alone()
    if options.terms and counts.column_names is None:
        raise InputError(
            f"{options.matrix} does not name its terms, so there are none for --terms."
        )
    settings = Settings(backend=options.backend, n_threads=options.threads)
    write_matrix(options.output, weighted(counts, weightings[0], settings))
    if options.terms:
        with replacing(options.terms) as file:
            file.write("".join(f"{term}\n" for term in counts.column_names).encode())
    account = Account()
    account.add([counts.items])
    remarks = list(counts.remarks)
    if counts.items.ids is not None:
        remarks.append(f"{options.output} has the rows in that order, without their ids")
    for line in (*account.lines(), *(f"Note: {remark}." for remark in remarks)):
        print(printable(line), file=sys.stderr)
    return 0
