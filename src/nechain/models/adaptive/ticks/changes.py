"""The events of a node or a pair that changes, and the counts and gaps of a tick.

Minor decisions use adaptive counts, with P(yes) = (yeses + 0.1) / (flags + 0.2) in each context.
"""

import numpy as np

from nechain.engine.channel import DRAW, Channel, observes
from nechain.engine.decisions import flag, raw_bits
from nechain.engine.jit import inline, routine
from nechain.engine.simd import Buffer
from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT, REMOVE_EDGE, REMOVE_NODE
from nechain.models.adaptive.parts.numbers import decayed_maximum, learnt_number
from nechain.models.adaptive.ticks.features import describe_stream
from nechain.models.adaptive.ticks.graph import settle_pair, toggle_presence
from nechain.models.adaptive.ticks.state import EVENT_TYPES, SILENT_QUEUE, WHOLE_GAP, TickModel
from nechain.models.adaptive.ticks.traces import HEAT
from nechain.support.arrays import Record, Records

# Where each family of contexts begins.
LEAP, NEGATIVE, ODD, EMPTY, SILENT = range(5)
REMOVES, LENGTH, EVENT_TYPE = 8, 32, 288
_LONGEST_AMOUNT = 31
_PRIOR, _LONGEST_MEMORY = 0.1, 65536.0

_FIRST_CONTACT_TYPE = 2
# The context of a type of event: the pair's last types and its edges; or, for a new pair, which of
# its nodes is more often a source.
_KNOWN_CONTEXTS, _LEANINGS = 64, 17
_MOST_COPIES = 2**31 - 1


@routine
def counted_flag(channel: Channel, state: Record, context: int, observed: bool) -> bool:
    """Yes or no, by how often each has come in this context."""
    yes, seen = state.contexts[context, 0], state.contexts[context, 1]
    # A draw keeps to the outcomes that have been seen.
    prior = 0.0 if channel.state.mode == DRAW and seen > 0 else _PRIOR
    outcome = flag(channel, (yes + prior) / (seen + 2 * prior), observed)
    if not state.frozen:
        kept = 0.5 if seen >= _LONGEST_MEMORY else 1.0
        state.contexts[context, 0] = yes * kept + outcome
        state.contexts[context, 1] = seen * kept + 1.0
    return outcome


@routine
def counted_amount(channel: Channel, state: Record, family: int, observed: int) -> int:
    """A number from 1 up, in an Elias gamma code. Each of eight families has its own contexts."""
    place, contexts = 0, LENGTH + family * (_LONGEST_AMOUNT + 1)
    while place < _LONGEST_AMOUNT and counted_flag(
        channel, state, contexts + place, observed >> place > 1
    ):
        place += 1
    if place == 0:
        return 1
    return (1 << place) | raw_bits(channel, place, observed & ((1 << place) - 1))


@routine
def tick_number(
    channel: Channel,
    state: Record,
    network: Record,
    cells: Buffer,
    number: int,
    size: float,
    observed: int,
) -> int:
    """One of a tick's numbers, such as its gap. `size` is that of the pool being counted."""
    describe_stream(state, cells, network.context, number, size)
    outcome = learnt_number(channel, network, cells, state.latest_numbers[number], observed)
    # A draw stays within what has been seen, or one wild number would lead to wilder ones.
    if channel.state.mode == DRAW:
        outcome = min(outcome, state.largest_numbers[number])
    elif state.step > 1 or (state.step == 1 and number >= WHOLE_GAP):
        largest = state.largest_numbers[number]
        largest = decayed_maximum(largest, state.step) if number >= WHOLE_GAP else largest
        state.largest_numbers[number] = max(largest, outcome)
    if state.step == 0:
        return outcome  # The first stamp is no gap.
    for scale in range(3):
        usual = np.float64(state.usual_numbers[number, scale])
        share = 1.0 / (1 << 3 * scale)
        state.usual_numbers[number, scale] = max(usual + share * (outcome - usual), 1e-6)
    return outcome


@routine
def add_row(channel: Channel, model: TickModel, event: int, source: int, target: int) -> None:
    """Count a row, and write it down unless it was given."""
    state = model.state
    state.counts[(event == REMOVE_NODE) + (event == REMOVE_EDGE)] += 1.0
    if not observes(channel):
        row = model.rows[state.row_count]
        row.event, row.source, row.target = event, source, target
    state.row_count += 1


@routine
def share_bits(rows: Records, first: int, who: float, whom: float) -> None:
    """Share some bits evenly among a linked list of rows."""
    count, row = 0, first
    while row:
        count, row = count + 1, int(rows[row].next)
    while first:
        rows[first].who, rows[first].whom = who / count, whom / count
        first = int(rows[first].next)


