"""Choose a method from the sizes alone, so that the choice never depends on the back end."""

import operator
from typing import NamedTuple

from dfrb_kernels.matrices.pairs import label_type
from dfrb_kernels.problem import MAX_TABLE_CELLS, MAX_TABLE_CLASSES, Dealing, Margins
from dfrb_kernels.scalar.bijection import domain_for
from dfrb_kernels.scalar.statistics import BY_CLUSTER, BY_MATCHING
from gpu_dfrb.errors import InputError

# A cell costs about as much as this many items on a CPU. Part of the random stream.
_ITEMS_PER_CELL = 4


class Cost(NamedTuple):
    """Rough seconds on one core, used only to choose a back end and to share out work."""

    numpy: float
    cpu: float

    def times(self, factor: float) -> "Cost":
        return Cost(self.numpy * factor, self.cpu * factor)

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.numpy + other.numpy, self.cpu + other.cpu)


class Need(NamedTuple):
    """The least working memory on the host, in bytes, as fitted to traced allocations."""

    resident: int = 0
    each_thread: int = 0
    on_numpy: int = 0
    """What that back end takes besides."""

    def plus(self, other: "Need") -> "Need":
        return Need(*map(operator.add, self, other))


def choose_method(method: str, margins: Margins, name: str, constraint: str | None) -> str:
    """For label measures, under a baseline's ``constraint``."""
    obstacle = None
    if margins.n_pairs > margins.n_items:
        obstacle = "an item's several true labels must travel together"
    elif constraint:
        obstacle = constraint
    elif method != "exact" and (
        margins.n_cells > MAX_TABLE_CELLS or margins.n_classes > MAX_TABLE_CLASSES
    ):
        obstacle = (
            f"its table has {margins.n_clusters:,} x {margins.n_classes:,} cells, and the limit "
            f"is {MAX_TABLE_CELLS:,} cells and {MAX_TABLE_CLASSES:,} classes"
        )
    if method in ("table", "exact") and obstacle:
        raise InputError(
            f"The method {method!r} cannot score {name}: {obstacle}. Use 'shuffle' or 'auto'."
        )
    if method != "auto":
        return method
    n_drawn = (margins.n_clusters - 1) * (margins.n_classes - 1) + margins.n_cells // 4
    cheaper = (
        _ITEMS_PER_CELL * n_drawn
        <= margins.n_items * (2 + domain_for(margins.n_items).n_rounds) // 5 + 400
    )
    return "table" if cheaper and not obstacle else "shuffle"


def dealing_cost(n_items: int, n_shuffles: int) -> Cost:
    n_rounds = domain_for(n_items).n_rounds
    return Cost((10 + 4 * n_rounds) * 1e-9, 2.5e-9).times(n_items * n_shuffles)


def label_cost(method: str, margins: Margins, n_shuffles: int) -> Cost:
    if method == "exact":
        return expectation_cost(margins)
    if method == "shuffle":
        return dealing_cost(margins.n_pairs, n_shuffles)
    n_cells, n_diagonals = margins.n_cells * n_shuffles, margins.n_clusters + margins.n_classes
    return Cost(3e-7 * n_cells + 1e-3 * n_diagonals, 1e-8 * n_cells)


def expectation_cost(margins: Margins) -> Cost:
    """Distinct sizes number at most the root of twice the items."""
    most = (2 * margins.n_items) ** 0.5
    n_cells = min(margins.n_clusters, most) * min(margins.n_classes, most)
    return Cost(2e-8, 3e-9).times(12 * n_cells + 8 * (n_cells * margins.n_items) ** 0.5)


def label_need(
    method: str, margins: Margins, n_filled_cells: int, has_rule: bool, groups: int
) -> Need:
    """``groups`` are the kernels' flags."""
    by_class = bool(groups & ~BY_CLUSTER)
    resident = (60 + 48 * by_class + 64 * bool(groups & BY_MATCHING)) * n_filled_cells
    resident += (40 + 100 * bool(groups & BY_CLUSTER)) * margins.n_clusters
    resident += (40 + 40 * by_class) * margins.n_classes
    on_numpy = 16 * min(margins.n_cells, 2**22) * bool(groups & BY_MATCHING)
    if method != "shuffle":
        return Need(resident, 0, on_numpy + 48 * margins.n_cells * (method == "table"))
    n_pairs = margins.n_pairs
    dealt = _dealt_by_rule(n_pairs) if has_rule else Need(4 * n_pairs)
    return dealt.plus(Need(resident, 60 * margins.n_classes, on_numpy + 32 * n_pairs))


def _dealt_by_rule(n_items: int) -> Need:
    return Need(20 * n_items, 10 * n_items)


def rule_need(dealing: Dealing) -> Need:
    """Of a baseline other than the plain shuffle."""
    return Need() if dealing.rule is None else _dealt_by_rule(dealing.n_items)


def pair_need(dealing: Dealing) -> Need:
    """Of sums over pairs of items. A thread holds the labels of 64 shuffles side by side."""
    n_items, n_clusters = dealing.n_items, len(dealing.cluster_sizes)
    lanes = 64 * label_type(n_clusters).itemsize * n_items
    return Need(24 * n_items, lanes + 8 * n_items + 1200 * n_clusters + 6 * 10**6)
