"""Traces: what a node or a pair remembers of its contacts, in sixteen numbers.

The lower eight lanes follow contacts in one direction (sent, or from the pair's first node) and
the upper eight those in the other. Every lane obeys the same two rules, with its own constants:

    as time passes:  value = (value + growth * elapsed) * 2 ** (-decay * elapsed)
    at a contact:    value = keep * value + add, and + novelty if the pair is new that way

Elapsed time is counted in seconds or in contacts anywhere in the network.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline
from nechain.engine.lanes import WIDTH, Cells, Lanes, load, smaller, spread, store
from nechain.engine.rough import exp2_lanes, log2_lanes
from nechain.support.arrays import Record

TRACE_FEATURES = WIDTH // 2


class Lane(NamedTuple):
    """One lane's constants. A network sees ``(log2(value + floor) - centre) * scale``."""

    per_second: float = 0
    per_contact: float = 0
    growth: float = 0
    decay: float = 0
    keep: float = 1
    add: float = 0
    novelty: float = 0
    initial: float = 0
    ceiling: float = 2.0**40
    floor: float = 1
    centre: float = 0
    scale: float = 1


def _age(clock: str, keep: float, never: float, centre: float) -> Lane:
    lane = Lane(growth=1, keep=keep, initial=never, ceiling=never, centre=centre, scale=0.2)
    return lane._replace(**{clock: 1})


def _count(clock: str, half_life: float) -> Lane:
    lane = Lane(decay=1 / half_life, add=1, floor=1 / 8, centre=-1, scale=0.4)
    return lane._replace(**{clock: 1})


# Stored files name these, so an entry never changes: a better feature gets a new name.
LANES = {
    "seconds_since": _age("per_second", 0, 2.0**27, 16),
    "contacts_since": _age("per_contact", 0, 2.0**20, 10),
    "mean_age": _age("per_second", 1 / 4, 2.0**24, 16),
    "count": Lane(add=1, floor=1 / 2, centre=2, scale=0.4),
    "partners": Lane(novelty=1, floor=1 / 2, centre=2, scale=0.4),
    "new_partners": Lane(per_contact=1, decay=2.0**-10, novelty=1, floor=1 / 8, scale=0.4),
    "count_4": _count("per_contact", 2.0**4),
    "count_6": _count("per_contact", 2.0**6),
    "count_8": _count("per_contact", 2.0**8),
    "count_10": _count("per_contact", 2.0**10),
    "count_12": _count("per_contact", 2.0**12),
    "count_14": _count("per_contact", 2.0**14),
}
(
    _PER_SECOND,
    _PER_CONTACT,
    _GROWTH,
    _DECAY,
    _KEEP,
    _ADD,
    _NOVELTY,
    INITIAL,
    _CEILING,
    _FLOOR,
    _CENTRE,
    _SCALE,
    RULE_CELLS,
) = range(0, WIDTH * (len(Lane._fields) + 1), WIDTH)


def trace_rule(features: Sequence[str]) -> Cells:
    """The constants of a trace with these features, one vector after another.

    A contact changes only the lower lanes; to record one the other way, swap the halves.
    """
    lower = [LANES[name] for name in features]
    upper = [lane._replace(keep=1, add=0, novelty=0) for lane in lower]
    return np.array(lower + upper, np.float32).T.ravel()


@inline
def trace_now(rule: Cells, holder: Record, state: Record) -> Lanes:
    """A node's or a pair's trace, brought up to the present."""
    elapsed = spread(state.seconds - holder.seconds) * load(rule, _PER_SECOND)
    elapsed = elapsed + spread(state.contacts - holder.contacts) * load(rule, _PER_CONTACT)
    grown = smaller(load(holder.lanes, 0) + elapsed * load(rule, _GROWTH), load(rule, _CEILING))
    # The small term keeps a count from decaying into the subnormal numbers.
    return grown * exp2_lanes(spread(0.0) - elapsed * load(rule, _DECAY)) + spread(2.0**-40)


@inline
def as_features(rule: Cells, trace: Lanes) -> Lanes:
    """What a network sees of a trace."""
    return (log2_lanes(trace + load(rule, _FLOOR)) - load(rule, _CENTRE)) * load(rule, _SCALE)


@inline
def after_contact(rule: Cells, trace: Lanes, is_novel: bool) -> Lanes:
    """A trace once its lower lanes have seen a contact."""
    novelty = load(rule, _NOVELTY) * spread(1.0 if is_novel else 0.0)
    return trace * load(rule, _KEEP) + load(rule, _ADD) + novelty


@inline
def keep_trace(holder: Record, state: Record, trace: Lanes) -> None:
    """Store a trace as of the present."""
    store(holder.lanes, 0, trace)
    holder.seconds, holder.contacts = state.seconds, state.contacts
