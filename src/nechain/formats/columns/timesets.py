"""Gephi's time sets: intervals such as <[2001, 2004]; [2006, 2008)>, or timestamps."""

from collections.abc import Sequence

import polars as pl

from nechain.formats.columns import time_cells
from nechain.formats.columns.roles import called
from nechain.formats.source import RowPlaces

_NAMES = ("timeset", "timeinterval", "interval", "intervals", "timestamp", "timestamps", "time")
_BRACKET = r"[\[(][^\[\]()]+[\])]"
_TIMESET = rf"^\s*<?\s*({_BRACKET}\s*;?\s*)+>?\s*$"


def timeset_column(frame: pl.DataFrame, names: Sequence[str]) -> str | None:
    """The one of these columns that holds time sets, if any."""
    for name in called(names, _NAMES):
        cells = frame[name].drop_nulls().head()
        if cells.dtype == pl.String and cells.str.contains(_TIMESET).any():
            return name
    return None


def holds_intervals(cells: pl.Series) -> bool:
    """Whether every bracket holds two times. A list of timestamps may hold any number."""
    brackets = cells.cast(pl.String).str.extract_all(_BRACKET).explode()
    return (brackets.str.count_matches(",", literal=True) == 1).all()


def expanded(
    cells: pl.Series, time_format: str | None, rows: RowPlaces, *, as_intervals: bool
) -> pl.DataFrame:
    """The `index` of a cell, with `start` and `end` for each interval or `time` for each timestamp.

    A square bracket includes its bound, as in GEXF, and the spells that result are half-open. An
    empty cell is an interval without bounds.
    """
    text = cells.cast(pl.String)
    cause = "the time set {} cannot be read; write it like <[2001, 2004]; [2006, 2008]>"
    rows.refuse(~text.str.contains(_TIMESET), cause, text)
    frame = text.str.extract_all(_BRACKET).to_frame("bracket").with_row_index().explode("bracket")
    inside = pl.col("bracket").str.strip_chars("[]()").str.split(",")
    frame = frame.with_columns(time=inside.list.eval(pl.element().str.strip_chars(" \"'")))
    if not as_intervals:
        frame = frame.explode("time")
        places = rows.at(frame["index"])
        places.refuse(frame["time"].is_null(), "the time set is empty")
        return frame.select("index", time=time_cells.as_times(frame["time"], time_format, places))
    places = rows.at(frame["index"])
    places.refuse(frame["time"].list.len() != 2, "{} is not an interval", frame["bracket"])
    bounds = pl.concat(
        time_cells.without_open_bounds(frame["time"].list.get(place), role, far_dates=True)
        for place, role in enumerate(("start", "end"))
    )
    times = time_cells.as_times(bounds, time_format, rows.at(pl.concat([frame["index"]] * 2)))
    brackets = frame["bracket"]
    moves = pl.concat([brackets.str.starts_with("("), brackets.str.ends_with("]")])
    times = time_cells.next_after(times).zip_with(moves.fill_null(False), times)
    return frame.select("index", start=times[: len(frame)], end=times[len(frame) :])
