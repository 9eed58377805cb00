"""Edge weights and types: a frame beside the event table, with a row for each of its rows.

An add_edge or contact row holds the data of its edge, and a remove_edge row that of the edge which
it ends. Other rows hold nulls. An edge's data never change, so a new weight is a removal and an
addition in one step, which net form cancels.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.events import (
    ADD_EDGE,
    CONTACT,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    oriented,
    stable_order,
)
from nechain.history.spans import (
    Lifespans,
    Spans,
    edge_rows,
    merged,
    merged_as_given,
    oriented_as_given,
    removed_edges,
    table_of,
)
from nechain.support.arrays import Ints

WEIGHT, EDGE_TYPE = "weight", "edge_type"
SCHEMA = {WEIGHT: pl.Float64, EDGE_TYPE: pl.String}
NO_DATA = -1
PARALLEL_TYPES_NOTE = "some pairs have edges of several types at once, so this is a multigraph"
_PAIR = ("source", "target")


class MatchedRemovals(NamedTuple):
    """The result of pairing each removal with the addition that it undoes."""

    # For each row, the row whose data it takes.
    data_rows: Ints
    contradictions: Ints
    has_parallel_edges: bool


def gathered(data: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """Some rows of the data, with nulls for NO_DATA."""
    return data.select(pl.all().gather(pl.Series(rows).cast(pl.UInt32, strict=False)))


def concatenated(parts: Sequence[tuple[pl.DataFrame | None, int]]) -> pl.DataFrame | None:
    """The data of consecutive tables, each given with its number of rows."""
    if all(data is None for data, _ in parts):
        return None
    blank = pl.DataFrame(schema=SCHEMA)
    frames = [blank.clear(rows) if data is None else data for data, rows in parts]
    return without_empty_columns(pl.concat([blank, *frames], how="diagonal"))


def without_empty_columns(data: pl.DataFrame | None) -> pl.DataFrame | None:
    """The columns that hold a value, or None if there are none."""
    filled = [] if data is None else [part for part in data if part.null_count() < len(part)]
    return pl.DataFrame(filled) if filled else None


def variants(data: pl.DataFrame) -> Ints:
    """A number for each row, which equal rows share."""
    first_rows = data.with_row_index().select(pl.col("index").first().over(data.columns))
    return first_rows.to_series().cast(pl.Int64).to_numpy()


def table_with_data(
    nodes: Spans, edges: Spans, step_count: int, contacts: Spans | None, data: pl.DataFrame | None
) -> tuple[EventTable, pl.DataFrame | None]:
    """`table_of`, and the data of its rows."""
    table = table_of(nodes, edges, step_count, contacts)
    if data is None:
        return table, None
    rows = np.full(len(table.event), NO_DATA)
    removed = removed_edges(nodes, edges, step_count)
    for event, spans in ((ADD_EDGE, edges), (REMOVE_EDGE, removed), (CONTACT, contacts)):
        if spans is not None and spans.data_row is not None:
            steps = spans.end if event == REMOVE_EDGE else spans.start
            rows[table.event == event] = spans.data_row[stable_order(steps)]
    return table, gathered(data, rows)


def simple_edges(
    edges: Spans, data: pl.DataFrame | None, directed: bool, *, by_type: bool = True
) -> tuple[Spans, pl.DataFrame | None]:
    """`merged_as_given` for edges with data. The data come back with rows added for the result.

    Weights add up where spans overlap, and a span is cut wherever its weight changes. With
    `by_type`, each type is an edge of its own. Without it, a pair has the type that it got last.
    """
    edges = edges.lasting()
    if data is None or len(edges.start) == 0:
        return merged_as_given(edges, directed), data
    given = _as_frame(edges, data, directed).with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in SCHEMA.items() if name not in data
    )
    key = [*_PAIR, EDGE_TYPE] if by_type else [*_PAIR]
    sign, index, weight = pl.col("sign"), pl.col("index"), pl.col(WEIGHT)
    # A sweep over each key's starts and ends. The integer sums return to zero after each key.
    bounds = [given.with_columns(step=at, sign=by) for at, by in (("start", 1), ("end", -1))]
    levels = (
        pl.concat(bounds)
        .group_by(*key, "step")
        .agg(
            count=sign.sum(),
            weighted=(sign * weight.is_not_null()).sum(),
            total=(sign * weight).sum(),
            index=(sign * index).sum(),
            latest=pl.when(sign > 0).then(index).max(),
        )
        .sort(*key, "step")
        .with_columns(
            pl.col("count", "weighted", "index").cum_sum(),
            pl.col("total").cum_sum().over(key),
            pl.col("latest").forward_fill(),
        )
    )
    # Where one span is alone, the sum of indices is its own, and its weight needs no rounding.
    alone = pl.when(pl.col("count") == 1).then(index)
    levels = levels.with_columns(
        pl.coalesce(
            pl.lit(given[WEIGHT]).gather(alone), pl.when(pl.col("weighted") > 0).then("total")
        ).alias(WEIGHT),
        pl.lit(given[EDGE_TYPE]).gather(pl.coalesce(alone, "latest")).alias(EDGE_TYPE),
        is_up=pl.col("count") > 0,
    )
    is_change = (pl.col(name).ne_missing(pl.col(name).shift()) for name in ("is_up", *SCHEMA))
    pieces = (
        levels.filter(pl.any_horizontal(is_change))
        .with_columns(start="step", end=pl.col("step").shift(-1))
        .filter("is_up")
    )
    union = _as_spans(pieces, data.height + np.arange(pieces.height))
    union = union if directed else oriented_as_given(union, edges)
    return union, pl.concat([data, pieces.select(data.columns)])


def has_parallel_types(edges: Spans, data: pl.DataFrame | None, directed: bool) -> bool:
    """Whether the result of `simple_edges` gives some pair two edges at once."""
    if data is None or EDGE_TYPE not in data:
        return False
    union = merged(edges.oriented(directed))
    return bool((union.end - union.start).sum() < (edges.end - edges.start).sum())


def continued_edges(edges: Spans, data: pl.DataFrame, directed: bool) -> Spans:
    """The edges of a multigraph, each joined to one with equal data that starts as it ends."""
    given, key = _as_frame(edges.lasting(), data, directed), [*_PAIR, *data.columns]
    starts, ends = (_ranked(given.with_columns(step=at), key) for at in ("start", "end"))
    on = [*key, "step", "rank"]
    starts, ends = (
        one.join(other, on, how="anti", nulls_equal=True).sort(on)
        for one, other in ((starts, ends), (ends, starts))
    )
    return _as_spans(starts.with_columns(ends["end"]), starts["data_row"].to_numpy())


def is_mirrored(edges: Spans, data: pl.DataFrame) -> bool:
    """Whether every span is also listed the other way round, with the same data."""
    given = _as_frame(edges, data, directed=True).drop("index", "data_row")
    mirrored = given.with_columns(source="target", target="source")
    return given.sort(pl.all()).equals(mirrored.sort(pl.all()))


def net_data(
    net: EventTable, spans: Lifespans, data: pl.DataFrame, *, directed: bool, multigraph: bool
) -> pl.DataFrame:
    """The data of a table's net form. Each edge has the data with which it came."""
    rows = np.full(len(net.event), NO_DATA)
    rows[net.event == CONTACT] = spans.contacts.data_row
    edges = _as_frame(spans.edges, data, directed)
    changes = pl.DataFrame({"step": net.row_steps(), "source": net.source, "target": net.target})
    for event, at in ((ADD_EDGE, "start"), (REMOVE_EDGE, "end")):
        found = _ranked(changes.filter(net.event == event), [*_PAIR]).join(
            _ranked(edges.with_columns(step=at), [*_PAIR]),
            [*_PAIR, "step", "rank"],
            how="left",
            maintain_order="left",
        )
        rows[net.event == event] = found["data_row"].fill_null(NO_DATA).to_numpy()
    data = gathered(data, rows)
    if multigraph:
        return gathered(data, match_removals(net, data, directed, True, by_type=False).data_rows)
    return gathered(data, simple_data_rows(net, directed))


