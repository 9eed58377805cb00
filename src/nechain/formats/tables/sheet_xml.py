"""A scan of a workbook's XML, for what its parser would drop or would exhaust memory on."""

import datetime as dt
import io
import re
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

import polars as pl

from nechain.formats import limits
from nechain.formats.files import File
from nechain.support.errors import TooLargeError
from nechain.support.wording import quoted

# The days from which a workbook counts its dates.
EPOCH, _EPOCH_1904 = dt.datetime(1899, 12, 30), dt.datetime(1904, 1, 1)
# A cell that is not empty: its opening tag, and its first child up to the end of that one's text.
_CELL = r"<(?:\w+:)?c\s[^>]*[^/]>\s*<[^/][^<]*"
_ADDRESS = r"""\sr=["']([A-Z]{1,3}[0-9]{1,7})["']"""
# A sheet is within the least limit on its area if it has no address of any one of these forms.
_FAR_ADDRESSES = (r"[A-Z]{2}|[I-Z]", r"[A-Z]{2}|[A-Z][0-9]{6}", r"[A-Z]{3}|[A-Z]+[0-9]{5}")
_LOST_CELLS = {
    "formulas": r"<(\w+:)?f[\s>/]",
    "error values": r"""<(\w+:)?c\s[^>]*\bt=["']e["']""",
    "cells of only spaces": r"<(\w+:)?t>\s+</",
}
_LOST_MEMBERS = {"notes on cells": r"xl/(threaded)?comments", "macros": r"xl/vbaProject"}


class SheetScan(NamedTuple):
    """What a sheet holds that cannot be restored, and its negative numbers as dates, by cell."""

    lost: tuple[str, ...] = ()
    early_dates: tuple[tuple[int, int, dt.datetime], ...] = ()


class SheetScanner:
    """Scans the sheets of one .xlsx file."""

    def __init__(self, file: File) -> None:
        self._name = file.name
        self._zip = zipfile.ZipFile(io.BytesIO(file.data))
        book = ElementTree.fromstring(self._zip.read("xl/workbook.xml"))
        links = ElementTree.fromstring(self._zip.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): PurePosixPath("xl", link.attrib["Target"]) for link in links}
        self._members = {
            sheet.attrib["name"]: str(targets[value]).lstrip("/")
            for sheet in book.iterfind(".//{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        is_1904 = any(each.get("date1904") in ("1", "true") for each in book)
        self._epoch = _EPOCH_1904 if is_1904 else EPOCH

    def size(self, sheet: str) -> int:
        """The bytes of a sheet's XML."""
        return self._zip.getinfo(self._members[sheet]).file_size

    def scan(self, sheet: str) -> SheetScan:
        """Scan a sheet. Its parser takes a date before 1900, a negative number, for a time."""
        xml = pl.Series([self._zip.read(self._members[sheet]).decode(errors="replace")])
        self._check_area(sheet, xml)
        lost = [
            f"the {what} of the sheet {quoted(sheet)}"
            for what, pattern in _LOST_CELLS.items()
            if xml.str.contains(pattern).item()
        ]
        long = (
            xml.str.extract_all(r"v>-?[0-9]{16,18}<").item().str.strip_chars("v<>").cast(pl.Int64)
        )
        if (long.cast(pl.Float64).cast(pl.Int64) != long).any():
            lost.append(f"the last digits of long numbers in the sheet {quoted(sheet)}")
        members = "\n".join(self._zip.namelist())
        lost += [
            f"the {what}" for what, start in _LOST_MEMBERS.items() if re.search(start, members)
        ]
        return SheetScan(tuple(lost), self._early_dates(xml))

    def _check_area(self, sheet: str, xml: pl.Series) -> None:
        """Refuse a sheet whose cells lie so far apart that the rectangle round them is vast."""
        if not all(xml.str.contains(rf"""\sr=["']({far})""").item() for far in _FAR_ADDRESSES):
            return
        addresses = xml.str.extract_all(_CELL).item().str.extract(_ADDRESS).drop_nulls()
        if addresses.is_empty():
            return
        rows, columns = _places(addresses)
        area = (rows.to_numpy().max() - rows.to_numpy().min() + 1) * (columns.to_numpy().max() + 1)
        if area > (limit := limits.SHEET_AREA.allowed(len(addresses))):
            furthest = addresses[((rows + 1) * (columns + 1)).arg_max() or 0]
            raise TooLargeError(
                f"{self._name}: the sheet {quoted(sheet)} spans {area:,} cells, nearly all empty, "
                f"which is over the limit of {limit:,}; clear any stray cell, such as {furthest}"
            )

    def _early_dates(self, xml: pl.Series) -> tuple[tuple[int, int, dt.datetime], ...]:
        if not xml.str.contains("v>-", literal=True).item():
            return ()
        pattern = r"<(?:\w+:)?c\s[^>]*\bs=[^>]*>\s*(<(\w+:)?f[^<]*(</[^>]*>)?\s*)?<(\w+:)?v>-[^<]+"
        cells = xml.str.extract_all(pattern).item()
        days = cells.str.extract(r">([^>]+)$").cast(pl.Float64, strict=False)
        usable = days.is_between((dt.datetime.min - self._epoch).days, 0)
        usable &= cells.str.contains(_ADDRESS)
        rows, columns = _places(cells.filter(usable).str.extract(_ADDRESS))
        dates = (dt.timedelta(milliseconds=round(day * 864e5)) for day in days.filter(usable))
        return tuple(zip(rows, columns, (self._epoch + since for since in dates), strict=True))


def _places(addresses: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The rows and columns, from 0, of addresses such as AB12."""
    letters = addresses.str.strip_chars_end("0123456789")
    numbers = {
        name: sum((ord(letter) - ord("A") + 1) * 26**k for k, letter in enumerate(name[::-1])) - 1
        for name in letters.unique()
    }
    rows = addresses.str.slice(letters.str.len_bytes()).cast(pl.Int64) - 1
    return rows, letters.replace_strict(numbers, return_dtype=pl.Int64)
