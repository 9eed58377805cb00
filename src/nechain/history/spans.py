"""Spans: the half-open intervals of steps during which nodes and edges are present.

`lifespans` turns an event table into spans, and `table_of` turns spans into an event table.
"""

from typing import Any, NamedTuple

import numpy as np

from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    NO_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    oriented,
    run_starts,
    stable_order,
)
from nechain.history.labels import first_rows
from nechain.history.times import FOREVER, Times, shifted
from nechain.support.arrays import Codes, Flags, Ints


class Spans(NamedTuple):
    """Each pair is present after each of the steps in [start, end).

    A span that never ends has the number of steps as its end. A node is paired with itself.
    Where edges have weights or types, `data_row` is each span's row in the frame that holds them.
    """

    source: Codes
    target: Codes
    start: Ints
    end: Ints
    data_row: Ints | None = None

    @property
    def node_count(self) -> int:
        """One more than the highest code."""
        return 1 + int(max(self.source.max(initial=NO_NODE), self.target.max(initial=NO_NODE)))

    def take(self, index: Flags | Ints) -> Spans:
        """Some of the spans."""
        if index.dtype == np.bool_ and index.all():
            return self
        rows = np.flatnonzero(index) if index.dtype == np.bool_ else index
        data_row = None if self.data_row is None else self.data_row[rows]
        source, target = self.source[rows], self.target[rows]
        return Spans(source, target, self.start[rows], self.end[rows], data_row)

    def lasting(self) -> Spans:
        """The spans that cover at least one step."""
        return self.take(self.start < self.end)

    def covering(self, step: int) -> Spans:
        """The spans that cover a step."""
        return self.take((self.start <= step) & (step < self.end))

    def as_one_step(self) -> Spans:
        """The same pairs, each covering just step 0."""
        return self._replace(start=np.zeros_like(self.start), end=np.ones_like(self.end))

    def oriented(self, directed: bool) -> Spans:
        """The spans with their pairs in the fixed orientation."""
        source, target = oriented(self.source, self.target, directed)
        return self._replace(source=source, target=target)

    def recoded(self, codes: Codes) -> Spans:
        """The spans under new codes, given by old code."""
        return self._replace(source=codes[self.source], target=codes[self.target])

    def ends(self) -> Spans:
        """The spans of the nodes at both ends of these edges."""
        nodes = np.concatenate([self.source, self.target])
        return Spans(nodes, nodes, np.tile(self.start, 2), np.tile(self.end, 2))

    def counts(self, step_count: int) -> Ints:
        """How many spans cover each step."""
        change = np.bincount(self.start, minlength=step_count + 1)
        change -= np.bincount(self.end, minlength=step_count + 1)
        return change[:-1].cumsum()


def chained(*parts: Spans) -> Spans:
    """All the spans of the parts."""
    filled = [part for part in parts if len(part.start)] or [parts[0]]
    if len(filled) == 1:
        return filled[0]
    return Spans._make(
        None if any(column is None for column in columns) else np.concatenate(columns)
        for columns in zip(*filled, strict=True)
    )


def pair_keys(source: Codes, target: Codes, node_bits: int) -> Ints:
    """One integer for each ordered pair of codes below ``2 ** node_bits``."""
    keys = source.astype(np.int64)
    keys <<= node_bits
    keys |= target
    return keys


def merged(spans: Spans) -> Spans:
    """The union of each ordered pair's spans, sorted by pair and start. Spans that touch join."""
    spans = spans.lasting()
    bits, step_bits = spans.node_count.bit_length(), int(spans.end.max(initial=0)).bit_length()
    keys, pairs = pair_keys(spans.source, spans.target, bits), None
    if 2 * bits + step_bits > 63:
        order = stable_order(keys)
        pairs = keys[order]
        opens = run_starts(pairs)
        pairs, keys[order] = pairs[opens], opens.cumsum() - 1
    keys <<= step_bits
    # With starts and ends sorted apart, a gap lies wherever a start is past the end before it.
    starts, ends = keys | spans.start, keys
    ends |= spans.end
    starts.sort()
    ends.sort()
    gap = np.ones(len(starts) + 1, np.bool_)
    np.greater(starts[1:], ends[:-1], out=gap[1:-1])
    starts, ends = starts[gap[:-1]], ends[gap[1:]]
    keys = starts >> step_bits if pairs is None else pairs[starts >> step_bits]
    starts &= (1 << step_bits) - 1
    ends &= (1 << step_bits) - 1
    source, target = (keys >> bits).astype(np.int32), (keys & (1 << bits) - 1).astype(np.int32)
    return Spans(source, target, starts, ends)


