"""Results go to standard output; notes go to standard error.

What the commands that print a table share.

Progress bars, for a terminal only.
"""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

import msgspec
import polars as pl
from cyclopts import Parameter
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

from nechain.formats.tables.writing import table_writer
from nechain.history.properties.tracking import property_name
from nechain.history.times import format_time, from_series
from nechain.support import progress
from nechain.support.errors import InputError

# A flag with no --no- form.
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
# A value that may begin with a hyphen, as - and negative times do.
HYPHENS = Parameter(allow_leading_hyphen=True)
OUTPUT = Parameter(name=["--output", "-o"], allow_leading_hyphen=True)
JsonFlag = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print the result as one JSON object.")
]
ForceFlag = Annotated[
    bool, Parameter(name=["--force", "-f"], negative=(), help="Replace an existing output file.")
]


def check_json_is_alone(output: str, json: bool) -> None:
    """Refuse to put both the JSON and the output itself on standard output."""
    if json and output == "-":
        raise InputError("--json needs -o FILE, since both would go to standard output")


def print_json(result: Mapping[str, object]) -> None:
    """Print one JSON object on one line. NumPy values are converted; NaN and infinity are null."""
    print(msgspec.json.encode(result, enc_hook=_plain).decode())


def print_notes(notes: Iterable[str]) -> None:
    """Tell the user what is not a result."""
    for note in notes:
        print(note, file=sys.stderr)


def _plain(value: Any) -> object:
    return value.tolist()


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


# Quick work shows nothing, and so never loads Rich's live display.
_PATIENCE_SECONDS = 0.5


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[progress.Advance]:
    """A bar on standard error that appears once the work has lasted, and vanishes with it."""
    began, done = time.monotonic(), 0.0
    bars: list[tuple[Any, Any]] = []

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        if not bars and time.monotonic() - began > _PATIENCE_SECONDS:
            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bars.append((stack.enter_context(bar), bar.add_task(escape(description), total=total)))
        for bar, task in bars:
            bar.update(task, completed=done)

    with ExitStack() as stack:
        # Work inside this work is already counted by it.
        stack.callback(progress.display.reset, progress.display.set(progress.no_display))
        yield advance
