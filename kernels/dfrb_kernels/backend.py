"""What a back end offers. Each is one class that inherits this one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from dfrb_kernels.cells import Cells
from dfrb_kernels.matrices.storage import Csr, Pairs, Strip, Survey
from dfrb_kernels.problem import (
    MAX_SHUFFLES,
    Batch,
    Codes,
    Covers,
    Dealing,
    Draw,
    Floats,
    Ints,
    ItemClasses,
    Judgements,
    Sampler,
    Strata,
    Tiling,
    slot_clusters,
)
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.term_weights import Tally, Weigher


class DeviceError(RuntimeError):
    """The GPU, its driver or its compiler failed."""


class DeviceFull(DeviceError, MemoryError):
    """Work in smaller pieces may still fit."""


@dataclass
class Deal:
    """Some clusterings with the same sizes, in the back end's arrays."""

    members: Array
    """[shuffle, slot]: items, int32."""
    labels: Array
    """[shuffle, item]: clusters, int32."""
    cluster_sizes: Ints
    arranged: Any = None
    """What ``strip_sums`` works out once for all the strips."""


class Backend(ABC):
    """Integers are the same on every back end, and floats agree to rounding.

    ``Array`` is the back end's own kind, and ``xp`` the module that computes on it.
    """

    xp: Any
    n_threads: int = 1
    """How many threads may run its samplers at once."""
    n_cores: int = 1
    """How many threads may run those that are ``on_host``."""
    is_compiled = True
    """Compiled samplers run on threads of their own, since Ctrl-C cannot break into them."""
    block_size: int
    """How many numbers one whole-array operation is best at."""
    call_seconds = 0.002
    """Small problems share a call until it would take one CPU core this long."""

    def __init__(
        self, n_threads: int = 1, memory_limit: int | None = None, device: int | None = None
    ) -> None:
        self._memory_limit, self._shrinkage = memory_limit, 1

    def selected(self) -> AbstractContextManager[Any]:
        """A context in which the calling thread may use the back end."""
        return nullcontext()

    # Memory

    @abstractmethod
    def free_bytes(self) -> int: ...

    def spare_bytes(self) -> int:
        """What one call of a sampler may allocate. Half the budget is left for resident data."""
        free = self.free_bytes()
        return min(self._memory_limit or free, free) // (4 * self.n_threads * self._shrinkage)

    def shrink(self) -> None:
        """Plan for half the memory from now on."""
        self._shrinkage *= 2

    @abstractmethod
    def upload(self, array: Array) -> Array:
        """An array as the back end's kind, C-contiguous. One that already is, is not copied."""

    @abstractmethod
    def download(self, array: Array) -> Array: ...

    def upload_fields(self, fields: Any) -> Any:
        return fields._make(self.upload(f) if getattr(f, "ndim", 0) else f for f in fields)

    def home_for(self, n_bytes: int) -> "Backend":
        """Where a matrix of this size should stay between uses."""
        return self

    # Labels. Statistics are [shuffle, table, statistic], in the order of STATISTICS.

    @abstractmethod
    def table_statistics(self, batch: Batch, cells: Cells) -> Ints:
        """The statistics of given tables."""

    @abstractmethod
    def table_sampler(self, batch: Batch, seed: int, n_shuffles: int = MAX_SHUFFLES) -> Sampler:
        """The statistics of tables drawn cell by cell. About ``n_shuffles`` will be asked for."""

    @abstractmethod
    def draw_tables(self, batch: Batch, seed: int) -> Draw:
        """Those tables themselves, padded, as [shuffle, cell]."""

    @abstractmethod
    def shuffle_sampler(self, batch: Batch, dealing: Dealing, items: ItemClasses) -> Sampler:
        """The statistics of item shuffles. Every table finds the same items in the same slots."""

    @abstractmethod
    def mean_nlogn(self, population: float, marks: Floats, samples: Floats) -> Floats:
        """Exact means for cells of these cluster and class sizes, as [sample, mark]."""

    # Overlapping groups. ``kinds[shuffle, slot]``, int32, is of the item that was dealt there.

    @abstractmethod
    def cover_pair_sums(self, covers: Covers, kinds: Array, weights: Array) -> Array:
        """[shuffle, table, slot]: ``weights[table, row's rank, column's rank]``, summed over the
        other items in each cell that holds the slot. Sums wrap round in 64 bits."""

    @abstractmethod
    def cover_gains(self, covers: Covers, kinds: Array, scale: float) -> Array:
        """[shuffle, row and then column]: the most that one of the other side tells of it."""

    # One clustering against ``labels[j, item]``. An item's cell is its offset plus its label.

    @abstractmethod
    def cross_tables(self, offsets: Array, labels: Array, n_cells: int) -> Array:
        """Counts as [j, cell], int32."""

    @abstractmethod
    def add_cell_values(self, offsets: Array, labels: Array, values: Array, sums: Array) -> None:
        """Add each item's ``values[j, cell]`` to its int64 sum."""

    # Dealing

    def draw_members(self, dealing: Dealing) -> Draw:
        """Items as [shuffle, slot]."""
        if dealing.rule is None:
            return self.draw_plainly(dealing)
        return dealing.rule.draw_members(self, dealing)

    @abstractmethod
    def draw_plainly(self, dealing: Dealing) -> Draw: ...

    @abstractmethod
    def draw_strata(self, strata: Strata, dealing: Dealing) -> Draw: ...

    @abstractmethod
    def draw_tiles(self, tiling: Tiling, dealing: Dealing) -> Draw:
        """Back ends agree on each cluster's items, but not on their order."""

    @abstractmethod
    def label_members(self, members: Array, clusters: Array) -> Array:
        """Clusters as [shuffle, item], given each slot's."""

    def dealer(self, dealing: Dealing) -> Callable[[int, int], Deal]:
        draw, clusters = (
            self.draw_members(dealing),
            self.upload(slot_clusters(dealing.cluster_sizes)),
        )

        def deal(first: int, count: int) -> Deal:
            members = draw(first, count)
            return Deal(members, self.label_members(members, clusters), dealing.cluster_sizes)

        return deal

    def dealing_batch(self, n_items: int) -> int:
        return min(16 * self.block_size, self.spare_bytes() // 12) // (n_items + 100)

    def assignment_sampler(self, dealing: Dealing) -> Sampler:
        """Each item's cluster in item shuffles."""
        deal = self.dealer(dealing)
        return Sampler(
            lambda first, count: self.download(deal(first, count).labels),
            self.dealing_batch(dealing.n_items),
        )

    # Retrieval

    @abstractmethod
    def draw_places(self, dealing: Dealing, items: Codes) -> Draw:
        """The clusters of some items alone, as [shuffle, item]. Takes no rule."""

    @abstractmethod
    def topic_totals(self, clusters: Array, sizes: Array, judgements: Judgements) -> Array:
        """Fixed-point sums over topics as [shuffle, column]: NCCG, then recall at each depth."""

    # Matrices

    def as_float64(self, array: Array, copy: bool = False) -> Array:
        return array.astype(float, copy=copy)

    @abstractmethod
    def sum_by(self, bins: Array, terms: Array, n_bins: int) -> Array:
        """Each bin's sum of float64 terms, the same on every run."""

    @abstractmethod
    def row_numbers(self, matrix: Csr) -> Array:
        """Each stored entry's row."""

    @abstractmethod
    def transpose(self, matrix: Csr) -> Csr: ...

    @abstractmethod
    def square_sums(self, array: Array) -> Array:
        """Sums of squares along the last axis."""

    @abstractmethod
    def products_to_distances(self, products: Array, of_rows: Array, of_columns: Array) -> None:
        """In place, given the squared lengths of the points along each side."""

    add_both_ways: Callable[[Array, Array, int, Array], None] | None = None
    """Adds a block of distances to the sums of its rows and of its columns, on the host."""

    strip_columns: int
    """How many columns ``strip_sums`` takes at once."""

    @abstractmethod
    def strip_sums(self, strip: Strip, deal: Deal) -> Array:
        """[shuffle, cluster, column]: the sum of each cluster's rows."""

    def unshifted_sums(self, strip: Strip, deal: Deal, scales: Array | None) -> list[Array] | None:
        """``strip_sums`` of its values as stored, then of those times any ``scales``, in one pass.

        None if that would be no faster.
        """
        return None

    def row_moments(self, values: Array, centre: Array) -> tuple[Array, Array] | None:
        """Of shifted rows: each one's squared length, and their sum, if it can beat blocks."""
        return None

    def squared_row_sums(self, whole: Strip, deal: Deal) -> Array | None:
        """[shuffle, cluster]: the squared length of that sum, if there is a way to beat strips."""
        return None

    @abstractmethod
    def squared_column_sums(self, columns: Csr, deal: Deal) -> Array:
        """[shuffle, cluster]: the squared length of that sum, given the matrix's transpose."""

    sums_by_column = False
    """Whether ``add_sparse_sums`` takes blocks of the transpose."""

    @abstractmethod
    def add_sparse_sums(self, block: Csr, labels: Array, sums: Array, /) -> None:
        """Add some rows, or some columns, to ``sums[shuffle, cluster, column]``."""

    @abstractmethod
    def dense_residuals(self, rows: Array, labels: Array, centroids: Array) -> Array:
        """[shuffle, row]: squared distance to ``centroids[shuffle, its cluster]``."""

    @abstractmethod
    def sparse_own_products(self, rows: Csr, labels: Array, centroids: Array) -> Array:
        """[shuffle, row]: dot product with that centroid."""

    @abstractmethod
    def multiplier(self, vectors: Array) -> Callable[[Csr], Array]:
        """From sparse rows to their dot products with the vectors, as [row, vector]."""

    # Pairs of items. Several shuffles' clusters lie side by side, as ``lanes[item, shuffle]``, of
    # which the first ``count`` are in use. There are ``k`` clusters.

    n_lanes: int | None = None
    """How many there must be, if that is fixed."""

    def fill_lanes(self, members: Array, sizes: Ints, lanes: Array, first_lane: int) -> None:
        labels = self.label_members(members, self.upload(slot_clusters(sizes)))
        lanes[:, first_lane : first_lane + len(members)] = labels.T

    @abstractmethod
    def matching_sums(self, pairs: Pairs, lanes: Array, squared: bool) -> Array:
        """[row, lane]: the sum of its values, or their squares, to items of its own cluster."""

    def inside_sums(self, pairs: Pairs, lanes: Array, k: int, squared: bool) -> Array:
        """[lane, cluster]: those summed over each cluster's rows. With ``k`` 1, over all rows."""
        sums, n_lanes = self.matching_sums(pairs, lanes, squared), lanes.shape[1]
        if k == 1:
            return sums.sum(axis=0)[:, None]
        bins = lanes[pairs.first_row :][: len(sums)] + self.xp.arange(n_lanes) * k
        return self.sum_by(bins.reshape(-1), sums.reshape(-1), n_lanes * k).reshape(n_lanes, k)

    @abstractmethod
    def edge_tables(self, pairs: Pairs, lanes: Array, count: int, k: int, scale: float) -> Array:
        """[shuffle, cluster, cluster]: weights times ``scale``, or with 0 counts. No loops."""

    @abstractmethod
    def simpsons(self, pairs: Pairs, lanes: Array, count: int, k: int) -> Array:
        """[row, shuffle]: the sum of the squares of each cluster's share of a row."""

    # Term weights

    @abstractmethod
    def survey(self, counts: Csr, tally: Tally) -> Survey:
        """Check the entries, and sum over each column."""

    @abstractmethod
    def weigh(self, counts: Csr, weigher: Weigher, copy_indices: bool) -> Csr:
        """The weighted matrix, in float64."""
