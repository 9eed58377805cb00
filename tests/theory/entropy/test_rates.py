from itertools import combinations
from math import log2

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import nechain as nc
from nechain.models.chain import laws
from tests.theory.brute_force import KNOWN, BruteForce, as_networkx, random_chain

seeds = st.integers(0, 2**32)


def general_chain(seed, n_max, edge_steps=0.0):
    """Removal in proportion to degree + 1, beside its brute-force twin."""
    add, remove, q = random_chain(seed, n_max)
    add, remove = (1 - 3 * edge_steps) * add, (1 - 3 * edge_steps) * remove
    edges = {"add_edge": edge_steps, "remove_edge": 2 * edge_steps}
    chain = nc.Chain(nc.Schedule(add, remove, **edges), laws.Independent(q), laws.Preferential())
    return chain, BruteForce(add, remove, q, leaving=lambda degree: degree + 1, **edges)


@pytest.mark.parametrize(
    ("name", "states", "events", "graphs"),
    [
        ("A", 11, 1.8401649259, 1.5664397557),
        ("B", 1099, 2.6076271715, 2.3709416375),
        ("C", 3, 1.5, 1.25),
        ("D", 75, 1.9883121890, 1.7610402444),
    ],
)
@pytest.mark.parametrize("method", [None, "exact"])
def test_known_rates(name, states, events, graphs, method):
    chain = nc.ErdosRenyiChain(*KNOWN[name])
    assert len(chain.graph_distribution().probabilities) == states
    for of, expected in (("events", events), ("graphs", graphs)):
        rate = chain.entropy_rate(of, method=method)
        assert rate.lower == rate.value == rate.upper == pytest.approx(expected, abs=6e-11)
        assert (rate.level, rate.method) == (1, method or "closed-form")


def test_known_size_distribution():
    law = nc.ErdosRenyiChain(*KNOWN["A"]).size_distribution()
    assert law == pytest.approx(np.array([12, 20, 15]) / 47, abs=1e-15)


@settings(max_examples=12)
@given(seeds, st.integers(1, 5))
def test_closed_forms_agree_with_brute_force(seed, n_max):
    chain, brute = (kind(*random_chain(seed, n_max)) for kind in (nc.ErdosRenyiChain, BruteForce))
    assert chain.size_distribution() == pytest.approx(brute.size_law())
    assert chain.entropy_rate().value == pytest.approx(brute.events_rate(), abs=1e-10)
    assert chain.entropy_rate("graphs").value == pytest.approx(brute.graphs_rate(), abs=1e-10)
    for graph, probability in list(zip(brute.graphs, brute.law, strict=True))[::37]:
        assert chain.graph_probability(as_networkx(graph)) == pytest.approx(probability, abs=1e-12)


def test_the_closed_form_for_graphs_agrees_with_listing_at_six_nodes():
    chain = nc.ErdosRenyiChain(*random_chain(0, 6))
    enumerated = chain.entropy_rate("graphs", method="exact")
    assert chain.entropy_rate("graphs").parts == pytest.approx(enumerated.parts, abs=1e-10)


def test_the_closed_form_for_graphs_agrees_with_scoring_a_large_sparse_chain():
    chain = nc.ErdosRenyiChain(nc.design_schedule(binom.pmf(range(80), 79, 0.5)), q=0.02)
    saved = chain.score(chain.simulate(400_000, seed=1, start=40), of="graphs").relabelling
    batches = saved.reshape(40, -1).mean(axis=1)
    expected = -chain.entropy_rate("graphs").parts["relabelling"]
    assert expected > 0.05
    assert abs(batches.mean() - expected) < 5 * batches.std() / np.sqrt(len(batches))


@settings(max_examples=12)
@given(seeds, st.integers(2, 4), st.sampled_from([0, 0.1]))
def test_any_small_chain_agrees_with_brute_force(seed, n_max, edge_steps):
    chain, brute = general_chain(seed, n_max, edge_steps)
    law = chain.graph_distribution()
    order = [law.number(as_networkx(graph)) for graph in brute.graphs]
    assert law.probabilities[order] == pytest.approx(brute.law, abs=1e-11)
    assert law.transitions.toarray()[np.ix_(order, order)] == pytest.approx(brute.matrix)
    assert chain.entropy_rate().value == pytest.approx(brute.events_rate(), abs=1e-10)
    assert chain.entropy_rate("graphs").value == pytest.approx(brute.graphs_rate(), abs=1e-10)
    assert chain.typical_set().variance == pytest.approx(brute.events_variance(), rel=1e-6)


def test_a_very_slow_chain_keeps_its_digits():
    add, remove, q = KNOWN["D"]
    schedules = (nc.Schedule(pace * np.array(add), pace * np.array(remove)) for pace in (1, 1e-10))
    quick, slow = (nc.Chain(each, laws.Independent(q), laws.Preferential()) for each in schedules)
    expected = quick.graph_distribution().probabilities
    assert slow.graph_distribution().probabilities == pytest.approx(expected, rel=1e-9)
    assert 0 < slow.typical_set().variance < 1e-6


