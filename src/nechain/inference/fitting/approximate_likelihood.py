"""A sample of picks with their candidates tallied, so that a law is costed without a replay.

It is right to about a hundredth of a bit a pick. It steers searches and gives curvatures; the cost
of a law that may be chosen always comes from a replay.

The picks that one role's laws are fitted to, and the sample of them that is fitted first.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.jit import kernel
from nechain.inference.fitting import choice_statistics
from nechain.inference.fitting.choice_statistics import (
    AGE,
    ALLOWED,
    IN_DEGREE,
    LAG,
    OLDER,
    OUT_DEGREE,
    PRESENT,
    TOTAL_DEGREE,
    Sheet,
    empty_census,
)
from nechain.inference.fitting.families import AGE_BIN_RATIO
from nechain.inference.fitting.observations import Evidence
from nechain.inference.fitting.options import Effort
from nechain.models.chain import laws
from nechain.models.chain.kernel.choice import bits_among
from nechain.models.chain.kernel.network import LEAST_BASE
from nechain.models.chain.replay import Replay
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, Transitions
from nechain.support.arrays import Flags, Floats, Ints, Record, record, records

_FEATURES = {"total": TOTAL_DEGREE, "in": IN_DEGREE, "out": OUT_DEGREE}
_CLOSURES = {laws.Triadic: choice_statistics.TRIADIC, laws.Copying: choice_statistics.COPYING}
_KNOT_RATIO = 1.125
_MOST_HALVINGS = 450.0
_MOVES_A_TURN, _MOVES_A_PICK = 100_000, 200
_SETS = len((PRESENT, ALLOWED, OLDER))


class ChoiceTable:
    """The picks of some moves in one lane: a side of attachment, or a removal, or "new_edge".

    It `has_closure` unless a replay of these moves would scan more neighbours than `most_scans`.
    """

    def __init__(self, evidence: Evidence, lane: str, transitions: Ints, most_scans: int) -> None:
        self.lane, self._routes = lane, 1 if evidence.directed else 2
        if lane in ("attachment", "incoming"):
            picks = (evidence.sent if lane == "attachment" else evidence.received)[transitions]
            tally_count = len(transitions) + int(picks.sum())
        else:
            each = {"removal": 1, "edge_removal": 2, "new_edge": 2 * self._routes}[lane]
            picks, tally_count = np.full(len(transitions), each), len(transitions) * (1 + each // 2)
        self._owners, self._move_count = (
            np.repeat(np.arange(len(transitions)), picks),
            len(transitions),
        )
        totals = record(
            choice_statistics.TOTALS, directed=evidence.directed, multigraph=evidence.multigraph
        )
        totals.inward, totals.ages_edges = lane == "incoming", lane == "edge_removal"
        totals.scans_left = most_scans
        self._knots, sheet = _surveyed(
            evidence, transitions, totals, len(self._owners), tally_count
        )
        self.has_closure = bool(totals.scans_left > 0)
        self._tallies = [
            tallies[:, : np.flatnonzero(tallies.any(axis=0))[-1] + 1].copy()
            for tallies in sheet.tallies[: sheet.sets.max(initial=0) + 1].swapaxes(0, 1)
        ]
        self._sheet = sheet._replace(tallies=np.zeros(0))
        self._counts = self._tallies[AGE].sum(axis=1).round()[sheet.sets]
        self._shares = lru_cache(maxsize=8)(self._shares_of)

    @staticmethod
    def knows(law: Any) -> bool:
        """Whether a law's weights are smooth enough in degree and age for any table."""
        unknown = laws.ByDegree | laws.OfGraph | laws.Attachment | laws.Count
        return isinstance(law, laws.Law) and not any(
            isinstance(each, unknown) for each in law.parts()
        )

    def serves(self, law: Any) -> bool:
        """Whether this table costs a law that it knows well."""
        for part in law.parts():
            if isinstance(part, laws.Triadic | laws.Copying) and not self.has_closure:
                return False
            if isinstance(part, laws.ByAge):
                starts = np.array([age for age in part.ages[1:] if age <= self._knots[-1]])
                if not np.isin([starts, starts - 1], self._knots).all():
                    return False
            elif getattr(part, "degree", "total") != "total" and self._routes > 1:
                return False
        return True

    def bits(self, law: Any) -> Floats:
        """The cost of each move."""
        if self.lane == "new_edge":
            routes = self._picks(law.source, slice(0, None, 2))
            routes += self._picks(law.target, slice(1, None, 2))
            return _either(routes.reshape(-1, self._routes))
        bits = self._picks(law, slice(None))
        if self.lane != "edge_removal":
            return np.bincount(self._owners, bits, self._move_count).astype(np.float64, copy=False)
        if not isinstance(law, laws.Preferential):
            return bits[::2]
        return _either((bits + np.log2(self._sheet.features[:, TOTAL_DEGREE])).reshape(-1, 2))

    def _picks(self, law: laws.Choice, picks: slice) -> Floats:
        parts = (
            zip(law.laws, law.shares, strict=True)
            if isinstance(law, laws.Mixture)
            else [(law, 1.0)]
        )
        weights, closure = np.zeros((len(self._sheet.left[picks]), _SETS)), None
        for part, share in parts:
            if isinstance(part, laws.Triadic | laws.Copying):
                closure = self._sheet.closing[picks, _CLOSURES[type(part)]], share / (1 - share)
            else:
                weights += share * self._shares(part)[picks]
        if closure is not None:
            closing, odds = closure
            weights += closing * (odds * weights[:, ALLOWED] / closing[:, ALLOWED].clip(1))[:, None]
        bits = np.empty(len(weights))
        _cost_picks(weights, self._counts[picks].copy(), self._sheet.left[picks].copy(), bits)
        return bits

    def _shares_of(self, law: Any) -> Floats:
        """For each pick, the shares of one law's weight that it, ALLOWED and OLDER hold."""
        feature = LAG if isinstance(law, laws.Ageing) and law.half_life < 0 else AGE
        feature = _FEATURES[law.degree] if isinstance(law, laws.Preferential) else feature
        tallies = self._tallies[feature]
        sums = (tallies @ _weights(law, self._knots[: tallies.shape[1]]))[self._sheet.sets]
        whole = sums[:, PRESENT].copy()
        sums[:, PRESENT] = _weights(law, self._sheet.features[:, feature])
        shares: Floats = sums / whole[:, None]
        return shares


