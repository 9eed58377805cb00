"""A column of text, foreseen from the rows' events where it follows them.

Each column has a basis, such as the row's source. A cell is expected to repeat the last cell of
the same basis, so a node's role or a step's date is stored once. Only the surprises are kept.

How a table writes its times, so that their text need not be stored.
"""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.archive.coders.numbers import pack_numbers, unpack_numbers
from nechain.archive.coders.rows import Rows, group_starts, sort_order
from nechain.archive.coders.structs import Part
from nechain.archive.coders.text import pack_texts, unpack_texts
from nechain.archive.container import damaged
from nechain.archive.tables import cells
from nechain.history.building.frames import EVENT_TYPE, labelled
from nechain.history.times import Times, is_dated, to_series
from nechain.support.arrays import Flags, Ints

# Each of these directives has one meaning, whichever library prints it.
_PATTERN = r"^(shortest|whole|ticks|\.1?[0-9]f|([^%]|%-?[mdHMS]|%[Yy]|%[369]f){1,60})\Z"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?([^%]*))?")
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_DAY_MINUTES = 24 * 60
_CALENDAR = np.array(["0001-01-02", "9999-12-30"], "datetime64[D]")


class Spelling(Part, frozen=True):
    """A pattern, applied after adding a zone's offset to the time."""

    pattern: Annotated[str, msgspec.Meta(pattern=_PATTERN)] = "ticks"
    offset_minutes: Annotated[int, msgspec.Meta(gt=-_DAY_MINUTES, lt=_DAY_MINUTES)] = 0


def spelt(times: Times, spelling: Spelling) -> pl.Series:
    """Times as text. `ticks` is the whole number of a time's own units."""
    pattern = spelling.pattern
    if times.dtype.kind == "f":
        return pl.Series(_decimals(times.tolist(), pattern), dtype=pl.String)
    if not is_dated(times) or pattern == "ticks":
        return pl.Series(times.view(np.int64)).cast(pl.String)
    days = times.astype(_CALENDAR.dtype)
    if not ((days >= _CALENDAR[0]) & (days <= _CALENDAR[1])).all():
        return pl.Series(times.view(np.int64)).cast(pl.String)
    moments = to_series(times + np.timedelta64(spelling.offset_minutes, "m"))
    try:
        return moments.dt.to_string(pattern)
    except pl.exceptions.PolarsError:
        raise damaged("its times cannot be written as it says") from None


def best_spelling(times: Times, cells: pl.Series, time_format: str | None) -> Spelling:
    """The spelling that gives the most of some cells from their times."""
    first = cells.drop_nulls().first()
    candidates = [Spelling(), *_guesses(times, str(first), time_format)]
    return max(candidates, key=lambda spelling: (spelt(times, spelling) == cells).sum())


def _decimals(values: list[float], pattern: str) -> list[str]:
    if re.fullmatch(r"\.\d+f", pattern):
        return [format(value, pattern) for value in values]
    shortest = map(repr, values)
    return [text.removesuffix(".0") for text in shortest] if pattern == "whole" else list(shortest)


def _guesses(times: Times, cell: str, time_format: str | None) -> list[Spelling]:
    if times.dtype.kind == "f":
        places = min(len(cell.partition(".")[2]), 19)
        return [Spelling(pattern) for pattern in ("shortest", "whole", f".{places}f")]
    patterns, minutes = [], 0
    if is_dated(times) and (shape := _ISO.fullmatch(cell)):
        divider, seconds, _, zone = shape.groups("")
        clock = f"{divider}%H:%M{':%S' if seconds else ''}" if divider else ""
        patterns = [f"%Y-%m-%d{clock}{part}{zone}" for part in ("", ".%3f", ".%6f", ".%9f")]
        if offset := _OFFSET.search(zone):
            sign, hours, rest = offset.groups("0")
            minutes = int(f"{sign}1") * ((60 * int(hours) + int(rest)) % _DAY_MINUTES)
    elif is_dated(times) and "%" in (time_format or ""):
        padded = str(time_format).replace("%.f", "")
        patterns = [padded, re.sub("%([mdH])", r"%-\1", padded)]
    return [Spelling(pattern, minutes) for pattern in patterns if re.match(_PATTERN, pattern)]


_SAMPLE_ROWS = 200
# With more surprises than this, a library compressor does better on the whole column.
_MOST_SURPRISES = 0.25


class Basis(IntEnum):
    """What a column follows. PLAIN stores each cell, PARQUET the typed column, CONSTANT one."""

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
    """If `named`, a basis's first cell is expected to be its name: the label, time or event."""

    basis: Basis
    named: bool = False
    type_index: Annotated[int, msgspec.Meta(ge=0, lt=len(cells.TYPES))] = 0
    surprises: bytes = b""
    values: bytes = b""
    spelling: Spelling = Spelling()


