"""The number of nodes, a birth-death chain (section 6.1). Entry i is for graphs of i + 1 nodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.linalg import eigvalsh_tridiagonal

from nechain.support.arrays import Floats
from nechain.support.errors import ModelError
from nechain.theory.numerics import entropy_terms


class SizeChain(NamedTuple):
    """The probabilities that a step adds a node and that it removes one, by size."""

    add: Floats
    remove: Floats

    @property
    def stay(self) -> Floats:
        """The probability that the size does not change."""
        return np.maximum(1 - self.add - self.remove, 0.0)

    def log_distribution(self) -> Floats:
        """The natural logarithm of the stationary distribution (Theorem 6.3), in O(n_max).

        By detailed balance, pi(i + 1) / pi(i) = add(i) / remove(i + 1).
        """
        ratios = np.log(self.add[:-1]) - np.log(self.remove[1:])
        # Sums that run outwards from the mode keep their rounding errors where there is no mass.
        mode = int(np.argmax(np.r_[0.0, np.cumsum(ratios)]))
        below = -np.cumsum(ratios[:mode][::-1])[::-1]
        weights = np.r_[below, 0.0, np.cumsum(ratios[mode:])]
        logs: Floats = weights - np.log(np.exp(weights).sum())
        return logs

    def distribution(self) -> Floats:
        """The stationary law."""
        return np.exp(self.log_distribution())

    def step_entropies(self) -> Floats:
        """The entropy of the next size, given each size."""
        return entropy_terms(self.add) + entropy_terms(self.remove) + entropy_terms(self.stay)

    def spectral_gap(self) -> float:
        """One less the second eigenvalue. The entries may be rates as well as probabilities.

        The nonzero eigenvalues of I - P are the squared singular values of a bidiagonal matrix.
        Bisection finds those to full relative accuracy, even when two modes make the gap 1e-100.
        """
        return self._singular_value(len(self.add)) ** 2

    def relaxation_time(self) -> float:
        """1 / (1 - the second largest eigenvalue in modulus), in steps."""
        if len(self.add) == 1:
            return 1.0
        from_minus_one = 2 - self._singular_value(2 * len(self.add) - 2) ** 2
        gap = min(self.spectral_gap(), from_minus_one)
        return 1 / gap if gap > 0 else np.inf

    def potential_steps(self, reward: Floats) -> Floats:
        """u(i + 1) - u(i), where u(i) is the reward in excess of its mean that follows size i.

        This solves Poisson's equation (I - P) u = reward - mean. Each half is summed from its own
        end towards the median, as the other way round cancels catastrophically.
        """
        logs = self.log_distribution()
        law = np.exp(logs)
        excess = reward - law @ reward
        from_below = -_scaled_running_sums(excess, logs)[:-1]
        from_above = _scaled_running_sums(excess[::-1], logs[::-1])[::-1][1:]
        below_median = np.cumsum(law)[:-1] < 0.5
        return np.where(below_median, from_below / self.add[:-1], from_above / self.remove[1:])

    def _singular_value(self, rank: int) -> float:
        band = np.sqrt(np.column_stack([self.add[:-1], self.remove[1:]])).ravel()
        found = eigvalsh_tridiagonal(
            np.zeros(len(band) + 1), band, select="i", select_range=(rank, rank), tol=1e-300
        )
        return float(found[0])


def _scaled_running_sums(values: Floats, log_weights: Floats) -> Floats:
    """Entry i is the sum over j <= i of value(j) weight(j) / weight(i)."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        gains, losses = (
            np.exp(np.logaddexp.accumulate(np.log(part) + log_weights) - log_weights)
            for part in (np.maximum(values, 0), np.maximum(-values, 0))
        )
        sums: Floats = gains - losses
    return sums


def design_sizes(distribution: ArrayLike, *, activity: float = 0.8) -> SizeChain:
    """A schedule whose stationary size distribution is the one given, or proportional to it.

    It is the Metropolis chain that proposes each direction with probability `activity` / 2.
    """
    weights = np.asarray(distribution, np.float64)
    if weights.ndim != 1 or not len(weights) or not np.all((weights > 0) & np.isfinite(weights)):
        raise ModelError("a size distribution is a list of positive numbers, one for each size")
    if not 0 < activity < 1:
        raise ModelError(f"activity must lie strictly between 0 and 1, not {activity}")
    smaller = np.minimum(weights[:-1], weights[1:])
    add = np.r_[smaller / weights[:-1], 0.0] * activity / 2
    remove = np.r_[0.0, smaller / weights[1:]] * activity / 2
    return SizeChain(add, remove)
