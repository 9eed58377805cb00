import numpy as np

from nechain.engine import channel as channels
from nechain.engine.decisions import by_weight
from nechain.engine.jit import kernel
from nechain.models.adaptive.parts import pairs
from nechain.models.adaptive.parts.network import (
    Architecture,
    Learning,
    build_networks,
    forward_context,
    learn,
    learnt_flag,
    row_start,
    softmax_rows,
)
from nechain.models.adaptive.parts.numbers import BUCKETS, NUMBER_HEADS, learnt_number


@kernel
def put_then_find(table, first, second, number):
    before = pairs.find_pair(table, first, second)
    pairs.put_pair(table, first, second, number)
    return before


def test_pair_table_agrees_with_a_dict():
    table, known = pairs.empty_pairs(), {}
    nodes = [*range(30), 2**31 - 1]
    for number, pair in enumerate(np.random.default_rng(2).choice(nodes, (2000, 2)).tolist()):
        table = pairs.with_room_for(table, len(known) + 1)
        assert put_then_find(table, *pair, number) == known.get(tuple(pair), pairs.ABSENT)
        known[tuple(pair)] = number


@kernel
def code_examples(channel, networks, cells, latest, inputs, outcomes):
    chooser, flagger, counter = networks[0], networks[1], networks[2]
    for index in range(len(inputs)):
        for row in range(inputs.shape[1]):
            cells[row_start(chooser, row)] = cells[flagger.rows + row] = inputs[index, row]
        forward_context(chooser, cells)
        forward_context(flagger, cells)
        outcome = outcomes[index]
        softmax_rows(chooser, cells, inputs.shape[1])
        outcome[0] = by_weight(channel, cells[chooser.scores :], inputs.shape[1], outcome[0])
        cells[chooser.errors + outcome[0]] -= np.float32(1)
        learn(chooser, cells, inputs.shape[1])
        outcome[1] = learnt_flag(channel, flagger, cells, outcome[1] == 1)
        cells[counter.context] = inputs[index, 0]
        outcome[2] = learnt_number(channel, counter, cells, latest, outcome[2])


def run(channel, inputs, outcomes):
    learning = Learning()
    architectures = [Architecture(learning, 0, 1, 5), Architecture(learning, 0, 5, 1)]
    networks, cells = build_networks(
        [*architectures, Architecture(learning, 1, heads=NUMBER_HEADS)]
    )
    code_examples(channel, networks, cells, np.zeros(BUCKETS, np.int64), inputs, outcomes)
    return channel


def test_networks_learn_curved_rules_and_decode_what_they_wrote():
    inputs = np.random.default_rng(3).normal(size=(20_000, 5))
    rules = [abs(inputs).argmin(1), inputs[:, 0] * inputs[:, 1] > 0, 86_400 * (inputs[:, 0] > 0)]
    outcomes = np.column_stack(rules)
    outcomes[:64, 2] = [2**place - 1 for place in range(64)]
    payload = channels.payload(run(channels.writing(), inputs, outcomes))
    assert 8 * len(payload) / len(inputs) < 1  # Without the inputs, 4.3 bits.
    decoded = np.zeros_like(outcomes)
    run(channels.reading(payload), inputs, decoded)
    assert (decoded == outcomes).all()
