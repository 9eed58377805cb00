"""Bringing the state up to date with a step, after all its predictions have been made."""

import math

import numpy as np
from numpy.typing import NDArray

from nechain.engine.jit import inline, routine
from nechain.engine.random import scramble
from nechain.engine.simd import Buffer, broadcast, maximum, store
from nechain.models.adaptive.parts.pairs import ABSENT
from nechain.models.link_prediction.features import (
    TRACE_LANES,
    decayed,
    folded,
    inner_product,
    signed_log,
)
from nechain.models.link_prediction.recency_lists import (
    ACTIVE,
    PARTNERS,
    SUCCESSORS,
    TARGETS,
    TYPED_TARGETS,
    find_entry,
    find_head,
    touch,
)
from nechain.models.link_prediction.retrieval import refresh_prior
from nechain.models.link_prediction.state import (
    DIMENSIONS,
    EMBEDDING_KINDS,
    LEAST_SCALE_RATIO,
    LEVEL_ROWS,
    OF_TYPE,
    RECENT_TYPES,
    TYPE_ROWS,
    Learner,
    State,
)
from nechain.models.relational.sequence import INTERACT, SCALE_COUNT
from nechain.models.relational.statistics import apply_event, find_link, partner_count
from nechain.support.arrays import Record, Records

# The 10% quantile of a normal distribution lies so many deviations below its mean.
_TENTH = 1.28
# An idle node is scored afresh after so many events, and each time that its age has doubled.
_FIRST_REFRESH = 32
_FIRST_SPREAD = 0.1
_SKETCH_MEMORY = 0.98
_HABIT_RATES = (1 / 8, 1 / 128)
_NOVELTY_RATE, _GAP_RATE, _DAILY_DECAY = 1 / 256, 1 / 16, 0.98


@routine
def record_step(state: State, step: Record, events: Records, links: int) -> None:
    """Record a step's events, of which the first so many are links and the rest end ties."""
    stream = state.stream
    for index in range(links):
        _relate_to_past(state, events[index], stream.clock + links)
    if stream.steps:
        gap = math.log(max(step.time - stream.time, 1e-30))
        stream.log_gap += max(_GAP_RATE, 1 / stream.steps) * (gap - stream.log_gap)
    stream.clock += links
    for index in range(len(events)):
        event, totals = events[index], state.statistics.totals
        totals.lasting, totals.typed = event.lasts, event.edge_type > 0
        if event.action == INTERACT:
            _record_link(state, step, event)
        else:
            apply_event(state.statistics, event)
    for index in range(links):
        sources, own = (
            state.sketches[events[index].target, 1],
            state.sketches[events[index].source, 0],
        )
        for place in range(DIMENSIONS):
            sources[place] = _SKETCH_MEMORY * sources[place] + own[place] * own[DIMENSIONS]
        _normalise(sources)
    stream.steps, stream.time, stream.step_size = stream.steps + 1, step.time, links
    if step.learns:
        _follow_pace(state)


@routine
def refresh_priors(state: State, learner: Learner, links: int) -> None:
    """Score afresh the nodes of the latest links, those that have aged, and a few in rotation."""
    stream, ends = state.stream, state.statistics.ends
    time = stream.time + math.exp(stream.log_gap)
    # Each call has a number of its own, so that no node is scored twice in it.
    state.focus.number += 1
    for link in range(stream.clock - links, stream.clock):
        lag = 0
        while lag <= link:
            for end in range(2):
                number = ends[link - lag, end]
                node = state.nodes[number]
                is_idle = stream.clock - max(node.last[0], node.last[1]) >= lag - links
                if is_idle and node.listed != state.focus.number:
                    node.listed = state.focus.number
                    refresh_prior(state, learner, number, time)
            lag = max(2 * lag, _FIRST_REFRESH)
        number = 1 + link % stream.nodes
        if state.nodes[number].listed != state.focus.number:
            state.nodes[number].listed = state.focus.number
            refresh_prior(state, learner, number, time)


@inline
def _relate_to_past(state: State, event: Record, clock: int) -> None:
    """Count what follows what. It is done first, so that no link of a step follows another."""
    statistics, source, target = state.statistics, event.source, event.target
    for rank in range(min(partner_count(statistics, source), 2)):
        touch(state.lists, SUCCESSORS, statistics.partners[source, rank], 0, target, clock)
    link = find_link(statistics, source, target)
    if event.edge_type:
        column = folded(event.edge_type, TYPE_ROWS)
        head = find_head(state.lists, TYPED_TARGETS, source, event.edge_type)
        state.type_counts[column, 0] += 1
        state.type_counts[column, 1] += link != ABSENT
        state.type_counts[column, 2] += find_entry(state.lists, head, target) > 0
        for way in range(0 if link == ABSENT else 2):
            for rank in range(RECENT_TYPES):
                earlier = state.links[link ^ way].types[rank]
                if earlier:
                    _tabulate(state.type_tables[way], earlier, column, 2.0 / (rank + 2))


@inline
def _tabulate(table: NDArray[np.float32], row: int, column: int, amount: float) -> None:
    table[row, column] += amount
    table[row, 0] += amount
    table[0, column] += amount
    table[0, 0] += amount


