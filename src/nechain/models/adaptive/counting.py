"""The fast codec for contacts, whose probabilities are adaptive counts. Frozen at version 1.

A step is coded as its gap in time; whether each contact of the step before goes on; and then its
other contacts, as a set of sources and a set of targets for each.

A set's members come in a fixed order, so that no bits are spent on their order: those on a short
move-to-front list, by their places there; then those never seen before; then the others, by weight,
from the *pool* of all known nodes. Nodes are numbered from 1, and 0 means none.
"""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from nechain.engine import channel as channels
from nechain.engine.adaptive_counts import (
    NUMBER_CONTEXTS,
    adaptive_flag,
    adaptive_number,
    uniform_counts,
)
from nechain.engine.channel import WRITE, Channel, is_exhausted
from nechain.engine.decisions import narrow
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.subsets import sort_front
from nechain.engine.sum_tree import leaf_at, set_weight, weight_below, weight_of, widened
from nechain.history.events import CONTACT, EventTable, oriented
from nechain.models.adaptive.parts.numbering import Numbering
from nechain.models.process import Coded, Steps
from nechain.support.arrays import Codes, Floats, Ints, Record, Records, grown, record, records
from nechain.support.errors import ArchiveError, ModelError
from nechain.support.progress import task

SOURCE, TARGET = range(2)
MOST_LISTED = 63
RUNS = 8  # Longer runs of a contact share the last context.

# The first context of each kind of decision. The flags come before the numbers.
GAP_SIGN, GOES_ON, ANY_LISTED, IS_UNSEEN, DELTA_SIGN, IS_THIS_ONE = range(0, 12 * RUNS, 2 * RUNS)
_NUMBERS = IS_THIS_ONE + 8 * MOST_LISTED
# Each kind of number has room for eight contexts.
GAP, COPIES, SIZE, DELTA, CONTEXT_COUNT = (
    _NUMBERS + kind * 8 * NUMBER_CONTEXTS for kind in range(5)
)

STATE = np.dtype(
    [
        ("directed", np.int64),
        ("most_weight", np.float64),  # A pool's weights are halved when they add up to more.
        ("events_left", np.int64),
        # The last step's contacts are those from `step_start` to before `contact_count`.
        ("step_start", np.int64),
        ("contact_count", np.int64),
        # Contexts: what the last decision of a kind was like.
        ("gap_context", np.int64),
        ("had_copies", np.int64),
        ("was_several", np.int64, (2,)),
        ("last_unseen", np.int64, (2,)),
    ]
)
# A step's distinct contacts. `run` counts the steps in a row that had it before, up to RUNS - 1.
CONTACT_RECORD = np.dtype([(name, np.int32) for name in ("source", "target", "copies", "run")])
# A member of a set, and what the writer has noted about it.
MEMBER = np.dtype([("node", np.int32), ("note", np.int32)])

# A node's weight in both pools when it is first seen, and its gain when it is chosen from one.
_FIRST_WEIGHT, _GAIN = 3.0, 4.0
# With this bound, and that on the weights, no node's share of the coder's interval rounds to zero.
_MOST_DRAWS = 32

TARGET_BITS = 32
_TARGET_MASK = (1 << TARGET_BITS) - 1
_WORK_A_CALL = 1 << 18

_COUNT_BYTES = 4
# The counts adapt, so that over any run of steps a flag costs about a bit at most.
_BYTES_A_ROW, _BYTES_TO_LEARN = 64, 1 << 16


class CountingModel(NamedTuple):
    """All that the model has learnt and seen."""

    state: Record
    counts: Records
    # Row 0 lists the most recently active nodes, and row n node n's partners, the latest first.
    # Each row ends with a 0.
    lists: Codes
    pools: Floats  # by role: a sum tree of weights, in which a node not yet seen has none
    notes: Codes  # by node: the writer's note on it, while it is still to be chosen


class CountingBatch(NamedTuple):
    """Steps that are given or to be filled in, and room to work on one."""

    gaps: Ints  # by step: the stamps since the step before, less one, modulo 2**64
    ends: Ints  # by step: where its `pairs` end when writing, and its `contacts` when reading
    pairs: Ints  # the given rows, as source * 2**32 + target
    copies: Codes  # for the distinct pairs of the step being written
    contacts: Records
    wanted: Records  # the set being written, in rising order
    choices: Records  # the step's sources, then the present source's targets


@inline
def _select(
    channel: Channel,
    model: CountingModel,
    role: int,
    listed: Codes,
    wanted: Records,
    choices: Records,
) -> None:
    """Fill `choices`. A writer gives as many `wanted` members, and a reader none."""
    for index in range(len(wanted)):
        model.notes[wanted[index].node] = wanted[index].note
    count = _choose_listed(channel, model, role, listed, len(wanted), choices)
    if count < len(choices):
        count = _choose_unseen(channel, model, role, wanted, choices, count)
        _choose_from_pool(channel, model, role, wanted, choices, count)


