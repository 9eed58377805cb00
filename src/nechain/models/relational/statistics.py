"""The running statistics of nodes and pairs, kept as events are replayed.

A *counter* follows one series of events, such as those that a node sent. Each gives the same
eight statistics, with a the time since its last event and s_1 < ... < s_4 the time scales:

    count           log(1 + n)
    recency k       log(1 + s_k / (a + s_1 / 4)), for each scale
    rate k          log(1 + sum over its events of exp(-age / s_k)), for k = 2 and 3
    this step       log(1 + its events so far at the present time)

The four recencies together can follow any smooth curve in log a. A row of statistics has a fixed
place for each; `effects` says which of them mean anything in a given network.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.engine.jit import inline, routine
from nechain.models.adaptive.parts.pairs import (
    ABSENT,
    empty_pairs,
    find_pair,
    put_pair,
    with_room_for,
)
from nechain.models.relational.sequence import (
    DISSOLVE,
    ENTER,
    INTERACT,
    SCALE_COUNT,
    Structure,
)
from nechain.support.arrays import Codes, Flags, Floats, Ints, Record, Records, record, records

type Row = NDArray[np.float32]

# Common partners are counted among each node's latest partners, so that a hub costs no more.
PARTNERS_KEPT = 64
# In a bipartite network, closure follows three steps, of which the first two take so many turns.
_BIPARTITE_BRANCHES = 8
# Co-recipients are judged by so many of the present step's targets, over so many earlier steps.
_STEP_TARGETS_KEPT, _STEPS_KEPT = 8, 60
# How many of the latest interactions each window holds. The last holds them all.
WINDOWS = (32, 1024, 2**62)

_COUNTER_NAMES = ("count", *(f"recency {k}" for k in (1, 2, 3, 4)), "rate 2", "rate 3", "this step")
COUNT, RECENCY, _RATE, _THIS_STEP, _COUNTER_WIDTH = 0, 1, 5, 7, 8
# The places in a row. The first NODE_WIDTH describe one node, and the rest a source and a target.
SENT, RECEIVED, DEGREE, TENURE, LIVE_TIES, IS_TIED, OWES = 0, 8, 16, 17, 18, 19, 20
NODE_WIDTH = 21
FORWARD, REVERSE, PARTNER_RANK, WEIGHT, TIME_TIED, IS_OWED, REVERSE_IS_LIVE = 21, 29, *range(37, 42)
COMMON, ANY_COMMON, COMMON_LATELY, COMMON_NOW, HAS_MET = range(42, 47)
OWED_LATELY, OWED_AFTER_REPLY, CO_RECIPIENT, LATEST_CO_RECIPIENT = range(47, 51)
PAIR_OF_TYPE, TARGET_OF_TYPE, WIDTH = 51, 59, 67


def _fields(**kinds: object) -> np.dtype[np.void]:
    return np.dtype(list(kinds.items()), align=True)


_F4, _F8, _I4, _I8 = np.float32, np.float64, np.int32, np.int64
# `previous` is the last time before `last`.
_COUNTER = _fields(last=_F8, previous=_F8, events=_I4, in_step=_I4, fast=_F4, slow=_F4)
_NODE = _fields(
    entered=_F8,
    degree=_I4,
    live=_I4,
    # Its ties that rule out a new one from it to the same node.
    blocked=_I4,
    # Its place in its side's risk set, or -1.
    place=_I4,
    # The number of steps in which it has been a source.
    steps=_I4,
    in_window=(_I4, len(WINDOWS)),
    side=np.int8,
    owes=np.bool_,
)
# One direction of a pair. An undirected pair uses only the first of its two.
# Promptness is near 1 if its last event was a quick reply, and 0 if it was no reply.
# Bit i of `steps` is set if it took part in its source's step number `last_step` - i.
_LINK = _fields(
    steps=_I8,
    last_step=_I4,
    weight=_F4,
    time_tied=_F4,
    promptness=_F4,
    live=_I4,
    is_latest=np.bool_,
)
# How a node stands to the source in focus. It is out of date unless its stamp is the present one.
_PATHS = _fields(stamp=_I8, rank=_I4, common=_I4, lately=_F4, now=_F4, walk=_F8)
_TOTALS = _fields(
    pairs=_I8,
    typed_counters=_I8,
    interactions=_I8,
    at_risk=(_I8, 2),
    stamp=_I8,
    intermediaries=_I8,
    # The earlier steps in which the source in focus chose its present step's targets, as bits.
    similar_steps=_I8,
    random=np.uint64,
    **dict.fromkeys(Structure._fields, np.bool_),
)


class Statistics(NamedTuple):
    """All that is kept. Node i has counters 2i (sent) and 2i + 1 (received); pairs likewise."""

    totals: Record
    scales: Floats
    nodes: Records
    node_counters: Records
    pair_table: Ints
    pair_counters: Records
    links: Records
    typed_table: Ints
    typed_counters: Records
    # Each node's latest partners, newest first, and when it last met each: infinity while tied.
    partners: Codes
    partner_times: Floats
    # The nodes at risk: a row for sources and, in a bipartite network, one for targets.
    risk_sets: Codes
    # The source and the target of each interaction so far.
    ends: Codes
    # For the source in focus: its paths to each node, and the last node but one on them.
    paths: Records
    intermediaries: Codes
    intermediary_times: Floats


class Effect(NamedTuple):
    """A statistic in a model, and the mechanism that it measures."""

    mechanism: str
    name: str


def empty_statistics(
    structure: Structure, is_target: Flags, scales: Floats, interactions: int, seed: int
) -> Statistics:
    """The state before any event, with room for so many interactions."""
    node_count = len(is_target)
    nodes = records(node_count, _NODE)
    nodes["place"], nodes["side"] = -1, is_target
    pairs = min(interactions, node_count**2 // 2) + 1
    typed = 2 * interactions * structure.typed * (2 - structure.directed) + 1
    return Statistics(
        record(_TOTALS, random=seed, **structure._asdict()),
        scales,
        nodes,
        records(2 * node_count, _COUNTER),
        with_room_for(empty_pairs(), pairs),
        records(2 * pairs, _COUNTER),
        records(2 * pairs, _LINK),
        with_room_for(empty_pairs(), typed),
        records(typed, _COUNTER),
        np.zeros((node_count, PARTNERS_KEPT), np.int32),
        np.zeros((node_count, PARTNERS_KEPT)),
        np.zeros((2, node_count), np.int32),
        np.zeros((interactions, 2), np.int32),
        records(node_count, _PATHS),
        np.zeros(max(PARTNERS_KEPT, _BIPARTITE_BRANCHES**2), np.int32),
        np.zeros(max(PARTNERS_KEPT, _BIPARTITE_BRANCHES**2)),
    )


def source_effects(structure: Structure) -> dict[int, Effect]:
    """The statistics by which a source is chosen, by their places in a row."""
    effects = _node_effects(structure, "activity", "source")
    if _has_replies(structure):
        effects |= _counter_effects(RECEIVED, "reciprocity", "source received")
        effects[OWES] = Effect("reciprocity", "source owes a reply")
    return effects


def target_effects(structure: Structure) -> dict[int, Effect]:
    """The statistics by which a target is chosen, by their places in a row."""
    effects = _node_effects(structure, "popularity", "target")
    if structure.directed:
        effects |= _counter_effects(RECEIVED, "popularity", "target received")
    if structure.directed and structure.bipartite:
        effects = {place: effect for place, effect in effects.items() if place >= RECEIVED}
    effects |= _counter_effects(FORWARD, "repetition", "pair")
    effects[HAS_MET] = Effect("repetition", "pair has a past")
    effects[PARTNER_RANK] = Effect("repetition", "inverse rank among latest partners")
    if structure.directed:
        effects[CO_RECIPIENT] = Effect("repetition", "share of like steps that had the target")
        effects[LATEST_CO_RECIPIENT] = Effect("repetition", "latest like step had the target")
    if structure.weighted:
        effects[WEIGHT] = Effect("repetition", "pair weight")
    if structure.lasting:
        effects[TIME_TIED] = Effect("repetition", "pair time tied")
    if _has_replies(structure):
        effects |= _counter_effects(REVERSE, "reciprocity", "reverse pair")
        effects[IS_OWED] = Effect("reciprocity", "reply is owed")
        effects[OWED_LATELY] = Effect("reciprocity", "reply is owed lately")
        effects[OWED_AFTER_REPLY] = Effect("reciprocity", "reply is owed to a reply")
        if structure.lasting:
            effects[REVERSE_IS_LIVE] = Effect("reciprocity", "reverse tie is up")
    paths = "paths of three steps" if structure.bipartite else "common partners"
    for place, name in enumerate((paths, f"any {paths}", f"{paths} lately", f"{paths} now")):
        effects[COMMON + place] = Effect("closure", name)
    if structure.typed:
        effects |= _counter_effects(PAIR_OF_TYPE, "repetition", "pair in this type")
        effects |= _counter_effects(TARGET_OF_TYPE, "popularity", "target in this type")
    return effects


def age_of(recency: Row, scales: Floats) -> Floats:
    """The time since a counter's last event, from its longest recency: infinity if it has none."""
    with np.errstate(divide="ignore"):
        ages: Floats = scales[-1] / np.expm1(recency.astype(np.float64)) - scales[0] / 4
    return ages


