"""The fewest hidden states that make a property exactly a function of a Markov chain."""

import numpy as np
from numpy.typing import NDArray

from nechain.history.tracking.properties import Property
from nechain.models.chain.definition import Definition
from nechain.theory.long_run.ergodicity import erdos_renyi_q, known_sizes, size_chain
from nechain.theory.long_run.sizes import SizeChain
from nechain.theory.properties.hidden import HiddenChain
from nechain.theory.properties.values import Alphabet, on_graphs
from nechain.theory.small.codes import Graphs
from nechain.theory.small.isomorphism import LARGEST_LUMPED, lumped_space
from nechain.theory.small.listing import MOST_GRAPHS_FOR_HEAVY_WORK, listing, too_many_graphs
from nechain.theory.small.space import StateSpace, matrix_of

# Up to this size a function is simply called on every labelled graph.
_LARGEST_UNLUMPED = 5
_LIKELY_SHUFFLES = 10_000


def hidden_chain(chain: Definition, what: Property) -> HiddenChain:
    """Sizes, isomorphism classes or labelled graphs. Raises TooLargeError at once if none fits."""
    if what == "nodes" and (sizes := known_sizes(chain)):
        space = _space_of_sizes(sizes)
        return HiddenChain(space, space.graphs.sizes)
    q = erdos_renyi_q(chain)
    if q is not None:
        sizes = size_chain(chain)
        if len(sizes.add) > LARGEST_LUMPED:
            raise too_many_graphs(chain, LARGEST_LUMPED)
        if not callable(what) or len(sizes.add) > _LARGEST_UNLUMPED:
            space = lumped_space(sizes, q)
            values = on_graphs(what, space.graphs)
            if not callable(what) or _ignores_labels(what, space, values):
                return HiddenChain(space, values)
    space = listing(chain, MOST_GRAPHS_FOR_HEAVY_WORK).space
    return HiddenChain(space, on_graphs(what, space.graphs))


def _ignores_labels(function: Property, space: StateSpace, values: NDArray[np.generic]) -> bool:
    """Try every class in another order, and then many more, in proportion to their probability."""
    generator, states = np.random.default_rng(0), len(values)
    likely = generator.choice(states, _LIKELY_SHUFFLES, p=space.stationary)
    alphabet = Alphabet.of(values)
    for tried in (likely[:100], np.arange(states), likely[100:]):
        others = on_graphs(function, space.graphs.take(tried).shuffled(generator))
        if not np.array_equal(alphabet.symbols(others), alphabet.symbols(values[tried])):
            return False
    return True


def _space_of_sizes(sizes: SizeChain) -> StateSpace:
    nodes = np.arange(1, len(sizes.add) + 1)
    chances = np.r_[sizes.remove, sizes.stay, sizes.add]
    rows = np.tile(nodes - 1, 3)
    columns = np.clip(rows + np.repeat([-1, 0, 1], len(nodes)), 0, len(nodes) - 1)
    transitions = matrix_of(chances, rows, columns, (len(nodes), len(nodes)))
    return StateSpace(Graphs(nodes, 0 * nodes), transitions, sizes.distribution())
