"""The picks that one role's laws are fitted to, and the sample of them that is fitted first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nechain.inference.fitting.choice_table import ChoiceTable
from nechain.inference.fitting.evidence import Evidence
from nechain.inference.fitting.plan import Effort
from nechain.support.arrays import Flags, Ints

_LEAST_SAMPLE = 200
# Tallying looks at every node for each move, and at every two links of a set.
_MOST_LOOKS_A_PICK, _LARGEST_SAMPLED_SET = 10_000, 2_000
# A shorter history is replayed as quickly as a table is read. A smaller graph has nodes that can
# take no more edges, which a table overlooks.
_LEAST_WORK_FOR_A_TABLE, _LEAST_SIZE_FOR_A_TABLE = 5_000, 20
# The standard comparison leaves out laws whose every replay would scan more neighbours than this.
_MOST_SCANNED = 2e9


@dataclass(frozen=True, eq=False)
class Picks:
    """Moves that are replayed in one lane, with the number of picks in each."""

    evidence: Evidence
    lane: str
    moves: Ints
    counts: Ints
    effort: Effort

    @cached_property
    def count(self) -> int:
        """The number of picks."""
        return int(self.counts.sum())

    @cached_property
    def sample(self) -> Ints:
        """The moves to which laws are fitted first."""
        moves, picks = self.moves, self.effort.sampled_picks
        if self._is_modest.any():
            moves = moves[self._is_modest]
        near = moves[: np.searchsorted(self.evidence.work[moves], self.effort.horizon)]
        affordable = picks * _MOST_LOOKS_A_PICK / self.evidence.sizes[near].max(initial=1)
        wanted = picks * len(moves) / max(self.counts[self._is_modest].sum(), 1)
        size = max(int(min(wanted, affordable)), _LEAST_SAMPLE)
        near = moves[: max(len(near), size)]
        if size > 0.8 * len(near):
            return near
        return np.sort(np.random.default_rng(0).choice(near, size, replace=False))

    @cached_property
    def table(self) -> ChoiceTable | None:
        """The sample's choice table, where one pays."""
        evidence = self.evidence
        is_large = np.median(evidence.sizes[self.sample]) >= _LEAST_SIZE_FOR_A_TABLE
        is_long = evidence.work[-1] >= _LEAST_WORK_FOR_A_TABLE
        if is_large and is_long and self.count and self._is_modest.any():
            return ChoiceTable(evidence, self.lane, self.sample)
        return None

    @property
    def affords_closure(self) -> bool:
        """Whether listing the triangles that each pick could close takes a bearable time."""
        huge_sets = np.square(self.counts[~self._is_modest], dtype=np.float64).sum()
        scanned = self.table.closing_scans * len(self.moves) if self.table else 0.0
        return bool(scanned + huge_sets <= _MOST_SCANNED)

    @cached_property
    def _is_modest(self) -> Flags:
        return self.counts <= _LARGEST_SAMPLED_SET
