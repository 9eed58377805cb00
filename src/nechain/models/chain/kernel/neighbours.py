"""Scans of a neighbourhood: whom a node cannot join again, and who would close a triangle."""

import numpy as np

from nechain.engine.graph import list_with_partners
from nechain.engine.jit import inline, routine
from nechain.engine.random import uniform
from nechain.models.chain.kernel.network import Network
from nechain.support.arrays import Record

# Added to the network's current mark, to say what a walk has found about a node.
_LISTED, _EXCLUDED = 1, 2
_MARKS_A_WALK = 4


@routine
def list_excluded(settings: Record, network: Network, source: int) -> int:
    """Put the source, and then the nodes that it cannot join again, in ``network.links``."""
    directed, multigraph = settings.directed, settings.multigraph
    return list_with_partners(network.graph, source, directed, multigraph, network.links)


@routine
def list_neighbours(
    network: Network, slot: int, only_outward: bool, bound: int, unless_marked: int
) -> None:
    """Add a node's neighbours that sit before `bound`, and lack the mark, to the closing list."""
    graph, chooser, leaf_of = network.graph, network.chooser, network.node_index.leaf_of
    entry, listed = graph.nodes[slot], chooser.totals.closing
    for position in range(entry.start, entry.start + entry.degree):
        if only_outward and graph.near_ends[np.uint64(position)] & 1:
            continue
        neighbour = np.uint64(graph.neighbours[np.uint64(position)])
        leaf = leaf_of[neighbour]
        if leaf < bound and (unless_marked < 0 or network.nodes[neighbour].mark < unless_marked):
            chooser.closing[np.uint64(listed)] = leaf
            listed += 1
    chooser.totals.closing = listed


@routine
def list_intermediaries(settings: Record, network: Network, source: int, only_outward: bool) -> int:
    """Put the source's distinct neighbours in ``network.links``, and mark whom it cannot join."""
    graph, nodes, entry = network.graph, network.nodes, network.graph.nodes[source]
    mark = network.totals.mark = network.totals.mark + _MARKS_A_WALK
    for slot in network.links[: list_excluded(settings, network, source)]:
        nodes[slot].mark = mark + _EXCLUDED
    count = 0
    for position in range(entry.start, entry.start + entry.degree):
        via = graph.neighbours[position]
        is_listed = nodes[via].mark >= mark and nodes[via].mark & _LISTED
        if not (is_listed or via == source or (only_outward and graph.near_ends[position] & 1)):
            nodes[via].mark = max(nodes[via].mark, mark) + _LISTED
            network.links[count] = via
            count += 1
    return count


@inline
def list_two_steps_away(network: Network, intermediaries: int, only_outward: bool) -> None:
    """List each node that the source may join as closing, once for each shared neighbour."""
    everyone, excluded = len(network.node_index.items), network.totals.mark + _EXCLUDED
    for via in network.links[:intermediaries]:
        list_neighbours(network, via, only_outward, everyone, excluded)


@inline
def draw_two_steps_away(
    state: Record, network: Network, intermediaries: int, only_outward: bool, tries: int
) -> int:
    """An entry of that list, found by random walks without making it. -1 if the tries run out."""
    graph, walks = network.graph, 0
    for via in network.links[:intermediaries]:
        walks += graph.nodes[via].degree
    for _ in range(tries if walks else 0):
        walk, place = int(uniform(state) * walks), 0
        while walk >= graph.nodes[network.links[place]].degree:
            walk -= graph.nodes[network.links[place]].degree
            place += 1
        position = graph.nodes[network.links[place]].start + walk
        is_excluded = (
            network.nodes[graph.neighbours[position]].mark >= network.totals.mark + _EXCLUDED
        )
        if not (is_excluded or (only_outward and graph.near_ends[position] & 1)):
            return int(graph.neighbours[position])
    return -1
