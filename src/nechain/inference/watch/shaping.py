"""A `Shaping` applied to a stream, with the result that it would have on the whole history."""

from dataclasses import asdict, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nechain.formats.steps import concatenated
from nechain.history.building.frames import EVENT_TYPE
from nechain.history.building.snapshots import from_snapshots
from nechain.history.events import TICK_NAME
from nechain.history.history import History
from nechain.history.shaping import Shaping, windows_of
from nechain.history.times import from_series, parse_duration, to_series
from nechain.inference.watch.scoring import StreamType
from nechain.support.named_parts import Parts

# The empty windows of a longer gap are left out, as they are between snapshots.
_MOST_EMPTY_WINDOWS = 100_000
_NO_ROWS = pl.DataFrame()
_FRAMES = ("graph", "carried", "last_window")


def as_plain_values(shaping: Shaping) -> dict[str, Any]:
    """The options that change a stream's scores, as JSON holds them."""
    nodes = None if shaping.nodes is None else sorted(map(str, shaping.nodes))
    given = asdict(replace(shaping, nodes=nodes, lifetime=None))
    plain = msgspec.json.decode(msgspec.json.encode(given, enc_hook=str))
    return {name: value for name, value in plain.items() if value is not None and value != []}


def from_plain_values(values: dict[str, Any]) -> Shaping:
    """The inverse of `as_plain_values`."""
    given: dict[str, Any] = {
        name: tuple(v) if isinstance(v, list) else v for name, v in values.items()
    }
    if isinstance(holes := given.get("exclude"), tuple):
        given["exclude"] = tuple(tuple(h) if isinstance(h, list) else h for h in holes)
    return Shaping(**given)


class LiveShaping:
    """Shapes runs of whole steps, one after another. The last window of a run may go on."""

    def __init__(self, shaping: Shaping, stream_type: StreamType) -> None:
        if shaping.every is not None:
            parse_duration(shaping.every, np.zeros(0))
        self.shaping, self._type = shaping, stream_type
        self._is_plain = not as_plain_values(shaping)
        # The present graph under the input's own labels, as the events that build it.
        self._graph = _NO_ROWS
        # The changes at times that are left out, which land on the next step that is kept.
        self._carried = _NO_ROWS
        self._last_window = _NO_ROWS

    def apply(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The shaped rows, as time, event, source and target."""
        if self._is_plain or rows.is_empty():
            return rows
        rows = self._in_range(self._by_node(rows))
        return rows if self.shaping.every is None or rows.is_empty() else self._in_windows(rows)

    def parts(self) -> Parts:
        """All that `restore` needs."""
        frames = {name: getattr(self, f"_{name}") for name in _FRAMES}
        return {name: frame for name, frame in frames.items() if len(frame)}

    def restore(self, parts: Parts) -> None:
        """Go on from where another was."""
        for name in _FRAMES:
            setattr(self, f"_{name}", parts.get(name, _NO_ROWS))

    def _by_node(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rename and select nodes. A merged node lasts while any member does, so the graph matters.

        The steps are numbered from 1, and step 0 builds the graph that came before them.
        """
        kind, directed, multigraph = self._type
        times = rows["time"].unique(maintain_order=True)
        rows = rows.drop("row").with_columns(pl.col("time").rle_id().cast(pl.Int64) + 1)
        if not self._graph.is_empty():
            rows = pl.concat([self._graph.select(rows.columns), rows], how="vertical_relaxed")
        if "event" in rows.columns:
            history = History.from_frame(rows, kind=kind, directed=directed, multigraph=multigraph)
        else:
            history = from_snapshots(rows, directed=directed, multigraph=multigraph)
        if kind != "contacts":
            graph = _as_text(history.between(len(times))).with_columns(time=pl.lit(0, pl.Int64))
            self._graph = graph.filter(pl.col("event") != "contact")
        history = Shaping(rename=self.shaping.rename).apply(history)
        if self.shaping.nodes is not None:
            history = history.subset(self.shaping.nodes)
        shaped = _as_text(history).filter(pl.col("time") > 0)
        return shaped.with_columns(times.gather(shaped["time"] - 1))

    def _in_range(self, rows: pl.DataFrame) -> pl.DataFrame:
        is_kept = self._are_kept(rows["time"])
        if is_kept.all() and self._carried.is_empty():
            return rows
        kept = rows.select(time=pl.when(is_kept).then("time").backward_fill())["time"]
        is_change = ~rows["event"].is_in(["contact", TICK_NAME])
        rows = rows.with_columns(kept).filter(is_kept | is_change)
        if is_kept.any() and not self._carried.is_empty():
            carried = self._carried.with_columns(time=pl.lit(kept[:1]).first())
            rows, self._carried = concatenated(carried, rows), _NO_ROWS
        waiting = rows.filter(pl.col("time").is_null()).with_columns(time=0)
        self._carried = concatenated(self._carried, waiting)
        return rows.drop_nulls("time")

    def _are_kept(self, column: pl.Series) -> pl.Series:
        return pl.Series(self.shaping.keeps(from_series(column)[0]))

    def _in_windows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows at the starts of their windows, and a tick for each empty window."""
        assert self.shaping.every is not None
        before = len(self._last_window)
        times, zoned = from_series(concatenated(self._last_window, rows.select("time"))["time"])
        grid, windows = windows_of(times, self.shaping.every)
        rows = rows.with_columns(to_series(grid.times(windows[before:]), zoned))
        self._last_window = rows.select("time")[-1:]
        gaps = np.diff(windows)
        gapped = np.flatnonzero((gaps > 1) & (gaps <= _MOST_EMPTY_WINDOWS))
        if self._type.kind == "snapshots" or len(gapped) == 0:
            return rows
        empty = np.concatenate([np.arange(windows[at] + 1, windows[at + 1]) for at in gapped])
        ticks = to_series(grid.times(empty), zoned)
        ticks = ticks.filter(self._are_kept(ticks))
        filling = ticks.to_frame().with_columns(event=pl.lit(TICK_NAME, EVENT_TYPE))
        return pl.concat([rows, filling], how="diagonal").sort("time", maintain_order=True)


def _as_text(history: History) -> pl.DataFrame:
    return history.to_frame().cast({"event": EVENT_TYPE, "source": pl.String, "target": pl.String})
