"""The two node steps. Each may decide its transition through the channel, make it, or both."""

import numpy as np

from nechain.engine.channel import WRITE, Channel, observes
from nechain.engine.decisions import flag, one_of
from nechain.engine.jit import inline
from nechain.models.chain.kernel import choice
from nechain.models.chain.kernel import network as networks
from nechain.models.chain.kernel.attachment import choose_links
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.state import INWARD, LEAVER, UNIFORMLY, NodeSet, Rules
from nechain.support.arrays import Codes


@inline
def choose_newcomer(
    channel: Channel, rules: Rules, node_set: NodeSet, decides: bool, makes: bool, code: int
) -> int:
    """The code of a new node, or of one that comes back."""
    totals, given = node_set.totals, observes(channel)
    if totals.keeps_departed and totals.departed > 0:
        place = node_set.departed_places[code] - 1 if given else 0
        returns = place >= 0
        if decides:
            returns = flag(channel, rules.settings.returning, returns)
            if returns:
                place = one_of(channel, totals.departed, place)
        if returns:
            code = node_set.departed[place]
            if makes:
                totals.departed -= 1
                last = node_set.departed[place] = node_set.departed[totals.departed]
                if given:
                    node_set.departed_places[last], node_set.departed_places[code] = place + 1, 0
            return int(code)
    if not given:
        code = totals.next_code
        totals.next_code += makes
    return code


@inline
def add_node(
    channel: Channel,
    rules: Rules,
    node_set: NodeSet,
    network: Network | None,
    urn: Codes | None,
    decides: bool,
    makes: bool,
    code: int,
    links: Codes,
    count: int,
) -> int:
    """Decide a new node's links and bring it in. Returns how many links it has."""
    totals, given, chosen, sent = node_set.totals, observes(channel), links, count
    if given and rules.settings.directed:
        while sent > 0 and links[sent - 1] < 0:
            sent -= 1
    if network is not None:
        chosen = network.links
        for link in range(count):
            chosen[link] = network.slot_of[links[link] if link < sent else ~links[link]]
    elif channel.state.mode == WRITE:
        chosen = node_set.links
        for link in range(count):
            chosen[link] = links[link] if link < sent else ~links[link]
    if decides:
        observed, received, count = sent, count - sent, 0
        for side in range(1 + rules.settings.directed):
            if side == INWARD:
                sent, observed = count, received
            count += choose_links(
                channel, rules, side, node_set, network, urn, chosen[count:], observed
            )
        sent = sent if rules.settings.directed else count
    if not given:
        if network is not None:
            for link in range(count):
                links[link] = network.nodes[chosen[link]].code
        for link in range(sent, count):
            links[link] = ~links[link]
    if not makes:
        return count
    member = code
    if network is not None:
        member = node_set.members[totals.present]
        node_set.places[member] = totals.present
        if given:
            network.slot_of[code] = member
        networks.add_node(network, member, code, totals.clock)
        for link in range(count):
            other = chosen[link]
            source, target = (member, other) if link < sent else (other, member)
            networks.add_edge(network, source, target, totals.clock)
    elif given and not totals.only_scores:
        node_set.places[np.uint64(code)] = totals.present
    if urn is not None:
        for link in range(count):
            urn[totals.urn], urn[totals.urn + 1] = (
                code,
                links[link] if link < sent else ~links[link],
            )
            totals.urn += 2
    node_set.members[np.uint64(totals.present)] = member
    totals.present += 1
    return count


@inline
def remove_node(
    channel: Channel,
    rules: Rules,
    node_set: NodeSet,
    network: Network | None,
    decides: bool,
    makes: bool,
    code: int,
) -> int:
    """Decide which node leaves and take it out. Returns its code."""
    totals, given, member = node_set.totals, observes(channel), code
    knows_place = given and not totals.only_scores
    if network is not None:
        member, knows_place = network.slot_of[code] if given else 0, given
    place = node_set.places[np.uint64(member)] if knows_place else 0
    if decides and rules.roles[LEAVER].chosen_by == UNIFORMLY:
        place = one_of(channel, totals.present, place)
    elif network is not None and decides:
        index, chooser = network.node_index, network.chooser
        choice.use_mixture(chooser, index.trees, rules.shares[LEAVER], 0.0)
        leaf = choice.one_leaf(channel, chooser, index.trees, index.leaf_of[member])
        place = node_set.places[index.items[leaf]]
    if not given:
        code = member = node_set.members[np.uint64(place)]
    if network is not None:
        code = network.nodes[member].code
    if not makes:
        return int(code)
    totals.present -= 1
    last = node_set.members[np.uint64(place)] = node_set.members[np.uint64(totals.present)]
    if network is not None:
        node_set.members[totals.present], node_set.places[last] = member, place
        networks.remove_node(network, member)
    elif given and not totals.only_scores:
        node_set.places[np.uint64(last)] = place
    if totals.keeps_departed:
        node_set.departed[totals.departed] = code
        totals.departed += 1
        if given:
            node_set.departed_places[code] = totals.departed
    return int(code)
