"""A selection: the set of a step's sources, or of one source's targets, once its size is known.

One node is a single choice among the listed nodes and the escapes. Several are settled in a fixed
order, so that nothing is spent on their order: first the new nodes; then a flag for each listed
node; then, by turns, flags for nodes that the picks so far support, and one pick from the pool.
"""

import numpy as np

from nechain.engine.channel import Channel, observes
from nechain.engine.decisions import by_weight
from nechain.engine.jit import inline, routine
from nechain.models.adaptive.messages.baskets import best_supported, clear_queue, spread_support
from nechain.models.adaptive.messages.batch import Batch, new_code, pop_wanted, wants_new
from nechain.models.adaptive.messages.candidates import weigh_candidates
from nechain.models.adaptive.messages.layout import CHOICE, MOST_EXCLUDED, NONE, TARGET, Memory
from nechain.models.adaptive.messages.members import is_member
from nechain.models.adaptive.messages.pool import learn_from_pick, pick_from_pool, renew_pool
from nechain.models.adaptive.messages.recording import introduce, note_selection
from nechain.models.adaptive.network import learn
from nechain.support.arrays import Record, Records

_NEW_ROW, _POOL_ROW = range(2)  # Counted from the end of the list.


@routine
def select(
    channel: Channel, memory: Memory, batch: Batch, role: int, source: int, picks: Records
) -> int:
    """Fill `picks`, and return how many there are: fewer only if a draw ran out of nodes."""
    state, nodes, size = memory.state, memory.nodes, len(picks)
    rows = weigh_candidates(memory, role, source, size)
    network, known = memory.networks[CHOICE + role], int(state.node_count)
    chances = memory.cells[network.scores : network.scores + rows]
    state.pick_count = state.remaining = size
    state.cursor, state.misses, state.excluded_count = known, 0, 0
    clear_queue(state)
    # `row` walks the list, from NONE for new nodes. `left` is the chance of what comes after it.
    row, left, is_renewed = NONE, 1.0 - np.float64(chances[state.listed]), False
    while state.remaining > 0:
        bits, number, is_picked = channel.state.bits, NONE, True
        odds = 1.0
        if size == 1 and row == NONE:
            row = by_weight(channel, chances, rows, _wanted_row(batch, state, nodes))
            if row < state.listed:
                number = int(state.candidates[row])
            elif row == state.listed + _POOL_ROW:
                picks[0].bits = channel.state.bits - bits
                for row in range(state.listed):
                    _settle(state, nodes, int(state.candidates[row]))
                row = int(state.listed)
                continue
        else:
            if row == NONE:
                odds = np.float64(chances[state.listed]) / max(left, 1e-6)
            elif row < state.listed:
                number = int(state.candidates[row])
                left -= np.float64(chances[row])
                odds = np.float64(chances[row]) / max(left, 1e-6)
            elif state.misses < state.patience and state.excluded_count < MOST_EXCLUDED - 1:
                number = best_supported(state, nodes)
            if row >= state.listed and number == NONE:
                if not is_renewed:
                    renew_pool(memory, role)
                    is_renewed = True
                wanted = _next_wanted(batch, state, nodes)
                number, state.misses = pick_from_pool(channel, state, memory.pools[role], wanted), 0
                if number == NONE:
                    break
            elif state.remaining < known - state.excluded_count + (row == NONE):
                is_wanted = wants_new(batch)
                if number != NONE:
                    is_wanted = nodes[number].wanted_in == state.selection
                odds *= state.remaining
                is_picked = is_member(channel, memory, role, source, number, odds, is_wanted)
            if row < state.listed and not (row == NONE and is_picked):
                row += 1
        if number != NONE:
            _settle(state, nodes, number)
        if is_picked:
            pick = picks[size - state.remaining]
            pick.number = number if number != NONE else _introduce(channel, memory, batch)
            pick.bits = channel.state.bits - bits
            state.remaining -= 1
            if role == TARGET and state.remaining > 0 and number != NONE and state.baskets:
                spread_support(memory, number)
    count = size - int(state.remaining)
    learn_from_selection(memory, role, rows, known, picks[:count])
    return count


@inline
def _wanted_row(batch: Batch, state: Record, nodes: Records) -> int:
    if batch.progress.wanted_count == 0 or wants_new(batch):
        return int(state.listed + _NEW_ROW)
    node = nodes[batch.wanted[0]]
    return int(node.row if node.listed_in == state.selection else state.listed + _POOL_ROW)


@inline
def _next_wanted(batch: Batch, state: Record, nodes: Records) -> int:
    while batch.progress.wanted_count > 0:
        number = pop_wanted(batch.progress, batch.wanted)
        if nodes[number].settled_in != state.selection:
            return number
    return NONE


@inline
def _settle(state: Record, nodes: Records, number: int) -> None:
    """Rule a node out of the rest of the selection."""
    nodes[number].settled_in = state.selection
    if number < state.cursor:
        state.excluded[state.excluded_count] = number
        state.excluded_count += 1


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
