"""From histories and queries to the records that the kernel reads.

Nothing that an event or a query becomes depends on a later event, or on the order of a step's rows.
Labels and types are compared and sorted as text.
"""

import math
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from nechain.history.edge_data import EDGE_TYPE, WEIGHT
from nechain.history.events import run_starts
from nechain.history.history import History
from nechain.history.spans import Spans
from nechain.history.times import (
    Times,
    format_time,
    from_series,
    is_calendar,
    is_dated,
    parse_time,
    unit_seconds,
)
from nechain.models.link_prediction.state import LINK_EVENT, QUERY, STEP, UNSEEN
from nechain.models.relational.sequence import DISSOLVE, INTERACT
from nechain.support.arrays import Codes, Floats, Records, grown, records
from nechain.support.errors import InputError

_ENDS = ("source", "target")
_DAY_SECONDS = 86_400
_LONGEST_TIME, _HEAVIEST = 1e24, 1e30


class TextNumbering(dict[str, int]):
    """Numbers texts from 1, as they first appear."""

    def numbers(self, texts: pl.Series, *, adding: bool = False) -> Codes:
        """The number of each text: 0 for a null, and for a new one unless `adding`."""
        distinct = texts.drop_nulls().unique(maintain_order=True)
        numbers = [
            self.setdefault(text, len(self) + 1) if adding else self.get(text, UNSEEN)
            for text in distinct
        ]
        if not numbers:
            return np.zeros(len(texts), np.int32)
        return texts.replace_strict(distinct, numbers, default=0, return_dtype=pl.Int32).to_numpy()


