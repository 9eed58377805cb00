"""The cells of JSON Lines, or of one JSON array of objects."""

import re
from typing import Any

import msgspec
import polars as pl

from nechain.formats.files import File, checked_text
from nechain.formats.source import Rows
from nechain.formats.tables.delimited import Cells, without_blank_rows
from nechain.support.errors import InputError
from nechain.support.wording import first_line

JSON_LINES = (".jsonl", ".ndjson")
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_JSON_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*\{")


def is_json(text: bytes) -> bool:
    """Whether text is JSON Lines, or one JSON array of objects."""
    return bool(_JSON_OBJECT.match(text) or _JSON_ARRAY.match(text))


def json_file_cells(file: File) -> Cells:
    """The cells of a whole file."""
    return json_cells(checked_text(file.name, file.data), Rows(file.name))


def json_cells(text: bytes, rows: Rows) -> Cells:
    """A column for each key. One that mixes text and numbers becomes text."""
    try:
        if _JSON_ARRAY.match(text):
            records = msgspec.json.decode(text, type=list[dict[str, Any]])
        else:
            records = _json_lines(text, rows)
        keys = dict.fromkeys(key for record in records for key in record)
        columns = [_typed(key, [record.get(key) for record in records]) for key in keys]
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{rows.name}: is not valid JSON ({first_line(error)})") from None
    return without_blank_rows(
        Cells(pl.DataFrame(columns), rows, next_row=rows.first + text.count(b"\n"))
    )


def _json_lines(text: bytes, rows: Rows) -> list[dict[str, Any]]:
    decoder = msgspec.json.Decoder(dict[str, Any])
    records: list[dict[str, Any]] = []
    try:
        records.extend(decoder.decode(line) if line.strip() else {} for line in text.split(b"\n"))
    except msgspec.MsgspecError as error:
        raise rows.error(len(records), f"is not one JSON object ({first_line(error)})") from None
    return records


def _typed(name: str, values: list[Any]) -> pl.Series:
    """A column of the values' one type, or else of their text, so that no digit is lost."""
    types = set(map(type, values)) - {type(None)}
    if len(types) <= 1 and not types & {dict, list}:
        try:
            return pl.Series(name, values, dtype=pl.Int64 if types == {int} else None)
        except OverflowError, TypeError:
            pass
    text = [
        value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
        for value in values
    ]
    return pl.Series(name, text, dtype=pl.String)
