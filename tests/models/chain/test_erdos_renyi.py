"""The paper's chain against a transition matrix built by brute force, without the engine."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import nechain as nc


def relabelled(graph):
    place = {node: index for index, node in enumerate(sorted(graph))}
    return len(place), frozenset(frozenset((place[u], place[v])) for u, v in graph.edges)


def successors(state, add, remove, q):
    size, edges = state
    probabilities = defaultdict(float, {state: 1 - add[size - 1] - remove[size - 1]})
    for count in range(size + 1):
        for links in combinations(range(size), count):
            grown = size + 1, edges | {frozenset((size, other)) for other in links}
            probabilities[grown] += add[size - 1] * q**count * (1 - q) ** (size - count)
    for leaver in range(size):
        graph = nx.empty_graph(size)
        graph.add_edges_from(map(tuple, edges))
        graph.remove_node(leaver)
        probabilities[relabelled(graph)] += remove[size - 1] / size
    return probabilities


@pytest.mark.parametrize(
    ("add", "remove", "q"),
    [
        ([0.0], [0.0], 0.5),
        ([0.5, 0], [0, 0.5], 0.5),
        ([0.5, 0.3, 0], [0, 0.3, 0.4], 0.8),
        ([0.3, 0.5, 0.4, 0], [0, 0.1, 0.2, 0.3], 0.15),
        ([0.6, 0.5, 0.4, 0], [0, 0.5, 0.2, 0.3], 0.6),
    ],
)
def test_transitions_follow_the_brute_force_matrix(add, remove, q):
    history = nc.ErdosRenyiChain(add=add, remove=remove, q=q).simulate(20_000, seed=1)
    states = [relabelled(graph) for graph in history]
    seen, visits = Counter(pairwise(states)), Counter(states[:-1])
    counts, trials, probabilities = np.array(
        [
            (seen[state, successor], visited, probability)
            for state, visited in visits.items()
            for successor, probability in successors(state, add, remove, q).items()
        ]
    ).T
    assert counts.sum() == 20_000
    below, above = (
        stats.binom.cdf(counts, trials, probabilities),
        stats.binom.sf(counts - 1, trials, probabilities),
    )
    assert np.minimum(below, above).min() > 1e-5 / len(counts)


def test_each_step_costs_what_the_definition_says():
    add, remove, q = [0.6, 0.4, 0.3, 0], [0, 0.2, 0.3, 0.5], 0.7
    chain = nc.ErdosRenyiChain(add=add, remove=remove, q=q)
    history = chain.simulate(300, seed=2)
    score = chain.score(history)
    assert len(score.bits) == 300
    for step, (before, after) in enumerate(pairwise(history)):
        size, links = len(before), after.number_of_edges() - before.number_of_edges()
        probabilities = {
            1: (add[size - 1], 1, q**links * (1 - q) ** (size - links)),
            -1: (remove[size - 1], 1 / size, 1),
            0: (1 - add[size - 1] - remove[size - 1], 1, 1),
        }[len(after) - size]
        parts = score.step[step], score.node[step], score.links[step]
        assert parts == pytest.approx(-np.log2(probabilities))


def test_a_start_of_some_size_is_drawn_from_the_random_graph_model():
    chain = nc.ErdosRenyiChain(nc.Schedule.of_size(500, 0.4, 0.4), q=0.05)
    graph = chain.simulate(0, seed=3, start=400).at(0)
    assert len(graph) == 400
    assert stats.binomtest(graph.number_of_edges(), 400 * 399 // 2, 0.05).pvalue > 1e-5
