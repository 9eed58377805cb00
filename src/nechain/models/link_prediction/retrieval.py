"""The distribution among the nodes that are not candidates: a softmax that is quick to sum.

A node's score is its prior, which a network gives it from its own features, now and then. For a
target there are also the inner product of its embedding with the source's, and linear terms for
common partners and shared attributes. All are learnt by a sampled softmax.
"""

import math

import numpy as np

from nechain.engine.fast_math import exp2_vector, log2
from nechain.engine.jit import inline, routine
from nechain.engine.random import uniform
from nechain.engine.simd import (
    WIDTH,
    Buffer,
    Vector,
    broadcast,
    horizontal_sum,
    load,
    maximum,
    store,
)
from nechain.models.adaptive.parts.pairs import ABSENT
from nechain.models.link_prediction.candidates import QUERY_PARTS, is_candidate, query_part
from nechain.models.link_prediction.features import describe_node, inner_product, likeness
from nechain.models.link_prediction.network import (
    CHOSEN,
    ERROR,
    OFFSET,
    OWN_WEIGHT,
    ROW,
    SCORE,
    WEIGHT,
    learn,
    observe,
    score,
)
from nechain.models.link_prediction.state import (
    AS_TARGET,
    ATTRIBUTE_SLOTS,
    DIMENSIONS,
    EMBEDDING_KINDS,
    NODE_FEATURES,
    TARGET,
    Embeddings,
    Learner,
    State,
)
from nechain.models.relational.statistics import WINDOWS, find_link
from nechain.support.arrays import Codes, Floats

LOG2_E = 1 / math.log(2)
_NEGATIVE_SAMPLES = 12
# The proposal for negative samples: an end of a recent link, of any link, or else any node.
_RECENT_SHARE, _FREQUENT_SHARE = 0.25, 0.25
_ANCHORING = 0.002
_TERM_RATE, _EMBEDDING_RATE, _EMBEDDING_DECAY = 0.2, 0.3, 0.001
_ADAGRAD_MEMORY, _ADAGRAD_FLOOR = 0.999, 0.1
# The linear terms. Those from _IS_CANDIDATE on keep candidates from distorting the other terms.
_COMMON, _LATELY, _WALK, _SAME_LEVEL = range(4)
_IS_CANDIDATE, _HAS_MET, _PAIR_COUNT = range(_SAME_LEVEL + ATTRIBUTE_SLOTS, 10)
_NO_SCORE = -1e30
_MOST_SUMMED = 1 << 15


@inline
def unlisted_score(state: State, learner: Learner, node: int) -> np.float32:
    """The log2 of the weight of a node that is not a candidate."""
    total, weights = learner.priors[node], learner.term_weights
    if state.focus.role == TARGET:
        total += likeness(state, node)
        if state.statistics.paths[node].stamp == state.statistics.totals.stamp:
            common, lately, walk = _closure_terms(state, node)
            total += common * weights[_COMMON] + lately * weights[_LATELY] + walk * weights[_WALK]
        for attribute in range(state.levels.shape[1]):
            level = state.levels[state.focus.source, attribute]
            if level and level == state.levels[node, attribute]:
                total += weights[_SAME_LEVEL + attribute % ATTRIBUTE_SLOTS]
    return np.float32(total * np.float32(LOG2_E))


