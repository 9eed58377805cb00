"""Roles from the values, where the names of the columns do not give them.

Source and target draw on one pool of labels. A time is a date, a time of day, a Unix time, or a
number that rises down the table. Each candidate reading gets points for both, and loses some for
an order of columns that is seldom used. The best must win clearly, and in a small table it must
also be far more likely than any other.
"""

from itertools import combinations, pairwise
from math import sqrt
from typing import NamedTuple

import polars as pl

from nechain.formats.columns.cells import can_be_text, event_meanings
from nechain.formats.columns.likelihood import CLEAR_LOG_RATIO, log_likelihood
from nechain.formats.columns.roles import ENDS, TIME_ROLES, as_option, called, may_number_rows
from nechain.formats.columns.statistics import (
    FAIR_SHARE,
    MANY_ROWS,
    ColumnSample,
    has_chance_loops,
    is_beyond_chance,
    is_interval,
    overlap_of,
    sample_of,
    shows_one_pool,
    trust_in_pool,
)
from nechain.support.errors import InputError
from nechain.support.wording import quoted

_SAMPLE_ROWS = 20_000
_CONSIDERED_COLUMNS = 16
_QUANTITIES = (
    *("amount", "price", "cost", "total", "balance", "quantity", "qty", "score", "size", "bytes"),
    *("duration", "length", "distance"),
)

_POOL_POINTS = 2.0
_DATE_POINTS = 3.0
_CLOCK_POINTS = 2.0
_UNIX_POINTS = 1.0
_ORDER_POINTS = 1.0
_YEAR_POINTS = 0.5
_CUSTOM_POINTS = 0.25
_SCALE_PENALTY = 0.5
_SKIP_PENALTY = 1.0
_APART_PENALTY = 2.0
_SORTED_TARGET_PENALTY = 0.75
_UNFIT_PENALTY = 1.0
_LOOP_PENALTY = 0.5
_CLEAR_LEAD = 0.4
_WIDE_LEAD = 1.5


class AmbiguousColumnsError(InputError):
    """Two readings of a table are about equally good; more rows might settle it."""


class _Candidate(NamedTuple):
    roles: dict[str, str]
    points: float
    time_points: float
    opens_with_pair: bool = False
    shows_one_pool: bool = False

    def beats(self, other: _Candidate) -> bool:
        """Small numbers overlap by chance, so more lead is needed to overrule any other sign."""
        has_better_time = other.time_points > 0 >= self.time_points
        has_as_good_a_time = self.time_points <= 0 or other.roles.get("time") == self.roles["time"]
        is_more_usual = other.opens_with_pair and not self.opens_with_pair and has_as_good_a_time
        is_doubtful = (has_better_time or is_more_usual) and not self.shows_one_pool
        return self.points - other.points >= (_WIDE_LEAD if is_doubtful else _CLEAR_LEAD)


