"""The named properties. To add one, write a function of a Timeline and list it in PROPERTIES.

Kernels are imported where they are used, so that plain counts do not load the compiler.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.spans import edge_changes
from nechain.history.tracking.timeline import Timeline
from nechain.history.views.graphs import evolving
from nechain.support import progress
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
lazy from nechain.history.history import History
lazy from nechain.history.tracking import degrees, forest, triangles

type Property = str | Callable[[Any], Any]


def _density(timeline: Timeline) -> Floats:
    pairs = timeline.node_counts * (timeline.node_counts - 1)
    return _ratio(timeline.edge_counts * (1 if timeline.history.directed else 2), pairs)


def _clustering(timeline: Timeline) -> Floats:

    total = triangles.sum_clustering(timeline.links, timeline.step_count)
    return _ratio(total, timeline.node_counts)


def _transitivity(timeline: Timeline) -> Floats:

    changes = edge_changes(timeline.links, timeline.step_count)
    wedges = degrees.follow(changes, timeline.history.nodes).wedges
    return _ratio(3 * timeline.triangle_counts, wedges)


def _max_degree(timeline: Timeline) -> Ints:

    return degrees.follow(timeline.changes, timeline.history.nodes).highest


def _components(timeline: Timeline) -> Ints:

    return timeline.node_counts - forest.count_edges(timeline.links, timeline.step_count)


PROPERTIES: Mapping[str, Callable[[Timeline], NDArray[Any]]] = {
    "nodes": lambda timeline: timeline.node_counts,
    "edges": lambda timeline: timeline.edge_counts,
    "density": _density,
    "triangles": lambda timeline: timeline.triangle_counts,
    "clustering": _clustering,
    "transitivity": _transitivity,
    "max_degree": _max_degree,
    "isolated_nodes": lambda timeline: timeline.node_counts - timeline.active_counts,
    "active_nodes": lambda timeline: timeline.active_counts,
    "components": _components,
}
_OTHER_NAMES = {
    "maximum_degree": "max_degree",
    "isolated": "isolated_nodes",
    "isolates": "isolated_nodes",
    "average_clustering": "clustering",
}


def property_name(name: str) -> str:
    """A property's name in PROPERTIES, however its words were joined."""
    plain = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    plain = _OTHER_NAMES.get(plain, plain)
    if plain not in PROPERTIES:
        raise InputError(f"there is no property {name!r}; choose from {', '.join(PROPERTIES)}")
    return plain


def track(history: History, properties: Mapping[str, Property]) -> dict[str, NDArray[Any]]:
    """The values of each property after each step. Work that they share is done once."""
    functions = {key: value for key, value in properties.items() if callable(value)}
    names = {key: property_name(value) for key, value in properties.items() if not callable(value)}
    timeline = Timeline(history)
    values = {key: PROPERTIES[name](timeline) for key, name in names.items()}
    if functions:
        values |= _call_on_graphs(history, functions)
    return {key: values[key] for key in properties}


def _call_on_graphs(
    history: History, functions: Mapping[str, Callable[[Any], Any]]
) -> dict[str, NDArray[Any]]:
    results: dict[str, list[Any]] = {key: [] for key in functions}
    with progress.task("Tracking", len(history.times)) as advance:
        for graph in evolving(history):
            view = graph.copy(as_view=True)
            for key, function in functions.items():
                results[key].append(function(view))
            advance(1)
    return {key: _one_per_step(values) for key, values in results.items()}


def _one_per_step(values: list[Any]) -> NDArray[Any]:
    if all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _ratio(numerator: NDArray[Any], denominator: Ints) -> Floats:
    ratio: Floats = np.zeros(len(numerator))
    np.divide(numerator, denominator, out=ratio, where=denominator > 0)
    return ratio
