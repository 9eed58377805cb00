"""Times and durations: as users type them, as they are shown, and as integer stamps.

Models and archives work on the stamps of a `TimeGrid`.
"""

import datetime as dt
import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError

type Times = NDArray[Any]
type TimeLike = str | int | float | dt.date | np.datetime64 | np.number[Any]
type DurationLike = str | int | float | dt.timedelta | np.timedelta64 | np.number[Any]

FOREVER = math.inf

_SECONDS = {
    "ns": Fraction(1, 10**9),
    "us": Fraction(1, 10**6),
    "ms": Fraction(1, 10**3),
    "s": Fraction(1),
    "m": Fraction(60),
    "min": Fraction(60),
    "h": Fraction(3600),
    "d": Fraction(86400),
    "w": Fraction(7 * 86400),
}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*(ns|us|ms|min|[smhdw])\s*", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_ZONE = re.compile(r"(.*[T ][\d:.]+?)\s*(?:Z|([+-])(\d\d):?(\d\d)?)")
# Plain numbers this large are taken as Unix times. Each bound, in its own unit, falls in 1973.
_UNIX_UNITS = (("ns", 10**17), ("us", 10**14), ("ms", 10**11), ("s", 10**8))
_MOST_DECIMALS = 15
_LARGEST_FLOAT = Fraction(1e308)


def is_dated(times: Times) -> bool:
    """Whether these are dates or datetimes, not plain numbers."""
    return times.dtype.kind == "M"


def from_series(column: pl.Series) -> tuple[Times, bool]:
    """A column without nulls as int64, float64 or datetime64, and whether it had a time zone."""
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        return column.to_numpy(), getattr(column.dtype, "time_zone", None) is not None
    if column.dtype.is_integer() or column.is_empty():
        whole = column.cast(pl.Int64, strict=False)
        if whole.has_nulls():
            raise InputError(f"the time {column[whole.is_null().arg_max() or 0]} is too large")
        return whole.to_numpy(), False
    if not column.dtype.is_numeric():
        raise InputError(f"times must be numbers, dates or datetimes, not {column.dtype}")
    values = column.cast(pl.Float64).to_numpy() + 0.0  # The sum turns -0.0 into 0.0.
    if not np.isfinite(values).all():
        raise InputError(f"the time {values[~np.isfinite(values)][0]} is not a finite number")
    return values, False


def to_series(times: Times, zoned: bool = False, name: str = "time") -> pl.Series:
    """Times as a Polars column."""
    if is_dated(times) and _unit(times) not in ("D", "ms", "us", "ns"):
        times = times.astype("datetime64[ms]")
    column = pl.Series(name, times)
    return column.dt.replace_time_zone("UTC") if zoned else column


def format_time(time: Any, zoned: bool = False) -> int | float | str:
    """A time for output and JSON: a number, or ISO 8601 text without needless zeros."""
    if not isinstance(time, np.datetime64):
        number: int | float = np.asarray(time).item()
        return number
    text = str(time)
    if "." in text:
        text = text.rstrip("0").rstrip(".")
    return text + "Z" if zoned else text


def format_duration(duration: Any) -> int | float | str:
    """A duration in the form that `parse_duration` reads: a number, "20s" or "forever"."""
    if not isinstance(duration, np.timedelta64):
        return "forever" if duration == FOREVER else format_time(duration)
    seconds = _seconds(duration)
    name = next(
        name for name in ("d", "h", "m", "s", "ms", "us", "ns") if not seconds % _SECONDS[name]
    )
    return f"{seconds / _SECONDS[name]}{name}"


def unit_seconds(times: Times) -> Fraction:
    """The seconds in one unit of these times. Plain numbers are seconds, or finer Unix times."""
    if is_dated(times):
        return _SECONDS[_unit(times).lower()]
    return _SECONDS[_unix_unit(times) or "s"]


def is_calendar(times: Times) -> bool:
    """Whether these times can be told as dates: they are dates, or look like Unix times."""
    return is_dated(times) or _unix_unit(times) is not None


