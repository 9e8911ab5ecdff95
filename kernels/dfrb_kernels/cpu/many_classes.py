"""Class statistics for tables in which nearly every cell holds one item.

Such a cell only leaves its cluster's size in a short record of its class. Clusters come largest
first, so the last size there gives the best F score among them. Few cells reach the wide tallies.
"""

from dfrb_kernels.problem import Reduction
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.primitives import U64, Array, Number, inlined, select

# A record has the items counted so far, and that size. Its sign bit marks a class with tallies.
_COUNTED, _LATEST = range(2)
_TALLIED = -(2**31)


@inlined
def note_items(
    label: Number, n_new: int, count: int, size: int, how: Reduction, records: Array, tallies: Array
) -> None:
    """``n_new`` more items have raised a cell of a cluster of this size to ``count``."""
    records[label, _COUNTED] += n_new
    records[label, _LATEST] = size
    if count > 1:
        own, before = tallies[label], count - n_new
        records[label, _COUNTED] |= _TALLIED
        own[st.LARGEST] = max(own[st.LARGEST], count)
        own[st.SQUARED] += count * (count - 1) - before * (before - 1)
        score = st.weighted_f(count, size, how.class_sizes[label], how.scales)
        own[st.BEST_F] = max(own[st.BEST_F], score)


@inlined
def fold_classes(how: Reduction, records: Array, tallies: Array, totals: Array) -> None:
    """And clear them. Items that were not noted are clusters of their own."""
    majority = recall = best_f = size = lone_recall = 0
    for number in range(len(how.class_sizes)):
        label = U64(number)
        if how.class_sizes[label] != size:
            size = how.class_sizes[label]
            lone_recall = st.recall_term(size, size, how.scales)
        counted, latest = records[label, _COUNTED], records[label, _LATEST]
        records[label, _COUNTED] = 0
        score = st.weighted_f(1, select(counted & ~_TALLIED < size, 1, latest), size, how.scales)
        if counted >= 0:
            majority, recall, best_f = majority + 1, recall + lone_recall, best_f + score
            continue
        own = tallies[label]
        majority += own[st.LARGEST]
        recall += st.recall_term(size + own[st.SQUARED], size, how.scales)
        best_f += max(score, own[st.BEST_F])
        own[st.LARGEST] = own[st.SQUARED] = own[st.BEST_F] = 0
    for term, total in enumerate((majority, recall, best_f)):
        totals[st.FIRST_OF_CLASS + term] += total
