"""Columns of any type as text and back, or as Parquet where text would not be exact."""

import io
from typing import Literal, get_args

import polars as pl

from nechain.archive.coders.text import pack_bytes, unpack_bytes
from nechain.archive.container import damaged
from nechain.support.errors import InputError
from nechain.support.wording import quoted

_UNITS = get_args(Literal["ms", "us", "ns"])
_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
# A column's type is stored as its place in this list.
TYPES: tuple[pl.DataType, ...] = (
    *(pl.String(), pl.Float64(), pl.Date()),
    *(pl.Int64(), pl.Int32(), pl.Int16(), pl.Int8()),
    *(pl.UInt64(), pl.UInt32(), pl.UInt16(), pl.UInt8()),
    *(pl.Datetime(unit, zone) for zone in (None, "UTC") for unit in _UNITS),
    pl.Categorical(),
)


def as_text(column: pl.Series) -> pl.Series | None:
    """Text that `from_text` turns back into this column, if it has one of the TYPES."""
    if column.dtype not in TYPES:
        return None
    return (column.to_physical() if column.dtype.is_temporal() else column).cast(pl.String)


def from_text(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A column again. Dates and datetimes were written as whole numbers of their units."""
    try:
        return (text.cast(pl.Int64) if dtype.is_temporal() else text).cast(dtype)
    except _ERRORS:
        raise damaged("a cell does not fit its column's type") from None


def pack_parquet(column: pl.Series) -> bytes:
    """Any other column."""
    buffer = io.BytesIO()
    try:
        column.to_frame().write_parquet(buffer, compression="uncompressed", statistics=False)
    except _ERRORS:
        raise InputError(
            f"an archive cannot hold the {column.dtype} values of the column "
            f"{quoted(column.name)}; give --topology-only to keep just the history"
        ) from None
    return pack_bytes(buffer.getvalue())


def unpack_parquet(packed: bytes, count: int) -> pl.Series:
    """The column again."""
    try:
        frame = pl.read_parquet(io.BytesIO(unpack_bytes(packed)), n_rows=count + 1)
    except _ERRORS:
        raise damaged("a column is not valid Parquet") from None
    if frame.shape != (count, 1):
        raise damaged("a column has the wrong number of values")
    return frame.to_series()
