"""History: what happened to a network, and when."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from nechain.history import contacts, frames
from nechain.history.comparison import same_content
from nechain.history.content import Content as Content
from nechain.history.content import Kind as Kind
from nechain.history.content import Stored as Stored
from nechain.history.lifespans import Lifespans, lifespans
from nechain.history.table import CONTACT, EventTable, oriented
from nechain.history.times import FOREVER, Times, format_time
from nechain.support.arrays import Ints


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

    @property
    def input_rows(self) -> Ints | None:
        """Straight after `from_frame`: the frame's row behind each event, or -1 for none."""
        return getattr(self.content, "input_rows", None)

    @cached_property
    def has_contacts(self) -> bool:
        """Whether any event is a contact."""
        return bool(self.table.event.max(initial=0) == CONTACT)

    @cached_property
    def sampling_interval(self) -> Any:
        """The interval at which contacts were sampled, or None if they do not look sampled."""
        if not self.has_contacts:
            return None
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
        return replace(self, content=content, kind="events", lifetime=None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, History):
            return NotImplemented
        alike = (self.kind, self.directed) == (other.kind, other.directed)
        return alike and same_content(self.content, other.content, self.directed)

    @cached_property
    def _net(self) -> History:
        table = self.table
        if table.only_contacts():
            source, target = oriented(table.source, table.target, self.directed)
            table = table._replace(source=source, target=target)
        else:
            from nechain.history.state import LiveGraph  # Contacts alone need no compiler.

            table = LiveGraph(directed=self.directed, multigraph=self.multigraph).feed(table).net
        return replace(self, content=Stored(table, self.times, self.labels, is_net=True))