def _has_replies(structure: Structure) -> bool:
    return structure.directed and not structure.bipartite


def _counter_effects(first: int, mechanism: str, subject: str) -> dict[int, Effect]:
    names = enumerate(_COUNTER_NAMES, first)
    return {place: Effect(mechanism, f"{subject} {name}") for place, name in names}


def _node_effects(structure: Structure, mechanism: str, end: str) -> dict[int, Effect]:
    effects = _counter_effects(SENT, mechanism, f"{end} sent" if structure.directed else end)
    effects[DEGREE] = Effect(mechanism, f"{end} degree")
    effects[TENURE] = Effect(mechanism, f"{end} time since arrival")
    if structure.lasting:
        effects[LIVE_TIES] = Effect(mechanism, f"{end} live ties")
        effects[IS_TIED] = Effect(mechanism, f"{end} has a live tie")
    return effects


@routine
def apply_event(state: Statistics, event: Record) -> None:
    """Bring the statistics up to date with one event of a sequence."""
    if event.action == INTERACT:
        _interact(state, event)
    elif event.action == DISSOLVE:
        _dissolve(state, event)
    else:
        node, at_risk = state.nodes[event.source], state.totals.at_risk
        members = state.risk_sets[node.side]
        if event.action == ENTER:
            node.entered, node.place = event.time, at_risk[node.side]
            members[node.place] = event.source
            at_risk[node.side] += 1
        else:
            at_risk[node.side] -= 1
            last = members[at_risk[node.side]]
            members[node.place] = last
            state.nodes[last].place = node.place
            node.place = -1


