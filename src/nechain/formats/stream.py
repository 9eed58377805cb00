"""A table read in batches, from a pipe or a large file. Any fault in it is an error.

The first rows settle the layout, and the rest are read with it. `live.rows` reads in the same way,
but skips bad rows. `steps` cuts the batches anew, into whole steps.
"""

import codecs
import io
import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import cast

import msgspec
import numpy as np
import polars as pl

from nechain.formats import files, limits, registry, unpacking
from nechain.formats.columns.guessing import AmbiguousColumnsError
from nechain.formats.options import ReadOptions
from nechain.formats.source import RowPlaces
from nechain.formats.tables.delimited import Cells, parse_cells
from nechain.formats.tables.dialect import Dialect, find_dialect
from nechain.formats.tables.direction import SeenPairs, are_undirected
from nechain.formats.tables.json_rows import is_json, json_cells
from nechain.formats.tables.layout import Layout
from nechain.formats.tables.parsing import table_of
from nechain.formats.tables.table import Table
from nechain.support.errors import InputError

BATCH_BYTES = 4 * 2**20
_ROWS_TO_SETTLE, _ROWS_TO_SHOW_POOLS = 100, 10
_WHOLE_ROWS = re.compile(rb'(?:(?:(?<![^\s,;|])"(?:[^"]++|"")*+"|(?<=[^\s,;|])"|[^"\n]++)*+\n)*+')


class StreamLayout(msgspec.Struct, frozen=True):
    """How a stream's first rows were read, and so how the rest are. JSON has no dialect."""

    layout: Layout
    dialect: Dialect | None
    columns: tuple[str, ...]

    @classmethod
    def of(cls, table: Table) -> StreamLayout:
        """How a table was read."""
        return cls(table.layout, table.dialect, tuple(table.frame.columns))

    def later_table(
        self, piece: bytes, rows: RowPlaces, *, typed: bool = False
    ) -> tuple[Table, int]:
        """The table of some more whole rows, and the number of the row after them."""
        text = files.checked_text(rows.name, piece, rows.first)
        if self.dialect is None:
            cells = _like(json_cells(text, rows), self.columns)
        else:
            cells = parse_cells(text, self.dialect, rows, typed=typed)
        return table_of(cells, self.dialect, ReadOptions(), self.layout), cells.next_row


def is_delimited(path: str | os.PathLike[str]) -> bool:
    """Whether a path, or "-", is one table of delimited text. Nothing of a pipe is consumed."""
    if path != files.STANDARD_STREAM and not Path(path).is_file():
        return False
    with files.open_bytes(path) as raw:
        head = files.opening_bytes(raw)
    file = files.File("", PurePosixPath(Path(path).name), head.removeprefix(codecs.BOM_UTF8))
    return bool(head) and registry.detect(file) is registry.DELIMITED and files.is_text(head)


def read_batches(
    path: str | os.PathLike[str],
    options: ReadOptions,
    *,
    batch_bytes: int = BATCH_BYTES,
    wait: bool = False,
    typed: bool = False,
) -> Iterator[Table]:
    """Delimited text or JSON Lines, perhaps compressed, as tables with the first one's layout.

    From a pipe each table holds the rows that have arrived, unless `wait` says to fill it first.
    Times that began as whole numbers or as dates may be decimals or datetimes in a later table, and
    a later table may hold comments but no rows. With `typed`, its cells may be integers, not text.

    If the contacts must show their own direction, a file is read ahead as far as that takes. A pipe
    is judged by its first rows, and refused if later rows overturn that.
    """
    read = partial(
        batches_as_first_read, path, options, batch_bytes=batch_bytes, wait=wait, typed=typed
    )
    batches = read()
    first = next(batches)
    batches = chain([first], batches)
    if not first.infers_direction:
        yield from batches
    elif path != files.STANDARD_STREAM and Path(path).is_file():
        directed = not are_undirected(t.events() for t in read() if not t.frame.is_empty())
        for table in batches:
            yield (
                table if table.layout.directed == directed else table.with_layout(directed=directed)
            )
    else:
        yield from batches if first.layout.directed else _listed_one_way(batches)


