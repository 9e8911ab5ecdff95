"""Drop-in replacements for the supervised clustering scores of ``sklearn.metrics``.

They have the same signatures and values, and pair items by position as scikit-learn does. Labels
that are missing or not whole numbers are refused, where scikit-learn would warn.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dfrb_kernels.problem import MAX_ITEMS, Codes, Numbers
from gpu_dfrb import backends
from gpu_dfrb.api.evaluation import evaluate
from gpu_dfrb.baselines.baseline import Shuffled
from gpu_dfrb.data.encoding import encode, n_own_codes
from gpu_dfrb.data.label_inputs import as_clustering
from gpu_dfrb.data.labels import Labels
from gpu_dfrb.engine import choosing
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.measures import MEASURES
from gpu_dfrb.measures.facts import Facts
from gpu_dfrb.measures.table_facts import TableFacts
from gpu_dfrb.options import Settings, between
from gpu_dfrb.targets.contingency import count_cells, count_table
from gpu_dfrb.targets.labelled import counting_target
from gpu_dfrb.targets.plan import Cost
from gpu_dfrb.targets.tabulated import ContingencyTable
from gpu_dfrb.targets.target import Given

_CALL_SECONDS = 2e-4
_SETTINGS = Settings(method="exact")
_THREADS = _SETTINGS.threads
_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "min": min,
    "max": max,
}


def _pair(labels_true: Any, labels_pred: Any) -> tuple[Labels, Labels]:
    given = {"labels_true": labels_true, "labels_pred": labels_pred}
    truth, clustering = (
        replace(as_clustering(data, name), keys=()) for name, data in given.items()
    )
    for labels in (truth, clustering):
        if labels.has_missing:
            raise InputError(
                f"{labels.name} has no label for item {labels.known().argmin()}. Use evaluate."
            )
    if len(truth) != len(clustering):
        raise InputError(
            f"labels_true has {len(truth):,} items but labels_pred has {len(clustering):,}."
        )
    return truth, clustering


def _is_plain(labels: Any) -> bool:
    if type(labels) is not np.ndarray or labels.ndim != 1:
        return False
    return labels.dtype.kind in "iu" and labels.dtype.isnative


def _codes(integers: Codes) -> tuple[Codes, int]:
    """And how many there may be."""
    if n_codes := n_own_codes(integers):
        return integers, n_codes
    encoded = encode(integers, "")
    return encoded.codes, len(encoded.values)


def _summed_at_once(labels_true: Any, labels_pred: Any) -> tuple[Numbers, Facts] | None:
    """For arrays of integers with a small table, once the kernels are worth loading."""
    if not (_is_plain(labels_true) and _is_plain(labels_pred)):
        return None
    if not 0 < (n_items := len(labels_true)) == len(labels_pred) <= MAX_ITEMS:
        return None
    if choosing.choose(Cost(_CALL_SECONDS + 5e-9 * n_items, 0.0)) != "cpu":
        return None
    cpu = backends.on_host("cpu", _THREADS)
    (classes, n_classes), (clusters, n_clusters) = _codes(labels_true), _codes(labels_pred)
    shape = n_clusters, n_classes
    if shape[0] * shape[1] > 2 * n_items + 2**14:
        return None
    table = count_table(clusters, classes, shape, cpu)
    row, margins, sums = cpu.sum_table(table, n_items)
    return row, TableFacts(margins, 0, sums, cpu)


def _observed(
    labels_true: Any, labels_pred: Any, table: Any, needs_expectation: bool
) -> tuple[Numbers, Facts]:
    truth, data = _pair(labels_true, labels_pred) if table is None else (None, table)
    target = counting_target(Given(truth, data, Shuffled(), _SETTINGS), [])
    problem = target.problem(target.align(data))
    name = choosing.choose(problem.cost) if needs_expectation else "numpy"
    return problem.observe(backends.on_host(name, _THREADS))


class _Counted:
    def __init__(
        self, labels_true: Any, labels_pred: Any, table: Any = None, needs_expectation: bool = False
    ) -> None:
        is_plain = table is None and not needs_expectation
        found = _summed_at_once(labels_true, labels_pred) if is_plain else None
        row, facts = found or _observed(labels_true, labels_pred, table, needs_expectation)
        assert isinstance(facts, TableFacts)
        self.facts, self.stats = facts, facts.read(row)

    def score(self, name: str) -> float:
        return float(MEASURES[name].formula(self.stats, self.facts))

    def entropies(self) -> tuple[int, int]:
        facts = self.facts
        return facts.total_nlogn - facts.class_nlogn, facts.total_nlogn - facts.size_nlogn


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The Rand index, adjusted for chance."""
    return _Counted(labels_true, labels_pred).score("ari")


