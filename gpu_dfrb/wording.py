"""Sentences that more than one output, or more than one kind of result, must say alike."""

import re
from typing import Any

from gpu_dfrb.errors import option

FITTED = (
    "a clustering fitted to this matrix beats a random assignment even on pure noise, "
    "so its divergence is no evidence that the matrix has clusters; structure_test "
    "(gpu-dfrb structure) tests that"
)
FITTED_TO_GRAPH = (
    "a clustering fitted to this graph beats a random assignment even on a random graph, "
    "so its divergence is no evidence that the graph has communities; structure_test "
    "(gpu-dfrb structure) tests that"
)
FITTED_TO_DISTANCES = (
    "a clustering fitted to these distances beats a random assignment even on pure noise, "
    "so a p-value tests only groups that were fixed without them"
)
MIXING = (
    "the baseline of lisi is perfect mixing, so a positive divergence means that the labels keep "
    "apart; it is a median, and one near 0 does not show that every small batch is mixed"
)
FIXED_CLUSTERINGS = (
    "the verdict is about these fixed clusterings, not about the methods that made them"
)
ON_SHARED = "scored on the"
DIFFERENT_ITEMS = (
    "these clusterings were scored on different items, and leaving out hard ones raises a score; "
    "compare ranks them on the items that they share"
)


def baseline_of(stratified: Any) -> str:
    """What a positive divergence has beaten."""
    within = ", within strata" if stratified else ""
    return f"a random assignment to clusters of the same sizes{within}"


def unassigned_note(n_unassigned: int, policy: str | None) -> str:
    return f"{n_unassigned:,} items have no cluster (policy: {policy})"


def on_shared_items(n_shared: int, n_items: int) -> str:
    return (
        f"{ON_SHARED} {n_shared:,} items that have a cluster in every clustering, of "
        f"{n_items:,}. The verdict holds for those alone, and they favour whatever chose them; to "
        f"judge all items, pass {option('unassigned', 'singletons')}"
    )


def without_arguments(text: str) -> str:
    """For readers who never saw the call. A name that only contains an argument's is kept."""
    words = {"labels_pred": "the clustering", "labels_true": "the truth"}
    return re.sub(r"(?<![\w/\\.-])labels_(pred|true)(?![\w-]|\.\w)", lambda m: words[m[0]], text)
