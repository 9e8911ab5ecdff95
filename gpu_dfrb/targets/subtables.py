"""Subsample a contingency table, and shuffle each subsample, all in a few calls."""

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.cells import cells_of
from dfrb_kernels.parallel import in_parallel, split
from dfrb_kernels.problem import Batch, Ints, Margins, batch_of
from gpu_dfrb.measures.table_facts import TableFacts, sums_over_sizes
from gpu_dfrb.targets.counted import LabelProblem

N_SHUFFLES = 32
"""The CPU draws as many side by side, for the cost of one."""
_CELLS_WORTH_A_THREAD = 2**17


def subtables(
    problem: LabelProblem, backend: Backend, n_triples: int, left_out: float, n_threads: int
) -> tuple[Ints, list[TableFacts]]:
    """Statistics as [subsample, itself and then each shuffle, statistic], and each one's facts.

    Subsamples come in threes: without some items, without as many others, and without both.
    """
    whole, seed = problem.margins, problem.dealing.seed
    tables = _draw(problem, backend, n_triples, round(left_out * whole.n_items))
    sizes = []
    for axis in (1, 2):  # Kernels take the largest first.
        totals = tables.sum(axis=3 - axis)
        order = np.argsort(-totals, axis=1, kind="stable")
        tables = np.take_along_axis(tables, np.expand_dims(order, 3 - axis), axis)
        sizes.append(np.take_along_axis(totals, order, 1))
    shapes = np.column_stack([np.count_nonzero(one, axis=1) for one in sizes])
    batch = batch_of([whole], problem.groups)
    batch = batch._replace(cluster_sizes=sizes[0], class_sizes=sizes[1], shapes=shapes)
    keys = np.flatnonzero(tables)
    real = backend.table_statistics(batch, cells_of(keys, tables.ravel()[keys], whole.n_classes))

    def shuffle(part: slice) -> Ints:
        some = Batch(sizes[0][part], sizes[1][part], shapes[part], *batch[3:])
        with backend.selected():
            return backend.table_sampler(some, seed, N_SHUFFLES).run(0, N_SHUFFLES)

    least = 1 + _CELLS_WORTH_A_THREAD // (N_SHUFFLES * whole.n_cells)
    parts = split(len(tables), n_threads if backend.xp is np else 1, least)
    rows = np.concatenate([real, np.concatenate(in_parallel(shuffle, parts), axis=1)])
    facts = []
    for clusters, classes, (k, j), sums in zip(
        *sizes, shapes.tolist(), sums_over_sizes(batch), strict=True
    ):
        margins = Margins(clusters[:k], classes[:j])
        margins.scales = whole.scales
        facts.append(TableFacts(margins, problem.groups, sums, backend))
    return rows.swapaxes(0, 1), facts


def _draw(problem: LabelProblem, backend: Backend, n_triples: int, n_removed: int) -> Ints:
    """[subsample, cluster, class]. Dealing the cells' items to three groups draws a table."""
    whole, cells = problem.margins, problem.real.by_rank()
    cells = cells.pick(np.lexsort((cells.classes, cells.rows, -cells.counts)))
    groups = Margins(np.array([whole.n_items - 2 * n_removed, n_removed, n_removed]), cells.counts)
    draw = backend.draw_tables(batch_of([groups]), problem.dealing.seed ^ 0x5AB5)
    kept = backend.download(draw(0, n_triples)).reshape(n_triples, 3, -1)[:, ::-1].astype(np.int64)
    kept[:, :2] += kept[:, 2:]
    tables = np.zeros((3 * n_triples, whole.n_clusters, whole.n_classes), np.int64)
    tables[:, cells.rows, cells.classes] = kept.reshape(3 * n_triples, -1)
    return tables
