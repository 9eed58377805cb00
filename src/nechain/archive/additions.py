"""What is to be appended: reading it as the archive's source was read, and checking that it fits.

These checks keep one rule: an archive's history equals that of its restored table.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from nechain.archive.blocks.sections import has_state
from nechain.archive.header import Header
from nechain.archive.segments import CompressionSettings
from nechain.archive.sources import history_beside, kept_table, parsed, refuse_loss
from nechain.archive.tables.rows import continuing, joined_tables
from nechain.formats import files
from nechain.formats.columns.roles import Roles
from nechain.formats.options import ReadOptions
from nechain.formats.snapshots.series import read_snapshots
from nechain.formats.source import RowPlaces, Source, naming
from nechain.formats.tables.delimited import Cells
from nechain.formats.tables.layout import Layout
from nechain.formats.tables.parsing import table_of
from nechain.formats.tables.table import Table
from nechain.history.history import History
from nechain.history.times import is_dated
from nechain.support.errors import InputError
from nechain.support.wording import listed

_LONGER_TABLE = "the archive's table with these rows"
_START_AFRESH = "decompress the archive and compress all the rows together"


def read_addition(header: Header, source: Any, options: ReadOptions) -> Source | History:
    """The source, read as the archive's was. Where no table is kept, it may have other columns."""
    completed = header.completing(options)
    try:
        return _parsed(header, source, completed)
    except InputError:
        named = header.reading and header.reading.columns
        is_path = isinstance(source, str | os.PathLike)
        if not named or options.columns or (is_path and source == files.STANDARD_STREAM):
            raise
        with suppress(InputError):
            found = _parsed(header, source, replace(completed, columns=None))
            if not isinstance(found, Table) or not set(named.values()) <= set(found.frame.columns):
                return found
        raise


def name_of(addition: Source | History) -> str:
    """What messages call the addition."""
    return "the history" if isinstance(addition, History) else addition.name


def later_history(old: History, addition: Source | History, *, keeps_table: bool) -> History:
    """The addition's own history, if it can follow the old one."""
    if isinstance(addition, Table) and addition.layout.strict:
        # On their own, later events may well contradict the state.
        addition = addition.with_layout(strict=False)
    if isinstance(addition, Table) and keeps_table:
        later = history_beside(addition)
    else:
        later = addition if isinstance(addition, History) else addition.history()
    with naming(name_of(addition)):
        if _summary(later) != _summary(old):
            raise InputError(f"holds {_summary(later)}, but the archive holds {_summary(old)}")
        if not len(later.times) or not len(old.times):
            raise InputError("there must be steps both to append and in the archive")
        if later.start <= old.end:
            start, end = later.format_time(later.start), old.format_time(old.end)
            raise InputError(f"begins at {start}, but must be later than the archive's end, {end}")
        if has_state(later) and not has_state(old):
            raise InputError("adds or removes nodes or edges, but the archive holds only contacts")
    return later


def table_to_keep(
    header: Header, old: Table | None, addition: Source | History, settings: CompressionSettings
) -> Table | None:
    """The addition under the layout of the archive's table, or None if the archive keeps none."""
    if old is None:
        if not isinstance(addition, History) and not settings.topology_only:
            refuse_loss(addition, "as the archive holds no table, ")
        return None
    table = None
    if not isinstance(addition, History):
        table = kept_table(addition, topology_only=settings.topology_only)
        table = table and continuing(old, table)
    if table is None:
        raise InputError(
            f"the archive keeps a whole table, so append one with the same columns and types "
            f"({listed(old.frame.columns)}), without --topology-only"
        )
    preamble = table.dialect.preamble if table.dialect else ()
    if preamble and preamble != (old.dialect.preamble if old.dialect else ()):
        raise InputError(f"{table.name}: the lines above its rows would be lost; take them out")
    kept = replace(table, layout=old.layout)
    kept = kept.with_layout(directed=header.directed, strict=table.layout.strict)
    first, second = kept.topology(), table.topology()
    if first.layout != second.layout and not first.events().equals(second.events()):
        raise InputError(
            f"{table.name}: its rows would mean something else in the archive's table "
            f"({old.how()}); append them in that form, without other reading options"
        )
    if header.kind == "spells":
        cause = "an empty start means the archive's first time, but the row must follow its end"
        kept.rows.refuse(kept.timed().is_null(), cause)
    return kept


