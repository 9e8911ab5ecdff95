"""Deal items a block of slots at a time, and count them one cluster at a time."""

from typing import NamedTuple

import numpy as np

from dfrb_kernels.cpu.compiler import kernel
from dfrb_kernels.cpu.dealer import BLOCK, OVERHANG, Dealer, begin_shuffle, deal_block
from dfrb_kernels.cpu.many_classes import fold_classes, note_items
from dfrb_kernels.cpu.vectors import prefetch
from dfrb_kernels.problem import (
    Batch,
    ItemClasses,
    Reduction,
    StoredTables,
    has_several,
    reduction_of,
)
from dfrb_kernels.scalar import statistics as st
from dfrb_kernels.scalar.primitives import U32, U64, Array, Number, inlined
from dfrb_kernels.serial.folding import add_count, fold_by_class, fold_class, fold_row, fold_rows

_SMALL_CLUSTER, _MANY_CLASSES, _CACHED_ITEMS = 256, 1024, 2**18


class Counter(NamedTuple):
    by_class: Array
    """Zero between clusters."""
    seen: Array
    counts: Array
    tallies: Array
    records: Array
    unfinished: Array

    @classmethod
    def allocate(cls, n_classes: int) -> "Counter":
        by_class, seen, counts = np.zeros((3, n_classes + 1), np.int32)
        tallies = np.zeros((n_classes, st.N_CLASS_TALLIES), np.int64)
        records = np.zeros((n_classes, 2), np.int32)
        return cls(by_class, seen, counts, tallies, records, np.empty((2, BLOCK), U32))


@inlined
def _count(counter: Counter, label: Number, n_seen: int) -> int:
    before = counter.by_class[U32(label)]
    counter.by_class[U32(label)] = before + 1
    counter.seen[U64(n_seen)] = label
    return n_seen + (before == 0)


@inlined
def _deal(dealer: Dealer, first_slot: int) -> int:
    """Like ``deal_block``, but the items may have been dealt beforehand."""
    if not len(dealer.ready):
        return deal_block(dealer, dealer.domain, first_slot)
    n_dealt = min(BLOCK, len(dealer.ready) - first_slot)
    for place in range(n_dealt):
        dealer.block[U64(place)] = dealer.ready[U64(first_slot + place)]
    return n_dealt


