"""The node attributes that an archive's header holds: those that no kept table has."""

from typing import Annotated

import msgspec
import polars as pl

from nechain.archive.coders.structs import Named
from nechain.archive.tables import cells
from nechain.history.history import History
from nechain.history.node_attributes import NODE, one_row_each


class Attribute(Named, frozen=True):
    """A value for each node, as text. `type` is a place in `cells.TYPES`, or null for booleans."""

    name: str
    values: list[str | None]
    type: Annotated[int, msgspec.Meta(ge=0, lt=len(cells.TYPES))] | None = 0

    @classmethod
    def of(cls, column: pl.Series) -> Attribute:
        """A column. One of a rare type, such as a time of day, is kept as text."""
        if (text := cells.as_text(column)) is not None:
            return cls(column.name, text.to_list(), cells.TYPES.index(column.dtype))
        kind = None if column.dtype == pl.Boolean else 0
        return cls(column.name, column.cast(pl.String).to_list(), kind)

    def column(self) -> pl.Series:
        """The column again."""
        text = pl.Series(self.name, self.values, pl.String)
        return (
            text == "true" if self.type is None else cells.from_text(text, cells.TYPES[self.type])
        )


class StoredAttributes(Named, frozen=True):
    """The labels of the nodes that have any attribute, as text, and the attributes."""

    nodes: list[str]
    attributes: list[Attribute]

    @classmethod
    def of(
        cls, history: History, earlier: StoredAttributes | None = None
    ) -> StoredAttributes | None:
        """Those of a history, after any earlier ones. It is an error if a value would change."""
        if history.node_data is None:
            return earlier
        frame = history.node_attributes.cast({NODE: pl.String})
        if earlier is not None:
            frame = one_row_each(pl.concat([earlier.frame(), frame], how="diagonal_relaxed"))
        frame = frame.filter(pl.any_horizontal(pl.exclude(NODE).is_not_null()))
        # Sorted labels compress better.
        nodes, *columns = frame.sort(pl.col(NODE).str.len_bytes(), NODE)
        return cls(nodes.to_list(), [Attribute.of(column) for column in columns])

    def __post_init__(self) -> None:
        names = {NODE, *(each.name for each in self.attributes)}
        lengths = {len(set(self.nodes)), len(self.nodes), *(len(a.values) for a in self.attributes)}
        if len(names) <= len(self.attributes) or len(lengths) > 1:
            raise ValueError("the node attributes do not form a table")

    def frame(self) -> pl.DataFrame:
        """The column `node`, then the attributes."""
        nodes = pl.Series(NODE, self.nodes, pl.String)
        return pl.DataFrame([nodes, *(each.column() for each in self.attributes)])
