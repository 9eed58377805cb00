"""A table's record, which turns a section of the history back into the rows that it came from.

The record is a list of pages. A page holds the rows of some steps, coded from the history of those
steps. A long table in time order has several pages, which bounds the working memory.
"""

import zlib
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Annotated

import msgspec
import numpy as np
import polars as pl

from nechain.archive import container
from nechain.archive.blocks.block import Section
from nechain.archive.blocks.labels import in_label_order
from nechain.archive.blocks.sections import between
from nechain.archive.coders.rows import (
    CodedRows,
    RowDifference,
    pack_difference,
    unmatched,
    unpack_difference,
)
from nechain.archive.coders.structs import (
    Named,
    Part,
    pack_description,
    pack_part,
    unpack_description,
    unpack_part,
)
from nechain.archive.coders.text import text_checksum
from nechain.archive.container import damaged
from nechain.archive.header import TableHeader
from nechain.archive.tables import cells, expected_rows
from nechain.archive.tables.columns import Basis, Column, ColumnCoder
from nechain.archive.tables.order import Order, apply_order, pack_order
from nechain.archive.tables.rows import TableRows
from nechain.formats.tables.cell_types import Original, Tags
from nechain.formats.tables.delimited import Comments
from nechain.formats.tables.table import Table
from nechain.history.history import History
from nechain.support.errors import ArchiveError, TooLargeError

PAGE_ROWS = 1 << 17
_ROLES = {
    "time": Basis.TIME,
    "start": Basis.TIME,
    "end": Basis.END,
    "event": Basis.EVENT,
    "source": Basis.SOURCE,
    "target": Basis.TARGET,
}


class PageFields(Named, frozen=True):
    """`tags` gives the type of each cell, for the columns that mix types or have absent keys."""

    tags: dict[str, Column] = msgspec.field(default_factory=dict)


class Page(Part, frozen=True):
    """The rows as a multiset, then their order, then their cells."""

    step_count: container.Count
    row_count: container.Count
    listing: Annotated[int, msgspec.Meta(ge=0, le=expected_rows.NOTHING)]
    digest: int
    columns: list[Column]
    order: Order = Order()
    difference: RowDifference = RowDifference()
    comments: bytes = b""
    named: PageFields = PageFields()

    @property
    def needs_state(self) -> bool:
        """Whether it refers to the graph, and not only to its own steps' events."""
        has_ends = any(column.basis == Basis.END for column in self.columns)
        return has_ends or self.listing not in (expected_rows.EVENTS, expected_rows.PAIRS)


def _encode_page(section: Section, table: TableRows, header: TableHeader) -> Page:
    """Code the rows of a section."""
    count = len(table.cells)
    if count > container.ROWS:
        raise TooLargeError(f"a table out of time order may have at most {container.ROWS:,} rows")
    history = in_label_order(section.history)
    listing = expected_rows.listing_of(history, table.meanings)
    predicted = expected_rows.predicted_rows(history, listing, section.restates, count)
    rows = expected_rows.actual_rows(history, table.meanings)
    directed = history.directed or listing == expected_rows.MIRRORED_GRAPHS
    actual, order = pack_order(rows, history.labels, directed)
    dropped, extra = unmatched(predicted, actual)
    coder = _column_coder(history, rows)
    roles = {name: _ROLES.get(role) for role, name in header.layout.roles.columns().items()}
    time_format = header.layout.time_format
    columns = [coder.pack(column, roles.get(column.name), time_format) for column in table.cells]
    difference = pack_difference(predicted, dropped, actual.take(extra))
    comments = pack_description(table.comments) if table.comments else b""
    tags = {name: coder.pack(each, None, None) for name, each in table.original.tags.items()}
    digest = _digest(table.cells, table.original.tags, table.comments)
    steps = len(history.times) - section.restates
    return Page(
        steps, count, listing, digest, columns, order, difference, comments, PageFields(tags)
    )


def decode_page(section: Section, page: Page, header: TableHeader) -> Table:
    """The rows again."""
    frame, tags = _decode_cells(section, page, header)
    comments = unpack_description(page.comments, Comments) if page.comments else ()
    if _digest(frame, tags, comments) != page.digest:
        raise damaged("a table decodes to the wrong checksum")
    original = Original(header.origin, tags)
    return Table(
        "the archive", frame, header.layout, header.dialect, comments=comments, original=original
    )


