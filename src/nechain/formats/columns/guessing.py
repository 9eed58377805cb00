"""Roles from the values, where the names of the columns do not give them.

Source and target draw on one pool of labels. A time is a date, a count of seconds since 1970, or
a number that rises down the table. Each reading gets points for both, and loses some for an order
of columns that is seldom used. The best must win clearly.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from math import log10, sqrt

import polars as pl

from nechain.formats.columns.cells import as_numbers, event_meanings
from nechain.formats.columns.roles import SKIP
from nechain.formats.columns.time_cells import CLOCK_LIKE, DATE_LIKE, TIME_LIKE
from nechain.support.errors import InputError

_SAMPLE_ROWS = 20_000
_CONSIDERED_COLUMNS = 16
_NEARLY_ALL = 0.99
_MOSTLY = 0.5
_FAIR_SHARE = 0.25
_ROWS_TO_TRUST_ORDER = 4
_ROWS_TO_TRUST_KEY = 10
_ROWS_TO_TRUST_COUNTER = 50
_VALUES_TO_TRUST_POOL = 6
_MOST_RATINGS = 21
_UNIX_TIMES_FROM = 1e8
_YEARS = (1800, 2100)

_POOL_POINTS = 2.0
_DATE_POINTS = 3.0
_UNIX_POINTS = 1.0
_ORDER_POINTS = 1.0
_YEAR_POINTS = 0.5
_CUSTOM_POINTS = 0.25
_SCALE_PENALTY = 0.5
_SKIP_PENALTY = 1.0
_APART_PENALTY = 2.0
_SORTED_TARGET_PENALTY = 0.75
_UNFIT_PENALTY = 1.0
_CLEAR_LEAD = 0.4


class AmbiguousColumnsError(InputError):
    """Two readings of a table are about equally good; more rows might settle it."""


@dataclass(frozen=True, eq=False)
class _Column:
    name: str
    pool: frozenset[str]
    numbers: pl.Series | None
    is_dates: bool
    is_key: bool

    @property
    def is_timed(self) -> bool:
        return self.is_dates or self.numbers is not None

    @cached_property
    def order(self) -> float:
        """How sure it is, from 0 to 1, that the rows were sorted by this column's numbers."""
        if self.numbers is None or len(self.pool) == 1:
            return 0.0
        values = self.numbers.drop_nulls()
        trust = min(1.0, (len(values) - 1) / _ROWS_TO_TRUST_ORDER)
        return trust * (values.is_sorted() or (trust == 1 and values.is_sorted(descending=True)))

    @cached_property
    def is_counter(self) -> bool:
        """Whether it rises always by the same amount, as row numbers do."""
        return (
            self.numbers is not None
            and self.order > 0
            and self.numbers.diff().drop_nulls().n_unique() == 1
        )

    @cached_property
    def digits(self) -> float:
        """The order of magnitude of its numbers, or zero."""
        return (
            0.0
            if self.numbers is None
            else log10(1 + self.numbers.drop_nulls().abs().to_numpy().max())
        )


