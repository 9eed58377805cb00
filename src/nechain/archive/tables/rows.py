"""The rows of a table as they were given, cut and joined along with their comments."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import msgspec
import polars as pl

from nechain.formats.source import Rows
from nechain.formats.tables.delimited import Comments
from nechain.formats.tables.table import Table
from nechain.history.times import Times, from_series


class TableRows(NamedTuple):
    """Some rows: their cells, row by row what they mean, and the comment lines among them."""

    cells: pl.DataFrame
    meanings: pl.DataFrame
    comments: Comments

    @classmethod
    def of(cls, table: Table) -> TableRows:
        """All the rows, those below a weight threshold included."""
        if table.layout.min_weight is not None:
            table = replace(table, layout=msgspec.structs.replace(table.layout, min_weight=None))
        return cls(
            table.frame, table.events() if len(table.frame) else pl.DataFrame(), table.comments
        )

    @classmethod
    def joined(cls, parts: Sequence[TableRows]) -> TableRows:
        """Consecutive rows as one."""
        cells, meanings, comments = zip(*parts, strict=True)
        meant = pl.concat(meanings, how="diagonal_relaxed")
        return cls(pl.concat(cells), meant, _joined_comments(cells, comments))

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
        return TableRows(self.cells[first:stop], self.meanings[first:stop], comments)


def joined_tables(tables: Sequence[Table]) -> Table:
    """Consecutive tables of one layout as one, whose rows keep their numbers."""
    frames = [table.frame for table in tables]
    numbers = pl.concat([table.rows.numbers(len(table.frame)) for table in tables])
    return replace(
        tables[0],
        frame=pl.concat(frames),
        places=Rows(tables[0].name, 0, numbers),
        comments=_joined_comments(frames, [table.comments for table in tables]),
    )


def _joined_comments(frames: Sequence[pl.DataFrame], comments: Sequence[Comments]) -> Comments:
    starts = accumulate(map(len, frames), initial=0)
    return tuple(
        (start + row, line)
        for part, start in zip(comments, starts, strict=False)
        for row, line in part
    )
