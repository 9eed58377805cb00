"""What a caller can say about a source that the source does not say itself."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

from nechain.formats.columns.roles import GivenColumns
from nechain.history.content import KINDS, Kind
from nechain.support.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read` that decide how a source becomes a history.

    topology_only: whether to leave out node attributes, weights and types. With None, a source
        that is read whole has them, and a stream, whose rows are only scored, does not.
    """

    kind: Kind | None = None
    columns: GivenColumns | None = None
    directed: bool | None = None
    multigraph: bool | None = None
    bipartite: bool | None = None
    strict: bool = False
    time_format: str | None = None
    min_weight: float | None = None
    node_table: Any = None
    node_attributes: Any = None
    topology_only: bool | None = None
    node_key: str | None = None
    name_pattern: str | None = None
    hash_lines: Literal["rows", "comments"] | None = None
    sheet: str | None = None
    times: Any = None
    labels: Any = None

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in KINDS:
            raise InputError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.min_weight is not None and math.isnan(self.min_weight):
            raise InputError("--min-weight must be a number")
        if self.hash_lines not in (None, "rows", "comments"):
            raise InputError(f"hash_lines must be rows or comments, not {self.hash_lines!r}")
        if self.topology_only and self.node_attributes is not None:
            raise InputError("give --node-attributes or --topology-only, not both")

    def for_whole_source(self) -> ReadOptions:
        """These options, taking attributes, weights and types unless they say not to."""
        return replace(self, topology_only=bool(self.topology_only))

    @property
    def takes_data(self) -> bool:
        """Whether a table's node attributes, weights and types are read."""
        return self.topology_only is False

    @property
    def needs_whole_table(self) -> bool:
        """Whether an option is given that a table read in batches cannot follow."""
        return self.node_table is not None or self.hash_lines is not None

    def direction(self, name: str, stated: Collection[bool]) -> bool | None:
        """The caller's direction, or else the one that all the parts of a source state."""
        if self.directed is None and len(stated) > 1:
            raise InputError(f"{name}: is directed only in part; give --directed or --undirected")
        return next(iter(stated), None) if self.directed is None else self.directed

    def require_kind(self, name: str, *possible: Kind) -> None:
        """Refuse what a source that is not a table cannot be read as."""
        if self.bipartite:
            raise InputError(f"{name}: is not a table, which --bipartite goes with")
        if self.kind not in (None, *possible):
            raise InputError(f"{name}: holds {possible[0]}, and cannot be read as {self.kind}")


def first_given(*values: Any) -> Any:
    """The first value that is not None."""
    return next((value for value in values if value is not None), None)
