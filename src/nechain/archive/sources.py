"""What an archive keeps of a source. To drop any data is an error unless the caller allows it."""

from dataclasses import replace
from typing import Any, NamedTuple

from nechain.archive.decompression import parse_archive
from nechain.archive.reading import is_archive
from nechain.formats.options import ReadOptions
from nechain.formats.reading import parse
from nechain.formats.source import Source
from nechain.formats.tables.table import Table
from nechain.history.history import History
from nechain.history.shaping import Shaping
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted


class Kept(NamedTuple):
    """A history, and the table behind it if that is kept too."""

    history: History
    table: Table | None = None


def parsed(source: Any, options: ReadOptions) -> Source | History:
    """Parse a source or an archive. A history or a table is returned as it is."""
    if isinstance(source, History | Table):
        return source
    return parse_archive(source, options) if is_archive(source) else parse(source, options)


def kept(source: Source | History, shaping: Shaping, *, topology_only: bool) -> Kept:
    """The shaped history, and the table unless the history no longer matches its rows."""
    if isinstance(source, History):
        return Kept(shaping.apply(storable(replace(source, notes=()), topology_only=topology_only)))
    table = kept_table(source, topology_only=topology_only, reshaped=reshapes(shaping))
    return Kept(shaping.apply(storable(source.history(), topology_only=topology_only)), table)


def storable(history: History, *, topology_only: bool) -> History:
    """The history without its attributes, weights and types. To lose them unasked is an error."""
    if history.data_names and not topology_only:
        raise InputError(
            f"the attributes {listed(history.data_names)} would be lost; give --topology-only "
            "(topology_only=True) to keep just the history"
        )
    return history.topology()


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
