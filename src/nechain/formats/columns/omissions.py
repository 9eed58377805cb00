"""Columns that a reading must not leave out, since they change the times or the kind of event.

Where the meaning of such a column is certain it gets a role. Otherwise the table is refused, with
the option that settles it.
"""

import re
from itertools import pairwise

import polars as pl

from nechain.formats.columns import clocks
from nechain.formats.columns.cells import TRUTHS, as_numbers, can_be_text, sample_rows
from nechain.formats.columns.roles import (
    TIME_ROLES,
    as_option,
    called,
    is_unnamed,
    rival_times,
    words,
)
from nechain.formats.columns.time_cells import DATE_LIKE, UNIX_TIMES_FROM
from nechain.support.errors import InputError
from nechain.support.wording import quoted

_SAMPLE_ROWS, _ROWS_TAKEN_WHOLE = 200, 2000
_ROWS_TO_TRUST_ORDER = 20
_COMPACT_DATE = r"^(1[89]|2[01])[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$"
_DIGIT_CLOCK = r"^([01]?[0-9]|2[0-3])([0-5][0-9]){1,2}$"

_DATE_NAMES = ("date", "day", "week", "month", "year")
_DAY_COUNT_NAMES = ("day", "daynumber", "dayno", "studyday")
_HOUR_NAMES = ("hour", "hr", "hh", "hourofday")
_DIGIT_CLOCK_NAMES = ("hhmm", "hhmmss")
_CLOCK_NAMES = ("time", "clock", "timeofday", "tod", *_DIGIT_CLOCK_NAMES, *_HOUR_NAMES)
_CLOCK_PARTS = ("minute", "min", "second", "sec", "seconds", "secs")
_DURATION_WORDS = {"duration", "dur", "length", "elapsed"}
_TIME_WORDS = {"time", "timestamp", "ts", "t", "tv", "stamp"}
_SUBSECOND_WORDS = {
    *("ms", "msec", "msecs", "millis", "millisecond", "milliseconds", "subsec", "subsecond"),
    *("us", "usec", "usecs", "micros", "microsecond", "microseconds"),
    *("ns", "nsec", "nsecs", "nanos", "nanosec", "nanosecond", "nanoseconds"),
}
_ZONE_NAMES = ("tz", "timezone", "utcoffset", "tzoffset", "gmtoffset")
_END_WORDS = {"end", "stop", "finish"}
_STATE_NAMES = (
    *("event", "op", "operation", "action", "change", "state", "status"),
    *("active", "isactive", "present", "exists", "added", "connected", "up"),
)
_OUTCOME_NAMES = ("event", "status", "observed", "ended", "dissolved", "uncensored")


def with_whole_time(frame: pl.DataFrame, roles: dict[str, str]) -> dict[str, str]:
    """The roles, with a date and a time of day joined. Any other part of the time is refused."""
    forms = {cells.name: _form(cells) for cells in _unused(frame, roles)}
    if not forms and "start_date" not in roles:
        return roles
    time = roles.get("time") or roles["start"]
    form = _form(frame[time])
    pair = None
    if "start_date" in roles:
        # Beside whole moments, a start_date and an end_date only repeat their days.
        if form in ("datetime", "unix"):
            return {role: name for role, name in roles.items() if not role.endswith("_date")}
        if form != "clock" and not _is_digit_clock(frame[time]):
            raise _possible_clocks(roles)
    elif "clock" not in roles and (day := _with_day_number(frame, time, form, forms)):
        pair = day
    elif form == "date" and "clock" not in roles:
        pair = _with_clock(frame, time, forms)
    elif form in ("clock", "number"):
        pair = _with_date(frame, time, form, forms)
    if pair and "time" not in roles:
        if pair[1] != time or _form(frame[pair[0]]) != "date":
            raise _split_time(roles, *(name for name in pair if name != time))
        roles = roles | {"start_date": pair[0]}
    elif pair:
        roles = roles | dict(zip(("time", "clock"), pair, strict=True))
    for cells in _unused(frame, roles):
        if _changes_time(cells, forms[cells.name], frame, roles):
            raise _split_time(roles, cells.name)
    return roles


