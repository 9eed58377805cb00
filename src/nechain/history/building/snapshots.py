"""Histories from snapshots: the whole graph at each time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nechain.history import edge_data
from nechain.history.building.frames import column, edge_columns
from nechain.history.content import renumbered
from nechain.history.events import NO_NODE, run_starts
from nechain.history.history import History
from nechain.history.labels import LabelCoder
from nechain.history.spans import Spans, chained, merged
from nechain.history.times import TimeLike, from_series, to_series
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError

_ROWS_PER_MERGE = 1 << 18


class SnapshotBuilder:
    """Takes snapshots in any order, singly or in batches, and keeps eight bytes for each row.

    Rows given for the same time are one snapshot. They may have a `weight` and an `edge_type`.
    """

    def __init__(self, *, directed: bool | None = None, multigraph: bool = False) -> None:
        self._directed, self._multigraph = directed, multigraph
        self._coder = LabelCoder()
        # Rows come in runs that share a time.
        self._times: list[pl.DataFrame] = []
        self._waiting_lengths: list[Ints] = []
        # Small snapshots wait, since their labels are coded far faster together.
        self._waiting: list[pl.DataFrame] = []
        self._waiting_rows = 0
        self._batches: list[tuple[Codes, Codes, Ints]] = []
        # The edge data that were given, each with the number of rows before it.
        self._data: list[tuple[int, pl.DataFrame]] = []
        self._row_count = 0

    def add(self, time: TimeLike, edges: pl.DataFrame, nodes: pl.Series | None = None) -> None:
        """Add one snapshot: edges (source, target), and nodes, which may have no edge."""
        when = to_series(np.array([time])) if isinstance(time, np.generic) else pl.Series([time])
        self._add(when, np.array([edges.height]), edges)
        if nodes is not None:
            self._add(when, np.array([len(nodes)]), nodes.to_frame("source"))

    def add_frame(self, frame: pl.DataFrame) -> None:
        """Add rows of time, source and target. A null target lists a node; two nulls, a time."""
        column(frame, "time")
        column(frame, "source", column(frame, "target", False).is_not_null())
        for rows in frame.iter_slices(_ROWS_PER_MERGE):
            starts = np.flatnonzero(run_starts(from_series(rows["time"])[0]))
            self._add(rows["time"].gather(starts), np.diff(starts, append=rows.height), rows)

    def build(
        self,
        *,
        times: pl.Series | None = None,
        directed: bool | None = None,
        as_text: bool = False,
        usual_weight: float | None = None,
    ) -> History:
        """The history, with one step for each snapshot.

        If `times` is given, the times so far were positions in it. If the direction is not given
        here or before, snapshots that list every pair both ways are undirected. With `as_text`,
        even labels that were given as integers become text. If any edge has a weight, the others
        get `usual_weight`.
        """
        if not self._times:
            raise InputError("there are no snapshots")
        given = pl.concat(self._times, how="vertical_relaxed")["time"]
        values, zoned = from_series(given if times is None else times.gather(given))
        rising, steps = np.unique(values, return_inverse=True)
        data = pl.concat([part for _, part in self._data], how="diagonal") if self._data else None
        if data is not None:
            data = data.select(name for name in edge_data.SCHEMA if name in data)
        data_row = edge_data.NO_DATA
        if data is not None and usual_weight is not None:
            usual = pl.DataFrame({edge_data.WEIGHT: [usual_weight]})
            data, data_row = pl.concat([data, usual], how="diagonal"), data.height
        multigraph = self._multigraph
        node_parts, edge_parts = [], []
        self._code_waiting()
        for rows in self._spans(steps, data_row):
            edges = rows.take(rows.target != NO_NODE)
            alone = rows.take((rows.target == NO_NODE) & (rows.source != NO_NODE))
            node_parts.append(merged(alone._replace(target=alone.source)))
            edge_parts.append(edges if multigraph or data is not None else merged(edges))
        edges = chained(*edge_parts)
        union = merged(edges)
        nodes = merged(chained(*node_parts, union.ends()))
        directed = self._directed if directed is None else directed
        notes = []
        if data is None:
            both_ways = directed is None and not multigraph and _is_symmetric(union)
        else:
            both_ways = not directed and not multigraph and _is_symmetric(union)
            both_ways = both_ways and edge_data.is_mirrored(edges, data)
        if directed is None:
            directed = not both_ways
            notes += ["every pair is listed both ways, so the graphs are undirected"] * both_ways

        codes, labels = self._coder.in_label_order(as_text=as_text)
        nodes, edges = merged(nodes.recoded(codes)), edges.recoded(codes)
        if data is not None and both_ways:
            # The two rows of a pair are one edge, so their weights must not add up.
            edges = edges.take(edges.source <= edges.target)
        if not multigraph:
            edges = merged(edges) if data is None else edges
            edges, data = edge_data.simple_edges(edges, data, directed)
            if edge_data.has_parallel_types(edges, data, directed):
                multigraph = True
                notes.append(edge_data.PARALLEL_TYPES_NOTE)
        elif data is not None:
            edges = edge_data.continued_edges(edges, data, directed)
        table, data = edge_data.table_with_data(nodes, edges, len(rising), None, data)
        content = renumbered(table, rising, labels, data)
        history = History(content, "snapshots", directed, multigraph, notes=(*notes,), zoned=zoned)
        return history.net() if multigraph and data is None else history

    def _add(self, times: pl.Series, lengths: Ints, rows: pl.DataFrame) -> None:
        target = column(rows, "target", False)
        needs_source = target.is_not_null() if target.has_nulls() or rows.is_empty() else True
        ends = pl.DataFrame([column(rows, "source", needs_source), target])
        if self._waiting and ends.schema != self._waiting[0].schema:
            self._code_waiting()
        if (data := edge_columns(rows)) is not None:
            self._data.append((self._row_count, data))
        self._row_count += rows.height
        self._times.append(times.to_frame("time"))
        self._waiting.append(ends)
        self._waiting_lengths.append(lengths)
        self._waiting_rows += ends.height
        if self._waiting_rows >= _ROWS_PER_MERGE:
            self._code_waiting()

    def _code_waiting(self) -> None:
        if self._waiting:
            source, target = map(self._coder.codes, pl.concat(self._waiting))
            self._batches.append((source, target, np.concatenate(self._waiting_lengths)))
            self._waiting, self._waiting_lengths, self._waiting_rows = [], [], 0

    def _spans(self, steps: Ints, usual_row: int) -> Iterator[Spans]:
        """Every row as a span of one step, a batch at a time, given the step of each run.

        Rows that came without data point to `usual_row` of the data.
        """
        data_rows, used = np.full(self._row_count if self._data else 0, usual_row), 0
        for first, data in self._data:
            data_rows[first : first + data.height] = used + np.arange(data.height)
            used += data.height
        for source, target, lengths in self._batches:
            start, steps = np.repeat(steps[: len(lengths)], lengths), steps[len(lengths) :]
            rows, data_rows = data_rows[: len(start)], data_rows[len(start) :]
            yield Spans(source, target, start, start + 1, rows if self._data else None)


def from_snapshots(
    frame: pl.DataFrame, *, directed: bool | None = None, multigraph: bool = False
) -> History:
    """A history from rows of time, source and target, as `SnapshotBuilder.add_frame` takes them."""
    builder = SnapshotBuilder(directed=directed, multigraph=multigraph)
    builder.add_frame(frame)
    return builder.build()


def _is_symmetric(union: Spans) -> bool:
    mirrored = merged(union._replace(source=union.target, target=union.source))
    alike = (
        np.array_equal(getattr(union, name), getattr(mirrored, name)) for name in Spans._fields
    )
    return bool((union.source != union.target).any()) and all(alike)
