"""The empirical null distribution of one signal in windows of one width.

No model of real data is right, so the spread of a signal is estimated from the history itself. The
estimate uses quantiles short of the most extreme windows, so that anomalies do not mask one
another.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nechain.inference.anomalies.signals import STUCK, Signal, Statistic
from nechain.support.arrays import Floats

# A test has two sides: 0 is too high, and 1 is too low.
HIGH = 0
SIGNS = (1.0, -1.0)
# Up to this many windows on each side, and at most a quarter of all, are treated as outliers.
_MOST_OUTLIERS = 32
_MOST_STUCK_RUNS = 4
_PRIOR_DEGREES = 5.0
_DEGREES_PER_WINDOW = 0.2
_MOST_DEGREES = 100.0
_LEAST_SKEW = 1e-6
_MOST_SKEW, _MOST_COST_SKEW = 1.0, 0.15
# The least spread that is assumed, relative to that of Poisson counts.
_LEAST_SCALE, _LEAST_COST_SCALE = 0.6, 0.3
# The excess bits that make a window e times rarer. Under a true model this would be 1.44.
_BITS_PER_NAT = 4.0
_LEAST_CLUSTERS = 6
_LARGEST_CLUSTER = 5.0
_TINY = 1e-9
_NORMAL = NormalDist()


class TukeyTail(NamedTuple):
    """One tail of Tukey's g distribution, where g is `skew`: log-normal, and normal as g nears 0.

    The quantile at the normal score z lies ``scale * (exp(g z) - 1) / g`` from the centre.
    """

    scale: float
    skew: float

    @classmethod
    def through(cls, halfway: float, distance: float, score: float, is_cost: bool) -> TukeyTail:
        """The tail with `distance` at a normal score, and `halfway` at half of it."""
        least = score * (_LEAST_COST_SCALE if is_cost else _LEAST_SCALE)
        halfway, distance = max(halfway, least / 2), max(distance, least)
        skew = 2 / score * math.log(max(distance / halfway - 1, 1.0))
        # Quantiles near the centre say little about the shape.
        skew = max(skew * min(score / 2, 1.0) ** 2, _LEAST_SKEW)
        skew = min(skew, _MOST_COST_SKEW if is_cost else _MOST_SKEW)
        return cls(distance * skew / math.expm1(skew * score), skew)


class DevianceResidual(NamedTuple):
    """Turns a signal's amounts into deviations, which are standard normal for Poisson counts."""

    signal: Signal
    # The usual amount for each unit of exposure, and the usual exposure of a window.
    rate: float
    exposure: float
    cluster_size: float

    def deviations(self, amounts: Floats, exposures: Floats) -> Floats:
        """The Poisson deviance residual, ``sign(y - m) * sqrt(2 * (y ln(y / m) - y + m))``.

        Here y is the amount and m its usual value, both in clusters. For bits and for arrival
        rates, which are far from Poisson in real data, the deviance is capped.
        """
        if self.signal == STUCK:
            # The amounts are the lengths of runs, which are geometric under the null hypothesis.
            return np.sqrt(2 * amounts * math.log1p(1 / self.rate))
        is_arrival_rate = self.signal.exposure == Statistic.ELAPSED
        prior = _TINY if is_arrival_rate else 0.5
        amounts, usual = (
            amounts / self.cluster_size + prior,
            exposures * (self.rate / self.cluster_size) + prior,
        )
        log_ratio = np.log(amounts / usual)
        deviance = 2 * (amounts * log_ratio - amounts + usual)
        if is_arrival_rate:
            deviance = np.minimum(deviance, amounts * log_ratio**2)
        if self.signal.is_cost:
            deviance = np.minimum(deviance, 2 * np.abs(amounts - usual))
            # The events of one large step are not independent observations.
            deviance /= np.maximum(exposures / (2 * self.exposure + _TINY), 1.0)
        signed: Floats = np.copysign(np.sqrt(deviance.clip(0)), log_ratio)
        return signed