class _Groups(NamedTuple):
    """The rows basis by basis, and whether each is the first of its basis."""

    order: Ints
    is_first: Flags


class ColumnCoder:
    """Codes the columns of one table, whose rows are known."""

    def __init__(self, rows: Rows, times: Times, labels: pl.Series, ends: Callable[[], Ints]):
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
        spelling = self._spelling(text, role, time_format)
        if role is not None and self._names(role, spelling).eq_missing(text).all():
            return Column(role, True, type_index, spelling=spelling)
        if len(text) and text.eq_missing(text[:1]).all():
            return Column(Basis.CONSTANT, False, type_index, values=pack_texts(text[:1]))
        bases = [basis for basis in Basis if Basis.ROW_ABOVE <= basis <= Basis.PAIR]
        choices = [Column(basis, False, type_index) for basis in bases]
        if role is not None:
            choices = [Column(role, True, type_index, spelling=spelling), choices[0]]
        best, surprises = self._least_surprising(text, choices)
        if np.count_nonzero(surprises) > _MOST_SURPRISES * len(text):
            return Column(Basis.PLAIN, False, type_index, values=pack_texts(text))
        order, is_first = self._groups(best.basis)
        return msgspec.structs.replace(
            best,
            surprises=pack_numbers(surprises.astype(np.int64), is_first.view(np.uint8)),
            values=pack_texts(text.gather(order[surprises])),
        )

    def unpack(self, packed: Column) -> pl.Series:
        """The column again."""
        if packed.basis == Basis.PARQUET:
            return cells.unpack_parquet(packed.values, self._rows.size)
        if packed.basis == Basis.PLAIN:
            text = unpack_texts(packed.values, self._rows.size)
        elif packed.basis == Basis.CONSTANT:
            text = unpack_texts(packed.values, 1).new_from_index(0, self._rows.size)
        elif packed.surprises:
            text = self._corrected(self._expected(packed), packed)
        else:
            text = self._expected(packed)
        return cells.from_text(text, cells.TYPES[packed.type_index])

    def _least_surprising(self, text: pl.Series, choices: list[Column]) -> tuple[Column, Flags]:
        trials = []
        for choice in choices:
            trials.append((choice, self._surprises(text, choice)))
            if np.count_nonzero(trials[-1][1]) <= 1:
                break
        return min(trials, key=lambda trial: np.count_nonzero(trial[1]))

    def _surprises(self, text: pl.Series, column: Column) -> Flags:
        """Basis by basis, whether each cell is not the one expected."""
        order, is_first = self._groups(column.basis)
        grouped = text.gather(order)
        surprises = grouped.ne_missing(grouped.shift()).to_numpy(writable=True)
        expected = self._expected(column).gather(order[is_first])
        surprises[is_first] = grouped.filter(is_first).ne_missing(expected).to_numpy()
        return surprises

    def _corrected(self, expected: pl.Series, packed: Column) -> pl.Series:
        order, is_first = self._groups(packed.basis)
        count = len(order)
        surprises = unpack_numbers(packed.surprises, count, is_first.view(np.uint8)) != 0
        values = unpack_texts(packed.values, int(np.count_nonzero(surprises)))
        # Each cell comes from the latest row of its basis that was first or a surprise.
        origin = np.maximum.accumulate(np.where(is_first | surprises, np.arange(count), 0))
        picks = np.empty(count, np.int64)
        picks[order] = np.where(surprises, count + surprises.cumsum() - 1, order)[origin]
        return pl.concat([expected.alias(""), values]).gather(picks)

    def _expected(self, column: Column) -> pl.Series:
        return self._names(column.basis if column.named else Basis.ROW_ABOVE, column.spelling)

    def _names(self, basis: Basis, spelling: Spelling) -> pl.Series:
        """The name of each row's basis, or null."""
        if basis == Basis.EVENT:
            return EVENT_TYPE.categories.gather(self._rows.event)
        if basis in (Basis.SOURCE, Basis.TARGET):
            return labelled(self._keys(basis)[0], self._labels.cast(pl.String))
        if basis in (Basis.TIME, Basis.END):
            return labelled(self._keys(basis)[0], spelt(self._times, spelling))
        return pl.repeat(None, self._rows.size, dtype=pl.String, eager=True)

    def _spelling(self, text: pl.Series, role: Basis | None, time_format: str | None) -> Spelling:
        if role not in (Basis.TIME, Basis.END):
            return Spelling()
        sample = np.arange(0, len(text), len(text) // _SAMPLE_ROWS + 1)
        return best_spelling(self._times[self._keys(role)[0][sample]], text[sample], time_format)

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
