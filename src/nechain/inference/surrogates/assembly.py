"""From ties back to a history of the original's kind."""

import numpy as np
import polars as pl

from nechain.history import edge_data
from nechain.history.content import renumbered
from nechain.history.events import ADD_NODE, CONTACT, REMOVE_NODE, distinct
from nechain.history.history import History
from nechain.history.properties.ties import Ties, on_times
from nechain.history.spans import chained, merged
from nechain.history.times import Times, decimal_places
from nechain.models.relational.sequence import presence_is_implied, without_departures
from nechain.support.arrays import Floats


def assembled(ties: Ties, original: History, nodes: pl.DataFrame, seed: int) -> History:
    """A history like the original. `nodes` has the label and the attributes of each code."""
    if ties.interval is not None:
        ties = _as_sampled(ties)
    table, directed, multigraph = original.table, original.directed, original.multigraph
    edges, data = ties.lasting.lasting(), ties.data
    if not multigraph:
        edges, data = edge_data.simple_edges(edges, data, directed)
        multigraph = edge_data.has_parallel_types(edges, data, directed)
    if not (table.event == ADD_NODE).any() and (table.event == CONTACT).any():
        # Contacts bring their own nodes in.
        present = edges.ends()
    elif presence_is_implied(original.lifespans.nodes, original.lifespans.edges):
        tied = chained(edges.ends(), ties.contacts.ends())
        present = chained(tied, ties.nodes.take(~np.isin(ties.nodes.source, tied.source)))
    else:
        present = chained(ties.nodes, edges.ends(), ties.contacts.ends())
    if not (table.event == REMOVE_NODE).any():
        present = without_departures(present, len(ties.times))
    made, data = edge_data.table_with_data(
        merged(present), edges, len(ties.times), ties.contacts, data
    )
    times = ties.times
    if original.kind != "snapshots" and np.diff(table.offsets).all():
        is_used = np.diff(made.offsets) > 0
        is_used[[0, -1]] |= original.kind != "contacts"
        made, times = made._replace(offsets=made.offsets[np.append(is_used, True)]), times[is_used]
    attributes = nodes.drop("node") if nodes.width > 1 else None
    content = renumbered(made, times, nodes["node"].alias(original.labels.name), data, attributes)
    return History(
        content,
        original.kind,
        directed,
        multigraph,
        seed=seed,
        zoned=original.zoned,
        lifetime=original.lifetime,
    )


def offsets_of(times: Times, origin: Times) -> Floats:
    """How far each time lies after the first of `origin`, in the times' own unit."""
    offsets: Floats = (times - origin[:1]).astype(np.float64)
    return offsets


def later_by(times: Times, offsets: Floats, like: Times) -> Times:
    """Some times plus offsets in their own unit, rounded to the precision of the times `like`."""
    if times.dtype.kind != "f":
        return (times.view(np.int64) + np.rint(offsets).astype(np.int64)).view(times.dtype)
    decimals = decimal_places(like)
    return times + offsets if decimals is None else np.round(times + offsets, decimals)


def _as_sampled(ties: Ties) -> Ties:
    """Each tie as a contact at every sample that it covers. The last time is only an expiry."""
    runs, times = ties.lasting, ties.times
    runs = runs.take(runs.start < len(times) - 1)
    interval = float(np.asarray(ties.interval).astype(np.float64))
    offsets = offsets_of(times, times)
    lengths = offsets[np.minimum(runs.end, len(times) - 1)] - offsets[runs.start]
    counts = np.maximum(np.floor(lengths / interval + 1e-6), 1).astype(np.int64)
    run = np.repeat(np.arange(len(counts)), counts)
    sample = np.arange(len(run)) - (counts.cumsum() - counts)[run]
    seen = later_by(times[runs.start[run]], sample * interval, times)
    every = distinct(np.concatenate([times[:-1], seen]))
    steps = np.searchsorted(every, seen)
    contacts = runs.take(run)._replace(start=steps, end=steps + 1)
    nodes = on_times(ties.nodes, times, every).lasting()
    return Ties(every, nodes, runs.take(np.zeros(0, np.int64)), contacts, ties.data)