@routine
def describe_node(state: Statistics, code: int, now: float, row: Row) -> None:
    """Write a node's statistics in the first NODE_WIDTH places of a row."""
    node, scales = state.nodes[code], state.scales
    _describe_counter(state.node_counters[2 * code], scales, now, row, SENT)
    _describe_counter(state.node_counters[2 * code + 1], scales, now, row, RECEIVED)
    row[DEGREE] = _log1p(node.degree)
    row[TENURE] = _log1p((now - node.entered) / scales[1])
    row[LIVE_TIES] = _log1p(node.live)
    row[IS_TIED] = node.live > 0
    row[OWES] = row[RECEIVED + RECENCY + 1] * node.owes


@routine
def focus_on(state: Statistics, source: int, now: float) -> None:
    """Follow the paths from a source, which `describe_pair` then reads.

    A step along a path weighs s / (s + a), where a is the time since its two nodes met: with the
    third time scale for "lately", and with the first for "now".
    """
    totals, partners, times = state.totals, state.partners, state.partner_times
    totals.stamp += 1
    _find_similar_steps(state, source, now)
    count = 0
    for rank in range(partner_count(state, source)):
        partner = partners[source, rank]
        _paths_to(state, partner).rank = rank + 1
        if not totals.bipartite:
            state.intermediaries[count] = partner
            state.intermediary_times[count] = times[source, rank]
            count += 1
        elif rank < _BIPARTITE_BRANCHES:
            for place in range(min(partner_count(state, partner), _BIPARTITE_BRANCHES)):
                if partners[partner, place] != source:
                    state.intermediaries[count] = partners[partner, place]
                    state.intermediary_times[count] = min(
                        times[source, rank], times[partner, place]
                    )
                    count += 1
    totals.intermediaries = count
    short, long = state.scales[0], state.scales[2]
    for index in range(count):
        between = state.intermediaries[index]
        age = max(now - state.intermediary_times[index], 0.0)
        first_now, first_lately = short * short / (short + age), long * long / (long + age)
        walk = 1.0 / (count * partner_count(state, between))
        for place in range(partner_count(state, between)):
            paths = _paths_to(state, partners[between, place])
            age = max(now - times[between, place], 0.0)
            paths.common += 1
            paths.now += first_now / (short + age)
            paths.lately += first_lately / (long + age)
            paths.walk += walk


