"""Rows in, surprise out: the adaptive model on a history that is never held whole."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.building import frames
from nechain.history.building.live import LiveHistory
from nechain.history.building.snapshots import from_snapshots
from nechain.history.history import History, Kind, Stored
from nechain.history.table import ADD_NODE, NO_NODE, REMOVE_NODE, EventTable
from nechain.history.times import Times, from_series, is_dated, to_series
from nechain.inference.surprise import SurpriseTables
from nechain.inference.watching.saving import Parts, nested, within
from nechain.models.adaptive.clock import stamps_until
from nechain.models.adaptive.model import Adaptive
from nechain.models.adaptive.settings import AdaptiveProcess
from nechain.models.process import Steps
from nechain.support.arrays import Ints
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
