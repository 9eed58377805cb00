"""The node-count HMM of section 6.4: the size is hidden, and each size emits values afresh.

It ignores that a "same" step cannot change the graph, so its code length is a cross-entropy: an
upper bound on the property's entropy rate.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.support.arrays import Floats, Ints
from nechain.support.errors import TooLargeError
from nechain.theory.numerics import sum_by
from nechain.theory.properties.banded_hmm import BandedHMM
from nechain.theory.properties.values import Alphabet
from nechain.theory.stationary.sizes import SizeChain

EMISSIONS = ("exact", "unweighted", "counted", "baum-welch")
_MOST_EMISSIONS = 3e7
# A pass of Baum-Welch costs a cell for each state and symbol, and some more for each symbol.
_MOST_TRAINING_CELLS, _CELLS_PER_SYMBOL = 5e7, 200
# A value never seen in training costs an escape symbol, and then its own 64 bits.
_ESCAPE_BITS = 64


@dataclass(frozen=True, repr=False)
class NodeCountHMM:
    """The model's last symbol stands for any value outside the alphabet."""

    model: BandedHMM
    alphabet: Alphabet

    @classmethod
    def weighted(
        cls, chain: SizeChain, sizes: Ints, values: NDArray[Any], weights: Floats
    ) -> NodeCountHMM:
        """Each size emits the values seen with it, in proportion to their weights."""
        return cls._of(chain, *_table(chain, sizes, values, weights))

    @classmethod
    def counted(cls, chain: SizeChain, sizes: Ints, values: NDArray[Any]) -> NodeCountHMM:
        """Count the values seen at each size, and add one pseudo-count in their overall shares."""
        counts, alphabet = _table(chain, sizes, values, np.ones(len(sizes)))
        overall = counts.sum(axis=0)
        overall[-1] = 1.0
        return cls._of(chain, counts + overall / overall.sum(), alphabet)

    @classmethod
    def _of(cls, chain: SizeChain, counts: Floats, alphabet: Alphabet) -> NodeCountHMM:
        emissions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
        return cls(BandedHMM(chain, chain.distribution(), emissions), alphabet)

    def trained(self, runs: NDArray[Any]) -> NodeCountHMM:
        """Refit the emissions to rows of values by Baum-Welch, keeping a trace of the old ones."""
        affordable = _MOST_TRAINING_CELLS / (len(self.model.start) + _CELLS_PER_SYMBOL)
        used = runs[:, : 20 + int(affordable / len(runs))]
        symbols = self.alphabet.symbols(used.ravel()).reshape(used.shape)
        fitted, trace = self.model.trained(symbols, tolerance=1e-5), 1e-3
        emissions = (1 - trace) * fitted.emissions + trace * self.model.emissions
        return replace(self, model=replace(fitted, emissions=emissions))

    def bits(self, values: Any) -> Floats:
        """-log2 P(value | those before) for each value, from a stationary start."""
        symbols = self.alphabet.symbols(values)
        escapes = np.where(symbols == len(self.alphabet), _ESCAPE_BITS, 0)
        return self.model.bits(symbols) + escapes

    def log2_probability(self, values: Any) -> float:
        """log2 P(values) under this approximation."""
        symbols = self.alphabet.symbols(values)
        unseen = np.count_nonzero(symbols == len(self.alphabet))
        return self.model.log2_probability(symbols) - _ESCAPE_BITS * int(unseen)

    def to_frame(self) -> pl.DataFrame:
        """The emissions that are possible: size, value and probability."""
        emissions = self.model.emissions[:, :-1]
        states, symbols = np.nonzero(emissions)
        values = self.alphabet.values[symbols].tolist()
        probabilities = emissions[states, symbols]
        return pl.DataFrame({"size": states + 1, "value": values, "probability": probabilities})

    def __repr__(self) -> str:
        return (
            f"<NodeCountHMM of {len(self.model.start):,} sizes and {len(self.alphabet):,} values>"
        )


def _table(
    chain: SizeChain, sizes: Ints, values: NDArray[Any], weights: Floats
) -> tuple[Floats, Alphabet]:
    alphabet, states = Alphabet.of(values), len(chain.add)
    columns = len(alphabet) + 1
    if states * columns > _MOST_EMISSIONS:
        raise TooLargeError(
            f"{states:,} sizes by {len(alphabet):,} values are too many emissions for the "
            'node-count HMM; use method="simulation"'
        )
    keys = (np.minimum(sizes, states) - 1) * columns + alphabet.symbols(values)
    return sum_by(keys, weights, states * columns).reshape(states, columns), alphabet
