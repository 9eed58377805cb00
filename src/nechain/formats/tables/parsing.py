"""From a file in any table format to its cells, and from cells to a table."""

import re

from nechain.formats.files import PARQUET_MAGIC, ZIP_MAGIC, File, checked_text
from nechain.formats.options import ReadOptions
from nechain.formats.source import Rows, naming
from nechain.formats.tables.data_frames import parquet_cells
from nechain.formats.tables.delimited import Cells, parse_cells
from nechain.formats.tables.dialect import Dialect, find_dialect
from nechain.formats.tables.json_rows import JSON_LINES, is_json, json_cells
from nechain.formats.tables.layout import Layout, settle_layout
from nechain.formats.tables.table import Table
from nechain.formats.tables.workbook import read_workbook
from nechain.support.errors import InputError

_OLD_WORKBOOK_MAGIC = b"\xd0\xcf\x11\xe0"
# These would pass for edge lists, and give the wrong edges.
_OTHER_GRAPH_TEXT = re.compile(
    rb"(?i)\s*(%+MatrixMarket\s+matrix|\*(vertices|network)\s|dl\s+n\s*=)"
)


def cells_of(
    file: File,
    options: ReadOptions,
    *,
    least_width: int = 3,
    ragged: bool = False,
    typed: bool = False,
) -> tuple[Cells, Dialect | None]:
    """The cells of a file in any of the table formats, and its dialect if it is delimited text."""
    if file.data.startswith(PARQUET_MAGIC):
        return parquet_cells(file), None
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
    return parse_cells(body, dialect, Rows(file.name, row), ragged=ragged, typed=typed), dialect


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
