"""A user's questions about pairs, in the terms that a predictor takes."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.labels import LabelCoder
from nechain.history.table import ADD_EDGE, CONTACT
from nechain.history.time_grid import TimeGrid
from nechain.history.times import Times, from_series, is_dated, parse_time
from nechain.models.adaptive.clock import stamps_from
from nechain.models.process import Steps
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError

_COLUMNS = ("time", "source", "target")


class Queries(NamedTuple):
    """Each sees the steps before its stamp."""

    stamps: Ints
    sources: Codes
    targets: Codes

    @classmethod
    def of(cls, frame: Any, history: History, grid: TimeGrid) -> Queries:
        """From a Polars frame, or whatever one can be made of, with time, source and target."""
        frame = pl.DataFrame(frame)
        for name in _COLUMNS:
            if name not in frame.columns:
                raise InputError(
                    f"the queries need a column named {name}, but have {frame.columns}"
                )
            if frame[name].has_nulls():
                raise InputError(f"query {frame[name].is_null().arg_true()[0] + 1} has no {name}")
        stamps = stamps_from(_times_like(frame["time"], history.times), grid)
        ends = codes_of(history, frame["source"], frame["target"])
        return cls(stamps, *ends)


def codes_of(history: History, *columns: pl.Series) -> list[Codes]:
    """The codes of some labels, compared as text. Unknown ones get codes after the history's."""
    coder = LabelCoder()
    known, asked = coder.codes(history.labels), [coder.codes(column) for column in columns]
    codes = history.nodes + np.arange(len(known) + sum(map(len, asked)), dtype=np.int32)
    codes[known] = np.arange(len(known))
    return [codes[column] for column in asked]


def meetings(steps: Steps) -> Steps:
    """The contacts of some steps, with each added edge counted as one."""
    table = steps.table
    if table.only_contacts():
        return steps
    table = table.where((table.event == CONTACT) | (table.event == ADD_EDGE))
    return Steps(steps.stamps, table._replace(event=np.full_like(table.event, CONTACT)))


def _times_like(column: pl.Series, like: Times) -> Times:
    """Times in a history's own type, rounded up, so that the same events lie before them."""
    if column.is_empty():
        return like[:0]
    if column.dtype == pl.String:
        texts, places = np.unique(column.to_numpy(), return_inverse=True)
        return np.array([parse_time(text, like) for text in texts])[places]
    times, _ = from_series(column)
    if is_dated(times) != is_dated(like):
        kinds = ("numbers", "dates")
        raise InputError(
            f"the queries' times are {kinds[is_dated(times)]}, "
            f"but the history's are {kinds[is_dated(like)]}"
        )
    rounded = times.astype(like.dtype)
    return rounded if like.dtype.kind == "f" else rounded + (rounded < times).astype(np.int64)
