"""What is usual for one signal in windows of one width, learnt from the history itself.

No model of real data is right, so the spread of a signal is measured and not assumed. It is read
from quantiles short of the most extreme windows, so that anomalies do not hide one another.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nechain.inference.anomalies.signals import STUCK, Column, Signal
from nechain.support.arrays import Floats

# The sides of a norm are 0, too high, and 1, too low.
HIGH = 0
SIGNS = (1.0, -1.0)
# So many windows on each side, or a quarter of them, may be anomalies. What is commoner is usual.
_MOST_OUTLIERS = 32
_MOST_STUCK_RUNS = 4
_PRIOR_FREEDOM = 5.0
_FREEDOM_PER_WINDOW = 0.2
_MOST_FREEDOM = 100.0
_LEAST_BEND = 1e-6
_MOST_BEND, _MOST_COST_BEND = 1.0, 0.15
# No history is believed to be more even than this, as a share of Poisson scatter.
_LEAST_SCALE, _LEAST_COST_SCALE = 0.6, 0.3
# Each so many bits more than usual make a window e times rarer. A right model would need 1.44.
_BITS_A_NAT = 4.0
_LEAST_LUMPS = 6
_LARGEST_CLUSTER = 5.0
_TINY = 1e-9
_NORMAL = NormalDist()


class Tail(NamedTuple):
    """The normal score s lies ``scale * expm1(bend * s) / bend`` from the centre.

    This is Tukey's g family: normal with no bend, and log-normal otherwise.
    """

    scale: float
    bend: float

    @classmethod
    def through(cls, halfway: float, distance: float, score: float, is_cost: bool) -> Tail:
        """The tail with `distance` at a normal score, and `halfway` at half of it."""
        least = score * (_LEAST_COST_SCALE if is_cost else _LEAST_SCALE)
        halfway, distance = max(halfway, least / 2), max(distance, least)
        bend = 2 / score * math.log(max(distance / halfway - 1, 1.0))
        # Quantiles near the centre say little about the shape.
        bend = max(bend * min(score / 2, 1.0) ** 2, _LEAST_BEND)
        bend = min(bend, _MOST_COST_BEND if is_cost else _MOST_BEND)
        return cls(distance * bend / math.expm1(bend * score), bend)


class Gauge(NamedTuple):
    """Turns a signal's amounts into deviations, which are standard normal for Poisson counts."""

    signal: Signal
    # The usual amount for each unit of exposure, and the usual exposure of a window.
    rate: float
    exposure: float
    lump: float

    def deviations(self, amounts: Floats, exposures: Floats) -> Floats:
        """The signed root of the deviance, tempered where real data would make it explode."""
        if self.signal == STUCK:
            # The amounts are the lengths of runs, which would be geometric by chance.
            return np.sqrt(2 * amounts * math.log1p(1 / self.rate))
        is_pace = self.signal.exposure == Column.ELAPSED
        prior = _TINY if is_pace else 0.5
        amounts, usual = amounts / self.lump + prior, exposures * (self.rate / self.lump) + prior
        log_ratio = np.log(amounts / usual)
        deviance = 2 * (amounts * log_ratio - amounts + usual)
        if is_pace:
            deviance = np.minimum(deviance, amounts * log_ratio**2)
        if self.signal.is_cost:
            deviance = np.minimum(deviance, 2 * np.abs(amounts - usual))
            # The events of one large step are not independent witnesses.
            deviance /= np.maximum(exposures / (2 * self.exposure + _TINY), 1.0)
        signed: Floats = np.copysign(np.sqrt(deviance.clip(0)), log_ratio)
        return signed


def lump_of(signal: Signal, amounts: Floats) -> float:
    """The amount that comes at once, such as a new node's links where most steps bring none."""
    least, lumps = _BITS_A_NAT if signal.is_cost else 1.0, amounts[amounts >= 1]
    if len(lumps) < _LEAST_LUMPS:
        return least
    if not signal.is_cost:
        # Counts that come in clusters have a variance of about the cluster's size times their mean.
        tamed = amounts.clip(None, np.sort(amounts)[-2 - len(amounts) // 100])
        dispersion = float(np.mean(np.diff(tamed) ** 2) / (2 * tamed.mean() + _TINY))
        least = min(max(least, dispersion), _LARGEST_CLUSTER)
    return max(least, float(np.median(lumps)) * (1 - len(lumps) / len(amounts)))


class Norm(NamedTuple):
    """How the deviations of usual windows scatter."""

    gauge: Gauge
    centre: float
    tails: tuple[Tail, Tail]
    # The tails are estimates, which Student's law with these degrees of freedom allows for.
    freedom: float

    @classmethod
    def of(
        cls, signal: Signal, amounts: Floats, exposures: Floats, *, lump: float, overlap: int
    ) -> Norm:
        """Learn from windows, of which `overlap` cover each step."""
        count = len(amounts)
        outliers = min(_MOST_STUCK_RUNS if signal == STUCK else _MOST_OUTLIERS, count // 4)
        amount, exposure = (_tamed_mean(values, outliers) for values in (amounts, exposures))
        if signal == STUCK:
            amount += 1 / count
        gauge = Gauge(signal, amount / exposure if exposure else 0.0, exposure, lump)
        ordered = np.sort(gauge.deviations(amounts, exposures))
        centre = float(ordered[count // 2] + ordered[(count - 1) // 2]) / 2
        score = -_NORMAL.inv_cdf((outliers + 1) / (count + 1))
        halfway = round(_NORMAL.cdf(-score / 2) * (count + 1)) - 1
        high, low = (
            Tail.through(
                sign * (side[halfway] - centre),
                sign * (side[outliers] - centre),
                score,
                signal.is_cost,
            )
            for sign, side in zip(SIGNS, (ordered[::-1], ordered), strict=True)
        )
        freedom = min(_PRIOR_FREEDOM + _FREEDOM_PER_WINDOW * count / overlap, _MOST_FREEDOM)
        return cls(gauge, centre, (high, low), freedom)

    def evidence(self, distance: float, side: int) -> float:
        """-ln of the chance that a usual window lies at least so far out on one side."""
        scale, bend = self.tails[side]
        student = math.log1p(bend * max(distance, 0.0) / scale) / bend
        score = math.sqrt((self.freedom - 0.5) * math.log1p(student**2 / self.freedom))
        # However even the history, chance alone gives the scatter of Poisson counts.
        score = min(score, distance)
        if chance := math.erfc(score / math.sqrt(2)) / 2:
            return -math.log(chance)
        return score**2 / 2 + math.log(score * math.sqrt(2 * math.pi))

    def distance(self, chance: float, side: int) -> float:
        """How far out a window must lie to be so rare: the inverse of `evidence`."""
        scale, bend = self.tails[side]
        score = -_NORMAL.inv_cdf(min(chance, 0.5))
        student = math.sqrt(self.freedom * math.expm1(score**2 / (self.freedom - 0.5)))
        return max(scale * math.expm1(min(bend * student, 500.0)) / bend, score)


def _tamed_mean(values: Floats, outliers: int) -> float:
    """The mean, once the outliers have been drawn in."""
    return float(values.clip(*np.sort(values)[[outliers, -1 - outliers]]).mean())
