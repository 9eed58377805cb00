"""A history as a chain sees it: a start graph, and then one move after another."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.table import inverse
from nechain.history.times import Times
from nechain.models.chain.moves import ADD_NODE, Moves
from nechain.models.chain.ordering import to_moves
from nechain.models.chain.simulated import Simulated
from nechain.support.arrays import Codes, Floats, Ints
from nechain.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Replay:
    """The first step is the start graph. Contacts count as edges with a lifetime."""

    history: History
    opening: Moves
    moves: Moves
    # Batch i is the moves offsets[i]:offsets[i + 1], whose order is unknown, and is made at
    # batch_times[i]. Both are None if every step of the history is known to be one move.
    offsets: Ints | None = None
    batch_times: Times | None = None

    @classmethod
    def of(cls, history: History, first_step: int = 0) -> Replay:
        """Put a history's changes in order. A piece of a longer one gives its first step."""
        if isinstance(history.content, Simulated):
            return cls(history, history.content.opening, history.content.moves)
        if not len(history.times):
            raise InputError("the history has no steps")
        changes = history.as_changes().net()
        ranks = label_ranks(history.labels)
        shape = {"directed": history.directed, "multigraph": history.multigraph}
        moves, offsets = to_moves(changes.table, ranks, first_step=first_step, **shape)
        opening, rest = moves.between(0, offsets[1]), moves.between(offsets[1], offsets[-1])
        return cls(history, opening, rest, offsets[1:] - offsets[1], changes.times[1:])

    @property
    def is_net_change(self) -> bool:
        """Whether some step holds several moves, so that their order is an assumption."""
        return self.offsets is not None and len(self.offsets) - 1 < len(self.moves.kind)

    @cached_property
    def times(self) -> Times:
        """The time of each move."""
        if self.offsets is None or self.batch_times is None:
            return self.history.times[1:]
        return np.repeat(self.batch_times, np.diff(self.offsets))

    @cached_property
    def sizes(self) -> Ints:
        """The number of nodes before each move."""
        return self.moves.sizes_before(int(np.count_nonzero(self.opening.kind == ADD_NODE)))

    def by_step(self, by_move: Floats) -> Floats:
        """Sums over each step after the first. An expiry counts with the next step."""
        if self.offsets is None:
            return by_move
        steps = np.searchsorted(self.history.times[1:], self.times)
        return np.bincount(steps, by_move, len(self.history.times) - 1).astype(np.float64)

    @cached_property
    def order_bits(self) -> Floats:
        """By move: its share of the bits that only say in which order a batch's moves came.

        A batch of k moves, j of them arrivals, has k! / j! orders: the order of arrivals is what
        tells them apart.
        """
        if self.offsets is None or not self.is_net_change:
            return np.zeros(len(self.moves.kind))
        counts = np.diff(self.offsets)
        arrivals = np.add.reduceat(self.moves.kind == ADD_NODE, self.offsets[:-1], dtype=np.int64)
        log_factorials = np.cumsum(np.log(np.arange(counts.max() + 1).clip(1))) / math.log(2)
        return np.repeat((log_factorials[counts] - log_factorials[arrivals]) / counts, counts)


def label_ranks(labels: pl.Series) -> Codes:
    """Each label's place by length and then by text, which is numeric order for whole numbers."""
    text = pl.col("label")
    frame = pl.DataFrame({"label": labels.cast(pl.String)})
    order = frame.select(pl.arg_sort_by(text.str.len_bytes(), text)).to_series().to_numpy()
    return inverse(order).astype(np.int32)
