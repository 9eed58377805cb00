"""A source: what was read, before it is reduced to a history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import polars as pl

from nechain.history.history import History
from nechain.support.errors import InputError
from nechain.support.wording import counted, printable, quoted

_FIRST_DATE, _LAST_DATE = 18000101, 21000101


class Source(Protocol):
    """A file, a folder or an object in memory that has been parsed."""

    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def omitted(self) -> tuple[str, ...]:
        """The data in it that its history leaves out, a phrase each."""

    def history(self) -> History:
        """Its history. The first note says how it was read."""


@dataclass(frozen=True, eq=False)
class Built:
    """A source that is not a table: only its history is kept."""

    name: str
    built: History
    how: str
    omitted: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def history(self) -> History:
        """Its history. The first note says how it was read."""
        return described(self.built, self, self.how, self.notes)


@dataclass(frozen=True, eq=False)
class Rows:
    """Where the rows of a frame were in their file, for messages."""

    name: str
    first: int = 1
    offsets: pl.Series | None = None
    noun: str = "row"

    def error(self, index: int, cause: str) -> InputError:
        """The error for one row of the frame."""
        offset = index if self.offsets is None else self.offsets[index]
        return InputError(f"{self.name}, {self.noun} {self.first + offset}: {cause}")

    def refuse(self, bad: pl.Series, cause: str, values: pl.Series | None = None) -> None:
        """Raise for the first bad row, if any. Its value takes the place of {} in the cause."""
        if bad.any():
            index = bad.arg_true()[0]
            shown = cause if values is None else cause.replace("{}", quoted(values[index]), 1)
            raise self.error(index, shown)

    def numbers(self, count: int) -> pl.Series:
        """The number of each row, as the column by which a history's errors name it."""
        offsets = (
            pl.int_range(count, dtype=pl.UInt32, eager=True)
            if self.offsets is None
            else self.offsets
        )
        return (offsets + self.first).alias("row")

    def where(self, kept: pl.Series) -> Rows:
        """The places of the rows that a filter keeps."""
        offsets = kept.arg_true() if self.offsets is None else self.offsets.filter(kept)
        return replace(self, offsets=offsets)


def described(history: History, source: Source, how: str, notes: Sequence[str] = ()) -> History:
    """The history, with notes that begin with one line on how it was read."""
    direction = "directed" if history.directed else "undirected"
    line = f"read {source.name} as {direction} {history.kind}: {how}"
    if source.omitted:
        line += f"; not used: {', '.join(source.omitted)}"
    doubts = (
        *_lookalike_notes(history.labels),
        *_decimal_twin_notes(history.labels),
        *_compact_date_notes(history),
    )
    return replace(history, notes=(printable(line), *notes, *doubts, *history.notes))


def _compact_date_notes(history: History) -> list[str]:
    """As numbers, 20240131 and 20240201 are 70 apart."""
    times = history.times
    if (
        times.dtype.kind != "i"
        or not len(times)
        or not _FIRST_DATE <= times[0] <= times[-1] <= _LAST_DATE
    ):
        return []
    if pl.Series(times).cast(pl.String).str.to_date("%Y%m%d", strict=False).has_nulls():
        return []
    return [f"times such as {times[0]} are taken as numbers; for dates, give --time-format %Y%m%d"]


def _decimal_twin_notes(labels: pl.Series) -> list[str]:
    """Data frames write 2 as 2.0 in a column that has an empty cell."""
    if labels.dtype != pl.String:
        return []
    wholes = labels.filter(labels.str.ends_with(".0")).str.strip_suffix(".0")
    twins = wholes.filter(wholes.is_in(labels.implode())) if len(wholes) else wholes
    if twins.is_empty():
        return []
    return [
        f"labels such as {quoted(twins[0])} and {quoted(twins[0] + '.0')} are different nodes; "
        r"--rename '\.0$=' joins them"
    ]


def _lookalike_notes(labels: pl.Series) -> list[str]:
    """Labels are kept as given, so say when two of them would look the same."""
    if labels.dtype != pl.String or not labels.str.contains(r"[^ -~]|^ | $").any():
        return []
    forms = labels.str.normalize("NFKC").str.strip_chars()
    repeats = labels.filter(~forms.is_first_distinct())
    if repeats.is_empty():
        return []
    return [
        f"kept {counted(len(repeats), 'label')} apart from another that differs only in outer "
        f"spaces or in Unicode form, such as {quoted(repeats[0])}; --rename can join them"
    ]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name before the errors of code that does not know it."""
    try:
        yield
    except InputError as error:
        joint = "," if str(error).startswith("row ") else ":"
        raise type(error)(f"{name}{joint} {error}") from None
