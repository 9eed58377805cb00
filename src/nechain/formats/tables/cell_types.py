"""What a typed table holds besides its frame, so that each value can be restored with its type.

JSON and workbooks give a type to each cell, where a frame has one for each column. A column that
mixes types is therefore held as text, with a parallel column of tags that give each cell's type.
"""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

import msgspec
import polars as pl

# The tags, which archives store. A cell without one is just what the frame holds. ABSENT marks a
# key that a JSON object lacks. PADDED is followed by the cell's text with its outer spaces.
ABSENT, JSON, DATE, CLOCK, DURATION, PADDED = "-", "j", "d", "t", "p", "s"

type Tags = Mapping[str, pl.Series]

_EXACT_INTEGERS = 2**53
_TEMPORAL = (dt.date, dt.time, dt.timedelta)
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_COLUMN_TYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    dt.date: pl.Date(),
    dt.datetime: pl.Datetime("us"),
    dt.time: pl.Time(),
    dt.timedelta: pl.Duration("us"),
}


class Sheet(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A sheet's cells other than the table's rows, each as row, column, text and tag."""

    name: str
    cells: tuple[tuple[int, int, str, str | None], ...] = ()
    hidden: bool = False


class Origin(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The facts that hold for a whole table. `format` is empty for text, or if it is not known.

    derived: the columns that are copies of nested fields, and no part of the source.
    arrow_types: an Arrow schema of the columns whose types Polars would change.
    sheets, corner: a workbook's sheets, and the sheet, row and column of the table's first cell.
    """

    format: Literal["", "frame", "json", "workbook"] = ""
    derived: tuple[str, ...] = ()
    arrow_types: bytes = b""
    sheets: tuple[Sheet, ...] = ()
    corner: tuple[int, int, int] = (0, 0, 0)

    @property
    def types_each_cell(self) -> bool:
        """Whether a column's type is only inferred, and so may differ from one part to the next."""
        return self.format in ("json", "workbook")


@dataclass(frozen=True, eq=False)
class Original:
    """A table's origin, the tags of the columns that need any, and what cannot be restored."""

    origin: Origin = field(default_factory=Origin)
    tags: Tags = field(default_factory=dict)
    lost: tuple[str, ...] = ()

    def of_rows(self, rows: pl.Series | slice | None) -> Original:
        """The same for some of the table's rows, or with None for all."""
        if rows is None:
            return self
        tags = {name: column[rows] for name, column in self.tags.items()}
        return replace(self, tags={n: t for n, t in tags.items() if t.null_count() < len(t)})


def no_tags(column: pl.Series) -> pl.Series:
    """The tags of a column whose cells need none."""
    return pl.Series(column.name, dtype=pl.String).clear(len(column))


def exact_number(text: str) -> float | Decimal:
    """A JSON decimal as a float, unless that would lose some of its digits."""
    number = float(text)
    return (
        number if repr(number) == text or Decimal(repr(number)) == Decimal(text) else Decimal(text)
    )


_PARSERS: dict[str, Callable[[str], Any]] = {
    JSON: msgspec.json.Decoder(float_hook=exact_number).decode,
    DATE: lambda text: (dt.datetime if "T" in text else dt.date).fromisoformat(text),
    CLOCK: dt.time.fromisoformat,
    DURATION: lambda text: msgspec.convert(text, dt.timedelta),
}


def tagged_text(value: Any) -> tuple[Any, str | None]:
    """A value's text, and the tag with which `value_of` turns that back into the value."""
    if value is None or isinstance(value, str):
        return value, None
    if isinstance(value, _TEMPORAL):
        if isinstance(value, dt.timedelta):
            return msgspec.to_builtins(value), DURATION
        return value.isoformat(), DATE if isinstance(value, dt.date) else CLOCK
    try:
        return _ENCODER.encode(value).decode(), JSON
    except TypeError:
        return str(value), None


def value_of(cell: Any, tag: str | None) -> Any:
    """The value of a cell with a tag."""
    return _PARSERS[tag](cell) if tag in _PARSERS else cell


def values_of(column: pl.Series, tags: Tags) -> list[Any]:
    """A column's Python values."""
    cells = column.to_list()
    return (
        list(map(value_of, cells, tags[column.name], strict=True)) if column.name in tags else cells
    )


def typed_column(name: str, values: Sequence[Any]) -> tuple[pl.Series, pl.Series | None]:
    """A column of the values' one type, or else their text and their tags."""
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.Series(name, values), None
    if len(types) == 1 and (dtype := _COLUMN_TYPES.get(next(iter(types)))):
        with suppress(OverflowError, TypeError):
            return pl.Series(name, values, dtype), None
    if types <= {dict, list, int, float, bool}:
        # The same as below, but faster. A list from a data frame may hold what JSON cannot.
        with suppress(TypeError):
            encoded = [None if value is None else _ENCODER.encode(value) for value in values]
            column = pl.Series(name, encoded, pl.Binary).cast(pl.String)
            return column, no_tags(column).set(column.is_not_null(), JSON)
    text, tags = zip(*map(tagged_text, values), strict=True)
    return pl.Series(name, text, pl.String), pl.Series(name, tags, pl.String)


def sheet_column(name: str, values: Sequence[Any]) -> tuple[pl.Series, pl.Series | None]:
    """The same for a sheet, which has one type for all numbers and one for dates and datetimes."""
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        numbers = pl.Series(name, values, pl.Float64)
        whole = numbers.cast(pl.Int64, strict=False)
        return (whole if whole.cast(pl.Float64).equals(numbers) else numbers), None
    if dt.datetime in types and types <= {dt.date, dt.datetime}:
        moments = pl.Series(name, values, pl.Datetime("ms"), strict=False)
        days = moments.cast(pl.Date)
        return (days if days.cast(moments.dtype).equals(moments) else moments), None
    if float in types:
        values = list(map(whole_as_int, values))
    return typed_column(name, values)


def restored_frame(frame: pl.DataFrame, original: Original) -> pl.DataFrame:
    """The source's own columns and values. A column of mixed types holds Python objects."""
    frame = frame.drop(original.origin.derived)
    return frame.with_columns(
        _native_column(name, values_of(frame[name], original.tags))
        for name, tags in original.tags.items()
        if name in frame.columns and tags.is_in(list(_PARSERS)).any()
    )


def joined(parts: Sequence[tuple[pl.DataFrame, Original]]) -> tuple[pl.DataFrame, Original]:
    """Consecutive parts of a table as one. A column whose type differs between them is retyped."""
    first, origin = parts[0][0], parts[0][1].origin
    is_retyped = origin.types_each_cell and any(f.schema != first.schema for f, _ in parts)
    if not is_retyped and not any(original.tags for _, original in parts):
        return pl.concat([frame for frame, _ in parts], how="vertical_relaxed"), parts[0][1]
    retyped = sheet_column if origin.format == "workbook" else typed_column
    columns, tags = {}, {}
    for name in first.columns:
        own = pl.concat(
            original.tags.get(name, no_tags(frame[name])).alias(name) for frame, original in parts
        )
        if len({frame[name].dtype for frame, _ in parts}) == 1:
            columns[name] = pl.concat(frame[name] for frame, _ in parts)
        else:
            values = [v for frame, original in parts for v in values_of(frame[name], original.tags)]
            columns[name], types = retyped(name, values)
            own = own.set(own.is_in(list(_PARSERS)), None)
            own = own if types is None else own.fill_null(types)
        if own.null_count() < len(own):
            tags[name] = own
    return pl.DataFrame(columns), replace(parts[0][1], tags=tags)


def whole_as_int(value: Any) -> Any:
    """A sheet's value, with 7.0 as 7."""
    is_whole = type(value) is float and value.is_integer() and abs(value) <= _EXACT_INTEGERS
    return int(value) if is_whole else value


def _native_column(name: str, values: list[Any]) -> pl.Series:
    """A column of one Polars type, such as a list, if that holds the same values."""
    are_numbers = set(map(type, values)) <= {int, float, type(None)}
    with suppress(pl.exceptions.PolarsError, OverflowError, TypeError, ValueError):
        column = pl.Series(name, values, pl.Float64 if are_numbers else None)
        back = column.to_list()
        # In Python True equals 1, so their JSON is compared too.
        if back == values and (are_numbers or _ENCODER.encode(back) == _ENCODER.encode(values)):
            return column
    return pl.Series(name, values, pl.Object)
