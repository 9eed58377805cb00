"""The model of ticks, through its process: round trips, scores, draws and damage."""

from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.history.building.net_changes import LiveGraph
from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    EVENT_NAMES,
    NO_NODE,
    REMOVE_EDGE,
    EventTable,
    joined,
)
from nechain.models.adaptive.ticks.process import TickProcess
from nechain.models.adaptive.ticks.settings import FAST_SAMPLES, FAST_STATES, SAMPLES, STATES
from nechain.models.process import Steps
from nechain.support.errors import ArchiveError

SEEDS = st.integers(0, 2**32)


class Case:
    """A random history in net form, and fresh processes for it."""

    def __init__(self, seed, *, nodes=None, steps=None, rows=None, stateful=None):
        self.random = random = np.random.default_rng(seed)
        self.directed, self.multigraph, self.fast = random.random(3) < [0.5, 0.4, 0.3]
        self.stateful = random.random() < 0.6 if stateful is None else stateful
        nodes, steps = nodes or random.choice([1, 3, 8, 40]), steps or random.integers(1, 40)
        sizes = random.poisson(rows or random.choice([0.7, 4, 30]), steps)
        shares = [2, 1, 8, 5, 2 * random.integers(2)] if self.stateful else [0, 0, 0, 0, 1]
        event = random.choice(5, sizes.sum(), p=np.divide(shares, sum(shares))).astype(np.uint8)
        source, target = random.integers(nodes, size=(2, len(event)), dtype=np.int32)
        target[event < ADD_EDGE] = NO_NODE
        order = np.lexsort((event == CONTACT, np.repeat(np.arange(steps), sizes)))
        table = EventTable(np.append(0, sizes.cumsum()), event[order], source[order], target[order])
        self.interval = int(random.choice([1, 20]))
        gaps = random.choice([1, 20, 20, 20, 40, 10**12], steps)
        self.steps = Steps(gaps.cumsum() - random.choice([0, 500]), self.graph().feed(table).net)

    def graph(self):
        return LiveGraph(directed=bool(self.directed), multigraph=bool(self.multigraph))

    def process(self, learn_until=None):
        presets = (STATES, FAST_STATES) if self.stateful else (SAMPLES, FAST_SAMPLES)
        return TickProcess(
            presets[int(self.fast)],
            directed=self.directed,
            multigraph=self.multigraph,
            stateful=self.stateful,
            interval=self.interval,
            learn_until=learn_until,
        )

    def pieces(self):
        count = len(self.steps.stamps)
        cuts = [0, *sorted(self.random.integers(count + 1, size=3)), count]
        return [
            Steps(self.steps.stamps[first:stop], self.steps.table.between(first, stop))
            for first, stop in pairwise(cuts)
        ]

    def rows(self, table, codes=None):
        ends = np.column_stack([table.source, table.target])
        ends = ends if codes is None else np.append(codes, NO_NODE)[ends]
        ends = ends if self.directed else np.sort(ends)
        return Counter(map(tuple, np.column_stack([table.row_steps(), table.event, ends]).tolist()))

    def assert_valid(self, table):
        """No row contradicts the state before it, and no step undoes itself."""
        fed = self.graph().feed(table)
        assert len(fed.contradictions) == 0
        assert self.rows(fed.net) == self.rows(table)


def step_bits(surprise):
    return surprise.when + surprise.who + surprise.whom


@settings(max_examples=25)
@given(SEEDS)
def test_round_trip_in_pieces(seed):
    case = Case(seed)
    writer, reader, introduced = case.process(), case.process(), []
    for piece in case.pieces():
        coded = writer.write(piece)
        introduced.extend(coded.introduced)
        back = reader.read(coded.payload, len(piece.stamps), len(piece.table.event))
        assert back.stamps.tolist() == piece.stamps.tolist()
        assert case.rows(back.table, np.array(introduced, int)) == case.rows(piece.table)
    assert len(set(introduced)) == len(introduced)


