"""Connected components over time, by offline dynamic connectivity.

The number of components is the number of nodes less the edges of a spanning forest. The end of each
link is known when it starts, so it is enough to keep the maximum spanning forest by end time: a
link of it that ends never has a replacement. The forest is a union-find in which each pointer has
an expiry. Linking by a hashed rank keeps paths O(log n) long in expectation.
"""

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.engine.simd import prefetch
from nechain.history.spans import Spans
from nechain.support.arrays import Ints, Records, records

_NODE = np.dtype([("parent", np.int32), ("until", np.int32)])
_LINKS_PER_CALL = 1 << 19
_LINKS_AHEAD = 8


def count_edges(links: Spans, step_count: int) -> Ints:
    """The edges of a spanning forest after each step, given links in order of start."""
    nodes, change = records(links.node_count, _NODE), np.zeros(step_count + 1, np.int64)
    for first in range(0, len(links.start), _LINKS_PER_CALL):
        _add_links(links, first, min(first + _LINKS_PER_CALL, len(links.start)), nodes, change)
    return change[:-1].cumsum()


@kernel
def _add_links(links: Spans, first: int, stop: int, nodes: Records, change: Ints) -> None:
    for link in range(first, stop):
        for ends in (links.source, links.target):
            prefetch(nodes, ends[min(link + _LINKS_AHEAD, stop - 1)])
        one, other = links.source[link], links.target[link]
        now, until = links.start[link], links.end[link]
        # Each pointer that the link displaces is put back further up, until one proves needless.
        while until > now:
            one, other = _climb(nodes, one, until), _climb(nodes, other, until)
            if one == other:
                break
            if _rank(one) < _rank(other):
                one, other = other, one
            child = nodes[other]
            other, displaced = child.parent, child.until
            child.parent, child.until = one, until
            until = displaced
        change[max(until, now)] += 1
        change[links.end[link]] -= 1


@inline
def _climb(nodes: Records, node: int, until: int) -> int:
    """The highest node reached by pointers that hold so long. A root's holds until step 0."""
    while nodes[node].until >= until:
        entry = nodes[node]
        while nodes[entry.parent].until >= entry.until:
            entry.parent = nodes[entry.parent].parent
        node = entry.parent
    return node


@inline
def _rank(node: int) -> np.uint64:
    mixed = np.uint64(node) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
