"""Times of day: alone, as seconds since midnight, or joined to a column of dates."""

import polars as pl

from nechain.formats.source import RowPlaces

# Time formats. CLOCK refuses rows that seem to run past midnight, and SAME_DAY does not.
CLOCK, SAME_DAY = "clock", "same_day"
# Begins the format of a count of days with a time of day. Any pattern of its digits follows.
DAY_COUNT = "day_count"
CLOCK_LIKE = r"^\s*[0-9]{1,2}:[0-9]{2}"
CLOCK_ONLY = r"^\s*([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9])(\.[0-9]+)?)?\s*([AaPp][Mm])?\s*$"
# Times of day without colons, by their number of digits.
_DIGIT_PATTERNS = {2: "%H", 4: "%H%M", 6: "%H%M%S"}
_MIDNIGHT = r"[T ]00:00(:00(\.0+)?)?$"
_DAY = 24 * 3600


def clock_text(cells: pl.Series) -> pl.Series:
    """Times of day as text, whatever their type."""
    if isinstance(cells.dtype, pl.Duration):
        cells = cells.dt.total_nanoseconds().cast(pl.Time, strict=False)
    return cells.dt.to_string("%H:%M:%S%.f") if cells.dtype == pl.Time else cells.cast(pl.String)


def date_text(cells: pl.Series) -> pl.Series:
    """Dates as text, without the midnight that data frames and spreadsheets add to them."""
    return cells.cast(pl.String).str.replace(_MIDNIGHT, "")


def digit_pattern(clocks: pl.Series) -> str | None:
    """The pattern of times of day that are written as 23, 2359 or 235959, if these are."""
    text = clock_text(clocks).drop_nulls()
    if text.is_empty() or not text.str.contains(r"^[0-9]{1,6}$").all():
        return None
    digits = text.str.len_bytes().to_numpy().max()
    return _DIGIT_PATTERNS[digits + digits % 2]


def joined(dates: pl.Series, clocks: pl.Series, time_format: str | None) -> pl.Series:
    """Each date with its time of day, which gets back the leading zeros that the format needs."""
    text = clock_text(clocks)
    for digits, pattern in _DIGIT_PATTERNS.items():
        if (time_format or "").endswith(f" {pattern}"):
            text = text.str.zfill(digits)
    return date_text(dates) + " " + text


def since_day_zero(
    days: pl.Series, clocks: pl.Series, time_format: str, rows: RowPlaces
) -> pl.Series:
    """Seconds, from a column that counts days and one of times of day."""
    text = clock_text(clocks)
    if digits := len(time_format.removeprefix(DAY_COUNT).strip()):
        text = text.str.zfill(digits).str.pad_end(6, "0")
        text = text.str.replace(r"^(..)(..)(..)$", "$1:$2:$3")
    seconds, counts = as_seconds(text, SAME_DAY, rows), days.cast(pl.Int64, strict=False)
    is_clock = seconds.is_between(0, _DAY).fill_null(False)
    rows.refuse(~is_clock & clocks.is_not_null(), "{} is not a time of day", clocks)
    rows.refuse(counts.is_null() & days.is_not_null(), "the day {} is not a whole number", days)
    return counts * _DAY + seconds


def as_seconds(cells: pl.Series, time_format: str | None, rows: RowPlaces) -> pl.Series:
    """Seconds since midnight, with null for a cell that is no time of day."""
    parts = clock_text(cells).str.extract_groups(CLOCK_ONLY).struct.unnest()
    hour, minute, second = (parts.to_series(place).cast(pl.Int64) for place in range(3))
    fraction, half = parts.to_series(3), parts.to_series(4).str.to_lowercase()
    hour = (hour % 12 + 12 * (half == "pm").cast(pl.Int64)).fill_null(hour)
    seconds = 3600 * hour + 60 * minute + second.fill_null(0)
    if fraction.is_not_null().any():
        seconds = (seconds.cast(pl.String) + fraction.fill_null("")).cast(pl.Float64)
    gaps = seconds.diff()
    if time_format != SAME_DAY and ((gaps < 0) == (gaps < -_DAY / 2)).all():
        cause = (
            "the time {} may be on the day after the row above; add a column of dates, "
            f"or give --time-format {SAME_DAY}"
        )
        rows.refuse(gaps < 0, cause, clock_text(cells))
    return seconds.alias(cells.name)
