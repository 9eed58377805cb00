"""Parquet files, and the Arrow types that Polars would refuse or change."""

import re
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import polars as pl
lazy import pyarrow as pa
lazy from pyarrow import parquet

from nechain.formats import limits
from nechain.formats.files import File
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import first_line, quoted

_PERIOD = "pandas.period"
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN_PERIOD = {"M": 1, "Q": 3, "Y": 12, "A": 12}
# NumPy's unit for each short period of pandas, which has spelled them in two ways.
_PERIOD_UNITS = {
    "D": "D",
    "H": "h",
    "T": "m",
    "min": "m",
    "S": "s",
    "L": "ms",
    "U": "us",
    "N": "ns",
}


def read_parquet(file: File) -> Any:
    """The Arrow table in a Parquet file."""
    # Polars' own reader panics on some damage, and prints a backtrace that cannot be silenced.
    try:
        source = _opened(file, "ns")
        cells = source.metadata.num_rows * source.metadata.num_columns
        if cells > (limit := limits.PARQUET_CELLS.allowed(len(file.data))):
            raise TooLargeError(
                f"{file.name}: unpacks to {cells:,} cells, which is over the limit of {limit:,} "
                "for a file of its size; if it is sound, read it as a data frame"
            )
        table = source.read()
        table.validate(full=True)
        if any(column.physical_type == "INT96" for column in source.schema):
            table = _unwrapped(table, _opened(file, "us").read(), file.name)
    except InputError, TooLargeError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file.name}: is damaged Parquet ({first_line(error)})") from None
    return table


def to_polars(table: Any) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """An Arrow table as a frame, and what cannot be restored from that.

    A time with a fixed offset becomes UTC, a period of pandas its start, another extension type
    its storage type, and a 256-bit decimal text.
    """
    lost = []
    for place, field in enumerate(table.schema):
        column = table.column(place)
        if pa.types.is_timestamp(field.type) and re.match("[+-]", field.type.tz or ""):
            column = column.cast(pa.timestamp(field.type.unit, "UTC"))
        elif frequency := _period_frequency(field):
            column = _period_starts(column.cast(pa.int64()), frequency)
            lost.append(f"the length of the periods in the column {quoted(field.name)}")
        elif isinstance(field.type, pa.BaseExtensionType):
            column = column.cast(field.type.storage_type)
        elif pa.types.is_decimal256(field.type):
            column = column.cast(pa.string())
        else:
            continue
        table = table.set_column(place, field.name, column)
    return pl.DataFrame(table), tuple(lost)


def changed_types(table: Any, frame: pl.DataFrame) -> bytes:
    """The schema of the columns to which the frame gives other types, for `to_arrow`."""
    fields = []
    for field, column in zip(table.schema, frame.head(1).to_arrow().columns, strict=True):
        # A dictionary's index may be too narrow for the values that are appended later.
        if column.type != field.type and not pa.types.is_dictionary(field.type):
            with suppress(pa.ArrowException):
                column.cast(field.type)
                fields.append(field.remove_metadata())
    return bytes(pa.schema(fields).serialize()) if fields else b""


def to_arrow(frame: pl.DataFrame, types: bytes) -> Any:
    """A frame as an Arrow table, with the types that `changed_types` recorded."""
    if mixed := [column.name for column in frame if column.dtype == pl.Object]:
        raise InputError(
            f"cannot hold the column {quoted(mixed[0])}, whose values have several types; "
            "use .jsonl or .xlsx to keep them, or .csv for their text"
        )
    table = frame.to_arrow()
    try:
        for field in pa.ipc.read_schema(pa.py_buffer(types)) if types else ():
            place = frame.columns.index(field.name)
            table = table.set_column(place, field.name, table.column(place).cast(field.type))
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"cannot hold this table ({first_line(error)})") from None
    return table


def _opened(file: File, int96_unit: str) -> Any:
    return parquet.ParquetFile(
        pa.BufferReader(file.data),
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _unwrapped(fine: Any, coarse: Any, name: str) -> Any:
    """INT96 times in nanoseconds where 64 bits hold them (1678 to 2261), else in microseconds."""
    for place, field in enumerate(coarse.schema):
        column = coarse.column(place)
        try:
            column.cast(fine.schema.types[place])
        except pa.ArrowInvalid:
            if pa.types.is_timestamp(field.type):
                nanos, micros = (
                    each.cast(pa.int64()).drop_null().to_numpy() for each in (fine[place], column)
                )
                # Both sides wrap round alike.
                if (nanos != micros * 1000).any():
                    raise InputError(
                        f"{name}: the column {quoted(field.name)} has nanoseconds and also years "
                        "outside 1678 to 2261, which no type of time holds together"
                    ) from None
            fine = fine.set_column(place, field, column)
    return fine


def _period_frequency(field: Any) -> str | None:
    """Arrow knows the type of a period only once pandas has registered it."""
    if getattr(field.type, "extension_name", None) == _PERIOD:
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != _PERIOD.encode():
        return None
    return str(msgspec.json.decode(metadata[b"ARROW:extension:metadata"])["freq"])


def _period_starts(ordinals: Any, frequency: str) -> Any:
    """Periods count from 1970. A frequency such as Q-MAR or W-SUN says where each one ends."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    numbers = ordinals.fill_null(0).to_numpy()
    if unit in _MONTHS_IN_PERIOD:
        months = numbers * _MONTHS_IN_PERIOD[unit] + _MONTHS.index(end or "DEC") - 11
        starts = months.astype("datetime64[M]").astype("datetime64[D]")
    elif unit == "W":
        starts = (7 * numbers + _WEEKDAYS.index(end or "SUN") - 10).astype("datetime64[D]")
    elif unit in (*_PERIOD_UNITS, "h", "s", "ms", "us", "ns"):
        starts = numbers.astype(f"datetime64[{_PERIOD_UNITS.get(unit, unit)}]")
        starts = starts if unit == "D" else starts.astype(np.result_type(starts, "datetime64[us]"))
    else:
        raise ValueError(f"periods of the frequency {frequency} are not read; save them as dates")
    return pa.array(starts, mask=ordinals.is_null().to_numpy())