class StreamReader:
    """Reads the pieces of one stream in turn, and the queries about it."""

    def __init__(self, first: History, day: float | None) -> None:
        self.directed, self.nodes, self.types = first.directed, TextNumbering(), TextNumbering()
        # The labels of all pieces so far, and the last time of any.
        self.labels, self.end = first.labels.clear(), first.times[:0]
        self.step_count = 0
        attributes = first.node_attributes.drop("node")
        self._levels = {
            part.name: TextNumbering() for part in attributes if not part.dtype.is_nested()
        }
        self.levels = np.zeros((1, len(self._levels)), np.int32)
        self.numbers = np.zeros((1, len(self._levels)))
        self._day, self._first_times = day, first.times[:0]
        self._live_edges: pl.DataFrame | None = None

    def read(self, history: History) -> tuple[Times, Records, Records]:
        """The times of a history's steps that have events, those steps, and their events."""
        self._check_follows(history)
        rows = self._rows(history)
        events = records(rows.height, LINK_EVENT)
        ends = pl.concat([rows[end] for end in _ENDS]).gather(
            np.arange(2 * rows.height).reshape(2, -1).T.ravel()
        )
        events["source"], events["target"] = self.nodes.numbers(ends, adding=True).reshape(-1, 2).T
        events["edge_type"] = self.types.numbers(rows[EDGE_TYPE], adding=True)
        for name in ("action", "lasts", "copies"):
            events[name] = rows[name].to_numpy()
        events["amount"] = rows[WEIGHT].clip(-_HEAVIEST, _HEAVIEST).to_numpy()

        firsts = np.flatnonzero(run_starts(rows["step"].to_numpy()))
        times, steps = history.times[rows["step"].to_numpy()[firsts]], records(len(firsts), STEP)
        if len(self._first_times) < 2 and len(times):
            self._first_times = np.array([*self._first_times, *times[:2]][:2])
        steps["first"], steps["stop"] = firsts, np.append(firsts, rows.height)[1:]
        steps["time"], steps["angle"] = self._moments(times)
        events["time"] = np.repeat(steps["time"], steps["stop"] - steps["first"])
        self._read_attributes(history)
        if len(history.labels):
            pieces = [
                labels.to_frame("label") for labels in (self.labels, history.labels) if len(labels)
            ]
            self.labels = pl.concat(pieces, how="vertical_relaxed")["label"].unique(
                maintain_order=True
            )
        self.end = history.times[-1:] if len(history.times) else self.end
        self.step_count += len(steps)
        return times, steps, events

    def queries(self, frame: pl.DataFrame, times: Times, step_times: Times) -> Records:
        """The queries at some times, among the steps that were last read."""
        queries = records(len(times), QUERY)
        queries["time"], queries["angle"] = self._moments(times)
        earlier = np.searchsorted(step_times, times) if len(step_times) and len(times) else 0
        queries["steps_before"] = self.step_count - len(step_times) + earlier
        queries["row"] = np.arange(len(times))
        numberings = {"source": self.nodes, "target": self.nodes, EDGE_TYPE: self.types}
        for name, numbering in numberings.items():
            if name in frame.columns:
                queries[name] = numbering.numbers(frame[name])
        return queries

    def _check_follows(self, history: History) -> None:
        if history.directed != self.directed:
            raise InputError("a predictor cannot read both directed and undirected histories")
        if len(self.end) and len(history.times):
            _check_alike(history.times, self.end, "the new events'")
            if history.start <= self.end[0]:
                raise InputError(
                    f"the new events start at {history.format_time(history.start)}, but the "
                    f"predictor has already read up to {history.format_time(self.end[0])}"
                )

    def _rows(self, history: History) -> pl.DataFrame:
        """The links, both ways if undirected, and the ends of ties, in a fixed order."""
        history = as_learnt(history)
        labels = history.labels.cast(pl.String)
        if self._live_edges is not None:
            labels = pl.concat([labels, *(self._live_edges[end].cast(pl.String) for end in _ENDS)])
        labels = labels.cast(pl.Enum(labels.unique().sort()))
        ties, contacts = (_span_rows(history, spans, labels) for spans in history.lifespans[1:])
        started, ended = ties, ties.filter(pl.col("end") < len(history.times))
        ended = ended.with_columns(step="end")
        if history.kind != "contacts" and len(history.times):
            if self._live_edges is not None:
                live = self._live_edges.cast(dict.fromkeys(_ENDS, pl.String))
                live = live.cast(dict.fromkeys(_ENDS, labels.dtype))
                keys = ["step", *_ENDS, EDGE_TYPE, *[WEIGHT] * (history.kind == "snapshots")]
                started = _without(ties, live, keys)
                ended = pl.concat([ended, _without(live, ties, keys)])
            live = ties.filter(pl.col("end") == len(history.times))
            self._live_edges = live.with_columns(step=pl.lit(0, pl.Int64))
        keys = ["step", "source", EDGE_TYPE, "target"]
        # Weights are added in rising order, so that rounding cannot depend on the file's.
        merged = contacts.sort(WEIGHT).group_by(keys).agg(pl.col(WEIGHT).sum(), copies=pl.len())
        parts = [
            merged.with_columns(action=INTERACT, lasts=False),
            started.drop("end").with_columns(copies=1, action=INTERACT, lasts=True),
            ended.drop("end").with_columns(copies=1, action=DISSOLVE, lasts=True),
        ]
        rows = pl.concat(parts, how="diagonal_relaxed")
        return rows.sort("step", "action", *keys[1:], "lasts", WEIGHT)

    def _moments(self, times: Times) -> tuple[Floats, Floats]:
        """Times in units of the first gap, so that their own unit is lost, and as daily angles."""
        first = self._first_times
        if len(first) == 0 or len(times) == 0:
            return np.zeros(len(times)), np.zeros(len(times))
        dtype = np.result_type(first, times)
        first = first.astype(dtype)
        elapsed = _since(np.maximum(times.astype(dtype), first[0]), first[0])
        unit = _since(first, first[0])[-1] or 1.0
        day = _DAY_SECONDS / float(unit_seconds(first)) if is_calendar(first) else 0.0
        if self._day is not None:
            day = self._day / float(unit_seconds(first)) if is_dated(first) else self._day
        angles = 2 * math.pi * (elapsed % day / day) if day else np.zeros(len(times))
        with np.errstate(over="ignore"):
            return np.minimum(elapsed / unit, _LONGEST_TIME), angles

    def _read_attributes(self, history: History) -> None:
        self.levels = grown(self.levels, len(self.nodes) + 1)
        self.numbers = grown(self.numbers, len(self.nodes) + 1)
        if not self._levels:
            return
        numbers = self.nodes.numbers(history.labels.cast(pl.String))
        order = np.argsort(numbers)[np.count_nonzero(numbers == UNSEEN) :]
        attributes = history.node_attributes[order]
        for index, (name, levels) in enumerate(self._levels.items()):
            if name in attributes.columns:
                column = attributes[name]
                values = column.to_physical() if column.dtype.is_temporal() else column
                is_number = values.dtype.is_numeric()
                values = values.cast(pl.Float64).fill_nan(None) if is_number else values
                found = levels.numbers(values.cast(pl.String), adding=True)
                nodes = numbers[order][found > 0]
                self.levels[nodes, index] = found[found > 0]
                self.numbers[nodes, index] = values.to_numpy()[found > 0] if is_number else 0.0


