"""A chain's stationary laws. With a rate, they are shares of time unless asked for by step.

Definition 2.2, condition by condition.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import networkx as nx

from nechain.models.chain import laws
from nechain.models.chain.definition import Definition
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_NODE, SAME
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError, ModelError
from nechain.theory import continuous_time
from nechain.theory.enumeration.labelled_graphs import listing
from nechain.theory.numerics import sum_by
from nechain.theory.stationary import erdos_renyi
from nechain.theory.stationary.ergodicity import erdos_renyi_q, known_sizes, size_chain
from nechain.theory.stationary.sizes import SizeChain
lazy from nechain.theory.enumeration.graph_law import GraphLaw


def check_per(per: str) -> None:
    """Refuse anything but "step" and "time"."""
    if per not in ("step", "time"):
        raise InputError(f'per is "step" or "time", not {per!r}')


def timed_sizes(chain: Definition, per: str = "time") -> SizeChain:
    """The chain of sizes, as rates of growing and shrinking if it runs in continuous time."""
    check_per(per)
    sizes = size_chain(chain)
    if per == "step":
        return sizes
    return continuous_time.flows(sizes, chain.rate_at(np.arange(1, len(sizes.add) + 1)))


def log_size_distribution(chain: Definition, per: str) -> Floats:
    """Theorem 6.3, or a sum over graphs if the schedule looks at them."""
    if known_sizes(chain) or not chain.calls_python:
        return timed_sizes(chain, per).log_distribution()
    law = graph_law(chain, per)
    with np.errstate(divide="ignore"):
        return np.log(sum_by(law.graphs.sizes - 1, law.probabilities))


def relaxation_time(chain: Definition) -> float:
    """In steps, or in units of time for a chain with a rate."""
    sizes = timed_sizes(chain)
    if chain.rate is None or len(sizes.add) == 1:
        return size_chain(chain).relaxation_time()
    gap = sizes.spectral_gap()
    return 1 / gap if gap > 0 else np.inf


def sizes_at(chain: Definition, time: float, start: int) -> Floats:
    """The law of the size at a time."""
    if chain.rate is None:
        raise ModelError("the law at a time needs a chain with a rate")
    return continuous_time.sizes_at(timed_sizes(chain), time, start)


def same_chances(chain: Definition) -> Floats:
    """s by size."""
    if chain.has_edge_steps:
        raise ModelError("with edge steps, the chance of no change depends on more than the size")
    return size_chain(chain).stay


def graph_law(chain: Definition, per: str) -> GraphLaw:
    """The law over all labelled graphs."""

    check_per(per)
    space = listing(chain).space
    weights = space.stationary / (chain.rate_at(space.graphs.sizes) if per == "time" else 1.0)
    return GraphLaw(space.graphs, weights / weights.sum(), space.transitions)


def graph_log2_probability(chain: Definition, graph: nx.Graph[Any], per: str) -> float:
    """Equation 6.11, or a look-up in the law over all graphs."""
    if graph.is_directed() != chain.directed or graph.is_multigraph():
        raise InputError("the graph must be simple, and directed only if the chain is")
    if not len(graph) or any(graph.has_edge(node, node) for node in graph):
        return -np.inf
    if (q := erdos_renyi_q(chain)) is not None:
        sizes = timed_sizes(chain, per)
        return erdos_renyi.graph_log2_probability(sizes, q, len(graph), graph.number_of_edges())
    law = graph_law(chain, per)
    chance = law.probabilities[law.number(graph)] if len(graph) <= law.graphs.sizes[-1] else 0.0
    return float(np.log2(chance)) if chance > 0 else -np.inf


def broken_conditions(chain: Definition) -> dict[str, str]:
    """By name, each condition that the chain breaks, and how."""
    schedule, n_max = chain.schedule, chain.n_max
    if isinstance(schedule, Schedule):
        sizes, chances = np.arange(1, len(schedule.table) + 1), schedule.table
    else:
        listed = listing(chain)
        sizes, chances = listed.graphs.sizes, listed.step_chances
        n_max = int(sizes[-1])
    broken = dict(_of_schedule(sizes, chances, n_max))
    for attachment in (chain.attachment, chain.incoming)[: 1 + chain.directed]:
        if n_max != 1 and (gap := _missing_links(attachment, n_max)):
            broken["every neighbour set"] = gap
    if not chain.is_markov:
        broken["no memory"] = "a law looks at ages, or brings back nodes that have left"
    return broken


def _of_schedule(sizes: Ints, chances: Floats, n_max: int | None) -> Iterator[tuple[str, str]]:
    if n_max is None:
        yield "largest size", "the schedule is unbounded"
    faults = {
        "can add": ((chances[:, ADD_NODE] == 0) & (sizes != n_max), "add is 0"),
        "can remove": ((chances[:, REMOVE_NODE] == 0) & (sizes > 1), "remove is 0"),
        "last node stays": ((chances[:, REMOVE_NODE] > 0) & (sizes == 1), "remove is not 0"),
        "can stay": (chances[:, SAME] == 0, "same is 0"),
        "node steps only": (chances[:, ADD_EDGE:].any(axis=1), "an edge can come or go alone"),
    }
    for name, (is_faulty, fault) in faults.items():
        for size in sizes[is_faulty][:1]:
            yield name, f"{fault} at size {size}"


def _missing_links(attachment: laws.Attachment | None, n_max: int | None) -> str | None:
    """Why some set of neighbours is impossible, if one is."""
    match attachment:
        case None:
            return "a new node never receives a link"
        case laws.BarabasiAlbert(links) | laws.Attach(laws.Fixed(links)):
            return f"the number of a new node's links is fixed at {links}"
        case laws.Attach(laws.Counts(weights)):
            # Counts are cut to the number of nodes, so the last one gathers all above it.
            most = len(weights) if n_max is None else min(n_max - 1, len(weights))
            for count, weight in enumerate([*weights[:most], sum(weights[most:])]):
                if weight == 0:
                    return f"a new node never makes {count} links"
    match attachment:
        case laws.Attach(to=laws.Preferential(exponent, 0)) if exponent > 0 and n_max not in (2, 3):
            return "a node without edges is passed over while others have some"
    return None
