"""A network with one hidden layer that scores the alternatives of a choice, and learns online.

    score = v · relu(W x + U c + b)

for an alternative's standardised features x and the choice's context c. It minimises the softmax
cross-entropy. Many features say nearly the same thing, which slows plain gradient descent. So the
gradients of W and U are multiplied by (C + λI)⁻¹, where C is the second moment of their inputs:
the input half of K-FAC. Each hidden unit's step is then scaled as in RMSProp. Queries use a running
(Polyak) average of the weights.

A choice is one flat buffer of rows. Row 0 is the context, and each other row is an alternative.
"""

import math
from typing import NamedTuple

import numpy as np

from nechain.engine.fast_math import rsqrt
from nechain.engine.jit import inline, routine
from nechain.engine.simd import (
    WIDTH,
    Buffer,
    Vector,
    aligned_zeros,
    broadcast,
    horizontal_sum,
    load,
    load_broadcast,
    maximum,
    store,
    where_positive,
)
from nechain.support.arrays import Record, record

MOST_FEATURES = 128
# After a row's features: how often it was chosen; how many alternatives it stands for in a sampled
# softmax, to the other rows and to itself; a term to add to its score; the score; and the loss's
# derivative by the score.
CHOSEN, WEIGHT, OWN_WEIGHT, OFFSET, SCORE, ERROR = range(MOST_FEATURES, MOST_FEATURES + 6)
ROW = MOST_FEATURES + WIDTH
MOST_LEARNT_ROWS = 48

_HIDDEN = 4 * WIDTH
# The weights have a line of _HIDDEN for each feature of a row and of the context, then b and v.
_CONTEXT = MOST_FEATURES * _HIDDEN
_BIAS = 2 * _CONTEXT
_OUTPUT = _BIAS + _HIDDEN
_WEIGHT_COUNT = _OUTPUT + _HIDDEN
_LEAST_VARIANCE, _FORGETTING = 0.1, 0.01
# It keeps unused values from becoming subnormal numbers, which are slow.
_TINY = 1e-8
# The learning rate is _FINAL_RATE + _EARLY_RATE / sqrt(1 + updates / 100).
_EARLY_RATE, _FINAL_RATE, _WEIGHT_DECAY = 0.003, 0.002, 0.02
_BATCH = 16
# λ; the choices that C remembers; and the updates between its inversions, once there are many.
_DAMPING, _MOMENT_MEMORY, _INVERSION_PERIOD = 3.0, 4096, 128
_SQUARE = MOST_FEATURES * MOST_FEATURES
# The averaged weights follow the last eighth of the updates, or the last so many.
_LONGEST_AVERAGE = 128
_NEGLIGIBLE_ERROR = 0.004
_PROGRESS = np.dtype(
    [(name, np.int64) for name in ("features", "context_features", "choices", "updates")]
)
type _Units = tuple[Vector, Vector, Vector, Vector]


class Ranker(NamedTuple):
    """The weights, the optimiser's state, and room to work."""

    progress: Record
    weights: Buffer
    averaged: Buffer
    gradient: Buffer
    mean_squares: Buffer
    # For the context and then for a row: each feature's mean, variance and inverse deviation.
    moments: Buffer
    # For a row and then for the context: C, and (C + λI)⁻¹.
    second_moments: Buffer
    inverses: Buffer
    steps: Buffer
    inputs: Buffer
    hidden: Buffer


def new_network(features: int, context_features: int, seed: int) -> Ranker:
    """An untrained network, which gives all alternatives about the same score."""
    rng = np.random.default_rng(seed)
    weights, averaged, gradient = (aligned_zeros(_WEIGHT_COUNT) for _ in range(3))
    weights[:_BIAS] = rng.normal(0, 0.04, _BIAS)
    weights[_OUTPUT:] = np.resize([0.15, -0.15], _HIDDEN)
    averaged[:] = weights
    moments = aligned_zeros(6 * MOST_FEATURES)
    return Ranker(
        record(_PROGRESS, features=features, context_features=context_features),
        weights,
        averaged,
        gradient,
        aligned_zeros(4 * _HIDDEN),
        moments,
        aligned_zeros(2 * _SQUARE),
        aligned_zeros(2 * _SQUARE),
        aligned_zeros(_CONTEXT),
        aligned_zeros((MOST_LEARNT_ROWS + 1) * MOST_FEATURES),
        aligned_zeros((MOST_LEARNT_ROWS + 1) * _HIDDEN),
    )


