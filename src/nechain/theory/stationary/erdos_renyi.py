"""Closed forms for the Erdős-Rényi chain (section 6)."""

from math import log, log1p, log2
from typing import NamedTuple

import numpy as np

from nechain.support.arrays import Floats
from nechain.support.errors import TooLargeError
from nechain.theory.numerics import entropy_terms, information_content
from nechain.theory.stationary.sizes import SizeChain

# A term of the relabelling sum below this many bits cannot show in a double.
_NEGLIGIBLE = 1e-22
_MOST_TERMS = 1.5e9


class Martingale(NamedTuple):
    """A history's bits, less their mean, plus the change in `potential`, is a martingale.

    Both arrays are by size; a step from a size adds its `variance`.
    """

    potential: Floats
    variance: Floats


def graph_log2_probability(sizes: SizeChain, q: float, nodes: int, edges: int) -> float:
    """The stationary probability of one labelled graph (equations 6.11 and 6.12), as log2."""
    if not 1 <= nodes <= len(sizes.add):
        return -np.inf
    gaps = nodes * (nodes - 1) // 2 - edges
    return float(sizes.log_distribution()[nodes - 1] + edges * log(q) + gaps * log1p(-q)) / log(2)


def event_rate_parts(sizes: SizeChain, q: float) -> dict[str, float]:
    """The three sums of equation 6.15: the kind of step, a newcomer's links, and who leaves."""
    law, nodes = sizes.distribution(), _node_counts(sizes)
    return {
        "step": float(law @ sizes.step_entropies()),
        "links": float(law @ (sizes.add * nodes)) * _link_entropy(q),
        "removal": float(law @ (sizes.remove * np.log2(nodes))),
    }


def relabelling_saving(sizes: SizeChain, q: float) -> float:
    """How far the rate of the relabelled graphs lies below the rate of the events.

    Deleting node i and deleting node j > i leave the same graph exactly when every other node
    links to all or none of the window i..j, and links inside it depend only on distance. If three
    deletions agree, their whole window is a clique or has no edge. So deletions fall into runs of
    twins, and lone pairs; a class of K saves K log2 K / n bits, and its mean is a sum over the
    lengths of windows.
    """
    weights, nodes = sizes.distribution() * sizes.remove, _node_counts(sizes)
    nodes, weights = nodes[weights > _NEGLIGIBLE], weights[weights > _NEGLIGIBLE]
    rare = min(q, 1 - q)
    if np.minimum(nodes, 100 / (rare * nodes)).sum() > _MOST_TERMS:
        raise TooLargeError(
            f"the closed form for q = {q:g} over {len(nodes):,} sizes has too many terms; "
            'use method="simulation"'
        )
    saving, by_distance, length = 0.0, 1.0, 2
    while len(nodes):
        outside = np.exp((nodes - length) * _log_unanimous(length, rare))
        windows = weights * (nodes - length + 1) / nodes * outside
        twins = np.exp(_log_unanimous(length * (length - 1) // 2, rare))
        saving += windows.sum() * (twins * _run_increment(length) + 2 * (by_distance - twins))
        going = (nodes > length) & (windows * by_distance > _NEGLIGIBLE)
        nodes, weights = nodes[going], weights[going]
        by_distance *= np.exp(_log_unanimous(length, rare))
        length += 1
    return float(saving)


def information_martingale(sizes: SizeChain, q: float) -> Martingale:
    """What makes the information of the events asymptotically normal (Gordin's decomposition)."""
    nodes = _node_counts(sizes)
    probabilities = np.array([sizes.add, sizes.remove, sizes.stay])
    bits = information_content(probabilities) + np.array(
        [nodes * _link_entropy(q), np.log2(nodes), 0 * nodes]
    )
    rises = sizes.potential_steps((probabilities * bits).sum(axis=0))
    with np.errstate(over="ignore", invalid="ignore"):
        gains = bits + np.array([np.r_[rises, 0.0], np.r_[0.0, -rises], 0 * nodes])
        between_kinds = (probabilities * (gains - (probabilities * gains).sum(axis=0)) ** 2).sum(
            axis=0
        )
    of_one_link = q * (1 - q) * float(information_content(q) - information_content(1 - q)) ** 2
    return Martingale(np.r_[0.0, np.cumsum(rises)], between_kinds + sizes.add * nodes * of_one_link)


def _node_counts(sizes: SizeChain) -> Floats:
    return np.arange(1.0, len(sizes.add) + 1)


def _link_entropy(q: float) -> float:
    return float(entropy_terms([q, 1 - q]).sum())


def _log_unanimous(pairs: int, q: float) -> float:
    """The log of the probability that so many pairs are all linked, or all not."""
    return float(np.logaddexp(pairs * log(q), pairs * np.log1p(-q)))


def _run_increment(length: int) -> float:
    """The second difference of K log2 K. Summed over the windows inside a run, it gives that."""
    before, middle, after = (k * log2(max(k, 1)) for k in range(length - 2, length + 1))
    return after - 2 * middle + before
