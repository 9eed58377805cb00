"""The pool: the known nodes that a selection did not list.

Each has a whole-number weight in a sum tree. A network sets it when the node leaves the list of
recent nodes, at a few ages after that, and when the node is drawn as a negative sample.

The network learns by noise-contrastive estimation, which keeps old and new weights on one scale.
With k negative samples drawn by weight, from q, among n nodes, it fits

    P(a node is the real choice) = logistic(score - log2(k n q(node)))
"""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import flag
from nechain.engine.fast_math import exp2, log2, logistic
from nechain.engine.jit import inline, routine
from nechain.engine.portable_math import whole_power
from nechain.engine.random import uniform
from nechain.engine.simd import WIDTH, prefetch, store
from nechain.engine.sum_tree import (
    leaf_at,
    prefetch_above,
    prefetch_below,
    set_weight,
    weight_below,
    weight_of,
)
from nechain.models.adaptive.messages.candidates import node_age, node_features
from nechain.models.adaptive.messages.state import NONE, POOL, RING, MessageModel
from nechain.models.adaptive.parts.network import forward_context, learn, row_start, score_rows
from nechain.support.arrays import Floats, Record

_AGE, _ARRIVAL_RANK, POOL_INPUTS = range(WIDTH, WIDTH + 3)
# A node of average probability weighs 2**8. Sums of weights stay exact in a float64.
_USUAL_EXPONENT, _LARGEST_EXPONENT = 8.0, 26.0


@routine
def renew_pool(model: MessageModel, role: int) -> None:
    """Weigh the nodes that have lately left the list of recent ones, or reached certain ages."""
    state, nodes = model.state, model.nodes
    count, age, oldest = 0, RING, max(state.touches - RING, 0)
    for _ in range(state.renewals):
        age = age * 2 // 7
        for touch in range(max(state.renewed_at[role] - age, oldest), state.touches - age):
            state.weighing[count] = state.touch_ring[(touch + 1) & (RING - 1)]
            count += nodes[state.weighing[count]].touched == touch + 1
            count = _weigh_if_full(model, role, count)
    state.renewed_at[role] = state.touches
    number, until = state.unlisted, state.weighed_until[role]
    if number != NONE:
        state.weighed_until[role] = max(until, nodes[number].touched)
    while number != NONE and nodes[number].touched > until:
        state.weighing[count], number = number, nodes[number].older
        count = _weigh_if_full(model, role, count + 1)
    if count:
        _weigh(model, role, count, False)


@inline
def _weigh_if_full(model: MessageModel, role: int, count: int) -> int:
    if count == WIDTH:
        _weigh(model, role, count, False)
    return count % WIDTH


@routine
def learn_from_choice(model: MessageModel, role: int, chosen: int) -> None:
    """Train on an unlisted node that a selection chose, against some negative samples."""
    state, tree = model.state, model.pools[role]
    # One more node in turn gets a fresh weight, in case its old one is far too low.
    state.next_to_weigh = (state.next_to_weigh + 1) % (2 * state.node_count)
    state.weighing[0], state.weighing[1] = state.next_to_weigh >> 1, chosen
    for row in range(2, 2 + state.negative_samples):
        negative, _ = leaf_at(tree, uniform(state) * tree[1])
        state.weighing[row] = min(negative, state.node_count - 1)
        prefetch(model.nodes, negative)
    _weigh(model, role, 2 + state.negative_samples, True)


@routine
def _weigh(model: MessageModel, role: int, count: int, is_training: bool) -> None:
    state, cells, tree = model.state, model.cells, model.pools[role]
    network = model.networks[POOL + role]
    for row in range(count):
        prefetch(model.nodes, state.weighing[row])
        prefetch_above(tree, state.weighing[row])
    for row in range(count):
        node, start = model.nodes[state.weighing[row]], row_start(network, row)
        store(cells, start, node_features(state, node))
        cells[start + _AGE] = node_age(state, node)
        cells[start + _ARRIVAL_RANK] = 2.0 * state.weighing[row] / state.node_count - 1.0
    forward_context(network, cells)
    score_rows(network, cells, count)
    if is_training:
        cells[network.errors] = 0.0
        for row in range(1, count):
            number = state.weighing[row]
            expected = state.negative_samples * state.node_count * weight_of(tree, number) / tree[1]
            belief = logistic(cells[network.scores + row] - log2(expected))
            is_listed = model.nodes[number].listed_in == state.selection
            cells[network.errors + row] = 0.0 if is_listed else belief - (row == 1)
        learn(network, cells, count)
    for row in range(count):
        exponent = np.float64(cells[network.scores + row]) + _USUAL_EXPONENT
        weight = int(exp2(min(exponent, _LARGEST_EXPONENT))) + 1
        set_weight(tree, state.weighing[row], float(weight))


@routine
def pool_weight(state: Record, tree: Floats) -> float:
    """The weight of the nodes below the cursor that are not excluded."""
    weight, kept = weight_below(tree, state.cursor), 0
    for index in range(state.excluded_count):
        number = state.excluded[index]
        if number < state.cursor:
            state.excluded[kept] = state.inside[kept] = number
            kept += 1
            weight -= weight_of(tree, number)
    state.excluded_count = kept
    return weight


@routine
def choose_from_pool(channel: Channel, state: Record, tree: Floats, observed: int) -> int:
    """The highest-numbered of the remaining choices, taking each as a draw by weight; or NONE.

    Only nodes below the cursor and not excluded can be chosen. Coding the maximum, and moving the
    cursor there, spends no bits on the order of the choices.
    """
    whole = pool_weight(state, tree)
    if whole <= 0.0:
        return NONE
    span, branch, inside = len(tree) >> 1, 1, int(state.excluded_count)
    # The choice is in [first, first + span). `below` and `above` are the weights before its ends.
    first, below, above = 0, 0.0, whole
    while span > 1:
        prefetch_below(tree, branch)
        span, branch = span >> 1, 2 * branch
        if first + span >= state.cursor:
            continue
        middle = below + tree[branch]
        for index in range(inside):
            number = state.inside[index]
            middle -= weight_of(tree, number) * (number < first + span)
        is_right = middle < above
        if is_right and middle > below:
            share = _share_below(below, middle, above, state.remaining)
            is_right = not flag(channel, share, observed < first + span)
        kept = 0
        for index in range(inside):
            state.inside[kept] = state.inside[index]
            kept += (state.inside[index] >= first + span) == is_right
        inside = kept
        first, branch = first + span * is_right, branch + is_right
        below, above = (middle, above) if is_right else (below, middle)
    state.cursor = first
    return first


@inline
def _share_below(low: float, middle: float, high: float, draws: int) -> float:
    """The probability that the maximum of some uniform draws is below `middle`, within bounds."""
    if draws == 1:
        return (middle - low) / (high - low)
    least = whole_power(low / high, draws)
    return min(max((whole_power(middle / high, draws) - least) / (1.0 - least), 1e-9), 1.0 - 1e-9)
