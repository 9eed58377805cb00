"""A table of queries for link prediction: time, source, and perhaps target and edge type."""

import os

import polars as pl

from nechain.formats.columns.cells import as_labels
from nechain.formats.columns.roles import called, roles_by_name
from nechain.formats.columns.time_cells import as_times
from nechain.formats.files import read_file
from nechain.formats.options import ReadOptions
from nechain.formats.tables.parsing import cells_of
from nechain.history.edge_data import EDGE_TYPE
from nechain.support.errors import InputError

_SOURCES = ("source", "src", "from", "sender", "node", "user")
_TYPES = ("edgetype", "type", "relation")


def read_queries(path: str | os.PathLike[str], time_format: str | None = None) -> pl.DataFrame:
    """The queries in a file of any table format. Its header must name the columns."""
    cells, _ = cells_of(read_file(path), ReadOptions(), least_width=2)
    frame, rows = cells.frame, cells.rows
    roles = roles_by_name(frame.columns)
    for role, usual in (("source", _SOURCES), (EDGE_TYPE, _TYPES)):
        if found := called(frame.columns, usual):
            roles.setdefault(role, found[0])
    if not {"time", "source"} <= roles.keys():
        raise InputError(
            f"{rows.name}: the queries need a header with the columns time and source, and perhaps "
            f"target and edge_type, but have {', '.join(frame.columns)}"
        )
    columns = {"time": as_times(frame[roles["time"]], time_format, rows)}
    for role in ("source", "target", EDGE_TYPE):
        if role in roles:
            columns[role] = as_labels(frame[roles[role]], rows.name)
    for role, column in columns.items():
        rows.refuse(column.is_null() & (role != EDGE_TYPE), f"the query has no {role}", column)
    return pl.DataFrame(columns)
