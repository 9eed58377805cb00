"""The search for change points: binary segmentation of series of scores, at several scales.

A series is whitened and averaged over blocks. With D the difference between the means of l blocks
before a place and r blocks after it, a jump has the statistic |D|^2 / (v (1/l + 1/r)), where v is
the long-run variance of the blocks along D. It counts if it passes an F test, is large enough to
matter, and fits the blocks better than a smooth drift does. The clearest jump splits the history,
and each side is searched in turn. In the end, every change must hold between its neighbours.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtrc

from nechain.support.arrays import Floats, Ints

_BLOCKS, _LEAST_BLOCK = 96, 12
# Each side of a change has at least so many blocks, and this share of them.
_LEAST_SIDE, _LEAST_SIDE_SHARE = 2, 0.05
# For one test. The search makes some hundreds that are more or less independent.
_LEVEL = 1e-5
_MOST_CORRELATION = 0.95
# By how much a jump must beat a drift, in twice the log-likelihood.
_LEAD_OVER_DRIFT = 4.0
# Drifts run from one that dies out quickly, through a straight line, to one that speeds up.
_DRIFT_RATES = (-24, -12, -6, -3, -1.5, 0.01, 1.5, 3)
# The 95% point of twice the log-likelihood ratio for the place of a change: -2 log(1 - sqrt(0.95)).
_INTERVAL_DROP = 7.35
_NEGLIGIBLE_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Series:
    """Scores in time order, with a row for each observation."""

    name: str
    clock: Floats
    values: Floats
    # After a change, so many observations still depend on what came before it.
    memory: int = 0
    # A jump of fewer bits per observation is too small to matter.
    least_bits: float = 0.0
    # A change may take so many observations to show.
    lag: int = 0
    # Where the scores drift as a history ages, a jump must stand out from a polynomial in time.
    trend_degree: int = 0

    @cached_property
    def whitened(self) -> Floats:
        """The values in coordinates in which they have mean 0 and unit covariance."""
        centred = self.values - self.values.mean(axis=0)
        return centred @ whitener(centred.T @ centred / len(centred))

    @cached_property
    def bounds(self) -> Ints:
        """The first row of each block, and the number of rows. No block splits a step."""
        count = min(_BLOCKS, len(self.clock) // _LEAST_BLOCK)
        starts = self.clock[np.arange(count) * len(self.clock) // max(count, 1)]
        return np.append(np.unique(np.searchsorted(self.clock, starts)), len(self.clock))

    @cached_property
    def means(self) -> Floats:
        """The mean of each block of the whitened values."""
        return np.add.reduceat(self.whitened, self.bounds[:-1]) / np.diff(self.bounds)[:, None]

    @property
    def least_side(self) -> int:
        """The fewest blocks on each side of a change."""
        return max(_LEAST_SIDE, round(_LEAST_SIDE_SHARE * len(self.means)))

    def rows(self, start: float, stop: float) -> tuple[int, int]:
        """The rows between two changes, less those that remember the time before the first."""
        first, last = np.searchsorted(self.clock, [start, stop]).tolist()
        return min(first + self.memory * (start > -math.inf), last), last

    def blocks(self, start: float, stop: float) -> tuple[int, int]:
        """The blocks that lie within those rows."""
        first, last = self.rows(start, stop)
        bounds = self.bounds
        return int(np.searchsorted(bounds, first)), int(np.searchsorted(bounds, last, "right")) - 1


class ChangePoint(NamedTuple):
    """The first time of a new regime, with a 95% interval, and the series that jump there."""

    time: float
    lower: float
    upper: float
    series: tuple[Series, ...]


class _Jump(NamedTuple):
    """A difference between the blocks `first:split` and `split:last` of a series."""

    p_value: float
    series: Series
    first: int
    split: int
    last: int
    # The long-run variance along the jump, over that of independent observations.
    dispersion: float


def whitener(covariance: Floats) -> Floats:
    """A matrix that takes vectors with this covariance to uncorrelated ones of variance 1.

    It leaves out the directions in which they hardly vary.
    """
    spreads = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    scales = np.where(spreads > 1e-7 * spreads.max(initial=0), 1 / np.maximum(spreads, 1e-150), 0.0)
    variances, axes = np.linalg.eigh(covariance * scales * scales[:, None])
    is_kept = variances > _NEGLIGIBLE_VARIANCE
    matrix: Floats = scales[:, None] * axes[:, is_kept] / np.sqrt(variances[is_kept])
    return matrix


def usable(series: Sequence[Series]) -> list[Series]:
    """The series that vary, and are long enough to show a change."""
    return [each for each in series if len(each.bounds) > 2 * _LEAST_SIDE and each.whitened.size]


def search(series: Sequence[Series], least_span: float = 0.0) -> list[ChangePoint]:
    """The changes in any of some series, in time order. A regime lasts at least `least_span`."""
    series, times = usable(series), []
    waiting = [(-math.inf, math.inf)]
    while waiting:
        start, stop = waiting.pop()
        jumps = [jump for each in series for jump in _jumps(each, start, stop, least_span)]
        if jumps:
            time = _placed(min(jumps, key=_p_value)).time
            times.append(time)
            waiting += [(start, time), (time, stop)]
    return _confirmed(series, sorted(times), least_span)


def _p_value(jump: _Jump) -> float:
    return jump.p_value


def _jumps(series: Series, start: float, stop: float, least_span: float) -> Iterator[_Jump]:
    """The jumps that count, among the peaks of the cumulative sum statistic at each width."""
    first, last = series.blocks(start, stop)
    width = series.least_side
    splits = np.arange(first + width, last - width + 1)
    sums = np.vstack([np.zeros_like(series.means[:1]), series.means.cumsum(axis=0)])
    least = chdtri(sums.shape[1], _LEVEL) / np.diff(series.bounds).max()
    while len(splits) and width < 2 * (last - first):
        firsts, lasts = np.maximum(splits - width, first), np.minimum(splits + width, last)
        left, right = (splits - firsts)[:, None], (lasts - splits)[:, None]
        shifts = (sums[lasts] - sums[splits]) / right - (sums[splits] - sums[firsts]) / left
        sizes = (shifts**2 / (1 / left + 1 / right)).sum(axis=1)
        padded = np.pad(sizes, 1)
        for peak in np.flatnonzero((sizes > least) & (sizes >= padded[2:]) & (sizes > padded[:-2])):
            if jump := _tested(series, firsts[peak], splits[peak], lasts[peak], least_span):
                yield jump
        width *= 2


def _tested(series: Series, first: int, split: int, last: int, least_span: float) -> _Jump | None:
    """The jump between two runs of blocks, if it counts."""
    if min(split - first, last - split) < _LEAST_SIDE:
        return None
    ends = series.clock[np.minimum(series.bounds[[first, split, last]], len(series.clock) - 1)]
    means, freedom = series.means[first:last], last - first - series.trend_degree - 2
    # Least squares for a step beside a polynomial, by the Frisch-Waugh theorem.
    trend = np.linalg.qr(np.vander(np.linspace(-1, 1, len(means)), series.trend_degree + 1))[0]
    step = 1.0 * (np.arange(first, last) >= split)
    step -= trend @ (trend.T @ step)
    shift = step @ means / (step @ step)
    size = float(shift @ shift)
    if (
        freedom < 1
        or np.diff(ends).min() < least_span
        or size <= 2 * math.log(2) * series.least_bits
    ):
        return None
    levels = means @ shift / math.sqrt(size)
    residuals = levels - trend @ (trend.T @ levels) - math.sqrt(size) * step
    squares = float(residuals @ residuals)
    correlation = float(residuals[1:] @ residuals[:-1]) / squares if squares else 0.0
    correlation = min(max(correlation, 0.0), _MOST_CORRELATION)
    independent = float(np.mean(1 / np.diff(series.bounds[first : last + 1])))
    # The short side of a jump decides its error, and may be the noisier one.
    weights = step**2 / (step @ step)
    spread = max(squares, len(means) * float(weights @ residuals**2)) / freedom
    variance = max(spread * (1 + correlation) / (1 - correlation), independent)
    statistic = size * float(step @ step) / variance
    p_value = float(fdtrc(len(shift), freedom, statistic / len(shift)))
    if p_value > _LEVEL or _drift_squares(levels) - squares < _LEAD_OVER_DRIFT * variance:
        return None
    return _Jump(p_value, series, first, split, last, variance / independent)


def _drift_squares(levels: Floats) -> float:
    """What is left of some levels by the best of the exponential trends."""
    trends = np.exp(np.outer(_DRIFT_RATES, np.linspace(0, 1, len(levels))))
    trends -= trends.mean(axis=1, keepdims=True)
    explained = (trends @ levels) ** 2 / (trends**2).sum(axis=1)
    return float(levels.var() * len(levels) - explained.max())


def _placed(jump: _Jump) -> ChangePoint:
    """The step near a jump at which its rows divide best, by their Gaussian likelihood."""
    series, first, split, last = jump.series, jump.first, jump.split, jump.last
    if series.trend_degree:
        first, last = (
            max(first, split - 2 * series.least_side),
            min(last, split + 2 * series.least_side),
        )
    before, after = series.means[first:split].mean(axis=0), series.means[split:last].mean(axis=0)
    rows = slice(series.bounds[first], series.bounds[last])
    clock = series.clock[rows]
    log_ratios = (series.whitened[rows] - (before + after) / 2) @ (after - before)
    places = np.flatnonzero(np.diff(clock)) + 1
    costs = 2 * log_ratios.cumsum()[places - 1] / jump.dispersion
    likely = places[costs <= costs.min() + _INTERVAL_DROP]
    # The change may lie anywhere after the last observation of the old regime.
    lower = np.nextafter(clock[max(likely[0] - 1 - series.lag, 0)], math.inf)
    return ChangePoint(clock[places[costs.argmin()]], lower, clock[likely[-1]], (series,))


def _confirmed(
    series: Sequence[Series], times: list[float], least_span: float
) -> list[ChangePoint]:
    """Drop the changes that do not hold between their neighbours, and place the rest again."""
    while True:
        ends = [-math.inf, *times, math.inf]
        found = [
            sorted(_jumps_at(series, ends[place], time, ends[place + 2], least_span), key=_p_value)
            for place, time in enumerate(times)
        ]
        failed = [place for place, jumps in enumerate(found) if not jumps]
        if not failed:
            break
        # The one with the nearest neighbour goes first, since the other may then hold.
        del times[min(failed, key=lambda place: np.diff(ends[place : place + 3]).min())]
    points = {}
    for jumps in found:
        point = min(map(_placed, jumps), key=lambda point: point.upper - point.lower)
        points[point.time] = point._replace(series=tuple(jump.series for jump in jumps))
    return [points[time] for time in sorted(points)]


def _jumps_at(
    series: Sequence[Series], start: float, time: float, stop: float, least_span: float
) -> Iterator[_Jump]:
    for each in series:
        first, last = each.blocks(start, stop)
        split = int(np.abs(each.bounds - np.searchsorted(each.clock, time)).argmin())
        if jump := _tested(each, first, split, last, least_span):
            yield jump
