"""`History`: a temporal network, with the methods that users call on it."""

import html
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl
lazy import networkx as nx
lazy from numpy.typing import NDArray

from nechain.history import contacts, graphs, node_attributes, shaping
from nechain.history.base import BaseHistory
from nechain.history.building import frames
from nechain.history.content import KINDS, Kind, Stored, same_content
from nechain.history.edge_data import EDGE_TYPE, WEIGHT
from nechain.history.properties.tracking import PROPERTIES, Property, track
from nechain.history.times import DurationLike, TimeLike, format_duration, to_series
from nechain.support.arrays import Floats
from nechain.support.errors import InputError
from nechain.support.wording import counted, listed

_ROWS_SHOWN = 10


class History(BaseHistory):
    """A temporal network: timed events on labelled nodes. It never changes once made."""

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
        The columns `weight` and `edge_type` are optional.
        """
        if kind not in KINDS:
            raise InputError(f"the kind must be one of {', '.join(KINDS)}, not {kind!r}")
        built = frames.build(frame, directed=directed, multigraph=multigraph, strict=strict)
        return cls(
            built.content, kind, directed, built.multigraph, notes=built.notes, zoned=built.zoned
        )

    @property
    def node_attributes(self) -> pl.DataFrame:
        """A row for each of `labels`: `node`, then its attributes, with null for a missing one."""
        nodes = self.labels.to_frame(node_attributes.NODE)
        return nodes if self.node_data is None else nodes.hstack(self.node_data)

    @property
    def edge_weights(self) -> Floats | None:
        """The weight of each row of `table`, with NaN where it has none; or None if none has."""
        weights = self._edge_column(WEIGHT)
        return None if weights is None else weights.to_numpy()

    @property
    def edge_types(self) -> pl.Series | None:
        """The type of each row of `table`, with null where it has none; or None if none has."""
        return self._edge_column(EDGE_TYPE)

    @property
    def data_names(self) -> list[str]:
        """The names of the node attributes, then those of `weight` and `edge_type`, if present."""
        parts = (self.node_data, self.edge_data)
        return [name for part in parts if part is not None for name in part.columns]

    def with_node_attributes(self, table: pl.DataFrame) -> History:
        """This history with the attributes in a frame whose first column is the node.

        They replace any of the same name. Labels match as text, so 7 matches "7". It is an error
        if no row matches a node, or if two rows give a node different values.
        """
        columns, notes = node_attributes.for_labels(pl.DataFrame(table), self.labels)
        return self._with_node_columns(columns).noted(*notes)

    def with_known_attributes(self, table: pl.DataFrame) -> History:
        """`with_node_attributes` for a table that has a row at most for each `node`, as text.

        It may lack some nodes, or all, and no note says so.
        """
        nodes = self.labels.cast(pl.String).to_frame(node_attributes.NODE)
        columns = nodes.join(table, node_attributes.NODE, how="left", maintain_order="left")[:, 1:]
        return self._with_node_columns(columns.get_columns())

    def _with_node_columns(self, columns: list[pl.Series]) -> History:
        data = self.node_attributes.with_columns(columns).drop(node_attributes.NODE)
        return replace(
            self, content=replace(self._stored(), node_data=data if data.width else None)
        )

    def without_node_attributes(self) -> History:
        """This history with only its edges' weights and types."""
        if self.node_data is None:
            return self
        return replace(self, content=replace(self._stored(), node_data=None))

    def topology(self) -> History:
        """This history without its node attributes, edge weights and edge types."""
        if not self.data_names:
            return self
        plain = replace(self, content=replace(self._stored(), edge_data=None, node_data=None))
        # Snapshots and spells restate an edge only when its data change.
        restates = self.kind == "snapshots" or (self.kind == "spells" and not self.multigraph)
        if self.edge_data is None or not restates or self.table.only_contacts():
            return plain
        return shaping.respanned(plain, plain.lifespans, self.times)

    def to_frame(self) -> pl.DataFrame:
        """The events as time, event, source and target, with a `tick` row for each empty step.

        `weight` and `edge_type` follow, where the history has them.
        """
        return frames.to_frame(self.table, self.times, self.labels, self.zoned, self.edge_data)

    def as_changes(self) -> History:
        """This history with its contacts turned into edges that last for `contact_lifetime`.

        Each expiry up to the last time is a step. The codes stay the same.
        """
        if not self.has_contacts:
            return self
        table, times, data = contacts.changes_with_data(
            self.lifespans,
            self.times,
            self.contact_lifetime,
            self.edge_data,
            directed=self.directed,
            multigraph=self.multigraph,
        )
        is_net = not self.multigraph and data is None
        content = Stored(table, times, self.labels, is_net, None, data, self.node_data)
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

    def exclude(self, *stretches: shaping.TimeRange) -> History:
        """This history without the steps in some stretches: "FROM..TO" or pairs, ends included.

        The net change across a hole lands on the next step, and the contacts in it are dropped.
        """
        return shaping.exclude(self, stretches)

    def resample(self, every: DurationLike) -> History:
        """One step for each window, such as "1d": its contacts, and its net change of state."""
        return shaping.resample(self, every)

    def subset(self, nodes: Iterable[Any]) -> History:
        """The history of some nodes and of the edges between them."""
        return shaping.subset(self, nodes)

    def rename(self, names: Mapping[Any, Any] | str, replacement: str = "") -> History:
        """New labels from a map, or by replacing a regular expression. Equal labels merge."""
        return shaping.rename(self, names, replacement)

    def __getitem__(self, times: slice) -> History:
        """The part from one time to just before another. It opens with the state at its start."""
        if not isinstance(times, slice) or times.step is not None:
            raise TypeError("write history[start:stop] for a part, or history.at(time) for a graph")
        return shaping.between(self, times.start, times.stop, with_end=False)

    def __iter__(self) -> Iterator[nx.Graph[Any]]:
        """A new graph for each of `times`."""
        return (graph.copy() for graph in graphs.evolving(self))

    def __repr__(self) -> str:
        return f"<History: {_summary(self)}>"

    def _repr_html_(self) -> str:
        return _as_html(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, History):
            return NotImplemented
        alike = (self.kind, self.directed) == (other.kind, other.directed)
        return alike and same_content(self._stored(), other._stored(), self.directed)

    def _edge_column(self, name: str) -> pl.Series | None:
        return None if self.edge_data is None else self.edge_data.get_column(name, default=None)


def _summary(history: History) -> str:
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
    if history.data_names:
        parts.append(f"with {listed(history.data_names)}")
    if history.seed is not None:
        parts.append(f"seed {history.seed}")
    return ", ".join(parts)


def _as_html(history: History) -> str:
    """The summary, the notes and the first rows."""
    head = next(history.table.pieces(_ROWS_SHOWN), history.table)
    times = history.times[: head.step_count]
    data = None if history.edge_data is None else history.edge_data.head(len(head.event))
    rows = frames.to_frame(head, times, history.labels, history.zoned, data).head(_ROWS_SHOWN)
    notes = "".join(f"<li>{html.escape(note)}</li>" for note in history.notes)
    heading = f"<p><b>History</b>: {html.escape(_summary(history))}</p><ul>{notes}</ul>"
    return f"<div>{heading}<p>Its first rows:</p>{rows._repr_html_()}</div>"
