"""Rows in, surprise out: the adaptive model on a history that is never held whole.

Rows in, surprise out: a chain on a history that is never held whole.

Surprise tables of a history in time order that is too large to hold.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.formats.tables.layout import Layout
from nechain.formats.tables.table import Table
from nechain.history.building import frames
from nechain.history.building.live import Batch, LiveHistory
from nechain.history.building.net_changes import LiveGraph
from nechain.history.building.snapshots import from_snapshots
from nechain.history.contacts import first_lasting_step
from nechain.history.content import Stored
from nechain.history.events import ADD_NODE, NO_NODE, REMOVE_NODE, EventTable, distinct, joined
from nechain.history.history import History, Kind
from nechain.history.times import Times, from_series, is_dated, to_series
from nechain.inference.surprise import Model, SurpriseTables
from nechain.inference.watch.state_file import Parts, nested, within
from nechain.inference.watch.steps import Gatherer
from nechain.models.adaptive.clock import stamps_until
from nechain.models.adaptive.model import Adaptive
from nechain.models.adaptive.settings import AdaptiveProcess
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore, scoring_runner
from nechain.models.process import Steps, Surprise
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError
from nechain.support.wording import counted


class Shape(NamedTuple):
    """What sort of history a stream holds."""

    kind: Kind
    directed: bool
    multigraph: bool


def with_events(frame: pl.DataFrame) -> pl.DataFrame:
    """Rows of a table of events, in which a row that names no event adds an edge."""
    return frame if "event" in frame.columns else frame.with_columns(event=pl.lit("add_edge"))


class LiveScorer:
    """Takes frames of whole steps, in order. The first settles the model's open settings."""

    def __init__(self, shape: Shape, model: Adaptive, *, strict: bool = False) -> None:
        self.shape, self.model = shape, model
        self.labels = pl.Series("label", dtype=pl.String)
        # The steps whose times lay off the model's grid, and were rounded onto it.
        self.rounded = 0
        self._live = LiveHistory(
            directed=shape.directed, multigraph=shape.multigraph, strict=strict
        )
        self._process: AdaptiveProcess | None = None
        self._last_stamp = int(np.iinfo(np.int64).min)

    @property
    def has_started(self) -> bool:
        """Whether any step has been scored."""
        return self._process is not None

    @property
    def notes(self) -> tuple[str, ...]:
        """What did not fit."""
        rounded = f"rounded {counted(self.rounded, 'time')} finer than the first ones"
        return (*self._live.notes, *[rounded] * bool(self.rounded))

    def score(self, frame: pl.DataFrame) -> SurpriseTables:
        """Score rows of time, event, source and target; without `event`, of the shape's kind."""
        if self.shape.kind == "snapshots" and "event" not in frame.columns:
            frame = self._changes(frame)
        elif self.shape.kind == "events":
            frame = with_events(frame)
        batch = self._live.feed(frame)
        self.labels.extend(batch.new_labels)
        content = Stored(batch.net, batch.times, self.labels.clone(), is_net=True)
        history = History(content, *self.shape, zoned=self._live.zoned)
        if self._process is None:
            self.model = self.model.settled(history)
            self._process = self._new_process()
        return SurpriseTables(
            history, self._process.score(Steps(self._stamps(batch.times), batch.net))
        )

    def parts(self) -> Parts:
        """All that `restore` needs, beside the shape and the model."""
        if self._process is None:
            return {}
        end = to_series(np.array([self._live.end]), self._live.zoned).to_frame()
        return {
            "labels": self.labels.to_frame("label"),
            "end": end.with_columns(stamp=pl.lit(self._last_stamp, pl.Int64)),
            **nested("graph", self._live.restated()._asdict()),
            **nested("model", self._process.state()),
        }

    def restore(self, parts: Parts) -> None:
        """Go on from where another scorer was."""
        if not parts:
            return
        self.labels, self._last_stamp = parts["labels"]["label"].clone(), parts["end"]["stamp"][0]
        graph, everyone = EventTable(**within("graph", parts)), np.arange(len(self.labels))
        is_node = graph.event == ADD_NODE
        # Naming every node in order, the departed too, gives each its old code.
        departed = np.setdiff1d(everyone, graph.source[is_node])
        kinds = np.repeat([ADD_NODE, REMOVE_NODE], [len(everyone), len(departed)])
        event = np.append(kinds, graph.event[~is_node]).astype(np.uint8)
        source = np.concatenate([everyone, departed, graph.source[~is_node]])
        target = np.append(np.full(len(kinds), NO_NODE), graph.target[~is_node])
        table = EventTable(np.array([0, len(event)]), event, source, target)
        end, zoned = from_series(parts["end"]["time"])
        self._live.feed(frames.to_frame(table, end, self.labels, zoned))
        self._process = self._new_process()
        self._process.restore(within("model", parts))

    def _new_process(self) -> AdaptiveProcess:
        return self.model.process(directed=self.shape.directed, multigraph=self.shape.multigraph)

    def _changes(self, snapshots: pl.DataFrame) -> pl.DataFrame:
        """The events that lead from the present graph through some snapshots."""
        times = snapshots["time"].unique().sort()
        present = frames.to_frame(self._live.restated(), np.zeros(1, np.int64), self.labels, False)
        later = snapshots.with_columns(pl.col("time").rank("dense").cast(pl.Int64))
        columns = ("time", pl.col("source", "target").cast(pl.String))
        history = from_snapshots(
            pl.concat([present.select(*columns), later.select(*columns)]),
            directed=self.shape.directed,
            multigraph=self.shape.multigraph,
        )
        changes = history.to_frame().filter(pl.col("time") > 0)
        return changes.with_columns(time=times.gather(changes["time"] - 1))

    def _stamps(self, times: Times) -> Ints:
        """Rising stamps, even for times that are finer than the grid."""
        grid, places = self.model.settled_grid, np.arange(len(times))
        if is_dated(times) != grid.dtype.startswith("datetime"):
            raise InputError(f"the model's times are of type {grid.dtype}, unlike these")
        floors: Any = stamps_until(times.astype(grid.dtype), grid) - places
        stamps: Ints = np.maximum.accumulate(floors.clip(self._last_stamp + 1)) + places
        self.rounded += int(np.count_nonzero(grid.times(stamps) != times))
        self._last_stamp = int(stamps[-1])
        return stamps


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
            transitions=replay.transitions.recoded(codes),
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


