"""The event table: plain arrays over dense node codes, grouped into steps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.support.arrays import Bytes, Codes, Flags, Ints

ADD_NODE, REMOVE_NODE, ADD_EDGE, REMOVE_EDGE, CONTACT = range(5)
EVENT_NAMES = ("add_node", "remove_node", "add_edge", "remove_edge", "contact")
TICK_NAME = "tick"
NO_NODE = -1


class EventTable(NamedTuple):
    """Step i holds the rows ``offsets[i]:offsets[i + 1]``, and may hold none.

    No row contradicts the state before it: an edge joins nodes that are present, and only what is
    there is removed. A removed node takes its remaining edges with it, and a contact brings in a
    node that is absent; neither has a row. A node's own event has NO_NODE as its target.
    A step's contacts come after its other rows.
    """

    offsets: Ints
    event: Bytes
    source: Codes
    target: Codes

    @property
    def step_count(self) -> int:
        """The number of steps."""
        return len(self.offsets) - 1

    def row_steps(self) -> Ints:
        """The step of each row."""
        return np.repeat(np.arange(self.step_count), np.diff(self.offsets))

    def only_contacts(self) -> bool:
        """Whether no row changes the state."""
        return bool(self.event.min(initial=CONTACT) == CONTACT)

    def between(self, first: int, stop: int) -> EventTable:
        """The steps from `first` to before `stop`, sharing this table's rows."""
        offsets = self.offsets[first : stop + 1]
        rows = slice(offsets[0], offsets[-1])
        return EventTable(
            offsets - offsets[0], self.event[rows], self.source[rows], self.target[rows]
        )

    def where(self, kept: Flags) -> EventTable:
        """The same steps with only some rows."""
        rows = np.flatnonzero(kept)
        offsets = np.searchsorted(rows, self.offsets)
        return EventTable(offsets, self.event[rows], self.source[rows], self.target[rows])

    def recoded(self, codes: Codes) -> EventTable:
        """The same rows under new codes, given by old code."""
        target = codes[self.target]
        target[self.target == NO_NODE] = NO_NODE
        return self._replace(source=codes[self.source], target=target)

    def oriented(self, directed: bool) -> EventTable:
        """The same rows with their pairs in the fixed orientation."""
        if directed:
            return self
        swapped = (self.source > self.target) & (self.target != NO_NODE)
        source = np.where(swapped, self.target, self.source)
        return self._replace(source=source, target=np.where(swapped, self.source, self.target))

    def pieces(self, rows: int) -> Iterator[EventTable]:
        """Runs of whole steps, each of at most so many rows unless it is a single step."""
        first = 0
        while first < self.step_count:
            reach = np.searchsorted(self.offsets, self.offsets[first] + rows, side="right")
            stop = max(int(reach) - 1, first + 1)
            yield self.between(first, stop)
            first = stop


def joined(tables: Sequence[EventTable]) -> EventTable:
    """The steps of several tables over the same codes, one after another."""
    if len(tables) == 1:
        return tables[0]
    sizes = [np.diff(table.offsets) for table in tables]
    return EventTable(
        np.concatenate([np.zeros(1, np.int64), *sizes]).cumsum(),
        np.concatenate([np.zeros(0, np.uint8), *(table.event for table in tables)]),
        np.concatenate([np.zeros(0, np.int32), *(table.source for table in tables)]),
        np.concatenate([np.zeros(0, np.int32), *(table.target for table in tables)]),
    )


def oriented(source: Codes, target: Codes, directed: bool) -> tuple[Codes, Codes]:
    """Pairs of nodes in their fixed orientation: the lower code first, unless directed."""
    if directed:
        return source, target
    return np.minimum(source, target), np.maximum(source, target)


def stable_order(keys: Ints) -> Ints:
    """The stable sorting order of some integers."""
    if (keys[1:] >= keys[:-1]).all():
        return np.arange(len(keys))
    row_bits = len(keys).bit_length()
    if (int(keys.max()) - int(keys.min())).bit_length() + row_bits > 64:
        by_low_bits = stable_order(keys & (1 << 63 - row_bits) - 1)
        return by_low_bits[stable_order(keys[by_low_bits] >> 63 - row_bits)]
    # Sorting values is several times faster than sorting positions, so each carries its position.
    packed: Ints = np.subtract(keys, keys.min(), dtype=np.int64)
    packed <<= row_bits
    packed |= np.arange(len(keys))
    packed.view(np.uint64).sort()
    packed &= (1 << row_bits) - 1
    return packed


def inverse(order: Ints) -> Ints:
    """The place of each value in a permutation."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def run_starts(values: NDArray[Any]) -> Flags:
    """Whether each value differs from the one before it."""
    starts = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """The distinct values, rising. Faster than NumPy's `unique` where most are distinct."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]
