"""`append`: add later events or snapshots to an archive.

The longer archive is written beside the old one and then takes its place, so a crash loses
nothing. Earlier blocks are copied as they are. A last block that is not full is coded again with
the new steps, so that many small additions take no more room than one large one.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl
lazy from filelock import FileLock

from nechain.archive import additions
from nechain.archive.blocks.block import Block, Section
from nechain.archive.blocks.codecs import Model, reusable_model
from nechain.archive.blocks.sections import extended, final_state, has_state, join, no_steps
from nechain.archive.coders.structs import unpack_part
from nechain.archive.compression import Compressed
from nechain.archive.decoding import PackedBlock, as_segments, decode_blocks, decode_rows, opened
from nechain.archive.decompression import refuse_same_file
from nechain.archive.header import Header
from nechain.archive.segments import BLOCK_EVENTS, CompressionSettings, Segment, encode_segments
from nechain.archive.sources import reshapes
from nechain.archive.tables.rows import TableRows, joined_tables
from nechain.formats import files
from nechain.formats.options import ReadOptions
from nechain.formats.reading import as_asked, split_options
from nechain.formats.source import Source, naming
from nechain.formats.tables.table import Table
from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    EVENT_NAMES,
    REMOVE_EDGE,
    REMOVE_NODE,
    TICK_NAME,
)
from nechain.history.history import History
from nechain.history.shaping import Shaping, respanned
from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError


class _Tail(NamedTuple):
    """The end of an archive, decoded: the blocks that an append may have to code again."""

    block_count: int
    section: Section
    model: Model
    table: Table | None = None
    # The rows that come just before `table`, to check the reading of the longer table on.
    earlier: tuple[Table, ...] = ()
    # Whether those and `table` are all the rows.
    is_whole: bool = True


def append(archive: str | os.PathLike[str], source: Any, **options: Any) -> Compressed:
    """Add events or snapshots that are later than any in an archive. Options are `compress`'s.

    The source is read as the archive's own was, and its events apply to the graph that the
    archive ends with. Appends to one file wait for each other. The result counts the events
    added, and the bytes of the whole archive.
    """
    settings, options = CompressionSettings.split(options)
    return append_source(archive, source, *split_options(**options), settings)


def append_source(
    archive: str | os.PathLike[str],
    source: Any,
    options: ReadOptions,
    shaping: Shaping,
    settings: CompressionSettings,
) -> Compressed:
    """`append`, with its options already split into groups."""
    if reshapes(shaping) or shaping.lifetime is not None:
        raise InputError("events cannot be reshaped as they are appended; convert them first")
    if archive == files.STANDARD_STREAM:
        raise InputError("only a file can be appended to")
    refuse_same_file(source, archive)
    with _locked(Path(archive)):
        return _append(Path(archive), source, settings.reading(options), settings)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold the lock on a file, by any of its names. The system releases it if this process dies."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such archive to append to")
    # The archive is replaced while the lock is held, so the lock is on a file beside it.
    final = path.resolve()
    lock_file = final.with_name(f".nechain-{zlib.crc32(os.fsencode(final.name)):08x}.lock")
    with FileLock(lock_file):
        try:
            yield
        finally:
            # A waiter notices this, and makes a new file. Windows does not allow it.
            with suppress(OSError):
                lock_file.unlink()


def _append(
    path: Path, source: Any, options: ReadOptions, settings: CompressionSettings
) -> Compressed:
    identity = _identity(path)
    with opened(path) as (header, records):
        blocks = list(records)
        tail = _decode_tail(header, blocks, settings)
    addition = additions.read_addition(header, source, options)
    table = additions.table_to_keep(header, tail.table, addition, settings)
    later = additions.later_history(tail.section.history, addition, keeps_table=table is not None)
    later = as_asked(later, options)
    with naming(additions.name_of(addition)):
        header = msgspec.structs.replace(header, seed=None).with_data(later)
    if table is not None and tail.table is not None:
        header = header.with_addition(table).with_stated(options)
        layout = additions.checked_layout(header, [*tail.earlier, tail.table], table)
        if tail.is_whole and header.node_attributes is None:
            header = header.with_addition(replace(table, layout=layout))
        table = table.topology()

    is_full = tail.section.history.events >= (settings.block_events or BLOCK_EVENTS)
    merges = _is_indivisible(header) or not is_full
    with naming(additions.name_of(addition)):
        segment, events = _continued(header, tail, table or addition, later, merges=merges)
    # A source's first note says how it was read.
    notes = [*later.notes[: not isinstance(addition, History)], *segment.section.history.notes]
    result = Compressed(events, keeps_table=table is not None, appended=True, notes=notes)
    copied = (block.records() for block in (blocks[: -tail.block_count] if merges else blocks))
    with atomic_write(path) as stream:
        made = encode_segments(header, [segment], settings, segment.section.history.events)
        result.write(chain([header.to_record()], *copied, made), stream)
        # The lock binds only other appends.
        if _identity(path) != identity:
            raise InputError(f"{path}: something else changed it meanwhile; append again")
    return result


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_indivisible(header: Header) -> bool:
    """Whether the events that a kept row stands for depend on other rows, as when spells merge."""
    return header.table is not None and header.kind == "spells"


def _decode_tail(header: Header, blocks: list[PackedBlock], settings: CompressionSettings) -> _Tail:
    model = reusable_model(unpack_part(blocks[-1].block, Block).model)
    if header.table is None:
        (last,) = decode_blocks(header, blocks[-1:], settings.executor)
        return _Tail(1, last.section, model)
    starts = [place for place, block in enumerate(blocks) if block.table is not None]
    first = 0 if _is_indivisible(header) else _recent_start(blocks)
    segments = list(as_segments(decode_blocks(header, blocks[first:], settings.executor)))
    tables = [joined_tables(list(decode_rows(header.table, [each]))) for each in segments]
    if _is_indivisible(header):
        whole = join([segment.section for segment in segments])
        return _Tail(len(blocks), whole, model, joined_tables(tables))
    section = segments[-1].section
    count = len(blocks) - starts[-1]
    return _Tail(count, section, model, tables[-1], tuple(tables[:-1]), is_whole=first == 0)


def _recent_start(blocks: list[PackedBlock]) -> int:
    """The first block of the last segments that hold a default block's worth of events."""
    events = 0
    for place in reversed(range(len(blocks))):
        events += unpack_part(blocks[place].block, Block).piece.event_count
        if events >= BLOCK_EVENTS and blocks[place].table is not None:
            return place
    return 0