@inline
def _take(model: CountingModel, choices: Records, count: int, node: int) -> int:
    choices[count].node, choices[count].note = node, model.notes[node]
    model.notes[node] = 0
    return count + 1


@inline
def _choose_listed(
    channel: Channel, model: CountingModel, role: int, listed: Codes, given: int, choices: Records
) -> int:
    notes, counts = model.notes, model.counts
    count = place = 0
    while count < len(choices) and listed[place]:
        observed = place
        while given and listed[observed] and not notes[listed[observed]]:
            observed += 1
        context = 4 * role + 2 * (count > 0) + (len(choices) - count > 1)
        if not adaptive_flag(channel, counts, ANY_LISTED + context, listed[observed] > 0):
            break
        first = IS_THIS_ONE + context * MOST_LISTED
        while listed[place + 1] and not adaptive_flag(
            channel, counts, first + place, place == observed
        ):
            place += 1
        count = _take(model, choices, count, listed[place])
        place += 1
    return count


@inline
def _choose_unseen(
    channel: Channel, model: CountingModel, role: int, wanted: Records, choices: Records, count: int
) -> int:
    """Each is coded as its difference from the last one in this role: labels often count up."""
    state, counts, pool = model.state, model.counts, model.pools[role]
    index, before = 0, count
    while count < len(choices):
        while index < len(wanted) and weight_of(pool, wanted[index].node) > 0.0:
            index += 1
        context = 2 * role + (count > before)
        flag_context = IS_UNSEEN + 2 * context + (len(choices) - count > 1)
        if not adaptive_flag(channel, counts, flag_context, index < len(wanted)):
            break
        delta = wanted[index].node - state.last_unseen[role] - 1 if index < len(wanted) else 0
        is_back = adaptive_flag(channel, counts, DELTA_SIGN + context, delta < 0)
        first = DELTA + context * NUMBER_CONTEXTS
        delta = min(adaptive_number(channel, counts, first, ~delta if is_back else delta), 1 << 32)
        node = state.last_unseen[role] + 1 + (~delta if is_back else delta)
        if not 0 < node < len(model.notes):
            channel.state.failed, node = True, 0
        state.last_unseen[role] = node
        for side in range(2):
            set_weight(model.pools[side], node, _FIRST_WEIGHT)
        count = _take(model, choices, count, node)
    return count


@inline
def _choose_from_pool(
    channel: Channel, model: CountingModel, role: int, wanted: Records, choices: Records, count: int
) -> None:
    pool, index, passed = model.pools[role], 0, 0.0
    while count < len(choices):
        while index < len(wanted) and not model.notes[wanted[index].node]:
            index += 1
        node = int(wanted[index].node) if index < len(wanted) else 0
        if passed < pool[1]:
            draws = float(min(len(choices) - count, _MOST_DRAWS))
            node, passed = _lowest_draw(channel, pool, passed, draws, node)
            set_weight(pool, node, weight_of(pool, node) + _GAIN)
            passed += _GAIN
        else:
            channel.state.failed = True
        count = _take(model, choices, count, node)


@inline
def _lowest_draw(
    channel: Channel, pool: Floats, passed: float, draws: float, node: int
) -> tuple[int, float]:
    """The lowest of some draws from the weight beyond `passed`; and the weight up to its end.

    The probability that it lies in the first share x of that weight is taken to be
    ``draws * x / (1 + (draws - 1) * x)``. This is exact for one draw. For more it has a longer tail
    than independent draws would, which suits real sets, and a reader can invert it directly.
    """
    state, whole = channel.state, pool[1] - passed
    width, is_given = float(state.width), state.mode == WRITE
    below = point = 0.0
    if is_given:
        below = weight_below(pool, node)
    else:
        share = state.low / width
        point = min(float(int(whole * share / (draws - (draws - 1.0) * share))), whole - 1.0)
    while True:
        if not is_given:
            node, below = leaf_at(pool, passed + point)
        low = below - passed
        high = low + weight_of(pool, node)
        start = int(width * (draws * low / (whole + (draws - 1.0) * low)))
        end = int(width * (draws * high / (whole + (draws - 1.0) * high)))
        if is_given or start <= state.low < end:
            narrow(channel, start, end)
            return node, passed + high
        # Rounding put the point just over the edge of a node.
        point = high if state.low >= end else low - 1.0


