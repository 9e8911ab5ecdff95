"""What label measures know besides a table's statistics, and how they read those."""

from functools import cached_property
from types import SimpleNamespace

import numpy as np

from dfrb_kernels.problem import Ints, Margins
from dfrb_kernels.scalar import statistics as st
from gpu_dfrb.measures.expected_information import expected_cell_nlogn

Stats = SimpleNamespace
"""Each of STATISTICS by name, as an int64 array over shuffles."""

# With one label an item, these follow from the cell statistics and the sizes.
_IMPLIED = ("cluster_nlogn", "entropy_total")


class TableFacts(Margins):
    """Values named ``nlogn`` are sums of n log n in the fixed point of ``scales.item``."""

    @property
    def several_labels(self) -> bool:
        return self.n_pairs > self.n_items

    @property
    def item_unit(self) -> float:
        """Divides a fixed-point sum over items into a mean."""
        return self.n_items * self.scales.item

    @property
    def pair_unit(self) -> float:
        return self.n_pairs * self.scales.item

    @property
    def cluster_unit(self) -> float:
        return self.n_clusters * self.scales.macro

    @cached_property
    def total_nlogn(self) -> int:
        return int(st.nlogn(self.n_pairs, self.scales.item))

    @cached_property
    def class_nlogn(self) -> int:
        return int(st.nlogn(self.class_sizes, self.scales.item).sum())

    @cached_property
    def size_nlogn(self) -> int:
        return int(st.nlogn(self.cluster_sizes, self.scales.item).sum())

    @cached_property
    def expected_nlogn(self) -> float:
        """The baseline's exact mean of ``cell_nlogn``."""
        return expected_cell_nlogn(self.cluster_sizes, self.class_sizes) * self.scales.item

    @property
    def item_pairs(self) -> int:
        return self.n_items * (self.n_items - 1) // 2

    @cached_property
    def cluster_pairs(self) -> int:
        return (int(self.cluster_sizes @ self.cluster_sizes) - self.n_items) // 2

    @cached_property
    def class_pairs(self) -> int:
        return (int(self.class_sizes @ self.class_sizes) - self.n_items) // 2

    def groups_for(self, needs: set[str]) -> int:
        """The kernels' flags for these statistics."""
        counted = needs if self.several_labels else needs.difference(_IMPLIED)
        return sum({st.GROUP_OF[name] for name in counted})

    def read(self, totals: Ints) -> Stats:
        """Name the columns of [shuffle, statistic]."""
        stats = Stats(**dict(zip(st.STATISTICS, totals.T, strict=True)))
        if not self.several_labels:
            stats.cluster_nlogn = np.int64(self.size_nlogn)
            stats.entropy_total = stats.cluster_nlogn - stats.cell_nlogn
        return stats

    def slack(self, statistic: str) -> int:
        """How far rounding can move a statistic: its floats' last places, and a unit a term."""
        if statistic in st.COUNTS or (statistic == "cluster_nlogn" and not self.several_labels):
            return 0
        units = 4096 + self.n_clusters + self.n_classes
        if statistic.startswith("macro"):
            # Entropies carry the coarser rounding of their cells' n log n.
            cells_per_item = np.minimum(self.n_classes / self.cluster_sizes, 1.0).sum()
            units += int(cells_per_item * self.scales.macro / self.scales.item)
        return units
