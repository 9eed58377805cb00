"""The rate of steps by hour of the week, and the silences that it does not explain.

A gap is measured by the steps that are usual in it (time rescaling). If steps are a Poisson process
with that rate, the measure is exponential with mean 1, so it is also -ln of the gap's p-value.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nechain.history.times import Times, is_calendar, is_dated, unit_seconds
from nechain.inference.anomalies.rate_kernel import OUTLIER_EVIDENCE
from nechain.inference.anomalies.rates import gaps_between
from nechain.inference.anomalies.sequential import runs_between_fits
from nechain.support.arrays import Flags, Floats, Ints

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
_HOURS = 168
_EDGES = np.arange(_HOURS + 1) * HOUR
# Unix time began on a Thursday. Plain numbers are taken to begin on a Monday.
_EPOCH_WEEKDAY = 3
# The hours, from Monday 00:00 UTC, that are a weekend somewhere.
_WEEKEND = (np.arange(_HOURS) >= 4 * 24 + 18) | (np.arange(_HOURS) < 6)
_WEEKS_REMEMBERED = 8
_PRIOR_STEPS = 8.0
# A shorter gap is no night, and a longer one is no weekend.
_SHORTEST_NIGHT, _LONGEST_WEEKEND = 3 * HOUR, 4 * DAY
# An hour that has not been seen may be a night, with only this share of the mean rate.
_NIGHT_SHARE = 0.01
# An hour is quiet below this share of the rate at which the average step comes.
_QUIET_SHARE = 0.5
# Days end early and begin late, so a gap that takes in a night needs this much more evidence.
_LONG_NIGHT_DISCOUNT = 4.0
_GAPS_KEPT, _GAPS_IN_A_BLOCK, _LEVEL_STEPS = 8192, 64, 32
_LARGEST_KEPT, _LEAST_BUSY_GAPS = 3, 256
# The rarest gaps exceed exponential ones by far more than those seen so far do: by this power.
_TAIL_EXPONENT = 2.5
_MOST_SECONDS = 1e18


class Gaps(NamedTuple):
    """For each step: its time in seconds, and what the gap before it amounts to."""

    seconds: Floats
    # The steps that are usual in it; and a generous count, and the evidence from a cautious one.
    usual_steps: Floats
    most_steps: Floats
    evidence: Floats
    # Whether it begins in or next to an hour that is quiet, or whose rate is not known yet.
    is_quiet_hour: Floats


class Rhythm:
    """Learns the rhythm from steps in order, and judges each gap by what came before it."""

    def __init__(self) -> None:
        self.is_frozen = False
        self._held: dict[str, Any] = {
            "count": np.array(0),
            # By hour of the week.
            "steps": np.zeros(_HOURS),
            "seconds": np.zeros(_HOURS),
            "inflation": np.array(1.0),
            # The gaps since the last fit: start, length, and whether a usual step ends it.
            "unfitted": np.zeros((3, 0)),
            # The latest gaps, and the latest of those in busy hours.
            "gaps": np.zeros(0),
            "busy_gaps": np.zeros(0),
            # The cautious measures of the latest gaps, and the largest of those learnt from.
            "largest_measures": np.zeros(_LARGEST_KEPT),
            "latest_measures": np.zeros(_LEVEL_STEPS),
        }

    def restart(self, *, frozen: bool) -> None:
        """Let the next step have any time. If `frozen`, nothing is learnt from it on."""
        self.is_frozen = frozen
        self._held.pop("last_time", None)

    def feed(self, times: Times, is_outlier: Flags, resumptions: Any) -> Gaps:
        """Judge the gap before each step. Outliers are not counted, and resumptions have no gap."""
        held = self._held
        held.setdefault("first_time", times[:1].copy())
        seconds, gaps = self._in_seconds(times)
        gaps[np.isin(times, np.array(resumptions, times.dtype))] = np.nan
        starts = self._in_week(seconds - np.nan_to_num(gaps))
        measured = np.tile([[1.0], [1.0], [0.0], [0.0]], len(times))
        evidence = measured[2]
        for run, is_due in runs_between_fits(int(held["count"]), len(times)):
            steps = run.start + np.flatnonzero(gaps[run] > 0)
            if held["steps"].any() and len(steps):
                measured[:, steps] = self._measure(starts[steps], gaps[steps], has_ended=True)
                evidence[steps] = self._against_level(evidence[steps])
            if not self.is_frozen:
                steps = steps[evidence[steps] <= OUTLIER_EVIDENCE]
                self._learn(starts[steps], gaps[steps], ~is_outlier[steps], measured[:, steps])
                if is_due and held["unfitted"][2].any():
                    self._fit()
        held["count"], held["last_time"] = held["count"] + len(times), times[-1:].copy()
        return Gaps(seconds, *measured)

    def wait(self, times: Times) -> Gaps | None:
        """Judge the gap from the last step to one later time, without learning from it."""
        if "last_time" not in self._held or not self._held["steps"].any():
            return None
        if times[0] <= self._held["last_time"][0]:
            return None
        seconds, gaps = self._in_seconds(times)
        measured = self._measure(self._in_week(seconds - gaps), gaps, has_ended=False)
        measured[2] /= max(self._held["latest_measures"].mean(), 1)
        return Gaps(seconds - gaps, *measured)

    def state(self) -> dict[str, Any]:
        """Arrays by name."""
        return {name: np.array(part) for name, part in self._held.items()}

    def restore(self, parts: dict[str, Any]) -> None:
        """Go on from the `state` of another."""
        self._held |= parts

    def _in_seconds(self, times: Times) -> tuple[Floats, Floats]:
        """The times, and the gaps before them."""
        gaps = gaps_between(times, self._held.get("last_time"))
        if is_dated(times):
            return times.view(np.int64).astype(np.float64) * float(unit_seconds(times)), gaps
        unit = float(unit_seconds(self._held["first_time"]))
        return times * unit, np.minimum(gaps * unit, _MOST_SECONDS)

    def _in_week(self, seconds: Floats) -> Floats:
        return (seconds + _EPOCH_WEEKDAY * DAY * is_calendar(self._held["first_time"])) % WEEK

    def _measure(self, starts: Floats, gaps: Floats, *, has_ended: bool) -> Floats:
        """A row for each field of `Gaps` but the first."""
        steps, seconds = self._held["steps"], self._held["seconds"]
        day_steps, day_seconds = (
            np.tile(part.reshape(7, 24).sum(0), 7) for part in (steps, seconds)
        )
        mean = steps.sum() / seconds.sum()
        # An hour of the week is shrunk towards that hour of all days, and that towards the mean.
        daily = (day_steps + _PRIOR_STEPS) / (day_seconds + _PRIOR_STEPS / mean)
        weekly = (steps + _PRIOR_STEPS) / (seconds + _PRIOR_STEPS / daily)
        profiles = [weekly, _with_neighbours(np.maximum(weekly, daily)).max(axis=0)]
        busy = steps @ weekly / steps.sum()
        # The cautious rate is not shrunk, and is NaN for an hour that may yet prove to be quiet.
        daily = np.where(day_seconds >= HOUR / 2, day_steps / day_seconds.clip(1), np.nan)
        weekly = np.where(seconds >= HOUR / 2, steps / seconds.clip(1), daily)
        weekly[_WEEKEND & (seconds < HOUR / 2)] = np.nan
        rates = np.minimum(daily, weekly)
        if not is_calendar(self._held["first_time"]) and seconds.sum() < 2 * HOUR:
            rates[:] = mean
        nearby = _with_neighbours(rates)
        is_quiet = ~(nearby.min(axis=0) >= _QUIET_SHARE * busy)
        for unseen in (mean * _NIGHT_SHARE * has_ended, 0.0):
            profiles.append(np.where(np.isnan(nearby), unseen, nearby).min(axis=0))
        usual, most, short, long, quiet = _integrals(np.stack([*profiles, is_quiet]), starts, gaps)
        long[quiet >= HOUR] /= _LONG_NIGHT_DISCOUNT
        least = np.select([gaps < _SHORTEST_NIGHT, gaps <= _LONGEST_WEEKEND], [short, long], usual)
        return np.stack([usual, most, least / self._held["inflation"], is_quiet[_hours(starts)]])

    def _against_level(self, measures: Floats) -> Floats:
        """Divide by the mean of the latest measures if above 1, so a lasting lull is one alert."""
        # Sums of multiples of 1/256 are exact, in any order.
        rounded = np.round(256 * measures.clip(max=OUTLIER_EVIDENCE)) / 256
        both = np.append(self._held["latest_measures"], rounded)
        self._held["latest_measures"] = both[-_LEVEL_STEPS:]
        levels: Floats = sliding_window_view(both[:-1], _LEVEL_STEPS).mean(axis=1).clip(1)
        return measures / levels

    def _learn(self, starts: Floats, gaps: Floats, is_usual: Flags, measured: Floats) -> None:
        """Keep gaps for the next fit. The time of a flood counts, but its steps do not."""
        held, (_, _, evidence, is_quiet) = self._held, measured
        held["unfitted"] = np.hstack([held["unfitted"], [starts, gaps, is_usual]])
        for name, kept in (("gaps", is_usual), ("busy_gaps", is_usual & (is_quiet == 0))):
            held[name] = np.append(held[name], gaps[kept])[-_GAPS_KEPT:]
        measures = np.append(held["largest_measures"], evidence * held["inflation"])
        held["largest_measures"] = np.sort(measures)[-_LARGEST_KEPT:]

    def _fit(self) -> None:
        held = self._held
        starts, gaps, counts = held["unfitted"]
        hours = _hours(starts)
        is_inside = starts + gaps <= _EDGES[hours + 1]
        # A step counts evenly over the gap before it, which may cover many hours.
        first, length = starts[~is_inside, None], gaps[~is_inside, None]
        covered = _seconds_by_hour(first + length) - _seconds_by_hour(first)
        steps = np.bincount(hours, counts * is_inside, _HOURS) + counts[~is_inside] @ (
            covered / length
        )
        seconds = np.bincount(hours, gaps * is_inside, _HOURS) + covered.sum(axis=0)
        kept = np.minimum(_WEEKS_REMEMBERED * HOUR / held["seconds"].clip(1), 1)
        held["steps"] = kept * held["steps"] + steps
        held["seconds"] = kept * held["seconds"] + seconds
        latest = held["busy_gaps" if len(held["busy_gaps"]) >= _LEAST_BUSY_GAPS else "gaps"]
        # The k-th largest of n exponential variables is near ln(n / k).
        extreme = held["largest_measures"][0] / (
            np.log(held["steps"].sum() / _LARGEST_KEPT + 1) + 1
        )
        ratio = np.clip(max(extreme, _tail_ratio(latest)), 1.0, _MOST_SECONDS)
        held["unfitted"], held["inflation"] = np.zeros((3, 0)), np.array(ratio**_TAIL_EXPONENT)


def _tail_ratio(gaps: Floats) -> float:
    """The 99th percentile of the gaps, over that of exponential ones.

    Each gap is taken against the median of its neighbours, which takes the rhythm out.
    """
    width = min(len(gaps), _GAPS_IN_A_BLOCK)
    blocks = gaps[len(gaps) % width :].reshape(-1, width)
    relative = blocks / np.median(blocks, axis=1, keepdims=True)
    ratio = np.quantile(relative, 0.99) / np.log2(100) * (1 + _GAPS_IN_A_BLOCK / len(gaps))
    return float(ratio)


def _hours(starts: Floats) -> Ints:
    return (starts // HOUR).astype(np.int64) % _HOURS


def _with_neighbours(rates: Floats) -> Floats:
    """Each hour's rate and its neighbours': a day may begin anywhere in one, and clocks change."""
    return np.stack([np.roll(rates, by) for by in (-1, 0, 1)])


def _seconds_by_hour(ends: Floats) -> Floats:
    """For each end, the seconds of each hour of the week that lie between a Monday and it."""
    seconds: Floats = ends // WEEK * HOUR + (ends % WEEK - _EDGES[:-1]).clip(0, HOUR)
    return seconds


def _integrals(rates: Floats, starts: Floats, gaps: Floats) -> Floats:
    """The integral over each gap of each row of rates, which are given by hour of the week."""
    hours = _hours(starts)
    integrals, is_across = rates[:, hours] * gaps, starts + gaps > _EDGES[hours + 1]
    totals = np.cumsum(rates * HOUR, axis=1)

    def since_monday(ends: Floats) -> Floats:
        weeks, rest = np.divmod(ends, WEEK)
        hours = _hours(rest)
        unspent: Floats = rates[:, hours] * (_EDGES[hours + 1] - rest)
        return totals[:, -1:] * weeks + totals[:, hours] - unspent

    starts, gaps = starts[is_across], gaps[is_across]
    integrals[:, is_across] = (since_monday(starts + gaps) - since_monday(starts)).clip(0)
    return integrals
