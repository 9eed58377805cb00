"""Between event tables and Polars frames of time, event, source and target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.history import edge_data
from nechain.history.content import Stored
from nechain.history.events import (
    ADD_EDGE,
    CONTACT,
    EVENT_NAMES,
    NO_NODE,
    REMOVE_EDGE,
    TICK_NAME,
    EventTable,
    run_starts,
    stable_order,
)
from nechain.history.labels import LabelCoder, order_seen
from nechain.history.times import Times, from_series, to_series
from nechain.support.arrays import Bytes, Codes, Ints
from nechain.support.errors import InputError
from nechain.support.wording import counted, quoted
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
    """A frame's rows in order of time, not yet checked against the state of a graph."""

    table: EventTable
    times: Times
    zoned: bool


class BuiltEvents(NamedTuple):
    """What a frame describes."""

    content: Stored
    zoned: bool
    multigraph: bool
    notes: tuple[str, ...]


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


def edge_columns(frame: pl.DataFrame) -> pl.DataFrame | None:
    """A frame's weights as floats and its edge types as text, or None if it has neither."""
    columns = []
    for name, dtype in edge_data.SCHEMA.items():
        if name not in frame:
            continue
        given = frame[name]
        if given.dtype.is_nested() or given.dtype in (pl.Object, pl.Binary, pl.Duration):
            raise InputError(f"the {name} must be a number or text, not {given.dtype}")
        if name == edge_data.EDGE_TYPE or not given.dtype.is_numeric():
            given = given.cast(pl.String).replace("", None)
        values = given.cast(dtype, strict=False)
        if name == edge_data.WEIGHT:
            if (bad := given.is_not_null() & values.is_infinite().fill_null(True)).any():
                index = bad.arg_max() or 0
                cause = f"the weight {quoted(given[index])} is not a finite number"
                raise InputError(f"{row_name(frame, index)}: {cause}")
            values = values.fill_nan(None)
        columns.append(values)
    return edge_data.without_empty_columns(pl.DataFrame(columns)) if columns else None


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


def build(frame: pl.DataFrame, *, directed: bool, multigraph: bool, strict: bool) -> BuiltEvents:
    """The content that a frame describes, without the rows that contradict the state."""
    coder = LabelCoder()
    parsed = parse(frame, coder.codes)
    table, data, net = parsed.table, edge_columns(frame), None
    notes: tuple[str, ...] = ()
    if data is not None:
        data = data[_frame_rows(frame)]
    if not table.only_contacts():
        kept = np.ones(len(table.event), np.bool_)
        if data is not None and (multigraph or _has_pair_of_two_types(table, data, directed)):
            # The graph below knows nothing of types, so the edges are judged here first.
            matched = edge_data.match_removals(table, data, directed, multigraph)
            kept[matched.contradictions] = False
            table, data = table.where(kept), edge_data.gathered(data, matched.data_rows)
            if matched.has_parallel_edges and not multigraph:
                multigraph, notes = True, (edge_data.PARALLEL_TYPES_NOTE,)
        applied = LiveGraph(directed=directed, multigraph=multigraph).feed(table)
        if len(contradictions := applied.contradictions):
            kept[np.flatnonzero(kept)[contradictions]] = False
        counts = count_contradictions(frame, parsed, np.flatnonzero(~kept), strict=strict)
        notes += contradiction_notes(counts)
        table, net = applied.effective(table), applied.net
        if data is not None:
            rows = np.full(len(table.event), edge_data.NO_DATA)
            rows[table.event >= ADD_EDGE] = np.flatnonzero(kept & (parsed.table.event >= ADD_EDGE))
            if not multigraph:
                sources = edge_data.simple_data_rows(table, directed)
                rows = np.append(rows, edge_data.NO_DATA)[sources]
            data = edge_data.gathered(data, rows)
    labels = coder.labels()
    seen, codes = order_seen(table, len(labels))
    content = Stored(
        table.recoded(codes),
        parsed.times,
        labels.gather(seen),
        net_table=None if net is None else net.recoded(codes).oriented(directed),
        edge_data=edge_data.without_empty_columns(data),
    )
    return BuiltEvents(content, parsed.zoned, multigraph, notes)


def count_contradictions(frame: pl.DataFrame, parsed: Parsed, rows: Ints, *, strict: bool) -> Ints:
    """How many of these rows there are of each event; or, if strict, an error for the first."""
    if strict and len(rows):
        event, index = parsed.table.event[rows[0]], int(_frame_rows(frame)[rows[0]])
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


def to_frame(
    table: EventTable,
    times: Times,
    labels: pl.Series,
    zoned: bool,
    data: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """A table's rows with their labels and edge data, and a tick row for each empty step."""
    sizes = np.diff(table.offsets)
    ticks = table.offsets[:-1][sizes == 0]
    event = np.insert(table.event, ticks, _TICK)
    frame = pl.DataFrame(
        {
            "time": to_series(np.repeat(times, np.maximum(sizes, 1)), zoned),
            "event": EVENT_TYPE.categories.gather(event),
            "source": labelled(np.insert(table.source, ticks, NO_NODE), labels),
            "target": labelled(np.insert(table.target, ticks, NO_NODE), labels),
        }
    )
    if data is None:
        return frame
    rows = np.insert(np.arange(data.height), ticks, edge_data.NO_DATA)
    return frame.hstack(edge_data.gathered(data, rows))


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


def _has_pair_of_two_types(table: EventTable, data: pl.DataFrame, directed: bool) -> bool:
    """Whether the changes of some pair name two types. A removal may leave its type out."""
    if edge_data.EDGE_TYPE not in data:
        return False
    table, types = table.oriented(directed), data[edge_data.EDGE_TYPE]
    has_type = types.is_not_null().to_numpy()
    named = (table.event == ADD_EDGE) | ((table.event == REMOVE_EDGE) & has_type)
    rows = pl.DataFrame({"source": table.source, "target": table.target, "type": types})
    return rows.filter(named).unique().select("source", "target").is_duplicated().any()


def _frame_rows(frame: pl.DataFrame) -> Ints:
    """The row of a frame that `parse` puts at each row of its table."""
    event = _events(frame)
    rows = _order(from_series(frame["time"])[0], event)
    rows = np.arange(frame.height) if rows is None else rows
    in_order: Ints = rows[event[rows] != _TICK]
    return in_order
