"""The content of a simulated history: its transitions, from which the rest is built on demand."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nechain.history.events import EventTable
from nechain.history.times import Times
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.transitions import ADD_NODE, Transitions, grouped, to_table
from nechain.support.arrays import Codes, Floats


@dataclass(frozen=True, eq=False)
class Naming:
    """The start graph's nodes keep their labels. Later ones count on from the largest number."""

    start_labels: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Int64))

    @cached_property
    def _first_new(self) -> int:
        numbers = self.start_labels.cast(pl.Int64, strict=False)
        largest: Any = numbers.filter(numbers < 2**62).max()
        return int(largest or 0) + 1

    def labels(self, codes: Codes) -> pl.Series:
        """The label of each code."""
        known, old = len(self.start_labels), np.flatnonzero(codes < len(self.start_labels))
        labels = pl.Series("label", np.add(codes, self._first_new - known, dtype=np.int64))
        labels = labels.cast(self.start_labels.dtype)
        return labels.scatter(old, self.start_labels.gather(codes[old])) if len(old) else labels

    def label(self, code: int) -> Any:
        """The label of one code."""
        known = len(self.start_labels)
        if code < known:
            return self.start_labels[code]
        number = code + self._first_new - known
        return number if self.start_labels.dtype.is_integer() else str(number)


@dataclass(frozen=True, eq=False)
class Simulated:
    """Step 0 is the start graph, which `opening` builds; each later step is one transition."""

    model: ChainDefinition | PhasedDefinition
    opening: Transitions
    transitions: Transitions
    naming: Naming
    # The time of each transition, in continuous time.
    clock: Floats | None = None
    is_net: bool = True

    @cached_property
    def table(self) -> EventTable:
        """The events."""
        table = to_table([self.opening, self.transitions], directed=self.model.directed)
        start = len(self.opening.kind)
        grouped(table, np.array([0, start]))
        table.offsets[start - 1] = 0
        return table._replace(offsets=table.offsets[start - 1 :])

    @cached_property
    def times(self) -> Times:
        """0, 1, 2 and so on, unless the chain has a rate."""
        if self.clock is None:
            return np.arange(len(self.transitions.kind) + 1)
        return np.concatenate([[0.0], self.clock])

    @cached_property
    def labels(self) -> pl.Series:
        """The label of each node code."""
        parts = (self.opening, self.transitions)
        last = max(
            (transitions.first * (transitions.kind == ADD_NODE)).max(initial=0)
            for transitions in parts
        )
        any_node = any((transitions.kind == ADD_NODE).any() for transitions in parts)
        return self.naming.labels(np.arange(last + any_node, dtype=np.int32))
