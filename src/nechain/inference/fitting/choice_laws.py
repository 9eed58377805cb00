"""Ranking the laws by which a node or an edge is chosen.

A `Rivals` fits rival families to a sample of one role's choices, and then the leaders to all of
them. A `FamilySet` lists the standard families, and mixtures are built by forward selection.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from nechain.inference.fitting import families, optimiser
from nechain.inference.fitting.approximate_likelihood import ChoiceTable, ReplayedChoices
from nechain.inference.fitting.candidates import Candidate, candidate_of, ranked
from nechain.inference.fitting.families import UNIFORM, Family
from nechain.inference.fitting.likelihood import Request, Search, at_once, together
from nechain.inference.fitting.optimiser import Objective, Optimum
from nechain.inference.fitting.specification import STANDARD, Option, Specification, unknown_law
from nechain.models.chain.laws import Degree
from nechain.support.arrays import Floats, Ints

# A search ends when so few bits are left to gain. 0.005 is a twelfth of a standard error.
_ROUGH_BITS, _FINE_BITS = 0.1, 0.005
# Or so small a share of them.
_ROUGH_SHARE, _FINE_SHARE = 1e-5, 1e-7
# A named law with so few parameters is replayed in less time than a table takes to build.
_FEW_PARAMETERS = 2
# A law is clearly behind by so many standard errors, and by more than a table errs in a difference.
_CLEAR_ERRORS, _TABLE_ERROR = 4.0, 0.02


class _Attempt(NamedTuple):
    family: Family
    objective: Objective
    optimum: Optimum
    transitions: Ints
    is_costed: bool  # whether its bits are those of a replay of all the transitions
    is_from_table: bool = False

    @property
    def bits(self) -> float:
        """Those of the transitions that were fitted, scaled up to all."""
        return float(self.optimum.bits[:-1].sum()) * self.objective.weight


class Rivals:
    """Rival families for one role. `wrap` completes a law for the decision that is replayed."""

    def __init__(
        self,
        role: str,
        choices: ReplayedChoices,
        spec: Specification,
        wrap: Callable[[Any], Any] = lambda law: law,
    ) -> None:
        self.role, self.choices, self.spec, self._wrap = role, choices, spec, wrap
        self.families: dict[str, Family] = {}
        self.results: dict[str, Candidate] = {}
        self._attempts: dict[str, _Attempt] = {}
        self._polished: set[str] = set()

    @property
    def ranking(self) -> list[Candidate]:
        """The families tried so far, best first. Until they are costed, their bits are rough."""
        return ranked([self.results[name] for name in self.families])

    def fitted(self, name: str) -> Family:
        """A family that has been tried, starting from where its search ended."""
        return self.families[name].starting_at(self.results[name].values)

    def enter(self, families: Iterable[Family]) -> Search[None]:
        """Fit families to the sample."""
        new = {family.name: family for family in families if family.name not in self.families}
        self.families |= new
        yield from together(map(self._screen, new.values()))

    def cost(self) -> Search[None]:
        """Cost the laws exactly, on all the transitions.

        Where nothing is refitted, a law that the sample puts clearly behind is spared its replay.
        Its cost is the leader's, plus their difference in the sample.
        """
        sampled = [name for name, each in self._attempts.items() if each.is_from_table]
        behind = []
        if sampled and self.choices.is_sample_fair and not self.choices.budget.refits:
            leader = min(sampled, key=self._sampled_length)
            behind = [name for name in sampled if self._is_clearly_behind(name, leader)]
        yield from together(self._cost(name) for name in self._attempts if name not in behind)
        for name in behind:
            gap = self._attempts[name].bits - self._attempts[leader].bits
            bits = self.results[leader].bits + gap
            self.results[name] = replace(self.results[name], bits=bits, is_exact=False)

    def _sampled_length(self, name: str) -> float:
        return self._attempts[name].bits + self.results[name].model_bits

    def _is_clearly_behind(self, name: str, leader: str) -> bool:
        attempt, best = self._attempts[name], self._attempts[leader]
        # Savings are measured from the uniform law, so it is always costed.
        if attempt.is_costed or name == UNIFORM.name:
            return False
        gaps = (attempt.optimum.bits - best.optimum.bits)[:-1]
        margin = _CLEAR_ERRORS * gaps.std() * np.sqrt(len(gaps))
        margin += _TABLE_ERROR * np.minimum(abs(gaps), 1.0).sum()
        lead = self._sampled_length(name) - self._sampled_length(leader)
        return bool(lead > margin * attempt.objective.weight)

    def settle(self, is_slow: Callable[[Any], bool] = lambda law: False) -> Search[None]:
        """Refit each family that could still win to all the data, and find the winner's errors.

        A law that `is_slow` to replay keeps its fit to the sample, as all do without refits.
        """
        yield from self.cost()
        best, weight = self.ranking[0], len(self.choices.transitions) / len(self.choices.sample)
        if best.bits == np.inf:
            return
        margin = 2 * (_ROUGH_BITS * weight + _ROUGH_SHARE * best.bits) + 1
        rivals = [
            each
            for each in self.ranking[1:]
            if each.length <= best.length + margin + 2 * (weight - 1) * each.parameter_count
            # One with more parameters and no fewer bits is the winner with something idle added.
            and (each.parameter_count <= best.parameter_count or each.bits < best.bits - 1)
        ]
        if self.choices.budget.refits:
            leaders = (each for each in (best, *rivals) if each.values and not is_slow(each.law))
            yield from together(
                self._polish(each.name) for each in leaders if each.name not in self._polished
            )
        yield from self._find_errors(self.ranking[0].name)

    def _objective(self, family: Family, transitions: Ints, table: ChoiceTable | None) -> Objective:
        def costs(laws: list[Any]) -> Search[list[Floats]]:
            if table is not None:
                return [table.bits(self._wrap(law)) for law in laws]
            return (
                yield [Request(self.choices.decision, self._wrap(law), transitions) for law in laws]
            )

        weight = len(self.choices.transitions) / len(transitions)
        return Objective(family, costs, self.spec.prior_bits(self.role), weight)

    def _table_for(self, family: Family, point: Floats) -> ChoiceTable | None:
        law = self._wrap(family.at(point))
        pays = STANDARD in self.spec.of(self.role) or len(family.parameters) > _FEW_PARAMETERS
        table = self.choices.table if pays and ChoiceTable.knows(law) else None
        return table if table is not None and table.serves(law) else None

    def _screen(self, family: Family) -> Search[None]:
        sample, table = self.choices.sample, self._table_for(family, family.box()[0])
        if table is not None:
            objective = self._objective(family, sample, table)
            optimum = yield from optimiser.minimise(objective, _FINE_BITS, _FINE_SHARE)
            self._record(
                _Attempt(family, objective, optimum, sample, is_costed=False, is_from_table=True)
            )
            if self._table_for(family, optimum.point) is not None:
                return
            family = self.fitted(family.name)
        if not self.choices.budget.refits and family.parameters:
            yield from self._replay(family, self.choices.early_sample, _ROUGH_BITS, _ROUGH_SHARE)
        else:
            yield from self._replay(family, self.choices.transitions, _FINE_BITS, _FINE_SHARE)
            self._polished.add(family.name)

    def _polish(self, name: str) -> Search[None]:
        return self._replay(self.fitted(name), self.choices.transitions, _FINE_BITS, _FINE_SHARE)

    def _replay(
        self, family: Family, transitions: Ints, tolerance: float, share: float
    ) -> Search[None]:
        objective = self._objective(family, transitions, None)
        optimum = yield from optimiser.minimise(objective, tolerance, share)
        self._record(_Attempt(family, objective, optimum, transitions, objective.weight == 1))

    def _record(self, attempt: _Attempt) -> None:
        family, count = attempt.family, self.choices.count
        self._attempts[family.name] = attempt
        self.results[family.name] = candidate_of(family, attempt.optimum, attempt.bits, count)

    def _cost(self, name: str) -> Search[None]:
        if not self._attempts[name].is_costed:
            law = self._wrap(self.results[name].law)
            [bits] = yield [
                Request(self.choices.decision, law, self.choices.transitions, summed=True)
            ]
            self._attempts[name] = self._attempts[name]._replace(is_costed=True)
            self.results[name] = replace(self.results[name], bits=float(bits[0]), is_exact=True)

    def _find_errors(self, name: str) -> Search[None]:
        family, objective, optimum, transitions, *_ = self._attempts[name]
        if not family.parameters:
            return
        table = self._table_for(family, optimum.point)
        bending = (
            objective if table is None else self._objective(family, self.choices.sample, table)
        )
        hessian = yield from optimiser.hessian(
            bending, optimum.point, optimum.bits if table is None else None
        )
        errors = optimiser.errors(hessian * bending.weight / objective.weight, optimum)
        found = candidate_of(
            family, optimum, self.results[name].bits, self.choices.count, errors, transitions
        )
        self.results[name] = found if objective.weight == 1 else found.sampled()


def fit_directly(
    role: str, family: Family, cost: Callable[[Any], Floats], transitions: Ints, spec: Specification
) -> Search[Candidate]:
    """Fit a family whose bits for each transition a plain function gives."""
    objective = Objective(family, lambda laws: at_once([*map(cost, laws)]), spec.prior_bits(role))
    optimum = yield from optimiser.minimise(objective, _FINE_BITS / 100)
    bits = float(optimum.bits[:-1].sum())
    errors = None
    if family.parameters and bits < np.inf:
        hessian = yield from optimiser.hessian(objective, optimum.point, optimum.bits)
        errors = optimiser.errors(hessian, optimum)
    return candidate_of(family, optimum, bits, len(transitions), errors, transitions)


def as_family(option: Any, place: int) -> Family:
    """A user's law or family, with a name that the others of its role do not have."""
    suffix = f" {place + 1}" if place else ""
    if isinstance(option, Family):
        return replace(option, name=option.name + suffix) if option.name == "custom" else option
    text = repr(option)
    words = text if len(text) <= 70 else type(option).__name__
    return Family.only(option, f"given{suffix}", f"as given: {words}")