def compact_time_roles(frame: pl.DataFrame) -> dict[str, str]:
    """The roles of unnamed columns such as 20240101 and 230000, which pass for any numbers.

    A count of days is the time if an hour is all that stands beside it.
    """
    if [words(name) for name in rival_times(frame.columns)] == [("day",), ("hour",)]:
        return {"time": rival_times(frame.columns)[0]}
    for date, clock in pairwise(cells for cells in frame if is_unnamed(cells.name)):
        is_compact = can_be_text(date) and _sample(date).str.contains(_COMPACT_DATE).all()
        if is_compact and can_be_text(clock) and _may_be_digit_clock(clock):
            if not _is_digit_clock(clock):
                raise _possible_clock(date.name, clock.name, date.name)
            return {"time": date.name, "clock": clock.name}
    return {}


def refuse_hidden_events(frame: pl.DataFrame, roles: dict[str, str]) -> None:
    """Refuse contacts beside a column of 1 and -1, or 1 and 0, that seems to add and remove."""
    for cells in _unused(frame, roles):
        signs = {"1": True, "+1": True, "1.0": True, "-1": False, "-1.0": False}
        is_state = bool(called([cells.name], _STATE_NAMES))
        adds = _two_valued(cells, signs | TRUTHS if is_state else signs)
        if adds is not None and _removes_only_what_it_adds(frame, roles, adds):
            role = "increment" if (as_numbers(cells.cast(pl.String)) < 0).any() else "replace"
            raise InputError(
                f"the column {quoted(cells.name)} may say whether a row adds or removes its edge; "
                f"give --columns {role}={cells.name} if so, or --kind contacts if not"
            )


def refuse_hidden_censoring(frame: pl.DataFrame, roles: dict[str, str]) -> None:
    """Refuse spells beside a flag that may say which ends are real, in either sense."""
    for cells in _unused(frame, roles):
        name = "".join(words(cells.name))
        is_of_ends = "cens" in name and not name.startswith(("onset", "start", "left", "begin"))
        if (is_of_ends or name in _OUTCOME_NAMES) and _two_valued(cells, TRUTHS) is not None:
            raise InputError(
                f"the column {quoted(cells.name)} may say which spells were still going on at "
                f"their end; give --columns censored={cells.name} if 1 marks those, --columns "
                f"observed={cells.name} if 0 does, or --columns {as_option(frame.columns, roles)} "
                "to leave it out"
            )


def _unused(frame: pl.DataFrame, roles: dict[str, str]) -> list[pl.Series]:
    return [cells for cells in frame if cells.name not in roles.values() and can_be_text(cells)]


def _sample(cells: pl.Series) -> pl.Series:
    filled = cells.drop_nulls() if cells.has_nulls() else cells
    is_long = len(filled) > _ROWS_TAKEN_WHOLE
    return clocks.clock_text(sample_rows(filled, _SAMPLE_ROWS) if is_long else filled)


def _form(cells: pl.Series) -> str | None:
    """Which of date, datetime, clock, unix and number describes most of a column, if any."""
    if not can_be_text(cells) or _holds_days(cells):
        return None
    text = _sample(cells)
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        if not any(re.search("[0-9]", cell) for cell in text.drop_nulls().to_list()):
            return None
        if 2 * text.str.contains(DATE_LIKE).sum() > len(text):
            return "datetime" if clocks.date_text(text).str.contains("[:T][0-9]").any() else "date"
        if 2 * text.str.contains(clocks.CLOCK_LIKE).sum() > len(text):
            return "clock"
        if (numbers := as_numbers(text)).has_nulls():
            return None
    if re.match(_COMPACT_DATE, text[0]) and text.str.contains(_COMPACT_DATE).all():
        return "date"
    return "unix" if numbers.to_numpy().min() >= UNIX_TIMES_FROM else "number"


