"""Frames to files: delimited text, JSON Lines, Parquet and workbooks."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
lazy from pyarrow.parquet import ParquetWriter

from nechain.formats import files, unpacking
from nechain.formats.columns.cells import guarded
from nechain.formats.columns.time_cells import as_text
from nechain.formats.registry import (
    DELIMITED,
    JSON_LINES,
    PARQUET,
    SEPARATORS,
    TABLE_SUFFIXES,
    WORKBOOK,
    named_by,
)
from nechain.formats.tables import cell_types
from nechain.formats.tables.arrow import to_arrow
from nechain.formats.tables.cell_types import Original
from nechain.formats.tables.dialect import SPACES, Dialect
from nechain.formats.tables.json_rows import as_json_lines
from nechain.formats.tables.workbook_writing import SHEET_ROWS, as_workbook
from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import first_line

# What may call for quotes or an apostrophe, besides a separator, a line feed and a leading minus.
_MARKS = b'"\r\t #%=+@' + b"'"


class TableWriter:
    """Takes frames with the same columns, one after another. Make one with `table_writer`."""

    def __init__(self, stream: BinaryIO, name: str, dialect: Dialect | None) -> None:
        self._stream, self._name, self._dialect = stream, name, dialect
        self._format = named_by(name) or DELIMITED
        self._is_started = False
        self._held: list[tuple[pl.DataFrame, Original]] = []
        self._parquet: Any = None
        self.closing = ExitStack()

    def write(self, frame: pl.DataFrame, original: Original | None = None) -> None:
        """Append rows. Text formats write them at once, so that a pipe sees them.

        With the `original` of a table that was read, each value goes back in its own type.
        """
        original = original or Original()
        with self._naming_errors():
            if self._format is PARQUET:
                self._write_parquet(frame, original)
            elif self._format is WORKBOOK:
                self._hold(frame.drop(original.origin.derived), original)
            elif self._format is JSON_LINES:
                own = _with_text_dates(frame.drop(original.origin.derived))
                self._emit(as_json_lines(own, original))
            else:
                self._emit(self._delimited(frame.drop(original.origin.derived)))
        self._is_started = True

    def comment(self, line: str) -> None:
        """Append a comment line, if the format is delimited text."""
        if self._format is DELIMITED:
            self._emit(f"{line}\n".encode())

    def finish(self) -> None:
        """Write what has to wait for the last row."""
        if self._held:
            with self._naming_errors():
                self._stream.write(as_workbook(*cell_types.joined(self._held)))

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, TooLargeError) as error:
            raise type(error)(f"{self._name}: {error}") from None
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"{self._name}: cannot hold this table ({first_line(error)})"
            ) from None

    def _emit(self, text: bytes) -> None:
        self._stream.write(text)
        if self._stream is getattr(sys.stdout, "buffer", None):
            self._stream.flush()

    def _delimited(self, frame: pl.DataFrame) -> bytes:
        dialect = self._dialect or Dialect(
            SEPARATORS.get(files.format_suffix(self._name), ","), frame.width, tuple(frame.columns)
        )
        separator = dialect.separator
        text = _lines(frame, separator, guard=self._dialect is None)
        if self._is_started:
            return text
        opening = "".join(f"{line}\n" for line in dialect.preamble).encode()
        if dialect.names is not None:
            names = pl.DataFrame([[name or None for name in dialect.names]], orient="row")
            opening += _lines(names.cast(pl.String), separator, guard=self._dialect is None)
        return opening + text

    def _write_parquet(self, frame: pl.DataFrame, original: Original) -> None:
        rows = to_arrow(cell_types.restored_frame(frame, original), original.origin.arrow_types)
        if self._parquet is None:
            writer = ParquetWriter(
                self._stream, rows.schema, compression="zstd", write_page_checksum=True
            )
            self._parquet = self.closing.enter_context(writer)
        self._parquet.write_table(rows)

    def _hold(self, frame: pl.DataFrame, original: Original) -> None:
        self._held.append((frame, original))
        above = max(original.origin.corner[1] - 1, 0)
        if above + sum(len(frame) for frame, _ in self._held) > SHEET_ROWS:
            raise TooLargeError(f"a sheet holds at most {SHEET_ROWS:,} rows; use .csv or .parquet")


@contextmanager
def output(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Standard output for "-", or a file that appears whole, compressed if its name says so."""
    if path == files.STANDARD_STREAM:
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    with ExitStack() as stack:
        stream = stack.enter_context(atomic_write(path, overwrite=overwrite))
        suffix = Path(path).suffix.lower()
        if codec := unpacking.CODECS.get(suffix):
            yield stack.enter_context(codec.writer(stream))
        else:
            yield stream


@contextmanager
def table_writer(
    path: str | os.PathLike[str], *, overwrite: bool = True, dialect: Dialect | None = None
) -> Iterator[TableWriter]:
    """Write a table in pieces, in the format that its name gives; "-" is CSV on standard output.

    Text that a spreadsheet would run gets an apostrophe. With the `dialect` of a table that was
    read, its cells go back as they came, under its own header and comments.
    """
    if files.format_suffix(path) not in TABLE_SUFFIXES and dialect is None:
        known = ", ".join(filter(None, TABLE_SUFFIXES))
        raise InputError(f"{path}: the name of a table must end in one of {known}")
    with output(path, overwrite=overwrite) as stream:
        writer = TableWriter(stream, os.fspath(path), dialect)
        with writer.closing:
            yield writer
            writer.finish()


def _with_text_dates(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(as_text(c) for c in frame if isinstance(c.dtype, pl.Datetime))


def _lines(frame: pl.DataFrame, separator: str, *, guard: bool) -> bytes:
    """Rows of text. To scan the joined text for special characters is faster than each cell."""
    frame = _with_text_dates(frame)
    text = _joined(frame, separator)
    if _is_plain(text, frame, separator.encode()):
        return text
    for place, column in enumerate(frame.get_columns()):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            cells = column.cast(pl.String)
            cells = _with_quotes(guarded(cells) if guard else cells, separator, is_first=place == 0)
            frame = frame.with_columns(cells)
    return _joined(frame, separator)


def _joined(frame: pl.DataFrame, separator: str) -> bytes:
    text = io.BytesIO()
    empty = '""' if separator == SPACES else ""
    frame.write_csv(
        text, include_header=False, separator=separator, quote_style="never", null_value=empty
    )
    return text.getvalue()


def _is_plain(text: bytes, frame: pl.DataFrame, separator: bytes) -> bool:
    """Whether it is sure that no cell needs quotes or an apostrophe."""
    if any(mark in text for mark in _MARKS.replace(separator, b"")):
        return False
    letters = np.frombuffer(text, np.uint8)
    ends_cell = (letters == ord(separator)) | (letters == ord("\n"))
    if np.count_nonzero(ends_cell) != frame.height * frame.width:
        return False
    if b"-" not in text:
        return True
    return not text.startswith(b"-") and not (ends_cell[:-1] & (letters[1:] == ord("-"))).any()


def _with_quotes(cells: pl.Series, separator: str, *, is_first: bool) -> pl.Series:
    """Quotes also protect outer spaces, and a first cell that would start a comment."""
    pattern = rf'["\r\n{separator}]|^[ \t]|[ \t]$' + r"|\t" * (separator == SPACES)
    risky = cells.str.contains(pattern + "|^[#%]" * is_first).fill_null(False)
    if not risky.any():
        return cells
    return ('"' + cells.str.replace_all('"', '""') + '"').zip_with(risky, cells).alias(cells.name)
