"""The history of a large text table, built without ever holding all of its cells."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from nechain.formats import files
from nechain.formats.options import ReadOptions
from nechain.formats.tables.batches import is_delimited, read_batches
from nechain.formats.tables.facts import marked_facts
from nechain.formats.tables.label_pool import LabelPool
from nechain.formats.tables.table import Table, joined_events
from nechain.history.history import History
from nechain.support import progress
from nechain.support.errors import NechainError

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