def _decode_cells(section: Section, page: Page, header: TableHeader) -> tuple[pl.DataFrame, Tags]:
    """The cells and their tags, not yet checked against the page's checksum."""
    history = in_label_order(section.history)
    predicted = expected_rows.predicted_rows(
        history, page.listing, section.restates, page.row_count
    )
    if len(page.columns) != len(header.names) or page.difference.extra_count > page.row_count:
        raise damaged("a table does not fit its header")
    actual, _ = unpack_difference(page.difference, predicted, len(history.times), history.nodes)
    if actual.size != page.row_count:
        raise damaged("a table has the wrong number of rows")
    coder = _column_coder(history, apply_order(actual, page.order, history.labels))
    frame = pl.DataFrame(dict(zip(header.names, map(coder.unpack, page.columns), strict=True)))
    tags = {name: coder.unpack(column).alias(name) for name, column in page.named.tags.items()}
    if any(name not in header.names or each.dtype != pl.String for name, each in tags.items()):
        raise damaged("a table's tags do not fit its columns")
    return frame, tags


def _column_coder(history: History, rows: CodedRows) -> ColumnCoder:
    ends = partial(expected_rows.end_steps, history, rows)
    return ColumnCoder(rows, history.times, history.labels, ends)


def _digest(frame: pl.DataFrame, tags: Tags, comments: Comments) -> int:
    """A CRC-32 of the cells. Floats count by their bits, as libraries may spell them otherwise."""
    checksum = zlib.crc32("".join(f"{row} {line}\n" for row, line in comments).encode())
    for column in (*frame, *tags.values()):
        if column.dtype in cells.TYPES:
            checksum = zlib.crc32(bytes([cells.TYPES.index(column.dtype)]), checksum)
        if column.dtype == pl.Float64:
            values = column.fill_nan(None).fill_null(0).to_numpy().astype("<f8")
            checksum = zlib.crc32(values.data, checksum)
        elif (text := cells.as_text(column)) is not None:
            checksum = text_checksum(text, checksum)
    return checksum


def encode_table(section: Section, rows: TableRows, header: TableHeader, *, verify: bool) -> bytes:
    """The body of a table's record."""
    pages = []
    for part, own_rows in _paged(section, rows):
        pages.append(_encode_page(part, own_rows, header))
        if verify:
            stored = unpack_part(pack_part(pages[-1]), Page)
            frame, tags = _decode_cells(part, stored, header)
            is_same = frame.schema == own_rows.cells.schema and frame.equals(own_rows.cells)
            if not is_same or not all(tags[n].equals(t) for n, t in own_rows.original.tags.items()):
                raise ArchiveError("a table comes back changed")
    return pack_part(pages)


def pages_of(section: Section, body: bytes) -> Iterator[tuple[Section, Page]]:
    """Each page of a table's record, with its steps of the section."""
    pages = unpack_part(body, list[Page])
    bounds = np.cumsum([section.restates, *(page.step_count for page in pages)])
    if not pages or bounds[-1] != len(section.history.times):
        raise damaged("a table does not cover its steps")
    if len(pages) == 1:
        return iter([(section, pages[0])])
    if not _has_pages(section) or any(page.needs_state for page in pages):
        raise damaged("a table of this kind cannot have pages")
    parts = (Section(between(section.history, *ends)) for ends in pairwise(bounds))
    return zip(parts, pages, strict=True)


def _has_pages(section: Section) -> bool:
    """Whether each row means the same without the steps before it."""
    return section.history.kind in ("contacts", "events")


def _paged(section: Section, rows: TableRows) -> Iterator[tuple[Section, TableRows]]:
    history, first = section.history, int(section.restates)
    times = rows.rising_times() if _has_pages(section) else None
    marks = history.times[:0] if times is None else times[PAGE_ROWS::PAGE_ROWS]
    cuts = np.searchsorted(history.times, marks)
    steps = sorted({int(cut) for cut in cuts if first < cut < len(history.times)})
    if times is None or not steps:
        yield section, rows
        return
    starts = [0, *np.searchsorted(times, history.times[steps]).tolist()]
    bounds = pairwise([first, *steps, len(history.times)])
    for ends, start, stop in zip(bounds, starts, [*starts[1:], None], strict=True):
        yield Section(between(history, *ends)), rows.between(start, stop)