@routine
def describe_pair(
    state: Statistics, source: int, target: int, edge_type: int, now: float, row: Row
) -> None:
    """Write the statistics of the source in focus and a target after a row's first NODE_WIDTH."""
    scales = state.scales
    for place in range(NODE_WIDTH, WIDTH):
        row[place] = 0.0
    paths = _paths_to(state, target)
    if paths.common:
        row[COMMON], row[ANY_COMMON] = _log1p(paths.common), 1.0
        row[COMMON_LATELY], row[COMMON_NOW] = _log1p(paths.lately), _log1p(paths.now)
    if state.totals.typed:
        _describe_typed(state, 2 * target + 1, edge_type, now, row, TARGET_OF_TYPE)
    link = find_link(state, source, target)
    if link == ABSENT:
        return
    forward, reverse = state.links[link], state.links[link ^ 1]
    _describe_counter(state.pair_counters[link], scales, now, row, FORWARD)
    _describe_counter(state.pair_counters[link ^ 1], scales, now, row, REVERSE)
    row[HAS_MET] = state.pair_counters[link].events > 0
    # Being a recent partner counts as repetition only if the source has itself chosen the target.
    if paths.rank and row[HAS_MET]:
        row[PARTNER_RANK] = 1.0 / paths.rank
    similar = state.totals.similar_steps
    if similar != 0 and row[FORWARD + _THIS_STEP] == 0:
        together = similar & _steps_of(state, source, link)
        row[CO_RECIPIENT] = math.sqrt(_count_bits(together) / _count_bits(similar))
        row[LATEST_CO_RECIPIENT] = (together & -similar) != 0
    row[WEIGHT] = math.copysign(_log1p(abs(forward.weight)), forward.weight)
    row[TIME_TIED] = _log1p(forward.time_tied / scales[0])
    row[IS_OWED] = row[REVERSE + RECENCY + 1] * reverse.is_latest
    row[OWED_LATELY] = row[REVERSE + RECENCY + 2] * reverse.is_latest
    row[OWED_AFTER_REPLY] = row[OWED_LATELY] * reverse.promptness
    row[REVERSE_IS_LIVE] = reverse.live > 0
    if state.totals.typed:
        _describe_typed(state, 2 * link, edge_type, now, row, PAIR_OF_TYPE)


@inline
def find_link(state: Statistics, source: int, target: int) -> int:
    """The index of a pair's direction from the source, or ABSENT if the two have never met."""
    pair = find_pair(state.pair_table, min(source, target), max(source, target))
    if pair == ABSENT:
        return ABSENT
    return int(2 * pair + (state.totals.directed and source > target))


@inline
def partner_count(state: Statistics, code: int) -> int:
    """The length of a node's list of latest partners."""
    return int(min(state.nodes[code].degree, PARTNERS_KEPT))


@inline
def _find_similar_steps(state: Statistics, source: int, now: float) -> None:
    """Find the source's earlier steps that had its present targets, or as many as any had."""
    similar = 0
    for rank in range(min(partner_count(state, source), _STEP_TARGETS_KEPT)):
        if state.partner_times[source, rank] < now:
            break
        link = find_link(state, source, state.partners[source, rank])
        if state.pair_counters[link].last == now and state.pair_counters[link].in_step:
            earlier = _steps_of(state, source, link) & ~1
            if similar == 0:
                similar = earlier
            elif similar & earlier:
                similar &= earlier
    state.totals.similar_steps = similar


@inline
def _steps_of(state: Statistics, source: int, link: int) -> int:
    """Bit i is set if a link took part in its source's i-th latest step."""
    since = min(max(int(state.nodes[source].steps - state.links[link].last_step), 0), _STEPS_KEPT)
    return (int(state.links[link].steps) & (1 << _STEPS_KEPT - since) - 1) << since


