"""From labels to dense node codes."""

from typing import cast

import numpy as np
import polars as pl

from nechain.history.table import NO_NODE, EventTable, stable_order
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError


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
        numbers = _small_numbers(column)
        if numbers is None:
            return self._text_codes(column)
        # Hashing only one example of each number is several times faster.
        examples = np.full(int(numbers.max()) + 2, -1)
        examples[numbers] = np.arange(len(numbers))
        used = np.flatnonzero(examples >= 0)
        codes = np.empty(len(examples), np.int32)
        codes[used] = self._text_codes(column.gather(examples[used]))
        return codes[numbers]

    def labels(self) -> pl.Series:
        """The label of each code: integers if only integers were given."""
        physical = pl.Series("label", np.arange(self._count, dtype=np.uint32))
        text = physical.cat.to(self._dtype).cast(pl.String)
        integers = text.cast(pl.Int64, strict=False) if self._all_integers else text
        return text if integers.has_nulls() else integers

    def in_label_order(self) -> tuple[Codes, pl.Series]:
        """New codes, by old code, that do not depend on thread timing; and their labels."""
        labels = self.labels()
        return labels.rank("ordinal").to_numpy().astype(np.int32) - 1, labels.sort()

    def _text_codes(self, column: pl.Series) -> Codes:
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(f"labels must be text or numbers, not {column.dtype}")
        physical = column.cast(pl.String).cast(self._dtype).to_physical()
        codes: Codes = physical.cast(pl.Int32).fill_null(NO_NODE).to_numpy()
        self._count = max(self._count, int(codes.max()) + 1)
        return codes


def _small_numbers(column: pl.Series) -> Ints | None:
    """Integers or categories as numbers from 0 that can index a short array, with -1 for null."""
    if not column.dtype.is_integer() and not isinstance(column.dtype, pl.Categorical | pl.Enum):
        return None
    values = column.to_physical()
    least, most = cast("int", values.min()), cast("int", values.max())
    if most - least > 2 * len(values) or max(-least, most) >= 2**63:
        return None
    return (values.cast(pl.Int64) - least).fill_null(-1).to_numpy()


def first_rows(source: Codes, target: Codes, node_count: int) -> Ints:
    """Where each node first appears: twice the row, plus one as a target; or twice the length."""
    # The spare last entry takes NO_NODE.
    first = np.full(node_count + 1, 2 * len(source))
    places = np.arange(0, 2 * len(source), 2)
    np.minimum.at(first, source, places)
    places += 1
    np.minimum.at(first, target, places)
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
