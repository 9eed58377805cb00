"""A selection: the set of a step's sources, or of one source's targets, once its size is known.

One node is a single choice among the listed nodes and the escapes. Several are settled in a fixed
order, so that nothing is spent on their order: first the new nodes; then a flag for each listed
node; then, by turns, flags for nodes that the picks so far support, and one pick from the pool.
"""

import numpy as np

from nechain.engine.channel import Channel, observes
from nechain.engine.decisions import by_weight
from nechain.engine.jit import inline, routine
from nechain.engine.simd import Buffer
from nechain.models.adaptive.messages.batch import Batch, new_code, pop_wanted, wants_new
from nechain.models.adaptive.messages.candidates import is_member, weigh_candidates
from nechain.models.adaptive.messages.pool import learn_from_pick, pick_from_pool, renew_pool
from nechain.models.adaptive.messages.recipient_sets import (
    best_supported,
    clear_queue,
    spread_support,
)
from nechain.models.adaptive.messages.recording import introduce, note_selection
from nechain.models.adaptive.messages.state import CHOICE, MOST_EXCLUDED, NONE, TARGET, Memory
from nechain.models.adaptive.parts.network import learn
from nechain.support.arrays import Record, Records

_NEW_ROW, _POOL_ROW = range(2)  # Counted from the end of the list.


@routine
def select(
    channel: Channel, memory: Memory, batch: Batch, role: int, source: int, picks: Records
) -> int:
    """Fill `picks`, and return how many there are: fewer only if a draw ran out of nodes."""
    state, size = memory.state, len(picks)
    rows = weigh_candidates(memory, role, source, size)
    chances = memory.cells[memory.networks[CHOICE + role].scores :][:rows]
    state.role, state.source, state.known = role, source, state.node_count
    state.pick_count = state.remaining = size
    state.cursor, state.misses, state.excluded_count = state.known, 0, 0
    clear_queue(state)
    if size == 1:
        _choose_one(channel, memory, batch, chances, picks)
    else:
        _ask_new_and_listed(channel, memory, batch, chances, picks)
    if state.remaining > 0:
        _pick_unlisted(channel, memory, batch, picks)
    count = size - int(state.remaining)
    learn_from_selection(memory, role, rows, state.known, picks[:count])
    return count


@inline
def _choose_one(
    channel: Channel, memory: Memory, batch: Batch, chances: Buffer, picks: Records
) -> None:
    state, bits = memory.state, channel.state.bits
    row = state.listed + _NEW_ROW
    if batch.progress.wanted_count > 0 and not wants_new(batch):
        node = memory.nodes[batch.wanted[0]]
        row = node.row if node.listed_in == state.selection else state.listed + _POOL_ROW
    row = by_weight(channel, chances, len(chances), row)
    if row == state.listed + _POOL_ROW:
        for listed in range(state.listed):
            state.excluded[listed] = state.candidates[listed]
        state.excluded_count = state.listed
    else:
        number = state.candidates[row] if row < state.listed else NONE
        _take(channel, memory, batch, picks, number, bits)


@inline
def _ask_new_and_listed(
    channel: Channel, memory: Memory, batch: Batch, chances: Buffer, picks: Records
) -> None:
    """The first guess at each one's odds is its chance over that of all that comes after it."""
    state = memory.state
    new = np.float64(chances[state.listed + _NEW_ROW])
    later = 1.0 - new
    while state.remaining > 0 and _ask(channel, memory, batch, picks, NONE, _odds(new, later)):
        pass
    for row in range(state.listed):
        if state.remaining == 0:
            break
        chance = np.float64(chances[row])
        later -= chance
        _ask(channel, memory, batch, picks, state.candidates[row], _odds(chance, later))


@inline
def _odds(chance: float, rest: float) -> float:
    return chance / max(rest, 1e-6)


@inline
def _pick_unlisted(channel: Channel, memory: Memory, batch: Batch, picks: Records) -> None:
    state, nodes = memory.state, memory.nodes
    renew_pool(memory, state.role)
    while state.remaining > 0:
        number = NONE
        if state.misses < state.patience and state.excluded_count < MOST_EXCLUDED:
            number = best_supported(state, nodes)
        if number != NONE:
            _ask(channel, memory, batch, picks, number, 1.0)
            continue
        bits, wanted = channel.state.bits, _next_wanted(batch, state, nodes)
        number, state.misses = pick_from_pool(channel, state, memory.pools[state.role], wanted), 0
        if number == NONE:
            return
        _take(channel, memory, batch, picks, number, bits)


@routine
def _ask(
    channel: Channel, memory: Memory, batch: Batch, picks: Records, number: int, odds: float
) -> bool:
    """Settle whether a node is picked, or, for NONE, one more new node."""
    state, bits, is_picked = memory.state, channel.state.bits, True
    others = state.known - state.excluded_count - (number != NONE)
    if state.remaining <= others:
        is_wanted = wants_new(batch)
        if number != NONE:
            is_wanted = memory.nodes[number].wanted_in == state.selection
        is_picked = is_member(channel, memory, number, odds * state.remaining, is_wanted)
    if number != NONE:
        memory.nodes[number].settled_in = state.selection
        state.excluded[state.excluded_count] = number
        state.excluded_count += 1
    if is_picked:
        _take(channel, memory, batch, picks, number, bits)
    return is_picked


@routine
def _take(
    channel: Channel, memory: Memory, batch: Batch, picks: Records, number: int, bits_before: float
) -> None:
    """Pick a node, or, for NONE, a new one."""
    state = memory.state
    pick = picks[len(picks) - state.remaining]
    pick.number = number if number != NONE else _introduce(channel, memory, batch)
    pick.bits = channel.state.bits - bits_before
    state.remaining -= 1
    if state.role == TARGET and state.remaining > 0 and number != NONE and state.baskets:
        spread_support(memory, number)


@inline
def _next_wanted(batch: Batch, state: Record, nodes: Records) -> int:
    while batch.progress.wanted_count > 0:
        number = pop_wanted(batch.progress, batch.wanted)
        if nodes[number].settled_in != state.selection:
            return number
    return NONE


@inline
def _introduce(channel: Channel, memory: Memory, batch: Batch) -> int:
    if not observes(channel):
        return introduce(memory, int(memory.state.next_code))
    code = new_code(pop_wanted(batch.progress, batch.wanted))
    number = introduce(memory, code)
    batch.guests[code].number = number + 1
    return number


@routine
def learn_from_selection(memory: Memory, role: int, rows: int, known: int, picks: Records) -> None:
    """Teach the networks the picks of the selection just weighed, when `known` nodes were."""
    state, network, size = memory.state, memory.networks[CHOICE + role], len(picks)
    errors = memory.cells[network.errors : network.errors + rows]
    weight = np.float32(1) / np.sqrt(np.float32(size))
    if size > 1:
        for row in range(rows):
            errors[row] /= weight
    new = unlisted = 0
    for index in range(size):
        number = int(picks[index].number)
        if number >= known:
            errors[state.listed + _NEW_ROW] -= weight
            new += 1
        elif memory.nodes[number].listed_in == state.selection:
            errors[memory.nodes[number].row] -= weight
        else:
            errors[state.listed + _POOL_ROW] -= weight
            unlisted += 1
            if state.decoys:
                learn_from_pick(memory, role, number)
    learn(network, memory.cells, rows)
    note_selection(state, role, size, new, unlisted)