@dataclass(frozen=True)
class FamilySet:
    """The standard families that a role can use, by what they look at."""

    role: str
    by_degree: tuple[Family, ...]
    by_age: tuple[Family, ...]
    closures: tuple[str, ...] = ()
    mixes: bool = True
    # Known by name, but not part of the standard comparison.
    others: tuple[Family, ...] = ()
    other_closures: tuple[str, ...] = ()

    def standard(self) -> list[list[Family]]:
        """The families with one ingredient, in groups of which a mixture takes one each."""
        closing = [families.with_closure(UNIFORM, closure) for closure in self.closures]
        return [group for group in (list(self.by_degree), list(self.by_age), closing) if group]

    def affordable(self, choices: ReplayedChoices) -> FamilySet:
        """Without closure, if a hub or a dense graph makes it too slow to replay."""
        return replace(self, closures=()) if self.closures and not choices.affords_closure else self

    def named(self, name: str) -> Family:
        """A family by its name, such as "preferential+triadic"."""
        weights = {
            each.name: each for each in (UNIFORM, *self.by_degree, *self.by_age, *self.others)
        }
        parts = name.split("+")
        closures = [part for part in parts if part in (*self.closures, *self.other_closures)]
        chosen = [weights[part] for part in parts if part in weights]
        names = [parameter for family in chosen for parameter in family.parameters]
        is_known = len(closures) + len(chosen) == len(set(parts)) == len(parts)
        is_mixable = len(closures) <= 1 and len(chosen) <= 2 and len(set(names)) == len(names)
        if not is_known or not is_mixable or (len(parts) > 1 and not self.mixes):
            mixtures = ["a mixture such as preferential+ageing"] if self.mixes else []
            raise unknown_law(self.role, name, [*weights, *self.closures, *mixtures])
        return _mixed(chosen, closures[0] if closures else None)

    def given(self, options: tuple[Option, ...]) -> list[Family]:
        """The families that the options spell out."""
        own = [option for option in options if not isinstance(option, str)]
        names = [option for option in options if isinstance(option, str) and option != STANDARD]
        return [*map(self.named, names), *(as_family(law, place) for place, law in enumerate(own))]