def live_scorer(layout: Layout, model: Model) -> LiveScorer | LiveChainScorer:
    """What scores a table of contacts or events, batch by batch."""
    shape = Shape(layout.kind, layout.directed is not False, layout.multigraph)
    if isinstance(model, Adaptive):
        return LiveScorer(shape, model, strict=layout.strict)
    return LiveChainScorer(shape, model, strict=layout.strict)


def scored_pieces(
    scorer: LiveScorer | LiveChainScorer, tables: Iterable[Table]
) -> Iterator[SurpriseTables]:
    """Score the batches of one table, a run of whole steps at a time."""
    gatherer = Gatherer()
    for table in chain(tables, [None]):
        if table is None:
            gatherer.close()
        elif not (late := gatherer.add(table.events())).is_empty():
            raise InputError(
                f"{table.name}, row {late['row'][0]}: its time is before that of the rows above; "
                "a table this long must be in time order"
            )
        if (rows := gatherer.take()) is not None:
            yield scorer.score(rows)


def joined_windows(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Tables of windows, with each window that two pieces share summed into one row."""
    held: list[pl.DataFrame] = []
    for piece in pieces:
        summed = _summed([*held, piece], "time")
        held = [summed[-1:]]
        yield summed[:-1]
    yield from held


def joined_nodes(pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Tables of nodes as one."""
    held: list[pl.DataFrame] = []
    for piece in pieces:
        held.append(piece)
        if sum(map(len, held)) > 2 * len(held[0]):
            held = [_summed(held, "node")]
    return _summed(held, "node").sort("bits", descending=True, maintain_order=True)


def _summed(parts: list[pl.DataFrame], key: str) -> pl.DataFrame:
    return pl.concat(parts, how="vertical_relaxed").group_by(key, maintain_order=True).sum()
