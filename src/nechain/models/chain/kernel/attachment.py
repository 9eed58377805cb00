"""Whom a new node links to. Each law decides a set, which it leaves in `chosen`."""

import math

from nechain.engine.channel import SCORE, Channel, observes
from nechain.engine.decisions import cost, flag, one_of
from nechain.engine.jit import inline, routine
from nechain.engine.subsets import bernoulli_subset, sort_front, uniform_subset
from nechain.engine.sum_tree import weight_of
from nechain.models.chain.kernel import choice
from nechain.models.chain.kernel.neighbours import list_neighbours
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.state import (
    INDEPENDENT,
    NO_LINKS,
    SEQUENTIAL,
    UNIFORM_SET,
    NodeSet,
    Rules,
)
from nechain.support.arrays import Codes, Floats, Record


@inline
def choose_links(
    channel: Channel,
    rules: Rules,
    side: int,
    node_set: NodeSet,
    network: Network | None,
    urn: Codes | None,
    chosen: Codes,
    count: int,
) -> int:
    """The members that a new node sends links to, or receives them from. Returns how many."""
    role, size = rules.roles[side], node_set.totals.present
    if role.attachment == INDEPENDENT:
        return bernoulli_subset(
            channel, role, node_set.members, node_set.places, size, chosen, count
        )
    if role.attachment == NO_LINKS or role.attachment == SEQUENTIAL:
        due = min(role.links, size)
        if observes(channel) and count != due:
            refuse(channel)
            return count
        count = due
    else:
        count = _link_count(channel, rules.stops[side], size, count)
    if count == size:
        for place in range(0 if channel.state.mode == SCORE else size):
            chosen[place] = node_set.members[place]
    elif role.attachment == UNIFORM_SET:
        uniform_subset(channel, node_set.members, node_set.places, size, chosen, count)
    elif count > 0:
        if urn is not None:
            _draw_from_urn(channel, urn, node_set.totals.urn, chosen, count)
        if network is not None:
            if role.attachment == SEQUENTIAL:
                _one_by_one(channel, network, role, chosen, count)
            else:
                _weighted_set(channel, network, role, rules.shares[side], chosen, count)
    return count


@inline
def refuse(channel: Channel) -> None:
    """Record that the observed transition cannot happen under this chain."""
    channel.state.bits = math.inf
    channel.state.failed = True


@routine
def _link_count(channel: Channel, stops: Floats, size: int, observed: int) -> int:
    count = 0
    while count < size:
        if flag(channel, stops[min(count, len(stops) - 1)], count == observed):
            break
        count += 1
    return count


@routine
def _weighted_set(
    channel: Channel, network: Network, role: Record, shares: Floats, chosen: Codes, count: int
) -> None:
    index, chooser = network.node_index, network.chooser
    if observes(channel):
        for link in range(count):
            chosen[link] = index.leaf_of[chosen[link]]
        sort_front(chosen, count)
    choice.use_mixture(chooser, index.trees, shares, role.closure_share)
    bound = choice.past_all(index.trees)
    for left in range(count, 0, -1):
        observed = chosen[left - 1]
        bound = choice.newest_leaf(channel, chooser, index.trees, bound, left, observed)
        slot = chosen[left - 1] = index.items[bound]
        if role.closure_share > 0.0 and left > 1:
            list_neighbours(network, slot, role.closure_follows_direction, bound, -1)


@routine
def _one_by_one(
    channel: Channel, network: Network, role: Record, chosen: Codes, count: int
) -> None:
    """Draws in proportion to weight, each among the nodes not yet drawn."""
    index, chooser, state = network.node_index, network.chooser, channel.state
    if state.mode == SCORE and count <= choice.MOST_SUMMED_LINKS:
        tree = index.trees[role.column]
        bits = cost(_probability_in_any_order(chooser.scratch, tree, index.leaf_of, chosen, count))
        state.bits += bits
        state.expected += bits
        return
    choice.use_column(chooser, index.trees, role.column)
    for link in range(count):
        observed = index.leaf_of[chosen[link]] if observes(channel) else 0
        leaf = choice.one_leaf(channel, chooser, index.trees, observed)
        chosen[link] = index.items[leaf]
        choice.hide(chooser, index.trees, leaf)
    choice.reveal(chooser, index.trees)


@inline
def _probability_in_any_order(
    scratch: Floats, tree: Floats, leaf_of: Codes, chosen: Codes, count: int
) -> float:
    """Sum over the orders of the draws, by dynamic programming over their subsets."""
    probabilities, weights = scratch[0], scratch[1]
    probabilities[0], weights[0] = 1.0, 0.0
    for subset in range(1, 1 << count):
        probabilities[subset] = 0.0
        for last in range(count):
            if subset >> last & 1:
                rest, weight = subset ^ (1 << last), weight_of(tree, leaf_of[chosen[last]])
                weights[subset] = weights[rest] + weight
                probabilities[subset] += probabilities[rest] * weight / (tree[1] - weights[rest])
    return float(probabilities[(1 << count) - 1])


@inline
def _draw_from_urn(channel: Channel, urn: Codes, filled: int, chosen: Codes, count: int) -> None:
    """The quick form of `_one_by_one` for pure growth: a node is in the urn once for each edge."""
    # Drawing all before checking any lets the reads from memory overlap.
    for link in range(count):
        chosen[link] = urn[one_of(channel, filled, link)]
    for link in range(1, count):
        earlier = 0
        while earlier < link:
            if chosen[earlier] == chosen[link]:
                chosen[link], earlier = urn[one_of(channel, filled, link)], 0
            else:
                earlier += 1
