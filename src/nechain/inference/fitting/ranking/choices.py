"""Ranking the laws by which a node or an edge is picked."""

from dataclasses import dataclass, replace
from itertools import combinations

from nechain.inference.fitting import families
from nechain.inference.fitting.costs.picks import Picks
from nechain.inference.fitting.costs.searches import Search
from nechain.inference.fitting.families import UNIFORM
from nechain.inference.fitting.parameters import Family
from nechain.inference.fitting.plan import STANDARD, Option, unknown_law
from nechain.inference.fitting.ranking.contest import Contest, as_family
from nechain.models.chain.laws import Degree


@dataclass(frozen=True)
class Menu:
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

    def affordable(self, picks: Picks) -> Menu:
        """Without closure, if a hub or a dense graph makes it too slow to replay."""
        return replace(self, closures=()) if self.closures and not picks.affords_closure else self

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


def enter_singles(contest: Contest, menu: Menu, options: tuple[Option, ...]) -> Search[None]:
    """Try the options, with the standard families that have one ingredient."""
    groups = [[UNIFORM], *menu.affordable(contest.picks).standard()] if STANDARD in options else []
    yield from contest.enter([*menu.given(options), *(each for group in groups for each in group)])


def enter_all(contest: Contest, menu: Menu, options: tuple[Option, ...]) -> Search[None]:
    """Try the options, and mixtures of the standard ingredients that do better than chance."""
    yield from enter_singles(contest, menu, options)
    if STANDARD not in options or not menu.mixes:
        return

    def length(name: str) -> float:
        return contest.results[name].length

    groups = [[each.name for each in group] for group in menu.affordable(contest.picks).standard()]
    leaders = [min(names, key=length) for names in groups]
    useful = sorted((name for name in leaders if length(name) < length(UNIFORM.name)), key=length)
    is_quick = contest.plan.effort.is_quick
    pairs = list(combinations(useful, 2))[: 1 if is_quick else None]
    yield from contest.enter(_blend(contest, menu, pair) for pair in pairs)
    if is_quick:
        return
    for extend in (_variants, _additions):
        # An ingredient may only come into its own beside another.
        best = contest.ranking[0]
        parts = best.name.split("+")
        if len(parts) == 2 and all(any(part in names for names in groups) for part in parts):
            mixtures = extend(parts, [sorted(names, key=length) for names in groups])
            yield from contest.enter(
                _blend(contest, menu, names).starting_at(best.values) for names in mixtures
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


def _blend(contest: Contest, menu: Menu, names: tuple[str, ...]) -> Family:
    """The mixture of some ingredients, each starting from its own fit."""
    in_order = [each.name for group in menu.standard() for each in group if each.name in names]
    values = {key: value for name in names for key, value in contest.results[name].values.items()}
    return menu.named("+".join(in_order)).starting_at(values)
