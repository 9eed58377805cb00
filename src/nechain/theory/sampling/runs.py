"""Independent runs of a chain that start as near to its stationary law as can be arranged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nechain.models.chain.definition import Definition
from nechain.models.chain.simulation import Simulation
from nechain.support.arrays import Floats, Ints
from nechain.theory.long_run.ergodicity import erdos_renyi_q, known_sizes
from nechain.theory.long_run.sizes import SizeChain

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
