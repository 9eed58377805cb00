"""`check_surrogates`: the statistics of synthetic histories beside those of the real one."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from nechain.history.history import History
from nechain.history.properties.temporal import (
    RECOVERY,
    TRANSMISSION,
    TemporalStatistics,
    temporal_statistics,
    usual_window,
)
from nechain.history.times import DurationLike, is_calendar, is_dated
from nechain.inference.checks import Check, Summary, compared, shares_at_least
from nechain.support.arrays import Floats
from nechain.support.errors import InputError
from nechain.support.parallel import core_count, run_each

# Each sample's field, its name, and whether it is a time.
_SAMPLES = (
    ("durations", "duration", True),
    ("pair_waits", "wait on a pair", True),
    ("node_waits", "wait at a node", True),
    ("pair_strengths", "pair strength", False),
    ("strengths", "strength", False),
    ("degrees", "degree", False),
    ("clustering", "clustering", False),
    ("reach", "reach", False),
    ("outbreaks", "outbreak size", False),
)
_NUMBERS = ("burstiness", "reciprocity", "repeats", "modularity")
_POINTS = 60
# Surrogates that share a clock and quotas differ little, so their range alone is too strict.
_TOLERANCE, _LEAST_MARGIN = 0.1, 0.005


def check_surrogates(
    history: History,
    synthetic: History | Iterable[History],
    *,
    window: DurationLike | None = None,
    transmission: float = TRANSMISSION,
    recovery: float = RECOVERY,
    executor: Executor | None = None,
) -> Check:
    """Set one or many synthetic histories, from any source, beside the real one.

    The statistics and the keywords are those of `temporal_statistics`. A statistic agrees if the
    data's is within the range of the synthetic ones, or within 10% of it.
    """
    measure = partial(temporal_statistics, transmission=transmission, recovery=recovery)
    observed = measure(history, window=window)
    others = [synthetic] if isinstance(synthetic, History) else synthetic
    jobs = ((other, window or _same_window(history, other)) for other in others)
    work = partial(_measured, measure)
    measured = list(run_each(work, jobs, executor, ahead=None if executor else core_count()))
    if not measured:
        raise InputError("there is no synthetic history to check")
    levels, distances, axes = {}, {}, {}
    for field, name, is_time in _SAMPLES:
        real = getattr(observed, field)
        drawn = [sample for each in measured if len(sample := getattr(each, field))]
        if len(real) and drawn:
            levels[name] = _levels(np.concatenate([real, *drawn]))
            distances[name] = float(np.mean([_distance(real, sample) for sample in drawn]))
            axes[name] = f"{name}, in seconds" if is_time and is_calendar(history.times) else name
    summaries = [_summary(each, levels) for each in measured]
    table, curves = compared(_summary(observed, levels), summaries, axes, _agrees)
    return Check(table, curves, len(measured), "synthetic", axes, distances)


def _measured(
    measure: partial[TemporalStatistics], job: tuple[History, DurationLike | None]
) -> TemporalStatistics:
    return measure(job[0], window=job[1])


def _same_window(history: History, other: History) -> DurationLike | None:
    """The real history's default window, if the other's times are of the same sort."""
    if not isinstance(other, History):
        raise InputError("each synthetic history must be a History; read a file with `read` first")
    width, times = usual_window(history), history.times
    if width is None or times.dtype != other.times.dtype:
        return None
    if is_dated(times):
        durations = np.array([round(width)], times.dtype.str.replace("M", "m"))
        duration: np.timedelta64 = durations[0]
        return duration
    return width if is_calendar(times) == is_calendar(other.times) else None


def _summary(statistics: TemporalStatistics, levels: dict[str, Floats]) -> Summary:
    summary = Summary({}, {})
    for field, name, _ in _SAMPLES:
        if name in levels and len(sample := getattr(statistics, field)):
            summary.statistics[f"{name}, mean"] = float(sample.mean())
            summary.curves[name] = shares_at_least(sample, levels[name])
    numbers = ((name, getattr(statistics, name)) for name in _NUMBERS)
    summary.statistics.update((name, value) for name, value in numbers if not math.isnan(value))
    return summary


def _agrees(value: float, simulated: Floats) -> bool:
    margin = max(_TOLERANCE * abs(value), _LEAST_MARGIN)
    return bool(simulated.min() - margin <= value <= simulated.max() + margin)


def _levels(values: Floats) -> Floats:
    """Values at which to draw a tail: evenly through the bulk, and ever closer to the largest."""
    shares = np.append(np.linspace(0, 1, _POINTS), 1 - np.geomspace(1 / len(values), 1, _POINTS))
    return np.unique(np.quantile(values, shares, method="nearest")).astype(np.float64)


def _distance(first: Floats, second: Floats) -> float:
    """The Kolmogorov-Smirnov distance: the largest gap between two samples' distributions."""
    values = np.unique(np.append(first, second))
    one, other = (shares_at_least(sample, values)[1] for sample in (first, second))
    return float(np.abs(one - other).max())
