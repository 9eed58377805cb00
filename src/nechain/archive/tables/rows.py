"""The rows of a table as they were given, cut and joined along with their comments and tags."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from nechain.formats.source import RowPlaces
from nechain.formats.tables import cell_types
from nechain.formats.tables.cell_types import ABSENT, Origin, Original
from nechain.formats.tables.delimited import Comments
from nechain.formats.tables.table import Table
from nechain.history.times import Times, from_series
from nechain.support.errors import InputError
from nechain.support.wording import quoted


class TableRows(NamedTuple):
    """Some rows: their cells, what each row means, the comment lines among them, and their tags."""

    cells: pl.DataFrame
    meanings: pl.DataFrame
    comments: Comments
    original: Original

    @classmethod
    def of(cls, table: Table) -> TableRows:
        """All the rows, those below a weight threshold included."""
        meanings = table.meanings if len(table.frame) else pl.DataFrame()
        return cls(table.frame, meanings, table.comments, table.original)

    @classmethod
    def joined(cls, parts: Sequence[TableRows]) -> TableRows:
        """Consecutive rows as one."""
        frames = [part.cells for part in parts]
        cells, original = cell_types.joined([(part.cells, part.original) for part in parts])
        meanings = pl.concat([part.meanings for part in parts], how="diagonal_relaxed")
        return cls(cells, meanings, _joined_comments(frames, [p.comments for p in parts]), original)

    def rising_times(self) -> Times | None:
        """The rows' times, if they are in order, so that a run of steps has a run of rows."""
        times = self.meanings.get_column("time", default=None)
        return from_series(times)[0] if times is not None and times.is_sorted() else None

    def between(self, first: int, stop: int | None) -> TableRows:
        """The rows from one place to before another, or to the end."""
        comments = tuple(
            (row - first, line)
            for row, line in self.comments
            if first <= row and (stop is None or row < stop)
        )
        rows = slice(first, stop)
        return TableRows(
            self.cells[rows], self.meanings[rows], comments, self.original.of_rows(rows)
        )


def joined_tables(tables: Sequence[Table]) -> Table:
    """Consecutive tables of one layout as one, whose rows keep their numbers."""
    frame, original = cell_types.joined([(table.frame, table.original) for table in tables])
    numbers = pl.concat([table.rows.numbers(len(table.frame)) for table in tables])
    return replace(
        tables[0],
        frame=frame,
        places=RowPlaces(tables[0].name, 0, numbers),
        comments=_joined_comments([t.frame for t in tables], [t.comments for t in tables]),
        original=original,
    )


def continuing(old: Table, addition: Table) -> Table | None:
    """An addition with the columns and the origin of an archive's table, or None if it cannot be.

    Where each cell has its own type, the addition may order its columns otherwise, lack some, and
    give them other types.
    """
    origin, own = old.original.origin, addition.original
    _refuse_new_surroundings(origin, addition)
    frame, tags = addition.frame, dict(own.tags)
    if origin.types_each_cell and own.origin.format == origin.format:
        if not set(frame.columns) <= set(old.frame.columns):
            return None
        for name in set(old.frame.columns) - set(frame.columns):
            frame = frame.with_columns(pl.lit(None).alias(name))
            if origin.format == "json":
                tags[name] = cell_types.no_tags(frame[name]).fill_null(ABSENT)
        frame = frame[old.frame.columns]
        # As a label, 2 would turn into 2.0 in a column of decimals.
        for name in (str(old.layout.roles.source), str(old.layout.roles.target)):
            if (frame[name].dtype == pl.Float64) != (old.frame[name].dtype == pl.Float64):
                return None
    elif list(frame.schema.items()) != list(old.frame.schema.items()):
        return None
    return replace(addition, frame=frame, original=Original(origin, tags))


def _refuse_new_surroundings(origin: Origin, addition: Table) -> None:
    """An archive keeps only the titles and other sheets of its first workbook."""
    known = {cell for sheet in origin.sheets for cell in sheet.cells}
    own = addition.original.origin
    place, first_row, _ = own.corner
    for index, sheet in enumerate(own.sheets):
        for cell in sheet.cells:
            row, _, text, _ = cell
            is_name = index == place and row == first_row - 1
            if cell not in known and not (is_name and text.strip() in addition.frame.columns):
                raise InputError(
                    f"{addition.name}: {quoted(text)} in the sheet {quoted(sheet.name)} is no part "
                    "of the table, and would be lost; take it out"
                )


def _joined_comments(frames: Sequence[pl.DataFrame], comments: Sequence[Comments]) -> Comments:
    starts = accumulate(map(len, frames), initial=0)
    return tuple(
        (start + row, line)
        for part, start in zip(comments, starts, strict=False)
        for row, line in part
    )
