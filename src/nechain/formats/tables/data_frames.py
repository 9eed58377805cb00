"""The cells of tables whose columns have types: data frames in memory, and Parquet."""

from collections.abc import Sequence
from typing import Any

import polars as pl
lazy from pyarrow import ArrowException, BufferReader, parquet

from nechain.formats.files import File
from nechain.formats.source import Rows
from nechain.formats.tables.delimited import Cells, column_names
from nechain.support.errors import InputError
from nechain.support.wording import first_line


def frame_cells(frame: Any, name: str) -> Cells:
    """The cells of a Polars, pandas or Arrow frame, of a dict of columns, or of a list of rows."""
    try:
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif type(frame).__module__.startswith("pandas"):
            frame = _from_pandas(frame)
        elif isinstance(frame, list | tuple):
            frame = _from_rows(frame)
        return Cells(pl.DataFrame(frame), Rows(name))
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{name}: cannot be read as a table ({first_line(error)})") from None


def parquet_cells(file: File) -> Cells:
    """The cells of a Parquet file."""
    # Polars' own reader panics on some damage, and prints a backtrace that cannot be silenced.
    try:
        columns = parquet.ParquetFile(
            BufferReader(file.data), page_checksum_verification=True
        ).read()
        columns.validate(full=True)
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file.name}: is damaged Parquet ({first_line(error)})") from None
    return frame_cells(columns, file.name)


def _from_rows(rows: Sequence[Any]) -> pl.DataFrame:
    if isinstance(rows[0], dict) or hasattr(rows[0], "_fields"):
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)
    columns = zip(column_names(None, len(rows[0])), zip(*rows, strict=True), strict=True)
    return pl.DataFrame(dict(columns), strict=False)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Columns of mixed Python objects, which Arrow refuses, become text."""
    if any(frame.index.names) or frame.index.dtype.kind == "M":
        frame = frame.reset_index(
            names=[name or "time" for name in frame.index.names], allow_duplicates=True
        )
    is_unnamed = all(isinstance(name, int) for name in frame.columns)
    names = column_names(None if is_unnamed else list(map(str, frame.columns)), frame.shape[1])
    columns = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        try:
            columns.append(pl.Series(name, column))
        except ImportError, TypeError, ValueError:
            gaps = zip(column.tolist(), column.isna().tolist(), strict=True)
            columns.append(pl.Series(name, [None if gap else str(value) for value, gap in gaps]))
    return pl.DataFrame(columns)