@inline
def _record_link(state: State, step: Record, event: Record) -> None:
    stream, statistics, lists, clock = (
        state.stream,
        state.statistics,
        state.lists,
        state.stream.clock,
    )
    source, target, edge_type = event.source, event.target, event.edge_type
    link = find_link(statistics, source, target)
    is_new = link == ABSENT
    is_reply = not is_new and statistics.links[link ^ 1].is_latest
    for index, is_novel in enumerate((is_new, source > stream.nodes, target > stream.nodes)):
        stream.novelty[index] += _NOVELTY_RATE * (is_novel - stream.novelty[index])
    for speed, rate in enumerate(_HABIT_RATES):
        for index, value in enumerate(
            (
                _log_idleness(state, source),
                _log_idleness(state, target),
                4.0 * is_new,
                4.0 * is_reply,
            )
        ):
            stream.habits[speed, index] += rate * (value - stream.habits[speed, index])
    while stream.nodes < max(source, target):
        stream.nodes += 1
        state.nodes[stream.nodes].first = clock
        for kind in range(OF_TYPE):
            _draw_embedding(state, stream.nodes * EMBEDDING_KINDS + kind)
    while stream.types < edge_type:
        stream.types += 1
        _draw_embedding(state, stream.types * EMBEDDING_KINDS + OF_TYPE)
    weight = max(signed_log(event.amount), 0.0)
    for end, number in enumerate((source, target)):
        node = state.nodes[number]
        age = clock - max(node.last[0], node.last[1])
        _add_to_trace(state.node_traces[number], age, end, (is_new, is_reply, weight))
        _record_end(state, step, number, end)
    sketch, signs = state.sketches[source, 0], scramble(np.uint64(target))
    for place in range(DIMENSIONS):
        sign = 1.0 if signs >> np.uint64(place) & np.uint64(1) else -1.0
        sketch[place] = _SKETCH_MEMORY * sketch[place] + sign
    _normalise(sketch)
    apply_event(statistics, event)

    link = find_link(statistics, source, target)
    own = state.links[link]
    age = clock - max(own.last, state.links[link ^ 1].last)
    _add_to_trace(state.pair_traces[link >> 1], age, link & 1, (is_new, is_reply, weight))
    own.amount = event.amount + (own.amount if own.last == clock else 0.0)
    own.last = clock
    touch(lists, PARTNERS, source, 0, target, clock)
    touch(lists, PARTNERS, target, 0, source, clock)
    touch(lists, TARGETS, 0, 0, target, clock)
    if edge_type:
        touch(lists, TARGETS, 0, edge_type, target, clock)
        touch(lists, TYPED_TARGETS, source, edge_type, target, clock)
        for rank in range(RECENT_TYPES - 1, 0, -1):
            own.types[rank] = own.types[rank - 1]
        own.types[0] = folded(edge_type, TYPE_ROWS)
    for attribute in range(state.levels.shape[1]):
        first, second = state.levels[source, attribute], state.levels[target, attribute]
        if first and second and is_new:
            table = state.level_tables[attribute]
            _tabulate(table, folded(first, LEVEL_ROWS), folded(second, LEVEL_ROWS), 1.0)


@inline
def _normalise(sketch: Buffer) -> None:
    sketch[DIMENSIONS] = 1.0 / math.sqrt(inner_product(sketch, sketch) + 0.01)


@inline
def _log_idleness(state: State, number: int) -> float:
    node = state.nodes[number]
    return math.log(1.0 + state.stream.clock - max(node.last[0], node.last[1]))


@inline
def _record_end(state: State, step: Record, number: int, end: int) -> None:
    stream, node, counters = state.stream, state.nodes[number], state.statistics.node_counters
    sent, received = counters[2 * number], counters[2 * number + 1]
    seen, wait = sent.events + received.events, step.time - max(sent.last, received.last)
    if seen and wait > 0:
        log_wait = math.log(wait)
        for power, value in enumerate((1.0, log_wait, log_wait * log_wait)):
            stream.waits[power] += value
    # An undirected link is recorded both ways, and is one sighting of each end.
    if node.sightings <= 2 and (stream.directed or end == 0):
        stream.rare[node.sightings] -= 1
        node.sightings += 1
        if node.sightings <= 2:
            stream.rare[node.sightings] += 1
    node.last[end] = stream.clock
    if node.last[1 - end]:
        state.statistics.totals.bipartite = False
    for index, value in enumerate((math.cos(step.angle), math.sin(step.angle), 1.0)):
        node.daily[index] = _DAILY_DECAY * node.daily[index] + value
    touch(state.lists, ACTIVE, 0, 0, number, stream.clock)


@inline
def _add_to_trace(trace: Buffer, age: int, way: int, facts: tuple[bool, bool, float]) -> None:
    # The floor keeps idle lanes from becoming subnormal numbers, which are slow.
    store(trace, 0, maximum(decayed(trace, age), broadcast(1e-12)))
    is_new, is_reply, weight = 1.0 * facts[0], 1.0 * facts[1], np.float64(facts[2])
    for lane, amount in enumerate((1.0, 1.0, 1.0, 1.0, is_new, is_new, is_reply, weight)):
        trace[way * TRACE_LANES + lane] += amount


@inline
def _draw_embedding(state: State, row: int) -> None:
    for place in range(DIMENSIONS):
        word = scramble(np.uint64(row * DIMENSIONS + place))
        state.embeddings.values[row, place] = (
            np.int64(word >> np.uint64(48)) / 2**15 - 1.0
        ) * _FIRST_SPREAD


@inline
def _follow_pace(state: State) -> None:
    """Set the time scales from the past alone: from a short wait up to half the span so far."""
    count, total, squares = state.stream.waits
    if count:
        mean = total / count
        shortest = math.exp(mean - _TENTH * math.sqrt(max(squares / count - mean * mean, 0.0)))
        ratio = (state.stream.time / 2 / shortest) ** (1 / (SCALE_COUNT - 1))
        for index in range(SCALE_COUNT):
            state.statistics.scales[index] = shortest * max(ratio, LEAST_SCALE_RATIO) ** index