def _weights(law: Any, values: Ints) -> Floats:
    weights: Floats = np.ones(len(values))
    if isinstance(law, laws.Preferential):
        weights = np.maximum(values + law.offset, LEAST_BASE) ** law.exponent
    elif isinstance(law, laws.Ageing):
        weights = np.exp2(-np.minimum(values / abs(law.half_life), _MOST_HALVINGS))
    elif isinstance(law, laws.ByAge):
        weights = np.array(law.weights)[np.searchsorted(law.ages, values, "right") - 1]
    return weights


def _either(routes: Floats) -> Floats:
    """The bits of taking any one of each row's routes."""
    bits: Floats = -np.logaddexp2.reduce(-routes, axis=1)
    return bits


def _knots(largest: int) -> Ints:
    """Every small value, then a geometric series, with both sides of each standard bin of ages."""
    steps = np.arange(int(np.log(largest + 2) / np.log(_KNOT_RATIO)) + 3)
    bins = AGE_BIN_RATIO ** np.arange(int(np.log(largest + 2) / np.log(AGE_BIN_RATIO)) + 1)
    return np.unique(np.concatenate([(_KNOT_RATIO**steps).astype(np.int64), bins, bins - 1]))


def _surveyed(
    evidence: Evidence, transitions: Ints, totals: Record, picks: int, tallies: int
) -> tuple[Ints, Sheet]:
    """The knots, and a sheet that describes these moves."""
    opening = max(len(each.opening.links) + len(each.opening.kind) for each in evidence.replays)
    knots = _knots(2 * (int(evidence.work[transitions[-1]]) + opening))
    features = 1 + (OUT_DEGREE if evidence.directed else TOTAL_DEGREE)
    sheet = Sheet(
        np.zeros((tallies, features, len(knots))),
        np.zeros((picks, _SETS), np.int64),
        np.zeros((picks, features), np.int64),
        np.zeros((picks, len(_CLOSURES), _SETS), np.int64),
        np.zeros(picks, np.int64),
    )
    wanted = np.zeros(len(evidence.kind), np.bool_)
    wanted[transitions] = True
    for replay, part in evidence.split(wanted):
        if part.any():
            _fill(sheet, replay, part, totals, knots)
    return knots, sheet


