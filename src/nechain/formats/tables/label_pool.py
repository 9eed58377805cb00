"""The labels of a large table as categories: 4 bytes a row, where text takes 16 or more."""

from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

_LEAST_SLOTS = 1 << 20
_SLOTS_PER_LABEL = 4


class LabelPool:
    """Turns one column of labels after another into categories of one type.

    Polars looks up one label at a time, and waits for each cache miss. So it gets only the labels
    that are not found in an array: by their value if they are small numbers, or else by their hash.
    """

    def __init__(self) -> None:
        self._dtype = pl.Categorical(pl.Categories.random())
        # The known labels, by code. No cell is empty, so the code 0 marks a slot that is.
        self._texts = pl.Series([""])
        self._categories = self._texts.cast(self._dtype)
        self._by_value, self._by_hash = np.zeros((2, _LEAST_SLOTS), np.uint32)

    def categories(self, labels: pl.Series) -> pl.Series:
        """The same labels, which are text or whole numbers from 0 up."""
        if labels.has_nulls() or labels.is_empty():
            return labels.cast(pl.String).cast(self._dtype)
        if len(self._by_hash) < _SLOTS_PER_LABEL * len(self._texts):
            self._by_value, self._by_hash = np.zeros((2, 4 * len(self._by_hash)), np.uint32)
        if labels.dtype.is_integer() and cast("int", labels.max()) < len(self._by_value):
            table, slots = self._by_value, labels.to_numpy()
            codes = table.take(slots)
            missed = np.flatnonzero(codes == 0)
        else:
            labels = labels.cast(pl.String)
            table = self._by_hash
            slots = labels.hash().to_numpy().view(np.int64) & (len(table) - 1)
            codes = table.take(slots)
            # Two labels may share a slot.
            missed = np.flatnonzero((self._texts.gather(codes) != labels).to_numpy())
        table[slots[missed]] = codes[missed] = self._look_up(labels.gather(missed))
        return self._categories.gather(codes).alias(labels.name)

    def _look_up(self, labels: pl.Series) -> NDArray[np.uint32]:
        codes = labels.cast(pl.String).cast(self._dtype).to_physical().to_numpy()
        known, count = len(self._texts), int(codes.max(initial=0)) + 1
        if count > known:
            new = pl.int_range(known, count, dtype=pl.UInt32, eager=True).cat.to(self._dtype)
            self._categories = self._categories.append(new).rechunk()
            self._texts = self._texts.append(new.cast(pl.String)).rechunk()
        return codes
