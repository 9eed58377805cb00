"""The stationary law over a small chain's labelled graphs, and a history read as such graphs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
lazy import networkx as nx

from nechain.engine.jit import kernel
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_NODE, EventTable
from nechain.history.history import History
from nechain.models.chain.replay import Replay
from nechain.models.chain.transitions import to_table
from nechain.support.arrays import Bytes, Floats, Ints
from nechain.support.errors import InputError
from nechain.theory.enumeration.graph_codes import GraphCoding, Graphs, code_of
from nechain.theory.enumeration.state_space import Matrix


@dataclass(frozen=True, eq=False, repr=False)
class GraphLaw:
    """Graph i has ``probabilities[i]``, and row i of the SciPy sparse matrix `transitions`."""

    graphs: Graphs
    probabilities: Floats
    transitions: Matrix

    def graph(self, number: int) -> nx.Graph[Any]:
        """One of the graphs, with nodes 1, 2, 3... in order of birth."""
        _, sources, targets = self.graphs.take(np.array([number])).edges()
        graph: nx.Graph[Any] = nx.DiGraph() if self.graphs.directed else nx.Graph()
        graph.add_nodes_from(range(1, self.graphs.sizes[number] + 1))
        graph.add_edges_from(zip((sources + 1).tolist(), (targets + 1).tolist(), strict=True))
        return graph

    def number(self, graph: nx.Graph[Any]) -> int:
        """The number of a graph whose nodes were born in the order in which it holds them."""
        if not 1 <= len(graph) <= self.graphs.sizes[-1]:
            raise InputError(f"the chain has no graph of {len(graph):,} nodes")
        return GraphCoding(len(graph), self.graphs.directed).first_number + code_of(
            graph, list(graph)
        )

    def visits(self, history: History) -> Ints:
        """The number of the relabelled graph at each step of a history."""
        directed, n_max = self.graphs.directed, int(self.graphs.sizes[-1])
        replay = Replay.of(history)
        table = to_table([replay.opening, replay.transitions], directed=directed)
        changes = (table.event == ADD_NODE) * 1 - (table.event == REMOVE_NODE)
        sizes = np.r_[0, np.cumsum(changes)][table.offsets[len(replay.opening.kind) :]]
        is_simple = not history.multigraph and not (table.source == table.target).any()
        fits = history.directed == directed and sizes.min() >= 1 and sizes.max() <= n_max
        if replay.is_net_change or not (is_simple and fits):
            raise InputError("the history must keep to this chain's graphs, one transition a step")
        codes = np.zeros(table.step_count, np.int64)
        links = np.zeros((n_max, n_max), np.uint8)
        ends = np.array(GraphCoding(n_max, directed).ends())
        _follow(table, directed, ends, np.zeros(n_max, np.int64), links, codes)
        firsts = np.searchsorted(self.graphs.sizes, sizes)
        numbers: Ints = firsts + codes[len(replay.opening.kind) - 1 :]
        return numbers

    def to_frame(self) -> pl.DataFrame:
        """A row for each graph: its nodes, its edges and its probability."""
        return graph_frame(self.graphs, self.probabilities)

    def __repr__(self) -> str:
        return f"<GraphLaw over {len(self.probabilities):,} labelled graphs>"


def graph_frame(graphs: Graphs, probabilities: Floats) -> pl.DataFrame:
    """Graphs as their number of nodes and a list of edges, with nodes counted from 1."""
    owners, sources, targets = graphs.edges()
    pairs = pl.DataFrame({"graph": owners, "edges": np.column_stack([sources, targets]) + 1})
    rows = pl.DataFrame({"graph": np.arange(len(graphs.sizes)), "nodes": graphs.sizes})
    enumerated = rows.join(
        pairs.group_by("graph").agg("edges"), "graph", "left", maintain_order="left"
    )
    edges = pl.col("edges").fill_null(pl.lit([], enumerated.schema["edges"]))
    return enumerated.select("nodes", edges, probability=pl.Series(probabilities))


@kernel
def _follow(
    table: EventTable, directed: bool, ends: Ints, members: Ints, links: Bytes, codes: Ints
) -> None:
    """Keep the adjacency matrix in order of birth, and note its code after each step."""
    size = 0
    for step in range(len(codes)):
        for row in range(table.offsets[step], table.offsets[step + 1]):
            event, source, target = table.event[row], 0, 0
            for place in range(size):
                source = place if members[place] == table.source[row] else source
                target = place if members[place] == table.target[row] else target
            if event == ADD_NODE:
                members[size] = table.source[row]
                size += 1
            elif event == REMOVE_NODE:
                size -= 1
                for one in range(size + 1):
                    members[one] = members[min(one + (one >= source), size)]
                    for other in range(size + 1):
                        stays = one < size and other < size
                        links[one, other] = stays and (
                            links[one + (one >= source), other + (other >= source)] > 0
                        )
            else:
                links[source, target] = event == ADD_EDGE
                if not directed:
                    links[target, source] = event == ADD_EDGE
        for bit in range(ends.shape[1]):
            codes[step] |= np.int64(links[ends[0, bit], ends[1, bit]]) << bit
