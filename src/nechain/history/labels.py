"""From labels to dense node codes."""

import numpy as np
import polars as pl

from nechain.history.table import NO_NODE, EventTable
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError


class LabelCoder:
    """Gives each label a code, over any number of columns. Labels are told apart as text.

    The codes depend on thread timing, so `in_order_seen` renumbers a finished table.
    """

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        self._dtype = pl.Categorical(self._categories)
        # Polars forgets the categories once no column uses them.
        self._anchor = pl.Series(dtype=self._dtype)
        self._all_integers = True

    def codes(self, column: pl.Series) -> Codes:
        """The code of each label, and NO_NODE for each null."""
        if column.null_count() == len(column):
            return np.full(len(column), NO_NODE, np.int32)
        self._all_integers &= column.dtype.is_integer()
        physical = as_text(column).cast(self._dtype).to_physical().cast(pl.Int32)
        return physical.fill_null(NO_NODE).to_numpy()

    def labels(self) -> pl.Series:
        """The label of each code: integers if only integers were given."""
        text = self._categories.to_series().alias("label")
        integers = text.cast(pl.Int64, strict=False) if self._all_integers else text
        return text if integers.has_nulls() else integers

    def in_label_order(self) -> tuple[Codes, pl.Series]:
        """New codes, by old code, that do not depend on thread timing; and their labels."""
        labels = self.labels()
        return labels.rank("ordinal").to_numpy().astype(np.int32) - 1, labels.sort()


def as_text(column: pl.Series) -> pl.Series:
    """Labels as strings."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"labels must be text or numbers, but {column.name} holds {column.dtype}")
    return column.cast(pl.String)


def first_rows(source: Codes, target: Codes, node_count: int) -> Ints:
    """Where each node first appears: twice the row, plus one as a target; or twice the length."""
    # The spare last entry takes NO_NODE.
    first = np.full(node_count + 1, 2 * len(source))
    places = np.arange(0, 2 * len(source), 2)
    np.minimum.at(first, source, places)
    places += 1
    np.minimum.at(first, target, places)
    return first[:-1]


def in_order_seen(table: EventTable, labels: pl.Series) -> tuple[EventTable, pl.Series]:
    """A table and its labels, with nodes numbered as they first appear and unused ones dropped."""
    first = first_rows(table.source, table.target, len(labels))
    order = np.argsort(first)[: np.count_nonzero(first < 2 * len(table.source))]
    codes = np.zeros(len(labels), np.int32)
    codes[order] = np.arange(len(order))
    return table.recoded(codes), labels.gather(order)
