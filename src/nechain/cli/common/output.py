"""The output options, and printing: results go to standard output, notes to standard error."""

import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter
lazy import polars as pl

from nechain.support.errors import InputError
from nechain.support.wording import UNPRINTABLE, printable_lines
lazy from nechain.formats.tables.writing import table_writer
lazy from nechain.history.properties.tracking import property_name
lazy from nechain.history.times import format_time, from_series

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
    try:
        text = msgspec.json.encode(result, enc_hook=_plain).decode()
    except UnicodeEncodeError:
        text = msgspec.json.encode(_encodable(result), enc_hook=_plain).decode()
    if sys.stdout.isatty():
        # JSON's own escapes keep the value, and cannot steer the terminal.
        text = UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    print(text)


def print_notes(notes: Iterable[str]) -> None:
    """Print messages on standard error, with any control characters spelt out."""
    for note in notes:
        print(printable_lines(note), file=sys.stderr)


def _plain(value: Any) -> object:
    return value.tolist()


def _encodable(value: object) -> object:
    """A file name that is not UTF-8 holds lone surrogates, which JSON text cannot."""
    if isinstance(value, Mapping):
        return {key: _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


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
