import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy import stats

import nechain as nc
from nechain import laws
from nechain.models.chain.simulation import Simulation
from tests.models.chain.examples import CHAINS, COIN, NODES

PLAIN = CHAINS["erdos_renyi"]


def test_a_seed_fixes_the_result_and_a_drawn_one_is_recorded():
    history = PLAIN.simulate(500)
    assert PLAIN.simulate(500, seed=history.seed) == history
    assert PLAIN.simulate(500, seed=history.seed + 1) != history
    assert np.array_equal(history.times, np.arange(501))


@pytest.mark.parametrize("name", ["erdos_renyi", "directed", "edge_steps"])
def test_pieces_are_the_whole_history(name):
    pieces = pl.concat(Simulation(CHAINS[name], seed=1, start=3).frames(20_000))
    assert pieces.equals(CHAINS[name].simulate(20_000, seed=1, start=3).to_frame())


def test_a_start_graph_keeps_its_labels():
    start = nx.Graph([("a", "7"), ("7", "b")])
    history = PLAIN.simulate(200, seed=1, start=start)
    assert nx.utils.graphs_equal(history.at(0), start)
    assert history.labels[3:6].to_list() == ["8", "9", "10"]
    assert np.isfinite(PLAIN.score(history).total)
    assert nx.utils.graphs_equal(PLAIN.simulate(5, start=history).at(0), history.at(200))


def test_growth_from_the_urn_follows_the_scored_law():
    """Node 1 of a star is chosen, among two, with a probability that is easy to work out."""
    chain = nc.Chain(nc.Schedule.constant(), laws.BarabasiAlbert(2))
    transitions = Simulation(chain, seed=1, start=nx.star_graph(4)).alternatives(20_000)
    hub_missed = (4 / 8) * (3 / 7)
    assert (
        stats.binomtest(int((transitions.links == 0).sum()), 20_000, 1 - hub_missed).pvalue > 1e-5
    )
    degrees = np.array([degree for _, degree in chain.simulate(20_000, seed=2).at(20_000).degree])
    assert stats.binomtest(int((degrees == 2).sum()), len(degrees), 1 / 2).pvalue > 1e-5


@pytest.mark.parametrize(
    ("count", "oracle"),
    [
        (laws.Counts((1, 0.7), tail=0.7), stats.nbinom(1, 0.3)),
        (laws.Poisson(3.5), stats.poisson(3.5)),
        (laws.NegativeBinomial(4.0, 0.7), stats.nbinom(0.7, 0.7 / 4.7)),
    ],
)
def test_a_count_and_a_uniform_set_cost_what_scipy_says(count, oracle):
    chain = nc.Chain(nc.Schedule.constant(), laws.Attach(count))
    history = chain.simulate(200, seed=1, start=200)
    links, sizes = np.diff(history.track("edges")), history.track("nodes")[:-1]
    probability = oracle.pmf(links) * stats.binom.pmf(links, sizes, 0.5) ** -1 * 0.5**sizes
    assert chain.score(history).bits == pytest.approx(-np.log2(probability))


@pytest.mark.parametrize(
    ("law", "weight"),
    [
        (laws.Preferential(0.8, 0.5), lambda degree, age: (degree + 0.5) ** 0.8),
        (laws.Ageing(0.2), lambda degree, age: 2 ** (-age / 0.2)),
        (laws.Ageing(-7.0), lambda degree, age: 2 ** (age / 7)),
        (
            laws.ByAge((0, 3, 10), (4, 1, 0.5)),
            lambda degree, age: [4, 1, 0.5][(age >= 3) + (age >= 10)],
        ),
        (laws.ByDegree.of(lambda degree: 1 + degree % 2), lambda degree, age: 1 + degree % 2),
    ],
)
def test_one_link_goes_in_proportion_to_its_weight(law, weight):
    """The run is long enough for leaves to be compacted and decaying weights rescaled."""
    chain = nc.Chain(nc.Schedule.of_size(8, 0.5, 0.4), laws.Attach(laws.Fixed(1), law))
    history = chain.simulate(3000, seed=1)
    bits, born, before = chain.score(history).links, {1: 0}, history.at(0)
    for step, after in enumerate(list(history)[1:]):
        for new in set(after) - set(before):
            weights = {node: weight(degree, step - born[node]) for node, degree in before.degree}
            (linked,), born[new] = after[new], step
            assert bits[step] == pytest.approx(
                -np.log2(weights[linked] / sum(weights.values())), abs=1e-9
            )
        before = after


