"""Questions beyond one score: variance, comparisons, single clusters and recall curves."""