def simple_data_rows(table: EventTable, directed: bool) -> Ints:
    """For each row of a simple graph's table, the row whose data it takes."""
    rows = np.where(table.event >= ADD_EDGE, np.arange(len(table.event)), NO_DATA)
    if (table.event == REMOVE_EDGE).any():
        node_count = 1 + int(max(table.source.max(), table.target.max()))
        edges = edge_rows(table, node_count, directed)
        edges = edges.take(edges.end < len(rows))
        edges = edges.take(table.event[edges.end] == REMOVE_EDGE)
        rows[edges.end] = edges.start
    return rows


def match_removals(
    table: EventTable, data: pl.DataFrame, directed: bool, multigraph: bool, *, by_type: bool = True
) -> MatchedRemovals:
    """Find the edge that each removal ends, where a pair may have several.

    It is the pair's latest edge of the removal's type, and of its weight if there is one. With
    `by_type`, it is a contradiction to remove a type that the pair does not have. Outside a
    multigraph, so it is to add one that it has.
    """
    weights, types = (
        data[name].to_list() if name in data else [None] * len(data) for name in SCHEMA
    )
    rows = np.where(table.event >= ADD_EDGE, np.arange(len(table.event)), NO_DATA)
    live: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    departures: dict[int, int] = {}
    contradictions, is_parallel = [], False
    columns = (column.tolist() for column in table.oriented(directed)[1:])
    for row, (event, source, target) in enumerate(zip(*columns, strict=True)):
        if event == REMOVE_NODE:
            departures[source] = row
        if event not in (ADD_EDGE, REMOVE_EDGE):
            continue
        edges = live[source, target]
        if edges and edges[0] < max(departures.get(source, -1), departures.get(target, -1)):
            edges.clear()
        if event == ADD_EDGE:
            if multigraph or all(types[edge] != types[row] for edge in edges):
                edges.append(row)
                is_parallel |= len(edges) > 1
            else:
                contradictions.append(row)
            continue
        place = _best_match(edges, row, weights, types)
        if place is None and edges and not by_type:
            place = -1
        if place is None:
            contradictions.append(row)
        else:
            rows[row] = edges.pop(place)
    return MatchedRemovals(rows, np.array(contradictions, np.int64), is_parallel)


