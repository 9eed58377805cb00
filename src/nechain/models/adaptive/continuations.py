"""Simulated continuations of a history, and the little of its past that they must begin with."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nechain.history.building.net_changes import LiveGraph
from nechain.history.contacts import first_lasting_step
from nechain.history.content import Stored
from nechain.history.events import EventTable, joined
from nechain.history.history import History
from nechain.history.labels import in_order_seen
from nechain.history.spans import merged, table_of
from nechain.history.times import FOREVER, TimeGrid
from nechain.models.adaptive.settings import AdaptiveProcess


@dataclass(frozen=True, eq=False)
class Continuations:
    """A process at the end of a history. `opening` ends there too, and has the history's codes."""

    process: AdaptiveProcess
    grid: TimeGrid
    opening: History

    def draw(self, steps: int, seed: int) -> History:
        """The opening and so many steps more. New nodes get labels that it does not use."""
        opening, drawn = self.opening, self.process.copy().draw(steps, seed)
        table = joined([opening.table, drawn.table])
        times = np.concatenate([opening.times, self.grid.times(drawn.stamps)])
        nodes = int(max(table.source.max(initial=0), table.target.max(initial=0))) + 1
        table, labels = in_order_seen(table, _with_new_labels(opening.labels, nodes))
        return replace(opening, content=Stored(table, times, labels), seed=seed, notes=())


def last_step(history: History) -> History:
    """One step, with the history's codes: its last contacts, or else its last graph."""
    table = history.net().table
    if table.only_contacts():
        return _ending(history, table.between(table.step_count - 1, table.step_count))
    graph = LiveGraph(directed=history.directed, multigraph=history.multigraph)
    graph.feed(table)
    return _ending(history, graph.restated())


def lasting_part(history: History) -> History:
    """The last steps, with the history's codes, that hold all which lasts beyond its end.

    That is its last graph, with the times of any contacts that have yet to expire.
    """
    if not history.has_contacts:
        return last_step(history)
    net, times, lifetime = history.net(), history.times, history.contact_lifetime
    first = first_lasting_step(times, lifetime)
    nodes, edges, contacts = (spans.covering(first) for spans in net.lifespans)
    if lifetime != FOREVER:
        contacts = contacts.take(contacts.start == first)
    elif not history.multigraph:
        contacts = merged(contacts)
    start = table_of(nodes.as_one_step(), edges.as_one_step(), 1, contacts.as_one_step())
    table = joined([start, net.table.between(first + 1, len(times))])
    return replace(_ending(history, table), lifetime=lifetime)


def _ending(history: History, table: EventTable) -> History:
    times = history.times[len(history.times) - table.step_count :]
    return replace(history, content=Stored(table, times, history.labels), resumptions=())


def _with_new_labels(labels: pl.Series, count: int) -> pl.Series:
    """At least so many labels: the next integers, or else new-1, new-2 and so on."""
    more = max(count - len(labels), 0)
    if labels.dtype.is_integer() and (highest := int(labels.to_numpy().max())) + more < 2**63:
        return pl.concat([labels.cast(pl.Int64), pl.Series(highest + 1 + np.arange(more))])
    labels = labels.cast(pl.String)
    taken = labels.filter(labels.str.starts_with("new-"))
    fresh = "new-" + pl.int_range(1, more + len(taken) + 1, eager=True).cast(pl.String)
    return pl.concat([labels, fresh.filter(~fresh.is_in(taken.implode())).head(more)])
