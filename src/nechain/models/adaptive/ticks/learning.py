"""Networks that learn by online Newton steps, as an extended Kalman filter does.

A tick's features are many and strongly correlated, so plain gradient steps learn slowly. Each
network therefore keeps P, the inverse Hessian of a logistic regression on its inputs. For a row x
with probability p and outcome y, and with the curvature c = p (1 - p):

    weights -= gain * (p - y) P x / (1 + _DAMPING * max(c, _LEAST_CURVATURE) * x'Px)
    P -= c (P x)(P x)' / (1 + c x'Px)

Each active hidden unit steps in the same direction. The output weights stay fixed.
"""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import by_weight
from nechain.engine.fast_math import logistic
from nechain.engine.jit import inline, routine
from nechain.engine.simd import (
    WIDTH,
    Buffer,
    broadcast,
    horizontal_sum,
    load,
    load_broadcast,
    store,
    where_positive,
)
from nechain.models.adaptive.parts.network import row_start, score_rows, softmax_rows
from nechain.support.arrays import Record

_DIRECT_GAIN = 0.72
# These keep a step short when the network is confident and wrong.
_LEAST_CURVATURE, _DAMPING = 0.05, 5.0
# Process noise is added to the diagonal of P, so that a network can follow a changing history.
# Its early part is in proportion to 1 / (_EARLY_EXAMPLES + examples).
_EARLY_EXAMPLES = 100


@inline
def predict_flag(network: Record, cells: Buffer) -> float:
    """The probability of yes, with the first row's score as its log odds."""
    score_rows(network, cells, 1)
    return logistic(cells[network.scores])


@routine
def choose(
    channel: Channel, state: Record, network: Record, cells: Buffer, count: int, observed: int
) -> int:
    """One of the first `count` rows."""
    softmax_rows(network, cells, count)
    outcome = by_weight(channel, cells[network.scores : network.scores + count], count, observed)
    for row in range(count):
        learn_from_outcome(
            state,
            network,
            cells,
            row,
            float(np.float64(cells[network.scores + row])),
            row == outcome,
        )
    return outcome


@inline
def learn_from_outcome(
    state: Record, network: Record, cells: Buffer, row: int, probability: float, outcome: bool
) -> None:
    """Learn from a scored row. Rows with small errors are subsampled, and weighted to match."""
    if state.frozen:
        return
    error, weight = probability - outcome, 1.0
    if abs(error) < state.negligible:
        network.pooled_error += np.float32(abs(error))
        if network.pooled_error < network.negligible or abs(error) < 1e-9:
            return
        network.pooled_error -= network.negligible
        weight = state.negligible / abs(error)
    _learn(state, network, cells, row, weight * error, weight * probability * (1.0 - probability))


@routine
def _learn(
    state: Record, network: Record, cells: Buffer, row: int, error: float, curvature: float
) -> None:
    inputs, length, hidden = row_start(network, row), network.row_length, network.hidden
    inverse_hessian, direction, terms = network.head_weights, network.gradients, broadcast(0.0)
    for lane in range(0, length, WIDTH):
        first = second = third = fourth = broadcast(0.0)
        for cell in range(0, length, 4):
            place = inverse_hessian + lane * length + cell * WIDTH
            first = first + load_broadcast(cells, inputs + cell) * load(cells, place)
            second = second + load_broadcast(cells, inputs + cell + 1) * load(cells, place + WIDTH)
            third = third + load_broadcast(cells, inputs + cell + 2) * load(
                cells, place + 2 * WIDTH
            )
            fourth = fourth + load_broadcast(cells, inputs + cell + 3) * load(
                cells, place + 3 * WIDTH
            )
        summed = (first + second) + (third + fourth)
        store(cells, direction + lane, summed)
        terms = terms + summed * load(cells, inputs + lane)
    leverage = abs(np.float64(horizontal_sum(terms)))
    step = error / (1.0 + _DAMPING * max(curvature, _LEAST_CURVATURE) * leverage)
    for lane in range(0, length, WIDTH):
        change = broadcast(step * _DIRECT_GAIN) * load(cells, direction + lane)
        store(
            cells,
            network.direct_weights + lane,
            load(cells, network.direct_weights + lane) - change,
        )
    for unit in range(0, hidden, WIDTH):
        pull = broadcast(step * state.hidden_gain) * load(cells, network.output_weights + unit)
        deltas = where_positive(load(cells, network.activations + row * hidden + unit), pull)
        weight = network.row_weights + unit
        for cell in range(direction, direction + length):
            store(cells, weight, load(cells, weight) - load_broadcast(cells, cell) * deltas)
            weight += hidden
    # To save time, P is updated only at every `stride`-th example, with `stride` times the weight.
    # The stride starts at 1, and grows by 1 after every `settling` examples.
    network.examples += 1
    stride = min(1 + network.examples // state.settling, state.stride)
    if network.examples % stride == 0:
        _update_inverse_hessian(state, network, cells, stride * curvature, leverage)


@inline
def _update_inverse_hessian(
    state: Record, network: Record, cells: Buffer, curvature: float, leverage: float
) -> None:
    """A Sherman-Morrison update. The matrix is stored in strips sixteen columns wide."""
    length, direction, place = network.row_length, network.gradients, network.head_weights
    shrink = broadcast(curvature / (1.0 + curvature * leverage))
    drift = np.float32(
        curvature * (state.drift + state.early_drift / (_EARLY_EXAMPLES + network.examples))
    )
    for lane in range(0, length, WIDTH):
        along, diagonal = load(cells, direction + lane), place + lane * WIDTH
        for cell in range(direction, direction + length):
            store(cells, place, load(cells, place) - (along * load_broadcast(cells, cell)) * shrink)
            place += WIDTH
        for column in range(WIDTH):
            cell = diagonal + column * (WIDTH + 1)
            # The variance for an input that never varies would otherwise grow without bound.
            if cells[cell] < state.prior_variance:
                cells[cell] += drift