def _listed_one_way(batches: Iterator[Table]) -> Iterator[Table]:
    seen = SeenPairs()
    for table in batches:
        if not table.frame.is_empty() and not seen.are_one_way_with(table.events()):
            raise InputError(
                f"{table.name}: its first rows looked undirected, but later ones list a pair both "
                "ways; give --directed or --undirected"
            )
        yield table


def batches_as_first_read(
    path: str | os.PathLike[str],
    options: ReadOptions,
    *,
    batch_bytes: int,
    wait: bool = False,
    typed: bool = False,
) -> Iterator[Table]:
    """The tables of `read_batches`, with the direction that the first one shows by itself."""
    name = files.display_name(path)
    pieces = _pieces(path, name, batch_bytes, wait)
    first, row = first_table(name, pieces, options)
    yield first
    reading = StreamLayout.of(first)
    for piece in pieces:
        table, row = reading.later_table(piece, RowPlaces(name, row), typed=typed)
        if table.comments or not table.frame.is_empty():
            yield table


def first_table(name: str, pieces: Iterator[bytes], options: ReadOptions) -> tuple[Table, int]:
    """The first rows that settle a layout, and the number of the row after them, or else 0."""
    opening = b""
    for piece in pieces:
        opening += piece
        cells, dialect = _opening_cells(name, opening)
        if _awaits_rows(cells) or _is_too_short_to_guess(cells, dialect, options):
            continue
        try:
            return table_of(cells, dialect, options), cells.next_row
        except AmbiguousColumnsError:
            if len(cells.frame) >= _ROWS_TO_SETTLE:
                raise
    return table_of(*_opening_cells(name, opening), options), 0


def _awaits_rows(cells: Cells) -> bool:
    """Whether all that has come may be a title or a header: no row holds a digit."""
    if len(cells.frame) >= _ROWS_TO_SETTLE:
        return False
    texts = (column.cast(pl.String) for column in cells.frame)
    return cells.frame.width < 2 or not any(t.str.contains(r"^\W*\d").any() for t in texts)


def _is_too_short_to_guess(cells: Cells, dialect: Dialect | None, options: ReadOptions) -> bool:
    """Whether only a few rows of small numbers have come, whose reading later rows may overturn."""
    if dialect is None or dialect.names or dialect.preamble or options.columns is not None:
        return False
    return len(cells.frame) < _ROWS_TO_SHOW_POOLS and all(
        column.str.contains(r"^\d{1,8}$").all() for column in cells.frame
    )


def _opening_cells(name: str, data: bytes) -> tuple[Cells, Dialect | None]:
    text = files.checked_text(name, data)
    if is_json(text):
        return json_cells(text, RowPlaces(name)), None
    dialect, offset, row = find_dialect(name, text)
    return parse_cells(text[offset:], dialect, RowPlaces(name, row)), dialect


def _like(cells: Cells, columns: tuple[str, ...]) -> Cells:
    """JSON rows may leave out keys that the first rows had."""
    absent = [name for name in columns if name not in cells.frame.columns]
    if cells.frame.is_empty():
        return cells._replace(frame=pl.DataFrame(schema=dict.fromkeys(columns, pl.String)))
    return cells._replace(frame=cells.frame.with_columns(pl.lit(None).alias(n) for n in absent))


def _pieces(path: str | os.PathLike[str], name: str, size: int, wait: bool) -> Iterator[bytes]:
    """Runs of whole rows."""
    with files.open_bytes(path) as raw, unpacking.reporting_damage(name):
        buffered = raw if hasattr(raw, "peek") else io.BufferedReader(raw)
        stream = cast("io.BufferedReader", unpacking.decompressed(buffered, buffered.peek(1)))
        take = stream.read if wait or raw.seekable() else stream.read1
        rest = b""
        row = 1
        while chunk := take(size):
            data = rest + chunk
            if data.find(b"\n") > limits.LINE_BYTES:
                raise unpacking.line_too_long(name, row)
            whole = _WHOLE_ROWS.match(data) if b'"' in data else None
            end = whole.end() if whole else data.rfind(b"\n") + 1
            rest = data[end:]
            row += int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord("\n")))
            if len(rest) > limits.LINE_BYTES:
                if b"\n" in rest:
                    raise InputError(f"{name}, row {row}: a quote is never closed")
                raise unpacking.line_too_long(name, row)
            if end:
                yield data[:end]
        if rest:
            yield rest
