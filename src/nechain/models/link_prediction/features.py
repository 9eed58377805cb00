"""The running statistics as the networks' inputs.

The counters, links and paths are those of the relational event model. Its own rows take an exact
logarithm of each value, which an estimate needs and a network does not. Here values are written
raw, and become an approximate log2(1 + x) sixteen at a time, which is several times as fast.

A row has blocks of sixteen: the node's two counters; its trace of decayed counts; other facts; the
pair's two counters; its trace; other facts; and, if used, the counters by type; and transitions
between types, with the attributes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nechain.engine.fast_math import exp2, exp2_vector, log2, log2_vector
from nechain.engine.jit import inline, routine
from nechain.engine.simd import (
    WIDTH,
    Buffer,
    Vector,
    broadcast,
    horizontal_sum,
    load,
    minimum,
    store,
    swap_halves,
)
from nechain.models.adaptive.parts.pairs import ABSENT, find_pair
from nechain.models.link_prediction.network import MOST_FEATURES, OFFSET, ROW
from nechain.models.link_prediction.recency_lists import (
    TARGETS,
    TYPED_TARGETS,
    find_entry,
    find_head,
)
from nechain.models.link_prediction.state import (
    AS_TARGET,
    ATTRIBUTE_SLOTS,
    DIMENSIONS,
    EMBEDDING_KINDS,
    LEVEL_ROWS,
    NODE_FEATURES,
    OF_TYPE,
    PLAIN_FEATURES,
    RECENT_TYPES,
    SOURCE,
    TYPE_ROWS,
    State,
)
from nechain.models.relational.statistics import find_link
from nechain.support.arrays import Floats, Record

# A trace's lanes for one direction, by their half-lives on the event clock: four counts of links,
# two of new pairs, one of replies and one of weight.
_HALF_LIVES = (32, 256, 2048, 16384, 512, 16384, 4096, 4096)
_DECAY_RATES = np.array([-1 / half_life for half_life in 2 * _HALF_LIVES], np.float32)
TRACE_LANES = len(_HALF_LIVES)
_NODE_TRACE, _NODE_FACTS, _PAIR, _PAIR_TRACE, _PAIR_FACTS, _TYPED, _RULES = range(16, 128, 16)
# The second half of the node's facts is for what takes no logarithm.
_DAILY, _LIKENESS, _LAST_WEIGHT, _TOTAL_WEIGHT, _IS_LOOP, _IS_REST, _IS_NEW = range(41, 48)
_SHARED_TARGETS, _LIKE_ITS_SOURCES = _NODE_FACTS + 8, _PAIR_FACTS + 15
_ATTRIBUTES = _RULES + 4
_STREAM, _TYPE, _HABITS, _TYPE_EMBEDDING = 48, 64, 72, 80
_LONG_AGO = 2.0**20
_LARGEST = 1e12
# A cell of a contingency table is shrunk towards independence by so many observations.
_PSEUDOCOUNT = 4.0


@inline
def decayed(trace: Buffer, age: int) -> Vector:
    """A trace, so many events after it was last stored."""
    return load(trace, 0) * exp2_vector(load(_DECAY_RATES, 0) * broadcast(age))


@inline
def folded(number: int, rows: int) -> int:
    """The row, from 1 up, of a type or a level in a contingency table."""
    return (number - 1) % (rows - 1) + 1 if number >= rows else number


@inline
def likeness(state: State, node: int) -> np.float32:
    """The inner product of the source in focus with a target's embedding."""
    key, query = state.embeddings.values[node * EMBEDDING_KINDS + AS_TARGET], state.embeddings.query
    return inner_product(key, query)


@inline
def inner_product(first: Buffer, second: Buffer) -> np.float32:
    """The inner product of two vectors of DIMENSIONS numbers."""
    return horizontal_sum(
        load(first, 0) * load(second, 0) + load(first, WIDTH) * load(second, WIDTH)
    )


