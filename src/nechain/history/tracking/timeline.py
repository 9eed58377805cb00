"""What the tracked properties are computed from. Each part is built once, if it is needed."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nechain.history.graphs import edge_spans
from nechain.history.spans import Spans, merged
from nechain.history.table import stable_order
from nechain.support.arrays import Ints

if TYPE_CHECKING:
    from nechain.history.history import History


class DegreeChanges(NamedTuple):
    """Each time that a degree rises to a level, or falls from it."""

    rise_steps: Ints
    rise_levels: Ints
    fall_steps: Ints
    fall_levels: Ints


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
    def links(self) -> Spans:
        """The edges without direction, loops or repeats, in order of start."""
        links = self.edges.take(self.edges.source != self.edges.target)
        if self.history.directed or self.history.multigraph:
            links = merged(links.oriented(False))
        return links.take(stable_order(links.start))

    @cached_property
    def node_counts(self) -> Ints:
        """The number of nodes after each step."""
        return self.history.lifespans.nodes.counts(self.step_count)

    @cached_property
    def edge_counts(self) -> Ints:
        """The number of edges after each step."""
        return self.edges.counts(self.step_count)

    @cached_property
    def triangle_counts(self) -> Ints:
        """The number of triangles of links after each step."""
        from nechain.history.tracking import arrivals, triangles  # These load the compiler.

        history, counts = self.history, None
        if not history.directed and not history.multigraph:
            counts = arrivals.count_triangles(history.table)
        return triangles.count(self.links, self.step_count) if counts is None else counts


def degree_changes(edges: Spans) -> DegreeChanges:
    """How some edges move the degrees of their ends. In a step, a node's falls come first."""
    ends = edges.ends()
    node = ends.source.astype(np.int64) << 33
    keys = np.concatenate([node | ends.end << 1, node | ends.start << 1 | 1])
    keys.sort()
    rises, steps = (keys & 1).astype(np.bool_), keys >> 1 & 0xFFFFFFFF
    # Every span has an end, so the running sum is back at zero after each node.
    degrees = np.where(rises, 1, -1).cumsum()
    return DegreeChanges(steps[rises], degrees[rises], steps[~rises], degrees[~rises] + 1)
