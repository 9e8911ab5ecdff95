"""Kernels that count one clustering against several, all in one launch."""

from numba import cuda, int32

from dfrb_kernels.cuda.compiler import kernel
from dfrb_kernels.cuda.layout import SHARED_CELLS, TILE_SLOTS
from dfrb_kernels.scalar.primitives import I32, I64, U32, Array


@kernel
def cross_tables(offsets: Array, labels: Array, tables: Array) -> None:
    """A block takes a tile of the items for one table, and counts in shared memory if that fits."""
    near = cuda.shared.array(SHARED_CELLS, int32)
    tile, j = divmod(cuda.blockIdx.x, len(labels))
    own, table = labels[j], tables[j]
    n_near = len(table) if len(table) <= SHARED_CELLS else 0
    for cell in range(cuda.threadIdx.x, n_near, cuda.blockDim.x):
        near[cell] = 0
    cuda.syncthreads()
    end = min((tile + 1) * TILE_SLOTS, len(offsets))
    for item in range(tile * TILE_SLOTS + cuda.threadIdx.x, end, cuda.blockDim.x):
        cell = U32(offsets[U32(item)] + own[U32(item)])
        if n_near:
            cuda.atomic.add(near, cell, I32(1))
        else:
            cuda.atomic.add(table, cell, I32(1))
    cuda.syncthreads()
    for cell in range(cuda.threadIdx.x, n_near, cuda.blockDim.x):
        if near[cell]:
            cuda.atomic.add(table, cell, near[cell])


@kernel
def add_cell_values(offsets: Array, labels: Array, values: Array, sums: Array) -> None:
    """A thread takes an item."""
    item = cuda.grid(1)
    if item < len(offsets):
        offset, total = offsets[item], I64(0)
        for j in range(len(labels)):
            total += values[U32(j), U32(offset + labels[U32(j), U32(item)])]
        sums[item] += total
