"""The cells of tables whose columns have types: data frames in memory, and Parquet."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
lazy import pyarrow as pa

from nechain.formats.files import File
from nechain.formats.source import RowPlaces
from nechain.formats.tables import arrow
from nechain.formats.tables.cell_types import Origin, Original, typed_column
from nechain.formats.tables.delimited import Cells, column_names
from nechain.support.errors import InputError
from nechain.support.wording import first_line


def frame_cells(frame: Any, name: str) -> Cells:
    """The cells of a Polars, pandas or Arrow frame, of a dict of columns, or of a list of rows."""
    try:
        cells, lost = _as_polars(frame)
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{name}: cannot be read as a table ({first_line(error)})") from None
    tags = {}
    for objects in [column for column in cells if column.dtype == pl.Object]:
        column, types = typed_column(objects.name, objects.to_list())
        cells = cells.with_columns(column)
        if types is not None:
            tags[column.name] = types
    return Cells(cells, RowPlaces(name), original=Original(Origin("frame"), tags, lost))


def parquet_cells(file: File) -> Cells:
    """The cells of a Parquet file."""
    table = arrow.read_parquet(file)
    cells = frame_cells(table, file.name)
    origin = Origin("frame", arrow_types=arrow.changed_types(table, cells.frame))
    return cells._replace(original=replace(cells.original, origin=origin))


def _as_polars(frame: Any) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """A frame, and what cannot be restored from it."""
    library = type(frame).__module__.partition(".")[0]
    if library == "pandas":
        return _from_pandas(frame)
    if library == "pyarrow":
        return arrow.to_polars(pa.table(frame))
    if isinstance(frame, list | tuple):
        return _from_rows(frame), ()
    return frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame), ()


def _from_rows(rows: Sequence[Any]) -> pl.DataFrame:
    if isinstance(rows[0], dict) or hasattr(rows[0], "_fields"):
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)
    columns = zip(column_names(None, len(rows[0])), zip(*rows, strict=True), strict=True)
    return pl.DataFrame(dict(columns), strict=False)


def _from_pandas(frame: Any) -> tuple[pl.DataFrame, tuple[str, ...]]:
    if (
        any(frame.index.names)
        or frame.index.dtype.kind == "M"
        or frame.index.inferred_type == "period"
    ):
        frame = frame.reset_index(
            names=[name or "time" for name in frame.index.names], allow_duplicates=True
        )
    is_unnamed = all(isinstance(name, int) for name in frame.columns)
    names = column_names(None if is_unnamed else list(map(str, frame.columns)), frame.shape[1])
    columns: list[pl.Series] = []
    lost: tuple[str, ...] = ()
    for name, (_, column) in zip(names, frame.items(), strict=True):
        try:
            converted, changed = arrow.to_polars(pa.table({name: pa.array(column)}))
            columns.append(converted.to_series())
            lost += changed
        except pa.ArrowException, OverflowError:
            # Arrow refuses a column of mixed Python objects.
            gaps = zip(column.tolist(), column.isna().tolist(), strict=True)
            columns.append(pl.Series(name, [None if gap else v for v, gap in gaps], pl.Object))
    return pl.DataFrame(columns), lost
