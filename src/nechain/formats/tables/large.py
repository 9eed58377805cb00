"""The history of a large text table, built without ever holding all of its cells."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.formats import files
from nechain.formats.columns.bipartite import are_numbered_apart
from nechain.formats.columns.cells import is_integer_notation
from nechain.formats.options import ReadOptions
from nechain.formats.stream import batches_as_first_read, is_delimited
from nechain.formats.tables.direction import are_undirected
from nechain.formats.tables.metadata import marked_facts
from nechain.formats.tables.table import Table, joined_events
from nechain.history.history import History
from nechain.support import progress
from nechain.support.errors import NechainError

LARGE_BYTES = 8 * 2**20
BATCH_BYTES = 2 * 2**20
_SAMPLE_ROWS = 10_000
_LEAST_SLOTS = 1 << 20
_SLOTS_PER_LABEL = 4


class LabelPool:
    """Turns one column of labels after another into categories of one type.

    A category takes 4 bytes a row, where text takes 16 or more.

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


def read_if_large(path: str | os.PathLike[str], options: ReadOptions) -> History | None:
    """The history of a large, plain, delimited file; or None if it must be parsed whole.

    That is also so if its first rows do not settle how to read the rest, or if it has a fault,
    which the whole table can explain better.
    """
    if path == files.STANDARD_STREAM or options.needs_whole_table or options.name_pattern:
        return None
    if not is_delimited(path) or Path(path).stat().st_size < LARGE_BYTES or files.is_packed(path):
        return None
    try:
        with progress.task(f"Reading {files.display_name(path)}") as advance:
            return _history(path, options, advance)
    except NechainError:
        return None


def _history(
    path: str | os.PathLike[str], options: ReadOptions, advance: progress.Advance
) -> History | None:
    parts: list[pl.DataFrame] = []
    # A row for each batch, which stands for it in the notes.
    samples: list[Table] = []
    dropped: Counter[str] = Counter()
    pool, has_notation = LabelPool(), False
    for table in batches_as_first_read(path, options, batch_bytes=BATCH_BYTES, typed=True):
        events = table.events()
        events = events.with_columns(pool.categories(events[end]) for end in ("source", "target"))
        if not _agrees(table, events, samples[0] if samples else table):
            return None
        # A value for each column that has any; copied, since a slice would keep the batch alive.
        values = table.frame.select(pl.all().drop_nulls().first()).rows()
        example = pl.DataFrame(values, table.frame.schema, orient="row")
        samples.append(replace(table, frame=example, places=None))
        dropped += table.dropped()
        has_notation = has_notation or _has_integer_notation(table)
        # Contacts cannot contradict anything, so no error will need their row numbers.
        is_plain = table.layout.kind == "contacts" and "event" not in events.columns
        parts.append(events.drop("row") if is_plain else events)
        advance(len(events))
    frame = pl.concat([sample.frame for sample in samples], how="vertical_relaxed")
    comments = tuple(comment for sample in samples for comment in sample.comments)
    whole = replace(samples[0], frame=frame, comments=comments)
    events = joined_events(parts, whole.name)
    parts.clear()
    if whole.infers_direction:
        whole = whole.with_layout(directed=not are_undirected([events]))
    if options.bipartite is None and _seems_bipartite(whole, events):
        return None
    history = whole.history_of(events, dropped)
    # A word after a short first batch may make NA and 1e+05 words too.
    return (
        None
        if has_notation and history.labels.cast(pl.Int64, strict=False).has_nulls()
        else history
    )


def _has_integer_notation(table: Table) -> bool:
    ends = table.frame.select(str(table.layout.roles.source), str(table.layout.roles.target))
    return table.layout.integer_ids and any(
        is_integer_notation(labels.unique()).any() for labels in ends.select(pl.col(pl.String))
    )


def _seems_bipartite(table: Table, events: pl.DataFrame) -> bool:
    """Whether rows from all over the table show two numberings that the first rows did not."""
    roles = table.layout.roles
    if table.layout.bipartite or not table.layout.integer_ids:
        return False
    sample = events.select("source", "target").gather_every(len(events) // _SAMPLE_ROWS + 1)
    source, target = sample.cast(pl.String)
    return are_numbered_apart(source.alias(str(roles.source)), target.alias(str(roles.target)))


def _agrees(table: Table, events: pl.DataFrame, first: Table) -> bool:
    """Whether later rows bear out what the first ones showed of the whole history."""
    if table.frame.is_empty():
        return True
    roles = first.layout.roles
    if roles.timeset or roles.increment:
        return False  # What these mean depends on all the rows.
    is_only_contacts = first.layout.kind == "contacts" and "event" in events.columns
    if is_only_contacts and not events["event"].is_in(["contact", "tick"]).all():
        return False
    if not (markers := first.layout.markers):
        return True
    return marked_facts(table.frame.select(markers)) == marked_facts(first.frame.select(markers))
