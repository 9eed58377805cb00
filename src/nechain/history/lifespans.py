"""From an event table to the spans of its nodes and edges."""

from typing import Any, NamedTuple

import numpy as np

from nechain.history.labels import first_rows
from nechain.history.spans import Spans, chained, merged, pair_keys
from nechain.history.table import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    oriented,
    stable_order,
)
from nechain.history.times import FOREVER, Times, shifted
from nechain.support.arrays import Codes, Ints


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


def lifespans(table: EventTable, node_count: int, directed: bool) -> Lifespans:
    """The spans of a table's nodes, edges and contacts."""
    departures = _Departures(table, node_count)
    contacts = _until_departure(table, np.flatnonzero(table.event == CONTACT), departures)
    by_row = Lifespans(
        _nodes(table, contacts, departures), _edges(table, departures, directed), contacts
    )
    nodes, edges, contacts = by_row.on_steps(np.append(table.row_steps(), table.step_count))
    return Lifespans(merged(nodes), edges.lasting(), contacts)


def _until_departure(table: EventTable, rows: Ints, departures: _Departures) -> Spans:
    """Spans in rows rather than steps, as are those of the functions below."""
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


def _edges(table: EventTable, departures: _Departures, directed: bool) -> Spans:
    is_removal = table.event == REMOVE_EDGE
    edges = _until_departure(table, np.flatnonzero(table.event == ADD_EDGE), departures)
    if not is_removal.any():
        return edges
    # Sorted by pair, with other rows last, a removal follows the addition that it undoes.
    bits = len(departures.first).bit_length()
    keys = pair_keys(*oriented(table.source, table.target, directed), bits)
    keys[~is_removal & (table.event != ADD_EDGE)] = (1 << 2 * bits) - 1
    order = stable_order(keys)
    removes = is_removal[order]
    if (removes[1:] & removes[:-1]).any():
        # Parallel edges nest like brackets, which pair up once they are sorted by depth.
        order = order[stable_order(np.where(removes, -1, 1).cumsum() + removes)]
        removes = is_removal[order]
    undone_at = np.full(len(order), len(order), np.int32)
    undone_at[order[:-1][removes[1:]]] = order[removes]
    np.minimum(edges.end, undone_at[edges.start], out=edges.end)
    return edges
