"""The state of a network, moved on by events over node codes."""

from typing import NamedTuple

import numpy as np

from nechain.history.building import replay
from nechain.history.table import ADD_EDGE, ADD_NODE, NO_NODE, EventTable, joined
from nechain.support.arrays import Bytes, Codes, Flags, Ints, Records, grown, record, records

_ROWS_PER_CALL = 1 << 16
_LEAST_PAIRS = 1 << 10


class Applied(NamedTuple):
    """What some steps did."""

    net: EventTable
    verdicts: Bytes

    @property
    def contradictions(self) -> Ints:
        """The rows that contradicted the state, and so changed nothing."""
        return np.flatnonzero(self.verdicts == replay.CONTRADICTS)

    def effective(self, table: EventTable) -> EventTable:
        """The given rows less the contradictions, plus add_node for each undeclared node."""
        if not self.verdicts.any():
            return table
        brings_source = self.verdicts & replay.BRINGS_SOURCE > 0
        brings_target = self.verdicts & replay.BRINGS_TARGET > 0
        slots = np.stack([brings_source, brings_target, self.verdicts != replay.CONTRADICTS], 1)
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
        self._state = replay.State(
            record(replay.TOTALS, directed=directed, multigraph=multigraph),
            records(0, replay.NODE),
            records(0, replay.PAIR),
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
        replay.replay(self._state, given, verdicts, EventTable(offsets, event, source, target))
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
        pairs = records(_LEAST_PAIRS + 3 * len(live) + 2 * additions + len(nodes) // 8, replay.PAIR)
        pairs[1 : len(live) + 1] = live
        nodes["first_pair"] = nodes["stale_up_to"] = 0
        self._state.totals.pairs_used, self._most_edges = len(live), int(live["copies"].sum())
        self._state = self._state._replace(
            pairs=pairs,
            buckets=np.zeros(2 * len(pairs), np.int32),
            touched_pairs=np.zeros(len(pairs), np.int32),
        )
        replay.link_pairs(self._state)

    def _live_pairs(self) -> Records:
        pairs = self._state.pairs[: self._state.totals.pairs_used + 1]
        numbers = np.flatnonzero(pairs["copies"] > 0)
        pairs, stale_up_to = pairs.take(numbers), self._state.nodes["stale_up_to"].copy()
        stale = np.maximum(stale_up_to[pairs["source"]], stale_up_to[pairs["target"]])
        return pairs.take(np.flatnonzero(numbers > stale))
