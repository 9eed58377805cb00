"""Simulating and scoring chains, beside the same loop on other graph libraries.

A peer gets a skilled user's loop: its randomness is drawn in bulk by NumPy, triangles are updated
incrementally, and it keeps the complete history. Building the start graph is not timed for anyone.
The chains are timed by the wall clock.
"""

import gc
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import networkit
import numpy as np
import rustworkx

import nechain as nc
from benchmarks.harness import Figure, best_seconds
from nechain import laws
from nechain.models.chain.simulation import Simulation


class Workload(NamedTuple):
    name: str
    chain: nc.ErdosRenyiChain
    start: int
    steps: int
    peer_steps: int


def band(start: int, q: float) -> nc.ErdosRenyiChain:
    """A chain whose size is drawn back to `start`."""
    schedule = nc.Schedule.of_size(
        2 * start,
        lambda size: 0.45 if size < start else 0.35,
        lambda size: 0.35 if size < start else 0.45,
    )
    return nc.ErdosRenyiChain(schedule, q=q)


def workloads() -> Iterator[Workload]:
    tiny = nc.ErdosRenyiChain(nc.Schedule.of_size(8, 0.4, 0.4), q=0.7)
    yield Workload("tiny", tiny, 1, 5_000_000, 300_000)
    yield Workload("medium", band(1000, 0.01), 1000, 2_000_000, 100_000)
    yield Workload("large", band(100_000, 1e-4), 100_000, 2_000_000, 50_000)


class NetworKitGraph:
    def __init__(self, n_max: int) -> None:
        graph = networkit.Graph()
        self.new_node, self.link, self.drop = graph.addNode, graph.addEdge, graph.removeNode
        self.neighbours = graph.iterNeighbors

    def add(self, others: list[int]) -> int:
        node, link = self.new_node(), self.link
        for other in others:
            link(node, other)
        return node

    def triangles_at(self, node: int) -> int:
        neighbours = self.neighbours
        around = set(neighbours(node))
        return sum(len(around.intersection(neighbours(other))) for other in around) // 2


class RustworkxGraph(NetworKitGraph):
    def __init__(self, n_max: int) -> None:
        self.graph = rustworkx.PyGraph()
        self.drop, self.neighbours = self.graph.remove_node, self.graph.neighbors

    def add(self, others: list[int]) -> int:
        node = self.graph.add_node(None)
        self.graph.add_edges_from_no_data([(node, other) for other in others])
        return node


class MatrixGraph:
    def __init__(self, n_max: int) -> None:
        self.matrix, self.free = np.zeros((n_max, n_max), bool), list(range(n_max))[::-1]

    def add(self, others: list[int]) -> int:
        node = self.free.pop()
        self.matrix[node, others] = self.matrix[others, node] = True
        return node

    def drop(self, node: int) -> None:
        others = self.matrix[node].nonzero()[0]
        self.matrix[node, others] = self.matrix[others, node] = False
        self.free.append(node)

    def triangles_at(self, node: int) -> int:
        others = self.matrix[node].nonzero()[0]
        return np.count_nonzero(self.matrix[others[:, None], others]) // 2


PEERS = {"NetworKit": NetworKitGraph, "rustworkx": RustworkxGraph, "NumPy": MatrixGraph}


