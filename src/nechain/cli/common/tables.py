"""What the commands that print a table share."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from nechain.formats.tables.writing import table_writer
from nechain.history.times import format_time, from_series
from nechain.history.tracking.properties import property_name


def property_names(arguments: Iterable[str]) -> list[str]:
    """The properties in some arguments, each of which may list several with commas."""
    names = (property_name(name) for given in arguments for name in given.split(","))
    return list(dict.fromkeys(names))


def write_table(frame: pl.DataFrame, output: str, *, force: bool, json: bool) -> None:
    """Write a table, unless JSON is to take its place on standard output."""
    if output != "-" or not json:
        with table_writer(output, overwrite=force) as writer:
            writer.write(frame)


def with_iso_dates(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its dates as text in ISO 8601."""
    for column in frame:
        if column.dtype.is_temporal():
            times, zoned = from_series(column)
            texts = [format_time(time, zoned) for time in times]
            frame = frame.with_columns(pl.Series(column.name, texts, pl.String))
    return frame


def as_records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """A dict for each row, for JSON."""
    return with_iso_dates(frame).to_dicts()
