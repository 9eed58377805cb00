"""The two methods for a property that need no list of graphs: bounds, and the node-count HMM."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.tracking.properties import Property
from nechain.models.chain.definition import Definition
from nechain.support.arrays import Ints
from nechain.support.errors import InputError, ModelError
from nechain.support.seeds import split_seed
from nechain.theory.entropy import rates
from nechain.theory.estimate import CONFIDENCE, Estimate
from nechain.theory.long_run.ergodicity import erdos_renyi_q, size_chain
from nechain.theory.properties.birch import birch_bounds
from nechain.theory.properties.hidden import HiddenChain
from nechain.theory.properties.node_count import EMISSIONS, NodeCountHMM
from nechain.theory.properties.sampled_bounds import Sampler
from nechain.theory.sampling.averaging import mean_of
from nechain.theory.sampling.effort import Effort
from nechain.theory.sampling.runs import Runs
from nechain.theory.small.isomorphism import LARGEST_LUMPED
from nechain.theory.small.listing import too_many_graphs

_WALKS, _WALK_LENGTH = 128, 20_000


def simulated_bounds(chain: Definition, what: Property, effort: Effort) -> Estimate:
    """An interval from a simulated lower and upper bound. The value is its middle."""
    sampler, (below, above) = Sampler(Runs.of(chain), what), split_seed(effort.seed, 2)
    lower, upper = sampler.lower_bound(below, effort), sampler.upper_bound(above, effort)
    # No function of the events carries more than they do.
    events = rates.entropy_rate(chain, relabelled=False, method=None, effort=effort.loosened(0.05))
    highest = min(upper.value + upper.margin, events.upper)
    lowest = float(np.clip(lower.value - lower.margin, 0, highest))
    middle = (lowest + highest) / 2
    return Estimate(middle, lowest, highest, "simulation", CONFIDENCE, seed=effort.seed)


def node_count_rate(
    chain: Definition,
    what: Property,
    hidden: HiddenChain | None,
    emissions: str | None,
    effort: Effort,
) -> Estimate:
    """What the node-count HMM pays on fresh runs.

    That is too high, so the interval reaches down to a lower bound on the true rate.
    """
    model = node_count_hmm(chain, what, hidden, emissions, effort)
    sampler, (_, fresh, below) = Sampler(Runs.of(chain), what), split_seed(effort.seed, 3)
    sizes, values = _sequences(sampler, hidden, fresh, effort)
    # The first values cost more, while the model finds the size.
    settled = slice(values.shape[1] // 10, None)
    bits = np.array([model.bits(row)[settled].mean() for row in values])
    paid = mean_of(bits, sampler.controls(sizes[:, settled]))
    if hidden is None:
        bound = sampler.lower_bound(below, effort)
        lowest = bound.value - bound.margin
    else:
        lowest = birch_bounds(hidden).lower
    lowest = max(min(lowest, paid.value - paid.margin), 0.0)
    highest = paid.value + paid.margin
    return Estimate(paid.value, lowest, highest, "node-count", CONFIDENCE, seed=effort.seed)


def node_count_hmm(
    chain: Definition,
    what: Property,
    hidden: HiddenChain | None,
    emissions: str | None,
    effort: Effort,
) -> NodeCountHMM:
    """The HMM with emissions of this kind; by default exact if the graphs are listed."""
    size_law = size_chain(chain)
    emissions = emissions or ("counted" if hidden is None else "exact")
    if emissions not in EMISSIONS:
        raise InputError(f"emissions are one of {', '.join(EMISSIONS)}, not {emissions!r}")
    if emissions in ("counted", "baum-welch"):
        seed = split_seed(effort.seed, 1)[0]
        sizes, values = _sequences(Sampler(Runs.of(chain), what), hidden, seed, effort)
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
    sampler: Sampler, hidden: HiddenChain | None, seed: int, effort: Effort
) -> tuple[Ints, NDArray[Any]]:
    if hidden is None:
        return sampler.sequences(seed, effort)
    generator = np.random.default_rng(seed)
    paths = np.array([hidden.walk(_WALK_LENGTH, generator) for _ in range(_WALKS)])
    return hidden.graphs.sizes[paths], hidden.alphabet.values[hidden.symbols[paths]]