def _holds_days(cells: pl.Series) -> bool:
    """Whether a column has durations of a day or more, and so is no time of day."""
    return isinstance(cells.dtype, pl.Duration) and (cells.dt.total_days() != 0).any()


def _with_clock(
    frame: pl.DataFrame, date: str, forms: dict[str, str | None]
) -> tuple[str, str] | None:
    """A column of dates and the column with their times of day, if there is one."""
    following = dict(pairwise(frame.columns)).get(date)
    found = [
        name
        for name, form in forms.items()
        if (form == "clock" and _DURATION_WORDS.isdisjoint(words(name)))
        or (form == "number" and called(words(name)[-1:], _CLOCK_NAMES))
        or (form == "number" and called([name], _CLOCK_NAMES))
        or (name == following and is_unnamed(name) and _may_be_digit_clock(frame[name]))
    ]
    if not found:
        return None
    clock = next(iter(called(found, _CLOCK_NAMES)), following if following in found else found[0])
    is_beside = clock == following and is_unnamed(clock)
    belongs = is_beside or called([clock, *words(clock)[-1:]], _CLOCK_NAMES)
    if belongs and (forms[clock] == "clock" or _is_digit_clock(frame[clock])):
        return date, clock
    raise _possible_clock(date, clock, date)


def _with_date(
    frame: pl.DataFrame, time: str, form: str, forms: dict[str, str | None]
) -> tuple[str, str] | None:
    """The column of dates that goes with a time of day or a small number, if there is one."""
    dates = [name for name in forms if forms[name] == "date"]
    if form == "number":
        dates = [name for name in dates if is_unnamed(name) or {"date", "day"} & set(words(name))]
    dates = called(dates, _DATE_NAMES)[:1] or dates
    if len(dates) == 1 and (form == "clock" or _is_digit_clock(frame[time])):
        return dates[0], time
    if dates and (form == "clock" or not _runs_through(frame[time], frame[dates[0]])):
        raise _possible_clock(dates[0], time, time)
    return None


def _with_day_number(
    frame: pl.DataFrame, time: str, form: str | None, forms: dict[str, str | None]
) -> tuple[str, str] | None:
    """A column that counts days and one of times of day, if the time is either of those."""
    forms = forms | {time: form}
    days = [name for name in called(forms, _DAY_COUNT_NAMES) if forms[name] == "number"]
    # Beside a month or a year, a day is that of the month.
    if not days or "date" in forms.values() or called(forms, ("week", "month", "year")):
        return None
    for clock in called(forms, _CLOCK_NAMES):
        is_digits = forms[clock] == "number" and _is_digit_clock(frame[clock])
        if time in (days[0], clock) and (forms[clock] == "clock" or is_digits):
            return days[0], clock
        is_unsure = time == clock and forms[clock] == "number" and _may_be_digit_clock(frame[clock])
        if is_unsure and not _runs_through(frame[clock], frame[days[0]]):
            raise _possible_clock(days[0], clock, clock)
    return None


def _may_be_digit_clock(cells: pl.Series) -> bool:
    return _sample(cells).str.contains(_DIGIT_CLOCK).all()


def _is_digit_clock(cells: pl.Series) -> bool:
    """Whether its name or its leading zeros show that numbers are times of day, not seconds."""
    text = _sample(cells)
    if called([cells.name], _HOUR_NAMES):
        return text.str.contains(r"^([01]?[0-9]|2[0-3])$").all()
    is_padded = text.str.len_bytes().n_unique() == 1 and text.str.starts_with("0").any()
    is_named = bool(called([cells.name], _DIGIT_CLOCK_NAMES))
    return is_named or (is_padded and _may_be_digit_clock(cells))


def _runs_through(times: pl.Series, periods: pl.Series) -> bool:
    """Whether the times go on from each day or year to the next, and so do not need it."""
    in_order = periods.gather(as_numbers(times.cast(pl.String)).arg_sort())
    count = periods.n_unique()
    return len(times) >= _ROWS_TO_TRUST_ORDER and 1 < count == len(in_order.rle())


