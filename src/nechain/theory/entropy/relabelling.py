"""The code length of a history as the sequence of relabelled graphs of Definition 6.1.

Nodes are renumbered by birth after a deletion, so K different deletions may leave the same graph.
The graph then costs log2 K bits less than the event.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.graph import Graph
from nechain.engine.jit import kernel, routine
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, EventTable
from nechain.history.history import History
from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore
from nechain.models.chain.transitions import to_table
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError, ModelError

_ROWS_PER_CALL = 1 << 17


class _BirthOrder(NamedTuple):
    """The nodes present, in a ring by birth. The last entry of each array closes the ring."""

    older: Ints
    younger: Ints
    birth: Ints


def equivalent_deletions(table: EventTable, nodes: int) -> Ints:
    """By row: how many deletions would have left the same relabelled graph; 1 for other events.

    The graph is simple and undirected. A deletion costs about the degree of its node and of its
    neighbours in age, times the number of equivalent deletions.
    """
    order = _BirthOrder(*np.full((3, nodes + 1), nodes))
    graph, counts = graphs.empty_graph(nodes), np.ones(len(table.event), np.int64)
    for first in range(0, len(counts), _ROWS_PER_CALL):
        graph = graphs.reserve(graph, nodes, _ROWS_PER_CALL)
        _replay(table, first, min(first + _ROWS_PER_CALL, len(counts)), graph, order, counts)
    return counts


@kernel
def _replay(
    table: EventTable, first: int, stop: int, graph: Graph, order: _BirthOrder, counts: Ints
) -> None:
    older, younger, birth = order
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
                counts[row] += _matches(graph, order, node, sign)
            while graph.nodes[node].degree > 0:
                graphs.remove_edge(graph, graphs.last_edge_of(graph, node))
            graphs.release_block(graph, node)
            younger[older[node]], older[younger[node]] = younger[node], older[node]


@routine
def _matches(graph: Graph, order: _BirthOrder, anchor: int, sign: int) -> int:
    """How many younger nodes (sign 1) or older ones (-1) could leave in place of the anchor.

    Deleting the anchor moves each node up to the candidate back by one place. So the two deletions
    agree if that shift carries edges to edges, and the two nodes have one degree.
    """
    onward = order.younger if sign > 0 else order.older
    found, candidate = 0, onward[anchor]
    while candidate != len(onward) - 1:
        # Edges that point back fail alike for every later candidate.
        if not _shifts(graph, order, sign, anchor, candidate, candidate, False):
            break
        agrees, node = graph.nodes[candidate].degree == graph.nodes[anchor].degree, anchor
        while agrees and node != candidate:
            node = onward[node]
            agrees = _shifts(graph, order, sign, anchor, candidate, node, True)
        if agrees:
            found, anchor = found + 1, candidate
        candidate = onward[candidate]
    return found


@routine
def _shifts(
    graph: Graph,
    order: _BirthOrder,
    sign: int,
    anchor: int,
    candidate: int,
    node: int,
    beyond: bool,
) -> bool:
    """Whether the shift keeps a node's edges that end beyond the candidate, or else its others."""
    back, birth = order.older if sign > 0 else order.younger, order.birth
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


def score_graphs(chain: ChainDefinition, history: History) -> ChainScore:
    """Score the events, and give back what only told equivalent deletions apart."""
    events = ChainScore.of(chain, Replay.of(history))
    saved = relabelling_bits(chain, events.replay)
    return ChainScore(chain, events.replay, events.bits - saved, saved)


def relabelling_bits(chain: ChainDefinition, replay: Replay) -> Floats:
    """By step: log2 of the number of deletions that leave the same graph.

    Such nodes have one degree, so a law that looks only at degrees makes them equally likely.
    """
    by_function = any(isinstance(law, laws.OfGraph) for law in chain.removal.parts())
    if chain.directed or chain.multigraph or by_function or not chain.is_markov:
        raise ModelError(
            "relabelled graphs are scored only for an undirected chain of simple graphs, without "
            "memory, whose removal is uniform or goes by degree"
        )
    if replay.is_net_change:
        raise InputError(
            "relabelled graphs need a history in which each step is a single transition"
        )
    table = to_table([replay.opening, replay.transitions], directed=False)
    if (table.source == table.target).any():
        raise InputError("relabelled graphs need a history without loops")
    counts = np.append(equivalent_deletions(table, replay.history.nodes), 1)
    starts = table.offsets[len(replay.opening.kind) :]
    return replay.by_step(np.log2(counts[starts[:-1]]) * (np.diff(starts) > 0))