def _best_match(edges: list[int], row: int, weights: list[Any], types: list[Any]) -> int | None:
    """The place in `edges` of the one that a removal ends. A null type stands for any."""
    best, best_score = None, -1
    for place in reversed(range(len(edges))):
        has_type, has_weight = (
            types[edges[place]] == types[row],
            weights[edges[place]] == weights[row],
        )
        if has_type and has_weight:
            return place
        if (has_type or types[row] is None) and has_type + has_weight > best_score:
            best, best_score = place, has_type + has_weight
    return best


def _as_frame(edges: Spans, data: pl.DataFrame, directed: bool) -> pl.DataFrame:
    """The spans in the fixed orientation, with their data, numbered in the order of its rows."""
    source, target = oriented(edges.source, edges.target, directed)
    rows = np.full(len(source), NO_DATA) if edges.data_row is None else edges.data_row
    spans = {"source": source, "target": target, "start": edges.start, "end": edges.end}
    frame = pl.DataFrame(spans | {"data_row": rows}).hstack(gathered(data, rows))
    return frame.sort("data_row", maintain_order=True).with_columns(index=pl.int_range(pl.len()))


def _as_spans(frame: pl.DataFrame, data_rows: Ints) -> Spans:
    source, target, start, end = (frame[name].to_numpy() for name in (*_PAIR, "start", "end"))
    return Spans(source, target, start, end, data_rows)


def _ranked(frame: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """The frame with a rank that tells apart the rows with equal key and step."""
    return frame.with_columns(rank=pl.int_range(pl.len()).over(*key, "step"))
