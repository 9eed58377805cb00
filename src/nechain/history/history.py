"""History: what happened to a network, and when.

Whether two event tables say the same, whatever their codes and their order within steps.

How a history shows itself at a prompt and in a notebook.
"""

import html
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
lazy import networkx as nx
lazy from numpy.typing import NDArray

from nechain.history import contacts, graphs, shaping
from nechain.history.building import frames
from nechain.history.building.frames import to_frame
from nechain.history.content import KINDS, Content
from nechain.history.content import Kind as Kind
from nechain.history.content import Stored as Stored
from nechain.history.events import CONTACT, NO_NODE, EventTable, oriented
from nechain.history.labels import LabelCoder
from nechain.history.properties.tracking import PROPERTIES, Property, track
from nechain.history.spans import Lifespans, lifespans
from nechain.history.times import (
    FOREVER,
    DurationLike,
    TimeLike,
    Times,
    format_duration,
    format_time,
    is_dated,
    parse_duration,
    to_series,
)
from nechain.support.errors import InputError
from nechain.support.wording import counted
lazy from nechain.history.building.net_changes import LiveGraph


def same_content(first: Content, second: Content, directed: bool) -> bool:
    """Whether the steps fall at the same times and hold the same labelled events."""
    if not _same_times(first.times, second.times):
        return False
    if not np.array_equal(first.table.offsets, second.table.offsets):
        return False
    coder = LabelCoder()
    return _sorted_rows(first, coder, directed).equals(_sorted_rows(second, coder, directed))


def _same_times(first: Times, second: Times) -> bool:
    if is_dated(first) != is_dated(second) or not np.array_equal(first, second):
        return False
    # NumPy compares an integer with a float by rounding the integer.
    return np.array_equal(first.astype(second.dtype), second) and np.array_equal(
        second.astype(first.dtype), first
    )


def _sorted_rows(content: Content, coder: LabelCoder, directed: bool) -> pl.DataFrame:
    table = content.table
    codes = np.append(coder.codes(content.labels), np.int32(NO_NODE))
    source, target = oriented(codes[table.source], codes[table.target], directed)
    rows = {"step": table.row_steps(), "event": table.event, "source": source, "target": target}
    return pl.DataFrame(rows).sort(list(rows))


_ROWS_SHOWN = 10


def summary(history: History) -> str:
    """One line on what a history holds."""
    direction = "directed" if history.directed else "undirected"
    parts = [
        f"{direction}{' multigraph' if history.multigraph else ''} {history.kind}",
        counted(history.nodes, "node"),
        f"{counted(history.events, 'event')} at {counted(len(history.times), 'time')}",
    ]
    if len(history.times):
        start, end = history.format_time(history.start), history.format_time(history.end)
        parts[-1] += f" from {start} to {end}"
    if history.lifetime is not None:
        parts.append(f"contacts last {format_duration(history.lifetime)}")
    if history.seed is not None:
        parts.append(f"seed {history.seed}")
    return ", ".join(parts)