def _fill(sheet: Sheet, replay: Replay, wanted: Flags, totals: Record, knots: Ints) -> None:
    stop = int(np.flatnonzero(wanted)[-1]) + 1
    opening, transitions = replay.opening, replay.transitions.between(0, stop)
    codes = int(max(opening.first.max(initial=0), transitions.first.max())) + 1
    kinds = np.concatenate([opening.kind, transitions.kind])
    seats = int(np.count_nonzero(kinds == ADD_NODE))
    edges = int(np.count_nonzero(kinds == ADD_EDGE)) + len(opening.links) + len(transitions.links)
    world = choice_statistics.World(
        totals,
        graphs.empty_graph(seats, edges),
        empty_census(knots, sheet.features.shape[1], seats, edges if totals.ages_edges else seats),
        records(seats, choice_statistics.MARKS),
        np.zeros(codes, np.int32),
        np.zeros(edges, np.int32),
        np.zeros(seats + 1, np.int32),
        np.zeros((sheet.features.shape[1], 2 * len(knots)), np.int64),
    )
    choice_statistics.survey(world, sheet, opening, np.zeros(len(opening.kind), np.bool_), 0)
    # Short turns let Ctrl-C work.
    effort, offsets = np.cumsum(1 + _MOVES_A_PICK * wanted[:stop]), transitions.link_offsets()
    starts = np.searchsorted(effort, np.arange(0, effort[-1], _MOVES_A_TURN))
    for start, end in pairwise([*starts, stop]):
        links = transitions.links[offsets[start] : offsets[end]]
        turn = Transitions(
            transitions.kind[start:end],
            transitions.first[start:end],
            transitions.second[start:end],
            links,
        )
        choice_statistics.survey(world, sheet, turn, wanted[start:end], 1)


@kernel
def _cost_picks(weights: Floats, counts: Floats, left: Ints, bits: Floats) -> None:
    for pick in range(len(bits)):
        own, total, before = weights[pick, PRESENT], weights[pick, ALLOWED], weights[pick, OLDER]
        count, taken = counts[pick, OLDER] + 1.0, counts[pick, ALLOWED]
        bits[pick] = bits_among(own, before, total, count, taken, left[pick])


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
    transitions: Ints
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
        return self._has_table and len(self._modest) == len(self.transitions)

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
        is_large = np.median(evidence.sizes[self.transitions]) >= _LEAST_SIZE_FOR_A_TABLE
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
        return self.transitions[self._is_modest] if self._is_modest.any() else self.transitions

    def _sample_of(self, transitions: Ints) -> Ints:
        picks_a_move = max(int(self.counts[self._is_modest].sum()), 1) / len(self._modest)
        # Each sampled edge lists its source's partners, which at a hub counts as many picks.
        partners = self.evidence.partners_per_new_edge if self.lane == "new_edge" else 0.0
        picks_a_move = max(picks_a_move, partners / _PARTNERS_A_PICK)
        size = max(int(self.effort.sampled_picks / picks_a_move), _LEAST_SAMPLE)
        if size > 0.8 * len(transitions):
            return transitions
        return np.sort(np.random.default_rng(0).choice(transitions, size, replace=False))