def merged_as_given(spans: Spans, directed: bool) -> Spans:
    """Like `merged`, for edges. An undirected pair keeps the orientation it was first given in."""
    union = merged(spans.oriented(directed))
    return union if directed else oriented_as_given(union, spans)


def oriented_as_given(union: Spans, spans: Spans) -> Spans:
    """Undirected edges in the fixed orientation, turned as their pair first is in `spans`."""
    bits = spans.node_count.bit_length()
    keys = pair_keys(*oriented(spans.source, spans.target, False), bits)
    order = stable_order(keys)
    given = order[np.searchsorted(keys[order], pair_keys(union.source, union.target, bits))]
    return union._replace(source=spans.source[given], target=spans.target[given])


def clipped(edges: Spans, nodes: Spans) -> tuple[Spans, Ints]:
    """The parts of edge spans within the merged spans of both ends, and the edge of each part."""
    origin = np.arange(len(edges.start))
    starts, ends = (_node_steps(nodes.source, steps) for steps in (nodes.start, nodes.end))
    for side in ("source", "target"):
        node = getattr(edges, side)
        first = np.searchsorted(ends, _node_steps(node, edges.start), side="right")
        counts = np.maximum(np.searchsorted(starts, _node_steps(node, edges.end)) - first, 0)
        edge = np.repeat(np.arange(len(counts)), counts)
        stay = np.arange(len(edge)) + (first - counts.cumsum() + counts)[edge]
        edges, origin = edges.take(edge), origin[edge]
        np.maximum(edges.start, nodes.start[stay], out=edges.start)
        np.minimum(edges.end, nodes.end[stay], out=edges.end)
    return edges, origin


def table_of(
    nodes: Spans, edges: Spans, step_count: int, contacts: Spans | None = None
) -> EventTable:
    """The events that give merged node spans, edge spans within them, and contacts at their starts.

    Each step's rows come in the order of net form.
    """
    leaving, dropped = nodes.take(nodes.end < step_count), removed_edges(nodes, edges, step_count)
    parts = [
        (REMOVE_EDGE, dropped.end, dropped.source, dropped.target),
        (REMOVE_NODE, leaving.end, leaving.source, np.full_like(leaving.source, NO_NODE)),
        (ADD_NODE, nodes.start, nodes.source, np.full_like(nodes.source, NO_NODE)),
        (ADD_EDGE, edges.start, edges.source, edges.target),
    ]
    if contacts is not None:
        parts.append((CONTACT, contacts.start, contacts.source, contacts.target))
    events, steps, sources, targets = zip(*parts, strict=True)
    step = np.concatenate(steps)
    order = stable_order(step)
    return EventTable(
        np.append(0, np.bincount(step, minlength=step_count).cumsum()),
        np.repeat(np.array(events, np.uint8), [len(part) for part in steps])[order],
        np.concatenate(sources)[order],
        np.concatenate(targets)[order],
    )


def removed_edges(nodes: Spans, edges: Spans, step_count: int) -> Spans:
    """The edges that need a remove_edge row: those that end while both of their nodes stay."""
    leaving, dropped = nodes.take(nodes.end < step_count), edges.take(edges.end < step_count)
    if len(leaving.end) == 0:
        return dropped
    departures = _node_steps(leaving.source, leaving.end)
    with_source = np.isin(_node_steps(dropped.source, dropped.end), departures)
    with_target = np.isin(_node_steps(dropped.target, dropped.end), departures)
    return dropped.take(~(with_source | with_target))


def edge_changes(edges: Spans, step_count: int) -> EventTable:
    """A row for the start and for the end of each of these edges, and none for their nodes."""
    return table_of(edges.take(np.zeros(0, np.int64)), edges, step_count)


def _node_steps(nodes: Codes, steps: Ints) -> Ints:
    return nodes.astype(np.int64) << 32 | steps


class Lifespans(NamedTuple):
    """When each node and edge of a table is there. Pairs are as given."""

    nodes: Spans  # merged
    edges: Spans  # one for each add_edge row that outlasts its step
    contacts: Spans  # one for each contact, lasting until either node leaves

    def on_steps(self, steps: Ints) -> Lifespans:
        """The same spans after step i has become `steps[i]`, whose last entry is the new count."""
        return Lifespans._make(
            part._replace(start=steps[part.start], end=steps[part.end]) for part in self
        )

    def all_edges(self, times: Times, lifetime: Any) -> Spans:
        """The edges, and the contacts as edges that last for the lifetime. They may overlap."""
        contacts = self.contacts
        if len(contacts.start) and lifetime != FOREVER:
            expiry = np.searchsorted(times, shifted(times, lifetime))
            contacts = contacts._replace(end=np.minimum(contacts.end, expiry[contacts.start]))
        return chained(self.edges, contacts)


