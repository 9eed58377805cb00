"""Nodes and pairs as they come, go and change. Nothing here is a decision."""

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.models.adaptive.parts.pairs import put_pair
from nechain.models.adaptive.ticks.neighbour_sketch import draw_together, note_company
from nechain.models.adaptive.ticks.pools import reweigh, wake, weigh
from nechain.models.adaptive.ticks.state import PAIR, PARTNER_TREE, PRESENCE, START, World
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

# A returning node looks so far beyond the pairs that it lost, for those that others' leaving cut.
_EXTRA_RESTORED = 16


@inline
def far_node(items: Records, end: int) -> int:
    """The node at the other end of a pair."""
    return int(items[np.uint64(end >> 1)].ends[1 - (end & 1)])


@inline
def after(items: Records, end: int) -> int:
    """The next end in a node's ring."""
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
def _new_item(world: World, kind: int, first: int, second: int) -> int:
    index = int(world.state.item_count)
    world.state.item_count += 1
    item = world.items[index]
    item.kind, item.updated = kind, world.state.tick
    item.ends[0], item.ends[1] = first, second
    return index


@inline
def new_node(world: World) -> int:
    """Make an absent node, and return the item of its presence."""
    number = int(world.state.node_count)
    world.state.node_count += 1
    node = world.nodes[number]
    node.presence, node.updated = _new_item(world, PRESENCE, number, number), world.state.tick
    _new_item(world, START, number, number)
    return int(node.presence)


@inline
def new_pair(world: World, first: int, second: int) -> int:
    """Make a pair that is down, and return its item. The first node is the later one."""
    index = _new_item(world, PAIR, first, second)
    put_pair(world.pairs, first, second, index)
    for side in range(1 + (first != second)):
        number = second if side else first
        node = world.nodes[number]
        node.known += 1
        node.memory[KNOWN] = node.known
        weigh(world, PARTNER_TREE, number, 1.0 + node.known)
        reweigh(world, int(node.presence) + 1)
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
def settle_pair(world: World, index: int, gained: bool) -> None:
    """Take in a change to a pair, whose copies are up to date."""
    state, item = world.state, world.items[index]
    is_up = item.copies[0] > 0 or item.copies[1] > 0
    # To go and come back with a node says nothing of the pair itself.
    is_onset = False if item.cut else note_change(item, state.tick)
    item.cut = item.cut and not is_up and not gained
    for side in range(1 + (item.ends[0] != item.ends[1])):
        node = world.nodes[item.ends[side]]
        node.degree += int(is_up) - int(item.up)
        relink(world.items, node, 2 * index + side, is_up)
        if gained:
            note_gain(node, is_onset, state.tick)
            note_company(node, int(item.ends[1 - side]), state.tick)
        else:
            note_loss(node, state.tick)
        node.memory[DEGREE] = node.degree
        # A sampled contact that only goes on is no reason to think again about the node's others.
        if is_onset or state.stateful:
            node.stirred = state.tick
        if state.node_horizon > 0:
            wake(world, int(node.presence) + 1)
    if gained and state.surroundings:
        draw_together(world.nodes[item.ends[0]], world.nodes[item.ends[1]], is_onset, state.tick)
    if item.up != is_up:
        item.up = is_up
        reweigh(world, index)


@routine
def toggle_presence(world: World, index: int) -> None:
    """A node arrives, or leaves with its edges. Its item is being watched."""
    state, item = world.state, world.items[index]
    number = int(item.ends[0])
    node = world.nodes[number]
    note_change(item, state.tick)
    node.present = item.up = not item.up
    node.stirred = state.tick
    weigh(world, PARTNER_TREE, number, node.present * (1.0 + node.known))
    wake(world, index + 1)
    if not node.present:
        node.cut_pairs = node.degree
        while node.degree > 0:
            pair = int(node.ring) >> 1
            world.items[pair].copies[0] = world.items[pair].copies[1] = 0
            world.items[pair].cut = True
            settle_pair(world, pair, False)
        return
    refresh_node(node, state.tick)
    node.memory[SINCE_ARRIVAL], node.standing = 0, state.tick
    end = int(node.ring)
    for _ in range(min(node.known, node.cut_pairs + _EXTRA_RESTORED)):
        end = before(world.items, end)
        if world.items[end >> 1].cut:
            wake(world, end >> 1)
