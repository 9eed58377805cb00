"""The arrays behind a history."""

from dataclasses import dataclass
from typing import Literal, Protocol, get_args

import polars as pl

from nechain.history.events import EventTable
from nechain.history.times import Times

type Kind = Literal["contacts", "events", "spells", "snapshots"]
KINDS: tuple[Kind, ...] = get_args(Kind.__value__)


class Content(Protocol):
    """A history's arrays. A simulation holds them compactly, and builds each on demand.

    Content whose table is in net form may say so with a true attribute `is_net`.
    """

    @property
    def table(self) -> EventTable:
        """The events."""

    @property
    def times(self) -> Times:
        """The time of each step, strictly rising: int64, float64 or datetime64."""

    @property
    def labels(self) -> pl.Series:
        """The label of each node code: distinct strings, or distinct integers. All are in use."""


@dataclass(frozen=True, eq=False)
class Stored:
    """Content that is already built."""

    table: EventTable
    times: Times
    labels: pl.Series
    is_net: bool = False
    # The table in net form, where building it found that too.
    net_table: EventTable | None = None
