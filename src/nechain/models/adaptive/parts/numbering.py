"""A process's own numbers for the caller's nodes: 0, 1, 2... in their order of introduction."""

import numpy as np

from nechain.history.events import NO_NODE, EventTable, distinct
from nechain.support.arrays import Codes, grown

_BELOW_ANY_NUMBER = np.iinfo(np.int32).min


class Numbering:
    """Codes and numbers, both ways. NO_NODE maps to itself."""

    def __init__(self, codes: Codes | None = None) -> None:
        self.count, self._next_code = 0, 0
        # Both are shifted by one, to make a place for NO_NODE. An unseen code has zero.
        self._codes, self._numbers = np.full(1, NO_NODE, np.int32), np.zeros(1, np.int32)
        if codes is not None:
            self._introduce(codes)

    @property
    def codes(self) -> Codes:
        """The code of each number. They are all that is needed to restore a numbering."""
        return self._codes[1 : self.count + 1]

    def numbered(self, table: EventTable) -> tuple[Codes, Codes]:
        """The rows' sources and targets. A step's new nodes are introduced in rising order."""
        ends = (table.source + 1, table.target + 1)
        self._numbers = grown(self._numbers, 1 + max(int(end.max(initial=0)) for end in ends))
        unseen = [np.flatnonzero((self._numbers.take(end) == 0) & (end > 0)) for end in ends]
        if any(len(rows) for rows in unseen):
            # For a moment, each new code's place holds its first step, made negative.
            marks = table.row_steps().astype(np.int32) + np.int32(_BELOW_ANY_NUMBER)
            places = np.concatenate([end[rows] for end, rows in zip(ends, unseen, strict=True)])
            marks = marks[np.concatenate(unseen)]
            np.minimum.at(self._numbers, places, marks)
            new = distinct(places[self._numbers.take(places) == marks])
            self._introduce(new[np.argsort(self._numbers[new], kind="stable")] - 1)
        source, target = (self._numbers.take(end) - 1 for end in ends)
        return source, target

    def introduce_in_order(self, table: EventTable) -> Codes:
        """Introduce all of a table's new nodes at once, in rising order, and return their codes."""
        codes = np.concatenate([table.source, table.target])
        codes = distinct(codes if self.count == 0 else codes[self.known(codes) == NO_NODE])
        self._introduce(codes)
        return codes

    def known(self, codes: Codes) -> Codes:
        """The numbers of some codes, with NO_NODE for those not introduced."""
        self._numbers = grown(self._numbers, int(codes.max(initial=NO_NODE)) + 2)
        return self._numbers.take(codes + 1) - 1

    def coded(self, numbers: Codes) -> Codes:
        """The codes of some numbers. New ones, read or drawn, get the codes after the highest."""
        more = int(numbers.max(initial=NO_NODE)) + 1 - self.count
        if more > 0:
            self._introduce(np.arange(self._next_code, self._next_code + more, dtype=np.int32))
        return self._codes.take(numbers + 1)

    def _introduce(self, codes: Codes) -> None:
        first, self.count = self.count + 1, self.count + len(codes)
        self._next_code = max(self._next_code, int(codes.max(initial=NO_NODE)) + 1)
        self._codes = grown(self._codes, self.count + 1)
        self._numbers = grown(self._numbers, self._next_code + 1)
        self._codes[first : self.count + 1] = codes
        self._numbers[codes + 1] = np.arange(first, self.count + 1)
