"""History: what happened to a network, and when."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from nechain.history.table import EventTable

if TYPE_CHECKING:
    import polars as pl
    from numpy.typing import NDArray

Kind: TypeAlias = Literal["contacts", "events", "spells", "snapshots"]


class Content(Protocol):
    """A history's arrays. A simulation holds them compactly, and builds each on demand."""

    @property
    def table(self) -> EventTable:
        """The events."""

    @property
    def times(self) -> NDArray[Any]:
        """The time of each step, strictly rising: int64, float64 or datetime64."""

    @property
    def labels(self) -> pl.Series:
        """The label of each node code: distinct strings, or distinct integers."""


@dataclass(frozen=True, eq=False)
class Stored:
    """Content that is already built."""

    table: EventTable
    times: NDArray[Any]
    labels: pl.Series


@dataclass(frozen=True, eq=False)
class History:
    """Timed events on labelled nodes. It never changes once made."""

    content: Content
    kind: Kind
    directed: bool
    multigraph: bool = False
    seed: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> EventTable:
        """The events, as arrays over node codes."""
        return self.content.table

    @property
    def times(self) -> NDArray[Any]:
        """The time of each step."""
        return self.content.times

    @property
    def labels(self) -> pl.Series:
        """The label of each node code."""
        return self.content.labels

    @property
    def events(self) -> int:
        """The number of events."""
        return len(self.table.event)
