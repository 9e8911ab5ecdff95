"""Sums over clusters. Each part of the matrix serves several shuffles while it is in cache."""

from dfrb_kernels.cpu.compiler import kernel, reordering_kernel
from dfrb_kernels.cpu.row_sums import ROWS_AHEAD, add_rows
from dfrb_kernels.cpu.vectors import VECTOR, copy_lanes, prefetch
from dfrb_kernels.matrices.storage import Csr, Strip
from dfrb_kernels.scalar.distances import distance_from
from dfrb_kernels.scalar.primitives import I64, U32, U64, Array, inlined
from dfrb_kernels.serial.sparse_rows import row_product

TILE_ROWS = 2048
LANES = 16


@inlined
def _add_row(total: Array, row: Array, centre: Array, scale: float) -> None:
    for column in range(len(total)):
        total[column] += (row[column] - centre[column]) * scale


@kernel
def sort_tiles(labels: Array, order: Array, ends: Array) -> None:
    """Group each tile's rows in ``order[shuffle]``, up to ``ends[shuffle, tile, cluster]``."""
    for shuffle in range(len(labels)):
        for number in range(ends.shape[1]):
            first, places = number * TILE_ROWS, ends[shuffle, number]
            clusters, rows = labels[shuffle, first : first + TILE_ROWS], order[shuffle, first:]
            for cluster in clusters:
                places[U32(cluster)] += 1
            start = 0
            for cluster in range(len(places)):
                places[cluster], start = start, start + places[cluster]
            for row in range(len(clusters)):
                rows[places[U32(clusters[row])]] = row
                places[U32(clusters[row])] += 1


@inlined
def _add_tile(
    tile: Array, order: Array, ends: Array, skipped: int, scales: Array, sums: Array
) -> None:
    """To each shuffle's clusters, less the first ``skipped``."""
    for shuffle in range(len(order)):
        rows, start = order[shuffle], I64(ends[shuffle, skipped - 1]) if skipped else 0
        for cluster in range(skipped, ends.shape[1]):
            end = I64(ends[shuffle, cluster])
            add_rows(sums[shuffle, cluster], tile, rows[start:end], None, scales)
            start = end


@kernel
def sum_strip(strip: Strip, order: Array, ends: Array, tile: Array, sums: Array) -> None:
    """Add to ``sums[shuffle, cluster]``. ``tile`` is zero past the strip's columns."""
    for number in range(ends.shape[1]):
        first = number * TILE_ROWS
        for row in range(min(TILE_ROWS, len(strip.values) - first)):
            source, scale = strip.values[first + row, strip.start :], strip.scales[first + row]
            for column in range(len(strip.centre)):
                tile[row, column] = (source[column] - strip.centre[column]) * scale
        _add_tile(tile, order[:, first:], ends[:, number], 0, None, sums)


