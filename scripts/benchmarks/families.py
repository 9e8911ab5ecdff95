"""Families of clusterings: all pairs, the cuts of a tree, and overlaps."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster
from sklearn.metrics import adjusted_mutual_info_score

import gpu_dfrb as dfrb
from benchmarks import Row, race
from benchmarks.scale import measured
from workloads import Array, cover, runs, seconds, zipf_labels


def _bincounts(batch: dict[int, Array]) -> list[Array]:
    offsets = {name: 30 * labels for name, labels in batch.items()}
    tables = (np.bincount(offsets[a] + batch[b]) for a, b in combinations(batch, 2))
    return [table @ table for table in tables]


def _agreement_rows() -> Iterator[Row]:
    batch = runs(100)
    peer = {"a bare `bincount` loop": partial(_bincounts, batch)}
    work = "`agreement`, `ari`, 100 clusterings of 10⁵ items in 30 clusters"
    yield race(work, partial(dfrb.agreement, batch), peer)
    yield Row("With `item_stability`", seconds(lambda: dfrb.agreement(batch).item_stability))
    yield Row("By exact adjusted `nmi`", seconds(partial(dfrb.agreement, batch, measure="nmi")))
    batch = runs(1000)
    n_bytes = sum(labels.nbytes for labels in batch.values())
    yield measured("`ari`, 1,000 such clusterings", partial(dfrb.agreement, batch), n_bytes)


def random_linkage(n_items: int) -> Array:
    rng, nodes, sizes = np.random.default_rng(0), list(range(n_items)), [1] * n_items
    rows = []
    for height, draws in enumerate(rng.random((n_items - 1, 2)).tolist()):
        pair = []
        for draw in draws:
            place = int(draw * len(nodes))
            nodes[place], nodes[-1] = nodes[-1], nodes[place]
            pair.append(nodes.pop())
        nodes.append(len(sizes))
        sizes.append(sizes[pair[0]] + sizes[pair[1]])
        rows.append([*pair, height, sizes[-1]])
    return np.array(rows, float)


def _cuts_row() -> Row:
    tree, truth, sizes = random_linkage(10**5), zipf_labels(10**5, 20, 1), range(2, 202)

    def ours() -> Any:
        return dfrb.evaluate_many(truth, dfrb.cuts(tree, sizes), measures="nmi", method="exact")

    def theirs() -> list[float]:
        return [adjusted_mutual_info_score(truth, fcluster(tree, k, "maxclust")) for k in sizes]

    peer = {"`fcluster` and scikit-learn's AMI": theirs}
    return race("200 cuts of 10⁵ items, exact `nmi`", ours, peer)


def _cover_rows() -> Iterator[Row]:
    import networkit
    from clusim import clustering, sim

    pair = cover(5000, 20, 0), cover(5000, 20, 1)
    theirs = [clustering.Clustering(dict(enumerate(one.tolil().rows))) for one in pair]
    ours = partial(dfrb.evaluate, *pair, measures="omega")
    peer = {"CluSim's one score": partial(sim.omega_index, *theirs)}
    yield race("`omega`, 5,000 items, 1,000 shuffles", ours, peer)

    pair = cover(10**5, 50, 0), cover(10**5, 50, 1)
    graph, theirs = networkit.Graph(10**5), [networkit.Cover(10**5) for _ in pair]
    for filled, matrix in zip(theirs, pair, strict=True):
        filled.setUpperBound(matrix.shape[1])
        for item, cluster in np.column_stack(matrix.nonzero()).tolist():
            filled.addToSubset(cluster, item)
    one_score = seconds(
        partial(networkit.community.OverlappingNMIDistance().getDissimilarity, graph, *theirs)
    )
    each = seconds(partial(dfrb.evaluate, *pair, measures="onmi")) / 1000
    yield Row("`onmi`, 10⁵ items, each of 1,000 shuffles", each, "NetworKit's score", one_score)


def rows() -> Iterator[Row]:
    yield from _agreement_rows()
    yield _cuts_row()
    yield from _cover_rows()
