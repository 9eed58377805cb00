"""The two node steps. Each may decide its move through the channel, make it, or both."""

import numpy as np

from nechain.engine.channel import WRITE, Channel, observes
from nechain.engine.decisions import flag, one_of
from nechain.engine.jit import inline
from nechain.models.chain.kernel import choice
from nechain.models.chain.kernel import network as networks
from nechain.models.chain.kernel.attachment import choose_links
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.state import BY_NOTHING, INWARD, LEAVER, Roster, Rules
from nechain.support.arrays import Codes


@inline
def choose_newcomer(
    channel: Channel, rules: Rules, roster: Roster, decides: bool, makes: bool, code: int
) -> int:
    """The code of a new node, or of one that comes back."""
    totals, given = roster.totals, observes(channel)
    if totals.keeps_departed and totals.departed > 0:
        place = roster.departed_places[code] - 1 if given else 0
        returns = place >= 0
        if decides:
            returns = flag(channel, rules.settings.returning, returns)
            if returns:
                place = one_of(channel, totals.departed, place)
        if returns:
            code = roster.departed[place]
            if makes:
                totals.departed -= 1
                last = roster.departed[place] = roster.departed[totals.departed]
                if given:
                    roster.departed_places[last], roster.departed_places[code] = place + 1, 0
            return int(code)
    if not given:
        code = totals.next_code
        totals.next_code += makes
    return code


@inline
def add_node(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network | None,
    urn: Codes | None,
    decides: bool,
    makes: bool,
    code: int,
    links: Codes,
    count: int,
) -> int:
    """Decide a new node's links and bring it in. Returns how many links it has."""
    totals, given, chosen, sent = roster.totals, observes(channel), links, count
    if given and rules.settings.directed:
        while sent > 0 and links[sent - 1] < 0:
            sent -= 1
    if network is not None:
        chosen = network.links
        for link in range(count):
            chosen[link] = network.slot_of[links[link] if link < sent else ~links[link]]
    elif channel.state.mode == WRITE:
        chosen = roster.links
        for link in range(count):
            chosen[link] = links[link] if link < sent else ~links[link]
    if decides:
        observed, received, count = sent, count - sent, 0
        for side in range(1 + rules.settings.directed):
            if side == INWARD:
                sent, observed = count, received
            count += choose_links(
                channel, rules, side, roster, network, urn, chosen[count:], observed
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
        member = roster.members[totals.present]
        roster.places[member] = totals.present
        if given:
            network.slot_of[code] = member
        networks.add_node(network, member, code, totals.clock)
        for link in range(count):
            other = chosen[link]
            source, target = (member, other) if link < sent else (other, member)
            networks.add_edge(network, source, target, totals.clock)
    elif given and not totals.only_scores:
        roster.places[np.uint64(code)] = totals.present
    if urn is not None:
        for link in range(count):
            urn[totals.urn], urn[totals.urn + 1] = (
                code,
                links[link] if link < sent else ~links[link],
            )
            totals.urn += 2
    roster.members[np.uint64(totals.present)] = member
    totals.present += 1
    return count


@inline
def remove_node(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network | None,
    decides: bool,
    makes: bool,
    code: int,
) -> int:
    """Decide which node leaves and take it out. Returns its code."""
    totals, given, member = roster.totals, observes(channel), code
    knows_place = given and not totals.only_scores
    if network is not None:
        member, knows_place = network.slot_of[code] if given else 0, given
    place = roster.places[np.uint64(member)] if knows_place else 0
    if decides and rules.roles[LEAVER].picks_by == BY_NOTHING:
        place = one_of(channel, totals.present, place)
    elif network is not None and decides:
        seating, picker = network.seating, network.picker
        choice.use_mixture(picker, seating.trees, rules.shares[LEAVER], 0.0)
        seat = choice.one_seat(channel, picker, seating.trees, seating.seat_of[member])
        place = roster.places[seating.items[seat]]
    if not given:
        code = member = roster.members[np.uint64(place)]
    if network is not None:
        code = network.nodes[member].code
    if not makes:
        return int(code)
    totals.present -= 1
    last = roster.members[np.uint64(place)] = roster.members[np.uint64(totals.present)]
    if network is not None:
        roster.members[totals.present], roster.places[last] = member, place
        networks.remove_node(network, member)
    elif given and not totals.only_scores:
        roster.places[np.uint64(last)] = place
    if totals.keeps_departed:
        roster.departed[totals.departed] = code
        totals.departed += 1
        if given:
            roster.departed_places[code] = totals.departed
    return int(code)
