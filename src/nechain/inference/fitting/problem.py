"""One fitting problem: the transitions that count, and the families that each role may use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nechain.inference.fitting import choice_laws, families
from nechain.inference.fitting.approximate_likelihood import ReplayedChoices
from nechain.inference.fitting.candidates import Candidate
from nechain.inference.fitting.choice_laws import FamilySet
from nechain.inference.fitting.families import Family
from nechain.inference.fitting.null_models import NullModel
from nechain.inference.fitting.observations import Observations
from nechain.inference.fitting.specification import DEFAULT, LONG, SAMPLED, STANDARD, Specification
from nechain.models.chain import laws
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE
from nechain.support.arrays import Flags, Ints

# By role: its candidates, best first. A role that the transitions never show has none.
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
class Problem:
    """Fit the counted transitions of some observations according to a specification."""

    observations: Observations
    counted: Flags
    spec: Specification

    @cached_property
    def null_model(self) -> NullModel:
        """What a law must beat to be chosen over the uniform one."""
        return NullModel(self.observations)

    def transitions(self, kind: int) -> Ints:
        """The counted transitions of one kind."""
        return np.flatnonzero(self.counted & (self.observations.kind == kind))

    def choices(
        self, decision: str, transitions: Ints, counts: Ints | None = None
    ) -> ReplayedChoices:
        """Some transitions as choices: one each, unless `counts` says otherwise."""
        counts = np.ones_like(transitions) if counts is None else counts
        budget, roles = self.spec.budget, ENDS if decision == "new_edge" else (decision,)
        is_standard = all(STANDARD in self.spec.of(role) for role in roles)
        if budget == DEFAULT and is_standard and self.observations.work[-1] > LONG:
            budget = SAMPLED
        return ReplayedChoices(self.observations, decision, transitions, counts, budget)

    def family_set(self, role: str) -> FamilySet:
        """The standard families for a role."""
        observations, tries_all = self.observations, not self.spec.budget.is_quick
        degrees: list[laws.Degree] = ["total", "in", "out"] if observations.directed else ["total"]
        usual = [each for each in degrees if each in ("total", _USUAL_DEGREE.get(role))]
        tried = choice_laws.degree_families(*(usual if tries_all else usual[-1:]))
        by_age: tuple[Family, ...]
        by_age = (families.ageing(self._typical_age), families.age_power(len(observations.kind)))
        if role == "edge_removal" and observations.multigraph:
            by_age = ()
        closures = tuple(families.CLOSURES)[: 1 + observations.directed] * (role in CLOSING_ROLES)
        others = choice_laws.degree_families(*degrees)
        # While every edge points to an older node, closing a triangle and copying are one law.
        only_cites = role == "attachment" and observations.directed and self._points_only_backward
        distinct = closures[1:] if only_cites else closures
        return FamilySet(role, tried, by_age, distinct, role != "edge_removal", others, closures)

    @cached_property
    def _points_only_backward(self) -> bool:
        return not (self.observations.received.any() or (self.observations.kind == ADD_EDGE).any())

    @cached_property
    def _typical_age(self) -> float:
        """How long a node stays on average, in transitions, by Little's law."""
        observations = self.observations
        arrivals = np.count_nonzero(observations.kind == ADD_NODE) + observations.sizes[0]
        return max(float(observations.sizes.sum() / max(arrivals, 1)), 1.0)
