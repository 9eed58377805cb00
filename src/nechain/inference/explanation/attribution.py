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
from itertools import permutations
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


class _Refit(NamedTuple):
    # The designs to fit in turn, each from the estimates of the one before.
    stages: Sequence[Design]
    later: Design
    start: Coefficients


def _refitted(refit: _Refit) -> tuple[Coefficients, Floats]:
    coefficients = refit.start
    for design in refit.stages:
        coefficients = fit_logit(
            design, coefficients, _TOLERANCE * min(len(design), _TOLERATED_CHOICES)
        ).coefficients
    return coefficients, block_means(choice_bits(refit.later, coefficients))


class Attribution:
    """Refits submodels with subsets of the mechanisms, each subset once."""

    def __init__(self, submodels: Sequence[Submodel], seed: int, executor: Executor | None) -> None:
        self._submodels, self._seed, self._executor = submodels, seed, executor
        self._samples = [part.earlier.sample(part.sample_size, seed)[0] for part in submodels]
        self._fitted: dict[tuple[int, Subset], Coefficients] = {}
        self._test_bits: dict[tuple[int, Subset], Floats] = {}

    def verdicts(self, mechanisms: Collection[str]) -> dict[str, Verdict]:
        """Judge each mechanism."""
        kept, verdicts = frozenset(mechanisms), {}
        doubtful = sorted(kept)
        while doubtful:
            gains = self._gains(doubtful, kept)
            # One that adds to all the others need not be judged again against fewer.
            doubtful = [name for name in doubtful if not is_significant(gains[name])]
            if doubtful:
                weakest = min(doubtful, key=lambda name: _strength(gains[name]))
                verdicts[weakest] = Verdict(False, gains[weakest])
                doubtful.remove(weakest)
                kept -= {weakest}
        return verdicts | {name: Verdict(True, share) for name, share in self._shares(kept).items()}

    def coefficients(self, part: int, mechanisms: Collection[str]) -> Coefficients:
        """A submodel's coefficients on the earlier events, with some of the mechanisms."""
        self._fit([frozenset(mechanisms)])
        return self._fitted[self._key(part, frozenset(mechanisms))]

    def _key(self, part: int, subset: Subset) -> tuple[int, Subset]:
        return part, subset & self._submodels[part].earlier.mechanisms

    def _gains(self, judged: Sequence[str], kept: Subset) -> dict[str, Floats]:
        """What each of some mechanisms adds to its controls."""
        models = [(name, controls_for(name, kept)) for name in judged]
        # Closure alone can also make clusters, so groups must add something to it as well.
        models += [(GROUPS, kept)] * (GROUPS in judged)
        self._fit([kept])
        self._fit(subset for name, model in models for subset in (model, model - {name}))
        gains: dict[str, Floats] = {}
        for name, model in models:
            gain = self._bits(model - {name}) - self._bits(model)
            if name not in gains or gain.mean() < _LEAST_BITS:
                gains[name] = gain
        return gains

    def _bits(self, subset: Subset) -> Floats:
        parts = (self._test_bits[self._key(part, subset)] for part in range(len(self._submodels)))
        return sum(parts, np.zeros(_BLOCKS))

    def _fit(self, subsets: Iterable[Subset]) -> None:
        parts = range(len(self._submodels))
        wanted = {self._key(part, subset) for subset in subsets for part in parts}
        keys = sorted(wanted - self._fitted.keys(), key=lambda key: (key[0], sorted(key[1])))
        refits = [
            _Refit(
                [design.restricted(subset) for design in self._stages(part)],
                self._submodels[part].later.restricted(subset),
                self._nearest(part, subset),
            )
            for part, subset in keys
        ]
        for key, (coefficients, bits) in zip(keys, self._run(refits), strict=True):
            self._fitted[key] = coefficients
            self._test_bits[key] = bits * self._submodels[key[0]].later_scale

    def _stages(self, part: int) -> list[Design]:
        """A fit to the sample leaves few steps to take on all the choices."""
        sample, whole = self._samples[part], self._submodels[part].earlier
        return [sample, whole] if len(sample) < len(whole) else [whole]

    def _nearest(self, part: int, subset: Subset) -> Coefficients:
        """The coefficients of the most similar model that has been fitted, to start from."""
        known = [key for key in self._fitted if key[0] == part]
        return self._fitted[min(known, key=lambda key: len(key[1] ^ subset))] if known else {}

    def _run(self, refits: list[_Refit]) -> list[tuple[Coefficients, Floats]]:
        return run_all("Weighing mechanisms", _refitted, refits, self._executor)

    def _shares(self, present: Subset) -> dict[str, Floats]:
        shares = {name: np.zeros(_BLOCKS) for name in present}
        for part, submodel in enumerate(self._submodels):
            orders = _orders(sorted(self._key(part, present)[1]), self._seed)
            subsets = list(
                {frozenset(o[:size]): None for o in orders for size in range(len(o) + 1)}
            )
            refits = [
                _Refit(
                    [self._samples[part].restricted(subset)] * ((part, subset) not in self._fitted),
                    submodel.later_for_bits.restricted(subset),
                    self._nearest(part, subset),
                )
                for subset in subsets
            ]
            bits = {
                subset: found for subset, (_, found) in zip(subsets, self._run(refits), strict=True)
            }
            for order in orders:
                for place, name in enumerate(order):
                    gain = bits[frozenset(order[:place])] - bits[frozenset(order[: place + 1])]
                    shares[name] += gain * submodel.bits_scale / len(orders)
        return shares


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
