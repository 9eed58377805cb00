"""Fields inside JSON objects and struct columns, which a dotted name such as user.name selects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from nechain.formats.tables.cell_types import JSON, Original, typed_column, values_of
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted


def with_nested_fields(
    frame: pl.DataFrame, original: Original, columns: str | Sequence[str] | Mapping[str, str] | None
) -> tuple[pl.DataFrame, Original]:
    """The table with one more column for each nested field that `columns` gives a role to."""
    for name in _dotted_names(columns):
        if name in frame.columns and frame[name].null_count() < len(frame):
            continue
        parents = [column for column in frame if name.startswith(f"{column.name}.")]
        for parent in parents:
            found = _field(parent, name.removeprefix(f"{parent.name}."), original)
            if found is not None and found.null_count() < len(found):
                frame = frame.with_columns(found.alias(name))
                derived = (*original.origin.derived, name)
                origin = msgspec.structs.replace(original.origin, derived=derived)
                original = replace(original, origin=origin)
                break
    return frame, original


def refuse_objects(frame: pl.DataFrame, original: Original, roles: Mapping[str, str]) -> None:
    """Refuse to take whole objects for labels: every port or detail would make another node."""
    for role in ("source", "target"):
        column = frame[roles[role]]
        if column.dtype == pl.Struct or column.name in original.tags:
            values = values_of(column, original.tags)
            if first := next((value for value in values if isinstance(value, dict)), None):
                fields = [f"{column.name}.{key}" for key in first]
                raise InputError(
                    f"the column {quoted(column.name)} holds objects, with the fields "
                    f"{listed(fields)}; choose one, as with --columns {role}={fields[0]}"
                )


def _dotted_names(columns: str | Sequence[str] | Mapping[str, str] | None) -> list[str]:
    names: Iterable[str]
    if isinstance(columns, Mapping):
        names = columns.values()
    else:
        items = columns.split(",") if isinstance(columns, str) else columns or ()
        names = (item.partition("=")[2].strip() for item in items)
    return [name for name in names if "." in name]


def _field(parent: pl.Series, path: str, original: Original) -> pl.Series | None:
    if parent.dtype == pl.Struct:
        return _struct_field(parent, path)
    if parent.name not in original.tags or not (original.tags[parent.name] == JSON).any():
        return None
    return typed_column(path, [_member(v, path) for v in values_of(parent, original.tags)])[0]


def _struct_field(parent: pl.Series, path: str) -> pl.Series | None:
    for name in parent.struct.fields:
        child = parent.struct.field(name)
        if name == path:
            return child
        if child.dtype == pl.Struct and path.startswith(f"{name}."):
            return _struct_field(child, path.removeprefix(f"{name}."))
    return None


def _member(value: Any, path: str) -> Any:
    """The value at a path. A key may have dots of its own."""
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    inner = (
        _member(value[key], path[len(key) + 1 :]) for key in value if path.startswith(f"{key}.")
    )
    return next((found for found in inner if found is not None), None)
