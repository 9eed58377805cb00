"""The kernel of prediction: the chance of a contact, from the contacts strictly before its time.

It uses the same traces, lists and networks as coding, with one difference. A coder may use what it
has already said of a step, and a prediction may not; so here the networks learn a step's sources
and targets from the state before it, and only then is the step recorded.
"""

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.lanes import WIDTH, Cells, load, spread, store
from nechain.engine.sum_tree import weight_of
from nechain.models.adaptive.messages.kernel.candidates import focus_on, weigh_candidates
from nechain.models.adaptive.messages.kernel.layout import CHOICE, NONE, SOURCE, TARGET, Memory
from nechain.models.adaptive.messages.kernel.pool import renew_pool
from nechain.models.adaptive.messages.kernel.recording import (
    find_half,
    introduce,
    note_gap,
    pass_time,
    record_contact,
)
from nechain.models.adaptive.messages.kernel.selection import learn_from_selection
from nechain.support.arrays import Record, Records

# A step's contacts are distinct and sorted by source. Gaps are in stamps since the step before.
LESSON = np.dtype([("gap", np.int64), ("end", np.int64), ("queries_end", np.int64)])
CONTACT = np.dtype([("ends", np.int32, (2,)), ("copies", np.int64)])
# A number past the nodes seen so far is an unseen node.
# All unseen nodes together are a new node, whose chance is shared among so many `names`.
QUERY = np.dtype(
    [("gap", np.int64), ("ends", np.int64, (2,)), ("names", np.float64), ("chance", np.float64)]
)
_SLOWEST_AVERAGING = 1 / 2048


@kernel
def foresee(
    memory: Memory,
    averaged: Cells,
    lessons: Records,
    contacts: Records,
    queries: Records,
    picks: Records,
    first_role: int,
    last_role: int,
) -> None:
    """For each lesson but the first, answer the queries up to its step, then learn the step.

    Queries use the `averaged` weights, and change nothing. A step with a gap of zero is not there.
    """
    state, networks, _, nodes, pairs, pair_table, pools, log = memory
    steady = Memory(state, networks, averaged, nodes, pairs, pair_table, pools, log)
    for index in range(1, len(lessons)):
        before, lesson = lessons[index - 1], lessons[index]
        first = before.queries_end
        for last in range(first, lesson.queries_end):
            if last + 1 == lesson.queries_end or queries[last + 1].gap != queries[first].gap:
                _answer(steady, queries[first : last + 1], first_role, last_role)
                first = last + 1
        if lesson.gap > 0:
            note_gap(state, networks, lesson.gap)
            pass_time(state, lesson.gap)
            _learn_step(memory, contacts[before.end : lesson.end], picks)
            _record_step(memory, contacts[before.end : lesson.end])
            for role in range(2):
                _renew(memory, role)
                _average(state, networks[CHOICE + role], memory.cells, averaged)


@routine
def _answer(memory: Memory, queries: Records, first_role: int, last_role: int) -> None:
    """Answer queries for one time, which are sorted by source."""
    state = memory.state
    pulse, seconds, in_week = load(state.pulse, 0), state.seconds, state.in_week
    pass_time(state, queries[0].gap)
    for role in range(first_role, last_role + 1):
        weighed_for, pooled = NONE, 0.0
        for index in range(len(queries)):
            query = queries[index]
            source = min(query.ends[SOURCE], state.node_count) if role else state.last_source
            if source != weighed_for:
                _weigh(memory, role, source)
                weighed_for, pooled = source, memory.pools[role, 1]
                for row in range(state.listed):
                    pooled -= weight_of(memory.pools[role], state.candidates[row])
            query.chance *= _chance(memory, role, query.ends[role], pooled, query.names)
    store(state.pulse, 0, pulse)
    state.seconds, state.in_week = seconds, in_week


@routine
def _weigh(memory: Memory, role: int, source: int) -> int:
    focus_on(memory.state, memory.nodes[source], memory.pairs)
    return weigh_candidates(memory, role, source, 1)


@inline
def _chance(memory: Memory, role: int, number: int, pooled: float, names: float) -> float:
    state, chances = memory.state, memory.cells[memory.networks[CHOICE + role].scores :]
    if number >= state.node_count:
        return float(np.float64(chances[state.listed]) / names)
    if memory.nodes[number].listed_in == state.selection:
        return float(chances[memory.nodes[number].row])
    share = weight_of(memory.pools[role], number) / pooled
    return float(np.float64(chances[state.listed + 1]) * share)


@inline
def _learn_step(memory: Memory, contacts: Records, picks: Records) -> None:
    state = memory.state
    before = noted = load(state.pulse, 0)
    for role in range(2):
        count = 0
        for index in range(len(contacts)):
            source, is_final = contacts[index].ends[SOURCE], index + 1 == len(contacts)
            ends_group = is_final or contacts[index + 1].ends[SOURCE] != source
            picks[count].number = contacts[index].ends[role]
            count += role == TARGET or ends_group
            if ends_group if role == TARGET else is_final:
                store(state.pulse, 0, before)
                rows = _weigh(
                    memory, role, min(source, state.node_count) if role else state.last_source
                )
                store(state.pulse, 0, noted)
                learn_from_selection(memory, role, rows, state.node_count, picks[:count])
                noted, count = load(state.pulse, 0), 0


@inline
def _record_step(memory: Memory, contacts: Records) -> None:
    for index in range(len(contacts)):
        source, target = contacts[index].ends[SOURCE], contacts[index].ends[TARGET]
        while memory.state.node_count <= max(source, target):
            introduce(memory, memory.state.node_count)
        half = find_half(memory.pair_table, source, target)
        record_contact(memory, source, target, half, contacts[index].copies)
    memory.state.steps += 1


@inline
def _renew(memory: Memory, role: int) -> None:
    """Renew the pool now, so that no query has to."""
    state = memory.state
    state.unlisted = state.most_recent
    for _ in range(min(state.recent_listed[role], state.node_count)):
        state.unlisted = memory.nodes[state.unlisted].older
    renew_pool(memory, role)


@inline
def _average(state: Record, network: Record, cells: Cells, averaged: Cells) -> None:
    """Let the averaged weights follow the learner's, over about the last eighth of the steps."""
    if not network.frozen:
        rate = spread(max(8.0 / (state.steps + 7), _SLOWEST_AVERAGING))
        for cell in range(network.row_weights, network.row_weights + network.weight_count, WIDTH):
            mean = load(averaged, cell)
            store(averaged, cell, mean + rate * (load(cells, cell) - mean))