@routine
def score(network: Ranker, choice: Buffer, rows: int) -> None:
    """Write the SCORE of rows 1 to `rows`, by the averaged weights."""
    _forward(network, network.averaged, choice, rows, False)


@routine
def observe(network: Ranker, choice: Buffer, rows: int) -> None:
    """Let the means and variances of the features follow those of a new choice."""
    progress, moments = network.progress, network.moments
    rate = 1.0 / (progress.choices + 1)
    for part in range(2):
        first, last = (1, rows) if part else (0, 0)
        base, share = 3 * MOST_FEATURES * part, broadcast(rate / (last + 1 - first))
        for place in range(0, progress.features if part else progress.context_features, WIDTH):
            old_mean, shift, squares = load(moments, base + place), broadcast(0.0), broadcast(0.0)
            for row in range(first, last + 1):
                deviation = load(choice, row * ROW + place) - old_mean
                shift, squares = shift + deviation * share, squares + deviation * deviation * share
            kept = load(moments, base + MOST_FEATURES + place) * broadcast(1.0 - rate)
            variance = maximum(kept + squares - shift * shift, broadcast(0.0))
            store(moments, base + place, old_mean + shift)
            store(moments, base + MOST_FEATURES + place, variance)
            scale = rsqrt(variance + broadcast(_LEAST_VARIANCE))
            store(moments, base + 2 * MOST_FEATURES + place, scale)


@routine
def learn(network: Ranker, choice: Buffer, rows: int, anchoring: float) -> None:
    """Take a gradient step on a choice, and write each row's ERROR.

    A softmax leaves the level of the scores free. `anchoring` pulls the chosen ones towards zero.
    """
    progress = network.progress
    _forward(network, network.weights, choice, rows, True)
    _write_errors(choice, rows, anchoring)
    _backward(network, choice, rows)
    _note_inputs(network, choice, rows)
    progress.choices += 1
    if progress.choices % _BATCH == 0:
        _update(network)


@inline
def _forward(network: Ranker, weights: Buffer, choice: Buffer, rows: int, keep: bool) -> None:
    inputs, hidden, moments = network.inputs, network.hidden, network.moments
    zero = broadcast(0.0)
    for row in range(rows + 1):
        # Row 0 of `hidden` is the context's share of every other row.
        slot = row if keep else min(row, 1)
        count = network.progress.features if row else network.progress.context_features
        base, first = 3 * MOST_FEATURES * min(row, 1), slot * MOST_FEATURES
        for place in range(0, count, WIDTH):
            centred = load(choice, row * ROW + place) - load(moments, base + place)
            store(inputs, first + place, centred * load(moments, base + 2 * MOST_FEATURES + place))
        start, line = (hidden, 0) if row else (weights, _BIAS)
        a, b = load(start, line), load(start, line + WIDTH)
        c, d = load(start, line + 2 * WIDTH), load(start, line + 3 * WIDTH)
        sums = _weighted_sum((a, b, c, d), inputs, first, count, weights, 0 if row else _CONTEXT)
        total = zero
        for index, units in enumerate(sums):
            store(hidden, slot * _HIDDEN + index * WIDTH, units)
            total = total + maximum(units, zero) * load(weights, _OUTPUT + index * WIDTH)
        choice[row * ROW + SCORE] = horizontal_sum(total) + choice[row * ROW + OFFSET]


