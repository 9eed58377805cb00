"""Shaping: a part of a history, coarser steps, a subset of its nodes, or new labels.

`Shaping` holds these as the options that `read` and every command share.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from nechain.history import edge_data, node_attributes
from nechain.history.base import BaseHistory
from nechain.history.content import Stored, renumbered
from nechain.history.events import EventTable, joined
from nechain.history.labels import LabelCoder
from nechain.history.spans import Lifespans, chained, merged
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

type TimeRange = str | tuple[TimeLike | None, TimeLike | None]

_MOST_WINDOWS = 50_000_000
_A_MONDAY = np.datetime64("1970-01-05")


class _Nodes(NamedTuple):
    """The label and the attributes of each node code."""

    labels: pl.Series
    attributes: pl.DataFrame | None


@dataclass(frozen=True, kw_only=True)
class Shaping:
    """What to keep of a history, and in what form. Text is read as the command line gives it.

    The order is: `exclude`, `start` and `end` (both included), `rename`, `nodes` (by their new
    names), `every`, `lifetime`. `rename` is a map, a pair of a regular expression and its
    replacement, or a regular expression whose match is deleted.
    """

    start: TimeLike | None = None
    end: TimeLike | None = None
    exclude: Sequence[TimeRange] | TimeRange = ()
    every: DurationLike | None = None
    nodes: Collection[Any] | None = None
    rename: Mapping[Any, Any] | tuple[str, str] | str | None = None
    lifetime: DurationLike | None = None

    def apply[H: BaseHistory](self, history: H) -> H:
        """The shaped history. It is an error if nothing is left."""
        holes = _stretches(self.exclude)
        history = self._by_node(self._in_range(self._with_unit_note(history), holes))
        if self.every is not None:
            history = resample(history, self.every)
            # An empty window in an excluded stretch was not observed to be empty.
            empty = np.diff(history.table.offsets) == 0
            history = _without_steps(history, _inside(history.times, holes) & empty)
        if self.lifetime is not None:
            history = history.with_lifetime(self.lifetime)
            if not history.has_contacts:
                history = history.noted("there are no contacts for the lifetime to apply to")
        return history

    @property
    def is_moment(self) -> bool:
        """Whether the range is one time. If no step is there, it takes the last graph before."""
        return self.start is not None and self.start == self.end and not self.exclude

    def keeps(self, times: Times) -> Flags:
        """Which of some rising times `start`, `end` and `exclude` keep."""
        return _inside(times, [(self.start, self.end)]) & ~_inside(times, _stretches(self.exclude))

    def _in_range[H: BaseHistory](self, history: H, holes: Sequence[TimeRange]) -> H:
        if len(history.times) == 0 or (self.start is None and self.end is None and not holes):
            return history
        kept = between(exclude(history, holes), self.start, self.end, with_end=True)
        if len(kept.times) == 0 and self.is_moment and not history.table.only_contacts():
            last = history.times[: steps_until(history.times, cast("TimeLike", self.end))][-1:]
            kept = between(history, last[0], last[0], with_end=True) if len(last) else kept
        if len(kept.times) == 0:
            start, end = history.format_time(history.start), history.format_time(history.end)
            raise InputError(f"the chosen times hold nothing of a history from {start} to {end}")
        return kept

    def _by_node[H: BaseHistory](self, history: H) -> H:
        if isinstance(self.rename, tuple):
            history = rename(history, *self.rename)
        elif self.rename is not None:
            history = rename(history, self.rename, "")
        if self.nodes is not None:
            history = subset(history, self.nodes)
            if history.events == 0:
                raise InputError("no event is among the chosen nodes")
        return history

    def _with_unit_note[H: BaseHistory](self, history: H) -> H:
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


def respanned[H: BaseHistory](
    history: H, spans: Lifespans, times: Times, nodes: _Nodes | None = None
) -> H:
    """A history like another, made of spans that may overlap or be empty."""
    met = spans.contacts._replace(end=spans.contacts.start + 1).ends()
    present = merged(chained(spans.nodes, met))
    edges, data, directed = spans.edges.lasting(), history.edge_data, history.directed
    if not history.multigraph:
        edges, data = edge_data.simple_edges(edges, data, directed)
    elif data is not None:
        edges = edge_data.continued_edges(edges, data, directed)
    table, data = edge_data.table_with_data(present, edges, len(times), spans.contacts, data)
    made = _derived(history, table, times, data, nodes)
    if history.multigraph:
        return made.net() if data is None else made
    if edge_data.has_parallel_types(edges, data, directed):
        return replace(made, multigraph=True).noted(edge_data.PARALLEL_TYPES_NOTE)
    return made


def subset[H: BaseHistory](history: H, nodes: Iterable[Any]) -> H:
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
        made = respanned(history, Lifespans._make(parts), history.times)
    else:
        kept = np.append(kept, True)  # The spare last entry takes NO_NODE.
        rows = kept[table.source] & kept[table.target]
        made = _derived(history, table.where(rows), history.times, _data_where(history, rows))
    made = made.without_mentions_of(text.filter(~text.is_in(wanted.implode())))
    unknown = wanted.filter(~wanted.is_in(text.implode())).unique(maintain_order=True)
    if unknown.is_empty():
        return made
    return made.noted(
        f"did not find {counted(len(unknown), 'chosen node')}, such as {unknown[0]!r}"
    )


def rename[H: BaseHistory](history: H, names: Mapping[Any, Any] | str, replacement: str) -> H:
    """The history under new labels. A merged node is present while any of its members is."""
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
    attributes, data = history.node_data, history.edge_data
    if attributes is not None:
        attributes = node_attributes.after_renaming(attributes, history.labels, labels)
    if labels.n_unique() == len(labels):
        return _derived(history, history.table, history.times, data, _Nodes(labels, attributes))
    coder = LabelCoder()
    given = coder.codes(labels)
    ranks, labels = coder.in_label_order()
    codes = ranks[given]
    if attributes is not None:
        attributes = node_attributes.of_merged_nodes(attributes, codes)
    nodes = _Nodes(labels, attributes)
    if history.table.only_contacts():
        return _derived(history, history.table.recoded(codes), history.times, data, nodes)
    spans = Lifespans._make(part.recoded(codes) for part in history.lifespans)
    return respanned(history, spans, history.times, nodes)


def between[H: BaseHistory](
    history: H, start: TimeLike | None, end: TimeLike | None, *, with_end: bool
) -> H:
    """The steps from one time to another, opening with the state at the first."""
    _check_order(history.times, start, end)
    first = 0 if start is None else steps_before(history.times, start)
    steps_to = steps_until if with_end else steps_before
    stop = len(history.times) if end is None else max(first, steps_to(history.times, end))
    times, restated = history.times[first:stop], []
    if start is not None and first > 0 and not history.table.only_contacts():
        opening = parse_time(start, history.times)
        is_in_range = end is None or steps_to(np.array([opening]), end) == 1
        if len(times) and (times[0] == opening or history.kind == "snapshots"):
            restated.append(_restated(history, first, with_contacts=True))
            first += 1
        elif history.kind != "snapshots" and first < len(history.times) and is_in_range:
            restated.append(_restated(history, first - 1, with_contacts=False))
            times = np.append(opening, times)
    table = joined([*(table for table, _ in restated), history.table.between(first, stop)])
    data, offsets = history.edge_data, history.table.offsets
    if data is not None:
        openings = [part for _, part in restated if part is not None]
        data = pl.concat([*openings, data[int(offsets[first]) : int(offsets[stop])]])
    return _derived(history, table, times, data)


def exclude[H: BaseHistory](history: H, stretches: Sequence[TimeRange]) -> H:
    """The history without the steps in some ranges of time."""
    return _without_steps(history, _inside(history.times, stretches))


def resample[H: BaseHistory](history: H, every: DurationLike) -> H:
    """One step for each window, at the window's start, with its contacts and its net change."""
    grid, windows = windows_of(history.times, every)
    if len(history.times) == 0:
        return history
    if history.kind == "snapshots":
        kept, steps = np.unique(windows, return_inverse=True)  # An empty window is a gap.
    elif (count := int(windows[-1]) - int(windows[0]) + 1) > _MOST_WINDOWS:
        raise TooLargeError(f"every {every} makes {count:,} windows; the most is {_MOST_WINDOWS:,}")
    else:
        kept, steps = np.arange(windows[0], windows[-1] + 1), windows - windows[0]
    steps = np.append(steps, len(kept))
    coarse = _regrouped(history, steps, grid.times(kept), np.zeros(len(windows), np.bool_))
    # A contact lasts at least for its window, and the windows replace any sampling interval.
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


