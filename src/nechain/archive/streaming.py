"""A table in time order as segments, so that only a few blocks of it are ever in memory."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from nechain.archive.blocks import Section
from nechain.archive.sections import RESTATING_SHARE, extended, final_state, has_state, no_steps
from nechain.archive.segments import Segment
from nechain.archive.sources import kept_table
from nechain.archive.tables.given import TableRows, joined_tables
from nechain.formats import files
from nechain.formats.batches import is_delimited, read_batches
from nechain.formats.options import ReadOptions
from nechain.formats.source import naming
from nechain.formats.table import Table
from nechain.history.history import History
from nechain.support.errors import InputError

BATCH_BYTES = 8 << 20
# A smaller file is read whole, which is faster and sees all its rows before judging any.
LARGE_FILE_BYTES = 256 << 20
_USUAL_COMPRESSION = 8


class OutOfOrderError(InputError):
    """Rows that go back in time, after earlier blocks have been written."""


def may_stream(source: Any, options: ReadOptions) -> bool:
    """Whether a source is standard input or a large file, and holds one table of text."""
    if not isinstance(source, str | os.PathLike) or options.node_table is not None:
        return False
    if source != files.STANDARD_STREAM:
        factor = _USUAL_COMPRESSION if Path(source).suffix.lower() in files.CODECS else 1
        if not Path(source).is_file() or factor * Path(source).stat().st_size < LARGE_FILE_BYTES:
            return False
    return is_delimited(source)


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
    """A table's first row, whose history shows what sort the whole table's is."""
    layout = msgspec.structs.replace(table.layout, strict=False)
    return Table(table.name, table.frame[:1], layout, table.dialect)


def stream_segments(
    sample: History, batches: Iterable[Table], *, block_rows: int, topology_only: bool
) -> Iterator[Segment]:
    """A segment for each run of whole steps, each opening with the graph that the last one left."""
    before, name, strict = no_steps(sample), "", False
    held: list[TableRows] = []
    count = 0
    for batch in chain(batches, [None]):
        if batch is not None:
            name, strict = batch.name, batch.layout.strict
            kept_table(batch, topology_only=topology_only)
            held.append(TableRows.of(batch))
            count += len(batch.frame)
            if count < max(block_rows, RESTATING_SHARE * before.events):
                continue
        rows = _in_order(name, held)
        times = rows.meanings["time"]
        # The last step may go on in the next batch.
        whole = len(times) if batch is None else int(times.search_sorted(times[-1:], "left")[0])
        held, count = [rows.between(whole, None)], len(times) - whole
        if whole:
            with naming(name):
                history = extended(before, rows.meanings[:whole], strict=strict)
            section = Section(history, len(before.times) > 0)
            before = final_state(history) if has_state(history) else before
            yield Segment(
                section,
                None if topology_only else rows.between(0, None if batch is None else whole),
            )


def _is_streamable(table: Table) -> bool:
    layout = table.layout
    is_plain = layout.kind in ("contacts", "events") and layout.min_weight is None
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