class _Departures:
    """Finds the row at which a node next leaves, which is the number of rows if it never does."""

    def __init__(self, table: EventTable, node_count: int) -> None:
        self._never = len(table.event)
        rows = np.flatnonzero(table.event == REMOVE_NODE)
        # Narrow entries keep more of this in the cache.
        self.first = np.full(node_count, self._never, np.int32)
        np.minimum.at(self.first, table.source[rows], rows.astype(np.int32))
        self._keys = np.append(np.sort(table.source[rows].astype(np.int64) << 32 | rows), 2**63 - 1)
        self.any = len(rows) > 0

    def after(self, nodes: Codes, rows: Ints) -> Ints:
        found = self.first.take(nodes).astype(np.int64)
        returned = np.flatnonzero(found < rows)
        wide = nodes[returned].astype(np.int64)
        keys = self._keys[np.searchsorted(self._keys, wide << 32 | rows[returned])]
        found[returned] = np.where(keys >> 32 == wide, keys & 0xFFFFFFFF, self._never)
        return found

    def of_either(self, source: Codes, target: Codes, rows: Ints) -> Ints:
        if not self.any:
            return np.full(len(rows), self._never)
        return np.minimum(self.after(source, rows), self.after(target, rows))


def lifespans(
    table: EventTable, node_count: int, directed: bool, variants: Ints | None = None
) -> Lifespans:
    """The spans of a table's nodes, edges and contacts.

    `variants` numbers the distinct weights and types, by row. A removal then ends an edge of its
    own variant, and the `data_row` of each edge and contact is the row that starts it.
    """
    departures = _Departures(table, node_count)
    contacts = _until_departure(table, np.flatnonzero(table.event == CONTACT), departures)
    nodes, edges = (
        _nodes(table, contacts, departures),
        _edges(table, departures, directed, variants),
    )
    if variants is not None:
        edges, contacts = (part._replace(data_row=part.start) for part in (edges, contacts))
    steps = np.append(table.row_steps(), table.step_count)
    nodes, edges, contacts = Lifespans(nodes, edges, contacts).on_steps(steps)
    return Lifespans(merged(nodes), edges.lasting(), contacts)


def edge_rows(table: EventTable, node_count: int, directed: bool) -> Spans:
    """The span of each edge in rows: from its add_edge to its own removal, or to a node's."""
    return _edges(table, _Departures(table, node_count), directed, None)


def _until_departure(table: EventTable, rows: Ints, departures: _Departures) -> Spans:
    """Spans from some rows until either node leaves. From here on, spans count rows, not steps."""
    everything = len(rows) == len(table.event)
    source = table.source if everything else table.source[rows]
    target = table.target if everything else table.target[rows]
    return Spans(source, target, rows, departures.of_either(source, target, rows))


def _nodes(table: EventTable, contacts: Spans, departures: _Departures) -> Spans:
    rows = np.flatnonzero(table.event == ADD_NODE)
    nodes = table.source[rows]
    if len(contacts.start):
        if not departures.any:
            # Then only a node's first contact can bring it in.
            first = first_rows(contacts.source, contacts.target, len(departures.first)) // 2
            contacts = contacts.take(first[first < len(contacts.start)])
        seen = contacts.ends()
        rows, nodes = np.concatenate([rows, seen.start]), np.concatenate([nodes, seen.source])
    return Spans(nodes, nodes, rows, departures.after(nodes, rows))


def _edges(
    table: EventTable, departures: _Departures, directed: bool, variants: Ints | None
) -> Spans:
    is_removal = table.event == REMOVE_EDGE
    edges = _until_departure(table, np.flatnonzero(table.event == ADD_EDGE), departures)
    if not is_removal.any():
        return edges
    # Sorted by pair, with other rows last, a removal follows the addition that it undoes.
    bits = len(departures.first).bit_length()
    keys = pair_keys(*oriented(table.source, table.target, directed), bits)
    keys[~is_removal & (table.event != ADD_EDGE)] = (1 << 2 * bits) - 1
    order = stable_order(keys) if variants is None else np.lexsort((variants, keys))
    removes = is_removal[order]
    if (removes[1:] & removes[:-1]).any():
        # Parallel edges nest like brackets, which pair up once they are sorted by depth.
        order = order[stable_order(np.where(removes, -1, 1).cumsum() + removes)]
        removes = is_removal[order]
    undone_at = np.full(len(order), len(order), np.int32)
    undone_at[order[:-1][removes[1:]]] = order[removes]
    np.minimum(edges.end, undone_at[edges.start], out=edges.end)
    return edges
