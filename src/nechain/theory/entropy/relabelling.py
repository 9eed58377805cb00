"""Which deletions leave the same graph once nodes are renumbered by birth (Definition 6.1)."""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.graph import Graph
from nechain.engine.jit import kernel, routine
from nechain.history.table import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, EventTable
from nechain.support.arrays import Ints

_ROWS_PER_CALL = 1 << 17


class _Lineage(NamedTuple):
    """The nodes present, in a ring by birth. The last entry of each array closes the ring."""

    older: Ints
    younger: Ints
    birth: Ints


def equivalent_deletions(table: EventTable, nodes: int) -> Ints:
    """By row: how many deletions would have left the same relabelled graph; 1 for other events.

    The graph is simple and undirected. A deletion costs about the degree of its node and of its
    neighbours in age, times the number of equivalent deletions.
    """
    lineage = _Lineage(*np.full((3, nodes + 1), nodes))
    graph, counts = graphs.empty_graph(nodes), np.ones(len(table.event), np.int64)
    for first in range(0, len(counts), _ROWS_PER_CALL):
        graph = graphs.reserve(graph, nodes, _ROWS_PER_CALL)
        _replay(table, first, min(first + _ROWS_PER_CALL, len(counts)), graph, lineage, counts)
    return counts


@kernel
def _replay(
    table: EventTable, first: int, stop: int, graph: Graph, lineage: _Lineage, counts: Ints
) -> None:
    older, younger, birth = lineage
    ring = len(birth) - 1
    for row in range(first, stop):
        event, node, other = table.event[row], int(table.source[row]), int(table.target[row])
        if event == ADD_NODE:
            older[node], younger[node], birth[node] = older[ring], ring, row
            younger[older[node]] = older[ring] = node
        elif event == ADD_EDGE:
            graphs.add_edge(graph, node, other)
        elif event == REMOVE_EDGE:
            graphs.remove_edge(graph, graphs.find_edge(graph, node, other, False))
        elif event == REMOVE_NODE:
            for sign in range(-1, 2, 2):
                counts[row] += _matches(graph, lineage, node, sign)
            while graph.nodes[node].degree > 0:
                graphs.remove_edge(graph, graphs.last_edge_of(graph, node))
            graphs.release_block(graph, node)
            younger[older[node]], older[younger[node]] = younger[node], older[node]


@routine
def _matches(graph: Graph, lineage: _Lineage, anchor: int, sign: int) -> int:
    """How many younger nodes (sign 1) or older ones (-1) could leave in place of the anchor.

    Deleting the anchor moves each node up to the candidate back by one place. So the two deletions
    agree if that shift carries edges to edges, and the two nodes have one degree.
    """
    onward = lineage.younger if sign > 0 else lineage.older
    found, candidate = 0, onward[anchor]
    while candidate != len(onward) - 1:
        # Edges that point back fail alike for every later candidate.
        if not _shifts(graph, lineage, sign, anchor, candidate, candidate, False):
            break
        agrees, node = graph.nodes[candidate].degree == graph.nodes[anchor].degree, anchor
        while agrees and node != candidate:
            node = onward[node]
            agrees = _shifts(graph, lineage, sign, anchor, candidate, node, True)
        if agrees:
            found, anchor = found + 1, candidate
        candidate = onward[candidate]
    return found


@routine
def _shifts(
    graph: Graph, lineage: _Lineage, sign: int, anchor: int, candidate: int, node: int, beyond: bool
) -> bool:
    """Whether the shift keeps a node's edges that end beyond the candidate, or else its others."""
    back, birth = lineage.older if sign > 0 else lineage.younger, lineage.birth
    entry = graph.nodes[node]
    for position in range(entry.start, entry.start + entry.degree):
        other = int(graph.neighbours[position])
        if other == anchor or (sign * (birth[other] - birth[candidate]) > 0) != beyond:
            continue
        if not beyond and sign * (birth[other] - birth[anchor]) > 0:
            other = back[other]
        if graphs.find_edge(graph, back[node], other, False) < 0:
            return False
    return True
