import networkx as nx
import numpy as np
import pytest

from nechain.engine import graph as graphs
from nechain.engine.jit import kernel


@kernel
def toggle(graph, source, target, directed):
    edge = graphs.find_edge(graph, source, target, directed)
    if edge < 0:
        graphs.add_edge(graph, source, target)
    else:
        graphs.remove_edge(graph, edge)


@kernel
def isolate(graph, node):
    while graph.nodes[node].degree:
        graphs.remove_edge(graph, graphs.last_edge_of(graph, node))
    graphs.release_block(graph, node)


@pytest.mark.parametrize("twin_type", [nx.Graph, nx.DiGraph])
def test_the_graph_follows_its_networkx_twin(twin_type):
    rng, twin, graph = np.random.default_rng(1), nx.empty_graph(40, twin_type), graphs.empty_graph()
    for source, target in rng.integers(40, size=(4000, 2)).tolist():
        graph = graphs.reserve(graph, 40, 1)
        toggle(graph, source, target, twin.is_directed())
        (twin.remove_edge if twin.has_edge(source, target) else twin.add_edge)(source, target)
        if rng.random() < 0.02:
            isolate(graph, source)
            twin.remove_node(source)
            twin.add_node(source)
    ends = graph.end_nodes[: 2 * graph.totals.edge_count].reshape(-1, 2)
    assert len(ends) == twin.number_of_edges()
    assert all(twin.has_edge(*pair) for pair in ends.tolist())
    for node, entry in enumerate(graph.nodes[:40]):
        assert entry.degree == twin.degree(node)
        listed = graph.neighbours[entry.start : entry.start + entry.degree]
        assert set(listed.tolist()) == set(nx.all_neighbors(twin, node))
