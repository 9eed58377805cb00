"""An adaptive arithmetic code for permutations whose values tend to lie near recent ones.

At each position, a flag says whether the value is the predicted one. That is the next unused value
after the previous one; or, where each group repeats the order of the group before, the *heir* of
that group's next value, which is the value that stands for the same item in this group.

Any other value is coded by binary search. The odds of the upper half are

    (unused values in the upper half / those in the lower half) * f1 * f2 * f3 * f4,

a logistic model whose factors are learnt online, with AdaGrad steps. Each factor is looked up by
one context: where the previous value lies, where the last run of predicted values ended, how long
ago each half was used, and the position's class.
"""

from typing import NamedTuple

import numpy as np

from nechain.archive.coders.numbers import in_batches
from nechain.engine.adaptive_counts import adaptive_flag, uniform_counts
from nechain.engine.channel import Channel, observes, payload, reading, writing
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, kernel, routine
from nechain.support.arrays import Bytes, Codes, Floats, Ints, Record, Records, record

CLASSES = 16
_FACTORS = 4
# A factor is chosen by a size, from 0 to 16, and by two things from 0 to 15.
_SLOTS = 17 * 16 * 16
_NEVER = 15
_RUN_PATTERNS = 8
_RATE = 0.2
# The group under way: its first position, and a power of two above its length. Then the last run.
_RECENT = np.dtype(
    [(name, np.int64) for name in ("group", "span", "run_end", "run_pattern", "echo")]
)
_ECHO_REACH = 64


class Hints(NamedTuple):
    """Side information, which the encoder and the decoder both have."""

    # By position, if values move only within groups of positions: the end of its group.
    limits: Ints | None = None
    # By position: a class below CLASSES, which is a context for the size of its value.
    classes: Bytes | None = None
    # By value: its heir in the next group, or -1. Heirs tend to keep their order.
    heirs: Ints | None = None


_NO_HINTS = Hints()


class _State(NamedTuple):
    limits: Ints
    classes: Bytes
    heirs: Ints
    echoes: Ints  # by value: 1 + the position of the value whose heir it is, 0, or -1 once used
    recent: Record
    # These two count values from the start of the group, so that a small group is quick.
    unused: Codes  # a Fenwick tree over the values, from 1, of `span` entries
    last_use: Codes  # by range, in heap order: 1 + the latest position with a value in it
    chosen: Ints  # the factors in use at this split
    factors: Floats
    squared_errors: Floats  # by factor: its squared errors so far, which slow its learning
    counts: Records


def pack_permutation(values: Ints, hints: Hints = _NO_HINTS) -> bytes:
    """Code a permutation of 0 to n - 1. The identity takes no bytes."""
    if not (values[1:] < values[:-1]).any():
        return b""
    return payload(_code(writing(), np.array(values, np.int64), hints))


def unpack_permutation(packed: bytes, count: int, hints: Hints = _NO_HINTS) -> Ints:
    """Decode a permutation. Damage gives an ArchiveError or another within the limits."""
    values = np.arange(count)
    if packed:
        _code(reading(packed), values, hints)
    return values


def _code(channel: Channel, values: Ints, hints: Hints) -> Channel:
    state = _fresh_state(len(values), hints)

    def work(channel: Channel, start: int, stop: int) -> None:
        _code_values(channel, values, state, start, stop)

    return in_batches(channel, len(values), work)


def _fresh_state(count: int, hints: Hints) -> _State:
    limits, classes, heirs = hints
    span = 1 << count.bit_length()
    return _State(
        limits=np.full(count, count) if limits is None else np.array(limits, np.int64),
        classes=np.zeros(count, np.uint8) if classes is None else np.array(classes, np.uint8),
        heirs=np.full(count, -1) if heirs is None else np.array(heirs, np.int64),
        echoes=np.zeros(count, np.int64),
        recent=record(_RECENT),
        unused=np.zeros(span, np.int32),
        last_use=np.zeros(2 * span, np.int32),
        chosen=np.zeros(_FACTORS, np.int64),
        factors=np.ones(_FACTORS * _SLOTS),
        squared_errors=np.full(_FACTORS * _SLOTS, 0.5),
        counts=uniform_counts(4 * _RUN_PATTERNS),
    )


@kernel
def _code_values(channel: Channel, values: Ints, state: _State, start: int, stop: int) -> None:
    recent, limits = state.recent, state.limits
    for position in range(start, stop):
        choices = limits[position] - position
        opens = position == 0 or limits[position - 1] == position
        if opens:
            _open_group(state, position, choices)
        unused, group = state.unused[: recent.span], recent.group
        given = values[position] - group if observes(channel) else 0
        previous = 0 if opens else _unused_below(unused, values[position - 1] - group)
        heir = _next_heir(state, values) - group
        value = heir if heir >= 0 else _unused_at(unused, previous if previous < choices else 0)
        _change_count(unused, value, -1)
        if choices > 1:
            context = 4 * recent.run_pattern + (2 if heir >= 0 else 0) + (1 if opens else 0)
            runs_on = adaptive_flag(channel, state.counts, context, given == value)
            recent.run_pattern = (2 * recent.run_pattern + (1 if runs_on else 0)) % _RUN_PATTERNS
            if runs_on:
                recent.run_end = value
            else:
                refused = value
                value = _search(channel, state, position, previous, choices - 1, given)
                _change_count(unused, refused, 1)
                _change_count(unused, value, -1)
        values[position] = group + value
        _note_use(state, position, group + value)


