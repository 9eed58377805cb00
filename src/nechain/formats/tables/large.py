"""The history of a large text table, built without ever holding all of its cells.

The labels of a large table as categories: 4 bytes a row, where text takes 16 or more.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.formats import files
from nechain.formats.options import ReadOptions
from nechain.formats.stream import is_delimited, read_batches
from nechain.formats.tables.metadata import marked_facts
from nechain.formats.tables.table import Table, joined_events
from nechain.history.history import History
from nechain.support import progress
from nechain.support.errors import NechainError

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


LARGE_BYTES = 8 * 2**20
BATCH_BYTES = 2 * 2**20


def read_if_large(path: str | os.PathLike[str], options: ReadOptions) -> History | None:
    """The history of a large, plain, delimited file; or None if it must be parsed whole.

    That is also so if its first rows do not settle how to read the rest, or if it has a fault,
    which the whole table can explain better.
    """
    if path == files.STANDARD_STREAM or options.node_table is not None or options.name_pattern:
        return None
    if not is_delimited(path) or Path(path).stat().st_size < LARGE_BYTES or files.is_packed(path):
        return None
    try:
        with progress.task(f"Reading {files.display_name(path)}") as advance:
            gathered = _gathered(path, options, advance)
    except NechainError:
        return None
    return None if gathered is None else gathered[0].history_of(gathered[1])


def _gathered(
    path: str | os.PathLike[str], options: ReadOptions, advance: progress.Advance
) -> tuple[Table, pl.DataFrame] | None:
    """A few rows that stand for the table in its notes, and the events of all its rows."""
    parts: list[pl.DataFrame] = []
    samples: list[Table] = []
    pool = LabelPool()
    for table in read_batches(path, options, batch_bytes=BATCH_BYTES, typed=True):
        events = table.events()
        events = events.with_columns(pool.categories(events[end]) for end in ("source", "target"))
        if samples and not _agrees(table, events, samples[0]):
            return None
        # A value for each column that has any; copied, since a slice would keep the batch alive.
        values = table.frame.select(pl.all().drop_nulls().first()).rows()
        example = pl.DataFrame(values, table.frame.schema, orient="row")
        samples.append(replace(table, frame=example, places=None))
        # Contacts cannot contradict anything, so no error will need their row numbers.
        is_plain = table.layout.kind == "contacts" and "event" not in events.columns
        parts.append(events.drop("row") if is_plain else events)
        advance(len(events))
    frame = pl.concat([sample.frame for sample in samples], how="vertical_relaxed")
    comments = tuple(comment for sample in samples for comment in sample.comments)
    first = samples[0]
    return replace(first, frame=frame, comments=comments), joined_events(parts, first.name)


def _agrees(table: Table, events: pl.DataFrame, first: Table) -> bool:
    """Whether later rows bear out what the first ones showed of the whole history."""
    if table.frame.is_empty():
        return True
    is_only_contacts = first.layout.kind == "contacts" and "event" in events.columns
    if is_only_contacts and not events["event"].is_in(["contact", "tick"]).all():
        return False
    if not (markers := first.layout.markers):
        return True
    return marked_facts(table.frame.select(markers)) == marked_facts(first.frame.select(markers))
