"""Means of simulated runs, with intervals."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from nechain.support.arrays import Floats
from nechain.theory.estimate import CONFIDENCE, Estimate

_ROUNDING = 1e-10
_RUNS_PER_CONTROL = 6


class Mean(NamedTuple):
    """A mean, and half the length of its confidence interval."""

    value: float
    margin: float

    def as_estimate(self, method: str, seed: int) -> Estimate:
        """The mean as a rate, which cannot be negative."""
        value = max(self.value, 0.0)
        lower, upper = max(self.value - self.margin, 0.0), value + self.margin
        return Estimate(value, lower, upper, method, CONFIDENCE, seed=seed)


def mean_of(values: Floats, controls: Floats | None = None) -> Mean:
    """The mean of independent values, with Student's interval.

    `controls` has a row for each value, and columns whose true means are zero. Regressing on them
    removes the noise that they share with the values; the intercept is the mean.
    """

    design = np.ones((len(values), 1))
    if controls is not None and len(values) >= _RUNS_PER_CONTROL * controls.shape[1]:
        # A control that few runs move would fit those runs exactly, and hide their noise.
        moved = np.abs(controls - np.median(controls, axis=0)) > 1e-9
        useful = controls[:, moved.mean(axis=0) > 0.5]
        design = np.column_stack([design, useful / useful.std(axis=0)])
    inverse = np.linalg.pinv(design, rtol=1e-7)
    coefficients = inverse @ values
    freedom = len(values) - round(float(np.trace(inverse @ design)))
    spread = np.sqrt(((values - design @ coefficients) ** 2).sum() / freedom)
    error = spread * np.linalg.norm(inverse[0])
    return Mean(
        float(coefficients[0]), float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * error + _ROUNDING)
    )


def runs_needed(done: int, mean: Mean, tolerance: float) -> int:
    """How many runs in all should bring the interval down to this width, with some to spare."""
    return 1 + int(1.1 * done * min(2 * mean.margin / tolerance, 1e3) ** 2)
