"""Every law is a distribution, and its four channels agree."""

from collections import Counter
from itertools import chain as chained
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from nechain import Chain, ErdosRenyiChain, History, Schedule, compress, decompress, laws
from nechain.history.content import Stored
from nechain.history.events import joined as joined_tables
from nechain.models.chain import transitions as kinds
from nechain.models.chain.scoring import candidate_bits
from nechain.models.chain.simulation import Simulation
from nechain.models.chain.transitions import Transitions, joined
from nechain.models.process import Steps
from tests.models.chain.examples import CHAINS, VERSION_2_CHAINS

EVERY = CHAINS | VERSION_2_CHAINS
every_chain = pytest.mark.parametrize("chain", EVERY.values(), ids=EVERY)


def subsets(items):
    return list(chained.from_iterable(combinations(items, k) for k in range(len(items) + 1)))


def canonical(kind, first, second, links, directed):
    if kind >= kinds.ADD_EDGE and not directed:
        first, second = sorted((first, second))
    second = second if kind >= kinds.ADD_EDGE else len(links)
    return kind, first if kind else 0, second, tuple(sorted(links, reverse=True))


def successors(chain, history):
    """Every transition that makes sense in the last graph, whether or not the chain allows it."""
    graph = history.at(history.end)
    nodes = [label - 1 for label in graph]
    edges = {(u - 1, v - 1) for u, v in graph.edges()}
    edges |= set() if chain.directed else {(v, u) for u, v in edges}
    newcomers = [history.nodes]
    if chain.returning:
        newcomers += [code for code in range(history.nodes) if code not in nodes]
    inward = subsets([~node for node in nodes]) if chain.directed else [()]
    found = [(kinds.SAME, 0, 0, ())] + [(kinds.REMOVE_NODE, node, 0, ()) for node in nodes]
    for code, sent, received in product(newcomers, subsets(nodes), inward):
        found.append((kinds.ADD_NODE, code, 0, sent + received))
    for pair in product(nodes, nodes):
        found += [(kinds.REMOVE_EDGE, *pair, ())] if pair in edges else []
        found += [(kinds.ADD_EDGE, *pair, ())] if chain.multigraph or pair not in edges else []
    return sorted({canonical(*transition, chain.directed) for transition in found})


def as_transitions(rows):
    kind, first, second, links = zip(*rows, strict=True)
    flat = np.array(list(chained.from_iterable(links)), np.int32)
    return Transitions(
        np.array(kind, np.uint8), np.array(first, np.int32), np.array(second, np.int32), flat
    )


def as_rows(transitions, directed):
    links = np.split(transitions.links, transitions.link_offsets()[1:-1])
    columns = transitions.kind.tolist(), transitions.first.tolist(), transitions.second.tolist()
    return [
        canonical(*row, more.tolist(), directed) for *row, more in zip(*columns, links, strict=True)
    ]


@every_chain
@pytest.mark.parametrize("seed", range(4))
def test_successors_sum_to_one_and_are_drawn_as_scored(chain, seed):
    simulation = Simulation(chain, seed=seed)
    history = simulation.history(12 + 5 * seed)
    rows, past = successors(chain, history), [history.content.opening, history.content.transitions]
    made = np.arange(len(history.times) + len(rows)) < len(history.times)
    probabilities = (
        2.0 ** -candidate_bits(chain, joined([*past, as_transitions(rows)]), made)[~made]
    )
    assert probabilities.sum() == pytest.approx(1, abs=1e-9)

    draws = 6000
    drawn = Counter(as_rows(simulation.alternatives(draws), chain.directed))
    counts = np.array([drawn[row] for row in rows])
    assert counts.sum() == draws
    tails = np.minimum(
        stats.binom.cdf(counts, draws, probabilities),
        stats.binom.sf(counts - 1, draws, probabilities),
    )
    assert tails.min() > 1e-6 / len(rows)


@every_chain
def test_parts_add_up_and_bits_lie_near_what_was_expected(chain):
    score = chain.score(chain.simulate(20_000, seed=1))
    assert score.step + score.node + score.links == pytest.approx(score.bits, abs=1e-7)
    assert abs(score.total - score.expected.sum()) < 5 * np.sqrt(score.variance.sum())


@every_chain
def test_a_history_scores_the_same_from_its_table(chain):
    history = chain.simulate(3000, seed=2, start=4)
    shape = {"directed": chain.directed, "multigraph": chain.multigraph}
    rebuilt = History.from_frame(history.to_frame(), kind="events", strict=True, **shape)
    assert rebuilt == history
    assert chain.score(rebuilt).bits == pytest.approx(chain.score(history).bits)


def test_an_archive_names_the_likelier_end_of_an_edge():
    chain = Chain(
        Schedule.constant(0.3, add_edge=0.5, remove_edge=0.2),
        laws.Attach(laws.Fixed(2)),
        new_edge=laws.NewEdge(source=laws.Ageing(1.0)),
        edge_removal=laws.Preferential(6.0),
    )
    history = chain.simulate(2000, seed=1, start=30)
    stored = compress(history)
    assert decompress(stored) == history
    # The likelier of two routes costs at most a bit more than both. The start graph is extra.
    assert 8 * len(stored) - chain.score(history).total < 2000 + 8 * 300


def test_a_graph_large_enough_to_be_fetched_ahead_is_written_as_scored():
    schedule = Schedule.constant(0.4, 0.2, add_edge=0.3, remove_edge=0.1)
    chain = Chain(schedule, laws.Attach(laws.Poisson(2), laws.Preferential()), directed=True)
    history = chain.simulate(200_000, seed=1)
    stored = compress(history)
    assert decompress(stored) == history
    assert 0 < 8 * len(stored) - chain.score(history).total < 8 * 300


def test_a_dense_set_among_many_nodes_is_read_as_written():
    chain = ErdosRenyiChain(Schedule.of_size(200, 0.6, 0.2), q=0.5)
    history = chain.simulate(600, seed=1)
    stored = compress(history)
    assert decompress(stored) == history
    assert 8 * len(stored) - chain.score(history).total < 8 * 200


@pytest.mark.parametrize("name", EVERY)
def test_reading_returns_what_was_written_in_any_pieces(name):
    chain = EVERY[name]
    history = chain.simulate(5000, seed=3, start=3)
    writer, reader, pieces, size = chain.process(), chain.process(), [], 0
    for first, stop in [(0, 1), (1, 1), (1, 40), (40, 5001)]:
        table = history.table.between(first, stop)
        coded = writer.write(Steps(history.times[first:stop], table))
        pieces.append(reader.read(coded.payload, stop - first, len(table.event)))
        size += len(coded.payload)
    times = np.concatenate([piece.stamps for piece in pieces])
    content = Stored(joined_tables([piece.table for piece in pieces]), times, history.labels)
    assert History(content, "events", chain.directed, chain.multigraph) == history
    # The coder names one route to a transition; an edge step or links drawn in turn have several.
    routes = 0.6 * 5000 if chain.has_edge_steps or name == "barabasi_albert" else 0
    assert 0 <= 8 * size - chain.score(history).total < 8 * 80 + routes
