"""One snapshot: an edge list, an adjacency matrix, or a graph in GraphML, GML or GEXF."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nechain.formats.columns import cells, edge_values, roles
from nechain.formats.files import File
from nechain.formats.gexf.document import read_document
from nechain.formats.gexf.spells import parse_times
from nechain.formats.graph_data import AttributedGraph, Values
from nechain.formats.graphml import is_graph_file, read_graph
from nechain.formats.options import ReadOptions, first_given
from nechain.formats.source import RowPlaces, naming
from nechain.formats.tables.metadata import commented_facts, marked_facts
from nechain.formats.tables.parsing import cells_of
from nechain.formats.xml import xml_format
from nechain.history.edge_data import EDGE_TYPE, WEIGHT
from nechain.support.errors import InputError

_EDGE_SCHEMA = {"source": pl.String, "target": pl.String}
_LEAST_MATRIX = 3


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A graph as `SnapshotBuilder.add` takes it. In `edges`, a null target lists a lone node.

    `directed` is None if the file does not say. `omitted` names the columns or attributes that are
    left out, and `merged` counts the nodes whose key repeats an earlier one's.
    """

    edges: pl.DataFrame
    nodes: pl.Series | None = None
    directed: bool | None = None
    format: str = "edge list"
    omitted: frozenset[str] = frozenset()
    node_key: str | None = None
    merged: int = 0
    multigraph: bool = False
    has_own_times: bool = False
    # Whether its labels are text, even if they are held as integers for speed.
    is_text: bool = False
    node_values: Sequence[tuple[str, Values]] = ()
    # How many edges --min-weight left out.
    light_edges: int = 0
    # The time that the file itself states, as a column of one value.
    time: pl.Series | None = None


def parse_snapshot(file: File, options: ReadOptions) -> Snapshot:
    """Read one file as one graph."""
    markup = xml_format(file)
    if markup == "gexf":
        return _gexf_slice(file, options)
    if markup not in (None, "graphml"):
        if not file.data:
            raise InputError(f"{file.name}: is empty")
        raise InputError(f"{file.name}: a snapshot must be an edge list, GraphML, GML or GEXF")
    if is_graph_file(file):
        return _of_file(read_graph(file), file.name, options)
    return _edge_list(file, options)


def _of_file(graph: AttributedGraph, name: str, options: ReadOptions) -> Snapshot:
    key = options.node_key or (graph.default_key() if graph.nodes else None)
    return of_graph(graph, name, key, options)


def _gexf_slice(file: File, options: ReadOptions) -> Snapshot:
    document = read_document(file)
    if document.is_dynamic or document.weights:
        raise InputError(
            f"{file.name}: its nodes or edges have times, so it is a history and not a snapshot; "
            "read it by itself"
        )
    snapshot = _of_file(document.graph, file.name, options)
    if document.slice_time is None:
        return snapshot
    rows = RowPlaces(file.name, noun="line")
    return replace(
        snapshot, time=parse_times([document.slice_time], document.settings, rows, options)
    )


