"""Delimited text as a frame of strings."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from nechain.formats.columns.cells import digit_count
from nechain.formats.source import RowPlaces
from nechain.formats.tables.cell_types import Original
from nechain.formats.tables.dialect import SPACES, Dialect, has_cells_of_row, is_comment
from nechain.formats.tables.known_layouts import OPEN_ENDED_NAME
from nechain.formats.tables.quotes import without_stray_quotes
from nechain.support.wording import first_line, quoted

_QUOTED = r'"(?:[^"]|"")*"'
_DIGITS_ALONE = re.compile(rb"[\d\r\n]+")
_UNTIDY_SPACES = ["\t", "  ", "\n ", " \n", " \r"]
_GLANCE_BYTES = 1000

# Each comment line, and the index of the row that it stands before.
Comments = tuple[tuple[int, str], ...]


class Cells(NamedTuple):
    """A table's cells, with null for an empty one.

    `padded` has the same cells with the spaces that stood round them, if any did.
    """

    frame: pl.DataFrame
    rows: RowPlaces
    padded: pl.DataFrame | None = None
    comments: Comments = ()
    next_row: int = 0
    original: Original = Original()


def column_names(header: Sequence[str] | None, width: int) -> list[str]:
    """A distinct name for each column."""
    names: dict[str, None] = {}
    for place, typed in enumerate(header or [""] * width, 1):
        name = typed.strip() or f"column_{place}"
        while name in names:
            name += f"_{place}"
        names[name] = None
    return list(names)


def parse_cells(
    text: bytes,
    dialect: Dialect,
    rows: RowPlaces,
    *,
    ragged: bool = False,
    typed: bool = False,
    marked: str | None = None,
) -> Cells:
    """Parse the lines below the header.

    With `ragged`, cells past the last column are dropped. With `typed`, they may be integers.
    `marked` says whether comments that have the cells of a row are "rows" or "comments".
    """
    if typed and (numbers := _whole_number_cells(text, dialect, rows)):
        return numbers
    text = without_stray_quotes(text, dialect.separator, dialect.width)
    text, comments = _without_comments(
        text, dialect, rows, marked or ("comments" if ragged else None)
    )
    if dialect.names and dialect.names[-1].strip() == OPEN_ENDED_NAME:
        text = _with_last_cells_joined(text, dialect)
    trimmed = _trimmed(text, dialect.separator)
    frame = _parse(trimmed, dialect, rows, ragged=ragged)
    padded = None
    if trimmed is not text and dialect.separator != SPACES:
        try:
            padded = _parse_quickly(text, dialect, ragged=ragged)
        except pl.exceptions.PolarsError:
            padded = None  # Spaces before a quote are no part of any value.
    if padded is not None and len(padded) != len(frame):
        padded = None
    return without_blank_rows(Cells(frame, rows, padded, comments, rows.first + len(frame)))


def _whole_number_cells(text: bytes, dialect: Dialect, rows: RowPlaces) -> Cells | None:
    """The cells as integers, which is faster, if that loses nothing: no sign, padding or gap."""
    if not _DIGITS_ALONE.fullmatch(text[:_GLANCE_BYTES].replace(dialect.separator.encode(), b"")):
        return None
    schema = dict.fromkeys(_schema(dialect), pl.Int64)
    try:
        frame = pl.read_csv(text, has_header=False, separator=dialect.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if frame.is_empty() or any(column.has_nulls() for column in frame):
        return None
    # Any other way to write these numbers is longer.
    shortest = sum(digit_count(column.to_numpy()) for column in frame) + frame.width * len(frame)
    returns = text.count(b"\r\n") if b"\r" in text else 0
    if len(text) - returns + (not text.endswith(b"\n")) != shortest:
        return None
    return Cells(frame, rows, next_row=rows.first + len(frame))


def without_blank_rows(cells: Cells) -> Cells:
    """Drop the rows that hold nothing."""
    if not all(column.has_nulls() for column in cells.frame):
        return cells
    kept = cells.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if kept.all():
        return cells
    padded = None if cells.padded is None else cells.padded.filter(kept)
    places = kept.arg_true().search_sorted(
        pl.Series([row for row, _ in cells.comments], dtype=pl.UInt32)
    )
    comments = tuple(zip(places, (line for _, line in cells.comments), strict=True))
    return cells._replace(
        frame=cells.frame.filter(kept),
        rows=cells.rows.where(kept),
        padded=padded,
        comments=comments,
    )


def _with_last_cells_joined(text: bytes, dialect: Dialect) -> bytes:
    """The text with quotes round all that stands in the last column or after it."""
    mark = re.escape(dialect.separator)
    pattern = rf'(?m)^((?:[^\n{mark}]*{mark}){{{dialect.width - 1}}})([^"\r\n]+)(\r?)$'
    return str(pl.Series([text.decode()]).str.replace_all(pattern, '$1"$2"$3').item()).encode()


def _without_comments(
    text: bytes, dialect: Dialect, rows: RowPlaces, marked: str | None
) -> tuple[bytes, Comments]:
    """Blank the comments, so that the rows keep their numbers.

    A comment with the cells of a row is a row below a header. Without a header it could be either,
    and is refused, unless mere spaces divide the cells. `marked` settles it in every case.
    """
    marks = [mark for mark in (b"#", b"%") if mark in text]
    if not any(text.startswith(mark) or b"\n" + mark in text for mark in marks):
        return text, ()
    comments = []
    row = counted_to = 0

    def blanked(found: re.Match[bytes]) -> bytes:
        nonlocal row, counted_to
        row += text.count(b"\n", counted_to, found.start())
        counted_to = found.end()
        line = (found[1] or b"").decode()
        if not is_comment(line, dialect.separator, dialect.width):
            return found[0]
        if marked != "comments" and has_cells_of_row(line, dialect):
            if dialect.names is not None or marked == "rows":
                return found[0]
            if dialect.separator != SPACES:
                cause = "may be a comment or a row; give --hash-lines comments or --hash-lines rows"
                raise rows.error(row, f"{quoted(line)} {cause}")
        comments.append((row, line.rstrip("\r")))
        return b""

    # A quoted cell is matched too, so that a line inside one is left alone.
    quoted_cell = rb'(?<![^\n %b])"(?:[^"]++|"")*+"' % re.escape(dialect.separator).encode()
    return re.sub(rb"(?m)(^[#%][^\n]*)|" + quoted_cell, blanked, text), tuple(comments)


def _trimmed(text: bytes, separator: str) -> bytes:
    """The text without spaces round its cells. What is inside quotes stays."""
    if b" " not in text and (separator == "\t" or b"\t" not in text):
        return text
    if separator == SPACES and b'"' not in text:
        return _with_single_spaces(text)
    gap = " " if separator == "\t" else r"[ \t]"
    # Each match of `cell` is one cell, and the separator or the line end after it.
    if separator == SPACES:
        untidy = r"\t|  |(?m:^ | \r?$)"
        cell = rf"{gap}*({_QUOTED}|[^ \t\n]*?)(?:{gap}*\r?(\n|\z)|({gap}){gap}*)"
    else:
        edge = rf"[{separator}\n]"
        untidy = rf"{gap}(\r?{edge}|\z)|(\A|{edge}){gap}"
        cell = rf"{gap}*({_QUOTED}|[^{separator}\n]*?){gap}*\r?({edge}|\z)"
    whole = pl.Series([text.decode()])
    if not whole.str.contains(untidy).item():
        return text
    if separator == SPACES:
        whole = whole.str.replace_all("\t", " ", literal=True)
    whole = whole.str.replace_all(cell, "$1$2$3")
    return str(whole.item()).encode()


def _with_single_spaces(text: bytes) -> bytes:
    """Text that has no quotes, with one space between its cells and none round its lines."""
    whole = pl.Series([text]).cast(pl.String)
    has_outer_spaces = text.startswith(b" ") or text.endswith(b" ")
    if not has_outer_spaces and not whole.str.contains_any(_UNTIDY_SPACES).item():
        return text
    whole = whole.str.replace_all("\t", " ", literal=True).str.replace_all("  +", " ")
    whole = whole.str.replace_many([" \r\n ", " \r\n", " \n ", " \n"], ["\n"], leftmost=True)
    return str(whole.str.replace_all("\n ", "\n", literal=True).item()).strip(" ").encode()


def _parse(text: bytes, dialect: Dialect, rows: RowPlaces, *, ragged: bool) -> pl.DataFrame:
    try:
        return _parse_quickly(text, dialect, ragged=ragged)
    except pl.exceptions.PolarsError:
        return _parse_carefully(text, dialect, rows, ragged=ragged)


def _schema(dialect: Dialect) -> dict[str, type[pl.String]]:
    return dict.fromkeys(column_names(dialect.names, dialect.width), pl.String)


def _parse_quickly(text: bytes, dialect: Dialect, *, ragged: bool) -> pl.DataFrame:
    frame = pl.read_csv(
        text,
        has_header=False,
        separator=dialect.separator,
        schema=_schema(dialect),
        missing_columns="insert",
        extra_columns="ignore" if ragged else "raise",
        truncate_ragged_lines=ragged,
        raise_if_empty=False,
    )
    with_empty = [cells for cells in frame if (cells == "").any()] if b'"' in text else []
    return (
        frame.with_columns(cells.replace("", None) for cells in with_empty) if with_empty else frame
    )


def _parse_carefully(
    text: bytes, dialect: Dialect, rows: RowPlaces, *, ragged: bool
) -> pl.DataFrame:
    """Python's parser allows a quote inside a cell, and can say in which row a fault lies."""
    reader = csv.reader(
        io.StringIO(text.decode(), newline=""), delimiter=dialect.separator, strict=True
    )
    width = dialect.width
    records: list[list[str | None]] = []
    try:
        for record in reader:
            if any(record[width:]) and not ragged:
                raise rows.error(
                    len(records),
                    f"has {len(record)} cells where the table has {width} columns: "
                    f"{quoted(dialect.separator.join(record))}; put quotes round a value that "
                    "holds the separator",
                )
            records.append(
                [cell or None for cell in record[:width]] + [None] * (width - len(record))
            )
    except csv.Error as error:
        cause = f"a quote is misplaced or never closed ({first_line(error)})"
        raise rows.error(len(records), cause) from None
    return pl.DataFrame(records, schema=_schema(dialect), orient="row")
