"""Questions put to networks that learn by online Newton steps.

A tick's features are many and strongly correlated, so plain gradient steps learn slowly. Each
network therefore keeps its *doubt*, the inverse of the covariance of its inputs weighted by what
they taught, as a Kalman filter would, and steps along the doubt times the inputs. The hidden
units' output weights stay as they began.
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
from nechain.models.adaptive.parts.network import row_start, score_rows, weigh_rows
from nechain.support.arrays import Record

_DIRECT_GAIN = 0.72
# A step is damped as if its lesson were at least this telling, and moved the score so much more.
_LEAST_CURVATURE, _OVERREACH = 0.05, 5.0
# Doubt grows back with each lesson, most at first, so that a network follows a changing history.
_EARLY_LESSONS = 100


@inline
def assess(network: Record, cells: Buffer) -> float:
    """The chance of yes, with the first row's score as its log odds."""
    score_rows(network, cells, 1)
    return logistic(cells[network.scores])


@routine
def choose(
    channel: Channel, state: Record, network: Record, cells: Buffer, count: int, observed: int
) -> int:
    """One of the first `count` rows."""
    weigh_rows(network, cells, count)
    outcome = by_weight(channel, cells[network.scores : network.scores + count], count, observed)
    for row in range(count):
        heed(
            state,
            network,
            cells,
            row,
            float(np.float64(cells[network.scores + row])),
            row == outcome,
        )
    return outcome


@inline
def heed(
    state: Record, network: Record, cells: Buffer, row: int, chance: float, outcome: bool
) -> None:
    """Learn from a scored row. Small errors are pooled, and the one that fills the pool teaches."""
    if state.frozen:
        return
    error, weight = chance - outcome, 1.0
    if abs(error) < state.negligible:
        network.overlooked += np.float32(abs(error))
        if network.overlooked < network.negligible or abs(error) < 1e-9:
            return
        network.overlooked -= network.negligible
        weight = state.negligible / abs(error)
    _learn(state, network, cells, row, weight * error, weight * chance * (1.0 - chance))


@routine
def _learn(
    state: Record, network: Record, cells: Buffer, row: int, error: float, curvature: float
) -> None:
    inputs, length, hidden = row_start(network, row), network.row_length, network.hidden
    doubt, direction, terms = network.head_weights, network.gradients, broadcast(0.0)
    for lane in range(0, length, WIDTH):
        first = second = third = fourth = broadcast(0.0)
        for cell in range(0, length, 4):
            place = doubt + lane * length + cell * WIDTH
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
    reach = abs(np.float64(horizontal_sum(terms)))
    step = error / (1.0 + _OVERREACH * max(curvature, _LEAST_CURVATURE) * reach)
    for lane in range(0, length, WIDTH):
        change = broadcast(step * _DIRECT_GAIN) * load(cells, direction + lane)
        store(
            cells,
            network.direct_weights + lane,
            load(cells, network.direct_weights + lane) - change,
        )
    for unit in range(0, hidden, WIDTH):
        pull = broadcast(step * state.hidden_gain) * load(cells, network.output_weights + unit)
        blame = where_positive(load(cells, network.activations + row * hidden + unit), pull)
        weight = network.row_weights + unit
        for cell in range(direction, direction + length):
            store(cells, weight, load(cells, weight) - load_broadcast(cells, cell) * blame)
            weight += hidden
    # Once it has settled, the doubt is revised at only some lessons, each standing for several.
    network.lessons += 1
    stride = min(1 + network.lessons // state.settling, state.stride)
    if network.lessons % stride == 0:
        _revise_doubt(state, network, cells, stride * curvature, reach)


@inline
def _revise_doubt(
    state: Record, network: Record, cells: Buffer, curvature: float, reach: float
) -> None:
    """The Sherman-Morrison formula. The matrix is stored in strips sixteen columns wide."""
    length, direction, place = network.row_length, network.gradients, network.head_weights
    shrink = broadcast(curvature / (1.0 + curvature * reach))
    drift = np.float32(
        curvature * (state.drift + state.early_drift / (_EARLY_LESSONS + network.lessons))
    )
    for lane in range(0, length, WIDTH):
        along, diagonal = load(cells, direction + lane), place + lane * WIDTH
        for cell in range(direction, direction + length):
            store(cells, place, load(cells, place) - (along * load_broadcast(cells, cell)) * shrink)
            place += WIDTH
        for column in range(WIDTH):
            cell = diagonal + column * (WIDTH + 1)
            # An input that never varies would gather doubt without end.
            if cells[cell] < state.doubt:
                cells[cell] += drift
