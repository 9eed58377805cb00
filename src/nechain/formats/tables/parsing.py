"""From a file in any table format to its cells, and from cells to a table."""

from nechain.formats import registry
from nechain.formats.columns.roles import Roles
from nechain.formats.files import File, checked_text
from nechain.formats.options import ReadOptions
from nechain.formats.source import RowPlaces, naming
from nechain.formats.tables.delimited import Cells, parse_cells
from nechain.formats.tables.dialect import Dialect, HeaderFinder, find_dialect, with_marked_rows
from nechain.formats.tables.layout import Layout, settle_layout
from nechain.formats.tables.nested import refuse_objects, with_nested_fields
from nechain.formats.tables.table import Table
from nechain.formats.tables.workbook import read_workbook
from nechain.support.errors import InputError


def cells_of(
    file: File,
    options: ReadOptions,
    *,
    least_width: int = 3,
    ragged: bool = False,
    typed: bool = False,
    find_header: HeaderFinder | None = None,
) -> tuple[Cells, Dialect | None]:
    """The cells of a file in any of the table formats, and its dialect if it has one."""
    form = registry.detect(file)
    if form is registry.WORKBOOK:
        return read_workbook(file, options.sheet, find_header), None
    if read_cells := form.read_cells:
        return read_cells(file, options), None
    text = checked_text(file.name, file.data)
    start = find_dialect(file.name, text, least_width=least_width, find_header=find_header)
    dialect, offset, row = with_marked_rows(start, text) if options.hash_lines == "rows" else start
    rows, marked = RowPlaces(file.name, row), options.hash_lines
    return parse_cells(
        text[offset:], dialect, rows, ragged=ragged, typed=typed, marked=marked
    ), dialect


def table_of(
    cells: Cells, dialect: Dialect | None, options: ReadOptions, layout: Layout | None = None
) -> Table:
    """A table from its cells. Without a layout, one is settled from them."""
    name, columns = cells.rows.name, layout.roles if layout else options.columns
    frame, original = with_nested_fields(
        cells.frame, cells.original, columns.columns() if isinstance(columns, Roles) else columns
    )
    if frame.is_empty() and layout is None:
        has_header = frame.width and (dialect is None or dialect.names)
        raise InputError(f"{name}: {'has a header but no rows' if has_header else 'is empty'}")
    with naming(name):
        settled = layout or settle_layout(frame, options, dialect)
        refuse_objects(frame, original, settled.roles.columns())
    if cells.padded is not None:
        # Spaces are part of a value, except in a column that we interpret.
        meant = {*settled.roles.columns().values(), *settled.markers}
        frame = frame.with_columns(column for column in cells.padded if column.name not in meant)
    table = Table(
        name, frame, settled, dialect, cells.rows, comments=cells.comments, original=original
    )
    return table if layout else table.with_time_format().with_direction()
