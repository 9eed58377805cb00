"""A source: what was read, before it is reduced to a history."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import polars as pl

from nechain.formats.warnings import warnings_about
from nechain.history.history import History
from nechain.support.errors import InputError
from nechain.support.wording import printable, quoted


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
        return described(self.built, self.name, self.how, self.omitted, self.notes)


@dataclass(frozen=True, eq=False)
class RowPlaces:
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

    def at(self, indices: pl.Series) -> RowPlaces:
        """The places of some rows, which may repeat."""
        offsets = indices if self.offsets is None else self.offsets.gather(indices)
        return replace(self, offsets=offsets)

    def where(self, kept: pl.Series) -> RowPlaces:
        """The places of the rows that a filter keeps."""
        return self.at(kept.arg_true())


def described(
    history: History, name: str, how: str, unused: Sequence[str], notes: Sequence[str]
) -> History:
    """The history, with notes that begin with one line on how it was read."""
    direction = "directed" if history.directed else "undirected"
    line = f"read {name} as {direction} {history.kind}: {how}"
    if unused:
        line += f"; not used: {', '.join(unused)}"
    return replace(
        history, notes=(printable(line), *notes, *warnings_about(history), *history.notes)
    )


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name before the errors of code that does not know it."""
    try:
        yield
    except InputError as error:
        joint = "," if str(error).startswith("row ") else ":"
        raise type(error)(f"{name}{joint} {error}") from None
