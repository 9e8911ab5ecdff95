"""Match clusters to classes in a batch of tables."""

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.problem import StoredTables
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.serial.matching import matched_total


@kernel
def match_tables(tables: StoredTables, work: Array, matched: Array) -> None:
    for table in range(len(matched)):
        starts = tables.starts[table % len(tables.starts)]
        classes = tables.classes[table % len(tables.classes)]
        matched[table] = matched_total(starts, classes, tables.counts[table], work)
