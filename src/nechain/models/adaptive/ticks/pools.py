"""Which items are asked about one by one, and how changes among the others are found.

An item is *watched* for a while after something happens to it. Otherwise it lies in a pool, with a
weight, and costs nothing until it is picked.
"""

from nechain.engine.channel import Channel
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, routine
from nechain.engine.portable_math import whole_power
from nechain.engine.sum_tree import set_weight, weight_below, weight_of
from nechain.models.adaptive.ticks.state import (
    BEGIN,
    END,
    LEAVE,
    PAIR,
    PRESENCE,
    RETURN,
    START,
    World,
)
from nechain.support.arrays import Floats, Record

_LEAST_CHANCE = 1e-6


@inline
def pool_of(item: Record) -> int:
    """The pool of an item. A pair that is down is in none: one of its nodes must begin it."""
    if item.kind == PRESENCE:
        return LEAVE if item.up else RETURN
    return END if item.kind == PAIR else BEGIN


@inline
def weigh(world: World, pool: int, leaf: int, weight: float) -> None:
    """Set a weight in one of the trees. Leaves are items in the pool of pairs, and else nodes."""
    tree = world.trees[world.state.tree_starts[pool] : world.state.tree_starts[pool + 1]]
    if weight_of(tree, leaf) != weight:
        set_weight(tree, leaf, weight)


@routine
def reweigh(world: World, index: int) -> None:
    """Bring an item's weight in its pool up to date."""
    item, weight = world.items[index], 1.0
    node = world.nodes[item.ends[0]]
    if item.watched or (item.kind == PAIR and not item.up):
        weight = 0.0
    elif item.kind == START:
        weight = node.present * (1.0 if world.state.stateful else 1.0 + node.known)
    weigh(world, pool_of(item), index if item.kind == PAIR else int(item.ends[0]), weight)


@routine
def watch(world: World, index: int) -> None:
    """Put an item at the front of its kind's list, unless it is there."""
    state, item = world.state, world.items[index]
    if not item.watched:
        item.watched = True
        item.next_watched, state.watched[item.kind] = state.watched[item.kind], index
        state.watched_count[item.kind] += 1
        if item.up or item.kind != PAIR:
            reweigh(world, index)


@inline
def wake(world: World, index: int) -> None:
    """Watch an item for a whole horizon from now."""
    item = world.items[index]
    item.woken = world.state.tick
    if not item.watched:
        watch(world, index)


@routine
def pick(channel: Channel, tree: Floats, limit: int, count: int, observed: int) -> int:
    """The highest of `count` leaves drawn by weight from those below `limit`, or 0 if none can be.

    Picking again below each result gives a set, with nothing spent on its order.
    """
    capacity, whole = len(tree) >> 1, weight_below(tree, limit)
    if whole <= 0.0:
        return 0
    # Weights are whole numbers, so these sums and differences are exact.
    node, span, low, high = 1, capacity, 0.0, whole
    while span > 1:
        node, span = 2 * node, span >> 1
        middle = low + tree[node]
        if middle >= high:
            continue
        if middle > low:
            all_lower = whole_power(middle / high, count)
            lowest = whole_power(low / high, count)
            chance = (1.0 - all_lower) / (1.0 - lowest)
            chance = min(max(chance, _LEAST_CHANCE), 1.0 - _LEAST_CHANCE)
            if not flag(channel, chance, observed & span != 0):
                high = middle
                continue
        node, low = node + 1, middle
    return node - capacity