@routine
def change_presence(channel: Channel, model: TickModel, index: int, is_new: bool) -> None:
    """A node leaves or arrives. It arrives *silently*, without a row, if a contact brings it."""
    state, item = model.state, model.items[index]
    number = int(item.ends[0])
    state.budget -= 1
    state.changes += 1
    if not item.up and counted_flag(channel, state, SILENT + is_new, item.rows == 0):
        model.nodes[number].silent, model.nodes[number].has_contact = True, False
        model.queues[SILENT_QUEUE, state.silent_count] = number
        state.silent_count += 1
    else:
        add_row(channel, model, REMOVE_NODE if item.up else ADD_NODE, number, 0)
    toggle_presence(model, index)


@routine
def change_pair(channel: Channel, model: TickModel, index: int) -> None:
    """Decide how many edges come or go, and how many contacts there are, in each direction."""
    state, item = model.state, model.items[index]
    first, second = model.nodes[item.ends[0]], model.nodes[item.ends[1]]
    _count_given_rows(state, model.rows, item)
    sides = 1 + (state.directed and item.ends[0] != item.ends[1])
    context, event_types, gained = _type_context(item, first, second, sides), 0, False
    # A draw makes no contacts in a history of states that has had none.
    only_edges = channel.state.mode == DRAW and state.stateful and not state.contacts
    last_type = (0 if only_edges else _FIRST_CONTACT_TYPE) + sides - 1
    for event_type in range(0 if state.stateful else _FIRST_CONTACT_TYPE, last_type + 1):
        side, observed = event_type & 1, state.amounts[event_type]
        if side >= sides:
            continue
        is_forced = event_types == 0 and event_type == last_type
        flag_context = EVENT_TYPE + (context * EVENT_TYPES + event_type) * 2 + (event_types > 0)
        if not is_forced and not counted_flag(channel, state, flag_context, observed != 0):
            continue
        event_types |= 1 << event_type
        amount = _amount(channel, state, item, event_type, observed)
        event = (
            CONTACT
            if event_type >= _FIRST_CONTACT_TYPE
            else ADD_EDGE
            if amount > 0
            else REMOVE_EDGE
        )
        # An undirected pair has its earlier node first.
        sender = side if state.directed else 1
        source, target = int(item.ends[sender]), int(item.ends[1 - sender])
        for _ in range(abs(amount)):
            add_row(channel, model, event, source, target)
        if event_type < _FIRST_CONTACT_TYPE:
            item.copies[side] += amount
        if item.event_types == 0:
            model.nodes[source].sent += 1
        gained |= amount > 0
    is_contact = event_types >> _FIRST_CONTACT_TYPE > 0 and state.budget >= 0
    state.contacts |= is_contact
    first.has_contact |= is_contact
    second.has_contact |= is_contact
    item.event_types, state.owes_contact = event_types, False
    state.changes += 1
    state.loops |= item.ends[0] == item.ends[1]
    settle_pair(model, index, gained)
    state.momentum += np.float64(item.traces[HEAT])


@inline
def _count_given_rows(state: Record, rows: Records, item: Record) -> None:
    for event_type in range(EVENT_TYPES):
        state.amounts[event_type] = 0
    link = int(item.rows)
    while link:
        row = rows[link]
        event_type = _FIRST_CONTACT_TYPE * (row.event == CONTACT) + (
            state.directed and row.source < row.target
        )
        state.amounts[event_type] += -1 if row.event == REMOVE_EDGE else 1
        link = int(row.next)


@inline
def _type_context(item: Record, first: Record, second: Record, sides: int) -> int:
    if item.event_types > 0:
        return int(int(item.event_types) * 4 + (item.copies[0] > 0) * 2 + (item.copies[1] > 0))
    if sides == 1:
        return 0
    # Each node's share of pairs that began with it as the source. `known` counts this one too.
    leaning = (first.sent + 0.5) / first.known - (second.sent + 0.5) / second.known
    return _KNOWN_CONTEXTS + int(min(max(8.5 + 16.0 * leaning, 0.0), _LEANINGS - 1.0))


@inline
def _amount(channel: Channel, state: Record, item: Record, event_type: int, observed: int) -> int:
    """The signed number of events of one type, kept within the step's budget."""
    copies = int(item.copies[event_type]) if event_type < _FIRST_CONTACT_TYPE else 0
    removes, size = copies > 0, 1
    if state.multigraph and removes:
        removes = counted_flag(channel, state, REMOVES + min(copies, 8), observed < 0)
    if event_type >= _FIRST_CONTACT_TYPE or (state.multigraph and not (removes and copies == 1)):
        family = 2 if event_type >= _FIRST_CONTACT_TYPE else int(removes)
        size = counted_amount(channel, state, family, abs(observed))
    size = min(size, copies if removes else _MOST_COPIES - copies, max(state.budget, 0))
    # An amount that is cut down to nothing overdraws the budget, which ends the step.
    state.budget -= max(size, 1)
    return -size if removes else size
