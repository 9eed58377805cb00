"""The second table that may go with spells of edges: when each node is there."""

from dataclasses import replace

import polars as pl

from nechain.formats.columns import roles, time_cells
from nechain.formats.columns.cells import as_labels, unguarded
from nechain.formats.tables.delimited import Cells
from nechain.formats.tables.dialect import Dialect
from nechain.formats.tables.table import Table
from nechain.support.errors import InputError
from nechain.support.wording import listed


def with_node_spells(table: Table, cells: Cells, dialect: Dialect | None) -> Table:
    """The table with a second one, of node, start and end."""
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
    if "start" not in found:
        raise InputError(
            f"{rows.name}: a table of nodes needs the columns node, start and end; "
            f"it has {listed(frame.columns) or 'none'}"
        )
    labels = as_labels(frame[found.pop("node")], rows.name)
    rows.refuse(labels.is_null(), "the node is empty")
    bounds = {
        role: time_cells.as_times(
            time_cells.without_open_bounds(frame[name], role), table.layout.time_format, rows
        )
        for role, name in found.items()
    }
    spells = pl.DataFrame(
        dict(zip(bounds, time_cells.alike([*bounds.values()], rows.name), strict=True))
    )
    if "end" in bounds:
        rows.refuse(spells["end"] < spells["start"], "the spell ends before it starts")
    return replace(
        table, node_spells=spells.with_columns(node=unguarded(labels) if dialect else labels)
    )
