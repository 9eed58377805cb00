"""The rows of a live table, in which a bad row spoils nothing but itself."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from nechain.formats import files, limits, unpacking
from nechain.formats.live.filters import Condition, check_columns, events_where
from nechain.formats.live.inputs import TOP, Position
from nechain.formats.options import ReadOptions
from nechain.formats.source import RowPlaces
from nechain.formats.steps import concatenated
from nechain.formats.stream import StreamLayout, first_table
from nechain.formats.tables.dialect import Dialect, find_dialect, has_cells_of_row, header_row
from nechain.formats.tables.direction import are_undirected
from nechain.formats.tables.json_rows import is_json
from nechain.formats.tables.known_layouts import ZEEK_OPENING
from nechain.formats.tables.table import Table, joined_events
from nechain.support.errors import NechainError

# Rows as `Table.events` gives them, the error about one row, or a note on how they are read.
type Parsed = pl.DataFrame | NechainError | str

_MOST_OPENING_LINES = 200
_MOST_BAD_FIRST_ROWS = 3
_MOST_LINES_IN_A_ROW = 200
_NUMBER = re.compile(rb"\b\d")
_SEPARATOR = re.compile(rb"[,;|\s]+")
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*([^\n]*)")
# A quote opens a cell only at the cell's start, and closes it only at the cell's end.
_ROW = rb'(?:(?<![^\s,;|])"(?:[^"%b]++|"")*+"(?=[\s,;|])|(?<=[^\s,;|])"|[^"\n]++)*+\n'
_ROWS_OF_ONE_LINE = re.compile(rb"(?:%b)*+" % (_ROW % rb"\n"))
_ROW_OF_SEVERAL_LINES = re.compile(_ROW % b"")


class _Opening(NamedTuple):
    """A table of first lines, whether more lines could change its layout, and those lines."""

    table: Table
    is_sure: bool
    lines: list[bytes]


class RowReader:
    """Parses one input as its bytes come. Its header may come again, or change.

    `earlier` is the reading of the input that this one goes on from, and `start` is where in this
    input the bytes begin. `position` is the place after the rows that have been given, and
    `reached` is that before the `unread` bytes. `directed` holds for contacts that do not say.
    """

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        conditions: Sequence[Condition] = (),
        earlier: StreamLayout | None = None,
        start: Position | None = None,
        directed: bool | None = None,
    ) -> None:
        self._directed = directed
        self._name, self._options, self._conditions = name, options, conditions
        self.reading, self._earlier, self.position = earlier, earlier, start
        self.reached = start or TOP
        # The bytes that have come, of which the first `_used` have been read.
        self._data, self._used = b"", 0
        self._is_skipping, self._is_at_the_top = False, start is None
        self._ends_lines_in_returns = False
        self._sample: list[pl.DataFrame] = []

    @property
    def unread(self) -> bytes:
        """The bytes of the rows that are not whole yet."""
        return self._data[self._used :]

    def feed(self, data: bytes, *, has_ended: bool = False) -> Iterator[Parsed]:
        """Parse the rows that are now whole. If the input `has_ended`, its layout is settled."""
        self._data, self._used = self.unread + data, 0
        if self._is_at_the_top and re.match(rb"[^\r\n]*\r[^\r\n]", self._data):
            self._ends_lines_in_returns = True
        if self._ends_lines_in_returns:
            self._data = self._data.replace(b"\r", b"\n")
        while True:
            if self.reading is None:
                yield from self._settle(has_ended)
            if self.reading is None:
                break
            yield from self._rows(self.reading, has_ended)
            if self.reading is not None:
                break
        if len(self._data) - max(self._data.rfind(b"\n"), self._used) > limits.LINE_BYTES:
            if not self._is_skipping:
                yield unpacking.line_too_long(
                    self._name, self.reached.row + self.unread.count(b"\n")
                )
            self._use(len(self._data), self.unread.count(b"\n"))
            self._is_skipping = True

    def _use(self, stop: int, rows: int) -> None:
        self.reached = self.reached.after(self._data[self._used : stop], rows)
        self._used = stop

    def _rows(self, reading: StreamLayout, has_ended: bool) -> Iterator[Parsed]:
        """Read up to the last whole row, or up to another header, which unsets `reading`.

        After a failure, half as many bytes are tried, until the bad row stands alone.
        """
        parts, size = [pl.DataFrame()], len(self._data)
        if self._is_skipping and (stop := self._data.find(b"\n", self._used) + 1):
            self._use(stop, 1)
            self._is_skipping = False
        position = self.position
        while not self._is_skipping:
            stop = self._end_of_run(reading, size, has_ended)
            if stop == self._used:
                break
            if self._begins_anew(reading):
                self.reading = None
                break
            run = self._data[self._used : stop]
            try:
                events, rows = self._events(reading, run)
            except NechainError as error:
                if self._end_of_run(reading, 1, has_ended) < stop:
                    size = len(run) // 2
                    continue
                events, rows = pl.DataFrame(), 1
                if not _is_heading_of(run, reading.dialect):
                    if _is_another_header(run, reading):
                        self.reading = None
                        break
                    yield error
            parts.append(events)
            self._use(stop, rows)
            size = 2 * max(size, len(run))
            if len(events) or position is not None:
                position = self.reached
        if position != self.position:
            # The rows above another header go with the reading that they had.
            self._earlier, self.position = reading, position
            changed, self.reading = self.reading, reading
            yield concatenated(*parts)
            self.reading = changed

    def _end_of_run(self, reading: StreamLayout, size: int, has_ended: bool) -> int:
        """The end of the next whole rows: of about `size` bytes, and at least of one row."""
        data, start = self._data, self._used
        line_end = data.find(b"\n", start) + 1
        if not line_end:
            return start
        stop = max(data.rfind(b"\n", start, start + size) + 1, line_end)
        if reading.dialect is None:
            return stop
        if reading.dialect.preamble:
            stop = data.find(b"\n" + ZEEK_OPENING, start, stop) + 1 or stop
        if data.find(b'"', start, stop) < 0:
            return stop
        end = start
        while (plain := _ROWS_OF_ONE_LINE.match(data, end, stop)) and (end := plain.end()) < stop:
            row_end = self._end_of_open_row(end, reading.dialect, has_ended)
            if row_end is None:
                return line_end if end == start else end
            if row_end == end or (row_end > stop and end > start):
                break
            if (end := row_end) >= stop:
                break
        return end

    def _end_of_open_row(self, start: int, dialect: Dialect, has_ended: bool) -> int | None:
        """Where a row ends whose first line leaves a quote open; `start` if more lines must come.

        None if the quote is a stray one: the lines below are rows themselves, or never close it.
        """
        closed = _ROW_OF_SEVERAL_LINES.match(self._data, start)
        text = self._data[start : closed.end() if closed else start + limits.LINE_BYTES]
        first, *later, rest = text.split(b"\n", _MOST_LINES_IN_A_ROW + 1)
        inside = (line.decode(errors="replace") for line in later[: -1 if closed else None])
        if any(has_cells_of_row(line, dialect) for line in inside if line.strip()):
            return None
        if closed:
            return closed.end()
        is_hopeless = b"\n" in rest or len(text) == limits.LINE_BYTES or first.startswith(b"#")
        return None if has_ended or is_hopeless else start

    def _begins_anew(self, reading: StreamLayout) -> bool:
        """Whether the next line opens a table that may be laid out otherwise."""
        is_at_the_top, self._is_at_the_top = self._is_at_the_top, False
        found = _FIRST_LINE.match(self._data, self._used)
        line = found[1] if found else b""
        if line.startswith(ZEEK_OPENING):
            return True
        if not is_at_the_top:
            return False
        if _is_heading_of(line, reading.dialect):
            below = self.unread.split(b"\n", _MOST_OPENING_LINES)[1:-1]
            return bool(below) and not any(self._can_read(reading, row) for row in below)
        is_other_format = is_json(line) != (reading.dialect is None)
        return is_other_format or not (is_json(line) or _NUMBER.search(line))

    def _can_read(self, reading: StreamLayout, line: bytes) -> bool:
        with suppress(NechainError):
            self._events(reading, line + b"\n")
            return True
        return False

    def _events(self, reading: StreamLayout, run: bytes) -> tuple[pl.DataFrame, int]:
        """The events of some whole rows, and the number of those rows."""
        table, next_row = reading.later_table(run, RowPlaces(self._name, self.reached.row))
        events = pl.DataFrame() if table.frame.is_empty() else events_where(table, self._conditions)
        if not events.is_empty():
            # This refuses a time that cannot be compared with the first.
            self._sample = self._sample or [events[:1]]
            joined_events([*self._sample, events[:1]], f"{self._name}, row {self.reached.row}")
        return events, next_row - self.reached.row

    def _settle(self, has_ended: bool) -> Iterator[str]:
        """Find the layout of the rows below, if enough of them have come."""
        *lines, _ = self.unread.split(b"\n", _MOST_OPENING_LINES)
        is_last_chance = has_ended or len(lines) == _MOST_OPENING_LINES
        if any(map(_is_filled, lines)) and (found := self._opening(lines, is_last_chance)):
            table, is_sure, heading = found
            if is_sure or is_last_chance:
                yield from self._adopt(table, heading)

    def _opening(self, lines: list[bytes], is_last_chance: bool) -> _Opening | None:
        """The table of some first lines that can be read."""
        for opening in _openings(lines):
            with suppress(NechainError):
                return _Opening(*self._first_table(opening), opening)
        filled = list(filter(_is_filled, lines))
        widths = [len(_SEPARATOR.split(line.strip())) for line in filled]
        if widths[0] != widths[-1]:
            with suppress(NechainError):
                # The first line is no header but a bad row, and is then reported as one.
                return _Opening(*self._first_table(lines[1:]), [])
        # A header alone is a stream in which nothing has happened.
        if is_last_chance and (len(filled) > 1 or _NUMBER.search(filled[0])):
            return _Opening(*self._first_table(lines), lines)
        return None

    def _first_table(self, lines: list[bytes]) -> tuple[Table, bool]:
        table, next_row = first_table(self._name, iter([_joined(lines)]), self._options)
        events_where(table, self._conditions)  # A bad row among them may have misled the guess.
        return table, next_row > 0

    def _adopt(self, table: Table, opening: list[bytes]) -> Iterator[str]:
        """Read on as this table was read, from below the heading in its `opening` lines."""
        check_columns(table, self._conditions)
        if table.dialect is not None and opening:
            text = _joined(opening)
            mark = len(text) - len(text.removeprefix(codecs.BOM_UTF8))
            start = find_dialect(self._name, files.checked_text(self._name, text))
            self._use(self._used + mark + start.offset, start.row - 1)
        self._is_at_the_top = False
        if table.infers_direction:
            self._directed = self._direction(table)
            table = table.with_layout(directed=self._directed)
        self.reading = StreamLayout.of(table)
        if self._earlier is None or self._earlier.layout != self.reading.layout:
            yield reading_note(table)

    def _direction(self, opening: Table) -> bool:
        """The one that is known already, or else the one that all the rows so far show."""
        if self._directed is not None:
            return self._directed
        ahead = RowReader(self._name, self._options, (), StreamLayout.of(opening), TOP)
        batches = [rows for rows in ahead.feed(self.unread) if isinstance(rows, pl.DataFrame)]
        batches = [rows for rows in batches if not rows.is_empty()]
        return not (batches and are_undirected(batches))


def reading_note(table: Table) -> str:
    """One line that says which columns were chosen."""
    direction = "undirected" if table.layout.directed is False else "directed"
    return f"reading {table.name} as {direction} {table.layout.kind}: {table.how()}"


def _is_filled(line: bytes) -> bool:
    return bool(line.strip()) and not line.startswith(b"#")


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


def _cells(line: bytes, dialect: Dialect) -> list[str]:
    text = " ".join(line.decode("utf-8-sig", "replace")[: csv.field_size_limit()].splitlines())
    cells = next(csv.reader([text], delimiter=dialect.separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_heading_of(line: bytes, dialect: Dialect | None) -> bool:
    """Whether a line repeats a table's header, or a title above that."""
    if dialect is None:
        return False
    is_title = line.decode("utf-8-sig", "replace").rstrip("\r\n") in dialect.preamble
    return is_title or _cells(line, dialect) == [name.strip() for name in dialect.names or ()]


def _is_another_header(line: bytes, reading: StreamLayout) -> bool:
    if reading.dialect is None or reading.dialect.names is None:
        return False
    cells = _cells(line, reading.dialect)
    return set(reading.layout.roles.columns().values()) <= set(cells) or header_row([cells]) == 0


def _openings(lines: list[bytes]) -> Iterator[list[bytes]]:
    """Ever shorter beginnings, and then the same without the first rows, in case those are bad."""
    top = next(place for place, line in enumerate(lines) if _is_filled(line)) + 1
    for skipped in range(_MOST_BAD_FIRST_ROWS + 1):
        rest = lines[top + skipped :]
        for halvings in range(max(len(rest).bit_length(), skipped == 0)):
            yield [*lines[:top], *rest[: len(rest) >> halvings]]
