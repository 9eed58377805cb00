"""Between event tables and Polars frames of time, event, source and target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.history.content import Stored
from nechain.history.events import (
    ADD_EDGE,
    CONTACT,
    EVENT_NAMES,
    NO_NODE,
    TICK_NAME,
    EventTable,
    run_starts,
    stable_order,
)
from nechain.history.labels import LabelCoder, order_seen
from nechain.history.times import Times, from_series, to_series
from nechain.support.arrays import Bytes, Codes, Ints
from nechain.support.errors import InputError
from nechain.support.wording import counted
lazy from nechain.history.building.net_changes import LiveGraph

EVENT_TYPE = pl.Enum([*EVENT_NAMES, TICK_NAME])
_TICK = len(EVENT_NAMES)
_CONTRADICTIONS = (
    "adds a node that is already there",
    "removes a node that is not there",
    "adds an edge that is already there",
    "removes an edge that is not there",
)


class Parsed(NamedTuple):
    """A frame's rows in order of time, not yet held against any state."""

    table: EventTable
    times: Times
    zoned: bool


def row_name(frame: pl.DataFrame, index: int) -> str:
    """How errors name a row: by the frame's `row` column, or else by its position from 1."""
    return f"row {frame['row'][int(index)] if 'row' in frame.columns else index + 1}"


def column(frame: pl.DataFrame, name: str, needed: pl.Series | bool = True) -> pl.Series:
    """A column that must have a value in the rows where it is needed."""
    if name not in frame.columns:
        if needed is True:
            raise InputError(f"the table needs a {name} column; it has {', '.join(frame.columns)}")
        return column(frame.with_columns(pl.lit(None).alias(name)), name, needed)
    if frame[name].has_nulls() and (empty := frame[name].is_null() & needed).any():
        raise InputError(f"{row_name(frame, empty.arg_max() or 0)}: the {name} is empty")
    return frame[name]


def parse(frame: pl.DataFrame, code: Callable[[pl.Series], Codes]) -> Parsed:
    """Check a frame, code its labels and sort it stably. Without an event column it is contacts."""
    times, zoned = from_series(column(frame, "time"))
    event = _events(frame)
    has_source = pl.Series(event != _TICK)
    has_target = has_source & pl.Series(event >= ADD_EDGE)
    source = code(_only(column(frame, "source", has_source), has_source))
    target = code(_only(column(frame, "target", has_target), has_target))
    if (rows := _order(times, event)) is not None:
        times, event, source, target = times[rows], event[rows], source[rows], target[rows]
    offsets = np.flatnonzero(np.append(run_starts(times), True))
    table = EventTable(offsets, event, source, target)
    if not has_source.all():
        table = table.where(event != _TICK)
    return Parsed(table, times[offsets[:-1]], zoned)


def build(
    frame: pl.DataFrame, *, directed: bool, multigraph: bool, strict: bool
) -> tuple[Stored, bool, tuple[str, ...]]:
    """The content that a frame describes, whether its times are zoned, and notes."""
    coder = LabelCoder()
    parsed = parse(frame, coder.codes)
    table = parsed.table
    notes: tuple[str, ...] = ()
    net = None
    if not table.only_contacts():
        applied = LiveGraph(directed=directed, multigraph=multigraph).feed(table)
        counts = count_contradictions(frame, parsed, applied.contradictions, strict=strict)
        notes = contradiction_notes(counts)
        table, net = applied.effective(table), applied.net
    labels = coder.labels()
    seen, codes = order_seen(table, len(labels))
    net = None if net is None else net.recoded(codes).oriented(directed)
    content = Stored(table.recoded(codes), parsed.times, labels.gather(seen), net_table=net)
    return content, parsed.zoned, notes


def count_contradictions(frame: pl.DataFrame, parsed: Parsed, rows: Ints, *, strict: bool) -> Ints:
    """How many of these rows there are of each event; or, if strict, an error for the first."""
    if strict and len(rows):
        event, index = parsed.table.event[rows[0]], _frame_row(frame, rows[0])
        ends = ("source", "target") if event >= ADD_EDGE else ("source",)
        names = ", ".join(repr(frame[end][index]) for end in ends)
        raise InputError(f"{row_name(frame, index)}: {_CONTRADICTIONS[event]} ({names})")
    return np.bincount(parsed.table.event[rows], minlength=len(_CONTRADICTIONS))


def contradiction_notes(counts: Ints) -> tuple[str, ...]:
    """The note on events that changed nothing, if there were any."""
    kinds = (
        ("add", "of a node that was there"),
        ("removal", "of a node that was not"),
        ("add", "of an edge that was there"),
        ("removal", "of an edge that was not"),
    )
    parts = [
        f"{counted(count, noun)} {rest}"
        for count, (noun, rest) in zip(counts.tolist(), kinds, strict=True)
        if count
    ]
    return (f"ignored what contradicts the state: {', '.join(parts)}",) if parts else ()


def to_frame(table: EventTable, times: Times, labels: pl.Series, zoned: bool) -> pl.DataFrame:
    """A table's rows under their labels, with a tick row for each empty step."""
    sizes = np.diff(table.offsets)
    ticks = table.offsets[:-1][sizes == 0]
    event = np.insert(table.event, ticks, _TICK)
    return pl.DataFrame(
        {
            "time": to_series(np.repeat(times, np.maximum(sizes, 1)), zoned),
            "event": EVENT_TYPE.categories.gather(event),
            "source": labelled(np.insert(table.source, ticks, NO_NODE), labels),
            "target": labelled(np.insert(table.target, ticks, NO_NODE), labels),
        }
    )


def labelled(codes: Codes, labels: pl.Series) -> pl.Series:
    """The label of each code, and null for NO_NODE."""
    return labels.gather(pl.Series(codes).cast(pl.UInt32, strict=False))


def _events(frame: pl.DataFrame) -> Bytes:
    if "event" not in frame.columns:
        return np.full(frame.height, CONTACT, np.uint8)
    events = names = column(frame, "event")
    if names.dtype != EVENT_TYPE:
        events = names.cast(pl.String).cast(EVENT_TYPE, strict=False)
    if events.has_nulls():
        index, known = events.is_null().arg_max() or 0, ", ".join(EVENT_TYPE.categories)
        raise InputError(f"{row_name(frame, index)}: {names[index]!r} is not one of {known}")
    return events.to_physical().to_numpy().astype(np.uint8)


def _only(labels: pl.Series, wanted: pl.Series) -> pl.Series:
    if wanted.all():
        return labels
    return pl.select(pl.when(wanted).then(labels).alias(labels.name)).to_series()


def _order(times: Times, event: Bytes) -> Ints | None:
    """The rows by time, with each step's contacts last; or None if they are in that order."""
    is_contact = event == CONTACT
    in_step = (times[1:] == times[:-1]) & (is_contact[1:] >= is_contact[:-1])
    if ((times[1:] > times[:-1]) | in_step).all():
        return None
    if is_contact.any() and not is_contact.all():
        return np.lexsort((is_contact, times))
    if times.dtype.kind == "f":
        return np.argsort(times, kind="stable")
    return stable_order(times.view(np.int64))


def _frame_row(frame: pl.DataFrame, table_row: int) -> int:
    """The row of a frame that `parse` puts at a row of its table."""
    event = _events(frame)
    rows = _order(from_series(frame["time"])[0], event)
    rows = np.arange(frame.height) if rows is None else rows
    return int(rows[event[rows] != _TICK][table_row])