def degree_families(*degrees: Degree) -> tuple[Family, ...]:
    """Preferential attachment by each kind of degree."""
    return tuple(map(families.preferential, degrees))


def _mixed(weights: list[Family], closure: str | None) -> Family:
    base = families.mixture(*weights) if len(weights) > 1 else (*weights, UNIFORM)[0]
    return families.with_closure(base, closure) if closure else base


def enter_singles(
    comparison: Rivals, family_set: FamilySet, options: tuple[Option, ...]
) -> Search[None]:
    """Try the options, with the standard families that have one ingredient."""
    groups = (
        [[UNIFORM], *family_set.affordable(comparison.choices).standard()]
        if STANDARD in options
        else []
    )
    yield from comparison.enter(
        [*family_set.given(options), *(each for group in groups for each in group)]
    )


def enter_all(
    comparison: Rivals, family_set: FamilySet, options: tuple[Option, ...]
) -> Search[None]:
    """Try the options, and mixtures of the standard ingredients that beat the uniform law."""
    yield from enter_singles(comparison, family_set, options)
    if STANDARD not in options or not family_set.mixes:
        return

    def length(name: str) -> float:
        return comparison.results[name].length

    groups = [
        [each.name for each in group]
        for group in family_set.affordable(comparison.choices).standard()
    ]
    leaders = [min(names, key=length) for names in groups]
    useful = sorted((name for name in leaders if length(name) < length(UNIFORM.name)), key=length)
    is_quick = comparison.spec.budget.is_quick
    pairs = list(combinations(useful, 2))[: 1 if is_quick else None]
    yield from comparison.enter(_blend(comparison, family_set, pair) for pair in pairs)
    if is_quick:
        return
    for extend in (_variants, _additions):
        # An ingredient may only come into its own beside another.
        best = comparison.ranking[0]
        parts = best.name.split("+")
        if len(parts) == 2 and all(any(part in names for names in groups) for part in parts):
            mixtures = extend(parts, [sorted(names, key=length) for names in groups])
            yield from comparison.enter(
                _blend(comparison, family_set, names).starting_at(best.values) for names in mixtures
            )


def _variants(parts: list[str], groups: list[list[str]]) -> list[tuple[str, ...]]:
    """The mixtures in which one ingredient gives way to another of its group."""
    return [
        tuple(other if part in names else part for part in parts)
        for names in groups
        if set(names) & set(parts)
        for other in names
    ]


def _additions(parts: list[str], groups: list[list[str]]) -> list[tuple[str, ...]]:
    """The mixtures that add the first of a group that has no part yet."""
    return [(*parts, names[0]) for names in groups if not set(names) & set(parts)]


def _blend(comparison: Rivals, family_set: FamilySet, names: tuple[str, ...]) -> Family:
    """The mixture of some ingredients, each starting from its own fit."""
    in_order = [
        each.name for group in family_set.standard() for each in group if each.name in names
    ]
    values = {
        key: value for name in names for key, value in comparison.results[name].values.items()
    }
    return family_set.named("+".join(in_order)).starting_at(values)
