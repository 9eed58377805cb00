"""The coding of a table's columns, each predicted from the rows' events where it follows them.

Each column has a basis, such as the row's source. A cell is predicted to repeat the last cell with
the same value of the basis, so a node's role or a step's date is stored once. Only the
mispredicted cells are kept.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.archive.coders.numbers import pack_numbers, unpack_numbers
from nechain.archive.coders.rows import CodedRows, group_starts, sort_order
from nechain.archive.coders.structs import Part
from nechain.archive.coders.text import pack_texts, unpack_texts
from nechain.archive.tables import cells
from nechain.archive.tables.time_formats import TimeFormat, best_format, formatted
from nechain.history.building.frames import EVENT_TYPE, labelled
from nechain.history.times import Times
from nechain.support.arrays import Flags, Ints

_SAMPLE_ROWS = 200
# With more misses than this, a library compressor does better on the whole column.
_MOST_MISSES = 0.25


class Basis(IntEnum):
    """What predicts a column. PLAIN stores each cell, PARQUET the typed column, CONSTANT one."""

    PLAIN = 0
    PARQUET = 1
    ROW_ABOVE = 2
    TIME = 3
    EVENT = 4
    SOURCE = 5
    TARGET = 6
    PAIR = 7
    END = 8
    CONSTANT = 9


class Column(Part, frozen=True):
    """A coded column. If `named`, a group's first cell is predicted as its label, time or event."""

    basis: Basis
    named: bool = False
    type_index: Annotated[int, msgspec.Meta(ge=0, lt=len(cells.TYPES))] = 0
    misses: bytes = b""
    values: bytes = b""
    style: TimeFormat = TimeFormat()


class _Groups(NamedTuple):
    """The rows grouped by their value of a basis, and whether each is the first of its group."""

    order: Ints
    is_first: Flags


class ColumnCoder:
    """Codes the columns of one table, whose rows are known."""

    def __init__(self, rows: CodedRows, times: Times, labels: pl.Series, ends: Callable[[], Ints]):
        self._rows, self._times, self._labels = rows, times, labels
        self._ends = cache(ends)
        # A cached method would make a cycle, and keep each page's arrays until a collection.
        self._known_groups: dict[Basis, _Groups] = {}

    def pack(self, column: pl.Series, role: Basis | None, time_format: str | None) -> Column:
        """Code a column. `role` is the basis that it names, if any."""
        text = cells.as_text(column)
        if text is None:
            return Column(Basis.PARQUET, values=cells.pack_parquet(column))
        type_index = cells.TYPES.index(column.dtype)
        style = self._time_style(text, role, time_format)
        if role is not None and self._names(role, style).eq_missing(text).all():
            return Column(role, True, type_index, style=style)
        if len(text) and text.eq_missing(text[:1]).all():
            return Column(Basis.CONSTANT, False, type_index, values=pack_texts(text[:1]))
        bases = [basis for basis in Basis if Basis.ROW_ABOVE <= basis <= Basis.PAIR]
        choices = [Column(basis, False, type_index) for basis in bases]
        if role is not None:
            choices = [Column(role, True, type_index, style=style), choices[0]]
        best, misses = self._best_predictor(text, choices)
        if np.count_nonzero(misses) > _MOST_MISSES * len(text):
            return Column(Basis.PLAIN, False, type_index, values=pack_texts(text))
        order, is_first = self._groups(best.basis)
        return msgspec.structs.replace(
            best,
            misses=pack_numbers(misses.astype(np.int64), is_first.view(np.uint8)),
            values=pack_texts(text.gather(order[misses])),
        )

    def unpack(self, packed: Column) -> pl.Series:
        """The column again."""
        if packed.basis == Basis.PARQUET:
            return cells.unpack_parquet(packed.values, self._rows.size)
        if packed.basis == Basis.PLAIN:
            text = unpack_texts(packed.values, self._rows.size)
        elif packed.basis == Basis.CONSTANT:
            text = unpack_texts(packed.values, 1).new_from_index(0, self._rows.size)
        elif packed.misses:
            text = self._corrected(self._expected(packed), packed)
        else:
            text = self._expected(packed)
        return cells.from_text(text, cells.TYPES[packed.type_index])

    def _best_predictor(self, text: pl.Series, choices: list[Column]) -> tuple[Column, Flags]:
        trials = []
        for choice in choices:
            trials.append((choice, self._mispredicted(text, choice)))
            if np.count_nonzero(trials[-1][1]) <= 1:
                break
        return min(trials, key=lambda trial: np.count_nonzero(trial[1]))

    def _mispredicted(self, text: pl.Series, column: Column) -> Flags:
        """Whether each cell, in the order of the groups, differs from its prediction."""
        order, is_first = self._groups(column.basis)
        grouped = text.gather(order)
        misses = grouped.ne_missing(grouped.shift()).to_numpy(writable=True)
        expected = self._expected(column).gather(order[is_first])
        misses[is_first] = grouped.filter(is_first).ne_missing(expected).to_numpy()
        return misses

    def _corrected(self, expected: pl.Series, packed: Column) -> pl.Series:
        order, is_first = self._groups(packed.basis)
        count = len(order)
        misses = unpack_numbers(packed.misses, count, is_first.view(np.uint8)) != 0
        values = unpack_texts(packed.values, int(np.count_nonzero(misses)))
        # Each cell comes from the latest row of its basis that was first or a miss.
        origin = np.maximum.accumulate(np.where(is_first | misses, np.arange(count), 0))
        sources = np.empty(count, np.int64)
        sources[order] = np.where(misses, count + misses.cumsum() - 1, order)[origin]
        return pl.concat([expected.alias(""), values]).gather(sources)

    def _expected(self, column: Column) -> pl.Series:
        return self._names(column.basis if column.named else Basis.ROW_ABOVE, column.style)

    def _names(self, basis: Basis, style: TimeFormat) -> pl.Series:
        """The name of each row's basis, or null."""
        if basis == Basis.EVENT:
            return EVENT_TYPE.categories.gather(self._rows.event)
        if basis in (Basis.SOURCE, Basis.TARGET):
            return labelled(self._keys(basis)[0], self._labels.cast(pl.String))
        if basis in (Basis.TIME, Basis.END):
            return labelled(self._keys(basis)[0], formatted(self._times, style))
        return pl.repeat(None, self._rows.size, dtype=pl.String, eager=True)

    def _time_style(
        self, text: pl.Series, role: Basis | None, time_format: str | None
    ) -> TimeFormat:
        if role not in (Basis.TIME, Basis.END):
            return TimeFormat()
        sample = np.arange(0, len(text), len(text) // _SAMPLE_ROWS + 1)
        return best_format(self._times[self._keys(role)[0][sample]], text[sample], time_format)

    def _groups(self, basis: Basis) -> _Groups:
        if basis not in self._known_groups:
            keys = self._keys(basis)
            order = sort_order(keys)
            self._known_groups[basis] = _Groups(order, group_starts(keys, order))
        return self._known_groups[basis]

    def _keys(self, basis: Basis) -> list[NDArray[Any]]:
        rows = self._rows
        if basis == Basis.END:
            return [self._ends()]
        keys: dict[Basis, list[NDArray[Any]]] = {
            Basis.TIME: [rows.step],
            Basis.EVENT: [rows.event],
            Basis.SOURCE: [rows.source],
            Basis.TARGET: [rows.target],
            Basis.PAIR: [rows.source, rows.target],
        }
        return keys.get(basis) or [np.zeros(rows.size, np.uint8)]