@inline
def _write_errors(choice: Buffer, rows: int, anchoring: float) -> None:
    """The gradient of a sampled softmax, in which each chosen row has a denominator of its own."""
    highest, total, pressure = -math.inf, 0.0, 0.0
    for row in range(ROW, (rows + 1) * ROW, ROW):
        highest = max(highest, choice[row + SCORE])
    for row in range(ROW, (rows + 1) * ROW, ROW):
        choice[row + ERROR] = math.exp(max(choice[row + SCORE] - highest, -60.0))
        total += choice[row + WEIGHT] * choice[row + ERROR]
    for row in range(ROW, (rows + 1) * ROW, ROW):
        if choice[row + CHOSEN]:
            extra = (choice[row + OWN_WEIGHT] - choice[row + WEIGHT]) * choice[row + ERROR]
            pressure += choice[row + CHOSEN] / (total + extra)
    for row in range(ROW, (rows + 1) * ROW, ROW):
        error = pressure * choice[row + WEIGHT] * choice[row + ERROR]
        if choice[row + CHOSEN]:
            extra = (choice[row + OWN_WEIGHT] - choice[row + WEIGHT]) * choice[row + ERROR]
            level = choice[row + SCORE] - choice[row + OFFSET]
            error += choice[row + CHOSEN] * (extra / (total + extra) - 1.0 + anchoring * level)
        choice[row + ERROR] = error


@inline
def _backward(network: Ranker, choice: Buffer, rows: int) -> None:
    gradient, hidden, inputs = network.gradient, network.hidden, network.inputs
    zero, least, carried = broadcast(0.0), _NEGLIGIBLE_ERROR, 0.0
    for place in range(0, _HIDDEN, WIDTH):
        store(hidden, place, zero)
    for row in range(rows, -1, -1):
        first = row * _HIDDEN
        if row:
            error = 1.0 * choice[row * ROW + ERROR]
            # Small errors are sampled systematically, so most rows cost only a forward pass.
            if 0.0 <= error < least:
                carried += error
                if carried < least / 2:
                    continue
                error, carried = least, carried - least
            for place in range(0, _HIDDEN, WIDTH):
                units, output = load(hidden, first + place), _OUTPUT + place
                slope = broadcast(error) * maximum(units, zero)
                store(gradient, output, load(gradient, output) + slope)
                change = where_positive(units, broadcast(error) * load(network.weights, output))
                store(hidden, first + place, change)
                store(hidden, place, load(hidden, place) + change)
        a, b = load(hidden, first), load(hidden, first + WIDTH)
        c, d = load(hidden, first + 2 * WIDTH), load(hidden, first + 3 * WIDTH)
        count = network.progress.features if row else network.progress.context_features
        line = 0 if row else _CONTEXT
        for place in range(row * MOST_FEATURES, row * MOST_FEATURES + count):
            value = load_broadcast(inputs, place)
            store(gradient, line, load(gradient, line) + value * a)
            store(gradient, line + WIDTH, load(gradient, line + WIDTH) + value * b)
            store(gradient, line + 2 * WIDTH, load(gradient, line + 2 * WIDTH) + value * c)
            store(gradient, line + 3 * WIDTH, load(gradient, line + 3 * WIDTH) + value * d)
            line += _HIDDEN
    for place in range(0, _HIDDEN, WIDTH):
        store(gradient, _BIAS + place, load(gradient, _BIAS + place) + load(hidden, place))


@inline
def _note_inputs(network: Ranker, choice: Buffer, rows: int) -> None:
    """Add one input to C: by turns the context, and the rows most over- and underrated."""
    progress, moments = network.progress, network.second_moments
    turn, row = progress.choices % 3, 0
    if turn:
        sign, row = 2 * turn - 3, 1
        for other in range(2, rows + 1):
            if sign * choice[other * ROW + ERROR] > sign * choice[row * ROW + ERROR]:
                row = other
    count = progress.features if row else progress.context_features
    rate = (1.5 if row else 3.0) / min(progress.choices + 3, _MOMENT_MEMORY)
    inputs, kept = network.inputs[row * MOST_FEATURES :], broadcast(1.0 - rate)
    for feature in range(count):
        line = (0 if row else _SQUARE) + feature * MOST_FEATURES
        value = broadcast(rate * inputs[feature])
        for place in range(0, count, WIDTH):
            added = value * load(inputs, place) + broadcast(_TINY)
            store(moments, line + place, kept * load(moments, line + place) + added)


