"""A new history from the changed table or spans of another."""

from dataclasses import replace

import polars as pl

from nechain.history.content import Stored
from nechain.history.labels import in_order_seen
from nechain.history.lifespans import Lifespans
from nechain.history.spans import chained, merged, merged_as_given, table_of
from nechain.history.table import EventTable
from nechain.history.times import Times
lazy from nechain.history.history import History


def derived(
    history: History, table: EventTable, times: Times, labels: pl.Series | None = None
) -> History:
    """A history like another, of other events. Labels that it does not use are dropped."""
    if table.source is history.table.source and labels is None:
        labels = history.labels
    else:
        table, labels = in_order_seen(table, history.labels if labels is None else labels)
    resumptions = tuple(time for time in history.resumptions if time in times[1:])
    return replace(
        history,
        content=Stored(table, times, labels),
        seed=None,
        known_interval=history.sampling_interval,
        resumptions=resumptions,
    )


def respanned(history: History, spans: Lifespans, times: Times, labels: pl.Series) -> History:
    """A history like another, of spans that may overlap or be empty."""
    met = spans.contacts._replace(end=spans.contacts.start + 1).ends()
    nodes = merged(chained(spans.nodes, met))
    edges = spans.edges.lasting()
    if not history.multigraph:
        edges = merged_as_given(edges, history.directed)
    made = derived(history, table_of(nodes, edges, len(times), spans.contacts), times, labels)
    return made.net() if history.multigraph else made
