"""One sparse row against one cluster's dense vector."""

from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar.primitives import U64, Array, inlined
from dfrb_kernels.serial.folding import add_at


@inlined
def add_row(rows: Csr, row: int, vector: Array) -> None:
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        add_at(vector, U64(rows.indices[U64(entry)]), rows.values[U64(entry)])


@inlined
def row_product(rows: Csr, row: int, vector: Array) -> float:
    total = 0.0
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        total += rows.values[U64(entry)] * vector[U64(rows.indices[U64(entry)])]
    return total
