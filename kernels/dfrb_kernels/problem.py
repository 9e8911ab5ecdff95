"""What a back end is given."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dfrb_kernels.scalar.primitives import Array, inlined
from dfrb_kernels.scalar.statistics import CELL_STATISTICS, STATISTICS, Scales, nlogn

MAX_ITEMS = 2**31 - 1
MAX_SHUFFLES = 2**31 - 1
MAX_TABLE_CELLS = 2**24
MAX_TABLE_CLASSES = 2**17

_NLOGN_LOOKUP_SIZE = 8192

Ints = NDArray[np.int64]
Codes = NDArray[Any]
"""Integers of whichever width."""
Floats = NDArray[np.float64]
Numbers = NDArray[Any]
"""Integers or floats."""

Draw = Callable[[int, int], Array]
"""From (first shuffle, number of shuffles) to an array of the back end's, a row for each."""


class Reduction(NamedTuple):
    """All that is needed to reduce one table to statistics, in the form that kernels take."""

    cluster_sizes: Any
    class_sizes: Any
    nlogn_lookup: Any
    scales: Scales
    groups: int


class Margins:
    """Positive sizes, which samplers need in descending order. An item counts in each class."""

    def __init__(self, cluster_sizes: Ints, class_sizes: Ints, total: int = 0) -> None:
        """``total`` is that of both, if it is known."""
        self.cluster_sizes, self.class_sizes = cluster_sizes, class_sizes
        self.n_clusters, self.n_classes = len(cluster_sizes), len(class_sizes)
        self.n_cells = self.n_clusters * self.n_classes
        self.n_items = total or int(np.add.reduce(cluster_sizes))
        self.n_pairs = total or int(np.add.reduce(class_sizes))
        """Item-label pairs: ``n_items`` unless some item has several labels."""
        self.scales = scales_for(self.n_pairs, max(self.n_clusters, self.n_classes))


@lru_cache
def scales_for(n_pairs: int, n_groups: int) -> Scales:
    """The finest fixed point in which no statistic passes 2**62."""
    largest_term = n_pairs.bit_length()  # At least log(n_pairs), and at least 1.
    item, macro = (
        math.ldexp(1.0, 62 - (n_terms * largest_term).bit_length())
        for n_terms in (n_pairs, n_groups)
    )
    return Scales(item, macro)


class Batch(NamedTuple):
    """The margins of one or more tables that kernels take together.

    They have as many items and item-label pairs, and the same ``scales``.
    """

    cluster_sizes: Any
    """[table, cluster], padded with zeros."""
    class_sizes: Any
    shapes: Any
    """[table, 2]: its own numbers of clusters and classes."""
    nlogn_lookup: Any
    scales: Scales
    groups: int
    """The flags of the statistics that are wanted."""

    @property
    def n_tables(self) -> int:
        return len(self.shapes)

    @property
    def n_clusters(self) -> int:
        """Of each padded table."""
        return self.cluster_sizes.shape[1]

    @property
    def n_classes(self) -> int:
        return self.class_sizes.shape[1]

    @property
    def n_cells(self) -> int:
        """Of all the padded tables."""
        return self.n_tables * self.n_clusters * self.n_classes

    @property
    def n_statistics(self) -> int:
        return len(STATISTICS if self.groups else CELL_STATISTICS)

    @property
    def n_pairs(self) -> int:
        """Of each table."""
        return int(self.class_sizes[0].sum())


def batch_of(tables: Sequence[Margins], groups: int = 0) -> Batch:
    shapes = np.array([(one.n_clusters, one.n_classes) for one in tables])
    cluster_sizes = padded([one.cluster_sizes for one in tables])
    class_sizes, scales = padded([one.class_sizes for one in tables]), tables[0].scales
    return Batch(cluster_sizes, class_sizes, shapes, nlogn_table(scales.item), scales, groups)


def padded(rows: Sequence[Codes], filler: int = 0) -> Codes:
    """As the rows of one array."""
    if len(rows) == 1:
        return rows[0][None]
    lengths = np.array([len(row) for row in rows])
    out = np.full((len(rows), lengths.max()), filler, rows[0].dtype)
    out[np.arange(out.shape[1]) < lengths[:, None]] = np.concatenate(rows)
    return out


@inlined
def reduction_of(batch: Batch, table: int) -> Reduction:
    cluster_sizes = batch.cluster_sizes[table][: batch.shapes[table, 0]]
    class_sizes = batch.class_sizes[table][: batch.shapes[table, 1]]
    return Reduction(cluster_sizes, class_sizes, batch.nlogn_lookup, batch.scales, batch.groups)


def fixed_nlogn(counts: Ints, scales: Scales) -> Ints:
    """n log n in the fixed point of ``scales.item``."""
    lookup = nlogn_table(scales.item)
    found = lookup.take(counts, mode="clip")
    if (large := counts >= len(lookup)).any():
        found[large] = nlogn(counts[large], scales.item)
    return found


