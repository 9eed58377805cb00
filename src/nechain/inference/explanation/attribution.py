"""Which mechanisms predict later events, and how the saving in bits is shared among them.

Models are fitted to the earlier events and scored on the later ones. Backward elimination drops
the mechanism that adds least to the others, until each that is left adds significantly. Their
joint saving is then shared by Shapley values: a mechanism's mean gain over the orders in which it
could be added. Groups always come after the attributes, so they get only what those leave over.

Every saving is an array with the mean for each block of the later events. Bursts fall within a
block, so the spread between blocks gives an honest error (the method of batch means).
"""

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from nechain.inference.explanation.logit import choice_bits, fit_logit
from nechain.models.relational.covariates import ATTRIBUTE, GROUPS
from nechain.models.relational.design import Coefficients, Design
from nechain.support.arrays import Floats
from nechain.support.parallel import run_all

type Subset = frozenset[str]

_BLOCKS = 24
# A mechanism is present if it saves so many bits an event, and so many standard errors.
_LEAST_BITS, _LEAST_ERRORS = 0.002, 2.5
# One that passes that test so many times over is not tested again against fewer controls.
_BEYOND_DOUBT = 2.0
# An attribute that gets this far through the test is tested again without repetition.
_SUGGESTIVE = 0.6
# What a mechanism adds to all the others must be at least this part of its share.
_LEAST_OWN_SHARE = 0.02
# A refit may stop when a step gains fewer nats a choice than this, and the next far fewer.
_TOLERANCE, _TOLERATED_CHOICES = 0.002, 5000
# With more mechanisms than this, so many random orders and their reverses stand for them all.
_MOST_PERMUTED, _RANDOM_ORDERS = 6, 5


@dataclass(frozen=True)
class Submodel:
    """One of the model's choices: of a source, of a target, or of a tie to end."""

    earlier: Design
    # The later choices, by the likelihood that is fitted, which makes for a fair test.
    later: Design
    # Some of them with weights that estimate their whole risk sets, which makes for true bits.
    later_for_bits: Design
    # What the total bits of each of those two are multiplied by, to give bits per event.
    later_scale: float
    bits_scale: float
    # The many refits for Shapley values each take a sample of so many of the earlier choices.
    sample_size: int


class Verdict(NamedTuple):
    """Whether a mechanism is present, and its share of the saving or else what it would add."""

    present: bool
    savings: Floats


def block_means(bits: Floats) -> Floats:
    """The total of some bits in time order, as each of the blocks would estimate it."""
    blocks = np.arange(len(bits)) * _BLOCKS // max(len(bits), 1)
    return np.bincount(blocks, bits, _BLOCKS) * float(_BLOCKS)


def interval(savings: Floats) -> tuple[float, float, float]:
    """The mean of the blocks, and the ends of its 95% interval."""
    mean, margin = float(savings.mean()), float(stdtrit(_BLOCKS - 1, 0.975)) * _error(savings)
    return mean, mean - margin, mean + margin


def is_significant(savings: Floats) -> bool:
    """Whether a saving is both beyond chance and large enough to matter."""
    return _strength(savings) >= 1


def controls_for(mechanism: str, mechanisms: Collection[str]) -> Subset:
    """The model in which a mechanism is judged: all of them, less those that follow from it.

    Nodes that share an attribute form a group, and the nodes of a group share partners.
    """
    if mechanism.startswith(ATTRIBUTE):
        return frozenset(mechanisms) - {GROUPS, "closure"}
    return frozenset(mechanisms) - ({"closure"} if mechanism == GROUPS else set())


def _error(savings: Floats) -> float:
    return float(savings.std(ddof=1) / np.sqrt(len(savings)))


def _strength(savings: Floats) -> float:
    return float(savings.mean()) / max(_LEAST_ERRORS * _error(savings), _LEAST_BITS)


class _Model(NamedTuple):
    """A submodel with some mechanisms, fitted to all its earlier choices or to the sample."""

    part: int
    mechanisms: Subset
    is_whole: bool


def _refitted(problem: tuple[Design, Coefficients]) -> Coefficients:
    design, start = problem
    return fit_logit(design, start, _TOLERANCE * min(len(design), _TOLERATED_CHOICES)).coefficients


def _block_bits(problem: tuple[Design, Coefficients]) -> Floats:
    return block_means(choice_bits(*problem))


