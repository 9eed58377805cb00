"""The arrays behind a history, and the test of whether two sets of them say the same."""

from dataclasses import dataclass
from typing import Literal, Protocol, get_args

import numpy as np
import polars as pl

from nechain.history import node_attributes
from nechain.history.edge_data import without_empty_columns
from nechain.history.events import NO_NODE, EventTable, oriented
from nechain.history.labels import LabelCoder, order_seen
from nechain.history.times import Times, is_dated
from nechain.support.arrays import Codes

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
    # The weight and edge_type of each row of the table, as `edge_data` describes them.
    edge_data: pl.DataFrame | None = None
    # A column for each attribute, and a row for each node code.
    node_data: pl.DataFrame | None = None


def renumbered(
    table: EventTable,
    times: Times,
    labels: pl.Series,
    edge_data: pl.DataFrame | None = None,
    node_data: pl.DataFrame | None = None,
) -> Stored:
    """Content with its nodes numbered as they first appear, and without those that never do."""
    seen, codes = order_seen(table, len(labels))
    return Stored(
        table.recoded(codes),
        times,
        labels.gather(seen),
        edge_data=without_empty_columns(edge_data),
        node_data=None if node_data is None else node_data[seen],
    )


def same_content(first: Stored, second: Stored, directed: bool) -> bool:
    """Whether both have the same times, labelled events and data, in any order within a step."""
    if not _same_times(first.times, second.times):
        return False
    if not np.array_equal(first.table.offsets, second.table.offsets):
        return False
    coder = LabelCoder()
    rows, attributes = [], []
    for content in (first, second):
        codes = coder.codes(content.labels)
        rows.append(_sorted_rows(content, codes, directed))
        attributes.append(node_attributes.comparable(content.node_data, codes))
    return rows[0].equals(rows[1]) and attributes[0] == attributes[1]


def _same_times(first: Times, second: Times) -> bool:
    if is_dated(first) != is_dated(second) or not np.array_equal(first, second):
        return False
    # NumPy compares an integer with a float by rounding the integer.
    return np.array_equal(first.astype(second.dtype), second) and np.array_equal(
        second.astype(first.dtype), first
    )


def _sorted_rows(content: Stored, codes: Codes, directed: bool) -> pl.DataFrame:
    table, codes = content.table, np.append(codes, np.int32(NO_NODE))
    source, target = oriented(codes[table.source], codes[table.target], directed)
    rows = {"step": table.row_steps(), "event": table.event, "source": source, "target": target}
    frame = pl.DataFrame(rows)
    return (frame if content.edge_data is None else frame.hstack(content.edge_data)).sort(pl.all())