def guess_roles(frame: pl.DataFrame, known: dict[str, str]) -> dict[str, str]:
    """Add the source, the target and the time to the roles that are known."""
    sample = frame.gather_every(max(1, len(frame) // _SAMPLE_ROWS))
    free = [
        _column(cells)
        for cells in sample
        if cells.name not in known.values() and not cells.dtype.is_nested()
        if cells.dtype not in (pl.Object, pl.Binary) and cells.null_count() < len(cells)
    ][:_CONSIDERED_COLUMNS]
    readings = sorted(_readings(free, known), key=lambda reading: -reading[0])
    # Beside named endpoints, a column of numbers with no sign of being a time is likelier a cost.
    if not readings or ("source" in known and readings[0][0] <= 0):
        lacking = "time" if "source" in known or len(free) > 1 else "source and target"
        raise InputError(
            f"no column seems to hold the {lacking}; a table needs a source, a target and a time "
            "(--columns says which is which, and --time-format how times are written)"
        )
    points, best = readings[0]
    rival = _as_spells(free, best) if "time" not in known else None
    if len(readings) > 1 and points - readings[1][0] < _CLEAR_LEAD:
        rival = rival or readings[1][1]
    if rival:
        first, second = (as_option(frame.columns, known | roles) for roles in (best, rival))
        raise AmbiguousColumnsError(
            f"its columns can be read in more than one way; say which, with --columns {first} "
            f"or --columns {second}"
        )
    return known | best


def holds_events(cells: pl.Series) -> bool:
    """Whether a column's values are all names of events, and not mere numbers."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    meanings = event_meanings(cells.head(_SAMPLE_ROWS))
    return all(meanings.values()) and not meanings.keys() <= {"1", "-1", "-"}


def as_option(names: list[str], roles: dict[str, str]) -> str:
    """Roles as --columns takes them."""
    role_of = {name: role for role, name in roles.items()}
    return ",".join(role_of.get(name, SKIP) for name in names).rstrip(f",{SKIP}")


def _column(cells: pl.Series) -> _Column:
    text = cells.cast(pl.String)
    filled = text.drop_nulls()
    is_dates = filled.str.contains(DATE_LIKE).sum() > _MOSTLY * len(filled)
    is_timed = filled.str.contains(TIME_LIKE).sum() >= _MOSTLY * len(filled)
    numbers = as_numbers(text) if is_timed and not is_dates else None
    if numbers is not None and numbers.null_count() == len(numbers):
        numbers = None
    pool = frozenset(filled.unique())
    is_key = len(pool) >= max(_ROWS_TO_TRUST_KEY, _NEARLY_ALL * len(cells))
    return _Column(cells.name, pool, numbers, is_dates, is_key)


def _readings(free: list[_Column], known: dict[str, str]) -> list[tuple[float, dict[str, str]]]:
    times: dict[_Column | None, float] = {None: 0.0}
    if not known.keys() & {"time", "start"}:
        times = {column: _time_points(column) for column in free if column.is_timed}
    if "source" in known:
        return [(points, {"time": time.name} if time else {}) for time, points in times.items()]
    return [
        (
            time_points + pair_points + _placing_points(free, source, target, time),
            {"source": source.name, "target": target.name} | ({"time": time.name} if time else {}),
        )
        for (source, target), pair_points in _pair_points(free).items()
        for time, time_points in times.items()
        if time not in (source, target)
    ]


def _placing_points(
    free: list[_Column], source: _Column, target: _Column, time: _Column | None
) -> float:
    """By custom the endpoints are side by side, with at most row ids or the time before."""
    before = [c for c in free[: free.index(source)] if c is time or not c.is_key]
    skipped = any(c is not time and len(c.pool) > 1 and not c.is_counter for c in before)
    customary = 0 if before else 1 + (time is not None and time.order > 0)
    # Words between numbers are those nodes' names or categories.
    between = free[free.index(source) + 1 : free.index(target)]
    apart = any(column.is_timed == source.is_timed for column in between)
    penalty = _SKIP_PENALTY * skipped + _APART_PENALTY * apart
    if time not in between and _is_beyond_chance(source, target):
        penalty /= 2
    return _CUSTOM_POINTS * customary - penalty


def _pair_points(free: list[_Column]) -> dict[tuple[_Column, _Column], float]:
    overlaps = {pair: _overlap(*pair) for pair in combinations(free, 2)}
    largest = max(overlaps.values(), default=0.0) or 1.0
    return {
        (first, second): _POOL_POINTS * sqrt(overlap / largest) * _trust_in_pool(first, second)
        - _SCALE_PENALTY * min(1.0, abs(first.digits - second.digits))
        - _SORTED_TARGET_PENALTY * second.order
        - _UNFIT_PENALTY * (_unfitness_for_labels(first) + _unfitness_for_labels(second))
        for (first, second), overlap in overlaps.items()
    }


def _is_beyond_chance(first: _Column, second: _Column) -> bool:
    """Whether two columns share words, or more numbers than a scale of ratings has."""
    return _shared(first, second) > (_MOST_RATINGS if first.is_timed else 0)


def _trust_in_pool(first: _Column, second: _Column) -> float:
    """From 0 to 1. The best overlap may be mere chance, as between two-sided ids and a rating."""
    if _is_beyond_chance(first, second):
        return 1.0
    fewer, more = sorted((len(first.pool), len(second.pool)))
    shared = _shared(first, second)
    fairness = min(1.0, fewer / more / _MOSTLY, shared / more / _FAIR_SHARE)
    return fairness * min(1.0, (1 + shared) / _VALUES_TO_TRUST_POOL)


def _shared(first: _Column, second: _Column) -> int:
    return len(first.pool & second.pool)


def _overlap(first: _Column, second: _Column) -> float:
    """The count of shared values times their share.

    The count alone favours small whole-number times, and the share alone favours categories.
    """
    shared = _shared(first, second)
    return shared * shared / (len(first.pool) + len(second.pool) - shared)


def _unfitness_for_labels(column: _Column) -> float:
    if column.is_dates or all(re.match(CLOCK_LIKE, value) for value in column.pool):
        return 1.0
    if column.numbers is not None and (column.numbers % 1 != 0).any():
        return 1.0
    return column.is_counter * min(1.0, len(column.pool) / _ROWS_TO_TRUST_COUNTER)


def _time_points(column: _Column) -> float:
    if column.numbers is None:
        return _DATE_POINTS
    values = column.numbers.drop_nulls()
    points = _UNIX_POINTS * (values >= _UNIX_TIMES_FROM).all()
    if len(column.pool) == 1:
        return points - _UNFIT_PENALTY * (len(values) > 1 and not points)
    points += _YEAR_POINTS * values.is_between(*_YEARS).all()
    return points + _ORDER_POINTS * column.order / (2 if column.is_counter else 1)


def _as_spells(free: list[_Column], best: dict[str, str]) -> dict[str, str] | None:
    """The reading as spells, if the best reading uses columns that look like a start and an end."""
    endpoints = {best.get("source"), best.get("target")}
    for start, end in pairwise(free):
        if not _is_interval(start, end):
            continue
        bounds = {"start": start.name, "end": end.name}
        if best.get("time") in bounds.values() and endpoints.isdisjoint(bounds.values()):
            return {role: name for role, name in best.items() if role != "time"} | bounds
        others = [column for column in free if column not in (start, end)]
        if endpoints == {start.name, end.name} and len(others) > 1:
            source, target = others[:2]
            pooled = _overlap(source, target) > _FAIR_SHARE * min(
                len(source.pool), len(target.pool)
            )
            if pooled and best.get("time") in (source.name, target.name):
                return {"source": source.name, "target": target.name} | bounds
    return None


def _is_interval(start: _Column, end: _Column) -> bool:
    if start.numbers is None or end.numbers is None:
        return start.is_dates and end.is_dates
    starts, ends = start.numbers.drop_nulls().to_numpy(), end.numbers.drop_nulls().to_numpy()
    # A small weight before a time is also always the lesser, but spans much less.
    spans_alike = starts.max() - starts.min() >= _FAIR_SHARE * (ends.max() - starts.min())
    overlap = len(starts) == 1 or ends.min() <= starts.max()
    return bool((end.numbers >= start.numbers).all() and spans_alike and overlap)
