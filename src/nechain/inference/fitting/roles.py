"""A fit to some of the moves: what the searches for each role's law have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from nechain.inference.fitting import choices, families
from nechain.inference.fitting.candidates import Candidate
from nechain.inference.fitting.choices import Menu
from nechain.inference.fitting.contest import Contest, fit_directly
from nechain.inference.fitting.evidence import Evidence
from nechain.inference.fitting.parameters import Family
from nechain.inference.fitting.picks import Picks
from nechain.inference.fitting.plan import LONG, SAMPLED, STANDARD, Plan
from nechain.inference.fitting.searches import Request, Search
from nechain.models.chain import laws
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE
from nechain.support.arrays import Flags, Floats, Ints

# By role: its candidates, best first. A role that the moves never show has none.
Rankings: TypeAlias = dict[str, list[Candidate]]

_USUAL_DEGREE: dict[str, laws.Degree] = {
    "attachment": "in",
    "incoming": "out",
    "source": "out",
    "target": "in",
}
ENDS = ("source", "target")
CLOSING_ROLES = ("attachment", "incoming", "target")


@dataclass(frozen=True, eq=False)
class Task:
    """Fit the counted moves of some evidence according to a plan."""

    evidence: Evidence
    counted: Flags
    plan: Plan

    def moves(self, kind: int) -> Ints:
        """The counted moves of one kind."""
        return np.flatnonzero(self.counted & (self.evidence.kind == kind))

    def picks(self, lane: str, moves: Ints, counts: Ints | None = None) -> Picks:
        """Some moves as picks: one each, unless `counts` says otherwise."""
        counts = np.ones_like(moves) if counts is None else counts
        effort, roles = self.plan.effort, ENDS if lane == "new_edge" else (lane,)
        is_standard = all(STANDARD in self.plan.of(role) for role in roles)
        if effort.refits and is_standard and self.evidence.work[-1] > LONG:
            effort = SAMPLED
        return Picks(self.evidence, lane, moves, counts, effort)

    def menu(self, role: str) -> Menu:
        """The standard families for a role."""
        evidence, tries_all = self.evidence, not self.plan.effort.is_quick
        degrees: list[laws.Degree] = ["total", "in", "out"] if evidence.directed else ["total"]
        usual = [each for each in degrees if each in ("total", _USUAL_DEGREE.get(role))]
        tried = choices.degree_families(*(usual if tries_all else usual[-1:]))
        by_age: tuple[Family, ...]
        by_age = (families.ageing(self._typical_age), families.age_power(len(evidence.kind)))
        if role == "edge_removal" and evidence.multigraph:
            by_age = ()
        closures = tuple(families.CLOSURES)[: 1 + evidence.directed] * (role in CLOSING_ROLES)
        others = choices.degree_families(*degrees)
        # While every edge points to an older node, closing a triangle and copying are one law.
        only_cites = role == "attachment" and evidence.directed and self._points_only_backward
        distinct = closures[1:] if only_cites else closures
        return Menu(role, tried, by_age, distinct, role != "edge_removal", others, closures)

    @cached_property
    def _points_only_backward(self) -> bool:
        return not (self.evidence.received.any() or (self.evidence.kind == ADD_EDGE).any())

    @cached_property
    def _typical_age(self) -> float:
        """How long a node stays on average, in moves, by Little's law."""
        evidence = self.evidence
        arrivals = np.count_nonzero(evidence.kind == ADD_NODE) + evidence.sizes[0]
        return max(float(evidence.sizes.sum() / max(arrivals, 1)), 1.0)


def rank_removals(task: Task, role: str) -> Search[Rankings]:
    """Who leaves ("removal"), or which edge goes ("edge_removal")."""
    moves = task.moves(REMOVE_NODE if role == "removal" else REMOVE_EDGE)
    menu, options = task.menu(role), task.plan.of(role)
    menu.given(options)
    if not len(moves):
        return {}
    contest = Contest(role, task.picks(role, moves), task.plan)
    yield from choices.enter_all(contest, menu, options)
    yield from contest.settle()
    return {role: contest.ranking}


def rank_returns(task: Task) -> Search[Rankings]:
    """Whether an added node is one that left."""
    evidence, arrivals = task.evidence, task.moves(ADD_NODE)
    moves = arrivals[evidence.departed[arrivals] > 0]
    returns = evidence.is_return[moves]
    if not returns.any():
        return {}
    which = np.log2(evidence.departed[moves]) * returns
    words = "an added node is one that left with probability {returning}"
    return (yield from _rank_chance(task, "returning", words, moves, returns, which))


def rank_loops(task: Task) -> Search[Rankings]:
    """Whether an added edge is a loop. Where the graph leaves no choice, nothing is learnt."""
    added = task.moves(ADD_EDGE)
    is_loop = task.evidence.is_loop[added]
    if not is_loop.any():
        return {}
    even, uneven = yield [
        Request("new_edge", laws.NewEdge(loops=each), added) for each in (0.5, 0.1)
    ]
    is_free = abs(even - uneven) > 0.1
    rankings = yield from _rank_chance(
        task,
        "loops",
        "an added edge is a loop with probability {loops}",
        added,
        is_loop,
        (even - is_free) * is_loop,
        is_free,
    )
    return rankings


def _rank_chance(
    task: Task,
    role: str,
    words: str,
    moves: Ints,
    happened: Flags,
    other_bits: Floats,
    is_free: Flags | bool = True,
) -> Search[Rankings]:
    def cost(chance: float) -> Floats:
        bits: Floats = other_bits - is_free * np.log2(np.where(happened, chance, 1 - chance))
        return bits

    trials = np.count_nonzero(np.broadcast_to(is_free, len(moves)))
    start = np.count_nonzero(happened & is_free) / trials if trials else 0.5
    family: Family = families.chance(role, start, words)
    return {role: [(yield from fit_directly(role, family, cost, moves, task.plan))]}
