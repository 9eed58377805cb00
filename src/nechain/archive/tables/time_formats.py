"""How a table writes its times, so that their text need not be stored."""

import re
from typing import Annotated

import msgspec
import numpy as np
import polars as pl

from nechain.archive.coders.structs import Part
from nechain.archive.container import damaged
from nechain.history.times import Times, is_dated, to_series

# Each of these directives has one meaning, whichever library prints it.
_PATTERN = r"^(shortest|whole|ticks|\.1?[0-9]f|([^%]|%-?[mdHMS]|%[Yy]|%[369]f){1,60})\Z"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?([^%]*))?")
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_DAY_MINUTES = 24 * 60
_CALENDAR = np.array(["0001-01-02", "9999-12-30"], "datetime64[D]")


class TimeFormat(Part, frozen=True):
    """A pattern, applied after adding a zone's offset to the time."""

    pattern: Annotated[str, msgspec.Meta(pattern=_PATTERN)] = "ticks"
    offset_minutes: Annotated[int, msgspec.Meta(gt=-_DAY_MINUTES, lt=_DAY_MINUTES)] = 0


def formatted(times: Times, style: TimeFormat) -> pl.Series:
    """Times as text. `ticks` is the whole number of a time's own units."""
    pattern = style.pattern
    if times.dtype.kind == "f":
        return pl.Series(_decimals(times.tolist(), pattern), dtype=pl.String)
    if not is_dated(times) or pattern == "ticks":
        return pl.Series(times.view(np.int64)).cast(pl.String)
    days = times.astype(_CALENDAR.dtype)
    if not ((days >= _CALENDAR[0]) & (days <= _CALENDAR[1])).all():
        return pl.Series(times.view(np.int64)).cast(pl.String)
    moments = to_series(times + np.timedelta64(style.offset_minutes, "m"))
    try:
        return moments.dt.to_string(pattern)
    except pl.exceptions.PolarsError:
        raise damaged("its times cannot be written as it says") from None


def best_format(times: Times, cells: pl.Series, time_format: str | None) -> TimeFormat:
    """The format that reproduces the most of these cells from their times."""
    first = cells.drop_nulls().first()
    candidates = [TimeFormat(), *_candidates(times, str(first), time_format)]
    return max(candidates, key=lambda style: (formatted(times, style) == cells).sum())


def _decimals(values: list[float], pattern: str) -> list[str]:
    if re.fullmatch(r"\.\d+f", pattern):
        return [format(value, pattern) for value in values]
    shortest = map(repr, values)
    return [text.removesuffix(".0") for text in shortest] if pattern == "whole" else list(shortest)


def _candidates(times: Times, cell: str, time_format: str | None) -> list[TimeFormat]:
    if times.dtype.kind == "f":
        places = min(len(cell.partition(".")[2]), 19)
        return [TimeFormat(pattern) for pattern in ("shortest", "whole", f".{places}f")]
    patterns, minutes = [], 0
    if is_dated(times) and (shape := _ISO.fullmatch(cell)):
        divider, seconds, _, zone = shape.groups("")
        clock = f"{divider}%H:%M{':%S' if seconds else ''}" if divider else ""
        patterns = [f"%Y-%m-%d{clock}{part}{zone}" for part in ("", ".%3f", ".%6f", ".%9f")]
        if offset := _OFFSET.search(zone):
            sign, hours, rest = offset.groups("0")
            minutes = int(f"{sign}1") * ((60 * int(hours) + int(rest)) % _DAY_MINUTES)
    elif is_dated(times) and "%" in (time_format or ""):
        padded = str(time_format).replace("%.f", "")
        patterns = [padded, re.sub("%([mdH])", r"%-\1", padded)]
    return [TimeFormat(pattern, minutes) for pattern in patterns if re.match(_PATTERN, pattern)]
