"""A history's times as people read them: Unix times become dates."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from nechain.history.history import History
from nechain.history.times import Times, is_calendar, is_dated, unit_seconds

_DAY = 86_400
_YEAR_10000 = 253_402_300_800
_UNITS = (
    ("year", 365.25 * _DAY),
    ("day", _DAY),
    ("hour", 3600),
    ("minute", 60),
    ("second", 1),
    ("millisecond", 1e-3),
    ("microsecond", 1e-6),
    ("nanosecond", 1e-9),
)


@dataclass(frozen=True)
class Calendar:
    """How to show times. Without `seconds`, they are plain numbers in an unknown unit."""

    # The seconds in one unit of the times.
    seconds: Fraction | None = None
    # The finest NumPy unit that is shown.
    precision: str = "s"
    is_utc: bool = False

    @classmethod
    def of(cls, history: History) -> Calendar:
        """The calendar that suits a history."""
        times = history.times
        if not is_calendar(times):
            return cls()
        seconds = unit_seconds(times)
        if not is_dated(times) and float(times[-1]) * seconds >= _YEAR_10000:
            return cls()
        moments = cls(seconds).positions(times)
        is_brief = moments[-1] - moments[0] < np.timedelta64(10, "m")
        units = ("D", "m", "s", "ms", "us") if is_brief else ("D", "m", "s")
        exact = (unit for unit in units if (moments.astype(f"M8[{unit}]") == moments).all())
        return cls(seconds, next(exact, units[-1]), history.zoned or not is_dated(times))

    @property
    def axis_label(self) -> str:
        """What a time axis measures."""
        if self.seconds is None:
            return "time, in the data's own unit"
        return "date (UTC)" if self.is_utc else "date"

    def positions(self, times: Any) -> Times:
        """Times as datetimes or floats, for an axis."""
        times = np.asarray(times)
        if self.seconds is None:
            floats: Times = times.astype(np.float64)
            return floats
        if not is_dated(times):
            times = np.rint(times * float(self.seconds * 10**6)).astype(np.int64)
        moments: Times = times.astype("M8[us]")
        return moments

    def moment(self, time: Any) -> str:
        """One time, such as "2004-05-12 13:05"."""
        if self.seconds is None:
            return str(time) if isinstance(time, int | np.integer) else f"{time:.10g}"
        return str(self.positions(time).astype(f"M8[{self.precision}]")).replace("T", " ")

    def period(self, start: Any, end: Any) -> str:
        """From one time to another, without saying the day twice."""
        first, last = self.moment(start), self.moment(end)
        if first == last:
            return first if self.seconds else f"time {first}"
        day, _, clock = last.partition(" ")
        return f"{first} to {clock if clock and first.startswith(day) else last}"

    def rough_period(self, start: Any, end: Any) -> str:
        """The same, but in whole days if it lasts over a week."""
        first, last = self.positions([start, end])
        if self.seconds and last - first > np.timedelta64(7, "D"):
            return replace(self, precision="D").period(start, end)
        return self.period(start, end) + " UTC" * self.is_utc

    def length(self, start: Any, end: Any) -> str:
        """The time from one moment to another, such as "3.5 days"."""
        first, last = self.positions([start, end])
        return self.duration((last - first) / (np.timedelta64(1, "s") if self.seconds else 1))

    def duration(self, amount: float) -> str:
        """So many seconds, or so many of the unknown unit, in words."""
        if self.seconds is None:
            return _amount(amount, "time unit")
        name, size = next((unit for unit in _UNITS if amount >= unit[1]), _UNITS[-1])
        return _amount(amount / size, name)


def _amount(amount: float, unit: str) -> str:
    text = f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"
    return f"{text} {unit}{'' if text == '1' else 's'}"
