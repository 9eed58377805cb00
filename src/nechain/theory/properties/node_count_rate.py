"""Estimating the emissions of the node-count HMM (section 6.4), and its cross-entropy rate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.properties.tracking import Property
from nechain.models.chain.definition import ChainDefinition
from nechain.support.arrays import Ints
from nechain.support.errors import InputError, ModelError
from nechain.support.seeds import split_seed
from nechain.theory.enumeration.isomorphism import LARGEST_LUMPED
from nechain.theory.enumeration.labelled_graphs import too_many_graphs
from nechain.theory.estimate import CONFIDENCE, Estimate
from nechain.theory.monte_carlo import MonteCarloOptions, StationaryRuns, mean_of
from nechain.theory.properties.birch_bounds import birch_bounds
from nechain.theory.properties.exact_hmm import ExactHMM
from nechain.theory.properties.node_count_hmm import EMISSIONS, NodeCountHMM
from nechain.theory.properties.simulated_bounds import PropertySampler
from nechain.theory.stationary.ergodicity import erdos_renyi_q, size_chain

_WALKS, _WALK_LENGTH = 128, 20_000


def node_count_rate(
    chain: ChainDefinition,
    what: Property,
    hidden: ExactHMM | None,
    emissions: str | None,
    options: MonteCarloOptions,
) -> Estimate:
    """The cross-entropy of the node-count HMM on fresh runs.

    That is an upper bound, so the interval reaches down to a lower bound on the true rate.
    """
    model = node_count_hmm(chain, what, hidden, emissions, options)
    sampler, (_, fresh, below) = (
        PropertySampler(StationaryRuns.of(chain), what),
        split_seed(options.seed, 3),
    )
    sizes, values = _sequences(sampler, hidden, fresh, options)
    # The first values cost more, while the model finds the size.
    settled = slice(values.shape[1] // 10, None)
    bits = np.array([model.bits(row)[settled].mean() for row in values])
    cross_entropy = mean_of(bits, sampler.controls(sizes[:, settled]))
    if hidden is None:
        bound = sampler.lower_bound(below, options)
        lowest = bound.value - bound.margin
    else:
        lowest = birch_bounds(hidden).lower
    lowest = max(min(lowest, cross_entropy.value - cross_entropy.margin), 0.0)
    highest = cross_entropy.value + cross_entropy.margin
    return Estimate(
        cross_entropy.value, lowest, highest, "node-count", CONFIDENCE, seed=options.seed
    )


def node_count_hmm(
    chain: ChainDefinition,
    what: Property,
    hidden: ExactHMM | None,
    emissions: str | None,
    options: MonteCarloOptions,
) -> NodeCountHMM:
    """The HMM with emissions of this kind; by default exact if the graphs are listed."""
    size_law = size_chain(chain)
    emissions = emissions or ("counted" if hidden is None else "exact")
    if emissions not in EMISSIONS:
        raise InputError(f"emissions are one of {', '.join(EMISSIONS)}, not {emissions!r}")
    if emissions in ("counted", "baum-welch"):
        seed = split_seed(options.seed, 1)[0]
        sizes, values = _sequences(
            PropertySampler(StationaryRuns.of(chain), what), hidden, seed, options
        )
        model = NodeCountHMM.counted(size_law, sizes.ravel(), values.ravel())
        return model if emissions == "counted" else model.trained(values)
    if hidden is None:
        raise too_many_graphs(chain, LARGEST_LUMPED, 'use emissions="counted" or "baum-welch"')
    weights = hidden.stationary
    if emissions == "unweighted":
        q = erdos_renyi_q(chain)
        if q is None:
            raise ModelError("unweighted emissions are those of an Erdős-Rényi chain")
        # Taking out each graph's G(n, q) weight leaves the number of labelled graphs.
        weights = weights * ((1 - q) / q) ** np.bitwise_count(hidden.graphs.codes).astype(float)
    values = hidden.alphabet.values[hidden.symbols]
    return NodeCountHMM.weighted(size_law, hidden.graphs.sizes, values, weights)


def _sequences(
    sampler: PropertySampler, hidden: ExactHMM | None, seed: int, options: MonteCarloOptions
) -> tuple[Ints, NDArray[Any]]:
    if hidden is None:
        return sampler.sequences(seed, options)
    generator = np.random.default_rng(seed)
    paths = np.array([hidden.walk(_WALK_LENGTH, generator) for _ in range(_WALKS)])
    return hidden.graphs.sizes[paths], hidden.alphabet.values[hidden.symbols[paths]]
