"""The host's side of dealing items and of retrieval."""

import numpy as np

from dfrb_kernels.cuda import dealer
from dfrb_kernels.cuda.launching import Launcher
from dfrb_kernels.cuda.layout import TILE_SLOTS, cut_runs
from dfrb_kernels.parallel import in_parallel, split
from dfrb_kernels.problem import Codes, Dealing, Draw, Judgements, Strata, Tiling, starts_of
from dfrb_kernels.scalar.bijection import domain_for
from dfrb_kernels.scalar.primitives import Array
from dfrb_kernels.scalar.retrieval import topic_scale
from dfrb_kernels.serial.topics import WORK_PER_JUDGEMENT


class DealingHost(Launcher):
    def _by_tiles(self, kernel: object, dealing: Dealing, width: int, *data: Array) -> Draw:
        domain, seed = domain_for(dealing.n_items), np.uint64(dealing.seed)

        def draw(first: int, count: int) -> Array:
            out = self.xp.empty((count, width), np.int32)
            self.device.launch(
                kernel, count * -(-width // TILE_SLOTS), domain, seed, first, *data, out
            )
            return out

        return draw

    def draw_plainly(self, dealing: Dealing) -> Draw:
        return self._by_tiles(dealer.deal_members, dealing, dealing.n_items)

    def draw_strata(self, strata: Strata, dealing: Dealing) -> Draw:
        host, seed = strata, np.uint64(dealing.seed)
        n_large = len(host.domains)
        n_small = len(host.starts) - 1 - n_large
        domains = host.domains if n_large else np.zeros((1, 4), np.int64)  # No array may be empty.
        strata = self.upload_fields(host._replace(domains=domains))
        if n_large:
            runs = cut_runs(host.domains[:, 0], TILE_SLOTS)
            tiles = self.upload(np.column_stack([runs[:, 0], runs[:, 1] - host.starts[runs[:, 0]]]))

        def draw(first: int, count: int) -> Array:
            members = self.xp.empty((count, len(host.items)), np.int32)
            if n_large:
                arguments = strata, tiles, seed, first, members
                self.device.launch(dealer.deal_large_strata, count * len(tiles), *arguments)
            if n_small:
                arguments = strata, n_large, seed, first, members
                self.launch_threads(dealer.deal_small_strata, count * n_small, *arguments)
            return members

        return draw

    def draw_tiles(self, tiling: Tiling, dealing: Dealing) -> Draw:
        on_host, n_cores = self.host.draw_tiles(tiling, dealing), self.n_cores

        def draw(first: int, count: int) -> Array:
            parts = split(count, n_cores, least=1 + 2**16 // dealing.n_items)
            found = in_parallel(lambda p: on_host(first + p.start, p.stop - p.start), parts)
            return self.upload(np.concatenate(found))

        return draw

    def label_members(self, members: Array, clusters: Array) -> Array:
        labels = self.xp.empty(members.shape, np.int32)
        self.launch_threads(dealer.label_members, members.size, members, clusters, labels)
        return labels

    def draw_places(self, dealing: Dealing, items: Codes) -> Draw:
        data = self.upload(items), self.upload(starts_of(dealing.cluster_sizes))
        return self._by_tiles(dealer.place_items, dealing, len(items), *data)

    def topic_totals(self, clusters: Array, sizes: Array, judgements: Judgements) -> Array:
        count, n_topics = len(clusters), len(judgements.starts) - 1
        totals = self.xp.zeros((1 + len(judgements.depths), count), np.int64)
        work = self.xp.empty((WORK_PER_JUDGEMENT * len(judgements.relevant), count), np.int64)
        arguments = judgements, self.upload(clusters.T), sizes, topic_scale(n_topics), work, totals
        self.launch_threads(dealer.sum_topics, count * n_topics, *arguments)
        return totals.T
