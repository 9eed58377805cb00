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
# Or so small a share of them.
_ROUGH_SHARE, _FINE_SHARE = 2e-4, 1e-7
_LEAST_SAMPLE = 200


class Contest:
    """`picks` says how many choices each of the `moves` holds.

    Samples come from the first `within_reach` moves if those are enough. `wrap` completes a law for
    the `lane`, the role in which it is replayed. The last fit is to at most `most_picks` picks.
    """

    def __init__(
        self,
        role: str,
        moves: Ints,
        picks: Ints,
        within_reach: int,
        plan: Plan,
        *,
        lane: str | None = None,
        wrap: Callable[[Any], Any] = lambda law: law,
        most_picks: Callable[[Any], float] = lambda law: np.inf,
    ) -> None:
        self.role, self.moves, self.plan = role, moves, plan
        self.observations = int(picks.sum())
        self.families: dict[str, Family] = {}
        self.results: dict[str, Candidate] = {}
        self._lane, self._wrap, self._most_picks = lane or role, wrap, most_picks
        self._optima: dict[str, tuple[Optimum, Ints]] = {}
        self._sample = self._sampled(plan.effort.sampled_picks, within_reach)

    @property
    def ranking(self) -> list[Candidate]:
        """The families tried so far, best first."""
        return ranked(list(self.results.values()))

    def fitted(self, name: str) -> Family:
        """A family that has been tried, starting from where its search ended."""
        return self.families[name].starting_at(self.results[name].values)

    def enter(self, families: Iterable[Family]) -> Search[None]:
        """Fit families roughly, and cost them on all the moves."""
        new = {family.name: family for family in families if family.name not in self.families}
        self.families |= new
        yield from together(self._screen(family) for family in new.values())

    def settle(self) -> Search[None]:
        """Fit closely each family that could still win, and give the winner its errors."""
        best, weight = self.ranking[0], len(self.moves) / len(self._sample)
        doubt = 2 * (_ROUGH_BITS * weight + _ROUGH_SHARE * best.bits)
        rivals = [
            each.name
            for each in self.ranking[1:]
            if each.length <= best.length + doubt + 2 * (weight - 1) * each.parameter_count
            # One with more parameters and no fewer bits is the winner with something idle added.
            and (each.parameter_count <= best.parameter_count or each.bits < best.bits - 1)
        ]
        if best.bits < np.inf:
            yield from together(map(self._polish, [best.name, *rivals]))
            yield from self._find_errors(self.ranking[0].name)

    def _sampled(self, picks: float, within_reach: int) -> Ints:
        moves = self.moves
        size = max(picks * len(moves) / max(self.observations, 1), _LEAST_SAMPLE)
        moves = moves[: max(within_reach, int(min(size, len(moves))))]
        if size > 0.8 * len(moves):
            return moves
        return np.sort(np.random.default_rng(0).choice(moves, int(size), replace=False))

    def _objective(self, family: Family, moves: Ints) -> Objective:
        def costs(laws: list[Any]) -> Search[list[Floats]]:
            return (yield [Request(self._lane, self._wrap(law), moves) for law in laws])

        weight = len(self.moves) / len(moves)
        return Objective(family, costs, self.plan.prior_bits(self.role), weight)

    def _screen(self, family: Family) -> Search[None]:
        moves = self._sample if family.parameters else self.moves
        objective = self._objective(family, moves)
        optimum = yield from optimiser.minimise(objective, _ROUGH_BITS, _ROUGH_SHARE)
        yield from self._record(family, optimum, moves)

    def _polish(self, name: str) -> Search[None]:
        family, (optimum, sample) = self.fitted(name), self._optima[name]
        if not family.parameters:
            return
        moves, tolerance = sample, _ROUGH_BITS
        if not self.plan.effort.is_quick:
            moves = self._sampled(self._most_picks(self.results[name].law), len(self.moves))
            tolerance = _FINE_BITS
        known = optimum if np.array_equal(moves, sample) else None
        objective = self._objective(family, moves)
        closer = yield from optimiser.minimise(objective, tolerance, _FINE_SHARE, known)
        if closer is not known:
            yield from self._record(family, closer, moves)

    def _record(self, family: Family, optimum: Optimum, moves: Ints) -> Search[None]:
        bits = optimum.bits[:-1]
        if len(moves) < len(self.moves):
            law = self._wrap(family.at(optimum.point))
            [bits] = yield [Request(self._lane, law, self.moves, summed=True)]
        self._optima[family.name] = optimum, moves
        total = float(bits.sum())
        self.results[family.name] = candidate_of(family, optimum, total, self.observations)

    def _find_errors(self, name: str) -> Search[None]:
        family, (optimum, moves) = self.families[name], self._optima[name]
        if family.parameters:
            errors = yield from optimiser.errors(self._objective(family, moves), optimum)
            bits = self.results[name].bits
            found = candidate_of(family, optimum, bits, self.observations, errors, moves)
            self.results[name] = found.sampled() if len(moves) < len(self.moves) else found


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
