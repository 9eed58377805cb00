"""One table in a folder or an archive, as opposed to snapshots.

It may be one file beside its metadata, as in a download from KONECT or Netzschleuder, or the parts
that Spark, Dask or Hive write.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

import polars as pl

from nechain.formats import registry
from nechain.formats.columns.roles import roles_by_name
from nechain.formats.files import File
from nechain.formats.options import ReadOptions
from nechain.formats.source import Built, RowPlaces
from nechain.formats.tables.delimited import Cells
from nechain.formats.tables.parsing import cells_of, table_of
from nechain.formats.tables.table import joined_events
from nechain.support.errors import InputError, NechainError
from nechain.support.wording import counted

_PART = re.compile(r"part[-._](r-|m-)?\d+|data_\d+\.parquet|\d{6}_\d+$|[0-9a-f]{32}-\d+\.")
_METADATA = re.compile(
    r"(?i)(^|/)(meta\.|ent\.|(nodes?|vertices|gprops|metadata|citation)([./]|$))"
    r"|\.(md|pdf|html?|ya?ml|bib|cff|png|jpe?g)$"
)
_KONECT_EDGES = "out."
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MOST_DOWNLOAD_FILES = 64


def opening_files(files: Iterator[File]) -> tuple[list[File], bool]:
    """The first files, and whether they begin a series: two names that differ only in digits."""
    opening: list[File] = []
    patterns = set()
    for file in files:
        opening.append(file)
        pattern = re.sub(r"\d+", "#", str(file.path))
        if pattern in patterns or len(opening) > _MOST_DOWNLOAD_FILES:
            return opening, True
        patterns.add(pattern)
    return opening, False


def is_metadata(file: File) -> bool:
    """Whether a file's name says that it describes the nodes or the data set."""
    return _METADATA.search(str(file.path)) is not None


def are_parts(files: Sequence[File], options: ReadOptions) -> bool:
    """Whether files are named as the parts of a table are, and their rows have their own times."""
    data = [file for file in files if not is_metadata(file)]
    if not data or not all(_PART.match(file.path.name) for file in data):
        return False
    first = max(data, key=lambda file: len(file.data))
    with suppress(NechainError):
        cells, _ = cells_of(first, options, least_width=2)
        roles = _named_roles(cells)
        is_timed = bool(roles.keys() & {"time", "start"})
        if not is_timed and any("=" in folder for folder in first.path.parts[:-1]):
            return False  # The time is in the folder's name, as that of a snapshot is.
        return is_timed or (cells.frame.width > 2 and "weight" not in roles)
    return False


def only_table(files: Sequence[File], options: ReadOptions) -> File | None:
    """The one file that holds the edges, unless the files may be snapshots named for a time."""
    data = [file for file in files if not is_metadata(file)]
    konect = [file for file in data if file.path.name.startswith(_KONECT_EDGES)]
    if len(konect) == 1 and (len(data) < len(files) or not re.search(r"\d", konect[0].path.name)):
        return konect[0]
    if len(data) == len(files) and all(re.search(r"\d", str(file.path)) for file in data):
        return None
    if len(data) > 1:
        data = [file for file in data if _may_hold_edges(file, options)]
    return data[0] if len(data) == 1 else None


def read_parts(name: str, parts: Sequence[File], options: ReadOptions) -> Built:
    """A table that is split over several files. All its rows together settle how it is read."""
    parsed = [(*cells_of(part, options), part) for part in parts if part.data]
    filled = [(_with_partitions(c, part), d) for c, d, part in parsed if not c.frame.is_empty()]
    if not filled:
        raise InputError(f"{name}: holds no rows")
    first, dialect = filled[0]
    shared = [n for n in first.frame.columns if all(n in c.frame.columns for c, _ in filled)]
    try:
        frame = pl.concat([cells.frame[shared] for cells, _ in filled], how="vertical_relaxed")
        whole = table_of(Cells(frame, RowPlaces(name)), dialect, options)
    except NechainError, pl.exceptions.PolarsError:
        # Each part alone can name the file and the row of a fault, and knows its nested fields.
        alone = [table_of(*part, options) for part in filled]
        if odd := [table for table in alone if table.layout.roles != alone[0].layout.roles]:
            raise InputError(f"{odd[0].name}: is not laid out like {alone[0].name}") from None
        whole = replace(alone[0], name=name)
    tables = [table_of(*part, options, whole.layout) for part in filled]
    events = joined_events([table.events().drop("row") for table in tables], name)
    omitted = tuple(dict.fromkeys(phrase for table in tables for phrase in table.omitted))
    return Built(
        name, whole.build(events), f"{counted(len(parts), 'file')}, {whole.how()}", omitted
    )


def _may_hold_edges(file: File, options: ReadOptions) -> bool:
    """Whether a file is a graph, has the header of an edge list, or reads as a history."""
    if registry.detect(file).read_history:
        return True
    with suppress(NechainError):
        cells, dialect = cells_of(file, options, least_width=2)
        is_edge_list = dialect is not None and dialect.names is None and dialect.width == 2
        if is_edge_list or "source" in _named_roles(cells):
            return True
        return bool(len(table_of(cells, dialect, options).events()))
    return False


def _named_roles(cells: Cells) -> dict[str, str]:
    return roles_by_name([name for name in cells.frame.columns if not name.startswith("column_")])


def _with_partitions(cells: Cells, part: File) -> Cells:
    """A folder such as day=2024-03-01 gives a column that its files leave out."""
    pairs = (map(unquote, f.split("=", 1)) for f in part.path.parts[:-1] if "=" in f)
    columns = [
        pl.lit(None if value == _NULL_PARTITION else value, pl.String).alias(key)
        for key, value in pairs
        if key not in cells.frame.columns
    ]
    return cells._replace(frame=cells.frame.with_columns(columns))
