"""A page: the rows of a table over some steps, coded from the history of those steps."""

import zlib
from functools import partial
from typing import Annotated

import msgspec
import polars as pl

from nechain.archive import limits
from nechain.archive.blocks.block import Section
from nechain.archive.blocks.labels import in_label_order
from nechain.archive.coders.rows import (
    Difference,
    Rows,
    pack_difference,
    unmatched,
    unpack_difference,
)
from nechain.archive.coders.structs import (
    Part,
    pack_description,
    unpack_description,
)
from nechain.archive.coders.text import text_checksum
from nechain.archive.container import damaged
from nechain.archive.header import TableHeader
from nechain.archive.tables import cells, listings
from nechain.archive.tables.columns import Basis, Column, ColumnCoder
from nechain.archive.tables.given import TableRows
from nechain.archive.tables.order import Order, apply_order, pack_order
from nechain.formats.tables.delimited import Comments
from nechain.formats.tables.table import Table
from nechain.history.history import History
from nechain.support.errors import TooLargeError

_ROLES = {
    "time": Basis.TIME,
    "start": Basis.TIME,
    "end": Basis.END,
    "event": Basis.EVENT,
    "source": Basis.SOURCE,
    "target": Basis.TARGET,
}


class Page(Part, frozen=True):
    """The rows as a multiset, then their order, then their cells."""

    step_count: limits.Count
    row_count: limits.Count
    listing: Annotated[int, msgspec.Meta(ge=0, le=listings.NOTHING)]
    digest: int
    columns: list[Column]
    order: Order = Order()
    difference: Difference = Difference()
    comments: bytes = b""

    @property
    def needs_state(self) -> bool:
        """Whether it refers to the graph, and not only to its own steps' events."""
        has_ends = any(column.basis == Basis.END for column in self.columns)
        return has_ends or self.listing not in (listings.EVENTS, listings.PAIRS)


def encode_page(section: Section, table: TableRows, header: TableHeader) -> Page:
    """Code the rows of a section."""
    count = len(table.cells)
    if count > limits.ROWS:
        raise TooLargeError(f"a table out of time order may have at most {limits.ROWS:,} rows")
    history = in_label_order(section.history)
    listing = listings.listing_of(history, table.meanings)
    predicted = listings.predicted_rows(history, listing, section.restates, count)
    rows = listings.actual_rows(history, table.meanings)
    directed = history.directed or listing == listings.MIRRORED_GRAPHS
    actual, order = pack_order(rows, history.labels, directed)
    dropped, extra = unmatched(predicted, actual)
    coder = _column_coder(history, rows)
    roles = {name: _ROLES.get(role) for role, name in header.layout.roles.columns().items()}
    time_format = header.layout.time_format
    columns = [coder.pack(column, roles.get(column.name), time_format) for column in table.cells]
    difference = pack_difference(predicted, dropped, actual.take(extra))
    comments = pack_description(table.comments) if table.comments else b""
    digest = _digest(table.cells, table.comments)
    steps = len(history.times) - section.restates
    return Page(steps, count, listing, digest, columns, order, difference, comments)


def decode_page(section: Section, page: Page, header: TableHeader) -> Table:
    """The rows again."""
    frame = decode_cells(section, page, header)
    comments = unpack_description(page.comments, Comments) if page.comments else ()
    if _digest(frame, comments) != page.digest:
        raise damaged("a table decodes to the wrong checksum")
    return Table("the archive", frame, header.layout, header.dialect, comments=comments)


def decode_cells(section: Section, page: Page, header: TableHeader) -> pl.DataFrame:
    """The cells alone, not yet held against the page's checksum."""
    history = in_label_order(section.history)
    predicted = listings.predicted_rows(history, page.listing, section.restates, page.row_count)
    if len(page.columns) != len(header.names) or page.difference.extra_count > page.row_count:
        raise damaged("a table does not fit its header")
    actual, _ = unpack_difference(page.difference, predicted, len(history.times), history.nodes)
    if actual.size != page.row_count:
        raise damaged("a table has the wrong number of rows")
    coder = _column_coder(history, apply_order(actual, page.order, history.labels))
    return pl.DataFrame(dict(zip(header.names, map(coder.unpack, page.columns), strict=True)))


def _column_coder(history: History, rows: Rows) -> ColumnCoder:
    ends = partial(listings.end_steps, history, rows)
    return ColumnCoder(rows, history.times, history.labels, ends)


def _digest(frame: pl.DataFrame, comments: Comments) -> int:
    """A CRC-32 of the cells. Floats count by their bits, as libraries may spell them otherwise."""
    checksum = zlib.crc32("".join(f"{row} {line}\n" for row, line in comments).encode())
    for column in frame:
        if column.dtype in cells.TYPES:
            checksum = zlib.crc32(bytes([cells.TYPES.index(column.dtype)]), checksum)
        if column.dtype == pl.Float64:
            values = column.fill_nan(None).fill_null(0).to_numpy().astype("<f8")
            checksum = zlib.crc32(values.data, checksum)
        elif (text := cells.as_text(column)) is not None:
            checksum = text_checksum(text, checksum)
    return checksum
