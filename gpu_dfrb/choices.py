"""Names and defaults that the library and the command line share. Loads no numeric library."""

BACKENDS = ("auto", "cuda", "cpu", "numpy")
METHODS = ("auto", "shuffle", "table")
UNASSIGNED_POLICIES = ("drop", "singletons", "cluster")
DEFAULT_SHUFFLES = 1000
