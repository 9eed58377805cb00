"""Tables from files of every kind, and from data frames."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from nechain.formats.columns import roles, time_cells
from nechain.formats.columns.cells import as_labels, unguarded
from nechain.formats.delimited import Cells, column_names, parse_cells, without_blank_rows
from nechain.formats.dialect import Dialect, find_dialect
from nechain.formats.files import PARQUET_MAGIC, ZIP_MAGIC, File, checked_text
from nechain.formats.layout import Layout, settle_layout
from nechain.formats.options import ReadOptions
from nechain.formats.source import Rows, first_line, listed, naming
from nechain.formats.table import Table, without_open_bounds
from nechain.formats.workbook import read_workbook
from nechain.support.errors import InputError

_OLD_WORKBOOK_MAGIC = b"\xd0\xcf\x11\xe0"
JSON_LINES = (".jsonl", ".ndjson")
# These would pass for edge lists, and give the wrong edges.
_OTHER_GRAPH_TEXT = re.compile(
    rb"(?i)\s*(%+MatrixMarket\s+matrix|\*(vertices|network)\s|dl\s+n\s*=)"
)
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')
_JSON_ARRAY = re.compile(rb"\s*\[\s*\{")


def cells_of(
    file: File, options: ReadOptions, *, least_width: int = 3, ragged: bool = False
) -> tuple[Cells, Dialect | None]:
    """The cells of a file in any of the table formats, and its dialect if it is delimited text."""
    if file.data.startswith(PARQUET_MAGIC):
        return _parquet(file), None
    if file.data.startswith((ZIP_MAGIC, _OLD_WORKBOOK_MAGIC)):
        return read_workbook(file, options.sheet), None
    text = checked_text(file.name, file.data)
    if _OTHER_GRAPH_TEXT.match(text) or file.suffix == ".adjlist":
        raise InputError(
            f"{file.name}: is a Matrix Market, Pajek, UCINET or adjacency-list file, which nechain "
            "does not read; save it as an edge list or as GraphML"
        )
    if is_json(text) or file.suffix in JSON_LINES:
        return json_cells(text, Rows(file.name)), None
    dialect, offset, row = find_dialect(file.name, text, least_width=least_width)
    body = text[offset:]
    return parse_cells(body, dialect, Rows(file.name, row), ragged=ragged), dialect


def table_of(
    cells: Cells, dialect: Dialect | None, options: ReadOptions, layout: Layout | None = None
) -> Table:
    """A table from its cells. Without a layout, one is settled from them."""
    name, frame = cells.rows.name, cells.frame
    if frame.is_empty() and layout is None:
        has_header = frame.width and (dialect is None or dialect.names)
        raise InputError(f"{name}: {'has a header but no rows' if has_header else 'is empty'}")
    with naming(name):
        settled = layout or settle_layout(frame, options, dialect)
    if cells.padded is not None:
        # Spaces are part of a value, except in a column that we interpret.
        meant = {*settled.roles.columns().values(), *settled.markers}
        frame = frame.with_columns(column for column in cells.padded if column.name not in meant)
    table = Table(name, frame, settled, dialect, cells.rows, comments=cells.comments)
    return table if layout else table.with_time_format()


def frame_cells(frame: Any, name: str) -> Cells:
    """The cells of a Polars, pandas or Arrow frame, of a dict of columns, or of a list of rows."""
    try:
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif type(frame).__module__.startswith("pandas"):
            frame = _from_pandas(frame)
        elif isinstance(frame, list | tuple):
            frame = _from_rows(frame)
        return Cells(pl.DataFrame(frame), Rows(name))
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{name}: cannot be read as a table ({first_line(error)})") from None


def _from_rows(rows: Sequence[Any]) -> pl.DataFrame:
    if isinstance(rows[0], dict) or hasattr(rows[0], "_fields"):
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)
    columns = zip(column_names(None, len(rows[0])), zip(*rows, strict=True), strict=True)
    return pl.DataFrame(dict(columns), strict=False)


def with_node_spells(table: Table, cells: Cells, dialect: Dialect | None) -> Table:
    """The table with a second one, of node, start and end."""
    frame, rows = cells.frame, cells.rows
    if table.layout.kind != "spells" or table.layout.roles.event:
        raise InputError(f"{table.name}: holds {table.layout.kind}; --node-table goes with spells")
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
        role: time_cells.as_times(without_open_bounds(frame[name]), table.layout.time_format, rows)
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


def is_json(text: bytes) -> bool:
    """Whether text is JSON Lines, or one JSON array of objects."""
    return bool(_JSON_OBJECT.match(text) or _JSON_ARRAY.match(text))


def json_cells(text: bytes, rows: Rows) -> Cells:
    """A column for each key. One that mixes text and numbers becomes text."""
    try:
        if _JSON_ARRAY.match(text):
            records = msgspec.json.decode(text, type=list[dict[str, Any]])
        else:
            records = _json_lines(text, rows)
        keys = dict.fromkeys(key for record in records for key in record)
        columns = [_typed(key, [record.get(key) for record in records]) for key in keys]
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{rows.name}: is not valid JSON ({first_line(error)})") from None
    return without_blank_rows(
        Cells(pl.DataFrame(columns), rows, next_row=rows.first + text.count(b"\n"))
    )


def _json_lines(text: bytes, rows: Rows) -> list[dict[str, Any]]:
    decoder = msgspec.json.Decoder(dict[str, Any])
    records: list[dict[str, Any]] = []
    try:
        records.extend(decoder.decode(line) if line.strip() else {} for line in text.split(b"\n"))
    except msgspec.MsgspecError as error:
        raise rows.error(len(records), f"is not one JSON object ({first_line(error)})") from None
    return records


def _typed(name: str, values: list[Any]) -> pl.Series:
    """A column of the values' one type, or else of their text, so that no digit is lost."""
    types = set(map(type, values)) - {type(None)}
    if len(types) <= 1 and not types & {dict, list}:
        try:
            return pl.Series(name, values, dtype=pl.Int64 if types == {int} else None)
        except (OverflowError, TypeError):
            pass
    text = [
        value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
        for value in values
    ]
    return pl.Series(name, text, dtype=pl.String)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Columns of mixed Python objects, which Arrow refuses, become text."""
    if any(frame.index.names) or frame.index.dtype.kind == "M":
        frame = frame.reset_index(
            names=[name or "time" for name in frame.index.names], allow_duplicates=True
        )
    is_unnamed = all(isinstance(name, int) for name in frame.columns)
    names = column_names(None if is_unnamed else list(map(str, frame.columns)), frame.shape[1])
    columns = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        try:
            columns.append(pl.Series(name, column))
        except (ImportError, TypeError, ValueError):
            gaps = zip(column.tolist(), column.isna().tolist(), strict=True)
            columns.append(pl.Series(name, [None if gap else str(value) for value, gap in gaps]))
    return pl.DataFrame(columns)


def _parquet(file: File) -> Cells:
    # Polars' own reader panics on some damage, and prints a backtrace that cannot be silenced.
    from pyarrow import ArrowException, BufferReader, parquet

    try:
        columns = parquet.ParquetFile(
            BufferReader(file.data), page_checksum_verification=True
        ).read()
        columns.validate(full=True)
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file.name}: is damaged Parquet ({first_line(error)})") from None
    return frame_cells(columns, file.name)