def parse_time(value: TimeLike, times: Times, *, last: bool = False) -> Any:
    """A user's time, as a scalar of the same type as `times`.

    A date names a whole day (and "1999-06" a month). The result is the first time of this type at
    or after its beginning, or with `last` the last one at or before its end.
    """
    number = _number(value)
    if number is None or (is_dated(times) and isinstance(value, str)):
        if not is_calendar(times):
            raise InputError(f"this history's times are plain numbers, and {value!r} is not one")
        seconds, until = _calendar_seconds(value)
        number = seconds / unit_seconds(times)
        if last and until is not None:
            return _just_before(until / unit_seconds(times), times)
    elif is_dated(times):
        raise InputError(f"this history's times are dates; write {value} like 2024-03-01")
    return _scalar(number, times, down=last)


def steps_before(times: Times, value: TimeLike) -> int:
    """How many of these rising times lie before a user's time."""
    return int(np.searchsorted(times, parse_time(value, times), side="left"))


def steps_until(times: Times, value: TimeLike) -> int:
    """How many of these rising times lie at or before a user's time, or within its day."""
    return int(np.searchsorted(times, parse_time(value, times, last=True), side="right"))


def parse_duration(value: DurationLike, times: Times) -> Any:
    """A positive duration ("15m", "1h30m", a number, "forever") that can be added to `times`."""
    if str(value).strip().lower() in ("forever", "inf"):
        return FOREVER
    amount = _number(value)
    if amount is None:
        amount = _seconds(value) / unit_seconds(times)
    elif is_dated(times):
        raise InputError(f"this history's times are dates, so {value} needs a unit, as in {value}d")
    if not 0 < amount < 2**62:
        raise InputError(f"a duration must be positive and fit these times, unlike {value}")
    if times.dtype.kind == "f":
        return float(amount)
    if amount.denominator != 1:
        raise InputError(f"{value} is not a whole number of this history's unit of time")
    return np.array(int(amount), f"m8[{_unit(times)}]")[()] if is_dated(times) else int(amount)


def shifted(times: Times, duration: Any) -> Times:
    """Times plus a finite duration. Decimals add as they are written: 0.1 + 0.2 is 0.3."""
    later: Times = times + duration
    if times.dtype.kind != "f":
        return later
    decimals = decimal_places(np.append(times, duration))
    return later if decimals is None else np.round(later, decimals)


def decimal_places(values: Floats) -> int | None:
    """The fewest decimal places that write every value exactly."""
    largest = float(np.abs(values).max(initial=0))
    for decimals in range(_MOST_DECIMALS + 1):
        scale = 10.0**decimals
        if largest * scale >= 2**52:
            break
        if all((np.rint(part * scale) / scale == part).all() for part in (values[:100], values)):
            return decimals
    return None


def _unit(times: Any) -> str:
    return np.datetime_data(times.dtype)[0]


def _unix_unit(times: Times) -> str | None:
    earliest = times[0] if len(times) else 0
    return next((name for name, least in _UNIX_UNITS if earliest >= least), None)


def _number(value: object) -> Fraction | None:
    text = str(value).strip()
    plain = isinstance(value, str | int | float | np.number) and _NUMBER.fullmatch(text)
    return Fraction(text) if plain else None


def _seconds(duration: object) -> Fraction:
    if isinstance(duration, dt.timedelta):
        duration = np.timedelta64(duration)
    if isinstance(duration, np.timedelta64) and _unit(duration) not in ("Y", "M", "generic"):
        return int(duration.astype(np.int64)) * _SECONDS[_unit(duration).lower()]
    text = str(duration).strip()
    if not text or _AMOUNT.sub("", text) or re.search(r"\dM\b", text):
        raise InputError(
            f"cannot read {text!r} as a duration; write it like 20s, 15m, 6h, 1d or 2w"
        )
    parts = (Fraction(amount) * _SECONDS[unit.lower()] for amount, unit in _AMOUNT.findall(text))
    return sum(parts, Fraction(0))


