"""An approximate likelihood of a sample of choices, which needs no replay of the history.

One pass (`choice_statistics`) records, for each sampled choice, histograms of the degrees and ages
of its candidates. A law's normalising constant is then a dot product with a histogram, right to
about a hundredth of a bit a choice. This steers the searches and gives their Hessians. The cost of
a law that may be chosen always comes from an exact replay.

It makes a fit at least 4 times as fast on 60,000 messages, and 8 times on 350,000 citations (12 s
and 109 s of CPU time without it), for description lengths within 3 bits.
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
    ChoiceStatistics,
    empty_feature_index,
)
from nechain.inference.fitting.families import AGE_BIN_RATIO
from nechain.inference.fitting.observations import Observations
from nechain.inference.fitting.specification import SearchBudget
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
_TRANSITIONS_PER_CALL, _TRANSITIONS_PER_CHOICE = 100_000, 200
_SETS = len((PRESENT, ALLOWED, OLDER))
_LEAST_SAMPLE, _PARTNERS_PER_CHOICE = 200, 2_000
# In transitions and links.
_EARLY_WORK = 200_000
# Counting triangles looks at every two links of a set.
_LARGEST_SAMPLED_SET = 2_000
# A shorter history is replayed as quickly as a table is read. A smaller graph has nodes that can
# take no more edges, which a table overlooks.
_LEAST_WORK_FOR_A_TABLE, _LEAST_SIZE_FOR_A_TABLE = 5_000, 20
# The standard comparison leaves out laws whose every replay would scan more neighbours than this,
# and so many for each transition and link.
_MOST_SCANNED, _MOST_SCANNED_PER_TRANSITION = 5e8, 50


class ChoiceTable:
    """The choices of one decision: a side of attachment, a kind of removal, or "new_edge".

    It `has_closure` unless a replay of these transitions would scan more neighbours than
    `most_scans`.
    """

    def __init__(
        self, observations: Observations, decision: str, transitions: Ints, most_scans: int
    ) -> None:
        self.decision, self._routes = decision, 1 if observations.directed else 2
        if decision in ("attachment", "incoming"):
            choices = (observations.sent if decision == "attachment" else observations.received)[
                transitions
            ]
            histogram_count = len(transitions) + int(choices.sum())
        else:
            each = {"removal": 1, "edge_removal": 2, "new_edge": 2 * self._routes}[decision]
            choices, histogram_count = (
                np.full(len(transitions), each),
                len(transitions) * (1 + each // 2),
            )
        self._owners, self._transition_count = (
            np.repeat(np.arange(len(transitions)), choices),
            len(transitions),
        )
        totals = record(
            choice_statistics.TOTALS,
            directed=observations.directed,
            multigraph=observations.multigraph,
        )
        totals.inward, totals.ages_edges = decision == "incoming", decision == "edge_removal"
        totals.scans_left = most_scans
        self._knots, statistics = _collected(
            observations, transitions, totals, len(self._owners), histogram_count
        )
        self.has_closure = bool(totals.scans_left > 0)
        filled = statistics.histograms[: statistics.sets.max(initial=0) + 1].swapaxes(0, 1)
        histograms = [each[:, : np.flatnonzero(each.any(axis=0))[-1] + 1].copy() for each in filled]
        # A new edge's choices alternate between its source and its target.
        ends = [slice(0, None, 2), slice(1, None, 2)] if decision == "new_edge" else [slice(None)]
        self._ends = [_EndTable(self._knots, histograms, statistics, end) for end in ends]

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
        """The cost of each transition."""
        first = self._ends[0]
        if self.decision == "new_edge":
            routes = first.bits(law.source) + self._ends[1].bits(law.target)
            return _either(routes) if self._routes > 1 else routes
        bits = first.bits(law)
        if self.decision != "edge_removal":
            return np.bincount(self._owners, bits, self._transition_count).astype(np.float64)
        if not isinstance(law, laws.Preferential):
            return bits[::2]
        return _either(bits + np.log2(first.features[:, TOTAL_DEGREE]))


class _EndTable:
    """The choices that one law makes. A search varies one law at a time, so costs are cached."""

    def __init__(
        self, knots: Ints, histograms: list[Floats], statistics: ChoiceStatistics, choices: slice
    ) -> None:
        self._knots, self._histograms = knots, histograms
        self._sets, self._left = statistics.sets[choices].copy(), statistics.left[choices].copy()
        self.features, self._closing = statistics.features[choices], statistics.closing[choices]
        self._distinct = [np.unique(each, return_inverse=True) for each in self.features.T]
        self._counts = histograms[AGE].sum(axis=1).round()[self._sets]
        self._shares = lru_cache(maxsize=8)(self._shares_of)
        self.bits = lru_cache(maxsize=8)(self._bits_of)

    def _bits_of(self, law: laws.Choice) -> Floats:
        mixture = law if isinstance(law, laws.Mixture) else laws.Mixture((law,), (1.0,))
        weights, closing, odds = np.zeros(self._sets.shape), self._closing[:, 0], 0.0
        for part, share in zip(mixture.laws, mixture.shares, strict=True):
            if isinstance(part, laws.Triadic | laws.Copying):
                closing, odds = self._closing[:, _CLOSURES[type(part)]], share / (1 - share)
            else:
                weights += share * self._shares(part)
        bits = np.empty(len(weights))
        _cost_choices(weights, closing, odds, self._counts, self._left, bits)
        return bits

    def _shares_of(self, law: Any) -> Floats:
        """For each choice, the shares of one law's weight that it, ALLOWED and OLDER hold."""
        feature = LAG if isinstance(law, laws.Ageing) and law.half_life < 0 else AGE
        feature = _FEATURES[law.degree] if isinstance(law, laws.Preferential) else feature
        histograms, (values, places) = self._histograms[feature], self._distinct[feature]
        sums = histograms @ _weights(law, self._knots[: histograms.shape[1]])
        shares = np.empty(self._sets.shape)
        _gather_shares(sums, self._sets, _weights(law, values), places, shares)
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
    """The bits of taking either route of each consecutive pair."""
    bits: Floats = -np.logaddexp2(-routes[::2], -routes[1::2])
    return bits


