"""Scoring a stream: a history in time order that is never held whole."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.formats.steps import EventRows, whole_steps
from nechain.formats.tables.layout import Layout
from nechain.formats.tables.table import Table
from nechain.history.building import frames
from nechain.history.building.live import LiveHistory
from nechain.history.building.snapshots import from_snapshots
from nechain.history.content import Kind, Stored
from nechain.history.events import ADD_NODE, NO_NODE, REMOVE_NODE, EventTable
from nechain.history.history import History
from nechain.history.times import Times, from_series, is_dated, to_series
from nechain.inference.surprise import Model
from nechain.inference.watch.chain_run import ChainRun
from nechain.models.adaptive.clock import stamps_until
from nechain.models.adaptive.model import Adaptive
from nechain.models.adaptive.settings import AdaptiveProcess
from nechain.models.process import Steps
from nechain.models.score import Score
from nechain.support.arrays import Ints
from nechain.support.errors import InputError
from nechain.support.named_parts import Parts, nested, within
from nechain.support.wording import counted


class StreamType(NamedTuple):
    """The type of temporal network that a stream holds."""

    kind: Kind
    directed: bool
    multigraph: bool


class LiveScorer:
    """Scores frames of whole steps, in order, under any model.

    The first frame settles what the model leaves open, and how long a contact lasts unless
    `lifetime` says. Only a scorer with the adaptive model can be saved.
    """

    def __init__(
        self,
        stream_type: StreamType,
        model: Model,
        *,
        strict: bool = False,
        lifetime: str | None = None,
    ) -> None:
        self.stream_type = stream_type
        self.model: Any = model
        self._chain_run = (
            None if isinstance(model, Adaptive) else ChainRun(model, *stream_type, lifetime)
        )
        self._strict = strict
        # The steps whose times lay off the model's grid, and were rounded onto it.
        self.rounded = 0
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forget all that has been scored. The model keeps its settings."""
        self._live = LiveHistory(
            directed=self.stream_type.directed,
            multigraph=self.stream_type.multigraph,
            strict=self._strict,
            forget=self._chain_run is not None and self._chain_run.forgets,
        )
        # The rest is the adaptive model's run.
        self.labels = pl.Series("label", dtype=pl.String)
        self._process: AdaptiveProcess | None = None
        self._last_stamp = int(np.iinfo(np.int64).min)
        # What is added to each stamp, so that stamps still rise after the times have gone back.
        self._shift = 0

    @classmethod
    def for_table(cls, layout: Layout, model: Model) -> LiveScorer:
        """The scorer of a table of contacts or events."""
        stream_type = StreamType(layout.kind, layout.directed is not False, layout.multigraph)
        return cls(stream_type, model, strict=layout.strict, lifetime=layout.lifetime)

    @property
    def has_started(self) -> bool:
        """Whether the adaptive model has scored any step."""
        return self._process is not None

    @property
    def size(self) -> int:
        """The number of nodes and pairs that the adaptive model knows."""
        return 0 if self._process is None else self._process.size

    @property
    def end(self) -> Any:
        """The time of the last step, or None."""
        return self._live.end

    @property
    def last_step(self) -> pl.DataFrame:
        """The time of the last step as a frame of one row, or an empty frame."""
        if self.end is None:
            return pl.DataFrame()
        return to_series(np.array([self.end]), self._live.zoned).to_frame()

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about rows that contradicted the graph, and times that were rounded."""
        rounded = f"rounded {counted(self.rounded, 'time')} finer than the first ones"
        return (*self._live.notes, *[rounded] * bool(self.rounded))

    def goes_back_with(self, frame: pl.DataFrame) -> bool:
        """Whether some rows in time order begin no later than the last step."""
        return self.end is not None and bool(from_series(frame["time"][:1])[0][0] <= self.end)

    def graph(self) -> pl.DataFrame:
        """The events that build the present graph, at the time of the last step."""
        times = np.array([self.end])
        return frames.to_frame(self._live.restated(), times, self.labels, self._live.zoned)

    def score(self, frame: pl.DataFrame) -> Score:
        """Score rows of time, event, source and target; without `event`, of the stream's kind.

        If the times go back, the adaptive model takes them to come a whole number of weeks later.
        """
        if goes_back := self._chain_run is None and self.goes_back_with(frame):
            self._live.end = None
        if self.stream_type.kind == "snapshots" and "event" not in frame.columns:
            frame = self._changes(frame)
        elif self.stream_type.kind == "events" and "event" not in frame.columns:
            frame = frame.with_columns(event=pl.lit("add_edge"))
        if self._chain_run is not None:
            return self._chain_run.score(self._live, frame)
        batch = self._live.feed(frame)
        self.labels.extend(batch.new_labels)
        content = Stored(batch.net, batch.times, self.labels.clone(), is_net=True)
        history = History(content, *self.stream_type, zoned=self._live.zoned)
        if self._process is None:
            self.model = self.model.settled(history)
            self._process = self._new_process()
        stamps = self._stamps(batch.times, goes_back)
        return Score(history, self._process.score(Steps(stamps, batch.net)))

    def parts(self) -> Parts:
        """All that `restore` needs, beside the stream's type and the model."""
        if self._process is None:
            return {}
        stamps = {"stamp": self._last_stamp, "shift": self._shift}
        return {
            "labels": self.labels.to_frame("label"),
            "end": self.last_step.hstack(pl.DataFrame([stamps])),
            **nested("graph", self._live.restated()._asdict()),
            **nested("model", self._process.state()),
        }

    def restore(self, parts: Parts) -> None:
        """Go on from where another scorer was."""
        if not parts:
            return
        self.labels, self._last_stamp = parts["labels"]["label"].clone(), parts["end"]["stamp"][0]
        self._shift = parts["end"].get_column("shift", default=pl.Series([0]))[0]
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
        model: Adaptive = self.model
        return model.process(
            directed=self.stream_type.directed, multigraph=self.stream_type.multigraph
        )

    def _changes(self, snapshots: pl.DataFrame) -> pl.DataFrame:
        """The events that lead from the present graph through some snapshots."""
        times = snapshots["time"].unique().sort()
        present = frames.to_frame(self._live.restated(), np.zeros(1, np.int64), self.labels, False)
        later = snapshots.with_columns(pl.col("time").rank("dense").cast(pl.Int64))
        columns = ("time", pl.col("source", "target").cast(pl.String))
        history = from_snapshots(
            pl.concat([present.select(*columns), later.select(*columns)]),
            directed=self.stream_type.directed,
            multigraph=self.stream_type.multigraph,
        )
        changes = history.to_frame().filter(pl.col("time") > 0)
        return changes.with_columns(time=times.gather(changes["time"] - 1))

    def _stamps(self, times: Times, goes_back: bool) -> Ints:
        """Rising stamps, even for times that are finer than the grid."""
        grid, places = self.model.settled_grid, np.arange(len(times))
        if is_dated(times) != grid.dtype.startswith("datetime"):
            raise InputError(f"the model's times are of type {grid.dtype}, unlike these")
        near = times
        if times.dtype.kind == "f" and grid.is_linear:
            # A wild time may be too large for the grid.
            largest = 2.0**62 if grid.decimals is None else 2.0**52 / 10**grid.decimals
            near = times.clip(-largest, largest)
        floors: Any = stamps_until(near.astype(grid.dtype), grid) - places
        if goes_back:
            week = 7 * self.model.day or 1
            self._shift = ((self._last_stamp - int(floors[0])) // week + 1) * week
        floors += self._shift
        stamps: Ints = np.maximum.accumulate(floors.clip(self._last_stamp + 1)) + places
        self.rounded += int(np.count_nonzero(grid.times(stamps - self._shift) != times))
        self._last_stamp = int(stamps[-1])
        return stamps


def scored_pieces(scorer: LiveScorer, tables: Iterable[Table]) -> Iterator[Score]:
    """Score the batches of one table, a run of whole steps at a time."""
    later = iter(tables)
    first = next(later)
    batches = (EventRows(t.events()) for t in chain([first], later) if not t.frame.is_empty())
    for rows in whole_steps(first.name, batches):
        yield scorer.score(rows.meanings)


def joined_windows(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Tables of windows, with each window that two pieces share summed into one row."""
    held: list[pl.DataFrame] = []
    for piece in pieces:
        summed = _summed([*held, piece], "time")
        held = [summed[-1:]]
        yield summed[:-1]
    yield from held


def joined_nodes(pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Tables of nodes summed into one, with a row for each node and the most bits first."""
    held: list[pl.DataFrame] = []
    for piece in pieces:
        held.append(piece)
        if sum(map(len, held)) > 2 * len(held[0]):
            held = [_summed(held, "node")]
    return _summed(held, "node").sort("bits", descending=True, maintain_order=True)


def _summed(parts: list[pl.DataFrame], key: str) -> pl.DataFrame:
    return pl.concat(parts, how="vertical_relaxed").group_by(key, maintain_order=True).sum()
