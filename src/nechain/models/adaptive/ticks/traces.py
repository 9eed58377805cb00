"""Traces: sixteen exponentially decayed counts and ages, which sum up an item's or a node's past.

They are brought up to date lazily, so whatever does not change costs nothing.
"""

import numpy as np

from nechain.engine.fast_math import exp2_vector
from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, Buffer, Vector, broadcast, load, maximum, store
from nechain.support.arrays import Record

_NOW = 0.025  # A half-life so short that only this tick counts.
_KEPT = np.inf


def _rule(*columns: tuple[float, float, float, float]) -> Buffer:
    """From each lane's half-life, growth by the tick, gain at an event, and floor as a feature."""
    half_lives, growth, gains, floors = np.array(columns).T
    return np.concatenate([-1 / half_lives, growth, gains, floors]).astype(np.float32)


DECAY, GROWTH, GAINS, FLOORS = range(0, 4 * WIDTH, WIDTH)

AGE, GAP, EARLIER_GAP, RUN, PAUSE, EARLIER_RUN, _, HEAT = range(8)
CHANGES, RECENT_RUNS, RUNS, _, CONSTANT = range(11, 16)
ITEM_RULE = _rule(
    (_KEPT, 1, 0, 0.25),  # Ticks since the last change.
    (_KEPT, 0, 0, 0.5),  # The gap before that change,
    (_KEPT, 0, 0, 0.5),  # and the one before.
    (_KEPT, 0, 0, 0.5),  # Changes in consecutive ticks, up to the last: a run.
    (_KEPT, 0, 0, 0.5),  # The gap before that run,
    (_KEPT, 0, 0, 0.5),  # and the run before it.
    (1, 0, 1, 0.05),  # Changes, on six scales of time.
    (3, 0, 1, 0.05),
    (10, 0, 1, 0.05),
    (50, 0, 1, 0.05),
    (500, 0, 1, 0.1),
    (_KEPT, 0, 1, 0.5),
    (30, 0, 0, 0.1),  # Runs, on two.
    (_KEPT, 0, 0, 0.5),
    (_KEPT, 1, 0, 1),  # Ticks since it was first seen.
    (_KEPT, 0, 0, 4),  # A constant.
)

IDLE = 0
LOST_NOW, _, LOST_LONG, ONSETS, GAINS_EXPECTED, LOSSES_EXPECTED = range(6, 12)
DEGREE, KNOWN, SINCE_ARRIVAL, CHOSEN = range(12, 16)
NODE_RULE = _rule(
    (_KEPT, 1, 0, 0.5),  # Ticks since it last gained an edge or had a contact.
    (_NOW, 0, 1, 0.5),  # Such gains, on five scales.
    (0.5, 0, 1, 0.05),
    (4, 0, 1, 0.1),
    (40, 0, 1, 0.2),
    (1000, 0, 1, 0.5),
    (_NOW, 0, 0, 0.5),  # Edges lost and contacts broken off, on three.
    (1.5, 0, 0, 0.1),
    (50, 0, 0, 0.2),
    (2, 0, 0, 0.1),  # Gains that did not go on from the tick before.
    (_NOW, 0, 0, 0.1),  # The gains expected so far in this tick,
    (_NOW, 0, 0, 0.1),  # and the losses.
    (_KEPT, 0, 0, 0.5),  # Neighbours.
    (_KEPT, 0, 0, 0.5),  # Partners ever.
    (_KEPT, 1, 0, 1),  # Ticks since it last arrived.
    (60, 0, 0, 0.1),  # Times that it began a pair, or was chosen for one.
)
_NEGLIGIBLE = 1e-6  # Keeps faded numbers from becoming subnormal, which is slow.


@inline
def trace_at(entry: Record, rule: Buffer, tick: int) -> Vector:
    """An item's or a node's trace as it stands at a tick."""
    elapsed = broadcast(tick - entry.updated)
    decayed = load(entry.traces, 0) * exp2_vector(elapsed * load(rule, DECAY))
    return maximum(decayed + elapsed * load(rule, GROWTH), broadcast(_NEGLIGIBLE))


@inline
def refresh_node(node: Record, tick: int) -> None:
    """Bring a node's trace up to date, so that its lanes can be changed."""
    if node.updated != tick:
        store(node.traces, 0, trace_at(node, NODE_RULE, tick))
        node.updated = tick


@routine
def note_change(item: Record, tick: int) -> bool:
    """Remember that an item changed. Returns whether that began a run."""
    store(item.traces, 0, trace_at(item, ITEM_RULE, tick) + load(ITEM_RULE, GAINS))
    trace, item.updated = item.traces, tick
    gap = trace[AGE]
    trace[AGE], trace[GAP], trace[EARLIER_GAP] = 0, gap, trace[GAP]
    item.ticks[0], item.ticks[1], item.ticks[2] = tick & 0xFFFF, item.ticks[0], item.ticks[1]
    if 0.5 < gap < 1.5:
        trace[RUN] += np.float32(1)
        return False
    trace[RUN], trace[EARLIER_RUN], trace[PAUSE] = 1, trace[RUN], gap
    trace[RECENT_RUNS] += np.float32(1)
    trace[RUNS] += np.float32(1)
    return True


@routine
def note_gain(node: Record, is_onset: bool, tick: int) -> None:
    """Remember that a node gained an edge or had a contact."""
    store(node.traces, 0, trace_at(node, NODE_RULE, tick) + load(NODE_RULE, GAINS))
    node.updated = tick
    node.traces[IDLE] = 0
    node.traces[ONSETS] += np.float32(is_onset)


@routine
def note_loss(node: Record, tick: int) -> None:
    """Remember that a node lost an edge, or that one of its contacts broke off."""
    refresh_node(node, tick)
    for lane in range(LOST_NOW, LOST_LONG + 1):
        node.traces[lane] += np.float32(1)