@routine
def _halve_weights(pool: Floats) -> None:
    """Rescale the weights so that the past counts less. They stay whole, so sums are exact."""
    leaves = len(pool) >> 1
    for leaf in range(leaves, 2 * leaves):
        pool[leaf] = float(int(pool[leaf] + 1.0) >> 1)
    for branch in range(leaves - 1, 0, -1):
        pool[branch] = pool[2 * branch] + pool[2 * branch + 1]


@kernel
def _code_steps(channel: Channel, model: CountingModel, batch: CountingBatch, step: int) -> int:
    """Code steps from this one on. It returns the next step early, so that Ctrl-C works."""
    state, is_given = model.state, channel.state.mode == WRITE
    pause = state.events_left - step - _WORK_A_CALL
    while step < len(batch.gaps) and state.events_left - step > pause and not channel.state.failed:
        pairs = batch.pairs[batch.ends[step] : batch.ends[step + 1] if is_given else 0]
        pairs = pairs[: _count_copies(pairs, batch.copies)]
        batch.gaps[step] = _gap(channel, model, batch.gaps[step])
        _ask_last_contacts(channel, model, batch, pairs)
        _other_contacts(channel, model, batch, pairs)
        for role in range(2):
            if model.pools[role, 1] > state.most_weight:
                _halve_weights(model.pools[role])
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
def _gap(channel: Channel, model: CountingModel, observed: int) -> int:
    state, counts = model.state, model.counts
    is_negative = adaptive_flag(channel, counts, GAP_SIGN, observed < 0)
    first = GAP + state.gap_context * NUMBER_CONTEXTS
    gap = adaptive_number(channel, counts, first, ~observed if is_negative else observed)
    state.gap_context = int(gap > 0) + (gap > 3) + (gap > 31) + (gap > 255) + (gap > 4095)
    return ~gap if is_negative else gap


@inline
def _ask_last_contacts(
    channel: Channel, model: CountingModel, batch: CountingBatch, pairs: Ints
) -> None:
    """Code whether each contact of the last step goes on. Those that do are then marked as done."""
    state = model.state
    first, state.step_start = state.step_start, state.contact_count
    context = GOES_ON + RUNS * (state.gap_context > 0)
    for index in range(first, state.step_start):
        last, copies = batch.contacts[index], 0
        if len(pairs):
            pair = int(last.source) << TARGET_BITS | int(last.target)
            place = _place_of(pairs, pair)
            if pairs[place] == pair:
                copies, batch.copies[place] = int(batch.copies[place]), 0
        if adaptive_flag(channel, model.counts, context + last.run, copies > 0):
            run = min(last.run + 1, RUNS - 1)
            _add_contact(channel, model, batch, last.source, last.target, copies, run)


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
def _other_contacts(
    channel: Channel, model: CountingModel, batch: CountingBatch, pairs: Ints
) -> None:
    lists, choices, wanted = model.lists, batch.choices, batch.wanted
    # A source's note is one more than the place of its first pair, and a target's is its copies.
    count = 0
    for place in range(len(pairs)):
        source = pairs[place] >> TARGET_BITS
        if batch.copies[place] and not (count and wanted[count - 1].node == source):
            wanted[count].node, wanted[count].note = source, place + 1
            count += 1
    sources = _node_set(channel, model, batch, SOURCE, 0, count, 0)
    for index in range(sources):
        source, place, count = int(choices[index].node), choices[index].note - 1, 0
        while 0 <= place < len(pairs) and pairs[place] >> TARGET_BITS == source:
            wanted[count].node = pairs[place] & _TARGET_MASK
            wanted[count].note = batch.copies[place]
            count += batch.copies[place] > 0
            place += 1
        targets = _node_set(channel, model, batch, TARGET, source, count, sources)
        for choice in range(sources, sources + targets):
            target = int(choices[choice].node)
            _add_contact(channel, model, batch, source, target, choices[choice].note, 0)
            _put_first(lists[source], target)
            if model.state.directed:
                _put_first(lists[target], source)
            if targets == 1:
                _put_first(lists[0], target)
        _put_first(lists[0], source)


@routine
def _node_set(
    channel: Channel,
    model: CountingModel,
    batch: CountingBatch,
    role: int,
    owner: int,
    given: int,
    start: int,
) -> int:
    """Put a set in the choices from `start`, and return its size. `owner` has the list to try."""
    state = model.state
    # A step may have no other source, but a source has at least one target.
    any_goes_on = role == SOURCE and state.contact_count > state.step_start
    context = 4 * role + 2 * any_goes_on + state.was_several[role]
    size = adaptive_number(channel, model.counts, SIZE + context * NUMBER_CONTEXTS, given - role)
    if size > state.events_left - role or channel.state.failed:
        channel.state.failed = True
        return 0
    size += role
    state.was_several[role] = size > 1
    choices = batch.choices[start : start + size]
    _select(channel, model, role, model.lists[owner], batch.wanted[:given], choices)
    return size