def as_learnt(history: History) -> History:
    """The form of a history whose contacts and added edges are the links to be predicted."""
    # A snapshot that gives an edge a new weight shows it again, which net form would hide.
    return history if history.kind == "snapshots" else history.net()


def checked_count(count: int) -> int:
    """A number of results that a user asked for."""
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"a count is a whole number from 0 up, not {count!r}")
    return int(count)


def checked_queries(queries: Any, ends: tuple[str, ...], like: Times) -> tuple[pl.DataFrame, Times]:
    """The `ends` and any type of some queries, as text, and their times in the type of `like`."""
    frame = pl.DataFrame(queries)
    for name in ("time", *ends):
        if name not in frame.columns:
            raise InputError(f"the queries need a column named {name}, but have {frame.columns}")
        if frame[name].has_nulls():
            raise InputError(f"query {frame[name].is_null().arg_true()[0] + 1} has no {name}")
    texts = frame.select(*ends, *[EDGE_TYPE] * (EDGE_TYPE in frame.columns))
    for column in texts:
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(f"a query's {column.name} is text or a number, not {column.dtype}")
    return texts.cast(pl.String), _times_like(frame["time"], like)


def check_after(times: Times, end: Times) -> None:
    """Refuse a query that would see events at or after its own time."""
    if len(times) and len(end) and times.min() <= end[0]:
        raise InputError(
            f"a query is for the time {format_time(times.min())}, but the predictor has already "
            f"read up to {format_time(end[0])}; it answers only for later times"
        )


def _span_rows(history: History, spans: Spans, labels: pl.Series) -> pl.DataFrame:
    """A link without a weight weighs 1."""
    columns = {"source": labels.gather(spans.source), "target": labels.gather(spans.target)}
    rows = pl.DataFrame({"step": spans.start, "end": spans.end, **columns}).with_columns(
        pl.col("step", "end").cast(pl.Int64), weight=1.0, edge_type=pl.lit(None, pl.String)
    )
    if history.edge_data is not None and spans.data_row is not None:
        rows = rows.with_columns(history.edge_data[spans.data_row]).with_columns(
            pl.col(WEIGHT).fill_nan(1.0).fill_null(1.0), pl.col(EDGE_TYPE).cast(pl.String)
        )
    if history.directed:
        return rows
    turned = rows.filter(pl.col("source") != pl.col("target"))
    return pl.concat([rows, turned.with_columns(source="target", target="source")])


def _without(rows: pl.DataFrame, others: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The difference of two multisets of rows."""
    copy = pl.int_range(pl.len()).over(keys).alias("copy")
    return (
        rows.with_columns(copy)
        .join(others.with_columns(copy), [*keys, "copy"], how="anti", nulls_equal=True)
        .drop("copy")
    )


def _since(times: Times, origin: Any) -> Floats:
    """The time from an origin to some later times. Whole numbers are subtracted exactly."""
    differences = times - origin
    return np.asarray(
        differences if times.dtype.kind == "f" else differences.view(np.uint64), float
    )


def _times_like(column: pl.Series, like: Times) -> Times:
    """Times in a history's own type, rounded up, so that the same events lie before them."""
    if column.is_empty():
        return like[:0]
    if column.dtype == pl.String:
        texts, places = np.unique(column.to_numpy(), return_inverse=True)
        return np.array([parse_time(text, like) for text in texts])[places]
    times, _ = from_series(column)
    if len(like) == 0:
        return times
    _check_alike(times, like, "the queries'")
    rounded = times.astype(like.dtype)
    return rounded if like.dtype.kind == "f" else rounded + (rounded < times).astype(np.int64)


def _check_alike(times: Times, like: Times, whose: str) -> None:
    if is_dated(times) != is_dated(like):
        kinds = ("numbers", "dates")
        raise InputError(
            f"{whose} times are {kinds[is_dated(times)]}, "
            f"but the history's are {kinds[is_dated(like)]}"
        )
