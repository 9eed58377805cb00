"""A network's inputs: the logarithms of counts and times, centred on their running means."""

import numpy as np

from nechain.engine.fast_math import log2_vector
from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, Buffer, Vector, broadcast, load, store
from nechain.models.adaptive.ticks.neighbour_sketch import SCALES, distance, popcount
from nechain.models.adaptive.ticks.state import (
    CHANGED,
    COHORT_KEYS,
    COHORTS,
    COUNTED_STEP,
    EXPECTED,
    MOST_INPUTS,
    PAIR,
    QUESTIONS,
    START,
)
from nechain.models.adaptive.ticks.traces import CONSTANT, FLOORS, ITEM_RULE, NODE_RULE, trace_at
from nechain.support.arrays import Record

_SCALE = 0.5
_FLOOR = 0.2
# The means are fixed after so many rows: inputs that drifted would have to be learnt again.
_ROWS_AVERAGED = 1 << 14
_ALL_BUT_CONSTANT = (np.arange(WIDTH) != CONSTANT).astype(np.float32)
# Steps are told apart by so many bits, which a float32 holds exactly.
_STEP_MASK = (1 << 24) - 1


@routine
def describe(
    state: Record,
    cells: Buffer,
    cell: int,
    question: int,
    item: Record,
    first: Record,
    second: Record,
) -> None:
    """Put the inputs for a question about an item, and its two nodes, in the cells from `cell`.

    `state.hints` holds what only the caller knows.
    """
    start, tick = cell, state.tick
    # These come first, since loading a vector has to wait for the scalars stored in it.
    if state.surroundings:
        _neighbourhood_features(state, question, item, first, second)
    if state.cohorts:
        _cohort_features(state, question, item, first, second)
    if state.history:
        store(cells, cell, trace_at(item, ITEM_RULE, tick) + load(ITEM_RULE, FLOORS))
        cell += WIDTH
    if state.ends:
        store(cells, cell, trace_at(first, NODE_RULE, tick) + load(NODE_RULE, FLOORS))
        store(cells, cell + WIDTH, trace_at(second, NODE_RULE, tick) + load(NODE_RULE, FLOORS))
        cell += 2 * WIDTH
    if state.surroundings:
        store(cells, cell, load(state.scratch, 0) + broadcast(_FLOOR))
        cell += WIDTH
    if state.cohorts:
        store(cells, cell, load(state.scratch, WIDTH) + broadcast(_FLOOR))
        cell += WIDTH
    _normalise(state, cells, start, cell, question, state.history)


@inline
def _neighbourhood_features(
    state: Record, question: int, item: Record, first: Record, second: Record
) -> None:
    """Common neighbours, distances between embeddings, and the counts of this tick so far."""
    raw, tick = state.scratch, state.tick
    now = first.partners_now if first.sketched_at == tick else 0
    before = first.partners_before if first.sketched_at == tick else first.partners_now
    recent_partners = first.recent_partners | first.older_partners
    second_now = second.partners_now if second.sketched_at == tick else 0
    second_before = second.partners_before if second.sketched_at == tick else second.partners_now
    if item.kind == START:
        # A node is likely to begin a pair with the neighbours of its partner that it lacks.
        now, before, recent_partners = (
            ~(now | before | recent_partners),
            ~(now | before),
            ~recent_partners,
        )
    raw[0] = popcount(now & second_now)
    raw[1] = popcount(before & second_before)
    raw[2] = popcount((now | before) & (second_now | second_before))
    raw[3] = popcount(recent_partners & (second.recent_partners | second.older_partners))
    for scale in range(SCALES):
        raw[4 + scale] = distance(first, second, scale)
    raw[7] = state.outcome_counts[question, CHANGED]
    raw[8] = state.outcome_counts[question, EXPECTED]
    raw[9] = state.changes
    raw[10] = state.elapsed
    raw[11] = 4 * (first.presence == second.presence)
    if state.stateful:
        raw[12] = abs(first.presence - second.presence)
    else:
        raw[12] = popcount(now) + popcount(second_now)
    for hint in range(3):
        raw[13 + hint] = state.hints[hint]


@inline
def _cohort_features(
    state: Record, question: int, item: Record, first: Record, second: Record
) -> None:
    """The expected and observed changes, so far in this tick, of an item's cohorts.

    A cohort is the items that changed together in an earlier tick. They tend to do so again.
    """
    last, earlier, earliest = int(item.ticks[0]), int(item.ticks[1]), int(item.ticks[2])
    keys, near = state.cohort_keys, 7907 * int(first.presence)
    keys[0] = 16 * last + question
    keys[1] = 16 * last + 15
    keys[2] = 16 * earlier + 15
    keys[3] = 61 * last + 7919 * earlier
    keys[4] = 67 * last + near
    keys[5] = 67 * last + 7907 * int(second.presence)
    keys[6] = 67 * earlier + near
    keys[7] = 67 * earliest + near
    for place in range(COHORT_KEYS):
        cohort = keys[place] = keys[place] & (COHORTS - 1)
        is_current = np.float32(
            state.cohort_counts[cohort, COUNTED_STEP] == state.step & _STEP_MASK
        )
        state.scratch[WIDTH + 2 * place] = state.cohort_counts[cohort, CHANGED] * is_current
        state.scratch[WIDTH + 2 * place + 1] = state.cohort_counts[cohort, EXPECTED] * is_current


@inline
def count_outcome(state: Record, question: int, probability: float, changed: bool) -> None:
    """Count the outcome of the item last described, as a feature for later ones in this tick."""
    state.outcome_counts[question, EXPECTED] += np.float32(probability)
    state.outcome_counts[question, CHANGED] += np.float32(changed)
    for place in range(COHORT_KEYS if state.cohorts else 0):
        cohort = state.cohort_keys[place]
        if state.cohort_counts[cohort, COUNTED_STEP] != state.step & _STEP_MASK:
            state.cohort_counts[cohort, COUNTED_STEP] = state.step & _STEP_MASK
            state.cohort_counts[cohort, EXPECTED] = state.cohort_counts[cohort, CHANGED] = 0
        state.cohort_counts[cohort, EXPECTED] += np.float32(probability)
        state.cohort_counts[cohort, CHANGED] += np.float32(changed)


@inline
def describe_stream(state: Record, cells: Buffer, cell: int, number: int, size: float) -> None:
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
    raw[13] = state.watched_count[PAIR]
    raw[14] = state.watched_count[START]
    raw[15] = state.node_count
    store(cells, cell, load(raw, 0) + broadcast(_FLOOR))
    _normalise(state, cells, cell, cell + WIDTH, QUESTIONS + number, False)


@inline
def _normalise(
    state: Record, cells: Buffer, start: int, stop: int, network: int, has_constant: bool
) -> None:
    """Turn a row of positive numbers into inputs."""
    to_centre = network * MOST_INPUTS - start
    is_averaging = state.centred[network] < _ROWS_AVERAGED and not state.frozen
    state.centred[network] += is_averaging
    for cell in range(start, stop, WIDTH):
        mean = load(state.centres, cell + to_centre)
        deviation: Vector = log2_vector(load(cells, cell)) - mean
        if is_averaging:
            change = deviation * broadcast(1.0 / state.centred[network])
            if has_constant and cell == start:
                change = change * load(_ALL_BUT_CONSTANT, 0)
            store(state.centres, cell + to_centre, mean + change)
            deviation = deviation - change
        store(cells, cell, deviation * broadcast(_SCALE))