def _edge_list(file: File, options: ReadOptions) -> Snapshot:
    parsed, dialect = cells_of(file, options, least_width=2, ragged=True, typed=True)
    frame, rows = _with_networkx_weights(parsed.frame), parsed.rows
    facts, markers = marked_facts(frame)
    directed = (commented_facts(dialect.preamble if dialect else ()) | facts).get("directed")
    if frame.is_empty():
        return Snapshot(pl.DataFrame(schema=_EDGE_SCHEMA), directed=directed)
    if options.columns is None and (matrix := _as_matrix(frame, file.name, options)):
        return matrix
    with naming(file.name):
        found = _edge_roles(frame.columns, options)
    is_guarded = dialect is not None and pl.String in frame.dtypes and b"'" in file.data
    ends = {
        role: cells.as_labels(frame[found[role]], file.name)
        for role in _EDGE_SCHEMA
        if role in found
    }
    edges = pl.DataFrame(
        {role: cells.unguarded(end) if is_guarded else end for role, end in ends.items()}
    )
    if edges["source"].has_nulls():
        rows.refuse(edges["source"].is_null(), "the source is empty")
    used, listed = {found["source"], found.get("target"), *markers}, len(edges)
    if "target" not in found:
        edges = edges.with_columns(target=None)
    else:
        data = _edge_data(frame.drop(markers), found, options) if options.takes_data else {}
        if EDGE_TYPE in data and is_guarded:
            data[EDGE_TYPE] = cells.unguarded(data[EDGE_TYPE])
        edges, used = edges.with_columns(**data), used | {column.name for column in data.values()}
        if options.min_weight is not None:
            is_heavy = _weights(frame, found, rows) >= options.min_weight
            edges = edges.filter(edges["target"].is_null() | is_heavy)
            used.add(found["weight"])
    omitted = frozenset(c.name for c in frame if c.name not in used and _holds_data(c))
    form = "edge list with a header" if dialect and dialect.names else "edge list"
    is_timed = "time" in found and frame[found["time"]].n_unique() > 1
    return Snapshot(
        edges,
        directed=directed,
        format=form,
        omitted=omitted,
        has_own_times=is_timed,
        is_text=dialect is not None,
        light_edges=listed - len(edges),
    )


def _with_networkx_weights(frame: pl.DataFrame) -> pl.DataFrame:
    """Lines such as a b {'weight': 3}, which NetworkX writes, as a b 3."""
    if frame.width != 4 or frame.dtypes[2:] != [pl.String, pl.String]:
        return frame
    key, value = frame[:, 2:]
    if not key.is_in(["{'weight':", "{}"]).all() or not value.str.ends_with("}").all():
        return frame
    return frame[:, :2].with_columns(value.str.strip_suffix("}").alias(key.name))


def _as_matrix(frame: pl.DataFrame, name: str, options: ReadOptions) -> Snapshot | None:
    """A square of numbers that has its labels on two sides, a zero diagonal, or only 0 and 1."""
    if frame.width < _LEAST_MATRIX or len(frame) not in (frame.width, frame.width - 1):
        return None
    if any(dtype.is_nested() for dtype in frame.dtypes):
        return None
    frame = frame.cast({pl.Int64: pl.String})
    top = list(frame.row(0)) if len(frame) == frame.width else frame.columns
    body = frame.tail(frame.width - 1)
    side = body.to_series().to_list()
    # A corner that is a number is the first source of an edge list, whatever follows it.
    is_labelled = top[1:] == side and not str(top[0]).isdigit()
    numbers = (body[:, 1:] if is_labelled else frame).cast(pl.Float64, strict=False).to_numpy()
    if numbers.shape[0] != numbers.shape[1] or np.isnan(numbers).any():
        return None
    if not is_labelled and numbers.diagonal().any() and not np.isin(numbers, (0, 1)).all():
        return None
    numbered = [str(row) for row in range(len(numbers))]
    labels = side if is_labelled else first_given(options.labels, numbered)
    return of_matrix(numbers, name, replace(options, labels=labels))


def _holds_data(column: pl.Series) -> bool:
    """NetworkX ends each line with its edge's attributes, which are {} when there are none."""
    filled = column.drop_nulls()
    return len(filled) > 0 and not (filled.dtype == pl.String and (filled == "{}").all())


def _edge_roles(names: list[str], options: ReadOptions) -> dict[str, str]:
    named = roles.roles_by_name([name for name in names if not name.startswith("column_")])
    if "source" not in named:
        named = dict(zip(("source", "target", "weight"), names, strict=False))
    if options.columns is None:
        return named
    given = roles.roles_as_given(options.columns, names)
    found = given if roles.is_complete(options.columns) else named | given
    if not {"source", "target"} <= found.keys():
        raise InputError("--columns must say which columns are the source and the target")
    return found


