"""From an archive's records to sections of its history and rows of its table."""

import io
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import NamedTuple

from nechain.archive.blocks.block import Block, Section, check_times, decode_block
from nechain.archive.blocks.sections import join
from nechain.archive.coders.structs import unpack_part
from nechain.archive.container import Record, Tag, damaged, read_records
from nechain.archive.header import Header, TableHeader
from nechain.archive.tables.pages import Page, decode_page, pages_of
from nechain.formats import files
from nechain.formats.tables.table import Table
from nechain.history.times import TimeLike, steps_before, steps_until
from nechain.support import progress
from nechain.support.errors import ArchiveError, NewerVersionError
from nechain.support.parallel import core_count, run_each

type Archive = bytes | bytearray | memoryview | str | os.PathLike[str]
_CLUSTER_RECORDS = 32


class PackedBlock(NamedTuple):
    """A block's record, with the table's record before it and the frames after it, if any.

    is_tied: its history needs rows of the table that go with the block before.
    """

    table: bytes | None
    block: bytes
    frames: list[bytes]
    is_tied: bool = False

    def records(self) -> Iterator[Record]:
        """The records again."""
        if self.table is not None:
            yield Record(Tag.TABLE, self.table)
        yield Record(Tag.BLOCK, self.block)
        yield from (Record(Tag.FRAME, frame) for frame in self.frames)


class DecodedBlock(NamedTuple):
    """A block's section, and the table's record that came before it."""

    section: Section
    table: bytes | None


@contextmanager
def opened(archive: Archive) -> Iterator[tuple[Header, Iterator[PackedBlock]]]:
    """The header and the blocks of some bytes, of a file, or for "-" of standard input."""
    if isinstance(archive, bytes | bytearray | memoryview):
        yield _contents(read_records(io.BytesIO(archive)))
        return
    with files.open_bytes(archive) as stream:
        try:
            yield _contents(read_records(stream))
        except (ArchiveError, NewerVersionError) as error:
            raise type(error)(f"{files.display_name(archive)}: {error}") from None


def decode_blocks(
    header: Header, blocks: Iterable[PackedBlock], executor: Executor | None
) -> Iterator[DecodedBlock]:
    """Decode blocks in parallel, and yield them in order."""
    work, previous = partial(_decode, header), None
    with progress.task("Decompressing") as advance:
        for decoded in run_each(work, blocks, executor, ahead=in_flight(executor)):
            history, restates = decoded.section
            if previous is not None:
                check_times([previous, history.times[restates:][:1]])
            previous = history.times[-1:]
            advance(history.events)
            yield decoded


def decode_rows(
    header: TableHeader, blocks: Iterable[DecodedBlock], executor: Executor | None = None
) -> Iterator[Table]:
    """The table's rows, a page at a time."""
    pages = chain.from_iterable(
        pages_of(section, body or b"") for section, body in as_segments(blocks)
    )
    return run_each(partial(_decode_page, header), pages, executor, ahead=in_flight(executor))


def in_flight(executor: Executor | None) -> int:
    """How many records to work on at once. An executor does not say how many workers it has."""
    return core_count() + 1 if executor is None else _CLUSTER_RECORDS


def within(
    blocks: Iterable[PackedBlock], start: TimeLike | None, end: TimeLike | None
) -> list[PackedBlock]:
    """The blocks that hold the times from `start` to `end`, and the state at `start`."""
    needed: list[PackedBlock] = []
    is_over = False
    for packed in blocks:
        opening = unpack_part(packed.block, Block).grid.opening
        if start is not None and steps_before(opening, start) and not packed.is_tied:
            needed.clear()
        is_over = is_over or not (end is None or steps_until(opening, end) or packed.is_tied)
        is_over = is_over and bool(needed)
        if not is_over:
            needed.append(packed)
    return needed


def _contents(records: Iterator[Record]) -> tuple[Header, Iterator[PackedBlock]]:
    header = Header.from_record(next(records, None))
    return header, _grouped(records, header)


def _grouped(records: Iterator[Record], header: Header) -> Iterator[PackedBlock]:
    table, last, has_table = None, None, header.table is not None
    for tag, body in records:
        if tag == Tag.TABLE and has_table and table is None:
            table = body
        elif tag == Tag.BLOCK and (table is not None or last is not None or not has_table):
            if last is not None:
                yield last
            elif unpack_part(body, Block).restates:
                raise damaged("its first block is missing")
            is_tied = header.has_data_in_table and (
                table is None or unpack_part(body, Block).restates
            )
            table, last = None, PackedBlock(table, body, [], is_tied)
        elif tag == Tag.FRAME and last is not None and not has_table:
            last.frames.append(body)
        else:
            raise damaged("a record is out of place")
    if last is None or table is not None:
        raise damaged("a block is missing")
    yield last


def _decode(header: Header, packed: PackedBlock) -> DecodedBlock:
    return DecodedBlock(decode_block(header, packed.block, packed.frames), packed.table)


def as_segments(blocks: Iterable[DecodedBlock]) -> Iterator[DecodedBlock]:
    """Each table record, with all the blocks that it covers as one section."""
    waiting: list[DecodedBlock] = []
    for block in blocks:
        if waiting and block.table is not None:
            yield _as_one(waiting)
            waiting = []
        waiting.append(block)
    yield _as_one(waiting)


def _as_one(blocks: list[DecodedBlock]) -> DecodedBlock:
    return DecodedBlock(join([block.section for block in blocks]), blocks[0].table)


def _decode_page(header: TableHeader, item: tuple[Section, Page]) -> Table:
    return decode_page(*item, header)
