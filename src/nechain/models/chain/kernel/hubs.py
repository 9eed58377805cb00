"""The weight of a hub's partners, kept up to date so that scoring its new edge needs no scan.

Each of the busiest sources owns one of the seating's groups, whose members are its partners. The
sums are adjusted, not recomputed, so they are not portable and only scoring may use them.
"""

from nechain.engine.jit import inline, routine
from nechain.models.chain.kernel import choice
from nechain.models.chain.kernel import seating as seats
from nechain.models.chain.kernel.neighbours import list_excluded
from nechain.models.chain.kernel.network import Network
from nechain.support.arrays import Record

# With fewer partners, a scan is as quick.
LEAST_PARTNERS = 128


@inline
def is_hub(settings: Record, network: Network, source: int) -> bool:
    """Whether a source has too many partners to set them aside one by one."""
    return not settings.multigraph and bool(network.nodes[source].partners >= LEAST_PARTNERS)


@routine
def group_of(settings: Record, network: Network, hub: int, most_churn: float) -> int:
    """The group of a hub's partners, or -1 if busier hubs own them all.

    It is summed afresh if its sums have changed by more than `most_churn`, in blended weight.
    """
    nodes, seating, owners = network.nodes, network.seating, network.group_owners
    group = nodes[hub].group - 1
    if group >= 0:
        if choice.blended(network.picker.blend, seating.group_churn, group) <= most_churn:
            return int(group)
    elif seating.totals.groups < seats.MOST_GROUPS:
        group = seating.totals.groups
        seating.totals.groups += 1
    else:
        group = 0
        for other in range(seats.MOST_GROUPS):
            if nodes[owners[other]].partners < nodes[owners[group]].partners:
                group = other
        # The margin keeps two hubs from taking a group back and forth.
        if 2 * nodes[owners[group]].partners > nodes[hub].partners:
            return -1
        nodes[owners[group]].group = 0
        for partner in network.links[1 : list_excluded(settings, network, owners[group])]:
            seats.regroup(seating, partner, group, -1)
    owners[group], nodes[hub].group = hub, group + 1
    for column in range(len(seating.trees)):
        seating.group_weights[column, group] = seating.group_churn[column, group] = 0.0
    for partner in network.links[1 : list_excluded(settings, network, hub)]:
        seats.regroup(seating, partner, group, 1)
    return int(group)
