import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nechain.history.events import CONTACT, EventTable
from nechain.models.adaptive.counting import Counting, CountingProcess
from nechain.models.process import Steps
from nechain.support.errors import ArchiveError

NARROW = Counting(listed=1, mean_weight=8)
NODE = st.integers(0, 4) | st.integers(0, 300)
STEPS = st.lists(st.lists(st.tuples(NODE, NODE), max_size=12), max_size=20)


def as_steps(contacts, stamps=None):
    ends = np.array([pair for step in contacts for pair in step], np.int32).reshape(-1, 2)
    offsets = np.cumsum([0, *map(len, contacts)])
    table = EventTable(offsets, np.full(len(ends), CONTACT, np.uint8), *ends.T)
    return Steps(np.array(range(len(contacts)) if stamps is None else stamps, np.int64), table)


def bits(contacts):
    return 8 * len(CountingProcess(Counting(), directed=True).write(as_steps(contacts)).payload)


@given(STEPS, st.data(), st.sampled_from([Counting(), NARROW]), st.booleans())
def test_steps_come_back_however_they_are_cut_into_calls(contacts, data, settings, directed):
    contacts = [[pair if directed else tuple(sorted(pair)) for pair in step] for step in contacts]
    count, any_stamp = len(contacts), st.integers(0, 40) | st.integers(-(2**63), 2**63 - 1)
    stamps = sorted(data.draw(st.sets(any_stamp, min_size=count, max_size=count)))
    cut = data.draw(st.integers(0, count))
    writer, reader = (CountingProcess(settings, directed=directed) for _ in range(2))
    codes, ends = [], tuple if directed else lambda pair: tuple(sorted(pair))
    for part in (slice(cut), slice(cut, None)):
        given_steps = contacts[part]
        payload, introduced = writer.write(as_steps(given_steps, stamps[part]))
        codes += introduced.tolist()
        back = reader.read(payload, len(given_steps), sum(map(len, given_steps)))
        assert back.stamps.tolist() == stamps[part]
        for index, step in enumerate(given_steps):
            rows = zip(*back.table.between(index, index + 1)[2:], strict=True)
            assert sorted(ends([codes[a], codes[b]]) for a, b in rows) == sorted(step)


@given(st.binary(max_size=40), st.integers(0, 9), st.integers(0, 30), st.integers(0, 60))
def test_any_bytes_give_valid_steps_or_an_error(payload, nodes, step_count, event_count):
    reader = CountingProcess(NARROW, directed=True)
    try:
        table = reader.read(nodes.to_bytes(4, "little") + payload, step_count, event_count).table
    except ArchiveError:
        return
    assert (table.step_count, table.offsets[-1]) == (step_count, event_count)
    assert set(table.source) | set(table.target) <= set(range(nodes))


def test_strangers_cost_about_their_entropy():
    pairs = np.random.default_rng(1).integers(1024, size=(30_000, 1, 2)).tolist()
    assert bits(pairs) / len(pairs) == pytest.approx(20, rel=0.06)


def test_little_is_spent_on_the_order_of_a_set():
    random = np.random.default_rng(2)
    sets = [[(0, node) for node in random.choice(4096, 24, replace=False)] for _ in range(3000)]
    as_sets, in_order = math.log2(math.comb(4096, 24)), 24 * 12
    assert as_sets < bits(sets) / len(sets) < as_sets + (in_order - as_sets) / 3


def test_contacts_that_go_on_and_replies_are_nearly_free():
    pairs = np.random.default_rng(3).integers(500, size=(4000, 2)).tolist()
    alone = bits([[pair] for pair in pairs])
    assert bits([[pair] for pair in pairs for _ in range(4)]) < 1.05 * alone
    assert bits([[way] for pair in pairs for way in (pair, pair[::-1])]) < 1.3 * alone
