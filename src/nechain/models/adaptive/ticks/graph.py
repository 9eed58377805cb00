"""Updating the graph as nodes and pairs come, go and change. Nothing here is coded."""

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.models.adaptive.parts.pairs import put_pair
from nechain.models.adaptive.ticks.neighbour_sketch import note_partner, update_embeddings
from nechain.models.adaptive.ticks.pools import reweigh, wake, weigh
from nechain.models.adaptive.ticks.state import PAIR, PARTNER_TREE, PRESENCE, START, TickModel
from nechain.models.adaptive.ticks.traces import (
    DEGREE,
    KNOWN,
    SINCE_ARRIVAL,
    note_change,
    note_gain,
    note_loss,
    refresh_node,
)
from nechain.support.arrays import Record, Records

# A returning node checks so many more pairs than it lost, since partners may have left before it.
_EXTRA_RESTORED = 16


@inline
def far_node(items: Records, end: int) -> int:
    """The node at the other end of a pair."""
    return int(items[np.uint64(end >> 1)].ends[1 - (end & 1)])


@inline
def after(items: Records, end: int) -> int:
    """The next half-edge in a node's ring, its circular list of pairs."""
    return int(items[np.uint64(end >> 1)].following[end & 1])


@inline
def before(items: Records, end: int) -> int:
    """The previous end in a node's ring."""
    return int(items[np.uint64(end >> 1)].preceding[end & 1])


@inline
def latest_end(items: Records, node: Record) -> int:
    """A node's end of its newest pair that is up, or else of its latest pair; 0 if it has none."""
    ring = int(node.ring)
    return ring if node.degree > 0 or ring == 0 else before(items, ring)


@inline
def older_end(items: Records, node: Record, end: int) -> int:
    """The end that follows in the order that starts at `latest_end`."""
    return after(items, end) if node.degree > 0 else before(items, end)


@inline
def _new_item(model: TickModel, kind: int, first: int, second: int) -> int:
    index = int(model.state.item_count)
    model.state.item_count += 1
    item = model.items[index]
    item.kind, item.updated = kind, model.state.tick
    item.ends[0], item.ends[1] = first, second
    return index


@inline
def new_node(model: TickModel) -> int:
    """Make an absent node, and return the item of its presence."""
    number = int(model.state.node_count)
    model.state.node_count += 1
    node = model.nodes[number]
    node.presence, node.updated = _new_item(model, PRESENCE, number, number), model.state.tick
    _new_item(model, START, number, number)
    return int(node.presence)


@inline
def new_pair(model: TickModel, first: int, second: int) -> int:
    """Make a pair that is down, and return its item. The first node is the later one."""
    index = _new_item(model, PAIR, first, second)
    put_pair(model.pairs, first, second, index)
    for side in range(1 + (first != second)):
        number = second if side else first
        node = model.nodes[number]
        node.known += 1
        node.traces[KNOWN] = node.known
        weigh(model, PARTNER_TREE, number, 1.0 + node.known)
        reweigh(model, int(node.presence) + 1)
    return index


@routine
def relink(items: Records, node: Record, end: int, to_front: bool) -> None:
    """Move an end to the front or the back of its node's ring, or put it there."""
    item, side = items[end >> 1], end & 1
    following, preceding = after(items, end), before(items, end)
    if following:
        items[preceding >> 1].following[preceding & 1] = following
        items[following >> 1].preceding[following & 1] = preceding
        if node.ring == end:
            node.ring = 0 if following == end else following
    following = int(node.ring) or end
    preceding = end if following == end else before(items, following)
    item.following[side], item.preceding[side] = following, preceding
    items[preceding >> 1].following[preceding & 1] = end
    items[following >> 1].preceding[following & 1] = end
    if to_front or following == end:
        node.ring = end


@routine
def settle_pair(model: TickModel, index: int, gained: bool) -> None:
    """Update traces, degrees and lists after a change to a pair's copies."""
    state, item = model.state, model.items[index]
    is_up = item.copies[0] > 0 or item.copies[1] > 0
    # An edge that only goes and returns with its node does not count as changing.
    is_onset = False if item.cut else note_change(item, state.tick)
    item.cut = item.cut and not is_up and not gained
    for side in range(1 + (item.ends[0] != item.ends[1])):
        node = model.nodes[item.ends[side]]
        node.degree += int(is_up) - int(item.up)
        relink(model.items, node, 2 * index + side, is_up)
        if gained:
            note_gain(node, is_onset, state.tick)
            note_partner(node, int(item.ends[1 - side]), state.tick)
        else:
            note_loss(node, state.tick)
        node.traces[DEGREE] = node.degree
        # A sampled contact that only goes on leaves the node's cached probabilities valid.
        if is_onset or state.stateful:
            node.changed_at = state.tick
        if state.node_horizon > 0:
            wake(model, int(node.presence) + 1)
    if gained and state.surroundings:
        update_embeddings(
            model.nodes[item.ends[0]], model.nodes[item.ends[1]], is_onset, state.tick
        )
    if item.up != is_up:
        item.up = is_up
        reweigh(model, index)


@routine
def toggle_presence(model: TickModel, index: int) -> None:
    """A node arrives, or leaves with its edges. Its item is being watched."""
    state, item = model.state, model.items[index]
    number = int(item.ends[0])
    node = model.nodes[number]
    note_change(item, state.tick)
    node.present = item.up = not item.up
    node.changed_at = state.tick
    weigh(model, PARTNER_TREE, number, node.present * (1.0 + node.known))
    wake(model, index + 1)
    if not node.present:
        node.cut_pairs = node.degree
        while node.degree > 0:
            pair = int(node.ring) >> 1
            model.items[pair].copies[0] = model.items[pair].copies[1] = 0
            model.items[pair].cut = True
            settle_pair(model, pair, False)
        return
    refresh_node(node, state.tick)
    node.traces[SINCE_ARRIVAL], node.last_active = 0, state.tick
    end = int(node.ring)
    for _ in range(min(node.known, node.cut_pairs + _EXTRA_RESTORED)):
        end = before(model.items, end)
        if model.items[end >> 1].cut:
            wake(model, end >> 1)
