"""Whole steps from rows that come in batches, which may end in the middle of a step.

Streamed compression, streamed scoring and the watch all cut their rows here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, Self

import polars as pl

from nechain.formats.tables.table import joined_events
from nechain.support.errors import InputError


class OutOfOrderError(InputError):
    """A row that goes back in time, in a table that is too long to sort."""


class TimedRows(Protocol):
    """Consecutive rows of a table, in any form that can be cut and joined."""

    @property
    def meanings(self) -> pl.DataFrame:
        """A frame with the `time` of each row, and its number in the file as `row`."""

    def between(self, first: int, stop: int | None) -> Self:
        """The rows from one place to before another, or to the end."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Consecutive rows as one."""


class EventRows(NamedTuple):
    """The plainest `TimedRows`: a frame as `Table.events` gives it."""

    meanings: pl.DataFrame

    def between(self, first: int, stop: int | None) -> EventRows:
        """The rows from one place to before another, or to the end."""
        return EventRows(self.meanings[first:stop])

    @classmethod
    def joined(cls, parts: Sequence[EventRows]) -> EventRows:
        """Consecutive rows as one."""
        return cls(concatenated(*(part.meanings for part in parts)))


def concatenated(*frames: pl.DataFrame) -> pl.DataFrame:
    """Frames of events as one, with times of the finest type. Empty ones need no columns."""
    first, *later = [frame for frame in frames if not frame.is_empty()] or [frames[0]]
    if not later:
        return first
    if all(frame.dtypes == first.dtypes for frame in later):
        return pl.concat([first, *later])
    return joined_events([first, *later], "the stream")


class StepBuffer[R: TimedRows]:
    """Holds rows that are in time order, and gives them back in runs of whole steps."""

    def __init__(self) -> None:
        self._parts: list[R] = []

    def __len__(self) -> int:
        return sum(len(part.meanings) for part in self._parts)

    def add(self, rows: R) -> None:
        """Take rows that are no earlier than those before."""
        self._parts.append(rows)

    @property
    def held(self) -> R:
        """All the rows that are waiting. Some must have been added."""
        if len(self._parts) > 1:
            self._parts = [self._parts[0].joined(self._parts)]
        return self._parts[0]

    def take(self, steps: int | None = None, *, is_last_whole: bool = False) -> R | None:
        """The whole steps, if there are any; or the first `steps` of them, if there are so many.

        The last step may go on in later rows, unless `is_last_whole`.
        """
        if not len(self):
            return None
        held = self.held
        times = held.meanings["time"]
        stop = len(times) if is_last_whole else int(times.search_sorted(times[-1:], "left")[0])
        if steps is not None:
            lengths = times[:stop].rle().struct.field("len")
            stop = int(lengths[:steps].sum()) if len(lengths) >= steps else 0
        if stop == 0:
            return None
        self._parts = [held.between(stop, None)]
        return held.between(0, stop)


def whole_steps[R: TimedRows](
    name: str, batches: Iterable[R], least_rows: Callable[[], int] = lambda: 1
) -> Iterator[R]:
    """Cut the batches of a table in time order anew, so that no step is split.

    A run is given once `least_rows()` rows are waiting. The last run has all the rest.
    """
    buffer = StepBuffer[R]()
    for batch in batches:
        buffer.add(batch)
        if len(buffer) >= least_rows():
            _check_order(name, buffer.held.meanings)
            if (rows := buffer.take()) is not None:
                yield rows
    if len(buffer):
        _check_order(name, buffer.held.meanings)
        yield buffer.held


def _check_order(name: str, rows: pl.DataFrame) -> None:
    if (falls := rows["time"] < rows["time"].shift()).any():
        raise OutOfOrderError(
            f"{name}, row {rows['row'][falls.arg_true()[0]]}: its time is before that of the row "
            "above; a table this long is read piece by piece, so sort it by time"
        )
