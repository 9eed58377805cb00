"""A table as an Excel workbook. Text is never a formula, and what a cell would round is text."""

import datetime as dt
import io
import math
from collections.abc import Iterable
from typing import Any

import polars as pl
lazy import xlsxwriter

from nechain.formats.columns.time_cells import as_text
from nechain.formats.tables import cell_types
from nechain.formats.tables.cell_types import PADDED, Original, Sheet
from nechain.formats.tables.json_rows import json_text
from nechain.formats.tables.sheet_xml import EPOCH
from nechain.formats.tables.workbook import VERBATIM_SHEET
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import quoted

SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15
_DAY = dt.timedelta(days=1)
# Excel counts a 29 February 1900, so its days before March 1900 are numbered one lower.
_FIRST_DAY, _LEAP_DAY = 2, 61
_NUMBER_FORMATS = {
    dt.date: "yyyy-mm-dd",
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.time: "hh:mm:ss",
    dt.timedelta: "[h]:mm:ss",
}


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).removesuffix(".0")


def as_workbook(frame: pl.DataFrame, original: Original) -> bytes:
    """A workbook of one sheet, or of the sheets that the table was read with."""
    origin = original.origin
    sheets, (place, top, left) = origin.sheets, origin.corner
    if not sheets:
        has_spaces = any(c.str.contains(r"^\s|\s$").any() for c in frame.select(pl.col(pl.String)))
        header = tuple((0, column, name, None) for column, name in enumerate(frame.columns))
        sheets, top = (Sheet(VERBATIM_SHEET if has_spaces else "history", header),), 1
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        styles = {kind: book.add_format({"num_format": f}) for kind, f in _NUMBER_FORMATS.items()}
        for each in sheets:
            sheet = book.add_worksheet(each.name)
            for row, column, text, tag in each.cells:
                _put(sheet, row, column, cell_types.value_of(text, tag), styles)
            if each.hidden:
                sheet.hide()
        sheet = book.worksheets()[place]
        book.worksheets()[min(range(len(sheets)), key=lambda i: sheets[i].hidden)].activate()
        for column, cells in enumerate(frame, left):
            values = _restored_values(cells, original) if origin.format else _plain_values(cells)
            for row, value in enumerate(values, top):
                if value is not None:
                    _put(sheet, row, column, value, styles)
    return content.getvalue()


def _plain_values(column: pl.Series) -> Iterable[Any]:
    """Numbers if the whole column is short enough for Excel to show in full, and else text."""
    text = _as_text(column)
    is_short = column.dtype.is_numeric() and (text.str.len_bytes() <= _EXACT_DIGITS).all()
    return (
        column.cast(pl.Float64) if is_short and column.cast(pl.Float64).is_finite().all() else text
    )


def _restored_values(column: pl.Series, original: Original) -> Iterable[Any]:
    """Each value in its own type if a cell can hold it so, and else its text."""
    if (tags := original.tags.get(column.name)) is not None:
        values = cell_types.values_of(column, original.tags)
        return (
            tag[1:] if tag and tag[0] == PADDED else value if _fits(value) else text
            for value, tag, text in zip(values, tags, _as_text(column), strict=True)
        )
    dtype = column.dtype
    may_be_ids = dtype.is_integer() and original.origin.format != "workbook"
    if dtype == pl.String or dtype.is_nested() or dtype.is_decimal() or may_be_ids:
        return _plain_values(column)
    if dtype.is_temporal() and dtype != pl.Date:
        ticks = {"ms": 1, "us": 10**3, "ns": 10**6}[getattr(dtype, "time_unit", "ns")]
        if getattr(dtype, "time_zone", None) or (column.to_physical() % ticks != 0).any():
            return _as_text(column)
    if dtype in (pl.Date, pl.Datetime) and not column.dt.year().is_between(1, 9999).all():
        return _as_text(column)
    return (v if _fits(v) else text for text, v in zip(_as_text(column), column, strict=True))


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return json_text(column).set(column.is_null(), None)
    if column.dtype in (pl.Binary, pl.Object) or isinstance(column.dtype, pl.BaseExtension):
        raise InputError(
            f"cannot hold the {column.dtype} values of the column {quoted(column.name)}; "
            "use .parquet"
        )
    return column.dt.to_string("iso") if column.dtype == pl.Duration else as_text(column)


def _fits(value: Any) -> bool:
    """Whether a cell can hold a value as it is."""
    match value:
        case int():
            return abs(value) < 2**64 and float(value) == value
        case float():
            return math.isfinite(value)
        case dt.date():
            return not 0 <= value.toordinal() - EPOCH.toordinal() < _FIRST_DAY
    return isinstance(value, str | dt.time | dt.timedelta | None)


def _put(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> None:
    if isinstance(value, str):
        if len(value) > _CELL_CHARACTERS:
            raise TooLargeError(f"a cell holds at most {_CELL_CHARACTERS:,} characters")
        if value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter would pass such text on as XML.
            sheet.write_rich_string(row, column, value[0], value[1], value[2:])
        else:
            sheet.write_string(row, column, value)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float):
        sheet.write_number(row, column, _AllDigits(value))
    else:
        sheet.write_number(row, column, _AllDigits(_serial(value)), styles[type(value)])


def _serial(value: dt.date | dt.time | dt.timedelta) -> float:
    """The number of days by which a sheet stores a date, a time of day or a duration."""
    if isinstance(value, dt.timedelta):
        return value / _DAY
    if isinstance(value, dt.time):
        return (dt.datetime.combine(EPOCH, value) - EPOCH) / _DAY
    moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
    days = (moment - EPOCH) / _DAY
    return days - (_FIRST_DAY <= days < _LEAP_DAY)