@inline
def _add_contact(
    channel: Channel,
    model: CountingModel,
    batch: CountingBatch,
    source: int,
    target: int,
    copies: int,
    run: int,
) -> None:
    state = model.state
    first = COPIES + state.had_copies * NUMBER_CONTEXTS
    repeats = adaptive_number(channel, model.counts, first, copies - 1)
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


class Counting(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Lists hold `listed` nodes. Weights are halved when their mean passes `mean_weight`."""

    listed: Annotated[int, msgspec.Meta(ge=1, le=MOST_LISTED)] = 7
    mean_weight: Annotated[int, msgspec.Meta(ge=8, le=128)] = 16


class CountingProcess:
    """Meets `Process`, for steps that hold only contacts.

    A payload is the number of new nodes, in four bytes, and then the range-coded steps. New nodes
    are numbered in the order of their codes, so labels that are in order need no permutation.
    """

    def __init__(self, settings: Counting, *, directed: bool) -> None:
        self._settings, self._numbering = settings, Numbering()
        self._model = CountingModel(
            record(STATE, directed=directed),
            uniform_counts(CONTEXT_COUNT),
            np.zeros((1, settings.listed + 1), np.int32),
            np.zeros((2, 2)),
            np.zeros(1, np.int32),
        )
        self._last_stamp, self._last_contacts = 0, records(0, CONTACT_RECORD)

    def write(self, steps: Steps) -> Coded:
        """Code the steps, and learn from them."""
        stamps, table = steps
        if not table.only_contacts():
            raise ModelError("the counting model takes only contacts")
        new = self._numbering.introduce_in_order(table)
        pairs = np.add(self._numbering.known(table.source), 1, dtype=np.int64) << TARGET_BITS
        pairs |= self._numbering.known(table.target) + 1
        gaps = np.diff(stamps, prepend=self._last_stamp) - 1
        room = _BYTES_TO_LEARN + _BYTES_A_ROW * (len(pairs) + len(gaps) + len(self._last_contacts))
        channel = channels.writing(room)
        self._run(channel, len(new), len(pairs), gaps, table.offsets.copy(), pairs)
        return Coded(len(new).to_bytes(_COUNT_BYTES, "little") + channels.payload(channel), new)

    def read(self, payload: bytes, step_count: int, event_count: int) -> Steps:
        """Decode what one `write` gave."""
        new = int.from_bytes(payload[:_COUNT_BYTES], "little")
        if new > 2 * event_count:
            raise ArchiveError("the archive is damaged: it has more nodes than its contacts name")
        earlier, first = self._last_stamp, len(self._last_contacts)
        gaps, ends = np.zeros(step_count, np.int64), np.full(step_count + 1, first)
        channel = channels.reading(payload[_COUNT_BYTES:])
        batch = self._run(channel, new, event_count, gaps, ends, np.zeros(0, np.int64))
        contacts = batch.contacts[first : ends[-1]]
        copies = contacts["copies"]
        source, target = (np.repeat(contacts[end] - 1, copies) for end in ("source", "target"))
        table = EventTable(
            np.append(0, copies.cumsum())[ends - first],
            np.full(event_count, CONTACT, np.uint8),
            *oriented(source, target, bool(self._model.state.directed)),
        )
        return Steps((gaps + 1).cumsum() + earlier, table)

    def _run(
        self, channel: Channel, new: int, events: int, gaps: Ints, ends: Ints, pairs: Ints
    ) -> CountingBatch:
        model = self._model = self._with_nodes(new)
        state, last = model.state, self._last_contacts
        state.events_left, state.step_start, state.contact_count = events, 0, len(last)
        batch = CountingBatch(
            gaps,
            ends,
            pairs,
            np.zeros(len(pairs), np.int32),
            grown(last, len(last) + events),
            records(len(pairs) + 1, MEMBER),
            records(2 * events, MEMBER),
        )
        step = 0
        with task("Modelling contacts", len(gaps)) as report:
            while step < len(gaps) and not channel.state.failed:
                before, step = step, _code_steps(channel, model, batch, step)
                report(step - before)
        if channel.state.failed or state.events_left:
            raise ArchiveError("the archive is damaged: its contacts make no sense")
        self._last_contacts = batch.contacts[state.step_start : state.contact_count].copy()
        self._last_stamp = int(np.append(gaps + 1, self._last_stamp).sum())
        return batch

    def _with_nodes(self, more: int) -> CountingModel:
        model = self._model
        rows = len(model.notes) + more
        model.state.most_weight = self._settings.mean_weight * rows
        return model._replace(
            lists=grown(model.lists, rows),
            pools=widened(model.pools, rows),
            notes=np.zeros(rows, np.int32),
        )
