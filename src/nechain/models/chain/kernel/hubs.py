"""The weight of the nodes that a hub may still join, without a scan of its partners.

Each of the busiest sources owns one of the index's groups, whose members are its partners. A group
has two kinds of sum:

- Running totals of its members' weights. They are adjusted at every change, so their rounding is
  not portable, and only scoring may use them.
- Masked sums: the upper levels of the sum trees as they would be with the hub and its partners
  hidden. They are recomputed on demand, in the trees' own order, so the coder gets the very same
  probabilities as from hiding each partner. Their lowest level is the block, so that all the groups
  together take only twice the memory of the trees.
"""

from nechain.engine.channel import Channel
from nechain.engine.jit import inline, routine
from nechain.models.chain.kernel import birth_order, choice
from nechain.models.chain.kernel.birth_order import BLOCK_LEVELS, BirthIndex
from nechain.models.chain.kernel.neighbours import list_excluded
from nechain.models.chain.kernel.network import Network
from nechain.support.arrays import Record

# With fewer partners, a scan is as quick.
LEAST_PARTNERS = 128
_BLOCK = 1 << BLOCK_LEVELS
# Summing a block afresh takes about as long as hiding so many partners.
_PARTNERS_PER_BLOCK = 2


@inline
def is_hub(settings: Record, network: Network, source: int) -> bool:
    """Whether a source has too many partners to set them aside one by one."""
    return not settings.multigraph and bool(network.nodes[source].partners >= LEAST_PARTNERS)


@routine
def group_of(settings: Record, network: Network, hub: int, most_churn: float) -> int:
    """The group of a hub's partners, or -1 if busier hubs own them all.

    It is summed afresh if its sums have changed by more than `most_churn`, in blended weight.
    """
    nodes, index, groups = network.nodes, network.node_index, network.groups
    group = nodes[hub].group - 1
    if group >= 0:
        if choice.blended(network.chooser.blend, index.group_churn, group) <= most_churn:
            return int(group)
    elif index.totals.groups < birth_order.MOST_GROUPS:
        group = index.totals.groups
        index.totals.groups += 1
    else:
        group = 0
        for other in range(birth_order.MOST_GROUPS):
            if nodes[groups[other].owner].partners < nodes[groups[group].owner].partners:
                group = other
        # The margin keeps two hubs from taking a group back and forth.
        if 2 * nodes[groups[group].owner].partners > nodes[hub].partners:
            return -1
        nodes[groups[group].owner].group = 0
        for partner in network.links[1 : list_excluded(settings, network, groups[group].owner)]:
            birth_order.regroup(index, partner, group, -1)
    if nodes[hub].group == 0:
        groups[group].owner, nodes[hub].group = hub, group + 1
        groups[group].scanned, groups[group].updated_at = 0, -len(index.fresh)
        for node in range(len(index.fresh)):
            index.fresh[node] &= ~(1 << group)
    for column in range(len(index.trees)):
        index.group_weights[column, group] = index.group_churn[column, group] = 0.0
    for partner in network.links[1 : list_excluded(settings, network, hub)]:
        birth_order.regroup(index, partner, group, 1)
    return int(group)


@routine
def update_masked_sums(network: Network, group: int) -> bool:
    """Bring a group's masked sums up to date, unless a scan is quicker. Its hub must be hidden.

    A hub that seldom acts has many changes to catch up on. So it scans until its scans have cost as
    much as catching up would (the ski-rental rule).
    """
    index, entry, sums = network.node_index, network.groups[group], network.masked_sums[group]
    fresh, bit, blocks = index.fresh, 1 << group, len(index.fresh) >> 1
    entry.scanned += network.nodes[entry.owner].partners
    if entry.scanned < _PARTNERS_PER_BLOCK * min(index.totals.changes - entry.updated_at, blocks):
        return False
    entry.scanned, entry.updated_at = 0, index.totals.changes
    node = 1
    while not fresh[1] & bit:
        if node < blocks and not fresh[2 * node] & fresh[2 * node + 1] & bit:
            node = 2 * node + (fresh[2 * node] & bit > 0)
            continue
        if node >= blocks:
            _sum_block(network, group, node - blocks)
        else:
            for column in range(len(sums)):
                sums[column, node] = sums[column, 2 * node] + sums[column, 2 * node + 1]
        fresh[node] |= bit
        node >>= 1
    return True


@routine
def open_leaf(channel: Channel, network: Network, group: int, observed: int) -> int:
    """Code one leaf outside a group whose masked sums are up to date. Call `reveal` afterwards."""
    index, chooser, top = network.node_index, network.chooser, network.masked_sums[group]
    capacity, bound = len(index.items), choice.past_all(index.trees)
    _hide_members(network, group, bound >> BLOCK_LEVELS)
    choice.start_bisection(chooser, index.trees, top, bound)
    _hide_members(
        network, group, choice.bisect(channel, chooser, top, capacity, bound, 1, observed)
    )
    return choice.bisect(channel, chooser, index.trees, capacity, bound, 1, observed)


@inline
def _members(index: BirthIndex, group: int, block: int) -> int:
    """A bit for each of a block's leaves that is in the group and is not hidden."""
    members, first = 0, block * _BLOCK
    for offset in range(_BLOCK):
        if index.trees[0, len(index.items) + first + offset] > 0.0:
            members |= int(index.memberships[index.items[first + offset]] >> group & 1) << offset
    return members


@routine
def _hide_members(network: Network, group: int, block: int) -> None:
    members = _members(network.node_index, group, block)
    for offset in range(_BLOCK):
        if members >> offset & 1:
            choice.hide(network.chooser, network.node_index.trees, block * _BLOCK + offset)


@inline
def _sum_block(network: Network, group: int, block: int) -> None:
    index, subtree = network.node_index, network.chooser.scratch[0]
    members, node = _members(index, group, block), (len(index.fresh) >> 1) + block
    for column in range(len(index.trees)):
        for offset in range(_BLOCK):
            weight = index.trees[column, node * _BLOCK + offset]
            subtree[_BLOCK + offset] = 0.0 if members >> offset & 1 else weight
        for branch in range(_BLOCK - 1, 0, -1):
            subtree[branch] = subtree[2 * branch] + subtree[2 * branch + 1]
        network.masked_sums[group, column, node] = subtree[1]
