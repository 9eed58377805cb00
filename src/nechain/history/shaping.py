"""The shaping options that `read` and every command share.

A new history from the changed table or spans of another.

Shaping by node: a subset, and new names.

Shaping in time: a range, a range left out, and coarser steps.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nechain.history.content import Stored
from nechain.history.events import EventTable, joined
from nechain.history.labels import LabelCoder, in_order_seen
from nechain.history.spans import Lifespans, chained, merged, merged_as_given, table_of
from nechain.history.times import (
    FOREVER,
    DurationLike,
    TimeGrid,
    TimeLike,
    Times,
    is_calendar,
    is_dated,
    parse_duration,
    parse_time,
    steps_before,
    steps_until,
    unit_seconds,
)
from nechain.support.arrays import Flags, Ints
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import counted
lazy from nechain.history.history import History


def derived(
    history: History, table: EventTable, times: Times, labels: pl.Series | None = None
) -> History:
    """A history like another, of other events. Labels that it does not use are dropped."""
    if table.source is history.table.source and labels is None:
        labels = history.labels
    else:
        table, labels = in_order_seen(table, history.labels if labels is None else labels)
    resumptions = tuple(time for time in history.resumptions if time in times[1:])
    return replace(
        history,
        content=Stored(table, times, labels),
        seed=None,
        known_interval=history.sampling_interval,
        resumptions=resumptions,
    )


def respanned(history: History, spans: Lifespans, times: Times, labels: pl.Series) -> History:
    """A history like another, of spans that may overlap or be empty."""
    met = spans.contacts._replace(end=spans.contacts.start + 1).ends()
    nodes = merged(chained(spans.nodes, met))
    edges = spans.edges.lasting()
    if not history.multigraph:
        edges = merged_as_given(edges, history.directed)
    made = derived(history, table_of(nodes, edges, len(times), spans.contacts), times, labels)
    return made.net() if history.multigraph else made


def subset(history: History, nodes: Iterable[Any]) -> History:
    """The history of some nodes and the edges between them, over the same steps."""
    wanted = pl.Series(
        [str(node) for node in ([nodes] if isinstance(nodes, str) else nodes)], dtype=pl.String
    )
    text = history.labels.cast(pl.String)
    kept = text.is_in(wanted.implode()).to_numpy()
    table = history.table
    if history.has_contacts and not table.only_contacts():
        # A contact that is dropped may be what brought a kept node in.
        parts = (part.take(kept[part.source] & kept[part.target]) for part in history.lifespans)
        made = respanned(history, Lifespans._make(parts), history.times, history.labels)
    else:
        kept = np.append(kept, True)  # The spare last entry takes NO_NODE.
        made = derived(history, table.where(kept[table.source] & kept[table.target]), history.times)
    unknown = wanted.filter(~wanted.is_in(text.implode())).unique(maintain_order=True)
    if unknown.is_empty():
        return made
    return made.noted(
        f"did not find {counted(len(unknown), 'chosen node')}, such as {unknown[0]!r}"
    )


def rename(history: History, names: Mapping[Any, Any] | str, replacement: str) -> History:
    """The history under new labels. What merges is there while any of its members is."""
    old = history.labels.cast(pl.String).to_list()
    new = _substituted(old, names, replacement) if isinstance(names, str) else _mapped(old, names)
    if "" in new:
        raise InputError(f"renaming leaves the node {old[new.index('')]!r} without a label")
    if new == old:
        return history.noted("renaming changed no label")
    labels = pl.Series("label", new, pl.String)
    if not isinstance(names, str) and history.labels.dtype.is_integer():
        whole = all(isinstance(name, int | np.integer) for name in names.values())
        labels = labels.cast(pl.Int64) if whole else labels
    if labels.n_unique() == len(labels):
        return derived(history, history.table, history.times, labels)
    coder = LabelCoder()
    given = coder.codes(labels)
    ranks, labels = coder.in_label_order()
    if history.table.only_contacts():
        return derived(history, history.table.recoded(ranks[given]), history.times, labels)
    spans = Lifespans._make(part.recoded(ranks[given]) for part in history.lifespans)
    return respanned(history, spans, history.times, labels)


def _mapped(labels: list[str], names: Mapping[Any, Any]) -> list[str]:
    as_text = {str(old): str(new) for old, new in names.items()}
    return [as_text.get(label, label) for label in labels]


def _substituted(labels: list[str], pattern: str, replacement: str) -> list[str]:
    try:
        substitute = re.compile(pattern).sub
        return [substitute(replacement, label, count=1) for label in labels]
    except (re.error, IndexError) as error:
        raise InputError(f"cannot rename by {pattern!r} to {replacement!r}: {error}") from None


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


@dataclass(frozen=True, kw_only=True)
class Shaping:
    """What to keep of a history, and in what form. Text is read as the command line gives it.

    The order is: `exclude`, `start` and `end` (both included), `rename`, `nodes` (by their new
    names), `every`, `lifetime`. `rename` is a map, a pair of a regular expression and its
    replacement, or a regular expression whose match is deleted.
    """

    start: TimeLike | None = None
    end: TimeLike | None = None
    exclude: Sequence[Stretch] | Stretch = ()
    every: DurationLike | None = None
    nodes: Collection[Any] | None = None
    rename: Mapping[Any, Any] | tuple[str, str] | str | None = None
    lifetime: DurationLike | None = None

    def apply(self, history: History) -> History:
        """The shaped history. It is an error if nothing is left."""
        holes = _stretches(self.exclude)
        history = self._by_node(self._in_range(self._with_unit_note(history), holes))
        if self.every is not None:
            history = history.resample(self.every)
            # An empty window in an excluded stretch was not observed to be empty.
            empty = np.diff(history.table.offsets) == 0
            history = without_steps(history, inside(history.times, holes) & empty)
        if self.lifetime is not None:
            history = history.with_lifetime(self.lifetime)
            if not history.has_contacts:
                history = history.noted("there are no contacts for the lifetime to apply to")
        return history

    def _in_range(self, history: History, holes: Sequence[Stretch]) -> History:
        if len(history.times) == 0 or (self.start is None and self.end is None and not holes):
            return history
        kept = history.exclude(*holes).between(self.start, self.end)
        if len(kept.times) == 0:
            start, end = history.format_time(history.start), history.format_time(history.end)
            raise InputError(f"the chosen times hold nothing of a history from {start} to {end}")
        return kept

    def _by_node(self, history: History) -> History:
        if isinstance(self.rename, tuple):
            history = history.rename(*self.rename)
        elif self.rename is not None:
            history = history.rename(self.rename)
        if self.nodes is not None:
            history = history.subset(self.nodes)
            if history.events == 0:
                raise InputError("no event is among the chosen nodes")
        return history

    def _with_unit_note(self, history: History) -> History:
        """Say what a duration such as "1d" makes of plain numbers, or refuse the implausible."""
        times = history.times
        given = (str(self.every or ""), str(self.lifetime or ""))
        with_units = [text for text in given if text[-1:].isalpha() and text[:1].isdigit()]
        if is_dated(times) or not with_units or len(times) == 0:
            return history
        for text in with_units:
            if not is_calendar(times) and parse_duration(text, times) > times[-1] - times[0]:
                raise InputError(
                    f"the times run from {times[0]} to {times[-1]}, which is less than {text} if"
                    " they are seconds; give the duration as a plain number, in their own unit"
                )
        names = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}
        return history.noted(f"took the times to be {names[int(1 / unit_seconds(times))]}")


def _stretches(given: Any) -> Sequence[Stretch]:
    """Several stretches, or one: "FROM..TO", or a tuple of its two ends."""
    is_pair = isinstance(given, tuple) and len(given) == 2
    are_ends = is_pair and not any(isinstance(end, tuple) or ".." in str(end) for end in given)
    return [given] if are_ends or isinstance(given, str) else list(given)