def peer_rate(graph_type: type, workload: Workload, *, triangles: bool) -> float:
    """Steps a second of one peer."""
    chain, rng, nodes = workload.chain, np.random.default_rng(1), []
    graph = graph_type(min(chain.n_max, workload.start + 1000))
    adds, removes = (
        chain.schedule.add.tolist(),
        (chain.schedule.add + chain.schedule.remove).tolist(),
    )
    for size in range(workload.start):
        places = rng.choice(size, rng.binomial(size, chain.q), replace=False) if size else []
        nodes.append(graph.add([nodes[place] for place in places]))
    gc.disable()  # Collecting would scan the growing history again and again.
    began, history, count = time.perf_counter(), [], 0
    most_skips = int(workload.peer_steps * (2 + 0.6 * chain.q * max(workload.start, 8)))
    skip = iter(rng.geometric(chain.q, most_skips).tolist()).__next__
    for kind, pick in zip(*rng.random((2, workload.peer_steps)).tolist(), strict=True):
        size = len(nodes)
        if kind < adds[size - 1]:
            others, place = [], skip() - 1
            while place < size:
                others.append(nodes[place])
                place += skip()
            node = graph.add(others)
            nodes.append(node)
            count += graph.triangles_at(node) if triangles else 0
            history.append((node, others, count))
        elif kind < removes[size - 1]:
            place = int(pick * size)
            node, nodes[place] = nodes[place], nodes[-1]
            nodes.pop()
            count -= graph.triangles_at(node) if triangles else 0
            graph.drop(node)
            history.append((node, None, count))
        else:
            history.append(None)
    seconds = time.perf_counter() - began
    gc.enable()
    return workload.peer_steps / seconds


def own_rate(workload: Workload, *, triangles: bool) -> float:
    """Steps a second of nechain."""
    simulation = Simulation(workload.chain, seed=1, start=workload.start)
    began = time.perf_counter()
    history = simulation.history(workload.steps)
    if triangles:
        history.track("triangles")
    return workload.steps / (time.perf_counter() - began)


def chain_figures(workload: Workload) -> Iterator[Figure]:
    rates = {}
    for triangles, times in ((False, 25), (True, 20)):
        # A matrix of 100,000 nodes is slow only for want of memory, and never the fastest.
        fitting = {
            name: peer
            for name, peer in PEERS.items()
            if workload.start < 10**4 or peer is not MatrixGraph
        }
        peers = {
            name: max(peer_rate(peer, workload, triangles=triangles) for _ in range(2))
            for name, peer in fitting.items()
        }
        peer = max(peers, key=peers.get)
        rate = rates[triangles] = max(own_rate(workload, triangles=triangles) for _ in range(4))
        job = f"Simulate, {workload.name}{', tracking triangles' * triangles}"
        yield Figure(
            job, rate, "steps/s", peer, peers[peer], f"{times}x", rate >= times * peers[peer]
        )
    history = workload.chain.simulate(workload.steps, seed=1, start=workload.start)
    rate = workload.steps / best_seconds(lambda: workload.chain.score(history).total, 4)
    yield Figure(
        f"Score, {workload.name}",
        rate,
        "steps/s",
        "simulating",
        rates[False],
        "1x",
        rate >= rates[False],
    )


def growth_figure(nodes: int = 1_000_000, links: int = 5) -> Figure:
    chain = nc.Chain(nc.Schedule.constant(), laws.BarabasiAlbert(links))
    rate = nodes * links / best_seconds(lambda: chain.simulate(nodes - 1, seed=1))
    peer = (
        nodes * links / best_seconds(lambda: rustworkx.barabasi_albert_graph(nodes, links, seed=1))
    )
    return Figure(
        "Barabási-Albert growth", rate, "edges/s", "rustworkx", peer, "2x", rate >= 2 * peer
    )


def weighted_figures() -> Iterator[Figure]:
    """A link's cost should grow no faster than the logarithm of the size."""
    choice = laws.Mixture((laws.Preferential(0.8), laws.Ageing(5000)), (0.5, 0.5))
    chain = nc.Chain(nc.Schedule.constant(0.8, 0.2), laws.Attach(laws.Poisson(4), choice))
    chain.simulate(10, seed=1)
    for steps in (10_000, 1_000_000):
        seconds = best_seconds(lambda steps=steps: chain.simulate(steps, seed=1), 2)
        yield Figure(
            f"Mixture of degree and age, {steps:,} steps",
            1e9 * seconds / (3.2 * steps),
            "ns a link",
        )


def measure(data: Path | None) -> Iterator[Figure]:
    for workload in workloads():
        yield from chain_figures(workload)
    yield growth_figure()
    yield from weighted_figures()
