"""Scans of a neighbourhood: whom a node cannot join again, and who would close a triangle."""

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.models.chain.kernel.network import Network
from nechain.support.arrays import Record

# Added to the network's current mark, to say what a walk has found about a node.
_WALKED, _EXCLUDED = 1, 2
_MARKS_A_WALK = 4


@routine
def list_excluded(settings: Record, network: Network, source: int) -> int:
    """Put the source, and then the nodes that it cannot join again, in ``network.links``."""
    graph, entry, count = network.graph, network.graph.nodes[source], 1
    network.links[0] = source
    for position in range(entry.start, entry.start + (0 if settings.multigraph else entry.degree)):
        inward = settings.directed and graph.near_ends[position] & 1
        if not inward and graph.neighbours[position] != source:
            network.links[count] = graph.neighbours[position]
            count += 1
    return count


@routine
def list_neighbours(
    network: Network, slot: int, only_outward: bool, bound: int, unless_marked: int
) -> None:
    """Add a node's neighbours that sit before `bound`, and lack the mark, to the near list."""
    graph, picker, seat_of = network.graph, network.picker, network.seating.seat_of
    entry, listed = graph.nodes[slot], picker.totals.near
    for position in range(entry.start, entry.start + entry.degree):
        if only_outward and graph.near_ends[np.uint64(position)] & 1:
            continue
        neighbour = np.uint64(graph.neighbours[np.uint64(position)])
        seat = seat_of[neighbour]
        if seat < bound and (unless_marked < 0 or network.nodes[neighbour].mark < unless_marked):
            picker.near[np.uint64(listed)] = seat
            listed += 1
    picker.totals.near = listed


@inline
def list_two_steps_away(
    settings: Record, network: Network, source: int, only_outward: bool
) -> None:
    """Add to the near list each node that the source may join, once for each shared neighbour."""
    graph, nodes, entry = network.graph, network.nodes, network.graph.nodes[source]
    mark = network.totals.mark = network.totals.mark + _MARKS_A_WALK
    for slot in network.links[: list_excluded(settings, network, source)]:
        nodes[slot].mark = mark + _EXCLUDED
    for position in range(entry.start, entry.start + entry.degree):
        via = graph.neighbours[position]
        walked = nodes[via].mark >= mark and nodes[via].mark & _WALKED
        if not (walked or via == source or (only_outward and graph.near_ends[position] & 1)):
            nodes[via].mark = max(nodes[via].mark, mark) + _WALKED
            everyone = len(network.seating.items)
            list_neighbours(network, via, only_outward, everyone, mark + _EXCLUDED)
