"""A table's record: what turns a section of the history back into the rows that it came from.

It is a list of pages. A long table in time order has several, which bounds the working memory.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from nechain.archive.blocks.block import Section
from nechain.archive.blocks.sections import between
from nechain.archive.coders.structs import pack_part, unpack_part
from nechain.archive.container import damaged
from nechain.archive.header import TableHeader
from nechain.archive.tables.given import TableRows
from nechain.archive.tables.pages import Page, decode_cells, encode_page
from nechain.support.errors import ArchiveError

PAGE_ROWS = 1 << 17


def encode_table(section: Section, rows: TableRows, header: TableHeader, *, verify: bool) -> bytes:
    """The body of a table's record."""
    pages = []
    for part, own_rows in _paged(section, rows):
        pages.append(encode_page(part, own_rows, header))
        if verify:
            stored = unpack_part(pack_part(pages[-1]), Page)
            cells = decode_cells(part, stored, header)
            if cells.schema != own_rows.cells.schema or not cells.equals(own_rows.cells):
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
