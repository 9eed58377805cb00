"""The daily and weekly rhythm: the rate of events by hour of the day and by day of the week.

As in a classical seasonal decomposition, the trend is the mean rate over one cycle round each
slot, and a slot's factor is its events over what the trend expects. Each cycle is predicted from
the factors of the cycles before it, so the saving in Poisson code length is prequential.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from nechain.history.history import History
from nechain.history.times import is_calendar, unit_seconds
from nechain.inference.explanation.attribution import block_means, is_significant
from nechain.models.relational.sequence import EventSequence
from nechain.support.arrays import Floats

RHYTHM = "rhythm"
_HOUR, _DAY = 3600, 86_400
# A factor is shrunk towards 1 by so many events.
_PRIOR_EVENTS = 2.0
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")


class Cycle(NamedTuple):
    """A cycle of equal slots, named from the one that holds time 0."""

    name: str
    slot_seconds: int
    slot_names: Sequence[str]


@dataclass(frozen=True)
class Seasonality:
    """The factors of one cycle, and the bits that they save an event in each block of time."""

    cycle: Cycle
    factors: Floats
    log_errors: Floats
    savings: Floats


def find_rhythms(history: History, sequence: EventSequence) -> list[Seasonality]:
    """The cycles whose factors predict later events. Plain times are tried as seconds."""
    has_calendar = is_calendar(sequence.history_times)
    start = 0.0
    if has_calendar:
        first = sequence.history_times[:1]
        start = float(first.astype(np.float64)[0]) * float(unit_seconds(first))
    times = sequence.events["time"][sequence.interactions()]
    if sequence.structure.lasting:
        times = times[times > 0]  # These ties were there already, and formed at unknown times.
    hours = [f"{hour:02}:00" if has_calendar else f"hour {hour}" for hour in range(24)]
    days = _WEEKDAYS if has_calendar else [f"day {day}" for day in range(7)]
    exposure = _Exposure(sequence.step_times, are_snapshots=history.kind == "snapshots")
    cycles = (Cycle("daily", _HOUR, hours), Cycle("weekly", _DAY, days))
    found = (_seasonality(cycle, times, start, exposure) for cycle in cycles)
    return [rhythm for rhythm in found if rhythm and is_significant(rhythm.savings)]


class _Exposure:
    """Counts the times at which an event could have been recorded: snapshots, or a grid's."""

    def __init__(self, step_times: Floats, *, are_snapshots: bool) -> None:
        self._snapshots = step_times if are_snapshots else None
        self._spacing = max(int(np.gcd.reduce(step_times.round().astype(np.int64))), 1)
        self.end = float(step_times[-1]) + self._spacing / 2

    def before(self, times: Floats) -> Floats:
        if self._snapshots is not None:
            return np.searchsorted(self._snapshots, times).astype(np.float64)
        return np.ceil(np.clip(times, 0, self.end) / self._spacing)


def _seasonality(
    cycle: Cycle, times: Floats, start: float, exposure: _Exposure
) -> Seasonality | None:
    slots, slot = len(cycle.slot_names), cycle.slot_seconds
    period, lead = slots * slot, start % slot
    if exposure.end < period + 2 * slot or not len(times):
        return None
    # Only cycles with events are listed, so that one far date costs nothing.
    cycles = np.unique((times + lead) // period)
    opens = cycles[:, None] * period + np.arange(slots) * slot - lead
    window = np.clip(opens + (slot - period) / 2, 0, exposure.end - period)

    def within(first: Floats, length: int) -> tuple[Floats, Floats]:
        events = np.searchsorted(times, first + length) - np.searchsorted(times, first)
        return events.astype(np.float64), exposure.before(first + length) - exposure.before(first)

    (counts, chances), (nearby, nearby_chances) = within(opens, slot), within(window, period)
    expected = chances * nearby / np.maximum(nearby_chances, 1)
    # Row c has the factors from the cycles up to c.
    factors = (counts.cumsum(0) + _PRIOR_EVENTS) / (expected.cumsum(0) + _PRIOR_EVENTS)
    nats = xlogy(counts[1:], factors[:-1]) - expected[1:] * (factors[:-1] - 1)
    savings = block_means(nats[chances[1:] > 0] / np.log(2) / max(counts[1:].sum(), 1))

    fitted = expected * factors[-1]
    is_seen = fitted > 0
    dispersion = max(((counts - fitted)[is_seen] ** 2 / fitted[is_seen]).mean(), 1.0)
    errors = np.sqrt(dispersion / (counts.sum(0) + _PRIOR_EVENTS))
    shift = int(start // slot % slots)
    final = np.where(chances.any(axis=0), factors[-1], np.nan)
    return Seasonality(cycle, np.roll(final, shift), np.roll(errors, shift), savings)
