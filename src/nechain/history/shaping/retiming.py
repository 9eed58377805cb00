"""Shaping in time: a range, a range left out, and coarser steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nechain.history.shaping.deriving import derived, respanned
from nechain.history.spans import table_of
from nechain.history.table import EventTable, joined
from nechain.history.time_grid import TimeGrid
from nechain.history.times import (
    FOREVER,
    DurationLike,
    TimeLike,
    Times,
    is_dated,
    parse_duration,
    parse_time,
    steps_before,
    steps_until,
)
from nechain.support.arrays import Flags, Ints
from nechain.support.errors import InputError, TooLargeError
lazy from nechain.history.history import History

type Stretch = str | tuple[TimeLike | None, TimeLike | None]

MOST_WINDOWS = 50_000_000
_A_MONDAY = np.datetime64("1970-01-05")


def between(
    history: History, start: TimeLike | None, end: TimeLike | None, *, with_end: bool
) -> History:
    """The steps from one time to another, opening with the state at the first."""
    _check_order(history.times, start, end)
    first = 0 if start is None else steps_before(history.times, start)
    steps_to = steps_until if with_end else steps_before
    stop = len(history.times) if end is None else max(first, steps_to(history.times, end))
    table, times = history.table.between(first, stop), history.times[first:stop]
    if start is None or first == 0 or history.table.only_contacts():
        return derived(history, table, times)
    opening = parse_time(start, history.times)
    is_in_range = end is None or steps_to(np.array([opening]), end) == 1
    if len(times) and (times[0] == opening or history.kind == "snapshots"):
        table = joined([_restated(history, first, True), table.between(1, len(times))])
    elif history.kind != "snapshots" and first < len(history.times) and is_in_range:
        table = joined([_restated(history, first - 1, False), table])
        times = np.append(opening, times)
    return derived(history, table, times)


def without_steps(history: History, dropped: Flags) -> History:
    """The history without some steps and their contacts; their net change lands on the next."""
    if not dropped.any():
        return history
    steps = np.append(0, np.cumsum(~dropped))
    kept = _regrouped(history, steps, history.times[~dropped], dropped)
    after_holes = steps[1:-1][dropped[:-1] & ~dropped[1:]]
    return _resuming(kept, np.append(after_holes, _resumed_steps(history, steps)))


def inside(times: Times, stretches: Sequence[Stretch]) -> Flags:
    """Which times lie in some stretches, each a pair or "FROM..TO" with both ends included."""
    flags = np.zeros(len(times), np.bool_)
    for stretch in stretches:
        start, end = _ends(stretch) if isinstance(stretch, str) else stretch
        _check_order(times, start, end)
        first = 0 if start is None else steps_before(times, start)
        flags[first : None if end is None else steps_until(times, end)] = True
    return flags


def _check_order(times: Times, start: TimeLike | None, end: TimeLike | None) -> None:
    if start is not None and end is not None:
        earliest, latest = parse_time(start, times), parse_time(end, times, last=True)
        if earliest > latest and earliest > parse_time(end, times):
            raise InputError(f"the range from {start} to {end} ends before it starts")


def resample(history: History, every: DurationLike) -> History:
    """One step for each window, at the window's start, with its contacts and its net change."""
    grid, windows = windows_of(history.times, every)
    if len(history.times) == 0:
        return history
    if history.kind == "snapshots":
        kept, steps = np.unique(windows, return_inverse=True)  # An empty window is a gap.
    elif (count := int(windows[-1]) - int(windows[0]) + 1) > MOST_WINDOWS:
        raise TooLargeError(f"every {every} makes {count:,} windows; the most is {MOST_WINDOWS:,}")
    else:
        kept, steps = np.arange(windows[0], windows[-1] + 1), windows - windows[0]
    steps = np.append(steps, len(kept))
    coarse = _regrouped(history, steps, grid.times(kept), np.zeros(len(windows), np.bool_))
    # A contact lasts at least for its window, and the windows are the samples now.
    lifetime, width = history.lifetime, parse_duration(every, history.times)
    if history.has_contacts and (lifetime is None or (lifetime != FOREVER and lifetime < width)):
        lifetime = width
    coarse = replace(coarse, lifetime=lifetime, known_interval=None)
    return _resuming(coarse, _resumed_steps(history, steps))


def windows_of(times: Times, every: DurationLike) -> tuple[TimeGrid, Ints]:
    """The grid of window starts, and the window of each time."""
    width = parse_duration(every, times)
    if width == FOREVER:
        raise InputError("a window cannot last for ever")
    if times.dtype.kind != "f":
        ticks, phase = int(np.asarray(width).astype(np.int64)), 0
        if is_dated(times) and not np.asarray(width) % np.timedelta64(7, "D"):
            phase = int(_A_MONDAY.astype(times.dtype).astype(np.int64))
        grid = TimeGrid(str(times.dtype), None, ticks, phase)
        return grid, (times.view(np.int64) - phase) // ticks
    fine = TimeGrid.of(np.array([width]), coarsest=False)
    if not fine.is_linear:
        raise InputError(f"a window needs at most 15 digits, unlike {width}")
    grid = TimeGrid(fine.dtype, fine.decimals, int(fine.stamps(np.array([width]))[0]))
    # Division may round across a boundary, so the boundaries themselves decide.
    nearest = np.rint(times / np.asarray(width)).astype(np.int64)
    return grid, nearest - (grid.times(nearest) > times)


def _regrouped(history: History, steps: Ints, times: Times, dropped: Flags) -> History:
    """The history after step i has become `steps[i]`, without the contacts of dropped steps."""
    table = history.table
    if table.only_contacts():
        if dropped.any():
            table = table.where(np.repeat(~dropped, np.diff(table.offsets)))
        offsets = table.offsets[np.searchsorted(steps, np.arange(len(times) + 1))]
        return derived(history, table._replace(offsets=offsets), times)
    spans = history.lifespans
    spans = spans._replace(contacts=spans.contacts.take(~dropped[spans.contacts.start]))
    return respanned(history, spans.on_steps(steps), times, history.labels)


def _resumed_steps(history: History, steps: Ints) -> Ints:
    """Where a history's resumptions fall after step i has become `steps[i]`."""
    return steps[np.searchsorted(history.times, np.array(history.resumptions, history.times.dtype))]


def _resuming(history: History, steps: Ints) -> History:
    inner = np.unique(steps[(steps > 0) & (steps < len(history.times))])
    return replace(history, resumptions=tuple(history.times[inner]))


def _restated(history: History, step: int, with_contacts: bool) -> EventTable:
    """One step that builds the state after a step from nothing."""
    nodes, edges, contacts = history.lifespans
    met = contacts.take((contacts.start == step) & with_contacts)
    only_step = [spans.covering(step).as_one_step() for spans in (nodes, edges, met)]
    return table_of(only_step[0], only_step[1], 1, only_step[2])


def _ends(stretch: str) -> tuple[str | None, str | None]:
    start, dots, end = (part.strip() for part in stretch.partition(".."))
    if not start and not end:
        raise InputError(f"cannot read {stretch!r} as a stretch of time; write it as FROM..TO")
    return start or None, (end or None) if dots else start