def guess_roles(
    frame: pl.DataFrame, known: dict[str, str], aside: tuple[str, ...]
) -> dict[str, str]:
    """Add the source, the target and the time to the known roles. Columns `aside` get none."""
    sample = frame.gather_every(max(1, len(frame) // _SAMPLE_ROWS))
    free = [
        sample_of(cells)
        for cells in sample
        if cells.name not in (*known.values(), *aside) and can_be_text(cells)
    ][:_CONSIDERED_COLUMNS]
    if "source" in known:
        # Row numbers rise as times do, and would make a history of any static graph.
        free = [
            column for column in free if not (column.is_counter and may_number_rows(column.name))
        ]
    readings = sorted(_readings(free, known), key=lambda reading: -reading.points)
    # Beside named endpoints, a column of numbers with no sign of being a time is likelier a cost.
    if not readings or ("source" in known and readings[0].points <= 0):
        lacking = "time" if "source" in known or len(free) > 1 else "source and target"
        raise InputError(
            f"no column seems to hold the {lacking}; a table needs a source, a target and a time "
            "(--columns says which is which, and --time-format how times are written)"
        )
    best = readings[0].roles
    for role, name in best.items():
        if called([name], [end for end in ("source", "target") if end != role]):
            raise InputError(
                f"has the column {quoted(name)}, but none that seems to be the other end of its "
                "edges; --columns says which is which"
            )
    for role in best.keys() & set(ENDS):
        if called([best[role]], _QUANTITIES):
            raise InputError(
                f"no column seems to hold the {role}, since {quoted(best[role])} is the name of a "
                "quantity; --columns says which is which"
            )
    rivals = (
        other.roles
        for other in readings[1:]
        if not (readings[0].beats(other) and _is_far_likelier(readings[0], other, free))
    )
    spells = _as_spells(free, best) if "time" not in known else None
    if rival := spells or next(rivals, None):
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
    if not all(event_meanings(cells.head()).values()):
        return False
    meanings = event_meanings(cells.head(_SAMPLE_ROWS))
    return all(meanings.values()) and not meanings.keys() <= {"1", "-1", "-"}


def _is_far_likelier(best: _Candidate, other: _Candidate, free: list[ColumnSample]) -> bool:
    """Whether a few rows rule out another reading. Many rows are left to the points."""
    if len(free[0].text) >= MANY_ROWS:
        return True
    by_name = {column.name: column for column in free}
    first, second = (
        [by_name.get(reading.roles.get(role, "")) for role in ("source", "target", "time")]
        for reading in (best, other)
    )
    # Words that follow the pair are its nodes' categories, or free text.
    leading = [column for column in free if column is not first[2]][:2]
    if first[2] is second[2] and len({column.is_timed for column in leading}) == 1:
        for pair, rival, is_best in ((first, second, True), (second, first, False)):
            if pair[:2] == leading and any(c is not None and not c.is_timed for c in rival[:2]):
                return is_best
    # A time that shows no sign of being one rests on the ranges alone, which chance can mimic.
    needed = CLEAR_LOG_RATIO * (2 if first[2] is not None and best.time_points <= 0 else 1)
    return log_likelihood(*first) - log_likelihood(*second) >= needed


def _readings(free: list[ColumnSample], known: dict[str, str]) -> list[_Candidate]:
    times: dict[ColumnSample | None, float] = {None: 0.0}
    if not known.keys() & TIME_ROLES:
        # Beside dates, a time of day is only a part of the time.
        has_dates = any(column.is_dates for column in free)
        timed = [c for c in free if c.is_timed and not (c.is_clocks and has_dates)]
        times = {column: _time_points(column) for column in timed}
    if "source" in known:
        return [
            _Candidate({"time": time.name} if time else {}, points, points)
            for time, points in times.items()
        ]
    return [
        _Candidate(
            {"source": source.name, "target": target.name} | ({"time": time.name} if time else {}),
            time_points + pair_points + _placing_points(free, source, target, time),
            time_points,
            opens_with_pair=[source, target] == free[:2] and not source.is_key,
            shows_one_pool=shows_one_pool(source, target),
        )
        for (source, target), pair_points in _pair_points(free).items()
        for time, time_points in times.items()
        if time not in (source, target)
    ]


def _placing_points(
    free: list[ColumnSample], source: ColumnSample, target: ColumnSample, time: ColumnSample | None
) -> float:
    """By custom the endpoints are side by side, with at most row ids or the time before."""
    before = [c for c in free[: free.index(source)] if c is time or not c.is_key]
    skipped = any(c is not time and len(c.pool) > 1 and not c.is_counter for c in before)
    customary = 0 if before else 1 + (time is not None and time.order > 0)
    # Words between numbers are those nodes' names or categories.
    between = free[free.index(source) + 1 : free.index(target)]
    apart = any(column.is_timed == source.is_timed for column in between)
    penalty = _SKIP_PENALTY * skipped + _APART_PENALTY * apart
    if time not in between and is_beyond_chance(source, target):
        penalty /= 2
    return _CUSTOM_POINTS * customary - penalty


def _pair_points(free: list[ColumnSample]) -> dict[tuple[ColumnSample, ColumnSample], float]:
    overlaps = {pair: overlap_of(*pair) for pair in combinations(free, 2)}
    largest = max(overlaps.values(), default=0.0) or 1.0
    return {
        (first, second): _POOL_POINTS * sqrt(overlap / largest) * trust_in_pool(first, second)
        - _SCALE_PENALTY * min(1.0, abs(first.digits - second.digits))
        - _LOOP_PENALTY * has_chance_loops(first, second)
        - _SORTED_TARGET_PENALTY * second.order
        - _UNFIT_PENALTY * (_unfitness_for_labels(first) + _unfitness_for_labels(second))
        for (first, second), overlap in overlaps.items()
    }


def _unfitness_for_labels(column: ColumnSample) -> float:
    if column.is_dates or column.is_clocks:
        return 1.0
    if column.numbers is not None and (column.numbers % 1 != 0).any():
        return 1.0
    return column.is_counter * min(1.0, len(column.pool) / MANY_ROWS)


def _time_points(column: ColumnSample) -> float:
    if column.numbers is None:
        return _DATE_POINTS if column.is_dates else _CLOCK_POINTS
    points = _UNIX_POINTS * column.is_unix
    if len(column.pool) == 1:
        return points - _UNFIT_PENALTY * (column.numbers.count() > 1 and not points)
    points += _YEAR_POINTS * column.is_years
    return points + _ORDER_POINTS * column.order / (2 if column.is_counter else 1)


def _as_spells(free: list[ColumnSample], best: dict[str, str]) -> dict[str, str] | None:
    """The reading as spells, if the best reading uses columns that look like a start and an end."""
    endpoints = {best.get("source"), best.get("target")}
    for start, end in pairwise(free):
        if not is_interval(start, end):
            continue
        bounds = {"start": start.name, "end": end.name}
        if best.get("time") in bounds.values() and endpoints.isdisjoint(bounds.values()):
            return {role: name for role, name in best.items() if role != "time"} | bounds
        others = [column for column in free if column not in (start, end)]
        if endpoints == {start.name, end.name} and len(others) > 1:
            source, target = others[:2]
            pooled = overlap_of(source, target) > FAIR_SHARE * min(
                len(source.pool), len(target.pool)
            )
            if pooled and best.get("time") in (source.name, target.name):
                return {"source": source.name, "target": target.name} | bounds
    return None
