"""The exact hidden Markov model of a property: the states are graphs, and each emits its value.

The states are lumped into sizes or isomorphism classes where the chain stays Markov.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.engine.jit import kernel
from nechain.history.properties.tracking import Property
from nechain.models.chain.definition import ChainDefinition
from nechain.support.arrays import Floats, Ints
from nechain.theory.enumeration.graph_codes import Graphs
from nechain.theory.enumeration.isomorphism import LARGEST_LUMPED, lumped_space
from nechain.theory.enumeration.labelled_graphs import (
    MOST_GRAPHS_FOR_HEAVY_WORK,
    enumerate_chain,
    too_many_graphs,
)
from nechain.theory.enumeration.state_space import StateSpace, matrix_of, row_numbers
from nechain.theory.properties.values import Alphabet, values_on_graphs
from nechain.theory.stationary.ergodicity import erdos_renyi_q, known_sizes, size_chain
from nechain.theory.stationary.sizes import SizeChain

_ENTRIES_PER_CALL = 1 << 27
# Up to this size a function is simply called on every labelled graph.
_LARGEST_UNLUMPED = 5
_LIKELY_SHUFFLES = 10_000


class _Entries(NamedTuple):
    """Sparse entries in groups: group g holds those from ``starts[g]`` to ``starts[g + 1]``."""

    starts: Ints
    states: Ints
    targets: Ints
    probabilities: Floats


class ForwardResult(NamedTuple):
    """The forward algorithm's output, by symbol after the first."""

    bits: Floats  # -log2 P(symbol | those before); infinite from an impossible one on
    expected: Floats  # the entropy of that distribution, if asked for
    occupancy: Floats  # by state: the sum of the beliefs from which those symbols were predicted
    belief: Floats  # by state, after the last symbol


class ExactHMM:
    """A state space sorted by a property's value.

    A belief lives on the states of one symbol, so a step of the forward algorithm touches only the
    transitions between two symbols.
    """

    def __init__(self, space: StateSpace, state_values: NDArray[Any]) -> None:
        possible = np.flatnonzero(space.stationary > 0)
        self.alphabet = Alphabet.of(state_values[possible])
        symbols = self.alphabet.symbols(state_values[possible])
        order = possible[np.argsort(symbols, kind="stable")]
        self.symbols = np.sort(symbols)
        self.graphs = space.graphs.take(order)
        self.stationary = space.stationary[order]
        self.transitions = space.transitions[order][:, order]
        kinds, states = len(self.alphabet), len(order)
        rows, columns = row_numbers(self.transitions), self.transitions.indices.astype(np.int64)
        probabilities = self.transitions.data
        self.next_symbol = matrix_of(probabilities, rows, self.symbols[columns], (states, kinds))
        self._blocks = np.searchsorted(self.symbols, np.arange(kinds + 1))
        keys = self.symbols[rows] * kinds + self.symbols[columns]
        by_pair = np.argsort(keys, kind="stable")
        self._pairs, starts = np.unique(keys[by_pair], return_index=True)
        # One more group, an empty one, serves pairs of symbols that never follow each other.
        starts = np.r_[starts, len(keys), len(keys)]
        self._by_symbol_pair = _Entries(
            starts, rows[by_pair], columns[by_pair], probabilities[by_pair]
        )

    def given(self, symbol: int) -> Floats:
        """The stationary law of the state, given its symbol."""
        weights = np.where(self.symbols == symbol, self.stationary, 0.0)
        return weights / float(weights.sum())

    def walk(self, length: int, generator: np.random.Generator) -> Ints:
        """A stationary sequence of states."""
        path = np.empty(length, np.int64)
        path[0] = generator.choice(len(self.stationary), p=self.stationary)
        matrix = self.transitions
        _walk(matrix.indptr, matrix.indices, matrix.data, generator.random(length), path)
        return path

    def forward(
        self, symbols: Ints, belief: Floats, *, with_entropy: bool = False
    ) -> ForwardResult:
        """Filter the symbols, from a belief that has seen the first of them."""
        keys = symbols[:-1] * len(self.alphabet) + symbols[1:]
        groups = np.searchsorted(self._pairs, keys)
        groups[self._pairs[np.minimum(groups, len(self._pairs) - 1)] != keys] = len(self._pairs)
        probabilities, expected = np.zeros(len(keys)), np.zeros(len(keys))
        belief, occupancy = belief.copy(), np.zeros(len(belief))
        scratch = np.zeros((2, len(belief)))
        ahead = self.next_symbol
        length = 1 + _ENTRIES_PER_CALL // self.transitions.nnz
        for first in range(0, len(keys), length):
            piece = slice(first, first + length)
            _forward(
                (self._blocks, symbols[first:], groups[piece]),
                self._by_symbol_pair,
                (ahead.indptr, ahead.indices, ahead.data, with_entropy),
                (belief, scratch[0], scratch[1, : len(self.alphabet)]),
                (probabilities[piece], expected[piece], occupancy),
            )
        with np.errstate(divide="ignore"):
            return ForwardResult(-np.log2(probabilities), expected, occupancy, belief)