@lru_cache
def nlogn_table(scale: float) -> Ints:
    fitting = int(2.0**62 / scale) + 1  # A finer scale is for fewer items.
    counts = np.arange(min(fitting, _NLOGN_LOOKUP_SIZE))
    return nlogn(counts[counts * np.log(counts + 1.0) < fitting], scale)


class StoredTables(NamedTuple):
    """Tables as kernels pass them to each other. Cluster k has the cells from ``starts[k]`` on.

    ``counts`` has a row for each table. The others may have fewer rows, which then repeat.
    """

    starts: Ints
    classes: NDArray[np.int32]
    counts: NDArray[np.int32]


class ItemClasses(NamedTuple):
    """Item i has the class ``classes[i]``, or the classes ``classes[starts[i]:starts[i + 1]]``."""

    classes: Codes
    starts: NDArray[np.int32] = np.zeros(1, np.int32)


@inlined
def has_several(items: ItemClasses) -> bool:
    return len(items.starts) > 1


class Rule(Protocol):
    """A way to deal items to slots other than the plain shuffle. It must be picklable."""

    def draw_members(self, backend: Any, dealing: "Dealing") -> Draw:
        """Items as int32 [shuffle, slot]. Shuffle r depends on the dealing and r alone."""


class Strata(NamedTuple):
    """Groups that no item leaves in a shuffle, the largest first.

    Stratum g deals ``items[starts[g]:starts[g + 1]]`` to the same range of ``slots``.
    """

    starts: Ints
    items: NDArray[np.int32]
    slots: NDArray[np.int32]
    domains: Ints
    """The fields of a Domain for each stratum that is not small."""

    def draw_members(self, backend: Any, dealing: "Dealing") -> Draw:
        return backend.draw_strata(self, dealing)


class Tiling(NamedTuple):
    """Points to cut into compact pieces. A piece is one cluster's items in one stratum."""

    points: Floats
    """[place, axis], stratum by stratum."""
    items: NDArray[np.int32]
    """The item at each place."""
    starts: Ints
    """Stratum g has the pieces from ``starts[g]`` on."""
    clusters: Ints
    sizes: Ints
    slots: Ints
    """Each piece's first."""

    def draw_members(self, backend: Any, dealing: "Dealing") -> Draw:
        return backend.draw_tiles(self, dealing)


class Dealing(NamedTuple):
    """What defines the item shuffles. Clusters own consecutive slots, the largest first."""

    cluster_sizes: Ints
    seed: int
    rule: Rule | None = None

    @property
    def n_items(self) -> int:
        return int(self.cluster_sizes.sum())


class Judgements(NamedTuple):
    """Topic t finds ``items[relevant[starts[t]:starts[t + 1]]]`` relevant: two or more."""

    items: NDArray[np.uint32]
    starts: Ints
    relevant: NDArray[np.int32]
    depths: NDArray[np.float64]
    """Ascending numbers of items searched, at which recall is wanted; or only infinity."""


@inlined
def wants_recall(judgements: Judgements) -> bool:
    return judgements.depths[0] < math.inf


class Covers(NamedTuple):
    """Groups of slots and of items, which may overlap. Items of one kind are in the same groups.

    For sums over pairs, a group is what some clusters or classes have in common, and its rank is
    how many those are. For gains, it is one cluster or class, and its rank is its size.
    """

    row_starts: Ints
    slots: NDArray[np.int32]
    """Row r has those from ``row_starts[r]`` on."""
    row_ranks: Ints
    kind_starts: Ints
    columns: NDArray[np.int32]
    """Items of kind t are in those from ``kind_starts[t]`` on."""
    column_ranks: Ints


class Sampler(NamedTuple):
    """Work that splits into ranges of shuffles."""

    run: Callable[[int, int], Numbers]
    """From (first shuffle, number of shuffles) to one row for each."""

    batch: int
    """How many shuffles one call should take at most."""

    granule: int = 1
    """Calls are most efficient on multiples of this."""

    on_host: bool = False
    """Whether a GPU's back end left it to the CPU, which would finish first."""


def slot_clusters(cluster_sizes: Ints) -> NDArray[np.int32]:
    return np.repeat(np.arange(len(cluster_sizes), dtype=np.int32), cluster_sizes)


def dense_layout(batch: Batch) -> tuple[Ints, NDArray[np.int32]]:
    """The ``starts`` and ``classes`` of padded tables that store every cell."""
    starts = np.arange(batch.n_clusters + 1, dtype=np.int64) * batch.n_classes
    return starts[None], np.tile(np.arange(batch.n_classes, dtype=np.int32), (1, batch.n_clusters))


def starts_of(sizes: Codes) -> Ints:
    """Where consecutive runs of these sizes begin, and where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def ranges(firsts: Codes, lengths: Codes) -> Ints:
    """The ranges with these first values and lengths, end to end."""
    starts = starts_of(lengths)
    return (firsts - starts[:-1]).repeat(lengths) + np.arange(starts[-1])