@inline
def _count_bits(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@inline
def _log1p(value: float) -> float:
    # No statistic needs the precision of `math.log1p`, which takes twice as long.
    return math.log(1.0 + value) if value else 0.0


@inline
def _paths_to(state: Statistics, code: int) -> Record:
    paths = state.paths[code]
    if paths.stamp != state.totals.stamp:
        paths.stamp = state.totals.stamp
        paths.rank, paths.common, paths.lately, paths.now, paths.walk = 0, 0, 0.0, 0.0, 0.0
    return paths


@routine
def _describe_counter(counter: Record, scales: Floats, now: float, row: Row, first: int) -> None:
    if counter.events == 0:
        for place in range(first, first + _COUNTER_WIDTH):
            row[place] = 0.0
        return
    age = now - counter.last
    inverse_age = 1.0 / (age + scales[0] / 4)
    row[first + COUNT] = _log1p(counter.events)
    for scale in range(SCALE_COUNT):
        row[first + RECENCY + scale] = _log1p(scales[scale] * inverse_age)
    row[first + _RATE] = _log1p(counter.fast * _decay(age / scales[1]))
    row[first + _RATE + 1] = _log1p(counter.slow * _decay(age / scales[2]))
    row[first + _THIS_STEP] = _log1p(counter.in_step if age == 0 else 0)


@inline
def _decay(time_constants: float) -> float:
    return math.exp(-time_constants) if time_constants < 20.0 else 0.0


@inline
def _describe_typed(
    state: Statistics, key: int, edge_type: int, now: float, row: Row, first: int
) -> None:
    index = find_pair(state.typed_table, key, edge_type)
    if index != ABSENT:
        _describe_counter(state.typed_counters[index], state.scales, now, row, first)


@routine
def _count(counter: Record, scales: Floats, now: float, events: int) -> None:
    """Add events to a counter. With none, as when a tie ends, only its recency is renewed."""
    age = now - counter.last
    counter.in_step = events + (counter.in_step if age == 0 else 0)
    counter.fast = events + counter.fast * _decay(age / scales[1])
    counter.slow = events + counter.slow * _decay(age / scales[2])
    counter.events += events
    counter.previous = counter.last if age else counter.previous
    counter.last = now


@routine
def _count_typed(state: Statistics, key: int, event: Record) -> None:
    """Count an event by its type. Even keys stand for links, and odd ones for targets."""
    index = find_pair(state.typed_table, key, event.edge_type)
    if index == ABSENT:
        index = state.totals.typed_counters
        state.totals.typed_counters += 1
        put_pair(state.typed_table, key, event.edge_type, index)
    _count(state.typed_counters[index], state.scales, event.time, 1)


@inline
def _interact(state: Statistics, event: Record) -> None:
    totals, source, target = state.totals, event.source, event.target
    is_new = find_link(state, source, target) == ABSENT
    if is_new:
        put_pair(state.pair_table, min(source, target), max(source, target), totals.pairs)
        totals.pairs += 1
    link = find_link(state, source, target)
    state.links[link].weight += event.amount
    wait = (event.time - state.pair_counters[link ^ 1].last) / state.scales[2]
    state.links[link].promptness = state.links[link ^ 1].is_latest / (1.0 + wait)
    state.links[link].is_latest, state.links[link ^ 1].is_latest = True, False
    state.nodes[source].owes, state.nodes[target].owes = False, True
    sent = state.node_counters[2 * source]
    state.nodes[source].steps += sent.last != event.time or sent.in_step == 0
    state.links[link].steps = _steps_of(state, source, link) | 1
    state.links[link].last_step = state.nodes[source].steps
    _update_pair(state, event, link, 1, is_new)
    if totals.typed:
        _count_typed(state, 2 * link, event)
        _count_typed(state, 2 * target + 1, event)
        if not totals.directed:
            _count_typed(state, 2 * source + 1, event)

    latest = totals.interactions
    state.ends[latest, 0], state.ends[latest, 1] = source, target
    totals.interactions += 1
    for window, length in enumerate(WINDOWS):
        for end in range(2):
            state.nodes[state.ends[latest, end]].in_window[window] += 1
            if latest >= length:
                state.nodes[state.ends[latest - length, end]].in_window[window] -= 1


@inline
def _dissolve(state: Statistics, event: Record) -> None:
    link = find_link(state, event.source, event.target)
    state.links[link].time_tied += event.amount
    _update_pair(state, event, link, 0, False)


@routine
def _update_pair(state: Statistics, event: Record, link: int, events: int, is_new: bool) -> None:
    """What an interaction (one event) and the end of a tie (none) have in common."""
    totals, source, target, now = state.totals, event.source, event.target, event.time
    _count(state.pair_counters[link], state.scales, now, events)
    _count(state.node_counters[2 * source], state.scales, now, events)
    _count(state.node_counters[2 * target + totals.directed], state.scales, now, events)
    if totals.lasting:
        change = 2 * events - 1
        state.links[link].live += change
        state.nodes[source].live += change
        state.nodes[target].live += change
        if totals.simple:
            state.nodes[source].blocked += change
            state.nodes[target].blocked += 0 if totals.directed else change
    is_tied = state.links[link].live + state.links[link ^ 1].live > 0
    _move_to_front(state, source, target, math.inf if is_tied else now, is_new)
    if target != source:
        _move_to_front(state, target, source, math.inf if is_tied else now, is_new)


@routine
def _move_to_front(state: Statistics, code: int, partner: int, time: float, is_new: bool) -> None:
    state.nodes[code].degree += is_new
    moved, moved_time = partner, time
    for place in range(partner_count(state, code)):
        moved, state.partners[code, place] = state.partners[code, place], moved
        moved_time, state.partner_times[code, place] = state.partner_times[code, place], moved_time
        if moved == partner:
            return
