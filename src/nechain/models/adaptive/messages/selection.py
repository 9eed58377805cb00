"""A selection: the set of a step's sources, or of one source's targets, once its size is known.

One node is a single choice among the listed nodes and the escapes. Several are coded in a fixed
order, so that no bits are spent on their order: first the new nodes; then a flag for each listed
node; then, by turns, flags for nodes that the choices so far support, and one choice from the pool.
"""

import numpy as np

from nechain.engine.channel import Channel, observes
from nechain.engine.decisions import by_weight
from nechain.engine.jit import inline, routine
from nechain.engine.simd import Buffer
from nechain.models.adaptive.messages.batch import MessageBatch, new_code, pop_wanted, wants_new
from nechain.models.adaptive.messages.candidates import is_member, weigh_candidates
from nechain.models.adaptive.messages.pool import choose_from_pool, learn_from_choice, renew_pool
from nechain.models.adaptive.messages.recipient_sets import (
    best_supported,
    clear_queue,
    spread_support,
)
from nechain.models.adaptive.messages.recording import introduce, note_selection
from nechain.models.adaptive.messages.state import CHOICE, MOST_EXCLUDED, NONE, TARGET, MessageModel
from nechain.models.adaptive.parts.network import learn
from nechain.support.arrays import Record, Records

_NEW_ROW, _POOL_ROW = range(2)  # Counted from the end of the list.


@routine
def select(
    channel: Channel,
    model: MessageModel,
    batch: MessageBatch,
    role: int,
    source: int,
    choices: Records,
) -> int:
    """Fill `choices`, and return how many there are: fewer only if a draw ran out of nodes."""
    state, size = model.state, len(choices)
    rows = weigh_candidates(model, role, source, size)
    probabilities = model.cells[model.networks[CHOICE + role].scores :][:rows]
    state.role, state.source, state.known = role, source, state.node_count
    state.set_size = state.remaining = size
    state.cursor, state.misses, state.excluded_count = state.known, 0, 0
    clear_queue(state)
    if size == 1:
        _choose_one(channel, model, batch, probabilities, choices)
    else:
        _ask_new_and_listed(channel, model, batch, probabilities, choices)
    if state.remaining > 0:
        _choose_unlisted(channel, model, batch, choices)
    count = size - int(state.remaining)
    learn_from_selection(model, role, rows, state.known, choices[:count])
    return count


@inline
def _choose_one(
    channel: Channel,
    model: MessageModel,
    batch: MessageBatch,
    probabilities: Buffer,
    choices: Records,
) -> None:
    state, bits = model.state, channel.state.bits
    row = state.listed + _NEW_ROW
    if batch.progress.wanted_count > 0 and not wants_new(batch):
        node = model.nodes[batch.wanted[0]]
        row = node.row if node.listed_in == state.selection else state.listed + _POOL_ROW
    row = by_weight(channel, probabilities, len(probabilities), row)
    if row == state.listed + _POOL_ROW:
        for listed in range(state.listed):
            state.excluded[listed] = state.candidates[listed]
        state.excluded_count = state.listed
    else:
        number = state.candidates[row] if row < state.listed else NONE
        _take(channel, model, batch, choices, number, bits)


@inline
def _ask_new_and_listed(
    channel: Channel,
    model: MessageModel,
    batch: MessageBatch,
    probabilities: Buffer,
    choices: Records,
) -> None:
    """A flag for each row, whose prior odds are its probability over that of the later rows."""
    state = model.state
    new = np.float64(probabilities[state.listed + _NEW_ROW])
    later = 1.0 - new
    while state.remaining > 0 and _ask(channel, model, batch, choices, NONE, _odds(new, later)):
        pass
    for row in range(state.listed):
        if state.remaining == 0:
            break
        probability = np.float64(probabilities[row])
        later -= probability
        _ask(channel, model, batch, choices, state.candidates[row], _odds(probability, later))


