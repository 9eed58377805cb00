"""A live table, one row a line, in which a bad line spoils nothing but itself."""

import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from nechain.formats import limits, unpacking
from nechain.formats.options import ReadOptions
from nechain.formats.source import Rows
from nechain.formats.tables.batches import Reading, first_table
from nechain.formats.tables.table import joined_events
from nechain.support.errors import InputError, NechainError

# Rows as `Table.events` gives them, or the error about one line.
type Parsed = pl.DataFrame | NechainError

_MOST_OPENING_LINES = 200
_MOST_BAD_FIRST_ROWS = 3
_NUMBER = re.compile(rb"\b\d")
_SEPARATOR = re.compile(rb"[,;|\s]+")


class LineReader:
    """Takes bytes as they come. `earlier` is used if they go on from a stream without a header."""

    def __init__(self, name: str, options: ReadOptions, earlier: Reading | None = None) -> None:
        self._name, self._options, self._earlier = name, options, earlier
        self.reading: Reading | None = None
        self._rest, self._is_skipping = b"", False
        # The lines not yet parsed, and the number of the first.
        self._lines: list[bytes] = []
        self._row = 1
        self._sample: list[pl.DataFrame] = []

    def feed(self, data: bytes) -> Iterator[Parsed]:
        """Parse the lines that are now whole. No data means the end of the stream."""
        *lines, self._rest = (self._rest + (data or b"\n")).split(b"\n")
        if lines and self._is_skipping:
            lines[0], self._is_skipping = b"", False
        self._lines += lines
        if self.reading is None:
            self._settle(has_ended=not data)
        if self.reading is not None:
            lines, row = self._lines, self._row
            self._lines, self._row = [], row + len(lines)
            yield from self._parse(self.reading, lines, row)
        if len(self._rest) > limits.LINE_BYTES:
            if not self._is_skipping:
                yield unpacking.line_too_long(self._name, self._row + len(self._lines))
            self._rest, self._is_skipping = b"", True

    def _settle(self, *, has_ended: bool) -> None:
        lines = self._lines[:_MOST_OPENING_LINES]
        if not any(line.strip() for line in lines):
            return
        if self._earlier is not None and _NUMBER.search(lines[0]):
            self.reading = self._earlier
            return
        is_last_chance = has_ended or len(lines) == _MOST_OPENING_LINES
        for opening in _openings(lines):
            with suppress(NechainError):
                self._settle_on(opening, is_last_chance)
                return
        widths = [len(_SEPARATOR.split(line.strip())) for line in lines if line.strip()]
        if widths[0] != widths[-1]:
            with suppress(NechainError):
                # The first line is no header but a bad row, and is then reported as one.
                self._settle_on(lines[1:], is_last_chance, header_lines=0)
                return
        # A header alone is a stream in which nothing has happened.
        if is_last_chance and (len(widths) > 1 or _NUMBER.search(lines[0])):
            self._settle_on(lines, True)

    def _settle_on(
        self, lines: list[bytes], is_last_chance: bool, header_lines: int | None = None
    ) -> None:
        table, is_sure = first_table(self._name, iter([b"\n".join([*lines, b""])]), self._options)
        if is_sure or is_last_chance:
            self._sample = [table.events()[:1]]
            self.reading = Reading.of(table)
            self._row = table.rows.first if header_lines is None else header_lines + 1
            del self._lines[: self._row - 1]

    def _parse(self, reading: Reading, lines: list[bytes], row: int) -> Iterator[Parsed]:
        """Halve the lines until each bad one stands alone."""
        if not any(line.strip() for line in lines):
            return
        try:
            events = self._events(reading, lines, row)
        except NechainError as error:
            if len(lines) == 1:
                yield error
            else:
                half = len(lines) // 2
                yield from self._parse(reading, lines[:half], row)
                yield from self._parse(reading, lines[half:], row + half)
        else:
            if events is not None:
                yield events

    def _events(self, reading: Reading, lines: list[bytes], row: int) -> pl.DataFrame | None:
        piece = b"\n".join([*lines, b""])
        table, _ = reading.later_table(piece, Rows(self._name, row))
        if table.frame.is_empty():
            return None
        if (
            b'"' in piece
            and reading.dialect is not None
            and any(column.str.contains("\n").any() for column in table.frame)
        ):
            raise InputError(f"{self._name}, row {row}: a quote is never closed")
        events = table.events()
        # This refuses a time that cannot be compared with the first.
        joined_events([*self._sample, events[:1]], f"{self._name}, row {row}")
        return events


def _openings(lines: list[bytes]) -> Iterator[list[bytes]]:
    """Ever shorter beginnings, and then the same without the first rows, in case those are bad."""
    for skipped in range(_MOST_BAD_FIRST_ROWS + 1):
        rest = lines[1 + skipped :]
        for halvings in range(max(len(rest).bit_length(), skipped == 0)):
            yield [lines[0], *rest[: len(rest) >> halvings]]