def _calendar_seconds(value: object) -> tuple[Fraction, Fraction | None]:
    """Unix seconds at a moment; or at the start of a day, month or year and of the next one."""
    text, offset = str(value).strip(), 0
    if zoned := _ZONE.fullmatch(text):
        text, sign, hours, minutes = zoned.groups("0")
        offset = (int(hours) * 3600 + int(minutes) * 60) * (-1 if sign == "-" else 1)
    try:
        if not re.fullmatch(r"\d{4}(-[\d:.T -]*\d)?", text):
            raise ValueError(text)
        moment = np.datetime64(text)
        if _unit(moment) not in ("Y", "M", "D"):
            return int(moment.astype(np.int64)) * _SECONDS[_unit(moment)] - offset, None
    except ValueError, KeyError:
        examples = "2024-03-01 or 2024-03-01T12:00:00"
        raise InputError(f"cannot read {value!r} as a time; write it like {examples}") from None
    following = moment + np.array(1, f"m8[{_unit(moment)}]")
    first, after = np.array([moment, following]).astype("datetime64[s]").view(np.int64).tolist()
    return Fraction(first), Fraction(after)


def _just_before(number: Fraction, times: Times) -> Any:
    if times.dtype.kind == "f":
        return np.nextafter(float(number), -np.inf)
    return _scalar(Fraction(math.ceil(number) - 1), times, down=True)


def _scalar(number: Fraction, times: Times, *, down: bool) -> Any:
    if times.dtype.kind == "f":
        return np.float64(max(-_LARGEST_FLOAT, min(number, _LARGEST_FLOAT)))
    whole = math.floor(number) if down else math.ceil(number)
    return np.array([max(1 - 2**63, min(whole, 2**63 - 1))]).view(times.dtype)[0]


@dataclass(frozen=True)
class TimeGrid:
    """A lossless, rising map between times and int64 stamps.

    A time is ``phase + stamp * spacing`` ticks. A tick is one unit of an integer or a datetime, or
    ``10 ** -decimals`` of a float. Floats with no short decimal form are numbered by their bit
    patterns, which keeps their order but not their distances.
    """

    dtype: str = "int64"
    decimals: int | None = None
    spacing: int = 1
    phase: int = 0

    @classmethod
    def of(cls, times: Times, *, coarsest: bool = True) -> TimeGrid:
        """The coarsest grid that holds these times. Without `coarsest`, its spacing is one tick."""
        fine = cls(str(times.dtype), decimal_places(times) if times.dtype.kind == "f" else None)
        ticks = fine._ticks(times)
        if not coarsest or len(ticks) < 2 or int(ticks.max()) - int(ticks.min()) >= 2**63:
            return fine
        gaps = np.diff(ticks)
        spacing = 1 if np.gcd.reduce(gaps[:1000]) == 1 else max(int(np.gcd.reduce(gaps)), 1)
        return cls(fine.dtype, fine.decimals, spacing, int(ticks[0]) % spacing)

    @property
    def is_linear(self) -> bool:
        """Whether equal gaps between stamps are equal durations."""
        return self.dtype != "float64" or self.decimals is not None

    def stamps(self, times: Times) -> Ints:
        """The stamp of each time. A time off the grid is an error."""
        ticks = self._ticks(times.astype(self.dtype, copy=False))
        # To subtract the phase first would overflow near the least integer.
        stamps = ticks // self.spacing - self.phase // self.spacing
        off_grid = self.times(stamps) != times
        if off_grid.any():
            time = format_time(times[off_grid][0])
            raise InputError(f"the time {time} is finer than the times before it")
        return stamps

    def times(self, stamps: Ints) -> Times:
        """The time of each stamp."""
        ticks = stamps * self.spacing + self.phase
        if self.decimals is not None:
            return ticks / 10.0**self.decimals
        return (ticks if self.is_linear else _flip_negatives(ticks)).view(self.dtype)

    def duration(self, stamps: int = 1) -> Any:
        """The length of so many stamps of a linear grid, as `parse_duration` would give it."""
        first, last = TimeGrid(self.dtype, self.decimals, self.spacing).times(np.array([0, stamps]))
        return last - first if isinstance(last, np.datetime64) else last.item()

    def _ticks(self, times: Times) -> Ints:
        if self.decimals is not None:
            ticks: Ints = np.rint(times * 10.0**self.decimals).astype(np.int64)
            return ticks
        return times.view(np.int64) if self.is_linear else _flip_negatives(times.view(np.int64))


def _flip_negatives(bits: Ints) -> Ints:
    """Make the bits of floats rise with their values, or undo that."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
