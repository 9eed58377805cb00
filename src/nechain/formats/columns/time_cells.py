"""Columns of times: whole numbers, decimals, dates or times of day. Dates with zones become UTC."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from nechain.formats.columns.cells import NUMBER, as_numbers, refuse_grouped_digits
from nechain.formats.columns.clocks import CLOCK, CLOCK_ONLY, SAME_DAY, as_seconds, clock_text
from nechain.formats.source import RowPlaces
from nechain.history.node_attributes import MISSING
from nechain.support.errors import InputError
from nechain.support.wording import first_line, quoted

type _Unit = Literal["ns", "us"]

NUMBERS, ISO = "number", "iso"
UNIX_TIMES_FROM = 1e8
_UNIX_UNITS: dict[str, int] = {"unix": 10**6, "unix_ms": 10**3, "unix_us": 1, "unix_ns": 1}
_ISO_START = r"[0-9]{4}-[0-9]{2}(-[0-9]{2}|$)"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_START = (
    rf"{_ISO_START}|[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{2}}([0-9]{{2}})?([ T,]|$)"
    r"|[0-9]{8}(T[0-9]{4}| [0-9]{1,2}:)"
    rf"|[0-9]{{4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}([ T]|$)"
    rf"|[0-9]{{1,2}}[ -]{_MONTH_NAME}[ -][0-9]{{2}}|{_MONTH_NAME} [0-9]{{1,2}},? [0-9]{{4}}"
)
DATE_LIKE = rf"^\s*({_DATE_START})"
TIME_LIKE = rf"{DATE_LIKE}|{CLOCK_ONLY}|^\s*({NUMBER}|-?[0-9]+,[0-9]+)\s*$"
_ZONE = r"[T ].*(Z|[+-][0-9]{2}(:?[0-9]{2})?)$"
_DATES = (
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"),
    *("%m-%d-%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%Y%m%d"),
)
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_ISO_FORMATS = tuple(
    f"%Y-%m-%d{divider}{clock}" for clock in ("%H:%M:%S%.f", "%H:%M") for divider in "T "
)
_COMPACT_FORMATS = ("%Y%m%dT%H%M%S%.f%#z", "%Y%m%dT%H%M%S%.f")
_FLOAT_DIGITS = 15
# Databases write the last date that they can hold for a spell that has not ended.
_YEAR_9999 = r"^\s*(9999[-/.][0-9]+[-/.]|99991231|([0-9]{1,2}[-/.]){2}9999)"
# The whole years that 64 bits of nanoseconds can hold.
_NANOSECOND_YEARS = (1678, 2261)
_NANOSECONDS = r"\.[0-9]{6}[0-9]*[1-9]"
_OPEN_BOUNDS = {"start": ("-inf", "-infinity"), "end": ("inf", "+inf", "infinity")}


def settle_format(cells: pl.Series, rows: RowPlaces) -> str | None:
    """The format of a column of text, from its values. None for a column that has a type."""
    if cells.dtype != pl.String or cells.null_count() == len(cells):
        return None
    index = cells.is_not_null().arg_max() or 0
    first = cells[index].strip()
    if re.match(_ISO_START, first) and not first.upper().endswith("M"):
        return ISO
    if re.match(CLOCK_ONLY, first):
        return CLOCK
    if not re.match(DATE_LIKE, first):
        return NUMBERS
    # The parser would take "24" for the year 24.
    patterns = [day + clock for day in _DATES for clock in _CLOCKS if re.search(r"\d{4}", first)]
    patterns += _COMPACT_FORMATS
    fitting = [p for p in patterns if _by_pattern(pl.Series([first]), p).null_count() == 0]
    if not fitting:
        raise rows.error(index, _unreadable(NUMBERS).replace("{}", quoted(first)))
    readings = {pattern: _by_pattern(cells, pattern) for pattern in fitting}
    best, *others = sorted(readings, key=lambda pattern: readings[pattern].null_count())
    for other in others:
        if readings[other].null_count() == readings[best].null_count():
            rows.refuse(
                readings[other] != readings[best],
                "the date {} is ambiguous, since either its day or its month may come first; "
                f"give --time-format '{best}' or --time-format '{other}'",
                cells,
            )
    return best


def as_times(cells: pl.Series, time_format: str | None, rows: RowPlaces) -> pl.Series:
    """Int64, Float64, Date or Datetime values, with null for an empty cell."""
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        cells = cells.cast(pl.String)
    if cells.dtype == pl.Time:
        return as_seconds(cells, time_format, rows)
    if cells.dtype.is_temporal() or cells.dtype == pl.Null:
        return _native(cells, rows)
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        raise InputError(f"{rows.name}: the column {quoted(cells.name)} does not hold times")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    time_format = time_format or settle_format(cells, rows) or NUMBERS
    if time_format == NUMBERS:
        times = _numbers(cells, rows)
    elif time_format in _UNIX_UNITS:
        times = _since_epoch(_numbers(cells, rows), time_format)
    elif time_format in (CLOCK, SAME_DAY):
        times = as_seconds(cells, time_format, rows)
    else:
        times = _dates(cells.cast(pl.String), time_format, rows)
    if times.null_count() > cells.null_count():
        rows.refuse(times.is_null() & cells.is_not_null(), _unreadable(time_format), cells)
    return times


def alike(columns: Sequence[pl.Series], name: str) -> list[pl.Series]:
    """Columns of times, all in the finest of their types."""
    filled = [column for column in columns if column.null_count() < len(column)]
    if len({column.dtype.is_temporal() for column in filled}) > 1:
        raise InputError(f"{name}: some times are dates and others are numbers")
    types = [column.dtype for column in filled]
    finest: pl.DataType = next(
        (dtype for dtype in (pl.Date(), pl.Float64()) if dtype in types), pl.Int64()
    )
    if clocks := [dtype for dtype in types if isinstance(dtype, pl.Datetime)]:
        if len({dtype.time_zone for dtype in clocks}) > 1:
            raise InputError(f"{name}: some times have a zone and others have none")
        finest = min(clocks, key=lambda dtype: ("ns", "us", "ms").index(dtype.time_unit))
        coarser = [column for column in filled if column.dtype != finest]
        if finest.time_unit == "ns" and any(_is_far(column).any() for column in coarser):
            raise InputError(f"{name}: {_too_far('a time')}")
    return [column.cast(finest) for column in columns]


def without_open_bounds(bounds: pl.Series, role: str, *, far_dates: bool = False) -> pl.Series:
    """Starts or ends, with null where R, SQL or a float says that there is none.

    With `far_dates`, an end in the year 9999 says so too.
    """
    if far_dates and role == "end" and not bounds.dtype.is_nested():
        is_far = clock_text(bounds).str.contains(_YEAR_9999)
        bounds = pl.select(pl.when(~is_far).then(bounds).alias(bounds.name)).to_series()
    if bounds.dtype == pl.String:
        is_open = bounds.str.to_lowercase().is_in((*MISSING, *_OPEN_BOUNDS[role]))
    elif bounds.dtype.is_float():
        is_open = bounds == float(_OPEN_BOUNDS[role][0])
    else:
        return bounds
    return bounds.set(is_open, None)


def next_after(times: pl.Series, direction: int = 1) -> pl.Series:
    """The next time after each (or with -1, before it), in the precision that these times have."""
    if times.dtype.is_float():
        return pl.Series(np.nextafter(times.to_numpy(), direction * np.inf), nan_to_null=True)
    ticks, step = times.to_physical(), 1
    if isinstance(times.dtype, pl.Datetime):
        second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[times.dtype.time_unit]
        step = second if (ticks % second == 0).all() else 1
    return (ticks + direction * step).cast(times.dtype)


def as_text(times: pl.Series) -> pl.Series:
    """Times as they are written to files: numbers in full, and dates in ISO 8601."""
    if isinstance(times.dtype, pl.Datetime):
        return times.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "Z" * bool(times.dtype.time_zone))
    return times.cast(pl.String)


def _unreadable(time_format: str) -> str:
    if "%" in time_format:
        return f"the time {{}} does not match the format '{time_format}'"
    return (
        "the time {} cannot be read; times are all numbers or all ISO 8601 dates, "
        "unless --time-format gives their pattern, such as '%d/%m/%y %H:%M'"
    )


def _native(cells: pl.Series, rows: RowPlaces) -> pl.Series:
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.convert_time_zone("UTC") if cells.dtype.time_zone else cells
    if cells.dtype in (pl.Date, pl.Null):
        return cells
    raise InputError(
        f"{rows.name}: the column {quoted(cells.name)} holds {cells.dtype}; "
        "times must be numbers or dates"
    )


def _numbers(cells: pl.Series, rows: RowPlaces) -> pl.Series:
    if cells.dtype == pl.String or cells.dtype.is_integer():
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count():
            return whole
    refuse_grouped_digits(cells, rows)
    numbers = as_numbers(cells)
    if not cells.dtype.is_float():
        _refuse_rounding(cells.cast(pl.String), numbers, rows)
    return numbers


def _refuse_rounding(cells: pl.Series, numbers: pl.Series, rows: RowPlaces) -> None:
    """Refuse distinct times that have more digits than a float can keep apart."""
    if not (cells.str.len_bytes() > _FLOAT_DIGITS).any():
        return
    exact = cells.cast(pl.Decimal(38, 12), strict=False)
    pairs = pl.DataFrame({"exact": exact, "number": numbers})
    merged = pairs.select(
        (pl.col("exact").drop_nulls().n_unique().over("number") > 1)
        & pl.col("number").is_not_null()
    )
    cause = "the time {} has more digits than a decimal can keep; use whole numbers of a finer unit"
    rows.refuse(merged.to_series(), cause, cells)


def _since_epoch(numbers: pl.Series, time_format: str) -> pl.Series:
    unit: _Unit = "ns" if time_format == "unix_ns" else "us"
    factor = _UNIX_UNITS[time_format]
    scaled = (
        (numbers * factor).round()
        if numbers.dtype.is_float()
        else numbers.cast(pl.Int128) * pl.Series([factor], dtype=pl.Int128)
    )
    return scaled.cast(pl.Int64, strict=False).cast(pl.Datetime(unit, "UTC"))


def _dates(cells: pl.Series, time_format: str, rows: RowPlaces) -> pl.Series:
    """In microseconds, or in nanoseconds if the cells have such digits and their years allow it."""

    def parsed(unit: _Unit) -> pl.Series:
        is_iso = time_format == ISO
        return _iso(cells, unit, rows) if is_iso else _by_pattern(cells, time_format, unit)

    times = parsed("us")
    if not cells.str.contains(r"\.[0-9]{7}").any():
        return times
    # The parser lets a year that nanoseconds cannot hold wrap round.
    if not (is_far := _is_far(times)).any():
        return parsed("ns")
    if cells.str.contains(_NANOSECONDS).any():
        rows.refuse(is_far, _too_far("the time {}"), cells)
    return times


def _is_far(times: pl.Series) -> pl.Series:
    return ~times.dt.year().is_between(*_NANOSECOND_YEARS)


def _too_far(subject: str) -> str:
    first, last = _NANOSECOND_YEARS
    return (
        f"{subject} lies outside the years {first} to {last}, which is all that times finer than "
        "a microsecond can span; mend it, or round the times to microseconds"
    )


def _by_pattern(cells: pl.Series, pattern: str, unit: _Unit = "us") -> pl.Series:
    if "%" not in pattern:
        names = ", ".join((NUMBERS, ISO, CLOCK, SAME_DAY, *_UNIX_UNITS))
        raise InputError(f"--time-format must be a pattern such as '%d/%m/%Y', or one of {names}")
    text = cells.str.strip_chars()
    # Python's strptime spells a fraction of a second differently.
    pattern = pattern.replace(".%f", "%.f")
    if not re.search(r"%-?[dejsFDcx+]", pattern):
        text, pattern = (
            (text + " 1", pattern + " %d")
            if re.search("%[mbB]", pattern)
            else (text + " 1 1", pattern + " %m %d")
        )
    if re.search("%[HI]", pattern) and "%M" not in pattern:
        text, pattern = text + " 0", pattern + " %M"
    try:
        if not re.search(r"%-?[HIkTRXsc+]", pattern):
            return text.str.to_date(pattern, strict=False)
        times = text.str.to_datetime(pattern, time_unit=unit, strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format cannot be used: {first_line(error)}") from None
    return times


def _iso(cells: pl.Series, unit: _Unit, rows: RowPlaces) -> pl.Series:
    text = cells.str.strip_chars()
    if not text.str.contains(":", literal=True).any():
        return text.str.replace(r"^(\d{4}-\d\d)$", "${1}-01").str.to_date("%F", strict=False)
    if text.str.contains(r" (UTC|GMT|[+-])|\]").any():
        # Java and Neo4j put the name of a zone after its offset.
        text = text.str.replace(r"(Z|[+-][0-9:]{4,5})\[[^\]]*\]$", "$1")
        text = text.str.replace(r" (UTC|GMT)$", "Z").str.replace(r" ([+-])", "$1")
    zoned = text.str.contains(_ZONE)
    if zoned.any():
        cause = "the time {} has no zone, though others have; give all a zone or none"
        rows.refuse(~zoned & text.str.contains(f"^{_ISO_START}"), cause, cells)
    patterns = [f"{p}%#z" for p in _ISO_FORMATS] if zoned.any() else [*_ISO_FORMATS, "%F"]

    def parsed(values: pl.Series, pattern: str) -> pl.Series:
        zone = "UTC" if "z" in pattern else None
        return values.str.to_datetime(pattern, time_unit=unit, time_zone=zone, strict=False)

    first = text.drop_nulls().head(1)
    patterns.sort(key=lambda pattern: parsed(first, pattern).null_count())
    times = parsed(text, patterns[0])
    for pattern in patterns[1:]:
        if times.null_count() > text.null_count():
            times = times.fill_null(parsed(text.set(times.is_not_null(), None), pattern))
    return times
