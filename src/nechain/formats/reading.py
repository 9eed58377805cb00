"""`read`: from any source to a history."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import polars as pl

from nechain.formats import downloads, files, registry
from nechain.formats.files import File
from nechain.formats.options import ReadOptions
from nechain.formats.snapshots.in_memory import is_graph, read_graphs
from nechain.formats.snapshots.series import picked, read_snapshots
from nechain.formats.source import Source
from nechain.formats.tables.data_frames import frame_cells
from nechain.formats.tables.delimited import Cells
from nechain.formats.tables.dialect import Dialect
from nechain.formats.tables.large import read_if_large
from nechain.formats.tables.node_attributes import with_attribute_table
from nechain.formats.tables.node_spells import with_node_spells
from nechain.formats.tables.parsing import cells_of, table_of
from nechain.formats.tables.table import Table
from nechain.history.content import Kind
from nechain.history.history import History
from nechain.history.shaping import Shaping
from nechain.support.errors import InputError
from nechain.support.wording import listed, printable

_SHAPING_OPTIONS = Shaping.__dataclass_fields__.keys()


@dataclass(frozen=True, eq=False)
class _WithOtherFiles:
    """A source beside other files of its folder or archive, which `others` names."""

    source: Source
    others: str

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def omitted(self) -> tuple[str, ...]:
        return *self.source.omitted, self.others

    def history(self) -> History:
        history = self.source.history()
        how, *notes = history.notes
        return replace(history, notes=(how, printable(f"did not use the {self.others}"), *notes))


def read(
    source: Any,
    *,
    kind: Kind | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    directed: bool | None = None,
    **options: Any,
) -> History:
    """Read a history from a file, a folder, "-" (standard input), a data frame or some graphs.

    The first of the result's `notes` says how the source was read. Where it does not say:

    kind: "contacts", "events", "spells" or "snapshots".
    columns: a role for each column, as "time,source,target" ("_" skips one), or {role: name}.
    directed, multigraph: whether edges have a direction, and whether parallel ones are kept.
    bipartite: whether a table's sources and targets are different nodes even where ids are equal.
    time_format: a strptime pattern, or "unix" (also "unix_ms", "unix_us" and "unix_ns").
    node_table: a path or a frame of node, start and end, to go with a table of spells.
    node_attributes: a path or a frame whose first column is the node, and whose others are its
        attributes.
    topology_only: leave out node attributes, edge weights and edge types.
    node_key: the attribute that identifies a node in a graph file, or "id".
    name_pattern: where the time is in a snapshot's name, such as "net-%d.%m.%Y" or "step{}".
    hash_lines: "rows" or "comments", for lines that begin with # or % and have a row's cells.
    sheet: the sheet of a workbook.
    times, labels: the time of each graph or matrix, and the label of each row of a matrix.
    strict: make an event that contradicts the state an error.

    To shape the history on its way in: min_weight, start, end, exclude, every, nodes, rename and
    lifetime.
    """
    reading, shaping = split_options(kind=kind, columns=columns, directed=directed, **options)
    return shaping.apply(read_history(source, reading))


def split_options(**options: Any) -> tuple[ReadOptions, Shaping]:
    """The keywords of `read`, as those that decide the reading and those that shape the result."""
    known = ReadOptions.__dataclass_fields__.keys() | _SHAPING_OPTIONS
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"read() got an unexpected keyword argument {unknown[0]!r}")
    shaping = {name: options.pop(name) for name in options.keys() & _SHAPING_OPTIONS}
    return ReadOptions(**options), Shaping(**shaping)


def read_history(source: Any, options: ReadOptions) -> History:
    """The history of a source and of its node attributes, in little memory where that can be."""
    options = options.for_whole_source()
    history = read_if_large(source, options) if isinstance(source, str | os.PathLike) else None
    return as_asked(parse(source, options).history() if history is None else history, options)


def as_asked(history: History, options: ReadOptions) -> History:
    """A source's history with the node attributes that the options add, or with no data at all."""
    if options.topology_only:
        return history.topology()
    return with_attribute_table(history, options.node_attributes)


def parse(source: Any, options: ReadOptions) -> Source:
    """Parse a source, keeping the data that its history leaves out."""
    parsed: Source
    options = options.for_whole_source()
    if isinstance(source, str | os.PathLike):
        parsed = _parse_path(source, options)
    elif isinstance(source, History):
        raise InputError("this is a history already; nc.Shaping(...).apply(history) reshapes one")
    elif _is_frame(source):
        parsed = table_of(frame_cells(source, "the frame"), None, options)
    else:
        parsed = read_graphs(source, options)
    if options.node_table is None:
        return parsed
    if not isinstance(parsed, Table):
        raise InputError(f"{parsed.name}: is not a table of spells, which --node-table goes with")
    return with_node_spells(parsed, *_node_cells(options.node_table))


def _is_frame(source: Any) -> bool:
    if isinstance(source, Mapping):
        return not any(map(is_graph, source.values()))
    if isinstance(source, list | tuple) and source:
        return _is_row(source[0])
    is_arrow = hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")
    return is_arrow or isinstance(source, pl.LazyFrame)


def _is_row(item: Any) -> bool:
    """Whether an item is a table's row. Two cells would be a time and a graph instead."""
    return isinstance(item, dict) or (
        isinstance(item, list | tuple)
        and len(item) > 2
        and not any(isinstance(cell, list | tuple) for cell in item)
    )


def _parse_path(path: str | os.PathLike[str], options: ReadOptions) -> Source:
    name = files.display_name(path)
    found = picked(files.files_in(path), options.name_pattern)
    opening, is_series = downloads.opening_files(found)
    if not opening:
        matching = " that match --name-pattern" if options.name_pattern else ""
        raise InputError(f"{name}: holds no files{matching}")
    if len(opening) == 1 and not os.path.isdir(path) and not options.name_pattern:  # noqa: PTH112
        return _parse_file(opening.pop(), options)
    if options.kind != "snapshots" and not options.name_pattern:
        if downloads.are_parts(opening, options):
            return _parse_parts(name, [*opening, *found], options)
        if not is_series and (table := downloads.only_table(opening, options)):
            others = [file for file in opening if file is not table]
            return _beside(_parse_file(table, options), others)
    if options.kind in (None, "snapshots"):
        return read_snapshots(name, chain(opening, found), options)
    return _parse_parts(name, [*opening, *found], options)


def _parse_parts(name: str, found: Sequence[File], options: ReadOptions) -> Source:
    parts = [file for file in found if not downloads.is_metadata(file)]
    others = [file for file in found if downloads.is_metadata(file)]
    return _beside(downloads.read_parts(name, parts, options), others)


def _beside(source: Source, others: Sequence[File]) -> Source:
    """A source that also lists, as left out, the other files of its folder or archive."""
    if not others:
        return source
    phrase = f"file{'s' * (len(others) > 1)} {listed([str(file.path) for file in others])}"
    return _WithOtherFiles(source, phrase)


def _parse_file(file: File, options: ReadOptions) -> Source:
    if not file.data:
        raise InputError(f"{file.name}: is empty")
    if read_history := registry.detect(file).read_history:
        return read_history(file, options)
    return table_of(*cells_of(file, options), options)


def _node_cells(table: Any) -> tuple[Cells, Dialect | None]:
    if not isinstance(table, str | os.PathLike):
        return frame_cells(table, "the node table"), None
    return cells_of(files.read_file(table), ReadOptions(), least_width=2)
