"""Maximum likelihood from each observation's bits, in few evaluations.

This is the BHHH method: the Hessian is approximated by the sum of g g' over the observations'
gradients g, which costs nothing more. That is right only if the law is, so each step also gets a
BFGS update from the change that was seen in the gradient. It is written here, and not taken from
SciPy, because its searches are generators that share replays.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from nechain.inference.fitting.families import Family
from nechain.inference.fitting.likelihood import Search
from nechain.support.arrays import Floats

# The bits of each observation under each of some laws.
type Costs = Callable[[list[Any]], Search[list[Floats]]]

_NATS = math.log(2)
_GRADIENT_STEP, _CURVE_STEP = 1e-6, 1e-4
_LONGEST_STEP = 2.0
# A step that gains what it promised is taken to cut what is left to gain by this factor.
_LAST_STEP = 10
_MOST_STEPS, _MOST_RETREATS = 40, 5
# A step that gains far less than its slope promised is still taken if it gains so many bits.
_REAL_GAIN = 1.0
_LEAST_INFORMATION = 1e-9


@dataclass(frozen=True)
class Objective:
    """The bits of some observations, and of the prior, as a function of a family's parameters."""

    family: Family
    costs: Costs
    prior_bits: Callable[[dict[str, float]], float]
    # The observations stand for so many times their number.
    weight: float = 1.0

    def at(self, points: list[Floats]) -> Search[list[Floats]]:
        """For each point, the bits of each observation and last of the prior."""
        costs = yield from self.costs([self.family.at(point) for point in points])
        priors = [self.prior_bits(self.family.values(point)) / self.weight for point in points]
        return [np.append(bits, prior) for bits, prior in zip(costs, priors, strict=True)]

    def steps_from(self, point: Floats, length: float) -> Floats:
        """A small step along each axis that stays within the limits even if taken twice."""
        return np.diag(np.where(point + 2 * length > self.family.box()[2], -length, length))


class Optimum(NamedTuple):
    """A point of the working scales. The last observation is the prior."""

    point: Floats
    bits: Floats
    gradients: Floats  # by parameter and observation; perhaps from before a last, small step

    @property
    def information(self) -> Floats:
        """The outer product of the observations' gradients, in nats."""
        return _outer_sum(self.gradients[:, :-1]) * _NATS**2


def _outer_sum(gradients: Floats) -> Floats:
    # A matrix product would wake threads that cost far more than this work.
    summed: Floats = np.einsum("io,jo->ij", gradients, gradients)
    return summed


def minimise(objective: Objective, tolerance: float, relative: float = 0.0) -> Search[Optimum]:
    """Descend until less than `tolerance` bits, or that share of the total, is left to gain."""
    point, lower, upper = objective.family.box()
    [bits] = yield from objective.at([point])
    if not len(point) or not np.isfinite(bits.sum()):
        return Optimum(point, bits, np.zeros((len(point), len(bits))))
    best = yield from _with_gradients(objective, point, bits)
    enough, previous = max(tolerance, relative * best.bits.sum()), None
    for _ in range(_MOST_STEPS):
        gradient = best.gradients.sum(axis=1)
        step = _step(_working_hessian(best, previous), gradient, best.point, lower, upper)
        promised = -gradient @ step / 2
        if promised < enough and (previous is not None or promised < enough / _LAST_STEP):
            break
        found = yield from _line_search(objective, best, step, lower, upper)
        if found is None:
            break
        # How far the step missed its promise shows what is left, the more surely in one dimension.
        missed = float(1 - (best.bits - found[1]).sum() / promised) ** 2
        if promised * max(missed, 1 / _LAST_STEP ** (3 if len(point) == 1 else 1)) < enough:
            return Optimum(*found, best.gradients)
        # The slope at a limit can be all but infinite, and says nothing of the Hessian inside.
        left_a_limit = ((best.point <= lower) & (found[0] > lower)).any()
        previous = None if left_a_limit else best
        best = yield from _with_gradients(objective, *found)
    return best


def _with_gradients(objective: Objective, point: Floats, bits: Floats) -> Search[Optimum]:
    steps = objective.steps_from(point, _GRADIENT_STEP)
    moved = yield from objective.at(list(point + steps))
    gradients = (np.array(moved) - bits) / steps.diagonal()[:, None]
    return Optimum(point, bits, np.nan_to_num(gradients, posinf=0.0, neginf=0.0))


