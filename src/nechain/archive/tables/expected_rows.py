"""The rows that a history predicts for its table, and those that the table has."""

import numpy as np
import polars as pl

from nechain.archive.coders.rows import TICK, CodedRows, group_starts, sort_order
from nechain.archive.container import damaged
from nechain.history.building.frames import EVENT_TYPE
from nechain.history.events import ADD_EDGE, CONTACT, NO_NODE
from nechain.history.history import History
from nechain.history.times import from_series
from nechain.support.arrays import Bytes, Codes, Ints

# A listing says what a table's rows are predicted to be: the history's events; its edges and
# contacts; each step's graph, with undirected pairs once or both ways; or nothing.
EVENTS, PAIRS, GRAPHS, MIRRORED_GRAPHS, NOTHING = range(5)


def listing_of(history: History, meanings: pl.DataFrame) -> int:
    """The listing that predicts the table best."""
    if "event" in meanings.columns:
        return EVENTS
    if history.kind != "snapshots":
        return PAIRS
    once = _graph_rows(history)
    if once > 2 * len(meanings):
        return NOTHING
    return MIRRORED_GRAPHS if not history.directed and len(meanings) > 1.5 * once else GRAPHS


def predicted_rows(history: History, listing: int, first_step: int, row_count: int) -> CodedRows:
    """The rows of a listing from a step on, in canonical order."""
    rows = CodedRows.of(history.table)
    if listing == EVENTS:
        empty = np.flatnonzero(np.diff(history.table.offsets) == 0)
        nobody = np.full(len(empty), NO_NODE, np.int32)
        rows = rows.followed_by(CodedRows.alike(empty, TICK, nobody, nobody))
    elif listing == PAIRS:
        rows = rows.take((rows.event == ADD_EDGE) | (rows.event == CONTACT))
    elif listing == NOTHING:
        rows = rows.take(slice(0))
    elif _graph_rows(history) > 2 * row_count:
        raise damaged("a table has far fewer rows than its snapshots")
    else:
        rows = _graphs(history)
    if listing == MIRRORED_GRAPHS:
        pairs = rows.take(rows.source != rows.target)
        rows = rows.followed_by(pairs._replace(source=pairs.target, target=pairs.source))
    rows = rows.take(rows.step >= first_step) if first_step else rows
    return rows.canonical(history.directed or listing == MIRRORED_GRAPHS)


def actual_rows(history: History, meanings: pl.DataFrame) -> CodedRows:
    """The table's rows in the history's steps and node codes. An unknown label is NO_NODE."""
    start = meanings["time" if "time" in meanings.columns else "start"]
    step = np.zeros(len(start), np.int64)
    given = start.is_not_null().to_numpy()
    if given.any():
        step[given] = np.searchsorted(history.times[:-1], from_series(start.drop_nulls())[0])
    labels = pl.Enum(history.labels.cast(pl.String))
    source, target = (_codes(meanings[end], labels) for end in ("source", "target"))
    return CodedRows(step, _events(history, meanings), source, target)


def end_steps(history: History, rows: CodedRows) -> Ints:
    """The step at which each row's spell ends: its own for a contact, and -1 for never."""
    edges = history.lifespans.edges
    spells = CodedRows.alike(edges.start, ADD_EDGE, edges.source, edges.target).followed_by(rows)
    if not history.directed:
        spells = spells.flipped(spells.backward())
    # Each row takes the end of the latest spell of its pair that began at its step or before.
    pair, count = [spells.source, spells.target], len(edges.start)
    ends = np.concatenate([edges.end, np.full(rows.size, len(history.times))])
    order = sort_order([*pair, spells.step, ends])
    settles = group_starts(pair, order) | (order < count)
    ends[order] = ends[order[np.maximum.accumulate(np.where(settles, np.arange(len(order)), 0))]]
    ends = np.where(ends[count:] < len(history.times), ends[count:], -1)
    return np.where(rows.event == CONTACT, rows.step, ends)


def _events(history: History, meanings: pl.DataFrame) -> Bytes:
    if "event" in meanings.columns:
        return meanings["event"].cast(EVENT_TYPE).to_physical().to_numpy().astype(np.uint8)
    is_instant = history.kind in ("contacts", "spells") and "time" in meanings.columns
    events = np.full(len(meanings), CONTACT if is_instant else ADD_EDGE, np.uint8)
    if {"start", "end"} <= set(meanings.columns):
        events[(meanings["start"] == meanings["end"]).fill_null(False).to_numpy()] = CONTACT
    return events


def _graph_rows(history: History) -> int:
    edges = history.lifespans.edges
    return int((edges.end - edges.start).sum())


def _graphs(history: History) -> CodedRows:
    edges = history.lifespans.edges
    lengths = edges.end - edges.start
    edge = np.repeat(np.arange(len(lengths)), lengths)
    step = np.arange(len(edge)) + (edges.end - lengths.cumsum())[edge]
    return CodedRows.alike(step, ADD_EDGE, edges.source[edge], edges.target[edge])


def _codes(labels: pl.Series, known: pl.Enum) -> Codes:
    physical = labels.cast(pl.String).cast(known, strict=False).to_physical().cast(pl.Int32)
    return physical.fill_null(NO_NODE).to_numpy()
