"""A table of nodes and their attributes, with or without a header."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from nechain.formats import files
from nechain.formats.columns.cells import as_integer_ids, as_labels, as_numbers, unguarded
from nechain.formats.columns.roles import is_unnamed, node_column
from nechain.formats.options import ReadOptions
from nechain.formats.source import naming
from nechain.formats.tables.data_frames import frame_cells
from nechain.formats.tables.delimited import column_names
from nechain.formats.tables.parsing import cells_of
from nechain.history.history import History
from nechain.history.node_attributes import with_numbers
from nechain.support.errors import InputError
from nechain.support.wording import listed, printable

_NEARLY_ALL = 0.95


def with_attribute_table(history: History, table: Any) -> History:
    """The history with the attributes in a file or a frame whose first column is the node.

    They replace any that it has of the same name, or with the same values.
    """
    if table is None:
        return history
    labels = history.labels.cast(pl.String)
    if isinstance(table, str | os.PathLike):
        name, frame = files.display_name(table), _read(table, labels)
    else:
        name, frame = "the node attributes", frame_cells(table, "the node attributes").frame
    frame = _without_row_numbers(frame, labels)
    if frame.width < 2:
        raise InputError(f"{name}: needs a column of nodes, and then one for each attribute")
    nodes = as_labels(frame.to_series(), name)
    if nodes.dtype == pl.String and not labels.cast(pl.Int64, strict=False).has_nulls():
        nodes = as_integer_ids(nodes)
    with naming(name):
        given = history.without_node_attributes().with_node_attributes(frame.with_columns(nodes))
    new = given.node_attributes
    kept = [
        old
        for old in history.node_attributes
        if old.name not in new.columns and not any(_says_no_more(old, each) for each in new[:, 1:])
    ]
    merged = history.without_node_attributes().with_node_attributes(new.hstack(kept))
    note = printable(f"read node attributes {listed(new.columns[1:])} from {name}")
    return merged.noted(note, *given.notes[len(history.notes) :])


def _read(path: str | os.PathLike[str], labels: pl.Series) -> pl.DataFrame:
    file = files.read_file(path)
    if not file.data.strip():
        raise InputError(f"{file.name}: is empty")
    find_header = partial(_header_row, frozenset(labels))
    cells, dialect = cells_of(file, ReadOptions(), least_width=2, find_header=find_header)
    frame = cells.frame
    if dialect is None:
        return frame
    if dialect.names is None and dialect.preamble:
        comment = dialect.preamble[-1].lstrip("#% \t")
        for names in (comment.split(dialect.separator), comment.split()):
            if len(names) == frame.width and node_column(names[:1]):
                frame.columns = column_names(names, frame.width)
    nodes, *others = map(unguarded, frame)
    return pl.DataFrame([nodes, *map(with_numbers, others)])


def _header_row(labels: frozenset[str], rows: Sequence[Sequence[str]]) -> int | None:
    """The first full row, unless it names a node or its cells are like those below it."""
    rows = [[cell.strip() for cell in row] for row in rows]
    first = next((index for index, row in enumerate(rows) if sum(map(bool, row)) > 1), None)
    if first is None or rows[first][0] in labels:
        return None
    top, below = rows[first], rows[first + 1 :]
    if node_column(top[:1]) or not top[0]:
        return first
    if any(row[0] in labels for row in rows[:first]):
        return None
    columns = [[row[place] for row in below if place < len(row)] for place in range(len(top))]
    is_number = as_numbers(pl.Series(top, dtype=pl.String)).is_not_null()
    recurs = any(cell and cell in column for cell, column in zip(top, columns, strict=True))
    # pandas calls the columns of a frame without names 0, 1, 2...
    is_numbered = top == [str(place) for place in range(len(top))] and not recurs
    return first if is_numbered or not (recurs or is_number.any()) else None


def _without_row_numbers(frame: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """pandas and R write row numbers first, under no name. The column of nodes then follows."""
    if frame.width < 3 or not is_unnamed(frame.columns[0]) or is_unnamed(frame.columns[1]):
        return frame
    first, second = (as_labels(column, "the node attributes") for column in frame[:, :2])
    numbers = first.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or second.is_duplicated().any():
        return frame
    matches = [c.cast(pl.String).is_in(labels.implode()).sum() for c in (first, second)]
    is_named = node_column([second.name]) is not None
    is_index = matches[1] > matches[0] or (is_named and matches[1] == matches[0])
    return frame[:, 1:] if is_index else frame


def _says_no_more(old: pl.Series, new: pl.Series) -> bool:
    """Whether another attribute has the same values as this one, but for a few corrections."""
    agrees = old.cast(pl.String).eq_missing(new.cast(pl.String)).filter(old.is_not_null())
    return agrees.sum() >= _NEARLY_ALL * len(agrees)
