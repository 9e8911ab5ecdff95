"""The label measures, straight from their definitions. Shares nothing with the product."""

import math
from collections import Counter, defaultdict
from itertools import combinations, permutations
from statistics import fmean

from sklearn import metrics

LOWER_IS_BETTER = {
    *("entropy", "macro_entropy", "vi", "inex_entropy", "inex_macro_entropy"),
    *("rmse", "sse", "davies_bouldin", "conductance", "lisi"),
}
TWO_SIDED = {
    *("nmi", "v_measure", "ami", "vi", "rand", "ari", "fowlkes_mallows", "pair_f1", "bcubed_f1"),
    *("f_measure", "accuracy", "nca", "psi", "element_centric", "omega", "onmi", "onmi_lfk"),
}


def _entropy(counts):
    total = sum(counts)
    return -sum(count / total * math.log(count / total) for count in counts)


def _ratio(above, below):
    return above / below if below else math.nan


def several_label_scores(label_lists, clusters):
    n, sizes = len(clusters), Counter(clusters)
    rows, columns = defaultdict(Counter), defaultdict(Counter)
    for labels, cluster in zip(label_lists, clusters, strict=True):
        for label in labels:
            rows[cluster][label] += 1
            columns[label][cluster] += 1
    h_classes = _entropy([column.total() for column in columns.values()])
    h_clusters = _entropy([row.total() for row in rows.values()])
    h_joint = _entropy([count for row in rows.values() for count in row.values()])
    mi = h_classes + h_clusters - h_joint
    homogeneity = mi / h_classes if h_classes else 1.0
    completeness = mi / h_clusters if h_clusters else 1.0
    scores = {
        "inverse_purity": sum(max(c.values()) for c in columns.values())
        / sum(map(len, label_lists)),
        "mi": mi,
        "nmi": 2 * mi / (h_classes + h_clusters) if h_classes + h_clusters else 1.0,
        "homogeneity": homogeneity,
        "completeness": completeness,
        "v_measure": 2 * homogeneity * completeness / (homogeneity + completeness or 1),
        "vi": 2 * h_joint - h_classes - h_clusters,
    }
    by_cluster = {
        ("purity", "macro_purity"): lambda k: max(rows[k].values()) / sizes[k],
        ("entropy", "macro_entropy"): lambda k: (
            _entropy(rows[k].values()) / math.log(max(len(columns), 2))
        ),
        ("inex_entropy", "inex_macro_entropy"): lambda k: (
            _entropy(rows[k].values()) / math.log(max(len(rows[k]), 2))
        ),
    }
    for (micro, macro), value in by_cluster.items():
        scores[micro] = sum(sizes[k] * value(k) for k in sizes) / n
        scores[macro] = fmean(map(value, sizes))
    return scores | {"negentropy": 1 - scores["entropy"]}