@routine
def log_normaliser(state: State, learner: Learner) -> float:
    """The log2 of the sum of those weights: among very many nodes, from a systematic sample."""
    scores, stride = state.log_probabilities, _stride(state)
    stop = state.stream.nodes // stride + 1
    for index in range(1, stop):
        scores[index] = unlisted_score(state, learner, index * stride)
    store(scores, stop, broadcast(_NO_SCORE))
    for place in range(state.focus.candidates):
        if state.candidates[place] % stride == 0:
            scores[state.candidates[place] // stride] = _NO_SCORE
    peaks = broadcast(_NO_SCORE)
    for index in range(1, stop, WIDTH):
        peaks = maximum(peaks, load(scores, index))
    store(state.embeddings.query, DIMENSIONS, peaks)
    highest, mass = _NO_SCORE, np.float64(0.0)
    for lane in range(WIDTH):
        highest = max(highest, state.embeddings.query[DIMENSIONS + lane])
    for index in range(1, stop, WIDTH):
        mass += horizontal_sum(_exp2(load(scores, index) - broadcast(highest)))
    return highest + math.log2(stride * mass)


@routine
def spread_unlisted(state: State, learner: Learner, shift: float) -> None:
    """After `log_normaliser`, write each unlisted node's score plus a shift."""
    scores, stop = state.log_probabilities, state.stream.nodes + 1
    for node in range(1, stop if _stride(state) > 1 else 0):
        scores[node] = unlisted_score(state, learner, node)
    for node in range(1, stop, WIDTH):
        store(scores, node, load(scores, node) + broadcast(shift))


@routine
def refresh_prior(state: State, learner: Learner, node: int, time: float) -> None:
    """Score a node afresh."""
    describe_node(state, node, time, state.choice[ROW:])
    state.choice[ROW + OFFSET] = 0.0
    score(learner.prior, state.choice, 1)
    learner.priors[node] = state.choice[ROW + SCORE]


@routine
def learn_retrieval(
    state: State, learner: Learner, chosen: Codes, counts: Floats, drawn: Codes
) -> None:
    """Learn that some nodes were chosen, against negative samples. `drawn` is room for all."""
    choice, rows, known = state.choice, 0, state.stream.nodes
    for index in range(len(chosen)):
        if chosen[index] <= known:
            rows += 1
            drawn[rows], choice[rows * ROW + CHOSEN] = chosen[index], counts[index]
    positives = rows
    if positives == 0:
        return
    for _ in range(_NEGATIVE_SAMPLES):
        node, is_chosen = _propose(state, learner), False
        for index in range(1, positives + 1):
            is_chosen |= drawn[index] == node
        if not is_chosen:
            rows += 1
            drawn[rows], choice[rows * ROW + CHOSEN] = node, 0.0
    for index in range(1, rows + 1):
        node, row = drawn[index], choice[index * ROW :]
        describe_node(state, node, state.focus.time, row)
        _write_terms(state, node, row[NODE_FEATURES:])
        row[OFFSET] = horizontal_sum(load(row, NODE_FEATURES) * load(learner.term_weights, 0))
        if state.focus.role == TARGET:
            row[OFFSET] += likeness(state, node)
        row[OWN_WEIGHT] = 1.0 / (_NEGATIVE_SAMPLES * _proposal_probability(state, node))
        row[WEIGHT] = min(1.0, row[OWN_WEIGHT]) if index <= positives else row[OWN_WEIGHT]
    observe(learner.prior, choice, rows)
    learn(learner.prior, choice, rows, _ANCHORING)
    _learn_terms(learner.term_weights, choice, rows)
    if state.focus.role == TARGET:
        _gather_gradients(state, drawn, rows)


@routine
def update_embeddings(state: State) -> None:
    """Apply a step's gradients, by Adagrad.

    Each embedding moves once, however large the step. Otherwise it would learn who is chosen in
    this very snapshot, and the ranker would come to trust it more than it deserves.
    """
    values, gradients, squares, is_changed, changed, _ = state.embeddings
    for index in range(state.focus.changed_embeddings):
        row = changed[index]
        squares[row] = _ADAGRAD_MEMORY * squares[row] + inner_product(
            gradients[row], gradients[row]
        )
        rate = broadcast(_EMBEDDING_RATE / math.sqrt(squares[row] + _ADAGRAD_FLOOR))
        for place in range(0, DIMENSIONS, WIDTH):
            kept = load(values[row], place) * broadcast(1.0 - _EMBEDDING_DECAY)
            store(values[row], place, kept - rate * load(gradients[row], place))
            store(gradients[row], place, broadcast(0.0))
        is_changed[row] = False
    state.focus.changed_embeddings = 0


@inline
def _stride(state: State) -> int:
    return int((state.stream.nodes - 1) // _MOST_SUMMED + 1)


@inline
def _exp2(exponents: Vector) -> Vector:
    """Powers of two, to float32's precision, so that probabilities sum to one."""
    exponents = maximum(exponents, broadcast(-40.0))
    rounder = broadcast(1.5 * 2**23)
    whole = (exponents + rounder) - rounder
    small, series = (exponents - whole) * broadcast(1 / LOG2_E), broadcast(1.0)
    for order in range(6, 0, -1):
        series = broadcast(1.0) + series * small * broadcast(1.0 / order)
    return series * exp2_vector(whole)


@inline
def _closure_terms(state: State, node: int) -> tuple[np.float32, np.float32, np.float32]:
    paths = state.statistics.paths[node]
    return log2(1.0 + paths.common), log2(1.0 + 4 * paths.lately), log2(1.0 + 256 * paths.walk)


@inline
def _write_terms(state: State, node: int, terms: Buffer) -> None:
    statistics, source = state.statistics, state.focus.source
    store(terms, 0, broadcast(0.0))
    terms[_IS_CANDIDATE] = is_candidate(state, node)
    if state.focus.role != TARGET:
        return
    if statistics.paths[node].stamp == statistics.totals.stamp:
        terms[_COMMON], terms[_LATELY], terms[_WALK] = _closure_terms(state, node)
    for attribute in range(state.levels.shape[1]):
        level = state.levels[source, attribute]
        if level and level == state.levels[node, attribute]:
            terms[_SAME_LEVEL + attribute % ATTRIBUTE_SLOTS] += 1.0
    link = find_link(statistics, source, node) if is_candidate(state, node) else ABSENT
    if link != ABSENT:
        terms[_HAS_MET] = 1.0
        terms[_PAIR_COUNT] = 0.5 * log2(1.0 + statistics.pair_counters[link].events)


@inline
def _learn_terms(weights: Buffer, choice: Buffer, rows: int) -> None:
    for term in range(_PAIR_COUNT + 1):
        slope = 0.0
        for row in range(ROW, (rows + 1) * ROW, ROW):
            slope += choice[row + ERROR] * choice[row + NODE_FEATURES + term]
        weights[WIDTH + term] += slope * slope
        weights[term] -= _TERM_RATE * slope / math.sqrt(weights[WIDTH + term] + 1.0)


@inline
def _gather_gradients(state: State, drawn: Codes, rows: int) -> None:
    embeddings = state.embeddings
    query = embeddings.query
    for place in range(DIMENSIONS, 2 * DIMENSIONS, WIDTH):
        store(query, place, broadcast(0.0))
    for index in range(1, rows + 1):
        row, error = drawn[index] * EMBEDDING_KINDS + AS_TARGET, state.choice[index * ROW + ERROR]
        if abs(error) > 1e-3:
            _add_gradient(state, embeddings, row, query, error)
            _add_scaled(query[DIMENSIONS:], embeddings.values[row], error)
    for part in range(QUERY_PARTS):
        row, weight = query_part(state.focus, part)
        if weight:
            _add_gradient(state, embeddings, row, query[DIMENSIONS:], weight)


@inline
def _add_gradient(
    state: State, embeddings: Embeddings, row: int, vector: Buffer, factor: float
) -> None:
    if not embeddings.is_changed[row]:
        embeddings.is_changed[row] = True
        embeddings.changed[state.focus.changed_embeddings] = row
        state.focus.changed_embeddings += 1
    _add_scaled(embeddings.gradients[row], vector, factor)


@inline
def _add_scaled(total: Buffer, vector: Buffer, factor: float) -> None:
    for place in range(0, DIMENSIONS, WIDTH):
        store(total, place, load(total, place) + broadcast(factor) * load(vector, place))


@inline
def _propose(state: State, learner: Learner) -> int:
    point, stream = uniform(learner.progress), state.stream
    if point >= _RECENT_SHARE + _FREQUENT_SHARE:
        return 1 + int(uniform(learner.progress) * stream.nodes)
    window = min(WINDOWS[1], stream.clock) if point < _RECENT_SHARE else stream.clock
    end = int(uniform(learner.progress) * 2 * window)
    return int(state.statistics.ends[stream.clock - 1 - end // 2, end % 2])


@inline
def _proposal_probability(state: State, node: int) -> float:
    counts, stream = state.statistics.nodes[node].in_window, state.stream
    recent = _RECENT_SHARE * counts[1] / (2 * min(WINDOWS[1], stream.clock))
    frequent = _FREQUENT_SHARE * counts[2] / (2 * stream.clock)
    return float(recent + frequent + (1.0 - _RECENT_SHARE - _FREQUENT_SHARE) / stream.nodes)
