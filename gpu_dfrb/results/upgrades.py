"""Complete a document that 0.1.0 stored, without changing what it concluded."""

from collections import defaultdict
from typing import Any

from gpu_dfrb.measures import MEASURES
from gpu_dfrb.results.documents import Document, Row
from gpu_dfrb.wording import FITTED, FIXED_CLUSTERINGS, baseline_of, unassigned_note

_EARLIER_VERDICTS = (
    "these verdicts were saved by a version that judged one pair at a time, and often called an "
    "equal worse; run the comparison again before relying on them"
)


def upgraded(document: Document) -> Document:
    """That version ranked every batch by divergence, and judged one pair at a time.

    It stored neither ranks nor all its notes, but worked them out for display.
    """
    run, rows, kind = document["run"], document["results"], document.get("kind", "scores")
    if "baseline" in run:
        return document
    run["baseline"] = baseline_of(run["stratified"])
    if kind == "comparison":
        run["simultaneous"] = False
        document["notes"] = [FIXED_CLUSTERINGS, _EARLIER_VERDICTS]
    contests: dict[Any, list[Row]] = defaultdict(list)
    for row in rows:
        if row.get("n_unassigned"):
            row["notes"].append(unassigned_note(row["n_unassigned"], run["unassigned"]))
        if row.get("measure") in MEASURES and MEASURES[row["measure"]].family == "matrix":
            row["notes"].append(FITTED)
        if kind in ("scores", "comparison", "study"):
            row["ranked_by"] = "divergence"
            contests[row["measure"], row.get("weighting")].append(row)
    if not document.get("single"):
        for rivals in contests.values():
            _rank(rivals, run["unassigned"])
    return document


def _rank(rivals: list[Row], policy: str | None) -> None:
    order = sorted(row["divergence"] for row in rivals if row["divergence"] is not None)[::-1]
    dropped = policy == "drop" and any(row.get("n_unassigned") for row in rivals)
    mixed = len(rivals) > 1 and (dropped or len({row["n_items"] for row in rivals}) > 1)
    for row in rivals:
        row["rank"] = None if row["divergence"] is None else order.index(row["divergence"]) + 1
        if mixed:
            row.setdefault("notes", []).append(
                "these clusterings were scored on different items, so their ranks may mislead"
            )
