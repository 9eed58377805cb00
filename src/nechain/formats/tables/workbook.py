"""Excel workbooks."""

import io
import logging

import polars as pl
lazy import fastexcel
lazy import xlsxwriter
lazy from fastexcel import ExcelReader

from nechain.formats.columns.roles import roles_by_name
from nechain.formats.files import File
from nechain.formats.source import Rows
from nechain.formats.tables.delimited import Cells, column_names, without_blank_rows
from nechain.formats.tables.dialect import header_row
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import first_line, listed, quoted

SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15
_HEADER_SAMPLE_ROWS = 60
# We give a sheet this name when a space round one of its labels is no slip of the hand.
_VERBATIM_SHEET = "history (spaces count)"


def read_workbook(file: File, sheet: str | None) -> Cells:
    """The cells of the named sheet, or of the only one that holds a table."""

    # It would warn of each empty column.
    logging.getLogger("fastexcel").setLevel(logging.ERROR)
    try:
        workbook = fastexcel.read_excel(file.data)
        chosen = _chosen_sheet(workbook, sheet, file.name)
        header, skipped = _header(workbook, chosen)
        text = workbook.load_sheet(chosen, header_row=None, skip_rows=skipped, dtypes="string")
        typed = workbook.load_sheet(
            chosen, header_row=None, skip_rows=skipped, schema_sample_rows=None
        )
        padded = pl.DataFrame(
            list(map(_plainest, typed.to_polars(), text.to_polars(), strict=True))
        )
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file.name}: is not a readable workbook ({first_line(error)})") from None
    padded.columns = column_names(header, padded.width)
    trimmed = padded.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    rows = Rows(file.name, skipped + 1)
    return without_blank_rows(Cells(padded if chosen == _VERBATIM_SHEET else trimmed, rows, padded))


def as_workbook(frame: pl.DataFrame, name: str) -> bytes:
    """One sheet. Text is never a formula, and a number that a sheet would round is text too."""

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        has_spaces = any(c.str.contains(r"^\s|\s$").any() for c in frame.select(pl.col(pl.String)))
        sheet = workbook.add_worksheet(_VERBATIM_SHEET if has_spaces else "history")
        for place, column in enumerate(frame):
            text = column.cast(pl.String)
            if (text.str.len_chars() > _CELL_CHARACTERS).any():
                raise TooLargeError(f"{name}: a cell holds at most {_CELL_CHARACTERS:,} characters")
            is_short = column.dtype.is_numeric() and (text.str.len_bytes() <= _EXACT_DIGITS).all()
            is_exact = is_short and column.is_finite().all()
            put = sheet.write_number if is_exact else sheet.write_string
            sheet.write_string(0, place, column.name)
            for row, value in enumerate(column if is_exact else text, 1):
                if value is not None:
                    put(row, place, value)
    return content.getvalue()


def _chosen_sheet(workbook: ExcelReader, sheet: str | None, name: str) -> str:
    names = workbook.sheet_names
    if sheet is not None and sheet not in names:
        raise InputError(f"{name}: has no sheet {quoted(sheet)}, only {listed(names)}")
    if sheet is not None or len(names) == 1:
        return sheet or names[0]
    filled = [each for each in names if workbook.load_sheet(each, header_row=None, n_rows=1).width]
    named = [each for each in filled if "source" in roles_by_name(_header(workbook, each)[0] or [])]
    if len(named or filled) != 1:
        raise InputError(
            f"{name}: has the sheets {listed(filled or names)}; choose one with --sheet"
        )
    return (named or filled)[0]


def _header(workbook: ExcelReader, sheet: str) -> tuple[list[str] | None, int]:
    """The header's cells, and the number of rows above the data."""
    opening = workbook.load_sheet(
        sheet, header_row=None, skip_rows=0, n_rows=_HEADER_SAMPLE_ROWS, dtypes="string"
    )
    sample = [[cell or "" for cell in row] for row in opening.to_polars().rows()]
    filled = [index for index, row in enumerate(sample) if any(row)]
    found = header_row([sample[index] for index in filled])
    return (None, 0) if found is None else (sample[filled[found]], filled[found] + 1)


def _plainest(typed: pl.Series, text: pl.Series) -> pl.Series:
    """A sheet has only floats and datetimes, and its reader takes a label such as NA for a gap."""
    if typed.null_count() > text.null_count():
        return text
    plain = {pl.Float64: pl.Int64, pl.Datetime: pl.Date}.get(type(typed.dtype))
    if plain is None:
        return typed
    narrow = typed.cast(plain, strict=False)
    return narrow if narrow.cast(typed.dtype).equals(typed) else typed
