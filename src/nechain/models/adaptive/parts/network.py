"""Small neural networks (multilayer perceptrons) that learn online, in portable float32 arithmetic.

A network has one hidden layer of rectified linear units. It sees a *context*, shared by a whole
decision, and scores *rows*, one for each alternative. A score is a logit in base 2.

    hidden = max(0, bias + context @ context_weights + row @ row_weights)
    score = hidden @ output_weights + row @ direct_weights

All of a model's networks live in one float32 array, `cells`. A network itself is a record of
offsets into that array, so that a call passes only two arguments. To use one: fill the cells from
`network.context`, call `forward_context`, fill the rows from `row_start`, call `score_rows`, then
put the loss's derivative by each score in the cells from `network.errors` and call `learn`.
`softmax_rows` and `learnt_flag` do the last steps for the log loss.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import flag
from nechain.engine.fast_math import exp2_vector, logistic, rsqrt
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
from nechain.support.arrays import Record, Records, records

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Learning(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A network's size, and the settings of its optimiser, RMSProp.

    After n updates the learning rate is ``final_rate + rate / sqrt(1 + n / patience)``. An update
    follows each minibatch of `batch` examples. Rows whose errors are below `negligible` are
    subsampled, in proportion to the error.
    """

    hidden: Annotated[int, msgspec.Meta(ge=0, le=128, multiple_of=WIDTH)] = 32
    rate: _Share = 0.02
    final_rate: _Share = 0.0005
    patience: Annotated[int, msgspec.Meta(ge=1, le=1 << 30)] = 100
    batch: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 4
    negligible: _Share = 0.03


class Architecture(NamedTuple):
    """A network's inputs and outputs. `direct` gives initial values to some direct weights."""

    learning: Learning
    context_inputs: int = 0
    row_inputs: int = 0
    rows: int = 0
    heads: int = 0
    direct: Mapping[int, float] = {}


# The weights lie together, from `row_weights`; their gradients and mean squares follow likewise.
_WEIGHTS = ("row_weights", "context_weights", "bias", "output_weights", "direct_weights")
_WORK = ("gradients", "squares", "head_weights", "context", "context_sums", "deltas", "rows")
_ROW_WORK = ("activations", "scores", "errors")
_SIZES = ("hidden", "context_inputs", "row_inputs", "row_length", "weight_count", "batch")
_RATES = ("rate", "final_rate", "patience", "negligible", "pooled_error")
_NETWORK = np.dtype(
    [(name, np.int64) for name in (*_WEIGHTS, *_WORK, *_ROW_WORK, *_SIZES, "examples", "updates")]
    + [(name, np.float32) for name in _RATES]
    + [("frozen", np.bool_)],
    align=True,
)
_TOGETHER = 4  # Rows scored at once, to keep the processor's adders busy.
_FORGETTING = 1 / 256
_LEAST_SQUARE = 1e-6


def build_networks(architectures: Sequence[Architecture]) -> tuple[Records, Buffer]:
    """Untrained networks, and the cells that they share. Set `frozen` to stop one learning."""
    networks, used = records(len(architectures), _NETWORK), 0
    for network, architecture in zip(networks, architectures, strict=True):
        used = _lay_out(network, architecture, used)
    cells = aligned_zeros(used)
    for network, architecture in zip(networks, architectures, strict=True):
        inputs = max(architecture.context_inputs + architecture.row_inputs, 1)
        for start, end, size in [
            (network.row_weights, network.bias, 1.5 / np.sqrt(inputs)),
            (network.output_weights, network.direct_weights, 0.25),
        ]:
            cells[start:end] = _initial_weights(end - start) * size
        for index, weight in architecture.direct.items():
            cells[network.direct_weights + index] = weight
    return networks, cells


def _lay_out(network: Record, architecture: Architecture, used: int) -> int:
    for name, value in msgspec.structs.asdict(architecture.learning).items():
        network[name] = value
    hidden, row_length, rows = (
        architecture.learning.hidden,
        _padded(architecture.row_inputs),
        _padded(architecture.rows),
    )
    weights = [
        architecture.row_inputs * hidden,
        architecture.context_inputs * hidden,
        hidden,
        hidden,
        row_length,
    ]
    count, heads = sum(weights), architecture.heads * (hidden + WIDTH)
    work = [
        count,
        count,
        heads,
        _padded(architecture.context_inputs),
        hidden,
        hidden,
        rows * row_length,
    ]
    lengths = [*weights, *work, rows * hidden, rows, rows]
    for name, length in zip((*_WEIGHTS, *_WORK, *_ROW_WORK), lengths, strict=True):
        network[name] = used
        used += length
    network.context_inputs, network.row_inputs = (
        architecture.context_inputs,
        architecture.row_inputs,
    )
    network.row_length, network.weight_count = row_length, count
    return used


