"""The cells of an Excel workbook's table, and what stands round it."""

import datetime as dt
import io
from collections.abc import Sequence
from functools import cache
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl
lazy from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nechain.formats.columns.roles import roles_by_name
from nechain.formats.files import ZIP_MAGIC, File
from nechain.formats.source import RowPlaces
from nechain.formats.tables import cell_types
from nechain.formats.tables.cell_types import PADDED, Origin, Original, Sheet
from nechain.formats.tables.delimited import Cells, column_names, without_blank_rows
from nechain.formats.tables.dialect import HeaderFinder, header_row
from nechain.formats.tables.sheet_xml import SheetScan, SheetScanner
from nechain.formats.unpacking import reporting_damage
from nechain.support.errors import InputError
from nechain.support.wording import first_line, listed, quoted

# We give a sheet this name when the spaces round its labels are part of them.
VERBATIM_SHEET = "history (spaces count)"
_HEADER_SAMPLE_ROWS = 60
# Another sheet is kept beside the table only if its XML is at most this long.
_KEPT_SHEET_BYTES = 2**22


class _Grid:
    """One sheet's values, row by row from its first filled row and column."""

    def __init__(self, book: CalamineWorkbook, scanner: SheetScanner | None, name: str) -> None:
        self.lost, early_dates = SheetScan() if scanner is None else scanner.scan(name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        self.top, self.left = sheet.start or (0, 0)
        self.rows: list[list[Any]] = sheet.to_python(empty_as_none=True)
        for row, column, date in early_dates:
            if isinstance(self.rows[row - self.top][column - self.left], dt.time):
                self.rows[row - self.top][column - self.left] = date

    def header(self, find: HeaderFinder = header_row) -> tuple[list[str] | None, int]:
        """The header's cells, and the number of rows above the data."""
        sample = [[_text(cell)[0] or "" for cell in row] for row in self.rows[:_HEADER_SAMPLE_ROWS]]
        filled = [index for index, row in enumerate(sample) if any(row)]
        found = find([sample[index] for index in filled])
        return (None, 0) if found is None else (sample[filled[found]], filled[found] + 1)

    def cells(self, stop: int | None) -> tuple[tuple[int, int, str, str | None], ...]:
        """The filled cells of the first rows, as a `Sheet` keeps them."""
        return tuple(
            (row, column, *_text(value))
            for row, values in enumerate(self.rows[:stop], self.top)
            for column, value in enumerate(values, self.left)
            if value is not None
        )


def read_workbook(file: File, sheet: str | None, find_header: HeaderFinder | None = None) -> Cells:
    """The cells of the named sheet, or of the only one that holds a table."""
    try:
        with reporting_damage(file.name):
            return _read(file, sheet, find_header or header_row)
    except (CalamineError, KeyError, ParseError) as error:
        raise InputError(f"{file.name}: is not a readable workbook ({first_line(error)})") from None


def _read(file: File, sheet: str | None, find_header: HeaderFinder) -> Cells:
    book = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
    # The old binary format has no XML to scan, and its sheets are small.
    scanner = SheetScanner(file) if file.data.startswith(ZIP_MAGIC) else None
    grid = cache(lambda name: _Grid(book, scanner, name))
    worksheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in worksheets]
    if sheet is not None and sheet not in names:
        raise InputError(f"{file.name}: has no sheet {quoted(sheet)}, only {listed(names)}")
    chosen = sheet or _only_table({name: grid(name) for name in names}, file.name)
    table = grid(chosen)
    header, skipped = table.header(find_header)
    sheets, lost = [], []
    for each in worksheets:
        if each.name != chosen and scanner and scanner.size(each.name) > _KEPT_SHEET_BYTES:
            lost.append(f"the large sheet {quoted(each.name)}")
            continue
        cells = grid(each.name).cells(skipped if each.name == chosen else None)
        sheets.append(Sheet(each.name, cells, each.visible != SheetVisibleEnum.Visible))
        lost += grid(each.name).lost
    corner = ([each.name for each in sheets].index(chosen), table.top + skipped, table.left)
    origin = Origin("workbook", sheets=tuple(sheets), corner=corner)
    columns = list(zip(*table.rows[skipped:], strict=True)) or [()] * len(header or ())
    return _cells(
        dict(zip(column_names(header, len(columns)), columns, strict=True)),
        RowPlaces(file.name, table.top + skipped + 1),
        Original(origin, lost=tuple(dict.fromkeys(lost))),
        trim=chosen != VERBATIM_SHEET,
    )


def _only_table(grids: dict[str, _Grid], name: str) -> str:
    if len(grids) == 1:
        return next(iter(grids))
    filled = [each for each, grid in grids.items() if grid.rows]
    named = [each for each in filled if "source" in roles_by_name(grids[each].header()[0] or [])]
    if len(named or filled) != 1:
        raise InputError(
            f"{name}: has the sheets {listed(filled or list(grids))}; choose one with --sheet"
        )
    return (named or filled)[0]


def _cells(
    values: dict[str, Sequence[Any]], rows: RowPlaces, original: Original, *, trim: bool
) -> Cells:
    padded, trimmed, tags = {}, {}, {}
    for name, cells in values.items():
        column, types = cell_types.sheet_column(name, cells)
        padded[name] = trimmed[name] = column
        if column.dtype == pl.String:
            trimmed[name] = (column.str.strip_chars() if trim else column).replace("", None)
            if (has_spaces := trimmed[name].ne_missing(column)).any():
                types = cell_types.no_tags(column) if types is None else types
                types = (PADDED + column).zip_with(has_spaces, types)
        if types is not None:
            tags[name] = types
    found = without_blank_rows(Cells(pl.DataFrame(trimmed), rows, pl.DataFrame(padded)))
    tagged = Original(original.origin, tags, original.lost)
    return found._replace(original=tagged.of_rows(found.rows.offsets))


def _text(value: Any) -> tuple[str, str | None]:
    return cell_types.tagged_text(cell_types.whole_as_int(value))
