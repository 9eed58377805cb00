"""From labels to dense node codes."""

from typing import cast

import numpy as np
import polars as pl

from nechain.history.events import NO_NODE, EventTable, stable_order
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError

_MOST_PLACES = 2**31 - 2
_ROWS_PER_PASS = 1 << 16


class LabelCoder:
    """Gives each label a code, over any number of columns. Labels are told apart as text.

    The codes depend on thread timing, so `in_order_seen` renumbers a finished table.
    """

    def __init__(self) -> None:
        self._dtype = pl.Categorical(pl.Categories.random())
        # Polars forgets the categories once no column uses them.
        self._anchor = pl.Series(dtype=self._dtype)
        self._all_integers = True
        self._count = 0

    def codes(self, column: pl.Series) -> Codes:
        """The code of each label, and NO_NODE for each null."""
        if column.null_count() == len(column):
            return np.full(len(column), NO_NODE, np.int32)
        self._all_integers &= column.dtype.is_integer()
        if not column.dtype.is_integer() and not isinstance(column.dtype, pl.Categorical):
            return self._text_codes(column)
        numbers = column.to_physical()
        least, most = cast("int", numbers.min()), cast("int", numbers.max())
        if 0 <= least <= len(numbers):
            least = 0  # This spares a copy.
        if most - least > min(2 * len(numbers), _MOST_PLACES) or max(-least, most) >= 2**63:
            return self._text_codes(column)
        # Numbers that lie close together index an array, and so each is hashed only once.
        places = _filled(numbers.cast(pl.Int64) - least if least else numbers)
        return self._codes_by_place(places, least, column.dtype)

    def labels(self) -> pl.Series:
        """The label of each code: integers if only integers were given."""
        physical = pl.Series("label", np.arange(self._count, dtype=np.uint32))
        text = physical.cat.to(self._dtype).cast(pl.String)
        integers = text.cast(pl.Int64, strict=False) if self._all_integers else text
        return text if integers.has_nulls() else integers

    def in_label_order(self, *, as_text: bool = False) -> tuple[Codes, pl.Series]:
        """New codes, by old code, that do not depend on thread timing; and their labels."""
        labels = self.labels().cast(pl.String) if as_text else self.labels()
        return labels.rank("ordinal").to_numpy().astype(np.int32) - 1, labels.sort()

    def _codes_by_place(self, places: Codes, least: int, dtype: pl.DataType) -> Codes:
        # The spare last entry takes NO_NODE.
        is_used = np.zeros(int(places.max()) + 2, np.bool_)
        is_used[places] = True
        used = np.flatnonzero(is_used[:-1])
        labels = pl.Series(used + least)
        if isinstance(dtype, pl.Categorical):
            labels = labels.cast(dtype.categories.physical()).cat.to(dtype)
        codes = np.full(len(is_used), NO_NODE, np.int32)
        codes[used] = self._text_codes(labels)
        return codes[places]

    def _text_codes(self, column: pl.Series) -> Codes:
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(f"labels must be text or numbers, not {column.dtype}")
        codes = _filled(column.cast(pl.String).cast(self._dtype).to_physical())
        self._count = max(self._count, int(codes.max()) + 1)
        return codes


def _filled(numbers: pl.Series) -> Codes:
    """Small whole numbers as an array, with NO_NODE for null."""
    if numbers.dtype != pl.UInt32 or numbers.has_nulls():
        numbers = numbers.cast(pl.Int32).fill_null(NO_NODE)
    return numbers.to_numpy().view(np.int32)


def first_rows(source: Codes, target: Codes, node_count: int) -> Ints:
    """Where each node first appears: twice the row, plus one as a target; or twice the length."""
    # The spare last entry takes NO_NODE.
    first = np.full(node_count + 1, 2 * len(source))
    for start in range(0, len(source), _ROWS_PER_PASS):
        stop = min(start + _ROWS_PER_PASS, len(source))
        places = np.arange(2 * start, 2 * stop, 2)
        np.minimum.at(first, source[start:stop], places)
        np.minimum.at(first, target[start:stop], places + 1)
    return first[:-1]


def order_seen(table: EventTable, node_count: int) -> tuple[Ints, Codes]:
    """The nodes that a table names, as they first appear; and, by node, its place among them."""
    first = first_rows(table.source, table.target, node_count)
    seen = stable_order(first)[: np.count_nonzero(first < 2 * len(table.source))]
    places = np.zeros(node_count, np.int32)
    places[seen] = np.arange(len(seen))
    return seen, places


def in_order_seen(table: EventTable, labels: pl.Series) -> tuple[EventTable, pl.Series]:
    """A table and its labels, with nodes numbered as they first appear and unused ones dropped."""
    seen, codes = order_seen(table, len(labels))
    return table.recoded(codes), labels.gather(seen)
