"""The file that holds a watch's state: a ZIP of a JSON header, NumPy arrays and Parquet tables."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError
from nechain.support.named_parts import Parts
from nechain.support.versions import check_version

# Version 1 holds a model's records as raw bytes, and version 2 as fields by name.
FORMAT, VERSION = "nechain watch state", 2
_HEADER = "header.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, pl.exceptions.PolarsError)


class _Header(msgspec.Struct):
    format: str
    version: int
    settings: Any = None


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
    with Path(path).open("rb") as stream:
        with _reporting_damage(path):
            archive = zipfile.ZipFile(stream)
            header = msgspec.json.decode(archive.read(_HEADER), type=_Header)
        if header.format != FORMAT:
            raise damaged(path)
        check_version(header.version, VERSION, f"{path}: the saved state")
        with _reporting_damage(path):
            names = (name for name in archive.namelist() if name != _HEADER)
            return header.settings, dict(_part(name, archive.read(name)) for name in names)


def damaged(path: str | os.PathLike[str]) -> InputError:
    """The error for a file that cannot be resumed from."""
    return InputError(f"{path}: this is not the saved state of a watch, or it is damaged")


@contextmanager
def _reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, KeyError, ValueError, OSError):
        raise damaged(path) from None


def _part(name: str, data: bytes) -> tuple[str, Any]:
    key, _, suffix = name.rpartition(".")
    stream = io.BytesIO(data)
    return key, pl.read_parquet(stream) if suffix == "parquet" else np.load(stream)