def _padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def _initial_weights(count: int) -> Buffer:
    """Fixed numbers spread over [-1, 1). NumPy's generators may change between releases."""
    words = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((words >> np.uint64(48)) / (1 << 15) - 1, np.float32)


@inline
def row_start(network: Record, row: int) -> int:
    """The first cell of a row's inputs."""
    return int(network.rows + row * network.row_length)


@routine
def forward_context(network: Record, cells: Buffer) -> None:
    """Compute the context's part of the hidden sums. Needed even if it has no inputs."""
    for unit in range(0, network.hidden, WIDTH):
        weights, inputs = network.context_weights + unit, network.context_inputs
        summed = _weighted_sum(cells, network.context, inputs, weights, network.hidden)
        store(cells, network.context_sums + unit, load(cells, network.bias + unit) + summed)


@inline
def _weighted_sum(cells: Buffer, start: int, inputs: int, weight: int, stride: int) -> Vector:
    """Four running sums take turns, so that no addition waits for the one before."""
    first = second = third = fourth = broadcast(0.0)
    for cell in range(start, start + inputs):
        term = load_broadcast(cells, cell) * load(cells, weight)
        first, second, third, fourth = second, third, fourth, first + term
        weight += stride
    return (first + second) + (third + fourth)


@routine
def score_rows(network: Record, cells: Buffer, count: int) -> None:
    """Put the scores of the first `count` rows in the cells from `network.scores`."""
    if count == 1:
        _activate_one(network, cells)
    elif network.hidden:
        _activate_several(network, cells, count)
    _sum_outputs(network, cells, count)


@inline
def _activate_one(network: Record, cells: Buffer) -> None:
    hidden, row, inputs = network.hidden, network.rows, network.row_inputs
    for unit in range(0, hidden, WIDTH):
        summed = _weighted_sum(cells, row, inputs, network.row_weights + unit, hidden)
        summed = load(cells, network.context_sums + unit) + summed
        store(cells, network.activations + unit, maximum(summed, broadcast(0.0)))


@inline
def _activate_several(network: Record, cells: Buffer, count: int) -> None:
    hidden, length = network.hidden, network.row_length
    for row in range(0, count, _TOGETHER):
        start = row_start(network, row)
        for unit in range(0, hidden, WIDTH):
            first = second = third = fourth = load(cells, network.context_sums + unit)
            weight = network.row_weights + unit
            for cell in range(start, start + network.row_inputs):
                weights = load(cells, weight)
                first = first + load_broadcast(cells, cell) * weights
                second = second + load_broadcast(cells, cell + length) * weights
                third = third + load_broadcast(cells, cell + 2 * length) * weights
                fourth = fourth + load_broadcast(cells, cell + 3 * length) * weights
                weight += hidden
            activation = network.activations + row * hidden + unit
            store(cells, activation, maximum(first, broadcast(0.0)))
            store(cells, activation + hidden, maximum(second, broadcast(0.0)))
            store(cells, activation + 2 * hidden, maximum(third, broadcast(0.0)))
            store(cells, activation + 3 * hidden, maximum(fourth, broadcast(0.0)))


@inline
def _sum_outputs(network: Record, cells: Buffer, count: int) -> None:
    hidden, length, scores = network.hidden, network.row_length, cells[network.scores :]
    activation, cell = network.activations, network.rows
    output_weights, direct_weights = network.output_weights, network.direct_weights
    for row in range(count):
        terms, weight = broadcast(0.0), output_weights
        while weight < output_weights + hidden:
            terms = terms + load(cells, activation) * load(cells, weight)
            activation, weight = activation + WIDTH, weight + WIDTH
        weight = direct_weights
        while weight < direct_weights + length:
            terms = terms + load(cells, cell) * load(cells, weight)
            cell, weight = cell + WIDTH, weight + WIDTH
        scores[row] = horizontal_sum(terms)