def _mapped(labels: list[str], names: Mapping[Any, Any]) -> list[str]:
    as_text = {str(old): str(new) for old, new in names.items()}
    return [as_text.get(label, label) for label in labels]


def _substituted(labels: list[str], pattern: str, replacement: str) -> list[str]:
    try:
        substitute = re.compile(pattern).sub
        return [substitute(replacement, label, count=1) for label in labels]
    except (re.error, IndexError) as error:
        raise InputError(f"cannot rename by {pattern!r} to {replacement!r}: {error}") from None


def _without_steps[H: BaseHistory](history: H, dropped: Flags) -> H:
    """The history without some steps and their contacts; their net change lands on the next."""
    if not dropped.any():
        return history
    steps = np.append(0, np.cumsum(~dropped))
    kept = _regrouped(history, steps, history.times[~dropped], dropped)
    after_holes = steps[1:-1][dropped[:-1] & ~dropped[1:]]
    return _resuming(kept, np.append(after_holes, _resumed_steps(history, steps)))


def _inside(times: Times, stretches: Sequence[TimeRange]) -> Flags:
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


def _regrouped[H: BaseHistory](history: H, steps: Ints, times: Times, dropped: Flags) -> H:
    """The history after step i has become `steps[i]`, without the contacts of dropped steps."""
    table, data = history.table, history.edge_data
    if table.only_contacts():
        if dropped.any():
            rows = np.repeat(~dropped, np.diff(table.offsets))
            table, data = table.where(rows), _data_where(history, rows)
        offsets = table.offsets[np.searchsorted(steps, np.arange(len(times) + 1))]
        return _derived(history, table._replace(offsets=offsets), times, data)
    spans = history.lifespans
    spans = spans._replace(contacts=spans.contacts.take(~dropped[spans.contacts.start]))
    return respanned(history, spans.on_steps(steps), times)


