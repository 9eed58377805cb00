"""The second table that may go with spells of edges: when each node is there."""

from dataclasses import replace

import polars as pl

from nechain.formats.columns import roles, time_cells, timesets
from nechain.formats.columns.attributes import by_constancy
from nechain.formats.columns.cells import (
    as_flags,
    as_integer_ids,
    as_labels,
    can_be_text,
    unguarded,
)
from nechain.formats.tables.delimited import Cells
from nechain.formats.tables.dialect import Dialect
from nechain.formats.tables.table import Table, censoring
from nechain.history.node_attributes import NODE, plain
from nechain.support.errors import InputError
from nechain.support.wording import listed


def with_node_spells(table: Table, cells: Cells, dialect: Dialect | None) -> Table:
    """The table with a second one, of node, start and end. Its other columns are attributes."""
    frame, rows = cells.frame, cells.rows
    if table.layout.kind != "spells" or table.layout.roles.event:
        raise InputError(f"{table.name}: holds {table.layout.kind}; --node-table goes with spells")
    if table.layout.bipartite:
        raise InputError(
            f"{table.name}: each side has its own ids, so --node-table cannot name them"
        )
    if dialect is not None and dialect.names is None:
        found = dict(zip(("node", "start", "end"), frame.columns, strict=False))
    else:
        found = roles.time_roles(frame.columns)
        found = {"start" if role == "time" else role: name for role, name in found.items()}
        found["node"] = roles.node_column(frame.columns) or frame.columns[0]
    timeset = timesets.timeset_column(frame, frame.columns)
    if "start" not in found and timeset is None:
        raise InputError(
            f"{rows.name}: a table of nodes needs the columns node, start and end; "
            f"it has {listed(frame.columns) or 'none'}"
        )
    labels = as_labels(frame[found["node"]], rows.name)
    if table.layout.integer_ids and labels.dtype == pl.String:
        labels = as_integer_ids(labels)
    rows.refuse(labels.is_null(), "the node is empty")
    labels = unguarded(labels) if dialect else labels
    time_format = table.layout.time_format
    if timeset is None:
        spells = _spells(cells, found, time_format).with_columns(node=labels)
    else:
        spells = timesets.expanded(frame[timeset], time_format, rows, as_intervals=True)
        spells = spells.select("start", "end", node=labels.gather(spells["index"]))
    used, nodes = {*found.values(), timeset, NODE}, labels.cast(pl.String).alias(NODE)
    others = [plain(c) for c in frame if c.name not in used and can_be_text(c)]
    values = by_constancy((pl.DataFrame([nodes, c]) for c in others), is_text=dialect is not None)
    return replace(table, node_spells=spells, node_values=tuple(values.fixed))


def _spells(cells: Cells, found: dict[str, str], time_format: str | None) -> pl.DataFrame:
    frame, rows = cells.frame, cells.rows
    bounds = {
        role: time_cells.without_open_bounds(frame[found[role]], role, far_dates=True)
        for role in ("start", "end")
        if role in found
    }
    times = [time_cells.as_times(bound, time_format, rows) for bound in bounds.values()]
    spells: dict[str, pl.Series] = dict(
        zip(bounds, time_cells.alike(times, rows.name), strict=True)
    )
    if "end" in spells:
        rows.refuse(spells["end"] < spells["start"], "the spell ends before it starts")
    if "censored" in found:
        spells |= censoring(spells["end"], as_flags(frame[found["censored"]], rows))
    return pl.DataFrame(spells)
