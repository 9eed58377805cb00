"""The counting model's law of a step, as decisions put to a channel that writes or reads.

A step is its gap in time; whether each contact of the step before goes on; and then its other
contacts, as a set of sources and a set of targets for each.
"""

from typing import Any

from numpy.typing import NDArray

from nechain.engine.channel import WRITE, Channel, is_exhausted
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.subsets import sort_front
from nechain.engine.tallies import NUMBER_TALLIES, tallied_flag, tallied_number
from nechain.models.adaptive.counting import layout
from nechain.models.adaptive.counting.layout import RUNS, SOURCE, TARGET, Batch, Memory
from nechain.models.adaptive.counting.selection import halve_weights, select
from nechain.support.arrays import Codes, Ints

TARGET_BITS = 32
_TARGET_MASK = (1 << TARGET_BITS) - 1
_WORK_A_CALL = 1 << 18


@kernel
def code_steps(channel: Channel, memory: Memory, batch: Batch, step: int) -> int:
    """Go on from a step, and return the one to go on from after letting Python in."""
    state, is_given = memory.state, channel.state.mode == WRITE
    pause = state.events_left - step - _WORK_A_CALL
    while step < len(batch.gaps) and state.events_left - step > pause and not channel.state.failed:
        pairs = batch.pairs[batch.ends[step] : batch.ends[step + 1] if is_given else 0]
        pairs = pairs[: _count_copies(pairs, batch.copies)]
        batch.gaps[step] = _gap(channel, memory, batch.gaps[step])
        _ask_last_contacts(channel, memory, batch, pairs)
        _other_contacts(channel, memory, batch, pairs)
        for role in range(2):
            if memory.pools[role, 1] > state.most_weight:
                halve_weights(memory.pools[role])
        step += 1
        if not is_given:
            batch.ends[step] = state.contact_count
        channel.state.failed |= is_exhausted(channel)
    return step


@inline
def _count_copies(pairs: NDArray[Any], copies: Codes) -> int:
    """Put a step's distinct pairs first, in rising order, and return how many there are."""
    if len(pairs) > 1:
        sort_front(pairs, len(pairs))
    count = 0
    for index in range(len(pairs)):
        if count and pairs[index] == pairs[count - 1]:
            copies[count - 1] += 1
        else:
            pairs[count], copies[count] = pairs[index], 1
            count += 1
    return count


@inline
def _gap(channel: Channel, memory: Memory, observed: int) -> int:
    state, tallies = memory.state, memory.tallies
    is_negative = tallied_flag(channel, tallies, layout.GAP_SIGN, observed < 0)
    first = layout.GAP + state.gap_context * NUMBER_TALLIES
    gap = tallied_number(channel, tallies, first, ~observed if is_negative else observed)
    state.gap_context = int(gap > 0) + (gap > 3) + (gap > 31) + (gap > 255) + (gap > 4095)
    return ~gap if is_negative else gap


@inline
def _ask_last_contacts(channel: Channel, memory: Memory, batch: Batch, pairs: Ints) -> None:
    """Sampled contacts mostly go on from step to step. Those that do are left with no copies."""
    state = memory.state
    first, state.step_start = state.step_start, state.contact_count
    context = layout.GOES_ON + RUNS * (state.gap_context > 0)
    for index in range(first, state.step_start):
        last, copies = batch.contacts[index], 0
        if len(pairs):
            pair = int(last.source) << TARGET_BITS | int(last.target)
            place = _place_of(pairs, pair)
            if pairs[place] == pair:
                copies, batch.copies[place] = int(batch.copies[place]), 0
        if tallied_flag(channel, memory.tallies, context + last.run, copies > 0):
            run = min(last.run + 1, RUNS - 1)
            _add_contact(channel, memory, batch, last.source, last.target, copies, run)


@inline
def _place_of(pairs: Ints, pair: int) -> int:
    """Where a pair is among some rising ones, if it is there at all."""
    place, span = 0, len(pairs)
    while span > 1:
        half = span >> 1
        place += half * (pairs[place + half] <= pair)
        span -= half
    return place


@inline
def _other_contacts(channel: Channel, memory: Memory, batch: Batch, pairs: Ints) -> None:
    lists, picks, wanted = memory.lists, batch.picks, batch.wanted
    # A source's note is one more than the place of its first pair, and a target's is its copies.
    count = 0
    for place in range(len(pairs)):
        source = pairs[place] >> TARGET_BITS
        if batch.copies[place] and not (count and wanted[count - 1].node == source):
            wanted[count].node, wanted[count].note = source, place + 1
            count += 1
    sources = _node_set(channel, memory, batch, SOURCE, 0, count, 0)
    for index in range(sources):
        source, place, count = int(picks[index].node), picks[index].note - 1, 0
        while 0 <= place < len(pairs) and pairs[place] >> TARGET_BITS == source:
            wanted[count].node = pairs[place] & _TARGET_MASK
            wanted[count].note = batch.copies[place]
            count += batch.copies[place] > 0
            place += 1
        targets = _node_set(channel, memory, batch, TARGET, source, count, sources)
        for pick in range(sources, sources + targets):
            target = int(picks[pick].node)
            _add_contact(channel, memory, batch, source, target, picks[pick].note, 0)
            _put_first(lists[source], target)
            if memory.state.directed:
                _put_first(lists[target], source)
            if targets == 1:
                _put_first(lists[0], target)
        _put_first(lists[0], source)


@routine
def _node_set(
    channel: Channel, memory: Memory, batch: Batch, role: int, owner: int, given: int, start: int
) -> int:
    """Put a set in the picks from `start`, and return its size. `owner` has the list to try."""
    state = memory.state
    # A step may have no other source, but a source has at least one target.
    any_goes_on = role == SOURCE and state.contact_count > state.step_start
    context = 4 * role + 2 * any_goes_on + state.was_several[role]
    size = tallied_number(
        channel, memory.tallies, layout.SIZE + context * NUMBER_TALLIES, given - role
    )
    if size > state.events_left - role or channel.state.failed:
        channel.state.failed = True
        return 0
    size += role
    state.was_several[role] = size > 1
    picks = batch.picks[start : start + size]
    select(channel, memory, role, memory.lists[owner], batch.wanted[:given], picks)
    return size


@inline
def _add_contact(
    channel: Channel, memory: Memory, batch: Batch, source: int, target: int, copies: int, run: int
) -> None:
    state = memory.state
    first = layout.COPIES + state.had_copies * NUMBER_TALLIES
    repeats = tallied_number(channel, memory.tallies, first, copies - 1)
    if repeats >= state.events_left:
        channel.state.failed = True
        return
    contact = batch.contacts[state.contact_count]
    contact.source, contact.target, contact.copies, contact.run = source, target, repeats + 1, run
    state.contact_count += 1
    state.events_left -= repeats + 1
    state.had_copies = repeats > 0


@inline
def _put_first(listed: Codes, node: int) -> None:
    """Move a node to the front of a list. The last entry of a full one drops out."""
    moving = node
    for place in range(len(listed) - 1):
        moving, listed[place] = int(listed[place]), moving
        if moving == node or moving == 0:
            break
