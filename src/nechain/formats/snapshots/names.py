"""The time of a snapshot, from the name of its file."""

import datetime as dt
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from nechain.formats.unpacking import CODECS
from nechain.support.errors import InputError
from nechain.support.wording import quoted

type NameTime = int | float | dt.date | dt.datetime

NUMBER_FIELD = "{}"
_YEAR = r"(?<!\d)(?P<Y>1[89]\d\d|2[01]\d\d)"
_MONTH = r"(?P<gap>[-_./]?)(?P<m>0[1-9]|1[0-2])"
_CLOCK = r"[T_ ./-]?(?P<H>[01]\d|2[0-3])(?:[-_.:h]?(?P<M>[0-5]\d)(?:[-_.:m]?(?P<S>[0-5]\d))?)?"
_DAY = re.compile(rf"{_YEAR}{_MONTH}(?P=gap)(?P<d>[0-3]\d)(?:{_CLOCK})?(?!\d)")
_MONTH_ALONE = re.compile(rf"{_YEAR}{_MONTH}(?![-_./]?\d)")
_DAY_OR_MONTH_FIRST = re.compile(r"(?<!\d)\d\d?[-_.]\d\d?[-_.]\d{4}(?!\d)")
_NUMBER = re.compile(r"(?:(?<![^_ /])-)?\d+(?:\.\d+)?")
_FIELDS = {"Y": r"\d{4}", "b": "[A-Za-z]{3}", "B": "[A-Za-z]+", "j": r"\d{3}", "f": r"\d{1,6}"}
_ADVICE = "give --name-pattern, such as 'net-%d.%m.%Y' for dates or 'step{}' for numbers"


def time_of_name(path: str | PurePosixPath, pattern: str | None = None) -> NameTime:
    """The date in a name, year first and down to seconds, or else its one number."""
    return times_of_names([PurePosixPath(path)], pattern)[0]


def times_of_names(paths: Sequence[PurePosixPath], pattern: str | None = None) -> list[NameTime]:
    """The time of each file. All are read by one rule, so that a number is not taken for a date."""
    if pattern is not None:
        return [_by_pattern(path, pattern) for path in paths]
    stems = [_stem(path) for path in paths]
    bare = [stem.rpartition("/")[2] for stem in stems]
    for names in (bare, stems):
        for rule in (_DAY, _MONTH_ALONE):
            dates = [date for name in names if (date := _date(rule, name))]
            if len(dates) == len(names):
                return _alike(dates)
        if (numbers := _numbers(names)) is not None:
            return numbers
    odd = [name for name in stems if not _date(_DAY, name)] or stems
    odd = [name for name in odd if not re.search(r"\d", name.rpartition("/")[2])] or odd
    raise InputError(
        f"cannot tell the time of {quoted(paths[stems.index(odd[0])])} from its name; {_ADVICE} "
        "(files that do not match are then skipped)"
    )


def matches(path: PurePosixPath, pattern: str) -> bool:
    """Whether a pattern picks out this file."""
    return _expression(pattern).search(str(path)) is not None


def _stem(path: PurePosixPath) -> str:
    plain = path.with_suffix("") if path.suffix.lower() in CODECS else path
    return re.sub(r"\.[A-Za-z]\w*$", "", str(plain))


def _date(rule: re.Pattern[str], name: str) -> dt.date | None:
    found = rule.search(name)
    if found is None:
        return None
    parts = found.groupdict()
    try:
        day = dt.date(int(parts["Y"]), int(parts["m"]), int(parts.get("d", 1)))
    except ValueError:
        return None
    if parts.get("H") is None:
        return day
    return dt.datetime.combine(day, dt.time(*(int(parts[key] or 0) for key in "HMS")))  # type: ignore[arg-type]


def _alike(dates: list[dt.date]) -> list[NameTime]:
    if not any(isinstance(date, dt.datetime) for date in dates):
        return list(dates)
    return [dt.datetime(*date.timetuple()[:6]) for date in dates]


def _numbers(names: list[str]) -> list[NameTime] | None:
    """The one number that changes from name to name."""
    found = [_NUMBER.findall(name) for name in names]
    if len({len(numbers) for numbers in found}) > 1 or any(map(_DAY_OR_MONTH_FIRST.search, names)):
        return None
    columns = list(zip(*found, strict=True))
    changing = [column for column in columns if len(set(column)) > 1]
    if len(names) == 1:
        changing = list(columns[-1:])
    if len(changing) != 1:
        return None
    is_decimal = any("." in number for number in changing[0])
    return [float(number) if is_decimal else _whole(number) for number in changing[0]]


def _whole(number: str) -> int:
    if len(number) > len(str(2**63)) or abs(int(number)) >= 2**63:
        raise InputError(f"the number {quoted(number)} in a name is too large for a time")
    return int(number)


def _expression(pattern: str) -> re.Pattern[str]:
    """A pattern as a regular expression, with a group for each field."""
    if NUMBER_FIELD not in pattern and "%" not in pattern:
        raise InputError(f"the pattern {quoted(pattern)} has no field for the time; {_ADVICE}")

    def translated(token: str) -> str:
        if token == NUMBER_FIELD:
            return r"(-?\d+(?:\.\d+)?)"
        if len(token) == 2:
            return "(" + _FIELDS.get(token[1], r"\d\d?") + ")"
        return ".*?" if token == "*" else re.escape(token)

    body = "".join(map(translated, re.findall(r"%.|\{\}|.", pattern)))
    return re.compile(rf"(?<!\d){body}(?!\d)")


def _by_pattern(path: PurePosixPath, pattern: str) -> NameTime:
    expression = _expression(pattern)
    found = expression.search(path.name) or expression.search(str(path))
    if found is None:
        raise InputError(f"the name {quoted(path)} does not match the pattern {quoted(pattern)}")
    if NUMBER_FIELD in pattern:
        return float(found[1]) if "." in found[1] else _whole(found[1])
    fields = re.findall(r"%.", pattern)
    try:
        moment = dt.datetime.strptime(" ".join(found.groups()), " ".join(fields))
    except (ValueError, re.error) as error:
        raise InputError(f"the name {quoted(path)} holds no valid date ({error})") from None
    return moment if {"%H", "%I"} & set(fields) else moment.date()
