"""The host's side of sums over pairs of items."""

import numpy as np

from dfrb_kernels.cuda import pair_sums
from dfrb_kernels.cuda.launching import Launcher
from dfrb_kernels.matrices.storage import Pairs
from dfrb_kernels.scalar.primitives import Array


class PairHost(Launcher):
    def matching_sums(self, pairs: Pairs, lanes: Array, squared: bool) -> Array:
        out = self.xp.empty((len(pairs.starts), lanes.shape[1]))
        self.launch_threads(pair_sums.sum_matches, out.size, pairs, lanes, squared, out)
        return out

    def edge_tables(self, pairs: Pairs, lanes: Array, count: int, k: int, scale: float) -> Array:
        tables = self.xp.zeros((k, k, count), np.int64)
        n_threads = len(pairs.starts) * count
        self.launch_threads(pair_sums.count_edges, n_threads, pairs, lanes, scale, tables)
        return tables.transpose(2, 0, 1)

    def simpsons(self, pairs: Pairs, lanes: Array, count: int, k: int) -> Array:
        n_workers = min(self.device.resident_threads, self.spare_bytes() // (16 * k))
        n_teams = max(1, min(len(pairs.starts), n_workers // count))
        out, shares = self.xp.empty((len(pairs.starts), count)), self.xp.zeros((k, n_teams * count))
        self.launch_threads(pair_sums.fill_simpsons, n_teams * count, pairs, lanes, shares, out)
        return out