def rand_score(labels_true: Any, labels_pred: Any) -> float:
    """The share of pairs on which the two labellings agree."""
    return _Counted(labels_true, labels_pred).score("rand")


def fowlkes_mallows_score(labels_true: Any, labels_pred: Any) -> float:
    """The geometric mean of pair precision and pair recall."""
    return _Counted(labels_true, labels_pred).score("fowlkes_mallows")


def mutual_info_score(labels_true: Any, labels_pred: Any, *, contingency: Any = None) -> float:
    """Mutual information in nats, of the labels or else of ``contingency``."""
    table = None if contingency is None else ContingencyTable(contingency, "contingency")
    return _Counted(labels_true, labels_pred, table).score("mi")


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Mutual information over an average of the two entropies."""
    check_choice("average_method", average_method, _AVERAGES)
    counted = _Counted(labels_true, labels_pred)
    if average_method == "arithmetic" or not all(entropies := counted.entropies()):
        return counted.score("nmi")
    return counted.score("nmi") * (sum(entropies) / 2 / _AVERAGES[average_method](*entropies))


def adjusted_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic"
) -> float:
    """Normalised mutual information, adjusted by its exact expectation."""
    check_choice("average_method", average_method, _AVERAGES)
    counted = _Counted(labels_true, labels_pred, needs_expectation=True)
    score, facts, entropies = counted.score("ami"), counted.facts, counted.entropies()
    if average_method == "arithmetic" or score in (0, 1):
        return score
    room = (facts.size_nlogn + facts.class_nlogn) / 2 - facts.expected_nlogn
    return score * room / (room + _AVERAGES[average_method](*entropies) - sum(entropies) / 2)


def standardized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, n_shuffles: int = 10_000, seed: int = 0
) -> float:
    """Mutual information in standard deviations above chance (Romano and others 2014).

    The mean is exact. The deviation is estimated from ``n_shuffles``, with a relative error of
    about 1 / sqrt(2 n_shuffles). It is 0 where every shuffle has the same information.
    """
    pair = _pair(labels_true, labels_pred)
    exact = evaluate(*pair, measures="mi", method="exact")["mi"]
    std = evaluate(*pair, measures="mi", n_shuffles=n_shuffles, seed=seed)["mi"].baseline_std
    return exact.divergence / std if std else 0.0


def homogeneity_completeness_v_measure(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Homogeneity, completeness, and their harmonic mean with completeness weighted by ``beta``."""
    beta, counted = (
        between("beta", beta, 0, math.inf, ends=True),
        _Counted(labels_true, labels_pred),
    )
    homogeneity, completeness = counted.score("homogeneity"), counted.score("completeness")
    below = beta * homogeneity + completeness
    return homogeneity, completeness, below and (1 + beta) * homogeneity * completeness / below


def homogeneity_score(labels_true: Any, labels_pred: Any) -> float:
    """1 if each cluster holds one class."""
    return _Counted(labels_true, labels_pred).score("homogeneity")


def completeness_score(labels_true: Any, labels_pred: Any) -> float:
    """1 if each class is in one cluster."""
    return _Counted(labels_true, labels_pred).score("completeness")


def v_measure_score(labels_true: Any, labels_pred: Any, *, beta: float = 1.0) -> float:
    """The harmonic mean of homogeneity and completeness."""
    return homogeneity_completeness_v_measure(labels_true, labels_pred, beta=beta)[2]


def pair_confusion_matrix(labels_true: Any, labels_pred: Any) -> Any:
    """Ordered pairs as [same class, same cluster]."""
    counted = _Counted(labels_true, labels_pred)
    facts, both = counted.facts, int(counted.stats.together)
    placed, alike = facts.cluster_pairs - both, facts.class_pairs - both
    return 2 * np.array([[facts.item_pairs - both - placed - alike, placed], [alike, both]])


def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
) -> Any:
    """Counts as [class, cluster], each in the sorted order of its labels."""
    from scipy.sparse import coo_matrix

    if eps is not None and sparse:
        raise InputError("eps would fill a sparse matrix. Pass one or the other.")
    truth, clustering = _pair(labels_true, labels_pred)
    cells = count_cells(clustering.codes, len(clustering.values), truth)
    sides = (truth, cells.classes), (clustering, cells.rows)
    places = tuple(
        np.unique(labels.value_array()[codes], return_inverse=True)[1] for labels, codes in sides
    )
    table = coo_matrix((cells.counts, places), dtype=dtype)
    if sparse:
        return table.tocsr()
    return table.toarray() if eps is None else table.toarray() + eps
