"""The picks that one role's laws are fitted to, and the sample of them that is fitted first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nechain.inference.fitting.costs.choice_table import ChoiceTable
from nechain.inference.fitting.evidence import Evidence
from nechain.inference.fitting.plan import Effort
from nechain.support.arrays import Flags, Ints

_LEAST_SAMPLE, _PARTNERS_A_PICK = 200, 2_000
# In moves and links.
_EARLY_WORK = 200_000
# Counting triangles looks at every two links of a set.
_LARGEST_SAMPLED_SET = 2_000
# A shorter history is replayed as quickly as a table is read. A smaller graph has nodes that can
# take no more edges, which a table overlooks.
_LEAST_WORK_FOR_A_TABLE, _LEAST_SIZE_FOR_A_TABLE = 5_000, 20
# The standard comparison leaves out laws whose every replay would scan more neighbours than this,
# and so many for each move and link.
_MOST_SCANNED, _MOST_SCANNED_A_MOVE = 5e8, 50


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
        """The moves to which laws are fitted first, from all over the history if it has a table."""
        return self._sample_of(self._modest) if self._has_table else self.early_sample

    @cached_property
    def early_sample(self) -> Ints:
        """A sample from the start of the history, which a short replay reaches."""
        early = np.searchsorted(self.evidence.work[self._modest], _EARLY_WORK)
        return self._sample_of(self._modest[: max(int(early), _LEAST_SAMPLE)])

    @property
    def is_sample_fair(self) -> bool:
        """Whether every move was as likely to be in the table's sample."""
        return self._has_table and len(self._modest) == len(self.moves)

    @cached_property
    def table(self) -> ChoiceTable | None:
        """The sample's choice table, where one pays."""
        if not self._has_table:
            return None
        most_scans = max(self._spare_scans, 0) * len(self.sample) / len(self._modest)
        return ChoiceTable(self.evidence, self.lane, self.sample, int(most_scans))

    @property
    def affords_closure(self) -> bool:
        """Whether listing the triangles that each pick could close takes a bearable time."""
        return self.table.has_closure if self.table else self._spare_scans > 0

    @cached_property
    def _has_table(self) -> bool:
        evidence = self.evidence
        is_large = np.median(evidence.sizes[self.moves]) >= _LEAST_SIZE_FOR_A_TABLE
        is_long = evidence.work[-1] >= _LEAST_WORK_FOR_A_TABLE
        return bool(is_large and is_long and self.count and self._is_modest.any())

    @property
    def _spare_scans(self) -> float:
        """What the huge sets, which are never sampled, leave of the scans allowed."""
        huge_sets = np.square(self.counts[~self._is_modest], dtype=np.float64).sum()
        return float(_MOST_SCANNED + _MOST_SCANNED_A_MOVE * self.evidence.work[-1] - huge_sets)

    @cached_property
    def _is_modest(self) -> Flags:
        return self.counts <= _LARGEST_SAMPLED_SET

    @cached_property
    def _modest(self) -> Ints:
        return self.moves[self._is_modest] if self._is_modest.any() else self.moves

    def _sample_of(self, moves: Ints) -> Ints:
        picks_a_move = max(int(self.counts[self._is_modest].sum()), 1) / len(self._modest)
        # Each sampled edge lists its source's partners, which at a hub counts as many picks.
        partners = self.evidence.partners_per_new_edge if self.lane == "new_edge" else 0.0
        picks_a_move = max(picks_a_move, partners / _PARTNERS_A_PICK)
        size = max(int(self.effort.sampled_picks / picks_a_move), _LEAST_SAMPLE)
        if size > 0.8 * len(moves):
            return moves
        return np.sort(np.random.default_rng(0).choice(moves, size, replace=False))
