"""Contacts as edges: how long they last, and the changes that follow."""

from typing import Any

import numpy as np
import polars as pl

from nechain.history.edge_data import simple_edges, table_with_data
from nechain.history.events import CONTACT, EventTable, distinct
from nechain.history.spans import Lifespans, Spans, merged
from nechain.history.times import FOREVER, TimeGrid, Times, shifted

# In sampled contacts, many pairs are seen again at the very next point of a grid of times.
_LEAST_RECURRING_SHARE = 0.25
_LEAST_RECURRENCES = 10
_MOST_CONTACTS_EXAMINED = 200_000


def sampling_interval(table: EventTable, times: Times, directed: bool) -> Any:
    """The interval at which contacts were sampled, or None if they do not look sampled.

    It is the least gap between steps with contacts, if a quarter of the pairs in contact at one
    time are in contact again just so much later. Long histories are judged by their beginning.
    """
    head = table.between(0, int(np.searchsorted(table.offsets[:-1], _MOST_CONTACTS_EXAMINED)))
    contacts = head.where(head.event == CONTACT)
    sizes = np.diff(contacts.offsets)
    times, sizes = times[: len(sizes)][sizes > 0], sizes[sizes > 0]
    grid = TimeGrid.of(times)
    if len(times) < 2 or not grid.is_linear:
        return None
    gaps = np.diff(grid.stamps(times))
    # Points that are not neighbours on the grid are kept apart by one spare position.
    position = np.repeat(np.append(0, np.where(gaps == gaps.min(), 1, 2).cumsum()), sizes)
    seen = Spans(contacts.source, contacts.target, position, position + 1).oriented(directed)
    runs = merged(seen)
    sightings = int((runs.end - runs.start).sum())
    recurrences = sightings - len(runs.start)
    if recurrences < max(_LEAST_RECURRENCES, _LEAST_RECURRING_SHARE * sightings):
        return None
    return grid.duration(int(gaps.min()))


def first_lasting_step(times: Times, lifetime: Any) -> int:
    """A late step such that no contact before it expires after the last time."""
    if lifetime == FOREVER:
        return len(times) - 1
    return max(int(np.searchsorted(times, shifted(times[-1:], -lifetime), "right")[0]) - 1, 0)


def changes(
    spans: Lifespans, times: Times, lifetime: Any, *, directed: bool, multigraph: bool
) -> tuple[EventTable, Times]:
    """A table in which contacts are edges, and its times, which include those of the expiries."""
    shape = {"directed": directed, "multigraph": multigraph}
    return changes_with_data(spans, times, lifetime, None, **shape)[:2]


def changes_with_data(
    spans: Lifespans,
    times: Times,
    lifetime: Any,
    data: pl.DataFrame | None,
    *,
    directed: bool,
    multigraph: bool,
) -> tuple[EventTable, Times, pl.DataFrame | None]:
    """`changes`, and the edge data of the new table's rows."""
    if lifetime != FOREVER:
        expiries = shifted(times, lifetime)[distinct(spans.contacts.start)]
        every_time = distinct(np.concatenate([times, expiries[expiries < times[-1]]]))
        steps = np.append(np.searchsorted(every_time, times), len(every_time))
        spans, times = spans.on_steps(steps), every_time
    edges = spans.all_edges(times, lifetime).oriented(directed)
    if not multigraph:
        edges, data = simple_edges(edges, data, directed=True, by_type=False)
    table, data = table_with_data(spans.nodes, edges, len(times), None, data)
    return table, times, data
