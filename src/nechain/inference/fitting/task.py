"""A fit to some of the moves: what the searches for each role's law have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nechain.inference.fitting import choice_laws, families
from nechain.inference.fitting.approximate_likelihood import Picks
from nechain.inference.fitting.candidates import Candidate
from nechain.inference.fitting.choice_laws import Menu
from nechain.inference.fitting.families import Family
from nechain.inference.fitting.observations import Evidence
from nechain.inference.fitting.options import LONG, SAMPLED, STANDARD, Plan
from nechain.models.chain import laws
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE
from nechain.support.arrays import Flags, Ints

# By role: its candidates, best first. A role that the moves never show has none.
type Rankings = dict[str, list[Candidate]]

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

    def transitions(self, kind: int) -> Ints:
        """The counted moves of one kind."""
        return np.flatnonzero(self.counted & (self.evidence.kind == kind))

    def picks(self, lane: str, transitions: Ints, counts: Ints | None = None) -> Picks:
        """Some moves as picks: one each, unless `counts` says otherwise."""
        counts = np.ones_like(transitions) if counts is None else counts
        effort, roles = self.plan.effort, ENDS if lane == "new_edge" else (lane,)
        is_standard = all(STANDARD in self.plan.of(role) for role in roles)
        if effort.refits and is_standard and self.evidence.work[-1] > LONG:
            effort = SAMPLED
        return Picks(self.evidence, lane, transitions, counts, effort)

    def menu(self, role: str) -> Menu:
        """The standard families for a role."""
        evidence, tries_all = self.evidence, not self.plan.effort.is_quick
        degrees: list[laws.Degree] = ["total", "in", "out"] if evidence.directed else ["total"]
        usual = [each for each in degrees if each in ("total", _USUAL_DEGREE.get(role))]
        tried = choice_laws.degree_families(*(usual if tries_all else usual[-1:]))
        by_age: tuple[Family, ...]
        by_age = (families.ageing(self._typical_age), families.age_power(len(evidence.kind)))
        if role == "edge_removal" and evidence.multigraph:
            by_age = ()
        closures = tuple(families.CLOSURES)[: 1 + evidence.directed] * (role in CLOSING_ROLES)
        others = choice_laws.degree_families(*degrees)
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