@kernel
def _walk(starts: Any, targets: Any, probabilities: Floats, uniforms: Floats, path: Ints) -> None:
    for step in range(1, len(path)):
        entry, last = starts[path[step - 1]], starts[path[step - 1] + 1] - 1
        left = uniforms[step] - probabilities[entry]
        while left >= 0.0 and entry < last:
            entry += 1
            left -= probabilities[entry]
        path[step] = targets[entry]


@kernel
def _forward(
    sequence: tuple[Ints, Ints, Ints],
    transitions: _Entries,
    ahead: tuple[Any, Any, Floats, bool],
    work: tuple[Floats, Floats, Floats],
    results: tuple[Floats, Floats, Floats],
) -> None:
    blocks, symbols, groups = sequence
    ahead_starts, ahead_symbols, ahead_probabilities, with_entropy = ahead
    belief, arriving, predicted = work
    probabilities, expected, occupancy = results
    for step in range(len(groups)):
        for entry in range(transitions.starts[groups[step]], transitions.starts[groups[step] + 1]):
            arriving[transitions.targets[entry]] += (
                belief[transitions.states[entry]] * transitions.probabilities[entry]
            )
        for state in range(blocks[symbols[step]], blocks[symbols[step] + 1]):
            weight, belief[state] = belief[state], 0.0
            occupancy[state] += weight
            if with_entropy and weight > 0.0:
                for entry in range(ahead_starts[state], ahead_starts[state + 1]):
                    predicted[ahead_symbols[entry]] += weight * ahead_probabilities[entry]
        if with_entropy:
            for symbol in range(len(predicted)):
                if predicted[symbol] > 0.0:
                    expected[step] -= predicted[symbol] * np.log2(predicted[symbol])
                    predicted[symbol] = 0.0
        first, end = blocks[symbols[step + 1]], blocks[symbols[step + 1] + 1]
        total = 0.0
        for state in range(first, end):
            total += arriving[state]
        probabilities[step] = total
        for state in range(first, end):
            # Subnormal numbers would slow every later step.
            belief[state] = arriving[state] / total if arriving[state] > 1e-290 else 0.0
            arriving[state] = 0.0


def exact_hmm(chain: ChainDefinition, what: Property) -> ExactHMM:
    """The HMM over sizes, isomorphism classes or labelled graphs, whichever is smallest.

    Raises TooLargeError at once if none fits.
    """
    if what == "nodes" and (sizes := known_sizes(chain)):
        space = _space_of_sizes(sizes)
        return ExactHMM(space, space.graphs.sizes)
    q = erdos_renyi_q(chain)
    if q is not None:
        sizes = size_chain(chain)
        if len(sizes.add) > LARGEST_LUMPED:
            raise too_many_graphs(chain, LARGEST_LUMPED)
        if not callable(what) or len(sizes.add) > _LARGEST_UNLUMPED:
            space = lumped_space(sizes, q)
            values = values_on_graphs(what, space.graphs)
            if not callable(what) or _ignores_labels(what, space, values):
                return ExactHMM(space, values)
    space = enumerate_chain(chain, MOST_GRAPHS_FOR_HEAVY_WORK).space
    return ExactHMM(space, values_on_graphs(what, space.graphs))


def _ignores_labels(function: Property, space: StateSpace, values: NDArray[np.generic]) -> bool:
    """Test that a function is invariant under relabelling, on random permutations.

    Each class is tried once, and many more are drawn from the stationary distribution.
    """
    generator, states = np.random.default_rng(0), len(values)
    likely = generator.choice(states, _LIKELY_SHUFFLES, p=space.stationary)
    alphabet = Alphabet.of(values)
    for tried in (likely[:100], np.arange(states), likely[100:]):
        others = values_on_graphs(function, space.graphs.take(tried).shuffled(generator))
        if not np.array_equal(alphabet.symbols(others), alphabet.symbols(values[tried])):
            return False
    return True


def _space_of_sizes(sizes: SizeChain) -> StateSpace:
    nodes = np.arange(1, len(sizes.add) + 1)
    probabilities = np.r_[sizes.remove, sizes.stay, sizes.add]
    rows = np.tile(nodes - 1, 3)
    columns = np.clip(rows + np.repeat([-1, 0, 1], len(nodes)), 0, len(nodes) - 1)
    transitions = matrix_of(probabilities, rows, columns, (len(nodes), len(nodes)))
    return StateSpace(Graphs(nodes, 0 * nodes), transitions, sizes.distribution())