def as_html(history: History) -> str:
    """The summary, the notes and the first rows."""
    head = next(history.table.pieces(_ROWS_SHOWN), history.table)
    times = history.times[: head.step_count]
    rows = to_frame(head, times, history.labels, history.zoned).head(_ROWS_SHOWN)
    notes = "".join(f"<li>{html.escape(note)}</li>" for note in history.notes)
    heading = f"<p><b>History</b>: {html.escape(summary(history))}</p><ul>{notes}</ul>"
    return f"<div>{heading}<p>Its first rows:</p>{rows._repr_html_()}</div>"


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Timed events on labelled nodes. It never changes once made."""

    content: Content
    kind: Kind
    directed: bool
    multigraph: bool = False
    seed: int | None = None
    notes: tuple[str, ...] = ()
    # Whether the times came with a zone. They are then held as UTC.
    zoned: bool = False
    # How long a contact lasts as an edge, if that was given: see `with_lifetime`.
    lifetime: Any = None
    # The sampling interval of the history that this one was shaped from, if that had one.
    known_interval: Any = None
    # The time of the first step after each excluded stretch, which holds the change across it.
    resumptions: tuple[Any, ...] = ()

    @classmethod
    def from_frame(
        cls,
        frame: pl.DataFrame,
        *,
        kind: Kind,
        directed: bool,
        multigraph: bool = False,
        strict: bool = False,
    ) -> History:
        """A history from rows of time, event, source and target; without `event`, of contacts.

        Rows are sorted by time, stably. Events that contradict the state change nothing and are
        counted in a note, or with `strict` are an error. An edge declares the nodes that it needs.
        """
        if kind not in KINDS:
            raise InputError(f"the kind must be one of {', '.join(KINDS)}, not {kind!r}")
        content, zoned, notes = frames.build(
            frame, directed=directed, multigraph=multigraph, strict=strict
        )
        return cls(content, kind, directed, multigraph, notes=notes, zoned=zoned)

    @property
    def table(self) -> EventTable:
        """The events, as arrays over node codes."""
        return self.content.table

    @property
    def times(self) -> Times:
        """The time of each step."""
        return self.content.times

    @property
    def labels(self) -> pl.Series:
        """The label of each node code."""
        return self.content.labels

    @property
    def events(self) -> int:
        """The number of events."""
        return len(self.table.event)

    @property
    def nodes(self) -> int:
        """The number of nodes ever seen."""
        return len(self.labels)

    @property
    def start(self) -> Any:
        """The first time, or None if there is no step."""
        return self.times[0] if len(self.times) else None

    @property
    def end(self) -> Any:
        """The last time, or None if there is no step."""
        return self.times[-1] if len(self.times) else None

    @cached_property
    def has_contacts(self) -> bool:
        """Whether any event is a contact."""
        return bool(self.table.event.max(initial=0) == CONTACT)

    @cached_property
    def sampling_interval(self) -> Any:
        """The interval at which contacts were sampled, or None if they do not look sampled."""
        if self.known_interval is not None or not self.has_contacts:
            return self.known_interval
        return contacts.sampling_interval(self.table, self.times, self.directed)

    @property
    def contact_lifetime(self) -> Any:
        """How long a contact lasts: `lifetime`, or else the sampling interval, or else infinity."""
        if self.lifetime is not None:
            return self.lifetime
        return FOREVER if self.sampling_interval is None else self.sampling_interval

    @cached_property
    def lifespans(self) -> Lifespans:
        """The steps through which each node, edge and contact is there."""
        return lifespans(self.table, self.nodes, self.directed)

    def format_time(self, time: Any) -> int | float | str:
        """One of this history's times, for output and JSON."""
        return format_time(time, self.zoned)

    def noted(self, *notes: str) -> History:
        """This history with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def to_frame(self) -> pl.DataFrame:
        """The events as time, event, source and target, with a `tick` row for each empty step."""
        return frames.to_frame(self.table, self.times, self.labels, self.zoned)

    def net(self) -> History:
        """The same steps and codes, each step holding only its net change.

        Its rows are remove_edge (between nodes that stay), remove_node, add_node, add_edge and
        contact, in that order. An undirected pair has the lower code first.
        """
        return self if getattr(self.content, "is_net", False) else self._net

    def as_changes(self) -> History:
        """This history with its contacts turned into edges that last for `contact_lifetime`.

        Each expiry up to the last time is a step. The codes stay the same.
        """
        if not self.has_contacts:
            return self
        table, times = contacts.changes(
            self.lifespans,
            self.times,
            self.contact_lifetime,
            directed=self.directed,
            multigraph=self.multigraph,
        )
        content = Stored(table, times, self.labels, is_net=not self.multigraph)
        return replace(self, content=content, kind="events", lifetime=None, known_interval=None)

    def at(self, time: TimeLike) -> nx.Graph[Any]:
        """The graph after the events up to and at a time. A date takes in its whole day."""
        return graphs.at(self, time)

    def diff(self, first: TimeLike, second: TimeLike) -> graphs.Diff:
        """The nodes and edges that came and went between the graphs at two times."""
        return graphs.diff(self, first, second)

    def track(self, what: Property) -> NDArray[Any]:
        """A named property, or a function of a read-only NetworkX graph, at each of `times`."""
        return track(self, {"values": what})["values"]

    def track_frame(self, *properties: Property, **named: Property) -> pl.DataFrame:
        """A frame of the time and several properties; by default, all the named ones."""
        columns = {getattr(what, "__name__", str(what)): what for what in properties}
        if len(columns) < len(properties) or "time" in columns | named:
            raise InputError("two columns would share a name; name them, as in size=len")
        values = track(self, columns | named or {name: name for name in PROPERTIES})
        return pl.DataFrame({"time": to_series(self.times, self.zoned), **values})

    def between(self, start: TimeLike | None = None, end: TimeLike | None = None) -> History:
        """The part from one time to another, both included. It opens with the state at `start`."""
        return shaping.between(self, start, end, with_end=True)

    def exclude(self, *stretches: shaping.Stretch) -> History:
        """This history without the steps in some stretches: "FROM..TO" or pairs, ends included.

        The net change across a hole lands on the next step, and the contacts in it are dropped.
        """
        return shaping.without_steps(self, shaping.inside(self.times, stretches))

    def resample(self, every: DurationLike) -> History:
        """One step for each window, such as "1d": its contacts, and its net change of state."""
        return shaping.resample(self, every)

    def subset(self, nodes: Iterable[Any]) -> History:
        """The history of some nodes and of the edges between them."""
        return shaping.subset(self, nodes)

    def rename(self, names: Mapping[Any, Any] | str, replacement: str = "") -> History:
        """New labels from a map, or by replacing a regular expression. Equal labels merge."""
        return shaping.rename(self, names, replacement)

    def with_lifetime(self, lifetime: DurationLike | None) -> History:
        """This history with contacts that last so long as edges: "20s", a number or "forever"."""
        duration = None if lifetime is None else parse_duration(lifetime, self.times)
        return replace(self, lifetime=duration)

    def __getitem__(self, times: slice) -> History:
        """The part from one time to just before another. It opens with the state at its start."""
        if not isinstance(times, slice) or times.step is not None:
            raise TypeError("write history[start:stop] for a part, or history.at(time) for a graph")
        return shaping.between(self, times.start, times.stop, with_end=False)

    def __iter__(self) -> Iterator[nx.Graph[Any]]:
        """A new graph for each of `times`."""
        return (graph.copy() for graph in graphs.evolving(self))

    def __getstate__(self) -> dict[str, Any]:
        """Workers get the fields, without what has been cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return f"<History: {summary(self)}>"

    def _repr_html_(self) -> str:
        return as_html(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, History):
            return NotImplemented
        alike = (self.kind, self.directed) == (other.kind, other.directed)
        return alike and same_content(self.content, other.content, self.directed)

    @cached_property
    def _net(self) -> History:
        table = getattr(self.content, "net_table", None)
        if table is None and self.table.only_contacts():
            table = self.table.oriented(self.directed)
        elif table is None:
            graph = LiveGraph(directed=self.directed, multigraph=self.multigraph)
            table = graph.feed(self.table).net
        return replace(self, content=Stored(table, self.times, self.labels, is_net=True))