def own_scores(truth, clusters):
    """Every measure that scikit-learn lacks, and some that it has."""
    n, cells = len(truth), Counter(zip(clusters, truth, strict=True))
    a, b = Counter(clusters), Counter(truth)
    pairs = [
        (clusters[i] == clusters[j], truth[i] == truth[j]) for i, j in combinations(range(n), 2)
    ]
    both = pairs.count((True, True))
    placed, alike = sum(p for p, _ in pairs), sum(t for _, t in pairs)
    precision = fmean(cells[k, j] / a[k] for k, j in zip(clusters, truth, strict=True))
    recall = fmean(cells[k, j] / b[j] for k, j in zip(clusters, truth, strict=True))
    guess = {k: max(b, key=lambda j, k=k: (cells[k, j], b[j])) for k in a}
    f1 = {
        j: 2
        * sum(cells[k, j] for k in a if guess[k] == j)
        / (b[j] + sum(a[k] for k in a if guess[k] == j))
        for j in b
    }
    if len(a) <= len(b):
        matchings = (zip(a, chosen, strict=True) for chosen in permutations(b, len(a)))
    else:
        matchings = (zip(chosen, b, strict=True) for chosen in permutations(a, len(b)))
    matchings = list(map(list, matchings))

    def best(share):
        return max(sum(cells[k, j] / share(a[k], b[j]) for k, j in one) for one in matchings)

    chance = sum(map(min, sorted(a.values())[::-1], sorted(b.values())[::-1])) / n
    most = max(len(a), len(b))
    return several_label_scores([[label] for label in truth], clusters) | {
        "pair_precision": _ratio(both, placed),
        "pair_recall": _ratio(both, alike),
        "pair_f1": _ratio(2 * both, placed + alike),
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": 2 * precision * recall / (precision + recall),
        "f_measure": sum(b[j] * max(2 * cells[k, j] / (a[k] + b[j]) for k in a) for j in b) / n,
        "accuracy": max(sum(cells[cell] for cell in matching) for matching in matchings) / n,
        "nca": _ratio(best(lambda _, size: size) - 1, len(b) - 1),
        "psi": (best(max) - chance) / (most - chance) if most > 1 else 1.0,
        "element_centric": fmean(
            cells[k, j] / max(a[k], b[j]) for k, j in zip(clusters, truth, strict=True)
        ),
        "inex_f1": sum(b[j] * f1[j] for j in b) / n,
        "inex_macro_f1": fmean(f1.values()),
    }


def sklearn_scores(truth, clusters):
    functions = {
        "mi": metrics.mutual_info_score,
        "nmi": metrics.normalized_mutual_info_score,
        "ami": metrics.adjusted_mutual_info_score,
        "homogeneity": metrics.homogeneity_score,
        "completeness": metrics.completeness_score,
        "v_measure": metrics.v_measure_score,
        "rand": metrics.rand_score,
        "ari": metrics.adjusted_rand_score,
        "fowlkes_mallows": metrics.fowlkes_mallows_score,
    }
    return {name: function(truth, clusters) for name, function in functions.items()}


def scores(truth, clusters):
    return own_scores(truth, clusters) | sklearn_scores(truth, clusters)


def arrangements(clusters):
    """Every distinct way to deal the items into clusters of these sizes."""
    return sorted(set(permutations(clusters)))


def cover_scores(truth, found):
    """Each is a set of labels for every item."""
    n = len(truth)
    pairs = [
        (len(found[i] & found[j]), len(truth[i] & truth[j])) for i, j in combinations(range(n), 2)
    ]
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    chance = sum(first[r] * second[r] for r in first) / len(pairs) ** 2
    alike = fmean(c == r for c, r in pairs)

    def bcubed(own, other):
        shared = [
            [(len(own[i] & own[j]), len(other[i] & other[j])) for j in range(n)] for i in range(n)
        ]
        return fmean(fmean(min(c, r) / c for c, r in shared[i] if c) for i in range(n) if own[i])

    def h(*counts):
        return -sum(x / n * math.log(x / n) for x in counts if x)

    def gain(x, y):
        agree, differ = h(len(x & y), n - len(x | y)), h(len(x - y), len(y - x))
        return (
            h(len(x), n - len(x), len(y), n - len(y)) - agree - differ
            if agree > differ + 1e-12
            else 0
        )

    sides = [
        [{i for i in range(n) if k in side[i]} for k in set().union(*side)]
        for side in (found, truth)
    ]
    gains = [[max(gain(x, y) for y in other) for x in own] for own, other in (sides, sides[::-1])]
    entropies = [[h(len(x), n - len(x)) for x in side] for side in sides]
    shares = [
        fmean(g / e if e else 0 for g, e in zip(*side, strict=True))
        for side in zip(gains, entropies, strict=True)
    ]
    return {
        "omega": (alike - chance) / (1 - chance) if chance < 1 else 1.0,
        "onmi": _ratio(sum(map(sum, gains)) / 2, max(map(sum, entropies))),
        "onmi_lfk": fmean(shares),
        "bcubed_precision": bcubed(found, truth),
        "bcubed_recall": bcubed(truth, found),
    }
