"""A new edge at a hub is scored from running sums, which must agree with a plain scan."""

import networkx as nx
import numpy as np
import pytest

from nechain import Chain, Schedule, laws
from nechain.models.chain.kernel.birth_order import MOST_GROUPS
from nechain.models.chain.kernel.edges import LEAST_PARTNERS

SIZE = 3 * LEAST_PARTNERS
SCHEDULE = Schedule.constant(0.05, 0.05, add_edge=0.6, remove_edge=0.3)
BINNED = laws.ByAge((0, 50, 400), (9.0, 1.0, 0.2))


def start_with_hubs(directed):
    """More hubs than there are groups, and some large enough to take another's."""
    random, graph = np.random.default_rng(0), nx.empty_graph(SIZE, nx.DiGraph)
    for hub in range(2 * MOST_GROUPS):
        partners = SIZE - 20 if hub % 8 == 0 else LEAST_PARTNERS + 5
        others = np.delete(np.arange(SIZE), hub)
        graph.add_edges_from((hub, int(other)) for other in random.permutation(others)[:partners])
    return graph if directed else graph.to_undirected()


def chance(graph, births, step, half_life, source, target):
    nodes = np.array(graph)
    degrees = np.array([degree for _, degree in graph.degree], float)
    ages = step - np.array([births.get(node, 1) for node in graph])
    halvings = ages / half_life
    columns = [
        (degrees + 1) ** 2,
        2.0 ** (halvings.min() - halvings),
        np.array(BINNED.weights)[np.searchsorted(BINNED.ages, ages, "right") - 1],
    ]
    weights = sum(column / column.sum() for column in columns)
    is_open = ~np.isin(nodes, [source, *graph[source]])
    sources = sum(len(graph[node]) < len(graph) - 1 for node in graph)
    return weights[nodes == target].sum() / weights[is_open].sum() / sources


@pytest.mark.parametrize(("directed", "half_life"), [(True, 2.0), (False, -300.0)])
def test_a_new_edge_costs_what_a_scan_says(directed, half_life):
    parts = (laws.Preferential(2.0), laws.Ageing(half_life), BINNED)
    new_edge = laws.NewEdge(target=laws.Mixture(parts, (1 / 3,) * 3))
    chain = Chain(SCHEDULE, laws.Attach(laws.Fixed(3)), new_edge=new_edge, directed=directed)
    graph, births = start_with_hubs(directed), {}
    history = chain.simulate(1500, seed=1, start=graph)
    bits, checked = chain.score(history).bits + np.log2(0.6), 0
    for step, event, source, target in history.to_frame().rows():
        if step == 0 or event == "tick":
            continue
        if event == "add_edge" and step not in (births.get(source), births.get(target)):
            routes = [(source, target), (target, source)][: 2 - directed]
            total = sum(chance(graph, births, step, half_life, *route) for route in routes)
            assert bits[step - 1] == pytest.approx(-np.log2(total), abs=1e-8)
            checked += len(graph[source]) >= LEAST_PARTNERS
        if event == "add_node":
            births[source] = step
        getattr(graph, event)(*(end for end in (source, target) if end is not None))
    assert checked > 40
