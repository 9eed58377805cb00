"""JSON Lines, or one JSON array of objects, to cells and back."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from nechain.formats.files import File, checked_text
from nechain.formats.source import RowPlaces
from nechain.formats.tables import cell_types
from nechain.formats.tables.cell_types import ABSENT, JSON, Origin, Original
from nechain.formats.tables.delimited import Cells, without_blank_rows
from nechain.support.errors import InputError
from nechain.support.wording import first_line, quoted

_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_JSON_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*\{")
# Python writes these though JSON lacks them. Strings are matched too, to be left as they are.
_NON_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity')
_MORE_DIGITS_THAN_A_FLOAT = r"[1-9][0-9.]{18}"


def is_json_array(text: bytes) -> bool:
    """Whether text is one JSON array of objects."""
    return bool(_JSON_ARRAY.match(text))


def is_json(text: bytes) -> bool:
    """Whether text is JSON Lines, or one JSON array of objects."""
    return bool(_JSON_OBJECT.match(text) or is_json_array(text))


def json_file_cells(file: File) -> Cells:
    """The cells of a whole file."""
    return json_cells(checked_text(file.name, file.data), RowPlaces(file.name))


def json_cells(text: bytes, rows: RowPlaces) -> Cells:
    """A column for each key. Lists, objects and columns of mixed types become tagged text."""
    columns, tags = {}, {}
    lost: tuple[str, ...] = ()
    if b"NaN" in text or b"Infinity" in text:
        nulled = _NON_FINITE.sub(lambda found: found[1] or b"null", text)
        text, lost = nulled, ("its NaN and Infinity values",) * (nulled != text)
    has_nulls = b"null" in text
    try:
        records = _records(text, rows)
        for key in dict.fromkeys(chain.from_iterable(records)):
            column, types = cell_types.typed_column(key, [record.get(key) for record in records])
            absent = column.is_null()
            if has_nulls and column.has_nulls():
                absent = pl.Series([key not in record for record in records])
            columns[key] = column
            if absent.any():
                types = cell_types.no_tags(column) if types is None else types
                types = types.set(absent, ABSENT)
            if types is not None:
                tags[key] = types
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{rows.name}: is not valid JSON ({first_line(error)})") from None
    next_row = rows.first + text.count(b"\n")
    cells = without_blank_rows(Cells(pl.DataFrame(columns), rows, next_row=next_row))
    if has_nulls and len(cells.frame) < sum(map(bool, records)):
        lost += ("the rows that hold only nulls",)
    original = Original(Origin("json"), tags, lost).of_rows(cells.rows.offsets)
    return cells._replace(original=original)


def as_json_lines(frame: pl.DataFrame, original: Original) -> bytes:
    """An object for each row. A tagged cell is written as the JSON value that it was."""
    for column in frame:
        _refuse_unwritable(column, is_restored=bool(original.origin.format))
    if not original.tags:
        return frame.write_ndjson().encode()
    members = pl.DataFrame({c.name: _members(c, original.tags.get(c.name)) for c in frame})
    lines = members.select("{" + pl.concat_str(pl.all(), separator=",", ignore_nulls=True) + "}\n")
    return str(lines.to_series().str.join("").item()).encode()


def json_text(column: pl.Series) -> pl.Series:
    """Each value of a column as JSON."""
    _refuse_unwritable(column, is_restored=True)
    objects = column.to_frame("v").to_struct().struct.json_encode()
    return objects.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)


def _records(text: bytes, rows: RowPlaces) -> list[dict[str, Any]]:
    is_precise = pl.Series([text]).cast(pl.String).str.contains(_MORE_DIGITS_THAN_A_FLOAT).item()
    hook = cell_types.exact_number if is_precise else None
    if is_json_array(text):
        return msgspec.json.Decoder(list[dict[str, Any]], float_hook=hook).decode(text)
    decoder = msgspec.json.Decoder(dict[str, Any], float_hook=hook)
    with suppress(msgspec.MsgspecError):
        # This is faster, but cannot number the rows if any is blank or faulty.
        whole = decoder.decode_lines(text)
        if len(whole) == text.count(b"\n") + (not text.endswith(b"\n")):
            return whole
    records: list[dict[str, Any]] = []
    try:
        records.extend(decoder.decode(line) if line.strip() else {} for line in text.split(b"\n"))
    except msgspec.MsgspecError as error:
        raise rows.error(len(records), f"is not one JSON object ({first_line(error)})") from None
    return records


def _members(column: pl.Series, tags: pl.Series | None) -> pl.Series:
    """Each cell as "key":value, or null where its object lacks the key."""
    values = json_text(column)
    if tags is not None:
        values = values.zip_with(tags.ne_missing(JSON), column.cast(pl.String))
        values = values.set(tags.eq_missing(ABSENT), None)
    return f"{msgspec.json.encode(column.name).decode()}:" + values


def _refuse_unwritable(column: pl.Series, *, is_restored: bool) -> None:
    """JSON has no bytes, NaN or infinity. In a table of results, the last two become null."""
    for values in _leaves(column):
        if values.dtype in (pl.Binary, pl.Object) or isinstance(values.dtype, pl.BaseExtension):
            what = f"{values.dtype} values"
        elif is_restored and values.dtype.is_float() and not values.is_finite().all():
            what = "NaN or infinity"
        else:
            continue
        raise InputError(
            f"cannot hold the {what} of the column {quoted(column.name)}; use .parquet"
        )


def _leaves(column: pl.Series) -> Iterator[pl.Series]:
    """The innermost values of a column of lists or structs."""
    if isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _leaves(field)
    elif isinstance(column.dtype, pl.Map):
        yield from _leaves(column.map.entries())
    elif isinstance(column.dtype, pl.List | pl.Array):
        yield from _leaves(column.explode())
    else:
        yield column