def _resumed_steps(history: BaseHistory, steps: Ints) -> Ints:
    """Where a history's resumptions fall after step i has become `steps[i]`."""
    return steps[np.searchsorted(history.times, np.array(history.resumptions, history.times.dtype))]


def _resuming[H: BaseHistory](history: H, steps: Ints) -> H:
    inner = np.unique(steps[(steps > 0) & (steps < len(history.times))])
    return replace(history, resumptions=tuple(history.times[inner]))


def _restated(
    history: BaseHistory, step: int, *, with_contacts: bool
) -> tuple[EventTable, pl.DataFrame | None]:
    """One step that builds from nothing the graph after a given step; and its edge data."""
    nodes, edges, contacts = history.lifespans
    met = contacts.take((contacts.start == step) & with_contacts)
    nodes, edges, met = (spans.covering(step).as_one_step() for spans in (nodes, edges, met))
    return edge_data.table_with_data(nodes, edges, 1, met, history.edge_data)


def _derived[H: BaseHistory](
    history: H,
    table: EventTable,
    times: Times,
    data: pl.DataFrame | None,
    nodes: _Nodes | None = None,
) -> H:
    """A history like another, of other events. Nodes that it does not use are dropped."""
    labels, attributes = nodes or (history.labels, history.node_data)
    if table.source is history.table.source and nodes is None:
        content = Stored(table, times, labels, edge_data=data, node_data=attributes)
    else:
        content = renumbered(table, times, labels, data, attributes)
    return replace(
        history,
        content=content,
        seed=None,
        known_interval=history.sampling_interval,
        resumptions=tuple(time for time in history.resumptions if time in times[1:]),
    )


def _data_where(history: BaseHistory, rows: Flags) -> pl.DataFrame | None:
    return None if history.edge_data is None else history.edge_data.filter(rows)


def _ends(stretch: str) -> tuple[str | None, str | None]:
    start, dots, end = (part.strip() for part in stretch.partition(".."))
    if not start and not end:
        raise InputError(f"cannot read {stretch!r} as a stretch of time; write it as FROM..TO")
    return start or None, (end or None) if dots else start


def _stretches(given: Any) -> Sequence[TimeRange]:
    """Several stretches, or one: "FROM..TO", or a tuple of its two ends."""
    is_pair = isinstance(given, tuple) and len(given) == 2
    are_ends = is_pair and not any(isinstance(end, tuple) or ".." in str(end) for end in given)
    return [given] if are_ends or isinstance(given, str) else list(given)
