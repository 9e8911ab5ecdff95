"""Order a kernel's basic blocks so that lanes which part ways meet again, as they do on a card.

A warp always runs its lanes that are furthest behind. They meet at the end of a branch if each
block comes after all that lead to it, and after each turn of a loop if the way back comes last.
"""

from graphlib import TopologicalSorter

import numpy as np
from scipy.sparse import csgraph, csr_array


def in_order(successors):
    """``successors[block]`` lists where a block leads, and block 0 is the entry.

    Each loop gains a last block that only leads back, so the lists are changed in place.
    """
    return _ordered(list(range(len(successors))), successors, {0})


def _ordered(blocks, successors, entries):
    places = {block: place for place, block in enumerate(blocks)}
    edges = [(places[a], places[b]) for a in blocks for b in successors[a] if b in places]
    if not edges:
        return blocks
    graph = csr_array((np.ones(len(edges)), tuple(zip(*edges, strict=True))), (len(blocks),) * 2)
    parts = csgraph.connected_components(graph, connection="strong")[1].tolist()
    members, earlier = {part: [] for part in parts}, {part: set() for part in parts}
    entered, loops = set(entries), set()
    for block, part in zip(blocks, parts, strict=True):
        members[part].append(block)
    for start, end in edges:
        if parts[start] == parts[end]:
            loops.add(parts[start])
        else:
            earlier[parts[end]].add(parts[start])
            entered.add(blocks[end])
    order = []
    for part in TopologicalSorter(earlier).static_order():
        order += _loop(members[part], successors, entered) if part in loops else members[part]
    return order


def _loop(blocks, successors, entered):
    head = next((block for block in blocks if block in entered), blocks[0])
    way_back = len(successors)
    for block in blocks:
        successors[block] = [way_back if one == head else one for one in successors[block]]
    successors.append([head])
    return [*_ordered(blocks, successors, entered), way_back]
