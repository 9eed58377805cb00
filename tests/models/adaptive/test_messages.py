import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import nechain as nc
from nechain.history.events import CONTACT, EventTable
from nechain.models.adaptive.messages.process import MessageProcess
from nechain.models.adaptive.messages.settings import FAST, Effort, MessageSettings
from nechain.models.adaptive.model import Adaptive
from nechain.models.process import Steps
from nechain.support.errors import ArchiveError, ModelError

# Lists so short that small examples reach the pool and the recipient sets.
NARROW = MessageSettings(coding=Effort(1, 1, 1), predicting=Effort(2, 2, 2), patience=2)
SETTINGS = [MessageSettings(), FAST, NARROW]


def as_steps(contacts, stamps=None):
    """Steps from a list of each step's (source, target) pairs."""
    pairs = np.array([pair for step in contacts for pair in step], np.int32).reshape(-1, 2)
    offsets = np.cumsum([0, *map(len, contacts)])
    table = EventTable(offsets, np.full(len(pairs), CONTACT, np.uint8), *pairs.T.copy())
    return Steps(np.arange(len(contacts)) if stamps is None else np.array(stamps, np.int64), table)


def as_lists(steps, codes, directed):
    pairs = np.column_stack([codes[steps.table.source], codes[steps.table.target]])
    pairs = pairs if directed else np.sort(pairs)
    return [sorted(step.tolist()) for step in np.split(pairs, steps.table.offsets[1:-1])]


def part(steps, first, stop):
    return Steps(steps.stamps[first:stop], steps.table.between(first, stop))


def busy_stream(seed, step_count=300, nodes=200):
    """Popular and rare nodes, single contacts and large sets."""
    random = np.random.default_rng(seed)
    contacts = []
    for size in random.choice([0, 1, 1, 1, 2, 5, 40], step_count):
        sources = random.choice(random.integers(nodes, size=3), size)
        contacts.append(list(zip(sources, (nodes * random.random(size) ** 3), strict=True)))
    return as_steps(contacts, np.cumsum(random.integers(1, 5000, step_count)))


def assert_round_trip(steps, settings, directed, cuts):
    writer = MessageProcess(settings, directed=directed, day=24, learn_until=900_000)
    reader = writer.copy()
    introduced = np.zeros(0, np.int32)
    edges = sorted({0, len(steps.stamps), *(cut % (len(steps.stamps) + 1) for cut in cuts)})
    for first, stop in itertools.pairwise(edges):
        given_part = part(steps, first, stop)
        coded = writer.write(given_part)
        introduced = np.append(introduced, coded.introduced)
        decoded = reader.read(coded.payload, stop - first, len(given_part.table.event))
        assert decoded.stamps.tolist() == given_part.stamps.tolist()
        expected = as_lists(given_part, np.arange(100_000), directed)
        assert as_lists(decoded, introduced, directed) == expected
        reader = reader.copy()


@st.composite
def streams(draw):
    node = st.integers(0, draw(st.sampled_from([1, 5, 40])))
    contacts = draw(st.lists(st.lists(st.tuples(node, node), max_size=25), max_size=20))
    stamp = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 100)
    stamps = draw(st.sets(stamp, min_size=len(contacts), max_size=len(contacts)))
    return as_steps(contacts, sorted(stamps))


@given(streams(), st.sampled_from(SETTINGS), st.booleans(), st.lists(st.integers(0, 20)))
def test_any_stream_comes_back(steps, settings, directed, cuts):
    assert_round_trip(steps, settings, directed, cuts)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("directed", [True, False])
def test_a_busy_stream_comes_back(settings, directed):
    assert_round_trip(busy_stream(1, 600, 2000), settings, directed, [7, 100, 101, 450])


def test_many_empty_steps_come_back():
    stamps = np.cumsum(np.random.default_rng(0).integers(1, 2**40, 20_000))
    assert_round_trip(as_steps([[]] * len(stamps), stamps), FAST, True, [])


def test_a_hub_comes_back():
    star = [(0, leaf) for leaf in range(1, 20_000)]
    assert_round_trip(as_steps([star, star[::2], [pair[::-1] for pair in star]]), FAST, True, [])


@pytest.mark.parametrize("settings", SETTINGS)
def test_cuts_and_saved_state_change_no_score(settings):
    steps = busy_stream(2)
    whole = MessageProcess(settings, directed=True, learn_until=400_000).score(steps)
    process, pieces = MessageProcess(settings, directed=True, learn_until=400_000), []
    for first in range(0, 300, 23):
        pieces.append(process.score(part(steps, first, min(first + 23, 300))))
        state, process = (
            process.state(),
            MessageProcess(settings, directed=True, learn_until=400_000),
        )
        process.restore(state)
    for field, values in whole._asdict().items():
        assert np.array_equal(values, np.concatenate([getattr(piece, field) for piece in pieces]))


def test_score_is_the_written_length_plus_the_naming_of_new_nodes():
    steps = busy_stream(3)
    surprise = MessageProcess(MessageSettings(), directed=True).score(steps)
    coded = MessageProcess(MessageSettings(), directed=True).write(steps)
    naming = np.log2(1 + np.arange(len(coded.introduced))).sum()
    by_step = surprise.when + surprise.who + surprise.whom
    assert by_step.sum() - naming == pytest.approx(8 * len(coded.payload) - 64, abs=16)
    by_row = np.bincount(steps.table.row_steps(), surprise.event_bits.sum(axis=1), len(by_step))
    has_rows = np.diff(steps.table.offsets) > 0
    assert by_row[has_rows] == pytest.approx(by_step[has_rows])


