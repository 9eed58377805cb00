"""Applies events to a graph, finding the rows that contradict it and each step's net change.

Node pairs are numbered from 1 as they first get an edge, and are found through a hash table with
separate chaining. Deletion is lazy: a node that leaves records the latest pair number, which marks
all of its pairs as stale, and `LiveGraph` sweeps stale pairs out when the table fills. Only a node
that returns within the same step has to go through the list of its pairs.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel, routine
from nechain.engine.simd import prefetch
from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    NO_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    joined,
)
from nechain.support.arrays import (
    Bytes,
    Codes,
    Flags,
    Ints,
    Record,
    Records,
    grown,
    record,
    records,
)

# A row's verdict is a sum of these flags: it contradicts the state, or brings in an absent end.
CONTRADICTS, BRINGS_SOURCE, BRINGS_TARGET = 1, 2, 4
_UNLISTED = -1
_ROWS_AHEAD = 16
_ROWS_PER_CALL = 1 << 16
_LEAST_PAIRS = 1 << 10

TOTALS = np.dtype(
    [(name, np.int64) for name in ("pairs_used", "rows_out", "touched_nodes", "touched_pairs")]
    + [(name, np.bool_) for name in ("directed", "multigraph")]
)
# `before` is the value at the start of the step; `touched` says that the step has listed the entry.
NODE = np.dtype(
    [(name, np.int32) for name in ("first_pair", "stale_up_to")]
    + [(name, np.bool_) for name in ("present", "before", "touched")],
    align=True,
)
PAIR = np.dtype(
    [(name, np.int32) for name in ("source", "target", "copies", "before", "touched")]
    + [(name, np.int32) for name in ("next_in_bucket", "next_of_source", "next_of_target")]
)


class GraphState(NamedTuple):
    """A graph between two steps."""

    totals: Record
    nodes: Records
    pairs: Records
    buckets: Codes
    touched_nodes: Codes
    touched_pairs: Codes


@kernel
def replay(state: GraphState, table: EventTable, verdicts: Bytes, net: EventTable) -> None:
    """Apply the steps, and fill in the verdict on each row and the steps in net form."""
    totals = state.totals
    totals.rows_out = 0
    for step in range(len(table.offsets) - 1):
        first, stop = table.offsets[step], table.offsets[step + 1]
        for row in range(first, stop):
            _look_ahead(state, table, row)
            verdicts[row] = _apply(state, table.event[row], table.source[row], table.target[row])
        if totals.touched_nodes + totals.touched_pairs:
            _settle(state, net)
        for row in range(first, stop):
            if table.event[row] == CONTACT:
                source, target = _oriented(totals, table.source[row], table.target[row])
                _emit(totals, net, CONTACT, source, target)
        net.offsets[step + 1] = totals.rows_out


@kernel
def link_pairs(state: GraphState) -> None:
    """Enter the pairs in use into empty buckets and lists."""
    for pair in range(1, state.totals.pairs_used + 1):
        later = state.pairs[min(pair + _ROWS_AHEAD, state.totals.pairs_used)]
        _fetch_ends(state, later.source, later.target)
        _hash(state, pair)
        _list(state, pair)


@inline
def _look_ahead(state: GraphState, table: EventTable, row: int) -> None:
    """Start to fetch the nodes and the bucket of a later row, and the pair of a nearer one."""
    for ahead in (2 * _ROWS_AHEAD, _ROWS_AHEAD):
        if row + ahead < len(table.event) and table.target[row + ahead] != NO_NODE:
            low, high = _oriented(
                state.totals, table.source[row + ahead], table.target[row + ahead]
            )
            if ahead == _ROWS_AHEAD:
                prefetch(state.pairs, state.buckets[_bucket(state.buckets, low, high)])
            else:
                _fetch_ends(state, low, high)


@inline
def _fetch_ends(state: GraphState, source: int, target: int) -> None:
    prefetch(state.buckets, _bucket(state.buckets, source, target))
    prefetch(state.nodes, source)
    prefetch(state.nodes, target)


@inline
def _apply(state: GraphState, event: int, source: int, target: int) -> int:
    if event == REMOVE_NODE:
        if not state.nodes[source].present:
            return CONTRADICTS
        _set_present(state, source, False)
        return 0
    verdict = 0
    for side in range(1 if event == ADD_NODE else 2):
        node = target if side else source
        if not state.nodes[node].present:
            if event == REMOVE_EDGE:
                return CONTRADICTS
            _bring(state, node)
            verdict += BRINGS_TARGET if side else BRINGS_SOURCE
            # A node that a contact brings in needs no row, and one that has just left stays.
            state.nodes[node].before |= event == CONTACT
    if event in (ADD_NODE, CONTACT):
        return 0 if verdict or event == CONTACT else CONTRADICTS
    low, high = _oriented(state.totals, source, target)
    pair = _find(state, low, high)
    copies = state.pairs[pair].copies
    if copies == 0 if event == REMOVE_EDGE else copies > 0 and not state.totals.multigraph:
        return CONTRADICTS
    if pair == 0:
        pair = state.totals.pairs_used = state.totals.pairs_used + 1
        state.pairs[pair].source, state.pairs[pair].target = low, high
        _hash(state, pair)
    _list(state, pair)
    _set_copies(state, pair, copies + (1 if event == ADD_EDGE else -1))
    return verdict


@routine
def _settle(state: GraphState, net: EventTable) -> None:
    """Write the step's net changes, and make them the state."""
    totals = state.totals
    for index in range(totals.touched_pairs):
        pair = state.pairs[state.touched_pairs[index]]
        if not (state.nodes[pair.source].present and state.nodes[pair.target].present):
            pair.before = pair.copies = 0
        for _ in range(pair.before - pair.copies):
            _emit(totals, net, REMOVE_EDGE, pair.source, pair.target)
    for index in range(totals.touched_nodes):
        node = state.nodes[state.touched_nodes[index]]
        if not node.present:
            node.first_pair, node.stale_up_to = 0, totals.pairs_used
            if node.before:
                _emit(totals, net, REMOVE_NODE, state.touched_nodes[index], NO_NODE)
    for index in range(totals.touched_nodes):
        node = state.nodes[state.touched_nodes[index]]
        if node.present and not node.before:
            _emit(totals, net, ADD_NODE, state.touched_nodes[index], NO_NODE)
        node.before, node.touched = node.present, False
    for index in range(totals.touched_pairs):
        pair = state.pairs[state.touched_pairs[index]]
        for _ in range(pair.copies - pair.before):
            _emit(totals, net, ADD_EDGE, pair.source, pair.target)
        pair.before, pair.touched = pair.copies, 0
    totals.touched_nodes = totals.touched_pairs = 0


