"""Which items get a flag in each tick, and how changes among the others are coded.

An item is *watched*, and gets its own flag, for a while after something happens to it. Otherwise it
lies in a *pool*, a sum tree of weights, and costs nothing until it is chosen.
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
    TickModel,
)
from nechain.support.arrays import Floats, Record

_LEAST_PROBABILITY = 1e-6


@inline
def pool_of(item: Record) -> int:
    """The pool of an item. A pair that is down is in none: one of its nodes must begin it."""
    if item.kind == PRESENCE:
        return LEAVE if item.up else RETURN
    return END if item.kind == PAIR else BEGIN


@inline
def weigh(model: TickModel, pool: int, leaf: int, weight: float) -> None:
    """Set a weight in one of the trees. Leaves are items in the pool of pairs, and else nodes."""
    tree = model.trees[model.state.tree_starts[pool] : model.state.tree_starts[pool + 1]]
    if weight_of(tree, leaf) != weight:
        set_weight(tree, leaf, weight)


@routine
def reweigh(model: TickModel, index: int) -> None:
    """Bring an item's weight in its pool up to date."""
    item, weight = model.items[index], 1.0
    node = model.nodes[item.ends[0]]
    if item.watched or (item.kind == PAIR and not item.up):
        weight = 0.0
    elif item.kind == START:
        weight = node.present * (1.0 if model.state.stateful else 1.0 + node.known)
    weigh(model, pool_of(item), index if item.kind == PAIR else int(item.ends[0]), weight)


@routine
def watch(model: TickModel, index: int) -> None:
    """Put an item at the front of its kind's list, unless it is there."""
    state, item = model.state, model.items[index]
    if not item.watched:
        item.watched = True
        item.next_watched, state.watched[item.kind] = state.watched[item.kind], index
        state.watched_count[item.kind] += 1
        if item.up or item.kind != PAIR:
            reweigh(model, index)


@inline
def wake(model: TickModel, index: int) -> None:
    """Watch an item for a whole horizon from now."""
    item = model.items[index]
    item.woken = model.state.tick
    if not item.watched:
        watch(model, index)


@routine
def choose_highest(channel: Channel, tree: Floats, limit: int, count: int, observed: int) -> int:
    """The highest of `count` leaves drawn by weight from those below `limit`, or 0 if none can be.

    Choosing again below each result gives a set, with no bits spent on its order.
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
            probability = (1.0 - all_lower) / (1.0 - lowest)
            probability = min(max(probability, _LEAST_PROBABILITY), 1.0 - _LEAST_PROBABILITY)
            if not flag(channel, probability, observed & span != 0):
                high = middle
                continue
        node, low = node + 1, middle
    return node - capacity