def checked_layout(header: Header, old: Sequence[Table], addition: Table) -> Layout:
    """Refuse rows that would change what the reader guesses about the whole table's events.

    For example, ids that did not overlap may begin to, so that the table reads as bipartite. More
    rows may also show which columns hold data, and the layout that comes back has those roles.
    """
    _check_labels([*old, addition])
    stored = vars(header.completing(ReadOptions()))
    stated = ReadOptions(**{name: value for name, value in stored.items() if name in header.stated})
    layouts = [addition.layout]

    def misread(tables: Sequence[Table]) -> dict[str, Any]:
        """The settings that would be guessed otherwise, if that changes the history."""
        table = joined_tables(tables)
        table = replace(table, layout=addition.layout).with_layout(strict=False)
        cells = Cells(
            table.frame, RowPlaces(_LONGER_TABLE), comments=table.comments, original=table.original
        )
        guess = table_of(cells, table.dialect, stated.for_whole_source())
        if len(tables) > len(old):
            layouts.append(addition.layout.with_data_of(guess.layout))
        if guess.layout.topology() == table.layout.topology():
            return {}
        guess, table = guess.topology(), table.topology()
        if (history := guess.history()) == table.history():
            return {}
        guessed = vars(Header.of(history, guess).completing(ReadOptions()))
        own, other = (msgspec.structs.asdict(each.layout) for each in (table, guess))
        own_options = stored | {"columns": table.layout.roles}
        return _changed(own_options, guessed) or _changed(own, other)

    def misread_before() -> set[str] | None:
        try:
            return set(misread(old))
        except InputError:
            return None

    # Version 1 does not record which options were stated. Those that the reader could not have
    # guessed from the old rows must have been, and the new rows are not to blame for them.
    try:
        changes = misread([*old, addition])
    except InputError:
        if misread_before() is None:
            return addition.layout
        raise
    if not changes:
        return layouts[-1]
    if (before := misread_before()) is None:
        return addition.layout
    if names := [name for name in changes if name not in before]:
        found = ", ".join(_keyword(name, changes[name]) for name in names)
        remedy = _START_AFRESH
        if stored.keys() >= set(names):
            flags = " ".join(_flag(name, stored[name]) for name in names)
            keywords = ", ".join(_keyword(name, stored[name]) for name in names)
            remedy = f"to keep the old reading give {flags} ({keywords}), or else {remedy}"
        raise InputError(
            f"{addition.name}: {_LONGER_TABLE} would be read with {found}, which changes its "
            f"history; {remedy}"
        )
    return addition.layout


def _check_labels(parts: Sequence[Table]) -> None:
    """Refuse rows that change a label. In a column of decimals, 2 would become 2.0."""
    if all(part.dialect is not None for part in parts):
        return  # Text under one layout has the same labels wherever it is cut.
    ends = pl.col("source", "target").cast(pl.String)
    apart = pl.concat(part.meanings.select(ends) for part in parts if len(part.frame))
    if not joined_tables(parts).meanings.select(ends).equals(apart):
        raise InputError(
            f"{parts[-1].name}: {_LONGER_TABLE} would have other labels, which changes its "
            f"history; {_START_AFRESH}"
        )


def _parsed(header: Header, source: Any, options: ReadOptions) -> Source | History:
    """The source. To an archive of snapshot files, a lone file without a header is one more."""
    is_file = isinstance(source, str | os.PathLike) and source != files.STANDARD_STREAM
    if header.kind != "snapshots" or options.columns is not None or not is_file:
        return parsed(source, options)
    with suppress(InputError):
        found = parsed(source, options)
        if not isinstance(found, Table) or found.dialect is None or found.dialect.names:
            return found
    return read_snapshots(files.display_name(source), files.files_in(source), options)


def _summary(history: History) -> str:
    times = "zoned dates" if history.zoned else "dates" if is_dated(history.times) else "numbers"
    direction = "directed" if history.directed else "undirected"
    return f"{direction} {history.kind}{' of a multigraph' * history.multigraph}, timed by {times}"


def _changed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if value != old[name]}


def _keyword(name: str, value: object) -> str:
    return f"{name}={value.columns() if isinstance(value, Roles) else value!r}"


def _flag(name: str, value: object) -> str:
    """The command line's option that gives a reading option a value."""
    if name == "directed":
        return "--directed" if value else "--undirected"
    return f"--{'no-' * (value is False)}{name.replace('_', '-')}"
