"""The chance that each known node and pair changes in the next step."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nechain.history.table import ADD_EDGE, ADD_NODE, CONTACT, REMOVE_EDGE, REMOVE_NODE
from nechain.models.adaptive.ticks.kernel import world as layout
from nechain.models.adaptive.ticks.kernel.world import World
from nechain.support.arrays import Bytes, Codes, Floats, Records

# A pair's lanes from its first end, and to it; and those of its edges.
_LANES_BY_SIDE, _EDGE_LANES = (0b0101, 0b1010), 0b0011


class Chances(NamedTuple):
    """Events that could come in the next step, in no order."""

    event: Bytes
    source: Codes
    target: Codes
    probability: Floats


def item_chances(world: World, futures: Iterable[World]) -> Floats:
    """By item. Each future is a copy of the world that has drawn one step more.

    A watched item's chance depends on the answers before it, so it is averaged over the futures.
    An item in a pool has its share of that pool's usual count.
    """
    state = world.state
    items = world.items[: state.item_count]
    asked = []
    for future in futures:
        later = future.items[: len(items)]
        asked.append(np.where(later["asked"] == future.state.step, later["chance"], 0.0))
    chances: Floats = np.mean(asked, axis=0)
    is_node, up = items["kind"] == layout.PRESENCE, items["up"]
    pools = {layout.LEAVE: is_node & up, layout.RETURN: is_node & ~up, layout.END: ~is_node & up}
    for pool, members in pools.items():
        is_pooled = members & ~items["watched"] & bool(state.stateful)
        usual = float(state.usual_numbers[pool, -1])
        chances[is_pooled] = np.maximum(chances[is_pooled], usual / max(is_pooled.sum(), usual, 1))
    return chances


def as_events(world: World, chances: Floats) -> Chances:
    """The events that the items' changes would be, over node numbers from 0."""
    items: Records = world.items[: len(chances)]
    first, second = items["ends"].T - 1
    is_node = (items["kind"] == layout.PRESENCE) & (first >= 0) & bool(world.state.stateful)
    node_event = np.where(items["up"], REMOVE_NODE, ADD_NODE)
    parts = [(is_node, node_event, first, np.full_like(first, -1))]
    arrival = np.where(items["lanes"] & _EDGE_LANES, ADD_EDGE, CONTACT)
    pair_event = np.where(items["up"], REMOVE_EDGE, arrival)
    for side, ends in enumerate([(first, second), (second, first)]):
        # A pair that is down would most likely come back the way that it last was.
        was_used = items["lanes"] & _LANES_BY_SIDE[side] > 0
        is_used = np.where(items["up"], items["copies"][:, side] > 0, was_used)
        parts.append((is_used & (items["kind"] == layout.PAIR), pair_event, *ends))
    columns = [[column[kept] for column in (*rest, chances)] for kept, *rest in parts]
    event, source, target, probability = map(np.concatenate, zip(*columns, strict=True))
    return Chances(event.astype(np.uint8), source, target, probability)
