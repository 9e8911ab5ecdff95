"""A result in JSON's types, and what every output reads from it."""

import math
from collections import defaultdict
from typing import Any

Document = dict[str, Any]
Row = dict[str, Any]


def is_ranked(rows: list[Row]) -> bool:
    is_batch = len({row.get("clustering") for row in rows}) > 1
    return is_batch and any(row.get("rank") for row in rows)


def with_ends(row: Row) -> Row:
    """Its interval as two fields."""
    return row | dict(zip(("interval_low", "interval_high"), row.get("interval", ()), strict=False))


def contests_of(rows: list[Row]) -> dict[str, list[Row]]:
    """The rows of each measure and weighting, by its title."""
    found = defaultdict(list)
    for row in rows:
        found[measure_title(row)].append(row)
    return found


def measure_title(row: Row) -> str:
    return " under ".join(filter(None, (row["measure"], row.get("weighting"))))


def figure_title(row: Row) -> str:
    """What ranks a row: "adjusted nmi", or "divergence in rmse under l:idf:l2"."""
    measure = measure_title(row)
    return f"adjusted {measure}" if row["ranked_by"] == "adjusted" else f"divergence in {measure}"


def structure_verdict(document: Document) -> str:
    rows = document["results"]
    best = next((row for row in rows if row["candidate"] == document["best"]), None)
    pvalue = f"p = {document['pvalue']:.2g} for the whole search"
    verdict = f"No evidence of clusters: nothing beats the references ({pvalue})"
    alpha, n_used = document["run"]["alpha"], rows[0]["n_references"]
    if alpha * (1 + n_used) < 1:
        verdict = (
            f"Inconclusive: p cannot reach {alpha:g} with {n_used} usable references. "
            f"It takes {math.ceil(1 / alpha) - 1}"
        )
    if best is not None:
        verdict = (
            f"There is structure ({pvalue}). "
            f"The best candidate is {best['candidate']}, with {best['n_clusters']:,} clusters"
        )
    return verdict
