"""The nodes that would close a triangle, listed for the weighted decision."""

import numpy as np

from nechain.engine.jit import routine
from nechain.models.chain.kernel.network import Network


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
