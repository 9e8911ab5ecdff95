"""Choose a method from the sizes alone, so that the choice never depends on the back end."""

from typing import NamedTuple

from dfrb_kernels.problem import MAX_TABLE_CELLS, MAX_TABLE_CLASSES, Margins
from dfrb_kernels.scalar.bijection import grid_for
from gpu_dfrb.errors import InputError

# A cell costs about as much as this many items on a CPU. Part of the random stream.
_ITEMS_PER_CELL = 3


class Cost(NamedTuple):
    """Rough seconds on one core, used only to choose a back end."""

    numpy: float
    cpu: float


def choose_method(method: str, margins: Margins, name: str) -> str:
    obstacle = None
    if margins.n_pairs > margins.n_items:
        obstacle = "an item's several true labels must travel together"
    elif margins.n_cells > MAX_TABLE_CELLS or margins.n_classes > MAX_TABLE_CLASSES:
        obstacle = (
            f"its table has {margins.n_clusters:,} x {margins.n_classes:,} cells, and the limit "
            f"is {MAX_TABLE_CELLS:,} cells and {MAX_TABLE_CLASSES:,} classes"
        )
    if method == "table" and obstacle:
        raise InputError(
            f"The method 'table' cannot score {name}: {obstacle}. Use 'shuffle' or 'auto'."
        )
    if method != "auto":
        return method
    cheaper = _ITEMS_PER_CELL * margins.n_cells <= margins.n_items + 100
    return "table" if cheaper and not obstacle else "shuffle"


def dealing_cost(n_items: int, n_shuffles: int) -> Cost:
    n_rounds, n_dealt = grid_for(n_items).n_rounds, n_items * n_shuffles
    return Cost(n_dealt * (10 + 5 * n_rounds) * 1e-9, n_dealt * 2.5e-9)


def table_cost(margins: Margins, n_shuffles: int) -> Cost:
    n_drawn = margins.n_cells * n_shuffles
    n_diagonals = margins.n_clusters + margins.n_classes
    return Cost(n_drawn * 3e-7 + n_diagonals * 1e-3, n_drawn * 1e-8)
