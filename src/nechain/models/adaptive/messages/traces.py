"""Traces: sixteen exponentially decayed counts and ages, which sum up a node's or a pair's past.

The lower eight SIMD lanes follow contacts in one direction (sent, or from the pair's first node)
and the upper eight those in the other. Every lane obeys the same rules, with its own constants:

    as time passes:              value = (value + growth * elapsed) * 2 ** (-decay * elapsed)
    at a contact this way:       value = keep * value + what the contact adds
    at a contact the other way:  value = answered * value

Elapsed time is counted in seconds, or in contacts anywhere in the network.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nechain.engine.fast_math import exp2_vector, log2_vector
from nechain.engine.jit import inline
from nechain.engine.simd import WIDTH, Buffer, Vector, broadcast, load, minimum
from nechain.support.arrays import Record

TRACE_FEATURES = WIDTH // 2
# What a contact is to its pair: the first; the first this way; an answer; or more of the same.
OPENING, FIRST_REPLY, REPLY, REPEAT = range(4)
_LONG_PAUSE = 7200.0


class TraceFeature(NamedTuple):
    """One lane's constants. A network sees ``(log2(value + floor) - centre) * scale``."""

    adds: tuple[float, float, float, float] = (0, 0, 0, 0)  # by kind of contact
    pause: float = 0  # added after two idle hours, and in proportion after less
    per_second: float = 0
    per_contact: float = 0
    growth: float = 0
    decay: float = 0
    keep: float = 1
    answered: float = 1
    initial: float = 0
    ceiling: float = 2.0**40
    floor: float = 1 / 8
    centre: float = -1
    scale: float = 0.4


def _age(keep: float, never: float) -> TraceFeature:
    ageing = TraceFeature(per_second=1, growth=1, keep=keep, initial=never, ceiling=never)
    return ageing._replace(floor=1, centre=16, scale=0.2)


_EVERY = (1, 1, 1, 1)
# Stored files name these, so an entry never changes: a better feature gets a new name.
FEATURES = {
    "age": _age(0, 2.0**27),
    "mean_age": _age(1 / 4, 2.0**24),
    "count": TraceFeature(_EVERY, floor=1 / 2, centre=2),
    "minutes": TraceFeature(_EVERY, per_second=1, decay=2.0**-8),
    "recent": TraceFeature(_EVERY, per_contact=1, decay=2.0**-6),
    "lately": TraceFeature(_EVERY, per_contact=1, decay=2.0**-10),
    "unanswered": TraceFeature(_EVERY, answered=0),
    "pending": TraceFeature(_EVERY, per_second=1, decay=2.0**-17, answered=0),
    "sessions": TraceFeature(pause=1, per_second=1, decay=2.0**-20),
    "partners": TraceFeature((1, 1, 0, 0), per_contact=1, decay=2.0**-10, centre=0),
    "openings": TraceFeature((1 / 4, 0, 0, 0), keep=3 / 4, initial=1 / 2, scale=1),
    "replies": TraceFeature(
        (0, 1 / 8, 1 / 8, 0), keep=7 / 8, initial=1 / 2, floor=1 / 4, centre=-0.5, scale=1.5
    ),
}
_ADDS = 0
(
    _PAUSE,
    _PER_SECOND,
    _PER_CONTACT,
    _GROWTH,
    _DECAY,
    _KEEP,
    _,
    INITIAL,
    _CEILING,
    _FLOOR,
    _CENTRE,
    _SCALE,
    RULE_CELLS,
) = range(4 * WIDTH, 17 * WIDTH, WIDTH)


def trace_rule(features: Sequence[str]) -> Buffer:
    """The constants of a trace with these features, one vector after another.

    They record a contact in the lower lanes' direction; for one the other way, swap the halves.
    """
    lower = [FEATURES[name] for name in features]
    upper = [lane._replace(adds=(0, 0, 0, 0), pause=0, keep=lane.answered) for lane in lower]
    return np.array([(*lane.adds, *lane[1:]) for lane in lower + upper], np.float32).T.ravel()


@inline
def trace_now(rule: Buffer, holder: Record, state: Record) -> Vector:
    """A node's or a pair's trace, brought up to the present."""
    elapsed = broadcast(state.seconds - holder.seconds) * load(rule, _PER_SECOND)
    elapsed = elapsed + broadcast(state.contacts - holder.contacts) * load(rule, _PER_CONTACT)
    grown = minimum(load(holder.traces, 0) + elapsed * load(rule, _GROWTH), load(rule, _CEILING))
    # The small term keeps a count from decaying into the subnormal numbers.
    return grown * exp2_vector(broadcast(0.0) - elapsed * load(rule, _DECAY)) + broadcast(2.0**-40)


@inline
def as_features(rule: Buffer, trace: Vector) -> Vector:
    """A trace as inputs to a network."""
    return (log2_vector(trace + load(rule, _FLOOR)) - load(rule, _CENTRE)) * load(rule, _SCALE)


@inline
def after_contact(rule: Buffer, trace: Vector, kind: int, idle_seconds: float) -> Vector:
    """A trace once it has seen a contact in its lower lanes' direction."""
    pause = load(rule, _PAUSE) * broadcast(min(idle_seconds * (1.0 / _LONG_PAUSE), 1.0))
    return trace * load(rule, _KEEP) + load(rule, _ADDS + kind * WIDTH) + pause