class Attribution:
    """Refits submodels with subsets of the mechanisms, each subset once."""

    def __init__(self, submodels: Sequence[Submodel], seed: int, executor: Executor | None) -> None:
        self._submodels, self._seed, self._executor = submodels, seed, executor
        self._samples = [part.earlier.sample(part.sample_size, seed)[0] for part in submodels]
        self._fitted: dict[_Model, Coefficients] = {}
        self._test_bits: dict[_Model, Floats] = {}

    def verdicts(self, mechanisms: Collection[str]) -> dict[str, Verdict]:
        """Judge each mechanism."""
        kept, verdicts = frozenset(mechanisms), {}
        # One that is far beyond doubt, even when fitted to the sample, needs no more judging.
        gains = self._gains(sorted(kept), kept, is_whole=False)
        doubtful = [name for name in sorted(kept) if _strength(gains[name]) < _BEYOND_DOUBT]
        while doubtful:
            gains |= self._gains(doubtful, kept, is_whole=True)
            weakest = min(doubtful, key=lambda name: _strength(gains[name]))
            if is_significant(gains[weakest]):
                break
            verdicts[weakest] = Verdict(False, gains[weakest])
            kept -= {weakest}
            doubtful = [n for n in doubtful if n in kept and _strength(gains[n]) < _BEYOND_DOUBT]
        shares = self._shares(kept)
        # One that hardly adds to the others would be credited with what it only repeats of theirs.
        least = {name: _LEAST_OWN_SHARE * share.mean() for name, share in shares.items()}
        if suspects := [name for name in sorted(kept) if gains[name].mean() < least[name]]:
            gains |= self._gains(suspects, kept, is_whole=True)
        borrowed = [name for name in suspects if gains[name].mean() < least[name]]
        if borrowed:
            weakest = min(borrowed, key=lambda name: gains[name].mean())
            others = self.verdicts(kept - {weakest})
            return verdicts | {weakest: Verdict(False, gains[weakest])} | others
        return verdicts | {name: Verdict(True, share) for name, share in shares.items()}

    def nearest(self, part: int, mechanisms: Subset) -> Coefficients:
        """The coefficients of the most similar model that has been fitted, to start a fit from."""
        known = [model for model in self._fitted if model.part == part]
        if not known:
            return {}
        return self._fitted[min(known, key=lambda m: (len(m.mechanisms ^ mechanisms), -m.is_whole))]

    def _model(self, part: int, subset: Subset, is_whole: bool) -> _Model:
        earlier = self._submodels[part].earlier
        is_whole = is_whole or len(self._samples[part]) == len(earlier)
        return _Model(part, subset & earlier.mechanisms, is_whole)

    def _gains(self, judged: Sequence[str], kept: Subset, *, is_whole: bool) -> dict[str, Floats]:
        """What each of some mechanisms adds to its controls."""
        tests = [(name, controls_for(name, kept)) for name in judged]
        # Closure alone can also make clusters, so groups must add something to it as well.
        tests += [(GROUPS, kept)] * (GROUPS in judged)

        def models(subset: Subset) -> list[_Model]:
            return [self._model(part, subset, is_whole) for part in range(len(self._submodels))]

        self._fit(models(kept))
        needed = [m for name, test in tests for m in models(test) + models(test - {name})]
        untested = [model for model in self._fit(needed) if model not in self._test_bits]
        designs = [part.later for part in self._submodels]
        for model, bits in self._score(untested, designs).items():
            self._test_bits[model] = bits * self._submodels[model.part].later_scale

        gains: dict[str, Floats] = {}
        for name, test in tests:
            without, including = (
                np.sum([self._test_bits[model] for model in models(subset)], axis=0)
                for subset in (test - {name}, test)
            )
            if name not in gains or (without - including).mean() < _LEAST_BITS:
                gains[name] = without - including
        # Once most pairs have met, their own past hides the attributes that brought them together.
        for name in judged if is_whole and "repetition" in kept else ():
            if name.startswith(ATTRIBUTE) and _SUGGESTIVE <= _strength(gains[name]) < 1:
                gains |= self._gains([name], kept - {"repetition"}, is_whole=True)
        return gains

    def _shares(self, present: Subset) -> dict[str, Floats]:
        shares = {name: np.zeros(_BLOCKS) for name in present}
        designs = [part.later_for_bits for part in self._submodels]
        for part, submodel in enumerate(self._submodels):
            players = present & submodel.earlier.mechanisms
            orders = _orders(sorted(players), self._seed)
            # The shares add up to the saving of the last model, so that one is fitted in full.
            paths = [
                [
                    self._model(part, frozenset(order[:size]), size == len(order))
                    for size in range(len(order) + 1)
                ]
                for order in orders
            ]
            bits = self._score(self._fit(model for path in paths for model in path), designs)
            for order, path in zip(orders, paths, strict=True):
                for name, (before, after) in zip(order, pairwise(path), strict=True):
                    shares[name] += (bits[before] - bits[after]) * submodel.bits_scale / len(orders)
        return shares

    def _fit(self, models: Iterable[_Model]) -> list[_Model]:
        """Fit those of some models that are new, and return each of them once."""
        distinct = list(dict.fromkeys(models))
        new = [model for model in distinct if model not in self._fitted]
        problems = [
            (
                (self._submodels[part].earlier if is_whole else self._samples[part]).restricted(
                    subset
                ),
                self.nearest(part, subset),
            )
            for part, subset, is_whole in new
        ]
        fitted = run_all("Fitting mechanisms", _refitted, problems, self._executor)
        self._fitted.update(zip(new, fitted, strict=True))
        return distinct

    def _score(self, models: list[_Model], designs: Sequence[Design]) -> dict[_Model, Floats]:
        problems = [(designs[m.part].restricted(m.mechanisms), self._fitted[m]) for m in models]
        bits = run_all("Scoring later events", _block_bits, problems, self._executor)
        return dict(zip(models, bits, strict=True))


def _orders(names: list[str], seed: int) -> list[list[str]]:
    """Orders in which to add the mechanisms, with the groups after every attribute."""
    if len(names) <= _MOST_PERMUTED:
        orders = [list(order) for order in permutations(names)]
    else:
        rng = np.random.default_rng(seed)
        orders = [rng.permutation(names).tolist() for _ in range(_RANDOM_ORDERS)]
        orders += [order[::-1] for order in orders]
    for order in orders if GROUPS in names else ():
        place = order.index(GROUPS)
        last = max(i for i, name in enumerate(order) if i == place or name.startswith(ATTRIBUTE))
        order[place], order[last] = order[last], order[place]
    return orders