@routine
def _bring(state: GraphState, node: int) -> None:
    """Make an absent node present, without any edge that it had earlier in the step."""
    _set_present(state, node, True)
    pair, state.nodes[node].first_pair = state.nodes[node].first_pair, 0
    while pair:
        entry = state.pairs[pair]
        if not _is_stale(state, pair):
            _set_copies(state, pair, 0)
        if entry.source == node:
            pair, entry.next_of_source = entry.next_of_source, _UNLISTED
        else:
            pair, entry.next_of_target = entry.next_of_target, _UNLISTED


@inline
def _find(state: GraphState, source: int, target: int) -> int:
    """The number of a pair, or 0. A stale one is taken out of its bucket."""
    bucket = _bucket(state.buckets, source, target)
    earlier, pair = 0, state.buckets[bucket]
    while pair and (state.pairs[pair].source != source or state.pairs[pair].target != target):
        earlier, pair = pair, state.pairs[pair].next_in_bucket
    if pair == 0 or not _is_stale(state, pair):
        return int(pair)
    if earlier:
        state.pairs[earlier].next_in_bucket = state.pairs[pair].next_in_bucket
    else:
        state.buckets[bucket] = state.pairs[pair].next_in_bucket
    return 0


@inline
def _is_stale(state: GraphState, pair: int) -> bool:
    source, target = state.nodes[state.pairs[pair].source], state.nodes[state.pairs[pair].target]
    return bool(pair <= max(source.stale_up_to, target.stale_up_to))