@routine
def learn(network: Record, cells: Buffer, count: int) -> None:
    """Backpropagate the errors of the rows just scored."""
    if network.frozen:
        return
    has_gradient = False
    for row in range(count):
        error = cells[network.errors + row]
        if abs(error) < network.negligible:
            # Systematic sampling: small errors add up, and the row that reaches the limit is used.
            network.pooled_error += abs(error)
            if network.pooled_error < network.negligible:
                continue
            network.pooled_error -= network.negligible
            error = network.negligible if error > 0 else -network.negligible
        _learn_from_row(network, cells, row, error)
        has_gradient = True
    if has_gradient:
        finish_example(network, cells)


@inline
def _learn_from_row(network: Record, cells: Buffer, row: int, error: np.float32) -> None:
    start, to_gradient, errors = row_start(network, row), network.weight_count, broadcast(error)
    for cell in range(0, network.row_length, WIDTH):
        gradient = network.direct_weights + to_gradient + cell
        store(cells, gradient, load(cells, gradient) + errors * load(cells, start + cell))
    hidden = network.hidden
    for unit in range(0, hidden, WIDTH):
        active = load(cells, network.activations + row * hidden + unit)
        deltas = where_positive(active, errors * load(cells, network.output_weights + unit))
        store(cells, network.deltas + unit, load(cells, network.deltas + unit) + deltas)
        gradient = network.output_weights + to_gradient + unit
        store(cells, gradient, load(cells, gradient) + errors * active)
        gradient = network.row_weights + to_gradient + unit
        for cell in range(start, start + network.row_inputs):
            store(cells, gradient, load(cells, gradient) + load_broadcast(cells, cell) * deltas)
            gradient += hidden


@routine
def finish_example(network: Record, cells: Buffer) -> None:
    """Backpropagate to the context's weights, and take an RMSProp step if the minibatch is full."""
    hidden = network.hidden
    for unit in range(0, hidden, WIDTH):
        deltas = load(cells, network.deltas + unit)
        store(cells, network.deltas + unit, broadcast(0.0))
        gradient = network.bias + network.weight_count + unit
        store(cells, gradient, load(cells, gradient) + deltas)
        gradient = network.context_weights + network.weight_count + unit
        for cell in range(network.context, network.context + network.context_inputs):
            store(cells, gradient, load(cells, gradient) + load_broadcast(cells, cell) * deltas)
            gradient += hidden
    network.examples += 1
    if network.examples < network.batch:
        return
    network.examples = 0
    network.updates += 1
    age = broadcast(1.0) + broadcast(network.updates) / broadcast(network.patience)
    rate = broadcast(network.final_rate) + broadcast(network.rate) * rsqrt(age)
    share, count = broadcast(max(1.0 / network.updates, _FORGETTING)), network.weight_count
    for weight in range(network.row_weights, network.row_weights + count, WIDTH):
        slope, square = load(cells, weight + count), load(cells, weight + 2 * count)
        square = square + share * (broadcast(_LEAST_SQUARE) + slope * slope - square)
        store(cells, weight, load(cells, weight) - rate * slope * rsqrt(square))
        store(cells, weight + count, broadcast(0.0))
        store(cells, weight + 2 * count, square)


@routine
def softmax_rows(network: Record, cells: Buffer, count: int) -> None:
    """Score the rows, and turn the scores into probabilities by a softmax. None of them is zero.

    The probabilities replace the scores, and are copied to the errors. Subtract one from the error
    of the observed row to get the gradient of the log loss, for `learn`.
    """
    score_rows(network, cells, count)
    scores = cells[network.scores : network.scores + count]
    highest = scores[0]
    for row in range(count):
        highest = max(highest, scores[row])
    for cell in range(network.scores, network.scores + count, WIDTH):
        store(cells, cell, exp2_vector(load(cells, cell) - broadcast(highest)))
    whole = np.float32(0)
    for row in range(count):
        whole += scores[row]
    for row in range(0, count, WIDTH):
        shares = load(cells, network.scores + row) / broadcast(whole)
        store(cells, network.scores + row, shares)
        store(cells, network.errors + row, shares)


@routine
def learnt_flag(channel: Channel, network: Record, cells: Buffer, observed: bool) -> bool:
    """Yes or no, with the first row's score as the log odds."""
    score_rows(network, cells, 1)
    probability = logistic(cells[network.scores])
    outcome = flag(channel, probability, observed)
    cells[network.errors] = probability - outcome
    learn(network, cells, 1)
    return outcome
