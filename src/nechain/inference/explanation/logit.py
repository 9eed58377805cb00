"""Conditional logit models: their likelihood, and its maximum by Newton's method.

Row r of a choice has probability p_r = exp(o_r + b.x_r) / sum_j exp(o_j + b.x_j). The score of a
choice is x_chosen - E[x], and its information is the covariance of x, both under p.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import kernel
from nechain.models.relational.design import Coefficients, Design
from nechain.models.relational.statistics import Effect, Row
from nechain.support.arrays import Codes, Floats, Ints

# Errors come from the scores of so many runs of choices, which allows for bursts within a run.
ERROR_BLOCKS = 60
_MOST_ITERATIONS, _MOST_HALVINGS = 60, 30
# The rise in a cost, in nats, that 32-bit statistics can cause.
_ROUNDING = 1e-3
_ROWS_A_CALL = 2048
# A row less likely than this adds nothing that matters to the information.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class LogitFit:
    """Coefficients at the maximum of the penalised likelihood, with the derivatives near it."""

    effects: list[Effect]
    estimates: Floats
    block_scores: Floats
    information: Floats
    precisions: Floats

    @property
    def coefficients(self) -> dict[Effect, float]:
        """The estimate for each effect."""
        return dict(zip(self.effects, self.estimates.tolist(), strict=True))

    def errors(self) -> Floats:
        """Cluster-robust (sandwich) standard errors, but never less than the model's own."""
        bread = np.linalg.inv(self.information + np.diag(self.precisions))
        blocks = len(self.block_scores)
        shifts = (self.block_scores - self.block_scores.mean(axis=0)) @ bread
        robust = (shifts**2).sum(axis=0) * blocks / max(blocks - 1, 1)
        errors: Floats = np.sqrt(np.maximum(robust, ((bread @ self.information) * bread).sum(1)))
        return errors


class _Matrices(NamedTuple):
    offsets: Ints
    log_weights: Floats
    weights: Floats
    numeric: Row
    # For each categorical term, the number of each row's coefficient, or -1.
    indexes: Codes


def fit_logit(
    design: Design, start: Coefficients | None = None, tolerance: float = 0.02
) -> LogitFit:
    """Maximise the likelihood times the terms' normal priors, from some coefficients or from 0.

    The last Newton step is the first that promises to gain less than `tolerance` nats.
    """
    effects, matrices = design.effects, _matrices(design)
    precisions = np.array([t.prior_sd**-2 for t in design.ordered_terms for _ in t.effects])
    estimates = np.array([(start or {}).get(effect, 0.0) for effect in effects])
    probabilities, cost = _penalised_cost(matrices, estimates, precisions)
    for _ in range(_MOST_ITERATIONS):
        block_scores, information = _derivatives(matrices, probabilities, len(effects))
        gradient = block_scores.sum(axis=0) - precisions * estimates
        step = np.linalg.solve(information + np.diag(precisions), gradient)
        is_last = gradient @ step < 2 * tolerance
        for _ in range(_MOST_HALVINGS):
            probabilities, new_cost = _penalised_cost(matrices, estimates + step, precisions)
            if new_cost < cost + _ROUNDING:
                break
            step /= 2
        else:
            break
        estimates, cost = estimates + step, new_cost
        if is_last:
            break
    return LogitFit(effects, estimates, block_scores, information, precisions)


def choice_bits(design: Design, coefficients: Coefficients) -> Floats:
    """What each choice costs, times its weight."""
    nats = np.zeros(len(design))
    _softmax(design.offsets, np.array(design.linear_predictor(coefficients)), nats)
    return nats * design.weights / math.log(2)


def _matrices(design: Design) -> _Matrices:
    rows, first = len(design.log_weights), 0
    numeric, indexes = [np.zeros((rows, 0), np.float32)], [np.zeros((rows, 0), np.int32)]
    for term in design.ordered_terms:
        if term.values.ndim == 2:
            numeric.append(term.values.astype(np.float32, copy=False))
        else:
            indexes.append(np.where(term.values < 0, -1, term.values + first)[:, None])
        first += len(term.effects)
    return _Matrices(
        design.offsets,
        design.log_weights,
        design.weights,
        np.ascontiguousarray(np.hstack(numeric)),
        np.ascontiguousarray(np.hstack(indexes), np.int32),
    )


