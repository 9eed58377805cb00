import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest

import nechain as nc
from nechain.models.chain import laws
from tests.theory.brute_force import KNOWN, BruteForce, random_chain

B = nc.ErdosRenyiChain(*KNOWN["B"])


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(2, 4))
def test_the_variance_agrees_with_brute_force(seed, n_max):
    laws_of = random_chain(seed, n_max)
    expected = BruteForce(*laws_of).events_variance()
    assert nc.ErdosRenyiChain(*laws_of).typical_set().variance == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("of", ["events", "graphs"])
def test_p_values_are_uniform(of):
    found = [B.typicality(B.simulate(3000, seed=seed), of).p_value for seed in range(200)]
    assert kstest(found, "uniform").pvalue > 1e-4


def test_p_values_are_uniform_from_a_start_far_from_the_stationary_law():
    add, remove = (lambda n: 0.45 if n < 200 else 0.35), (lambda n: 0.35 if n < 200 else 0.45)
    chain = nc.ErdosRenyiChain(nc.Schedule.of_size(400, add, remove), q=0.05)
    found = [chain.typicality(chain.simulate(5000, seed=seed)).p_value for seed in range(200)]
    assert kstest(found, "uniform").pvalue > 1e-4


def test_p_values_of_a_property_are_uniform():
    edges = B.property_chain("edges")
    typical = edges.typical_set(seed=1)
    found = [typical.judge(edges.bits(B.simulate(3000, seed=s))).p_value for s in range(200)]
    assert kstest(found, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("of", ["events", "graphs", "triangles"])
def test_another_chains_history_is_atypical(of):
    other = nc.ErdosRenyiChain(*KNOWN["B"][:2], q=0.3).simulate(5000, seed=1)
    judged = B.typicality(other, of, seed=1)
    assert judged.p_value < 1e-6
    assert judged.is_typical(judged.deviation)
    assert not judged.is_typical(0.05)
    assert judged.to_frame()["running"][-1] == pytest.approx(judged.estimate)


def test_an_impossible_history_has_p_zero():
    larger = nc.ErdosRenyiChain(*random_chain(0, 7)).simulate(20, seed=1, start=7)
    assert B.typicality(larger).p_value == 0


def test_the_length_needed_gives_the_confidence():
    typical = B.typical_set()
    length = typical.length_needed(0.1, confidence=0.8)
    assert typical.probability(length - 1, 0.1) < 0.8 <= typical.probability(length, 0.1)
    inside = [B.typicality(B.simulate(length, seed=s)).is_typical(0.1) for s in range(400)]
    assert np.mean(inside) == pytest.approx(0.8, abs=4 * np.sqrt(0.8 * 0.2 / 400))


def test_the_size_bounds_hold_a_count_of_every_sequence():
    brute, typical = BruteForce(*KNOWN["A"]), nc.ErdosRenyiChain(*KNOWN["A"]).typical_set()
    bits = -np.log2(brute.path_chances(brute.graphs[1], 8)) / 8
    lower, upper = typical.log2_size(8, 0.3)
    assert 0 < lower < np.log2(np.sum(abs(bits - typical.rate.value) <= 0.3)) < upper


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(1, 4), st.booleans())
def test_continuations_are_the_likeliest_and_cost_what_they_say(seed, steps, by_degree):
    add, remove, q = random_chain(seed, 4)
    removal = laws.Preferential() if by_degree else laws.Uniform()
    chain = nc.Chain(nc.Schedule(add, remove), laws.Independent(q), removal)
    brute = BruteForce(add, remove, q, leaving=lambda degree: 1 + by_degree * degree)
    history = chain.simulate(30, seed=seed)
    last, law = history.at(30), chain.graph_distribution()
    relabelled = law.graph(law.visits(history)[-1])
    state = len(last), frozenset((a - 1, b - 1) for a, b in relabelled.edges)
    found = chain.continuations(history, steps=steps, count=12).partition_by("rank")
    assert [rows["probability"][0] for rows in found] == pytest.approx(
        brute.path_chances(state, steps)[:12]
    )
    assert len({str(rows.drop("rank").rows()) for rows in found}) == len(found)
    past = history.to_frame().cast({"source": str, "target": str})
    for rows in found[::5]:
        future = rows.select("event", "source", "target", time=rows["step"] + 30)
        frame = past.vstack(future.select(past.columns).cast(dict(past.schema)))
        longer = nc.History.from_frame(frame, kind="events", directed=False, strict=True)
        assert chain.score(longer).bits[30:].sum() == pytest.approx(rows["bits"][0])
