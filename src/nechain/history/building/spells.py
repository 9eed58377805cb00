"""Histories from spells: nodes and edges with a start and an end."""

import numpy as np
import polars as pl

from nechain.history import edge_data
from nechain.history.building.frames import column, edge_columns, row_name
from nechain.history.content import renumbered
from nechain.history.history import History
from nechain.history.labels import LabelCoder
from nechain.history.spans import Spans, chained, clipped, merged
from nechain.history.times import Times, from_series
from nechain.support.errors import InputError
from nechain.support.wording import counted


def from_spells(
    edges: pl.DataFrame,
    nodes: pl.DataFrame | None = None,
    *,
    directed: bool,
    multigraph: bool = False,
) -> History:
    """A history from edges (source, target, start, end) and perhaps nodes (node, start, end).

    Spells are half-open. A null start is the first time and a null end is never. An edge with
    start = end is a contact. Spells that overlap or touch merge, except the edges of a multigraph.
    Edges are clipped to the spells of their nodes; a node without any arrives with its first edge.
    Edges may have a `weight` and an `edge_type`. The weights of spells that merge add up.
    """
    if nodes is None:
        nodes = pl.DataFrame(schema=dict.fromkeys(("node", "start", "end"), pl.Null))
    coder = LabelCoder()
    times, zoned, steps = _steps(edges, nodes)
    source, target = (coder.codes(column(edges, name)) for name in ("source", "target"))
    data = edge_columns(edges)
    data_rows = None if data is None else np.arange(edges.height)
    given = Spans(source, target, steps[0], steps[1], data_rows)
    codes = coder.codes(column(nodes, "node"))
    declared = Spans(codes, codes, steps[2], steps[3])
    for frame, spans in ((edges, given), (nodes, declared)):
        if (backward := np.flatnonzero(spans.end < spans.start)).size:
            raise InputError(f"{row_name(frame, backward[0])}: the spell ends before it starts")

    codes, labels = coder.in_label_order()
    given, declared = given.recoded(codes), declared.recoded(codes)
    contacts, lasting = given.take(given.start == given.end), given.lasting()
    present = _presence(declared, lasting, contacts, len(times))
    inside, origin = clipped(lasting, present)
    kept = np.bincount(origin, inside.end - inside.start, len(lasting.start))
    cut = lasting.take(kept < lasting.end - lasting.start)
    note = f"clipped {counted(len(cut.start), 'edge spell')} to the spells of their nodes"
    notes: tuple[str, ...] = (note,) if len(cut.start) else ()
    if not multigraph:
        inside, data = edge_data.simple_edges(inside, data, directed)
        if edge_data.has_parallel_types(inside, data, directed):
            multigraph, notes = True, (*notes, edge_data.PARALLEL_TYPES_NOTE)
    table, data = edge_data.table_with_data(present, inside, len(times), contacts, data)
    content = renumbered(table, times, labels, data)
    return History(content, "spells", directed, multigraph, notes=notes, zoned=zoned)


def _steps(edges: pl.DataFrame, nodes: pl.DataFrame) -> tuple[Times, bool, list[Times]]:
    """The distinct times, whether they are zoned, and the steps of the starts and the ends."""
    bounds = [column(frame, name, False) for frame in (edges, nodes) for name in ("start", "end")]
    known = [bound.drop_nulls().to_frame("time") for bound in bounds]
    filled = [part for part in known if part.height]
    if not filled:
        raise InputError("no spell has a start or an end")
    if len({part["time"].dtype.is_temporal() for part in filled}) > 1:
        raise InputError("the spells mix dates with plain numbers")
    values, zoned = from_series(pl.concat(filled, how="vertical_relaxed")["time"])
    times, inverse = np.unique(values, return_inverse=True)
    parts = np.split(inverse, np.cumsum([part.height for part in known[:-1]]))
    steps = []
    for bound, part, default in zip(bounds, parts, (0, len(times)) * 2, strict=True):
        steps.append(np.full(len(bound), default))
        steps[-1][bound.is_not_null().to_numpy()] = part
    return times, zoned, steps


def _presence(declared: Spans, edges: Spans, contacts: Spans, step_count: int) -> Spans:
    """When each node is there. A contact shows that its nodes are, whatever their spells say."""
    used = edges.ends()
    undeclared = used.take(~np.isin(used.source, declared.source))
    arrivals = undeclared._replace(end=np.full_like(undeclared.end, step_count))
    met = contacts.ends()
    has_spells = np.isin(met.source, declared.source)
    # A node that only its contacts tell of needs no row until an edge does.
    has_edges = np.isin(met.source, undeclared.source)
    met = met._replace(end=np.where(has_spells, met.start + 1, step_count))
    momentary = declared._replace(end=np.maximum(declared.end, declared.start + 1))
    return merged(chained(momentary, arrivals, met.take(has_spells | has_edges)))
