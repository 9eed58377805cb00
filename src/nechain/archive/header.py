"""The header: what holds for the whole history, and for the whole table if one is kept."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec

from nechain.archive.coders.structs import Named, pack_description, unpack_description
from nechain.archive.container import Record, Tag, damaged
from nechain.archive.node_attributes import StoredAttributes
from nechain.formats.options import ReadOptions
from nechain.formats.source import Source
from nechain.formats.tables.cell_types import Origin
from nechain.formats.tables.dialect import SEPARATOR_NAMES, Dialect
from nechain.formats.tables.layout import Layout
from nechain.formats.tables.table import Table
from nechain.history.content import Kind, Stored
from nechain.history.history import History
from nechain.history.times import Times, format_duration, format_time, parse_duration, parse_time
from nechain.support.errors import InputError


class TableHeader(Named, frozen=True):
    """A table's columns, what they mean, and how its text was laid out."""

    names: tuple[str, ...]
    layout: Layout
    dialect: Dialect | None
    origin: Origin = Origin()

    @classmethod
    def of(cls, table: Table) -> TableHeader:
        """The header of a table."""
        return cls(tuple(table.frame.columns), table.layout, table.dialect, table.original.origin)

    def __post_init__(self) -> None:
        if not self.names or len(set(self.names)) < len(self.names):
            raise ValueError("the columns need distinct names")
        if not set(self.layout.roles.columns().values()) <= set(self.names):
            raise ValueError("a role names no column")
        if not set(self.origin.derived) <= set(self.names):
            raise ValueError("a nested field names no column")
        if (dialect := self.dialect) and (
            dialect.separator not in SEPARATOR_NAMES
            or len(dialect.names or self.names) != len(self.names)
        ):
            raise ValueError("the dialect does not fit the columns")


class StoredOptions(Named, frozen=True):
    """The reading options of an archive without a table. Appended data is read with them too."""

    columns: dict[str, str] | None = None
    bipartite: bool | None = None
    time_format: str | None = None
    min_weight: float | None = None
    node_key: str | None = None
    name_pattern: str | None = None

    @classmethod
    def of(cls, source: Source | History, options: ReadOptions) -> StoredOptions:
        """What the caller said about a source, and whether it was found to be bipartite."""
        columns, bipartite = None, options.bipartite
        if isinstance(source, Table):
            columns = None if options.columns is None else source.layout.roles.columns()
            bipartite = source.layout.bipartite or bipartite
        least = None if options.min_weight is None else float(options.min_weight)
        return cls(
            columns, bipartite, options.time_format, least, options.node_key, options.name_pattern
        )


class Header(Named, frozen=True):
    """The first record of an archive. Durations and times are written as on the command line."""

    kind: Kind
    directed: bool
    multigraph: bool = False
    zoned: bool = False
    seed: Annotated[int, msgspec.Meta(ge=0)] | None = None
    lifetime: int | float | str | None = None
    sampling_interval: int | float | str | None = None
    resumptions: tuple[int | float | str, ...] = ()
    table: TableHeader | None = None
    reading: StoredOptions | None = None
    # With a table: the reading options that the caller gave, as opposed to those that were guessed.
    stated: tuple[str, ...] = ()
    node_attributes: StoredAttributes | None = None
    # Without a table: whether any block has weights or types.
    has_edge_data: bool = False

    @classmethod
    def of(
        cls, history: History, table: Table | None = None, reading: StoredOptions | None = None
    ) -> Header:
        """The header of a history. A kept table's layout makes `reading` redundant."""
        return cls(
            history.kind,
            history.directed,
            history.multigraph,
            history.zoned,
            history.seed,
            _written(history.lifetime),
            _written(history.known_interval),
            tuple(map(format_time, history.resumptions)),
            None if table is None else TableHeader.of(table),
            reading if table is None and reading != StoredOptions() else None,
        ).with_data(history)

    @classmethod
    def from_record(cls, record: Record | None) -> Header:
        """The header that an archive's first record must be."""
        if record is None or record.tag != Tag.HEADER:
            raise damaged("it has no header")
        return unpack_description(record.body, cls)

    @property
    def has_data_in_table(self) -> bool:
        """Whether the history takes weights, types or attributes from the kept table."""
        return self.table is not None and bool(self.table.layout.data_columns)

    def with_data(self, history: History) -> Header:
        """This header once the archive also has a history's attributes, weights and types."""
        return msgspec.structs.replace(
            self,
            node_attributes=StoredAttributes.of(history, self.node_attributes),
            has_edge_data=self.has_edge_data or history.edge_data is not None,
        )

    def with_interval(self, history: History) -> Header:
        """This header with a history's sampling interval, which one block alone might not show."""
        return msgspec.structs.replace(self, sampling_interval=_written(history.sampling_interval))

    def with_stated(self, options: ReadOptions) -> Header:
        """This header, recording which of its table's reading options the caller gave."""
        if self.table is None:
            return self
        stored = vars(self.completing(ReadOptions()))
        given = {name for name, value in vars(options).items() if value is not None}
        names = given & {name for name, value in stored.items() if value is not None} - {"strict"}
        return msgspec.structs.replace(self, stated=tuple(sorted(names.union(self.stated))))

    def with_addition(self, table: Table) -> Header:
        """This header once more rows are appended. It stays strict only if they were checked."""
        assert self.table is not None
        strict = self.table.layout.strict and table.layout.strict
        layout = msgspec.structs.replace(table.layout, strict=strict)
        return msgspec.structs.replace(
            self, table=msgspec.structs.replace(self.table, layout=layout)
        )

    def to_record(self) -> Record:
        """An archive's first record."""
        return Record(Tag.HEADER, pack_description(self))

    def completing(self, options: ReadOptions) -> ReadOptions:
        """The options, with what they leave open settled as it was for this archive."""
        stated: dict[str, Any] = {
            name: getattr(self, name) for name in ("kind", "directed", "multigraph")
        }
        if self.reading is not None:
            stated |= msgspec.structs.asdict(self.reading)
        if self.table is not None:
            layout = self.table.layout
            stated |= {"columns": layout.roles, "bipartite": layout.bipartite}
            stated |= {"time_format": layout.time_format, "min_weight": layout.min_weight}
        return replace(options, **{k: v for k, v in stated.items() if getattr(options, k) is None})

    def history(self, content: Stored) -> History:
        """Decoded content as a history."""
        if self.zoned and not str(content.times.dtype).endswith("s]"):
            raise damaged("its times cannot have a zone")
        history = History(content, self.kind, self.directed, self.multigraph, self.seed)
        return replace(
            history,
            zoned=self.zoned,
            lifetime=_duration(self.lifetime, content.times),
            known_interval=_duration(self.sampling_interval, content.times),
        )

    def with_resumptions(self, history: History) -> History:
        """A decoded history, with the times at which it resumes after excluded periods."""
        try:
            times = [parse_time(time, history.times) for time in self.resumptions]
        except InputError:
            raise damaged("a time in its header does not fit its others") from None
        return replace(history, resumptions=tuple(t for t in times if t in history.times[1:]))


def _written(duration: Any) -> int | float | str | None:
    return None if duration is None else format_duration(duration)


def _duration(written: int | float | str | None, times: Times) -> Any:
    try:
        return None if written is None else parse_duration(written, times)
    except InputError:
        raise damaged("a duration does not fit its times") from None
