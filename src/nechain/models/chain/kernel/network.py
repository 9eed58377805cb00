"""The graph and the weights that follow it, for laws that look at more than the size.

Nodes live in slots that are reused, so memory follows the live graph.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine import portable_math
from nechain.engine.graph import Graph
from nechain.engine.jit import inline, routine
from nechain.engine.sum_tree import weight_of
from nechain.models.chain.kernel import birth_order
from nechain.models.chain.kernel.birth_order import BirthIndex, Columns
from nechain.models.chain.kernel.choice import Chooser, empty_chooser
from nechain.support.arrays import Codes, Floats, Record, Records, grown, record, records

# What a base of zero counts as in a power, so that no node is ruled out.
LEAST_BASE = 2.0**-20

_TOTALS = np.dtype(
    [
        ("directed", np.bool_),
        ("loops", np.int64),
        # The most `partners` that any node has had. Below the size less one, no node is full.
        ("most_partners", np.int64),
        ("mark", np.int64),
    ],
    align=True,
)
_NODE = np.dtype(
    [
        ("mark", np.int64),
        ("code", np.int32),
        ("in_degree", np.int32),
        ("partners", np.int32),  # edges to other nodes; in a directed graph, outward ones
        ("loops", np.int32),
        ("group", np.int64),  # one more than the index's group of its partners, or 0
    ]
)
# A group belongs to a hub. The other fields decide when its masked sums are worth updating.
_GROUP = np.dtype([("owner", np.int64), ("scanned", np.int64), ("updated_at", np.int64)])


class Network(NamedTuple):
    """Everything is by slot, unless it says otherwise."""

    totals: Record
    graph: Graph
    nodes: Records
    node_index: BirthIndex
    edge_index: BirthIndex  # without columns, unless edges leave by age
    chooser: Chooser
    slot_of: Codes  # by code; kept only while transitions are observed
    links: Codes  # working space for a list of slots
    groups: Records  # by group of the index
    # By group, column and tree node down to blocks: the sum without the hub and its partners.
    masked_sums: Floats


def empty_network(node_columns: Columns, edge_columns: Columns, *, directed: bool) -> Network:
    """A network without nodes, or room for any."""
    none = np.zeros(0, np.int32)
    return Network(
        record(_TOTALS, directed=directed),
        graphs.empty_graph(),
        records(0, _NODE),
        birth_order.empty_index(node_columns),
        birth_order.empty_index(edge_columns),
        empty_chooser(max(len(node_columns.specs), len(edge_columns.specs))),
        none,
        none,
        records(birth_order.MOST_GROUPS, _GROUP),
        np.zeros((0, 0, 0)),
    )


def with_room(network: Network, size: int, slots: int, codes: int) -> Network:
    """The network, ready for any one transition from `size` nodes and usually for many more."""
    graph = graphs.reserve(network.graph, slots, 2 * size + 1024)
    edges = len(graph.end_nodes) // 2
    index = birth_order.with_leaves(birth_order.with_items(network.node_index, slots), 1)
    masked_sums, shape = network.masked_sums, (len(index.trees), len(index.fresh))
    if masked_sums.shape[1:] != shape:
        masked_sums = np.empty((birth_order.MOST_GROUPS, *shape))
    edge_index = birth_order.with_items(network.edge_index, edges)
    return network._replace(
        graph=graph,
        nodes=grown(network.nodes, slots),
        node_index=index,
        masked_sums=masked_sums,
        edge_index=birth_order.with_leaves(edge_index, 2 * size + 1),
        chooser=network.chooser.with_room(slots, 2 * edges),
        slot_of=grown(network.slot_of, codes),
        links=grown(network.links, 2 * slots),
    )


@inline
def has_room(network: Network, size: int) -> bool:
    """Whether any one transition can be made."""
    return (
        graphs.has_room(network.graph, 2 * size + 1)
        and birth_order.has_leaves(network.node_index, 1)
        and birth_order.has_leaves(network.edge_index, 2 * size + 1)
    )


@routine
def add_node(network: Network, slot: int, code: int, clock: int) -> None:
    """Bring in a node without edges."""
    network.nodes[slot].code = code
    birth_order.insert(network.node_index, slot, clock)
    _follow_degrees(network.node_index, network.graph.nodes, network.nodes, slot)


@routine
def remove_node(network: Network, slot: int) -> None:
    """Take out a node and its edges."""
    birth_order.remove(network.node_index, slot)
    while network.graph.nodes[slot].degree > 0:
        remove_edge(network, graphs.last_edge_of(network.graph, slot))
    graphs.release_block(network.graph, slot)


@routine
def add_edge(network: Network, source: int, target: int, clock: int) -> None:
    """Join two slots."""
    edge = graphs.add_edge(network.graph, source, target)
    if len(network.edge_index.trees):
        birth_order.insert(network.edge_index, edge, clock)
    _count_edge(network, source, target, 1)


@routine
def remove_edge(network: Network, edge: int) -> None:
    """Remove an edge, by its number in the graph."""
    graph, edge_index = network.graph, network.edge_index
    source, target = graph.end_nodes[2 * edge], graph.end_nodes[2 * edge + 1]
    graphs.remove_edge(graph, edge)
    if len(edge_index.trees):
        birth_order.remove(edge_index, edge)
        if edge != graph.totals.edge_count:
            place = edge_index.leaf_of[graph.totals.edge_count]
            edge_index.leaf_of[edge], edge_index.items[place] = place, edge
    _count_edge(network, source, target, -1)


@inline
def _count_edge(network: Network, source: int, target: int, change: int) -> None:
    totals, sender, receiver = network.totals, network.nodes[source], network.nodes[target]
    receiver.in_degree += change
    if source == target:
        sender.loops += change
        totals.loops += change
    else:
        sender.partners += change
        if sender.group:
            birth_order.regroup(network.node_index, target, sender.group - 1, change)
        if not totals.directed:
            receiver.partners += change
            if receiver.group:
                birth_order.regroup(network.node_index, source, receiver.group - 1, change)
        totals.most_partners = max(totals.most_partners, sender.partners, receiver.partners)
    if len(network.node_index.trees) > 1:
        _follow_degrees(network.node_index, network.graph.nodes, network.nodes, source)
        _follow_degrees(network.node_index, network.graph.nodes, network.nodes, target)


@routine
def _follow_degrees(index: BirthIndex, graph_nodes: Records, nodes: Records, slot: int) -> None:
    """Set the weights that follow a node's edges."""
    place = index.leaf_of[slot]
    if index.items[place] < 0:
        return
    total, inward = graph_nodes[slot].degree, nodes[slot].in_degree
    for column in range(1, len(index.trees)):
        spec = index.columns.specs[column]
        if spec.kind == birth_order.LOOPLESS:
            weight = 1.0 if nodes[slot].loops == 0 else 0.0
        elif spec.kind == birth_order.DEGREE:
            degree = total if spec.degree == birth_order.TOTAL_DEGREE else inward
            degree = total - inward if spec.degree == birth_order.OUT_DEGREE else degree
            weight = index.columns.tables[column, min(degree, spec.length - 1)]
            if spec.is_power and degree >= spec.length:
                weight = power_weight(degree, spec.exponent, spec.offset)
            if spec.needs_an_edge and total == 0:
                weight = 0.0
        else:
            continue
        if weight != weight_of(index.trees[column], place):
            birth_order.reweigh(index, column, place, weight)


@inline
def power_weight(degree: int, exponent: float, offset: float) -> float:
    """(degree + offset) ** exponent, portably."""
    base = max(degree + offset, LEAST_BASE)
    return base if exponent == 1.0 else portable_math.exp2(exponent * portable_math.log2(base))