@pytest.mark.parametrize("seed", range(6))
def test_round_trip_of_large_ticks(seed):
    case = Case(seed, nodes=700 if seed % 2 else 60, steps=8, rows=900, stateful=seed < 4)
    coded = case.process().write(case.steps)
    back = case.process().read(coded.payload, 8, len(case.steps.table.event))
    assert case.rows(back.table, coded.introduced) == case.rows(case.steps.table)


def test_stamps_may_span_all_64_bits():
    case, stamps = Case(1, steps=4), np.array([-(2**63), -5, 2**63 - 2, 2**63 - 1])
    coded = case.process().write(Steps(stamps, case.steps.table))
    back = case.process().read(coded.payload, 4, len(case.steps.table.event))
    assert back.stamps.tolist() == stamps.tolist()


@settings(max_examples=25)
@given(SEEDS)
def test_score_is_the_written_size_however_it_is_cut(seed):
    case = Case(seed)
    whole = case.process().score(case.steps)
    size = 8 * len(case.process().write(case.steps).payload)
    assert -8 <= size - step_bits(whole).sum() <= 24
    process, bits = case.process(), []
    for piece in case.pieces():
        bits.extend(step_bits(process.score(piece)))
        saved, process = process.state(), case.process()
        process.restore(saved)
    assert bits == step_bits(whole).tolist()
    sizes = np.diff(case.steps.table.offsets)
    by_step = np.bincount(case.steps.table.row_steps(), whole.event_bits.sum(1), len(sizes))
    np.testing.assert_allclose(by_step[sizes > 0], step_bits(whole)[sizes > 0], atol=1e-3)
    assert whole.event_bits.min(initial=0) > -1e-3


@settings(max_examples=25)
@given(SEEDS)
def test_the_order_of_a_steps_rows_costs_nothing(seed):
    case = Case(seed)
    table = case.steps.table
    phase = np.array([2, 1, 3, 0, 4])[table.event]
    order = np.lexsort((case.random.random(len(phase)), phase, table.row_steps()))
    shuffled = EventTable(table.offsets, *(column[order] for column in table[1:]))
    again = case.process().write(Steps(case.steps.stamps, shuffled))
    assert again.payload == case.process().write(case.steps).payload


@settings(max_examples=25)
@given(SEEDS)
def test_draws_are_valid_and_leave_the_original_alone(seed):
    case = Case(seed)
    process = case.process()
    process.write(case.steps)
    drawn = process.copy().draw(15, seed)
    case.assert_valid(joined([case.steps.table, drawn.table]))
    assert (np.diff(drawn.stamps, prepend=case.steps.stamps[-1]) > 0).all()
    assert case.rows(process.draw(15, seed).table) == case.rows(drawn.table)