def test_a_schedule_of_the_graph_is_listed_too():
    add, remove, q = KNOWN["D"]
    by_graph = nc.GraphSchedule(lambda g: {"add": add[len(g) - 1], "remove": remove[len(g) - 1]})
    chain, brute = nc.Chain(by_graph, laws.Independent(q)), BruteForce(add, remove, q)
    assert chain.size_distribution() == pytest.approx(brute.size_law())
    assert chain.entropy_rate("graphs").value == pytest.approx(brute.graphs_rate())
    assert chain.broken_conditions() == {}


def test_a_directed_chain_has_independent_links_both_ways():
    add, remove, q = KNOWN["D"]
    sent, received = laws.Independent(q), laws.Independent(0.6)
    chain = nc.Chain(nc.Schedule(add, remove), sent, incoming=received, directed=True)
    graph = nx.DiGraph([(1, 2), (2, 1), (1, 3)])
    expected = chain.size_distribution()[2] * q * (1 - q) ** 2 * 0.6**2 * 0.4
    assert chain.graph_probability(graph) == pytest.approx(expected)
    history, law = chain.simulate(60, seed=1), chain.graph_distribution()
    for time, number in enumerate(law.visits(history)):
        relabelled = nx.convert_node_labels_to_integers(history.at(time), 1, "sorted")
        assert set(law.graph(number).edges) == set(relabelled.edges)


@pytest.mark.parametrize("edge_steps", [0, 0.1])
def test_relabelled_graphs_are_scored_by_the_transition_matrix(edge_steps):
    chain, brute = general_chain(3, 4, edge_steps)
    history = chain.simulate(400, seed=1)

    def state(graph):
        place = {label: number for number, label in enumerate(sorted(graph))}
        edges = (pair for pair in combinations(sorted(graph), 2) if graph.has_edge(*pair))
        return brute.number[len(graph), frozenset((place[a], place[b]) for a, b in edges)]

    states = history.track(state)
    expected = -np.log2(brute.matrix[states[:-1], states[1:]])
    assert chain.score(history, of="graphs").bits == pytest.approx(expected)
    assert expected.sum() < chain.score(history).total - 10
    from_table = nc.History.from_frame(history.to_frame(), kind="events", directed=False)
    assert chain.score(from_table, of="graphs").bits == pytest.approx(expected)
    law = chain.graph_distribution()
    assert [state(law.graph(number)) for number in law.visits(history)] == states.tolist()


@pytest.mark.parametrize("of", ["events", "graphs"])
def test_a_simulated_rate_is_near_the_exact_one(of):
    chain, _ = general_chain(5, 5, 0.05)
    rate = chain.entropy_rate(of, method="simulation", tolerance=0.01, seed=1)
    assert (rate.method, rate.level, rate.seed) == ("simulation", 0.95, 1)
    assert abs(rate.value - chain.entropy_rate(of).value) < 1.2 * rate.width <= 0.012


def test_an_unbounded_chain_with_a_pull_downwards_has_a_geometric_law():
    chain = nc.ErdosRenyiChain(nc.Schedule.constant(0.2, 0.4), q=0.5)
    assert chain.size_distribution()[:20] == pytest.approx(0.5 ** np.arange(1, 21))
    assert chain.entropy_rate().parts["links"] == pytest.approx(0.2 * 2)


def test_a_million_sizes():
    chain = nc.ErdosRenyiChain(nc.Schedule.of_size(1_000_000, 0.4, 0.4), q=1e-5)
    link = -1e-5 * log2(1e-5) - (1 - 1e-5) * log2(1 - 1e-5)
    assert chain.entropy_rate().parts["links"] == pytest.approx(0.4 * 499_999.5 * link)
    assert chain.size_distribution(log=True)[-1] == pytest.approx(-log2(1e6))


def test_the_default_lists_millions_of_graphs_only_on_request():
    chain = nc.Chain(
        nc.Schedule.of_size(7, 0.4, 0.3), laws.Independent(0.5), laws.Preferential(1, 1)
    )
    assert chain.entropy_rate(tolerance=0.1, seed=1).method == "simulation"


def test_a_slowly_mixing_chain_is_simulated_in_many_short_runs():
    chain = nc.ErdosRenyiChain(nc.Schedule.of_size(300, 0.4, 0.4), q=0.02)
    rate = chain.entropy_rate(method="simulation", tolerance=0.1, seed=1)
    assert rate.width <= 0.1
    assert rate.value == pytest.approx(chain.entropy_rate().value, abs=1.2 * rate.width)


def test_an_estimate_formats_as_its_value():
    rate = nc.Estimate(1.2345, 1.2, 1.3, "simulation")
    assert (f"{rate:.2f}", f"{rate}") == ("1.23", str(rate))
