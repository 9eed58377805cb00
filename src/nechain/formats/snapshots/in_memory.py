"""Graphs and matrices in memory, to and from histories."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
lazy from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from nechain.formats import limits
from nechain.formats.columns.time_cells import as_times
from nechain.formats.graph_data import ID, AttributedGraph
from nechain.formats.options import ReadOptions
from nechain.formats.snapshots.series import SnapshotSeries
from nechain.formats.snapshots.snapshot import Snapshot, of_graph, of_matrix
from nechain.formats.source import Built, RowPlaces
from nechain.history.history import History
from nechain.history.times import to_series
from nechain.support.errors import InputError, TooLargeError

_NAME = "the graphs"
_ACCEPTED = (
    "nechain reads a path, a data frame, a sequence or a {time: graph} dict of NetworkX graphs or "
    "square matrices, or an array of shape (times, nodes, nodes)"
)


def is_graph(value: object) -> bool:
    """Whether a value is a NetworkX graph or an adjacency matrix."""
    return hasattr(value, "is_multigraph") or getattr(value, "ndim", None) == 2


def read_graphs(source: Any, options: ReadOptions) -> Built:
    """Graphs or matrices: a sequence, a dict by time, (time, graph) pairs, or a cube."""
    if is_graph(source) or not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(f"cannot read {type(source).__name__} as a history; {_ACCEPTED}")
    series = SnapshotSeries(_NAME, options)
    own_times = []
    for item in source.items() if isinstance(source, Mapping) else source:
        is_pair = isinstance(item, tuple) and len(item) == 2
        time, graph = item if is_pair else (series.count, item)
        if not is_graph(graph):
            raise InputError(f"item {series.count} is {type(graph).__name__}; {_ACCEPTED}")
        own_times.append(time)
        name = f"{_NAME}, item {series.count}"
        is_matrix = hasattr(graph, "ndim")
        series.add(
            of_matrix(graph, name, options) if is_matrix else _of_networkx(graph, name, options)
        )
    if not own_times:
        raise InputError("there are no graphs to read")
    return series.built(
        _times(own_times if options.times is None else options.times, series.count, options)
    )


def to_sparse(history: History) -> Iterator[csr_array[np.int64]]:
    """The adjacency matrix at each of `history.times`, with rows in the order of `history.labels`.

    An entry counts the edges from its row to its column, so it exceeds 1 only in a multigraph.
    """
    edges = history.lifespans.all_edges(history.times, history.contact_lifetime)
    shape = (history.nodes, history.nodes)
    bounds = np.arange(len(history.times) + 1)
    changes = []
    for steps in (edges.start, edges.end):
        order = np.argsort(steps)
        changes.append((order, np.searchsorted(steps[order], bounds)))

    def changed(order: NDArray[Any], offsets: NDArray[Any], step: int) -> Any:
        rows = order[offsets[step] : offsets[step + 1]]
        source, target = edges.source[rows], edges.target[rows]
        if not history.directed:
            apart = source != target
            source, target = np.append(source, target[apart]), np.append(target, source[apart])
        return csr_array((np.ones(len(source), np.int64), (source, target)), shape=shape)

    counts: Any = csr_array(shape, dtype=np.int64)
    for step in range(len(history.times)):
        counts = counts + changed(*changes[0], step) - changed(*changes[1], step)
        yield counts.copy() if history.multigraph else counts.sign()


def to_cube(history: History) -> NDArray[Any]:
    """The matrices of `to_sparse` as one dense array of shape (times, nodes, nodes)."""
    shape = (len(history.times), history.nodes, history.nodes)
    if np.prod(shape, dtype=float) > limits.CUBE_CELLS:
        raise TooLargeError(
            f"a cube of shape {shape} is over the limit of {limits.CUBE_CELLS:,} cells; "
            "use to_sparse"
        )
    cube = np.zeros(shape, np.int32 if history.multigraph else np.int8)
    for layer, matrix in zip(cube, to_sparse(history), strict=True):
        layer[:] = matrix.toarray()
    return cube


def _times(given: Any, count: int, options: ReadOptions) -> pl.Series:
    try:
        values = (
            np.asarray(given)
            if hasattr(given, "dtype") or isinstance(given[0], np.generic)
            else None
        )
        is_plain = values is not None and values.dtype.kind in "iufM"
        cells = (
            to_series(values)
            if values is not None and is_plain
            else pl.Series("time", list(given), strict=False)
        )
    except TypeError, ValueError, LookupError:
        raise InputError("times must be a sequence of numbers or of dates") from None
    if len(cells) != count:
        raise InputError(f"there are {count:,} graphs but {len(cells):,} times")
    rows = RowPlaces("the times")
    times = as_times(cells, options.time_format, rows)
    rows.refuse(times.is_null(), "is empty")
    rows.refuse(~times.is_first_distinct(), "two graphs have the time {}", times)
    return times


def _of_networkx(graph: Any, name: str, options: ReadOptions) -> Snapshot:
    nodes = {str(node): data for node, data in graph.nodes(data=True)}
    if len(nodes) < len(graph):
        raise InputError(f"{name}: two nodes have the same label as text, such as 1 and '1'")
    edges = [(str(source), str(target), data) for source, target, data in graph.edges(data=True)]
    described = AttributedGraph(
        "NetworkX", graph.is_directed(), nodes, edges, other_data=set(graph.graph)
    )
    key = options.node_key or ID
    snapshot = of_graph(described, name, key, options)
    is_numbered = key == ID and all(isinstance(node, int | np.integer) for node in graph)
    changes: dict[str, Any] = {"node_key": options.node_key, "multigraph": graph.is_multigraph()}
    if is_numbered and snapshot.nodes is not None:
        numbers = snapshot.nodes.cast(pl.Int64, strict=False)
        if not numbers.has_nulls():
            numbered = snapshot.edges.cast({"source": pl.Int64, "target": pl.Int64})
            changes |= {"nodes": numbers, "edges": numbered}
    return replace(snapshot, **changes)