@inlined
def _class_at(block: Array, place: int, items: ItemClasses, counter: Counter) -> Number:
    """Later items' classes, and their counts, are fetched while this one is counted."""
    if len(items.classes) > _CACHED_ITEMS:
        prefetch(items.classes, block[U64(place + OVERHANG)])
        prefetch(counter.by_class, U32(items.classes[block[U64(place + OVERHANG // 4)]]))
    return U32(items.classes[block[U64(place)]])


@inlined
def _count_run(
    counter: Counter, dealt: Array, n_dealt: int, items: ItemClasses, n_seen: int
) -> int:
    if has_several(items):
        # A round takes one label of each item that has any left, so no branch depends on the item.
        pairs, ends, n_left = counter.unfinished[0], counter.unfinished[1], n_dealt
        for place in range(n_left):
            pairs[place], ends[place] = (
                items.starts[dealt[place]],
                items.starts[dealt[place] + U32(1)],
            )
        while n_left:
            n_kept = 0
            for place in range(n_left):
                pair, end = pairs[place], ends[place]
                n_seen = _count(counter, items.classes[pair], n_seen)
                pairs[U64(n_kept)], ends[U64(n_kept)] = pair + U32(1), end
                n_kept += pair + U32(1) < end
            n_left = n_kept
    else:
        for place in range(n_dealt):
            n_seen = _count(counter, _class_at(dealt, place, items, counter), n_seen)
    return n_seen


@inlined
def _take_row(counter: Counter, n_seen: int, how: Reduction) -> st.RowSums:
    """Move the counts from ``by_class`` to ``counts``, in the order of ``seen``."""
    row = st.EMPTY_ROW
    for cell in range(n_seen):
        label = U32(counter.seen[U64(cell)])
        count = counter.by_class[label]
        counter.by_class[label] = 0
        counter.counts[U64(cell)] = count
        row = add_count(row, count, how)
    return row


@inlined
def _fold_small_clusters(
    cluster: int,
    slot: int,
    how: Reduction,
    items: ItemClasses,
    dealer: Dealer,
    counter: Counter,
    totals: Array,
) -> None:
    """Fold the clusters from ``cluster`` on without listing their cells.

    A class's stamp is its count plus the cluster's first slot, so older stamps read as zero and
    nothing is cleared between clusters. Each item adds the growth of its cell's terms. Clusters
    whose items all differ in class are only counted, and folded together when the size changes.
    """
    place = n_dealt = n_plain = size = 0
    lookup, stamps, end = how.nlogn_lookup, counter.by_class, len(how.cluster_sizes)
    while cluster < end:
        if how.cluster_sizes[U64(cluster)] != size:
            if n_plain:
                fold_rows(size, (size, size, 1, size, 0), n_plain, how, totals)
            size, n_plain = how.cluster_sizes[U64(cluster)], 0
            if size == 1:
                n_plain = end - cluster
                break
        if place + size > n_dealt:
            place, n_dealt = 0, _deal(dealer, slot)
        present = largest = count_total = nlogn = 0
        for at in range(place, place + size):
            label = _class_at(dealer.block, at, items, counter)
            before = max(stamps[label] - slot, 0)
            stamps[label] = slot + before + 1
            present += before == 0
            largest = max(largest, before)
            count_total += before
            nlogn += lookup[U64(before + 1)] - lookup[U64(before)]
            if how.groups & st.BY_CLASS:
                prefetch(counter.records, 2 * items.classes[dealer.block[U64(at + OVERHANG // 4)]])
                note_items(label, 1, before + 1, size, how, counter.records, counter.tallies)
        if largest or not how.groups & st.BY_CLUSTER:
            row = size, present, largest + 1, size + 2 * count_total, nlogn
            fold_rows(size, row, 1, how, totals)
        else:
            n_plain += 1
        cluster, place, slot = cluster + 1, place + size, slot + size
    if n_plain:
        fold_rows(size, (size, size, 1, size, 0), n_plain, how, totals)
    for label in range(len(stamps)):
        stamps[label] = 0


@kernel
def shuffle_items(
    batch: Batch,
    items: ItemClasses,
    first: int,
    keyed: Dealer,
    members: Array,
    counter: Counter,
    totals: Array,
    kept: StoredTables,
) -> None:
    """Add to ``totals[shuffle * n_tables + table]``, and likewise fill ``kept`` if it has rows.

    The items are ``members[shuffle, slot]``, or come from the bijection if that has no columns.
    """
    is_thin = len(counter.records) > _MANY_CLASSES
    needs_cells = has_several(items) or batch.groups & ~(st.BY_CLUSTER | is_thin * st.BY_CLASS) > 0
    for task in range(len(totals)):
        shuffle, table = divmod(task, len(batch.shapes))
        how, sums = reduction_of(batch, table), totals[task]
        small = 0 if needs_cells else min(_SMALL_CLUSTER, 2 * len(how.class_sizes))
        ready = members[shuffle if members.shape[1] else 0]
        dealer = Dealer(keyed.domain, keyed.seed, keyed.keys, keyed.block, ready)
        if not len(ready):
            begin_shuffle(dealer, dealer.domain, first + shuffle, 0)
        slot = place = n_dealt = n_cells = 0
        for cluster in range(len(how.cluster_sizes)):
            if how.cluster_sizes[cluster] <= small:
                _fold_small_clusters(cluster, slot, how, items, dealer, counter, sums)
                break
            end, n_seen = slot + how.cluster_sizes[cluster], 0
            while slot < end:
                if place == n_dealt:
                    place, n_dealt = 0, _deal(dealer, slot)
                taken = min(end - slot, n_dealt - place)
                n_seen = _count_run(counter, dealer.block[place:], taken, items, n_seen)
                place += taken
                slot += taken
            row = _take_row(counter, n_seen, how)
            fold_row(cluster, row, how, sums)
            if how.groups & st.BY_CLASS and not needs_cells:
                for cell in range(n_seen):
                    prefetch(counter.records, 2 * counter.seen[min(cell + 16, n_seen)])
                    label, count = U32(counter.seen[cell]), counter.counts[cell]
                    note_items(label, count, count, row[0], how, counter.records, counter.tallies)
            elif how.groups & (st.BY_CLASS | st.BY_CELL):
                counts = counter.counts[:n_seen]
                fold_by_class(cluster, counter.seen, counts, row[2], how, sums, counter.tallies)
            if len(kept.starts):
                for cell in range(n_seen):
                    kept.classes[task, n_cells + cell] = counter.seen[cell]
                    kept.counts[task, n_cells + cell] = counter.counts[cell]
                n_cells += n_seen
                kept.starts[task, cluster + 1] = n_cells  # Padding ends at 0, so it has no cells.
        if how.groups & st.BY_CLASS and not needs_cells:
            fold_classes(how, counter.records, counter.tallies, sums)
        elif how.groups & st.BY_CLASS:
            for label in range(len(how.class_sizes)):
                fold_class(label, how, sums, counter.tallies)
