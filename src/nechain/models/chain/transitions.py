"""Transitions: a chain's own, compact record of its steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.history import events
from nechain.history.events import EventTable
from nechain.models.process import NET_PLACES
from nechain.support.arrays import Bytes, Codes, Ints

SAME, ADD_NODE, REMOVE_NODE, ADD_EDGE, REMOVE_EDGE = range(5)
TRANSITION_NAMES = ("same", "add_node", "remove_node", "add_edge", "remove_edge")


class Transitions(NamedTuple):
    """One row a transition, over node codes.

    `first` is the node, or an edge's source. `second` is an edge's target, or a new node's number
    of links. All links follow one another in `links`: for each new node, those that it sends as
    the other node's code, then those that it receives as ``~code``.
    """

    kind: Bytes
    first: Codes
    second: Codes
    links: Codes

    def link_counts(self) -> Codes:
        """How many links each transition makes."""
        counts: Codes = self.second * (self.kind == ADD_NODE)
        return counts

    def link_offsets(self) -> Ints:
        """Transition i has the links ``offsets[i]:offsets[i + 1]``."""
        return np.concatenate([[0], np.cumsum(self.link_counts(), dtype=np.int64)])

    def sizes_before(self, size: int) -> Ints:
        """The number of nodes before each transition, if there were `size` before the first."""
        change = (self.kind == ADD_NODE).astype(np.int64) - (self.kind == REMOVE_NODE)
        sizes: Ints = size + np.cumsum(change) - change
        return sizes

    def between(self, start: int, stop: int) -> Transitions:
        """The transitions start to stop - 1, without copying."""
        counts = self.second[:stop] * (self.kind[:stop] == ADD_NODE)
        links = self.links[counts[:start].sum() : counts.sum()]
        return Transitions(
            self.kind[start:stop], self.first[start:stop], self.second[start:stop], links
        )

    def recoded(self, codes: Codes) -> Transitions:
        """The same transitions under new codes, given by old code."""
        first, second = self.first.copy(), self.second.copy()
        for ends, is_node in ((first, self.kind != SAME), (second, self.kind >= ADD_EDGE)):
            ends[is_node] = codes[ends[is_node]]
        others = codes[np.maximum(self.links, ~self.links)]
        return Transitions(self.kind, first, second, np.where(self.links < 0, ~others, others))

    def reordered(self, order: Ints) -> Transitions:
        """The transitions with these row numbers."""
        counts = self.link_counts()[order]
        shifts = self.link_offsets()[order] - (np.cumsum(counts) - counts)
        links = self.links[np.repeat(shifts, counts) + np.arange(counts.sum())]
        return Transitions(self.kind[order], self.first[order], self.second[order], links)


def blank_transitions(count: int, links: int) -> Transitions:
    """Room for transitions that are yet to be made."""
    first, second = np.empty(count, np.int32), np.empty(count, np.int32)
    return Transitions(np.empty(count, np.uint8), first, second, np.empty(links, np.int32))


def joined(parts: Sequence[Transitions]) -> Transitions:
    """Transitions that follow one another, as one."""
    return Transitions(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def to_table(parts: Sequence[Transitions], *, directed: bool) -> EventTable:
    """The events of consecutive transitions, in net form, with a step for each transition."""
    steps = sum(len(transitions.kind) for transitions in parts)
    rows = sum(count_events(transitions) for transitions in parts)
    source, target = np.empty(rows, np.int32), np.empty(rows, np.int32)
    table = EventTable(np.empty(steps + 1, np.int64), np.empty(rows, np.uint8), source, target)
    table.offsets[0] = step = 0
    for transitions in parts:
        _expand(transitions, table, step, directed)
        step += len(transitions.kind)
    return table


def grouped(table: EventTable, transition_offsets: Ints) -> EventTable:
    """Regroup a table with a step for each transition into longer steps, in net form."""
    if len(transition_offsets) == len(table.offsets):
        return table
    offsets = table.offsets[transition_offsets]
    several = np.flatnonzero(np.diff(transition_offsets) > 1)
    if len(several):
        bounds = offsets[several[0] : several[-1] + 2]
        rows = slice(bounds[0], bounds[-1])
        steps = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        order = events.stable_order(len(NET_PLACES) * steps + NET_PLACES[table.event[rows]])
        for column in (table.event, table.source, table.target):
            column[rows] = column[rows][order]
    return table._replace(offsets=offsets)


def count_events(transitions: Transitions) -> int:
    """How many events the transitions are."""
    return int(np.count_nonzero(transitions.kind)) + len(transitions.links)


@kernel
def _expand(transitions: Transitions, table: EventTable, step: int, directed: bool) -> None:
    row, link = table.offsets[step], 0
    for transition in range(len(transitions.kind)):
        kind, first, second = (
            transitions.kind[transition],
            transitions.first[transition],
            transitions.second[transition],
        )
        if kind != SAME:
            table.event[row] = kind - ADD_NODE + events.ADD_NODE
            table.source[row], table.target[row] = first, events.NO_NODE
            if kind >= ADD_EDGE:
                _set_pair(table, row, first, second, directed)
            row += 1
            for _ in range(second if kind == ADD_NODE else 0):
                other = transitions.links[link]
                table.event[row] = events.ADD_EDGE
                source, target = (first, other) if other >= 0 else (~other, first)
                _set_pair(table, row, source, target, directed)
                row += 1
                link += 1
        table.offsets[step + transition + 1] = row


@inline
def _set_pair(table: EventTable, row: int, source: int, target: int, directed: bool) -> None:
    table.source[row] = source if directed else min(source, target)
    table.target[row] = target if directed else max(source, target)
