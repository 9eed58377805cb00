"""The file that holds a watch's state: a ZIP of a JSON header, NumPy arrays and Parquet tables."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError, NewerVersionError

# Each is an array or a frame.
type Parts = dict[str, Any]

FORMAT, VERSION = "nechain watch state", 1
_HEADER = "header.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, pl.exceptions.PolarsError)


class _Header(msgspec.Struct):
    format: str
    version: int
    settings: Any = None


def nested(name: str, parts: Mapping[str, Any]) -> Parts:
    """Parts under a common name."""
    return {f"{name}/{key}": part for key, part in parts.items()}


def within(name: str, parts: Parts) -> Parts:
    """The inverse of `nested`."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): part for key, part in parts.items() if key.startswith(prefix)}


def write_state(path: str | os.PathLike[str], settings: object, parts: Parts) -> None:
    """Replace the file, whole or not at all."""
    with (
        atomic_write(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, msgspec.json.encode(_Header(FORMAT, VERSION, settings)))
        for name, part in parts.items():
            data = io.BytesIO()
            if isinstance(part, pl.DataFrame):
                part.write_parquet(data)
                archive.writestr(f"{name}.parquet", data.getbuffer())
            else:
                np.save(data, part, allow_pickle=False)
                archive.writestr(f"{name}.npy", data.getbuffer())


def read_state(path: str | os.PathLike[str]) -> tuple[Any, Parts]:
    """The settings, as plain values, and the parts. The ZIP's checksums catch damage."""
    with open(path, "rb") as stream:  # noqa: PTH123
        try:
            archive = zipfile.ZipFile(stream)
            header = msgspec.json.decode(archive.read(_HEADER), type=_Header)
            if (header.format, header.version) == (FORMAT, VERSION):
                names = (name for name in archive.namelist() if name != _HEADER)
                return header.settings, dict(_part(name, archive.read(name)) for name in names)
        except (*_DAMAGE, KeyError, ValueError, OSError, msgspec.DecodeError):
            raise damaged(path) from None
    if header.format == FORMAT and header.version > VERSION:
        raise NewerVersionError(f"{path}: a later release saved this state; upgrade nechain")
    raise damaged(path)


def damaged(path: str | os.PathLike[str]) -> InputError:
    """The error for a file that cannot be resumed from."""
    return InputError(f"{path}: this is not the saved state of a watch, or it is damaged")


def _part(name: str, data: bytes) -> tuple[str, Any]:
    key, _, suffix = name.rpartition(".")
    stream = io.BytesIO(data)
    return key, pl.read_parquet(stream) if suffix == "parquet" else np.load(stream)
