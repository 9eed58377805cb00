"""`append`: later events or snapshots, added to an archive.

The longer archive is written beside the old one and then takes its place, so a crash loses
nothing. Earlier blocks are copied as they are. A last block that is not full is coded again with
the new steps, so that many small additions take no more room than one large one.
"""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from nechain.archive.blocks.block import Block, Section
from nechain.archive.blocks.codecs import Model, reusable_model
from nechain.archive.blocks.sections import extended, final_state, has_state, join, no_steps
from nechain.archive.coders.structs import unpack_part
from nechain.archive.compression import Compressed
from nechain.archive.decoding import Decoded, Packed, decode_blocks, decode_rows, opened
from nechain.archive.decompression import refuse_same_file
from nechain.archive.header import Header
from nechain.archive.segments import BLOCK_EVENTS, Segment, Settings, encode_segments
from nechain.archive.sources import kept_table, parsed, refuse_loss, reshapes
from nechain.archive.tables.rows import TableRows, joined_tables
from nechain.formats import files
from nechain.formats.options import ReadOptions
from nechain.formats.reading import split_options
from nechain.formats.snapshots.series import read_snapshots
from nechain.formats.source import Source, naming
from nechain.formats.tables.table import Table
from nechain.history.events import ADD_NODE, EVENT_NAMES, REMOVE_NODE
from nechain.history.history import History
from nechain.history.shaping import Shaping
from nechain.history.times import is_dated
from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError
from nechain.support.wording import listed


class _Tail(NamedTuple):
    """An archive's last segment, decoded."""

    section: Section
    table: Table | None
    model: Model


def append(archive: str | os.PathLike[str], source: Any, **options: Any) -> Compressed:
    """Add events or snapshots that are later than any in an archive. Options are `compress`'s.

    The source is read as the archive's own was, and its events apply to the graph that the
    archive ends with. The result counts the events added, and the bytes of the whole archive.
    """
    settings, options = Settings.split(options)
    return append_source(archive, source, *split_options(**options), settings)


def append_source(
    archive: str | os.PathLike[str],
    source: Any,
    options: ReadOptions,
    shaping: Shaping,
    settings: Settings,
) -> Compressed:
    """`append`, with its options sorted."""
    if reshapes(shaping) or shaping.lifetime is not None:
        raise InputError("events cannot be reshaped as they are appended; convert them first")
    if archive == files.STANDARD_STREAM:
        raise InputError("only a file can be appended to")
    refuse_same_file(source, archive)
    version = _version(archive)
    with opened(archive) as (header, records):
        blocks = list(records)
        first = max(i for i, block in enumerate(blocks) if block.table or header.table is None)
        tail = _decoded(header, blocks[first:], settings)
    addition = _read_alike(header, source, options)
    merges = tail.section.history.events < (settings.block_events or BLOCK_EVENTS)
    segment, result = _continued(header, tail, addition, settings, merges=merges)
    copied = (block.records() for block in (blocks[:first] if merges else blocks))
    header = msgspec.structs.replace(header, seed=None)
    with atomic_write(archive) as stream:
        made = encode_segments(header, [segment], settings, segment.section.history.events)
        result.write(chain([header.to_record()], *copied, made), stream)
        if _version(archive) != version:
            raise InputError(f"{archive}: something else changed it meanwhile; append again")
    return result


def _version(archive: str | os.PathLike[str]) -> tuple[int, ...]:
    status = Path(archive).stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _decoded(header: Header, blocks: list[Packed], settings: Settings) -> _Tail:
    section = join([block.section for block in decode_blocks(header, blocks, settings.executor)])
    model = reusable_model(unpack_part(blocks[-1].block, Block).model)
    if header.table is None:
        return _Tail(section, None, model)
    pages = list(decode_rows(header.table, [Decoded(section, blocks[0].table)]))
    return _Tail(section, joined_tables(pages), model)


def _read_alike(header: Header, source: Any, options: ReadOptions) -> Source | History:
    """The source, read as the archive's was. Where no table is kept, it may have other columns."""
    completed = header.completing(options)
    try:
        return _addition(header, source, completed)
    except InputError:
        named = header.reading and header.reading.columns
        is_file = isinstance(source, str | os.PathLike)
        if not named or options.columns or (is_file and source == files.STANDARD_STREAM):
            raise
        with suppress(InputError):
            found = _addition(header, source, replace(completed, columns=None))
            if not isinstance(found, Table) or not set(named.values()) <= set(found.frame.columns):
                return found
        raise


