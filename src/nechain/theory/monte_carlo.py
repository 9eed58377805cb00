"""Monte Carlo estimates: independent stationary runs, control variates and confidence intervals."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.simulation import Simulation
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
from nechain.support.parallel import run_all
from nechain.support.seeds import settle_seed
from nechain.theory.estimate import CONFIDENCE, TOLERANCE, Estimate
from nechain.theory.stationary.ergodicity import erdos_renyi_q, known_sizes
from nechain.theory.stationary.sizes import SizeChain

_BURN_IN_LIFETIMES, _LEAST_BURN_IN = 8, 500
_ROUNDING = 1e-10
_RUNS_PER_CONTROL = 6


@dataclass(frozen=True)
class StationaryRuns:
    """Independent runs of a chain that start close to its stationary distribution.

    The first size is drawn from the exact distribution, so only the edges need `burn_in` steps. An
    Erdős-Rényi chain needs none, since its start graph is G(n, q).
    """

    chain: ChainDefinition
    sizes: SizeChain | None
    law: Floats
    burn_in: int

    @classmethod
    def of(cls, chain: ChainDefinition) -> StationaryRuns:
        """Choose a burn-in of several mean lifetimes of a node."""
        sizes = known_sizes(chain)
        if sizes is None:
            return cls(chain, None, np.ones(1), _LEAST_BURN_IN)
        law, burn_in = sizes.distribution(), 0
        if erdos_renyi_q(chain) is None and len(law) > 1:
            lifetime = (law @ np.arange(1, len(law) + 1)) / (law @ sizes.remove)
            burn_in = max(int(_BURN_IN_LIFETIMES * lifetime), _LEAST_BURN_IN)
        return cls(chain, sizes, law, burn_in)

    def begin(self, seed: int) -> Simulation:
        """A run at its start."""
        size = 1 + int(np.random.default_rng([seed, 2]).choice(len(self.law), p=self.law))
        return Simulation(self.chain, seed=seed, start=size)

    def controls(self, sizes: Ints, changes: Ints) -> Floats:
        """Control variates: sample means over some steps, minus their exact stationary means.

        `sizes` holds the size before each step, and `changes` its change. The first variate is the
        entropy of the change of size.
        """
        if self.sizes is None:
            return np.zeros(1)
        nodes, law = np.arange(1.0, len(self.law) + 1), self.law
        (add, remove), rows = self.sizes, np.minimum(sizes, len(law)) - 1
        terms: list[tuple[Any, Any, Floats]] = [
            (1.0, 1.0, self.sizes.step_entropies()),
            (1.0, 1.0, nodes),
            (changes > 0, add, np.ones(len(law))),
            (changes > 0, add, nodes),
            (changes < 0, remove, np.log2(nodes)),
        ]
        return np.array(
            [
                np.mean(when * worth[rows]) - law @ (probability * worth)
                for when, probability, worth in terms
            ]
        )


class MeanWithMargin(NamedTuple):
    """A mean, and half the length of its confidence interval."""

    value: float
    margin: float

    def as_estimate(self, method: str, seed: int) -> Estimate:
        """The mean as a rate, which cannot be negative."""
        value = max(self.value, 0.0)
        lower, upper = max(self.value - self.margin, 0.0), value + self.margin
        return Estimate(value, lower, upper, method, CONFIDENCE, seed=seed)


def mean_of(values: Floats, controls: Floats | None = None) -> MeanWithMargin:
    """The mean of independent values by the method of control variates, with Student's t interval.

    `controls` has a row for each value, and columns whose true means are zero. Regressing on them
    removes the noise that they share with the values; the intercept is the mean.
    """
    design = np.ones((len(values), 1))
    if controls is not None and len(values) >= _RUNS_PER_CONTROL * controls.shape[1]:
        # A control that few runs move would fit those runs exactly, and hide their noise.
        moved = np.abs(controls - np.median(controls, axis=0)) > 1e-9
        useful = controls[:, moved.mean(axis=0) > 0.5]
        design = np.column_stack([design, useful / useful.std(axis=0)])
    inverse = np.linalg.pinv(design, rtol=1e-7)
    coefficients = inverse @ values
    freedom = len(values) - round(float(np.trace(inverse @ design)))
    spread = np.sqrt(((values - design @ coefficients) ** 2).sum() / freedom)
    error = spread * np.linalg.norm(inverse[0])
    return MeanWithMargin(
        float(coefficients[0]), float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * error + _ROUNDING)
    )


def runs_needed(done: int, mean: MeanWithMargin, tolerance: float) -> int:
    """How many runs in all should bring the interval down to this width, with some to spare."""
    return 1 + int(1.1 * done * min(2 * mean.margin / tolerance, 1e3) ** 2)


@dataclass(frozen=True)
class MonteCarloOptions:
    """The seed and executor of an estimate, and the width of interval to aim for."""

    seed: int
    executor: Executor | None
    tolerance: float

    @classmethod
    def of(
        cls, seed: int | None, executor: Executor | None, tolerance: float = TOLERANCE
    ) -> MonteCarloOptions:
        """Check a caller's options, and draw a seed if none is given."""
        if not tolerance > 0:
            raise InputError(f"tolerance must be positive, not {tolerance}")
        return cls(settle_seed(seed), executor, tolerance)

    def loosened(self, tolerance: float) -> MonteCarloOptions:
        """The same options, with a tolerance of at least this width."""
        return replace(self, tolerance=max(tolerance, self.tolerance))

    def gather[Result](self, work: Callable[[int], Result], seeds: Sequence[int]) -> list[Result]:
        """The result of some work for each seed."""
        return run_all("Simulating", work, seeds, self.executor)
