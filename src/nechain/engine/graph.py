"""A mutable graph for kernels: adjacency lists in flat arrays. Loops and multi-edges are allowed.

Each node's neighbours lie side by side in one pool, in a block that doubles when full; an edge is
listed at both ends whatever its direction, and a loop twice. Live edges are numbered 0 to
``edge_count - 1``, so one can be drawn uniformly: removing an edge gives its number to the last.
Adding and removing an edge cost O(1). Which nodes are present is the caller's business.

Kernels cannot allocate. They ask `has_room`, and return to Python to `reserve` more.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.support.arrays import Codes, Ints, Record, Records, grown, record, records

_TOTALS = np.dtype([("edge_count", np.int64), ("pool_used", np.int64)])
# `rank` is the binary logarithm of the block's length, or 0 for no block.
_NODE = np.dtype([("start", np.int64), ("degree", np.int32), ("rank", np.int32)])
_LEAST_RANK = 3


class Graph(NamedTuple):
    """An edge's two ends are numbered ``2 * edge`` (source) and ``2 * edge + 1`` (target)."""

    totals: Record
    nodes: Records
    neighbours: Codes  # by pool position: the node at the far end
    near_ends: Codes  # by pool position: the number of the near end
    end_nodes: Codes  # by end: its node
    end_places: Codes  # by end: its place among its node's neighbours
    free_blocks: Ints  # by rank: the first unused block, or -1


def empty_graph(nodes: int = 0, edges: int = 0) -> Graph:
    """A graph without edges, with room for so many nodes and edges."""
    none, free_blocks = np.zeros(0, np.int32), np.full(32, -1, np.int64)
    bare = Graph(record(_TOTALS), records(0, _NODE), none, none, none, none, free_blocks)
    return reserve(bare, nodes, edges)


def reserve(graph: Graph, nodes: int, more_edges: int) -> Graph:
    """The graph, with room for node numbers below `nodes` and for `more_edges` additions."""
    edges, used = int(graph.totals.edge_count), int(graph.totals.pool_used)
    pool = used + 8 * edges + 24 * more_edges
    return graph._replace(
        nodes=grown(graph.nodes, nodes),
        neighbours=grown(graph.neighbours, pool, used),
        near_ends=grown(graph.near_ends, pool, used),
        end_nodes=grown(graph.end_nodes, 2 * (edges + more_edges), 2 * edges),
        end_places=grown(graph.end_places, 2 * (edges + more_edges), 2 * edges),
    )


@inline
def has_room(graph: Graph, more_edges: int) -> bool:
    """Whether so many edges can be added, even if every block has to double."""
    edges = graph.totals.edge_count
    pool = graph.totals.pool_used + 8 * edges + 24 * more_edges
    return bool(2 * (edges + more_edges) <= len(graph.end_nodes) and pool <= len(graph.neighbours))


@inline
def add_edge(graph: Graph, source: int, target: int) -> int:
    """Add an edge and return its number."""
    edge = int(graph.totals.edge_count)
    graph.totals.edge_count += 1
    _list_end(graph, 2 * edge, source, target)
    _list_end(graph, 2 * edge + 1, target, source)
    return edge


@inline
def remove_edge(graph: Graph, edge: int) -> None:
    """Remove an edge. The edge numbered ``edge_count`` afterwards has taken its number."""
    _unlist_end(graph, 2 * edge)
    _unlist_end(graph, 2 * edge + 1)
    graph.totals.edge_count -= 1
    last = graph.totals.edge_count
    if edge != last:
        for side in range(2):
            node, place = graph.end_nodes[2 * last + side], graph.end_places[2 * last + side]
            graph.end_nodes[2 * edge + side], graph.end_places[2 * edge + side] = node, place
            graph.near_ends[graph.nodes[node].start + place] = 2 * edge + side


@inline
def last_edge_of(graph: Graph, node: int) -> int:
    """The edge of a node that is cheapest to remove. The node must have one."""
    entry = graph.nodes[node]
    return int(graph.near_ends[entry.start + entry.degree - 1] >> 1)


@routine
def find_edge(graph: Graph, source: int, target: int, directed: bool) -> int:
    """The number of an edge from source to target, or -1. O(the smaller degree)."""
    side = 0 if graph.nodes[source].degree <= graph.nodes[target].degree else 1
    near, far = (target, source) if side else (source, target)
    entry = graph.nodes[near]
    for position in range(entry.start, entry.start + entry.degree):
        if graph.neighbours[position] == far:
            end = graph.near_ends[position]
            if not directed or (end & 1) == side:
                return int(end >> 1)
    return -1


@inline
def list_with_partners(
    graph: Graph, node: int, directed: bool, multigraph: bool, listed: Codes
) -> int:
    """List a node, then those to which it cannot send another edge. Returns how many in all."""
    entry, count = graph.nodes[node], 1
    listed[0] = node
    for position in range(entry.start, entry.start + (0 if multigraph else entry.degree)):
        is_inward = directed and graph.near_ends[position] & 1
        if not is_inward and graph.neighbours[position] != node:
            listed[count] = graph.neighbours[position]
            count += 1
    return count


@inline
def release_block(graph: Graph, node: int) -> None:
    """Give back a node's block for reuse, once it has left or outgrown it."""
    entry = graph.nodes[node]
    if entry.rank > 0:
        # A free block holds the start of the next one, in units of the smallest block.
        graph.neighbours[entry.start] = graph.free_blocks[entry.rank] >> _LEAST_RANK
        graph.free_blocks[entry.rank] = entry.start
        entry.rank = 0


@inline
def _list_end(graph: Graph, end: int, node: int, neighbour: int) -> None:
    entry = graph.nodes[node]
    if entry.rank == 0 or entry.degree == 1 << entry.rank:
        _move_to_larger_block(graph, node)
    graph.neighbours[entry.start + entry.degree] = neighbour
    graph.near_ends[entry.start + entry.degree] = end
    graph.end_nodes[end], graph.end_places[end] = node, entry.degree
    entry.degree += 1


@inline
def _unlist_end(graph: Graph, end: int) -> None:
    entry, place = graph.nodes[graph.end_nodes[end]], graph.end_places[end]
    entry.degree -= 1
    moved = graph.near_ends[entry.start + entry.degree]
    graph.neighbours[entry.start + place] = graph.neighbours[entry.start + entry.degree]
    graph.near_ends[entry.start + place] = moved
    graph.end_places[moved] = place


@routine
def _move_to_larger_block(graph: Graph, node: int) -> None:
    entry = graph.nodes[node]
    rank = max(entry.rank + 1, _LEAST_RANK)
    start = graph.free_blocks[rank]
    if start >= 0:
        graph.free_blocks[rank] = np.int64(graph.neighbours[start]) << _LEAST_RANK
    else:
        start = graph.totals.pool_used
        graph.totals.pool_used += 1 << rank
    for place in range(entry.degree):
        graph.neighbours[start + place] = graph.neighbours[entry.start + place]
        graph.near_ends[start + place] = graph.near_ends[entry.start + place]
    release_block(graph, node)
    entry.start, entry.rank = start, rank