def _changes_time(
    cells: pl.Series, form: str | None, frame: pl.DataFrame, roles: dict[str, str]
) -> bool:
    """Whether a column is a coarser or a finer part of the time, its zone, or the end of spells."""
    time = frame[roles.get("time") or roles["start"]]
    name, key, time_words = words(cells.name), "".join(words(cells.name)), set(words(time.name))
    is_moment = form in ("date", "datetime", "clock", "unix")
    if form == "number" and name and name[-1] in _SUBSECOND_WORDS:
        return set(name[:-1]) <= _TIME_WORDS | time_words
    if key in _CLOCK_PARTS and form == "number":
        return "clock" in roles or _form(time) in ("date", "clock")
    if key in _ZONE_NAMES:
        has_zone = _sample(time).str.contains(r":.*(Z|UTC|[+-][0-9:]{2,5})$").any()
        return _form(time) != "unix" and not has_zone and cells.n_unique() > 1
    if key in _DATE_NAMES and "start_date" not in roles and _form(time) in ("number", "clock"):
        return not _runs_through(time, cells)
    if is_moment and _END_WORDS & set(name) and "start" in time_words:
        return "end" not in roles
    if form == "datetime" and "clock" not in roles and _form(time) == "date":
        days, moments = (clocks.date_text(c.head(_SAMPLE_ROWS)) for c in (time, cells))
        return pl.select(pl.lit(moments).str.starts_with(pl.lit(days))).to_series().all()
    if form == "clock" and _DURATION_WORDS.isdisjoint(name):
        return bool(time_words & set(_DATE_NAMES)) and _form(time) == "number"
    return form is None and {str(cell).lower() for cell in _sample(cells)} <= {"am", "pm"}


def _possible_clock(date: str, clock: str, alone: str) -> InputError:
    return InputError(
        f"the column {quoted(clock)} may be the time of day of the date in {quoted(date)}; give "
        f"--columns time={date},clock={clock} to join them (2359 is then 23:59), or --columns "
        f"time={alone} to use that column alone"
    )


def _possible_clocks(roles: dict[str, str]) -> InputError:
    option = ",".join(f"{role}={name}" for role, name in roles.items() if role in TIME_ROLES)
    return InputError(
        f"the column {quoted(roles['start'])} may be the time of day of the date in "
        f"{quoted(roles['start_date'])}; give --columns {option} to join them (2359 is then "
        f"23:59), or --columns start={roles['start']},end={roles['end']} to use the numbers alone"
    )


def _split_time(roles: dict[str, str], other: str) -> InputError:
    timing = {role: name for role, name in roles.items() if role in TIME_ROLES}
    option = ",".join(f"{role}={name}" for role, name in timing.items())
    return InputError(
        f"the column {quoted(other)} may hold a part of the time that "
        f"{quoted(next(iter(timing.values())))} lacks; join them into one column, or give "
        f"--columns {option} to leave it out"
    )


def _two_valued(cells: pl.Series, meanings: dict[str, bool]) -> pl.Series | None:
    """The column as flags, if it holds nothing else and some are false."""
    if not {cell.lower() for cell in _sample(cells).drop_nulls().to_list()} <= meanings.keys():
        return None
    text = clocks.clock_text(cells).str.to_lowercase()
    flags = text.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    is_flags = flags.null_count() == cells.null_count()
    return flags if is_flags and flags.drop_nulls().n_unique() == 2 else None


def _removes_only_what_it_adds(frame: pl.DataFrame, roles: dict[str, str], adds: pl.Series) -> bool:
    """Whether nearly every pair with a false row has a true one. Signed ratings seldom do."""
    source, target = (pl.col(roles[role]).cast(pl.String) for role in ("source", "target"))
    pairs = frame.select(
        low=pl.min_horizontal(source, target), high=pl.max_horizontal(source, target), adds=adds
    )
    added = pairs.group_by("low", "high").agg(
        is_added=pl.col("adds").any(), is_removed=~pl.col("adds").all()
    )
    return bool(added.filter("is_removed")["is_added"].to_numpy().mean() > 0.5)
