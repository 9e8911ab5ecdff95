"""Reduce clusterings of a matrix's rows to a few statistics each."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

import numpy as np

from dfrb_kernels.backend import Backend, Deal
from dfrb_kernels.matrices import silhouettes
from dfrb_kernels.matrices.dense_points import DensePoints
from dfrb_kernels.matrices.points import Points
from dfrb_kernels.matrices.sparse_points import SparsePoints, Stored
from dfrb_kernels.matrices.storage import Csr
from dfrb_kernels.parallel import in_parallel, split
from dfrb_kernels.problem import Codes, Dealing, Floats, Ints, Sampler, slot_clusters
from dfrb_kernels.scalar.distances import EXPANSION_NOISE
from dfrb_kernels.scalar.primitives import Array

STATISTICS: tuple[str, ...] = (
    "within",
    "between",
    "cosine_total",
    "square_cosine_total",
    "worst_ratio_total",
    "cosine_silhouette_total",
    "silhouette_total",
)
NEED_CENTROIDS = ("square_cosine_total", "worst_ratio_total", "cosine_silhouette_total")
MAX_CENTROID_CELLS = 2**28
MAX_SILHOUETTE_ITEMS = 100_000
FEWEST_SHUFFLES = 16
"""In one call on the CPU back end, whatever the limit: fewer would take about as long."""

# A within-cluster sum of squares under this share of the total has lost too many digits to
# subtraction, and is summed again from the residuals.
_TIGHT = 1e-5
_MOST_KEPT = 2**28
"""Bytes of distances."""


class Geometry:
    """A matrix whose rows are distinct in their columns, and whose squares do not overflow."""

    def __init__(self, backend: Backend, home: Backend, matrix: Csr) -> None:
        self._backend, self._xp, self._stored = backend, backend.xp, Stored(home, matrix)
        self._n_items, self._n_columns = matrix.n_rows, matrix.n_columns
        self._n_entries = len(matrix.values)
        self._kept_blocks: list[Array] = []
        self._lock = threading.Lock()

    @cached_property
    def points(self) -> Points:
        return self._as_points(unit=False)

    @cached_property
    def directions(self) -> Points:
        return self._as_points(unit=True)

    def _as_points(self, unit: bool) -> Points:
        stored = self._stored
        if stored.matrix.is_dense:
            return DensePoints(self._backend, stored.home, stored.matrix, unit)
        return SparsePoints(self._backend, stored, unit)

    def given(self, members: Codes, cluster_sizes: Ints, needs: Collection[str]) -> Array:
        """The statistics of one clustering, from its items in slot order."""
        backend = self._backend
        on_backend = backend.upload(members.astype(np.int32)[None])
        labels = backend.label_members(on_backend, backend.upload(slot_clusters(cluster_sizes)))
        return self._reduce(Deal(on_backend, labels, cluster_sizes), needs)[0]

    def sampler(self, dealing: Dealing, needs: Collection[str]) -> Sampler:
        backend, deal = self._backend, self._backend.dealer(dealing)
        n_clusters = len(dealing.cluster_sizes)
        each = 16 * self._n_items + 24 * n_clusters * backend.strip_columns
        # Enough shuffles to pay for reading the matrix, or for computing its distances.
        worthwhile = 512 if "silhouette_total" in needs else 64
        wanted = max(worthwhile, 256 * backend.block_size // (self._n_entries + each))
        batch = min(wanted, backend.spare_bytes() // each)
        if backend.xp is np and backend.is_compiled:
            batch = max(batch, min(FEWEST_SHUFFLES, backend.free_bytes() // (4 * each)))
        return Sampler(
            lambda first, count: self._reduce(deal(first, count), needs),
            batch,
            granule=16 if batch >= 16 and not self._stored.matrix.is_dense else 1,
        )

    def _reduce(self, deal: Deal, needs: Collection[str]) -> Array:
        """Statistics as [shuffle, statistic], on the host."""
        xp, sizes = self._xp, self._backend.upload(deal.cluster_sizes.astype(np.float64))
        rows = xp.zeros((len(deal.labels), len(STATISTICS)))
        squares: list[Array] = []
        if "within" in needs and 1 < len(sizes) < self._n_items:
            directions = self.directions if "cosine_total" in needs else None
            squares = self.points.quick_squared_sums(deal, directions)
        if "within" in needs:
            rows[:, 0], rows[:, 1] = self._sums_of_squares(deal, sizes, *squares[:1])
        if "cosine_total" in needs:
            of_units = squares[1] if squares else self.directions.squared_sums(deal)
            rows[:, 2] = xp.sqrt(xp.maximum(of_units, 0.0)).sum(axis=1)
        by_centroids: dict[str, Callable[[Deal, Array], Array]] = {
            "square_cosine_total": self._square_cosines,
            "worst_ratio_total": self._worst_ratios,
            "cosine_silhouette_total": self._cosine_silhouettes,
        }
        for name, reduce in by_centroids.items():
            for part, few in self._few_at_a_time(deal) if name in needs else ():
                rows[part, STATISTICS.index(name)] = reduce(few, sizes)
        if "silhouette_total" in needs:
            rows[:, 6] = self._silhouettes(deal)
        return self._backend.download(rows)

    def _few_at_a_time(self, deal: Deal) -> Iterator[tuple[slice, Deal]]:
        """As many shuffles as it is safe to hold the centroids of."""
        each = len(deal.cluster_sizes) * self._n_columns + self._n_items
        room = min(16 * self._backend.block_size, self._backend.spare_bytes() // 48)
        step = max(1, room // each)
        for start in range(0, len(deal.labels), step):
            part = slice(start, start + step)
            yield part, Deal(deal.members[part], deal.labels[part], deal.cluster_sizes)

    def _sums_of_squares(
        self, deal: Deal, sizes: Array, squared_sums: Array = None
    ) -> tuple[Array, Array]:
        """One cluster, and singletons, need no ``squared_sums``."""
        xp, points = self._xp, self.points
        squares = float(points.square_norms.sum())
        offset = self._n_items * float(self._backend.square_sums(points.mean))
        if len(sizes) == 1:
            return squares - offset, 0.0
        if len(sizes) == self._n_items:
            return 0.0, squares - offset
        explained = (squared_sums / sizes).sum(axis=1)
        within = squares - explained
        tight = within < _TIGHT * squares
        if bool(tight.any()):
            within = xp.where(within > EXPANSION_NOISE * squares, within, 0.0)
            if len(sizes) * self._n_columns <= MAX_CENTROID_CELLS:
                chosen = Deal(deal.members[tight], deal.labels[tight], deal.cluster_sizes)
                within[tight] = xp.concatenate(
                    [
                        points.residuals(few, points.sums(few) / sizes[:, None]).sum(axis=1)
                        for _, few in self._few_at_a_time(chosen)
                    ]
                )
        return within, xp.maximum(explained - offset, 0.0)

    def _square_cosines(self, deal: Deal, sizes: Array) -> Array:
        xp, units = self._xp, self.directions
        centroids = units.sums(deal) / sizes[:, None]
        own = xp.take_along_axis(self._backend.square_sums(centroids), deal.labels, axis=1)
        products = (units.square_norms + own - units.residuals(deal, centroids)) / 2
        # Directions that cancel leave no centroid to be near.
        return (products**2 / xp.where(own > EXPANSION_NOISE, own, np.inf)).sum(axis=1)

    def _worst_ratios(self, deal: Deal, sizes: Array) -> Array:
        """Davies and Bouldin's (spread + spread) / separation, at each cluster's worst rival."""
        xp, points, count, n_clusters = self._xp, self.points, len(deal.labels), len(sizes)
        centroids = points.sums(deal)
        centroids /= sizes[:, None]
        distances = xp.sqrt(points.residuals(deal, centroids)).reshape(-1)
        keys = (deal.labels + xp.arange(count)[:, None] * n_clusters).reshape(-1)
        spreads = (
            self._backend.sum_by(keys, distances, count * n_clusters).reshape(count, -1) / sizes
        )
        centroids -= points.mean
        lengths = self._backend.square_sums(centroids) + 2.0**-40 * points.square_norms.mean()
        floor, total = 2.0**-39 * points.square_norms.mean(), xp.zeros(count)
        step = max(1, self._backend.block_size // (count * n_clusters))
        for part in (slice(start, start + step) for start in range(0, n_clusters, step)):
            terms = lengths[:, part, None] + lengths[:, None, :]
            squares = terms - floor - 2 * (centroids[:, part] @ centroids.transpose(0, 2, 1))
            apart = xp.sqrt(xp.where(squares > EXPANSION_NOISE * terms, squares, np.inf))
            ratios = (spreads[:, part, None] + spreads[:, None, :]) / apart
            total += ratios.max(axis=2).sum(axis=1)
        return total

    def _cosine_silhouettes(self, deal: Deal, sizes: Array) -> Array:
        """An item's distances to a cluster sum to its size less the item's product with its sum."""
        xp, units, count = self._xp, self.directions, len(deal.labels)
        opposites, total = units.sums(deal) / -sizes[:, None], xp.zeros(count)
        for rows, products in units.products(opposites.reshape(-1, self._n_columns)):
            own, rival, size = silhouettes.own_and_rival(
                xp, products.reshape(count, len(sizes), -1), deal.labels[:, rows], sizes
            )
            to_self = 1.0 - units.square_norms[rows]  # An empty row is 1 from everything.
            total += silhouettes.widths(
                xp, (own + 1) * size - to_self, rival + 1, size, 64 * EXPANSION_NOISE
            )
        return total

    def _silhouettes(self, deal: Deal) -> Array:
        backend = self._backend
        if len(deal.labels) == 1 and self._stored.matrix.is_dense and not self._kept_blocks:
            found = silhouettes.total_by_halves(backend, deal, self._distances_to, self._n_columns)
            if found is not None:
                return found
        return silhouettes.totals(backend, deal, self._distance_blocks())

    def _distance_blocks(self) -> Iterable[Array]:
        """A host with room finds them once, for all its threads and clusterings."""
        backend, n_bytes = self._backend, 8 * self._n_items**2
        spans = silhouettes.spans(backend, self._n_items, self._n_columns)

        def find(part: slice) -> list[Array]:
            return [self._distances_to(*span) for span in spans[part]]

        with self._lock:
            has_room = backend.xp is np and n_bytes <= min(_MOST_KEPT, backend.spare_bytes())
            if has_room and not self._kept_blocks:
                _ = self.points  # Here, and not by each thread.
                parts = in_parallel(find, split(len(spans), backend.n_threads, least=1))
                self._kept_blocks = [block for part in parts for block in part]
        return self._kept_blocks or (self._distances_to(*span) for span in spans)

    def _distances_to(self, start: int, end: int, first: int = 0) -> Array:
        """[item from the ``first`` on, one of those from ``start`` on]."""
        points, norms = self.points, self.points.square_norms
        distances = self._xp.empty((self._n_items - first, end - start))
        points.fill_products(points.dense_rows(start, end), distances)
        self._backend.products_to_distances(distances, norms[first:], norms[start:end])
        return distances

    @cached_property
    def square_distance_sums(self) -> tuple[Floats, float] | None:
        """Of squared distances: each item's sum, and the sum of all their squares.

        None if the matrix has too many products for that.
        """
        points, n_items, download = self.points, self._n_items, self._backend.download
        if (found := points.second_moments()) is None:
            return None
        gram, along_mean = found[0], download(found[1])
        offset = float(self._backend.square_sums(points.mean))
        norms = download(points.square_norms) - 2 * along_mean + offset  # From the mean.
        gram += (n_items * offset) ** 2 - 2 * n_items * float(along_mean @ along_mean)
        total = float(norms.sum())
        return n_items * norms + total, 2 * n_items * float(norms @ norms) + 2 * total**2 + 4 * gram
