"""A chain's stationary distributions. With a rate they are shares of time, or else of steps."""

from typing import Any

import numpy as np
lazy import networkx as nx

from nechain.models.chain.definition import ChainDefinition
from nechain.support.arrays import Floats
from nechain.support.errors import InputError, ModelError
from nechain.theory import continuous_time
from nechain.theory.enumeration.labelled_graphs import enumerate_chain
from nechain.theory.numerics import sum_by
from nechain.theory.stationary import erdos_renyi
from nechain.theory.stationary.ergodicity import erdos_renyi_q, known_sizes, size_chain
from nechain.theory.stationary.sizes import SizeChain
lazy from nechain.theory.enumeration.graph_law import GraphLaw


def check_per(per: str) -> None:
    """Refuse anything but "step" and "time"."""
    if per not in ("step", "time"):
        raise InputError(f'per is "step" or "time", not {per!r}')


def timed_sizes(chain: ChainDefinition, per: str = "time") -> SizeChain:
    """The chain of sizes, as rates of growing and shrinking if it runs in continuous time."""
    check_per(per)
    sizes = size_chain(chain)
    if per == "step":
        return sizes
    return continuous_time.flows(sizes, chain.rate_at(np.arange(1, len(sizes.add) + 1)))


def log_size_distribution(chain: ChainDefinition, per: str) -> Floats:
    """Theorem 6.3, or a sum over graphs if the schedule looks at them."""
    if known_sizes(chain) or not chain.calls_python:
        return timed_sizes(chain, per).log_distribution()
    law = graph_law(chain, per)
    with np.errstate(divide="ignore"):
        return np.log(sum_by(law.graphs.sizes - 1, law.probabilities))


def relaxation_time(chain: ChainDefinition) -> float:
    """In steps, or in units of time for a chain with a rate."""
    sizes = timed_sizes(chain)
    if chain.rate is None or len(sizes.add) == 1:
        return size_chain(chain).relaxation_time()
    gap = sizes.spectral_gap()
    return 1 / gap if gap > 0 else np.inf


def sizes_at(chain: ChainDefinition, time: float, start: int) -> Floats:
    """The law of the size at a time."""
    if chain.rate is None:
        raise ModelError("the law at a time needs a chain with a rate")
    return continuous_time.sizes_at(timed_sizes(chain), time, start)


def same_probabilities(chain: ChainDefinition) -> Floats:
    """The probability s of a "same" step, by size."""
    if chain.has_edge_steps:
        raise ModelError(
            "with edge steps, the probability of no change depends on more than the size"
        )
    return size_chain(chain).stay


def graph_law(chain: ChainDefinition, per: str) -> GraphLaw:
    """The law over all labelled graphs."""
    check_per(per)
    space = enumerate_chain(chain).space
    weights = space.stationary / (chain.rate_at(space.graphs.sizes) if per == "time" else 1.0)
    return GraphLaw(space.graphs, weights / weights.sum(), space.transitions)


def graph_log2_probability(chain: ChainDefinition, graph: nx.Graph[Any], per: str) -> float:
    """Equation 6.11, or a look-up in the law over all graphs."""
    if graph.is_directed() != chain.directed or graph.is_multigraph():
        raise InputError("the graph must be simple, and directed only if the chain is")
    if not len(graph) or any(graph.has_edge(node, node) for node in graph):
        return -np.inf
    if (q := erdos_renyi_q(chain)) is not None:
        sizes = timed_sizes(chain, per)
        return erdos_renyi.graph_log2_probability(sizes, q, len(graph), graph.number_of_edges())
    law = graph_law(chain, per)
    probability = (
        law.probabilities[law.number(graph)] if len(graph) <= law.graphs.sizes[-1] else 0.0
    )
    return float(np.log2(probability)) if probability > 0 else -np.inf
