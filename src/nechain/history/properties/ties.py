"""Any kind of history as ties that last and contacts that do not."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history import edge_data
from nechain.history.base import BaseHistory
from nechain.history.contacts import sampling_interval
from nechain.history.events import distinct, oriented
from nechain.history.spans import Spans
from nechain.history.times import Times, shifted


class Ties(NamedTuple):
    """Spans over the steps at `times`. Pairs are oriented as they were given."""

    times: Times
    nodes: Spans
    lasting: Spans
    # Each covers just its own step.
    contacts: Spans
    # The weights and types to which each span's `data_row` points.
    data: pl.DataFrame | None
    # If the lasting ties are runs of sampled contacts: the interval between samples.
    interval: Any = None


def recorded_ties(history: BaseHistory) -> Ties:
    """A history's edges and contacts as they stand. An edge whose weight changes is one tie."""
    nodes, edges, contacts = history.lifespans
    contacts, data = contacts._replace(end=contacts.start + 1), history.edge_data
    if data is not None and not history.multigraph:
        edges = _runs(edges, data, history.directed)
    return Ties(history.times, nodes, edges, contacts, data)


def ties_of(history: BaseHistory) -> Ties:
    """Like `recorded_ties`, but each unbroken run of sampled contacts is one lasting tie.

    A run ends one interval after its last contact, so `times` then goes on past the history's.
    """
    ties = recorded_ties(history)
    interval = None if len(ties.lasting.start) else usual_interval(history)
    if interval is None:
        return ties
    expiries = shifted(ties.times, interval)
    times = distinct(np.concatenate([ties.times, expiries[ties.contacts.start], expiries[-1:]]))
    nodes, contacts = (on_times(part, ties.times, times) for part in (ties.nodes, ties.contacts))
    contacts = contacts._replace(end=np.searchsorted(times, expiries)[ties.contacts.start])
    runs = _runs(contacts, ties.data, history.directed)
    return Ties(times, nodes, runs, ties.lasting, ties.data, interval)


def on_times(spans: Spans, old: Times, new: Times) -> Spans:
    """Spans over some times, as spans over more times."""
    steps = np.append(np.searchsorted(new, old), len(new))
    return spans._replace(start=steps[spans.start], end=steps[spans.end])


def usual_interval(history: BaseHistory) -> Any:
    """The sampling interval, even where a second clock that is out of phase adds some steps."""
    times, table = history.times, history.table
    if history.sampling_interval is not None or not history.has_contacts or len(times) < 3:
        return history.sampling_interval
    gaps = np.diff(times)
    values, counts = np.unique(gaps, return_counts=True)
    if 2 * counts.max() < len(gaps) or counts.argmax() == 0:
        return None
    is_regular = np.append(True, gaps >= values[counts.argmax()])
    return sampling_interval(table.where(is_regular[table.row_steps()]), times, history.directed)


def _runs(spans: Spans, data: pl.DataFrame | None, directed: bool) -> Spans:
    """Join the spans of a pair and a type that touch. Each run has the data of its first span."""
    source, target = oriented(spans.source, spans.target, directed)
    frame = pl.DataFrame({"source": source, "target": target})
    if data is not None and spans.data_row is not None and edge_data.EDGE_TYPE in data:
        frame = frame.with_columns(data[edge_data.EDGE_TYPE].gather(spans.data_row))
    key = frame.columns
    frame = frame.with_columns(start=spans.start, end=spans.end).with_row_index()
    is_new_key = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in key)
    opens = is_new_key | (pl.col("start") > pl.col("end").shift())
    runs = (
        frame.sort(*key, "start", "end")
        .group_by(run=opens.cum_sum(), maintain_order=True)
        .agg(pl.col("index").first().cast(pl.Int64), pl.col("end").max())
    )
    return spans.take(runs["index"].to_numpy())._replace(end=runs["end"].to_numpy())
