"""Cutting a history into sections that each restate the live graph, and joining them again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nechain.archive import container
from nechain.archive.blocks.block import Section, joined_content
from nechain.archive.coders.rows import sort_order
from nechain.history import edge_data
from nechain.history.building.frames import EVENT_TYPE
from nechain.history.building.net_changes import LiveGraph
from nechain.history.content import Stored, renumbered
from nechain.history.events import ADD_EDGE, CONTACT, EVENT_NAMES, EventTable, joined
from nechain.history.history import History
from nechain.history.times import Times

# A block holds at least this many times the rows that restate its graph.
RESTATING_SHARE = 10


def cut(section: Section, block_events: int) -> Iterator[Section]:
    """Sections of at least `block_events` events each. Contacts alone have no graph to restate."""
    history = section.history
    table = history.table
    graph = LiveGraph(directed=history.directed, multigraph=history.multigraph)
    opening: EventTable | None = None
    first = 0
    while True:
        restated = 0 if opening is None else len(opening.event)
        stop = _block_end(table, first, max(block_events, RESTATING_SHARE * restated))
        if first == 0 and stop == table.step_count:
            yield section
            return
        steps, restates = table.between(first, stop), opening is not None
        whole = steps if opening is None else joined([opening, steps])
        data = _data_between(history, first, stop)
        if opening is not None:
            restated_data = _live_data(history, first, opening)
            data = edge_data.concatenated([(restated_data, restated), (data, len(steps.event))])
        part = _like(history, whole, history.times[first - restates : stop], data)
        yield Section(part, restates or (first == 0 and section.restates))
        if stop == table.step_count:
            return
        if has_state(history):
            graph.feed(steps)
            opening = graph.restated()
        first = stop


def join(sections: Sequence[Section]) -> Section:
    """Consecutive sections as one."""
    first = sections[0]
    if len(sections) == 1:
        return first
    parts = [_content(first.history, False), *(_content(*section) for section in sections[1:])]
    return first._replace(history=replace(first.history, content=joined_content(parts)))


def between(history: History, first: int, stop: int) -> History:
    """Some steps with only their own labels. They may need the steps before to make sense."""
    table = history.table.between(first, stop)
    return _like(history, table, history.times[first:stop], _data_between(history, first, stop))


def own_steps(section: Section) -> History:
    """A section's events without its restated graph. They may need that graph to make sense."""
    return replace(section.history, content=_content(*section))


def has_state(history: History) -> bool:
    """Whether later events can depend on these."""
    return history.kind != "contacts" or not history.table.only_contacts()


def final_state(history: History) -> History:
    """One step, at a history's last time, that builds the graph that it leaves."""
    graph = LiveGraph(directed=history.directed, multigraph=history.multigraph)
    graph.feed(history.table)
    table = graph.restated()
    return _like(history, table, history.times[-1:], _live_data(history, len(history.times), table))


def no_steps(history: History) -> History:
    """An empty history of the same kind, direction and types."""
    content = Stored(history.table.between(0, 0), history.times[:0], history.labels[:0])
    return replace(history, content=content)


def extended(before: History, events: pl.DataFrame, *, strict: bool = False) -> History:
    """A history, then later rows of time, event, source and target, checked against its state."""
    parts = [frame for frame in (before.to_frame(), events) if len(frame)]
    event = pl.col("event").cast(EVENT_TYPE)
    implied = CONTACT if before.kind == "contacts" else ADD_EDGE
    named = [
        frame.with_columns(event if "event" in frame.columns else _only(implied)) for frame in parts
    ]
    built = History.from_frame(
        pl.concat(named, how="diagonal_relaxed"),
        kind=before.kind,
        directed=before.directed,
        multigraph=before.multigraph,
        strict=strict,
    )
    return replace(before, content=built.content, multigraph=built.multigraph, notes=built.notes)


def _only(event: int) -> pl.Expr:
    return pl.lit(EVENT_NAMES[event], EVENT_TYPE).alias("event")


def _block_end(table: EventTable, first: int, events: int) -> int:
    """The step after a block. The last block absorbs a remainder too short to be a block."""
    offsets = table.offsets
    stop = max(int(np.searchsorted(offsets, offsets[first] + events)), first + 1)
    if stop >= table.step_count or offsets[-1] - offsets[stop] < events:
        stop = table.step_count
    return min(stop, first + container.BLOCK_STEPS - 1)


def _like(history: History, table: EventTable, times: Times, data: pl.DataFrame | None) -> History:
    return replace(history, content=renumbered(table, times, history.labels, data))


def _data_between(history: History, first: int, stop: int) -> pl.DataFrame | None:
    data, offsets = history.edge_data, history.table.offsets
    return None if data is None else data[int(offsets[first]) : int(offsets[stop])]


def _live_data(history: History, step: int, restated: EventTable) -> pl.DataFrame | None:
    """The data of the rows that restate the graph just before a step."""
    if history.edge_data is None:
        return None
    edges = history.lifespans.edges.oriented(history.directed)
    edges = edges.take((edges.start < step) & (edges.end >= step))
    assert edges.data_row is not None
    restated = restated.oriented(history.directed)
    added = np.flatnonzero(restated.event == ADD_EDGE)
    added = added[sort_order([restated.source[added], restated.target[added]])]
    rows = np.full(len(restated.event), edge_data.NO_DATA)
    rows[added] = edges.data_row[sort_order([edges.source, edges.target, edges.data_row])]
    return edge_data.gathered(history.edge_data, rows)


def _content(history: History, skips_first: bool) -> Stored:
    first = int(skips_first)
    table = history.table.between(first, len(history.times))
    data = _data_between(history, first, len(history.times))
    return Stored(table, history.times[first:], history.labels, edge_data=data)