def _knots(largest: int) -> Ints:
    """Every small value, then a geometric series, with both sides of each standard bin of ages."""
    steps = np.arange(int(np.log(largest + 2) / np.log(_KNOT_RATIO)) + 3)
    bins = AGE_BIN_RATIO ** np.arange(int(np.log(largest + 2) / np.log(AGE_BIN_RATIO)) + 1)
    return np.unique(np.concatenate([(_KNOT_RATIO**steps).astype(np.int64), bins, bins - 1]))


def _collected(
    observations: Observations, transitions: Ints, totals: Record, choices: int, histograms: int
) -> tuple[Ints, ChoiceStatistics]:
    """The knots, and the statistics of these transitions."""
    opening = max(len(each.opening.links) + len(each.opening.kind) for each in observations.replays)
    knots = _knots(2 * (int(observations.work[transitions[-1]]) + opening))
    features = 1 + (OUT_DEGREE if observations.directed else TOTAL_DEGREE)
    statistics = ChoiceStatistics(
        np.zeros((histograms, features, len(knots))),
        np.zeros((choices, _SETS), np.int64),
        np.zeros((choices, features), np.int64),
        np.zeros((choices, len(_CLOSURES), _SETS), np.int64),
        np.zeros(choices, np.int64),
    )
    wanted = np.zeros(len(observations.kind), np.bool_)
    wanted[transitions] = True
    for replay, part in observations.split(wanted):
        if part.any():
            _fill(statistics, replay, part, totals, knots)
    return knots, statistics


def _fill(
    statistics: ChoiceStatistics, replay: Replay, wanted: Flags, totals: Record, knots: Ints
) -> None:
    stop = int(np.flatnonzero(wanted)[-1]) + 1
    opening, transitions = replay.opening, replay.transitions.between(0, stop)
    codes = int(max(opening.first.max(initial=0), transitions.first.max())) + 1
    kinds = np.concatenate([opening.kind, transitions.kind])
    ranks = int(np.count_nonzero(kinds == ADD_NODE))
    edges = int(np.count_nonzero(kinds == ADD_EDGE)) + len(opening.links) + len(transitions.links)
    state = choice_statistics.ReplayState(
        totals,
        graphs.empty_graph(ranks, edges),
        empty_feature_index(
            knots, statistics.features.shape[1], ranks, edges if totals.ages_edges else ranks
        ),
        records(ranks, choice_statistics.MARKS),
        np.zeros(codes, np.int32),
        np.zeros(edges, np.int32),
        np.zeros(ranks + 1, np.int32),
        np.zeros((statistics.features.shape[1], 2 * len(knots)), np.int64),
    )
    choice_statistics.collect(state, statistics, opening, np.zeros(len(opening.kind), np.bool_), 0)
    # Short turns let Ctrl-C work.
    budget, offsets = (
        np.cumsum(1 + _TRANSITIONS_PER_CHOICE * wanted[:stop]),
        transitions.link_offsets(),
    )
    starts = np.searchsorted(budget, np.arange(0, budget[-1], _TRANSITIONS_PER_CALL))
    for start, end in pairwise([*starts, stop]):
        links = transitions.links[offsets[start] : offsets[end]]
        turn = Transitions(
            transitions.kind[start:end],
            transitions.first[start:end],
            transitions.second[start:end],
            links,
        )
        choice_statistics.collect(state, statistics, turn, wanted[start:end], 1)


