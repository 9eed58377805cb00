"""A new edge at a hub is scored and coded from kept sums, which must agree with a plain scan."""

import zlib

import networkx as nx
import numpy as np
import polars as pl
import pytest

from nechain import Chain, History, Schedule, compress, decompress, laws
from nechain.models.chain.kernel.birth_order import MOST_GROUPS
from nechain.models.chain.kernel.hubs import LEAST_PARTNERS
from nechain.models.process import Steps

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


def probability(graph, births, step, half_life, source, target):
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
            total = sum(probability(graph, births, step, half_life, *route) for route in routes)
            assert bits[step - 1] == pytest.approx(-np.log2(total), abs=1e-8)
            checked += len(graph[source]) >= LEAST_PARTNERS
        if event == "add_node":
            births[source] = step
        getattr(graph, event)(*(end for end in (source, target) if end is not None))
    assert checked > 40


def hubs_gaining_edges(size, hubs, directed):
    """Each hub joins the other nodes in turn, while some edges go and some nodes come."""
    rows = [(0, "add_node", node, None) for node in range(size)]
    for turn in range(size - hubs):
        for hub in range(hubs):
            other = hubs + (turn * 7919 + 101 * hub) % (size - hubs)
            rows.append((len(rows), "add_edge", hub, other))
            if turn % 11 == hub:
                rows.append((len(rows), "remove_edge", hub, other))
        if turn % 3 == 0:
            rows.append((len(rows), "add_node", size + turn, None))
        if turn % 6 == 4:
            rows.append((len(rows), "remove_node", size + turn - 4, None))
    schema = {"time": int, "event": str, "source": int, "target": int}
    frame = pl.DataFrame(rows, schema, orient="row")
    return History.from_frame(frame, kind="events", directed=directed, strict=True).net()


# A target's law, whether edges are directed, and the CRC of the bytes that a scan gives.
CODED = {
    "uniform": (laws.Uniform(), True, 2865424492),
    "preferential": (laws.Preferential(1.5), False, 1941547647),
    "ageing": (laws.Ageing(2.0), False, 2510446283),
    "mixture": (
        laws.Mixture((BINNED, laws.Ageing(-40.0), laws.Triadic()), (0.3, 0.3, 0.4)),
        True,
        2392834220,
    ),
}


@pytest.mark.parametrize(("target", "directed", "checksum"), CODED.values(), ids=CODED)
def test_masked_sums_code_the_bytes_that_a_scan_does(target, directed, checksum):
    new_edge = laws.NewEdge(laws.Preferential(), target)
    chain = Chain(SCHEDULE, laws.Attach(laws.Poisson(1)), new_edge=new_edge, directed=directed)
    history, process = hubs_gaining_edges(900, 3, directed), chain.process()
    assert zlib.crc32(process.write(Steps(history.times, history.table)).payload) == checksum
    # Under a preferential target, the likelier route to an edge starts from its other end.
    hubs_coded = 0 if isinstance(target, laws.Preferential) else 3
    assert (process._runner.network.groups["updated_at"] > 0).sum() == hubs_coded
    assert decompress(compress(history, model=chain)) == history