def _edge_data(
    frame: pl.DataFrame, found: dict[str, str], options: ReadOptions
) -> dict[str, pl.Series]:
    """The weights and the types, by role. Each has the name of its column."""
    data: dict[str, pl.Series] = {}
    if frame.width == len(_EDGE_SCHEMA):
        return data
    weight, types = found.get(WEIGHT), found.get(EDGE_TYPE)
    if options.columns is None and options.min_weight is None and roles.is_unnamed(weight or ""):
        weight = edge_values.unnamed_weights(frame[:, :3], {end: found[end] for end in roles.ENDS})
    if weight is not None and weight in frame.columns:
        weights = edge_values.as_weights(frame[weight]).alias(weight)
        data |= {} if weights.is_nan().any() else {WEIGHT: weights}
    if options.columns is None or not roles.is_complete(options.columns):
        types = types or edge_values.type_column(frame.drop(found.values(), strict=False))
    if types is not None:
        data[EDGE_TYPE] = cells.as_labels(frame[types], types).cast(pl.String)
    return data


def _weights(frame: pl.DataFrame, found: dict[str, str], rows: RowPlaces) -> pl.Series:
    if "weight" not in found:
        raise InputError(f"{rows.name}: --min-weight needs a column of weights, and it has none")
    weights = cells.checked_weights(frame[found["weight"]], rows)
    rows.refuse(weights.is_null() & frame[found["target"]].is_not_null(), "the weight is empty")
    return weights


def of_graph(graph: AttributedGraph, name: str, key: str | None, options: ReadOptions) -> Snapshot:
    """A graph as a snapshot whose labels are its nodes' ids, or their values of one attribute."""
    labels = graph.labels(key, name)
    directed, two_way = graph.direction(options, name)
    edges, unused = graph.edge_frame(labels)
    if options.topology_only:
        edges = edges.select(*_EDGE_SCHEMA)
    heavy = pl.repeat(True, len(edges), eager=True)
    if options.min_weight is not None:
        heavy = graph.heavy_edges(options.min_weight, name)
    returns = edges[[edge for edge in two_way if heavy[edge]], :] if two_way else edges.clear()
    edges = pl.concat([edges.filter(heavy), returns.with_columns(source="target", target="source")])
    nodes = pl.Series(list(labels.values()), dtype=pl.String)
    return Snapshot(
        edges,
        nodes,
        directed,
        graph.format,
        frozenset(map(str, unused | (graph.other_data - {key}))),
        key,
        merged=len(nodes) - nodes.n_unique(),
        node_values=() if options.topology_only else graph.node_values(labels, key),
        light_edges=int((~heavy).sum()),
    )


def of_matrix(matrix: Any, name: str, options: ReadOptions) -> Snapshot:
    """Every row is a node, present whether or not it has an edge."""
    size = matrix.shape[0]
    if matrix.shape[1] != size or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{name}: must be a square matrix of numbers, not {matrix.dtype}{matrix.shape}"
        )
    if hasattr(matrix, "tocoo"):
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()
        source, target, weights = entries.row, entries.col, entries.data
    else:
        source, target = np.nonzero(matrix)
        weights = np.asarray(matrix)[source, target]
    if not np.isfinite(weights).all():
        raise InputError(f"{name}: holds an entry that is not a finite number")
    kept = (weights != 0) & (options.min_weight is None or weights >= options.min_weight)
    nodes = pl.int_range(size, eager=True)
    if options.labels is not None:
        nodes = cells.as_labels(pl.Series("labels", list(options.labels), strict=False), name)
        if len(nodes) != size or nodes.drop_nulls().n_unique() != size:
            raise InputError(f"{name}: has {size:,} rows, so needs as many distinct labels")
    edges = pl.DataFrame(
        {"source": nodes.gather(source[kept]), "target": nodes.gather(target[kept])}
    )
    omitted = frozenset([WEIGHT] if (weights[kept] != 1).any() else [])
    if omitted and options.takes_data:
        edges, omitted = edges.with_columns(pl.Series(WEIGHT, weights[kept])), frozenset()
    light = int(np.count_nonzero(weights) - kept.sum())
    return Snapshot(edges, nodes, format="matrix", omitted=omitted, light_edges=light)
