"""A table in time order as segments, so that only a few blocks of it are ever in memory."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from nechain.archive.blocks.block import Section
from nechain.archive.blocks.sections import (
    RESTATING_SHARE,
    extended,
    final_state,
    has_state,
    no_steps,
)
from nechain.archive.reading import is_archive
from nechain.archive.segments import Segment
from nechain.archive.tables.rows import TableRows, joined_tables
from nechain.formats import files, unpacking
from nechain.formats.options import ReadOptions
from nechain.formats.source import naming
from nechain.formats.stream import is_delimited, read_batches
from nechain.formats.tables.table import Table
from nechain.history.history import History
from nechain.support.errors import InputError

BATCH_BYTES = 4 << 20
# A smaller file is read whole, which is faster and lets the reader guess from all its rows.
LARGE_FILE_BYTES = 256 << 20
_USUAL_COMPRESSION = 8


class OutOfOrderError(InputError):
    """Rows that go back in time, after earlier blocks have been written."""


def may_stream(source: Any, options: ReadOptions) -> bool:
    """Whether a source is standard input or a large file, and holds one table of text."""
    if not isinstance(source, str | os.PathLike) or options.node_table is not None:
        return False
    if source != files.STANDARD_STREAM:
        factor = _USUAL_COMPRESSION if Path(source).suffix.lower() in unpacking.CODECS else 1
        if not Path(source).is_file() or factor * Path(source).stat().st_size < LARGE_FILE_BYTES:
            return False
    return is_delimited(source) and not is_archive(source)


def opening_rows(
    source: Any, options: ReadOptions, rows: int
) -> tuple[Table, Iterator[Table] | None]:
    """The first rows of a source and the batches after them; or all of it, if it cannot stream."""
    batches = read_batches(source, options, batch_bytes=BATCH_BYTES, wait=True)
    held: list[Table] = []
    count = 0
    for batch in batches:
        held.append(batch)
        if count >= rows:
            opening = joined_tables(held)
            if _is_streamable(opening):
                return opening, batches
            break
        count += len(batch.frame)
    return joined_tables([*held, *batches]), None


def first_row(table: Table) -> Table:
    """A table's first row, whose history has the kind, direction and time type of the whole."""
    layout = msgspec.structs.replace(table.layout, strict=False)
    return Table(table.name, table.frame[:1], layout, table.dialect)


def stream_segments(
    sample: History, batches: Iterable[Table], *, block_rows: int, topology_only: bool
) -> Iterator[Segment]:
    """A segment for each run of whole steps, each opening with the graph that the last one left."""
    pending = _PendingRows(no_steps(sample), topology_only)
    for batch in batches:
        pending.add(batch)
        if pending.fills(block_rows):
            yield pending.take(is_last=False)
    yield pending.take(is_last=True)


class _PendingRows:
    """The rows that are in no segment yet, and the graph before them."""

    def __init__(self, before: History, topology_only: bool) -> None:
        self._before, self._topology_only = before, topology_only
        self._held: list[TableRows] = []
        self._name, self._strict = "", False

    def add(self, batch: Table) -> None:
        self._name, self._strict = batch.name, batch.layout.strict
        self._held.append(TableRows.of(batch))

    def fills(self, block_rows: int) -> bool:
        """Whether the rows are enough for a block, and are more than one step."""
        filled = [rows.meanings for rows in self._held if len(rows.cells)]
        if sum(map(len, filled)) < max(block_rows, RESTATING_SHARE * self._before.events):
            return False
        ends = pl.concat([filled[0][:1], filled[-1][-1:]], how="vertical_relaxed")
        return ends["time"].n_unique() > 1

    def take(self, *, is_last: bool) -> Segment:
        """A segment of the rows, less a last step that may go on in the next batch."""
        rows = _in_order(self._name, self._held)
        times = rows.meanings["time"]
        stop = None if is_last else int(times.search_sorted(times[-1:], "left")[0])
        self._held = [rows.between(stop or 0, None)]
        with naming(self._name):
            history = extended(self._before, rows.meanings[:stop], strict=self._strict)
        section = Section(history, len(self._before.times) > 0)
        if has_state(history):
            self._before = final_state(history)
        return Segment(section, None if self._topology_only else rows.between(0, stop))


def _is_streamable(table: Table) -> bool:
    layout = table.layout
    is_plain = layout.kind in ("contacts", "events") and layout.is_row_for_row
    return is_plain and table.dialect is not None and table.timed().is_sorted()


def _in_order(name: str, held: list[TableRows]) -> TableRows:
    rows = TableRows.joined(held)
    times = rows.meanings["time"]
    if (falls := times < times.shift()).any():
        row = rows.meanings["row"][falls.arg_true()[0]]
        raise OutOfOrderError(
            f"{name}, row {row}: its time is before that of the row above; a long stream must be "
            "in time order, so sort it, or compress it from a file to a file"
        )
    return rows