def _continued(
    header: Header, tail: _Tail, addition: Source | History, later: History, *, merges: bool
) -> tuple[Segment, int]:
    """The segment of the addition, after the tail's steps if it `merges`; and its new events."""
    old, table = tail.section.history, None
    before = old if merges else final_state(old) if has_state(old) else no_steps(old)
    if tail.table is not None and isinstance(addition, Table):
        table = joined_tables([tail.table, addition] if merges else [addition])
        table = replace(table, layout=addition.layout)
    if table is not None and _is_indivisible(header):
        built = table.build(table.events())
        history = replace(old, content=built.content, notes=built.notes)
    elif header.kind == "snapshots" and (table is None or table.layout.roles.event is None):
        history = extended(before, _replacing_graph(old, later))
        is_plain = history.edge_data is None
        history = (
            history.net() if is_plain else respanned(history, history.lifespans, history.times)
        )
    elif isinstance(addition, Table) and header.kind != "spells":
        history = extended(before, addition.events(), strict=addition.layout.strict)
    else:
        history = extended(before, _events_of(later, old))
    if history.multigraph != old.multigraph:
        raise InputError(
            "gives a pair edges of two types at once, but the archive holds no multigraph; "
            "decompress it, and compress it again with --multigraph"
        )
    section = Section(history, tail.section.restates if merges else len(before.times) > 0)
    rows = None if table is None else TableRows.of(table)
    return Segment(section, rows, tail.model), history.events - before.events


def _replacing_graph(old: History, later: History) -> pl.DataFrame:
    """The events of later snapshots, after events that clear the old graph."""
    nodes = final_state(old).to_frame().filter(event=EVENT_NAMES[ADD_NODE])
    frame = later.to_frame()
    cleared = nodes.with_columns(
        time=pl.lit(frame["time"][:1]).first(), event=pl.lit(EVENT_NAMES[REMOVE_NODE])
    )
    return pl.concat([cleared, frame], how="vertical_relaxed")


def _events_of(later: History, old: History) -> pl.DataFrame:
    """A later history's events. A spell with no end absorbs all later spells of its edge."""
    frame = later.to_frame()
    if old.kind != "spells" or old.multigraph:
        return frame
    ends = pl.col("source").cast(pl.String), pl.col("target").cast(pl.String)
    if not old.directed:
        ends = pl.min_horizontal(ends).alias("source"), pl.max_horizontal(ends).alias("target")
    pair = pl.struct(ends)
    open_edges = final_state(old).to_frame().filter(event=EVENT_NAMES[ADD_EDGE]).select(pair)
    is_change = pl.col("event").is_in([EVENT_NAMES[ADD_EDGE], EVENT_NAMES[REMOVE_EDGE]])
    absorbed = is_change & pair.is_in(open_edges.to_series().implode())
    if later.edge_data is not None and frame.select(absorbed.any()).item():
        raise InputError(
            "has a spell of an edge that never ends in the archive, so its weight or type would "
            "be lost; give --topology-only"
        )
    tick = pl.lit(TICK_NAME, frame.schema["event"])
    return frame.with_columns(
        pl.when(~absorbed).then(pl.col("source", "target")),
        event=pl.when(absorbed).then(tick).otherwise("event"),
    )
