"""Put the rows of one measure in order. A row is a result's fields, with None or NaN for gaps."""

import math
from collections.abc import Sequence

from gpu_dfrb.results.documents import Row


def ranking_figure(row: Row) -> float:
    """The field that ``ranked_by`` names. Where there is nothing to adjust by, the divergence."""
    for value in (row[row["ranked_by"]], row["divergence"]):
        if value is not None and not math.isnan(value):
            return value
    return math.nan


def ranks_of(rows: Sequence[Row]) -> list[int | None]:
    """From 1 for the best. Figures that differ by rounding alone share a rank."""
    figures = [ranking_figure(row) for row in rows]
    defined = [number for number, figure in enumerate(figures) if not math.isnan(figure)]
    ranks: list[int | None] = [None] * len(rows)
    leader, rank = math.inf, 0
    for place, number in enumerate(sorted(defined, key=lambda n: -figures[n]), 1):
        if not math.isclose(figures[number], leader, rel_tol=1e-12):
            leader, rank = figures[number], place
        ranks[number] = rank
    return ranks


def add_ranks(rows: Sequence[Row], obstacle: str | None = None) -> None:
    """Give each row its ``rank``, and under ``undefined`` the reason if it has none."""
    ranks = [None] * len(rows) if obstacle else ranks_of(rows)
    for row, rank in zip(rows, ranks, strict=True):
        row["rank"] = rank
        if rank is None:
            row["undefined"] = row["undefined"] | {
                "rank": obstacle or row["undefined"]["divergence"]
            }


def best_first(rank: float | None) -> float:
    """A key to sort by. Rows with no rank go last, and keep their order."""
    return math.inf if rank is None or math.isnan(rank) else rank