@kernel
def _gather_shares(sums: Floats, sets: Ints, weights: Floats, places: Ints, shares: Floats) -> None:
    for choice in range(len(shares)):
        whole = sums[sets[choice, PRESENT]]
        shares[choice, PRESENT] = weights[places[choice]] / whole
        shares[choice, ALLOWED] = sums[sets[choice, ALLOWED]] / whole
        shares[choice, OLDER] = sums[sets[choice, OLDER]] / whole


@kernel
def _cost_choices(
    weights: Floats, closing: Ints, odds: float, counts: Floats, left: Ints, bits: Floats
) -> None:
    """`odds` is that of closing a triangle, which is shared among the `closing` counts."""
    for choice in range(len(bits)):
        unit = odds * weights[choice, ALLOWED] / max(closing[choice, ALLOWED], 1)
        own = weights[choice, PRESENT] + unit * closing[choice, PRESENT]
        total = weights[choice, ALLOWED] + unit * closing[choice, ALLOWED]
        before = weights[choice, OLDER] + unit * closing[choice, OLDER]
        count, taken = counts[choice, OLDER] + 1.0, counts[choice, ALLOWED]
        bits[choice] = bits_among(own, before, total, count, taken, left[choice])


@dataclass(frozen=True, eq=False)
class ReplayedChoices:
    """Transitions that are replayed in one decision, with the number of choices in each."""

    observations: Observations
    decision: str
    transitions: Ints
    counts: Ints
    budget: SearchBudget

    @cached_property
    def count(self) -> int:
        """The number of choices."""
        return int(self.counts.sum())

    @cached_property
    def sample(self) -> Ints:
        """The transitions that are fitted first. With a table, they span the whole history."""
        return self._sample_of(self._modest) if self._has_table else self.early_sample

    @cached_property
    def early_sample(self) -> Ints:
        """A sample from the start of the history, which a short replay reaches."""
        early = np.searchsorted(self.observations.work[self._modest], _EARLY_WORK)
        return self._sample_of(self._modest[: max(int(early), _LEAST_SAMPLE)])

    @property
    def is_sample_fair(self) -> bool:
        """Whether every transition was as likely to be in the table's sample."""
        return self._has_table and len(self._modest) == len(self.transitions)

    @cached_property
    def table(self) -> ChoiceTable | None:
        """The sample's choice table, where one pays."""
        if not self._has_table:
            return None
        most_scans = max(self._spare_scans, 0) * len(self.sample) / len(self._modest)
        return ChoiceTable(self.observations, self.decision, self.sample, int(most_scans))

    @property
    def affords_closure(self) -> bool:
        """Whether listing the triangles that each choice could close takes a bearable time."""
        return self.table.has_closure if self.table else self._spare_scans > 0

    @cached_property
    def _has_table(self) -> bool:
        observations = self.observations
        is_large = np.median(observations.sizes[self.transitions]) >= _LEAST_SIZE_FOR_A_TABLE
        is_long = observations.work[-1] >= _LEAST_WORK_FOR_A_TABLE
        return bool(is_large and is_long and self.count and self._is_modest.any())

    @property
    def _spare_scans(self) -> float:
        """What the huge sets, which are never sampled, leave of the scans allowed."""
        huge_sets = np.square(self.counts[~self._is_modest], dtype=np.float64).sum()
        return float(
            _MOST_SCANNED + _MOST_SCANNED_PER_TRANSITION * self.observations.work[-1] - huge_sets
        )

    @cached_property
    def _is_modest(self) -> Flags:
        return self.counts <= _LARGEST_SAMPLED_SET

    @cached_property
    def _modest(self) -> Ints:
        return self.transitions[self._is_modest] if self._is_modest.any() else self.transitions

    def _sample_of(self, transitions: Ints) -> Ints:
        choices_per_transition = max(int(self.counts[self._is_modest].sum()), 1) / len(self._modest)
        # Each sampled edge lists its source's partners, which at a hub counts as many choices.
        partners = self.observations.partners_per_new_edge if self.decision == "new_edge" else 0.0
        choices_per_transition = max(choices_per_transition, partners / _PARTNERS_PER_CHOICE)
        size = max(int(self.budget.sampled_choices / choices_per_transition), _LEAST_SAMPLE)
        if size > 0.8 * len(transitions):
            return transitions
        return np.sort(np.random.default_rng(0).choice(transitions, size, replace=False))
