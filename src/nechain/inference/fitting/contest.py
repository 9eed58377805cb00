"""Fitting rival families to one role's moves: first to a sample, and then the leaders to all."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nechain.inference.fitting import optimiser
from nechain.inference.fitting.candidates import Candidate, candidate_of, ranked
from nechain.inference.fitting.optimiser import Costs, Objective, Optimum
from nechain.inference.fitting.parameters import Family
from nechain.inference.fitting.plan import Plan
from nechain.inference.fitting.searches import Request, Search, at_once, together
from nechain.support.arrays import Floats, Ints

# A search ends when so few bits are left to gain. 0.005 is a twelfth of a standard error.
_ROUGH_BITS, _FINE_BITS = 0.25, 0.005
_FINE_SHARE = 1e-7


class Contest:
    """`picks` says how many choices each of the `moves` holds; `wrap` completes a family's law."""

    def __init__(
        self,
        role: str,
        moves: Ints,
        picks: Ints,
        plan: Plan,
        *,
        lane: str | None = None,
        wrap: Callable[[Any], Any] = lambda law: law,
    ) -> None:
        self.role, self.moves, self.plan = role, moves, plan
        self.observations = int(picks.sum())
        self.families: dict[str, Family] = {}
        self.results: dict[str, Candidate] = {}
        self._lane, self._wrap = lane or role, wrap
        self._optima: dict[str, Optimum] = {}
        share = plan.effort.sampled_picks / max(self.observations, 1)
        size = min(max(int(share * len(moves)), 200), len(moves))
        self._sample = moves
        if size < 0.8 * len(moves):
            self._sample = np.sort(np.random.default_rng(0).choice(moves, size, replace=False))

    @property
    def ranking(self) -> list[Candidate]:
        """The families tried so far, best first."""
        return ranked(list(self.results.values()))

    def fitted(self, name: str) -> Family:
        """A family that has been tried, starting from where its search ended."""
        family = self.families[name]
        return family.starting_at(self.results[name].values) if family.parameters else family

    def enter(self, families: Iterable[Family]) -> Search[None]:
        """Fit families roughly, and cost them on all the moves."""
        new = {family.name: family for family in families if family.name not in self.families}
        self.families |= new
        yield from together(self._screen(family) for family in new.values())

    def settle(self) -> Search[None]:
        """Fit closely each family that could still win, and give the winner its errors."""
        best = self.ranking[0]
        weight = len(self.moves) / len(self._sample)
        doubt = 2 * (_ROUGH_BITS * weight + self.plan.effort.relative_tolerance * best.bits)
        leaders = [
            each.name
            for each in self.ranking
            if each.length <= best.length + doubt + (weight - 1) * each.parameter_count
            # A rival with more parameters that only ties is the winner with something idle added.
            and (
                each is best
                or each.parameter_count <= best.parameter_count
                or each.bits < best.bits - 1
            )
        ]
        yield from together(self._polish(name) for name in leaders)
        yield from self._find_errors(self.ranking[0].name)

    def _objective(self, family: Family, moves: Ints) -> Objective:
        def costs(laws: list[Any]) -> Search[list[Floats]]:
            return (yield [Request(self._lane, self._wrap(law), moves) for law in laws])

        weight = len(self.moves) / len(moves)
        return Objective(family, costs, self.plan.prior_bits(self.role), weight)

    @property
    def _final_moves(self) -> Ints:
        return self.moves if self.plan.effort.is_thorough else self._sample

    def _screen(self, family: Family) -> Search[None]:
        objective = self._objective(family, self._sample if family.parameters else self.moves)
        relative = self.plan.effort.relative_tolerance
        optimum = yield from optimiser.minimise(objective, _ROUGH_BITS, relative)
        yield from self._record(family, optimum)

    def _polish(self, name: str) -> Search[None]:
        family = self.fitted(name)
        if family.parameters:
            objective = self._objective(family, self._final_moves)
            optimum = yield from optimiser.minimise(objective, _FINE_BITS, _FINE_SHARE)
            self._optima[name] = optimum
            yield from self._record(self.families[name], optimum)

    def _record(self, family: Family, optimum: Optimum) -> Search[None]:
        bits = optimum.bits[:-1]
        if len(bits) < len(self.moves):
            law = self._wrap(family.at(optimum.point))
            [bits] = yield [Request(self._lane, law, self.moves, summed=True)]
        total = float(bits.sum())
        self.results[family.name] = candidate_of(family, optimum, total, self.observations)

    def _find_errors(self, name: str) -> Search[None]:
        if name in self._optima:
            family, optimum, moves = self.families[name], self._optima[name], self._final_moves
            errors = yield from optimiser.errors(self._objective(family, moves), optimum)
            bits = self.results[name].bits
            self.results[name] = candidate_of(
                family, optimum, bits, self.observations, errors, moves
            )


def fit_directly(
    role: str, family: Family, cost: Callable[[Any], Floats], moves: Ints, plan: Plan
) -> Search[Candidate]:
    """Fit a family whose bits for each move a plain function gives."""
    costs: Costs = lambda laws: at_once([cost(law) for law in laws])  # noqa: E731
    objective = Objective(family, costs, plan.prior_bits(role))
    optimum = yield from optimiser.minimise(objective, _FINE_BITS / 100)
    bits = float(optimum.bits[:-1].sum())
    errors = (yield from optimiser.errors(objective, optimum)) if bits < np.inf else None
    return candidate_of(family, optimum, bits, len(moves), errors, moves)


def as_family(option: Any, place: int) -> Family:
    """A user's law or family, with a name that the others of its role do not have."""
    suffix = f" {place + 1}" if place else ""
    if isinstance(option, Family):
        return replace(option, name=option.name + suffix) if option.name == "custom" else option
    text = repr(option)
    words = text if len(text) <= 70 else type(option).__name__
    return Family.only(option, f"given{suffix}", f"as given: {words}")
