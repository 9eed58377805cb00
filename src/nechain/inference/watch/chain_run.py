"""A chain's run over a stream: the state that lets it score each batch as a whole history would."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nechain.history import contacts
from nechain.history.building.live import Batch, LiveHistory
from nechain.history.building.net_changes import LiveGraph
from nechain.history.content import Kind, Stored
from nechain.history.events import (
    ADD_NODE,
    CONTACT,
    EVENT_NAMES,
    NO_NODE,
    REMOVE_NODE,
    EventTable,
    distinct,
    joined,
)
from nechain.history.history import History
from nechain.history.spans import lifespans, merged, table_of
from nechain.history.times import FOREVER, Times, parse_duration
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore, scoring_runner
from nechain.models.process import StepCosts
from nechain.models.score import Score
from nechain.support.arrays import Codes


class ChainRun:
    """Scores the batches of a `LiveHistory`. `lifetime` is that of a contact, if it is stated."""

    def __init__(
        self,
        chain: ChainModel | PhasedChain,
        kind: Kind,
        directed: bool,
        multigraph: bool,
        lifetime: str | None,
    ) -> None:
        self._chain, self._type = chain, (kind, directed, multigraph)
        self._stated_lifetime = lifetime
        self._lifetime: Any = None
        # Unless the chain brings nodes back, the labels of those that leave are not needed again.
        self.forgets = not any(phase.returning for phase in chain.timeline.phases)
        self._runner = scoring_runner(chain, lambda code: self._labels_of(np.array([code]))[0])
        # The nodes that are remembered, by rising code.
        self._codes, self._labels = np.zeros(0, np.int32), pl.Series("label", dtype=pl.String)
        self._last_time: Times | None = None
        self._steps_of_change = 0
        self._contact_edges: _ContactEdges | None = None

    def score(self, live: LiveHistory, frame: pl.DataFrame) -> Score:
        """Feed rows of whole steps to the history, and score them."""
        if self._contact_edges is None and _has_contacts(frame):
            self._contact_edges = _ContactEdges(*self._type)
            if self._last_time is not None:
                self._contact_edges.start_from(live.restated(), self._last_time)
        batch = live.feed(frame)
        new = np.arange(live.code_count - len(batch.new_labels), live.code_count, dtype=np.int32)
        self._codes = np.append(self._codes, new)
        self._labels = pl.concat([self._labels, batch.new_labels], rechunk=True)
        if self._lifetime is None:
            self._lifetime = self._first_lifetime(batch)
        piece, codes = self._piece(batch.net, batch.times, live.zoned)
        changes = piece
        if self._contact_edges is not None:
            as_edges = self._contact_edges.changes(batch, live.code_count, self._lifetime)
            changes, codes = self._piece(*as_edges, live.zoned)
        replay = Replay.of(self._after_the_past(changes), max(self._steps_of_change - 1, 0))
        self._steps_of_change += len(changes.times)
        replay = replace(
            replay,
            history=self._after_the_past(piece),
            opening=replay.opening.recoded(codes),
            transitions=replay.transitions.recoded(codes),
        )
        *by_step, by_event = ChainScore.in_parts(self._chain, replay, self._runner).surprise
        self._last_time = batch.times[-1:]
        if self.forgets:
            self._forget_departed(batch.table)
        own_steps = (part[-len(batch.times) :] for part in by_step)
        return Score(piece, StepCosts._make([*own_steps, by_event]))

    def _first_lifetime(self, batch: Batch) -> Any:
        """`History.contact_lifetime`, which looks only at the first rows of a history."""
        if self._stated_lifetime is not None:
            return parse_duration(self._stated_lifetime, batch.times)
        return History(Stored(batch.table, batch.times, self._labels), *self._type).contact_lifetime

    def _piece(self, table: EventTable, times: Times, zoned: bool) -> tuple[History, Codes]:
        """Steps as a history of just their own nodes, and the stream's code of each of those."""
        codes = distinct(np.append(table.source, table.target[table.target != NO_NODE]))
        source, target = (np.searchsorted(codes, end).astype(np.int32) for end in table[2:])
        target[table.target == NO_NODE] = NO_NODE
        table = table._replace(source=source, target=target)
        content = Stored(table, times, self._labels_of(codes), is_net=True)
        return History(content, *self._type, zoned=zoned), codes

    def _after_the_past(self, piece: History) -> History:
        """A history's first step is taken as given, so an empty one stands for all the past."""
        if self._last_time is None:
            return piece
        table = piece.table._replace(offsets=np.append(0, piece.table.offsets))
        times = np.append(self._last_time, piece.times)
        return replace(piece, content=Stored(table, times, piece.labels, is_net=True))

    def _labels_of(self, codes: Codes) -> pl.Series:
        return self._labels.gather(np.searchsorted(self._codes, codes))

    def _forget_departed(self, table: EventTable) -> None:
        """Drop each node that left, and was not brought back by an arrival or a contact."""
        if not (table.event == REMOVE_NODE).any():
            return
        rows = table.where(np.isin(table.event, (ADD_NODE, REMOVE_NODE, CONTACT)))
        ends = np.column_stack([rows.source, rows.target])[::-1].ravel()
        nodes, latest = np.unique(ends, return_index=True)
        stays = ~np.isin(self._codes, nodes[rows.event[::-1][latest // 2] == REMOVE_NODE])
        self._codes, self._labels = self._codes[stays], self._labels.filter(stays)


class _ContactEdges:
    """`History.as_changes`, batch by batch: contacts become edges that last for a lifetime."""

    def __init__(self, kind: Kind, directed: bool, multigraph: bool) -> None:
        self._is_mixed, self._directed, self._multigraph = kind != "contacts", directed, multigraph
        self._graph = LiveGraph(directed=directed, multigraph=multigraph)
        # The part of the past that later changes depend on.
        self._past: tuple[EventTable, Times] | None = None

    def start_from(self, graph: EventTable, time: Times) -> None:
        """Take the graph that events have built before the first contact, as one step."""
        self._graph.feed(graph)
        self._past = graph, time

    def changes(self, batch: Batch, node_count: int, lifetime: Any) -> tuple[EventTable, Times]:
        """The batch's steps, and those of the expiries, in net form without contacts."""
        table, times, known = batch.table, batch.times, 0
        if self._past is not None:
            table, times = joined([self._past[0], table]), np.append(self._past[1], times)
        spans = lifespans(table, node_count, self._directed)
        changes, change_times = contacts.changes(
            spans, times, lifetime, directed=self._directed, multigraph=self._multigraph
        )
        if self._past is not None:
            known = int(np.searchsorted(change_times, self._past[1][-1], "right"))
        first = contacts.first_lasting_step(times, lifetime)
        self._past = table.between(first, len(times)), times[first:]
        if self._is_mixed and first:
            # What an event or an expiry changes depends on what else holds the pair together, so
            # the older steps are kept too, as one that builds their graph.
            nodes, edges, lasting = (part.covering(first - 1).as_one_step() for part in spans)
            if not self._multigraph:
                lasting = merged(lasting)
            graph = table_of(nodes, edges, 1, lasting if lifetime == FOREVER else None)
            self._past = joined([graph, self._past[0]]), times[first - 1 :]
        # The graph ignores the arrival of a node or an edge that it has already.
        return self._graph.feed(changes.between(known, len(change_times))).net, change_times[known:]


def _has_contacts(frame: pl.DataFrame) -> bool:
    return "event" not in frame.columns or bool((frame["event"] == EVENT_NAMES[CONTACT]).any())
