"""A property's values: on small graphs, along a simulation, and as numbered symbols."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.history.content import Stored
from nechain.history.events import ADD_EDGE, ADD_NODE, NO_NODE, REMOVE_NODE, EventTable
from nechain.history.history import History
from nechain.history.properties.tracking import Property
from nechain.support.arrays import Ints
from nechain.support.errors import InputError
from nechain.theory.enumeration.graph_codes import Graphs

# Real values this close are one value, reached through different rounding.
_ALIKE = 1e-9
type _Ordering = Callable[[Any], list[Any]]


@dataclass(frozen=True)
class Alphabet:
    """Distinct values, rising if they are numbers. Symbol s stands for ``values[s]``."""

    values: NDArray[Any]

    @classmethod
    def of(cls, seen: NDArray[Any]) -> Alphabet:
        """The values that occur."""
        if seen.dtype == object:
            try:
                return cls(np.fromiter(dict.fromkeys(seen), object))
            except TypeError:
                raise InputError(
                    "a property's values must be hashable: tuples, not lists"
                ) from None
        values = np.unique(seen)
        if values.dtype.kind == "f":
            values = values[np.r_[True, ~(np.diff(values) < _ALIKE)]]
        return cls(values)

    def __len__(self) -> int:
        return len(self.values)

    def symbols(self, given: Any) -> Ints:
        """The symbol of each value; ``len(self)`` for one that is not here."""
        known = self.values
        if known.dtype == object:
            symbol_of = {value: place for place, value in enumerate(known)}
            return np.array([symbol_of.get(value, len(known)) for value in given], np.int64)
        values = np.asarray(given)
        if values.ndim != 1 or values.dtype.kind not in "biuf":
            raise InputError("the values of this property are a list of numbers")
        places = np.minimum(np.searchsorted(known, values - _ALIKE), len(known) - 1)
        is_known = np.isclose(known[places], values, rtol=0, atol=_ALIKE, equal_nan=True)
        return np.where(is_known, places, len(known))


def values_on_graphs(what: Property, graphs: Graphs) -> NDArray[Any]:
    """A property of each small graph, as `History.track` would give it."""
    return values_along(what, _one_after_another(graphs))


def values_along(what: Property, history: History, by_birth: _Ordering = sorted) -> NDArray[Any]:
    """A property at each step. A function sees the relabelled graph.

    `by_birth` puts a graph's nodes in order. A simulation's labels rise with birth.
    """
    return history.track(partial(_on_relabelled, what, by_birth) if callable(what) else what)


def _on_relabelled(function: Any, by_birth: _Ordering, graph: Any) -> Any:
    places = {label: place for place, label in enumerate(by_birth(graph), start=1)}
    relabelled = graph.__class__()
    relabelled.add_nodes_from(places.values())
    relabelled.add_edges_from((places[source], places[target]) for source, target in graph.edges())
    return function(relabelled)


def _one_after_another(graphs: Graphs) -> History:
    """A history whose every step replaces the graph by the next one, on nodes of its own."""
    count, firsts = len(graphs.sizes), np.cumsum(graphs.sizes) - graphs.sizes
    homes = np.repeat(np.arange(count), graphs.sizes)
    nodes, passing = np.arange(len(homes)), homes < count - 1
    owners, sources, targets = graphs.edges()
    steps = np.r_[homes[passing] + 1, homes, owners]
    repeats = [int(passing.sum()), len(nodes), len(owners)]
    event = np.repeat([REMOVE_NODE, ADD_NODE, ADD_EDGE], repeats)
    source = np.r_[nodes[passing], nodes, firsts[owners] + sources]
    target = np.r_[np.full(len(steps) - len(owners), NO_NODE), firsts[owners] + targets]
    order = np.argsort(steps, kind="stable")
    table = EventTable(
        np.searchsorted(steps[order], np.arange(count + 1)),
        event[order].astype(np.uint8),
        source[order].astype(np.int32),
        target[order].astype(np.int32),
    )
    content = Stored(table, np.arange(count), pl.Series("label", nodes), is_net=True)
    return History(content, "events", graphs.directed)
