"""Laws that are Python functions of the whole graph, consulted before every transition."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from nechain.engine.sum_tree import resum
from nechain.models.chain.compiling import WeightColumn, step_rows
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.state import Rules
from nechain.models.chain.laws import OfGraph
from nechain.models.chain.schedule import GraphSchedule, step_probabilities
from nechain.models.chain.transitions import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    Transitions,
)
from nechain.support.errors import ModelError


class GraphLaws:
    """A NetworkX copy of the running graph, and the functions that look at it."""

    def __init__(
        self,
        chains: Sequence[ChainDefinition],
        columns: list[WeightColumn],
        label_of: Callable[[int], Any],
    ) -> None:
        self._chains, self._columns, self._label_of = chains, columns, label_of
        kinds: Any = [[nx.Graph, nx.DiGraph], [nx.MultiGraph, nx.MultiDiGraph]]
        self._graph: nx.Graph[Any] = kinds[chains[0].multigraph][chains[0].directed]()
        self._view = self._graph.copy(as_view=True)

    def consult(self, phase: int, rules: Rules, network: Network) -> Rules:
        """Put the functions' weights in the network, and return the next transition's rules."""
        index, schedule = network.node_index, self._chains[phase].schedule
        leaves = np.flatnonzero(index.items[: index.totals.used] >= 0)
        if not len(leaves):
            return rules
        for row, column in enumerate(self._columns):
            if isinstance(column.law, OfGraph):
                codes = network.nodes["code"][index.items[leaves]].tolist()
                index.trees[row, len(index.items) + leaves] = self._weights(column.law, codes)
                resum(index.trees[row])
                index.group_churn[row] = np.inf
                index.fresh[:] = 0
        if not isinstance(schedule, GraphSchedule):
            return rules
        probabilities = step_probabilities(
            schedule.function(self._view), None, np.array([len(leaves)])
        )
        return rules._replace(steps=step_rows(probabilities))

    def follow(self, transitions: Transitions, transition: int, link: int) -> None:
        """Make one transition in the copy. Its links begin at `link`."""
        graph, kind, first = (
            self._graph,
            transitions.kind[transition],
            int(transitions.first[transition]),
        )
        if kind == ADD_NODE:
            node = self._label_of(first)
            graph.add_node(node)
            for code in transitions.links[link : link + transitions.second[transition]].tolist():
                other = self._label_of(max(code, ~code))
                graph.add_edge(*((node, other) if code >= 0 else (other, node)))
        elif kind == REMOVE_NODE:
            graph.remove_node(self._label_of(first))
        elif kind in (ADD_EDGE, REMOVE_EDGE):
            change = graph.add_edge if kind == ADD_EDGE else graph.remove_edge
            change(self._label_of(first), self._label_of(int(transitions.second[transition])))

    def _weights(self, law: OfGraph, codes: list[int]) -> list[float]:
        given = dict(law.function(self._view))
        labels = [self._label_of(code) for code in codes]
        for label in labels:
            if not 0 < given.get(label, 0) < math.inf:
                raise ModelError(
                    f"an OfGraph law must give every node a positive weight, but node {label!r} "
                    f"got {given.get(label)!r}"
                )
        return [given[label] for label in labels]
