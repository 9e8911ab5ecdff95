"""Match clusters to classes in a batch of tables."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.problem import Table
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.statistics import MATCHED
from dfrb_kernels.serial.matching import matched_total


@kernel
def match_tables(tables: Table, work: Array, totals: Array) -> None:
    """Each array of ``tables`` has a row for each shuffle, or one row for all."""
    for shuffle in range(len(totals)):
        layout = shuffle % len(tables.starts)
        totals[shuffle, MATCHED] = matched_total(
            tables.starts[layout], tables.classes[layout], tables.counts[shuffle], work
        )
