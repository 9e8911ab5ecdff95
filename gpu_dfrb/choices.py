"""Names and defaults that the library and the command line share. Loads no numeric library."""

BACKENDS = ("auto", "cuda", "cpu", "numpy")
METHODS = ("auto", "shuffle", "table", "exact")
UNASSIGNED_POLICIES = ("drop", "singletons", "cluster")
ADJUSTMENTS = ("bonferroni", "holm", "bh")
RANKING_FIGURES = ("divergence", "adjusted")
PAIRINGS = ("id", "position")
LAYOUTS = ("auto", "table", "labels", "id-label", "id-labels", "cluster-item", "members", "groups")
BLANK_LINES = ("skip", "missing")
TOTALS = ("none", "row", "column", "both")
CLUSTER_MEASURES = {
    **dict.fromkeys(("mi", "purity", "entropy"), "labels_true"),
    **dict.fromkeys(("conductance", "modularity", "edge_coverage"), "graph"),
    **dict.fromkeys(("mean_distance", "own_share"), "distances"),
}
"""With the data that each needs."""
REFERENCES = ("unimodal", "box", "swap")
DEFAULT_REFERENCES = 99
DEFAULT_SHUFFLES = 1000
DEFAULT_PAIR_SHUFFLES = 100
DEFAULT_STUDY_SHUFFLES = 10_000
DEFAULT_MAX_SHUFFLES = 10_000_000
DEFAULT_RESAMPLES = 300