def _penalised_cost(
    matrices: _Matrices, estimates: Floats, precisions: Floats
) -> tuple[Floats, float]:
    """Each row's probability, and minus the log of the likelihood times the prior."""
    numeric = estimates[: matrices.numeric.shape[1]].astype(np.float32)
    odds = matrices.log_weights + matrices.numeric @ numeric
    for indexes in matrices.indexes.T:
        odds += np.append(estimates, 0.0)[indexes]
    nats = np.zeros(len(matrices.weights))
    _softmax(matrices.offsets, odds, nats)
    return odds, float((nats * matrices.weights).sum() + precisions @ estimates**2 / 2)


def _derivatives(matrices: _Matrices, probabilities: Floats, size: int) -> tuple[Floats, Floats]:
    """The score of each block of choices, and the information of them all."""
    choices, width = len(matrices.weights), matrices.numeric.shape[1]
    block_scores = np.zeros((max(min(ERROR_BLOCKS, choices), 1), size))
    information = np.zeros((size, size))
    longest = int(np.diff(matrices.offsets).max(initial=0))
    centred = np.zeros((_ROWS_A_CALL + longest, width), np.float32)
    work = (np.zeros(width, np.float32), np.zeros(size), np.zeros(size, np.int64))
    choice = 0
    while choice < choices:
        choice, rows = _accumulate(
            matrices, probabilities, choice, block_scores, information, centred, *work
        )
        information[:width, :width] += centred[:rows].T @ centred[:rows]
    information[:width, width:] = information[width:, :width].T
    return block_scores, information


@kernel
def _softmax(offsets: Ints, odds: Floats, nats: Floats) -> None:
    """Turn each choice's log odds into probabilities, and note the cost of its first row."""
    for choice in range(len(nats)):
        first, stop = offsets[choice], offsets[choice + 1]
        chosen = largest = odds[first]
        for row in range(first, stop):
            largest = max(largest, odds[row])
        total = 0.0
        for row in range(first, stop):
            odds[row] = math.exp(odds[row] - largest)
            total += odds[row]
        for row in range(first, stop):
            odds[row] /= total
        nats[choice] = math.log(total) + largest - chosen


@kernel
def _accumulate(
    matrices: _Matrices,
    probabilities: Floats,
    choice: int,
    block_scores: Floats,
    information: Floats,
    centred: Row,
    mean: Row,
    level_mean: Floats,
    touched: Ints,
) -> tuple[int, int]:
    """Add up the derivatives of choices until `centred` is full. Returns the next, and its rows.

    The numeric effects' own block of the information is left to BLAS, as the square of `centred`.
    """
    offsets, numeric, indexes = matrices.offsets, matrices.numeric, matrices.indexes
    choices, width, filled = len(matrices.weights), numeric.shape[1], 0
    while choice < choices and filled < _ROWS_A_CALL:
        first, stop, weight = offsets[choice], offsets[choice + 1], matrices.weights[choice]
        score = block_scores[choice * len(block_scores) // choices]
        for column in range(width):
            mean[column] = 0.0
        for row in range(first, stop):
            probability = np.float32(probabilities[row])
            for column in range(width):
                mean[column] += probability * (numeric[row, column] - numeric[first, column])
        for column in range(width):
            score[column] -= weight * mean[column]
            mean[column] += numeric[first, column]
        levels = 0
        for row in range(first, stop):
            share = probabilities[row]
            for level in indexes[row]:
                if level >= 0:
                    score[level] += weight * ((row == first) - share)
            if share * weight < _NEGLIGIBLE:
                continue
            root = np.float32(math.sqrt(weight * share))
            for column in range(width):
                centred[filled, column] = root * (numeric[row, column] - mean[column])
            for level in indexes[row]:
                if level < 0:
                    continue
                if level_mean[level] == 0:
                    touched[levels] = level
                    levels += 1
                level_mean[level] += share
                for column in range(width):
                    information[level, column] += root * centred[filled, column]
                for other in indexes[row]:
                    if other >= 0:
                        information[level, other] += weight * share
            filled += 1
        for level in touched[:levels]:
            for other in touched[:levels]:
                information[level, other] -= weight * level_mean[level] * level_mean[other]
        for level in touched[:levels]:
            level_mean[level] = 0.0
        choice += 1
    return choice, filled
