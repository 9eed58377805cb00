"""The conditions of Definition 2.2, which make a chain ergodic, checked one by one."""

from collections.abc import Iterator

import numpy as np

from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_NODE, SAME
from nechain.support.arrays import Floats, Ints
from nechain.theory.enumeration.labelled_graphs import enumerate_chain


def broken_conditions(chain: ChainDefinition) -> dict[str, str]:
    """By name, each condition that the chain breaks, and how."""
    schedule, n_max = chain.schedule, chain.n_max
    if isinstance(schedule, Schedule):
        sizes, probabilities = np.arange(1, len(schedule.table) + 1), schedule.table
    else:
        enumerated = enumerate_chain(chain)
        sizes, probabilities = enumerated.graphs.sizes, enumerated.step_probabilities
        n_max = int(sizes[-1])
    broken = dict(_of_schedule(sizes, probabilities, n_max))
    for attachment in (chain.attachment, chain.incoming)[: 1 + chain.directed]:
        if n_max != 1 and (gap := _missing_links(attachment, n_max)):
            broken["every neighbour set"] = gap
    if not chain.is_markov:
        broken["no memory"] = "a law looks at ages, or brings back nodes that have left"
    return broken


def _of_schedule(
    sizes: Ints, probabilities: Floats, n_max: int | None
) -> Iterator[tuple[str, str]]:
    if n_max is None:
        yield "largest size", "the schedule is unbounded"
    faults = {
        "can add": ((probabilities[:, ADD_NODE] == 0) & (sizes != n_max), "add is 0"),
        "can remove": ((probabilities[:, REMOVE_NODE] == 0) & (sizes > 1), "remove is 0"),
        "last node stays": ((probabilities[:, REMOVE_NODE] > 0) & (sizes == 1), "remove is not 0"),
        "can stay": (probabilities[:, SAME] == 0, "same is 0"),
        "node steps only": (
            probabilities[:, ADD_EDGE:].any(axis=1),
            "an edge can come or go alone",
        ),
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
        case laws.Attach(laws.Counts(weights, tail)):
            # Counts are cut to the number of nodes, so the last one gathers all above it.
            most = len(weights) if n_max is None else min(n_max - 1, len(weights))
            for count, weight in enumerate([*weights[:most], sum(weights[most:]) + tail]):
                if weight == 0:
                    return f"a new node never makes {count} links"
    match attachment:
        case laws.Attach(to=laws.Preferential(exponent, 0)) if exponent > 0 and n_max not in (2, 3):
            return "a node without edges is passed over while others have some"
    return None
