"""How far apart two sets of blocks of events are, and in which mechanisms.

With D the difference between their mean scores and C the covariance of a score, the divergence
between their models is D' C^-1 D / 2 nats, to second order. Mechanisms are taken in turn, the
clearest first, and each is credited with what it adds to those before it. Its p-value comes from
permuting the blocks, so bursts within a block do no harm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from scipy.linalg import block_diag
from scipy.special import stdtrit
from scipy.stats import rankdata

from nechain.inference.changes.scores import Scores
from nechain.inference.changes.search import whitener
from nechain.models.relational.covariates import ATTRIBUTE, GROUPS
from nechain.models.relational.dissolution import PERSISTENCE
from nechain.support.arrays import Flags, Floats, Ints
from nechain.theory.estimate import CONFIDENCE

LEVEL = 0.05
_PERMUTATIONS = 1999
# A mechanism is called stronger or weaker if that describes this share of its difference.
_LEAST_ALIGNMENT = 0.25
# What is said of a mechanism that is stronger, that is weaker, and that differs in another way.
_WORDS = {
    "activity": (
        "nodes that have been active are more likely to act again",
        "nodes that have been active are less likely to act again",
        "a node's past activity bears differently on its next",
    ),
    "popularity": (
        "popular nodes are chosen more",
        "popular nodes are chosen less",
        "a node's popularity bears differently on its being chosen",
    ),
    "repetition": (
        "pairs repeat more",
        "pairs repeat less",
        "pairs repeat at a different pace",
    ),
    "reciprocity": (
        "there is more reciprocity",
        "there is less reciprocity",
        "replies come at a different pace",
    ),
    "closure": (
        "there is more closure among nodes with common partners",
        "there is less closure among nodes with common partners",
        "common partners bear differently on who meets",
    ),
    GROUPS: ("nodes keep more to groups", "nodes keep less to groups", "groups differ"),
    PERSISTENCE: (
        "ties last longer",
        "ties end sooner",
        "a tie's age bears differently on its end",
    ),
}


class Difference(msgspec.Struct, frozen=True):
    """What one mechanism adds to a divergence, in bits per event, with a 95% interval."""

    mechanism: str
    differs: bool
    bits: float
    lower: float
    upper: float
    p_value: float
    # Whether it is "stronger" or "weaker" in the second, or "different" in another way.
    direction: str

    @property
    def words(self) -> str:
        """What holds of the second, as a clause."""
        name = self.mechanism.removeprefix(ATTRIBUTE)
        alike = [f"nodes that are alike in {name} meet {how}" for how in ("more", "less", "")]
        stronger, weaker, different = _WORDS.get(self.mechanism, alike)
        return {"stronger": stronger, "weaker": weaker}.get(self.direction, different)


@dataclass(frozen=True)
class TwoSamples:
    """The total scores of blocks of events, of which some are from the second sample."""

    totals: Floats
    is_second: Flags
    # The covariance of a block's total, were its events independent, and their number.
    covariance: Floats
    block_events: float
    mechanisms: list[str]
    seed: int

    @classmethod
    def of(
        cls,
        scores: Sequence[Scores],
        blocks: Sequence[Ints],
        is_second: Flags,
        block_events: float,
        seed: int,
    ) -> TwoSamples:
        """From the block of each row of some scores, which is -1 for a row that is in none."""
        totals, covariances, count = [], [], len(is_second)
        for part, block in zip(scores, blocks, strict=True):
            values, block = part.values[block >= 0], block[block >= 0]
            values = values - values.sum(axis=0) / max(len(values), 1)
            totals += [np.bincount(block, column, count) for column in values.T]
            covariances.append(values.T @ values / count)
        mechanisms = [name for part in scores for name in part.mechanisms]
        covariance = block_diag(*covariances)
        return cls(np.array(totals).T, is_second, covariance, block_events, mechanisms, seed)

    def divergence(self) -> tuple[float, float, float]:
        """The bits per event of all the mechanisms together, and the ends of a 95% interval."""
        return self._bits(self._whitened(self._names, []))

    def p_value(self) -> float:
        """The test of the least p-value among the mechanisms, alone and all together."""
        subsets = [self._names, *([name] for name in self._names)]
        sizes = np.array([self._sizes(self._whitened(subset, [])) for subset in subsets])
        ranks = np.sort(rankdata(-sizes, "max", axis=1), axis=0)
        # The next least ranks break ties.
        least = ranks[0] + ranks.sum(axis=0) / (ranks.size + 1)
        return float(np.mean(least <= least[0]))

    def differences(self, level: float) -> list[Difference]:
        """Every mechanism, from the clearest. The first differs if `p_value` is within `level`."""
        taken: list[str] = []
        rows: list[Difference] = []
        while left := [name for name in self._names if name not in taken]:
            added = {name: self._whitened([name], taken) for name in left}
            sizes = {name: self._sizes(added[name]) for name in left}
            name = max(left, key=lambda name: sizes[name][0] - 2 * sizes[name][1:].mean())
            p_value = min(float(np.mean(sizes[name] >= sizes[name][0])) * len(left), 1.0)
            p_value = max(p_value, rows[-1].p_value) if rows else self.p_value()
            bits, direction = self._bits(added[name]), self._direction(name, taken, added[name])
            rows.append(Difference(name, p_value <= level, *bits, p_value, direction))
            taken.append(name)
        return rows

    @cached_property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(self.mechanisms))

    @cached_property
    def _contrasts(self) -> Floats:
        """Weights that give the difference of means: as observed, and then for permutations."""
        second = self.is_second
        weights = np.where(second, 1 / second.sum(), -1 / (~second).sum())
        rng = np.random.default_rng(self.seed)
        return np.vstack([weights, rng.permuted(np.tile(weights, (_PERMUTATIONS, 1)), axis=1)])

    def _residual_map(self, names: Sequence[str], given: Sequence[str]) -> Floats:
        """A matrix that takes scores to those of some mechanisms, less what others predict."""
        identity = np.eye(len(self.mechanisms))
        own, others = (identity[:, np.isin(self.mechanisms, each)] for each in (names, given))
        others = others @ whitener(others.T @ self.covariance @ others)
        return own - others @ others.T @ self.covariance @ own

    def _whitened(self, names: Sequence[str], given: Sequence[str]) -> Floats:
        residual = self._residual_map(names, given)
        return self.totals @ residual @ whitener(residual.T @ self.covariance @ residual)

    def _sizes(self, whitened: Floats) -> Floats:
        # Rounding keeps two orders of one sum from ranking as two values.
        sizes: Floats = ((self._contrasts @ whitened) ** 2).sum(axis=1).round(10)
        return sizes

    def _bits(self, whitened: Floats) -> tuple[float, float, float]:
        """|D|^2 less what noise adds to it, with the variance of a Gaussian quadratic form."""
        sides = [whitened[self.is_second == side] for side in (False, True)]
        shift = sides[1].mean(axis=0) - sides[0].mean(axis=0)
        centred = [side - side.mean(axis=0) for side in sides]
        noise = sum(side.T @ side / (len(side) * (len(side) - 1)) for side in centred)
        size, floor = float(shift @ shift - np.trace(noise)), 2 * float(np.sum(noise**2))
        error = math.sqrt(max(4 * float(shift @ noise @ shift) - floor, floor))
        margin = float(stdtrit(len(whitened) - 2, (1 + CONFIDENCE) / 2)) * error
        scale = 1 / (2 * math.log(2) * float(self.block_events))
        bits = max(size, 0.0)
        return bits * scale, max(size - margin, 0.0) * scale, (bits + margin) * scale

    def _direction(self, name: str, given: Sequence[str], whitened: Floats) -> str:
        """By the sum of the mechanism's standardised statistics."""
        residual = self._residual_map([name], given)
        spreads = np.sqrt(np.diag(self.covariance)[np.array(self.mechanisms) == name])
        strength = residual @ np.where(spreads > 1e-9, 1 / np.maximum(spreads, 1e-9), 0.0)
        shift = float(self._contrasts[0] @ self.totals @ strength)
        whole = self._sizes(whitened)[0] * (strength @ self.covariance @ strength)
        if shift**2 <= _LEAST_ALIGNMENT * whole:
            return "different"
        return "stronger" if shift > 0 else "weaker"