def _addition(header: Header, source: Any, options: ReadOptions) -> Source | History:
    """The source. To an archive of snapshot files, a lone file without a header is one more."""
    is_file = isinstance(source, str | os.PathLike) and source != files.STANDARD_STREAM
    if header.kind != "snapshots" or options.columns is not None or not is_file:
        return parsed(source, options)
    with suppress(InputError):
        found = parsed(source, options)
        if not isinstance(found, Table) or found.dialect is None or found.dialect.names:
            return found
    return read_snapshots(files.display_name(source), files.files_in(source), options)


def _continued(
    header: Header, tail: _Tail, addition: Source | History, settings: Settings, *, merges: bool
) -> tuple[Segment, Compressed]:
    """The segment that holds the addition, after the tail's own steps if it `merges`."""
    table = _matching_table(tail.table, addition, settings)
    later = addition if isinstance(addition, History) else _unjudged(addition).history()
    old = tail.section.history
    with naming("the history" if isinstance(addition, History) else addition.name):
        _check_follows(old, later)
        before = old if merges else final_state(old) if has_state(old) else no_steps(old)
        is_judged = isinstance(addition, Table) and addition.layout.strict
        history = extended(before, _events(old, later, addition), strict=is_judged)
    history = history.net() if header.kind == "snapshots" else history
    section = Section(history, tail.section.restates if merges else len(before.times) > 0)
    if table is not None and tail.table is not None and merges:
        table = replace(joined_tables([tail.table, table]), layout=table.layout)
    # A source's first note says how it was read.
    notes = [*(() if isinstance(addition, History) else later.notes[:1]), *history.notes]
    result = Compressed(
        history.events - before.events, keeps_table=table is not None, appended=True, notes=notes
    )
    return Segment(section, None if table is None else TableRows.of(table), tail.model), result


def _unjudged(source: Source) -> Source:
    """Alone, later events may well contradict the state."""
    if not isinstance(source, Table):
        return source
    return replace(source, layout=msgspec.structs.replace(source.layout, strict=False))


def _events(old: History, later: History, addition: Source | History) -> pl.DataFrame:
    """The rows that follow the old history. A snapshot first clears the graph."""
    if old.kind == "snapshots":
        nodes = final_state(old).to_frame().filter(event=EVENT_NAMES[ADD_NODE])
        frame = later.to_frame()
        cleared = nodes.with_columns(
            time=pl.lit(frame["time"][:1]).first(), event=pl.lit(EVENT_NAMES[REMOVE_NODE])
        )
        return pl.concat([cleared, frame], how="vertical_relaxed")
    if isinstance(addition, Table) and old.kind != "spells":
        return addition.events()
    return later.to_frame()


def _check_follows(old: History, later: History) -> None:
    if _sort(later) != _sort(old):
        raise InputError(f"holds {_sort(later)}, but the archive holds {_sort(old)}")
    if not len(later.times) or not len(old.times):
        raise InputError("there must be steps both to append and in the archive")
    if later.start <= old.end:
        start, end = later.format_time(later.start), old.format_time(old.end)
        raise InputError(f"begins at {start}, but must be later than the archive's end, {end}")
    if has_state(later) and not has_state(old):
        raise InputError("adds or removes nodes or edges, but the archive holds only contacts")


def _sort(history: History) -> str:
    times = "zoned dates" if history.zoned else "dates" if is_dated(history.times) else "numbers"
    direction = "directed" if history.directed else "undirected"
    return f"{direction} {history.kind}{' of a multigraph' * history.multigraph}, timed by {times}"


def _matching_table(
    old: Table | None, addition: Source | History, settings: Settings
) -> Table | None:
    """The table to keep, which the archive's own must be able to go on with."""
    if old is None:
        if not isinstance(addition, History) and not settings.topology_only:
            refuse_loss(addition, "as the archive holds no table, ")
        return None
    table = None
    if not isinstance(addition, History):
        table = kept_table(addition, topology_only=settings.topology_only)
    if table is None or list(table.frame.schema.items()) != list(old.frame.schema.items()):
        raise InputError(
            f"the archive keeps a whole table, so append one with the same columns and types "
            f"({listed(old.frame.columns)}), without --topology-only"
        )
    preamble = table.dialect.preamble if table.dialect else ()
    if preamble and preamble != (old.dialect.preamble if old.dialect else ()):
        raise InputError(f"{table.name}: the lines above its rows would be lost; take them out")
    return table