@kernel
def sum_as_stored(
    strip: Strip, order: Array, ends: Array, tile: Array, scales: Array, sums: Array
) -> None:
    """Likewise, with no shift. The largest cluster is left out, and ``sums[0, 0]`` gets all rows.

    Unless ``scales`` is None, each sum is followed by that of the rows times their scales.
    """
    values, width = strip.values, len(strip.centre)
    for number in range(ends.shape[1]):
        first = number * TILE_ROWS
        n_rows = min(TILE_ROWS, len(values) - first)
        for row in range(n_rows):
            source = values[first + row][strip.start :]
            for part in range(0, VECTOR + 1, VECTOR // 2):
                prefetch(source, ROWS_AHEAD * values.shape[1] + part)
            if width == VECTOR:
                copy_lanes(tile[row], source)
            else:
                for column in range(width):
                    tile[row, column] = source[column]
        if scales is None:
            _add_tile(tile, order[:, first:], ends[:, number], 1, None, sums)
            add_rows(sums[0, 0], tile, order[0][first : first + n_rows], None, None)
        else:
            _add_tile(tile, order[:, first:], ends[:, number], 1, scales[first:], sums)
            add_rows(sums[0, 0], tile, order[0][first : first + n_rows], None, scales[first:])


@reordering_kernel
def measure_rows(rows: Array, centre: Array, square_norms: Array, total: Array) -> None:
    for row in range(len(rows)):
        square = 0.0
        for column in range(len(centre)):
            value = rows[row, column] - centre[column]
            square += value * value
            total[column] += value
        square_norms[row] = square


@reordering_kernel
def square_clusters(whole: Strip, members: Array, sizes: Array, total: Array, out: Array) -> None:
    """One cluster at a time, in ``total``, which is zero between them."""
    for shuffle in range(len(members)):
        slot = 0
        for cluster in range(len(sizes)):
            for item in members[shuffle, slot : slot + sizes[cluster]]:
                _add_row(total, whole.values[U32(item)], whole.centre, whole.scales[U32(item)])
            slot += sizes[cluster]
            square = 0.0
            for column in range(len(total)):
                square += total[column] * total[column]
                total[column] = 0.0
            out[shuffle, cluster] = square


@kernel
def square_columns(columns: Csr, labels: Array, sums: Array, squares: Array) -> None:
    """Term by term, for LANES shuffles: ``labels[item * LANES + lane]``.

    ``sums`` and ``squares`` are [cluster * LANES + lane], and ``sums`` is zero between terms.
    """
    last = len(columns.indices) - 1
    for column in range(len(columns.indptr) - 1):
        start, end = columns.indptr[column], columns.indptr[column + 1]
        for entry in range(start, end):
            later = U32(columns.indices[U64(min(entry + ROWS_AHEAD, last))])
            prefetch(labels, U64(later) * U64(LANES))
            value = columns.values[U64(entry)]
            at = U64(U32(columns.indices[U64(entry)])) * U64(LANES)
            for lane in range(LANES):
                sums[U64(labels[at + U64(lane)]) * U64(LANES) + U64(lane)] += value
        if 8 * LANES * (end - start) >= len(sums):
            for cell in range(len(sums)):
                squares[cell] += sums[cell] * sums[cell]
                sums[cell] = 0.0
        else:  # A rare term touches few clusters.
            for entry in range(start, end):
                at = U64(U32(columns.indices[U64(entry)])) * U64(LANES)
                for lane in range(LANES):
                    touched = U64(labels[at + U64(lane)]) * U64(LANES) + U64(lane)
                    squares[touched] += sums[touched] * sums[touched]
                    sums[touched] = 0.0


@kernel
def interleave(labels: Array, out: Array) -> None:
    for lane in range(len(labels)):
        for item in range(labels.shape[1]):
            out[U64(item * LANES + lane)] = labels[lane, item]


@kernel
def add_sparse_sums(rows: Csr, labels: Array, sums: Array) -> None:
    for shuffle in range(len(labels)):
        for row in range(labels.shape[1]):
            own = sums[shuffle, labels[shuffle, row]]
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                own[U64(rows.indices[U64(entry)])] += rows.values[U64(entry)]


@kernel
def sparse_own_products(rows: Csr, labels: Array, centroids: Array, out: Array) -> None:
    for shuffle in range(len(labels)):
        for row in range(labels.shape[1]):
            out[shuffle, row] = row_product(rows, row, centroids[shuffle, labels[shuffle, row]])


@reordering_kernel
def dense_residuals(rows: Array, labels: Array, centroids: Array, out: Array) -> None:
    for shuffle in range(len(labels)):
        for row in range(len(rows)):
            centroid, total = centroids[shuffle, labels[shuffle, row]], 0.0
            for column in range(rows.shape[1]):
                difference = rows[row, column] - centroid[column]
                total += difference * difference
            out[shuffle, row] = total


@kernel
def add_sparse_product(rows: Csr, strips: Array, out: Array) -> None:
    """``strips`` is [strip, the dense matrix's row, VECTOR], and ``out`` [row, strip, VECTOR]."""
    for strip in range(len(strips)):
        for row in range(len(out)):
            entries = slice(rows.indptr[row], rows.indptr[row + 1])
            columns, values = rows.indices[entries], rows.values[entries]
            add_rows(out[row, strip], strips[strip], columns, values, None)


@kernel
def products_to_distances(products: Array, of_rows: Array, of_columns: Array) -> None:
    for row in range(len(products)):
        own, norm = products[row], of_rows[row]
        for column in range(len(own)):
            own[column] = distance_from(own[column], norm + of_columns[column])


@kernel
def add_both_ways(distances: Array, labels: Array, start: int, sums: Array) -> None:
    """To ``sums[cluster, item]``. Rows, columns and ``labels`` all begin at the item ``start``."""
    width = distances.shape[1]
    for row in range(len(distances)):
        own, across = distances[row], sums[U32(labels[row])][start:]
        for column in range(width):
            across[column] += own[column]
        if row >= width:
            down = sums[:, start + row]
            for column in range(width):
                down[U32(labels[column])] += own[column]