@inline
def _odds(probability: float, rest: float) -> float:
    return probability / max(rest, 1e-6)


@inline
def _choose_unlisted(
    channel: Channel, model: MessageModel, batch: MessageBatch, choices: Records
) -> None:
    state, nodes = model.state, model.nodes
    renew_pool(model, state.role)
    while state.remaining > 0:
        number = NONE
        if state.misses < state.patience and state.excluded_count < MOST_EXCLUDED:
            number = best_supported(state, nodes)
        if number != NONE:
            _ask(channel, model, batch, choices, number, 1.0)
            continue
        bits, wanted = channel.state.bits, _next_wanted(batch, state, nodes)
        number, state.misses = choose_from_pool(channel, state, model.pools[state.role], wanted), 0
        if number == NONE:
            return
        _take(channel, model, batch, choices, number, bits)


@routine
def _ask(
    channel: Channel,
    model: MessageModel,
    batch: MessageBatch,
    choices: Records,
    number: int,
    odds: float,
) -> bool:
    """Decide whether a node, or for NONE one more new node, is chosen."""
    state, bits, is_chosen = model.state, channel.state.bits, True
    others = state.known - state.excluded_count - (number != NONE)
    if state.remaining <= others:
        is_wanted = wants_new(batch)
        if number != NONE:
            is_wanted = model.nodes[number].wanted_in == state.selection
        is_chosen = is_member(channel, model, number, odds * state.remaining, is_wanted)
    if number != NONE:
        model.nodes[number].settled_in = state.selection
        state.excluded[state.excluded_count] = number
        state.excluded_count += 1
    if is_chosen:
        _take(channel, model, batch, choices, number, bits)
    return is_chosen


@routine
def _take(
    channel: Channel,
    model: MessageModel,
    batch: MessageBatch,
    choices: Records,
    number: int,
    bits_before: float,
) -> None:
    """Add a node to the choices, or for NONE a new one."""
    state = model.state
    choice = choices[len(choices) - state.remaining]
    choice.number = number if number != NONE else _introduce(channel, model, batch)
    choice.bits = channel.state.bits - bits_before
    state.remaining -= 1
    if state.role == TARGET and state.remaining > 0 and number != NONE and state.sets_consulted:
        spread_support(model, number)


@inline
def _next_wanted(batch: MessageBatch, state: Record, nodes: Records) -> int:
    while batch.progress.wanted_count > 0:
        number = pop_wanted(batch.progress, batch.wanted)
        if nodes[number].settled_in != state.selection:
            return number
    return NONE


@inline
def _introduce(channel: Channel, model: MessageModel, batch: MessageBatch) -> int:
    if not observes(channel):
        return introduce(model, int(model.state.next_code))
    code = new_code(pop_wanted(batch.progress, batch.wanted))
    number = introduce(model, code)
    batch.by_code[code].number = number + 1
    return number


@routine
def learn_from_selection(
    model: MessageModel, role: int, rows: int, known: int, choices: Records
) -> None:
    """Train on the choices of the selection just scored. `known` nodes were known before it."""
    state, network, size = model.state, model.networks[CHOICE + role], len(choices)
    errors = model.cells[network.errors : network.errors + rows]
    weight = np.float32(1) / np.sqrt(np.float32(size))
    if size > 1:
        for row in range(rows):
            errors[row] /= weight
    new = unlisted = 0
    for index in range(size):
        number = int(choices[index].number)
        if number >= known:
            errors[state.listed + _NEW_ROW] -= weight
            new += 1
        elif model.nodes[number].listed_in == state.selection:
            errors[model.nodes[number].row] -= weight
        else:
            errors[state.listed + _POOL_ROW] -= weight
            unlisted += 1
            if state.negative_samples:
                learn_from_choice(model, role, number)
    learn(network, model.cells, rows)
    note_selection(state, role, size, new, unlisted)