def _working_hessian(best: Optimum, previous: Optimum | None) -> Floats:
    hessian = _outer_sum(best.gradients) * _NATS
    hessian += np.diag(1e-8 * hessian.diagonal() + 1e-6)
    if previous is None:
        return hessian
    step = best.point - previous.point
    change = best.gradients.sum(axis=1) - previous.gradients.sum(axis=1)
    if step @ change <= 0:
        return hessian / 4
    hessian *= np.clip(step @ change / (step @ hessian @ step), 0.01, 100)
    along = hessian @ step
    hessian += np.outer(change, change) / (step @ change) - np.outer(along, along) / (step @ along)
    return hessian


def _step(hessian: Floats, gradient: Floats, point: Floats, lower: Floats, upper: Floats) -> Floats:
    """Newton's step, damped until it is short, with the parameters that meet a limit held there."""
    step, free, damping = np.zeros(len(point)), np.ones(len(point), np.bool_), 0.0
    free &= ~np.where(gradient > 0, point <= lower, point >= upper)
    while free.any():
        damped = hessian[np.ix_(free, free)] + damping * np.eye(free.sum())
        pull = gradient[free] + hessian[np.ix_(free, ~free)] @ step[~free]
        step[free] = -np.linalg.lstsq(damped, pull, rcond=1e-14)[0]
        within = (point + step).clip(lower, upper) - point
        stopped = free & (abs(within - step) > 1e-12)
        if abs(step[free]).max() > _LONGEST_STEP:
            damping = max(3 * damping, 1e-4 * abs(pull).max())
        elif stopped.any() and gradient @ np.where(stopped, within, 0.0) <= 0:
            step, free = within, free & ~stopped
        elif stopped.any():
            step[stopped], free = 0.0, free & ~stopped
        else:
            break
    return step


def _line_search(
    objective: Objective, best: Optimum, step: Floats, lower: Floats, upper: Floats
) -> Search[tuple[Floats, Floats] | None]:
    lowest, least_rise = None, -_REAL_GAIN
    for _ in range(_MOST_RETREATS):
        point = (best.point + step).clip(lower, upper)
        [bits] = yield from objective.at([point])
        rise, slope = float((bits - best.bits).sum()), float(best.gradients.sum(axis=1) @ step)
        if rise < 0.05 * slope:
            return point, bits
        if rise < least_rise:
            lowest, least_rise = (point, bits), rise
        step = step * min(max(-slope / (2 * (rise - slope)), 0.1), 0.5)
    return lowest


def outer_product_errors(optimum: Optimum) -> Floats:
    """Standard errors from the gradients alone. They are huge where the likelihood is flat."""
    return np.sqrt(_inverse(optimum.information).diagonal())


def hessian(objective: Objective, point: Floats, base: Floats | None) -> Search[Floats]:
    """The second derivatives in nats. `base` is the bits at the point, if they are known."""
    count, steps = len(point), objective.steps_from(point, _CURVE_STEP)
    pairs = list(combinations_with_replacement(range(count), 2))
    points = [*(point + steps), *(point + steps[one] + steps[other] for one, other in pairs)]
    if base is None:
        [base] = yield from objective.at([point])
    moved = yield from objective.at(points)
    rises, bends = [float((bits - base).sum()) for bits in moved], np.zeros((count, count))
    for (one, other), rise in zip(pairs, rises[count:], strict=True):
        bend = (rise - rises[one] - rises[other]) / (steps[one, one] * steps[other, other])
        bends[one, other] = bends[other, one] = bend * _NATS
    return bends


def errors(hessian: Floats, optimum: Optimum) -> Floats:
    """The larger of the standard errors from H^-1 and from the sandwich H^-1 (sum g g') H^-1.

    The sandwich estimate stays valid if the law is wrong.
    """
    if not np.isfinite(hessian).all():
        return outer_product_errors(optimum)
    inverse = _inverse(hessian)
    sandwich = inverse @ optimum.information @ inverse
    spread: Floats = np.sqrt(np.maximum(inverse.diagonal(), sandwich.diagonal()))
    if optimum.gradients[:, -1].any() or len(optimum.bits) <= 10 * len(spread):
        return spread
    # Differences blur an exact ridge, but the gradients show it.
    rough = outer_product_errors(optimum)
    return np.where(rough > 30 * spread, rough, spread)


def _inverse(information: Floats) -> Floats:
    values, vectors = np.linalg.eigh(information)
    inverse: Floats = vectors / np.maximum(abs(values), _LEAST_INFORMATION) @ vectors.T
    return inverse