@inline
def _open_group(state: _State, position: int, size: int) -> None:
    recent = state.recent
    recent.echo, recent.group, recent.run_end = recent.group, position, 0
    recent.span = 1 << _bit_length(size)
    for node in range(recent.span):
        state.unused[node] = min(node, size) - min(node & (node - 1), size)
        state.last_use[2 * node] = state.last_use[2 * node + 1] = 0


@inline
def _next_heir(state: _State, values: Ints) -> int:
    """The first unused heir of the last group's values, from the one whose heir was used last."""
    recent = state.recent
    for _ in range(_ECHO_REACH):
        if recent.echo >= recent.group:
            break
        heir = int(state.heirs[values[recent.echo]])
        if heir >= 0 and state.echoes[heir] >= 0:
            return heir
        recent.echo += 1
    return -1


@inline
def _note_use(state: _State, position: int, value: int) -> None:
    if state.echoes[value] > 0:
        state.recent.echo = state.echoes[value]
    state.echoes[value] = -1
    if state.heirs[value] >= 0:
        state.echoes[state.heirs[value]] = position + 1
    path = state.recent.span + value - state.recent.group
    while path > 1:
        state.last_use[path] = position + 1
        path >>= 1


@inline
def _search(
    channel: Channel, state: _State, position: int, previous: int, choices: int, given: int
) -> int:
    """One of the lowest `choices` unused values. Anchors are ranks among those that remain."""
    run_end = _unused_below(state.unused, state.recent.run_end)
    by_class = 3 * _SLOTS + 256 * int(state.classes[position])
    value, path, half = 0, 1, state.recent.span >> 1
    while half > 0:
        lower = min(int(state.unused[value + half]), choices)
        goes_up = lower == 0
        if 0 < lower < choices:
            state.chosen[0] = _anchor_slot(previous, lower, choices)
            state.chosen[1] = _SLOTS + _anchor_slot(run_end, lower, choices)
            ages = 16 * _age(state, 2 * path, position) + _age(state, 2 * path + 1, position)
            state.chosen[2] = 2 * _SLOTS + 256 * (_bit_length(half) // 3) + ages
            state.chosen[3] = by_class + (path if path < 64 else 0)
            goes_up = _weighted_flag(channel, state, lower, choices, given >= value + half)
        if goes_up:
            value, choices = value + half, choices - lower
            previous, run_end = previous - lower, run_end - lower
        else:
            choices = lower
        path = 2 * path + (1 if goes_up else 0)
        half >>= 1
    return value


@routine
def _anchor_slot(anchor: int, lower: int, choices: int) -> int:
    size = _bit_length(choices)
    distance = _bit_length(anchor - lower if anchor >= lower else lower - anchor - 1)
    if anchor == lower:
        nearness = 12
    elif 0 <= anchor <= choices:
        nearness = min(size - distance, 7)
    else:
        nearness = 8 + min(max(distance - size + 1, 0), 3)
    return 256 * ((size + 1) // 2) + 16 * nearness + (1 if anchor >= lower else 0)


@inline
def _age(state: _State, path: int, position: int) -> int:
    last = int(state.last_use[path])
    return _NEVER if last == 0 else min(_bit_length(position + 1 - last) // 2, _NEVER - 1)


@inline
def _weighted_flag(
    channel: Channel, state: _State, lower: int, choices: int, observed: bool
) -> bool:
    odds = (choices - lower) / lower
    for slot in state.chosen:
        odds *= state.factors[slot]
    probability = odds / (1.0 + odds)
    outcome = flag(channel, probability, observed)
    error = (1.0 if outcome else 0.0) - probability
    for slot in state.chosen:
        # A gradient step on the factor's logarithm, with (1 + x) / (1 - x) for exp(2x).
        state.squared_errors[slot] = min(state.squared_errors[slot] + error * error, 200.0)
        step = _RATE * error / np.sqrt(state.squared_errors[slot])
        factor = state.factors[slot] * (1.0 + step) / (1.0 - step)
        state.factors[slot] = min(max(factor, 1e-4), 1e4)
    return outcome


@routine
def _bit_length(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length


@routine
def _unused_below(unused: Codes, value: int) -> int:
    total = 0
    while value > 0:
        total += int(unused[value])
        value &= value - 1
    return total


@inline
def _unused_at(unused: Codes, rank: int) -> int:
    value, half = 0, len(unused) >> 1
    while half > 0:
        if unused[value + half] <= rank:
            value += half
            rank -= int(unused[value])
        half >>= 1
    return value


@routine
def _change_count(unused: Codes, value: int, change: int) -> None:
    node = value + 1
    while node < len(unused):
        unused[node] += change
        node += node & -node
