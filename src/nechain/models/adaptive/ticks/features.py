"""A network's inputs: logarithms of what is remembered, less their running means."""

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.engine.lanes import WIDTH, Cells, Lanes, load, spread, store
from nechain.engine.rough import log2_lanes
from nechain.models.adaptive.ticks.memory import (
    CONSTANT,
    FLOORS,
    ITEM_LANES,
    NODE_LANES,
    recall,
    set_size,
)
from nechain.models.adaptive.ticks.world import (
    ASKED,
    CHANGED,
    COHORTS,
    EXPECTED,
    QUESTIONS,
    TALLIED_STEP,
)
from nechain.support.arrays import Record

SCALE = 0.5
_LONGEST_MEAN = 4096
_ALL_CENTRED = np.ones(WIDTH, np.float32)
_ALL_BUT_CONSTANT = (np.arange(WIDTH) != CONSTANT).astype(np.float32)
_SURROUNDING_FLOORS = np.array([0.3] * 4 + [0.2] * 6 + [0.25] * 6, np.float32)
_PULSE_FLOORS = np.full(WIDTH, 0.25, np.float32)
# Steps are told apart by so many bits, which a float32 holds exactly.
_STEP_MASK = (1 << 24) - 1


@routine
def describe(
    state: Record,
    cells: Cells,
    cell: int,
    question: int,
    item: Record,
    first: Record,
    second: Record,
    hint: int,
) -> None:
    """Put the inputs for a question about an item, and its two nodes, in the cells from `cell`."""
    centre, share = question * 4 * WIDTH, _next_share(state, question)
    if state.history:
        raw = recall(item, ITEM_LANES, state.tick) + load(ITEM_LANES, FLOORS)
        store(cells, cell, _centred(state, centre, raw, share * load(_ALL_BUT_CONSTANT, 0)))
        cell += WIDTH
    if state.first_end:
        raw = recall(first, NODE_LANES, state.tick) + load(NODE_LANES, FLOORS)
        store(cells, cell, _centred(state, centre + WIDTH, raw, share))
        cell += WIDTH
    if state.second_end:
        raw = recall(second, NODE_LANES, state.tick) + load(NODE_LANES, FLOORS)
        store(cells, cell, _centred(state, centre + 2 * WIDTH, raw, share))
        cell += WIDTH
    if state.surroundings:
        _survey(state, question, item, first, second, hint)
        raw = load(state.scratch, 0) + load(_SURROUNDING_FLOORS, 0)
        store(cells, cell, _centred(state, centre + 3 * WIDTH, raw, share))


@inline
def _survey(
    state: Record, question: int, item: Record, first: Record, second: Record, hint: int
) -> None:
    """Common partners, how the item's cohorts and its question have fared, and the tick."""
    raw, tick = state.scratch, state.tick
    first_now = first.company if first.met == tick else 0
    second_now = second.company if second.met == tick else 0
    first_before = first.earlier_company if first.met == tick else first.company
    second_before = second.earlier_company if second.met == tick else second.company
    raw[0] = set_size(first_now & second_now)
    raw[1] = set_size(first_before & second_before)
    raw[2] = set_size((first_now | first_before) & (second_now | second_before))
    raw[3] = set_size((first.lately | first.formerly) & (second.lately | second.formerly))
    for depth in range(2):
        cohort = (item.cohorts[depth] + question) % COHORTS
        is_current = np.float32(state.cohorts[cohort, TALLIED_STEP] == state.step & _STEP_MASK)
        raw[4 + 2 * depth] = state.cohorts[cohort, CHANGED] * is_current
        raw[5 + 2 * depth] = state.cohorts[cohort, EXPECTED] * is_current
    raw[8] = state.tallies[question, CHANGED]
    raw[9] = state.tallies[question, EXPECTED]
    raw[10] = state.changes
    raw[11] = state.last_changes
    raw[12] = state.elapsed
    raw[13] = hint
    raw[14] = item.ends[0] == item.ends[1]
    raw[15] = state.typical_changes


@inline
def tally(state: Record, question: int, item: Record, chance: float, changed: bool) -> None:
    """Count an answer, for the items that are asked after it in this tick."""
    state.tallies[question, ASKED] += np.float32(1)
    state.tallies[question, EXPECTED] += np.float32(chance)
    state.tallies[question, CHANGED] += np.float32(changed)
    for depth in range(2):
        cohort = (item.cohorts[depth] + question) % COHORTS
        if state.cohorts[cohort, TALLIED_STEP] != state.step & _STEP_MASK:
            state.cohorts[cohort, TALLIED_STEP] = state.step & _STEP_MASK
            state.cohorts[cohort, EXPECTED] = state.cohorts[cohort, CHANGED] = 0
        state.cohorts[cohort, EXPECTED] += np.float32(chance)
        state.cohorts[cohort, CHANGED] += np.float32(changed)


@inline
def describe_pulse(state: Record, cells: Cells, cell: int, number: int, size: float) -> None:
    """Put the inputs for one of a tick's numbers in the cells from `cell`."""
    raw = state.scratch
    for scale in range(3):
        raw[scale] = state.usual_numbers[number, scale]
        raw[3 + scale] = state.averages[0, scale + 1]
    raw[6] = state.averages[1, 1]
    raw[7] = state.changes
    raw[8] = state.changes == 0
    raw[9] = state.last_changes
    raw[10] = state.elapsed
    raw[11] = size
    raw[12] = state.momentum
    raw[13] = state.watched_count[1]
    raw[14] = state.watched_count[2]
    raw[15] = state.node_count
    share = _next_share(state, QUESTIONS + number)
    inputs = load(raw, 0) + load(_PULSE_FLOORS, 0)
    store(cells, cell, _centred(state, (QUESTIONS + number) * 4 * WIDTH, inputs, share))


@inline
def _next_share(state: Record, network: int) -> Lanes:
    """The share that the next inputs get in a network's running means."""
    if state.frozen:
        return spread(0.0)
    state.centred[network] = min(state.centred[network] + 1, _LONGEST_MEAN)
    return spread(1.0 / state.centred[network])


@inline
def _centred(state: Record, centre: int, raw: Lanes, share: Lanes) -> Lanes:
    mean = load(state.centres, centre)
    deviation = log2_lanes(raw) - mean
    store(state.centres, centre, mean + share * deviation)
    return deviation * spread(SCALE)
