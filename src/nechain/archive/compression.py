"""`compress` and `compress_file`: from any source to an archive."""

import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from nechain.archive import streaming
from nechain.archive.blocks.block import Section
from nechain.archive.blocks.codecs import Model
from nechain.archive.blocks.sections import own_steps
from nechain.archive.container import Record, Tag, write_records
from nechain.archive.decompression import refuse_same_file
from nechain.archive.header import Header, StoredOptions
from nechain.archive.segments import BLOCK_EVENTS, CompressionSettings, Segment, encode_segments
from nechain.archive.sources import history_beside, kept, kept_table, parsed, reshapes
from nechain.archive.tables.rows import TableRows
from nechain.formats import files
from nechain.formats.options import ReadOptions
from nechain.formats.reading import split_options
from nechain.formats.steps import OutOfOrderError
from nechain.formats.tables.writing import output as open_output
from nechain.history.shaping import Shaping
from nechain.support.wording import counted


@dataclass
class Compressed:
    """What was stored. `keeps_table` says whether the table was, besides the history."""

    events: int = 0
    bytes: int = 0
    blocks: int = 0
    keeps_table: bool = False
    appended: bool = False
    notes: list[str] = field(default_factory=list, repr=False)

    @property
    def bits_per_event(self) -> float | None:
        """The whole file's bits over its events, if it has any and all are counted."""
        return 8 * self.bytes / self.events if self.events and not self.appended else None

    def to_dict(self) -> dict[str, object]:
        """The figures, for JSON."""
        names = ("events", "bytes", "bits_per_event", "blocks", "keeps_table")
        return {name: getattr(self, name) for name in names}

    def write(self, records: Iterable[Record], stream: BinaryIO) -> None:
        """Write an archive, counting its blocks and bytes."""

        def count_block(record: Record) -> Record:
            self.blocks += record.tag == Tag.BLOCK
            return record

        self.bytes = write_records(map(count_block, records), stream)

    def __str__(self) -> str:
        if self.appended:
            return f"{counted(self.events, 'more event')}, making {counted(self.bytes, 'byte')}"
        rate = f" ({self.bits_per_event:.2f} bits per event)" if self.events else ""
        return f"{counted(self.events, 'event')} in {counted(self.bytes, 'byte')}{rate}"


def compress(
    source: Any,
    *,
    model: Model | None = None,
    fast: bool = False,
    topology_only: bool = False,
    verify: bool = True,
    block_events: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> bytes:
    """The .nec archive of a history, or of anything that `read` takes, with `read`'s options.

    A table is kept with every row, column and value, and a history with its attributes, weights
    and types. Any other data is an error, unless `topology_only` says to keep just the events.

    model: an `Adaptive` or a chain. By default a simulated history is coded under its own chain,
        and any other under `Adaptive()`.
    fast: use a simpler model, which is much faster and compresses less.
    verify: decode each block again before accepting it.
    block_events: the least events in a block. Blocks are coded in parallel, on `executor`.
    """
    settings = CompressionSettings(model, fast, topology_only, verify, block_events, executor)
    buffers: list[io.BytesIO] = []

    def fresh_buffer() -> AbstractContextManager[BinaryIO]:
        buffers[:] = [io.BytesIO()]
        return nullcontext(buffers[0])

    _store(source, fresh_buffer, *split_options(**options), settings)
    return buffers[0].getvalue()


def compress_file(
    source: Any, output: str | os.PathLike[str], *, overwrite: bool = False, **options: Any
) -> Compressed:
    """Like `compress`, to a file that appears whole or not at all, or for "-" to standard output.

    A large text table in time order is read a block at a time, so it need not fit in memory.
    """
    settings, options = CompressionSettings.split(options)
    return store(source, output, *split_options(**options), settings, overwrite=overwrite)


def store(
    source: Any,
    output: str | os.PathLike[str],
    options: ReadOptions,
    shaping: Shaping,
    settings: CompressionSettings,
    *,
    overwrite: bool,
) -> Compressed:
    """Compress a source to a path."""
    refuse_same_file(source, output)
    opener = partial(open_output, output, overwrite=overwrite)
    return _store(source, opener, options, shaping, settings, output != files.STANDARD_STREAM)


def _store(
    source: Any,
    opener: Callable[[], AbstractContextManager[BinaryIO]],
    options: ReadOptions,
    shaping: Shaping,
    settings: CompressionSettings,
    can_restart: bool = True,
) -> Compressed:
    options = settings.reading(options)
    if streaming.may_stream(source, options) and not reshapes(shaping):
        try:
            with opener() as stream:
                return _store_batches(source, stream, options, shaping, settings)
        except OutOfOrderError:
            if source == files.STANDARD_STREAM or not can_restart:
                raise
    with opener() as stream:
        return _store_whole(source, stream, options, shaping, settings)


def _store_whole(
    source: Any,
    stream: BinaryIO,
    options: ReadOptions,
    shaping: Shaping,
    settings: CompressionSettings,
) -> Compressed:
    source = parsed(source, options)
    history, table = kept(source, options, shaping)
    header = Header.of(history, table, StoredOptions.of(source, options)).with_stated(options)
    del source  # Columns that are not kept need not stay in memory.
    if history.events >= 2 * (settings.block_events or BLOCK_EVENTS):
        header = header.with_interval(history)
    segment = Segment(Section(history), None if table is None else TableRows.of(table))
    result = Compressed(history.events, keeps_table=table is not None, notes=[*history.notes])
    records = encode_segments(header, [segment], settings, history.events)
    result.write(chain([header.to_record()], records), stream)
    return result


def _store_batches(
    source: Any,
    stream: BinaryIO,
    options: ReadOptions,
    shaping: Shaping,
    settings: CompressionSettings,
) -> Compressed:
    rows, topology_only = settings.block_events or BLOCK_EVENTS, settings.topology_only
    opening, later = streaming.opening_rows(source, options, rows)
    if later is None:
        return _store_whole(opening, stream, options, shaping, settings)
    sample = shaping.apply(history_beside(streaming.first_row(opening)))
    table = kept_table(opening, topology_only=topology_only)
    header = Header.of(sample, table, StoredOptions.of(opening, options)).with_stated(options)
    result = Compressed(keeps_table=table is not None, notes=[sample.notes[0]])
    segments = streaming.stream_segments(
        sample, chain(iter([opening]), later), block_rows=rows, topology_only=topology_only
    )
    del opening, table  # Else the first rows would stay in memory to the end.
    records = encode_segments(header, map(partial(_counted, result), segments), settings)
    result.write(chain([header.to_record()], records), stream)
    return result


def _counted(result: Compressed, segment: Segment) -> Segment:
    history = own_steps(segment.section)
    result.events += history.events
    result.notes += [f"up to {history.format_time(history.end)}: {note}" for note in history.notes]
    return segment
