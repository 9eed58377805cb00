"""Typical sets (Definition 3.1) and the asymptotic equipartition property (AEP).

A sequence x of n steps is typical if |-log2 P(x) / n - H| <= epsilon, where H is the entropy rate.
Probabilities and p-values use the central limit theorem for -log2 P(x).
"""

from dataclasses import dataclass
from math import ceil, log2, sqrt

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri, stdtr

from nechain.support.arrays import Floats
from nechain.support.errors import InputError
from nechain.theory.estimate import CONFIDENCE, Estimate


@dataclass(frozen=True, repr=False)
class TypicalSet:
    """The bits of n steps are close to normal, with mean n * `rate` and variance n * `variance`."""

    rate: Estimate
    variance: float
    # The degrees of freedom of the variance, if it was simulated.
    freedom: float = np.inf

    def probability(self, length: int, epsilon: float) -> float:
        """The probability that a stationary sequence is typical, in the normal approximation."""
        _check_positive(length=length, epsilon=epsilon)
        if self.variance == 0:
            return 1.0
        return float(1 - 2 * ndtr(-epsilon * sqrt(length / self.variance)))

    def length_needed(self, epsilon: float, *, confidence: float = CONFIDENCE) -> int:
        """The least length at which `probability` reaches the confidence."""
        _check_positive(epsilon=epsilon)
        if not 0 < confidence < 1:
            raise InputError(f"confidence must lie strictly between 0 and 1, not {confidence}")
        return max(ceil(self.variance * (ndtri((1 + confidence) / 2) / epsilon) ** 2), 1)

    def log2_size(self, length: int, epsilon: float) -> tuple[float, float]:
        """Bounds on log2 of the number of typical sequences. The lower rests on `probability`."""
        lower = log2(self.probability(length, epsilon)) + length * (self.rate.lower - epsilon)
        return max(lower, 0.0), length * (self.rate.upper + epsilon)

    def judge(self, bits: Floats) -> Typicality:
        """How typical a stationary sequence with these costs is."""
        length = len(bits)
        rate_error = 0.0 if self.rate.level == 1 else self.rate.width / 2 / ndtri(0.975)
        variance = length * self.variance + (length * rate_error) ** 2
        excess = float(bits.sum()) - length * self.rate.value
        return Typicality(self.rate, self.variance, bits, p_value(excess, variance, self.freedom))

    def __repr__(self) -> str:
        return f"<TypicalSet of {self.rate}, variance {self.variance:.4g} per step>"


@dataclass(frozen=True, repr=False, eq=False)
class Typicality:
    """A sequence's cost by step, beside the entropy rate. The p-value is two-sided."""

    rate: Estimate
    variance: float
    bits: Floats
    p_value: float

    def __post_init__(self) -> None:
        if not len(self.bits):
            raise InputError("typicality needs at least one step")

    @property
    def estimate(self) -> float:
        """-log2 p / n, which tends to the rate (equation 3.1)."""
        return float(self.bits.mean())

    @property
    def running(self) -> Floats:
        """The estimate after each step."""
        return np.cumsum(self.bits) / np.arange(1, len(self.bits) + 1)

    @property
    def deviation(self) -> float:
        """The least epsilon for which the sequence is typical."""
        return abs(self.estimate - self.rate.value)

    def is_typical(self, epsilon: float) -> bool:
        """Whether the sequence belongs to the typical set of Definition 3.1."""
        _check_positive(epsilon=epsilon)
        return self.deviation <= epsilon

    def to_frame(self) -> pl.DataFrame:
        """A row for each step: its bits and the running estimate."""
        steps = np.arange(1, len(self.bits) + 1)
        return pl.DataFrame({"step": steps, "bits": self.bits, "running": self.running})

    def __repr__(self) -> str:
        return (
            f"<Typicality of {len(self.bits):,} steps: {self.estimate:.4f} bits each against a "
            f"rate of {self.rate.value:.4f}, p = {self.p_value:.3g}>"
        )


def p_value(excess: float, variance: float, freedom: float = np.inf) -> float:
    """The two-sided p-value of an excess of bits, by Student's t or the normal distribution."""
    if not np.isfinite(excess):
        return 0.0
    # Where nothing is random, only rounding is allowed.
    return float(2 * stdtr(freedom, -abs(excess) / sqrt(max(variance, 1e-12))))


def _check_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < np.inf:
            raise InputError(f"{name} must be positive, not {value}")