@routine
def _invert(moments: Buffer, inverse: Buffer, count: int, damping: float) -> None:
    """Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    for feature in range(count):
        line = feature * MOST_FEATURES
        for place in range(line, line + count, WIDTH):
            store(inverse, place, load(moments, place))
        inverse[line + feature] += damping
    for pivot in range(count):
        pivot_line = pivot * MOST_FEATURES
        scale = broadcast(1.0 / max(inverse[pivot_line + pivot], damping))
        inverse[pivot_line + pivot] = 1.0
        for place in range(pivot_line, pivot_line + count, WIDTH):
            store(inverse, place, scale * load(inverse, place))
        for line in range(0, count * MOST_FEATURES, MOST_FEATURES):
            if line != pivot_line:
                factor = broadcast(inverse[line + pivot])
                inverse[line + pivot] = 0.0
                for place in range(0, count, WIDTH):
                    change = factor * load(inverse, pivot_line + place)
                    store(inverse, line + place, load(inverse, line + place) - change)


@routine
def _update(network: Ranker) -> None:
    progress, gradient, steps = network.progress, network.gradient, network.steps
    progress.updates += 1
    forgetting = broadcast(max(1.0 / progress.updates, _FORGETTING))
    for part in range(2):
        count = progress.context_features if part else progress.features
        first, inverse = part * _CONTEXT, network.inverses[part * _SQUARE :]
        if progress.updates % min(1 + progress.updates // 8, _INVERSION_PERIOD) == 0:
            _invert(network.second_moments[part * _SQUARE :], inverse, count, _DAMPING)
        zero = broadcast(0.0)
        for feature in range(count):
            sums = _weighted_sum(
                (zero, zero, zero, zero), inverse, feature * MOST_FEATURES, count, gradient, first
            )
            for index, units in enumerate(sums):
                store(steps, feature * _HIDDEN + index * WIDTH, units)
        for unit in range(0, _HIDDEN if count else 0, WIDTH):
            total = zero
            for place in range(unit, count * _HIDDEN, _HIDDEN):
                total = total + load(steps, place) * load(gradient, first + place)
            scale = _rescaling(network, part * _HIDDEN + unit, total / broadcast(count), forgetting)
            for place in range(unit, count * _HIDDEN, _HIDDEN):
                store(steps, place, load(steps, place) * scale)
        _descend(network, first, count * _HIDDEN)
    for place in range(0, 2 * _HIDDEN, WIDTH):
        slope = load(gradient, _BIAS + place)
        store(
            steps,
            place,
            slope * _rescaling(network, 2 * _HIDDEN + place, slope * slope, forgetting),
        )
    _descend(network, _BIAS, 2 * _HIDDEN)


@inline
def _rescaling(network: Ranker, place: int, squares: Vector, forgetting: Vector) -> Vector:
    """Update a mean square, and return its inverse root."""
    mean = load(network.mean_squares, place)
    updated = mean + forgetting * (maximum(squares, broadcast(_TINY)) - mean)
    store(network.mean_squares, place, updated)
    return rsqrt(updated)


@inline
def _descend(network: Ranker, first: int, count: int) -> None:
    """Move some weights by `steps`, let their averages follow, and clear their gradients."""
    updates, weights, averaged = network.progress.updates, network.weights, network.averaged
    rate = broadcast(_FINAL_RATE + _EARLY_RATE / math.sqrt(1.0 + updates / 100))
    following = broadcast(max(8.0 / (updates + 7), 1.0 / _LONGEST_AVERAGE))
    for place in range(first, first + count, WIDTH):
        weight, mean = load(weights, place), load(averaged, place)
        shrinking = where_positive(weight * weight - broadcast(_TINY), weight)
        step = load(network.steps, place - first) + shrinking * broadcast(_WEIGHT_DECAY)
        moved = weight - rate * step
        store(weights, place, moved)
        store(averaged, place, mean + following * (moved - mean))
        store(network.gradient, place, broadcast(0.0))


@inline
def _weighted_sum(
    start: _Units, factors: Buffer, first: int, count: int, lines: Buffer, line: int
) -> _Units:
    """`start`, plus so many lines of _HIDDEN numbers from `line`, times factors from `first`."""
    a, b, c, d = start
    for place in range(first, first + count):
        value = load_broadcast(factors, place)
        a, b = a + value * load(lines, line), b + value * load(lines, line + WIDTH)
        c = c + value * load(lines, line + 2 * WIDTH)
        d = d + value * load(lines, line + 3 * WIDTH)
        line += _HIDDEN
    return a, b, c, d
