"""Decompression: an archive's history, or the table that it was made from."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from nechain.archive.blocks.labels import in_label_order
from nechain.archive.blocks.sections import join, own_steps
from nechain.archive.coders.rows import CodedRows
from nechain.archive.container import damaged
from nechain.archive.decoding import (
    Archive,
    PackedBlock,
    decode_blocks,
    decode_rows,
    opened,
    within,
)
from nechain.archive.header import Header
from nechain.archive.tables.rows import joined_tables
from nechain.formats import files, registry, writing
from nechain.formats.options import ReadOptions
from nechain.formats.source import Built, RowPlaces, Source
from nechain.formats.tables.cell_types import joined, restored_frame
from nechain.formats.tables.delimited import Cells
from nechain.formats.tables.parsing import table_of
from nechain.formats.tables.table import Table, joined_events
from nechain.history.content import Stored
from nechain.history.history import History
from nechain.history.shaping import Shaping
from nechain.support.errors import InputError


def decompress(archive: Archive, *, executor: Executor | None = None) -> History:
    """The history in an archive: its bytes, or the path of a file."""
    with opened(archive) as (header, blocks):
        return _history(header, blocks, executor)


def decompress_table(archive: Archive, *, executor: Executor | None = None) -> pl.DataFrame:
    """Every row, column and value of the table that an archive was made from, in order.

    The cells of a text file come back as strings, and a column of mixed types as Python objects.
    If the archive holds only a history, this is its `to_frame()`.
    """
    with opened(archive) as (header, blocks):
        if header.table is None:
            return _history(header, blocks, executor).to_frame()
        tables = _tables(header, blocks, executor)
        return restored_frame(*joined([(table.frame, table.original) for table in tables]))


def decompress_file(
    archive: Archive,
    output: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    executor: Executor | None = None,
) -> None:
    """Write an archive's table, or else its history, in the format that `output` is named for.

    A table from delimited text or Parquet is written a block at a time, so it need not fit in
    memory. "-" is standard output.
    """
    restore(archive, output, overwrite=overwrite, executor=executor)


def restore(
    archive: Archive, output: str | os.PathLike[str], *, overwrite: bool, executor: Executor | None
) -> list[str]:
    """`decompress_file`, which also gives the names of the data that the output does not have."""
    refuse_same_file(archive, output)
    with opened(archive) as (header, blocks):
        has_data = header.table is None and (header.node_attributes or header.has_edge_data)
        if has_data or files.format_suffix(output) in registry.HISTORY_SUFFIXES:
            history = _history(header, blocks, executor)
            writing.write(history, output, overwrite=overwrite)
            return writing.unwritten(history, output)
        if header.table is None:
            decoded = decode_blocks(header, blocks, executor)
            pieces = (_in_order(own_steps(block.section)) for block in decoded)
            writing.write_pieces(pieces, output, overwrite=overwrite)
            return []
        tables = _tables(header, blocks, executor)
        if header.table.origin.types_each_cell:
            # Only the whole of a column shows its type.
            tables = iter([joined_tables(list(tables))])
        writing.write_tables(tables, output, overwrite=overwrite)
    beside = header.node_attributes
    return [] if beside is None else [attribute.name for attribute in beside.attributes]


def refuse_same_file(source: Any, output: str | os.PathLike[str]) -> None:
    """Refuse an output that is the input, whatever the options."""
    paths = [path for path in (source, output) if isinstance(path, str | os.PathLike)]
    exist = [path != files.STANDARD_STREAM and Path(path).is_file() for path in paths]
    if exist == [True, True] and Path(source).samefile(output):
        raise InputError(f"{files.display_name(output)}: is the input; give another name")


def read_archive(archive: Archive, options: ReadOptions, shaping: Shaping) -> History:
    """An archive's history, shaped. Only the blocks in the shaping's range are decoded."""
    with opened(archive) as (header, blocks):
        if not _agrees(options, header):
            return shaping.apply(_source(header, blocks, _name(archive), options).history())
        # The changes in an excluded stretch land after it, which may be inside the range.
        start = None if shaping.exclude else shaping.start
        if shaping.is_moment and header.kind != "contacts":
            start = None  # The moment may lie in a gap between two blocks.
        needed = within(blocks, start, shaping.end)
        if options.topology_only:
            header = msgspec.structs.replace(header, table=None)  # Then no row is decoded.
        history = Built(_name(archive), _history(header, needed), "archive").history()
    first = start if shaping.is_moment else shaping.start
    if (first, shaping.end) != (None, None) and not len(history.between(first, shaping.end).times):
        raise InputError(f"{_name(archive)}: holds nothing at the chosen times")
    return shaping.apply(history)


def parse_archive(archive: Archive, options: ReadOptions) -> Source:
    """An archive as the source that it was made from."""
    with opened(archive) as (header, blocks):
        return _source(header, blocks, _name(archive), options)


def _source(
    header: Header, blocks: Iterable[PackedBlock], name: str, options: ReadOptions
) -> Source:
    if header.table is None:
        if not _agrees(options, header):
            direction = "directed" if header.directed else "undirected"
            raise InputError(
                f"{name}: holds {direction} {header.kind} without their table, so it cannot be "
                "read another way; decompress it, and read the result"
            )
        return Built(name, _history(header, blocks), "archive")
    table = joined_tables(list(_tables(header, blocks)))
    cells = Cells(table.frame, RowPlaces(name), comments=table.comments, original=table.original)
    dialect, layout = header.table.dialect, header.table.layout
    if _agrees(options, header):
        table = table_of(cells, dialect, options, layout)
    else:
        table = table_of(cells, dialect, header.completing(options).for_whole_source())
        table = table if options.columns or layout.weighted else table.with_layout(weighted=False)
    nodes = header.node_attributes
    return table if nodes is None else replace(table, node_values=(nodes.frame(),))


def _agrees(options: ReadOptions, header: Header) -> bool:
    """Whether the options ask for nothing but what the archive already says."""
    stated = vars(header.completing(ReadOptions(strict=options.strict)))
    return all(
        value is None
        or value is stated[name]
        or (isinstance(value, str | float) and value == stated[name])
        for name, value in vars(options).items()
        if name not in ("node_attributes", "topology_only")
    )


def _history(
    header: Header, blocks: Iterable[PackedBlock], executor: Executor | None = None
) -> History:
    decoded = list(decode_blocks(header, blocks, executor))
    history = join([block.section for block in decoded]).history
    if header.table is not None and header.has_data_in_table:
        built = _history_of_rows(header, decode_rows(header.table, decoded, executor))
        history = replace(history, content=built.content, multigraph=built.multigraph)
    if header.node_attributes is not None:
        history = history.with_known_attributes(header.node_attributes.frame())
    return header.with_resumptions(history)


def _history_of_rows(header: Header, pages: Iterator[Table]) -> History:
    """The history of a kept table. Of a long one, only a page of cells is held at a time."""
    first, later = next(pages), list(islice(pages, 1))
    if not later or first.original.origin.types_each_cell:
        table = joined_tables([first, *later, *pages])
        return table.with_layout(directed=header.directed, strict=False).history()
    as_categories = pl.selectors.string().cast(pl.Categorical)
    parts = [
        page.events().drop("row").with_columns(as_categories)
        for page in chain([first], later, pages)
        if len(page.frame)
    ]
    table = first.with_layout(directed=header.directed, strict=False)
    return table.build(joined_events(parts, table.name))


def _tables(
    header: Header, blocks: Iterable[PackedBlock], executor: Executor | None = None
) -> Iterator[Table]:
    assert header.table is not None
    schema = None
    decoded = decode_blocks(header, blocks, executor)
    for table in decode_rows(header.table, decoded, executor):
        schema = schema or table.frame.schema
        if schema != table.frame.schema and not header.table.origin.types_each_cell:
            raise damaged("a column changes its type")
        yield table


def _in_order(history: History) -> History:
    """Simultaneous contacts by source and target, since the model's order means nothing."""
    if not history.table.only_contacts():
        return history
    history = in_label_order(history)
    table = CodedRows.of(history.table).canonical(history.directed).table(len(history.times))
    return replace(history, content=Stored(table, history.times, history.labels))


def _name(archive: Archive) -> str:
    return files.display_name(archive) if isinstance(archive, str | os.PathLike) else "the archive"
