"""One sparse row against one cluster's dense vector."""

from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.scalar.primitives import U64, Array, inlined


@inlined
def row_product(rows: Csr, row: int, vector: Array) -> float:
    total = 0.0
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        total += rows.values[U64(entry)] * vector[U64(rows.indices[U64(entry)])]
    return total
