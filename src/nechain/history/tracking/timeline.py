"""What the tracked properties are computed from. Each part is built once, if it is needed."""

from functools import cached_property

import numpy as np

from nechain.history.spans import Spans, edge_changes, merged
from nechain.history.table import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    stable_order,
)
from nechain.history.times import FOREVER, shifted
from nechain.history.views.graphs import edge_spans
from nechain.support.arrays import Ints, Records
lazy from nechain.history.history import History
lazy from nechain.history.tracking import arrivals, triangles, windows

# Fewer contacts than this are counted before the compiler has loaded.
_WORTH_A_KERNEL = 200_000


class Timeline:
    """A history's graphs at its times, as spans."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.step_count = history.table.step_count

    @cached_property
    def edges(self) -> Spans:
        """Every edge, with loops and parallel edges."""
        return edge_spans(self.history)

    @cached_property
    def changes(self) -> EventTable:
        """A table with a row for each edge that comes or goes. It may have nodes' rows too."""
        if self._has_row_for_every_change:
            return self.history.table
        return edge_changes(self.edges, self.step_count)

    @cached_property
    def links(self) -> Spans:
        """The edges without direction, loops or repeats, in order of start."""
        links = self.edges.take(self.edges.source != self.edges.target)
        if self.history.directed or self.history.multigraph:
            links = merged(links.oriented(False))
        in_order = (links.start[1:] >= links.start[:-1]).all()
        return links if in_order else links.take(stable_order(links.start))

    @cached_property
    def window_counts(self) -> Records | None:
        """The counts of `windows`, for many contacts of which none outlasts its step."""
        history = self.history
        if history.events < _WORTH_A_KERNEL or history.multigraph:
            return None
        if not history.table.only_contacts() or history.contact_lifetime == FOREVER:
            return None
        if (shifted(history.times[:-1], history.contact_lifetime) > history.times[1:]).any():
            return None

        return windows.count(history.table, history.nodes, history.directed)

    @cached_property
    def active_counts(self) -> Ints:
        """The number of nodes with an edge after each step."""
        if self.window_counts is not None:
            return np.array(self.window_counts["active_nodes"])
        return merged(self.edges.ends()).counts(self.step_count)

    @cached_property
    def node_counts(self) -> Ints:
        """The number of nodes after each step."""
        if self.history.has_contacts:
            return self.history.lifespans.nodes.counts(self.step_count)
        return self._balance(ADD_NODE, REMOVE_NODE)

    @cached_property
    def edge_counts(self) -> Ints:
        """The number of edges after each step."""
        if self.window_counts is not None:
            return np.array(self.window_counts["edges"])
        if self._has_row_for_every_change:
            return self._balance(ADD_EDGE, REMOVE_EDGE)
        return self.edges.counts(self.step_count)

    @cached_property
    def triangle_counts(self) -> Ints:
        """The number of triangles of links after each step."""
        if self.window_counts is not None:
            return np.array(self.window_counts["triangles"])

        history, counts = self.history, None
        if not history.directed and not history.multigraph:
            counts = arrivals.count_triangles(history.table)
        return triangles.count(self.links, self.step_count) if counts is None else counts

    @cached_property
    def _has_row_for_every_change(self) -> bool:
        """Contacts expire without a row, and so do the edges of a node that leaves."""
        return not self.history.has_contacts and not (self.history.table.event == REMOVE_NODE).any()

    def _balance(self, addition: int, removal: int) -> Ints:
        table = self.history.table
        running = np.zeros(len(table.event) + 1, np.int32)
        np.subtract(table.event == addition, table.event == removal, running[1:], dtype=np.int32)
        return running.cumsum(out=running)[table.offsets[1:]].astype(np.int64)
