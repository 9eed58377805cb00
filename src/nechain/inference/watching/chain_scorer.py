"""Rows in, surprise out: a chain on a history that is never held whole."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nechain.history.building.live import Batch, LiveHistory
from nechain.history.building.state import LiveGraph
from nechain.history.contacts import first_lasting_step
from nechain.history.content import Stored
from nechain.history.history import History
from nechain.history.table import ADD_NODE, NO_NODE, REMOVE_NODE, EventTable, distinct, joined
from nechain.history.times import Times
from nechain.inference.surprise import SurpriseTables
from nechain.inference.watching.scorer import Shape, with_events
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore, scoring_runner
from nechain.models.process import Surprise
from nechain.support.arrays import Codes
from nechain.support.errors import InputError


class _ContactEdges:
    """`History.as_changes`, batch by batch. The first batch settles how long a contact lasts."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._lifetime: Any = None
        self._graph = LiveGraph(directed=shape.directed, multigraph=shape.multigraph)
        # The last steps, whose contacts may have yet to expire.
        self._recent: tuple[EventTable, Times] | None = None

    def changes(self, batch: Batch, labels: pl.Series) -> tuple[EventTable, Times]:
        table, times, known = batch.net, batch.times, 0
        if self._recent is not None:
            table, times = joined([self._recent[0], table]), np.append(self._recent[1], times)
        content = Stored(table, times, labels, is_net=True)
        history = History(content, *self._shape, lifetime=self._lifetime)
        changes, self._lifetime = history.as_changes(), history.contact_lifetime
        if self._recent is not None:
            known = int(np.searchsorted(changes.times, self._recent[1][-1], "right"))
        first = first_lasting_step(times, self._lifetime)
        self._recent = table.between(first, len(times)), times[first:]
        # The graph ignores the arrival of a node or an edge that it has already.
        net = self._graph.feed(changes.table.between(known, len(changes.times))).net
        return net, changes.times[known:]


class LiveChainScorer:
    """Takes frames of whole steps, in order: of contacts alone, or of events without contacts.

    Unless the chain brings nodes back, those that leave are forgotten.
    """

    def __init__(self, shape: Shape, chain: ChainModel | PhasedChain, *, strict: bool) -> None:
        self._shape, self._chain = shape, chain
        self._forgets = not any(phase.returning for phase in chain.timeline.phases)
        self._live = LiveHistory(
            directed=shape.directed,
            multigraph=shape.multigraph,
            strict=strict,
            forget=self._forgets,
        )
        self._runner = scoring_runner(chain, lambda code: self._labels_of(np.array([code]))[0])
        # The nodes that are remembered, by rising code.
        self._codes, self._labels = np.zeros(0, np.int32), pl.Series("label", dtype=pl.String)
        self._last_time: Times | None = None
        self._steps_of_change = 0
        self._contacts = _ContactEdges(shape) if shape.kind == "contacts" else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What did not fit."""
        return self._live.notes

    def score(self, frame: pl.DataFrame) -> SurpriseTables:
        """Score rows of time, event, source and target; without `event`, of the shape's kind."""
        batch = self._live.feed(frame if self._contacts else with_events(frame))
        count = self._live.code_count
        new = np.arange(count - len(batch.new_labels), count, dtype=np.int32)
        self._codes = np.append(self._codes, new)
        self._labels = pl.concat([self._labels, batch.new_labels], rechunk=True)
        piece, codes = self._piece(batch.net, batch.times)
        changes = piece
        if self._contacts:
            changes, codes = self._piece(*self._contacts.changes(batch, self._labels))
        elif piece.has_contacts:
            raise InputError("a chain needs --lifetime for the contacts in a long table of events")
        replay = Replay.of(self._after_the_past(changes), max(self._steps_of_change - 1, 0))
        self._steps_of_change += len(changes.times)
        replay = replace(
            replay,
            history=self._after_the_past(piece),
            opening=replay.opening.recoded(codes),
            moves=replay.moves.recoded(codes),
        )
        score = ChainScore.in_parts(self._chain, replay, self._runner)
        *by_step, by_event = SurpriseTables.of(score).surprise
        self._last_time = batch.times[-1:]
        if self._forgets:
            self._forget_departed(batch)
        own_steps = (part[-len(batch.times) :] for part in by_step)
        return SurpriseTables(piece, Surprise._make([*own_steps, by_event]))

    def _piece(self, table: EventTable, times: Times) -> tuple[History, Codes]:
        """Steps as a history of just their own nodes, and the stream's code of each of those."""
        codes = distinct(np.append(table.source, table.target[table.target != NO_NODE]))
        source, target = (np.searchsorted(codes, end).astype(np.int32) for end in table[2:])
        target[table.target == NO_NODE] = NO_NODE
        table = table._replace(source=source, target=target)
        content = Stored(table, times, self._labels_of(codes), is_net=True)
        return History(content, *self._shape, zoned=self._live.zoned), codes

    def _after_the_past(self, piece: History) -> History:
        """A history's first step is taken as given, so an empty one stands for all the past."""
        if self._last_time is None:
            return piece
        table = piece.table._replace(offsets=np.append(0, piece.table.offsets))
        times = np.append(self._last_time, piece.times)
        return replace(piece, content=Stored(table, times, piece.labels, is_net=True))

    def _labels_of(self, codes: Codes) -> pl.Series:
        return self._labels.gather(np.searchsorted(self._codes, codes))

    def _forget_departed(self, batch: Batch) -> None:
        """Drop each node whose last event is to leave."""
        rows = batch.net.where(np.isin(batch.net.event, (ADD_NODE, REMOVE_NODE)))
        nodes, latest = np.unique(rows.source[::-1], return_index=True)
        stays = ~np.isin(self._codes, nodes[rows.event[::-1][latest] == REMOVE_NODE])
        self._codes, self._labels = self._codes[stays], self._labels.filter(stays)
