"""`write`: a history to a file that reads back equal, with no options."""

import os
from collections.abc import Iterable
from itertools import chain

import msgspec
import polars as pl

from nechain.formats import files, registry
from nechain.formats.columns.cells import unguarded
from nechain.formats.columns.roles import ENDS
from nechain.formats.registry import HISTORY_SUFFIXES, SEPARATORS, TABLE_SUFFIXES
from nechain.formats.source import naming
from nechain.formats.tables.metadata import LIFETIME_COLUMN
from nechain.formats.tables.table import Table
from nechain.formats.tables.writing import output, table_writer
from nechain.history.building.frames import to_frame
from nechain.history.history import History
from nechain.history.node_attributes import NODE
from nechain.history.times import format_duration
from nechain.support.errors import InputError

_ROWS_PER_PIECE = 1 << 19


def write(history: History, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
    """Write a history in the format that the name gives, or as CSV to "-" (standard output).

    The formats are .csv, .tsv, .jsonl, .parquet, .xlsx, .gexf and .dgs; add .gz, .bz2, .xz or .zst
    to compress. The file appears whole or not at all. DGS holds no attributes, weights or types.
    """
    check_name(path)
    if not len(history.times):
        raise InputError(f"{path}: the history has no steps, so there is nothing to write")
    if (history.labels.cast(pl.String) == "").any():
        raise InputError(f"{path}: a node's label is empty, which no format can hold")
    if (named := registry.named_by(path)) and named.write_history:
        with output(path, overwrite=overwrite) as stream, naming(os.fspath(path)):
            named.write_history(history, stream)
    else:
        write_pieces([history], path, overwrite=overwrite)


def check_name(path: str | os.PathLike[str]) -> str:
    """The extension of a name that `write` accepts. Call it to fail before long work."""
    suffix = files.format_suffix(path)
    if suffix not in (*TABLE_SUFFIXES, *HISTORY_SUFFIXES):
        known = ", ".join(filter(None, (*TABLE_SUFFIXES, *HISTORY_SUFFIXES)))
        raise InputError(f"{path}: the name must end in one of {known}")
    return suffix


def write_pieces(
    pieces: Iterable[History], path: str | os.PathLike[str], *, overwrite: bool = True
) -> None:
    """Write the events of histories that follow one another as one table, holding one at a time."""
    markers, is_typed = None, registry.named_by(path) is registry.PARQUET
    with table_writer(path, overwrite=overwrite) as writer:
        for history in pieces:
            markers = marker_columns(history) if markers is None else markers
            step = row = 0
            for table in history.table.pieces(_ROWS_PER_PIECE):
                times = history.times[step : step + table.step_count]
                step += table.step_count
                data = history.edge_data
                data = None if data is None else data.slice(row, len(table.event))
                row += len(table.event)
                frame = to_frame(table, times, history.labels, history.zoned, data)
                if history.node_data is not None:
                    frame = _with_node_attributes(frame, history, is_typed=is_typed)
                writer.write(frame.with_columns(markers))


def _with_node_attributes(frame: pl.DataFrame, history: History, *, is_typed: bool) -> pl.DataFrame:
    """Events with the columns source:NAME and target:NAME for each node attribute."""
    table = history.node_attributes
    if not is_typed:
        table = table.with_columns(c.cast(pl.String) for c in table if c.dtype.is_temporal())
    sides = [
        frame.select(pl.col(end).alias(NODE))
        .join(table, NODE, how="left", maintain_order="left")
        .select(pl.exclude(NODE).name.prefix(f"{end}:"))
        for end in ENDS
    ]
    return frame.hstack([column for pair in zip(*sides, strict=True) for column in pair])


def unwritten(history: History, path: str | os.PathLike[str]) -> list[str]:
    """The node attributes, weights and types that a file of this name cannot hold."""
    return history.data_names if registry.named_by(path) is registry.DGS else []


def marker_columns(history: History) -> list[pl.Expr]:
    """Constant columns for what a reader would not assume from the events alone."""
    is_contacts = history.has_contacts and history.table.only_contacts()
    markers: dict[str, object] = {}
    if history.kind != ("contacts" if is_contacts else "events"):
        markers["kind"] = history.kind
    if not history.directed:
        markers["directed"] = False
    if history.multigraph:
        markers["multigraph"] = True
    if history.lifetime is not None:
        markers[LIFETIME_COLUMN] = str(format_duration(history.lifetime))
    return [pl.lit(value).alias(name) for name, value in markers.items()]


def write_tables(
    tables: Iterable[Table], path: str | os.PathLike[str], *, overwrite: bool = True
) -> None:
    """Write back the pieces of a table that was read, with every row, column and value.

    Delimited text keeps its header and comments. It keeps its separator too, unless the name ends
    in .csv or .tsv.
    """
    pieces = iter(tables)
    first = next(pieces)
    dialect, suffix = first.dialect, files.format_suffix(path)
    if dialect is not None and suffix in (".csv", ".tsv"):
        dialect = msgspec.structs.replace(dialect, separator=SEPARATORS[suffix])
    is_delimited = suffix in SEPARATORS or suffix not in TABLE_SUFFIXES
    with table_writer(path, overwrite=overwrite, dialect=dialect) as writer:
        for table in chain([first], pieces):
            frame = table.frame if is_delimited else _with_plain_labels(table)
            if not table.comments:
                writer.write(frame, table.original)
                continue
            written = 0
            for row, comment in table.comments:
                writer.write(frame[written:row])
                writer.comment(comment)
                written = row
            writer.write(frame[written:])


def _with_plain_labels(table: Table) -> pl.DataFrame:
    """The cells, without the apostrophes that only delimited text needs."""
    roles = table.layout.roles
    ends = table.frame.select(str(roles.source), str(roles.target)).select(pl.col(pl.String))
    return table.frame.with_columns(map(unguarded, ends)) if table.layout.guarded else table.frame
