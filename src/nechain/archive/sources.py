"""What an archive keeps of a source. To drop any data is an error unless the caller allows it."""

from dataclasses import replace
from typing import Any, NamedTuple

from nechain.archive.decompression import parse_archive
from nechain.archive.reading import is_archive
from nechain.formats.options import ReadOptions
from nechain.formats.reading import as_asked, parse
from nechain.formats.source import Source
from nechain.formats.tables.table import Table
from nechain.history.edge_data import SCHEMA
from nechain.history.history import History
from nechain.history.shaping import Shaping
from nechain.support.errors import InputError
from nechain.support.wording import quoted


class Kept(NamedTuple):
    """A history, and the table behind it if that is kept too."""

    history: History
    table: Table | None = None


def parsed(source: Any, options: ReadOptions) -> Source | History:
    """Parse a source or an archive. A history or a table is returned as it is."""
    if isinstance(source, History | Table):
        return source
    return parse_archive(source, options) if is_archive(source) else parse(source, options)


def kept(source: Source | History, options: ReadOptions, shaping: Shaping) -> Kept:
    """The shaped history, and the table unless the history no longer matches its rows."""
    if isinstance(source, History):
        return Kept(shaping.apply(as_asked(replace(source, notes=()), options)))
    topology_only = bool(options.topology_only)
    table = kept_table(source, topology_only=topology_only, reshaped=reshapes(shaping))
    if table is None:
        return Kept(shaping.apply(as_asked(source.history(), options)))
    history = as_asked(history_beside(table), options)
    if options.node_attributes is not None and table.layout.roles.attributes:
        names = as_asked(table.history(), options).data_names
        table = table.with_attributes_only(set(names) - set(history.data_names))
    return Kept(shaping.apply(history), table)


def history_beside(table: Table) -> History:
    """What the blocks hold beside a kept table: its history, read without the table's own data.

    A reader rebuilds the whole history from the rows, so the data take no room twice.
    """
    roles = table.layout.data_columns
    if not roles.keys() & SCHEMA.keys() or table.layout.kind == "contacts":
        return table.history_of(table.topology().events())
    # Weights may show the direction, and types may make right what would else be a contradiction.
    whole = table.history()
    plain = table.topology().with_layout(directed=whole.directed, strict=False)
    return replace(plain.build(table.topology().events()), notes=whole.notes)


def kept_table(source: Source, *, topology_only: bool, reshaped: bool = False) -> Table | None:
    """The source, if it is a table to keep whole. It is an error if data would be lost."""
    if topology_only:
        return None
    if isinstance(source, Table) and not reshaped:
        if source.node_spells is not None:
            _refuse(source, "an archive holds one table, so the node table's own rows")
        if source.original.lost:
            _refuse(source, ", ".join(source.original.lost))
        return source
    refuse_loss(source, "once its history is reshaped, " * isinstance(source, Table))
    return None


def refuse_loss(source: Source, cause: str) -> None:
    """Refuse a source that holds more than its history."""
    lost = [*source.omitted]
    if isinstance(source, Table):
        origin = source.original.origin
        others = [s.name for i, s in enumerate(origin.sheets) if s.cells and i != origin.corner[0]]
        lost += [*source.original.lost, *(f"the sheet {quoted(name)}" for name in others)]
    if lost:
        _refuse(source, cause + ", ".join(lost))


def reshapes(shaping: Shaping) -> bool:
    """Whether a shaping changes the events."""
    changes = (shaping.start, shaping.end, shaping.every, shaping.nodes, shaping.rename)
    return bool(shaping.exclude) or any(change is not None for change in changes)


def _refuse(source: Source, what: str) -> None:
    raise InputError(
        f"{source.name}: {what} would be lost; give --topology-only (topology_only=True) "
        "to keep just the history"
    )