@settings(max_examples=25)
@given(SEEDS)
def test_any_bytes_give_an_error_or_valid_steps(seed):
    case = Case(seed)
    payload = bytearray(case.process().write(case.steps).payload)
    counts = len(case.steps.stamps), len(case.steps.table.event)
    for attempt in range(6):
        damaged = payload.copy() if attempt else bytearray(case.random.bytes(len(payload)))
        damaged[-1 - case.random.integers(len(damaged)) // (attempt + 1)] ^= 1 << attempt
        try:
            steps = case.process().read(bytes(damaged), *counts)
        except ArchiveError:
            continue
        assert (len(steps.stamps), len(steps.table.event)) == counts
        assert (steps.stamps[1:] > steps.stamps[:-1]).all()
        case.assert_valid(steps.table)


def test_weights_stop_learning_but_the_past_is_untouched():
    case = Case(3, nodes=12, steps=30, rows=6)
    until = int(case.steps.stamps[14])
    frozen, early = case.process(until), case.process(until)
    bits, free_bits = (
        step_bits(frozen.score(case.steps)),
        step_bits(case.process().score(case.steps)),
    )
    assert bits[:15].tolist() == free_bits[:15].tolist()
    assert bits[15:].sum() != free_bits[15:].sum()
    # The wait that ends after that time is the last thing learnt.
    early.score(Steps(case.steps.stamps[:16], case.steps.table.between(0, 16)))
    for network in frozen._model.networks:
        weights = slice(network.row_weights, network.row_weights + network.weight_count)
        assert (frozen._model.cells[weights] == early._model.cells[weights]).all()


def test_steps_out_of_order_or_of_the_wrong_kind_are_refused():
    states, samples = Case(2, stateful=True, rows=9), Case(2, stateful=False)
    process = states.process()
    process.write(states.steps)
    with pytest.raises(nc.InputError, match="after the one before"):
        process.write(states.steps)
    with pytest.raises(nc.ModelError, match="only contacts"):
        samples.process().write(states.steps)


def test_a_saved_state_with_an_array_cut_short_is_refused():
    case = Case(2, nodes=8, stateful=True, rows=9)
    process = case.process()
    process.write(case.steps)
    saved = process.state()
    for name, array in saved.items():
        with pytest.raises(nc.ModelError, match="saved state"):
            case.process().restore(saved | {name: array[:-1]})


def flickering_pairs(seed, stay, come, pairs=40, steps=1500):
    """Disjoint pairs, each a two-state Markov chain; and the true cost of the steps after 500."""
    random, up, bits = np.random.default_rng(seed), [np.ones(pairs, bool)], []
    for _ in range(steps - 1):
        probability = np.where(up[-1], stay, come)
        up.append(random.random(pairs) < probability)
        bits.append(-np.log2(np.where(up[-1], probability, 1 - probability)).sum())
    return np.array(up), np.sum(bits[500:])


@pytest.mark.parametrize("kind", ["contacts", "events"])
def test_it_nears_the_entropy_of_a_known_source(kind):
    up, true_bits = flickering_pairs(5, stay=0.8, come=0.1)
    time, pair = np.nonzero(up if kind == "contacts" else np.diff(up, axis=0, prepend=False))
    event = (
        CONTACT + 0 * pair
        if kind == "contacts"
        else np.where(up[time, pair], ADD_EDGE, REMOVE_EDGE)
    )
    names = np.array(EVENT_NAMES)[event]
    frame = pl.DataFrame({"time": time, "event": names, "source": 2 * pair, "target": 2 * pair + 1})
    history = nc.History.from_frame(frame, kind=kind, directed=False)
    score = nc.Adaptive().score(history)
    late = history.times[1:] > 500
    assert 0.995 * true_bits < score.bits[late].sum() < 1.03 * true_bits
    excess = (score.bits - score.expected)[late].sum()
    assert abs(excess) < 0.02 * true_bits + 4 * np.sqrt(score.variance[late].sum())
    additions = (event != REMOVE_EDGE)[time > 500].sum()
    assert score.surprise.expected_additions[1:][late].sum() == pytest.approx(additions, rel=0.03)


def test_a_tick_asks_about_its_changes_not_the_whole_graph():
    case, leaves, steps = Case(0, stateful=True), 20_000, 400
    case.directed = case.multigraph = case.fast = False
    everyone, cut = np.arange(leaves + 1), np.random.default_rng(0).permutation(leaves)[:steps] + 1
    event = np.repeat([ADD_NODE, ADD_EDGE, REMOVE_EDGE], [leaves + 1, leaves, steps])
    source = np.concatenate([everyone, np.zeros(leaves + steps)]).astype(np.int32)
    target = np.concatenate([0 * everyone + NO_NODE, everyone[1:], cut]).astype(np.int32)
    offsets = np.append(0, 2 * leaves + 1 + np.arange(steps + 1))
    table = EventTable(offsets, event.astype(np.uint8), source, target)
    process = case.process()
    bits = step_bits(process.score(Steps(np.arange(steps + 1) * case.interval, table)))
    assert process._model.state.watched_count.sum() < 100
    assert bits[200:].mean() < np.log2(leaves) + 1