def test_functions_of_the_graph_agree_with_the_compiled_laws():
    def schedule(graph):
        return {"add": 0.45 * (len(graph) < 6), "remove": 0.3 * (len(graph) > 1)}

    by_degree = laws.OfGraph(lambda graph: {node: degree + 1 for node, degree in graph.degree})
    slow = nc.Chain(nc.GraphSchedule(schedule), laws.Attach(laws.Fixed(2), by_degree), by_degree)
    fast = nc.Chain(NODES, laws.Attach(laws.Fixed(2), laws.Preferential()), laws.Preferential())
    history = slow.simulate(300, seed=1)
    assert slow.score(history).bits == pytest.approx(fast.score(history).bits)
    for refused in (lambda: slow.save("never.toml"), slow.process):
        with pytest.raises(nc.ModelError, match="function of the whole graph"):
            refused()


@pytest.mark.parametrize("period", [None, 100])
def test_each_phase_rules_its_own_steps(period):
    sparse = nc.Chain(NODES, COIN, laws.Preferential())
    phased = nc.PhasedChain([PLAIN, sparse], changes=[30], period=period)
    history = phased.simulate(400, seed=1)
    steps = np.arange(1, 401) % (period or 1000)
    expected = np.where(steps < 30, PLAIN.score(history).bits, sparse.score(history).bits)
    assert phased.score(history).bits == pytest.approx(expected)


def test_waits_are_exponential_at_the_rate_of_the_size():
    chain = nc.ErdosRenyiChain([0.5, 0.3, 0], [0, 0.3, 0.4], q=0.8, rate=[1, 2, 4])
    history = chain.simulate(until=3000, seed=1)
    rates = np.array([1, 2, 4])[history.track("nodes")[:-1].astype(int) - 1]
    waits = np.diff(history.times)
    assert 2980 < history.end <= 3000
    assert stats.kstest(waits * rates, "expon").pvalue > 1e-5
    assert chain.score(history).when == pytest.approx(
        -stats.expon.logpdf(waits, scale=1 / rates) / np.log(2)
    )


def test_the_order_of_simultaneous_rows_changes_no_score():
    chain = nc.Chain(
        nc.Schedule.constant(0.3, 0.2, add_edge=0.3, remove_edge=0.1),
        laws.Attach(laws.Poisson(2), laws.Preferential()),
    )
    coarse = chain.simulate(2000, seed=1, start=60).resample(50).net()
    frame = coarse.to_frame()
    kinds = pl.col("event").replace_strict(
        {"remove_edge": 0, "remove_node": 1, "add_node": 2}, default=3
    )
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1).sort(
        "time", kinds, maintain_order=True
    )
    other = nc.History.from_frame(shuffled, kind="events", directed=False, strict=True)
    score = chain.score(other)
    assert not score.is_exact
    assert np.isfinite(score.total)
    assert score.bits == pytest.approx(chain.score(coarse).bits)


def test_a_step_that_the_chain_cannot_make_costs_infinity():
    history = CHAINS["edge_steps"].simulate(200, seed=1)
    edge_steps = (np.diff(history.track("nodes")) == 0) & (np.diff(history.track("edges")) != 0)
    assert np.array_equal(np.isinf(PLAIN.score(history).bits), edge_steps)
    with pytest.raises(nc.ModelError, match="the chain is directed"):
        CHAINS["directed"].score(history)


def test_an_edge_exponent_of_one_is_pairs_that_switch_independently():
    pairs, on, off = 10, 0.3, 0.7
    schedule = nc.Schedule(
        [0], [0], add_edge=on, remove_edge=off, unbounded=True, edge_exponent=1, edge_scale=pairs
    )
    chain = nc.Chain(schedule, COIN)
    history = chain.simulate(2000, seed=1, start=5)
    edges = history.track("edges")
    births, deaths = on * (pairs - edges[:-1]), off * edges[:-1]
    expected = np.where(np.diff(edges) > 0, births, deaths) / (births + deaths)
    assert chain.score(history).step == pytest.approx(-np.log2(expected))
