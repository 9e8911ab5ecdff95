"""What label measures know besides a table's statistics, and how they read those."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from dfrb_kernels.backend import Backend
from dfrb_kernels.problem import Batch, Floats, Ints, Margins, Numbers, fixed_nlogn
from dfrb_kernels.scalar import statistics as st
from gpu_dfrb.measures.facts import Facts, Stats
from gpu_dfrb.measures.statistics import STATISTICS


def sums_over_sizes(batch: Batch) -> list[list[int]]:
    """For each table, n log n of its pairs, classes and clusters; then the last two's squares."""
    sides = batch.class_sizes.sum(axis=1, keepdims=True), batch.class_sizes, batch.cluster_sizes
    sizes, starts = np.concatenate(sides, axis=1), [0, 1, 1 + batch.n_classes]
    nlogn = np.add.reduceat(fixed_nlogn(sizes, batch.scales), starts, axis=1)
    squares = np.add.reduceat(sizes * sizes, starts[1:], axis=1)
    return np.concatenate([nlogn, squares], axis=1).tolist()


def _distinct_sizes(descending: Ints) -> tuple[Floats, Ints]:
    """Those over 1 from the smallest up, and how often each occurs."""
    sizes = descending[::-1]
    is_last = np.ones(len(sizes), bool)
    np.not_equal(sizes[1:], sizes[:-1], out=is_last[:-1])
    distinct = sizes[is_last & (sizes > 1)]
    counts = sizes.searchsorted(distinct, "right") - sizes.searchsorted(distinct)
    return distinct.astype(float), counts


class TableFacts(Margins, Facts):
    """Values named ``nlogn`` are sums of n log n in the fixed point of ``scales.item``."""

    def __init__(
        self, margins: Margins, groups: int, sums: Sequence[int], backend: Backend
    ) -> None:
        """``sums`` is its row of ``sums_over_sizes``. The back end finds exact expectations."""
        vars(self).update(vars(margins))
        self._backend = backend
        self.columns = st.STATISTICS if groups else st.CELL_STATISTICS
        self.several_labels = self.n_pairs > self.n_items
        self.total_nlogn, self.class_nlogn, self.size_nlogn, class_squares, size_squares = sums
        self.item_pairs = self.n_items * (self.n_items - 1) // 2
        self.cluster_pairs = (size_squares - self.n_items) // 2
        self.class_pairs = (class_squares - self.n_items) // 2
        self.item_unit = self.n_items * self.scales.item
        """Divides a fixed-point sum over items into a mean."""
        self.pair_unit = self.n_pairs * self.scales.item
        self.cluster_unit = self.n_clusters * self.scales.macro

    @cached_property
    def _expected_row_nlogn(self) -> Floats:
        """Each cluster's exact baseline mean of its cells' n log n. Equal sizes are summed once."""
        # A cell of a singleton holds 0 or 1, and adds nothing.
        sizes, rows = self.cluster_sizes, np.zeros(self.n_clusters)
        samples, n_rows = _distinct_sizes(sizes)
        marks, repeats = _distinct_sizes(self.class_sizes)
        if len(samples) and len(marks):
            cells = self._backend.mean_nlogn(float(self.n_items), marks, samples)
            by_row = (cells * repeats).sum(axis=1).repeat(n_rows)
            rows[: len(by_row)] = by_row[::-1]
        return rows

    @cached_property
    def expected_nlogn(self) -> float:
        """The baseline's exact mean of ``cell_nlogn``."""
        return float(self._expected_row_nlogn.sum()) * self.scales.item

    def read(self, rows: Numbers) -> Stats:
        stats = super().read(rows)
        if not self.several_labels:
            stats.together = (stats.square_total - self.n_items) // 2
            stats.cluster_nlogn = np.int64(self.size_nlogn)
            stats.entropy_total = stats.cluster_nlogn - stats.cell_nlogn
        return stats

    def slack(self, statistic: str, stats: Stats) -> int:
        """The last places of a statistic's floats, and a unit for each term."""
        described = STATISTICS[statistic]
        if described.is_count or (described.is_fixed_by_sizes and not self.several_labels):
            return 0
        if described.group & st.BY_MATCHING:
            return min(self.n_clusters, self.n_classes)
        units = 4096 + self.n_clusters + self.n_classes
        if described.group == st.BY_CELL:
            units += min(self.n_cells, self.n_items)
        if described.is_macro:
            # Entropies carry the coarser rounding of their cells' n log n.
            cells_per_item = np.minimum(self.n_classes / self.cluster_sizes, 1.0).sum()
            units += int(cells_per_item * self.scales.macro / self.scales.item)
        return units

    def expected(self, stats: Stats, needs: tuple[str, ...]) -> Stats:
        described = {name: STATISTICS[name] for name in needs}
        return Stats(**{name: one.mean(self) for name, one in described.items() if one.mean})

    def deviations(self, needs: tuple[str, ...]) -> dict[str, float]:
        deviation = STATISTICS[needs[0]].deviation
        return {needs[0]: deviation(self)} if len(needs) == 1 and deviation else {}

    @cached_property
    def mean_together(self) -> Fraction:
        return Fraction(self.cluster_pairs * self.class_pairs, self.item_pairs)

    def mean_matches(self, n_groups: int, other_pairs: int) -> float:
        """An item matches itself, and each other item of its group by chance."""
        by_chance = (self.n_items - n_groups) * other_pairs / self.item_pairs
        return (n_groups + by_chance) * self.scales.item

    @property
    def matching_unit(self) -> float:
        return st.matching_scale(self.scales)

    def mean_overlap(self) -> float:
        """A cell's mean square over its larger side, summed once for equal sizes."""
        rows, row_repeats = np.unique(self.cluster_sizes, return_counts=True)
        columns, column_repeats = np.unique(self.class_sizes, return_counts=True)
        others = np.outer(rows - 1.0, columns - 1.0) / (self.n_items - 1)
        cells = np.minimum.outer(rows, columns) * (1 + others) / self.n_items
        return float(row_repeats @ cells @ column_repeats) * self.scales.item

    def mean_macro_entropy(self) -> float:
        entropies = np.log(self.cluster_sizes) - self._expected_row_nlogn / self.cluster_sizes
        return float(entropies.sum() * self.scales.macro)

    def together_deviation(self) -> float:
        """Two pairs are the same, share one item, or share none (Hubert 1977)."""

        def pairs_of_pairs(sizes: Ints) -> tuple[int, int, int]:
            groups = list(
                zip(*(part.tolist() for part in np.unique(sizes, return_counts=True)), strict=True)
            )
            same = sum(repeats * math.comb(size, 2) for size, repeats in groups)
            touching = sum(repeats * math.perm(size, 3) for size, repeats in groups)
            return same, touching, same * same - same - touching

        everything = pairs_of_pairs(np.array([self.n_items]))
        kinds = zip(
            pairs_of_pairs(self.cluster_sizes),
            pairs_of_pairs(self.class_sizes),
            everything,
            strict=True,
        )
        squares = sum(Fraction(a * b, total) for a, b, total in kinds if total)
        return math.sqrt(squares - self.mean_together**2)