@inline
def signed_log(value: float) -> float:
    """log2(1 + |x|), with the sign of x."""
    return math.copysign(log2(1.0 + min(abs(value), _LARGEST)), value)


@inline
def describe_node(state: State, number: int, time: float, row: Buffer) -> None:
    """Write the first NODE_FEATURES of a row."""
    statistics, node, clock = state.statistics, state.nodes[number], state.stream.clock
    shared = statistics.nodes[number]
    for end in range(2):
        _write_counter(
            statistics.node_counters[2 * number + end], statistics.scales, time, row, 8 * end
        )
    age = clock - max(node.last[0], node.last[1])
    store(row, _NODE_TRACE, decayed(state.node_traces[number], age))
    store(row, _NODE_FACTS, broadcast(0.0))
    if number:
        for index, value in enumerate(
            (
                float(shared.degree),
                float(clock - node.first),
                _recency(node.last[0], clock),
                _recency(node.last[1], clock),
                _LONG_AGO / (1.0 + age),
                1.0 * shared.owes,
                float(shared.live),
                statistics.scales[3]
                / (
                    time
                    - max(
                        statistics.node_counters[2 * number].last,
                        statistics.node_counters[2 * number + 1].last,
                    )
                    + statistics.scales[0] / 16
                ),
            )
        ):
            row[_NODE_FACTS + index] = value
    _take_logs(row, 0, NODE_FEATURES)


@routine
def describe_candidates(state: State, rows: int, features: int) -> None:
    """Write rows 1 to `rows` of the choice in focus. Each comes with its place in OFFSET."""
    focus, statistics = state.focus, state.statistics
    for index in range(1, rows + 1):
        row = state.choice[index * ROW :]
        place = int(row[OFFSET])
        number = state.candidates[place]
        row[OFFSET] = 0.0
        describe_node(state, number, focus.time, row)
        _clear(row, _PAIR, features)
        # A possible source is described along with its latest pair.
        is_source = focus.role == SOURCE
        source = number if is_source else focus.source
        target = statistics.partners[number, 0] if is_source else number
        link = find_link(statistics, source, target)
        if link != ABSENT:
            _write_pair(state, link, row)
        row[_PAIR_FACTS] = 64.0 / (1 + place)
        if not is_source:
            _write_paths(state, number, row)
            if focus.edge_type:
                _write_typed(state, 2 * number + 1, row, _TYPED)
                if link != ABSENT:
                    _write_typed(state, 2 * link, row, _TYPED + 8)
        _take_logs(row, _PAIR, min(features, _RULES))
        row[_DAILY] = _daily_fit(state, number)
        if not is_source:
            row[_LIKENESS], row[_IS_LOOP] = likeness(state, number), number == source
            own = state.sketches[source, 0]
            row[_SHARED_TARGETS] = 4 * _cosine(own, state.sketches[number, 0])
            row[_LIKE_ITS_SOURCES] = 4 * _cosine(own, state.sketches[number, 1])
            if focus.edge_type and link != ABSENT:
                _write_type_rules(state, link, row)
            _write_attributes(state, source, number, row)


