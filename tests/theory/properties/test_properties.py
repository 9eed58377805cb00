import pickle
from concurrent.futures import ThreadPoolExecutor
from math import factorial

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.models.chain import laws
from nechain.theory.enumeration.isomorphism import classes
from nechain.theory.properties import simulated_bounds
from tests.theory.brute_force import KNOWN, BruteForce, as_networkx, degree, random_chain, triangles

A, D = (nc.ErdosRenyiChain(*KNOWN[name]) for name in "AD")
TINY = nc.ErdosRenyiChain(nc.Schedule.of_size(8, 0.4, 0.4), q=0.7)
# For nechain, and for the brute force.
PROPERTIES = [
    ("triangles", triangles),
    ("nodes", lambda graph: graph[0]),
    ("clustering", lambda graph: round(nx.average_clustering(as_networkx(graph)), 11)),
    (lambda graph: graph.degree[1], lambda graph: degree(graph, 0)),
]


def test_isomorphism_classes_are_all_told_apart():
    found = [classes(size) for size in range(1, 9)]
    assert [len(level.codes) for level in found] == [1, 2, 4, 11, 34, 156, 1044, 12346]
    assert found[-1].members.sum() == 2**28
    assert not (factorial(8) % found[-1].members).any()


def test_known_values():
    of_a = A.property_chain("triangles")
    assert of_a.log2_probability([0, 0, 1, 1, 0, 1, 0, 0]) == pytest.approx(
        -10.3121998073, abs=6e-11
    )
    for bounds in (of_a.bounds(symbols=20), A.entropy_rate("triangles")):
        assert 0.48200860 < bounds.lower < bounds.upper < 0.48200862
        assert (bounds.method, bounds.level) == ("birch", 1)
    bounds = D.property_chain("triangles").bounds(symbols=6)
    assert (round(bounds.lower, 5), round(bounds.upper, 5)) == (0.04878, 0.04955)


@pytest.mark.parametrize(
    ("chain", "emissions", "expected"),
    [(A, None, 0.541), (A, "counted", 0.541), (A, "unweighted", 0.718), (D, "exact", 0.116)],
)
def test_the_node_count_hmm_is_too_high_by_the_known_amount(chain, emissions, expected):
    rate = chain.entropy_rate("triangles", method="node-count", emissions=emissions, seed=1)
    assert abs(rate.value - expected) < 2.5 * (rate.upper - rate.value) + 0.001 < 0.01
    assert rate.lower <= chain.entropy_rate("triangles").value


def test_baum_welch_improves_on_counted_emissions():
    edges, history = A.property_chain("edges"), A.simulate(50_000, seed=1)
    models = (edges.node_count_hmm(emissions=kind, seed=1) for kind in ("counted", "baum-welch"))
    counted, refitted = (model.log2_probability(history.track("edges")) for model in models)
    assert counted < refitted < edges.log2_probability(history)


@settings(max_examples=24)
@given(st.integers(0, 2**32), st.integers(2, 4), st.sampled_from(PROPERTIES), st.booleans())
def test_the_filter_and_the_bounds_agree_with_brute_force(seed, n_max, both, by_degree):
    add, remove, q = random_chain(seed, n_max)
    removal = laws.Preferential() if by_degree else laws.Uniform()
    chain = nc.Chain(nc.Schedule(add, remove), laws.Independent(q), removal)
    brute = BruteForce(add, remove, q, leaving=lambda degree: 1 + by_degree * degree)
    ours, function = chain.property_chain(both[0]), both[1]
    generator, path = np.random.default_rng(seed), [len(brute.graphs) - 1]
    for _ in range(12):
        path.append(generator.choice(len(brute.graphs), p=brute.matrix[path[-1]]))
    values = [function(brute.graphs[state]) for state in path]
    joint = brute.joint(function, values)
    assert ours.log2_probability(values) == pytest.approx(np.log2(joint.sum()), abs=1e-6)
    assert ours.hidden_size(values) == pytest.approx(
        np.bincount(brute.sizes, joint)[1:] / joint.sum()
    )
    forecast = ours.next_value(values)
    assert forecast["probability"].sum() == pytest.approx(1)
    for value, probability in forecast.rows():
        expected = brute.joint(function, [*values, round(value, 11)]).sum() / joint.sum()
        assert probability == pytest.approx(expected)
    bounds = ours.bounds(symbols=3)
    assert [bounds.lower, bounds.upper] == pytest.approx(brute.birch(function, 3), abs=1e-9)