@pytest.mark.parametrize("directed", [True, False])
def test_the_order_of_simultaneous_contacts_changes_nothing(directed):
    steps = busy_stream(4)
    table = steps.table
    order = np.lexsort((np.random.default_rng(4).random(len(table.event)), table.row_steps()))
    ends = table.source[order], table.target[order]
    shuffled = EventTable(table.offsets, table.event, *(ends if directed else ends[::-1]))
    first, second = (
        MessageProcess(MessageSettings(), directed=directed).write(Steps(steps.stamps, rows))
        for rows in (table, shuffled)
    )
    assert first.payload == second.payload


@pytest.mark.parametrize("settings", SETTINGS)
def test_any_bytes_give_valid_steps_or_an_archive_error(settings):
    steps, random, refused = busy_stream(5, 60), np.random.default_rng(5), 0
    payload = MessageProcess(settings, directed=True).write(steps).payload
    for trial in range(150):
        damaged = bytearray(random.bytes(trial) if trial % 3 == 0 else payload)
        if damaged:
            damaged[random.integers(len(damaged))] ^= 1 << random.integers(8)
        reader = MessageProcess(settings, directed=True)
        try:
            decoded = reader.read(bytes(damaged), 60, len(steps.table.event))
        except ArchiveError:
            refused += 1
        else:
            assert decoded.table.offsets[-1] == len(steps.table.event)
            assert (decoded.stamps[1:] > decoded.stamps[:-1]).all()
    assert refused > 100


def test_a_state_that_does_not_fit_is_refused():
    process = MessageProcess(MessageSettings(), directed=True)
    process.score(busy_stream(8, 20))
    state = process.state()
    with pytest.raises(ModelError, match="other settings"):
        MessageProcess(FAST, directed=True).restore(state)
    with pytest.raises(ModelError, match="incomplete"):
        process.restore(state | {"nodes": state["nodes"][:-1]})


def test_sizes_past_their_limits_are_refused():
    wide = MessageSettings(coding=Effort(partners=10**9))
    with pytest.raises(ModelError, match="partners"):
        Adaptive(stream="messages", messages=wide).process(directed=True)
    with pytest.raises(ModelError, match="unknown feature 'luck'"):
        MessageSettings(node_features=("luck",) * 8)


def step_probability(process, stamp, contacts, known):
    """The probability of a step's contacts given its time, less the naming of new nodes."""
    surprise = process.copy().score(as_steps([contacts], [stamp]))
    new = len({node for pair in contacts for node in pair if node >= known})
    return 2 ** -(surprise.who[0] + surprise.whom[0] - np.log2(known + 1 + np.arange(new)).sum())


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_probabilities_of_all_steps_sum_to_one_and_match_the_draws(settings):
    random, nodes, draws = np.random.default_rng(6), 4, 400
    past = [
        [(source, target) for target in random.choice(nodes, random.integers(1, 3), replace=False)]
        for source in random.choice(nodes, 6000, p=[0.7, 0.1, 0.1, 0.1])
    ]
    process = MessageProcess(settings, directed=True)
    process.score(as_steps(past))
    probabilities = {
        step: step_probability(process, len(past), step, nodes)
        for source in range(nodes + 1)
        for size in (1, 2)
        for step in itertools.combinations([(source, other) for other in range(nodes + 1)], size)
    }
    # The rest belongs to larger steps, and to flags that leave too few nodes to pick from.
    assert 0.85 < sum(probabilities.values()) <= 1
    drawn = Counter(
        tuple(map(tuple, as_lists(process.copy().draw(1, seed), np.arange(99), True)[0]))
        for seed in range(draws)
    )
    for step, probability in probabilities.items():
        assert binomtest(drawn[step], draws, probability).pvalue > 1e-6


def test_drawing_goes_on_with_the_callers_codes_and_times():
    process = MessageProcess(MessageSettings(), directed=True)
    process.score(as_steps([[(10, 30), (10, 30)], [(30, 10)]] * 2000, 7 * np.arange(4000)))
    drawn = process.copy().draw(4, seed=1)
    assert drawn.stamps.tolist() == [28_000, 28_007, 28_014, 28_021]
    assert as_lists(drawn, np.arange(99), True) == [[[10, 30], [10, 30]], [[30, 10]]] * 2


def test_references_copied_from_another_paper_cost_little():
    random = np.random.default_rng(7)
    papers = [random.choice(3000, 12, replace=False) for _ in range(600)]
    copies = [papers[index] for index in random.permutation(600)]
    contacts = [
        [(3000 + paper, cited) for cited in row] for paper, row in enumerate(papers + copies)
    ]
    bits = MessageProcess(MessageSettings(), directed=True).score(as_steps(contacts)).whom
    assert bits[900:].mean() < bits[300:600].mean() / 3


def test_a_stream_with_enough_pairs_to_be_fetched_ahead_is_read_as_written():
    ends = np.random.default_rng(1).integers(0, 50_000, (2, 150_000))
    frame = pl.DataFrame({"time": np.arange(150_000), "source": ends[0], "target": ends[1]})
    history = nc.History.from_frame(frame, kind="contacts", directed=True)
    assert nc.decompress(nc.compress(history, verify=False)) == history