@routine
def describe_context(state: State, rows: int, features: int) -> int:
    """Write row 0, and add rows for a new node and, if there are any, for the unlisted nodes.

    Returns the number of rows with those.
    """
    focus, stream, choice, scales = state.focus, state.stream, state.choice, state.statistics.scales
    source = focus.source
    if focus.role == SOURCE and stream.clock:
        source = state.statistics.ends[stream.clock - 1, 0]
    describe_node(state, source, focus.time, choice)
    _clear(choice, _STREAM, MOST_FEATURES)
    unlisted = stream.nodes - focus.candidates
    for index, value in enumerate(
        (
            16 * (focus.time - stream.time) / scales[0],
            16 * math.exp(stream.log_gap) / scales[0],
            float(stream.step_size),
            float(unlisted),
            float(focus.candidates),
            64 * stream.novelty[0],
            256 * stream.novelty[1],
            256 * stream.novelty[2],
            1.0 * (source == 0),
            float(state.lists.entries[focus.successors[0]].count * (focus.role != SOURCE)),
        )
    ):
        choice[_STREAM + index] = value
    if focus.edge_type:
        _write_type_context(state, choice)
    _take_logs(choice, _STREAM, _TYPE_EMBEDDING)
    choice[_STREAM + 14], choice[_STREAM + 15] = focus.cosine, focus.sine
    for index in range(8):
        choice[_HABITS + index] = stream.habits[index // 4, index % 4]
    choice[OFFSET] = 0.0
    for flag in range(_IS_NEW, _IS_NEW - 1 - (unlisted > 0), -1):
        rows += 1
        _clear(choice[rows * ROW :], 0, ROW)
        choice[rows * ROW + flag] = 1.0
    return rows


@inline
def _cosine(first: Buffer, second: Buffer) -> float:
    return float(inner_product(first, second) * first[DIMENSIONS] * second[DIMENSIONS])


@inline
def _recency(last: int, clock: int) -> float:
    return _LONG_AGO / (1.0 + clock - last) if last else 0.0


@inline
def _clear(row: Buffer, first: int, stop: int) -> None:
    for place in range(first, stop, WIDTH):
        store(row, place, broadcast(0.0))


@inline
def _take_logs(row: Buffer, first: int, stop: int) -> None:
    for place in range(first, stop, WIDTH):
        values = minimum(load(row, place), broadcast(_LARGEST))
        store(row, place, log2_vector(values + broadcast(1.0)))


@inline
def _write_counter(counter: Record, scales: Floats, time: float, row: Buffer, first: int) -> None:
    if counter.events == 0:
        for place in range(first, first + 8):
            row[place] = 0.0
        return
    age = time - counter.last
    inverse_age = 1.0 / (age + scales[0] / 16)
    row[first] = counter.events
    row[first + 1] = scales[0] * inverse_age
    row[first + 2] = scales[1] * inverse_age
    row[first + 3] = scales[3] * inverse_age
    row[first + 4] = 4 * counter.fast * exp2(-1.44 * age / scales[1])
    row[first + 5] = 4 * counter.slow * exp2(-1.44 * age / scales[2])
    row[first + 6] = counter.in_step
    has_previous = counter.events > counter.in_step
    row[first + 7] = has_previous * scales[3] / (time - counter.previous + scales[0] / 16)


@inline
def _write_pair(state: State, link: int, row: Buffer) -> None:
    statistics, clock = state.statistics, state.stream.clock
    last = max(state.links[link].last, state.links[link ^ 1].last)
    trace = decayed(state.pair_traces[link >> 1], clock - last)
    store(row, _PAIR_TRACE, broadcast(4.0) * (swap_halves(trace) if link & 1 else trace))
    for way in range(2):
        counter, shared = statistics.pair_counters[link ^ way], statistics.links[link ^ way]
        _write_counter(counter, statistics.scales, state.focus.time, row, _PAIR + 8 * way)
        row[_PAIR_FACTS + 1 + way] = _recency(state.links[link ^ way].last, clock)
        row[_PAIR_FACTS + 3 + way] = shared.live
    reverse = statistics.links[link ^ 1]
    row[_PAIR_FACTS + 5], row[_PAIR_FACTS + 6] = reverse.is_latest, 4 * reverse.promptness
    row[_LAST_WEIGHT] = signed_log(state.links[link].amount)
    row[_TOTAL_WEIGHT] = signed_log(statistics.links[link].weight)


@inline
def _write_paths(state: State, number: int, row: Buffer) -> None:
    paths, entries = state.statistics.paths[number], state.lists.entries
    if paths.stamp == state.statistics.totals.stamp:
        row[_PAIR_FACTS + 7], row[_PAIR_FACTS + 8] = paths.common, 4 * paths.lately
        row[_PAIR_FACTS + 9], row[_PAIR_FACTS + 10] = 16 * paths.now, 1024 * paths.walk
    for rank in range(2):
        head = state.focus.successors[rank]
        entry = entries[find_entry(state.lists, head, number)]
        row[_PAIR_FACTS + 11 + rank] = 256 * entry.count / (entries[head].count + 4)
        row[_PAIR_FACTS + 13 + rank] = _recency(entry.clock, state.stream.clock)


@inline
def _write_typed(state: State, key: int, row: Buffer, first: int) -> None:
    statistics = state.statistics
    index = find_pair(statistics.typed_table, key, state.focus.edge_type)
    if index != ABSENT:
        _write_counter(
            statistics.typed_counters[index], statistics.scales, state.focus.time, row, first
        )


@inline
def _lift(table: NDArray[np.float32], row: int, column: int) -> float:
    """How many times as often a column goes with a row as it would by chance."""
    expected = (table[0, column] + 1.0) / (table[0, 0] + 2.0)
    return float((table[row, column] / expected + _PSEUDOCOUNT) / (table[row, 0] + _PSEUDOCOUNT))


@inline
def _write_type_rules(state: State, link: int, row: Buffer) -> None:
    """How well the pair's latest type, and its latest few, foretell the type in focus."""
    column = folded(state.focus.edge_type, TYPE_ROWS)
    for way in range(2):
        types, total, weights = state.links[link ^ way].types, 0.0, 0.0
        for rank in range(RECENT_TYPES):
            if types[rank]:
                total += _lift(state.type_tables[way], types[rank], column) / (rank + 2)
                weights += 1.0 / (rank + 2)
                row[_RULES + 2 * way + min(rank, 1)] = log2(total / weights)


@inline
def _write_attributes(state: State, source: int, target: int, row: Buffer) -> None:
    for attribute in range(state.levels.shape[1]):
        first, second = state.levels[source, attribute], state.levels[target, attribute]
        if first and second:
            place = _ATTRIBUTES + 3 * (attribute % ATTRIBUTE_SLOTS)
            row[place] += first == second
            table = state.level_tables[attribute]
            row[place + 1] += log2(
                _lift(table, folded(first, LEVEL_ROWS), folded(second, LEVEL_ROWS))
            )
            distance = abs(state.numbers[source, attribute] - state.numbers[target, attribute])
            if distance > 0:
                row[place + 2] += log2(min(distance, 1e30))


@inline
def _daily_fit(state: State, number: int) -> float:
    """0 if the node's events all came at this time of day, and down to -2 if at the opposite."""
    daily, focus = state.nodes[number].daily, state.focus
    return float((daily[0] * focus.cosine + daily[1] * focus.sine - daily[2]) / (daily[2] + 1.0))


@inline
def _write_type_context(state: State, row: Buffer) -> None:
    focus, lists, clock = state.focus, state.lists, state.stream.clock
    own = lists.entries[find_head(lists, TYPED_TARGETS, focus.source, focus.edge_type)]
    anyone = lists.entries[find_head(lists, TARGETS, 0, focus.edge_type)]
    links, met, repeated = state.type_counts[folded(focus.edge_type, TYPE_ROWS)]
    for index, value in enumerate(
        (
            1.0,
            float(own.count),
            float(own.node),
            _recency(own.clock, clock),
            4096.0 * anyone.count / clock,
            float(anyone.node),
            4.0 * (met + 1.0) / (links - met + 1.0),
            4.0 * (repeated + 1.0) / (links - repeated + 1.0),
        )
    ):
        row[_TYPE + index] = value
    embedding = state.embeddings.values[focus.edge_type * EMBEDDING_KINDS + OF_TYPE]
    store(row, _TYPE_EMBEDDING, load(embedding, 0))


@inline
def feature_count(state: State) -> int:
    """How many of a row's features can differ from zero."""
    is_plain = state.stream.types == 0 and state.levels.shape[1] == 0
    return PLAIN_FEATURES if is_plain or state.focus.role == SOURCE else MOST_FEATURES