def test_the_hidden_graph():
    known = A.property_chain("triangles").hidden_graph([0, 1])
    assert known.rows() == [(3, [[1, 2], [1, 3], [2, 3]], 1.0)]
    assert A.property_chain("triangles").hidden_graph([1, 0]).rows() == [(2, [[1, 2]], 1.0)]
    assert A.property_chain("edges").hidden_graph([0])["edges"].to_list() == [[], [], []]


def test_impossible_values():
    edges = A.property_chain("edges")
    assert np.isinf(edges.bits([0, 3, 3])).tolist() == [False, True, True]
    assert edges.log2_probability([7]) == edges.log2_probability([0, 0.5]) == -np.inf
    with pytest.raises(nc.InputError, match="index 1 is impossible"):
        edges.next_value([0, 3])


def test_values_need_not_be_numbers():
    degrees = A.property_chain(lambda graph: tuple(sorted(d for _, d in graph.degree)))
    with pytest.raises(nc.InputError, match="tuples, not lists"):
        A.entropy_rate(list)
    assert degrees.log2_probability([(0,), (1, 1)]) == pytest.approx(np.log2(12 / 47 * 0.5 * 0.8))


def test_the_whole_graph_as_a_property_is_the_chain_of_graphs():
    whole, history = (
        A.property_chain(lambda g: (len(g), frozenset(g.edges))),
        A.simulate(99, seed=1),
    )
    assert whole.entropy_rate().value == pytest.approx(A.entropy_rate("graphs").value)
    assert whole.bits(history)[1:] == pytest.approx(A.score(history, of="graphs").bits)


def test_a_function_is_lumped_only_if_it_ignores_labels():
    chain = nc.ErdosRenyiChain(*random_chain(1, 6))
    history = chain.simulate(200, seed=1, start=6)
    by_name, by_function = (chain.property_chain(of) for of in ("edges", nx.number_of_edges))
    assert by_function.bits(history) == pytest.approx(by_name.bits(history))
    oldest_two = chain.property_chain(lambda graph: graph.has_edge(1, 2))
    expected = chain.q * (1 - chain.size_distribution()[0])
    assert oldest_two.log2_probability([True]) == pytest.approx(np.log2(expected))


class PicklingExecutor(ThreadPoolExecutor):
    def submit(self, work, item):
        return super().submit(*pickle.loads(pickle.dumps((work, item))))


@pytest.mark.parametrize(
    ("of", "method"), [("edges", "filter"), ("edges", "simulation"), ("graphs", "simulation")]
)
def test_work_pickles_and_the_executor_changes_nothing(of, method, monkeypatch):
    monkeypatch.setattr(simulated_bounds, "_WORK", 1e5)
    options = {"method": method, "seed": 1, "tolerance": 0.1}
    with PicklingExecutor(1) as executor:
        assert A.entropy_rate(of, executor=executor, **options) == A.entropy_rate(of, **options)


def test_the_filter_agrees_with_tight_bounds():
    chain = nc.ErdosRenyiChain(*KNOWN["B"])
    proven, rate = (chain.entropy_rate("triangles", method=m, seed=1) for m in ("birch", "filter"))
    assert proven.width < 1e-3
    assert abs(rate.value - proven.value) < 1.2 * rate.width + proven.width < 0.004


def test_triangles_of_eight_nodes_come_within_half_a_hundredth():
    triangle_counts = TINY.property_chain("triangles")
    rate, proven = triangle_counts.entropy_rate(seed=1), triangle_counts.bounds()
    assert (rate.method, rate.level) == ("filter", 0.95)
    assert proven.lower < rate.lower < rate.upper < min(proven.upper, rate.lower + 0.005)
    assert rate.value == pytest.approx(2.09, abs=0.005)


@pytest.mark.parametrize("removal", [laws.Uniform(), laws.Preferential()])
def test_simulated_bounds_hold_the_exact_rate(removal):
    add, remove, q = KNOWN["B"]
    chain = nc.Chain(nc.Schedule(add, remove), laws.Independent(q), removal)
    exact, first = chain.entropy_rate("edges"), chain.property_chain("edges").bounds(symbols=2)
    bounds = chain.entropy_rate("edges", method="simulation", seed=1)
    assert first.lower - 0.3 < bounds.lower < exact.lower
    assert exact.upper - 0.01 < bounds.upper < first.upper + 0.05
