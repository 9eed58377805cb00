"""A table in time order as segments, so that only a few blocks of it are ever in memory."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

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
from nechain.formats.steps import whole_steps
from nechain.formats.stream import is_delimited, read_batches
from nechain.formats.tables.table import Table
from nechain.history.history import History

BATCH_BYTES = 4 << 20
# A smaller file is read whole, which is faster and lets the reader guess from all its rows.
LARGE_FILE_BYTES = 256 << 20
_USUAL_COMPRESSION = 8


def may_stream(source: Any, options: ReadOptions) -> bool:
    """Whether a source is standard input or a large file, and holds one table of text."""
    needs_whole = options.needs_whole_table or options.node_attributes is not None
    if not isinstance(source, str | os.PathLike) or needs_whole:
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
    sample: History, batches: Iterator[Table], *, block_rows: int, topology_only: bool
) -> Iterator[Segment]:
    """A segment for each run of whole steps, each opening with the graph that the last one left."""
    first, before = next(batches), no_steps(sample)
    name, strict = first.name, first.layout.strict
    tables = chain(iter([first]), batches)
    del first  # Else the first rows would stay in memory to the end.

    def least_rows() -> int:
        return int(max(block_rows, RESTATING_SHARE * before.events))

    for rows in whole_steps(name, map(TableRows.of, tables), least_rows):
        with naming(name):
            history = extended(before, rows.meanings, strict=strict)
        section = Section(history, len(before.times) > 0)
        if has_state(history):
            before = final_state(history)
        yield Segment(section, None if topology_only else rows)


def _is_streamable(table: Table) -> bool:
    layout = table.layout
    is_plain = layout.kind in ("contacts", "events") and layout.is_row_for_row
    return is_plain and table.dialect is not None and table.timed().is_sorted()
