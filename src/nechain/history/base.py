"""The fields of a history, and what follows from them directly.

Shaping, graphs and tracking take a `BaseHistory`. `History` adds them to it as methods.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from nechain.history import contacts, edge_data
from nechain.history.content import Content, Kind, Stored
from nechain.history.events import CONTACT, EventTable
from nechain.history.node_attributes import without_mentions
from nechain.history.spans import Lifespans, lifespans
from nechain.history.times import FOREVER, DurationLike, Times, format_time, parse_duration
lazy from nechain.history.building.net_changes import LiveGraph


@dataclass(frozen=True, eq=False, repr=False)
class BaseHistory:
    """Timed events on labelled nodes, and how they are to be read."""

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
    def edge_data(self) -> pl.DataFrame | None:
        """The `weight` and `edge_type` of each row of `table`, where the history has them."""
        return self.content.edge_data if isinstance(self.content, Stored) else None

    @property
    def node_data(self) -> pl.DataFrame | None:
        """The attributes of each node code, if there are any."""
        return self.content.node_data if isinstance(self.content, Stored) else None

    @property
    def is_net(self) -> bool:
        """Whether the table is known to be in net form."""
        return getattr(self.content, "is_net", False)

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
        variants = None if self.edge_data is None else edge_data.variants(self.edge_data)
        return lifespans(self.table, self.nodes, self.directed, variants)

    def format_time(self, time: Any) -> int | float | str:
        """One of this history's times, for output and JSON."""
        return format_time(time, self.zoned)

    def noted(self, *notes: str) -> Self:
        """This history with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def with_lifetime(self, lifetime: DurationLike | None) -> Self:
        """This history with contacts that last so long as edges: "20s", a number or "forever"."""
        duration = None if lifetime is None else parse_duration(lifetime, self.times)
        return replace(self, lifetime=duration)

    def without_mentions_of(self, labels: pl.Series) -> Self:
        """This history without the values of node attributes that name any of some nodes."""
        if self.node_data is None:
            return self
        data = edge_data.without_empty_columns(without_mentions(self.node_data, labels))
        return replace(self, content=replace(self._stored(), node_data=data))

    def net(self) -> Self:
        """The same steps and codes, each step holding only its net change.

        Its rows are remove_edge (between nodes that stay), remove_node, add_node, add_edge and
        contact, in that order. An undirected pair has the lower code first. An edge keeps the
        weight and the type with which it came.
        """
        return self if self.is_net else self._net

    def __getstate__(self) -> dict[str, Any]:
        """Workers get the fields, without what has been cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _stored(self) -> Stored:
        """The content, built in full."""
        if isinstance(self.content, Stored):
            return self.content
        return Stored(self.table, self.times, self.labels, self.is_net)

    @cached_property
    def _net(self) -> Self:
        content, directed, multigraph = self._stored(), self.directed, self.multigraph
        table, data = content.net_table, content.edge_data
        if self.table.only_contacts():
            table = self.table.oriented(directed)
        else:
            if table is None:
                table = LiveGraph(directed=directed, multigraph=multigraph).feed(self.table).net
            if data is not None:
                data = edge_data.without_empty_columns(
                    edge_data.net_data(
                        table, self.lifespans, data, directed=directed, multigraph=multigraph
                    )
                )
        content = replace(content, table=table, is_net=True, net_table=None, edge_data=data)
        return replace(self, content=content)
