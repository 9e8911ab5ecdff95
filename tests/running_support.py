"""What the tests of long runs share: a job with every family of measures."""

import os

import pytest

from workloads import term_counts, zipf_pair

LABELS = zipf_pair(400, 9, 7)
EVERYTHING = {
    "X": term_counts(400, 50, 6),
    "weighting": "l:idf:l2",
    "qrels": {"t": [1, 5, 9]},
    "n_shuffles": 500,
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
