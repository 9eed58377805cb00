"""Independent runs of a chain that start as near to its stationary law as can be arranged.

Means of simulated runs, with intervals.

How a simulated estimate is to be made, if one is needed.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from nechain.models.chain.definition import Definition
from nechain.models.chain.simulation import Simulation
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
from nechain.support.parallel import run_all
from nechain.support.seeds import settle_seed
from nechain.theory.estimate import CONFIDENCE, TOLERANCE, Estimate
from nechain.theory.stationary.ergodicity import erdos_renyi_q, known_sizes
from nechain.theory.stationary.sizes import SizeChain

_LIFETIMES_TO_SETTLE, _LEAST_SETTLING = 8, 500


@dataclass(frozen=True)
class Runs:
    """A run's first size is drawn from the exact law, so only its edges need `settling` steps.

    An Erdős-Rényi chain needs none, since its start graph is G(n, q).
    """

    chain: Definition
    sizes: SizeChain | None
    law: Floats
    settling: int

    @classmethod
    def of(cls, chain: Definition) -> Runs:
        """Plan runs that outlive several generations of nodes before they are measured."""
        sizes = known_sizes(chain)
        if sizes is None:
            return cls(chain, None, np.ones(1), _LEAST_SETTLING)
        law, settling = sizes.distribution(), 0
        if erdos_renyi_q(chain) is None and len(law) > 1:
            lifetime = (law @ np.arange(1, len(law) + 1)) / (law @ sizes.remove)
            settling = max(int(_LIFETIMES_TO_SETTLE * lifetime), _LEAST_SETTLING)
        return cls(chain, sizes, law, settling)

    def begin(self, seed: int) -> Simulation:
        """A run at its start."""
        size = 1 + int(np.random.default_rng([seed, 2]).choice(len(self.law), p=self.law))
        return Simulation(self.chain, seed=seed, start=size)

    def controls(self, sizes: Ints, changes: Ints) -> Floats:
        """Means over some steps, given the size before each and its change, that should be zero.

        The first is that of the entropy of the change of size.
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
            [np.mean(when * worth[rows]) - law @ (chance * worth) for when, chance, worth in terms]
        )


_ROUNDING = 1e-10
_RUNS_PER_CONTROL = 6


class Mean(NamedTuple):
    """A mean, and half the length of its confidence interval."""

    value: float
    margin: float

    def as_estimate(self, method: str, seed: int) -> Estimate:
        """The mean as a rate, which cannot be negative."""
        value = max(self.value, 0.0)
        lower, upper = max(self.value - self.margin, 0.0), value + self.margin
        return Estimate(value, lower, upper, method, CONFIDENCE, seed=seed)


def mean_of(values: Floats, controls: Floats | None = None) -> Mean:
    """The mean of independent values, with Student's interval.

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
    return Mean(
        float(coefficients[0]), float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * error + _ROUNDING)
    )


def runs_needed(done: int, mean: Mean, tolerance: float) -> int:
    """How many runs in all should bring the interval down to this width, with some to spare."""
    return 1 + int(1.1 * done * min(2 * mean.margin / tolerance, 1e3) ** 2)


@dataclass(frozen=True)
class Effort:
    """`tolerance` is the width of interval to aim for."""

    seed: int
    executor: Executor | None
    tolerance: float

    @classmethod
    def of(
        cls, seed: int | None, executor: Executor | None, tolerance: float = TOLERANCE
    ) -> Effort:
        """Check a caller's options, and draw a seed if none is given."""
        if not tolerance > 0:
            raise InputError(f"tolerance must be positive, not {tolerance}")
        return cls(settle_seed(seed), executor, tolerance)

    def loosened(self, tolerance: float) -> Effort:
        """The same, for a figure that need only be rough."""
        return replace(self, tolerance=max(tolerance, self.tolerance))

    def gather[Result](self, work: Callable[[int], Result], seeds: Sequence[int]) -> list[Result]:
        """The result of some work for each seed."""
        return run_all("Simulating", work, seeds, self.executor)