@inline
def _hash(state: GraphState, pair: int) -> None:
    entry = state.pairs[pair]
    bucket = _bucket(state.buckets, entry.source, entry.target)
    entry.next_in_bucket, state.buckets[bucket] = state.buckets[bucket], pair
    entry.next_of_source = entry.next_of_target = _UNLISTED


@inline
def _list(state: GraphState, pair: int) -> None:
    """Put a pair in the lists of its ends, unless it is there."""
    entry = state.pairs[pair]
    source, target = state.nodes[entry.source], state.nodes[entry.target]
    if entry.next_of_source == _UNLISTED:
        entry.next_of_source, source.first_pair = source.first_pair, pair
    if entry.next_of_target == _UNLISTED and entry.target != entry.source:
        entry.next_of_target, target.first_pair = target.first_pair, pair


@inline
def _oriented(totals: Record, source: int, target: int) -> tuple[int, int]:
    return (source, target) if totals.directed or source <= target else (target, source)


@inline
def _bucket(buckets: Codes, source: int, target: int) -> int:
    key = np.uint64(source) << np.uint64(32) | np.uint64(target)
    mixed = (key ^ key >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return int(np.int64(mixed) * len(buckets) >> 32)


@inline
def _emit(totals: Record, net: EventTable, event: int, source: int, target: int) -> None:
    row = totals.rows_out
    net.event[row], net.source[row], net.target[row] = event, source, target
    totals.rows_out = row + 1


@inline
def _set_present(state: GraphState, node: int, present: bool) -> None:
    entry = state.nodes[node]
    entry.present = present
    if not entry.touched:
        entry.touched = True
        state.touched_nodes[state.totals.touched_nodes] = node
        state.totals.touched_nodes += 1


@inline
def _set_copies(state: GraphState, pair: int, copies: int) -> None:
    entry = state.pairs[pair]
    entry.copies = copies
    if not entry.touched:
        entry.touched = 1
        state.touched_pairs[state.totals.touched_pairs] = pair
        state.totals.touched_pairs += 1


class Applied(NamedTuple):
    """What some steps did."""

    net: EventTable
    verdicts: Bytes

    @property
    def contradictions(self) -> Ints:
        """The rows that contradicted the state, and so changed nothing."""
        return np.flatnonzero(self.verdicts == CONTRADICTS)

    def effective(self, table: EventTable) -> EventTable:
        """The given rows less the contradictions, plus add_node for each undeclared node."""
        if not self.verdicts.any():
            return table
        brings_source = self.verdicts & BRINGS_SOURCE > 0
        brings_target = self.verdicts & BRINGS_TARGET > 0
        slots = np.stack([brings_source, brings_target, self.verdicts != CONTRADICTS], 1)
        rows, slot = np.nonzero(slots)
        given = slot == 2
        return EventTable(
            np.searchsorted(rows, table.offsets),
            np.where(given, table.event[rows], ADD_NODE),
            np.where(slot == 1, table.target[rows], table.source[rows]),
            np.where(given, table.target[rows], NO_NODE),
        )


class LiveGraph:
    """A graph that starts empty and is fed whole steps.

    Its memory follows the live edges and the highest code. Nothing is kept about a node that has
    left, so its code may be given to another.
    """

    def __init__(self, *, directed: bool, multigraph: bool = False) -> None:
        none = np.zeros(0, np.int32)
        self._state = GraphState(
            record(TOTALS, directed=directed, multigraph=multigraph),
            records(0, NODE),
            records(0, PAIR),
            buckets=none,
            touched_nodes=none,
            touched_pairs=none,
        )
        self._most_edges = 0

    def feed(self, table: EventTable) -> Applied:
        """Apply steps whose rows may contradict the state, or name nodes that are absent."""
        parts = [self._feed_piece(piece) for piece in table.pieces(_ROWS_PER_CALL)]
        verdicts = np.concatenate([np.zeros(0, np.uint8), *(part.verdicts for part in parts)])
        return Applied(joined([part.net for part in parts]), verdicts)

    def present(self, nodes: Codes) -> Flags:
        """Whether each of some nodes that have been fed is there now."""
        flags: Flags = self._state.nodes["present"][nodes]
        return flags

    def restated(self) -> EventTable:
        """One step that builds this graph from nothing."""
        nodes = np.flatnonzero(self._state.nodes["present"]).astype(np.int32)
        pairs = self._live_pairs()
        edges = np.repeat(pairs, pairs["copies"])
        return EventTable(
            np.array([0, len(nodes) + len(edges)]),
            np.repeat(np.array([ADD_NODE, ADD_EDGE], np.uint8), [len(nodes), len(edges)]),
            np.concatenate([nodes, edges["source"]]),
            np.concatenate([np.full_like(nodes, NO_NODE), edges["target"]]),
        )

    def _feed_piece(self, piece: EventTable) -> Applied:
        self._reserve(piece)
        # An edge may bring two nodes, and a node that leaves and returns may lose every edge.
        room = 3 * len(piece.event) + self._most_edges
        offsets, verdicts = np.zeros(len(piece.offsets), np.int64), np.empty_like(piece.event)
        event = np.empty(room, np.uint8)
        source, target = np.empty(room, np.int32), np.empty(room, np.int32)
        # Copies are writable and contiguous, so the kernel needs only one signature.
        given = EventTable._make(np.array(column) for column in piece)
        replay(self._state, given, verdicts, EventTable(offsets, event, source, target))
        columns = (column[: offsets[-1]].copy() for column in (event, source, target))
        return Applied(EventTable._make([offsets, *columns]), verdicts)

    def _reserve(self, piece: EventTable) -> None:
        state, additions = self._state, int(np.count_nonzero(piece.event == ADD_EDGE))
        nodes = 1 + int(max(piece.source.max(initial=0), piece.target.max(initial=0)))
        self._state = state._replace(
            nodes=grown(state.nodes, nodes), touched_nodes=grown(state.touched_nodes, nodes, 0)
        )
        if state.totals.pairs_used + additions >= len(state.pairs):
            self._sweep(additions)
        self._most_edges += additions

    def _sweep(self, additions: int) -> None:
        """Keep only the pairs with an edge, and leave room enough to pay for the next sweep."""
        live, nodes = self._live_pairs(), self._state.nodes
        pairs = records(_LEAST_PAIRS + 3 * len(live) + 2 * additions + len(nodes) // 8, PAIR)
        pairs[1 : len(live) + 1] = live
        nodes["first_pair"] = nodes["stale_up_to"] = 0
        self._state.totals.pairs_used, self._most_edges = len(live), int(live["copies"].sum())
        self._state = self._state._replace(
            pairs=pairs,
            buckets=np.zeros(2 * len(pairs), np.int32),
            touched_pairs=np.zeros(len(pairs), np.int32),
        )
        link_pairs(self._state)

    def _live_pairs(self) -> Records:
        pairs = self._state.pairs[: self._state.totals.pairs_used + 1]
        numbers = np.flatnonzero(pairs["copies"] > 0)
        pairs, stale_up_to = pairs.take(numbers), self._state.nodes["stale_up_to"].copy()
        stale = np.maximum(stale_up_to[pairs["source"]], stale_up_to[pairs["target"]])
        return pairs.take(np.flatnonzero(numbers > stale))
