import numpy as np
import polars as pl
import pytest

import nechain as nc
from benchmarks import planted_events as planted
from nechain.inference.explanation.logit import choice_bits, fit_logit
from nechain.models.relational.choices import Choices
from nechain.models.relational.risk_sets import Sampling
from nechain.models.relational.sequence import event_sequence
from tests.models.relational.reference import rows_of, target_statistics

WHOLE = Sampling(10**6)


def choices_of(history, end="target", sampling=WHOLE, seed=0):
    sequence = event_sequence(history, 0)
    return Choices.of(
        end, sequence, sequence.time_scales(), sequence.interactions(), sampling, seed
    )


def risk_sets(choices):
    table = choices.risk_sets
    for position, start, stop in zip(
        table.positions, table.offsets, table.offsets[1:], strict=False
    ):
        yield choices.sequence.events[position], table.nodes[start:stop], table.values[start:stop]


@pytest.mark.parametrize("seed", range(3))
def test_statistics_equal_those_worked_out_from_the_whole_past(seed):
    history = planted.answered(seed, nodes=9, events=60)
    choices, rows = choices_of(history), rows_of(history)
    names = [effect.name for effect in choices.effects.values()]
    scales = choices.sequence.time_scales()
    assert len(choices.risk_sets.positions) > 60
    for event, nodes, values in risk_sets(choices):
        past = [row for row in rows if row[0] < event.time]
        assert nodes[0] == event.target
        assert sorted(nodes) == sorted({node for row in past for node in row[1:]} - {event.source})
        for node, row in zip(nodes, values, strict=True):
            expected = target_statistics(past, event.source, node, event.time, scales)
            found = [row[names.index(name)] for name in expected]
            assert found == pytest.approx(list(expected.values()), abs=1e-4)


def test_a_pair_that_was_tied_before_a_step_is_not_at_risk_in_it():
    history = planted.switching(1, nodes=8, steps=30, on=0.2)
    graphs, labels = list(history), history.labels.to_list()
    for event, nodes, _ in risk_sets(choices_of(history)):
        before = graphs[int(event.time) - 1]
        assert not any(before.has_edge(labels[event.source], labels[node]) for node in nodes)


def test_the_sides_of_a_bipartite_network_have_their_own_risk_sets():
    rng = np.random.default_rng(0)
    history = planted.contacts(range(900), rng.integers(50, size=900), rng.integers(50, 120, 900))
    for end, is_target in (("source", False), ("target", True)):
        nodes = choices_of(history, end, Sampling(16)).risk_sets.nodes
        assert set(history.labels.gather(nodes) >= 50) == {is_target}


def test_weights_and_types_reach_the_pair_s_statistics():
    frame = pl.DataFrame(
        {
            "time": [0, 0, 1, 2, 3],
            "source": ["a", "c", "a", "a", "a"],
            "target": ["b", "b", "b", "b", "b"],
            "weight": [2.0, 9.0, 4.0, -20.0, 1.0],
            "edge_type": ["x", "y", "y", "x", "y"],
        }
    )
    frame = frame.vstack(frame[1].with_columns(source=pl.lit("b"), target=pl.lit("c")))
    choices = choices_of(nc.History.from_frame(frame, kind="contacts", directed=True))
    names = [effect.name for effect in choices.effects.values()]
    chosen = choices.risk_sets.values[choices.risk_sets.offsets[:-1]]

    def column(name):
        return chosen[:, names.index(name)]

    assert column("pair weight") == pytest.approx([np.log(3), np.log(7), -np.log(15)])
    assert np.expm1(column("pair in this type count")) == pytest.approx([0, 1, 1])
    assert np.expm1(column("target in this type count")) == pytest.approx([1, 1, 2])


@pytest.mark.parametrize("end", ["source", "target"])
def test_sampled_weights_add_up_to_the_size_of_the_risk_set(end):
    history = planted.closing(0, nodes=200, events=1500)
    sampled = choices_of(history, end, Sampling(32, for_bits=True)).risk_sets
    whole = choices_of(history, end).risk_sets
    sizes = np.diff(whole.offsets)[np.isin(whole.positions, sampled.positions)]
    ratios = np.add.reduceat(np.exp(sampled.log_weights), sampled.offsets[:-1]) / sizes
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(len(ratios))


def test_sampled_risk_sets_give_the_estimates_and_the_bits_of_whole_ones():
    history = planted.closing(2, nodes=200, events=1500)

    def design(*options):
        return choices_of(history, "target", *options).design([]).restricted(["closure"])

    whole = fit_logit(design())
    estimates = np.array([fit_logit(design(Sampling(32), seed)).estimates for seed in range(8)])
    assert (np.abs(estimates.mean(axis=0) - whole.estimates) < whole.errors()).all()
    exact = choice_bits(design(), whole.coefficients).mean()
    sampled = choice_bits(design(Sampling(96, for_bits=True)), whole.coefficients).mean()
    assert sampled == pytest.approx(exact, abs=0.03)


def test_contacts_sampled_by_two_clocks_are_ties():
    # One pair is seen every 20 s, and a stray clock adds a step in between.
    times = [*range(0, 2000, 20), 1010]
    history = planted.contacts(times, [1] * 100 + [3], [2] * 100 + [4], directed=False)
    sequence = event_sequence(history, 0)
    assert sequence.structure.lasting
    assert len(sequence.interactions()) == 2