def cluster_size_of(signal: Signal, amounts: Floats) -> float:
    """The amount that comes at once, such as a new node's links where most steps bring none."""
    least, clusters = _BITS_PER_NAT if signal.is_cost else 1.0, amounts[amounts >= 1]
    if len(clusters) < _LEAST_CLUSTERS:
        return least
    if not signal.is_cost:
        # Counts that come in clusters have a variance of about the cluster's size times their mean.
        winsorised = amounts.clip(None, np.sort(amounts)[-2 - len(amounts) // 100])
        dispersion = float(np.mean(np.diff(winsorised) ** 2) / (2 * winsorised.mean() + _TINY))
        least = min(max(least, dispersion), _LARGEST_CLUSTER)
    return max(least, float(np.median(clusters)) * (1 - len(clusters) / len(amounts)))


class NullDistribution(NamedTuple):
    """The distribution of the deviations of windows that hold no anomaly."""

    residual: DevianceResidual
    centre: float
    tails: tuple[TukeyTail, TukeyTail]
    # The tails are estimates, so scores are taken to follow Student's t distribution.
    degrees_of_freedom: float

    @classmethod
    def of(
        cls,
        signal: Signal,
        amounts: Floats,
        exposures: Floats,
        *,
        cluster_size: float,
        overlap: int,
    ) -> NullDistribution:
        """Fit to the sums of windows, of which `overlap` cover each step."""
        count = len(amounts)
        outliers = min(_MOST_STUCK_RUNS if signal == STUCK else _MOST_OUTLIERS, count // 4)
        amount, exposure = (_winsorised_mean(values, outliers) for values in (amounts, exposures))
        if signal == STUCK:
            amount += 1 / count
        residual = DevianceResidual(
            signal, amount / exposure if exposure else 0.0, exposure, cluster_size
        )
        ordered = np.sort(residual.deviations(amounts, exposures))
        centre = float(ordered[count // 2] + ordered[(count - 1) // 2]) / 2
        score = -_NORMAL.inv_cdf((outliers + 1) / (count + 1))
        halfway = round(_NORMAL.cdf(-score / 2) * (count + 1)) - 1
        high, low = (
            TukeyTail.through(
                sign * (side[halfway] - centre),
                sign * (side[outliers] - centre),
                score,
                signal.is_cost,
            )
            for sign, side in zip(SIGNS, (ordered[::-1], ordered), strict=True)
        )
        degrees_of_freedom = min(
            _PRIOR_DEGREES + _DEGREES_PER_WINDOW * count / overlap, _MOST_DEGREES
        )
        return cls(residual, centre, (high, low), degrees_of_freedom)

    def significance(self, distance: float, side: int) -> float:
        """-ln of the one-sided p-value of a window that lies at this distance from the centre."""
        scale, skew = self.tails[side]
        student = math.log1p(skew * max(distance, 0.0) / scale) / skew
        score = math.sqrt(
            (self.degrees_of_freedom - 0.5) * math.log1p(student**2 / self.degrees_of_freedom)
        )
        # However regular the history, the spread is taken to be at least that of Poisson counts.
        score = min(score, distance)
        if probability := math.erfc(score / math.sqrt(2)) / 2:
            return -math.log(probability)
        return score**2 / 2 + math.log(score * math.sqrt(2 * math.pi))

    def distance(self, probability: float, side: int) -> float:
        """The critical distance for a one-sided p-value: the inverse of `significance`."""
        scale, skew = self.tails[side]
        score = -_NORMAL.inv_cdf(min(probability, 0.5))
        student = math.sqrt(
            self.degrees_of_freedom * math.expm1(score**2 / (self.degrees_of_freedom - 0.5))
        )
        return max(scale * math.expm1(min(skew * student, 500.0)) / skew, score)


def _winsorised_mean(values: Floats, outliers: int) -> float:
    """The mean after the `outliers` most extreme values on each side are clipped."""
    return float(values.clip(*np.sort(values)[[outliers, -1 - outliers]]).mean())
